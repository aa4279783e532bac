"""The correlated topic model: LDA with a logistic normal prior in place of the Dirichlet."""

import numpy as np

from topicweave.corpus.disk_counts import CountMatrix
from topicweave.inference.admixture import LDAModel
from topicweave.inference.base import FOLD_IN_PASSES, FOLD_IN_TOLERANCE
from topicweave.inference.blocks import CountBlock
from topicweave.inference.cvb0 import CVB0
from topicweave.inference.priors.correlated import CorrelatedParameters, CorrelatedPrior, LogitPosteriors
from topicweave.inference.priors.logistic_normal import LogisticNormalPrior
from topicweave.kernels.ctm import FOLD_IN_SCRATCH_ROWS, fold_in_logistic_normal
from topicweave.kernels.logits import SCRATCH_ROWS
from topicweave.kernels.simd import allocate_aligned, round_up_to_lanes
from topicweave.utils.array_types import Float32Array, Float64Array

CTM_METHODS = ("tangent", "mean_field")  # "tangent" is the Laplace approximation
CTM_WARMUP_SWEEPS = 40


def create_ctm_model(
    counts: CountMatrix, n_topics: int, word_prior: float | None, method: str, max_iter: int
) -> LDAModel[CorrelatedParameters, LogitPosteriors]:
    """Compose the CTM from CVB0 and a ``CorrelatedPrior`` whose warm-up takes at most 3/4 of ``max_iter``."""
    inference = CVB0.from_corpus_size(counts.nnz, round_up_to_lanes(n_topics))
    prior = CorrelatedPrior(method == "tangent", min(CTM_WARMUP_SWEEPS, max_iter * 3 // 4))
    return LDAModel(counts, n_topics, inference, None, word_prior, prior)


class LogisticNormalFoldIn(CVB0):
    """Fold-in under a fitted logistic normal prior. It returns proportions, where other methods return counts."""

    def __init__(self, normal: LogisticNormalPrior, method: str, max_passes: int = FOLD_IN_PASSES) -> None:
        self.normal, self.uses_laplace, self.max_passes = normal, method == "tangent", max_passes

    def fold_in(self, probabilities: Float32Array, prior: Float64Array, block: CountBlock) -> Float32Array:
        """Infer (n_documents, width) proportions. ``prior`` is the result for an empty document."""
        n_topics, width = self.normal.precision.shape
        proportions = allocate_aligned(len(block.documents), width)
        inputs = block.indptr, block.words, block.counts, probabilities
        normal = self.normal.padded_mean, self.normal.precision, self.uses_laplace
        word_scratch = allocate_aligned(np.diff(block.indptr).max() + FOLD_IN_SCRATCH_ROWS, width, zero_fill=False)
        scratch = word_scratch, allocate_aligned(SCRATCH_ROWS + n_topics, width)
        fold_in_logistic_normal(*inputs, *normal, self.max_passes, FOLD_IN_TOLERANCE, proportions, *scratch)
        proportions[block.lengths == 0, :n_topics] = prior
        return proportions
