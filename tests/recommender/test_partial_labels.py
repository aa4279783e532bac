"""Unlabelled documents are unknown, not non-links. All labels here are simulated."""

import numpy as np
import polars as pl
import pytest

import topicweave as tw
from topicweave.io.archive import Archive, write_archive

CLASS_COUNT, TRAINING_COUNT, QUERY_COUNT, LABELLED_COUNT = 4, 400, 40, 80
CLASSES = np.arange(TRAINING_COUNT + QUERY_COUNT) % CLASS_COUNT
IS_SAME_CLASS = np.equal.outer(CLASSES[TRAINING_COUNT:], CLASSES[:TRAINING_COUNT])
IS_LABELLED = np.arange(TRAINING_COUNT) < LABELLED_COUNT


@pytest.fixture(scope="module")
def corpus():
    """Each class has 60 exclusive words, and 60 more are common to all classes."""
    word_classes = np.arange(60 * (CLASS_COUNT + 1)) // 60
    rates = 0.3 * (word_classes == CLASSES[:, None]) + 0.2 * (word_classes == CLASS_COUNT)
    counts = np.random.default_rng(0).poisson(rates)
    return tw.Corpus.from_counts(counts, ids=[f"d{row}" for row in range(len(counts))])


def make_links(corpus, classes):
    labels = {f"d{row}": f"class {label}" for row, label in enumerate(classes)}
    return tw.Links.from_labels(labels, corpus[:TRAINING_COUNT])


def fit_model(corpus, classes, model_type=tw.LinkRecommender, **parameters):
    model = model_type(n_components=CLASS_COUNT, max_iter=20, random_state=0, **parameters)
    return model.fit(corpus[:TRAINING_COUNT], links=make_links(corpus, classes))


@pytest.fixture(scope="module")
def partial_model(corpus):
    return fit_model(corpus, CLASSES[:LABELLED_COUNT])


def test_scores_match_those_of_the_fully_labelled_fit(corpus, partial_model):
    queries = corpus[TRAINING_COUNT:]
    expected = fit_model(corpus, CLASSES[:TRAINING_COUNT]).link_scores(queries)[IS_SAME_CLASS].mean()
    scores = partial_model.link_scores(queries)
    assert expected > 0.95
    for is_candidate in (IS_LABELLED, ~IS_LABELLED):
        assert scores[IS_SAME_CLASS & is_candidate].mean() == pytest.approx(expected, abs=0.05)
        assert scores[~IS_SAME_CLASS & is_candidate].mean() < 0.03


@pytest.mark.parametrize("parameters", [{}, {"link": "sigmoid"}, {"link_term": "published"}])
def test_rtm_scores_match_those_of_the_fully_labelled_fit(corpus, parameters):
    partial, full = (
        fit_model(corpus, CLASSES[:count], tw.RTM, **parameters).link_scores(corpus[TRAINING_COUNT:])
        for count in (LABELLED_COUNT, TRAINING_COUNT)
    )
    assert partial[IS_SAME_CLASS].mean() == pytest.approx(full[IS_SAME_CLASS].mean(), rel=0.25)


@pytest.mark.parametrize("model_type", [tw.LinkRecommender, tw.RTM])
@pytest.mark.parametrize("seed", [0, 1])
def test_random_labels_give_the_base_rate(corpus, model_type, seed):
    classes = np.random.default_rng(seed).permutation(CLASSES[:LABELLED_COUNT])
    scores = fit_model(corpus, classes, model_type).link_scores(corpus[TRAINING_COUNT:])
    for is_candidate in (IS_LABELLED, ~IS_LABELLED):
        assert scores[:, is_candidate].mean() == pytest.approx(1 / CLASS_COUNT, abs=0.04)
        assert np.quantile(scores[:, is_candidate], 0.99) < 0.5


def test_label_scores_are_high_for_the_true_class(corpus, partial_model):
    missing = partial_model.missing_labels(top=1)
    assert missing["label"].to_list() == [f"class {label}" for label in CLASSES[LABELLED_COUNT:TRAINING_COUNT]]
    assert missing["score"].mean() > 0.9
    assert partial_model.suggest_labels(corpus[TRAINING_COUNT:], 1)["score"].mean() > 0.9


