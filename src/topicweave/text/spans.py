"""Character offsets of tokens in the original, unnormalized text.

Normalization changes lengths, and splitting drops spaces. The tokens of a chunk still contain all of its visible
characters in order, so a count of visible characters maps a token back to its grapheme clusters.
"""

import numpy as np
from numpy.typing import NDArray

from topicweave.text.segmentation import TokenizedBatch, compute_offsets, count_visible_characters

# A character and those that normalization may compose with it: marks, the trailing jamo of a Hangul syllable, the
# second half of a Thai or Lao vowel, and half-width voicing marks.
_GRAPHEME_PATTERN = r"(?s).[\p{M}\u1160-\u11ff\u0e32\u0eb2\uff9e\uff9f]*"


def compute_token_spans(batch: TokenizedBatch) -> NDArray[np.int64]:
    """Return the (start, stop) character offsets of the tokens of ``batch``, gaps included: shape (n_tokens, 2)."""
    offsets, chunks = batch.text_chunks
    # A space follows each chunk, but the two around a line break are not in the original text.
    chunk_widths = batch.chunks.str.len_chars().to_numpy().astype(np.int64) + 1 - 2 * (batch.chunks == "\n").to_numpy()
    chunk_starts = _compute_segmented_prefix_sums(chunk_widths[chunks], offsets)

    token_offsets = batch.chunk_tokens.offsets
    token_counts = np.diff(token_offsets)[chunks]
    positions = np.repeat(token_offsets[chunks] - (token_counts.cumsum() - token_counts), token_counts)
    positions += np.arange(len(positions))
    return _compute_spans_within_chunks(batch)[positions] + np.repeat(chunk_starts, token_counts)[:, None]


def _compute_spans_within_chunks(batch: TokenizedBatch) -> NDArray[np.int64]:
    """Return the (start, stop) offsets of each token of each distinct chunk, relative to that chunk."""
    cluster_lists = batch.chunks.str.extract_all(_GRAPHEME_PATTERN)
    clusters = cluster_lists.explode(empty_as_null=False)
    cluster_offsets = compute_offsets(cluster_lists.list.len().to_numpy())
    widths = clusters.str.len_chars().to_numpy().astype(np.int64)
    starts = _compute_segmented_prefix_sums(widths, cluster_offsets)
    visible_offsets = compute_offsets(count_visible_characters(clusters))

    token_offsets, tokens = batch.chunk_tokens
    chunk_by_token = np.repeat(np.arange(len(cluster_lists)), np.diff(token_offsets))
    lengths = batch.tokens_with_clitics.str.len_chars().to_numpy().astype(np.int64)[tokens]
    chunk_starts = visible_offsets[cluster_offsets[chunk_by_token]]
    token_starts = chunk_starts + _compute_segmented_prefix_sums(lengths, token_offsets)
    first_cluster, last_cluster = (
        np.minimum(visible_offsets.searchsorted(position, "right"), cluster_offsets[chunk_by_token + 1]) - 1
        for position in (token_starts, token_starts + lengths - 1)
    )
    return np.column_stack([starts[first_cluster], starts[last_cluster] + widths[last_cluster]])


def _compute_segmented_prefix_sums(values: NDArray[np.integer], offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the exclusive prefix sums of ``values``, restarting at each of ``offsets``."""
    sums = compute_offsets(values)
    return sums[:-1] - np.repeat(sums[offsets[:-1]], np.diff(offsets))
