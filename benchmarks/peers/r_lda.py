"""Adapter for R's lda package. r_lda.R times the sampler, which excludes R's start-up and file I/O."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.harness.corpora import LinkedCorpus
from benchmarks.harness.rankers import N_TOPICS, SEED, FittedRanker
from benchmarks.peers import Peer
from topicweave.utils.array_types import Float64Array

SWEEPS, ALPHA, ETA, LINK_COEFFICIENT = 100, 0.25, 0.05, 10


def _find_version() -> str | None:
    if shutil.which("Rscript") is None:
        return None
    command = ["Rscript", "-e", 'cat(format(packageVersion("lda")))']
    process = subprocess.run(command, capture_output=True, text=True)
    return None if process.returncode else process.stdout.strip()


PEER = Peer("R lda", _find_version, "put an Rscript that has the package lda on PATH")


def fit_rtm(network: LinkedCorpus, by_token: bool = False) -> FittedRanker:
    """Fit R's RTM. It samples one topic for all occurrences of a word in a document, unless ``by_token``."""
    pairs = network.list_edges()
    # Listing each link in both directions gives better ranks than listing it once, at about the same cost.
    links = np.concatenate([pairs, pairs[:, ::-1]])
    outputs = _run_r_task("fit", network.counts, by_token, links=links, coefficient=np.array([LINK_COEFFICIENT]))
    training_proportions = _compute_proportions(outputs["topic_counts"])

    def score_links(query_counts: sparse.csr_array) -> Float64Array:
        # With one coefficient for all topics, predictive.link.probability is monotonic in this dot product.
        return (
            _compute_proportions(_run_r_task("infer", query_counts, by_token, topics=outputs["topics"])["topic_counts"])
            @ training_proportions.T
        )

    return FittedRanker(outputs["seconds"].item(), score_links)


def _compute_proportions(topic_counts: Float64Array) -> Float64Array:
    smoothed = topic_counts + ALPHA
    return smoothed / smoothed.sum(axis=1, keepdims=True)


def _run_r_task(task: str, counts: sparse.csr_array, by_token: bool, **inputs: np.ndarray) -> dict[str, Float64Array]:
    """Run a task of r_lda.R, exchanging matrices as text files."""
    nonzeros = counts.tocoo()
    entries = np.column_stack([nonzeros.row, nonzeros.col, nonzeros.data]).astype(int)
    if by_token:
        entries = entries.repeat(entries[:, 2], axis=0)
        entries[:, 2] = 1
    inputs["entries"] = entries
    inputs["settings"] = np.array([*counts.shape, N_TOPICS, SWEEPS, ALPHA, ETA, SEED])
    with tempfile.TemporaryDirectory() as directory:
        for name, values in inputs.items():
            np.savetxt(Path(directory, f"{name}.in"), values, fmt="%.10g")
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), task, directory], check=True)
        return {path.stem: np.loadtxt(path, ndmin=2) for path in Path(directory).glob("*.out")}
