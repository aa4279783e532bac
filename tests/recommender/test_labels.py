"""The recommender on networks built from simulated labels."""

import numpy as np
import pytest
from support.synthetic_networks import to_dense_adjacency

import topicweave as tw


@pytest.fixture(scope="module")
def label_model(citations, fit_recommender):
    return fit_recommender(citations.training, tw.Links.from_labels("class", citations.training))


def test_suggest_labels_recovers_planted_classes(citations, label_model):
    table = label_model.suggest_labels(citations.queries, 2)
    assert table.columns == ["document", "rank", "label", "score", "share"]
    best = table.filter(rank=1)
    assert (best["label"] == citations.queries.metadata["class"]).mean() > 0.85
    members = (citations.training.metadata["class"] == best["label"][0]).to_numpy()
    assert best["score"][0] == pytest.approx(label_model.link_scores(citations.queries)[0, members].mean(), 1e-4)


def test_one_known_link_determines_the_label(citations, label_model):
    table = label_model.suggest_labels(citations.queries, 1, known=make_single_known_links(citations))
    assert (table["label"] == citations.queries.metadata["class"]).mean() > 0.97


def make_single_known_links(citations):
    training, queries = np.split(citations.classes, [len(citations.training)])
    is_same_class = np.equal.outer(queries, training)
    return is_same_class & (is_same_class.cumsum(axis=1) == 1)


def test_fully_linked_documents_have_low_missing_link_scores(label_model):
    assert label_model.missing_links(top=1)["score"].median() < 0.3


def test_suggest_labels_rejects_network_without_labels(citations, model):
    with pytest.raises(tw.InputError, match="not made from labels"):
        model.suggest_labels(citations.queries)


def test_label_groups_match_the_explicit_network(citations, fit_recommender):
    # LDA's topics do not depend on the links. Only the explicit network has a direction.
    parameters = {"topic_model": tw.LDA(), "ignore": ["direction"]}
    groups = tw.Links.from_labels("class", citations.training)
    grouped, explicit = (
        fit_recommender(citations.training, links, **parameters)
        for links in (groups, tw.Links.from_matrix(to_dense_adjacency(groups)))
    )
    for known in (None, make_single_known_links(citations)):
        scores = [model.link_scores(citations.queries, known=known) for model in (grouped, explicit)]
        np.testing.assert_allclose(*scores, atol=0.02)


def test_missing_labels_recovers_classes_from_few_labels(citations, fit_recommender):
    training, classes = citations.training, citations.training.metadata["class"]
    model = fit_recommender(
        training, tw.Links.from_labels(dict(zip(training.ids[:60], classes[:60], strict=True)), training)
    )
    table = model.missing_labels(top=99, keep="class")
    best = table.filter(rank=1)
    assert best["document"].to_list() == training.ids[60:]
    assert best["class"].to_list() == classes[60:].to_list()
    assert (best["label"] == best["class"]).mean() > 0.8
    scores = table["score"].to_numpy().reshape(len(best), -1)
    np.testing.assert_allclose(table["share"], (scores / scores.sum(axis=1, keepdims=True)).ravel())
    assert model.missing_labels(training.ids[0], 1)["label"].to_list() == [classes[0]]
    assert model.missing_labels(reversed(training.ids[60:]), 1, keep="class")["class"].equals(classes[60:].reverse())


def test_missing_labels_is_empty_when_all_are_labelled(label_model, caplog):
    assert label_model.missing_labels(keep="class").shape == (0, 6)
    assert [record.code for record in caplog.records] == ["all_documents_labelled"]
