"""Correspondence LDA: each caption word selects one of the image's regions, and is drawn from that region's topic."""

from typing import NamedTuple

import numpy as np

from topicweave.engine.statistics import SufficientStatistics
from topicweave.kernels.regions import add_caption_log_likelihoods, assign_words_to_regions
from topicweave.kernels.simd import allocate_aligned
from topicweave.models.caption.model import (
    CaptionBlock,
    CaptionedModel,
    CaptionParameters,
    compute_log_densities,
    compute_posterior,
)
from topicweave.utils.array_types import Float32Array, Float64Array
from topicweave.utils.arrays import normalize_rows


class CorrLDAState(NamedTuple):
    """The variational parameters of a block that persist between sweeps."""

    counts: Float32Array  # (n_images, width) expected topic counts of the regions
    region_assignments: Float32Array  # lambda times the word's count, for each caption entry and region of its image


class CorrLDAModel(CaptionedModel[CorrLDAState]):
    """Mean-field EM for Corr-LDA, which alternates the regions' topics and the word-to-region assignments."""

    @staticmethod
    def compute_caption_topics(counts: Float32Array, prior: Float64Array) -> Float64Array:
        """Return the mean of each image's region topics, or the prior mean for an image without regions."""
        return normalize_rows(np.where(counts.any(axis=1, keepdims=True), counts, prior))

    def run_local_step(
        self, parameters: CaptionParameters, block: CaptionBlock, state: CorrLDAState | None, rng: np.random.Generator
    ) -> tuple[CorrLDAState, SufficientStatistics]:
        (features, indptr), captions = block
        log_probabilities = parameters.log_word_probabilities[captions.vocabulary]
        if state is None:
            n_assignments = np.diff(indptr) @ np.diff(captions.indptr).astype(np.int64)
            state = CorrLDAState(
                allocate_aligned(len(indptr) - 1, log_probabilities.shape[1]), np.zeros(n_assignments, np.float32)
            )
        log_weights = self._compute_log_weights(parameters, state.counts)
        logits = compute_log_densities(features, parameters.coefficients)
        entries, assignments = (indptr, captions.indptr, captions.words), state.region_assignments
        add_caption_log_likelihoods(*entries, log_probabilities, assignments, logits)
        responsibilities, counts, log_normalizers = compute_posterior(indptr, log_weights, logits)
        word_topics = allocate_aligned(*log_probabilities.shape)
        bound = assign_words_to_regions(
            *entries, captions.counts, log_probabilities, responsibilities, assignments, word_topics
        )
        bound += log_normalizers.sum() + self._compute_weights_bound(parameters, counts, log_weights)
        statistics = self._collect_statistics(block, responsibilities, counts, word_topics, bound)
        return CorrLDAState(counts, assignments), statistics
