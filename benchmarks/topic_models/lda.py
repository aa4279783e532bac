"""Benchmark of the default LDA against the peers with the best perplexity, and of its memory at large K."""

import statistics
from collections.abc import Callable
from functools import partial

from scipy import sparse

from benchmarks.harness import corpora, tables
from benchmarks.harness.corpora import TrainTestSplit
from benchmarks.harness.targets import BenchmarkResult, Target
from benchmarks.harness.topic_fits import (
    N_THREADS,
    TOPICWEAVE,
    FittedTopicModel,
    compile_kernels,
    fit_estimator,
    measure_fit_process,
)
from benchmarks.peers import Peer, tomotopy, topica
from topicweave import LDA
from topicweave.measures.perplexity import table_perplexity

PEER_FITS: dict[str, tuple[Peer, Callable[[sparse.csr_array, int], FittedTopicModel]]] = {
    "topica CVB0": (topica.PEER, partial(topica.fit_lda, sweeps=100, sampler="cvb0")),
    "tomotopy": (tomotopy.PEER, partial(tomotopy.fit_lda, sweeps=1000)),
}
PEERS = tuple(peer for peer, _ in PEER_FITS.values())

CASES = {"ap": (corpora.load_ap, 50), "newsgroups": (corpora.load_newsgroups, 100)}
N_SEEDS, LARGE_TOPIC_COUNT = 3, 1000


def run_benchmark(quick: bool) -> BenchmarkResult:
    rows, targets = [], []
    for name in ["ap"] if quick else CASES:
        load, n_topics = CASES[name]
        job = f"{name}, K = {n_topics}"
        perplexities, seconds = _compare_systems(TrainTestSplit.from_counts(load()), n_topics, 1 if quick else N_SEEDS)
        rows += [
            [job, system, f"{perplexities[system]:,.0f}", tables.format_seconds(seconds[system])] for system in seconds
        ]
        targets += _build_targets(job, perplexities, seconds)
    blocks = [tables.format_grouped_table(["Corpus", "System", "Perplexity", "Seconds"], rows)]
    if not quick:
        job = f"newsgroups, K = {LARGE_TOPIC_COUNT:,}"
        usage = measure_fit_process(LDA(LARGE_TOPIC_COUNT, random_state=0, n_jobs=N_THREADS), corpora.load_newsgroups())
        costs = f"{tables.format_seconds(usage.seconds)} seconds and {usage.peak_bytes / 1e9:.2f} GB"
        blocks.append(f"A process that loads and fits all of {job} takes {costs}.")
        targets.append(Target(f"{job}: peak memory", usage.peak_bytes / 1e9, "under", 2, "{:.2f} GB"))
    return BenchmarkResult(blocks, targets)


def _compare_systems(split: TrainTestSplit, n_topics: int, n_seeds: int) -> tuple[dict[str, float], dict[str, float]]:
    """Return each system's median perplexity and median fit time."""
    train, test = split
    models = [LDA(n_topics, random_state=seed, n_jobs=N_THREADS) for seed in range(n_seeds)]
    compile_kernels(models[0], train)
    fits = {TOPICWEAVE: [fit_estimator(model, train) for model in models]}
    fits |= {system: [fit(train, n_topics)] for system, (peer, fit) in PEER_FITS.items() if peer.version}
    perplexities, seconds = {}, {}
    for system, runs in fits.items():
        perplexities[system] = statistics.median(table_perplexity(run.topic_words, test) for run in runs)
        seconds[system] = statistics.median(run.seconds for run in runs)
    return perplexities, seconds


def _build_targets(job: str, perplexities: dict[str, float], seconds: dict[str, float]) -> list[Target]:
    perplexity_ratio = None
    if all(peer.version for peer in PEERS):
        perplexity_ratio = perplexities[TOPICWEAVE] / min(perplexities[system] for system in PEER_FITS)
    targets = [Target(f"{job}: perplexity relative to the better peer", perplexity_ratio, "at most", 1.01, "{:.3f}")]
    for system in PEER_FITS:
        speedup = seconds[system] / seconds[TOPICWEAVE] if system in seconds else None
        targets.append(Target(f"{job}: speedup over {system}", speedup, "at least", 10, "{:.1f}×"))
    return targets
