from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse, stats
from sklearn.metrics import average_precision_score, ndcg_score, roc_auc_score

from topicweave.measures.links import RANKING_MEASURES, link_measures, mean_measures
from topicweave.utils.messages import InputError


@st.composite
def draw_scores_and_links(draw, max_candidates=25):
    shape = draw(st.integers(1, 4)), draw(st.integers(2, max_candidates))
    values = draw(st.sampled_from([st.integers(-1, 2), st.floats(-1e6, 1e6)]))
    scores = draw(arrays(float, shape, elements=values, fill=st.nothing()))
    return scores, draw(arrays(bool, shape, fill=st.nothing()))


def test_matches_worked_example():
    result = mean_measures([link_measures([[0.9, 0.7, 0.5, 0.3, 0.1]], [[1, 0, 0, 1, 0]], top=2)])
    assert result == pytest.approx(
        {
            "rank": 2.5,
            "recall": 0.5,
            "reciprocal_rank": (1 + 1 / 4) / 2,
            "average_precision": (1 + 2 / 4) / 2,
            "ndcg": (1 + 1 / np.log2(5)) / (1 + 1 / np.log2(3)),
            "auc": 4 / 6,
        }
    )


@given(draw_scores_and_links())
def test_matches_scipy_and_sklearn(case):
    scores, truth = case
    result = link_measures(scores, sparse.csr_array(truth))
    for query in np.flatnonzero(truth.any(axis=1)):
        row, linked = scores[query], truth[query]
        expected = {
            "rank": stats.rankdata(-row)[linked].mean(),
            "average_precision": average_precision_score(linked, row),
            "ndcg": ndcg_score([linked], [row]),
            "auc": np.nan if linked.all() else roc_auc_score(linked, row),
        }
        assert {name: result[name][query] for name in expected} == pytest.approx(expected, nan_ok=True)


@given(draw_scores_and_links(max_candidates=5), st.integers(1, 6))
def test_ties_are_averaged_over_permutations(case, top):
    scores, truth = case
    result = link_measures(scores, truth, top)
    for query in np.flatnonzero(truth.any(axis=1)):
        orders = [np.lexsort((tie_breaker, -scores[query])) for tie_breaker in permutations(range(scores.shape[1]))]
        ranks = np.array([np.flatnonzero(truth[query][order]) + 1 for order in orders])
        assert result["recall"][query] == pytest.approx((ranks <= top).mean())
        assert result["reciprocal_rank"][query] == pytest.approx((1 / ranks).mean())


@pytest.mark.parametrize("links", [[0], [5], [0, 1, 2], [1, 5]])
def test_constant_scores_perform_at_chance(links):
    truth = np.isin(np.arange(6), links)[None]
    all_orders = np.array(list(permutations(range(6))))
    chance = mean_measures([link_measures(all_orders, truth.repeat(len(all_orders), axis=0), top=2)])
    constant = mean_measures([link_measures(np.ones((1, 6)), truth, top=2)])
    assert constant.pop("average_precision") <= chance.pop("average_precision")
    assert constant == pytest.approx(chance)


@given(draw_scores_and_links(), st.integers(0, 4))
def test_mean_over_blocks_equals_mean_over_all_queries(case, boundary):
    scores, truth = case
    blocks = (link_measures(scores[rows], truth[rows]) for rows in (slice(boundary), slice(boundary, None)))
    assert mean_measures(blocks) == pytest.approx(mean_measures([link_measures(scores, truth)]), nan_ok=True)


def test_mean_excludes_queries_without_links():
    result = link_measures([[3, 2, 1], [3, 2, 1]], [[0, 0, 0], [0, 1, 0]])
    assert all(np.isnan(result[name][0]) for name in RANKING_MEASURES)
    assert mean_measures([result])["rank"] == 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shapes", [[], [(0, 3)], [(2, 0)], [(2, 3)]])
def test_means_are_nan_without_links(shapes):
    means = mean_measures(link_measures(np.ones(shape), sparse.csr_array(shape)) for shape in shapes)
    assert all(np.isnan(means[name]) for name in RANKING_MEASURES)


def test_duplicate_entries_weights_and_explicit_zeros_are_ignored():
    truth = sparse.csr_array(([1, 0, 5, 1], [2, 0, 1, 2], [0, 4]), shape=(1, 3))
    assert link_measures([[3, 2, 1]], truth)["rank"] == [2.5]
    assert truth.indices.tolist() == [2, 0, 1, 2]


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, bool])
def test_accepts_any_real_dtype(dtype):
    assert link_measures(np.array([[1, 0, 0]], dtype), [[0, 1, 0]])["rank"] == [2.5]


def test_infinite_scores_are_ranked():
    assert link_measures([[-np.inf, 0, -np.inf, np.inf]], [[1, 0, 1, 0]])["rank"] == [3.5]


@pytest.mark.parametrize(
    ("scores", "truth", "top", "message"),
    [
        ([[1, np.nan]], [[1, 0]], 10, "NaN"),
        ([[1, 2]], [[1, 0, 0]], 10, "queries by candidates"),
        ([1, 2], [1, 0], 10, "queries by candidates"),
        ([[1, 2]], [[1, 0]], 0, "at least 1"),
    ],
)
def test_rejects_invalid_input(scores, truth, top, message):
    with pytest.raises(InputError, match=message):
        link_measures(scores, truth, top)
