"""Replicate Lu and Hao's study of the Congressional Bills, and print its tables or write them into a page."""

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

import pooch

import topicweave as tw
from benchmarks.harness.tables import BENCHMARKS_PAGE, replace_section
from benchmarks.harness.targets import record_targets
from studies.congressional_bills.figures import write_figures
from studies.congressional_bills.grid_search import METHODS, load_or_run_grid_searches
from studies.congressional_bills.networks import NETWORK_TITLES, build_network
from studies.congressional_bills.tables import build_speed_targets, format_tables


def parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m studies.congressional_bills", description=__doc__)
    parser.add_argument("--network", nargs="+", choices=NETWORK_TITLES, default=list(NETWORK_TITLES))
    parser.add_argument("--method", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--quick", action="store_true", help="use two folds and two values of K")
    parser.add_argument("--page", type=Path, help="write the tables into this page, and the figures beside it")
    parser.add_argument("--refit", action="store_true", help="ignore cached results")
    cache_directory = pooch.os_cache("topicweave") / "study"
    parser.add_argument("--results", type=Path, default=cache_directory, help="the directory of cached results")
    options = parser.parse_args(arguments)
    if options.page and not options.page.is_file():
        parser.error(f"--page {options.page} does not exist; expected docs/study.md or a copy of it")
    return options


def main(arguments: Sequence[str] | None = None) -> None:
    options = parse_arguments(arguments)
    directory = options.results / ("quick" if options.quick else "full")
    networks = {name: build_network(name) for name in options.network}
    runs = [
        load_or_run_grid_searches(network, method, options.quick, directory / f"{name}-{method}.json", options.refit)
        for name, network in networks.items()
        for method in options.method
    ]
    tables = format_tables(list(networks.values()), runs)
    if not options.page:
        print(*tables.values(), sep="\n\n")
        return
    for name, content in tables.items():
        replace_section(options.page, name, content)
    write_figures(options.page.with_suffix(""), list(networks.values()), runs)
    if options.page.parent.samefile(BENCHMARKS_PAGE.parent) and (targets := build_speed_targets(runs)):
        record_targets("study", targets)


if __name__ == "__main__":
    # Warnings about the grid's boundary and max_iter would be repeated for every grid search.
    logging.getLogger("topicweave").setLevel(logging.ERROR)
    try:
        main()
    except tw.InputError as error:
        sys.exit(str(error))
