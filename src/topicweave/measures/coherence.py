"""Topic coherence (PMI, NPMI, UMass and C_v), from the co-occurrence of top words in a reference corpus.

``joint`` is a (n_topics, n_top_words, n_top_words) array of the probabilities that a sliding window contains both
words. Its diagonals are the marginal probabilities.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from topicweave.corpus.corpus import Corpus
from topicweave.corpus.disk_texts import iter_text_chunks
from topicweave.kernels.measures import count_window_cooccurrences
from topicweave.text.counts import to_count_matrix
from topicweave.text.segmentation import TokenSequences
from topicweave.text.tokenizer import Vectorizer
from topicweave.utils.array_types import Float64Array
from topicweave.utils.messages import InputError, format_count, log_warning

#: Counts have no token order, so their window is always the whole document.
type ReferenceCorpus = TokenSequences | sparse.csr_array

DOCUMENT_WINDOW = 1 << 40  # longer than any document
# Added to a probability and not to a count, so that coherence is invariant to the size of the reference.
PROBABILITY_EPSILON = 1e-12


def build_reference_corpus(
    corpus: Corpus, vocabulary: Sequence[str] | None, vectorizer: Vectorizer | None, n_words: int
) -> ReferenceCorpus:
    """Encode ``corpus`` in the word indices of a model with this ``vocabulary``, ``vectorizer`` and ``n_words``."""
    if corpus.stored_texts is not None and vocabulary is not None:
        vectorizer = vectorizer or Vectorizer.from_words(vocabulary)
        return TokenSequences.from_batches(map(vectorizer.encode_texts, iter_text_chunks(corpus.stored_texts)))
    counts = corpus.counts_for(vocabulary, vectorizer)
    if counts.shape[1] != n_words:
        columns = format_count(counts.shape[1], "column")
        raise InputError(f"`reference` has {columns}, expected {n_words:,}: one for each word of the model.")
    return counts


def compute_coherences(
    top_words: ArrayLike, reference: ReferenceCorpus, measures: Sequence[str], window: int | None = None
) -> dict[str, Float64Array]:
    """Return an array of topic coherences for each name in ``measures``.

    ``top_words`` is (n_topics, n_top_words), with word indices in rank order. ``window`` overrides the default
    window sizes, in tokens. A pair with a word that is absent from ``reference`` scores 0, except in "umass", where
    it scores as a pair that never co-occurs. With one top word, the result is NaN.
    """
    if unknown := [name for name in measures if name not in COHERENCE_MEASURES]:
        raise InputError(f"Unknown coherence measure {unknown[0]!r}. Choose from {', '.join(COHERENCE_MEASURES)}.")
    if window is not None and window < 2:
        raise InputError(f"`window` must be at least 2, not {window}.")
    top_words = np.asarray(top_words)
    if top_words.ndim != 2 or top_words.dtype.kind not in "iu" or not top_words.size or top_words.min() < 0:
        raise InputError("`top_words` must be a non-empty matrix of word indices, with one row per topic.")
    if isinstance(reference, TokenSequences):
        tokens, widths = reference, {name: window or COHERENCE_MEASURES[name].window for name in measures}
    else:
        counts = to_count_matrix(reference)
        tokens = TokenSequences(counts.indptr.astype(np.int64), counts.indices)
        widths = dict.fromkeys(measures, DOCUMENT_WINDOW)
    if not len(tokens.indices):
        raise InputError("The reference corpus has none of the model's words. Use a corpus in the same language.")
    if top_words.shape[1] < 2:
        return {name: np.full(len(top_words), np.nan) for name in measures}
    joint = {width: _compute_joint_probabilities(top_words, tokens, width) for width in set(widths.values())}
    # A word is absent for all window sizes or for none, so one size suffices.
    if joint and (n_absent := len(np.unique(top_words[_get_marginals(next(iter(joint.values()))) == 0]))):
        text = f"The reference corpus lacks {format_count(n_absent, 'top word')}."
        log_warning(f"{text} Their pairs score 0, or in umass as never co-occurring.", "top_words_not_in_reference")
    return {name: COHERENCE_MEASURES[name].score_topics(joint[widths[name]]) for name in measures}


def _compute_joint_probabilities(top_words: NDArray[np.integer], tokens: TokenSequences, width: int) -> Float64Array:
    """Return ``joint`` for sliding windows of ``width`` tokens."""
    words, (n_topics, n_top_words) = top_words.ravel(), top_words.shape
    # An inverted index from each word to its positions in the flattened top_words.
    positions = np.argsort(words, kind="stable").astype(np.int32)
    starts = words[positions].searchsorted(np.arange(tokens.indices.max() + 2)).astype(np.int32)
    pair_counts = np.zeros((n_topics, n_top_words, n_top_words), np.int64)
    n_windows = count_window_cooccurrences(
        tokens.offsets, tokens.indices, width, starts, positions, pair_counts.reshape(-1, n_top_words)
    )
    return (pair_counts + np.where(np.eye(n_top_words), 0, pair_counts.swapaxes(1, 2))) / n_windows


def _get_marginals(joint: Float64Array) -> Float64Array:
    return np.diagonal(joint, axis1=1, axis2=2)


def _compute_pmi(joint: Float64Array) -> Float64Array:
    expected = _get_marginals(joint)[:, :, None] * _get_marginals(joint)[:, None, :]
    return np.log(np.divide(joint + PROBABILITY_EPSILON, expected, out=np.ones_like(joint), where=expected > 0))


def _compute_npmi(joint: Float64Array) -> Float64Array:
    # Two words that are in every window give 0 / 0. They always co-occur, so their NPMI is the maximum, 1.
    return np.where(joint == 1, 1, _compute_pmi(joint) / -np.log(joint + PROBABILITY_EPSILON))


def _average_word_pairs(values: Float64Array) -> Float64Array:
    """Average ``values`` over the strict lower triangle: each word (row) with each higher-ranked word (column)."""
    rows, columns = np.tril_indices(values.shape[1], -1)
    return values[:, rows, columns].mean(axis=1)


def _compute_umass(joint: Float64Array) -> Float64Array:
    # UMass is at most 0, so a pair with an absent word scores as one that never co-occurs, and not as 0.
    conditioning = _get_marginals(joint)[:, None, :]
    return _average_word_pairs(np.log((joint + PROBABILITY_EPSILON) / np.where(conditioning > 0, conditioning, 1)))


def _compute_c_v(joint: Float64Array) -> Float64Array:
    """Return the mean cosine between a word's NPMI vector and the sum of the vectors of the topic's words."""
    word_vectors = _compute_npmi(joint)
    topic_vectors = word_vectors.sum(axis=1, keepdims=True)
    norms = np.linalg.norm(word_vectors, axis=2) * np.linalg.norm(topic_vectors, axis=2)
    return ((word_vectors * topic_vectors).sum(axis=2) / np.where(norms > 0, norms, 1)).mean(axis=1)


class _CoherenceMeasure(NamedTuple):
    window: int
    score_topics: Callable[[Float64Array], Float64Array]


COHERENCE_MEASURES = {
    "npmi": _CoherenceMeasure(10, lambda joint: _average_word_pairs(_compute_npmi(joint))),
    "pmi": _CoherenceMeasure(10, lambda joint: _average_word_pairs(_compute_pmi(joint))),
    "umass": _CoherenceMeasure(DOCUMENT_WINDOW, _compute_umass),
    "c_v": _CoherenceMeasure(110, _compute_c_v),
}
