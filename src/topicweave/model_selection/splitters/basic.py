"""Shuffled k-fold splits of documents."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from topicweave.utils.messages import InputError


class Fold(NamedTuple):
    """The sorted row indices of the training documents and of the held-out documents."""

    train: NDArray[np.intp]
    test: NDArray[np.intp]


def split_random_folds(n_documents: int, n_folds: int = 10, seed: int = 0) -> list[Fold]:
    """Shuffle the documents once; fold ``f`` holds out ``permutation[f::n_folds]``.

    The result is a valid ``cv`` argument for scikit-learn.
    """
    if not 2 <= n_folds <= n_documents:
        raise InputError(f"`n_folds` must be from 2 to the number of documents, {n_documents:,}, not {n_folds}.")
    fold_indices = np.empty(n_documents, np.intp)
    fold_indices[np.random.default_rng(seed).permutation(n_documents)] = np.arange(n_documents) % n_folds
    return [Fold(np.flatnonzero(fold_indices != fold), np.flatnonzero(fold_indices == fold)) for fold in range(n_folds)]
