"""Document completion perplexity: infer topic proportions from some of a document's tokens, and score the others."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from topicweave.kernels.measures import fit_proportions_em
from topicweave.kernels.sampling import sample_binomial_thinning
from topicweave.text.counts import to_count_matrix
from topicweave.utils.array_types import Float64Array, get_csr_arrays
from topicweave.utils.arrays import normalize_rows
from topicweave.utils.input_types import MatrixLike
from topicweave.utils.messages import InputError

PRODUCTS_PER_BLOCK = 1 << 18
TABLE_DOCUMENT_PRIOR, TABLE_EM_STEPS = 0.1, 50


def split_tokens(counts: sparse.csr_array, fraction: float = 0.5) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Split ``counts`` by binomial thinning into observed tokens, about ``fraction`` of all, and held-out tokens.

    The split of a document depends only on its counts, not on its row or on the other documents.
    """
    observed, held_out = counts.copy(), counts.copy()
    sample_binomial_thinning(*get_csr_arrays(counts), fraction, observed.data)
    held_out.data = np.maximum(counts.data - observed.data, 0)
    return to_count_matrix(observed), to_count_matrix(held_out)


def compute_token_probabilities(
    proportions: Float64Array, topic_words: Float64Array, counts: sparse.csr_array
) -> Float64Array:
    """Return the entries of ``proportions @ topic_words`` at the stored entries of ``counts``, in CSR order."""
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    word_topics, probabilities = np.ascontiguousarray(topic_words.T), np.empty(counts.nnz)
    block_size = max(PRODUCTS_PER_BLOCK // len(topic_words), 1)
    for start in range(0, counts.nnz, block_size):
        block = slice(start, start + block_size)
        probabilities[block] = np.einsum("ik,ik->i", proportions[rows[block]], word_topics[counts.indices[block]])
    return probabilities


def compute_perplexity(proportions: Float64Array, topic_words: Float64Array, counts: sparse.csr_array) -> float:
    """Return the exponential of the mean negative log probability of the tokens in ``counts``."""
    if counts.nnz == 0:
        raise InputError("Cannot compute perplexity: the documents have too few words in the model's vocabulary.")
    log_probabilities = np.log(compute_token_probabilities(proportions, topic_words, counts))
    return float(np.exp(-np.average(log_probabilities, weights=counts.data.astype(np.float64))))


def table_perplexity(topic_words: ArrayLike, counts: MatrixLike) -> float:
    """Compute the completion perplexity of a topic-word matrix, to compare topics from any model or library.

    Proportions are inferred by the same method for every matrix: 50 EM steps with a pseudo-count of 0.1 per topic.

    Parameters
    ----------
    topic_words : array of shape (n_topics, n_words)
        Non-negative weights. The rows need not sum to 1.
    counts : sparse or dense matrix of shape (n_documents, n_words)
        Held-out documents, without the words that do not occur in the training documents.

    Returns
    -------
    float
        Lower is better. It is infinite if a held-out word has zero weight in every topic.

    Raises
    ------
    InputError
        If the column counts differ, or a row of ``topic_words`` is not proportional to a distribution.
    """
    weights, count_matrix = np.asarray(topic_words, np.float64), to_count_matrix(counts)
    if weights.ndim != 2 or weights.shape[1] != count_matrix.shape[1]:
        raise InputError(
            f"`topic_words` has shape {weights.shape} and `counts` {count_matrix.shape}. Both need one column per word."
        )
    if not is_topic_table(weights):
        raise InputError("Each row of `topic_words` must be finite, non-negative and not all zero.")
    probabilities, (observed, held_out) = normalize_rows(weights), split_tokens(count_matrix)
    proportions = np.full((observed.shape[0], len(weights)), 1 / len(weights))
    word_topics = np.ascontiguousarray(probabilities.T)
    fit_proportions_em(*get_csr_arrays(observed), word_topics, TABLE_DOCUMENT_PRIOR, TABLE_EM_STEPS, proportions)
    with np.errstate(divide="ignore"):
        return compute_perplexity(proportions, probabilities, held_out)


def is_topic_table(weights: Float64Array) -> bool:
    """Return whether every row of ``weights`` is proportional to a probability distribution."""
    return bool(np.isfinite(weights).all() and (weights >= 0).all() and weights.any(axis=1).all())
