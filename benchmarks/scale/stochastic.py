"""Benchmark of stochastic LDA and RTM on the bills, against their batch fits and the peers' online LDA."""

from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import LatentDirichletAllocation

from benchmarks.harness import corpora, tables
from benchmarks.harness.corpora import LinkedCorpus
from benchmarks.harness.targets import BenchmarkResult, Target
from benchmarks.harness.timing import measure_call
from benchmarks.harness.topic_fits import ALPHA, ETA, N_THREADS, WARM_UP_DOCUMENTS, FittedTopicModel, fit_estimator
from benchmarks.peers import Peer, gensim
from topicweave import LDA, RTM
from topicweave.measures.links import link_measures, mean_measures
from topicweave.measures.perplexity import table_perplexity
from topicweave.model_selection.splitters.basic import split_random_folds
from topicweave.text.counts import to_count_matrix

SKLEARN = Peer.from_package("scikit-learn")
PEERS = (gensim.PEER,)
N_TOPICS, BATCH_SIZE, N_SEEDS = 20, 1024, 3
PEER_PASSES, SWEEP_COUNTS = (1, 3), (1, 2, 4, 8, 16)
BATCH, QUERIES_PER_BLOCK = "batch", 500


class HeldOutSplit(NamedTuple):
    """The training network, the held-out counts, and their true links, of shape (n_test, n_train)."""

    train: LinkedCorpus
    test: sparse.csr_array
    truth: sparse.csr_array


class FitResult(NamedTuple):
    perplexity: float
    rank: float
    sweeps: float
    seconds: float

    def format_cells(self) -> list[str]:
        return [
            f"{self.perplexity:,.0f}",
            f"{self.rank:,.0f}",
            f"{self.sweeps:.0f}",
            tables.format_seconds(self.seconds),
        ]


def run_benchmark(quick: bool) -> BenchmarkResult:
    network = corpora.load_bills()
    columns = pl.read_parquet(corpora.get_data_path("bills/documents.parquet"), columns=["date", "label"])
    splits = {
        f"sorted by {name}": _build_sorted_split(network, columns[key])
        for name, key in (("date", "date"), ("subject", "label"))
    }
    by_date = splits["sorted by date"]
    _fit_model(
        RTM(N_TOPICS, batch_size=100, max_iter=2), by_date.train.select_rows(np.arange(300))
    )  # Compiles the kernels.
    rows, targets = [], []
    for model_class in (LDA, RTM):
        fits = {BATCH: _measure_model(model_class(N_TOPICS), by_date, quick)}
        fits |= {
            order: _measure_model(model_class(N_TOPICS, batch_size=BATCH_SIZE), splits[order], quick)
            for order in splits
        }
        for order, result in fits.items():
            name = f"{model_class.__name__}, " + (order if order == BATCH else f"stochastic, {order}")
            rows.append([name, *result.format_cells()])
            for measure, value, batch_value in zip(("perplexity", "link rank"), result, fits[BATCH], strict=False):
                if order != BATCH:
                    targets.append(
                        Target(
                            f"{name}: {measure} relative to batch", value / batch_value - 1, "at most", 0.03, "{:+.1%}"
                        )
                    )
    peer_table, peer_targets = _compare_time_to_perplexity(by_date, PEER_PASSES[:1] if quick else PEER_PASSES)
    fits_table = tables.format_table(["Fit", "Perplexity", "Link rank", "Sweeps", "Seconds"], rows)
    return BenchmarkResult([fits_table, peer_table], targets + peer_targets)


def _build_sorted_split(network: LinkedCorpus, key: pl.Series) -> HeldOutSplit:
    """Hold out fold 0, and sort the training documents by ``key``."""
    train, test = split_random_folds(len(key))[0]
    train = train[np.argsort(key.rank("dense").fill_null(0).to_numpy()[train], kind="stable")]
    counts = to_count_matrix(network.counts[:, np.flatnonzero(network.counts[train].sum(axis=0))])
    return HeldOutSplit(
        LinkedCorpus(counts[train], network.links[train]), counts[test], network.links.between(test, train)
    )


def _fit_model(model: LDA, train: LinkedCorpus) -> LDA:
    return model.fit(train.counts, links=train.links) if isinstance(model, RTM) else model.fit(train.counts)


