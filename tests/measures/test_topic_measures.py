import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import log_loss

from topicweave import Links
from topicweave.measures.clustering import compute_clustering_scores, compute_edge_homophily
from topicweave.measures.link_likelihood import LinkLogLikelihood, summarize_link_likelihoods
from topicweave.measures.links import link_measures, mean_measures
from topicweave.measures.topic_diversity import compute_topic_diversity, compute_topic_stability


def test_top_weighted_measures_separate_equal_mean_ranks():
    def measure_ranks(ranks):
        all_ranks = np.arange(1, 201)
        return mean_measures([link_measures([-all_ranks], [np.isin(all_ranks, ranks)])])

    two_hits, one_hit = measure_ranks([1, 2, 100]), measure_ranks([1, 50, 52])
    assert two_hits["rank"] == one_hit["rank"]
    for name in ("reciprocal_rank", "average_precision", "ndcg", "recall"):
        assert two_hits[name] > 1.2 * one_hit[name]


def test_word_rank_counts_each_distinct_word_once():
    ranks = link_measures([[0.4, 0.3, 0.15, 0.15]] * 2, [[5, 0, 0, 1], [0, 0, 0, 0]])["rank"]
    np.testing.assert_array_equal(ranks, [(1 + 3.5) / 2, np.nan])


def test_block_likelihoods_sum_to_the_log_loss():
    rng = np.random.default_rng(0)
    probabilities, truth = rng.random((6, 9)), rng.random((6, 9)) < 0.3
    halves = (slice(2), slice(2, 6))
    values = summarize_link_likelihoods(
        [LinkLogLikelihood.from_probabilities(probabilities[rows], sparse.csr_array(truth[rows])) for rows in halves]
    )
    loss = log_loss(truth.ravel(), probabilities.ravel(), normalize=False)
    assert values["pair_likelihood"] == pytest.approx(-loss / truth.sum())
    assert values["link_likelihood"] == pytest.approx(np.log(probabilities[truth]).mean())


def test_likelihood_is_nan_for_scores_outside_unit_interval():
    likelihood = LinkLogLikelihood.from_probabilities([[2, 0.5]], sparse.csr_array([[1, 0]]))
    assert np.isnan(summarize_link_likelihoods([likelihood])["link_likelihood"])


def test_diversity_is_the_fraction_of_distinct_words():
    assert compute_topic_diversity(np.array([[0, 1, 2], [2, 3, 0]])) == 4 / 6


def test_stability_uses_optimal_topic_matching():
    top_words = np.array([[0, 1, 2], [3, 4, 5]])
    assert compute_topic_stability([top_words, top_words[::-1, ::-1]]) == 1
    assert compute_topic_stability([top_words, np.array([[0, 1, 2], [0, 1, 5]])]) == 4 / 6
    assert compute_topic_stability([top_words, top_words, top_words + 6]) == pytest.approx(1 / 3)


def test_homophily_excludes_documents_without_a_class():
    links = Links.from_edges([0, 0, 2, 3], [1, 2, 3, 4], 5)
    assert compute_edge_homophily(links, [0, 0, 1, 1, -1]) == 2 / 3


def test_purity_and_nmi():
    proportions = np.eye(3)[[0, 0, 1, 1, 2]]
    assert compute_clustering_scores(proportions, [1, 1, 0, 0, -1]) == {"purity": 1, "nmi": 1}
    assert compute_clustering_scores(proportions, [0, 1, 0, 1, -1]) == {"purity": 0.5, "nmi": 0}
    assert compute_clustering_scores(proportions, [0, 0, 0, 0, 0])["purity"] == 1
