"""The ``sample`` command."""

from typing import Annotated

lazy import polars as pl

import topicweave as tw
from topicweave.cli.options.common import ModelFileArgument, OutputOption, make_option
from topicweave.cli.output import emit_table, validate_output_path
lazy from topicweave.corpus.bag_of_words import convert_counts_to_texts


def sample_documents(
    model: ModelFileArgument,
    n_documents: Annotated[int, make_option("N", "The number of documents to generate.")] = 100,
    length: Annotated[int | None, make_option("N", "Tokens per document.  [default: as in training]")] = None,
    seed: Annotated[int, make_option("N", "The random seed.")] = 0,
    out: OutputOption = None,
) -> None:
    """Generate a synthetic corpus from a model: id, text, topic_0, topic_1, ..."""
    validate_output_path(out, [model])
    corpus = tw.load(model).sample(n_documents, length=length, random_state=seed)
    texts = convert_counts_to_texts(corpus.counts, corpus.vocabulary)
    emit_table(pl.DataFrame({"id": corpus.ids, "text": texts}).hstack(corpus.metadata), out)
