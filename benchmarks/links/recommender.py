"""Benchmark of the link recommender: ranking, calibration, feature ablation and speed."""

import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from benchmarks.harness import corpora, rankers
from benchmarks.harness.corpora import QUERY, LinkedCorpus
from benchmarks.harness.rankers import SEED, FittedRanker, RankerFactory
from benchmarks.harness.targets import BenchmarkResult, Target, format_measurement_table
from benchmarks.harness.timing import PROGRAM, measure_call, measure_median_seconds, measure_process
from benchmarks.links import calibration
from benchmarks.links.calibration import CalibrationHistogram
from benchmarks.links.link_prediction import (
    TEST_FOLDS,
    TUNING_FOLDS,
    add_fold_prefix,
    format_fold_range,
    format_results,
)
from benchmarks.peers import r_lda
from topicweave import LinkRecommender, Links, load
from topicweave.measures.links import link_measures, mean_measures
from topicweave.model_selection.splitters.basic import split_random_folds
from topicweave.recommender.features.table import FEATURE_GROUPS

PEERS = (r_lda.PEER,)

PLOT_FILENAME = "reliability.png"
TOPICWEAVE, NEIGHBOUR, R_LDA, DEGREE = "Recommender", "Neighbour baseline", "R lda RTM", "Degree"
R_LDA_CORPORA = ("cora", "webkb")
MIN_AVERAGE_PRECISION = {"cora_ds": 0.55, "cora_ha": 0.60}
SHUFFLED_CORPORA, ABLATED_CORPORA = ("cora", "webkb"), ("cora", "webkb", "bills_agendas")
QUERIES_PER_BLOCK = 250
REMOVED_LINK_FRACTION = 0.1


class RankingResult(NamedTuple):
    """Means over the folds. ``seconds`` is the fit time."""

    rank: float
    recall: float
    average_precision: float
    seconds: float

    def __str__(self) -> str:
        return f"{self.rank:,.1f} / {self.recall:.3f}"


type ResultsByCorpus = dict[str, dict[str, RankingResult]]  # by corpus, then by system


def run_benchmark(quick: bool) -> BenchmarkResult:
    networks = {
        "cora": corpora.load_cora(),
        "webkb": corpora.load_webkb(),
        **{name: corpora.load_cora_field(name) for name in MIN_AVERAGE_PRECISION},
        "bills_agendas": corpora.load_bills_agendas(),
    }
    if not quick:
        networks["bills"] = corpora.load_bills()
    rankers.fit_recommender(networks["cora_ha"]).score_links(networks["cora_ha"].counts)  # Compiles the kernels.

    tuning_folds = range(1) if quick else TUNING_FOLDS
    results, histograms = _compare_systems(networks, tuning_folds)
    blocks = [_format_ranking_table(results, histograms, tuning_folds)]
    targets = add_fold_prefix(tuning_folds, _build_ranking_targets(results, histograms))
    plots = {}
    if not quick:
        test_results, histograms = _compare_systems(networks, TEST_FOLDS)
        targets += add_fold_prefix(TEST_FOLDS, _build_ranking_targets(test_results, histograms))
        plots[PLOT_FILENAME] = calibration.plot_reliability_diagram(histograms)
        blocks += [
            _format_ranking_table(test_results, histograms, TEST_FOLDS),
            f"![Predicted probability against the observed fraction of links, on folds 3 to 9]({PLOT_FILENAME})",
        ]
    shuffled = {name: _evaluate_shuffled_links(networks[name], tuning_folds) for name in SHUFFLED_CORPORA}
    other_targets = [
        *_build_precision_targets(networks, range(1 if quick else 5)),
        *_build_speed_targets(results["cora"], quick),
    ]
    blocks += [
        format_measurement_table(other_targets),
        format_results("Shuffled links", shuffled),
        _build_ablation_table(networks, results, tuning_folds),
        "### Missing links",
        f"After {REMOVED_LINK_FRACTION:.0%} of the links are removed, each document ranks those it is not linked to.",
        format_results("System", {name: _evaluate_missing_links(networks[name]) for name in ("cora", "webkb")}),
    ]
    return BenchmarkResult(blocks, [*targets, *other_targets, *_build_shuffling_targets(shuffled)], plots)


