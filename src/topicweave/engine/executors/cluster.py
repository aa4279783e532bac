"""Connecting to a Dask cluster, checking its workers and sending data to them."""

import asyncio
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib import import_module

lazy from distributed import Client, Future

from topicweave.utils.extras import require_extra
from topicweave.utils.messages import InputError
from topicweave.utils.version import __version__

#: An alias is evaluated lazily, so scikit-learn can inspect a constructor's signature without importing Dask.
type SchedulerLike = str | Client

CONNECT_TIMEOUT_SECONDS, WORKER_TIMEOUT_SECONDS = 10, 60
MAX_CONSECUTIVE_WORKER_LOSSES = 4
SCATTER_TIMEOUT_SECONDS, POLL_INTERVAL_SECONDS = 2, 0.1


class WorkerLostError(Exception):
    """A worker has died or is retiring, so the data on it is unavailable."""


@contextmanager
def connect_client(scheduler: object) -> Iterator[Client]:
    """Yield a ``Client`` for ``scheduler``, which is an address or a ``Client``. The caller's client stays open."""
    require_extra("dask", "`scheduler`")
    if isinstance(scheduler, Client):
        _validate_client(scheduler)
        with _translate_connection_loss(scheduler):
            yield scheduler
        return
    if not isinstance(scheduler, str) or not scheduler.strip():
        raise InputError(f"`scheduler` must be an address such as tcp://HOST:8786 or a Dask Client, not {scheduler!r}.")
    try:
        client = Client(scheduler.strip(), timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {scheduler}. Pass the address that 'dask scheduler' printed."
        ) from error
    with client, _translate_connection_loss(client):
        yield client


def _validate_client(client: Client) -> None:
    if client.status != "running":
        raise InputError(f"The Dask client is {client.status}. Pass a running client or an address as `scheduler`.")
    if client.asynchronous:
        raise InputError("The Dask client is asynchronous, but fitting is not. Pass its address as `scheduler`.")
    try:  # A forked process lacks the client's event loop thread.
        client.sync(asyncio.sleep, 0, callback_timeout=CONNECT_TIMEOUT_SECONDS)
    except TimeoutError as error:
        raise InputError(
            "The Dask client does not respond. In a forked process, pass the scheduler's address instead."
        ) from error


@contextmanager
def _translate_connection_loss(client: Client) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The exception type depends on the interrupted call.
        if client.status == "running":
            raise
        raise InputError("The connection to the Dask scheduler was lost.") from error


def wait_for_workers(client: Client) -> dict[str, int]:
    """Wait for a running worker, check all workers' topicweave version, and return their thread counts by address."""
    deadline = time.monotonic() + WORKER_TIMEOUT_SECONDS
    while not (thread_counts := get_thread_counts(client, "running")):
        if time.monotonic() > deadline:
            raise InputError(
                f"The Dask scheduler had no worker for {WORKER_TIMEOUT_SECONDS} seconds. "
                f"Start one: dask worker {client.scheduler_info()['address']}"
            )
        time.sleep(POLL_INTERVAL_SECONDS)

    def get_worker_version() -> str | None:  # A nested function is pickled by value, so it runs without this package.
        try:
            return import_module("topicweave").__version__
        except ImportError:
            return None

    for address, version in client.run(get_worker_version, workers=list(thread_counts), on_error="ignore").items():
        if version != __version__:
            raise InputError(
                f"The Dask worker {address} has {f'topicweave {version}' if version else 'no topicweave'}. "
                f"Install version {__version__} on every worker."
            )
    return thread_counts


def get_thread_counts(client: Client, *statuses: str) -> dict[str, int]:
    """Return the thread count, by address, of each worker that has one of ``statuses``.

    ``client.nthreads()`` also lists paused and retiring workers, which ``client.scatter`` rejects.
    """
    workers = client.scheduler_info(n_workers=-1)["workers"]
    return {address: worker["nthreads"] for address, worker in sorted(workers.items()) if worker["status"] in statuses}


def scatter_to_worker(client: Client, content: object, address: str) -> Future:
    """Send ``content`` to one worker and return its future. Raise ``WorkerLostError`` if it is not running."""
    try:
        direct, timeout = is_direct_to_workers(client), SCATTER_TIMEOUT_SECONDS
        return client.scatter([content], workers=[address], hash=False, direct=direct, timeout=timeout)[0]
    except (OSError, CancelledError, KeyError) as error:
        raise WorkerLostError(address) from error


def is_direct_to_workers(client: Client) -> bool:
    """Return whether data may bypass the scheduler, which it does unless the client forbids it."""
    return client.direct_to_workers is not False
