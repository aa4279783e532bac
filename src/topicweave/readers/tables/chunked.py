"""Reading tables of any size in chunks of a few megabytes, with the same result as reading them whole."""

import codecs
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain, repeat
from pathlib import Path

import polars as pl

from topicweave.io.files import DecompressedStream, InputFile, open_decompressed, warn_guessed_encodings
from topicweave.io.tables.table import Table, normalize_column_name
from topicweave.readers.formats.delimited import detect_separator, find_row_boundary, read_delimited_chunks
from topicweave.readers.formats.json_records import is_json, read_json
from topicweave.readers.formats.parquet import estimate_parquet_size, is_scannable_parquet, iter_parquet_chunks
from topicweave.readers.formats.registry import TABLE_FORMATS, read_table_file
from topicweave.readers.table_options import TableReadOptions
from topicweave.readers.tables.shards import find_partition_root, parse_hive_partitions
from topicweave.utils.messages import InputError, WarningMessage, capture_warnings, format_count, log_warning

BYTES_PER_CHUNK = 1 << 23
MAX_ROW_LENGTH = 128_000_000
_HEAD_BYTES = 4096
_JSON_ARRAY_PATTERN = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[\s*\{")


def is_file_larger_than(path: Path, limit: int) -> bool:
    """Return whether the decompressed size of ``path`` exceeds ``limit`` bytes. For Parquet it is an estimate."""
    if not path.is_file():  # A pipe can be read only once.
        return False
    if path.stat().st_size > limit:
        return True
    if is_scannable_parquet(path):
        return math.prod(estimate_parquet_size(path)) > limit
    with open_decompressed(path) as (_, stream):
        return any(size > limit for size in accumulate(map(len, stream.iter_blocks(BYTES_PER_CHUNK))))


def read_table_chunks(
    paths: Sequence[Path], options: TableReadOptions, warnings: list[WarningMessage]
) -> Iterator[Table]:
    """Yield the rows of all ``paths`` in at least one chunk, with each column name spelled as it first occurred.

    After the last chunk, the chunks' warnings are merged by code, logged and appended to ``warnings``.
    """
    chunk_warnings: list[WarningMessage] = []
    name_by_key: dict[str, str] = {}
    root, nonempty_paths = find_partition_root(paths), list(filter(_is_nonempty_file, paths)) or paths
    chunks = (chunk for path in nonempty_paths for chunk in _iter_shard_chunks(path, root, options))
    empty_chunk, has_rows = None, False
    while True:
        with capture_warnings():  # Not around the yield, where it would capture the caller's warnings too.
            if (chunk := next(chunks, None)) is None:
                break
        chunk_warnings += chunk.warnings
        if not len(chunk):
            empty_chunk = chunk
            continue
        names, has_rows = chunk.frame.columns, True
        spellings = {name: name_by_key.setdefault(normalize_column_name(name), name) for name in names}
        yield replace(chunk, frame=chunk.frame.rename({old: new for old, new in spellings.items() if new not in names}))
    if empty_chunk is not None and not has_rows:
        yield empty_chunk
    warnings += _log_merged_warnings(chunk_warnings)


def describe_shards(paths: Sequence[Path]) -> str:
    return str(paths[0]) + (f" and {format_count(len(paths) - 1, 'other file')}" if paths[1:] else "")


def _iter_shard_chunks(path: Path, root: Path, options: TableReadOptions) -> Iterator[Table]:
    """Yield the chunks of one file, with the Hive partition values of its path as constant columns."""
    partitions = parse_hive_partitions(path, root)
    # Parquet chunks are larger, because each slice of a row group pays for seeking within it.
    is_parquet = is_scannable_parquet(path)
    for chunk in iter_parquet_chunks(path, 2 * BYTES_PER_CHUNK) if is_parquet else _iter_stream_chunks(path, options):
        columns = {name: pl.lit(value, pl.String) for name, value in partitions.items() if not chunk.find_columns(name)}
        yield replace(chunk, frame=chunk.frame.with_columns(**columns))


def _iter_stream_chunks(path: Path, options: TableReadOptions) -> Iterator[Table]:
    """Yield the chunks of a large line-based file, or any other file as one chunk."""
    with open_decompressed(path) as (suffix, stream):
        head = InputFile(path, suffix, stream.read_bytes(BYTES_PER_CHUNK), options.encoding)
        # Encoding detection needs a second pass over the file, which a pipe does not allow.
        if len(head.content) < BYTES_PER_CHUNK or not path.is_file() or not _is_line_based(head):
            yield read_table_file(replace(head, content=head.content + stream.read_remaining()), options)
            return
        sample = head if options.encoding else _read_encoding_sample(head)
        with sample.translate_decode_errors():
            head, warnings = replace(head, explicit_encoding=sample.encoding), warn_guessed_encodings(sample)
        texts = _decode_blocks(head, stream)
        head = head.make_text_chunk(next(texts).removeprefix("\ufeff"))
        chunks = _split_at_row_boundaries(head, texts)
        tables = map(read_json, chunks, repeat(options)) if is_json(head) else read_delimited_chunks(chunks, options)
        for table in tables:
            yield table.prepend_warnings(warnings)
            warnings = []


def _is_line_based(head: InputFile) -> bool:
    is_whole_file_format = any(entry.matches(head) for entry in TABLE_FORMATS if not entry.is_line_based)
    return not (is_whole_file_format or _JSON_ARRAY_PATTERN.match(head.content))


def _read_encoding_sample(head: InputFile) -> InputFile:
    """Return the first bytes of the file and its non-ASCII lines, of which the first may be at the very end."""
    with open_decompressed(head.path) as (_, stream):
        sample = bytearray(stream.read_bytes(_HEAD_BYTES))
        for block in stream.iter_blocks(BYTES_PER_CHUNK):
            if len(sample) > _HEAD_BYTES + BYTES_PER_CHUNK:
                break
            if not block.isascii():
                sample += b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
    return replace(head, content=bytes(sample))


def _decode_blocks(head: InputFile, stream: DecompressedStream) -> Iterator[str]:
    """Decode ``head`` and then the rest of ``stream`` incrementally, normalizing line endings to LF."""
    with head.translate_decode_errors():
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(str(head.encoding))(), True)
    n_lines = 0
    for block in chain([head.content], stream.iter_blocks(BYTES_PER_CHUNK), [b""]):
        with replace(head, content=block, line_offset=n_lines).translate_decode_errors():
            text = decoder.decode(block, final=not block)
        n_lines += text.count("\n")
        yield text


def _split_at_row_boundaries(head: InputFile, texts: Iterator[str]) -> Iterator[InputFile]:
    """Regroup the text of ``head`` and the following ``texts`` into chunks that hold only complete rows."""
    is_json_lines = is_json(head)
    separator = None if is_json_lines else detect_separator(head)
    remainder, n_lines = "", 0
    for text in chain([head.text], texts):
        text = remainder + text
        stop = text.rfind("\n") + 1 if is_json_lines else find_row_boundary(text, separator)
        text, remainder = text[:stop], text[stop:]
        if text and not text.isspace():
            yield head.make_text_chunk(text, n_lines)
        n_lines += text.count("\n")
        if len(remainder) > MAX_ROW_LENGTH:
            raise InputError(
                f"{head.name}, line {n_lines + 1}: this row is longer than the limit of {MAX_ROW_LENGTH:,} "
                "characters. Close any unbalanced double quote, or split its text."
            )
    if remainder.strip():
        yield head.make_text_chunk(remainder, n_lines)


def _is_nonempty_file(path: Path) -> bool:
    if not path.is_file():
        return True
    with open_decompressed(path) as (_, stream):
        return bool(stream.read_bytes(1))


def _log_merged_warnings(warnings: Iterable[WarningMessage]) -> Iterator[WarningMessage]:
    """Log the first warning of each code with the number of repeats. Warnings whose fields differ stay apart."""
    groups: dict[tuple[object, ...], list[WarningMessage]] = {}
    for warning in warnings:
        groups.setdefault((warning.code, *warning.fields.values()), []).append(warning)
    for warning, *repeats in groups.values():
        suffix = f" Likewise in {format_count(len(repeats), 'later part')}." if repeats else ""
        yield log_warning(warning + suffix, warning.code, **warning.fields)
