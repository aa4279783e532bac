"""The generative process of an admixture model: sampling words, and inferring the topic of an observed word."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicweave.search.queries import split_query_blocks
from topicweave.utils.array_types import Float64Array


def sample_word_counts(
    proportions: Float64Array, lengths: NDArray[np.integer], topic_words: Float64Array, rng: np.random.Generator
) -> sparse.csr_array:
    """Sample an (n_documents, n_words) count matrix, in time proportional to the number of tokens.

    ``proportions`` has shape (n_documents, K), ``lengths`` (n_documents,) and ``topic_words`` (K, n_words).
    """
    document_topics, n_words = rng.multinomial(lengths, proportions), topic_words.shape[1]
    rows, columns = [], []
    for token_counts, probabilities in zip(document_topics.T, topic_words, strict=True):
        # Shuffling one multinomial sample is faster than a binary search for each token.
        word_counts = rng.multinomial(token_counts.sum(), probabilities)
        columns.append(rng.permutation(np.repeat(np.arange(n_words, dtype=np.int32), word_counts)))
        rows.append(np.repeat(np.arange(len(lengths), dtype=np.int32), token_counts))
    coordinates = np.concatenate(rows), np.concatenate(columns)
    return sparse.csr_array((np.ones(len(coordinates[0]), np.float32), coordinates), (len(lengths), n_words))


def infer_token_topics(
    proportions: Float64Array, topic_words: Float64Array, documents: NDArray[np.integer], words: NDArray[np.integer]
) -> tuple[NDArray[np.intp], Float64Array]:
    """Return the most probable topic of each pair ``(documents[i], words[i])``, and its posterior probability."""
    word_topics = np.ascontiguousarray(topic_words.T)
    topics, probabilities = np.empty(len(words), np.intp), np.empty(len(words))
    for batch in split_query_blocks(len(words), len(topic_words)):
        joint = proportions.take(documents[batch], axis=0) * word_topics.take(words[batch], axis=0)
        topics[batch] = joint.argmax(axis=1)
        probabilities[batch] = joint[np.arange(len(joint)), topics[batch]] / np.einsum("ik->i", joint)
    return topics, probabilities
