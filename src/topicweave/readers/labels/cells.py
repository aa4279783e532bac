"""Splitting cells that hold several labels."""

from collections import Counter

import polars as pl

from topicweave.io.tables.cells import cast_to_text, cast_to_text_lists, infer_column_dtype, is_list_column
from topicweave.readers.references import LIST_ITEM_PATTERN, unquote_items
from topicweave.text.label_normalization import normalize_spelling
from topicweave.utils.messages import InputError, WarningMessage, format_name_list, log_warning

_DEFAULT_SEPARATORS = (";", "|", "\n")
# Matches "['a', 'b']" and "[3, 12]", but not a label such as "[none]".
_LIST_LITERAL_PATTERN = r"""(?s)^\[\s*(['"].*['"]|[\d\s,.]*)\s*\]$"""


def split_label_cells(
    frame: pl.DataFrame, columns: list[str], separator: str | None
) -> tuple[pl.DataFrame, list[WarningMessage]]:
    """Return one row per label in ``columns``, as ``label``, ``column`` and ``entry`` (its row), and the warnings.

    ``separator`` is detected if it is None, and "none" disables splitting.
    """
    if separator == "":
        raise InputError("`from_labels(separator)` is empty. It needs a character, or 'none' to disable splitting.")
    list_frames, text_frames = [], []
    for name in columns:
        is_list = is_list_column(frame[name])
        cells = cast_to_text_lists(frame[name]) if is_list else cast_to_text(infer_column_dtype(frame[name]))
        entries = cells.to_frame("label").with_row_index("entry").with_columns(column=pl.lit(name)).drop_nulls()
        if is_list:
            list_frames.append(entries.explode("label"))
        else:
            text_frames.append(entries)
    if not text_frames:
        return pl.concat(list_frames).drop_nulls(), []

    entries, label = pl.concat(text_frames), pl.col("label")
    if separator is None:
        is_list_literal = label.str.contains(_LIST_LITERAL_PATTERN)
        items = entries.filter(is_list_literal).with_columns(label.str.extract_all(LIST_ITEM_PATTERN))
        items = items.explode("label").drop_nulls()
        list_frames.append(items.with_columns(unquote_items(items["label"])))
        entries = entries.filter(~is_list_literal)
        separators, warnings = _detect_separators(entries["label"].unique().sort())
    else:
        separators, warnings = [] if separator.lower() == "none" else [separator], []
    for separator in separators:
        entries = entries.with_columns(label.str.split(separator)).explode("label")
    return pl.concat([*list_frames, entries]).drop_nulls(), warnings


def _detect_separators(cells: pl.Series) -> tuple[list[str], list[WarningMessage]]:
    """Return the default separators that occur in the distinct ``cells``, or else possibly a comma.

    A comma is a separator if, in the majority of the cells that have one, every token also occurs in another cell.
    """
    separators = [separator for separator in _DEFAULT_SEPARATORS if cells.str.contains(separator, literal=True).any()]
    if not (examples := cells.filter(cells.str.contains_any(separators or [","])).to_list()):
        return [], []
    if not separators:
        tokens_by_cell = {cell: set(map(normalize_spelling, cell.split(","))) - {""} for cell in cells}
        tokens_by_spelling = {normalize_spelling(cell): tokens for cell, tokens in tokens_by_cell.items()}
        token_counts = Counter(token for tokens in tokens_by_spelling.values() for token in tokens)
        recurs = {cell: [token_counts[token] > 1 for token in tokens_by_cell[cell]] for cell in examples}
        if 2 * sum(map(all, recurs.values())) <= len(examples):
            ambiguous = [cell for cell in examples if any(recurs[cell])][:1]
            message = f"Took {format_name_list(ambiguous)} as one label. Split at commas with `from_labels(separator)`."
            return [], [log_warning(message, "label_not_split")] if ambiguous else []
        separators = [","]
    message = (
        f"Split cells such as {format_name_list(examples[:1])} into labels at {format_name_list(separators)}. "
        "`from_labels(separator)` takes another separator, or 'none'."
    )
    return separators, [log_warning(message, "guessed_label_separator")]
