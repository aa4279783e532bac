"""Adapter for MALLET's command line. Sweeps are timed from its log, which excludes JVM start-up and file I/O."""

import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.harness.topic_fits import ALPHA, ETA, N_THREADS, GibbsResult, reorder_vocabulary_columns, to_token_lists
from benchmarks.peers import Peer
from topicweave.utils.array_types import Float64Array

SEED = 1  # MALLET treats 0 as a request to seed from the clock.


def _find_version() -> str | None:
    if (command := shutil.which("mallet")) is None:
        return None
    # MALLET has no version option, so read conda's metadata or the name of the installation directory.
    prefix = Path(command).resolve().parents[1]
    versioned_path = next(prefix.glob("conda-meta/mallet-*.json"), prefix)
    version = re.search(r"\d+(\.\d+)+", versioned_path.name)
    return version[0] if version else "of unknown version"


PEER = Peer("MALLET", _find_version, "put mallet on PATH")


def run_gibbs(counts: sparse.csr_array, n_topics: int, sweeps: int) -> GibbsResult:
    """Run ``sweeps`` Gibbs sweeps, which must be a multiple of 10."""
    with tempfile.TemporaryDirectory() as directory:
        texts_path, instances_path, counts_path = (Path(directory, name) for name in ("texts", "instances", "counts"))
        texts_path.write_text("".join(f"document none {' '.join(tokens)}\n" for tokens in to_token_lists(counts)))
        _run_mallet("import-file", input=texts_path, output=instances_path, keep_sequence=True, token_regex=r"\S+")
        finish_times = _run_mallet(
            "train-topics",
            input=instances_path,
            num_topics=n_topics,
            num_iterations=sweeps,
            num_threads=N_THREADS,
            alpha=ALPHA * n_topics,
            beta=ETA,
            optimize_interval=0,
            show_topics_interval=0,
            random_seed=SEED,
            word_topic_counts_file=counts_path,
        )
        return GibbsResult.from_sweep_times(_read_counts(counts_path, n_topics) + ETA, finish_times)


def _run_mallet(task: str, **options: object) -> dict[int, float]:
    """Run a MALLET task, and return the clock time of each logged sweep, by sweep number."""
    command, finish_times, log = ["mallet", task], {}, []
    for name, value in options.items():
        command += [f"--{name.replace('_', '-')}", str(value)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        for line in process.stdout or ():
            log.append(line)
            if sweep := re.match(r"<(\d+)>", line):
                finish_times[int(sweep[1])] = time.perf_counter()
    if process.returncode:
        raise SystemExit(f"mallet {task} failed:\n{''.join(log)}")
    return finish_times


def _read_counts(path: Path, n_topics: int) -> Float64Array:
    """Parse a word-topic counts file, whose lines are a word index, a word and ``topic:count`` pairs."""
    lines = [line.split() for line in path.read_text().splitlines()]
    table = np.zeros((n_topics, len(lines)))
    for column, (_, _, *pairs) in enumerate(lines):
        for topic, count in (pair.split(":") for pair in pairs):
            table[int(topic), column] = int(count)
    return reorder_vocabulary_columns(table, (line[1] for line in lines))
