"""The executor that keeps blocks and their states on the workers of a Dask cluster."""

import tempfile
import threading
import weakref
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError

from distributed import Client, Future, KilledWorker, get_worker
from distributed.comm import CommClosedError

from topicweave.engine.checkpoint import Checkpoint
from topicweave.engine.executors.cluster import (
    MAX_CONSECUTIVE_WORKER_LOSSES,
    WorkerLostError,
    get_thread_counts,
    is_direct_to_workers,
    scatter_to_worker,
    wait_for_workers,
)
from topicweave.engine.executors.serialization import SerializedObject, SpilledObject
from topicweave.engine.executors.threads import PREFETCH_PER_THREAD, ThreadPool, make_block_rng
from topicweave.engine.loop import FitResult, run_fit_loop
from topicweave.engine.protocol import Model, get_scalable_model
from topicweave.engine.statistics import StatisticSums, SufficientStatistics, merge_statistics
from topicweave.utils.blas import limit_blas_threads
from topicweave.utils.messages import InputError, log_warning

WORKER_POLL_SECONDS = 2

#: A method of ``WorkerBlockStore``, which takes a block index and one argument.
type BlockStoreMethod[Argument, Result] = Callable[[WorkerBlockStore, int, Argument], Result]


class WorkerBlockStore[Parameters]:
    """The blocks and states of one fit on one worker. Dask frees it when the client releases it or disconnects."""

    def __init__(self, model: Model[Parameters], caches_blocks: bool) -> None:
        worker = get_worker()
        self._model, self.n_threads = model, worker.state.nthreads
        self._blocks: dict[int, object] = {}
        self._states: dict[int, object] = {}
        # The lock is unpicklable, which also keeps Dask from spilling this object and so duplicating its states.
        self._lock, self._spill_file = threading.Lock(), None
        if not caches_blocks:
            self._spill_file = tempfile.TemporaryFile(dir=worker.local_directory)  # noqa: SIM115
            weakref.finalize(self, self._spill_file.close)

    def put_block(self, index: int, block: object) -> None:
        with self._lock:
            self._blocks[index] = SerializedObject(block).spill_to_file(self._spill_file) if self._spill_file else block

    def set_state(self, index: int, state: object) -> None:
        self._states[index] = state

    def get_state(self, index: int, _: None) -> object:
        return self._states.get(index)

    def run_local_step(self, index: int, arguments: tuple[Parameters, int, int]) -> SufficientStatistics:
        (parameters, seed, sweep), block = arguments, self._blocks[index]
        if isinstance(block, SpilledObject):
            with self._lock:
                block = block.load_from_file()
        rng = make_block_rng(seed, sweep, index)
        self._states[index], statistics = self._model.run_local_step(parameters, block, self._states.get(index), rng)
        return statistics


