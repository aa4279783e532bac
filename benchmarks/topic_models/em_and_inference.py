"""Benchmark of mean-field LDA and pLSI against scikit-learn, and of inference on new documents against all peers."""

import statistics
from bisect import bisect_left
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.decomposition import NMF, LatentDirichletAllocation

from benchmarks.harness import corpora, tables
from benchmarks.harness.corpora import TrainTestSplit
from benchmarks.harness.rankers import SEED
from benchmarks.harness.targets import BenchmarkResult, Target
from benchmarks.harness.timing import measure_call
from benchmarks.harness.topic_fits import ALPHA, ETA, N_THREADS, TOPICWEAVE, FittedTopicModel, fit_estimator
from benchmarks.peers import gensim, tomotopy, topica
from topicweave import LDA, PLSI
from topicweave.measures.perplexity import (
    compute_perplexity,
    compute_token_probabilities,
    split_tokens,
    table_perplexity,
)
from topicweave.utils.array_types import Float64Array
from topicweave.utils.arrays import normalize_rows

# These fits are short, because the models are only used to time inference.
PEER_FITS = {
    tomotopy.PEER: partial(tomotopy.fit_lda, sweeps=200),
    topica.PEER: partial(topica.fit_lda, sweeps=200, sampler="sparse"),
    gensim.PEER: partial(gensim.fit_lda, passes=5),
}
PEERS = tuple(PEER_FITS)

# Each case is (loader, max_training_documents, n_topics). scikit-learn takes many minutes on all of newsgroups.
CASES = {"ap": (corpora.load_ap, None, 50), "newsgroups sample": (corpora.load_newsgroups, 3000, 100)}
QUICK_CASES = {"ap sample": (corpora.load_ap, 200, 10)}
SKLEARN, MAX_SWEEPS, N_REPEATS = "scikit-learn", 256, 3
N_SINGLE_DOCUMENTS, N_BATCH_DOCUMENTS = 100, 10_000
COMPARISON_HEADER = ["System", "Sweeps", "Seconds"]


class FitMeasurement(NamedTuple):
    """The sweep count, time and loss of a fit. The loss is a perplexity or a KL divergence."""

    sweeps: int
    seconds: float
    loss: float


class BenchmarkSection(NamedTuple):
    """The table rows and targets of one comparison on one corpus."""

    rows: list[list[str]]
    targets: list[Target]


def run_benchmark(quick: bool) -> BenchmarkResult:
    mean_field, plsi, inference = [], [], []
    for name, (load, max_training_documents, n_topics) in (QUICK_CASES if quick else CASES).items():
        job, split = f"{name}, K = {n_topics}", TrainTestSplit.from_counts(load(), max_training_documents)
        comparison, sklearn_lda = _benchmark_mean_field(job, split, n_topics)
        mean_field.append(comparison)
        plsi.append(_benchmark_plsi(job, split.train, n_topics))
        inference.append(_benchmark_inference(job, split, n_topics, sklearn_lda))
    times = ["One document, ms", f"{N_BATCH_DOCUMENTS:,} documents, s"]
    blocks = [
        tables.format_grouped_table([title, *header], (row for section in sections for row in section.rows))
        for title, header, sections in (
            ("Mean-field LDA", [*COMPARISON_HEADER, "Perplexity"], mean_field),
            ("pLSI", [*COMPARISON_HEADER, "Divergence"], plsi),
            ("New documents", ["System", *times, "Inferred perplexity", "Perplexity"], inference),
        )
    ]
    return BenchmarkResult(blocks, [target for section in mean_field + plsi + inference for target in section.targets])


def _benchmark_mean_field(job: str, split: TrainTestSplit, n_topics: int) -> tuple[BenchmarkSection, FittedTopicModel]:
    train, test = split
    common_settings: dict[str, Any] = {
        "doc_topic_prior": ALPHA,
        "topic_word_prior": ETA,
        "random_state": SEED,
        "n_jobs": N_THREADS,
    }
    peer = LatentDirichletAllocation(n_topics, learning_method="batch", max_iter=30, **common_settings)
    clone(peer).fit(train[:N_THREADS])  # Starts the worker processes before the timed fit.
    fitted = fit_estimator(peer, train)
    timed_peer = fitted._replace(infer=lambda new_counts: _measure_sklearn_inference(peer, new_counts))

    def compute_loss(model: BaseEstimator) -> float:
        return table_perplexity(model.components_, test)

    make_model = partial(LDA, n_topics, method="variational", **common_settings)
    peer_fit = FitMeasurement(peer.n_iter_, fitted.seconds, compute_loss(peer))
    return _compare_time_to_loss(
        "Mean-field LDA", job, train, make_model, compute_loss, peer_fit, target_speedup=10, loss_format="{:,.0f}"
    ), timed_peer


def _measure_sklearn_inference(
    peer: LatentDirichletAllocation, new_counts: sparse.csr_array
) -> tuple[Float64Array, float]:
    # Sending a single document to a worker process would take far longer than the inference.
    peer.set_params(n_jobs=min(N_THREADS, new_counts.shape[0]))
    return measure_call(lambda: peer.transform(new_counts))


