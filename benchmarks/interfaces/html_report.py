"""Benchmark of the HTML report: its file size, and the time to write and to open it."""

import shutil
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl
lazy from playwright.sync_api import sync_playwright

import topicweave as tw
from benchmarks.harness import corpora, tables
from benchmarks.harness.targets import BenchmarkResult, Target
from benchmarks.harness.timing import PROGRAM, measure_process
from benchmarks.peers import Peer

PEERS: tuple[Peer, ...] = ()

N_REPEATS, SMALL_CORPUS_SIZE = 3, 2000
BILLS = "bills"
# The topics have been painted two animation frames after they enter the DOM.
PAINT_TIME_SCRIPT = (
    "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now()))))"
)


def run_benchmark(quick: bool) -> BenchmarkResult:
    n_repeats, measurements = 1 if quick else N_REPEATS, {}
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        model_path, page_path = directory / "model.tw", directory / "page.html"

        def run_command(*arguments: str | Path) -> float:
            return measure_process([PROGRAM, *arguments], directory).seconds

        def measure_report(n_runs: int) -> tuple[int, float, float, float | None]:
            write_seconds = statistics.median(
                run_command("report", model_path, "--out", page_path) for _ in range(n_runs)
            )
            return (
                len(tw.load(model_path).ids_),
                write_seconds,
                page_path.stat().st_size / 1e6,
                _measure_page_load(page_path, n_repeats),
            )

        documents, links = corpora.get_data_path("bills/documents.parquet"), corpora.get_data_path("bills/links.csv")
        run_command("fit", documents, "--links", links, "--out", model_path)
        run_command("report", model_path, "--out", page_path, "--documents", "20")  # Compiles the kernels.
        measurements[BILLS] = measure_report(n_repeats)
        for title, small_model in _fit_small_models():
            small_model.save(model_path)
            measurements[title] = measure_report(1)
    rows = (
        [
            title,
            f"{n_documents:,}",
            f"{write_seconds:.1f}",
            f"{megabytes:.2f}",
            "" if open_seconds is None else f"{open_seconds:.2f}",
        ]
        for title, (n_documents, write_seconds, megabytes, open_seconds) in measurements.items()
    )
    table = tables.format_table(["Corpus", "Documents", "Seconds to write", "MB", "Seconds to open"], rows)
    _, write_seconds, megabytes, open_seconds = measurements.pop(BILLS)
    targets = [
        Target("Writing the report on bills", write_seconds, "under", 10, "{:.1f} s"),
        Target("Size of the report on bills", megabytes, "under", 15, "{:.1f} MB"),
        Target("Opening the report on bills", open_seconds, "under", 2, "{:.2f} s"),
        Target(
            f"The largest report on {SMALL_CORPUS_SIZE:,} documents",
            max(measurement[2] for measurement in measurements.values()),
            "under",
            3,
            "{:.2f} MB",
        ),
    ]
    return BenchmarkResult([table], targets)


def _fit_small_models() -> Iterator[tuple[str, tw.LinkRecommender | tw.LDA]]:
    bills = tw.read_corpus(
        pl.read_parquet(corpora.get_data_path("bills/documents.parquet"), n_rows=SMALL_CORPUS_SIZE), text="text"
    )
    by_area = tw.Links.from_labels("label", bills)
    yield "Subset of bills, linked by policy area", tw.LinkRecommender(random_state=0).fit(bills, links=by_area)
    cora = tw.read_corpus(corpora.get_data_path("cora"))
    citations = tw.read_links(corpora.get_data_path("cora/links.csv"), cora)
    yield (
        "Subset of cora",
        tw.LinkRecommender(random_state=0).fit(cora[:SMALL_CORPUS_SIZE], links=citations[:SMALL_CORPUS_SIZE]),
    )
    yield (
        "Subset of medical_abstracts",
        tw.LDA(random_state=0).fit(corpora.load_medical_abstracts()[:SMALL_CORPUS_SIZE]),
    )


def _measure_page_load(page: Path, n_repeats: int) -> float | None:
    """Return the median seconds from navigation until the topics are painted, or None without Chromium."""
    if (chromium := shutil.which("chromium")) is None:
        return None

    times = []
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        for _ in range(n_repeats):
            with browser.new_page() as tab:
                tab.goto(page.as_uri())
                tab.wait_for_selector("#topics")
                times.append(tab.evaluate(PAINT_TIME_SCRIPT) / 1000)
    return statistics.median(times)
