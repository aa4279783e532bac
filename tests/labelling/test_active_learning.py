import numpy as np
from sklearn.linear_model import Ridge

from topicweave.classification.ridge import NOISE_VARIANCE, LabelClassifier
from topicweave.labelling.active_learning.document_selection import UNCERTAINTY_MARGIN_SCALE, VarianceReductionSelector
from topicweave.labelling.active_learning.uncertain_pairs import calibrate_cosines, select_uncertain_pairs
from topicweave.labelling.catalog import reorder_for_diversity

FEATURES = np.random.default_rng(0).normal(size=(40, 6)).astype(np.float32)
ROWS, LABELS = np.array([0, 1, 2, 3, 3]), np.array([0, 1, 2, 0, 1])


def test_classifier_matches_ridge_regression_on_label_fractions():
    ridge = Ridge(NOISE_VARIANCE, fit_intercept=False).fit(FEATURES[:4], [*np.eye(3), [0.5, 0.5, 0]])
    scores = LabelClassifier(FEATURES, ROWS, LABELS).predict_scores(np.arange(40))
    np.testing.assert_allclose(scores, ridge.predict(FEATURES), atol=1e-5)


def test_variance_reductions_match_brute_force_refit():
    classifier, pool, observed_rows = LabelClassifier(FEATURES, ROWS, LABELS), np.arange(6, 40), [0, 1, 2, 3, 4]
    uncertainty = np.exp(-np.diff(np.sort(classifier.predict_scores(pool)))[:, -1] / UNCERTAINTY_MARGIN_SCALE)

    def compute_pool_variance(rows):
        covariance = np.linalg.inv(np.eye(6) + FEATURES[rows].T @ FEATURES[rows] / NOISE_VARIANCE)
        return uncertainty @ np.diag(FEATURES[pool] @ covariance @ FEATURES[pool].T)

    selector = VarianceReductionSelector(classifier, pool, np.array([4]))
    for _ in range(4):
        expected = uncertainty * [
            compute_pool_variance(observed_rows) - compute_pool_variance([*observed_rows, row]) for row in pool
        ]
        np.testing.assert_allclose(selector.compute_variance_reductions(), expected, rtol=1e-3)
        best = pool[np.where(np.isin(pool, observed_rows), -1, expected).argmax()]
        assert selector.select_next() == best
        observed_rows.append(best)


def test_near_duplicates_are_moved_behind_distinct_rows():
    features = np.array([[1, 0], [1, 0.1], [0, 1]], np.float32)
    assert reorder_for_diversity(features, np.arange(3)).tolist() == [0, 2, 1]


def test_verdicts_shift_the_even_odds_cosine():
    cosines, judged_cosines = np.linspace(0, 1, 101), np.full(10, 0.7)

    def find_even_odds_cosine(judged_cosines, is_accepted):
        return cosines[
            select_uncertain_pairs(np.arange(101), calibrate_cosines(cosines, judged_cosines, is_accepted))[0]
        ]

    assert (
        find_even_odds_cosine(judged_cosines, judged_cosines > 0)
        < find_even_odds_cosine(judged_cosines[:0], judged_cosines[:0] > 0)
        < find_even_odds_cosine(judged_cosines, judged_cosines < 0)
    )


def test_least_certain_pair_of_each_source_is_selected():
    assert select_uncertain_pairs(np.array([7, 7, 8, 8]), np.array([0.9, 0.3, 0.45, 0.6])).tolist() == [2, 1]
