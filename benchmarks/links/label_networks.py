"""Benchmark of commands on label networks with up to hundreds of millions of links."""

import tempfile
from pathlib import Path

from benchmarks.harness import corpora, tables
from benchmarks.harness.targets import BenchmarkResult, Target
from benchmarks.harness.timing import PROGRAM, ResourceUsage, measure_process
from benchmarks.peers import Peer
from topicweave import Links, read_corpus

PEERS: tuple[Peer, ...] = ()

NETWORK, RTM, FIT = "network", "fit --model rtm", "fit"
CROWD = "manifestos_crowd"
# Each job is (corpus, label file or column, --min-annotators, commands).
JOBS = (
    (CROWD, "labels.csv", None, (NETWORK, RTM, FIT)),
    (CROWD, "labels.csv", 2, (RTM,)),
    ("bills", "label", None, (NETWORK, RTM, FIT)),
    ("bills", "committees", None, (RTM,)),
    ("bills", "subjects", None, (f"{RTM} --max-iter 8",)),
)


def run_benchmark(quick: bool) -> BenchmarkResult:
    rows, usage = [], {}
    for name, labels, min_annotators, commands in JOBS[:1] if quick else JOBS:
        documents = corpora.get_data_path(f"{name}/documents.parquet")
        source = corpora.get_data_path(f"{name}/{labels}") if name == CROWD else labels
        option = "--labels" if name == CROWD else "--label-column"
        links = Links.from_labels(source, read_corpus(documents), min_annotators=min_annotators)
        annotator_options = ["--min-annotators", str(min_annotators)] if min_annotators else []
        network = f"{name}, `{' '.join([option, labels, *annotator_options])}`"
        arguments = [documents, option, source, *annotator_options]
        for command in commands:
            if not rows:
                _measure_command(FIT, arguments)  # Compiles the kernels.
            seconds, peak_bytes = usage[name, min_annotators, command] = _measure_command(command, arguments)
            costs = tables.format_seconds(seconds), tables.format_megabytes(peak_bytes)
            rows.append([network, f"{links.n_links:,}", f"`{command}`", *costs])
    peak_gb = usage[CROWD, None, FIT].peak_bytes / 1e9
    target = Target(f"`fit` on {CROWD}, peak memory", peak_gb, "under", 2, "{:.2f} GB")
    return BenchmarkResult(
        [tables.format_grouped_table(["Network", "Links", "Command", "Seconds", "Peak MB"], rows)], [target]
    )


def _measure_command(command: str, arguments: list[str | Path]) -> ResourceUsage:
    output_options = [] if command == NETWORK else ["--out", "model.tw"]
    with tempfile.TemporaryDirectory() as directory:
        return measure_process([PROGRAM, *command.split(), *arguments, *output_options], Path(directory))
