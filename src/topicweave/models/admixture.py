"""The base class of the mixed-membership estimators: fitting with the engine, and folding in new documents."""

from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray

from topicweave.corpus.corpus import Corpus, DocumentsLike
from topicweave.corpus.disk_counts import CountMatrix
from topicweave.engine.executors.threads import ThreadPool
from topicweave.inference.admixture import LDAModel
from topicweave.inference.base import InferenceMethod
from topicweave.inference.blocks import CountBlock, compute_fold_in_bounds
from topicweave.inference.initialization import initialize_topics_by_merging, initialize_topics_by_split_merge
from topicweave.inference.parameters import LDAParameters
from topicweave.kernels.simd import pad_to_lanes, round_up_to_lanes
from topicweave.measures.perplexity import compute_perplexity, split_tokens
from topicweave.models.base import TopicModel
from topicweave.models.fit_warnings import warn_if_not_converged, warn_redundant_topics
from topicweave.models.mixins.engine import ScalableEstimator
from topicweave.models.persistence.caching import derived_property
from topicweave.models.persistence.schema import FitHistory, TopicAssignments, TopicDistributions, Topics
from topicweave.models.persistence.state import FittedState
from topicweave.models.persistence.training_data import TrainingCorpus, build_corpus_components
from topicweave.models.topic_count import resolve_topic_count
from topicweave.utils.array_types import Float32Array, Float64Array
from topicweave.utils.arrays import normalize_rows
from topicweave.utils.memory import require_memory
from topicweave.utils.messages import format_count
from topicweave.utils.read_only import protect_value
from topicweave.utils.validation import validate_choice

# Peak bytes per cell of the word-topic and document-topic tables, over their copies in a sweep and in the result.
BYTES_PER_WORD_TOPIC, BYTES_PER_DOCUMENT_TOPIC = 40, 24


