"""The folds of a cross-validation, in which no cluster has both training and held-out documents."""

import warnings
from collections.abc import Iterable
from typing import Protocol, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from topicweave.corpus.corpus import Corpus
from topicweave.corpus.metadata.clusters import compute_cluster_indices
from topicweave.corpus.metadata.values import resolve_document_values
from topicweave.model_selection.splitters import grouped
from topicweave.model_selection.splitters.basic import Fold
from topicweave.model_selection.splitters.stratified import find_balanced_classes, make_balanced_folds
from topicweave.utils.messages import InputError, format_count, log_warning
from topicweave.utils.validation import validate_integer

type FoldsLike = int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]]
#: The name of a metadata column, or one value per document.
type DocumentValues = str | ArrayLike


@runtime_checkable
class Splitter(Protocol):
    """A scikit-learn cross-validator."""

    def get_n_splits(self) -> int: ...
    def split(self, X: ArrayLike, y: ArrayLike | None, groups: ArrayLike) -> Iterable[tuple[ArrayLike, ArrayLike]]: ...


def make_folds(
    corpus: Corpus,
    folds: FoldsLike,
    cluster: DocumentValues | None,
    plain_folds: bool,
    times: grouped.Times | None,
    classes: NDArray[np.int64] | None,
    labels: pl.DataFrame | None,
    seed: int,
) -> list[Fold]:
    """Split ``corpus`` as :func:`topicweave.evaluate` describes. ``times`` selects time-ordered folds."""
    cluster_values = None if cluster is None else resolve_document_values(corpus, cluster, "cluster")
    if cluster_values is not None and cluster_values.is_null().all():
        raise InputError("No document has a cluster value. Set `cluster` to another column.")
    clusters = compute_cluster_indices(corpus.metadata, len(corpus), cluster_values)
    text_groups = np.arange(len(corpus)) if plain_folds else grouped.group_duplicate_documents(corpus)
    groups = grouped.merge_identical_clusters(clusters, text_groups)
    if isinstance(folds, Splitter):
        folds = _run_splitter(folds, classes, groups)
    if isinstance(folds, Iterable):
        splits = _validate_folds(folds, len(corpus))
        _reject_split_clusters(splits, clusters, corpus)
    else:
        fold_count = validate_integer("folds", folds, 2 if times is None else 1)
        if times is None:
            splits, unit = _make_random_folds(groups, labels, fold_count, seed), "documents or clusters"
        else:
            splits, unit = grouped.split_temporal_folds(times, fold_count), "later times"
        if len(splits) < fold_count:
            log_warning(
                f"There are only enough distinct {unit} for {format_count(len(splits), 'fold')}.", "fewer_folds"
            )
    remedy = "Use `random_folds=True`, or a `cluster` that does not span the times."
    splits = _drop_leaks(splits, clusters, "in the cluster or source document of a training document", remedy)
    remedy = "Use `plain_folds=True` to test identical texts."
    return _drop_leaks(splits, text_groups, "identical to a training document", remedy)


def _make_random_folds(groups: NDArray[np.intp], labels: pl.DataFrame | None, fold_count: int, seed: int) -> list[Fold]:
    classes = None if labels is None else find_balanced_classes(labels, groups)
    if classes is None:
        return grouped.split_grouped_folds(groups, fold_count, seed)
    splits = make_balanced_folds(groups, classes, fold_count, seed)
    if omitted_count := max(len(groups) - len(train) - len(test) for train, test in splits):
        log_warning(
            "The labels have nearly equal sizes, so a label's size in training would reveal the held-out labels. "
            f"To keep it constant, each fold omits up to {format_count(omitted_count, 'document')} from training.",
            "balanced_folds",
        )
    return splits


def _run_splitter(splitter: Splitter, classes: NDArray[np.int64] | None, groups: NDArray[np.intp]) -> FoldsLike:
    try:
        with warnings.catch_warnings():
            # _reject_split_clusters raises if ignoring the groups splits a cluster.
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            return list(splitter.split(np.zeros((len(groups), 1)), classes, groups))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The splitter in `folds` failed: {' '.join(str(error).split())} It gets `gold` as its y and "
            "`cluster` as its groups. To pass other arguments, use folds=splitter.split(...)."
        ) from error


def _validate_folds(folds: Iterable[tuple[ArrayLike, ArrayLike]], document_count: int) -> list[Fold]:
    pairs = [pair if np.iterable(pair) and len(pair) == 2 else ((), ()) for pair in folds]
    splits = [Fold(*map(np.unique, pair)) for pair in pairs]
    for train, test in splits or [Fold(np.arange(0), np.arange(0))]:
        rows = np.concatenate([train, test])
        is_in_range = rows.dtype.kind in "iu" and np.isin(rows, np.arange(document_count)).all()
        if not (is_in_range and len(train) and len(test) and len(np.unique(rows)) == len(rows)):
            raise InputError(
                "`folds` must be an integer, a scikit-learn splitter, or (train, test) pairs of non-empty, "
                f"disjoint lists of row indices from 0 to {document_count - 1}."
            )
    return splits


def _reject_split_clusters(splits: list[Fold], clusters: NDArray[np.intp], corpus: Corpus) -> None:
    for index, fold in enumerate(splits):
        leaked_rows = np.setdiff1d(fold.test, grouped.drop_leaked_documents(fold, clusters).test)
        if len(leaked_rows):
            raise InputError(
                f"Fold {index} holds out {corpus.ids[leaked_rows[0]]!r} and trains on the same source document "
                "or cluster, which inflates the measures. Set `folds` to an integer, or to a splitter that uses "
                "groups, such as GroupKFold or StratifiedGroupKFold."
            )


def _drop_leaks(splits: list[Fold], groups: NDArray[np.intp], reason: str, remedy: str) -> list[Fold]:
    """Apply ``drop_leaked_documents`` to each fold, and drop the folds that have no held-out document left."""
    filtered = [grouped.drop_leaked_documents(fold, groups) for fold in splits]
    total_count, remaining_count = (sum(len(fold.test) for fold in folds) for folds in (splits, filtered))
    if not remaining_count:
        raise InputError(f"Every held-out document is {reason}. {remedy}")
    if remaining_count < total_count:
        log_warning(
            f"Not tested, because {reason}: {total_count - remaining_count:,} of "
            f"{format_count(total_count, 'held-out document')}. {remedy}",
            "leaked_documents",
        )
    return [fold for fold in filtered if len(fold.test)]
