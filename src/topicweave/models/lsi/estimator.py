"""Latent semantic indexing as a scikit-learn estimator."""

from collections.abc import Callable
from typing import NoReturn, Self

import numpy as np
from scipy import sparse

from topicweave.corpus.corpus import DocumentsLike
from topicweave.corpus.disk_counts import materialize_counts
from topicweave.engine.executors.threads import ThreadPool
from topicweave.kernels.simd import pad_to_lanes
from topicweave.models.base import TextModel
from topicweave.models.lsi.model import (
    RANK_TOLERANCE,
    WEIGHTINGS,
    apply_term_weighting,
    compute_global_weights,
    compute_squared_norm,
    compute_truncated_svd,
    project_rows,
)
from topicweave.models.lsi.schema import Decomposition, DecompositionRecord
from topicweave.models.persistence.caching import derived_property
from topicweave.models.persistence.schema import Topics
from topicweave.models.persistence.state import FittedState
from topicweave.models.persistence.training_data import build_corpus_components
from topicweave.models.topic_count import resolve_topic_count
from topicweave.utils.array_types import Float32Array, Float64Array
from topicweave.utils.arrays import normalize_rows_l2
from topicweave.utils.input_types import RandomStateLike
from topicweave.utils.memory import require_memory
from topicweave.utils.messages import InputError, format_count, log_warning
from topicweave.utils.read_only import protect_value
from topicweave.utils.validation import resolve_seed, validate_choice

# Peak bytes per component and word or document: the solver's vectors, the result and their copies.
BYTES_PER_CELL = 32


def _make_unsupported_error(feature: str) -> InputError:
    return InputError(
        f"LSI has no {feature}: its components are signed directions, not probabilities. Fit LDA instead."
    )


def _make_unsupported_method(feature: str) -> Callable[..., NoReturn]:
    def reject_call(self: LSI, *arguments: object, **options: object) -> NoReturn:
        """Raise ``InputError``: this model does not support the method."""
        raise _make_unsupported_error(feature)

    return reject_call


class LSI(TextModel):
    """Latent semantic indexing: a truncated singular value decomposition of weighted counts.

    Parameters
    ----------
    n_components : int, optional
        The number of components, K. The default is that of :class:`LDA`. A corpus of lower rank gives fewer,
        with a warning.
    weighting : {"tf-idf", "log-entropy", "none"}, default "tf-idf"
        The term weighting that precedes the decomposition. None is equivalent to "none".
    random_state : int, optional
        The seed of the solver's starting vectors. The result does not depend on the number of threads.
    n_jobs : int, optional
        The number of threads. The default is one per core.
    """

    _EMPTY_RESULT_DESCRIPTION = "coordinates of zero"

    def __init__(
        self,
        n_components: int | None = None,
        *,
        weighting: str | None = "tf-idf",
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.weighting = weighting
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: DocumentsLike, y: object = None) -> Self:
        """Fit the components from a ``Corpus``, a list of texts or a count matrix. ``y`` is ignored."""
        weighting = validate_choice("weighting", "none" if self.weighting is None else self.weighting, WEIGHTINGS)
        corpus, seed = self._validate_training_corpus(X), resolve_seed(self.random_state)
        counts = materialize_counts(corpus.counts, "LSI")
        n_components = resolve_topic_count(self, counts)
        require_memory(
            BYTES_PER_CELL * min(n_components, *counts.shape) * sum(counts.shape),
            f"Fitting {format_count(n_components, 'component')} to {format_count(counts.shape[1], 'word')}",
            "Use fewer components or words.",
        )
        weights = compute_global_weights(counts, weighting)
        with ThreadPool(self.n_jobs) as threads:
            svd = compute_truncated_svd(apply_term_weighting(counts, weighting, weights), n_components, seed, threads)
        if (rank := len(svd.explained_variance_ratios)) < n_components:
            message = f"The counts have rank {rank:,}, so the model has {format_count(rank, 'component')}"
            log_warning(f"{message}, not {n_components:,}.", "low_rank")
        settings, topics = DecompositionRecord(weighting, seed), Topics(svd.explained_variance_ratios)
        decomposition = Decomposition(svd.loadings, svd.coordinates, svd.singular_values, weights, settings)
        self._state = FittedState(*build_corpus_components(corpus), topics, decomposition)
        return self

    @property
    def components_(self) -> Float64Array:
        """The loadings, with shape (n_components, n_words). Rows are orthonormal, with a positive largest entry."""
        return protect_value(self._state[Decomposition].loadings)

    @property
    def document_topics_(self) -> Float64Array:
        """The training documents' coordinates, with shape (n_documents, n_components)."""
        return protect_value(self._coordinates)

    @property
    def singular_values_(self) -> Float64Array:
        """The singular value of each component."""
        return protect_value(self._state[Decomposition].singular_values)

    @property
    def word_weights_(self) -> Float64Array:
        """The global weight of each word."""
        return protect_value(self._state[Decomposition].word_weights)

    def score(self, X: DocumentsLike, y: object = None) -> float:
        """Return the fraction of the weighted counts' squared norm that the components retain. It grows with K."""
        counts = self._vectorize_in_memory(X)[1]
        if counts.nnz == 0:
            raise InputError("Cannot compute a score: the documents have too few words in the model's vocabulary.")
        retained = float(np.square(self._infer_proportions(counts)).sum())
        return retained / compute_squared_norm(self._apply_weighting(counts))

    def topic_word_scores(self, rank: str | None = None, weight: float | None = None) -> Float64Array:
        """Return the scores by which ``topics`` orders words: the positive loadings, and ``-inf`` elsewhere."""
        if rank is not None or weight is not None:
            raise _make_unsupported_error("word ranking other than by loading")
        return np.where(self.components_ > RANK_TOLERANCE, self.components_, -np.inf)

    perplexity = _make_unsupported_method("perplexity")
    topics_by = _make_unsupported_method("topic shares to compare between groups")
    word_topics = _make_unsupported_method("topic for each word of a text")
    find_topics = _make_unsupported_method("topic probabilities for a word")
    main_topics = _make_unsupported_method("topic shares to rank")
    further_words = _make_unsupported_method("likely further words")
    sample = _make_unsupported_method("generative process to sample from")
    pyldavis_arguments = _make_unsupported_method("distributions for pyLDAvis to show")

    @property
    def _seed(self) -> int:
        return self._state[Decomposition].settings.seed

    @derived_property
    def _coordinates(self) -> Float64Array:
        return self._state[Decomposition].coordinates.astype(np.float64)

    @derived_property
    def _word_table(self) -> Float32Array:
        return pad_to_lanes(self.components_.T)

    def _apply_weighting(self, counts: sparse.csr_array) -> sparse.csr_array:
        return apply_term_weighting(counts, self._state[Decomposition].settings.weighting, self.word_weights_)

    def _infer_proportions(self, counts: sparse.csr_array) -> Float64Array:
        task = f"Projecting {format_count(counts.shape[0], 'document')}"
        require_memory(16 * counts.shape[0] * len(self.components_), task, "Pass fewer documents.")
        with ThreadPool(self.n_jobs) as threads:
            coordinates = project_rows(self._apply_weighting(counts), self._word_table, threads)
        return coordinates[:, : len(self.components_)].astype(np.float64)

    def _to_unit_vectors(self, vectors: Float64Array) -> Float64Array:
        return normalize_rows_l2(vectors)

    def _convert_to_similarity(self, products: Float64Array) -> Float64Array:
        return products.clip(-1, 1)
