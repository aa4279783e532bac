"""Vocabulary pruning by document frequency."""

import math

import numpy as np
from numpy.typing import NDArray

from topicweave.utils.messages import InputError, format_count

# In a smaller corpus, document frequencies are too noisy for automatic pruning.
MIN_DOCUMENTS_TO_PRUNE = 100
AUTOMATIC_MIN_DF = {10_000: 5, 1_000: 3, MIN_DOCUMENTS_TO_PRUNE: 2, 0: 1}  # By minimum corpus size.
BOILERPLATE_DOCUMENT_FRACTION = 0.7
MAX_BOILERPLATE_TOKEN_FRACTION = 0.2


def resolve_min_df(min_df: float | None, n_documents: int) -> int:
    """Return ``min_df`` as a number of documents. None selects it from the corpus size."""
    if min_df is None:
        return next(min_documents for min_size, min_documents in AUTOMATIC_MIN_DF.items() if n_documents >= min_size)
    return math.ceil(_to_document_count(min_df, n_documents))


def prune_vocabulary(
    word_sums: NDArray[np.float64], n_documents: int, min_df: float | None, max_df: float | None, max_words: int | None
) -> NDArray[np.intp]:
    """Return the sorted indices of the words to keep. Ties for ``max_words`` go to the lower index.

    ``word_sums`` has shape (2, n_words): the document frequency and the total count of each word.
    """
    document_frequencies, word_totals = word_sums
    min_documents = resolve_min_df(min_df, n_documents)
    if not len(indices := np.flatnonzero(document_frequencies >= max(min_documents, 1))):
        raise InputError(
            f"The vocabulary is empty: no word is in at least {min_documents:,} of the "
            f"{format_count(n_documents, 'document')}. Lower `min_df`."
        )
    if max_df is None:
        indices = indices[~_detect_boilerplate(document_frequencies[indices], word_totals[indices], n_documents)]
    else:
        max_documents = math.floor(_to_document_count(max_df, n_documents))
        indices = indices[document_frequencies[indices] <= max_documents]
        if not len(indices):
            raise InputError(
                f"The vocabulary is empty: no word is in at least {min_documents:,} and at most {max_documents:,} "
                f"of the {format_count(n_documents, 'document')}. Raise `max_df` or lower `min_df`."
            )
    return np.sort(indices[np.argsort(-word_totals[indices], kind="stable")[:max_words]])


def _to_document_count(limit: float, n_documents: int) -> float:
    # Rounded, because 0.07 * 100 exceeds 7 in floating point.
    return limit if isinstance(limit, int) else round(limit * n_documents, 6)


def _detect_boilerplate(
    document_frequencies: NDArray[np.integer], word_totals: NDArray[np.floating], n_documents: int
) -> NDArray[np.bool_]:
    """Return a mask of the uninformative words that occur in most documents. It never selects all words."""
    is_common = document_frequencies > _to_document_count(BOILERPLATE_DOCUMENT_FRACTION, n_documents)
    if word_totals[is_common].sum() > MAX_BOILERPLATE_TOKEN_FRACTION * word_totals.sum():
        # Long documents also have topical words in common. Those are bursty, whereas a boilerplate word has a
        # higher document frequency than a Poisson model of its total count predicts.
        poisson_frequencies = -n_documents * np.expm1(-word_totals / n_documents)
        is_common &= document_frequencies > np.ceil(poisson_frequencies)
    return is_common & (n_documents >= MIN_DOCUMENTS_TO_PRUNE and not is_common.all())
