"""Adapter for tomotopy."""

import time
import warnings

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
lazy import tomotopy

from benchmarks.harness.rankers import SEED
from benchmarks.harness.timing import measure_call
from benchmarks.harness.topic_fits import (
    ALPHA,
    ETA,
    N_THREADS,
    UNTIMED_SWEEPS,
    FittedTopicModel,
    GibbsResult,
    reorder_vocabulary_columns,
    to_token_lists,
)
from benchmarks.peers import Peer
from topicweave.utils.array_types import Float64Array

PEER = Peer.from_package("tomotopy")


def fit_lda(counts: sparse.csr_array, n_topics: int, sweeps: int) -> FittedTopicModel:
    """Fit with tomotopy's defaults, which learn the document-topic prior."""
    model = _build_model(counts, n_topics)
    _, seconds = measure_call(lambda: _train_model(model, sweeps))

    def infer_topics(new_counts: sparse.csr_array) -> tuple[Float64Array, float]:
        documents = [model.make_doc(tokens) for tokens in to_token_lists(new_counts)]
        workers = min(N_THREADS, len(documents))
        (proportions, _), seconds = measure_call(lambda: model.infer(documents, workers=workers))
        return np.array(proportions), seconds

    return FittedTopicModel(_get_topic_words(model), seconds, infer_topics)


def run_gibbs(counts: sparse.csr_array, n_topics: int, sweeps: int) -> GibbsResult:
    model, finish_times = _build_model(counts, n_topics), {}
    model.optim_interval = 0
    for last_sweep in (UNTIMED_SWEEPS, sweeps):
        _train_model(model, last_sweep - model.global_step)
        finish_times[last_sweep] = time.perf_counter()
    return GibbsResult.from_sweep_times(_get_topic_words(model), finish_times)


def fit_dynamic_model(
    counts: sparse.csr_array, slices: NDArray[np.intp], n_topics: int, sweeps: int
) -> tuple[list[Float64Array], float]:
    """Fit DTModel with its defaults, and return the topics of each time slice and the fit time."""
    model = tomotopy.DTModel(k=n_topics, t=int(slices.max()) + 1, seed=SEED)
    for tokens, slice_index in zip(to_token_lists(counts), slices.tolist(), strict=True):
        model.add_doc(tokens, timepoint=slice_index)
    _, seconds = measure_call(lambda: _train_model(model, sweeps))
    return [_get_topic_words(model, timepoint=slice_index) for slice_index in range(model.num_timepoints)], seconds


def _build_model(counts: sparse.csr_array, n_topics: int) -> tomotopy.LDAModel:
    model = tomotopy.LDAModel(k=n_topics, alpha=ALPHA, eta=ETA, seed=SEED)
    for tokens in to_token_lists(counts):
        model.add_doc(tokens)
    return model


def _train_model(model: tomotopy.LDAModel, sweeps: int) -> None:
    # tomotopy warns that a seed does not make multithreaded training reproducible.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        model.train(sweeps, workers=N_THREADS)


def _get_topic_words(model: tomotopy.LDAModel, **options: int) -> Float64Array:
    return reorder_vocabulary_columns(
        [model.get_topic_word_dist(topic, **options) for topic in range(model.k)], model.used_vocabs
    )
