"""A thread pool, and the executor that runs a model's blocks on it."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Self

import joblib
import numpy as np

from topicweave.engine.protocol import Model, get_scalable_model
from topicweave.engine.statistics import StatisticSums, SufficientStatistics, merge_statistics
from topicweave.utils.messages import report_progress
from topicweave.utils.validation import validate_n_jobs

PREFETCH_PER_THREAD = 4


def resolve_thread_count(n_jobs: int | None) -> int:
    """Convert ``n_jobs`` to a thread count: all usable cores for None or -1, one fewer for -2, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return max(_count_usable_cores() + 1 + (n_jobs or -1), 1)


@cache  # It reads cgroup files, which would add to the latency of a single query.
def _count_usable_cores() -> int:
    """Count the cores that the process's CPU affinity and container quota allow."""
    return joblib.cpu_count()


class ThreadPool:
    """A lazily started pool. It lives for one ``with`` block, so it is fork-safe and no two fits share it."""

    def __init__(self, n_jobs: int | None = None) -> None:
        self._n_threads = resolve_thread_count(validate_n_jobs(n_jobs))
        self._executor: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        if self._executor is not None:
            # After Ctrl-C, do not wait for the running tasks.
            self._executor.shutdown(wait=False, cancel_futures=True)

    def submit_task[Item, Result](self, function: Callable[[Item], Result], item: Item) -> Callable[[], Result]:
        """Schedule ``function(item)``, and return a callable that waits for its result."""
        return partial(function, item) if self._n_threads == 1 else self._get_executor().submit(function, item).result

    def map[Item, Result](self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Apply ``function`` to ``items`` in parallel, and iterate over the results in the order of ``items``."""
        if self._n_threads == 1 or len(items) == 1:
            return map(function, items)
        return self._get_executor().map(function, items)

    def map_with_progress[Item, Result](
        self, task: str, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """Run ``map``, and report its progress under the name ``task``."""
        for n_completed, result in enumerate(self.map(function, items), 1):
            report_progress(task, n_completed, len(items))
            yield result

    def map_with_prefetch[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """Run ``map`` with at most ``PREFETCH_PER_THREAD`` unconsumed results per thread, to bound memory."""
        max_pending = PREFETCH_PER_THREAD * self._n_threads
        if len(items) <= max_pending:
            yield from self.map(function, items)
            return
        pending: deque[Callable[[], Result]] = deque()
        for item in items:
            pending.append(self.submit_task(function, item))
            if len(pending) == max_pending:
                yield pending.popleft()()
        while pending:
            yield pending.popleft()()

    def _get_executor(self) -> ThreadPoolExecutor:
        self._executor = self._executor or ThreadPoolExecutor(self._n_threads, "topicweave")
        return self._executor


class ThreadExecutor[Parameters]:
    """The ``loop.Executor`` that keeps blocks and states in this process."""

    def __init__(self, model: Model[Parameters], threads: ThreadPool) -> None:
        self._model, self._scalable_model = model, get_scalable_model(model)
        self._block_keys, self._thread_pool = model.list_block_keys(), threads
        caches_blocks = self._scalable_model is None or self._scalable_model.caches_blocks
        self._blocks = list(threads.map(model.build_block, self._block_keys)) if caches_blocks else None
        self.n_blocks = len(self._block_keys)
        self._states: list[object] = [None] * self.n_blocks

    def run_sweep(
        self, parameters: Parameters, indices: Sequence[int], seed: int, sweep: int, into: StatisticSums | None = None
    ) -> SufficientStatistics:
        def run_block(index: int) -> SufficientStatistics:
            key, scalable_model = self._block_keys[index], self._scalable_model
            self._states[index], statistics = self._model.run_local_step(
                scalable_model.select_block_parameters(parameters, key) if scalable_model else parameters,
                self._model.build_block(key) if self._blocks is None else self._blocks[index],
                self._states[index],
                make_block_rng(seed, sweep, index),
            )
            return statistics

        return merge_statistics(self._thread_pool.map_with_prefetch(run_block, indices), into)

    def get_states(self) -> list[object]:
        return self._states

    def restore_states(self, states: list[object]) -> None:
        self._states = states


def make_block_rng(seed: int, sweep: int, index: int) -> np.random.Generator:
    """Create the random stream of one block in one sweep, which is the same on every executor."""
    return np.random.default_rng([seed, sweep + 1, index + 1])