def evaluate_on_folds(
    system: RankerFactory,
    network: LinkedCorpus,
    fold_indices: range,
    n_folds: int = 10,
    histogram: CalibrationHistogram | None = None,
) -> RankingResult:
    """Average the measures of ``system`` over folds, and add its predictions to ``histogram``.

    Queries are scored in blocks, because all pairs of one fold of the bills would take gigabytes.
    """
    all_folds, by_fold = split_random_folds(len(network.links), n_folds), []
    for train, test in (all_folds[fold_index] for fold_index in fold_indices):
        ranker, blocks = system(network.select_rows(train)), []
        for rows in np.split(test, range(QUERIES_PER_BLOCK, len(test), QUERIES_PER_BLOCK)):
            scores, truth = ranker.score_links(network.counts[rows]), network.links.between(rows, train)
            blocks.append(link_measures(scores, truth))
            if histogram is not None:
                histogram.add_predictions(scores, truth.toarray())
        by_fold.append(_summarize_blocks(blocks, ranker.fit_seconds))
    return RankingResult(*map(fmean, zip(*by_fold, strict=True)))


def _summarize_blocks(blocks: Sequence[dict[str, np.ndarray]], seconds: float = 0) -> RankingResult:
    means = mean_measures(blocks)
    return RankingResult(means["rank"], means["recall"], means["average_precision"], seconds)


def _compare_systems(
    networks: Mapping[str, LinkedCorpus], fold_indices: range
) -> tuple[ResultsByCorpus, dict[str, CalibrationHistogram]]:
    """Cross-validate every system on every network. The large bills corpus uses only the first fold."""
    results, histograms = {}, {name: CalibrationHistogram() for name in networks}
    for name, network in networks.items():
        corpus_folds = fold_indices[:1] if name == "bills" else fold_indices
        results[name] = {
            TOPICWEAVE: evaluate_on_folds(rankers.fit_recommender, network, corpus_folds, histogram=histograms[name]),
            NEIGHBOUR: evaluate_on_folds(rankers.fit_neighbour_baseline, network, corpus_folds),
        }
        if name in R_LDA_CORPORA and r_lda.PEER.version:
            results[name][R_LDA] = evaluate_on_folds(r_lda.fit_rtm, network, corpus_folds)
        print(f"{name}: {', '.join(map(str, results[name].values()))}", file=sys.stderr)
    return results, histograms


def _format_ranking_table(
    results: ResultsByCorpus, histograms: Mapping[str, CalibrationHistogram], fold_indices: range
) -> str:
    """Format the ranks and calibration errors. R lda's ranks are in the table of the ``links`` benchmark."""
    columns = {}
    for name, by_system in results.items():
        overall_error, top_error = histograms[name].compute_calibration_errors()
        errors = {"Calibration error": f"{overall_error:.0%}", "Calibration error, top 10": f"{top_error:.0%}"}
        columns[name] = {TOPICWEAVE: by_system[TOPICWEAVE], NEIGHBOUR: by_system[NEIGHBOUR], **errors}
    return format_results(format_fold_range(fold_indices), columns)


def _build_ranking_targets(
    results: ResultsByCorpus, histograms: Mapping[str, CalibrationHistogram]
) -> Iterator[Target]:
    for name, by_system in results.items():
        result, baseline = by_system[TOPICWEAVE], by_system[NEIGHBOUR]
        overall_error, top_error = histograms[name].compute_calibration_errors()
        yield Target(f"{name}: rank relative to the baseline", result.rank / baseline.rank, "at most", 0.9, "{:.3f}")
        yield Target(f"{name}: recall minus the baseline's", result.recall - baseline.recall, "at least", 0, "{:.3f}")
        yield Target(f"{name}: calibration error", overall_error, "within", 0.25, "{:.0%}")
        yield Target(f"{name}: calibration error, top 10", top_error, "within", 0.25, "{:.0%}")
    yield from build_r_targets(results)


def build_r_targets(results: ResultsByCorpus) -> Iterator[Target]:
    for name in R_LDA_CORPORA:
        rank, peer = results[name][TOPICWEAVE].rank, results[name].get(R_LDA)
        ratio = peer and rank / peer.rank
        yield Target(f"{name}: rank relative to R lda", ratio, "at most", 1 / 3, "{:.3f}")


def _build_precision_targets(networks: Mapping[str, LinkedCorpus], fold_indices: range) -> Iterator[Target]:
    for name, min_precision in MIN_AVERAGE_PRECISION.items():
        result = evaluate_on_folds(rankers.fit_recommender, networks[name], fold_indices, n_folds=5)
        precision = result.average_precision
        yield Target(f"{name}: mean average precision, 20% held out", precision, "at least", min_precision, "{:.3f}")


