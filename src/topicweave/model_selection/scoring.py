"""Fitting and measuring a model on one fold.

The model can be any scikit-learn estimator. As in scikit-learn, its capabilities are detected from its public
attributes, and a measure is omitted if the model lacks what the measure needs.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from inspect import signature

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from topicweave.corpus.corpus import Corpus
from topicweave.corpus.disk_counts import materialize_counts
from topicweave.measures.clustering import compute_clustering_scores
from topicweave.measures.coherence import COHERENCE_MEASURES, compute_coherences
from topicweave.measures.link_likelihood import LinkLogLikelihood, summarize_link_likelihoods
from topicweave.measures.links import RANKING_MEASURES, link_measures, mean_measures
from topicweave.measures.perplexity import is_topic_table, table_perplexity
from topicweave.measures.topic_diversity import compute_topic_diversity, compute_topic_stability
from topicweave.model_selection.baselines import CELLS_PER_BLOCK, NeighbourBaseline, RandomBaseline, TfidfBaseline
from topicweave.model_selection.experiment import FoldData
from topicweave.model_selection.parameters import clone_with_parameters, get_nested_parameter
from topicweave.models.base import TextModel
from topicweave.models.lsi.estimator import LSI
from topicweave.recommender.estimator import LinkRecommender
from topicweave.utils.array_types import Float64Array
from topicweave.utils.arrays import normalize_rows_l1, normalize_rows_l2
from topicweave.utils.messages import capture_warnings, report_progress
from topicweave.utils.ranking import select_top_k

RANDOM_BASELINE, TFIDF_BASELINE, NEIGHBOUR_BASELINE = "random", "tf-idf", "neighbour"
STABILITY_SEEDS = 3
#: The name of each ranking measure in the result tables, and its key in the result of ``link_measures``.
_RANKING_KEYS = {"link_rank" if key == "rank" else key: key for key in RANKING_MEASURES}
_LIKELIHOOD_MEASURES = "link_likelihood", "pair_likelihood"

type MeasureValues = dict[str, float]  # by measure name
type ModelValues = dict[str, MeasureValues]  # by model name
#: Takes query counts and their rows in the corpus, and returns each model's (n_queries, n_training) link scores.
type LinkScorer = Callable[[sparse.csr_array, NDArray[np.intp]], Mapping[str, Float64Array]]


def score_model(model: BaseEstimator, fold: FoldData) -> ModelValues:
    """Fit and measure ``model`` and its ``topic_model_``, if it has one. The keys are their class names."""
    ranks_links = fold.experiment.is_requested(*_RANKING_KEYS, *_LIKELIHOOD_MEASURES)
    fitted = _fit_on_fold(model if ranks_links else _get_topic_model(model), fold)
    topics = _TopicModelAdapter(fitted, fold)
    shared_values, link_values = topics.compute_measures() | _measure_stability(model, topics), {}
    models = {type(model).__name__: fitted, type(topics.model).__name__: topics.model}
    link_models = [name for name, estimator in models.items() if hasattr(estimator, "link_scores")]

    def score_queries(queries: sparse.csr_array, rows: NDArray[np.intp]) -> dict[str, Float64Array]:
        return {
            name: estimator.link_scores(queries) if name in link_models else topics.compute_link_scores(queries, rows)
            for name, estimator in models.items()
        }

    # A link model cannot predict links after a fit without any.
    if not link_models or (fold.links is not None and fold.links.n_links > 0):
        link_values = _measure_links(fold, score_queries, link_models)
        shared_values |= _measure_word_rank(fold, getattr(topics.model, "word_scores", topics.compute_word_scores))
    return {name: link_values.get(name, {}) | shared_values for name in models}


def score_baselines(fold: FoldData) -> ModelValues:
    """Fit and measure the random, TF-IDF and neighbour baselines."""
    counts, links, values = fold.training_corpus.counts, fold.links, {}
    random = RandomBaseline().fit(counts, links)
    if links is not None and fold.experiment.is_requested(*_RANKING_KEYS):
        tfidf = TfidfBaseline().fit(counts)
        neighbour = NeighbourBaseline(tfidf, links)

        def score_queries(queries: sparse.csr_array, rows: NDArray[np.intp]) -> dict[str, Float64Array]:
            cosines = tfidf.link_scores(queries)
            pooled = neighbour.aggregate_cosines(cosines)
            return {NEIGHBOUR_BASELINE: pooled, TFIDF_BASELINE: cosines, RANDOM_BASELINE: random.link_scores(queries)}

        values = _measure_links(fold, score_queries, [])
    random_values = values.get(RANDOM_BASELINE, {}) | _measure_word_rank(fold, random.word_scores)
    if links is not None:
        n_pairs = len(fold.query_rows) * len(fold.candidate_rows)
        likelihood = LinkLogLikelihood.from_constant_probability(random.density, fold.count_true_links(), n_pairs)
        random_values |= summarize_link_likelihoods([likelihood])
    if fold.has_completion_tokens:
        random_values |= dict.fromkeys(("perplexity", "table_perplexity"), random.perplexity(fold.test_counts))
    return values | {RANDOM_BASELINE: random_values}


class _TopicModelAdapter:
    """The topic model of a fitted estimator, with link and word scores derived from its topic proportions."""

    def __init__(self, fitted: BaseEstimator, fold: FoldData) -> None:
        self.model, self.fold = getattr(fitted, "topic_model_", fitted), fold
        self._is_signed = isinstance(self.model, LSI)  # LSI has no probabilities, and compares documents by cosine.
        weights = getattr(self.model, "components_", None)
        self.top_words = None if weights is None else select_top_k(weights, fold.experiment.top)

    def compute_measures(self) -> MeasureValues:
        """Compute the requested measures that do not involve links, except for stability."""
        model, fold, experiment, values = self.model, self.fold, self.fold.experiment, {}
        test_times = experiment.get_times(fold.test)
        with capture_warnings():
            if fold.has_completion_tokens and not self._is_signed:
                if experiment.is_requested("perplexity") and hasattr(model, "perplexity"):
                    values["perplexity"] = _call_with_accepted(model.perplexity, fold.test_counts, times=test_times)
                if experiment.is_requested("table_perplexity") and self._topic_words is not None:
                    # A dynamic model has this method, because its topics depend on the time.
                    method = getattr(model, "table_perplexity", partial(table_perplexity, self._topic_words))
                    values["table_perplexity"] = _call_with_accepted(method, fold.test_counts, times=test_times)
            if experiment.is_requested("purity", "nmi") and hasattr(model, "transform"):
                assert experiment.classes is not None
                proportions = np.asarray(_call_with_accepted(model.transform, fold.test_counts, times=test_times))
                values |= compute_clustering_scores(proportions, experiment.classes[fold.test])
        if self.top_words is not None:
            values["diversity"] = compute_topic_diversity(self.top_words)
            if fold.reference is not None:
                names = list(filter(experiment.is_requested, COHERENCE_MEASURES))
                coherences = compute_coherences(fold.reference_columns[self.top_words], fold.reference, names)
                values |= {name: by_topic.mean() for name, by_topic in coherences.items()}
        return values

    def compute_link_scores(self, queries: sparse.csr_array, rows: NDArray[np.intp]) -> Float64Array:
        """Return the dot products of the queries' and the training documents' proportions, or cosines for LSI."""
        times = self.fold.experiment.get_times(rows)
        vectors = np.asarray(_call_with_accepted(self.model.transform, queries, times=times))
        if self._is_signed:
            return normalize_rows_l2(vectors) @ normalize_rows_l2(self._training_topics).T
        return vectors @ self._training_topics.T

    def compute_word_scores(self, links: sparse.csr_array) -> Float64Array | None:
        """Return the sums of the word distributions of each query's linked training documents."""
        return None if self._topic_words is None else (links @ self._training_topics) @ self._topic_words

    @cached_property
    def _topic_words(self) -> Float64Array | None:
        """Each topic's word probabilities, or None if ``components_`` is not proportional to distributions."""
        weights = None if self._is_signed else getattr(self.model, "components_", None)
        return normalize_rows_l1(weights) if weights is not None and is_topic_table(weights) else None

    @cached_property
    def _training_topics(self) -> Float64Array:
        if (proportions := getattr(self.model, "document_topics_", None)) is None:
            proportions = self.model.transform(_get_training_input(self.model, self.fold))
        return np.asarray(proportions)  # set_output can make it a data frame.


