"""Comparison of topicweave's models and inference methods, for docs/choosing.md."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit
from sklearn.svm import LinearSVC

from benchmarks.harness import corpora, tables
from benchmarks.harness.corpora import TrainTestSplit
from benchmarks.harness.rankers import SEED
from benchmarks.harness.targets import BenchmarkResult
from benchmarks.harness.topic_fits import ALPHA, N_THREADS, compile_kernels, fit_estimator, measure_fit_process
from benchmarks.peers import Peer
from topicweave import CTM, LDA, LSI, PLSI, coherence
from topicweave.inference.generation import sample_word_counts
from topicweave.measures.perplexity import table_perplexity

PEERS: tuple[Peer, ...] = ()

MODELS: dict[str, Callable[..., BaseEstimator]] = {
    "`LDA`": LDA,
    **{f'`LDA`, `"{method}"`': partial(LDA, method=method) for method in ("gibbs", "variational", "ep")},
    "`CTM`": CTM,
    "`PLSI`": PLSI,
    "`LSI`": LSI,
}
HEADER = ["Model", "Perplexity", "Coherence", "Planted error", "Seconds", "Peak MB", "SVM accuracy"]
N_TOPICS = 50
PLANTED_TOPICS, PLANTED_WORDS, PLANTED_WORD_PRIOR = 20, 2000, 0.05
PLANTED_DOCUMENTS, PLANTED_LENGTH = 2000, 80
FEATURE_TOPICS, HELD_OUT_FRACTION, N_REPEATS, SVM_COSTS = 40, 0.15, 5, (0.1, 1, 10, 100)


def run_benchmark(quick: bool) -> BenchmarkResult:
    n_repeats = 1 if quick else N_REPEATS
    train, test = TrainTestSplit.from_counts(corpora.load_ap(), 200 if quick else None)
    abstracts = corpora.load_medical_abstracts()
    measure_accuracy = partial(
        _measure_svm_accuracy, abstracts.counts, abstracts.metadata["label"].to_numpy(), n_repeats
    )
    rows = []
    for name, model_class in MODELS.items():
        make_model = partial(model_class, random_state=SEED, n_jobs=N_THREADS)
        compile_kernels(make_model(N_TOPICS), train)
        fitted = fit_estimator(model := make_model(N_TOPICS), train)
        perplexity = error = ""
        if model_class is not LSI:  # Its components are not distributions.
            perplexity = f"{table_perplexity(fitted.topic_words, test):,.0f}"
            errors = [_measure_planted_error(make_model(PLANTED_TOPICS), seed) for seed in range(n_repeats)]
            error = f"{np.mean(errors):.3f}"
        npmi = coherence(model, measures="npmi")["npmi"].to_numpy().mean()
        peak_bytes = measure_fit_process(make_model(N_TOPICS), train).peak_bytes
        costs = tables.format_seconds(fitted.seconds), tables.format_megabytes(peak_bytes)
        rows.append([name, perplexity, f"{npmi:.3f}", error, *costs, measure_accuracy(make_model(FEATURE_TOPICS))])
    rows.append(["tf-idf", *[""] * (len(HEADER) - 2), measure_accuracy(TfidfTransformer(sublinear_tf=True))])
    return BenchmarkResult([tables.format_table(HEADER, rows)])


def _measure_planted_error(model: BaseEstimator, seed: int) -> float:
    """Return the mean total variation distance to the planted topics, under the optimal assignment."""
    rng = np.random.default_rng(seed)
    planted = rng.dirichlet(np.full(PLANTED_WORDS, PLANTED_WORD_PRIOR), PLANTED_TOPICS)
    proportions = rng.dirichlet(np.full(PLANTED_TOPICS, ALPHA), PLANTED_DOCUMENTS)
    counts = sample_word_counts(proportions, np.full(PLANTED_DOCUMENTS, PLANTED_LENGTH), planted, rng)
    distances = cdist(planted, model.fit(counts).components_, "cityblock") / 2
    return float(distances[linear_sum_assignment(distances)].mean())


def _measure_svm_accuracy(
    counts: sparse.csr_array, labels: np.ndarray, n_splits: int, transformer: BaseEstimator
) -> str:
    """Format the mean and standard deviation of accuracy. Features and the SVM's C are fitted on training data only."""
    splits = StratifiedShuffleSplit(n_splits, test_size=HELD_OUT_FRACTION, random_state=SEED)
    scores = []
    for train, test in splits.split(counts, labels):
        svm = GridSearchCV(LinearSVC(random_state=SEED), {"C": SVM_COSTS}, cv=3)
        svm.fit(transformer.fit_transform(counts[train]), labels[train])
        scores.append(svm.score(transformer.transform(counts[test]), labels[test]))
    return f"{np.mean(scores):.3f} ± {np.std(scores):.3f}"
