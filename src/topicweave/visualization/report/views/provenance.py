"""The tables of the about view: the input, the preprocessing, the network, the fit and its parameters."""

from collections.abc import Sequence

import numpy as np

from topicweave.graph.summary import network_summary
from topicweave.models.base import TextModel, TopicModel
from topicweave.models.mixins.priors import DirichletPriorMixin, WordPriorMixin
from topicweave.models.persistence.serialization import serialize_estimator
from topicweave.models.persistence.training_data import TrainingCorpus
from topicweave.models.persistence.training_links import TrainingLinks
from topicweave.models.rtm.estimator import RTM
from topicweave.recommender.schema import RecommenderParameters
from topicweave.text.pruning import BOILERPLATE_DOCUMENT_FRACTION, resolve_min_df
from topicweave.utils.messages import format_count
from topicweave.utils.version import __version__
from topicweave.visualization.report.context import ReportContext
from topicweave.visualization.report.formatting import JsonObject
from topicweave.visualization.report.views.topics import compute_coherence_sample_size

MAX_LIST_ITEMS = 12
#: The row heading of each key of ``network_summary``.
NETWORK_HEADINGS = {
    "edges": "Links",
    "mean_degree": "Mean links per document",
    "max_degree": "Maximum links per document",
    "isolated_nodes": "Documents without links",
    "components": "Connected components",
    "largest_component": "Documents in the largest component",
    "labels": "Labels",
    "annotators": "Annotators",
}


def build_provenance_tables(context: ReportContext, columns: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return each table's formatted rows by heading, without empty tables or rows whose value is None."""
    model, network = context.model, {} if context.links is None else network_summary(context.links)
    tables: dict[str, JsonObject] = {
        "Input": _describe_input(model._corpus) | {"Columns on this page": ", ".join(columns) or "none"},
        "Removed in preprocessing": _describe_preprocessing(model._corpus, context.includes_content),
        "Network": {heading: network[key] for key, heading in NETWORK_HEADINGS.items() if key in network},
        "Fit": _describe_fit(model._topic_model),
        "Parameters": _describe_parameters(model._topic_model),
        "Recommender": _describe_recommender(model),
    }
    return {
        heading: {name: _format_value(value) for name, value in rows.items() if value is not None}
        for heading, rows in tables.items()
        if rows
    }


def collect_input_warnings(context: ReportContext) -> list[str]:
    """Return the readers' warnings. An aggregate report has none, because they quote cells, labels and file names."""
    corpus, links = context.model._corpus, context.model._state.get(TrainingLinks)
    return [*corpus.reading.warnings, *(links.warnings if links else [])] if context.includes_content else []


def _describe_input(corpus: TrainingCorpus) -> JsonObject:
    return {
        "Documents": len(corpus.lengths),
        "Words counted": round(float(corpus.lengths.sum())),
        "Distinct words": int(np.count_nonzero(corpus.word_totals)),
        "Words in the median document": round(float(np.median(corpus.lengths))),
        "Text columns": corpus.reading.text_columns or None,
        "Id column": corpus.reading.id_column,
    }


def _describe_preprocessing(corpus: TrainingCorpus, includes_content: bool) -> JsonObject:
    rows: JsonObject = {"Documents left without words": int((corpus.lengths == 0).sum())}
    if (vectorizer := corpus.vectorizer) is None:
        return rows
    tokenizer, custom_stop_words = vectorizer.tokenizer, list(vectorizer.tokenizer.stop_words)
    min_df, max_df = resolve_min_df(tokenizer.min_df, len(corpus.lengths)), tokenizer.max_df
    if max_df is None:
        max_df_text = f"{BOILERPLATE_DOCUMENT_FRACTION:.0%} of documents, if boilerplate"
    else:
        max_df_text = format_count(max_df, "document") if isinstance(max_df, int) else f"{100 * max_df:g}% of documents"
    return rows | {
        "Stop words": f"{len(vectorizer.stop_words):,} ({(tokenizer.language or 'no language').title()})",
        "Custom stop words": (custom_stop_words if includes_content else len(custom_stop_words)) or None,
        "Words shorter than": format_count(tokenizer.min_length, "character"),
        "Words in fewer than": format_count(min_df, "document") if min_df > 1 else None,
        "Words in more than": max_df_text,
        "Words beyond the most frequent": tokenizer.max_words,
        "Word endings (stemming)": tokenizer.stem,
        "Phrases joined": len(vectorizer.phrases) if tokenizer.phrases else None,
    }


def _describe_fit(model: TextModel) -> JsonObject:
    return {
        "Model": type(model).__name__,
        "Sweeps": model.n_iter_ if isinstance(model, TopicModel) else None,
        "Converged": model.converged_ if isinstance(model, TopicModel) else None,
        "Mean prior on topics": np.mean(model.doc_topic_prior_) if isinstance(model, DirichletPriorMixin) else None,
        "Prior on words": model.topic_word_prior_ if isinstance(model, WordPriorMixin) else None,
        "Link intercept": model.link_intercept_ if isinstance(model, RTM) else None,
        "Documents used for coherence": compute_coherence_sample_size(model) or None,
        "Seed": str(model._seed),
        "Page written by": f"topicweave {__version__}",
    }


def _describe_parameters(model: TextModel) -> JsonObject:
    parameters = serialize_estimator(model, model._seed)["parameters"]
    excluded = "n_jobs", "random_state"  # The thread count does not change a model, and the seed has its own row.
    return {name: "default" if value is None else value for name, value in parameters.items() if name not in excluded}


def _describe_recommender(model: TextModel) -> JsonObject:
    if (parameters := model._state.get(RecommenderParameters)) is None:
        return {}
    return {
        "Weights learned from the links": parameters.settings.is_text_head_learned,
        "Uses random walks": parameters.settings.uses_random_walks,
        "Ignored feature groups": parameters.settings.ignored_groups or "none",
    }


def _format_value(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_format_value, value[:MAX_LIST_ITEMS])) + ", …" * (len(value) > MAX_LIST_ITEMS)
    if isinstance(value, int | float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return str(value)
