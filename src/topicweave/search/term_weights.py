"""The two weights of a word in a cosine: its IDF and its link lift."""

import numpy as np
from numpy.typing import NDArray

from topicweave.corpus.disk_counts import CountMatrix, compute_document_frequencies, partition_selected_rows
from topicweave.graph.links import Links
from topicweave.kernels.link_features import count_endpoint_words
from topicweave.text.idf import compute_idf
from topicweave.utils.array_types import Float32Array, get_csr_arrays
from topicweave.utils.batching import partition_by_cost

MAX_SCANNED_PAIRS, MAX_SAMPLED_LINKS, MAX_SAMPLED_LINKS_PER_DOCUMENT = 5_000_000, 100_000, 20
PAIRS_PER_BATCH = 500_000
# A word's lift is shrunk towards (1 / its probability) ** LIFT_PRIOR_EXPONENT, with this weight in links.
LIFT_PSEUDO_COUNT, LIFT_PRIOR_EXPONENT = 2.0, 0.35
MIN_LOG_LIFT = 0.05


def compute_idf_weights(counts: CountMatrix) -> Float32Array:
    """Return each word's smoothed IDF, or 0 for a word that occurs in no document."""
    frequencies = compute_document_frequencies(counts)
    return (compute_idf(frequencies, counts.shape[0]) * (frequencies > 0)).astype(np.float32)


def compute_word_link_lifts(counts: CountMatrix, links: Links, rng: np.random.Generator) -> Float32Array:
    """Return each word's log lift, or 0 for a word that occurs in no document.

    The lift is the number of links with the word in both documents, divided by its expectation under independence.
    """
    sources, targets = _sample_links(links, rng)
    joint_counts, source_counts, target_counts = endpoint_counts = np.zeros((3, counts.shape[1]), np.int64)
    for batch in partition_selected_rows(counts, sources):
        rows, endpoints = np.unique([sources[batch], targets[batch]], return_inverse=True)
        block_sources, block_targets = endpoints.reshape(2, -1).astype(np.int32)
        count_endpoint_words(*get_csr_arrays(counts[rows])[:2], block_sources, block_targets, endpoint_counts)
    probabilities = np.maximum(target_counts / max(len(targets), 1), 1 / len(links))
    expected_counts = source_counts * probabilities + LIFT_PSEUDO_COUNT * probabilities**LIFT_PRIOR_EXPONENT
    log_lifts = np.log((joint_counts + LIFT_PSEUDO_COUNT) / expected_counts)
    return (np.maximum(log_lifts, MIN_LOG_LIFT) * (compute_document_frequencies(counts) > 0)).astype(np.float32)


def _sample_links(links: Links, rng: np.random.Generator) -> NDArray[np.intp]:
    """Return the sources and targets of a sample of links in both directions, as a (2, n_sampled) array.

    The links of a large label group are not independent observations, so the sample per document is capped.
    """
    documents = rng.permutation(len(links))
    degrees = links.degrees[documents]
    sample_sizes = np.minimum(degrees, MAX_SAMPLED_LINKS_PER_DOCUMENT)
    in_budget = (np.cumsum(degrees) - degrees < MAX_SCANNED_PAIRS) & (np.cumsum(sample_sizes) < MAX_SAMPLED_LINKS)
    documents, sampling_rates = documents[in_budget], (sample_sizes / np.maximum(degrees, 1))[in_budget]
    endpoints = []
    for batch in partition_by_cost(degrees[in_budget], PAIRS_PER_BATCH):
        rows, targets = links.between(documents[batch], np.arange(len(links))).sorted_indices().nonzero()
        is_sampled = rng.random(len(rows)) < sampling_rates[batch][rows]
        endpoints.append([documents[batch][rows[is_sampled]], targets[is_sampled]])
    return np.hstack(endpoints)
