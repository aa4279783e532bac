"""Selection of the metadata columns that a report embeds."""

import re
from collections.abc import Sequence
from itertools import filterfalse
from typing import NamedTuple

import polars as pl

from topicweave.corpus.metadata.clusters import SOURCE_DOCUMENT_COLUMN
from topicweave.io.tables.table import Table
from topicweave.models.base import TextModel, TopicModel
from topicweave.models.persistence.redaction import resolve_columns
from topicweave.models.persistence.training_links import TrainingLinks
from topicweave.readers.tables.columns import choose_title_column
from topicweave.visualization.report.formatting import truncate_cells

#: The name of the labels that the links were derived from, unless a metadata column has this name.
LABELS_COLUMN = "labels"
# A column is a category if its values are few, short and repeated.
MAX_CATEGORY_VALUES, MAX_VALUE_LENGTH, MIN_DOCUMENTS_PER_VALUE, MAX_DEFAULT_CATEGORIES = 60, 80, 3, 6
_CONTACT_NAME = re.compile(r"(?<![a-z])(e?mail|(tele)?phone|tel|mobile|fax|address|ip|ssn|iban)(?![a-z])")
_CONTACT_VALUE = r"\w@[\w-]+\.\w|^\+\d[\d ()./-]{7,}$"


class ColumnSelection(NamedTuple):
    """The columns of a report, by their use.

    ``cells`` are shown for each document, as are its labels if ``has_labels``. ``groups`` are the groups view's.
    """

    title: str | None
    cells: list[str]
    groups: list[str]
    has_labels: bool

    @property
    def names(self) -> tuple[str, ...]:
        """Every selected column, once."""
        names = [self.title, *self.cells, *self.groups, LABELS_COLUMN if self.has_labels else None]
        return tuple(dict.fromkeys(name for name in names if name is not None))


def select_columns(
    model: TextModel, keep: Sequence[str] | None, by: Sequence[str], title_column: str | None, *, has_documents: bool
) -> ColumnSelection:
    """Return the columns that the arguments name or, by default, the title and the categories.

    The defaults are chosen among ``keep`` if it is given, and else among the columns without contact details.
    """
    state, metadata = model._state, model._corpus.metadata
    is_label_network = TrainingLinks in state and state[TrainingLinks].labels is not None
    can_name_labels = is_label_network and not Table(metadata).find_columns(LABELS_COLUMN)

    def is_labels(name: str) -> bool:
        return can_name_labels and name == LABELS_COLUMN

    requested = None if keep is None else resolve_columns(metadata, [*filterfalse(is_labels, keep)])
    public_columns = filterfalse(_has_contact_details, metadata)
    candidates = pl.DataFrame([*public_columns] if requested is None else [metadata[name] for name in requested])
    title = choose_title_column(candidates) if title_column is None else choose_title_column(metadata, title_column)
    excluded = {title, SOURCE_DOCUMENT_COLUMN, *model._corpus.reading.text_columns}
    categories = [column.name for column in candidates if column.name not in excluded and _is_category(column)]
    categories = categories[:MAX_DEFAULT_CATEGORIES]
    groups = [name if is_labels(name) else Table(metadata, "The metadata").resolve_column(name, "`by`") for name in by]
    if not groups and isinstance(model, TopicModel):
        groups = categories
    if not has_documents:
        return ColumnSelection(None, [], groups, has_labels=False)
    cells = categories if requested is None else [name for name in requested if name != title]
    has_labels = is_label_network and (keep is None or any(map(is_labels, keep)))
    return ColumnSelection(title, cells, groups, has_labels)


def _has_contact_details(column: pl.Series) -> bool:
    if _CONTACT_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name).lower()):
        return True
    values = _flatten_lists(column)
    is_text = values.dtype in (pl.String, pl.Categorical, pl.Enum)
    return is_text and values.cast(pl.String).str.contains(_CONTACT_VALUE).any()


def _is_category(column: pl.Series) -> bool:
    values = _flatten_lists(column)
    max_values = min(MAX_CATEGORY_VALUES, (len(column) - column.null_count()) // MIN_DOCUMENTS_PER_VALUE)
    if values.dtype.is_nested() or not 2 <= values.n_unique() <= max_values:
        return False
    return max(map(len, truncate_cells(values.unique(), MAX_VALUE_LENGTH + 1))) <= MAX_VALUE_LENGTH


def _flatten_lists(column: pl.Series) -> pl.Series:
    return column.explode(empty_as_null=True) if column.dtype == pl.List else column
