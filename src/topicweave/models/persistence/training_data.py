"""The state components that hold a model's training documents."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from topicweave.corpus import disk_counts
from topicweave.corpus.corpus import Corpus
from topicweave.corpus.disk_texts import gather_texts, materialize_texts
from topicweave.corpus.ids import IdIndex
from topicweave.corpus.metadata.clusters import compute_cluster_indices
from topicweave.io.absolute_paths import compute_prefix_digest, iter_path_splits
from topicweave.io.tables.disk_table import DiskTable
from topicweave.models.persistence import validators
from topicweave.models.persistence.caching import derived_property
from topicweave.models.persistence.fields import Record, StateComponent, stored
from topicweave.text.counts import to_count_matrix
from topicweave.text.tokenizer import Vectorizer
from topicweave.utils.array_types import Float64Array
from topicweave.utils.messages import InputError
from topicweave.utils.read_only import protect_value

_TEXT_SCHEMA = pl.Schema({"text": pl.String})
_validate_ids = validators.add_constraint(
    validators.require_table("D", {"id": pl.String}), lambda table: table["id"].is_unique().all(), "has duplicate ids"
)
_validate_vectorizer = validators.require_entries(
    {
        "words": validators.require_strings("V"),
        "keys": validators.accept_none(validators.require_strings("V")),
        "stop_words": validators.require_strings(),
        "phrases": validators.require_strings(),
    }
)


def _validate_counts(value: object, axis_sizes: validators.AxisSizes) -> disk_counts.CountMatrix:
    counts = value if isinstance(value, disk_counts.DiskCounts) else validators.check_type(value, sparse.csr_array)
    validators.check_shape(counts.shape, "DV", axis_sizes)
    validators.check_condition(counts.nnz, "is all zero")
    for block in disk_counts.iter_row_blocks(counts):
        validators.check_condition(block.dtype == np.float32, f"has dtype {block.dtype}, expected float32")
        try:
            validators.check_condition(block.nnz == to_count_matrix(block).nnz, "has zero or duplicate entries")
        except InputError:
            raise validators.InvalidSectionError("has negative, infinite or excessive counts") from None
    return counts


def _validate_texts(value: object, axis_sizes: validators.AxisSizes) -> pl.DataFrame | DiskTable:
    if not isinstance(value, DiskTable):
        return validators.require_table("D", _TEXT_SCHEMA)(value, axis_sizes)
    validators.check_shape(value.shape, "D", axis_sizes)
    validators.check_condition(value.schema == _TEXT_SCHEMA, "is not a single string column named 'text'")
    return value


@dataclass(frozen=True)
class ReadingRecord(Record):
    """The columns that the training documents were read from, and the reader's warnings."""

    text_columns: list[str] = stored("text_columns", validators.require_strings())
    id_column: str | None = stored("id_column", validators.accept_none(validators.require_type(str)))
    warnings: list[str] = stored("notices", validators.require_strings())


@dataclass(frozen=True)
class RedactionRecord(Record):
    """The data that ``save(texts=False)`` retained."""

    columns: list[str] = stored("keep", validators.require_strings())
    has_counts: bool = stored("keep_counts", validators.require_type(bool))


