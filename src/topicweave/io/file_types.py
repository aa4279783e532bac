"""Detection of a file's type from its content, so that an output replaces only a file of its own type."""

import re
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

lazy from topicweave.io.table_sample import contains_documents, read_table_sample

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")
_SAMPLE_BYTES = 1 << 16


class FileType(StrEnum):
    """The values are noun phrases for error messages."""

    MODEL = "a model"
    CHECKPOINT = "a checkpoint"
    LABEL_STORE = "a label store or another database"
    CORPUS = "a table of documents"
    TABLE = "a result table"
    REPORT = "a report"
    PLOT = "a plot"
    NETWORK = "a GraphML network"
    BLOCKS = "a directory of blocks"
    UNKNOWN = "a file of another type"


# An archive starts with its uncompressed manifest, whose keys are sorted. A truncated one still matches.
_ARCHIVE_SIGNATURE = rb'PK\x03\x04.{26}manifest\.json.{0,32}\{"format": ?"topicweave"'
_SIGNATURES = {
    FileType.CHECKPOINT: _ARCHIVE_SIGNATURE + rb',"header":\{"checkpoint":',
    FileType.MODEL: _ARCHIVE_SIGNATURE,
    FileType.LABEL_STORE: rb"SQLite format 3\x00",
    FileType.REPORT: rb"<!doctype html>.{0,1000}content=\"default-src 'none'; img-src data:",
    FileType.PLOT: rb"(?:\x89PNG|<\?xml).{0,1000}Matplotlib v",
    FileType.NETWORK: rb"<\?xml[^>]*>\s*<graphml",
}


def detect_file_type(path: Path, suffix: str | None = None) -> FileType | None:
    """Return the type of the file at ``path``, or None if it is missing, empty or not a regular file.

    Tables have no common signature, so their format is given by ``suffix``, by default that of ``path``.
    """
    if not path.is_file() or not (size := path.stat().st_size):
        return None
    with path.open("rb") as file:
        head = file.read(_SAMPLE_BYTES)
        if head.startswith(b"%PDF"):  # Its metadata is at the end.
            file.seek(max(size - _SAMPLE_BYTES, 0))
            return FileType.PLOT if b"/Producer (Matplotlib" in file.read() else FileType.UNKNOWN
    for file_type, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return file_type
    suffix = (path.suffix if suffix is None else suffix).lower()
    if suffix not in TABLE_SUFFIXES or (sample := read_table_sample(path, suffix)) is None:
        return FileType.UNKNOWN
    return FileType.CORPUS if contains_documents(*sample) else FileType.TABLE


def has_columns(path: Path, columns: Sequence[str]) -> bool:
    """Return whether ``path`` is a table whose header equals ``columns``."""
    sample = read_table_sample(path, path.suffix.lower())
    return sample is not None and list(sample[0]) == list(columns)


def get_output_type(path: Path) -> FileType:
    """Return the type that the suffix of ``path`` selects. A model may have any suffix."""
    match path.suffix.lower():
        case suffix if suffix in TABLE_SUFFIXES:
            return FileType.TABLE
        case ".html" | ".htm":
            return FileType.REPORT
        case ".png" | ".svg" | ".pdf":
            return FileType.PLOT
        case ".graphml":
            return FileType.NETWORK
    return FileType.MODEL
