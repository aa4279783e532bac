"""Stratified folds for labels that were sampled in equal numbers.

If all classes have one size, the class with the fewest training documents has the most held-out ones. A model
that counts links then predicts even random labels. These folds give each class a constant training size.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import chdtr

from topicweave.model_selection.splitters.basic import Fold

# A smaller class would have no link left in training.
MIN_CLASS_SIZE = 3
SIGNIFICANCE_LEVEL = 0.05


def find_balanced_classes(labels: pl.DataFrame, groups: NDArray[np.intp]) -> NDArray[np.int64] | None:
    """Return each group's class index, or None unless class sizes vary less than independent draws would.

    ``labels`` has the columns ``row`` and ``label``. The index is -1 for a group without exactly one label,
    or in a class below ``MIN_CLASS_SIZE``. Most of the labelled groups must have a class.
    """
    group_labels = labels.select("label", group=pl.Series(groups[labels["row"].to_numpy()])).unique()
    members = group_labels.filter(pl.len().over("group") == 1).filter(pl.len().over("label") >= MIN_CLASS_SIZE)
    class_indices = members["label"].rank("dense").cast(pl.Int64).to_numpy() - 1
    sizes = np.bincount(class_indices)
    if len(sizes) < 2 or 2 * members.height <= group_labels["group"].n_unique():
        return None
    if chdtr(len(sizes) - 1, np.square(sizes - sizes.mean()).sum() / sizes.mean()) > SIGNIFICANCE_LEVEL:
        return None
    classes = np.full(groups.max() + 1, -1)
    classes[members["group"].to_numpy()] = class_indices
    return classes


def make_balanced_folds(groups: NDArray[np.intp], classes: NDArray[np.int64], fold_count: int, seed: int) -> list[Fold]:
    """Stratify whole groups by ``classes``, and omit at most one group per class from each training set."""
    rng, fold_count = np.random.default_rng(seed), min(fold_count, len(classes))
    fold_indices = np.argsort(np.lexsort((rng.random(len(classes)), classes))) % fold_count
    max_test_sizes = -(-np.bincount(classes + 1) // fold_count)
    folds = []
    for index in range(fold_count):
        is_test = fold_indices == index
        # Within each class the held-out groups sort first, and the groups to omit follow them.
        order = np.lexsort((rng.random(len(classes)), ~is_test, classes))
        rank_in_class = np.argsort(order) - np.searchsorted(classes[order], classes)
        is_training = np.where(classes < 0, ~is_test, rank_in_class >= max_test_sizes[classes + 1])
        folds.append(Fold(np.flatnonzero(is_training[groups]), np.flatnonzero(is_test[groups])))
    return folds
