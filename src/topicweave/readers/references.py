"""Reading links from a metadata column in which each document lists the ids that it cites."""

import json
import re

import polars as pl

from topicweave.corpus.corpus import Corpus
from topicweave.corpus.ids import UNKNOWN_ROW, IdIndex, normalize_ids
from topicweave.graph.links import Links
from topicweave.io.tables.cells import is_list_column
from topicweave.io.tables.table import Table
from topicweave.readers.links import build_deduplicated_links, build_id_index, check_row_numbering
from topicweave.utils.messages import InputError, format_count, format_name_list, log_warning

# In order of precedence: in "Smith, 2001; Jones, 2003" only the semicolon separates.
_SEPARATORS = (";", "|", "\n", "\t", ",", " ")
LIST_ITEM_PATTERN = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s,;\[\]]+"""


def links_from_column(corpus: Corpus, column: str) -> Links:
    """Link each document to the ids that a metadata column lists for it.

    Parameters
    ----------
    corpus : Corpus
        The documents.
    column : str
        The metadata column. A cell is a list of ids, a JSON or Python list literal, or ids separated by semicolons,
        vertical bars, commas or whitespace.

    Returns
    -------
    Links
        References to documents outside the corpus are dropped, and counted in a warning.

    Raises
    ------
    InputError
        If the column does not exist, or none of its references is an id in the corpus.
    """
    index = build_id_index(corpus)
    table = Table(corpus.metadata, "The metadata of the documents")
    column = table.resolve_column(column, "`links_from_column(column)`")
    cells = table.frame[column]
    if is_list_column(cells):
        references = _flatten_references(pl.DataFrame({"id": cells}).with_row_index("row"))
    else:
        references = _parse_references(normalize_ids(cells).to_frame("id").with_row_index("row").drop_nulls(), index)

    warnings = check_row_numbering(index, references["id"])
    targets = index.find_rows(references["id"])
    is_known = targets != UNKNOWN_ROW
    if not is_known.all():
        example = format_name_list([references["id"][int(is_known.argmin())]])
        if not is_known.any():
            raise InputError(
                f"No reference in {column!r}, such as {example}, is the id of a document. Document ids include "
                f"{format_name_list(corpus.ids[:3])}; `id` selects another column."
            )
        count = format_count(int((~is_known).sum()), "reference")
        message = f"Dropped {count} in {column!r} to documents outside the corpus, such as {example}."
        warnings.append(log_warning(message, "external_references_dropped"))
    sources = references["row"].cast(pl.Int32).to_numpy()
    return build_deduplicated_links(sources[is_known], targets[is_known], corpus, f"the column {column!r}", warnings)


def _parse_references(cells: pl.DataFrame, index: IdIndex) -> pl.DataFrame:
    """Split text cells into single references. The input and the result have the columns ``row`` and ``id``."""
    exact_matches, cells = _partition_known_references(cells, index)
    text = pl.col("id").str
    is_list_literal = text.contains(r"(?s)^\[.*\]$") & ~text.contains(r"^\[[^'\"]*\].")
    items = _flatten_references(cells.filter(is_list_literal).with_columns(text.extract_all(LIST_ITEM_PATTERN)))
    items = _flatten_references(items.with_columns(unquote_items(items["id"])))
    tokens = _split_references(cells.filter(~is_list_literal), index)
    return pl.concat([exact_matches, items, tokens]).sort("row", maintain_order=True)


def _split_references(cells: pl.DataFrame, index: IdIndex) -> pl.DataFrame:
    """Split ``cells`` at the separator with the highest precedence that occurs in them."""
    for position, separator in enumerate(_SEPARATORS):
        if not cells["id"].str.contains(separator, literal=True).any():
            continue
        known, unknown = _partition_known_references(_split_on_separator(cells, separator, index), index)
        if known.is_empty() and index.ids.str.contains(separator, literal=True).any():
            continue  # The character is part of the ids.
        # Separators may be mixed. To keep external references intact, split again only if all tokens are ids.
        for secondary in _SEPARATORS[position + 1 :]:
            numbered = unknown.with_row_index("token")
            tokens = _split_on_separator(numbered, secondary, index)
            known_tokens, unknown_tokens = _partition_known_references(tokens, index)
            known = pl.concat([known, known_tokens.join(unknown_tokens, on="token", how="anti").drop("token")])
            unknown = numbered.join(unknown_tokens, on="token", how="semi", maintain_order="left").drop("token")
        return pl.concat([known, unknown])
    return cells


def _split_on_separator(cells: pl.DataFrame, separator: str, index: IdIndex) -> pl.DataFrame:
    tokens = cells["id"].str.split(separator)
    compound_ids = index.ids.filter(index.ids.str.contains(separator, literal=True))
    if not compound_ids.is_empty():
        ids, max_parts = set(compound_ids), 1 + max(id.count(separator) for id in compound_ids)
        rejoined = [_join_compound_ids(parts, separator, ids, max_parts) for parts in tokens.to_list()]
        tokens = pl.Series("id", rejoined, dtype=pl.List(pl.String))
    return _flatten_references(cells.with_columns(tokens))


def _join_compound_ids(parts: list[str], separator: str, ids: set[str], max_parts: int) -> list[str]:
    """Rejoin consecutive ``parts`` that form an id containing ``separator``, by greedy longest match."""
    tokens, start = [], 0
    while start < len(parts):
        stops = range(min(start + max_parts, len(parts)), start + 1, -1)
        stop = next((stop for stop in stops if separator.join(parts[start:stop]).strip() in ids), start + 1)
        tokens.append(separator.join(parts[start:stop]))
        start = stop
    return tokens


def unquote_items(items: pl.Series) -> pl.Series:
    """Remove the quotes and backslash escapes from the items of a JSON or Python list literal."""
    unquoted = items.str.replace(r"""(?s)^["'](.*)["']$""", "$1")
    escaped = unquoted.str.contains("\\", literal=True).arg_true()
    if not escaped.is_empty():
        unquoted.scatter(escaped, [_unescape_item(item) for item in unquoted.gather(escaped)])
    return unquoted


def _unescape_item(item: str) -> str:
    escapes = r'(?:\\u[0-9a-fA-F]{4})+|\\["\\/]'
    text = re.sub(escapes, lambda escape: json.loads(f'"{escape[0]}"'), item.replace("\\'", "'"))
    return text.encode(errors="backslashreplace").decode()  # An unpaired surrogate stays escaped.


def _flatten_references(cells: pl.DataFrame) -> pl.DataFrame:
    """Return one row for each non-empty reference, with its id normalized."""
    flat = cells.explode("id") if cells["id"].dtype.is_nested() else cells
    return flat.with_columns(normalize_ids(flat["id"])).drop_nulls("id")


def _partition_known_references(references: pl.DataFrame, index: IdIndex) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the references that are ids in ``index``, and the remaining ones."""
    is_known = pl.Series(index.find_rows(references["id"]) != UNKNOWN_ROW)
    return references.filter(is_known), references.filter(~is_known)
