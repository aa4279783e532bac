"""Benchmark of the time to fit an RTM and to tokenize texts, relative to peers in the same run."""

from collections.abc import Callable
from typing import NamedTuple

from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.harness import corpora, rankers, tables
from benchmarks.harness.targets import BenchmarkResult, Target
from benchmarks.harness.timing import measure_call, measure_median_seconds
from benchmarks.peers import r_lda, topica
from topicweave import Tokenizer

PEERS = (r_lda.PEER, topica.PEER)

N_REPEATS = 5


class SpeedComparison(NamedTuple):
    """Timers for one job, and the target speedup of the first system over each of the others."""

    job: str
    systems: dict[str, Callable[[], float]]
    target_speedups: dict[str, float]


def run_benchmark(quick: bool) -> BenchmarkResult:
    n_repeats = 1 if quick else N_REPEATS
    rows, targets = [], []
    for prepare in (_prepare_cora_fit, _prepare_thread_scaling, _prepare_vectorization):
        job, timers, target_speedups = prepare()
        subject = next(iter(timers))
        timers[subject]()  # Compiles the kernels.
        medians = measure_median_seconds(timers, n_repeats)
        rows += [[job, system, tables.format_seconds(median)] for system, median in medians.items()]
        for system, target_speedup in target_speedups.items():
            speedup = medians[system] / medians[subject] if system in medians else None
            targets.append(Target(f"{job}: speedup over {system}", speedup, "at least", target_speedup, "{:.2f}×"))
    times = tables.format_grouped_table(["Job", "System", f"Seconds, median of {n_repeats}"], rows)
    return BenchmarkResult([times], targets)


def _prepare_cora_fit() -> SpeedComparison:
    cora = corpora.load_cora()
    timers = {"topicweave": lambda: rankers.fit_rtm(cora).fit_seconds}
    if r_lda.PEER.version:
        timers["R lda"] = lambda: r_lda.fit_rtm(cora).fit_seconds
    if topica.PEER.version:
        timers["topica"] = lambda: topica.fit_rtm(cora).fit_seconds
    return SpeedComparison("RTM on cora", timers, {"R lda": 25, "topica": 80})


def _prepare_thread_scaling() -> SpeedComparison:
    bills = corpora.load_bills()
    timers = {
        "two threads": lambda: rankers.fit_rtm(bills, n_jobs=2).fit_seconds,
        "one thread": lambda: rankers.fit_rtm(bills, n_jobs=1).fit_seconds,
    }
    return SpeedComparison("RTM on bills", timers, {"one thread": 1.7})


def _prepare_vectorization() -> SpeedComparison:
    # Both systems start from Python strings, so topicweave's time includes the conversion to Arrow.
    texts = corpora.load_bill_texts()
    peer = CountVectorizer(stop_words="english")
    timers = {
        "topicweave": lambda: measure_call(lambda: Tokenizer().fit(texts))[1],
        "CountVectorizer": lambda: measure_call(lambda: peer.fit_transform(texts))[1],
    }
    return SpeedComparison("Tokenizing bills", timers, {"CountVectorizer": 2})
