"""Selection of the text, id and title columns of a table of documents."""

import re
from collections.abc import Sequence

import polars as pl

from topicweave.corpus.ids import normalize_ids
from topicweave.io.tables.table import Table, normalize_column_name
from topicweave.utils.messages import InputError, format_name_list

# Groups of equally likely column names, in descending priority.
TEXT_NAMES = (
    ("text", "texts"),
    ("body", "content", "contents", "full text", "abstract", "summary", "description", "transcript"),
)
ID_NAMES = (("id",), ("document id", "doc id"), ("identifier", "key", "uid", "uuid"))
# These hold the text in some tables and the id in others, so their cells decide.
DOCUMENT_NAMES = ("document", "doc")
TITLE_NAMES = ("title", "headline", "heading", "subject", "name")
KNOWN_COLUMN_NAMES = tuple(name for group in (*TEXT_NAMES, *ID_NAMES, DOCUMENT_NAMES) for name in group)

_SAMPLE_ROWS = 1000
_MIN_MEAN_PROSE_BYTES = 15
_MAX_HEADER_WORDS = 4


def choose_title_column(metadata: pl.DataFrame, requested: str | None = None) -> str | None:
    """Resolve ``requested``, or else detect the title column. A ``subject`` with many repeats is a category instead."""
    table = Table(metadata, "The metadata of the documents")
    if requested is not None:
        return table.resolve_column(requested, "`title_column`")
    for column in (column for name in TITLE_NAMES for column in table.find_columns(name)):
        if normalize_column_name(column) != "subject" or 2 * metadata[column].n_unique() > len(metadata):
            return column
    return None


def choose_text_columns(table: Table, requested: Sequence[str], preferred: Sequence[str], id: str | None) -> list[str]:
    """Return the ``requested`` columns, else the ``preferred`` ones if all exist, else the one detected text column."""
    if requested:
        return list(dict.fromkeys(table.resolve_column(name, "`text`") for name in requested))
    if preferred and all(map(table.find_columns, preferred)):
        return [table.resolve_column(name, "`text`") for name in preferred]
    candidates = find_columns_by_priority(table, TEXT_NAMES) or _find_prose_columns(table, id)
    if not candidates:
        raise InputError(f"Found no column of text in {table.name}. {table.describe_columns()} Name one with `text`.")
    names = format_name_list(candidates)
    if len(candidates) > 1:
        raise InputError(f"The text of {table.name} could be in any of {names}. Name one or several with `text`.")
    if len(candidates[0].split()) > _MAX_HEADER_WORDS:
        raise InputError(
            f"{table.name} starts with {names}, which looks like a document and not a header. "
            f"Add a header row such as id,text, or name that column with `text`."
        )
    return candidates


def choose_id_column(
    table: Table, requested: str | None, preferred: str | None, text_columns: Sequence[str] = ()
) -> str | None:
    """Return the ``requested`` column, else the ``preferred`` one if it exists, else a detected id column or None."""
    if requested is not None:
        return table.resolve_column(requested, "`id`")
    if preferred and table.find_columns(preferred):
        return table.resolve_column(preferred, "`id`")
    candidates = find_columns_by_priority(table, ID_NAMES)
    if len(candidates) > 1:
        raise InputError(f"The ids of {table.name} could be in {format_name_list(candidates)}. Name one with `id`.")
    if candidates:
        return candidates[0]
    # Less specific names also require unique values: author_id seldom identifies the document.
    suffixed_names = [name for name in table.frame.columns if re.search(r"(?i:[ _.\-]id)$|[a-z]I[dD]$", name)]
    document_names = [name for name in table.find_columns(*DOCUMENT_NAMES) if not _is_prose(table, name)]
    for names in (document_names, suffixed_names, [table.index_column] if table.index_column else []):
        unique_names = [name for name in names if name not in text_columns and _is_unique_column(table, name)]
        if len(unique_names) == 1:
            return unique_names[0]
    return None


def read_unique_ids(table: Table, column: str) -> list[str]:
    """Return the normalized ids in ``column``. Raise InputError for an empty or a duplicate id."""
    ids = normalize_ids(table.frame[column])
    remedy = "Give each document a unique id, or name another column with `id`."
    if ids.has_nulls():
        raise InputError(f"{table.format_location(ids.is_null().arg_true()[0])}: {column!r} is empty. {remedy}")
    if len(duplicate_rows := (~ids.is_first_distinct()).arg_true()):
        id, location = ids[duplicate_rows[0]], table.format_location(duplicate_rows[0])
        original = table.format_row_number((ids == id).arg_true()[0])
        raise InputError(f"{location}: the id {format_name_list([id])} is also on {original}. {remedy}")
    return ids.to_list()


def join_text_columns(table: Table, names: Sequence[str]) -> pl.Series:
    """Join the non-empty cells of the columns ``names`` with newlines, giving one text per row."""
    columns = [table.get_text_column(name) for name in names] or [pl.repeat("", len(table), eager=True)]
    return pl.select(text=pl.concat_str(columns, separator="\n", ignore_nulls=True).fill_null("")).to_series()


def find_columns_by_priority(table: Table, groups: Sequence[Sequence[str]]) -> list[str]:
    """Return the columns that match the first group of names with any match."""
    return next(filter(None, (table.find_columns(*names) for names in groups)), [])


def _find_prose_columns(table: Table, id: str | None) -> list[str]:
    """Return the columns that contain running text. Title columns are returned only if there is no other."""
    string_columns = [name for name, dtype in table.frame.schema.items() if dtype == pl.String and name != id]
    if table.frame.width == 1 and not find_columns_by_priority(table, ID_NAMES):
        return string_columns
    prose = [name for name in string_columns if _is_prose(table, name)]
    titles = table.find_columns(*TITLE_NAMES)
    return [name for name in prose if name not in titles] or prose


def _is_prose(table: Table, column: str) -> bool:
    cells = table.frame[column].drop_nulls().head(_SAMPLE_ROWS)
    if cells.dtype != pl.String or cells.is_empty():
        return False
    # Chinese, Japanese and Thai put no spaces between words.
    word_boundaries = cells.str.count_matches(r"\p{L}\s+\p{L}|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{2}")
    return word_boundaries.sum() >= 2 * len(cells) and cells.str.len_bytes().sum() >= _MIN_MEAN_PROSE_BYTES * len(cells)


def _is_unique_column(table: Table, column: str) -> bool:
    return normalize_ids(table.frame[column]).drop_nulls().n_unique() == len(table)
