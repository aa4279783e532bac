"""The ``TopicPrior`` interface, through which a model adds links, classes or correlations to LDA."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from topicweave.engine.statistics import SufficientStatistics
from topicweave.inference.base import DocumentTopicPrior
from topicweave.inference.blocks import CountBlock
from topicweave.inference.parameters import LDAParameters, LocalStep
from topicweave.utils.array_types import Float64Array, Int32Array


class FitSize(NamedTuple):
    n_documents: int
    n_tokens: float
    n_topics: int
    n_minibatches: int = 0  # 0 in a batch fit


class TopicPrior[Parameters, State = None](ABC):
    """The component of an ``LDAModel`` that determines each document's prior on its topic proportions.

    Every model also has a ``DirichletPrior``, whose alpha is in ``LDAParameters``. The defaults here use that alpha
    unchanged, and a subclass adds to it or replaces it. A typical subclass overrides ``build_document_prior``,
    ``collect_statistics`` and ``run_m_step``. The engine then provides threads, minibatches, checkpoints and Dask.

    ``Parameters`` is stored in ``LDAParameters.prior``, and ``State`` is an optional state for each block. Each is an
    array, None or a class decorated with ``register_record``. Methods that take a block or a ``LocalStep`` run
    concurrently, possibly on another machine, and must not modify the prior itself.

    CVB0, mean field and the dense Gibbs sampler support any ``DocumentTopicPrior``. Expectation propagation ignores
    tilts, and the sparse Gibbs sampler supports only alpha.
    """

    #: Set by the model before it calls any method.
    size: FitSize
    #: The attributes that grow with the corpus and that local steps do not read. They are not sent to workers.
    data_attributes: tuple[str, ...] = ()
    #: The statistics that ``run_minibatch_step`` consumes. The others are summed over the sweep for ``run_m_step``.
    minibatch_statistics: tuple[str, ...] = ()
    #: Whether a document's update reads the updates before it, which requires a single block of all documents.
    is_sequential = False

    @abstractmethod
    def initialize_parameters(self, alpha: Float64Array) -> Parameters:
        """Return the parameters that the first sweep reads, given the initial ``alpha``."""

    def select_block_parameters(self, parameters: LDAParameters[Parameters], documents: Int32Array) -> Parameters:
        """Reduce ``parameters.prior`` to what the local step of the block with these ``documents`` reads."""
        return parameters.prior

    def build_document_prior(self, parameters: LDAParameters[Parameters], block: CountBlock) -> DocumentTopicPrior:
        """Build the pseudo-counts and tilts of the block's documents, from the block's parameters."""
        return DocumentTopicPrior(parameters.padded_prior)

    def update_documents(self, step: LocalStep[Parameters, State]) -> float:
        """Run one pass over the block, and return its term of the objective. Override it for latent variables."""
        return step.update_tokens(self.build_document_prior(step.parameters, step.block))

    def collect_statistics(self, step: LocalStep[Parameters, State]) -> SufficientStatistics:
        """Return the updated block's statistics for the M-step."""
        return {}

    def run_m_step(self, parameters: LDAParameters[Parameters], statistics: SufficientStatistics) -> Parameters:
        """Estimate the prior's parameters after a sweep. All of ``parameters`` but ``prior`` is already updated."""
        return parameters.prior

    def run_minibatch_step(self, prior: Parameters, statistics: SufficientStatistics, step_size: float) -> Parameters:
        """Move ``prior`` by ``step_size`` towards the estimate from one minibatch's ``minibatch_statistics``."""
        return prior

    def compute_log_hyperprior(self, prior: Parameters) -> float:
        """Compute the objective's term for the parameters that a sweep read, before ``run_m_step``."""
        return 0.0

    def compute_objective(self, parameters: LDAParameters[Parameters]) -> float:
        """Compute the objective's term for the parameters that ``run_m_step`` returned."""
        return 0.0

    def requires_topic_means(self, is_retained_sweep: bool) -> bool:
        """Return whether the model must compute ``LDAParameters.topic_means`` from this sweep's topic counts."""
        return is_retained_sweep

    def count_unmonitored_sweeps(self, default: int) -> int:
        """Return the number of initial sweeps that the convergence test ignores."""
        return default

    def estimate_document_costs(self) -> NDArray[np.floating] | float:
        """Estimate the prior's cost for each document, in units of one non-zero count, to balance the blocks."""
        return 0
