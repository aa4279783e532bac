"""Fitting on Dask worker processes, on the loopback interface."""

import os
import pickle
import signal
import socket
import sys

import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone
from support.fitting import assert_same_model, fit_on_network, register_sweep_callback

import topicweave as tw
from topicweave.corpus.disk_counts import DiskCounts
from topicweave.engine.executors import cluster
from topicweave.utils.messages import InputError, progress_listener

dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
pytestmark = pytest.mark.usefixtures("small_blocks")

FIT_PARAMETERS = {"max_iter": 5, "tol": 0, "random_state": 0}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        "local_directory": str(tmp_path_factory.mktemp("dask")),
    }
    with (
        # On a busy machine, a killed worker can take longer to restart than the cluster waits by default.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "300s"}),
        # Dask retries a connection to a killed worker until this timeout, which is 30 seconds by default.
        dask.config.set({"distributed.comm.timeouts.connect": "8s"}),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as workers,
        distributed.Client(workers, set_as_default=False) as client,
    ):
        yield client


def test_cluster_fit_equals_local_fit(client, planted):
    on_disk = tw.Corpus.from_counts(DiskCounts.write([planted.corpus.counts]))
    for model, corpus, scheduler in [
        (tw.RTM(5, **FIT_PARAMETERS), planted.corpus, client),
        (tw.RTM(5, batch_size=600, **FIT_PARAMETERS), on_disk, client.scheduler.address),
        (tw.RTM(5, method="gibbs", link_term="published", **FIT_PARAMETERS), planted.corpus, client),
    ]:
        remote = fit_on_network(model, corpus, planted.links, scheduler=scheduler)
        assert_same_model(remote, fit_on_network(model, corpus, planted.links))


def test_blocks_are_sent_once_without_the_corpus(client, planted, monkeypatch):
    payload_sizes, scatter = [], client.scatter

    def scatter_and_record(payloads, **options):
        payload_sizes.append(sys.getsizeof(payloads[0]))
        return scatter(payloads, **options)

    monkeypatch.setattr(client, "scatter", scatter_and_record)
    totals = []
    with register_sweep_callback(lambda _: totals.append(sum(payload_sizes))):
        fit_on_network(tw.LDA(5, **FIT_PARAMETERS), planted.corpus, None, scheduler=client)
    count_bytes, table_bytes = 8 * planted.corpus.counts.nnz, 4 * 16 * 300
    assert count_bytes < totals[0] < 1.6 * count_bytes
    assert totals[-1] - totals[-2] < 2 * 4 * table_bytes < count_bytes


def test_client_is_shared_by_clones_and_not_saved(client, planted, tmp_path):
    model = tw.LinkRecommender(tw.RTM(5, scheduler=client, **FIT_PARAMETERS))
    assert clone(model).topic_model.scheduler is client
    assert pickle.loads(pickle.dumps(model)).topic_model.scheduler == client.scheduler.address
    model.fit(planted.corpus[:300], links=planted.links[:300]).save(tmp_path / "model")
    assert b"127.0.0.1" not in (tmp_path / "model").read_bytes()
    assert tw.load(tmp_path / "model").topic_model.scheduler is None


def test_cluster_tuning_equals_local_tuning(client, planted, monkeypatch):
    arguments = planted.corpus[:300], planted.links[:300], tw.RTM(**FIT_PARAMETERS), {"n_components": [2, 5]}
    local = tw.tune(*arguments, folds=2, measures="link_rank")
    monkeypatch.setattr(tw.RTM, "_fit_model", None)  # Any fit in this process would fail.
    assert_frame_equal(tw.tune(*arguments, folds=2, measures="link_rank", scheduler=client).folds, local.folds)


def test_cross_validation_recovers_from_losing_all_workers(client, planted, caplog):
    arguments = planted.corpus[:100], None, tw.LDA(2, **FIT_PARAMETERS)
    worker_pids = list(client.run(os.getpid).values())

    def kill_workers(task, done, total):
        while task == "Fitting and scoring" and worker_pids:
            os.kill(worker_pids.pop(), signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)

    with progress_listener.set(kill_workers):
        remote = tw.evaluate(*arguments, folds=2, measures="perplexity", scheduler=client)
    assert "A Dask worker was lost" in caplog.text
    assert_frame_equal(remote.folds, tw.evaluate(*arguments, folds=2, measures="perplexity").folds)
    client.wait_for_workers(2, 60)


def test_fit_recovers_from_worker_loss(client, planted, checkpoint_path, caplog):
    model, worker_pids, sweeps_run = tw.RTM(5, **FIT_PARAMETERS), list(client.run(os.getpid).values())[:1], []

    def kill_workers(sweeps):
        sweeps_run.append(sweeps)
        if sweeps == 4 and worker_pids:
            os.kill(worker_pids.pop(), signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)

    with register_sweep_callback(kill_workers):
        remote = fit_on_network(model, *planted[:2], scheduler=client, checkpoint=checkpoint_path)
    assert "A Dask worker was lost" in caplog.text
    assert sweeps_run == [1, 2, 3, 4, 5]
    assert_same_model(remote, fit_on_network(model, *planted[:2]))


def test_rejects_worker_with_another_version(client, planted, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "99.0")
    with pytest.raises(InputError, match=rf"has topicweave {tw.__version__}\. Install version 99\.0"):
        tw.LDA(2, scheduler=client).fit(planted.corpus[:50])


def test_rejects_invalid_scheduler(planted, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            tw.LDA(scheduler=f"tcp://127.0.0.1:{unused_socket.getsockname()[1]}").fit(planted.corpus)
    with pytest.raises(InputError, match="must be an address"):
        tw.LDA(scheduler=8786).fit(planted.corpus)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"\.\[dask\]"):
        tw.LDA(scheduler="any").fit(planted.corpus)
