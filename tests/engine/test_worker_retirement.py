"""Retiring a Dask worker, on a cluster on the loopback interface."""

import asyncio
import time

import pytest
from polars.testing import assert_frame_equal
from support.fitting import assert_same_model, fit_on_network, register_sweep_callback

import topicweave as tw
from topicweave.engine.executors.cluster import get_thread_counts
from topicweave.utils.messages import progress_listener

pytestmark = pytest.mark.usefixtures("small_blocks")

FIT_PARAMETERS = {"max_iter": 5, "tol": 0, "random_state": 0}


@pytest.fixture
def client(threaded_client):
    """The module's cluster with two running workers. Afterwards, the retiring or retired worker is replaced."""
    cluster = threaded_client.cluster
    yield threaded_client
    stopped = [name for name, worker in cluster.workers.items() if worker.status.name != "running"]
    cluster.sync(cluster.scale_down, stopped, callback_timeout=60)
    cluster.scale(2)
    cluster.sync(cluster._correct_state, callback_timeout=60)
    threaded_client.wait_for_workers(2, 60)


def mark_worker_retiring(client):
    """Give a worker the status that it has for as long as ``retire_workers`` is moving its data."""
    address = min(client.nthreads())

    def set_status(dask_scheduler):
        dask_scheduler.handle_worker_status_change("closing_gracefully", address, "test")
        message = {"op": "worker-status-change", "status": "closing_gracefully", "stimulus_id": "test"}
        dask_scheduler.stream_comms[address].send(message)

    client.run_on_scheduler(set_status)


def start_retirement(client):
    """Start ``retire_workers`` for one worker, and return its future as soon as that worker has stopped running.

    When the retirement finishes depends on Dask's memory manager, so the tests do not wait for it.
    """
    coroutine = client.cluster.scheduler.retire_workers([min(client.nthreads())], close_workers=True)
    retirement = asyncio.run_coroutine_threadsafe(coroutine, client.cluster.loop.asyncio_loop)
    deadline = time.monotonic() + 30
    while len(get_thread_counts(client, "running")) > 1:
        assert time.monotonic() < deadline, "The worker did not start retiring."
        time.sleep(0.01)
    return retirement


@pytest.mark.parametrize("sweep", [0, 2])
def test_fit_continues_without_a_retiring_worker(client, planted, sweep):
    model = tw.LDA(5, **FIT_PARAMETERS)
    if sweep == 0:
        mark_worker_retiring(client)
    with register_sweep_callback(lambda sweep_count: sweep_count == sweep and mark_worker_retiring(client)):
        actual = fit_on_network(model, planted.corpus, None, scheduler=client)
    assert_same_model(actual, fit_on_network(model, planted.corpus, None))


@pytest.mark.parametrize("trigger", ["Sending the documents", "scatter"])
def test_evaluation_continues_without_a_retiring_worker(client, planted, monkeypatch, trigger):
    arguments, scatter = (planted.corpus[:100], None, tw.LDA(2, **FIT_PARAMETERS)), client.scatter

    def retire_on_trigger(event, *progress):
        if event == trigger:
            mark_worker_retiring(client)

    def scatter_after_trigger(*arguments, **options):
        retire_on_trigger("scatter")
        return scatter(*arguments, **options)

    monkeypatch.setattr(client, "scatter", scatter_after_trigger)
    with progress_listener.set(retire_on_trigger):
        actual = tw.evaluate(*arguments, folds=2, measures="perplexity", scheduler=client)
    assert_frame_equal(actual.folds, tw.evaluate(*arguments, folds=2, measures="perplexity").folds)


def test_fit_continues_during_retire_workers(client, planted, caplog):
    model, retirements = tw.LDA(5, **FIT_PARAMETERS), []

    def retire_worker(sweep_count):
        if sweep_count == 2 and not retirements:
            retirements.append(start_retirement(client))

    with register_sweep_callback(retire_worker):
        actual = fit_on_network(model, planted.corpus, None, scheduler=client)
    assert len(retirements) == 1
    assert "A Dask worker was lost" in caplog.text
    assert_same_model(actual, fit_on_network(model, planted.corpus, None))


def test_evaluation_continues_during_retire_workers(client, planted):
    arguments, retirements = (planted.corpus[:100], None, tw.LDA(2, **FIT_PARAMETERS)), []

    def retire_worker(task, *progress):
        if task == "Fitting and scoring" and not retirements:
            retirements.append(start_retirement(client))

    with progress_listener.set(retire_worker):
        actual = tw.evaluate(*arguments, folds=2, measures="perplexity", scheduler=client)
    assert len(retirements) == 1
    assert_frame_equal(actual.folds, tw.evaluate(*arguments, folds=2, measures="perplexity").folds)