@pytest.mark.parametrize("document", ["d0", "d100"])
def test_missing_links_are_the_unlinked_members_of_the_class(partial_model, document):
    table = partial_model.missing_links(document, 60, reasons=True)
    assert set(table["suggestion"].str.strip_prefix("d").cast(int) % CLASS_COUNT) == {0}
    assert document not in table["suggestion"]
    assert table["score"].min() > 0.8


@pytest.mark.parametrize("known_id", ["d1", "d101"])
def test_a_known_link_is_evidence_whether_or_not_its_target_is_labelled(partial_model, known_id):
    table = partial_model.suggest_labels(np.zeros((1, partial_model.n_features_in_)), 1, known=[[known_id]])
    assert table["label"].to_list() == ["class 1"]


def test_sampled_references_and_truncated_memberships_keep_the_scores(corpus, monkeypatch):
    monkeypatch.setattr("topicweave.recommender.imputation.MAX_IMPUTATION_PAIRS", 1)
    monkeypatch.setattr("topicweave.recommender.imputation.MIN_REFERENCE_DOCUMENTS", 100)
    monkeypatch.setattr("topicweave.recommender.imputation.MAX_GROUPS_PER_DOCUMENT", 2)
    scores = fit_model(corpus, CLASSES[:200]).link_scores(corpus[TRAINING_COUNT:])[:, 200:]
    assert scores[IS_SAME_CLASS[:, 200:]].mean() > 0.8
    assert scores[~IS_SAME_CLASS[:, 200:]].mean() < 0.07


def test_a_saved_model_gives_the_same_scores(corpus, partial_model, tmp_path):
    partial_model.save(tmp_path / "model.tw", texts=False)
    queries = corpus[TRAINING_COUNT:]
    np.testing.assert_array_equal(
        tw.load(tmp_path / "model.tw").link_scores(queries), partial_model.link_scores(queries)
    )


@pytest.mark.parametrize("name", ["imputation/memberships", "imputation/group_indices"])
def test_invalid_imputation_sections_raise(corpus, partial_model, tmp_path, name):
    partial_model.save(path := tmp_path / "model.tw")
    archive = Archive(path)
    sections = {section: archive[section] for section in archive}
    write_archive(path, archive.header, sections | {name: sections[name] * 7})
    with pytest.raises(tw.InputError, match=name):
        tw.load(path).suggest(corpus[:1])


def test_a_document_with_too_few_annotators_is_unobserved(corpus):
    labels = [("d0", "a", "x"), ("d0", "b", "x"), ("d1", "a", "x"), ("d1", "b", "x"), ("d2", "a", "x")]
    links = tw.Links.from_labels(labels, corpus[:4], min_annotators=2)
    assert links.is_observed.tolist() == [True, True, False, False]
    assert links.density == 1


@pytest.mark.parametrize(("second_label", "expected"), [("x", [True, True, False, False]), ("y", [True] * 4)])
def test_verdicts_make_documents_observed_only_if_they_are_the_only_links(corpus, second_label, expected):
    links = tw.Links.from_labels({"d0": "x", "d1": second_label}, corpus[:4])
    verdicts = pl.DataFrame({"source": ["d0"], "target": ["d2"], "verdict": ["accept"]})
    assert tw.apply_verdicts(links, verdicts, corpus[:4]).is_observed.tolist() == expected


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("network_type", ["labels", "edges"])
def test_fully_observed_random_links_give_the_base_rate(corpus, network_type, seed):
    rng = np.random.default_rng(seed)
    if network_type == "labels":
        links = make_links(corpus, rng.integers(CLASS_COUNT, size=TRAINING_COUNT))
    else:
        links = tw.Links.from_edges(*rng.integers(TRAINING_COUNT, size=(2, 800)), TRAINING_COUNT)
    model = tw.LinkRecommender(n_components=CLASS_COUNT, max_iter=20, random_state=0)
    scores = model.fit(corpus[:TRAINING_COUNT], links=links).link_scores(corpus[TRAINING_COUNT:])
    assert scores.mean() == pytest.approx(links.density, rel=0.1)
    assert scores.std() < 0.2 * links.density
