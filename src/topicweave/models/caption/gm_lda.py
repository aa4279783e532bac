"""Gaussian-multinomial LDA: regions and words draw their topics independently from the image's proportions."""

import numpy as np
from scipy import sparse

from topicweave.engine.statistics import SufficientStatistics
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


class GMLDAModel(CaptionedModel[Float32Array]):
    """Mean-field EM for GM-LDA. A block's state is its (n_images, width) topic counts, of both regions and words."""

    @staticmethod
    def compute_caption_topics(counts: Float32Array, prior: Float64Array) -> Float64Array:
        """Return the posterior mean of each image's topic proportions."""
        return normalize_rows(counts + prior)

    def run_local_step(
        self, parameters: CaptionParameters, block: CaptionBlock, state: Float32Array | None, rng: np.random.Generator
    ) -> tuple[Float32Array, SufficientStatistics]:
        (features, indptr), captions = block
        if state is None:
            state = allocate_aligned(len(indptr) - 1, parameters.log_word_probabilities.shape[1])
        log_weights = self._compute_log_weights(parameters, state)
        responsibilities, counts, log_normalizers = compute_posterior(
            indptr, log_weights, compute_log_densities(features, parameters.coefficients)
        )
        logits = parameters.log_word_probabilities[captions.vocabulary[captions.words]]
        logits[:, : self.n_topics] += self._compute_logit_offsets(parameters.prior).astype(np.float32)
        logits[:, self.n_topics :] = -np.inf
        word_posterior = compute_posterior(captions.indptr, log_weights, logits)
        entries, n_words = np.arange(len(logits) + 1, dtype=np.int32), len(captions.vocabulary)
        # These matrices sum the caption entries, weighted by their counts, for each image and for each word.
        image_sums = sparse.csr_array((captions.counts, entries[:-1], captions.indptr), (len(counts), len(logits)))
        word_sums = sparse.csc_array((captions.counts, captions.words, entries), (n_words, len(logits)))
        counts += image_sums @ word_posterior.responsibilities
        bound = float(log_normalizers.sum() + captions.counts @ word_posterior.log_normalizers)
        bound += self._compute_weights_bound(parameters, counts, log_weights)
        word_topics = word_sums @ word_posterior.responsibilities
        return counts, self._collect_statistics(block, responsibilities, counts, word_topics, bound)
