"""Validation and normalization of document ids, and lookup of rows by id."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topicweave.io.tables.cells import cast_to_text
from topicweave.text.segmentation import is_missing
from topicweave.utils.memory import require_memory
from topicweave.utils.messages import InputError, format_count

UNKNOWN_ROW = -1
_BYTES_PER_ID = 64  # A short Python string and its list slot.
# One missing value in an integer column makes pandas save 7 as 7.0.
_FLOAT_ID_PATTERN = r"^(0|-?[1-9][0-9]*)\.0$"


def normalize_ids(ids: pl.Series) -> pl.Series:
    """Return ``ids`` in the form in which they are compared: stripped strings in NFC."""
    text = cast_to_text(ids)
    return text if text.str.len_bytes().equals(text.str.len_chars()) else text.str.normalize("NFC")


def require_memory_for_ids(n_documents: int) -> None:
    """Check that the ids fit in memory, where they stay even if the texts are streamed."""
    job = f"Holding the ids of {format_count(n_documents, 'document')}"
    require_memory(_BYTES_PER_ID * n_documents, job, "Use part of the documents.")


def validate_ids(ids: Iterable[object] | None, n_documents: int) -> list[str]:
    """Return ``ids`` as one unique string for each document. The default is the row numbers."""
    require_memory_for_ids(n_documents)
    if ids is None:
        return list(map(str, range(n_documents)))
    values = ids.to_list() if isinstance(ids, pl.Series) else list(ids)
    if len(values) != n_documents:
        raise InputError(f"Got {format_count(len(values), 'id')} for {format_count(n_documents, 'document')}.")
    row_by_id: dict[str, int] = {}
    for row, value in enumerate(values):
        if not isinstance(value, str) and is_missing(value):
            raise InputError(f"Document {row} has no id. Add one, or choose other `ids`.")
        if (first_row := row_by_id.setdefault(str(value), row)) != row:
            duplicate = f"Documents {first_row} and {row} both have the id {str(value)!r}."
            raise InputError(f"{duplicate} Rename one, or choose other `ids`.")
    return list(row_by_id)


class IdIndex:
    """An index from document ids to row numbers. An id such as ``7.0`` also matches the document ``7``."""

    def __init__(self, ids: Sequence[str]) -> None:
        self.ids = normalize_ids(pl.Series("id", ids, dtype=pl.String))

    def find_rows(self, ids: pl.Series) -> NDArray[np.int32]:
        """Return the row of each id, or ``UNKNOWN_ROW`` if it is empty or not in the corpus."""
        rows = self._join_rows(ids := normalize_ids(ids))
        if rows.has_nulls():
            rows = rows.fill_null(self._join_rows(ids.str.extract(_FLOAT_ID_PATTERN)))
        return rows.cast(pl.Int32).fill_null(UNKNOWN_ROW).to_numpy()

    def __contains__(self, id: str | None) -> bool:
        name = normalize_ids(pl.Series([id], dtype=pl.String)).item() or ""
        return not self._id_set.isdisjoint([name, *re.findall(_FLOAT_ID_PATTERN, name)])

    def _join_rows(self, ids: pl.Series) -> pl.Series:
        return ids.to_frame("id").join(self._lookup_table, on="id", how="left", maintain_order="left")["position"]

    @cached_property
    def has_row_number_ids(self) -> bool:
        """Whether the ids are the defaults, 0, 1, 2 and so on."""
        return self.ids.equals(pl.int_range(len(self.ids), eager=True).cast(pl.String))

    @cached_property
    def _lookup_table(self) -> pl.DataFrame:
        return self.ids.to_frame().with_row_index("position").unique("id", keep="first")

    @cached_property
    def _id_set(self) -> set[str]:
        return set(self.ids.to_list())
