"""Benchmark of the RTM, its peers and baselines at ranking the links of held-out documents."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from statistics import fmean, geometric_mean
from typing import NamedTuple

from benchmarks.harness import corpora, rankers, tables
from benchmarks.harness.corpora import LinkedCorpus
from benchmarks.harness.rankers import N_TOPICS, RankerFactory
from benchmarks.harness.targets import BenchmarkResult, Target
from benchmarks.peers import r_lda, topica
from topicweave.measures.links import link_measures, mean_measures
from topicweave.model_selection.splitters.basic import split_random_folds

PEERS = (r_lda.PEER, topica.PEER)

# Defaults were chosen on the tuning folds only.
TUNING_FOLDS, TEST_FOLDS = range(3), range(3, 10)
MIN_ACTIVE_TOPIC_PROPORTION = 0.005

RTM, LDA, TOPICA = "topicweave RTM", "topicweave LDA", "topica RTM"
TOPICWEAVE_SYSTEMS: dict[str, RankerFactory] = {RTM: rankers.fit_rtm, LDA: rankers.fit_lda}
R_LDA: dict[str, RankerFactory] = {
    "R lda RTM, by word": r_lda.fit_rtm,
    "R lda RTM, by token": partial(r_lda.fit_rtm, by_token=True),
}


class RankingResult(NamedTuple):
    """Means over the folds, and the minimum count of topics above ``MIN_ACTIVE_TOPIC_PROPORTION`` in a fold."""

    rank: float
    recall: float
    n_active_topics: int | None

    def __str__(self) -> str:
        return f"{self.rank:,.1f} / {self.recall:.3f}"


type ResultsByCorpus = dict[str, dict[str, RankingResult]]  # by corpus, then by system


def run_benchmark(quick: bool) -> BenchmarkResult:
    networks = {
        "cora": corpora.load_cora(),
        "webkb": corpora.load_webkb(),
        "bills_agendas": corpora.load_bills_agendas(),
    }
    titles = {"all titles": corpora.load_bill_titles(), "1,588 titles": corpora.load_bill_titles(1588)}
    rankers.compile_kernels(networks["cora"])
    blocks, targets = [], []
    for fold_indices in [range(1)] if quick else [TUNING_FOLDS, TEST_FOLDS]:
        network_results = compare_systems(
            _list_systems(include_topica=fold_indices != TEST_FOLDS), networks, fold_indices
        )
        title_results = compare_systems(TOPICWEAVE_SYSTEMS, titles, fold_indices)
        blocks.append(format_results(format_fold_range(fold_indices), network_results | title_results))
        targets += add_fold_prefix(
            fold_indices, [*_build_r_targets(network_results), *_build_title_targets(title_results)]
        )
    return BenchmarkResult(blocks, targets)


def compare_systems(
    systems: Mapping[str, RankerFactory], networks: Mapping[str, LinkedCorpus], fold_indices: range
) -> ResultsByCorpus:
    results: ResultsByCorpus = {corpus: {} for corpus in networks}
    for corpus, network in networks.items():
        for name, system in systems.items():
            results[corpus][name] = evaluate_on_folds(system, network, fold_indices)
            print(f"{corpus}, {name}: {results[corpus][name]}", file=sys.stderr)
    return results


def evaluate_on_folds(system: RankerFactory, network: LinkedCorpus, fold_indices: range) -> RankingResult:
    """Fit ``system`` on the training part of each fold, and average its measures on the held-out part."""
    all_folds = split_random_folds(len(network.links))
    measures, fitted_rankers = [], []
    for train, test in (all_folds[fold_index] for fold_index in fold_indices):
        ranker = system(network.select_rows(train))
        scores, truth = ranker.score_links(network.counts[test]), network.links.between(test, train)
        measures.append(mean_measures([link_measures(scores, truth)]))
        fitted_rankers.append(ranker)
    proportions = [ranker.topic_proportions for ranker in fitted_rankers if ranker.topic_proportions is not None]
    return RankingResult(
        rank=fmean(fold["rank"] for fold in measures),
        recall=fmean(fold["recall"] for fold in measures),
        n_active_topics=min((int((fold > MIN_ACTIVE_TOPIC_PROPORTION).sum()) for fold in proportions), default=None),
    )


def format_results(title: str, results: Mapping[str, Mapping[str, object]]) -> str:
    """Format a table with a column for each corpus, and a row for each system of the first corpus."""
    systems = next(iter(results.values()))
    rows = ([system, *(str(by_system.get(system, "")) for by_system in results.values())] for system in systems)
    return tables.format_table([title, *results], rows)


def format_fold_range(fold_indices: range) -> str:
    return f"Folds {fold_indices[0]} to {fold_indices[-1]}" if len(fold_indices) > 1 else f"Fold {fold_indices[0]}"


def add_fold_prefix(fold_indices: range, targets: Iterable[Target]) -> list[Target]:
    """Prefix the name of each target with the folds that it was measured on."""
    return [replace(target, name=f"{format_fold_range(fold_indices)}, {target.name}") for target in targets]


def _list_systems(include_topica: bool) -> dict[str, RankerFactory]:
    systems = dict(TOPICWEAVE_SYSTEMS)
    if r_lda.PEER.version:
        systems |= R_LDA
    if topica.PEER.version and include_topica:
        systems[TOPICA] = topica.fit_tuned_rtm
    return systems | {"tf-idf cosine": rankers.fit_tfidf_baseline}


def _build_r_targets(results: ResultsByCorpus) -> Iterator[Target]:
    ratios = {
        corpus: by_system[RTM].rank / min(by_system[name].rank for name in R_LDA)
        for corpus, by_system in results.items()
        if r_lda.PEER.version
    }
    for corpus in results:
        yield Target(f"{corpus}: RTM's rank relative to R lda", ratios.get(corpus), "at most", 1)
    mean = geometric_mean(ratios.values()) if ratios else None
    yield Target("geometric mean of the three ratios", mean, "at most", 0.9)


def _build_title_targets(results: ResultsByCorpus) -> Iterator[Target]:
    active_topics = f"RTM's topics with over {MIN_ACTIVE_TOPIC_PROPORTION:.1%} of the words, worst fold"
    for corpus, by_system in results.items():
        yield Target(f"{corpus}: RTM's rank relative to LDA", by_system[RTM].rank / by_system[LDA].rank, "under", 1)
        yield Target(
            f"{corpus}: {active_topics}", by_system[RTM].n_active_topics, "at least", 18, f"{{}} of {N_TOPICS}"
        )
