"""Arguments of the commands that apply a saved model to new documents."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument
lazy import polars as pl

import topicweave as tw
from topicweave.cli.options import common
from topicweave.cli.options.images import ImageReaderOptions
from topicweave.cli.options.inputs import ReaderOptions
from topicweave.cli.output import validate_output_path
from topicweave.cli.saved_models import Estimator, load_model
from topicweave.utils.messages import InputError
lazy from topicweave.corpus.metadata.selection import select_metadata_columns
lazy from topicweave.models.mixins.image_model import ImageModel

type Queries = tw.Corpus | tw.Images


@dataclass(frozen=True)
class QueryOptions:
    """A model file, and new documents from files or from ``--query``."""

    model: common.ModelFileArgument
    docs: Annotated[list[Path] | None, Argument(metavar="DOCS", help="New documents, in any format of fit.")] = None
    query: Annotated[list[str] | None, common.make_option("TEXT", "The text of a new document. Repeatable.")] = None
    out: common.OutputOption = None
    threads: common.ThreadsOption = None

    def load_model(self, *other_inputs: Path) -> Estimator:
        validate_output_path(self.out, [self.model, self.docs, *other_inputs])
        return load_model(self.model, self.threads)

    def load_model_and_queries(
        self, reader: ReaderOptions, *other_inputs: Path, image_reader: ImageReaderOptions | None = None
    ) -> tuple[Estimator, Queries]:
        """Load the model and read the new documents, by default from the columns that the fit used."""
        if bool(self.docs) == bool(self.query):
            raise InputError("Give the new documents either as a file or with --query TEXT.")
        model = self.load_model(*common.collect_option_paths(reader), *other_inputs)
        image_reader = image_reader or ImageReaderOptions()
        if self.docs and isinstance(model, ImageModel):
            return model, image_reader.read_model_input(model, self.docs, reader)
        common.reject_explicit_options(image_reader, "texts")
        if self.docs:
            columns = model._corpus.reading
            return model, reader.read_corpus(self.docs, prefer_text=columns.text_columns, prefer_id=columns.id_column)
        texts = self.query or []
        corpus = tw.Corpus.from_texts(texts, ids=[f"query-{index + 1}" for index in range(len(texts))])
        return model, tw.split_paragraphs(corpus) if reader.paragraphs else corpus


def join_query_metadata(table: pl.DataFrame, documents: Queries, keep: list[str]) -> pl.DataFrame:
    """Join the metadata columns ``keep`` of ``documents`` to ``table``, by its ``document`` column."""
    if not keep:
        return table
    texts = None if set(keep) <= set(documents.metadata.columns) else documents.texts
    return join_metadata(table, documents.ids, select_metadata_columns(documents.metadata, texts, keep, table.columns))


def join_metadata(table: pl.DataFrame, ids: list[str], metadata: pl.DataFrame) -> pl.DataFrame:
    columns = pl.DataFrame([pl.Series("document", ids, pl.String), *metadata])
    return table.join(columns, "document", "left", maintain_order="left")
