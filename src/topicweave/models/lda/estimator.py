"""Latent Dirichlet allocation as a scikit-learn estimator."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from topicweave.corpus.corpus import DocumentsLike
from topicweave.corpus.disk_counts import CountMatrix, materialize_counts
from topicweave.engine.executors.cluster import SchedulerLike
from topicweave.inference.admixture import LDAModel
from topicweave.inference.base import InferenceMethod
from topicweave.inference.cvb0 import CVB0
from topicweave.inference.expectation_propagation import ExpectationPropagation
from topicweave.inference.gibbs import create_gibbs_sampler
from topicweave.inference.mean_field import MeanField
from topicweave.io.files import PathLike
from topicweave.kernels.simd import round_up_to_lanes
from topicweave.models.admixture import Admixture
from topicweave.models.incremental.documents import PartialFitUpdate
from topicweave.models.mixins.priors import DirichletPriorMixin, WordPriorMixin
from topicweave.models.persistence.schema import FitHistory
from topicweave.utils.array_types import Float64Array
from topicweave.utils.input_types import RandomStateLike
from topicweave.utils.memory import require_memory
from topicweave.utils.messages import InputError, log_warning
from topicweave.utils.validation import validate_choice, validate_document_prior, validate_integer, validate_word_prior

#: The values of ``method``, each with the inference method that folds in new documents.
FOLD_IN_METHODS: dict[str, InferenceMethod] = {
    "cvb0": CVB0(),
    "variational": MeanField(),
    "gibbs": CVB0(),
    "ep": ExpectationPropagation(),
}
MAX_GIBBS_TOKENS, MAX_GIBBS_COUNT, BYTES_PER_GIBBS_TOKEN = 1_000_000_000, 1_000_000, 50


class LDA(DirichletPriorMixin, WordPriorMixin, Admixture):
    """Latent Dirichlet allocation.

    Parameters
    ----------
    n_components : int, optional
        The number of topics, K. The default is 20, or one for every 4 documents if there are fewer than 80.
    method : {"cvb0", "variational", "gibbs", "ep"}, default "cvb0"
        Collapsed variational Bayes, mean-field variational EM, collapsed Gibbs sampling, or expectation propagation.
    doc_topic_prior : float or array of K floats, optional
        Alpha, the Dirichlet prior on a document's topics. By default one value is learned for each topic.
    topic_word_prior : float, optional
        The pseudo-count of each word in each topic. It is learned by default. "variational" also accepts 0.
    init : {"scouted", "random"}, default "scouted"
        "scouted" runs a short fit with extra topics, and merges them to get the initial topics.
    max_iter : int, default 300
        The maximum number of sweeps over the corpus. "gibbs" always runs all of them.
    burn_in : int, optional
        The number of "gibbs" sweeps before samples are averaged. The default is half of ``max_iter``.
    tol : float, default 3e-5
        Stop when the relative change of the objective per sweep is below this. 0 disables early stopping, and
        "gibbs" ignores it.
    random_state : int, optional
        The seed. The result does not depend on the number of threads.
    n_jobs : int, optional
        The number of threads. The default is all cores.
    batch_size : int, optional
        Update the topics after each minibatch of about this many documents. "gibbs" does not support it.
    checkpoint : path, optional
        A file in which to save progress. Repeating the same fit resumes from it.
    scheduler : str or distributed.Client, optional
        A Dask cluster to fit on. The result equals that of a local fit.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        method: str = "cvb0",
        doc_topic_prior: ArrayLike | None = None,
        topic_word_prior: float | None = None,
        init: str = "scouted",
        max_iter: int = 300,
        burn_in: int | None = None,
        tol: float = 3e-5,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        batch_size: int | None = None,
        checkpoint: PathLike | None = None,
        scheduler: SchedulerLike | None = None,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.doc_topic_prior = doc_topic_prior
        self.topic_word_prior = topic_word_prior
        self.init = init
        self.max_iter = max_iter
        self.burn_in = burn_in
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.batch_size = batch_size
        self.checkpoint = checkpoint
        self.scheduler = scheduler

    def fit(self, X: DocumentsLike, y: object = None) -> Self:
        """Fit the model to a collection of documents.

        Parameters
        ----------
        X : Corpus, list of str or matrix of shape (n_documents, n_words)
        y : ignored

        Returns
        -------
        self
        """
        corpus = self._validate_training_corpus(X)
        model = LDAModel(*self._build_model_arguments(corpus.counts, has_links=False))
        self._state = self._fit_model(model, corpus, self._resolve_fit_seed(), self.method)[0]
        return self

    def partial_fit(self, X: DocumentsLike, y: object = None) -> Self:
        """Add documents to the model, and update its topics from a warm start. An unfitted model calls ``fit``.

        The vocabulary stays that of the first fit. Other words are dropped, with a warning.

        Parameters
        ----------
        X : Corpus, list of str or matrix of shape (n_documents, n_words)
            The new documents.
        y : ignored

        Returns
        -------
        self
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X)
        update = PartialFitUpdate(self, X)
        model = LDAModel(*self._build_model_arguments(update.corpus.counts, has_links=False, is_partial_fit=True))
        self._state = update.fit_model(model, self.method)[0]
        return self

    def _get_fold_in_method(self) -> InferenceMethod:
        return FOLD_IN_METHODS[validate_choice("method", self._state[FitHistory].summary.method, FOLD_IN_METHODS)]

    def _build_model_arguments(
        self, counts: CountMatrix, has_links: bool, is_partial_fit: bool = False
    ) -> tuple[CountMatrix, int, InferenceMethod, Float64Array | None, float | None]:
        """Validate the parameters, and return the arguments of ``LDAModel`` that precede its topic prior."""
        n_topics = self._validate_topic_count(counts, is_partial_fit)
        methods = [name for name in FOLD_IN_METHODS if not (has_links and name == "ep")]
        method = validate_choice("method", self.method, methods)
        word_prior = self.topic_word_prior
        if word_prior is not None and not (method == "variational" and np.array_equal(word_prior, 0)):
            word_prior = validate_word_prior(word_prior)
        if self.burn_in is not None and method != "gibbs":
            log_warning(f"`burn_in` is for the method 'gibbs', and has no effect on {method!r}.", "unused_burn_in")
        inference = FOLD_IN_METHODS[method]
        if method == "cvb0" or (method == "gibbs" and is_partial_fit):  # Gibbs assignments are not stored.
            inference = CVB0.from_corpus_size(counts.nnz, round_up_to_lanes(n_topics))
        elif method == "gibbs":
            if self.batch_size is not None:
                raise InputError("Gibbs sampling does not support `batch_size`. Use `method='cvb0'`.")
            counts = materialize_counts(counts, "Gibbs sampling")
            n_sweeps = validate_integer("max_iter", self.max_iter, 1)
            burn_in = n_sweeps // 2 if self.burn_in is None else self.burn_in
            burn_in = validate_integer("burn_in", burn_in, 0, n_sweeps - 1)
            counts, inference = _round_up_counts(counts), create_gibbs_sampler(n_topics, has_links, n_sweeps, burn_in)
        return (counts, n_topics, inference, validate_document_prior(self.doc_topic_prior, n_topics), word_prior)


def _round_up_counts(counts: sparse.csr_array) -> sparse.csr_array:
    rounded = counts.ceil()
    n_tokens = rounded.data.sum(dtype=np.float64)
    if n_tokens > MAX_GIBBS_TOKENS or rounded.data.max() > MAX_GIBBS_COUNT:
        raise InputError(
            f"Gibbs sampling supports at most {MAX_GIBBS_TOKENS:,} tokens and counts up to "
            f"{MAX_GIBBS_COUNT:,}. Use `method='cvb0'`."
        )
    require_memory(BYTES_PER_GIBBS_TOKEN * n_tokens, "Gibbs sampling", "Use `method='cvb0'`.")
    if (rounded.data != counts.data).any():
        log_warning("Gibbs sampling requires integer counts, so fractional counts were rounded up.", "rounded_counts")
    return rounded
