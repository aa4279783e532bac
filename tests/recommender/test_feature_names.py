"""The ranker's weights are matched to features by their stored names."""

import numpy as np
import pytest

import topicweave as tw
from topicweave.io.archive import Archive, write_archive


def save_with_features(model, path, edit):
    model.save(path)
    archive = Archive(path)
    sections = {name: archive[name] for name in archive}
    edit(sections["recommender"]["features"], sections)
    write_archive(path, archive.header, sections)
    return tw.load(path)


def test_stored_feature_order_does_not_change_scores(model, citations, tmp_path):
    def swap_first_two(features, sections):
        features[:2] = features[1], features[0]
        for head in ("text", "known"):
            weights = sections[name := f"recommender/{head}/ranker/weights"]
            sections[name] = weights.take([1, 0, *range(2, weights.shape[1])], axis=1)

    loaded = save_with_features(model, tmp_path / "model.tw", swap_first_two)
    assert np.array_equal(loaded.link_scores(citations.queries), model.link_scores(citations.queries))


def test_rejects_unknown_feature_name(model, citations, tmp_path):
    loaded = save_with_features(model, tmp_path / "model.tw", lambda features, _: features.__setitem__(0, "new"))
    with pytest.raises(tw.InputError, match="recommender"):
        loaded.link_scores(citations.queries)


def test_unlisted_feature_has_zero_weight(model, citations, tmp_path):
    names = [f"recommender/{head}/ranker/weights" for head in ("text", "known")]

    def remove_feature(features, sections):
        del features[1]
        sections |= {name: np.delete(sections[name], 1, axis=1) for name in names}

    def zero_weights(_, sections):
        sections |= {name: sections[name] * (np.arange(sections[name].shape[1]) != 1) for name in names}

    actual, expected = (
        save_with_features(model, tmp_path / edit.__name__, edit).link_scores(citations.queries)
        for edit in (remove_feature, zero_weights)
    )
    np.testing.assert_array_equal(actual, expected)
    assert not np.array_equal(actual, model.link_scores(citations.queries))
