"""The fit loop of every iterative model: it runs sweeps, tests convergence, saves checkpoints and reports progress."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from topicweave.engine.checkpoint import Checkpoint, FitSnapshot
from topicweave.engine.protocol import Model, ScalableModel, get_scalable_model
from topicweave.engine.schedule import iter_minibatch_steps
from topicweave.engine.statistics import StatisticSums, SufficientStatistics
from topicweave.utils.messages import report_progress

# Not every method's objective is monotonic, so convergence is tested over a window of sweeps.
CONVERGENCE_WINDOW = 6
# A minibatch sweep makes the progress of several batch sweeps, and its objective is noisier.
STOCHASTIC_CONVERGENCE_WINDOW, STOCHASTIC_TOLERANCE_FACTOR = 2, 5


class Executor[Parameters](Protocol):
    """Holds one model's blocks and their states, and runs its local steps."""

    n_blocks: int

    def run_sweep(
        self, parameters: Parameters, indices: Sequence[int], seed: int, sweep: int, into: StatisticSums | None = None
    ) -> SufficientStatistics:
        """Run the local step on the blocks at ``indices``, and merge their statistics in that order.

        A block's random stream depends only on ``seed``, ``sweep`` and its index.
        """

    def get_states(self) -> list[object]:
        """Return the state of every block."""

    def restore_states(self, states: list[object]) -> None:
        """Replace the state of every block."""


@dataclass(frozen=True)
class FitResult[Parameters]:
    """The final parameters, the objective after each sweep, and whether the convergence test passed."""

    parameters: Parameters
    objectives: list[float]
    converged: bool


def run_fit_loop[Parameters](
    model: Model[Parameters],
    executor: Executor[Parameters],
    *,
    seed: int,
    max_iter: int,
    tol: float,
    checkpoint: Checkpoint | None = None,
    task: str = "Fitting",
) -> FitResult[Parameters]:
    """Run sweeps until the objective's relative change per sweep is below ``tol``, or ``max_iter`` is reached.

    The fit resumes from ``checkpoint`` if that holds a snapshot. ``task`` is the name shown in progress reports.
    """
    scalable_model = get_scalable_model(model)
    stochastic_model = scalable_model if scalable_model and scalable_model.minibatches else None
    window = STOCHASTIC_CONVERGENCE_WINDOW if stochastic_model else CONVERGENCE_WINDOW
    tol *= STOCHASTIC_TOLERANCE_FACTOR if stochastic_model else 1

    def has_converged() -> bool:
        recent = objectives[model.n_unmonitored_sweeps :][-window - 1 :]
        return len(recent) > window and max(recent) - min(recent) < window * tol * max(abs(recent[-1]), 1)

    def collect_snapshot() -> FitSnapshot:
        return FitSnapshot(parameters, objectives, executor.get_states())

    if checkpoint and checkpoint.can_resume:
        parameters, objectives, states = checkpoint.load_snapshot()
        if states is None:
            return FitResult(parameters, objectives, has_converged())
        executor.restore_states(states)
        del states
    else:
        parameters, objectives = model.initialize_parameters(np.random.default_rng(seed)), []
    while len(objectives) < max_iter and not has_converged():
        sweep = len(objectives)
        if stochastic_model:
            parameters, statistics = _run_minibatch_sweep(stochastic_model, executor, parameters, seed, sweep, task)
        else:
            statistics = executor.run_sweep(parameters, range(executor.n_blocks), seed, sweep)
        parameters = model.run_global_step(parameters, statistics, 0.0 if stochastic_model else 1.0)
        objectives.append(float(model.compute_objective(parameters, statistics)))
        if not np.isfinite(objectives[-1]):
            raise FloatingPointError(f"The objective became {objectives[-1]} in sweep {sweep + 1}.")
        if checkpoint and checkpoint.is_save_due():
            checkpoint.save_snapshot(collect_snapshot)
        report_progress(task, sweep + 1, max_iter)
    if stochastic_model:
        # The documents of early minibatches were inferred under outdated parameters, so infer all once more.
        _, statistics = _run_minibatch_sweep(
            stochastic_model, executor, parameters, seed, len(objectives), task, update_parameters=False
        )
        parameters = model.run_global_step(parameters, statistics, 0.0)
    if checkpoint and not checkpoint.is_temporary:
        checkpoint.save_snapshot(lambda: FitSnapshot(parameters, objectives, None))
    return FitResult(parameters, objectives, has_converged())


def _run_minibatch_sweep[Parameters](
    model: ScalableModel[Parameters],
    executor: Executor[Parameters],
    parameters: Parameters,
    seed: int,
    sweep: int,
    task: str,
    update_parameters: bool = True,
) -> tuple[Parameters, SufficientStatistics]:
    """Process every minibatch once. Return the new parameters, and the statistics that no minibatch step consumed."""
    sums: StatisticSums = {}
    for n_completed, (indices, step_size) in enumerate(iter_minibatch_steps(model.minibatches, seed, sweep), 1):
        executor.run_sweep(parameters, indices, seed, sweep, sums)
        statistics = {name: sums.pop(name) for name in model.minibatch_statistics if name in sums}
        if update_parameters:
            parameters = model.run_minibatch_step(parameters, statistics, step_size)
        report_progress(f"{task}, sweep {sweep + 1}", n_completed, len(model.minibatches))
    return parameters, sums
