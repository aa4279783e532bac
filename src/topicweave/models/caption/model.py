"""The base of the caption models (Blei and Jordan 2003): their blocks, parameters and M-step."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import digamma

from topicweave.engine.statistics import SparseRowUpdate, SufficientStatistics
from topicweave.inference.base import FOLD_IN_TOLERANCE, MIN_PROBABILITY
from topicweave.inference.blocks import CountBlock
from topicweave.kernels.regions import (
    compute_dirichlet_bound,
    compute_expected_log_weights,
    infer_region_topics,
    normalize_responsibilities,
    shift_logits,
)
from topicweave.kernels.simd import LANES, allocate_aligned, pad_to_lanes, round_up_to_lanes
from topicweave.models.caption.gaussians import DiagonalGaussians, expand_quadratic_features
from topicweave.utils.array_types import Float32Array, Float64Array, Int32Array
from topicweave.utils.arrays import normalize_rows
from topicweave.utils.batching import partition_by_offsets

# A block's (n_regions, width) table should fit in the CPU cache, but be large enough to amortize merging statistics.
CELLS_PER_BLOCK, MIN_REGIONS_PER_BLOCK = 400_000, 512
# Warm-up sweeps ignore an image's topic counts, which would reinforce the random initialization. The bound can fall.
CAPTION_WARMUP_SWEEPS = 4
UNSEEN_WORD_COUNT, INFERENCE_PASSES = 0.5, 30


class RegionFeatures(NamedTuple):
    """The regions of several images: ``values[indptr[i] : indptr[i + 1]]`` has one row per region of image i."""

    values: NDArray[np.floating]
    indptr: Int32Array

    @property
    def n_images(self) -> int:
        return len(self.indptr) - 1

    def slice_images(self, start: int, stop: int) -> RegionFeatures:
        indptr = self.indptr[start : stop + 1]
        return RegionFeatures(self.values[indptr[0] : indptr[-1]], indptr - indptr[0])

    def select_images(self, images: NDArray[np.intp]) -> RegionFeatures:
        selection = build_segment_sum_matrix(self.indptr)[images]
        return RegionFeatures(self.values[selection.indices], selection.indptr.astype(np.int32))

    def compute_block_bounds(self, n_topics: int) -> list[tuple[int, int]]:
        """Return the ``(start, stop)`` image range of each block. An image costs its region count plus 1."""
        budget = max(CELLS_PER_BLOCK // round_up_to_lanes(n_topics), MIN_REGIONS_PER_BLOCK)
        return partition_by_offsets(self.indptr + np.arange(len(self.indptr)), budget)


def build_segment_sum_matrix(indptr: Int32Array) -> sparse.csr_array:
    """Return the matrix whose row i sums the rows ``indptr[i] : indptr[i + 1]`` of its right operand."""
    entries = np.ones(indptr[-1], np.float32), np.arange(indptr[-1], dtype=np.int32), indptr
    return sparse.csr_array(entries, shape=(len(indptr) - 1, indptr[-1]))


class CaptionBlock(NamedTuple):
    regions: RegionFeatures  # after expand_quadratic_features
    captions: CountBlock


class RegionPosterior(NamedTuple):
    """The topic posterior of a block's regions."""

    responsibilities: Float32Array  # phi, (n_regions, width)
    counts: Float32Array  # (n_images, width) sums of the responsibilities
    log_normalizers: Float64Array  # (n_regions,)


def compute_posterior(indptr: Int32Array, log_weights: Float32Array, logits: Float32Array) -> RegionPosterior:
    """Apply a softmax to each row of ``logits`` plus its image's row of ``log_weights``, overwriting ``logits``."""
    max_logits, sums = np.empty((2, len(logits)), np.float32)
    counts = allocate_aligned(*log_weights.shape)
    shift_logits(indptr, log_weights, logits, max_logits, np.empty(LANES, np.float32))
    np.exp(logits, out=logits)
    normalize_responsibilities(indptr, logits, sums, counts)
    return RegionPosterior(logits, counts, np.add(max_logits, np.log(sums), dtype=np.float64))


def compute_log_densities(features: NDArray[np.floating], coefficients: Float32Array) -> Float32Array:
    """Return the (n_regions, width) log densities of quadratic ``features`` as an aligned array."""
    return np.matmul(
        features, coefficients, out=allocate_aligned(len(features), coefficients.shape[1], zero_fill=False)
    )


