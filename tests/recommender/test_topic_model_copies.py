import copy
import pickle

import numpy as np
import pytest

import topicweave as tw


@pytest.mark.parametrize("copy_model", [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_copy_of_the_topic_model_is_updated_independently(copy_model):
    counts = np.random.default_rng(0).poisson(2, (8, 12))
    links = tw.Links.from_edges([0, 2, 4], [1, 3, 5], 6)
    recommender = tw.LinkRecommender(n_components=2, random_state=0).fit(counts[:6], links=links)
    expected_scores = recommender.link_scores(counts[6:])
    assert len(copy_model(recommender.topic_model_).set_params(n_jobs=1).partial_fit(counts[6:]).ids_) == 8
    np.testing.assert_array_equal(recommender.link_scores(counts[6:]), expected_scores)
