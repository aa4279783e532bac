"""The minibatch order and the Robbins-Monro step sizes of a stochastic fit."""

from collections.abc import Iterator, Sequence

import numpy as np

# The parameters average the statistics of about the last
# AVERAGING_SCALE * (completed sweeps + LEARNING_OFFSET) ** LEARNING_DECAY sweeps. The sum of the step sizes then
# diverges while the sum of their squares converges, and smaller minibatches take smaller steps.
AVERAGING_SCALE, LEARNING_OFFSET, LEARNING_DECAY = 0.1, 0.1, 0.6


def iter_minibatch_steps(
    minibatches: Sequence[Sequence[int]], seed: int, sweep: int
) -> Iterator[tuple[Sequence[int], float]]:
    """Yield the block indices and the step size of every minibatch once, in an order seeded by (seed, sweep)."""
    n_minibatches = len(minibatches)
    for position, index in enumerate(np.random.default_rng([seed, sweep + 1, 0, 1]).permutation(n_minibatches)):
        window_sweeps = AVERAGING_SCALE * (sweep + position / n_minibatches + LEARNING_OFFSET) ** LEARNING_DECAY
        yield minibatches[index], 1 / (1 + window_sweeps * n_minibatches)