class DaskExecutor[Parameters]:
    """The ``loop.Executor`` for a cluster. It merges statistics in block order, so results equal those of threads."""

    def __init__(self, model: Model[Parameters], threads: ThreadPool, client: Client) -> None:
        self._client, self._thread_pool, self._block_keys = client, threads, model.list_block_keys()
        self.n_blocks, self._scalable_model = len(self._block_keys), get_scalable_model(model)
        thread_counts = wait_for_workers(client)
        # Blocks are assigned round-robin to slots. A worker has one slot for each of its threads.
        self._worker_slots = [
            address
            for thread_index in range(max(thread_counts.values()))
            for address, n_threads in thread_counts.items()
            if thread_index < n_threads
        ][: self.n_blocks]
        scalable = self._scalable_model
        store_arguments = (scalable.copy_without_data(), scalable.caches_blocks) if scalable else (model, True)
        self._block_stores = {
            address: self._submit_task(address, _create_block_store, store_arguments)
            for address in dict.fromkeys(self._worker_slots)
        }
        self._call_on_all_blocks(WorkerBlockStore.put_block, lambda index: model.build_block(self._block_keys[index]))

    def run_sweep(
        self, parameters: Parameters, indices: Sequence[int], seed: int, sweep: int, into: StatisticSums | None = None
    ) -> SufficientStatistics:
        def build_arguments(index: int) -> tuple[Parameters, int, int]:
            key, scalable = self._block_keys[index], self._scalable_model
            return scalable.select_block_parameters(parameters, key) if scalable else parameters, seed, sweep

        return merge_statistics(self._call_on_blocks(WorkerBlockStore.run_local_step, indices, build_arguments), into)

    def get_states(self) -> list[object]:
        return self._call_on_all_blocks(WorkerBlockStore.get_state, lambda _: None)

    def restore_states(self, states: list[object]) -> None:
        self._call_on_all_blocks(WorkerBlockStore.set_state, states.__getitem__)

    def _call_on_all_blocks[Argument, Result](
        self, method: BlockStoreMethod[Argument, Result], build_argument: Callable[[int], Argument]
    ) -> list[Result]:
        return list(self._call_on_blocks(method, range(self.n_blocks), build_argument))

    def _call_on_blocks[Argument, Result](
        self,
        method: BlockStoreMethod[Argument, Result],
        indices: Sequence[int],
        build_argument: Callable[[int], Argument],
    ) -> Iterator[Result]:
        """Call ``method`` on each block's worker, and yield the results in order. Two batches are pending at most."""
        n_slots = len(self._worker_slots)
        batch_size = PREFETCH_PER_THREAD * n_slots
        pending: deque[tuple[Sequence[int], list[Future]]] = deque()
        for start in range(0, len(indices), batch_size):
            batch, futures = indices[start : start + batch_size], []
            tasks = {index: self._thread_pool.submit_task(build_argument, index) for index in batch}
            for address, store in self._block_stores.items():
                if arguments := {i: tasks.pop(i)() for i in batch if self._worker_slots[i % n_slots] == address}:
                    futures.append(self._submit_task(address, _execute_block_calls, arguments, store, method))
            pending.append((batch, futures))
            if len(pending) > 1:
                yield from self._gather_results(*pending.popleft())
        yield from self._gather_results(*pending.popleft())

    def _submit_task(self, address: str, function: Callable[..., object], payload: object, *args: object) -> Future:
        """Run ``function(SerializedObject(payload), *args)`` on the worker at ``address``."""
        scattered = scatter_to_worker(self._client, SerializedObject(payload), address)
        try:
            return self._client.submit(function, scattered, *args, pure=False, workers=[address])
        except (OSError, CancelledError) as error:
            raise WorkerLostError(address) from error

    def _gather_results(self, indices: Sequence[int], futures: list[Future]) -> list:
        results: dict[int, object] = {}
        for future in futures:
            try:
                self._wait_for_future(future)
                serialized = self._client.gather(future, direct=is_direct_to_workers(self._client))
            except (CancelledError, KilledWorker, CommClosedError) as error:
                raise WorkerLostError from error
            results |= serialized.deserialize()
        return [results[index] for index in indices]

    def _wait_for_future(self, future: Future) -> None:
        """Wait while the workers are alive. Dask itself waits indefinitely for a task that is pinned to a lost one."""
        while not future.done():
            try:
                future.exception(WORKER_POLL_SECONDS)
            except TimeoutError:
                # A paused worker resumes its tasks, and a retiring one never does.
                if not self._block_stores.keys() <= get_thread_counts(self._client, "running", "paused").keys():
                    raise WorkerLostError from None


def _create_block_store(arguments: SerializedObject[tuple[Model, bool]]) -> WorkerBlockStore:
    return WorkerBlockStore(*arguments.deserialize())


def _execute_block_calls[Argument, Result](
    payload: SerializedObject[dict[int, Argument]], store: WorkerBlockStore, method: BlockStoreMethod[Argument, Result]
) -> SerializedObject[dict[int, Result]]:
    arguments = payload.deserialize()
    with limit_blas_threads(), ThreadPool(store.n_threads) as threads:
        results = threads.map(lambda index: method(store, index, arguments[index]), list(arguments))
        return SerializedObject(dict(zip(arguments, results, strict=True)))


def fit_on_cluster[Parameters](
    model: Model[Parameters],
    threads: ThreadPool,
    client: Client,
    checkpoint: Checkpoint,
    *,
    seed: int,
    max_iter: int,
    tol: float,
) -> FitResult[Parameters]:
    """Run the fit loop on a cluster. When a worker is lost, resume from ``checkpoint`` on the remaining workers."""
    losses_by_sweep: Counter[int] = Counter()
    while True:
        try:
            return run_fit_loop(
                model,
                DaskExecutor(model, threads, client),
                seed=seed,
                max_iter=max_iter,
                tol=tol,
                checkpoint=checkpoint,
            )
        except WorkerLostError as error:
            losses_by_sweep[checkpoint.n_sweeps] += 1
            if losses_by_sweep[checkpoint.n_sweeps] == MAX_CONSECUTIVE_WORKER_LOSSES or client.status != "running":
                raise InputError(
                    f"Dask workers were lost {MAX_CONSECUTIVE_WORKER_LOSSES} times in a row. Check their logs: they "
                    "may be out of memory, or unreachable from this machine."
                ) from error
        message = f"A Dask worker was lost. The fit resumes at sweep {checkpoint.n_sweeps + 1} without it."
        log_warning(message, "dask_worker_lost")
