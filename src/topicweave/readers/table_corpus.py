"""Building a corpus from a table of texts, which is read whole or in chunks."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import polars as pl

from topicweave.corpus.corpus import Corpus
from topicweave.corpus.disk_texts import materialize_texts
from topicweave.corpus.ids import require_memory_for_ids
from topicweave.io.tables.cells import cast_to_text, infer_column_dtype
from topicweave.io.tables.disk_table import DiskTable
from topicweave.io.tables.mapped_columns import ColumnSpool, copy_with_placeholders, is_long_string_column
from topicweave.io.tables.table import Table
from topicweave.readers.options import CorpusReadOptions, reject_inapplicable_options
from topicweave.readers.table_options import TableReadOptions
from topicweave.readers.tables import columns
from topicweave.readers.tables.chunked import describe_shards, read_table_chunks
from topicweave.readers.tables.concatenation import ConcatenatedTable
from topicweave.utils.messages import InputError, WarningMessage, log_warning, report_progress

MAX_IN_MEMORY_SHARD_BYTES = 16 * 10**6


class _TextColumns(NamedTuple):
    names: list[str]
    excluded_names: list[str]  # Those that the metadata omits.
    is_inferred: bool


def read_table_corpus(options: CorpusReadOptions, source: object) -> Corpus:
    reject_inapplicable_options("a table of texts", vocabulary=options.vocabulary, documents=options.documents)
    table = options.read_table(source)
    text_columns = _resolve_text_columns(options, table)
    texts = columns.join_text_columns(table, text_columns.names)
    return _build_table_corpus(options, table, text_columns, texts, list(table.warnings))


def read_sharded_corpus(options: CorpusReadOptions, paths: list[Path]) -> Corpus:
    """Read ``paths`` in chunks, spilling the texts and other long columns to disk. Short columns stay in memory."""
    reject_inapplicable_options("a table of texts", vocabulary=options.vocabulary, documents=options.documents)
    warnings: list[WarningMessage] = []
    table_options = TableReadOptions(options.encoding, options.sheet, options.expected_columns)
    chunks = read_table_chunks(paths, table_options, warnings)
    first_chunk = next(chunks)
    text_columns = _resolve_text_columns(options, first_chunk)
    required_names = first_chunk.find_columns(options.id or "", *options.not_text)
    dropped_names = {name for name in text_columns.excluded_names if name not in required_names}
    spool, mapped_names, metadata_chunks = ColumnSpool(options.blocks), set[str](), list[Table]()

    def iter_text_frames() -> Iterator[pl.DataFrame]:
        n_rows = 0
        for chunk in chain([first_chunk], chunks):
            text_names = [chunk.resolve_column(name) for name in text_columns.names]
            yield columns.join_text_columns(chunk, text_names).to_frame()
            long_columns = filter(is_long_string_column, chunk.frame.drop(dropped_names, strict=False))
            spooled_names = spool.write(map(cast_to_text, long_columns))
            mapped_names.update(spooled_names)
            cleared_names = [name for name in chunk.frame.columns if name in dropped_names or name in spooled_names]
            metadata_chunks.append(replace(chunk, frame=copy_with_placeholders(chunk.frame, cleared_names)))
            require_memory_for_ids(n_rows := n_rows + len(chunk))
            report_progress(f"Reading {chunk.name}")

    disk_texts = DiskTable.from_frames(iter_text_frames(), options.blocks)
    is_streamed = disk_texts.n_bytes > MAX_IN_MEMORY_SHARD_BYTES if options.stream is None else options.stream
    # A column that is long in any chunk is cast to text in all of them.
    frames = spool.restore(
        chunk.frame.with_columns(cast_to_text(column) for column in chunk.frame if column.name in mapped_names)
        for chunk in metadata_chunks
    )
    metadata_chunks = [replace(chunk, frame=frame) for chunk, frame in zip(metadata_chunks, frames, strict=True)]
    table = ConcatenatedTable.from_chunks(metadata_chunks, describe_shards(paths))
    table = replace(table, frame=table.frame.drop(dropped_names))
    texts = disk_texts if is_streamed else materialize_texts(disk_texts)
    return _build_table_corpus(options, table, text_columns, texts, warnings, mapped_names)


def _resolve_text_columns(options: CorpusReadOptions, table: Table) -> _TextColumns:
    if not len(table):
        raise InputError(f"Found no documents in {table.name}. {table.describe_columns()}")
    id_column = table.resolve_column(options.id, "`id`") if options.id else None
    excluded_names = [] if options.text else table.find_columns(*options.not_text)
    candidates = replace(table, frame=table.frame.drop(excluded_names))
    names = columns.choose_text_columns(candidates, options.text, options.prefer_text, id_column)
    # Results display the metadata, so only the longest text column is removed from it, and never a title.
    longest_name = names[0]
    if len(names) > 1:
        longest_name = max(names, key=lambda name: table.get_text_column(name).str.len_bytes().sum())
    is_inferred = not (options.text or options.prefer_text) and table.frame.width > 1 and not table.find_columns("text")
    is_title = longest_name in table.find_columns(*columns.TITLE_NAMES)
    return _TextColumns(names, [] if is_title else [longest_name], is_inferred)


def _build_table_corpus(
    options: CorpusReadOptions,
    table: Table,
    text_columns: _TextColumns,
    texts: pl.Series | DiskTable,
    warnings: list[WarningMessage],
    mapped_names: Collection[str] = (),
) -> Corpus:
    id_column = columns.choose_id_column(table, options.id, options.prefer_id, text_columns.names)
    if text_columns.is_inferred:
        message = f"Took the text from {text_columns.names[0]!r}. Name other columns with `text`."
        warnings.append(log_warning(message, "guessed_text_column"))
    # Memory-mapped columns are trimmed text already, and inferring their type would copy them into memory.
    remaining = (column for column in table.frame if column.name not in (id_column, *text_columns.excluded_names))
    metadata = pl.DataFrame([cells if cells.name in mapped_names else infer_column_dtype(cells) for cells in remaining])
    return Corpus.from_texts(
        texts,
        ids=columns.read_unique_ids(table, id_column) if id_column else None,
        metadata=metadata,
        tokenizer=options.tokenizer,
        notices=warnings,
        text_columns=tuple(text_columns.names),
        id_column=id_column,
        blocks=options.blocks,
    )