def _benchmark_plsi(job: str, train: sparse.csr_array, n_topics: int) -> BenchmarkSection:
    peer = NMF(n_topics, beta_loss="kullback-leibler", solver="mu", random_state=SEED)
    weights, seconds = measure_call(lambda: peer.fit_transform(train))
    peer_fit = FitMeasurement(peer.n_iter_, seconds, _compute_kl_divergence(train, weights, peer.components_))

    def compute_loss(model: PLSI) -> float:
        return _compute_kl_divergence(train, model.document_topics_ * train.sum(axis=1)[:, None], model.components_)

    make_model = partial(PLSI, n_topics, tempering=1, random_state=SEED, n_jobs=N_THREADS)
    return _compare_time_to_loss(
        "pLSI", job, train, make_model, compute_loss, peer_fit, target_speedup=5, loss_format="{:.4f}"
    )


def _compute_kl_divergence(counts: sparse.csr_array, weights: Float64Array, components: Float64Array) -> float:
    """Return the generalized KL divergence per token between ``counts`` and ``weights @ components``."""
    weights, components, observed = (array.astype(np.float64) for array in (weights, components, counts.data))
    # scikit-learn's floor, without which one zero in its factors would make the divergence infinite.
    expected = np.maximum(compute_token_probabilities(weights, components, counts), np.finfo(np.float32).eps)
    excess_mass = weights.sum(axis=0) @ components.sum(axis=1) - observed.sum()
    return float((observed @ np.log(observed / expected) + excess_mass) / observed.sum())


def _compare_time_to_loss(
    method: str,
    job: str,
    train: sparse.csr_array,
    make_model: Callable[..., BaseEstimator],
    compute_loss: Callable[[BaseEstimator], float],
    peer_fit: FitMeasurement,
    target_speedup: float,
    loss_format: str,
) -> BenchmarkSection:
    """Time the shortest fit that reaches the peer's loss, from the default and from a random initialization."""
    fits = {SKLEARN: peer_fit}
    for system, initialization in {TOPICWEAVE: {}, f"{TOPICWEAVE}, random start": {"init": "random"}}.items():
        fits[system] = _find_shortest_fit(partial(make_model, **initialization), train, compute_loss, peer_fit.loss)
    rows, speedups = [], {}
    for system, fit in fits.items():
        speedups[system] = peer_fit.seconds / fit.seconds if fit.loss <= peer_fit.loss else 0
        sweeps = f"{fit.sweeps}" if speedups[system] else f"{fit.sweeps} (not reached)"
        rows.append([job, system, sweeps, tables.format_seconds(fit.seconds), loss_format.format(fit.loss)])
    name = f"{method}, {job}: speedup over {SKLEARN}"
    return BenchmarkSection(rows, [Target(name, speedups[TOPICWEAVE], "at least", target_speedup, "{:.1f}×")])


def _find_shortest_fit(
    make_model: Callable[..., BaseEstimator],
    train: sparse.csr_array,
    compute_loss: Callable[[BaseEstimator], float],
    target_loss: float,
) -> FitMeasurement:
    """Find the minimum sweep count that reaches ``target_loss`` by exponential search, and time that fit."""

    @cache
    def compute_loss_after(sweeps: int) -> float:
        return compute_loss(make_model(max_iter=sweeps, tol=0).fit(train))

    max_iter = 1
    while compute_loss_after(max_iter) > target_loss and max_iter < MAX_SWEEPS:
        max_iter *= 2
    if compute_loss_after(max_iter) <= target_loss:
        max_iter = bisect_left(
            range(max_iter), True, max_iter // 2 + 1, key=lambda n: compute_loss_after(n) <= target_loss
        )
    times = (fit_estimator(make_model(max_iter=max_iter, tol=0), train).seconds for _ in range(N_REPEATS))
    return FitMeasurement(max_iter, statistics.median(times), compute_loss_after(max_iter))


def _benchmark_inference(
    job: str, split: TrainTestSplit, n_topics: int, sklearn_lda: FittedTopicModel
) -> BenchmarkSection:
    train, test = split
    fits = {TOPICWEAVE: fit_estimator(LDA(n_topics, random_state=SEED, n_jobs=N_THREADS), train), SKLEARN: sklearn_lda}
    fits |= {peer.name: fit(train, n_topics) for peer, fit in PEER_FITS.items() if peer.version}
    observed_counts, scored_counts = split_tokens(test)
    batch_counts = test[np.resize(np.arange(test.shape[0]), N_BATCH_DOCUMENTS)]
    rows, single_seconds, batch_seconds = [], {}, {}
    for system, (topic_words, _, infer) in fits.items():
        inferred_perplexity = compute_perplexity(
            infer(observed_counts)[0], normalize_rows(topic_words), scored_counts
        )  # Also a warm-up.
        single_seconds[system] = statistics.median(infer(test[[row]])[1] for row in range(N_SINGLE_DOCUMENTS))
        batch_seconds[system] = infer(batch_counts)[1]
        times = map(tables.format_seconds, (1000 * single_seconds[system], batch_seconds[system]))
        rows.append([job, system, *times, f"{inferred_perplexity:,.0f}", f"{table_perplexity(topic_words, test):,.0f}"])
    targets = []
    for size, seconds in {"one document": single_seconds, f"{N_BATCH_DOCUMENTS:,} documents": batch_seconds}.items():
        fastest = min(time for system, time in seconds.items() if system != TOPICWEAVE)
        speedup = fastest / seconds[TOPICWEAVE] if all(peer.version for peer in PEERS) else None
        targets.append(Target(f"{job}, {size}: speedup over the fastest peer", speedup, "at least", 2, "{:.2f}×"))
    return BenchmarkSection(rows, targets)
