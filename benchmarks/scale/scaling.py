"""Benchmark of stochastic RTM on planted networks of up to a million documents, on threads and on Dask workers.

Each fit runs in a subprocess: ``python -m benchmarks.scale.scaling DIRECTORY [SCHEDULER [PID_TO_KILL]]``.
"""

import json
import logging
import os
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from scipy import sparse
lazy from distributed import Client, LocalCluster
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import EngFormatter, LogLocator

from benchmarks.harness import tables
from benchmarks.harness.targets import BenchmarkResult, Target, format_measurement_table
from benchmarks.harness.timing import measure_process
from benchmarks.harness.topic_fits import N_THREADS
from benchmarks.peers import Peer
from topicweave import RTM, Corpus, Links
from topicweave.corpus.disk_counts import DiskCounts
from topicweave.datasets import make_planted_network
from topicweave.datasets.synthetic import PlantedNetwork
from topicweave.utils.messages import progress_listener
lazy from topicweave.visualization.plots.figures import COLOURS

DASK = Peer.from_package("distributed")
PEERS = (DASK,)
PLOT_FILENAME = "scaling.png"
N_TOPICS, BATCH_SIZE = 100, 32_768
# A planted topic that is missed, or merged with another, has a total variation distance of 0.4 or more.
MAX_RECOVERED_TOPIC_ERROR = 0.25
ESTIMATED_DOCUMENTS = 100_000_000
WORKER_TIMEOUT = 60  # seconds


class NetworkSize(NamedTuple):
    """The number of documents, the tokens per document and the number of links."""

    documents: int
    length: int
    links: int


class RunResult(NamedTuple):
    """Measurements of one fit. ``sweep_traffic`` is in bytes, and ``worst_error`` a total variation distance."""

    seconds: float
    sweeps: int
    sweep_seconds: float
    sweep_traffic: float
    worst_error: float
    peak_bytes: float
    topics: np.ndarray

    def format_cells(self) -> list[str]:
        times = map(tables.format_seconds, (self.seconds, self.sweep_seconds))
        return [str(self.sweeps), *times, f"{self.peak_bytes / 1e9:.2f}", f"{self.worst_error:.2f}"]


def run_benchmark(quick: bool) -> BenchmarkResult:
    n_documents = 20_000 if quick else 100_000
    base, largest = (
        NetworkSize(n_documents, 100, 10 * n_documents),
        NetworkSize(10 * n_documents, 100, 100 * n_documents),
    )
    series = {
        "documents": [base, NetworkSize(3 * n_documents, 100, 30 * n_documents), largest],
        "links": [
            base,
            NetworkSize(n_documents, 100, 30 * n_documents),
            NetworkSize(n_documents, 100, 100 * n_documents),
        ],
        "length": [
            base,
            NetworkSize(n_documents, 300, 10 * n_documents),
            NetworkSize(n_documents, 1000, 10 * n_documents),
        ],
    }
    runs: dict[NetworkSize, RunResult] = {}
    with tempfile.TemporaryDirectory() as scratch:
        directories = {size: Path(scratch, "-".join(map(str, size))) for sizes in series.values() for size in sizes}
        for size, directory in directories.items():
            _write_planted_network(size, directory)
            if not runs:
                _fit_in_subprocess(directory)  # Compiles the kernels.
            runs[size] = _fit_in_subprocess(directory)
        remote, after_kill, worker_bytes = (
            _benchmark_cluster(directories[largest], directories[base]) if DASK.version else (None, None, 0)
        )
    rows = [[*_format_size_cells(size), f"{N_THREADS} threads", *run.format_cells()] for size, run in runs.items()]
    if remote:
        rows.append([*_format_size_cells(largest), f"{N_THREADS} Dask workers", *remote.format_cells()])
    header = [
        "Documents",
        "Tokens",
        "Links",
        "Executor",
        "Sweeps",
        "Seconds",
        "Seconds per sweep",
        "Peak GB",
        "Worst topic",
    ]
    local, base_run = runs[largest], runs[base]
    growth = {axis: runs[sizes[-1]].seconds / base_run.seconds for axis, sizes in series.items()}
    memory_growth = runs[series["length"][-1]].peak_bytes / base_run.peak_bytes
    name = f"{largest.documents:,} documents"
    targets = [
        Target(f"{name}: seconds", local.seconds, "under", 120, "{:.0f}"),
        Target(f"{name}: peak memory", local.peak_bytes / 1e9, "under", 3, "{:.2f} GB"),
        Target(f"{name}: distance of the worst topic", local.worst_error, "under", MAX_RECOVERED_TOPIC_ERROR),
        Target("Time for ten times the documents and links", growth["documents"], "at most", 12, "{:.1f}×"),
        Target("Time for ten times the links", growth["links"], "at most", 12, "{:.1f}×"),
        Target("Memory for ten times the tokens", memory_growth, "at most", 1.2, "{:.2f}×"),
        Target("Dask: time relative to threads", remote and remote.seconds / local.seconds, "at most", 1.5, "{:.2f}×"),
    ]
    differences = [
        Target(f"{run_name}: largest difference from threads", difference, "at most", 1e-6, "{:.0e}")
        for run_name, difference in (
            ("Dask", _compute_max_difference(remote, local)),
            ("Dask with a worker killed", _compute_max_difference(after_kill, base_run)),
        )
    ]
    blocks = [
        tables.format_table(header, rows),
        f"![Seconds and peak memory against documents, links and tokens]({PLOT_FILENAME})",
        format_measurement_table(differences),
        *(_extrapolate_costs(largest, local, remote, worker_bytes) if remote else []),
    ]
    return BenchmarkResult(blocks, targets + differences, {PLOT_FILENAME: _plot_scaling(series, runs)})


