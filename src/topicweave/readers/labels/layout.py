"""Detection of the document, annotator and label columns of a label table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from os import PathLike

import polars as pl

from topicweave.corpus.corpus import Corpus
from topicweave.corpus.ids import UNKNOWN_ROW, IdIndex
from topicweave.io.tables.cells import build_column, cast_to_text, infer_column_dtype, is_list_column
from topicweave.io.tables.table import CellRow, Table, count_matching_names
from topicweave.readers.tables.columns import TEXT_NAMES
from topicweave.readers.tables.reader import read_table
from topicweave.utils.messages import InputError, format_name_list, log_warning

# In descending priority: in "id,document,label" the id numbers the annotations.
DOCUMENT_NAMES = ("document id", "doc id", "document", "doc", "item id", "item", "id")
LABEL_NAMES = ("label", "labels", "tag", "tags", "category", "categories", "code", "codes", "annotation")
_ANNOTATOR_TERMS = ("annotator", "coder", "rater", "labeler", "labeller", "worker", "user", "reviewer", "person")
ANNOTATOR_NAMES = tuple(term + suffix for term in _ANNOTATOR_TERMS for suffix in ("", " id", " name"))
_COMMENT_TERMS = ("note", "comment", "remark", "date", "time", "timestamp", "confidence")
_COMMENT_NAMES = tuple(term + suffix for term in _COMMENT_TERMS for suffix in ("", "s"))
_KNOWN_NAMES = (*DOCUMENT_NAMES, *LABEL_NAMES, *ANNOTATOR_NAMES)
_POSITIVE_VALUES, _NEGATIVE_VALUES = ("1", "1.0", "x", "true", "yes", "y", "✓"), ("0", "0.0", "false", "no", "n")
_HEADER_HINT = "Give it the header document,annotator,label, or document and then a column for each annotator."
_SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class LabelTableLayout:
    """The roles of the columns of a label table.

    If ``annotator_column`` is None, each of ``label_columns`` is one annotator. If ``document_column`` is None, the
    rows are those of the corpus.
    """

    table: Table
    label_columns: list[str]
    document_column: str | None = None
    annotator_column: str | None = None


def detect_label_layout(
    source: object, corpus: Corpus, index: IdIndex, encoding: str | None, sheet: str | None
) -> LabelTableLayout:
    """Read ``source`` (metadata column names, a mapping, tuples or a table) and detect the roles of its columns."""
    metadata = Table(corpus.metadata, "The metadata of the documents")
    if isinstance(source, str) and (metadata.find_columns(source) or source in corpus.text_columns):
        source = [source]
    if isinstance(source, Mapping):
        source = list(source.items())
    elif isinstance(source, Iterable) and not isinstance(source, str | PathLike) and not hasattr(source, "shape"):
        source = list(source)
    if isinstance(source, list) and source and not isinstance(source[0], Mapping):
        if all(isinstance(name, str) for name in source):
            return _build_metadata_layout(metadata, source, corpus)
        source = _build_frame_from_tuples(source)

    def is_data_row(row: CellRow) -> bool:
        return row[0] in index and sum(map(bool, row)) > 1 and not count_matching_names(row[:1], _KNOWN_NAMES)

    expected = [*_KNOWN_NAMES, *filter(None, [corpus.id_column])]
    table = read_table(source, encoding=encoding, sheet=sheet, expected=expected, is_data_row=is_data_row)
    if not len(table) or table.frame.width < 2:
        raise InputError(f"Found no labels in {table.name}. {table.describe_columns()} {_HEADER_HINT}")
    return _infer_header_layout(table, corpus, index) if table.has_header else _infer_headerless_layout(table)


def _build_metadata_layout(metadata: Table, names: list[str], corpus: Corpus) -> LabelTableLayout:
    if text_names := [name for name in names if count_matching_names([name], corpus.text_columns)]:
        raise InputError(f"The column {text_names[0]!r} was read as the text, so it cannot be labels. Change `text`.")
    label_columns = list(dict.fromkeys(metadata.resolve_column(name, "`from_labels(source)`") for name in names))
    return _find_indicator_layout(metadata, label_columns, None) or LabelTableLayout(metadata, label_columns)


def _find_indicator_layout(table: Table, column_names: list[str], document: str | None) -> LabelTableLayout | None:
    """Return the layout of a table with one indicator (multi-hot) column per label, or None for any other table.

    Raises ``InputError`` if the columns could equally be annotators who each gave a binary label.
    """
    columns = [table.frame[name] for name in column_names]
    has_annotator_names = all(any(term in name.lower() for term in _ANNOTATOR_TERMS) for name in column_names)
    if has_annotator_names or len(columns) < 2 or any(map(is_list_column, columns)):
        return None
    cells = [cast_to_text(infer_column_dtype(column)).str.to_lowercase() for column in columns]
    values = set(pl.concat([column.drop_nulls().unique() for column in cells]))
    if values.isdisjoint(_POSITIVE_VALUES) or not values <= {*_POSITIVE_VALUES, *_NEGATIVE_VALUES}:
        return None
    marked_names = (pl.when(column.is_in(_POSITIVE_VALUES)).then(pl.lit(column.name)) for column in cells)
    labels = pl.select(label=pl.concat_list(marked_names).list.drop_nulls()).to_series()
    # Annotators of a binary label use both values, and agree on some positive row.
    if not values.isdisjoint(_NEGATIVE_VALUES) and (labels.list.len() > 1).any():
        raise InputError(
            f"{table.name} has binary values in {format_name_list(column_names)}, which could be labels or annotators. "
            "For labels, leave the negative cells empty. For annotators, start each column's name with 'annotator'."
        )
    message = f"Took the column names {format_name_list(column_names)} as the labels of the marked rows."
    table = _add_warning(table, message, "guessed_indicator_columns")
    return LabelTableLayout(replace(table, frame=table.frame.with_columns(labels)), [labels.name], document)


def _build_frame_from_tuples(rows: list[Sequence[object]]) -> pl.DataFrame:
    if {len(row) if isinstance(row, tuple | list) else 0 for row in rows} not in ({2}, {3}):
        raise InputError("A list of labels must hold only (document, annotator, label) or (document, label) tuples.")
    names = ("document", "annotator", "label") if len(rows[0]) == 3 else ("document", "label")
    return pl.DataFrame([build_column(name, [row[index] for row in rows]) for index, name in enumerate(names)])


def _infer_headerless_layout(table: Table) -> LabelTableLayout:
    document, *other_columns = table.frame.columns
    if len(other_columns) == 1:
        table = replace(table, frame=table.frame.rename({other_columns[0]: "label"}))
        return LabelTableLayout(table, ["label"], document)
    if len(other_columns) == 2 and _has_duplicates(table, document):
        message = f"{table.name} has no header. Took its columns as document, annotator and label."
        table = _add_warning(table, message, "guessed_label_columns")
        return LabelTableLayout(table, other_columns[1:], document, other_columns[0])
    raise InputError(f"{table.name} has no header, so its columns are ambiguous. {_HEADER_HINT}")


def _infer_header_layout(table: Table, corpus: Corpus, index: IdIndex) -> LabelTableLayout:
    """Detect the long layout (one label column) or a wide one (one column per annotator or per label)."""
    document = _choose_document_column(table, corpus, index)
    annotators = [name for name in table.find_columns(*ANNOTATOR_NAMES) if name != document]
    annotators = annotators if len(annotators) < 2 else table.find_columns("annotator") or annotators
    label_candidates = [name for name in table.find_columns(*LABEL_NAMES) if name != document]
    labels = table.find_columns("label", "labels") or label_candidates
    ignored = table.find_columns(*DOCUMENT_NAMES, *chain(*TEXT_NAMES), "title", *corpus.text_columns, *_COMMENT_NAMES)
    recognized = document, table.index_column, *annotators, *labels, *ignored
    others = [name for name in table.frame.columns if name not in recognized]
    if labels and others and not annotators:
        message = (
            f"Took the labels of {table.name} from {format_name_list(labels)} as one annotator's, and left out "
            f"{format_name_list(others)}. A column of annotators must be named annotator."
        )
        table = _add_warning(table, message, "label_columns_ignored")
    is_wide = not labels and not annotators and len(others) > 1
    labels = labels or others
    if is_wide and not _has_duplicates(table, document):
        if layout := _find_indicator_layout(table, labels, document):
            return layout
        message = f"Took {format_name_list(labels)} in {table.name} as annotators."
        return LabelTableLayout(_add_warning(table, message, "guessed_annotator_columns"), labels, document)
    if len(labels) != 1 or len(annotators) > 1:
        raise InputError(
            f"Cannot tell which columns of {table.name} hold the annotators and the labels. "
            f"{table.describe_columns()} {_HEADER_HINT}"
        )
    return LabelTableLayout(table, labels, document, annotators[0] if annotators else None)


def _choose_document_column(table: Table, corpus: Corpus, index: IdIndex) -> str:
    """Return the first conventionally named column that holds ids, or else the column with the most distinct ids."""
    sample = table.frame.head(_SAMPLE_ROWS)
    names = [*DOCUMENT_NAMES[:-1], corpus.id_column or "id", "id"]
    conventional = [column for name in names for column in table.find_columns(name)]
    other_names = [name for name in sample.columns if name not in table.find_columns(*LABEL_NAMES, *ANNOTATOR_NAMES)]
    # Row names are numbers, as ids and codes may be, so they lose ties.
    candidates = conventional or sorted(other_names, key=lambda name: name == table.index_column)
    id_counts = {name: len(set(index.find_rows(sample[name]).tolist()) - {UNKNOWN_ROW}) for name in candidates}
    if not conventional and not any(id_counts.values()):
        raise InputError(
            f"No column of {table.name} holds ids of the documents, such as {format_name_list(corpus.ids[:3])}. "
            f"{table.describe_columns()} {_HEADER_HINT}"
        )
    return next((name for name in conventional if id_counts[name]), None) or max(id_counts, key=id_counts.__getitem__)


def _has_duplicates(table: Table, column: str) -> bool:
    return table.get_text_column(column).drop_nulls().is_duplicated().any()


def _add_warning(table: Table, message: str, code: str) -> Table:
    return replace(table, warnings=(*table.warnings, log_warning(message, code)))
