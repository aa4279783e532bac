"""Benchmark of Gibbs samplers: the time per sweep, and the perplexity after equal numbers of sweeps."""

import statistics
import time

from scipy import sparse

from benchmarks.harness import corpora, tables
from benchmarks.harness.corpora import TrainTestSplit
from benchmarks.harness.rankers import SEED
from benchmarks.harness.targets import BenchmarkResult, Target
from benchmarks.harness.topic_fits import ALPHA, ETA, N_THREADS, TOPICWEAVE, UNTIMED_SWEEPS, GibbsResult
from benchmarks.peers import mallet, tomotopy
from topicweave import LDA
from topicweave.measures.perplexity import table_perplexity
from topicweave.utils.messages import progress_listener

PEER_SAMPLERS = {tomotopy.PEER: tomotopy.run_gibbs, mallet.PEER: mallet.run_gibbs}
PEERS = tuple(PEER_SAMPLERS)

CORPORA = {"ap": corpora.load_ap, "newsgroups": corpora.load_newsgroups}
SWEEPS_BY_TOPICS = {20: 100, 100: 100, 1000: 50}
# A topicweave run can take under half a second, which is too short for a single timing.
N_TOPICWEAVE_REPEATS = 3


def run_benchmark(quick: bool) -> BenchmarkResult:
    samplers = {TOPICWEAVE: run_gibbs} | {peer.name: sample for peer, sample in PEER_SAMPLERS.items() if peer.version}
    rows, targets = [], []
    for name in ["ap"] if quick else CORPORA:
        train, test = TrainTestSplit.from_counts(CORPORA[name]())
        for n_topics, full_sweeps in SWEEPS_BY_TOPICS.items():
            job, sweeps = f"{name}, K = {n_topics:,}", 2 * UNTIMED_SWEEPS if quick else full_sweeps
            nanoseconds, perplexities = {}, {}
            for system, sample in samplers.items():
                runs = [
                    sample(train, n_topics, sweeps) for _ in range(N_TOPICWEAVE_REPEATS if system == TOPICWEAVE else 1)
                ]
                topic_words, seconds = (runs[0].topic_words, statistics.median(run.sweep_seconds for run in runs))
                nanoseconds[system] = 1e9 * seconds / train.sum()
                perplexities[system] = table_perplexity(topic_words, test)
            cells = (f"{nanoseconds[system]:.1f} / {perplexities[system]:,.0f}" for system in samplers)
            rows.append([job, str(sweeps), *cells])
            targets += _build_targets(job, nanoseconds, perplexities)
    return BenchmarkResult([tables.format_table(["Corpus", "Sweeps", *samplers], rows)], targets)


def run_gibbs(counts: sparse.csr_array, n_topics: int, sweeps: int) -> GibbsResult:
    """Sample as the peers do: from a random initialization, and without averaging over sweeps."""
    model = LDA(
        n_topics,
        method="gibbs",
        init="random",
        max_iter=sweeps,
        burn_in=sweeps - 1,
        doc_topic_prior=ALPHA,
        topic_word_prior=ETA,
        random_state=SEED,
        n_jobs=N_THREADS,
    )
    finish_times: dict[int, float] = {}
    listener_token = progress_listener.set(lambda task, done, total: finish_times.update({done: time.perf_counter()}))
    try:
        model.fit(counts)
    finally:
        progress_listener.reset(listener_token)
    return GibbsResult.from_sweep_times(model.components_, finish_times)


def _build_targets(job: str, times: dict[str, float], perplexities: dict[str, float]) -> list[Target]:
    speedup = perplexity_ratio = None
    if all(peer.version for peer in PEERS):
        speedup = min(times[peer.name] for peer in PEERS) / times[TOPICWEAVE]
        perplexity_ratio = perplexities[TOPICWEAVE] / min(perplexities[peer.name] for peer in PEERS)
    return [
        Target(f"{job}: speedup over the faster peer", speedup, "at least", 2, "{:.2f}×"),
        Target(f"{job}: perplexity relative to the better peer", perplexity_ratio, "at most", 1.01, "{:.3f}"),
    ]
