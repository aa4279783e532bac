"""The ``transform`` command."""

import inspect
import shutil
from collections.abc import Callable
from typing import Annotated

from typer import Option
lazy import numpy as np
lazy import polars as pl

import topicweave as tw
from topicweave.cli.options.common import KeepOption, drop_none_values, make_option, split_comma_lists
from topicweave.cli.options.images import ImageReaderOptions
from topicweave.cli.options.inputs import ReaderOptions
from topicweave.cli.options.query import Queries, QueryOptions, join_query_metadata
from topicweave.cli.output import emit_table, is_terminal_output, print_status
from topicweave.cli.saved_models import Estimator
from topicweave.utils.messages import InputError
from topicweave.utils.progress import progress_bars
lazy from topicweave.corpus.disk_texts import gather_texts
lazy from topicweave.corpus.metadata.selection import select_metadata_columns
lazy from topicweave.io.tables.disk_table import DiskTable
lazy from topicweave.io.tables.output import StreamedTable
lazy from topicweave.models.mixins.image_model import ImageModel

ROWS_PER_BLOCK, QUERY_BYTES_PER_BATCH = 8192, 1 << 22
N_DISPLAYED_TOPICS, TOPIC_COLUMN_WIDTH = 3, 10  # on a terminal


def transform_documents(
    queries: QueryOptions,
    *,
    keep: KeepOption = None,
    top: Annotated[int | None, make_option("N", "Output each document's N largest topics instead.")] = None,
    word_topics: Annotated[bool, Option("--word-topics", help="Output the topic of each word instead.")] = False,
    further_words: Annotated[
        int | None, make_option("N", "Output the N most probable words that each document lacks instead.")
    ] = None,
    time: Annotated[str | None, make_option("NAME", "For dynamic-ctm: the column of times.")] = None,
    reader: ReaderOptions,
    image_reader: ImageReaderOptions,
) -> None:
    """Infer each document's topic proportions: document, topic_0, topic_1, ..."""
    if (view_count := word_topics + (further_words is not None) + (top is not None)) > 1:
        raise InputError("Give only one of --top, --word-topics and --further-words.")
    columns, time_argument = split_comma_lists(keep), drop_none_values(times=time or None)
    with progress_bars():
        model, corpus = queries.load_model_and_queries(reader, image_reader=image_reader)
        if time and (word_topics or further_words or "times" not in inspect.signature(model.transform).parameters):
            raise InputError("--time applies only to the proportions of a model of topics over time.")
        if not view_count and is_terminal_output(queries.out) and _is_wider_than_terminal(model):
            top = N_DISPLAYED_TOPICS
            print_status(f"Showing each document's {top} largest topics. --out FILE or a pipe gives all of them.")
        if top is not None:
            table = _query_in_batches(lambda batch: model.main_topics(batch, top, **time_argument), corpus, columns)
        elif word_topics:
            table = _query_in_batches(model.word_topics, corpus, columns)
        elif further_words is not None:
            table = _query_in_batches(lambda batch: model.further_words(batch, further_words), corpus, columns)
        else:
            names = list(model.get_feature_names_out())
            if is_terminal_output(queries.out):
                names = [f"{k}: {name}" if name else names[k] for k, name in enumerate(model.topic_names_)]
            table = _build_proportion_table(model.transform(corpus, **time_argument), names, corpus, columns)
    emit_table(table, queries.out)


def _is_wider_than_terminal(model: Estimator) -> bool:
    """Return whether a column per topic would not fit the terminal, and ``model`` can list its main topics instead."""
    has_main_topics = not isinstance(model, tw.LSI | ImageModel)
    return has_main_topics and TOPIC_COLUMN_WIDTH * (len(model.topic_shares_) + 2) > shutil.get_terminal_size().columns


def _query_in_batches(query: Callable[[Queries], pl.DataFrame], corpus: Queries, keep: list[str]) -> StreamedTable:
    """Apply ``query`` to ``corpus``. A streamed corpus is processed in batches, with the results spilled to disk."""

    def query_batch(batch: Queries) -> pl.DataFrame:
        return join_query_metadata(query(batch), batch, keep)

    if not isinstance(texts := corpus.stored_texts, DiskTable):
        return StreamedTable.from_table(query_batch(corpus))
    size = len(corpus) * QUERY_BYTES_PER_BATCH // max(texts.n_bytes, 1) + 1
    results = DiskTable.from_frames(query_batch(corpus[start : start + size]) for start in range(0, len(corpus), size))
    return StreamedTable(pl.DataFrame(schema=results.schema), len(results), results.iter_frames())


def _build_proportion_table(
    proportions: np.ndarray, names: list[str], corpus: Queries, keep: list[str]
) -> StreamedTable:
    """Build the table lazily in blocks, so that only one block's texts and copied proportions are in memory."""
    metadata = corpus.metadata
    texts = None if set(keep) <= set(metadata.columns) else corpus.stored_texts

    def build_block(start: int, stop: int) -> pl.DataFrame:
        table = pl.from_numpy(proportions[start:stop], names, orient="row")
        table.insert_column(0, pl.Series("document", corpus.ids[start:stop], pl.String))
        block_texts = None if texts is None else gather_texts(texts, np.arange(start, start + len(table)))
        return table.hstack(
            select_metadata_columns(metadata[start:stop], block_texts, keep, table.columns).get_columns()
        )

    blocks = (build_block(start, start + ROWS_PER_BLOCK) for start in range(0, len(corpus), ROWS_PER_BLOCK))
    return StreamedTable(build_block(0, 1).clear(), len(corpus), blocks)
