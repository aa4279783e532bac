"""Topics whose word logits follow Gaussian random walks over the non-empty time slices.

A sliced table has shape (n_words * n_slices, width), and its row for a word and a slice is ``word * n_slices + slice``.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from topicweave.inference.base import MIN_PROBABILITY, TopicWordCounts, sum_columns
from topicweave.kernels.simd import allocate_aligned, pad_to_lanes
from topicweave.kernels.word_drift import compute_drifted_table, smooth_drifts_kalman, sum_table_marginals
from topicweave.utils.array_types import Float32Array, Float64Array

# The search bounds for the variance of a logit's change from the first slice to the last.
MIN_WORD_VARIANCE, MAX_WORD_VARIANCE = 1e-3, 100.0
# The search uses a sample of words that fills about TRIAL_CELLS cells, and TRIAL_STEPS updates for each candidate.
TRIAL_CELLS, TRIAL_STEPS = 1 << 20, 7


@dataclass(frozen=True)
class SlicedTopicWordCounts(TopicWordCounts):
    """Topics whose ``counts`` is a sliced table, in which every slice is scaled to the size of the whole corpus."""

    n_slices: int = 1

    @cached_property
    def smoothed_sizes(self) -> Float32Array:
        return TopicWordCounts(self.counts[:: self.n_slices], self.sizes, self.prior).smoothed_sizes


@dataclass(frozen=True)
class WordDrift:
    """P(word | topic, slice) = ``pooled.probabilities * exp(drifts) / normalizers``."""

    pooled: TopicWordCounts
    drifts: Float32Array  # a sliced table
    normalizers: Float32Array  # (n_slices, width)
    log_density: float = 0.0  # of the random walks, up to a constant

    @classmethod
    def create_zero_drift(cls, pooled: TopicWordCounts, n_slices: int) -> WordDrift:
        normalizers = np.ones((n_slices, pooled.padded_width), np.float32)
        return cls(pooled, allocate_aligned(pooled.n_words * n_slices, pooled.padded_width), normalizers)

    def update_drifts(self, counts: Float32Array, transition_precisions: Float32Array) -> WordDrift:
        """Take one step towards the posterior mode, given the sliced table ``counts``. It overwrites ``drifts``."""
        (n_slices, width), n_topics, prior = self.normalizers.shape, self.pooled.n_topics, self.pooled.prior
        pooled_counts, slice_sizes = allocate_aligned(self.pooled.n_words, width), np.zeros((n_slices, width))
        sum_table_marginals(counts, pooled_counts, slice_sizes, allocate_aligned(n_slices, width))
        pooled = TopicWordCounts(pooled_counts, slice_sizes.sum(axis=0)[:n_topics], prior)
        # The prior's pseudo-counts are distributed over slices like the topic's tokens, so zero drift reproduces LDA.
        fractions = (slice_sizes + MIN_PROBABILITY) / (slice_sizes + MIN_PROBABILITY).sum(axis=0)
        exposures = pad_to_lanes(fractions * pooled.smoothed_sizes / self.normalizers)
        inputs = counts, pooled.probabilities, exposures, pad_to_lanes(prior * fractions), transition_precisions
        normalizers, roughness = allocate_aligned(n_slices, width), allocate_aligned(1, width)
        smooth_drifts_kalman(*inputs, self.drifts, normalizers, roughness, allocate_aligned(2 * n_slices, width))
        normalizers /= sum_columns(pooled.probabilities).astype(np.float32)
        return WordDrift(pooled, self.drifts, normalizers, -float(roughness[0, :n_topics].sum()) / 2)

    def build_sliced_topics(self, out: Float32Array | None = None) -> SlicedTopicWordCounts:
        """Build the counts that CVB0 reads. Reusing a sliced table as ``out`` avoids page faults."""
        pooled = self.pooled
        table = self._build_table(pooled.smoothed_sizes / self.normalizers, pooled.prior, out)
        return SlicedTopicWordCounts(table, pooled.sizes, pooled.prior, n_slices=len(self.normalizers))

    def compute_probabilities(self) -> Float32Array:
        """Compute P(word | topic, slice), of shape (n_words, n_slices, K)."""
        table = self._build_table(1 / self.normalizers, 0).reshape(self.pooled.n_words, len(self.normalizers), -1)
        return np.maximum(table, np.float32(MIN_PROBABILITY), out=table)[..., : self.pooled.n_topics]

    def _build_table(
        self, scales: NDArray[np.floating], offset: float, out: Float32Array | None = None
    ) -> Float32Array:
        """Compute the sliced table ``pooled.probabilities * exp(drifts) * scales - offset``."""
        table = allocate_aligned(*self.drifts.shape, zero_fill=False) if out is None else out
        compute_drifted_table(self.pooled.probabilities, self.drifts, pad_to_lanes(scales), float(offset), table)
        return table


def compute_transition_precisions(gaps: Float64Array, variance: float) -> Float32Array:
    """Compute the precision of each step of a random walk whose total variance over all ``gaps`` is ``variance``."""
    return (gaps.sum() / (variance * gaps)).astype(np.float32)


def tune_drift_variance(
    counts: sparse.csr_array,
    proportions: Float64Array,
    pooled: TopicWordCounts,
    slices: NDArray[np.integer],
    folds: NDArray[np.integer],
    gaps: Float64Array,
) -> float:
    """Choose the random walk's variance by two-fold cross-validation. ``folds`` is 0 or 1 for each document.

    Whole documents are held out, because the marginal likelihood would mistake a word's burstiness for drift.
    """
    if not len(gaps):
        return MIN_WORD_VARIANCE
    n_slices, n_topics = len(gaps) + 1, pooled.n_topics
    stride = -(-pooled.n_words * n_slices * pooled.padded_width // TRIAL_CELLS)
    words = np.argsort(-pooled.counts.sum(axis=1), kind="stable")[stride // 2 :: stride]
    fold_counts = [
        _build_trial_counts(counts[rows], words, proportions[rows], pooled, slices[rows], n_slices)
        for rows in (np.flatnonzero(folds == fold) for fold in (0, 1))
    ]

    def compute_held_out_loss(log_variance: float) -> float:
        loss, precisions = 0.0, compute_transition_precisions(gaps, np.exp(log_variance))
        for training, test in (fold_counts, fold_counts[::-1]):
            initial_topics = TopicWordCounts.from_counts(pad_to_lanes(training[::n_slices]), n_topics, pooled.prior)
            drift = WordDrift.create_zero_drift(initial_topics, n_slices)
            for _ in range(TRIAL_STEPS):
                drift = drift.update_drifts(training, precisions)
            observed = test.reshape(len(words) + 1, n_slices, -1)[..., :n_topics]
            loss -= np.sum(observed * np.log(drift.compute_probabilities()), dtype=np.float64)
        return loss

    bounds = np.log([MIN_WORD_VARIANCE, MAX_WORD_VARIANCE])
    return float(np.exp(optimize.minimize_scalar(compute_held_out_loss, bounds=bounds, options={"xatol": 0.3}).x))


def _build_trial_counts(
    counts: sparse.csr_array,
    words: NDArray[np.integer],
    proportions: Float64Array,
    pooled: TopicWordCounts,
    slices: NDArray[np.integer],
    n_slices: int,
) -> Float32Array:
    """Build the sliced table of the expected counts of ``words``, plus a final pseudo-word for all other words."""
    n_topics, word_counts = pooled.n_topics, sparse.csc_array(counts[:, words])
    table = np.zeros((len(words) + 1, n_slices, n_topics))
    for column, word in enumerate(words.tolist()):
        entries = slice(*word_counts.indptr[column : column + 2])
        rows = word_counts.indices[entries]
        joint = proportions[rows] * pooled.probabilities[word, :n_topics]
        np.add.at(table[column], slices[rows], joint * (word_counts.data[entries] / joint.sum(axis=1))[:, None])
    np.add.at(table[-1], slices, proportions * counts.sum(axis=1)[:, None])
    table[-1] = np.maximum(table[-1] - table[:-1].sum(axis=0), 0) if len(words) < pooled.n_words else 0
    return pad_to_lanes(table.reshape(-1, n_topics))
