"""Benchmark of the wall time and peak memory of common commands, each as a separate process."""

import statistics
import tempfile
from pathlib import Path

from benchmarks.harness import corpora, tables
from benchmarks.harness.corpora import QUERY
from benchmarks.harness.targets import BenchmarkResult, Target
from benchmarks.harness.timing import PROGRAM, ResourceUsage, measure_process
from benchmarks.peers import Peer

PEERS: tuple[Peer, ...] = ()

N_REPEATS = 3

HELP, FIRST_DEMO, FIT = "`--help`", "First `demo`, with compilation", "`fit --model rtm` on bills"


def run_benchmark(quick: bool) -> BenchmarkResult:
    n_repeats = 1 if quick else N_REPEATS
    documents, links = corpora.get_data_path("bills/documents.parquet"), corpora.get_data_path("bills/links.csv")
    commands: dict[str, list[str | Path]] = {
        HELP: ["--help"],
        FIRST_DEMO: ["demo"],
        "Later `demo`": ["demo"],
        FIT: ["fit", documents, "--links", links, "--model", "rtm", "--out", "bills.tw"],
        "`topics` of that model": ["topics", "bills.tw"],
        "`transform` of one query": ["transform", "bills.tw", "--query", QUERY],
        "`transform` of all bills": ["transform", "bills.tw", documents, "--out", "proportions.parquet"],
        "`suggest` for one query": ["suggest", "bills.tw", "--query", QUERY],
    }
    with tempfile.TemporaryDirectory() as directory:
        usage = {
            name: _measure_command(arguments, Path(directory), n_repeats, is_compiled=name != FIRST_DEMO)
            for name, arguments in commands.items()
        }
    header = ["Command", f"Seconds, median of {n_repeats}", "Peak MB, highest"]
    rows = (
        [name, tables.format_seconds(seconds), tables.format_megabytes(peak_bytes)]
        for name, (seconds, peak_bytes) in usage.items()
    )
    targets = [
        Target(HELP, usage[HELP].seconds, "under", 0.3, "{:.2f} s"),
        Target(FIRST_DEMO, usage[FIRST_DEMO].seconds, "under", 20, "{:.1f} s"),
        Target(FIT, usage[FIT].seconds, "under", 10, "{:.1f} s"),
        Target(f"{FIT}, peak memory", usage[FIT].peak_bytes / 1e9, "under", 1.5, "{:.2f} GB"),
    ]
    return BenchmarkResult([tables.format_table(header, rows)], targets)


def _measure_command(arguments: list[str | Path], directory: Path, n_repeats: int, is_compiled: bool) -> ResourceUsage:
    """Return the median time and maximum memory. Unless ``is_compiled``, each run has an empty Numba cache."""

    def run_once(cache: str | Path) -> ResourceUsage:
        return measure_process([PROGRAM, *arguments], directory, NUMBA_CACHE_DIR=str(cache))

    warm_cache = directory / "kernels"
    run_once(warm_cache)  # Writes the bytecode and compiles the kernels.
    runs = [run_once(warm_cache if is_compiled else tempfile.mkdtemp(dir=directory)) for _ in range(n_repeats)]
    return ResourceUsage(statistics.median(run.seconds for run in runs), max(run.peak_bytes for run in runs))
