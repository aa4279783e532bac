"""The scene model of Fei-Fei and Perona (2005): LDA with a separate Dirichlet prior for each class of images."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import digamma

from topicweave.engine.statistics import SufficientStatistics
from topicweave.inference.admixture import LDAModel
from topicweave.inference.base import DocumentTopicPrior
from topicweave.inference.blocks import CountBlock
from topicweave.inference.mean_field import MeanField
from topicweave.inference.parameters import LDAParameters, LocalStep
from topicweave.inference.priors.base import TopicPrior
from topicweave.kernels.simd import pad_to_lanes
from topicweave.utils.array_types import Float64Array

# Each concentration has a Gamma(1 + GAMMA_SHAPE, GAMMA_RATE) hyperprior. It keeps a topic possible in a class that has
# not used it, and keeps the Dirichlet of a few similar images from collapsing to a point.
GAMMA_SHAPE, GAMMA_RATE = 0.1, 0.1


def compute_class_statistics(
    counts: NDArray[np.floating], classes: NDArray[np.intp], class_priors: Float64Array
) -> Float64Array:
    """Sum ``digamma(prior + count) - digamma(prior)`` over each class's images, as (n_classes, K + 1).

    ``counts`` has shape (n_images, K). The last column of the result is for the totals over the topics.
    """
    priors, counts = (np.column_stack([rows, rows.sum(axis=1, dtype=np.float64)]) for rows in (class_priors, counts))
    digamma_sums = np.zeros_like(priors)
    np.add.at(digamma_sums, classes, digamma(priors[classes] + counts) - digamma(priors)[classes])
    return digamma_sums


def update_class_priors(class_priors: Float64Array, digamma_sums: Float64Array) -> Float64Array:
    """Take one step of Minka's fixed-point iteration for each class, which cannot decrease the bound."""
    return (class_priors * digamma_sums[:, :-1] + GAMMA_SHAPE) / (digamma_sums[:, -1:] + GAMMA_RATE)


class ClassPrior(TopicPrior[Float64Array]):
    """A Dirichlet prior for each class, as an (n_classes, K) array. ``classes`` is each image's class index."""

    def __init__(self, classes: NDArray[np.intp]) -> None:
        self.classes = classes

    def initialize_parameters(self, alpha: Float64Array) -> Float64Array:
        return np.tile(alpha, (int(self.classes.max()) + 1, 1))

    def build_document_prior(self, parameters: LDAParameters[Float64Array], block: CountBlock) -> DocumentTopicPrior:
        return DocumentTopicPrior(pad_to_lanes(parameters.prior[self.classes[block.documents]]))

    def collect_statistics(self, step: LocalStep[Float64Array, None]) -> SufficientStatistics:
        counts, classes = step.state.document_topics[:, : self.size.n_topics], self.classes[step.block.documents]
        return {"digamma_sums": compute_class_statistics(counts, classes, step.parameters.prior)}

    def run_m_step(self, parameters: LDAParameters[Float64Array], statistics: SufficientStatistics) -> Float64Array:
        return update_class_priors(parameters.prior, statistics["digamma_sums"])

    def compute_log_hyperprior(self, prior: Float64Array) -> float:
        return float((GAMMA_SHAPE * np.log(prior) - GAMMA_RATE * prior).sum())


def create_scene_model(
    counts: sparse.csr_array, classes: NDArray[np.intp], n_topics: int, word_prior: float
) -> LDAModel[Float64Array]:
    """Compose the scene model from mean-field inference and a ``ClassPrior``."""
    alpha = np.full(n_topics, MeanField.initial_document_prior)
    return LDAModel(counts, n_topics, MeanField(), alpha, word_prior, ClassPrior(classes))
