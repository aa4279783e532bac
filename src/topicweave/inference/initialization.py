"""Topic initialization: a short fit with extra topics, followed by agglomerative merging.

A random initialization often reaches a local optimum in which one topic covers two subjects while another subject has
two topics. With extra topics every subject is found, and the duplicates are easy to detect.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicweave.corpus.disk_counts import CountMatrix, DiskCounts
from topicweave.engine.executors.threads import ThreadExecutor, ThreadPool
from topicweave.engine.loop import run_fit_loop
from topicweave.inference.admixture import LDAModel
from topicweave.inference.cvb0 import CVB0
from topicweave.kernels.simd import round_up_to_lanes
from topicweave.text.counts import to_count_matrix
from topicweave.utils.array_types import Float32Array
from topicweave.utils.blas import limit_blas_threads

INITIALIZATION_SWEEPS = 6
MAX_EXTRA_TOPICS = 100
DOCUMENTS_PER_TOPIC = 200  # a sample of this size initializes as well as the whole corpus
# For stochastic fits: they make few sweeps, and their corpus justifies a longer search but may not fit in memory.
SWEEPS_PER_ROUND, MAX_ROUNDS = 10, 4
MAX_ENTRIES_PER_TOPIC, MIN_DOCUMENTS_PER_TOPIC = 10_000, 100


def initialize_topics_by_merging(counts: CountMatrix, n_topics: int, seed: int, threads: ThreadPool) -> Float32Array:
    """Return initial (n_words, n_topics) counts, from one short fit on a sample of the documents."""
    rng = np.random.default_rng([seed, 1])
    documents = rng.permutation(np.flatnonzero(np.diff(counts.indptr)))[: DOCUMENTS_PER_TOPIC * n_topics]
    # Each topic is seeded with the words of one document.
    seed_topics = counts[np.resize(documents, n_topics + min(n_topics, MAX_EXTRA_TOPICS))].T.toarray()
    # A corpus on disk that is small enough to store responsibilities is initialized exactly as it would be in memory.
    is_small = CVB0.from_corpus_size(counts.nnz, round_up_to_lanes(n_topics)).stores_responsibilities
    if isinstance(counts, DiskCounts) and not is_small:
        sample = _sample_entries(counts, np.sort(documents), 2 * MAX_ENTRIES_PER_TOPIC * n_topics, rng)
    else:
        sample = to_count_matrix(counts[np.sort(documents)])
    return merge_topics_ward(_fit_from_seeds(seed_topics, sample, INITIALIZATION_SWEEPS, seed, threads), n_topics)


def initialize_topics_by_split_merge(
    counts: CountMatrix, n_topics: int, seed: int, threads: ThreadPool
) -> Float32Array:
    """Return initial (n_words, n_topics) counts, from rounds of fitting and merging on disjoint samples.

    Each later round seeds a competitor for each of the largest topics, because they may cover two subjects.
    """
    rng, entry_counts = np.random.default_rng([seed, 1]), np.diff(counts.indptr)
    documents, n_extra_topics = rng.permutation(np.flatnonzero(entry_counts)), min(n_topics, MAX_EXTRA_TOPICS)
    documents_per_topic = MAX_ENTRIES_PER_TOPIC / entry_counts[documents].mean()
    sample_size = int(np.clip(documents_per_topic, MIN_DOCUMENTS_PER_TOPIC, DOCUMENTS_PER_TOPIC) * n_topics)
    topics = None
    for start in range(0, np.clip(len(documents) // sample_size, 1, MAX_ROUNDS) * sample_size, sample_size):
        sample = _sample_entries(counts, documents[start : start + sample_size], MAX_ENTRIES_PER_TOPIC * n_topics, rng)
        if topics is None:
            seed_topics = sample[np.arange(n_topics + n_extra_topics) % sample.shape[0]].T.toarray()
        else:
            split_topics = np.argsort(-topics.sum(axis=0), kind="stable")[: (n_extra_topics + 1) // 2]
            document_topics = sample @ (topics[:, split_topics] / (topics.sum(axis=1, keepdims=True) + 1))
            seed_topics = np.hstack([topics, sample[document_topics.argmax(axis=0)].T.toarray()])
        fitted_topics = _fit_from_seeds(seed_topics, sample, SWEEPS_PER_ROUND, seed, threads)
        topics = merge_topics_ward(fitted_topics, n_topics, drop_diffuse=True)
    assert topics is not None
    return topics


def merge_topics_ward(word_topics: Float32Array, n_topics: int, drop_diffuse: bool = False) -> Float32Array:
    """Merge the columns of ``word_topics`` until ``n_topics`` remain, by Ward's method on Hellinger distances.

    With ``drop_diffuse``, a topic that is closer to the corpus's word distribution than to any topic is dropped.
    Otherwise such diffuse topics merge with each other, and the result displaces a real subject.
    """
    sizes = word_topics.sum(axis=0, dtype=np.float64) + 1e-30
    roots = np.sqrt(word_topics / sizes.astype(np.float32))
    with limit_blas_threads():
        distances = 1 - (roots.T @ roots).astype(np.float64)
    # Weighting by the sizes themselves would merge small, distinct topics first.
    weights = np.sqrt(sizes)
    costs = distances * np.outer(weights, weights) / np.add.outer(weights, weights)
    np.fill_diagonal(costs, np.inf)
    clusters, drop_costs = np.arange(len(sizes)), np.full(len(sizes), np.inf)
    if drop_diffuse:
        corpus_roots = np.sqrt(word_topics.sum(axis=1) / sizes.sum())
        drop_costs = (1 - np.einsum("w,wk->k", corpus_roots, roots)) * weights / 2
    for _ in range(len(sizes) - n_topics):
        target, source = np.unravel_index(costs.argmin(), costs.shape)
        if drop_costs.min() < costs[target, source]:
            dropped = drop_costs.argmin()
            costs[dropped] = costs[:, dropped] = drop_costs[dropped] = np.inf
            clusters[clusters == dropped] = -1
            continue
        drop_costs[target], drop_costs[source] = drop_costs[target] + drop_costs[source], np.inf
        # The Lance-Williams update.
        weighted_costs = (weights[target] + weights) * costs[target] + (weights[source] + weights) * costs[source]
        weighted_costs -= weights * costs[target, source]
        weights[target] += weights[source]
        costs[target] = costs[:, target] = weighted_costs / (weights[target] + weights)
        costs[source] = costs[:, source] = np.inf
        clusters[clusters == source] = target
    with limit_blas_threads():
        return word_topics @ np.equal.outer(clusters, np.unique(clusters[clusters >= 0])).astype(np.float32)


def _sample_entries(
    counts: CountMatrix, documents: NDArray[np.intp], max_entries: int, rng: np.random.Generator
) -> sparse.csr_array:
    """Subsample the non-zero counts of ``documents`` to about ``max_entries``, which bounds memory."""
    n_entries, chunks = int(np.diff(counts.indptr)[documents].sum()), []
    for rows in np.array_split(documents, min(n_entries // max_entries + 1, len(documents))):
        chunk = counts[rows]
        chunk.data *= rng.random(chunk.nnz, np.float32) < max_entries / n_entries
        chunks.append(to_count_matrix(chunk))
    return to_count_matrix(sparse.vstack(chunks))


def _fit_from_seeds(
    seed_topics: Float32Array, sample: sparse.csr_array, n_sweeps: int, seed: int, threads: ThreadPool
) -> Float32Array:
    """Run CVB0 from the columns of ``seed_topics``, scaled to equal sizes, and return the resulting counts."""
    n_topics = seed_topics.shape[1]
    model = LDAModel(sample, n_topics, CVB0.from_corpus_size(sample.nnz, round_up_to_lanes(n_topics)), None, None)
    model.initial_topics = np.divide(seed_topics, np.maximum(seed_topics.sum(axis=0), 1e-30))
    executor = ThreadExecutor(model, threads)
    fit = run_fit_loop(model, executor, seed=seed, max_iter=n_sweeps, tol=0, task="Initializing topics")
    return fit.parameters.topics.counts[:, :n_topics]
