"""The relational topic model as a scikit-learn estimator."""

from typing import ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from topicweave.corpus.corpus import Corpus, DocumentsLike
from topicweave.corpus.disk_counts import materialize_counts
from topicweave.engine.executors.cluster import SchedulerLike
from topicweave.graph.alignment import align_links_to_corpus, build_query_link_matrix, reject_links_as_y
from topicweave.graph.links import Links, LinksLike, QueryLinksLike
from topicweave.inference.admixture import LDAModel
from topicweave.inference.link_functions import LINK_FUNCTIONS, LinkFunction
from topicweave.inference.parameters import LDAParameters
from topicweave.io.files import PathLike
from topicweave.models.incremental.documents import PartialFitUpdate
from topicweave.models.incremental.links import extend_links
from topicweave.models.lda.estimator import LDA
from topicweave.models.mixins.link_suggestion import LinkScorer, SuggestsLinks, require_links
from topicweave.models.persistence.caching import derived_property
from topicweave.models.persistence.schema import TopicAssignments
from topicweave.models.persistence.state import FittedState
from topicweave.models.persistence.training_links import TrainingLinks
from topicweave.models.rtm.balanced import BalancedLinkTerm, compute_priors_from_links
from topicweave.models.rtm.model import LinkTerm
from topicweave.models.rtm.published import PublishedLinkTerm, SequentialLinkTerm, infer_word_topics_from_links
from topicweave.models.rtm.schema import LinkFunctionRecord, LinkParameters
from topicweave.utils.array_types import Float32Array, Float64Array
from topicweave.utils.arrays import normalize_rows
from topicweave.utils.input_types import RandomStateLike, TableSource
from topicweave.utils.memory import require_memory
from topicweave.utils.messages import InputError, log_warning, report_progress
from topicweave.utils.ranking import select_top_k
from topicweave.utils.read_only import protect_value
from topicweave.utils.validation import validate_choice, validate_integer, validate_number

LINK_TERMS: dict[str, type[LinkTerm]] = {
    "balanced": BalancedLinkTerm,
    "published": PublishedLinkTerm,
    "published-in-turn": SequentialLinkTerm,
}