def _format_size_cells(size: NetworkSize) -> list[str]:
    return [f"{size.documents:,}", f"{size.documents * size.length:,}", f"{size.links:,}"]


def _compute_max_difference(run: RunResult | None, reference: RunResult) -> float | None:
    return run and float(np.abs(run.topics - reference.topics).max())


def _write_planted_network(size: NetworkSize, directory: Path) -> None:
    planted = make_planted_network(
        size.documents, n_topics=N_TOPICS, length=size.length, n_links=size.links, folder=directory, random_state=0
    )
    sparse.save_npz(directory / "links.npz", planted.links.directed, compressed=False)
    np.save(directory / "planted.npy", planted.topics)


def _fit_in_subprocess(directory: Path, *cluster: str) -> RunResult:
    usage = measure_process([sys.executable, "-m", __name__, directory, *cluster], tables.REPOSITORY_ROOT)
    topics = np.load(directory / "fitted.npy")
    # topic_errors reads only the planted topics, so the corpus and links need not be loaded.
    planted = PlantedNetwork(None, None, np.load(directory / "planted.npy"), None)  # type: ignore[arg-type]
    worst_error = planted.topic_errors(topics).max()
    seconds, sweeps, sweep_seconds, sweep_traffic = json.loads((directory / "fit.json").read_text())
    result = RunResult(seconds, sweeps, sweep_seconds, sweep_traffic, worst_error, usage.peak_bytes, topics)
    print(directory.name, *cluster, *result.format_cells(), file=sys.stderr)
    return result


def _benchmark_cluster(large_directory: Path, small_directory: Path) -> tuple[RunResult, RunResult, float]:
    """Return the large fit on Dask, the small fit with a worker killed, and the workers' peak memory in bytes."""

    cluster_options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    scheduler_options = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=N_THREADS, threads_per_worker=1, **cluster_options, **scheduler_options) as cluster,
        Client(cluster) as client,
    ):
        address = cluster.scheduler_address
        after_kill = _fit_in_subprocess(small_directory, address, str(min(client.run(os.getpid).values())))
        client.wait_for_workers(N_THREADS, timeout=WORKER_TIMEOUT)  # The nanny restarts the killed worker.
        remote = _fit_in_subprocess(large_directory, address)
    return remote, after_kill, json.loads((large_directory / "workers.json").read_text())


