"""The Markdown tables of docs/study.md."""

import numpy as np
import polars as pl

import topicweave as tw
from benchmarks.harness.tables import format_table
from benchmarks.harness.targets import Target
from studies.congressional_bills.grid_search import PARAMETER_SYMBOLS, REPORTED_K, GridSearchResult
from studies.congressional_bills.networks import Network
from topicweave.measures.clustering import compute_edge_homophily
from topicweave.model_selection.results import summarize_folds
from topicweave.model_selection.tuning import select_by_one_standard_error


def format_tables(networks: list[Network], runs: list[GridSearchResult]) -> dict[str, str]:
    """Return each table by the name of its section in the page."""
    return {
        "networks": format_network_table(networks),
        **{parameter: format_rank_table(runs, parameter) for parameter in PARAMETER_SYMBOLS},
        "baselines": format_baseline_table(runs),
        "coherence": format_coherence_table(runs),
        "timing": format_timing_table(runs),
    }


def format_network_table(networks: list[Network]) -> str:
    """Describe each network. The first row is Table 1 of Lu and Hao's report."""
    rows = [["Original", "1,588", "38,291", "1,106", "21,007", "40", "3.0%", "", ""]]
    for title, bills, links in networks:
        summary = tw.network_summary(links, bills)
        classes = np.unique(bills.metadata["label"].to_list(), return_inverse=True)[1]
        counts = [f"{summary[name]:,}" for name in ("nodes", "edges", "labels", "vocabulary", "annotators")]
        homophily = compute_edge_homophily(links, classes)
        rows.append([title, *counts, f"{summary['density']:.1%}", str(classes.max() + 1), f"{homophily:.0%}"])
    header = ["Network", "Nodes", "Edges", "Labels", "Vocabulary", "Annotators", "Density"]
    return format_table([*header, "Classes", "Edges within a class"], rows)


def compare_with_reported_k(folds: pl.DataFrame, lower_is_better: bool, value_format: str) -> list[str]:
    """Format the best K, its value, the value at ``REPORTED_K``, their paired difference, and the recommended K."""
    sign = 1 if lower_is_better else -1
    points = summarize_folds(folds).sort(sign * pl.col("mean"))
    best, reported = points.row(0, named=True), points.filter(K=REPORTED_K).row(0, named=True)
    best_folds, reported_folds = (folds.filter(K=point["K"], setting=point["setting"]) for point in (best, reported))
    differences = reported_folds.join(best_folds, on="fold").select(
        value=sign * (pl.col("value") - pl.col("value_right"))
    )
    difference = summarize_folds(differences.with_columns(measure=pl.lit("gap"))).row(0, named=True)
    recommended, _ = select_by_one_standard_error(
        points["K"].to_list(), [(sign * points["mean"].to_numpy(), points["se"].to_numpy())]
    )
    values = [f"{row['mean']:{value_format}} ± {row['se'] or 0:{value_format}}" for row in (best, reported, difference)]
    return [str(best["K"]), *values[:2], "" if best == reported else values[2], str(points["K"][recommended])]


def format_rank_table(runs: list[GridSearchResult], parameter: str) -> str:
    rows = []
    for run in runs:
        setting = summarize_folds(run.select_ranks(parameter)).sort("mean")["setting"][0]
        rows.append(
            [
                run.network,
                run.method,
                f"{setting:,}",
                *compare_with_reported_k(run.select_ranks(parameter), True, ".1f"),
            ]
        )
    header = ["Network", "Method", f"Best {PARAMETER_SYMBOLS[parameter]}", "Best K", "Rank at best K", "Rank at K = 20"]
    return format_table([*header, "Loss at K = 20", "Recommended K"], rows)


def format_coherence_table(runs: list[GridSearchResult]) -> str:
    rows = [[run.network, run.method, *compare_with_reported_k(run.select_coherences(), False, ".3f")] for run in runs]
    header = ["Network", "Method", "Best K", "NPMI at best K", "NPMI at K = 20", "Loss at K = 20", "Recommended K"]
    return format_table(header, rows)


def format_baseline_table(runs: list[GridSearchResult]) -> str:
    """Format each model's link rank at ``REPORTED_K``, with the RTM at its best setting."""
    rows: dict[str, dict[str, str]] = {}
    for run in runs:
        ranks = run.folds.filter(pl.col("K").fill_null(REPORTED_K) == REPORTED_K, measure="link_rank")
        best = summarize_folds(ranks).group_by("model").agg(pl.col("mean").min())
        means = {model: f"{mean:.0f}" for model, mean in best.iter_rows()}
        row = rows.setdefault(run.network, {name: means[name] for name in ("random", "tf-idf", "neighbour", "LDA")})
        row[f"RTM, {run.method}"] = means["RTM"]
    header = ["Network", *next(iter(rows.values()))]
    return format_table(header, ([network, *row.values()] for network, row in rows.items()))


def format_timing_table(runs: list[GridSearchResult]) -> str:
    rows = ([run.network, run.method, str(_count_rtm_fits(run)), f"{run.seconds:.0f}"] for run in runs)
    machines = dict.fromkeys(run.machine for run in runs)
    return "\n\n".join([format_table(["Network", "Method", "RTM fits", "Seconds"], rows), *machines])


def build_speed_targets(runs: list[GridSearchResult]) -> list[Target]:
    """Return the target for the full default grid search on the simulated network, if ``runs`` includes it."""
    return [
        Target("540 default fits on the report-sized network", run.seconds, "under", 300, "{:.0f} s")
        for run in runs
        if (run.network, run.method, _count_rtm_fits(run)) == ("Simulated", "default", 540)
    ]


def _count_rtm_fits(run: GridSearchResult) -> int:
    return run.folds.filter(model="RTM", measure="link_rank").height
