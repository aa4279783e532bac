"""The class labels of a scene model's images, from an array, a metadata column or the images' subdirectories."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from topicweave.corpus.corpus import Corpus, DocumentsLike
from topicweave.images.collection import Images
from topicweave.images.reader import DIRECTORY_COLUMN
from topicweave.io.tables.table import Table
from topicweave.readers.in_memory import to_corpus
from topicweave.text.label_normalization import merge_spellings, normalize_spelling
from topicweave.text.segmentation import is_missing
from topicweave.utils.messages import InputError, format_count, format_name_list, log_warning

MAX_CLASSES = 1000
_CLASS_COLUMN_HINT = "Set `y` to the class column, or put each class's images in a subdirectory."


def _choose_class_column(table: Table) -> str:
    candidates = table.find_columns("label", "class", "category", "scene") or table.find_columns(DIRECTORY_COLUMN)
    if len(candidates) > 1:
        raise InputError(f"The classes could be in {candidates[0]!r} or {candidates[1]!r}. Name one with `y`.")
    if not candidates:
        # scikit-learn's estimator checks require the first sentence.
        raise InputError(f"SceneModel requires y to be passed, but the target y is None. {_CLASS_COLUMN_HINT}")
    return candidates[0]


def resolve_class_labels(
    X: Images | DocumentsLike, y: object, known_classes: np.ndarray | None = None
) -> tuple[Images | Corpus, np.ndarray]:
    """Return the labelled images or documents of ``X``, and their labels.

    ``y`` is an array of labels, the name of a metadata column, or None to detect the column. A column's labels take the
    spelling of the ``known_classes`` that they match, and its empty cells are skipped with a warning.
    """
    source = X if isinstance(X, Images) else to_corpus(X)
    if y is None or isinstance(y, str):
        table = Table(source.metadata, "The table of images")
        column = table.frame[table.resolve_column(y or _choose_class_column(table), "`y`")]
        if not column.dtype.is_integer() or (known_classes is not None and known_classes.dtype.kind == "U"):
            column = table.get_text_column(column.name)
        if len(unlabelled_rows := column.is_null().arg_true()):
            ids = format_name_list([source.ids[row] for row in unlabelled_rows])
            log_warning(
                f"Skipped {format_count(len(unlabelled_rows), 'image')} with no class: {ids}.", "unlabelled_images"
            )
            source, column = source[column.is_not_null().to_numpy()], column.drop_nulls()
        if column.dtype == pl.String and len(column):
            column = merge_spellings(column, "label")[0]
        if column.dtype == pl.String and known_classes is not None:
            spellings = {normalize_spelling(str(name)): name for name in known_classes.tolist()}
            return source, np.array([spellings.get(normalize_spelling(label), label) for label in column])
        return source, np.array(column.to_list())
    labels = column_or_1d(y, warn=True)
    if len(labels) != len(source):
        raise InputError(f"Got {format_count(len(labels), 'label')} for {format_count(len(source), 'image')}.")
    return source, labels


def encode_class_labels(labels: np.ndarray) -> tuple[np.ndarray, NDArray[np.intp]]:
    """Validate ``labels``, and return the sorted distinct classes and each image's index into them."""
    if not len(labels):
        raise InputError("There are no images with a class to fit.")
    if (row := next((row for row, label in enumerate(labels.tolist()) if is_missing(label)), None)) is not None:
        raise InputError(f"The class of image {row} is missing or NaN. Label the image, or remove it.")
    if labels.dtype == object:
        labels = np.array(labels.tolist()) if all(isinstance(label, str) for label in labels) else labels
    if labels.dtype.kind not in "biufUO":
        raise InputError(f"Unknown label type: classes must be strings or integers, not {labels.dtype}.")
    check_classification_targets(labels)
    class_names, class_indices = np.unique(labels, return_inverse=True)
    if len(class_names) == 1:
        raise InputError(f"The images have only one class, {class_names.tolist()[0]!r}. {_CLASS_COLUMN_HINT}")
    if len(class_names) > MAX_CLASSES:
        raise InputError(f"There are {len(class_names):,} classes, and the limit is {MAX_CLASSES:,}. Check `y`.")
    return class_names, class_indices
