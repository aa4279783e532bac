"""The ``suggest`` command."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option
lazy import numpy as np
lazy from scipy import sparse

import topicweave as tw
from topicweave.cli.options.common import KeepOption, collect_option_paths, make_option, split_comma_lists
from topicweave.cli.options.inputs import ReaderOptions
from topicweave.cli.options.links import LinkOptions
from topicweave.cli.options.query import Queries, QueryOptions, join_query_metadata
from topicweave.cli.output import emit_table, is_terminal_output
from topicweave.cli.saved_models import Estimator
from topicweave.utils.messages import InputError, log_warning
from topicweave.utils.progress import progress_bars
lazy from topicweave.models.mixins.link_suggestion import SuggestsLinks

MIN_WIDTH_FOR_ALL_REASONS, METADATA_COLUMN_WIDTH = 110, 50  # in terminal columns


@dataclass(frozen=True)
class KnownLinkOptions:
    """The links that the new documents are already known to have."""

    HEADING = "Known links"

    links: Annotated[Path | None, make_option("FILE", "Known links between new and training documents.")] = None
    links_column: Annotated[str | None, make_option("NAME", "A column of DOCS that lists the known links.")] = None
    drop_unknown: Annotated[bool, Option("--drop-unknown", help="Drop known links that have unknown ids.")] = False

    @property
    def has_links(self) -> bool:
        return self.links is not None or self.links_column is not None

    def read_known_links(self, model: Estimator, queries: Queries, encoding: str | None) -> sparse.csr_array:
        """Return a matrix of shape (n_queries, n_training), read as the links of the concatenated corpora."""
        training_ids, n_queries = set(model.ids_), len(queries)
        if duplicate_id := next((query_id for query_id in queries.ids if query_id in training_ids), None):
            raise InputError(
                f"A new document and a training document both have the id {duplicate_id!r}, so links to it are "
                "ambiguous. Rename the new one, or use --missing for training documents."
            )
        ids, columns = queries.ids + model.ids_, queries.metadata
        metadata = columns.vstack(columns.clear(len(training_ids))) if columns.width else None
        combined = tw.Corpus.from_counts(sparse.csr_array((len(ids), 1)), ids=ids, metadata=metadata)
        links = LinkOptions(**vars(self)).read_links(combined, encoding)
        assert links is not None
        known = links.between(np.arange(n_queries), np.arange(n_queries, len(ids)))
        if not known.nnz:
            message = "None of the known links joins a new document to a training document, so only words are used."
            log_warning(message, "no_known_links")
        return known


def suggest_links(
    queries: QueryOptions,
    *,
    top: Annotated[int, make_option("N", "The number of links or labels per document.")] = 10,
    keep: KeepOption = None,
    reasons: Annotated[
        bool | None,
        Option("--reasons/--no-reasons", help="Add shared topics, words and neighbours.  [default: on a terminal]"),
    ] = None,
    earlier: Annotated[str | None, make_option("NAME", "A column of dates. Suggest only earlier documents.")] = None,
    known: KnownLinkOptions,
    missing: Annotated[
        bool, Option("--missing", help="Find the links or labels that training documents lack.")
    ] = False,
    document: Annotated[list[str] | None, make_option("ID", "As --missing, for this document. Repeatable.")] = None,
    suggest_labels: Annotated[
        bool, Option("--suggest-labels", help="Suggest labels instead. The model must have been fitted on labels.")
    ] = False,
    reader: ReaderOptions,
) -> None:
    """Suggest links for documents: document, rank, suggestion, score."""
    missing = missing or bool(document)
    if missing and (queries.docs or queries.query or known.has_links):
        raise InputError("--missing and --document query training documents, and take no new ones or links.")
    if not (missing or queries.docs or queries.query):
        raise InputError("Give a file of documents or --query TEXT; or, for training ones, --document ID or --missing.")
    if suggest_labels and (reasons or earlier):
        raise InputError("--reasons and --earlier apply to links, not to --suggest-labels.")
    keep_columns = split_comma_lists(keep)
    with progress_bars():
        if missing:
            model, corpus = queries.load_model(), None
        else:
            model, corpus = queries.load_model_and_queries(reader, *collect_option_paths(known))
        if not isinstance(model, SuggestsLinks):
            raise InputError(f"{queries.model} was fitted without links. Give fit --links or --labels, or use similar.")
        is_recommender = isinstance(model, tw.LinkRecommender)
        if not is_recommender and (reasons or known.has_links or suggest_labels):
            raise InputError(f"{queries.model} is a plain topic model. Fit it with --model recommender for that.")
        options: dict[str, Any] = {"top": top}
        if corpus is not None and known.has_links:
            options["known"] = known.read_known_links(model, corpus, reader.encoding)
        if suggest_labels and isinstance(model, tw.LinkRecommender):
            if corpus is None:
                table = model.missing_labels(document, keep=keep_columns, **options)
            else:
                table = join_query_metadata(model.suggest_labels(corpus, **options), corpus, keep_columns)
        else:
            options |= {"keep": keep_columns, "earlier": earlier}
            if is_recommender:
                options["reasons"] = is_terminal_output(queries.out) if reasons is None else reasons
            table = model.missing_links(document, **options) if corpus is None else model.suggest(corpus, **options)
    available_width = shutil.get_terminal_size().columns - METADATA_COLUMN_WIDTH * bool(keep_columns)
    if reasons is None and options.get("reasons") and available_width < MIN_WIDTH_FOR_ALL_REASONS:
        table = table.drop("topics", "via")
    emit_table(table, queries.out)
