"""Selection of the next document to label, by uncertainty-weighted variance reduction (A-optimal design)."""

import numpy as np
from numpy.typing import NDArray

from topicweave.classification.ridge import NOISE_VARIANCE, LabelClassifier
from topicweave.utils.array_types import Float32Array

CANDIDATE_POOL_SIZE = 1200  # The pool also serves as a sample of all unlabelled documents.
UNCERTAINTY_MARGIN_SCALE = 0.25  # The margin between the two best label scores at which uncertainty is 1/e.


class VarianceReductionSelector:
    """Greedy selection of the documents whose labels would most reduce the pool's predictive variance.

    Uncertainty sampling alone selects outliers, which say little about other documents. In Bayesian ridge regression
    the variance does not depend on the label's value, so ``pending_rows`` (assigned but unanswered) count as
    observed, and concurrent annotators receive dissimilar documents.
    """

    def __init__(self, classifier: LabelClassifier, pool: NDArray[np.intp], pending_rows: NDArray[np.intp]) -> None:
        self._pool, self._is_selected = pool, np.zeros(len(pool), bool)
        self._features, pending_features = classifier.features[pool], classifier.features[pending_rows]
        precision = classifier.precision + pending_features.T @ pending_features / NOISE_VARIANCE
        self._weight_covariance = np.linalg.inv(precision).astype(np.float32)
        self._uncertainty = _compute_margin_uncertainty(classifier.predict_scores(pool))
        self._scatter = (self._features.T * self._uncertainty) @ self._features
        projections = self._features @ self._weight_covariance
        self._variances = np.einsum("df,df->d", projections, self._features)
        # Per candidate: the uncertainty-weighted sum of its squared score covariances with the pool.
        self._influences = np.einsum("df,df->d", projections @ self._scatter, projections)

    def compute_variance_reductions(self) -> Float32Array:
        """Return each candidate's reduction of the pool's weighted variance, times its uncertainty."""
        return self._uncertainty * self._influences / (NOISE_VARIANCE + self._variances)

    def select_next(self) -> int | None:
        """Return the corpus row of the best candidate and mark it as pending, or None if the pool is exhausted."""
        if self._is_selected.all():
            return None
        best = int(np.where(self._is_selected, -np.inf, self.compute_variance_reductions()).argmax())
        self._is_selected[best] = True
        # Sherman-Morrison: one more observation is a rank-one update of the covariance.
        projection = self._weight_covariance @ self._features[best]
        covariances, predictive_variance = self._features @ projection, NOISE_VARIANCE + self._variances[best]
        cross_terms = self._features @ (self._weight_covariance @ (self._scatter @ projection))
        gains = covariances / predictive_variance
        self._influences += gains * (gains * self._influences[best] - 2 * cross_terms)
        self._variances -= gains * covariances
        self._weight_covariance -= np.outer(projection, projection / predictive_variance)
        return int(self._pool[best])


def _compute_margin_uncertainty(scores: Float32Array) -> Float32Array:
    """Map ``scores`` of shape (documents, labels) to uncertainties in (0, 1], which are 1 for a tie."""
    if scores.shape[1] < 2:
        return np.ones(len(scores), np.float32)
    second_best, best = np.sort(scores, axis=1)[:, -2:].T
    return np.exp((second_best - best) / np.float32(UNCERTAINTY_MARGIN_SCALE))
