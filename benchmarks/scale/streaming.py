"""Benchmark of the peak memory of commands on Parquet shards, by token count and on a large label network."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import tables
from benchmarks.harness.targets import BenchmarkResult, Target
from benchmarks.harness.timing import ResourceUsage, measure_process
from benchmarks.peers import Peer
from topicweave.corpus.bag_of_words import convert_counts_to_texts
from topicweave.datasets import make_planted_network

PEERS: tuple[Peer, ...] = ()

N_DOCUMENTS, LENGTHS, N_QUERIES = 5_000, (1000, 4000), 50
LABELLED_DOCUMENTS, LABELLED_LENGTH, N_TOPICS = 400_000, 60, 20
MAX_MEMORY_GROWTH = 1.25  # Fixed-size buffers fill further in the larger run.

BATCH_OPTIONS = "--batch-size 1024 --max-iter 2"
TOKEN_SCALING_COMMANDS = {
    "`fit --model rtm`": f"fit parts --links links.csv --model rtm {BATCH_OPTIONS} --out rtm.tw",
    "`fit`, the recommender": f"fit parts --links links.csv {BATCH_OPTIONS} --out recommender.tw",
    "`transform` of all": "transform rtm.tw parts --out proportions.parquet",
    "`suggest` for all, by RTM": "suggest rtm.tw parts --out suggestions.parquet",
    f"`suggest` for {N_QUERIES}, by the recommender": "suggest recommender.tw new.parquet --keep text",
}
# Peak memory does not depend on the number of held-out documents, so a small fold saves time.
EVALUATE_SCRIPT = f"""
import topicweave as tw
corpus = tw.read_corpus("parts")
fold = range({N_QUERIES}, len(corpus)), range({N_QUERIES})
tw.evaluate(corpus, tw.Links.from_labels("label", corpus), tw.RTM({N_TOPICS}, max_iter=3), folds=[fold])
"""
LABEL_NETWORK_COMMANDS = {
    "`fit --label-column`": "fit parts --label-column label --out recommender.tw",
    f"`suggest` for {N_QUERIES}": "suggest recommender.tw new.parquet --reasons",
    f"`evaluate` of RTM and the baselines on {N_QUERIES}, 3 sweeps": EVALUATE_SCRIPT,
}


def run_benchmark(quick: bool) -> BenchmarkResult:
    n_labelled = LABELLED_DOCUMENTS // 10 if quick else LABELLED_DOCUMENTS
    _measure_commands(TOKEN_SCALING_COMMANDS, 500, 20)  # Compiles the kernels.
    short_usages, long_usages = (
        _measure_commands(TOKEN_SCALING_COMMANDS, N_DOCUMENTS // (4 if quick else 1), length) for length in LENGTHS
    )
    label_usages = _measure_commands(LABEL_NETWORK_COMMANDS, n_labelled, LABELLED_LENGTH)

    sizes = [f"{length:,} tokens each" for length in LENGTHS]
    by_tokens = tables.format_table(
        ["Command", *(f"{unit}, {size}" for unit in ("Peak MB", "Seconds") for size in sizes)],
        (
            [
                name,
                *(tables.format_megabytes(usages[name].peak_bytes) for usages in (short_usages, long_usages)),
                *(tables.format_seconds(usages[name].seconds) for usages in (short_usages, long_usages)),
            ]
            for name in TOKEN_SCALING_COMMANDS
        ),
    )
    by_labels = tables.format_table(
        [f"{n_labelled:,} documents under {N_TOPICS} labels", "Peak MB", "Seconds"],
        (
            [name, tables.format_megabytes(peak_bytes), tables.format_seconds(seconds)]
            for name, (seconds, peak_bytes) in label_usages.items()
        ),
    )
    growth = max(long_usages[name].peak_bytes / short_usages[name].peak_bytes for name in TOKEN_SCALING_COMMANDS)
    targets = [
        Target(
            f"Peak memory for {LENGTHS[1] // LENGTHS[0]} times the tokens, worst command",
            growth,
            "at most",
            MAX_MEMORY_GROWTH,
            "{:.2f} times",
        ),
        *(
            Target(f"{name}, peak memory", usage.peak_bytes / 1e9, "under", 2, "{:.2f} GB")
            for name, usage in label_usages.items()
        ),
    ]
    return BenchmarkResult([by_tokens, by_labels], targets)


def write_shards(directory: Path, n_documents: int, length: int) -> None:
    """Write synthetic texts, labelled by main topic, to ``parts/``, with ``links.csv`` and ``new.parquet``."""
    with tempfile.TemporaryDirectory() as counts_directory:
        corpus, links, _, proportions = make_planted_network(
            n_documents, n_topics=N_TOPICS, length=length, folder=counts_directory, random_state=0
        )
        ids, labels, start = pl.Series([f"d{id}" for id in corpus.ids]), proportions.argmax(axis=1), 0
        (directory / "parts").mkdir()
        for shard_index, block in enumerate(corpus.counts.blocks()):
            rows, start = np.arange(start, start + block.shape[0]), start + block.shape[0]
            shard = pl.DataFrame(
                {"id": ids[rows], "text": convert_counts_to_texts(block, corpus.vocabulary), "label": labels[rows]}
            )
            shard.write_parquet(directory / "parts" / f"part-{shard_index}.parquet")
            if shard_index == 0:
                shard.head(N_QUERIES).drop("id").write_parquet(directory / "new.parquet")
    sources, targets = links.directed.nonzero()
    pl.DataFrame({"source": ids[sources], "target": ids[targets]}).write_csv(directory / "links.csv")


def _measure_commands(commands: dict[str, str], n_documents: int, length: int) -> dict[str, ResourceUsage]:
    def build_arguments(command: str) -> list[str]:
        return ["-c", command] if command == EVALUATE_SCRIPT else ["-m", "topicweave", *command.split()]

    with tempfile.TemporaryDirectory() as directory:
        write_shards(Path(directory), n_documents, length)
        return {
            name: measure_process([sys.executable, *build_arguments(command)], Path(directory))
            for name, command in commands.items()
        }
