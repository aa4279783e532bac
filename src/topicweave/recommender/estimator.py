"""The link recommender as a scikit-learn estimator."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from topicweave.corpus.corpus import Corpus, DocumentsLike
from topicweave.corpus.disk_counts import select_count_rows
from topicweave.corpus.metadata.clusters import compute_cluster_indices
from topicweave.graph.alignment import align_links_to_corpus, build_query_link_matrix, reject_links_as_y
from topicweave.graph.links import Links, LinksLike, QueryLinksLike
from topicweave.models.base import TopicModel
from topicweave.models.mixins.engine import clone_without_execution_parameters, resolve_checkpoint_seed
from topicweave.models.mixins.image_model import ImageModel
from topicweave.models.mixins.link_suggestion import LinkQuerySet, LinkScorer, SuggestionOptions, require_links
from topicweave.models.persistence.caching import derived_property
from topicweave.models.persistence.serialization import deserialize_estimator, serialize_estimator
from topicweave.models.persistence.training_data import TrainingCounts
from topicweave.models.persistence.training_links import TrainingLinks
from topicweave.models.rtm.estimator import RTM
from topicweave.models.topic_count import resolve_topic_count
from topicweave.recommender.delegates import TopicModelDelegates
from topicweave.recommender.explanation import explain_links
from topicweave.recommender.features.extractor import LinkFeatureExtractor, can_run_random_walks, fit_term_weightings
from topicweave.recommender.features.table import FEATURE_GROUPS, FEATURES
from topicweave.recommender.imputation import Imputation, fit_imputation
from topicweave.recommender.label_suggestion import LabelSuggestionMixin
from topicweave.recommender.schema import (
    ImputationParameters,
    RecommenderParameters,
    RecommenderRecord,
    load_weightings,
)
from topicweave.recommender.training import MIN_LINKED_QUERIES, RecommenderModel, RecommenderTrainer
from topicweave.search.queries import LinkQueries
from topicweave.utils.array_types import Float32Array, Float64Array
from topicweave.utils.blas import limit_blas_threads
from topicweave.utils.input_types import RandomStateLike
from topicweave.utils.messages import InputError, capture_warnings, format_count, log_warning
from topicweave.utils.read_only import disable_mutating_methods
from topicweave.utils.validation import make_parameter_error, validate_choice

FORWARDED_PARAMETERS = "n_components", "max_iter", "tol", "n_jobs"
TOPIC_LABEL_WORDS = 3
# A sample of the unlabelled documents joins each fold's topic fit, so that its topics resemble the final ones.
MAX_UNOBSERVED_PER_FOLD = 2000
READ_ONLY_MESSAGE = (
    "topic_model_ is read-only, because the recommender was trained on its topics: {method} is not allowed. "
    "Call fit on the recommender, or get an independent model with topic_model_.save(path) and load(path)."
)


class LinkRecommender(LabelSuggestionMixin, TopicModelDelegates):
    """Suggests links from word, topic and network features. Its scores are calibrated probabilities.

    A ranker learns to combine the features by cross-fitting, with held-out training documents as queries.
    Once fitted, the recommender also has the methods and attributes of its topic model, except ``partial_fit``.

    Parameters
    ----------
    topic_model : estimator, optional
        Any of this package's probabilistic topic models of texts. The default is ``RTM()``.
    ignore : list of str
        Feature groups to exclude: "words", "topics", "neighbours", "popularity", "direction" or "known links".
    n_components, max_iter, tol, random_state, n_jobs : optional
        If not None, they override the parameters of the topic model.
    """

    def __init__(
        self,
        topic_model: TopicModel | None = None,
        *,
        ignore: Sequence[str] = (),
        n_components: int | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.topic_model = topic_model
        self.ignore = ignore
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: DocumentsLike, y: object = None, *, links: LinksLike | None = None) -> Self:
        """Fit the topic model, the ranker and the calibration.

        Parameters
        ----------
        X : documents
            A ``Corpus``, a table, a list of texts or a count matrix.
        y : ignored
        links : Links or square sparse matrix
            The links among the documents.

        Returns
        -------
        self
        """
        reject_links_as_y(y, links)
        groups = [self.ignore] if isinstance(self.ignore, str) else self.ignore
        ignored_groups = [validate_choice("ignore", group, FEATURE_GROUPS) for group in groups]
        template = self._build_topic_model_template()
        with capture_warnings():  # The topic model's fit logs the same warnings.
            corpus, links = align_links_to_corpus(self._validate_training_corpus(X), links, by_id=isinstance(X, Corpus))
        # The cross-fitting folds are smaller than the corpus, and must not choose their own number of topics.
        template.set_params(n_components=resolve_topic_count(template, corpus.counts))
        trainer = _make_trainer(template, corpus, links, ignored_groups)
        seed, use_walks, imputation = trainer.seed, trainer.use_walks, None
        if not use_walks:
            text = "The network is too dense for random walks, so suggestions do not use neighbourhood features."
            log_warning(text, "network_too_dense")
        topic_model = _fit_topic_model(clone(template), corpus, links)
        with limit_blas_threads():
            model, (is_trained, is_known_links_trained) = trainer.train_heads()
            weightings = fit_term_weightings(corpus.counts, links, np.random.default_rng(seed), use_walks)
            if len(trainer.links) < len(links):
                result = fit_imputation(trainer, model, corpus.counts, topic_model.document_topics_, links)
                imputation = ImputationParameters.from_imputation(*result)
        if links.n_links and not is_trained:
            log_warning(
                f"The ranker cannot be trained on {format_count(links.n_links, 'link')}, so it uses fixed weights and "
                f"its scores are not calibrated. Training needs over {MIN_LINKED_QUERIES} linked documents.",
                "too_few_links",
            )
        flags = use_walks, is_trained, is_known_links_trained
        record = RecommenderRecord(serialize_estimator(template, seed), ignored_groups, *flags, list(FEATURES))
        parameters = RecommenderParameters.from_model(record, model, weightings)
        self._state = topic_model._state.replace(parameters, imputation, TrainingLinks.from_links(links))
        return self

    @property
    def learned_(self) -> bool:
        """Whether the ranker was trained. With too few links, it has fixed default weights."""
        return self._settings.is_text_head_learned

    @property
    def topic_model_(self) -> TopicModel:
        """The fitted topic model, read-only: its ``fit``, ``partial_fit`` and ``set_params`` raise an error."""
        model = self._build_topic_model()
        disable_mutating_methods(model, READ_ONLY_MESSAGE)
        return model

    def link_scores(self, X: DocumentsLike, *, known: QueryLinksLike | None = None) -> Float64Array:
        """Predict the probability of a link from each new document to each training document.

        Parameters
        ----------
        X : documents
        known : list of lists of ids, or matrix, optional
            As for ``suggest``. These links have probability 1.

        Returns
        -------
        ndarray of shape (n_new_documents, n_training_documents)
            A document with neither a known word nor a known link gets the base rate of links in every column.
        """
        query_set = self._attach_known_links(self._build_query_set(X, match_training_rows=False), known)
        scores = self._compute_score_matrix(query_set)
        scores[query_set.get_queries(slice(None)).get_excluded_pairs()] = 1
        return scores

    def suggest(
        self,
        X: DocumentsLike,
        top: int = 10,
        *,
        known: QueryLinksLike | None = None,
        reasons: bool = False,
        earlier: str | None = None,
        keep: str | Sequence[str] = (),
    ) -> pl.DataFrame:
        """Suggest the most probable links of each new document.

        Parameters
        ----------
        X : documents
            A document with neither a known word nor a known link gets no rows.
        top : int, default 10
            The number of suggestions per document.
        known : list of lists of ids, or matrix of shape (n_new_documents, n_training_documents), optional
            Links that the new documents are known to have. They are used as features, and are not suggested.
        reasons : bool, default False
            Add the columns ``topics`` and ``words``, which the two documents have in common, and ``via``: neighbours
            of the suggestion that are known links of the new document, or are similar to it.
        earlier : str, optional
            A column of dates. Only documents from before the new one are suggested.
        keep : str or list of str
            Metadata columns of the suggested documents to add, or ``"text"``.

        Returns
        -------
        DataFrame
            ``document, rank, suggestion, score``.
        """
        options = SuggestionOptions(top, earlier, keep, self._explain_suggestions if reasons else None)
        return self._build_suggestion_table(self._attach_known_links(self._build_query_set(X), known), options)

    def missing_links(
        self,
        documents: str | Iterable[str] | None = None,
        top: int = 10,
        *,
        reasons: bool = False,
        earlier: str | None = None,
        keep: str | Sequence[str] = (),
    ) -> pl.DataFrame:
        """Suggest new links for the training documents with the ids ``documents``, by default all of them.

        Their training links are their known links. The other parameters and the result are those of ``suggest``.
        """
        options = SuggestionOptions(top, earlier, keep, self._explain_suggestions if reasons else None)
        return self._build_suggestion_table(self._build_training_query_set(documents, earlier), options)

    def _build_topic_model_template(self) -> BaseEstimator:
        """Return the unfitted topic model, with the forwarded parameters and one seed for all of its fits."""
        model = RTM() if self.topic_model is None else self.topic_model
        if not isinstance(model, TopicModel) or isinstance(model, LinkRecommender | ImageModel):
            expected = "one of this package's probabilistic models of texts, such as RTM()"
            raise make_parameter_error("topic_model", model, expected)
        parameters, overrides = model.get_params(), {name: getattr(self, name) for name in FORWARDED_PARAMETERS}
        overrides = {name: value for name, value in overrides.items() if name in parameters and value is not None}
        random_state = parameters["random_state"] if self.random_state is None else self.random_state
        seed = resolve_checkpoint_seed(random_state, parameters.get("checkpoint"))
        return clone(model).set_params(random_state=seed, **overrides)

    def _build_topic_model(self) -> Any:
        """Return a new instance that shares this recommender's state, and so its topic names."""
        model = deserialize_estimator(self._settings.topic_model, "topic model of this recommender")
        model._state = self._state
        return model if self.n_jobs is None else model.set_params(n_jobs=self.n_jobs)

    @property
    def _topic_model(self) -> Any:
        return self._get_or_compute((LinkRecommender._build_topic_model, repr(self.n_jobs)), self._build_topic_model)

    @property
    def _settings(self) -> RecommenderRecord:
        return self._state[RecommenderParameters].settings

    @derived_property
    def _n_links(self) -> int:
        return self._links.n_links

    @derived_property
    def _scoring_model(self) -> RecommenderModel:
        return self._state[RecommenderParameters].to_model()

    @derived_property
    def _imputation(self) -> Imputation:
        return self._state[ImputationParameters].to_imputation(self._links.is_observed)

    @derived_property
    def _topic_summaries(self) -> list[str]:
        return self._format_topic_words(TOPIC_LABEL_WORDS)

    @derived_property
    def _feature_extractor(self) -> LinkFeatureExtractor:
        counts, settings = self._state[TrainingCounts].matrix, self._settings
        weightings = load_weightings(self._state[RecommenderParameters], *counts.shape)
        documents = counts, self.document_topics_, self._links
        return LinkFeatureExtractor(*documents, weightings, settings.ignored_groups, settings.uses_random_walks)

    @derived_property
    def _observed_feature_extractor(self) -> LinkFeatureExtractor:
        rows, settings = np.flatnonzero(self._links.is_observed), self._settings
        counts = select_count_rows(self._state[TrainingCounts].matrix, rows)
        weightings = load_weightings(self._state[ImputationParameters], *counts.shape)
        documents = counts, self.document_topics_[rows], self._links.observed
        return LinkFeatureExtractor(*documents, weightings, settings.ignored_groups, settings.uses_random_walks)

    def _infer_query_topics(self, counts: sparse.csr_array) -> Float64Array:
        require_links(self._n_links)
        return self._infer_proportions(counts)

    def _make_link_scorer(self) -> LinkScorer:
        model = self._scoring_model
        if ImputationParameters not in self._state:
            return partial(model.predict_probabilities, self._feature_extractor)
        counts, proportions = self._state[TrainingCounts].matrix, self.document_topics_
        imputation, extractor = self._imputation, self._observed_feature_extractor

        def score_queries(queries: LinkQueries) -> Float32Array:
            reindexed = imputation.reindex_queries(queries, counts, proportions)
            return imputation.expand_probabilities(model.predict_probabilities(extractor, reindexed), reindexed)

        return score_queries

    def _attach_known_links(self, query_set: LinkQuerySet, known: QueryLinksLike | None) -> LinkQuerySet:
        if known is None:
            return query_set
        matrix = build_query_link_matrix(known, self._corpus.row_by_id).astype(bool)
        if matrix.shape[0] != len(query_set.ids):
            raise InputError(
                f"`known` has the links of {format_count(matrix.shape[0], 'document')}, expected "
                f"{len(query_set.ids):,}: one entry per new document. Use an empty list for a document without any."
            )
        return query_set._replace(
            get_queries=lambda rows: replace(query_set.get_queries(rows), known_links=matrix[rows]),
            has_evidence=query_set.has_evidence | (np.diff(matrix.indptr) > 0),
        )

    def _explain_suggestions(
        self, queries: LinkQueries, query_rows: NDArray[np.intp], documents: NDArray[np.intp]
    ) -> pl.DataFrame:
        names = [name or words for name, words in zip(self.topic_names_, self._topic_summaries, strict=True)]
        explanations, ids = explain_links(self._feature_extractor, queries, query_rows, documents), self.ids_
        columns = {
            "topics": ["; ".join(f"{topic} ({names[topic]})" for topic in topics) for topics in explanations.topics],
            "words": [", ".join(self._lookup_words(words)) for words in explanations.words],
            "via": ["; ".join(ids[row] for row in rows) for rows in explanations.neighbours],
        }
        return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def _make_trainer(template: BaseEstimator, corpus: Corpus, links: Links, ignored: list[str]) -> RecommenderTrainer:
    """Build the trainer on the documents whose links are observed, or on all documents if none are."""
    counts, seed, is_partial = corpus.counts, template.random_state, 0 < links.is_observed.sum() < len(links)
    observed_rows = np.flatnonzero(links.is_observed) if is_partial else np.arange(len(links))
    unobserved_rows = np.random.default_rng([seed, 5]).permutation(np.flatnonzero(~links.is_observed))

    def fit_topics(
        train: NDArray[np.intp], test: NDArray[np.intp], n_jobs: int | None
    ) -> tuple[Float64Array, Float64Array]:
        rows = np.union1d(observed_rows[train], unobserved_rows[:MAX_UNOBSERVED_PER_FOLD])
        model = clone_without_execution_parameters(template).set_params(n_jobs=n_jobs).set_output(transform="default")
        with capture_warnings():
            proportions = _fit_topic_model(model, select_count_rows(counts, rows), links[rows]).document_topics_
            test_proportions = model.transform(counts[observed_rows[test]])
        return proportions[links.is_observed[rows]] if is_partial else proportions, test_proportions

    data = (select_count_rows(counts, observed_rows), links.observed) if is_partial else (counts, links)
    clusters = compute_cluster_indices(corpus.metadata, len(corpus))[observed_rows]
    return RecommenderTrainer(*data, fit_topics, ignored, seed, template.n_jobs, can_run_random_walks(links), clusters)


def _fit_topic_model(model: BaseEstimator, documents: DocumentsLike, links: Links) -> TopicModel:
    return model.fit(documents, links=links) if has_fit_parameter(model, "links") else model.fit(documents)