class Admixture(ScalableEstimator, TopicModel):
    """A mixed-membership model, which draws each word of a document from one of the document's topics."""

    n_components: int | None
    init: str

    @property
    def document_topics_(self) -> Float64Array:
        """The fitted topic proportions, with shape (n_documents, n_topics). Any links or classes inform them."""
        return protect_value(self._training_proportions)

    def perplexity(self, X: DocumentsLike) -> float:
        """Compute the document-completion perplexity of ``X``. Lower is better.

        Each document's proportions are inferred from a random half of its tokens, and the other half is scored.
        """
        observed, held_out = split_tokens(self._vectorize_in_memory(X)[1])
        return compute_perplexity(self._infer_proportions(observed), self.components_, held_out)

    def score(self, X: DocumentsLike, y: object = None) -> float:
        """Return the negative logarithm of ``perplexity``, for scikit-learn's model selection."""
        return -float(np.log(self.perplexity(X)))

    @abstractmethod
    def _get_fold_in_method(self) -> InferenceMethod:
        """Return the method that infers new documents under the fitted topics."""

    @derived_property
    def _training_proportions(self) -> Float64Array:
        return normalize_rows(self._token_assignments * self._corpus.lengths[:, None] + self._document_prior)

    @derived_property
    def _word_table(self) -> Float32Array:
        return self._get_fold_in_method().build_word_table(pad_to_lanes(self.components_.T))

    def _average_proportions(self, weights: Float64Array) -> Float64Array:
        if TopicAssignments not in self._state:
            return super()._average_proportions(weights)
        # The closed form avoids a float64 (n_documents, n_topics) array, for which a streamed fit has no memory.
        lengths, prior = self._corpus.lengths, self._document_prior
        weights = weights / (lengths + prior.sum())
        return np.einsum("d,dk->k", weights * lengths, self._token_assignments) + weights.sum() * prior

    def _validate_topic_count(self, counts: CountMatrix, is_partial_fit: bool = False) -> int:
        """Return the number of topics, after checking that the fit's tables fit in memory."""
        n_topics = len(self.components_) if is_partial_fit else resolve_topic_count(self, counts)
        n_documents, n_words = counts.shape
        size = f"{format_count(n_documents, 'document')} and {format_count(n_words, 'word')}"
        task = f"Fitting {format_count(n_topics, 'topic')} to {size}"
        require_memory(estimate_table_bytes(counts, n_topics), task, "Use fewer topics or words.")
        return n_topics

    def _fit_model[Prior, State](
        self, model: LDAModel[Prior, State], corpus: Corpus, seed: int, method: str, tempering: float | None = None
    ) -> tuple[FittedState, LDAParameters[Prior], NDArray[np.intp]]:
        """Fit ``model``. Return the state, the raw parameters, and the order that sorts their topics by size."""
        is_cold_start = model.warm_start is None
        if (batch_size := self._validate_batch_size()) is not None and is_cold_start:
            model.enable_minibatches(batch_size)
        init = validate_choice("init", self.init, ("scouted", "random"))
        with ThreadPool(self.n_jobs) as threads:

            def initialize_topics() -> None:
                if init == "scouted" and is_cold_start:
                    initialize = initialize_topics_by_split_merge if model.minibatches else initialize_topics_by_merging
                    model.initial_topics = initialize(model.counts, model.n_topics, seed, threads)

            get_corpus_components = threads.submit_task(build_corpus_components, corpus)
            result = self._run_engine(model, seed, threads, initialize_topics)
            corpus_components = get_corpus_components()
        if not model.inference.averages_samples:
            warn_if_not_converged(result, self.tol)
        parameters = model.finalize_parameters(result.parameters)
        topics, order = parameters.topics, np.argsort(-parameters.topics.sizes, kind="stable")
        state = FittedState(
            *corpus_components,
            Topics(normalize_rows(topics.sizes[order])),
            TopicDistributions(normalize_rows(topics.probabilities.T[order]), parameters.document_prior[order]),
            TopicAssignments(parameters.topic_means.take(order, axis=1)),
            FitHistory.from_result(result, method, seed, float(topics.prior), tempering),
        )
        check_topic_redundancy(state)
        return state, parameters, order

    def _infer_topic_counts(self, counts: CountMatrix) -> Float64Array:
        """Return the expected number of each new document's tokens in each topic."""
        n_documents, n_topics, method = counts.shape[0], len(self.components_), self._get_fold_in_method()
        if n_documents == 0:
            return np.zeros((0, n_topics))
        task = f"Inferring {format_count(n_documents, 'document')}"
        require_memory(16 * n_documents * n_topics, task, "Pass fewer documents.")
        table, alpha, result = self._word_table, self._document_prior, np.empty((n_documents, n_topics))

        def infer_block(bounds: tuple[int, int]) -> None:
            topic_counts = method.fold_in(table, alpha, CountBlock.from_row_range(counts, *bounds))
            result[slice(*bounds)] = topic_counts[:, :n_topics]

        bounds = compute_fold_in_bounds(counts, table.shape[1])
        with ThreadPool(self.n_jobs) as threads:
            list(threads.map_with_progress("Inferring topics", infer_block, bounds))
        return result

    def _infer_proportions(self, counts: CountMatrix) -> Float64Array:
        return normalize_rows(self._infer_topic_counts(counts) + self._document_prior)


def check_topic_redundancy(state: FittedState) -> None:
    """Warn if the fitted ``state`` has duplicate or empty topics."""
    token_counts = state[Topics].shares * state[TrainingCorpus].word_totals.sum()
    warn_redundant_topics(state[TopicDistributions].topic_words, token_counts)


def estimate_table_bytes(counts: CountMatrix, n_topics: int) -> int:
    """Return the peak memory of a fit's word-topic and document-topic tables."""
    n_documents, n_words = counts.shape
    return round_up_to_lanes(n_topics) * (BYTES_PER_WORD_TOPIC * n_words + BYTES_PER_DOCUMENT_TOPIC * n_documents)
