"""Benchmark of DynamicCTM against the static CTM and tomotopy's DTModel, and of its scaling."""

import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from benchmarks.harness import corpora, tables
from benchmarks.harness.corpora import TrainTestSplit
from benchmarks.harness.targets import BenchmarkResult, Target, format_measurement_table
from benchmarks.harness.timing import PROGRAM, measure_call, measure_process
from benchmarks.harness.topic_fits import N_THREADS, compile_kernels
from benchmarks.peers import tomotopy
from topicweave import CTM, DynamicCTM
from topicweave.measures.perplexity import split_tokens, table_perplexity
from topicweave.utils.array_types import Float64Array

PEERS = (tomotopy.PEER,)
N_TOPICS, PEER_SWEEPS, SCALING_SWEEPS = 20, 200, 20
DT_MODEL, TOPICWEAVE, STATIC = "tomotopy DTModel", "DynamicCTM", "CTM"


def run_benchmark(quick: bool) -> BenchmarkResult:
    corpus = corpora.load_sotu_paragraphs()
    years = corpus.metadata["year"].cast(int).to_numpy()
    (train, test), (train_years, test_years) = (
        TrainTestSplit.from_counts(corpus.counts),
        (years[rows] for rows in TrainTestSplit.split_rows(corpus.counts)),
    )
    first_decade = years.min() // 10
    dynamic = DynamicCTM(N_TOPICS, slices="decade", random_state=0, n_jobs=N_THREADS)
    static = CTM(N_TOPICS, random_state=0, n_jobs=N_THREADS)
    compile_kernels(dynamic, train)
    seconds = {
        TOPICWEAVE: measure_call(lambda: dynamic.fit(train, times=train_years))[1],
        STATIC: measure_call(lambda: static.fit(train))[1],
    }
    topics = {
        TOPICWEAVE: [dynamic.at(time).components_ for time in dynamic.slices_["time"]],
        STATIC: [static.components_] * len(dynamic.slices_),
    }
    if tomotopy.PEER.version and not quick:
        topics[DT_MODEL], seconds[DT_MODEL] = tomotopy.fit_dynamic_model(
            train, train_years // 10 - first_decade, N_TOPICS, PEER_SWEEPS
        )
    perplexities = {
        system: _compute_slice_perplexity(slice_topics, test, test_years // 10 - first_decade)
        for system, slice_topics in topics.items()
    }
    rows = [[system, f"{perplexities[system]:,.0f}", tables.format_seconds(seconds[system])] for system in perplexities]
    perplexity_ratio, speedup = (
        (perplexities[TOPICWEAVE] / perplexities[DT_MODEL], seconds[DT_MODEL] / seconds[TOPICWEAVE])
        if DT_MODEL in perplexities
        else (None, None)
    )
    scaling_table, scaling_targets = _benchmark_scaling(train, train_years)
    targets = [
        Target(
            "sotu: perplexity relative to CTM", perplexities[TOPICWEAVE] / perplexities[STATIC], "under", 1, "{:.3f}"
        ),
        Target("sotu: perplexity relative to DTModel", perplexity_ratio, "under", 1, "{:.3f}"),
        Target("sotu: speedup over DTModel", speedup, "at least", 3, "{:.1f}×"),
        *scaling_targets,
    ]
    blocks = [tables.format_table(["System", "Perplexity", "Seconds"], rows), scaling_table]
    if not quick:
        bills_targets = _benchmark_bills()
        blocks.append(format_measurement_table(bills_targets))
        targets += bills_targets
    return BenchmarkResult(blocks, targets)


def _compute_slice_perplexity(topics: list[Float64Array], counts: sparse.csr_array, slices: NDArray[np.intp]) -> float:
    """Return the perplexity when each document is scored with the topics of its time slice."""
    counts_by_slice = {slice_index: counts[slices == slice_index] for slice_index in np.unique(slices)}
    log_perplexities = [
        np.log(table_perplexity(topics[slice_index], slice_counts))
        for slice_index, slice_counts in counts_by_slice.items()
    ]
    return float(
        np.exp(
            np.average(
                log_perplexities,
                weights=[split_tokens(slice_counts)[1].sum() for slice_counts in counts_by_slice.values()],
            )
        )
    )


def _benchmark_scaling(counts: sparse.csr_array, years: NDArray[np.intp]) -> tuple[str, list[Target]]:
    """Time fits on replicated documents and on different numbers of slices."""
    seconds = {}
    for n_copies, n_slices in ((1, 20), (2, 20), (8, 20), (1, 10), (1, 40), (1, 80)):
        model = DynamicCTM(N_TOPICS, slices=n_slices, max_iter=SCALING_SWEEPS, tol=0, random_state=0, n_jobs=N_THREADS)
        repeated, times = sparse.vstack([counts] * n_copies), np.tile(years, n_copies)
        seconds[n_copies, n_slices] = measure_call(lambda: model.fit(repeated, times=times))[1]  # noqa: B023
    rows = [
        [f"{n_copies * len(years):,}", str(n), tables.format_seconds(fit_seconds)]
        for (n_copies, n), fit_seconds in seconds.items()
    ]
    return tables.format_table(["Documents", "Slices", "Seconds"], rows), [
        Target("Time for 8 times the documents", seconds[8, 20] / seconds[1, 20], "at most", 8, "{:.1f}×"),
        Target("Time for 8 times the slices", seconds[1, 80] / seconds[1, 10], "at most", 8, "{:.1f}×"),
    ]


def _benchmark_bills() -> list[Target]:
    options = "--text text --model dynamic-ctm --time date --slices year --topics 50 --out bills.tw"
    command = [PROGRAM, "fit", corpora.get_data_path("bills/documents.parquet"), *options.split()]
    with tempfile.TemporaryDirectory() as directory:
        usage = measure_process(command, Path(directory))
    job = "bills by year, K = 50, the whole command"
    return [
        Target(f"{job}: time", usage.seconds, "under", 120, "{:.0f} s"),
        Target(f"{job}: peak memory", usage.peak_bytes / 1e9, "under", 3, "{:.2f} GB"),
    ]
