import numpy as np
from support.synthetic_networks import make_label_links, make_planted_corpus

import topicweave as tw
from topicweave.recommender.features import extractor
from topicweave.recommender.features.table import FEATURE_INDEX, WALK_WEIGHT_FLOOR


def test_dense_network_disables_random_walks_before_and_after_saving(monkeypatch, caplog, tmp_path):
    planted = make_planted_corpus(300, 100, 3, alpha=0.05)
    with monkeypatch.context() as patched:
        patched.setattr(extractor, "MAX_WALK_COST", 0)
        model = tw.LinkRecommender(n_components=3, random_state=0)
        model.fit(planted.counts[:250], links=make_label_links(planted.labels[:250])).save(tmp_path / "model.tw")
    assert "network_too_dense" in [record.code for record in caplog.records]

    loaded = tw.load(tmp_path / "model.tw")
    scores = loaded.link_scores(planted.counts[250:])
    np.testing.assert_array_equal(scores, model.link_scores(planted.counts[250:]))
    assert (planted.labels[scores.argmax(axis=1)] == planted.labels[250:]).mean() > 0.9
    features = loaded._feature_extractor.compute_features(
        loaded._build_query_set(planted.counts[250:]).get_queries(slice(None))
    )
    np.testing.assert_allclose(features[FEATURE_INDEX["linked_to_similar"]], np.log(WALK_WEIGHT_FLOOR))
