"""The topic prior of the correlated topic model: a logistic normal, with a posterior for each document's logits."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from topicweave.engine.state_serialization import register_record
from topicweave.engine.statistics import SparseRowUpdate, SufficientStatistics
from topicweave.inference.base import DocumentTopicPrior
from topicweave.inference.parameters import LDAParameters, LocalStep
from topicweave.inference.priors.base import TopicPrior
from topicweave.inference.priors.logistic_normal import LogisticNormalPrior, LogitMoments, normalize_covariance_shift
from topicweave.kernels.ctm import MIN_PSEUDO_COUNT
from topicweave.kernels.logits import SCRATCH_ROWS, run_logit_sweep
from topicweave.kernels.simd import allocate_aligned
from topicweave.utils.array_types import Float32Array, Float64Array
from topicweave.utils.arrays import normalize_rows_l1
from topicweave.utils.blas import limit_blas_threads

MAX_STOCHASTIC_WARMUP_SWEEPS = 2
# After the warm-up. The leave-one-out objective can plateau while the covariance is still changing.
UNMONITORED_SWEEPS = 10
# CVB0 leaves out several occurrences of a word at once. The logits' full first-order response to that would blend
# correlated topics, and no response would let the words of a short document reinforce their own assignments.
LEAVE_ONE_OUT_DAMPING = np.float32(0.5)
INITIAL_VARIANCE = 4.0  # large, so that the first logits follow the words


@register_record("logit_posteriors", "values variances proportions covariance_sums")
@dataclass(frozen=True)
class LogitPosteriors:
    """The Gaussian posteriors of the logits of a block's documents. The arrays are updated in place."""

    values: Float32Array  # (n_documents, width), whose softmax is the proportions
    variances: Float32Array  # (n_documents, width)
    proportions: Float32Array  # (n_documents, width)
    covariance_sums: Float32Array  # (K, width), over the non-empty documents

    @classmethod
    def from_dirichlet(cls, concentrations: Float32Array, n_topics: int) -> LogitPosteriors:
        """Approximate Dirichlet posteriors, whose ``concentrations`` have shape (n_documents, width)."""
        n_documents, width = concentrations.shape
        posteriors = cls(*(allocate_aligned(n_rows, width) for n_rows in (*[n_documents] * 3, n_topics)))
        concentrations = concentrations[:, :n_topics]
        logits = np.log(concentrations)
        posteriors.values[:, :n_topics] = logits - logits.mean(axis=1, keepdims=True)
        posteriors.variances[:, :n_topics] = 1 / concentrations
        posteriors.proportions[:, :n_topics] = normalize_rows_l1(concentrations)
        return posteriors

    def to_topic_prior(self, counts: Float32Array) -> DocumentTopicPrior:
        """Build topic weights that equal the proportions, and respond to a token's removal as the logits would."""
        pseudo_counts, log_tilts = allocate_aligned(*counts.shape), allocate_aligned(*counts.shape)
        topics = np.s_[:, : len(self.covariance_sums)]
        precisions = 1 / (LEAVE_ONE_OUT_DAMPING * self.variances[topics])
        pseudo_counts[topics] = np.maximum(precisions - counts[topics], MIN_PSEUDO_COUNT)
        log_tilts[topics] = np.log(self.proportions[topics] / (pseudo_counts[topics] + counts[topics]))
        return DocumentTopicPrior(pseudo_counts, log_tilts)

    def update_posteriors(self, counts: Float32Array, prior: LogisticNormalPrior, uses_laplace: bool) -> float:
        """Take one Laplace or mean-field step, and return the prior and entropy terms of the objective."""
        self.covariance_sums.fill(0)
        normal = prior.padded_mean, prior.precision, prior.log_determinant
        posteriors = self.values, self.variances, self.proportions, self.covariance_sums
        scratch = allocate_aligned(SCRATCH_ROWS + len(self.covariance_sums), counts.shape[1])
        return run_logit_sweep(counts, *normal, uses_laplace, *posteriors, scratch)

    def compute_moments(self, counts: Float32Array, uses_laplace: bool) -> LogitMoments:
        n_topics = len(self.covariance_sums)
        padded_means = self.values if uses_laplace else self.values - self.variances / 2
        means = padded_means[counts.any(axis=1), :n_topics].astype(np.float64)
        with limit_blas_threads():
            outer_product_sums = means.T @ means
        covariance_sums = self.covariance_sums[:, :n_topics].astype(np.float64)
        return LogitMoments(np.array(len(means)), means.sum(axis=0), outer_product_sums, covariance_sums)


