"""A fitted recommender has the public members of its topic model, and no others."""

import pytest
from support.contract import LINKS, TEXTS

import topicweave as tw

TOPIC_MODEL_CLASSES = tw.LDA, tw.RTM, tw.PLSI, tw.CTM, tw.DynamicCTM


def list_public_members(model):
    return {name for name in dir(model) if not name.startswith("_") and not name.endswith("_request")}


@pytest.mark.parametrize("model_class", TOPIC_MODEL_CLASSES)
def test_members_match_the_topic_model(model_class, tmp_path):
    recommender = tw.LinkRecommender(model_class(3, max_iter=3), random_state=0)
    assert not hasattr(recommender, "perplexity")
    recommender.fit(TEXTS, links=LINKS).save(tmp_path / "model.tw")
    recommender = tw.load(tmp_path / "model.tw")
    topic_model = recommender.topic_model_
    expected = list_public_members(topic_model) - {"partial_fit"}
    assert [name for name in expected if not hasattr(recommender, name)] == []
    unexpected = {"partial_fit", "trends", "correlations", "predict_words", "mean_", "rho", "tempering_"} - expected
    assert [name for name in unexpected if hasattr(recommender, name)] == []
    assert recommender.perplexity(TEXTS) == topic_model.perplexity(TEXTS)
    if model_class is tw.DynamicCTM:
        assert recommender.trends(0, level=0.9).equals(topic_model.trends(0, level=0.9))