def _evaluate_shuffled_links(network: LinkedCorpus, fold_indices: range) -> dict[str, RankingResult]:
    """Cross-validate on a placebo network, whose link targets are permuted so that degrees are preserved."""
    sources, targets = network.links.directed.nonzero()
    targets = np.random.default_rng(SEED).permutation(targets)
    shuffled = LinkedCorpus(network.counts, Links.from_edges(sources, targets, len(network.links)))

    def fit_with_permuted_queries(training: LinkedCorpus) -> FittedRanker:
        score_links = rankers.fit_recommender(training).score_links
        return FittedRanker(0, lambda query_counts: np.roll(score_links(query_counts), 1, axis=0))

    systems = {
        TOPICWEAVE: rankers.fit_recommender,
        "Recommender, queries permuted": fit_with_permuted_queries,
        DEGREE: rankers.fit_degree_baseline,
    }
    return {name: evaluate_on_folds(system, shuffled, fold_indices) for name, system in systems.items()}


def _build_shuffling_targets(results: ResultsByCorpus) -> Iterator[Target]:
    for name, by_system in results.items():
        measure = f"{name}, links shuffled: rank relative to ranking by degree"
        yield Target(measure, by_system[TOPICWEAVE].rank / by_system[DEGREE].rank, "at least", 1, "{:.3f}")


def _build_speed_targets(cora_results: Mapping[str, RankingResult], quick: bool) -> Iterator[Target]:
    seconds, peer = cora_results[TOPICWEAVE].seconds, cora_results.get(R_LDA)
    times = f"{seconds:.2f} s" + (f" against {peer.seconds:.2f} s" if peer else "")
    yield Target(f"Time to fit a fold of cora relative to R lda ({times})", peer and seconds / peer.seconds, "under", 1)
    if quick:
        return
    documents, links = corpora.get_data_path("bills/documents.parquet"), corpora.get_data_path("bills/links.csv")
    texts = corpora.load_bill_texts()
    texts = [texts[row] for row in np.random.default_rng(SEED).choice(len(texts), 1000, replace=False)]
    with tempfile.TemporaryDirectory() as directory:
        command = [PROGRAM, "fit", documents, "--links", links, "--out", "bills.tw"]
        usage = measure_process(command, Path(directory))
        model = load(Path(directory, "bills.tw"))
        model.suggest([QUERY])  # Loads the lazily read sections of the model file.
        single_seconds = np.median([measure_call(partial(model.suggest, [text]))[1] for text in texts[:100]])
        (batch_seconds,) = measure_median_seconds(
            {"batch": lambda: measure_call(lambda: model.suggest(texts))[1]}, 3
        ).values()
    yield Target("`fit` on bills, command time", usage.seconds, "under", 60, "{:.1f} s")
    yield Target("`fit` on bills, peak memory", usage.peak_bytes / 1e9, "under", 3, "{:.2f} GB")
    yield Target("`suggest` on bills for one text, median of 100", 1000 * single_seconds, "under", 20, "{:.1f} ms")
    yield Target("`suggest` on bills for 1,000 texts, median of 3", batch_seconds, "under", 3, "{:.2f} s")


def _build_ablation_table(networks: Mapping[str, LinkedCorpus], results: ResultsByCorpus, fold_indices: range) -> str:
    columns = {name: {"All": results[name][TOPICWEAVE]} for name in ABLATED_CORPORA}
    for name, by_system in columns.items():
        # Held-out queries have no known links, and label networks are undirected.
        unused_groups = {"known links", "direction"} if name == "bills_agendas" else {"known links"}
        for feature_group in (feature_group for feature_group in FEATURE_GROUPS if feature_group not in unused_groups):
            system = partial(rankers.fit_recommender, ignore=[feature_group])
            by_system[f"Without {feature_group}"] = evaluate_on_folds(system, networks[name], fold_indices)
    return format_results("Features", columns)


def _evaluate_missing_links(network: LinkedCorpus) -> dict[str, RankingResult]:
    """Remove random links, fit on all documents, and measure how each system ranks the removed links."""
    n_documents, pairs = len(network.links), network.list_edges()
    removed_pairs = pairs[np.random.default_rng(SEED).random(len(pairs)) < REMOVED_LINK_FRACTION]
    removed = Links.from_edges(*removed_pairs.T, n_documents).gather
    training_links = Links.from_matrix(network.links.directed > removed)

    model = LinkRecommender(random_state=SEED).fit(network.counts, links=training_links)
    table = model.missing_links(top=n_documents)
    model_scores = np.zeros(training_links.shape)
    model_scores[table["document"].cast(int), table["suggestion"].cast(int)] = table["score"]
    adjacency = training_links.gather.toarray()
    scores = {
        "`missing_links`": model_scores,
        NEIGHBOUR: rankers.fit_neighbour_baseline(LinkedCorpus(network.counts, training_links)).score_links(
            network.counts
        ),
        "Common neighbours": training_links.neighbour_sums(adjacency),
    }
    is_excluded = adjacency + np.eye(n_documents) > 0
    return {
        name: _summarize_blocks([link_measures(np.where(is_excluded, -1, system_scores), removed)])
        for name, system_scores in scores.items()
    }
