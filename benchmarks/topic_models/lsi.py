"""Benchmark of LSI against scikit-learn's and gensim's solvers, on the same tf-idf matrix."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.decomposition import TruncatedSVD

from benchmarks.harness import corpora, tables
from benchmarks.harness.targets import BenchmarkResult, Target
from benchmarks.harness.timing import measure_call, measure_median_seconds
from benchmarks.harness.topic_fits import TOPICWEAVE
from benchmarks.peers import gensim
from topicweave import LSI, read_corpus
from topicweave.models.lsi.model import apply_term_weighting, compute_global_weights

PEERS = (gensim.PEER,)

COMPONENT_COUNTS, N_REPEATS = {"ap": 50, "newsgroups": 100}, 3


def run_benchmark(quick: bool) -> BenchmarkResult:
    rows, targets = [], []
    for name, n_components in COMPONENT_COUNTS.items():
        job, counts = f"{name}, K = {n_components}", read_corpus(corpora.get_data_path(name)).counts
        seconds, sums_of_squares = compare_solvers(counts, n_components, 1 if quick else N_REPEATS)
        rows += [
            [job, system, tables.format_seconds(seconds[system]), f"{sums_of_squares[system]:,.1f}"]
            for system in seconds
        ]
        speedup = min(seconds[system] for system in seconds if system != TOPICWEAVE) / seconds[TOPICWEAVE]
        targets.append(Target(f"{job}: speedup over the fastest peer", speedup, "at least", 2, "{:.2f}×"))
    return BenchmarkResult(
        [tables.format_grouped_table(["Corpus", "System", "Seconds", "Sum of squares"], rows)], targets
    )


def compare_solvers(
    counts: sparse.csr_array, n_components: int, n_repeats: int
) -> tuple[dict[str, float], dict[str, float]]:
    """Return each solver's median fit time, and the sum of squares of the matrix projected on its components."""
    matrix32 = apply_term_weighting(counts, "tf-idf", compute_global_weights(counts, "tf-idf"))
    matrix64 = matrix32.astype(np.float64)

    def fit_components(model_class: type[BaseEstimator], matrix: sparse.csr_array) -> tuple[np.ndarray, float]:
        return measure_call(lambda: model_class(n_components, random_state=0).fit(matrix).components_)

    solvers: dict[str, Callable[[], tuple[np.ndarray, float]]] = {
        TOPICWEAVE: partial(fit_components, LSI, counts),
        "TruncatedSVD": partial(fit_components, TruncatedSVD, matrix64),
        "TruncatedSVD, float32": partial(fit_components, TruncatedSVD, matrix32),
    }
    if gensim.PEER.version:
        solvers["gensim LsiModel"] = partial(gensim.fit_lsi, matrix64, n_components)
    solvers[TOPICWEAVE]()  # Loads the kernel.
    components = {}

    def measure_solver(system: str) -> float:
        components[system], seconds = solvers[system]()
        return seconds

    medians = measure_median_seconds({system: partial(measure_solver, system) for system in solvers}, n_repeats)
    return medians, {system: np.square(matrix64 @ components[system].T).sum() for system in solvers}
