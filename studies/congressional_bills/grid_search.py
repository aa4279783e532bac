"""Cross-validated grid searches over K and alpha0 and over K and rho, with a cache of their results."""

import json
import sys
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

import polars as pl

import topicweave as tw
from benchmarks.harness import machine
from studies.congressional_bills.networks import Network

#: The best values in Lu and Hao's report.
REPORTED_K, REPORTED_RHO = 20, 1000
#: Each method's model, and the value of alpha0 or rho while the other is varied.
METHODS: dict[str, tuple[tw.RTM, dict[str, list[int]]]] = {
    "published": (
        tw.RTM(method="variational", link_term="published", topic_word_prior=0, init="random", max_iter=50),
        {"alpha0": [1], "rho": [REPORTED_RHO]},
    ),
    "default": (tw.RTM(), {}),
}
FULL_GRID = {"n_components": [5, 10, 15, 20, 25, 30], "alpha0": [1, 2, 3, 4, 5], "rho": [10, 100, 1000, 10_000]}
QUICK_GRID = {"n_components": [5, REPORTED_K], "alpha0": [1], "rho": [REPORTED_RHO]}
MEASURES_BY_PARAMETER = {"alpha0": ["link_rank"], "rho": ["link_rank", "npmi"]}
PARAMETER_SYMBOLS = {"alpha0": "α₀", "rho": "ρ"}


class GridSearchResult(NamedTuple):
    """Both grid searches of one method on one network.

    ``folds`` has the columns model, measure, fold, value, K, swept (the varied parameter) and setting (its value).
    """

    network: str
    method: str
    folds: pl.DataFrame
    seconds: float
    machine: str

    def select_ranks(self, parameter: str) -> pl.DataFrame:
        return self.folds.filter(measure="link_rank", swept=parameter, model="RTM")

    def select_coherences(self, model: str = "RTM") -> pl.DataFrame:
        has_reported_rho = pl.col("setting").fill_null(REPORTED_RHO) == REPORTED_RHO
        return self.folds.filter(has_reported_rho, measure="npmi", model=model)


def run_grid_searches(network: Network, method: str, quick: bool) -> GridSearchResult:
    (model, fixed_values), values = METHODS[method], QUICK_GRID if quick else FULL_GRID
    compile_kernels(method)
    start, tables = time.perf_counter(), []
    for parameter, measures in MEASURES_BY_PARAMETER.items():
        grid = {"n_components": values["n_components"], **fixed_values, parameter: values[parameter]}
        folds = tw.tune(network.bills, network.links, model, grid, measures=measures, folds=2 if quick else 10).folds
        columns = "model", "measure", "fold", "value"
        tables.append(folds.select(*columns, swept=pl.lit(parameter), setting=parameter, K="n_components"))
    seconds = time.perf_counter() - start
    return GridSearchResult(network.title, method, pl.concat(tables), seconds, machine.describe_machine())


@cache
def compile_kernels(method: str) -> None:
    """Run a tiny grid search, so that the timed ones do not include Numba compilation."""
    texts = ["wheat farm crop", "wheat farm soil", "clinic nurse care", "clinic nurse drug"] * 2
    links = tw.Links.from_edges([0, 2, 4, 6, 0, 2], [1, 3, 5, 7, 4, 6], len(texts))
    grid = {"n_components": [2]}
    tw.tune(texts, links, METHODS[method][0], grid, measures=MEASURES_BY_PARAMETER["rho"], folds=2, plain_folds=True)


def load_or_run_grid_searches(network: Network, method: str, quick: bool, path: Path, refit: bool) -> GridSearchResult:
    """Load the result cached at ``path``. Compute it first if it is missing or ``refit`` is set."""
    if refit or not path.exists():
        print(f"Fitting {network.title}, {method}", file=sys.stderr)
        result = run_grid_searches(network, method, quick)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result._asdict() | {"folds": result.folds.to_dicts()}))
    fields = json.loads(path.read_text())
    return GridSearchResult(**fields | {"folds": pl.DataFrame(fields["folds"], infer_schema_length=None)})
