"""Settings of the topic model benchmarks, and a common interface for every system's fitted model."""

import pickle
import sys
import tempfile
from collections.abc import Callable, Iterable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, clone

from benchmarks.harness.timing import ResourceUsage, measure_call, measure_process
from topicweave.utils.array_types import Float64Array

ALPHA, ETA, N_THREADS = 0.1, 0.01, 2
TOPICWEAVE, WARM_UP_DOCUMENTS = "topicweave", 200
# Timing starts after these sweeps, to exclude each sampler's start-up. MALLET logs every tenth sweep.
UNTIMED_SWEEPS = 10

FIT_SCRIPT = "import pickle, sys; model, counts = pickle.load(open(sys.argv[1], 'rb')); model.fit(counts)"


class FittedTopicModel(NamedTuple):
    """Topics of shape (n_topics, n_words), the fit time, and an inference function.

    ``infer`` returns the topic proportions of new documents and its own time. No time includes input conversion.
    """

    topic_words: Float64Array
    seconds: float
    infer: Callable[[sparse.csr_array], tuple[Float64Array, float]]


class GibbsResult(NamedTuple):
    """The topics after a Gibbs sampler's last sweep, and the mean time per sweep."""

    topic_words: Float64Array
    sweep_seconds: float

    @classmethod
    def from_sweep_times(cls, topic_words: Float64Array, finish_times: dict[int, float]) -> GibbsResult:
        """Compute the mean time per sweep from ``finish_times``, which maps sweep numbers to clock times."""
        last_sweep = max(finish_times)
        return cls(
            topic_words, (finish_times[last_sweep] - finish_times[UNTIMED_SWEEPS]) / (last_sweep - UNTIMED_SWEEPS)
        )


def fit_estimator(model: BaseEstimator, counts: sparse.csr_array) -> FittedTopicModel:
    """Fit and time a topicweave or scikit-learn estimator."""
    _, seconds = measure_call(lambda: model.fit(counts))
    return FittedTopicModel(
        model.components_, seconds, lambda new_counts: measure_call(lambda: model.transform(new_counts))
    )


def compile_kernels(model: BaseEstimator, counts: sparse.csr_array) -> None:
    """Fit a clone of ``model`` to a few documents, so that a timed fit does not load or compile kernels."""
    clone(model).fit(counts[:WARM_UP_DOCUMENTS])


def measure_fit_process(model: BaseEstimator, counts: sparse.csr_array) -> ResourceUsage:
    """Measure a new process that imports topicweave, loads ``counts`` and fits ``model``."""
    with tempfile.TemporaryDirectory() as directory:
        pickle_path = Path(directory, "job.pickle")
        pickle_path.write_bytes(pickle.dumps((model, counts)))
        return measure_process([sys.executable, "-c", FIT_SCRIPT, pickle_path], Path(directory))


def to_token_lists(counts: sparse.csr_array) -> list[list[str]]:
    """Convert ``counts`` to lists of tokens, where the word of column 7 is ``w7``."""
    names = np.array([f"w{column}" for column in range(counts.shape[1])], object)
    words, token_counts = names[counts.indices], counts.data.astype(int)
    return [np.repeat(words[start:stop], token_counts[start:stop]).tolist() for start, stop in pairwise(counts.indptr)]


def reorder_vocabulary_columns(topic_words: ArrayLike, vocabulary: Iterable[str]) -> Float64Array:
    """Restore the column order of the counts in the topics of a peer that was given ``to_token_lists``."""
    return np.asarray(topic_words, np.float64)[:, np.argsort([int(word[1:]) for word in vocabulary])]
