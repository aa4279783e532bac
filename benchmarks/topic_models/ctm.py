"""Benchmark of the CTM against topica's CTM and LDA, and of its two inference methods against each other."""

import statistics

import numpy as np
from scipy import sparse, special
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score
from sklearn.svm import LinearSVC

from benchmarks.harness import corpora, tables
from benchmarks.harness.corpora import TrainTestSplit
from benchmarks.harness.targets import BenchmarkResult, Target
from benchmarks.harness.topic_fits import N_THREADS, FittedTopicModel, compile_kernels, fit_estimator
from benchmarks.peers import topica
from topicweave import CTM, LDA
from topicweave.inference.base import FOLD_IN_PASSES
from topicweave.inference.blocks import CountBlock
from topicweave.inference.priors.logistic_normal import LogisticNormalPrior, normalize_covariance_shift
from topicweave.kernels.simd import pad_to_lanes
from topicweave.measures.perplexity import compute_perplexity, split_tokens, table_perplexity
from topicweave.models.ctm.model import CTM_METHODS, LogisticNormalFoldIn
from topicweave.text.counts import to_count_matrix

PEERS = (topica.PEER,)
SYSTEMS = {"CTM": CTM(), "CTM, mean field": CTM(method="mean_field"), "LDA": LDA()}
TOPICA_CTM, PEER_ITERATIONS, N_SEEDS = "topica CTM", 50, 3
# (n_topics, n_words, document length). One size is varied at a time.
DEFAULT_SIZES = (20, 2000, 200)
VARIED_SIZES = ((5, 50, 100), (200, 20_000), (20, 2000))
N_SYNTHETIC_DOCUMENTS = 200


def run_benchmark(quick: bool) -> BenchmarkResult:
    split, rows, targets = TrainTestSplit.from_counts(corpora.load_ap()), [], []
    for n_topics in (20,) if quick else (20, 50):
        job, medians = f"ap, K = {n_topics}", _compare_systems(split, n_topics, 1 if quick else N_SEEDS)
        rows += [
            [job, system, *(f"{value:,.0f}" for value in figures[:3]), *map(tables.format_seconds, figures[3:])]
            for system, figures in medians.items()
        ]
        ctm, peer = medians["CTM"], medians.get(TOPICA_CTM)
        targets += [
            Target(f"{job}: perplexity relative to topica", peer and ctm[0] / peer[0], "at most", 1, "{:.3f}"),
            Target(f"{job}: speedup over topica", peer and peer[3] / ctm[3], "at least", 5, "{:.1f}×"),
            Target(f"{job}: perplexity from 10% relative to LDA", ctm[2] / medians["LDA"][2], "under", 1, "{:.3f}"),
        ]
    header = ["Corpus", "System", "Perplexity", "From 50%", "From 10%", "Seconds to fit", "Seconds to infer"]
    blocks = [tables.format_grouped_table(header, rows), _benchmark_synthetic_inference(), _benchmark_classification()]
    return BenchmarkResult(blocks, targets)


def _build_model(system: str, n_topics: int, seed: int) -> BaseEstimator:
    return clone(SYSTEMS[system]).set_params(n_components=n_topics, random_state=seed, n_jobs=N_THREADS)


def _compare_systems(split: TrainTestSplit, n_topics: int, n_seeds: int) -> dict[str, list[float]]:
    """Return each system's medians over seeds, in the order of the table's columns.

    They are the table perplexity, the perplexities after observing 50% and 10% of the tokens, the fit time and the
    inference time.
    """

    def measure_fit(fitted: FittedTopicModel) -> list[float]:
        result = [table_perplexity(fitted.topic_words, split.test)]
        for observed_fraction in (0.5, 0.1):
            observed_counts, scored_counts = split_tokens(split.test, observed_fraction)
            # topica drops empty documents.
            rows = np.flatnonzero(np.diff(observed_counts.indptr))
            result.append(
                compute_perplexity(
                    np.asarray(fitted.infer(observed_counts[rows])[0]), fitted.topic_words, scored_counts[rows]
                )
            )
        return [*result, fitted.seconds, fitted.infer(split.train)[1]]

    runs = {}
    for system in SYSTEMS:
        compile_kernels(_build_model(system, n_topics, 0), split.train)
        models = (_build_model(system, n_topics, seed) for seed in range(n_seeds))
        runs[system] = [measure_fit(fit_estimator(model, split.train)) for model in models]
    if topica.PEER.version:
        runs[TOPICA_CTM] = [measure_fit(topica.fit_ctm(split.train, n_topics, PEER_ITERATIONS))]
    return {system: [*map(statistics.median, zip(*system_runs, strict=True))] for system, system_runs in runs.items()}


def _benchmark_synthetic_inference() -> str:
    cases = [DEFAULT_SIZES] + [
        (*DEFAULT_SIZES[:index], size, *DEFAULT_SIZES[index + 1 :])
        for index, sizes in enumerate(VARIED_SIZES)
        for size in sizes
    ]
    header = [
        "Topics",
        "Words",
        "Tokens",
        "Tangent error",
        "Mean-field error",
        "Tangent iterations",
        "Mean-field iterations",
    ]
    return tables.format_table(
        header, ([*(f"{size:,}" for size in case), *_measure_inference(*case)] for case in cases)
    )


def _measure_inference(n_topics: int, n_words: int, length: int) -> list[str]:
    """Format each method's mean L2 error and mean iteration count, given the true topics and prior."""
    rng = np.random.default_rng(0)
    topics, factors = rng.dirichlet(np.full(n_words, 0.1), n_topics) + 1e-12, rng.normal(size=(n_topics, 3))
    prior = LogisticNormalPrior.from_covariance(
        np.zeros(n_topics), normalize_covariance_shift(factors @ factors.T / 2 + np.eye(n_topics) / 2)
    )
    truth = special.softmax(rng.multivariate_normal(prior.mean, prior.covariance, N_SYNTHETIC_DOCUMENTS), axis=1)
    counts = to_count_matrix(sparse.csr_array(rng.multinomial(length, truth @ topics / (1 + 1e-7))))
    block, errors, iterations = CountBlock.from_row_range(counts, 0, N_SYNTHETIC_DOCUMENTS), [], []
    for method in CTM_METHODS:

        def infer_proportions(passes: int, method: str = method) -> np.ndarray:
            fold_in = LogisticNormalFoldIn(prior, method, passes)
            return fold_in.fold_in(pad_to_lanes(topics.T), prior.mean, block)[:, :n_topics]

        final, unconverged_fractions = infer_proportions(FOLD_IN_PASSES), [1.0]
        while unconverged_fractions[-1]:  # Ends by FOLD_IN_PASSES, where the result equals `final`.
            unconverged_fractions.append((infer_proportions(len(unconverged_fractions)) != final).any(axis=1).mean())
        errors.append(f"{np.linalg.norm(final - truth, axis=1).mean():.4f}")
        iterations.append(f"{sum(unconverged_fractions):.1f}")
    return errors + iterations


def _benchmark_classification() -> str:
    corpus, rows = corpora.load_medical_abstracts(), []
    splits = StratifiedShuffleSplit(20, test_size=0.15, random_state=0)
    for system in SYSTEMS:
        vectors = _build_model(system, 40, 0).fit(corpus).document_topics_
        scores = cross_val_score(LinearSVC(), vectors, corpus.metadata["label"].to_list(), cv=splits)
        rows.append([system, f"{scores.mean():.3f}", f"{scores.std(ddof=1):.3f}"])
    return tables.format_table(["Topic vectors", "Accuracy", "Standard deviation over splits"], rows)
