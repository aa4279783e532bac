"""The interfaces that a model implements to be fitted by the engine."""

from collections.abc import Collection, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from topicweave.engine.statistics import SufficientStatistics


class Model[Parameters, Key = Any, Block = Any, State = Any](Protocol):
    """A model fitted by alternating local steps on blocks of data (E-step) with a global step (M-step).

    Keys, blocks and block states are opaque to the engine. To be checkpointed, the dataclasses and named tuples in
    ``Parameters`` and ``State`` need ``state_serialization.register_record``.
    """

    @property
    def n_unmonitored_sweeps(self) -> int:
        """The number of initial sweeps that the convergence test ignores, such as a warm-up or a burn-in."""

    def list_block_keys(self) -> Sequence[Key]:
        """Return a small descriptor of each block. The partition must depend on the data, never on the machine."""

    def build_block(self, key: Key) -> Block:
        """Build the block that ``key`` describes."""

    def initialize_parameters(self, rng: np.random.Generator) -> Parameters:
        """Return the parameters that the first sweep reads."""

    def run_local_step(
        self, parameters: Parameters, block: Block, state: State | None, rng: np.random.Generator
    ) -> tuple[State, SufficientStatistics]:
        """Infer the latent variables of one block, and return its new state and its statistics.

        ``state`` is None in the first sweep. Blocks run concurrently, so this may mutate ``state`` and nothing else.
        """

    def run_global_step(self, parameters: Parameters, statistics: SufficientStatistics, step_size: float) -> Parameters:
        """Estimate the parameters from the merged statistics of a whole sweep.

        ``step_size`` is 1, or 0 in a minibatch fit, where ``run_minibatch_step`` has consumed some statistics already.
        """

    def compute_objective(self, parameters: Parameters, statistics: SufficientStatistics) -> float:
        """Compute the objective to maximize, from a sweep's statistics and the parameters estimated from them."""


@runtime_checkable
class ScalableModel[Parameters, Key = Any, Block = Any, State = Any](Model[Parameters, Key, Block, State], Protocol):
    """A model that also supports minibatches, out-of-core data and reduced network traffic on a cluster."""

    #: Whether blocks may stay in memory. If False, a block is rebuilt for every local step.
    caches_blocks: bool

    @property
    def minibatches(self) -> Sequence[Sequence[int]]:
        """The block indices of each minibatch, which must be a representative sample. Empty for a batch fit."""

    @property
    def minibatch_statistics(self) -> Collection[str]:
        """The names of the statistics that ``run_minibatch_step`` consumes. The rest go to ``run_global_step``."""

    def run_minibatch_step(
        self, parameters: Parameters, statistics: SufficientStatistics, step_size: float
    ) -> Parameters:
        """Move ``parameters`` by ``step_size`` towards one minibatch's estimate. Their arrays may be overwritten."""

    def select_block_parameters(self, parameters: Parameters, key: Key) -> Parameters:
        """Return the part of ``parameters`` that one block's local step reads, without other documents' rows."""

    def copy_without_data(self) -> Model[Parameters, Key, Block, State]:
        """Return a copy for a remote worker, which supports only ``run_local_step``."""


def get_scalable_model[Parameters](model: Model[Parameters]) -> ScalableModel[Parameters] | None:
    """Return ``model`` if it implements ``ScalableModel``, and otherwise None."""
    return model if isinstance(model, ScalableModel) else None
