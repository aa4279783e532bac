"""Grouped and time-ordered folds. A group is a set of dependent documents, such as duplicates or paragraphs."""

from hashlib import blake2b
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topicweave.corpus.corpus import Corpus
from topicweave.corpus.disk_counts import iter_row_blocks
from topicweave.corpus.disk_texts import iter_text_chunks
from topicweave.model_selection.splitters.basic import Fold, split_random_folds
from topicweave.utils.messages import InputError

type Times = NDArray[np.number] | NDArray[np.datetime64]


def group_duplicate_documents(corpus: Corpus) -> NDArray[np.intp]:
    """Return a group index per document. Equal texts, or rows of counts, are one group unless they are empty."""
    if corpus.stored_texts is None:
        contents = (
            block.indices[start:stop].tobytes() + block.data[start:stop].tobytes()
            for block in iter_row_blocks(corpus.counts)
            for start, stop in pairwise(block.indptr)
        )
    else:
        contents = (text.encode() for chunk in iter_text_chunks(corpus.stored_texts) for text in chunk)
    digests = (content and blake2b(content, digest_size=16).digest() for content in contents)
    indices: dict[bytes | int, int] = {}
    return np.array([indices.setdefault(digest or row, len(indices)) for row, digest in enumerate(digests)], np.intp)


def merge_identical_clusters(clusters: NDArray[np.intp], text_groups: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return each document's group index. Clusters whose texts are all identical share a group.

    One common text does not merge two clusters: a boilerplate paragraph would join most of a corpus.
    """
    documents = pl.DataFrame({"cluster": clusters, "texts": text_groups})
    by_cluster = documents.group_by("cluster").agg(pl.col("texts").unique().sort()).sort("cluster")
    first_clusters = by_cluster.select(pl.min("cluster").over("texts")).to_series().to_numpy()
    return np.unique(first_clusters, return_inverse=True)[1][clusters]


def drop_leaked_documents(fold: Fold, groups: NDArray[np.intp]) -> Fold:
    """Return ``fold`` without the held-out documents whose group also has a training document."""
    return Fold(fold.train, fold.test[~np.isin(groups[fold.test], groups[fold.train])])


def split_grouped_folds(groups: NDArray[np.intp], n_folds: int, seed: int) -> list[Fold]:
    """Assign whole groups to at most ``n_folds`` folds. With singleton groups, this is ``split_random_folds``."""
    if (n_groups := len(np.unique(groups))) < 2:
        raise InputError(
            "Cross-validation needs at least 2 distinct documents. The paragraphs of one source document "
            "count as one, and so do the documents of one `cluster`."
        )
    held_out = (np.isin(groups, test) for _, test in split_random_folds(n_groups, min(n_folds, n_groups), seed))
    return [Fold(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held_out]


def split_temporal_folds(times: Times, n_folds: int) -> list[Fold]:
    """Split the later half of the documents into at most ``n_folds`` test periods, with an expanding training window.

    Documents with the same time are never separated.
    """
    unique_times, ranks = np.unique(times, return_inverse=True)
    if len(unique_times) < 2:
        raise InputError("Time-ordered folds need at least 2 different times, but `time` has fewer.")
    n_folds = min(n_folds, len(ranks))
    starts = np.sort(ranks)[len(ranks) * np.arange(n_folds, 2 * n_folds) // (2 * n_folds)]
    return [
        Fold(np.flatnonzero(ranks < start), np.flatnonzero((start <= ranks) & (ranks < stop)))
        for start, stop in pairwise([*np.unique(starts.clip(min=1)), len(unique_times)])
    ]