class RTM(LDA, SuggestsLinks):
    """The relational topic model, whose topics explain both the words of documents and their links.

    Parameters
    ----------
    link : {"exponential", "sigmoid"}, default "exponential"
        The function psi in P(link) = psi(eta . (z_d * z_e) + nu).
    rho : float, optional
        The total weight of the non-links. The default is the number of unlinked pairs of observed documents
        (unlabelled documents are unobserved) or, for "sigmoid" with a published link term, the number of links.
    link_term : {"balanced", "published", "published-in-turn"}, default "balanced"
        How links influence the topics. "balanced" estimates its strength from the data, and is stable on dense
        networks. "published" is Chang and Blei's update, which can collapse on them. "published-in-turn" is that
        update applied to one document at a time, on one thread.
    tol : float, default 1e-4
        As for :class:`LDA`. It is larger because link prediction converges long before perplexity.
    n_components, method, doc_topic_prior, topic_word_prior, init, max_iter, burn_in, random_state, n_jobs
        As for :class:`LDA`, except that ``method="ep"`` is not supported.
    batch_size, checkpoint, scheduler
        As for :class:`LDA`.
    """

    __metadata_request__partial_fit: ClassVar = {"links": True}

    def __init__(
        self,
        n_components: int | None = None,
        *,
        method: str = "cvb0",
        link: str = "exponential",
        rho: float | None = None,
        link_term: str = "balanced",
        doc_topic_prior: ArrayLike | None = None,
        topic_word_prior: float | None = None,
        init: str = "scouted",
        max_iter: int = 300,
        burn_in: int | None = None,
        tol: float = 1e-4,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        batch_size: int | None = None,
        checkpoint: PathLike | None = None,
        scheduler: SchedulerLike | None = None,
    ) -> None:
        super().__init__(
            n_components,
            method=method,
            doc_topic_prior=doc_topic_prior,
            topic_word_prior=topic_word_prior,
            init=init,
            max_iter=max_iter,
            burn_in=burn_in,
            tol=tol,
            random_state=random_state,
            n_jobs=n_jobs,
            batch_size=batch_size,
            checkpoint=checkpoint,
            scheduler=scheduler,
        )
        self.link = link
        self.rho = rho
        self.link_term = link_term

    def fit(self, X: DocumentsLike, y: object = None, *, links: LinksLike | None = None) -> Self:
        """Fit the model to documents and their links.

        Parameters
        ----------
        X : Corpus, list of str or matrix of shape (n_documents, n_words)
        y : ignored
        links : Links or sparse matrix of shape (n_documents, n_documents)

        Returns
        -------
        self
        """
        reject_links_as_y(y, links)
        corpus, links = align_links_to_corpus(self._validate_training_corpus(X), links, by_id=isinstance(X, Corpus))
        term = self._build_link_term(links)
        model = self._build_model(corpus, term, is_partial_fit=False)
        return self._store_fitted_state(term, *self._fit_model(model, corpus, self._resolve_fit_seed(), self.method))

    def partial_fit(self, X: DocumentsLike, y: object = None, *, links: LinksLike | TableSource | None = None) -> Self:
        """Add documents to the model, and update its topics from a warm start. An unfitted model calls ``fit``.

        The vocabulary stays that of the first fit. Other words are dropped, with a warning.

        Parameters
        ----------
        X : Corpus, list of str or matrix of shape (n_documents, n_words)
            The new documents.
        y : ignored
        links : Links, any source of ``read_links``, or square matrix, optional
            New links between any documents, old or new. A matrix covers either all documents, with the old ones
            first, or only the new ones.

        Returns
        -------
        self
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, links=links)
        reject_links_as_y(y, links)
        update, old_links = PartialFitUpdate(self, X), self.links_
        term = self._build_link_term(extend_links(old_links, links, update.corpus, update.input_ids))
        model = self._build_model(update.corpus, term, is_partial_fit=True)
        relinked_rows = np.flatnonzero(term.links.degrees[: len(old_links)] != old_links.degrees)
        return self._store_fitted_state(term, *update.fit_model(model, self.method, relinked_rows))

    def _build_link_term(self, links: Links) -> LinkTerm:
        term_class = LINK_TERMS[validate_choice("link_term", self.link_term, LINK_TERMS)]
        if term_class.is_sequential and (self.batch_size is not None or self.scheduler is not None):
            raise InputError(
                f"The link term {self.link_term!r} updates documents sequentially, so it does not support "
                "`batch_size` or `scheduler`. Set `link_term` to 'published' or 'balanced'."
            )
        function = LINK_FUNCTIONS[validate_choice("link", self.link, LINK_FUNCTIONS)]
        rho = None if self.rho is None else validate_number("rho", self.rho, 1e-6, 1e18)
        if links.n_links == 0:
            log_warning("There are no links, so the model has only topics and cannot suggest links.", "no_links")
        return term_class(links, function, rho)

    def _build_model(self, corpus: Corpus, term: LinkTerm, is_partial_fit: bool) -> LDAModel[object]:
        counts = corpus.counts
        if term.is_sequential:
            counts = materialize_counts(counts, f"The link term {self.link_term!r}")
        return LDAModel(*self._build_model_arguments(counts, has_links=True, is_partial_fit=is_partial_fit), term)

    def _store_fitted_state(
        self, term: LinkTerm, state: FittedState, parameters: LDAParameters, order: NDArray[np.intp]
    ) -> Self:
        report_progress("Estimating the link function")
        function, strength = term.estimate_link_function(parameters), term.get_link_strength(parameters)
        n_links = term.links.n_links
        record = LinkFunctionRecord(self.link, self.link_term, function.intercept, strength, n_links, term.rho)
        link_parameters = LinkParameters(function.coefficients[order], record)
        self._state = state.replace(link_parameters, TrainingLinks.from_links(term.links))
        return self

    @property
    def link_coefficients_(self) -> Float64Array:
        """Eta: the coefficient of each topic in the link function."""
        return protect_value(self._state[LinkParameters].coefficients)

    @property
    def link_intercept_(self) -> float:
        """Nu: the intercept of the link function."""
        return self._state[LinkParameters].function.intercept

    @property
    def link_strength_(self) -> float:
        """The pseudo-count mass that a document receives from its neighbours, for ``link_term="balanced"``."""
        return self._state[LinkParameters].function.strength

    @property
    def topic_means_(self) -> Float32Array:
        """Z-bar: the mean of each training document's topic assignments."""
        return protect_value(self._state[TopicAssignments].means)

    def word_scores(self, links: QueryLinksLike) -> Float64Array:
        """Predict the word probabilities of new documents from their links alone.

        Parameters
        ----------
        links : list of lists of ids, or matrix of shape (n_new_documents, n_documents)
            The training documents to which each new document is linked.

        Returns
        -------
        ndarray of shape (n_new_documents, n_words)
        """
        neighbours, function = build_query_link_matrix(links, self._corpus.row_by_id), self._get_link_function()
        require_memory(
            8 * neighbours.shape[0] * self.n_features_in_, "The table of word scores", "Pass fewer documents."
        )
        inputs = neighbours, self.topic_means_, self.doc_topic_prior_
        weights: NDArray[np.floating]
        if self._state[LinkParameters].function.link_term == "balanced":
            if self.link_strength_ == 0:
                log_warning(
                    "The training links are uncorrelated with the topics, so links do not predict words.",
                    "uninformative_links",
                )
            weights = compute_priors_from_links(*inputs, self.topic_shares_, self.link_strength_)
        else:
            weights = infer_word_topics_from_links(*inputs, function)
        return normalize_rows(weights) @ self.components_

    def predict_words(self, links: QueryLinksLike, top: int = 10) -> pl.DataFrame:
        """List the most probable words of ``word_scores``.

        Parameters
        ----------
        links : list of lists of ids, or matrix of shape (n_new_documents, n_documents)
            The training documents to which each new document is linked.
        top : int, default 10
            The number of words for each document.

        Returns
        -------
        polars.DataFrame
            Columns ``document, rank, word, probability``. ``document`` is the zero-based index in ``links``.
        """
        scores = self.word_scores(links)
        top_words = select_top_k(scores, validate_integer("top", top, 1))
        documents, ranks = np.indices(top_words.shape).reshape(2, -1)
        words = pl.Series(self._lookup_words(top_words.ravel()), dtype=pl.String)
        probabilities = scores[documents, top_words.ravel()]
        return pl.DataFrame({"document": documents, "rank": ranks + 1, "word": words, "probability": probabilities})

    def _get_link_function(self) -> LinkFunction:
        stored = self._state[LinkParameters].function
        require_links(stored.n_links)
        return LINK_FUNCTIONS[stored.name](self.link_coefficients_, self.link_intercept_)

    def _infer_query_topics(self, counts: sparse.csr_array) -> Float64Array:
        require_links(self._state[LinkParameters].function.n_links)
        topic_counts = self._infer_topic_counts(counts)
        topic_counts[topic_counts.sum(axis=1) == 0] = self.doc_topic_prior_
        return normalize_rows(topic_counts)

    @derived_property
    def _float64_topic_means(self) -> Float64Array:
        return self.topic_means_.astype(np.float64)

    def _make_link_scorer(self) -> LinkScorer:
        function, means = self._get_link_function(), self._float64_topic_means
        return lambda queries: function.compute_probabilities(
            function.compute_linear_predictor(queries.proportions, means)
        )
