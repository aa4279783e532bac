"""Topic initialization by fitting extra topics and merging them."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.synthetic_networks import make_planted_corpus, match_topics

from topicweave import LDA
from topicweave.inference.initialization import merge_topics_ward


def merge_by_brute_force(word_topics, n_topics):
    """Greedily merge the pair that adds least to the weighted scatter of the topics' root probabilities."""
    sizes = word_topics.sum(axis=0)
    points, weights = np.sqrt(word_topics / sizes).T, np.sqrt(sizes)

    def compute_scatter(group):
        centre = np.average(points[group], axis=0, weights=weights[group])
        return weights[group] @ ((points[group] - centre) ** 2).sum(axis=1)

    groups = [[topic] for topic in range(len(sizes))]
    while len(groups) > n_topics:
        target, source = min(
            itertools.combinations(groups, 2),
            key=lambda pair: compute_scatter(pair[0] + pair[1]) - compute_scatter(pair[0]) - compute_scatter(pair[1]),
        )
        target += source
        groups.remove(source)
    return np.column_stack([word_topics[:, group].sum(axis=1) for group in groups])


@pytest.mark.parametrize("n_topics", [1, 3, 6, 12])
@pytest.mark.parametrize("seed", range(4))
def test_merging_equals_wards_method(n_topics, seed):
    rng = np.random.default_rng(seed)
    table = rng.dirichlet(np.full(8, 0.5), 12).T * 10 ** rng.uniform(0, 3, 12)
    assert_allclose(
        merge_topics_ward(table.astype(np.float32), n_topics), merge_by_brute_force(table, n_topics), rtol=1e-5
    )


def test_empty_topics_are_merged_first():
    table = np.array([[0, 5, 0, 4], [0, 1, 0, 2]], np.float32)
    assert sorted(merge_topics_ward(table, 2).T.tolist()) == [[4, 2], [5, 1]]


# Thirty topics in 500 words overlap, and about one fit in twelve still merges two of them.
@pytest.mark.parametrize(("n_topics", "n_words", "max_failures"), [(10, 500, 0), (30, 2000, 0), (30, 500, 1)])
def test_initialization_recovers_topics_that_random_initialization_misses(n_topics, n_words, max_failures):
    def is_failure(init, seed):
        planted = make_planted_corpus(40 * n_topics, n_words, n_topics, 60, 0.05, 15 / n_words, seed)
        model = LDA(n_topics, init=init, max_iter=40, tol=0, random_state=seed).fit(planted.counts)
        return match_topics(planted.topics, model.components_)[1].max() > 0.2

    assert sum(is_failure("scouted", seed) for seed in range(5)) <= max_failures
    assert any(is_failure("random", seed) for seed in range(5))