@dataclass(frozen=True, eq=False)
class TrainingCorpus(StateComponent):
    """The data about the training documents that every model has."""

    id_table: pl.DataFrame = stored("ids", _validate_ids)
    #: The number of tokens, or of image regions, in each document.
    lengths: Float64Array = stored("lengths", validators.require_weights("D"))
    word_totals: Float64Array = stored("word_totals", validators.require_weights("V"))
    reading: ReadingRecord = stored("reading", ReadingRecord.from_json)
    vectorizer_json: dict[str, object] | None = stored("vectorizer", _validate_vectorizer, optional=True)
    vocabulary: list[str] | None = stored("vocabulary", validators.require_strings("V"), optional=True)
    metadata_table: pl.DataFrame | None = stored("metadata", validators.require_table("D"), optional=True)
    redaction: RedactionRecord | None = stored("redaction", RedactionRecord.from_json, optional=True)
    #: Digests of the directories that ``save`` removed from ids.
    id_prefix_digests: list[str] | None = stored("id_prefix_digests", validators.require_strings(), optional=True)

    @classmethod
    def from_corpus(cls, corpus: Corpus) -> Self:
        return cls(
            id_table=pl.DataFrame({"id": corpus.ids}, {"id": pl.String}),
            lengths=disk_counts.compute_document_lengths(corpus.counts),
            word_totals=disk_counts.compute_word_totals(corpus.counts),
            reading=ReadingRecord(list(corpus.text_columns), corpus.id_column, list(corpus.notices)),
            vectorizer_json=None if corpus.vectorizer is None else corpus.vectorizer.to_json(),
            vocabulary=corpus.vocabulary,
            metadata_table=corpus.metadata if corpus.metadata.width else None,
        )

    @property
    def ids(self) -> pl.Series:
        return self.id_table["id"]

    @property
    def metadata(self) -> pl.DataFrame:
        """The metadata, with no columns if there is none."""
        return pl.DataFrame() if self.metadata_table is None else self.metadata_table

    @derived_property
    def read_only_ids(self) -> list[str]:
        return protect_value(self.ids.to_list())

    @derived_property
    def read_only_vocabulary(self) -> list[str] | None:
        return protect_value(self.vocabulary)

    @derived_property
    def row_by_id(self) -> Mapping[str, int]:
        rows = {document_id: row for row, document_id in enumerate(self.read_only_ids)}
        return RelativePathIndex(rows, self.id_prefix_digests) if self.id_prefix_digests else rows

    @derived_property
    def id_index(self) -> IdIndex:
        """An index that also matches ids with other spacing or accents."""
        return IdIndex(self.read_only_ids)

    @derived_property
    def is_seen_word(self) -> NDArray[np.bool_]:
        return self.word_totals > 0

    @derived_property
    def nonempty_rows(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.lengths)

    @derived_property
    def source_indices(self) -> NDArray[np.intp]:
        """The index of each document's source document. The paragraphs of one text have the same index."""
        return compute_cluster_indices(self.metadata, len(self.lengths))

    @derived_property
    def vectorizer(self) -> Vectorizer | None:
        """The vectorizer of the training texts, or None after a fit on counts."""
        return None if self.vectorizer_json is None else Vectorizer.from_json(self.vectorizer_json)

    @derived_property
    def query_vectorizer(self) -> Vectorizer:
        """The vectorizer for new texts, which after a fit on counts is built from the vocabulary."""
        return self.vectorizer or Vectorizer.from_words(self.vocabulary or [])

    @derived_property
    def seen_word_keys(self) -> set[str]:
        """The vectorizer's keys (words or stems) that occur in the training documents."""
        return {key for key, total in zip(self.query_vectorizer.keys, self.word_totals.tolist(), strict=True) if total}


@dataclass(frozen=True, eq=False)
class TrainingCounts(StateComponent):
    matrix: disk_counts.CountMatrix = stored("counts", _validate_counts)


@dataclass(frozen=True, eq=False)
class CountSummary(StateComponent):
    """Replaces ``TrainingCounts`` in a file that was saved without word counts."""

    documents: pl.DataFrame = stored(
        "count_summary", validators.require_table("D", {"is_distinct": pl.Boolean, "checksum": pl.UInt8})
    )
    word_source_counts: Float64Array = stored("word_source_counts", validators.require_array("V", 0))


@dataclass(frozen=True, eq=False)
class TrainingTexts(StateComponent):
    table: pl.DataFrame | DiskTable = stored("texts", _validate_texts)

    @derived_property
    def series(self) -> pl.Series:
        return materialize_texts(self.table) if isinstance(self.table, DiskTable) else self.table["text"]

    def gather(self, rows: NDArray[np.integer]) -> pl.Series:
        """Return the texts in ``rows``. No other text of a streamed corpus is read."""
        return gather_texts(self.table, rows) if isinstance(self.table, DiskTable) else self.series.gather(rows)


class RelativePathIndex(Mapping[str, int]):
    """Maps ids to rows, and also accepts the absolute path that an id was before the model was saved."""

    def __init__(self, row_by_id: dict[str, int], prefix_digests: Sequence[str]) -> None:
        self._row_by_id, self._prefix_digests = row_by_id, frozenset(prefix_digests)

    def __getitem__(self, document_id: str) -> int:
        if document_id not in self._row_by_id:
            for prefix, remainder in iter_path_splits(str(document_id)):
                if remainder in self._row_by_id and compute_prefix_digest(prefix) in self._prefix_digests:
                    return self._row_by_id[remainder]
        return self._row_by_id[document_id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._row_by_id)

    def __len__(self) -> int:
        return len(self._row_by_id)


def build_corpus_components(corpus: Corpus) -> list[StateComponent]:
    """Return the ``TrainingCorpus``, the ``TrainingCounts`` and any ``TrainingTexts`` of ``corpus``."""
    counts, texts = corpus.counts, corpus.stored_texts
    # The caller may modify its matrix after the fit.
    counts = counts if isinstance(counts, disk_counts.DiskCounts) else counts.copy()
    components = [TrainingCorpus.from_corpus(corpus), TrainingCounts(counts)]
    if texts is not None:
        components.append(TrainingTexts(texts.to_frame("text") if isinstance(texts, pl.Series) else texts))
    return components
