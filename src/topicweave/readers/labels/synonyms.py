"""Merging labels according to a table of synonyms."""

from collections import Counter
from collections.abc import Mapping

import polars as pl

from topicweave.io.tables.cells import build_column
from topicweave.io.tables.table import CellRow, Table, count_matching_names
from topicweave.readers.tables.reader import read_table
from topicweave.text.label_normalization import clean_name, normalize_spelling
from topicweave.utils.messages import InputError, WarningMessage, format_count, format_name_list, log_warning

# Conventional column names, as (label, replacement).
SYNONYM_COLUMN_PAIRS = (
    ("label", "same_as"),
    ("synonym", "label"),
    ("synonyms", "label"),
    ("variant", "label"),
    ("label", "canonical"),
    ("from", "to"),
    ("old", "new"),
)
_KNOWN_COLUMN_NAMES = [name for pair in SYNONYM_COLUMN_PAIRS for name in pair]


def merge_synonyms(labels: pl.Series, source: object, encoding: str | None) -> tuple[pl.Series, list[WarningMessage]]:
    """Replace each of ``labels`` by the canonical name of its connected component in the synonym table ``source``."""
    label_by_key = {normalize_spelling(label): label for label in labels.unique().sort()}
    table, pairs = _read_synonym_pairs(source, label_by_key, encoding)
    names = _choose_canonical_names(pairs)
    renamed = {label: names[key] for key, label in label_by_key.items() if names.get(key, label) != label}
    warnings = list(table.warnings)
    if renamed:
        label, name = next(iter(renamed.items()))
        message = f"Renamed {format_count(len(renamed), 'label')} by {table.name}, such as {label!r} to {name!r}."
        warnings.append(log_warning(message, "synonyms_merged"))
    used_keys = label_by_key.keys() | {normalize_spelling(name) for _, name in pairs}
    if unused := [label for label, _ in pairs if normalize_spelling(label) not in used_keys]:
        message = f"No document has {format_name_list(unused)}, which {table.name} lists."
        warnings.append(log_warning(message, "unused_synonyms"))
    return labels.replace(renamed), warnings


def _read_synonym_pairs(
    source: object, label_by_key: Mapping[str, str], encoding: str | None
) -> tuple[Table, list[tuple[str, str]]]:
    def is_data_row(row: CellRow) -> bool:
        is_pair = sum(map(bool, row)) > 1 and count_matching_names(row, _KNOWN_COLUMN_NAMES) < 2
        return is_pair and any(normalize_spelling(cell) in label_by_key for cell in row if cell)

    if isinstance(source, Mapping):
        source = pl.DataFrame([build_column("label", list(source)), build_column("same_as", list(source.values()))])
    table = read_table(source, encoding=encoding, expected=_KNOWN_COLUMN_NAMES, is_data_row=is_data_row)
    matches = ([column for name in pair for column in table.find_columns(name)[:1]] for pair in SYNONYM_COLUMN_PAIRS)
    data_columns = [name for name in table.frame.columns if name != table.index_column]
    columns = next((pair for pair in matches if len(pair) == 2), data_columns)
    if len(columns) != 2:
        raise InputError(
            f"Cannot tell which two columns of {table.name} hold the synonyms. {table.describe_columns()} "
            "Name them label and same_as, with one pair in each row."
        )
    # Users reject a proposed synonym by clearing either cell.
    rows = pl.DataFrame([table.get_text_column(column) for column in columns]).drop_nulls().iter_rows()
    return table, [
        (clean_name(label), clean_name(name))
        for cell, name in rows
        for label in ([cell] if normalize_spelling(cell) in label_by_key else cell.split(";"))
        if clean_name(label)
    ]


def _choose_canonical_names(pairs: list[tuple[str, str]]) -> dict[str, str]:
    """Map each normalized label to the name of its component: its only sink, or else its most frequent label."""
    spelling_by_key = {normalize_spelling(label): label for labels in zip(*pairs, strict=True) for label in labels}
    key_pairs = [(normalize_spelling(label), normalize_spelling(name)) for label, name in pairs]
    mentions = Counter(key for pair in key_pairs for key in pair)
    replaced = {key for key, name in key_pairs if key != name}
    components = {key: {key} for key in spelling_by_key}
    for key, name in key_pairs:
        component = components[key] | components[name]
        components.update(dict.fromkeys(component, component))
    names = {}
    for key, members in components.items():
        sinks = members - replaced
        names[key] = spelling_by_key[max(sorted(sinks if len(sinks) == 1 else members), key=mentions.__getitem__)]
    return names