def _extrapolate_costs(size: NetworkSize, local: RunResult, remote: RunResult, worker_bytes: float) -> list[str]:
    """Scale the per-document costs linearly to ``ESTIMATED_DOCUMENTS``."""
    n_documents = size.documents
    costs = {
        "Memory of a fit on one machine": local.peak_bytes / n_documents,
        "Memory of the client of a cluster": remote.peak_bytes / n_documents,
        "Memory of all workers together": worker_bytes / n_documents,
        "Counts on disk, on the client and again across workers": 8 * size.length,
        "Network traffic per sweep": remote.sweep_traffic / n_documents,
    }
    rows = [
        [name, f"{n_bytes:,.0f} bytes", f"{n_bytes * ESTIMATED_DOCUMENTS / 1e9:,.0f} GB"]
        for name, n_bytes in costs.items()
    ]
    seconds = N_THREADS * local.sweep_seconds / n_documents
    rows.append(
        ["A sweep, on one core", f"{seconds * 1e6:.1f} µs", f"{seconds * ESTIMATED_DOCUMENTS / 60:.0f} minutes"]
    )
    header = ["Cost", "Measured per document", f"Estimated, for {ESTIMATED_DOCUMENTS:,}"]
    return ["### An estimate for 100 million documents", tables.format_table(header, rows)]


def _plot_scaling(series: dict[str, list[NetworkSize]], runs: dict[NetworkSize, RunResult]) -> Figure:

    titles = {"documents": "Documents, with ten links each", "links": "Links", "length": "Tokens in a document"}
    figure = Figure((10, 5.5), dpi=110, layout="constrained")
    for (time_axes, memory_axes), (axis, sizes) in zip(
        figure.subplots(2, 3, sharex="col", sharey="row").T, series.items(), strict=True
    ):
        values, seconds = (np.array([getattr(size, axis) for size in sizes]), [runs[size].seconds for size in sizes])
        time_axes.loglog(values, seconds, "o-", color=COLOURS[0], label="measured")
        time_axes.loglog(values, seconds[0] * values / values[0], ":", color="grey", label="in proportion")
        time_axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        time_axes.yaxis.set_major_formatter("{x:g}")
        time_axes.minorticks_off()
        memory_axes.plot(values, [runs[size].peak_bytes / 1e9 for size in sizes], "o-", color=COLOURS[1])
        memory_axes.set_xticks(values, list(map(EngFormatter(sep=""), values)))
        memory_axes.set(xlabel=titles[axis], ylim=(0, 3))
        memory_axes.minorticks_off()
    figure.axes[0].set_ylabel("Seconds to fit")
    figure.axes[0].legend(frameon=False)
    figure.axes[3].set_ylabel("Peak memory, GB")
    return figure


def _fit_from_directory(directory: Path, scheduler: str | None = None, pid_to_kill: str | None = None) -> None:
    """Fit the network in ``directory`` and write the results there. Worker ``pid_to_kill`` is killed in sweep 2."""
    sweep_records: list[tuple[float, int]] = []
    worker_bytes = []

    def record_sweep(task: str, done: int, total: int | None) -> None:
        nonlocal pid_to_kill
        if task == "Fitting":
            traffic = min(psutil.net_io_counters(pernic=True).items(), key=lambda item: item[0][:2] != "lo")[1]
            sweep_records.append((time.perf_counter(), traffic.bytes_sent))
            worker_bytes.append(sum(worker.memory_info().rss for worker in workers))
            if pid_to_kill and done == 2:
                os.kill(int(pid_to_kill), signal.SIGKILL)
                pid_to_kill = None

    workers: list[psutil.Process] = []
    if scheduler and not pid_to_kill:
        with Client(scheduler) as client:
            workers = list(map(psutil.Process, client.run(os.getpid).values()))
    progress_listener.set(record_sweep)
    started = time.perf_counter()
    corpus, links = (
        Corpus.from_counts(DiskCounts.open(directory)),
        Links.from_matrix(sparse.load_npz(directory / "links.npz")),
    )
    model = RTM(N_TOPICS, batch_size=BATCH_SIZE, random_state=0, n_jobs=N_THREADS, scheduler=scheduler)
    model.fit(corpus, links=links)
    measurements = [time.perf_counter() - started, model.n_iter_, *np.median(np.diff(sweep_records, axis=0), axis=0)]
    np.save(directory / "fitted.npy", model.components_)
    (directory / "fit.json").write_text(json.dumps(measurements))
    (directory / "workers.json").write_text(json.dumps(max(worker_bytes)))


if __name__ == "__main__":
    _fit_from_directory(Path(sys.argv[1]), *sys.argv[2:])
