"""Normalization of labels, so that spellings that differ in case, spacing or Unicode form are equal."""

import re
import unicodedata
from functools import lru_cache

import polars as pl

from topicweave.utils.messages import WarningMessage, format_count, format_name_list, log_warning

# Soft hyphens, zero-width spaces and direction marks come with pasted text, and NUL with padded fields.
_INVISIBLE_PATTERN = re.compile("[\x00\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
# Word processors substitute typographic quotes and dashes automatically.
_ASCII_PUNCTUATION_TABLE = str.maketrans("‘’“”‐–—", "''\"\"---")


def clean_name(name: str) -> str:
    """Return the display form of ``name``: NFC, with single spaces and no invisible characters."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE_PATTERN.sub("", name)).split())


@lru_cache(maxsize=4096)  # The labelling app compares every name in use, at every request.
def normalize_spelling(name: str) -> str:
    """Return the comparison key of ``name``: NFKC and case folded, with ASCII quotes and dashes."""
    return clean_name(unicodedata.normalize("NFKC", name).casefold().translate(_ASCII_PUNCTUATION_TABLE))


def merge_spellings(names: pl.Series, noun: str) -> tuple[pl.Series, list[WarningMessage]]:
    """Replace each name by its most frequent spelling. Also return a warning, about ``noun``, if any were merged."""
    name_counts = names.drop_nulls().alias("name").value_counts().sort("count", "name", descending=True)
    spellings_by_key: dict[str, dict[str, None]] = {}
    replacements = {}
    for name in name_counts["name"].to_list():
        spellings = spellings_by_key.setdefault(normalize_spelling(name), {})
        spellings[clean_name(name)] = None
        replacements[name] = next(iter(spellings))
    warnings: list[WarningMessage] = []
    if merged := [list(spellings) for spellings in spellings_by_key.values() if len(spellings) > 1]:
        message = f"Merged the spellings of {format_count(len(merged), noun)}, such as {format_name_list(merged[0])}."
        warnings.append(log_warning(message, "merged_spellings"))
    return names.replace_strict(list(replacements), list(replacements.values()), return_dtype=pl.String), warnings
