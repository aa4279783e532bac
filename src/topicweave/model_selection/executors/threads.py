"""Execution of every job on every fold in a thread pool, with few folds in memory at a time."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError
from contextvars import copy_context
from functools import partial
from itertools import batched

from topicweave.engine.executors.threads import ThreadPool, resolve_thread_count
from topicweave.utils import messages
from topicweave.utils.blas import limit_blas_threads


class _RefCountedLazyValue[T]:
    """A value that the first ``get_value`` creates, and that the last of ``reference_count`` releases drops."""

    def __init__(self, factory: Callable[[], T], reference_count: int) -> None:
        self._factory, self._reference_count, self._lock = factory, reference_count, threading.Lock()
        self._cache: list[T] = []

    def get_value(self, *, release: bool = False) -> T:
        with self._lock:
            if not self._cache:
                self._cache.append(self._factory())
            self._reference_count -= release
            return self._cache[0] if self._reference_count else self._cache.pop()


def run_on_folds[Data, Result](
    prepare_fold: Callable[[int], Data],
    n_folds: int,
    jobs: Sequence[Callable[[Data], Result]],
    n_jobs: int | None,
    estimate_max_concurrency: Callable[[Data], int],
) -> list[list[Result]]:
    """Return ``results[fold][job]``. ``estimate_max_concurrency`` gets the first fold, and caps the thread count."""
    folds = [_RefCountedLazyValue(partial(prepare_fold, index), len(jobs) + 1) for index in range(n_folds)]
    cancelled = threading.Event()

    def raise_if_cancelled(*_: object) -> None:
        if cancelled.is_set():
            raise CancelledError

    def run_task(fold: int, job: Callable[[Data], Result] | None) -> tuple[list[Result], list[messages.WarningMessage]]:
        # Progress reports are the cancellation points after Ctrl-C or a failure in another task.
        messages.progress_listener.set(raise_if_cancelled)
        with messages.capture_warnings() as task_warnings:
            data = folds[fold].get_value(release=True)
            return [] if job is None else [job(data)], task_warnings

    # A task without a job prefetches the next fold, so that the other threads do not wait for it.
    tasks: list[tuple[int, Callable[[Data], Result] | None]] = [(0, None)]
    for fold in range(n_folds):
        tasks += [(fold + 1, None)] * (fold + 1 < n_folds) + [(fold, job) for job in jobs]
    messages.report_progress("Counting words")
    with messages.capture_warnings() as warnings:
        n_threads = max(min(resolve_thread_count(n_jobs), estimate_max_concurrency(folds[0].get_value())), 1)
    results: list[Result] = []
    with limit_blas_threads(), ThreadPool(n_threads) as threads:
        try:
            messages.report_progress("Fitting and scoring", 0, n_folds * len(jobs))
            for task_results, task_warnings in threads.map(lambda task: copy_context().run(run_task, *task), tasks):
                warnings += task_warnings
                if task_results:
                    results += task_results
                    messages.report_progress("Fitting and scoring", len(results), n_folds * len(jobs))
        finally:
            cancelled.set()
    log_fold_warnings(warnings)
    return [list(batch) for batch in batched(results, len(jobs), strict=True)]


def log_fold_warnings(warnings: Iterable[messages.WarningMessage]) -> None:
    """Log the first warning of each code, with the number of warnings that have that code."""
    for group in messages.group_warnings_by_code(warnings):
        suffix = f" ({len(group):,} such warnings)" if len(group) > 1 else ""
        messages.log_warning(f"In a fold: {group[0]}{suffix}", group[0].code, **group[0].fields)