def smooth_word_probabilities(word_topics: Float32Array, pseudo_counts: Float64Array) -> Float32Array:
    """Add each word's pseudo-count to the (n_words, n_topics) counts, and normalize each column."""
    table = word_topics + pseudo_counts.astype(np.float32)[:, None]
    table /= table.sum(axis=0, dtype=np.float64).astype(np.float32)
    return np.maximum(table, np.float32(MIN_PROBABILITY), out=table)


@dataclass(frozen=True)
class CaptionParameters:
    n_sweeps: int
    gaussians: DiagonalGaussians
    word_topics: Float32Array  # (n_words, n_topics) expected counts
    image_topics: Float32Array  # (n_images, width) expected counts
    prior: Float64Array  # alpha, or the weights of a mixture
    coefficients: Float32Array  # natural parameters of the tempered Gaussians, plus the logit offsets
    log_word_probabilities: Float32Array  # log beta, (n_words, width)
    log_prior: float  # log prior density of these parameters
    previous_log_prior: float  # that of the parameters which the last E-step used


class CaptionedModel[State](ABC):
    """Batch variational EM for Gaussian regions and multinomial words. ``State`` is a block's variational state.

    Each region's density is raised to the power ``exponent`` (tempering). A word's pseudo-count is proportional to its
    smoothed frequency, and averages ``word_prior`` over the vocabulary. The default hooks implement a Dirichlet prior
    over an image's topic proportions.
    """

    n_unmonitored_sweeps = CAPTION_WARMUP_SWEEPS

    def __init__(
        self,
        regions: RegionFeatures,
        captions: sparse.csr_array,
        initial_gaussians: DiagonalGaussians,
        exponent: float,
        word_prior: float,
        document_prior: Float64Array,
    ) -> None:
        self.regions, self.captions, self.initial_gaussians = regions, captions, initial_gaussians
        self.n_topics, self.exponent, self.document_prior = len(initial_gaussians.means), exponent, document_prior
        self.word_weights = captions.shape[1] * normalize_rows(captions.sum(axis=0) + UNSEEN_WORD_COUNT)
        self.word_prior, self.pseudo_counts = word_prior, word_prior * self.word_weights

    @staticmethod
    def get_seeding_points(regions: RegionFeatures) -> NDArray[np.floating]:
        """Return the points that have one topic each, from which k-means++ selects the initial means."""
        return regions.values

    @classmethod
    def infer_topics(
        cls, regions: RegionFeatures, coefficients: Float32Array, prior: Float64Array
    ) -> tuple[Float32Array, Float64Array]:
        """Infer topics from regions alone, without captions.

        Returns the (n_regions, n_topics) responsibilities and the result of ``compute_caption_topics``.
        """
        n_topics, singleton_indptr = len(prior), np.arange(len(regions.values) + 1, dtype=np.int32)
        logits = compute_log_densities(expand_quadratic_features(regions.values), coefficients)
        likelihoods = compute_posterior(singleton_indptr, allocate_aligned(*logits.shape), logits).responsibilities
        prior_row = pad_to_lanes(prior)
        responsibilities, counts = likelihoods * prior_row, allocate_aligned(regions.n_images, logits.shape[1])
        normalize_responsibilities(
            regions.indptr, responsibilities, np.empty(len(responsibilities), np.float32), counts
        )
        infer_region_topics(
            regions.indptr, likelihoods, prior_row, INFERENCE_PASSES, FOLD_IN_TOLERANCE, responsibilities, counts
        )
        return responsibilities[:, :n_topics], cls.compute_caption_topics(counts[:, :n_topics], prior)

    @staticmethod
    @abstractmethod
    def compute_caption_topics(counts: Float32Array, prior: Float64Array) -> Float64Array:
        """Return the (n_images, n_topics) topic distribution of a caption word, given each image's topic counts."""

    def list_block_keys(self) -> list[tuple[int, int]]:
        return self.regions.compute_block_bounds(self.n_topics)

    def build_block(self, key: tuple[int, int]) -> CaptionBlock:
        values, indptr = self.regions.slice_images(*key)
        return CaptionBlock(
            RegionFeatures(expand_quadratic_features(values), indptr),
            CountBlock.from_row_range_compact(self.captions, *key),
        )

    def initialize_parameters(self, rng: np.random.Generator) -> CaptionParameters:
        statistics = {
            "word_topics": np.zeros((self.captions.shape[1], self.n_topics), np.float32),
            "image_topics": allocate_aligned(0, round_up_to_lanes(self.n_topics)),
        }
        return self._build_parameters(0, self.initial_gaussians, statistics, self._get_initial_prior(), 0.0)

    @abstractmethod
    def run_local_step(
        self, parameters: CaptionParameters, block: CaptionBlock, state: State | None, rng: np.random.Generator
    ) -> tuple[State, SufficientStatistics]:
        """Run one pass of coordinate ascent for each image, starting from the previous sweep's ``state``."""

    def run_global_step(
        self, parameters: CaptionParameters, statistics: SufficientStatistics, step_size: float
    ) -> CaptionParameters:
        gaussians = parameters.gaussians.estimate_posterior_mode(statistics["moments"].T[: self.n_topics])
        prior = self._update_prior(parameters.prior, statistics)
        return self._build_parameters(parameters.n_sweeps + 1, gaussians, statistics, prior, parameters.log_prior)

    def compute_objective(self, parameters: CaptionParameters, statistics: SufficientStatistics) -> float:
        """Return the bound plus the log prior density of the parameters, in nats per region."""
        return float(statistics["bound"] + parameters.previous_log_prior) / len(self.regions.values)

    def _build_parameters(
        self,
        n_sweeps: int,
        gaussians: DiagonalGaussians,
        statistics: SufficientStatistics,
        prior: Float64Array,
        previous_log_prior: float,
    ) -> CaptionParameters:
        word_topics = statistics["word_topics"][:, : self.n_topics]
        log_probabilities = np.log(smooth_word_probabilities(word_topics, self.pseudo_counts))
        log_prior = self.exponent * gaussians.compute_log_prior() + self._compute_prior_log_density(prior)
        log_prior += float(self.pseudo_counts @ log_probabilities.sum(axis=1, dtype=np.float64))
        return CaptionParameters(
            n_sweeps,
            gaussians,
            word_topics,
            statistics["image_topics"],
            prior,
            gaussians.compute_natural_parameters(self.exponent, self._compute_logit_offsets(prior)),
            pad_to_lanes(log_probabilities),
            log_prior,
            previous_log_prior,
        )

    def _collect_statistics(
        self,
        block: CaptionBlock,
        responsibilities: Float32Array,
        counts: Float32Array,
        word_topics: Float32Array,
        bound: float,
    ) -> SufficientStatistics:
        return {
            "moments": (block.regions.values.T @ responsibilities).astype(np.float64),
            "word_topics": SparseRowUpdate(block.captions.vocabulary, word_topics, self.captions.shape[1]),
            "image_topics": SparseRowUpdate(block.captions.documents, counts, self.regions.n_images),
            "bound": bound,
        }

    # Hooks for the prior over an image's topics. GMMixtureModel overrides all of them.

    def _compute_log_weights(self, parameters: CaptionParameters, counts: Float32Array) -> Float32Array:
        """Return the (n_images, width) terms that each image's topic counts add to its logits."""
        log_weights = allocate_aligned(*counts.shape)
        if parameters.n_sweeps >= CAPTION_WARMUP_SWEEPS:
            compute_expected_log_weights(counts, parameters.prior, log_weights)
        return log_weights

    def _compute_weights_bound(
        self, parameters: CaptionParameters, counts: Float32Array, log_weights: Float32Array
    ) -> float:
        """Return the terms of the bound that involve the images' topic proportions."""
        return compute_dirichlet_bound(counts, parameters.prior, log_weights)

    def _get_initial_prior(self) -> Float64Array:
        return self.document_prior

    def _update_prior(self, prior: Float64Array, statistics: SufficientStatistics) -> Float64Array:
        return prior

    def _compute_prior_log_density(self, prior: Float64Array) -> float:
        return 0.0

    def _compute_logit_offsets(self, prior: Float64Array) -> Float64Array:
        """Return the (n_topics,) log weights of an image without counts, which are folded into the coefficients."""
        return digamma(prior)