def _get_training_input(model: BaseEstimator, fold: FoldData) -> Corpus | sparse.csr_array:
    """Return a matrix for other libraries' estimators, and a corpus for ours, whose warnings name document ids."""
    training = fold.training_corpus
    return training if isinstance(model, TextModel) else materialize_counts(training.counts, type(model).__name__)


def _get_topic_model(model: BaseEstimator) -> BaseEstimator:
    """Return a recommender's unfitted topic model, which learns the same topics without the cross-fitting."""
    return model._build_topic_model_template() if isinstance(model, LinkRecommender) else model


def _fit_on_fold(model: BaseEstimator, fold: FoldData) -> BaseEstimator:
    X, model = _get_training_input(model, fold), clone(model)
    if isinstance(model, Pipeline) and fold.links is not None:
        with config_context(enable_metadata_routing=True):
            if model.get_metadata_routing().consumes("fit", ["links"]):
                return model.fit(X, links=fold.links)
    _call_with_accepted(model.fit, X, links=fold.links, times=fold.experiment.get_times(fold.train))
    return model


def _call_with_accepted[T](method: Callable[..., T], X: Corpus | sparse.csr_array, **arguments: object) -> T:
    """Call ``method`` with ``X`` and those of ``arguments`` that are in its signature and not None."""
    accepted = signature(method).parameters
    return method(X, **{name: value for name, value in arguments.items() if name in accepted and value is not None})


