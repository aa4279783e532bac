"""Classification from few labels, by one-versus-rest ridge regression on LSI coordinates and topic proportions."""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from topicweave.utils.array_types import Float32Array, Float64Array
from topicweave.utils.arrays import normalize_rows_l2

N_LSI_COMPONENTS = 128
TOPIC_FEATURE_WEIGHT = 0.3  # the topics' fraction of a document's squared norm; the LSI features have the remainder
INTERCEPT_FEATURE = 0.3  # the value of the constant feature
NOISE_VARIANCE = 1.0  # of a target; this is the ridge penalty, since each weight has a prior variance of 1
MIN_NORM = 1e-6


def build_document_features(coordinates: Float64Array, proportions: Float64Array) -> Float32Array:
    """Concatenate the documents' LSI ``coordinates``, the square roots of their ``proportions`` and a constant."""
    lsi_features = np.sqrt(1 - TOPIC_FEATURE_WEIGHT) * _center_and_normalize(normalize_rows_l2(coordinates, MIN_NORM))
    topic_features = np.sqrt(TOPIC_FEATURE_WEIGHT) * _center_and_normalize(np.sqrt(proportions))
    intercept = np.full((len(coordinates), 1), INTERCEPT_FEATURE)
    return np.hstack([lsi_features, topic_features, intercept], dtype=np.float32)


class LabelClassifier:
    """A ridge regression for each label, fitted to the annotations ``(rows[i], labels[i])``.

    ``features`` is (n_documents, n_features) and covers unlabelled documents too. A document with ``n`` annotations
    is one training example, and each annotation adds ``1 / n`` to the target of its label.
    ``precision`` is the posterior precision matrix of the weights.
    """

    def __init__(self, features: Float32Array, rows: NDArray[np.integer], labels: NDArray[np.integer]) -> None:
        self.features = features
        self.rows, example_indices, annotation_counts = np.unique(rows, return_inverse=True, return_counts=True)
        shape = labels.max(initial=-1) + 1, len(self.rows)
        targets = sparse.csr_array((1 / annotation_counts[example_indices], (labels, example_indices)), shape)
        examples = features[self.rows]
        self.precision = (examples.T @ examples) / NOISE_VARIANCE + np.eye(features.shape[1])
        weights = linalg.cho_solve(linalg.cho_factor(self.precision), (targets @ examples).T / NOISE_VARIANCE)
        self._weights = weights.astype(np.float32)

    def predict_scores(self, rows: NDArray[np.integer] | int) -> Float32Array:
        """Return (len(rows), n_labels) scores: about 1 if the document has the label, and about 0 otherwise."""
        return self.features[rows] @ self._weights


def _center_and_normalize(vectors: Float64Array) -> Float64Array:
    return normalize_rows_l2(vectors - vectors.mean(axis=0), MIN_NORM)
