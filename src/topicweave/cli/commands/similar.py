"""The ``similar`` command."""

from typing import Annotated

from typer import Option

from topicweave.cli.options.common import KeepOption, make_option, split_comma_lists
from topicweave.cli.options.images import ImageReaderOptions
from topicweave.cli.options.inputs import ReaderOptions
from topicweave.cli.options.query import QueryOptions
from topicweave.cli.output import emit_table
from topicweave.utils.messages import InputError
from topicweave.utils.progress import progress_bars


def find_similar_documents(
    queries: QueryOptions,
    *,
    document: Annotated[list[str] | None, make_option("ID", "Query with a training document. Repeatable.")] = None,
    top: Annotated[int, make_option("N", "The number of results per query.")] = 10,
    topics_only: Annotated[bool, Option("--topics-only", help="Compare only topics, and not words.")] = False,
    keep: KeepOption = None,
    reader: ReaderOptions,
    image_reader: ImageReaderOptions,
) -> None:
    """Find the training documents that are most similar to a query."""
    if bool(document) == bool(queries.docs or queries.query):
        raise InputError("Give one of a file of documents, --query TEXT and --document ID.")
    with progress_bars():
        if document:
            model, corpus = queries.load_model(), None
        else:
            model, corpus = queries.load_model_and_queries(reader, image_reader=image_reader)
        columns = split_comma_lists(keep)
        table = model.similar(corpus, top, documents=document or None, topics_only=topics_only, keep=columns)
    emit_table(table, queries.out)