def _measure_stability(model: BaseEstimator, topics: _TopicModelAdapter) -> MeasureValues:
    """Refit ``model`` with other seeds, and compare the top words of these fits and of ``topics``."""
    fold, has_seed = topics.fold, get_nested_parameter(model, "random_state") is not None
    if not fold.experiment.is_requested("stability") or topics.top_words is None or not has_seed:
        return {}
    seeds = np.random.default_rng(fold.experiment.seed).integers(2**31, size=STABILITY_SEEDS - 1).tolist()
    models = (_get_topic_model(clone_with_parameters(model, {"random_state": seed})) for seed in seeds)
    fits = [topics, *(_TopicModelAdapter(_fit_on_fold(reseeded, fold), fold) for reseeded in models)]
    return {"stability": compute_topic_stability([fit.top_words for fit in fits if fit.top_words is not None])}


def _measure_links(fold: FoldData, scorer: LinkScorer, link_models: list[str]) -> ModelValues:
    """Compute each model's ranking measures, and the likelihoods of ``link_models``, which return probabilities."""
    experiment, rankings, likelihoods = fold.experiment, defaultdict(list), defaultdict(list)
    link_models = link_models if experiment.is_requested(*_LIKELIHOOD_MEASURES) else []
    if not len(fold.candidate_rows) or not (link_models or experiment.is_requested(*_RANKING_KEYS)):
        return {}
    include_unlinked = bool(link_models) and experiment.is_requested("pair_likelihood")
    columns = slice(None) if experiment.is_observed.all() else fold.candidate_rows  # A slice avoids a copy.
    with capture_warnings():
        for queries, true_links, rows in _iter_query_blocks(fold, len(fold.train), include_unlinked):
            truth, has_words = true_links[:, columns], np.diff(queries.indptr) > 0
            for name, all_scores in scorer(queries, rows).items():
                scores = np.asarray(all_scores)[:, columns]
                if name in link_models:
                    likelihoods[name].append(LinkLogLikelihood.from_probabilities(scores, truth))
                if not has_words.all():
                    # suggest returns no rows for a query without a known word, so its candidates all tie.
                    scores = np.where(has_words[:, None], scores, 0)
                rankings[name].append(link_measures(scores, truth, experiment.top))
    means = {name: mean_measures(blocks) for name, blocks in rankings.items()}
    values = {name: {measure: means[name][key] for measure, key in _RANKING_KEYS.items()} for name in means}
    return values | {name: values[name] | summarize_link_likelihoods(blocks) for name, blocks in likelihoods.items()}


def _measure_word_rank(fold: FoldData, score_words: Callable[[sparse.csr_array], Float64Array | None]) -> MeasureValues:
    """Compute the predictive word rank: the mean rank of a document's distinct words, predicted from its links."""
    if not fold.experiment.is_requested("word_rank"):
        return {}
    blocks = []
    for queries, true_links, _ in _iter_query_blocks(fold, max(fold.training_corpus.counts.shape)):
        with capture_warnings():
            if (scores := score_words(true_links)) is None:
                return {}
        blocks.append(link_measures(scores, queries))
    return {"word_rank": mean_measures(blocks)["rank"]}


def _iter_query_blocks(
    fold: FoldData, n_columns: int, include_unlinked: bool = False
) -> Iterator[tuple[sparse.csr_array, sparse.csr_array, NDArray[np.intp]]]:
    """Yield the counts, true links and corpus rows of the queries, in blocks sized for ``n_columns`` scores a row."""
    n_queries, block_size = len(fold.query_rows), max(CELLS_PER_BLOCK // n_columns, 1)
    for start in range(0, n_queries, block_size):
        report_progress("Scoring", start, n_queries)
        rows = fold.query_rows[start : start + block_size]
        true_links = fold.get_true_links(rows)
        if not include_unlinked:
            rows, true_links = rows[is_linked := np.diff(true_links.indptr) > 0], true_links[is_linked]
        if len(rows):
            yield fold.test_counts[rows], true_links, fold.test[rows]