@register_record("correlated_parameters", "normal moments")
class CorrelatedParameters(NamedTuple):
    normal: LogisticNormalPrior
    moments: LogitMoments | None = None  # in a stochastic fit, a running mean scaled to the whole corpus


class CorrelatedPrior(TopicPrior[CorrelatedParameters, LogitPosteriors]):
    """A logistic normal prior. ``LDAParameters.topic_means`` holds the documents' proportions.

    The first ``n_warmup_sweeps`` use the Dirichlet prior, which is cheaper and finds better topics than a cold start.
    ``uses_laplace`` selects the Laplace approximation, with full covariances, instead of the mean-field bound.
    """

    minibatch_statistics = LogitMoments._fields

    def __init__(self, uses_laplace: bool, n_warmup_sweeps: int) -> None:
        self.uses_laplace, self._max_warmup_sweeps = uses_laplace, n_warmup_sweeps

    @property
    def n_warmup_sweeps(self) -> int:
        limit = self._max_warmup_sweeps
        return min(limit, MAX_STOCHASTIC_WARMUP_SWEEPS) if self.size.n_minibatches else limit

    def initialize_parameters(self, alpha: Float64Array) -> CorrelatedParameters:
        covariance = normalize_covariance_shift(INITIAL_VARIANCE * np.eye(len(alpha)))
        return CorrelatedParameters(LogisticNormalPrior.from_covariance(np.zeros(len(alpha)), covariance))

    def update_documents(self, step: LocalStep[CorrelatedParameters, LogitPosteriors]) -> float:
        parameters, counts, logits = step.parameters, step.state.document_topics, step.prior_state
        likelihood = step.update_tokens(logits.to_topic_prior(counts)) if logits else super().update_documents(step)
        if parameters.n_sweeps < self.n_warmup_sweeps:
            return likelihood
        step.prior_state = logits or LogitPosteriors.from_dirichlet(
            counts + parameters.padded_prior, self.size.n_topics
        )
        return likelihood + step.prior_state.update_posteriors(counts, parameters.prior.normal, self.uses_laplace)

    def collect_statistics(self, step: LocalStep[CorrelatedParameters, LogitPosteriors]) -> SufficientStatistics:
        if (logits := step.prior_state) is None:
            return {}
        proportions = SparseRowUpdate(step.block.documents, logits.proportions, self.size.n_documents)
        moments = logits.compute_moments(step.state.document_topics, self.uses_laplace)
        return {"topic_means": proportions, **moments._asdict()}

    def run_m_step(
        self, parameters: LDAParameters[CorrelatedParameters], statistics: SufficientStatistics
    ) -> CorrelatedParameters:
        if "n_documents" not in statistics:
            return parameters.prior
        moments = LogitMoments(*(statistics[name] for name in LogitMoments._fields))
        return CorrelatedParameters(LogisticNormalPrior.from_moments(moments, self.uses_laplace))

    def run_minibatch_step(
        self, prior: CorrelatedParameters, statistics: SufficientStatistics, step_size: float
    ) -> CorrelatedParameters:
        if not statistics.get("n_documents"):
            return prior
        sums = [self.size.n_minibatches * statistics[name] for name in LogitMoments._fields]
        if prior.moments is not None:
            sums = [old + step_size * (new - old) for old, new in zip(prior.moments, sums, strict=True)]
        moments = LogitMoments(*sums)
        return CorrelatedParameters(LogisticNormalPrior.from_moments(moments, self.uses_laplace), moments)

    def compute_objective(self, parameters: LDAParameters[CorrelatedParameters]) -> float:
        return parameters.prior.normal.log_density if parameters.n_sweeps > self.n_warmup_sweeps else 0.0

    def requires_topic_means(self, is_retained_sweep: bool) -> bool:
        return False

    def count_unmonitored_sweeps(self, default: int) -> int:
        return self.n_warmup_sweeps + (default if self.size.n_minibatches else UNMONITORED_SWEEPS)

    def estimate_document_costs(self) -> float:
        return estimate_logit_cost(self.size.n_topics, self.uses_laplace)


def estimate_logit_cost(n_topics: int, uses_laplace: bool) -> float:
    """Estimate the cost of one update of a document's logits, in units of one non-zero count."""
    return n_topics**2 / 8 if uses_laplace else n_topics
