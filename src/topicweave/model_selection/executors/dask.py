"""Execution of every job on every fold on a Dask cluster, with one job per worker thread."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from itertools import chain

lazy from distributed import Client, Future, KilledWorker

from topicweave.engine.executors import cluster
from topicweave.model_selection.executors.threads import log_fold_warnings
from topicweave.utils.blas import limit_blas_threads
from topicweave.utils.messages import InputError, WarningMessage, capture_warnings, log_warning, report_progress

WORKERS_LOST_MESSAGE = "The Dask cluster lost its workers. Check their logs: they may have run out of memory."

type Outcome[T] = tuple[T, list[WarningMessage]]


def run_on_cluster[Data, Result](
    prepare_fold: Callable[[int], Data], n_folds: int, jobs: Sequence[Callable[[Data], Result]], scheduler: str | Client
) -> list[list[Result]]:
    """Return ``results[fold][job]``. After the loss of a worker, the unfinished folds are resubmitted."""
    completed: list[list[Outcome[Result]]] = []
    worker_losses: Counter[int] = Counter()  # by the number of completed folds
    with cluster.connect_client(scheduler) as client:
        while len(completed) < n_folds:
            pending: list[list[Future]] = []
            try:
                pending = _submit_fold_jobs(client, prepare_fold, range(len(completed), n_folds), jobs)
                for futures in pending:
                    outcomes = []
                    for n_completed, future in enumerate(futures, len(completed) * len(jobs)):
                        report_progress("Fitting and scoring", n_completed, n_folds * len(jobs))
                        outcomes.append(future.result())
                    completed.append(outcomes)
            except KilledWorker as error:  # Dask has already retried the job on several workers.
                raise InputError(WORKERS_LOST_MESSAGE) from error
            except (CancelledError, cluster.WorkerLostError) as error:
                # Dask recomputes lost tasks, but cannot recover scattered data.
                worker_losses[len(completed)] += 1
                if worker_losses[len(completed)] == cluster.MAX_CONSECUTIVE_WORKER_LOSSES or client.status != "running":
                    raise InputError(WORKERS_LOST_MESSAGE) from error
                log_warning("A Dask worker was lost. Its folds are run again.", "worker_lost")
            finally:
                client.cancel(list(chain(*pending)))
    log_fold_warnings(warning for _, warnings in chain(*completed) for warning in warnings)
    return [[result for result, _ in outcomes] for outcomes in completed]


def _submit_fold_jobs[Data, Result](
    client: Client, prepare_fold: Callable[[int], Data], fold_indices: range, jobs: Sequence[Callable[[Data], Result]]
) -> list[list[Future]]:
    """Return ``futures[fold][job]``. No other future is kept, so workers free the corpus and each fold after use."""
    report_progress("Sending the documents")
    # Each worker's copy has a distinct key, because Dask's active memory manager would undo a broadcast.
    addresses = list(cluster.wait_for_workers(client))[: len(fold_indices)]
    copies = [cluster.scatter_to_worker(client, _OpaqueCallable(prepare_fold), address) for address in addresses]

    def submit_fold(index: int) -> list[Future]:
        fold = client.submit(_OpaqueCallable.call_capturing_warnings, copies[index % len(copies)], index, pure=False)
        arguments = ((_OpaqueCallable(job), fold, job is jobs[0]) for job in jobs)
        return [client.submit(_run_job, *job_arguments, pure=False, priority=-index) for job_arguments in arguments]

    return list(map(submit_fold, fold_indices))


class _OpaqueCallable[Argument, Result]:
    """A wrapper that stops Dask from traversing a function as part of the task graph."""

    def __init__(self, function: Callable[[Argument], Result]) -> None:
        self.function = function

    def call_capturing_warnings(self, argument: Argument) -> Outcome[Result]:
        with limit_blas_threads(), capture_warnings() as warnings:
            return self.function(argument), warnings


def _run_job[Data, Result](job: _OpaqueCallable[Data, Result], fold: Outcome[Data], is_first: bool) -> Outcome[Result]:
    """Run ``job`` on ``fold``. The first job of a fold also returns the warnings from preparing the fold."""
    data, fold_warnings = fold
    result, warnings = job.call_capturing_warnings(data)
    return result, fold_warnings + warnings if is_first else warnings
