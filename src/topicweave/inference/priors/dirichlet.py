"""The Dirichlet prior on topic proportions, which every admixture model has."""

from topicweave.engine.statistics import SufficientStatistics
from topicweave.inference.dirichlet import MAX_DOCUMENT_PRIOR_RATIO, compute_total_draws, update_dirichlet_prior
from topicweave.inference.parameters import LocalStep
from topicweave.inference.priors.base import FitSize, TopicPrior
from topicweave.utils.array_types import Float64Array


class DirichletPrior:
    """The statistics and M-step of alpha, which is learned unless ``fixed_alpha`` is set."""

    minibatch_statistics = ("topic_draws", "document_draws")

    def __init__(self, fixed_alpha: Float64Array | None, size: FitSize) -> None:
        self.fixed_alpha = fixed_alpha
        self._max_sum = MAX_DOCUMENT_PRIOR_RATIO * size.n_tokens / size.n_documents

    def initialize_alpha(self, initial_alpha: Float64Array) -> Float64Array:
        """Return ``fixed_alpha`` if it is set, and otherwise ``initial_alpha``.

        A warm start has renumbered its topics, so a permutation of ``fixed_alpha`` is kept in its order.
        """
        if self.fixed_alpha is None or sorted(initial_alpha) == sorted(self.fixed_alpha):
            return initial_alpha
        return self.fixed_alpha

    def collect_statistics(self, step: LocalStep) -> SufficientStatistics:
        if self.fixed_alpha is not None:
            return {}
        alpha = step.parameters.document_prior
        return {
            "topic_draws": step.inference.compute_prior_draws(step.state, alpha),
            "document_draws": compute_total_draws(step.block.lengths, alpha.sum()),
        }

    def run_m_step(self, alpha: Float64Array, statistics: SufficientStatistics) -> Float64Array:
        if "topic_draws" not in statistics:
            return alpha
        return update_dirichlet_prior(alpha, statistics["topic_draws"], statistics["document_draws"], self._max_sum)

    def run_minibatch_step(
        self, alpha: Float64Array, statistics: SufficientStatistics, step_size: float
    ) -> Float64Array:
        has_draws = statistics.get("document_draws", 0) > 0
        return alpha + step_size * (self.run_m_step(alpha, statistics) - alpha) if has_draws else alpha


class DirichletOnlyPrior(TopicPrior[None]):
    """The topic prior of plain LDA, which adds nothing to alpha."""

    def initialize_parameters(self, alpha: Float64Array) -> None:
        return None