def _measure_model(template: LDA, split: HeldOutSplit, quick: bool) -> FitResult:
    """Fit clones of ``template``, and average the results over the seeds."""
    results, linked_rows = [], np.flatnonzero(np.diff(split.truth.indptr))
    for seed in range(1 if quick else N_SEEDS):
        model = clone(template).set_params(random_state=seed, n_jobs=N_THREADS)
        seconds = measure_call(partial(_fit_model, model, split.train))[1]
        blocks = np.array_split(linked_rows, len(linked_rows) // QUERIES_PER_BLOCK + 1)
        ranks = mean_measures(
            link_measures(_score_links(model, split.test[rows]), split.truth[rows]) for rows in blocks
        )
        results.append((table_perplexity(model.components_, split.test), ranks["rank"], model.n_iter_, seconds))
    return FitResult(*map(fmean, zip(*results, strict=True)))


def _score_links(model: LDA, query_counts: sparse.csr_array) -> np.ndarray:
    return (
        model.link_scores(query_counts)
        if isinstance(model, RTM)
        else model.transform(query_counts) @ model.document_topics_.T
    )


def _fit_sklearn_online_lda(counts: sparse.csr_array, n_topics: int, passes: int) -> FittedTopicModel:
    priors = {"doc_topic_prior": ALPHA, "topic_word_prior": ETA}
    online = {"learning_method": "online", "batch_size": BATCH_SIZE, "max_iter": passes}
    peer = LatentDirichletAllocation(n_topics, **priors, **online, n_jobs=N_THREADS, random_state=0)
    clone(peer).fit(counts[:WARM_UP_DOCUMENTS])  # Starts the worker processes before the timed fit.
    return fit_estimator(peer, counts)


def _compare_time_to_perplexity(split: HeldOutSplit, pass_counts: tuple[int, ...]) -> tuple[str, list[Target]]:
    """Time each peer's online LDA, and the shortest topicweave fit that reaches its perplexity."""
    # The peers read minibatches in document order, so shuffle the documents.
    counts = split.train.counts[np.random.default_rng(0).permutation(len(split.train.links))]
    fits_by_sweeps: dict[int, tuple[float, float]] = {}

    def has_reached_perplexity(sweeps: int, target_perplexity: float) -> bool:
        if sweeps not in fits_by_sweeps:
            model = LDA(N_TOPICS, batch_size=BATCH_SIZE, max_iter=sweeps, tol=0, random_state=0, n_jobs=N_THREADS)
            fitted = fit_estimator(model, counts)
            fits_by_sweeps[sweeps] = table_perplexity(fitted.topic_words, split.test), fitted.seconds
        return fits_by_sweeps[sweeps][0] <= target_perplexity

    fits: dict[Peer, Callable[..., FittedTopicModel]] = {gensim.PEER: gensim.fit_lda, SKLEARN: _fit_sklearn_online_lda}
    rows, targets = [], []
    for peer, fit in fits.items():
        for passes in pass_counts:
            name, speedup = f"{peer.name}, {passes} pass{'es' * (passes > 1)}", None
            if peer.version:
                fitted = fit(counts, N_TOPICS, passes)
                target_perplexity = table_perplexity(fitted.topic_words, split.test)
                sweeps = next(
                    (n_sweeps for n_sweeps in SWEEP_COUNTS if has_reached_perplexity(n_sweeps, target_perplexity)), None
                )
                perplexity, seconds = fits_by_sweeps[sweeps or SWEEP_COUNTS[-1]]
                speedup = fitted.seconds / seconds if sweeps else 0
                cells = [f"{perplexity:,.0f}", str(sweeps or SWEEP_COUNTS[-1]), tables.format_seconds(seconds)]
                rows.append([name, f"{target_perplexity:,.0f}", tables.format_seconds(fitted.seconds), *cells])
            targets.append(Target(f"Speedup to the perplexity of {name}", speedup, "at least", 10, "{:.1f}×"))
    header = ["Online LDA", "Perplexity", "Seconds", "topicweave perplexity", "topicweave sweeps", "topicweave seconds"]
    return tables.format_table(header, rows), targets
