import pickle

import numpy as np
import polars as pl
import pytest
from support.label_reference import build_label_links, compute_reference_network

import topicweave as tw
from topicweave.io.archive import Archive, write_archive

N_DOCUMENTS = 90


@pytest.fixture(scope="module")
def labelled():
    rng = np.random.default_rng(0)
    themes = np.arange(N_DOCUMENTS) % 3
    counts = rng.poisson(0.2 + 2 * (np.arange(30) % 3 == themes[:, None]))
    triples = [
        (row, annotator, f"theme {themes[row] if rng.random() < 0.8 else rng.integers(3)}")
        for row in range(N_DOCUMENTS)
        for annotator in "abc"
    ]
    return tw.Corpus.from_counts(counts, ids=[f"d{row}" for row in range(N_DOCUMENTS)]), triples


@pytest.mark.parametrize("threshold", [None, 2])
@pytest.mark.parametrize(
    "settings", [{}, {"link": "sigmoid"}, {"link_term": "published"}, {"link_term": "published-in-turn"}]
)
def test_label_groups_equal_explicit_network(labelled, threshold, settings):
    corpus, triples = labelled
    grouped, explicit = (
        tw.RTM(3, max_iter=8, tol=0, random_state=0, **settings).fit(corpus, links=links)
        for links in (
            build_label_links(triples, corpus, threshold),
            compute_reference_network(triples, N_DOCUMENTS, threshold)[0],
        )
    )
    for name in ("components_", "document_topics_", "link_coefficients_", "link_strength_"):
        np.testing.assert_allclose(getattr(grouped, name), getattr(explicit, name), rtol=1e-3, atol=1e-4)


@pytest.fixture
def saved(labelled, tmp_path):
    corpus, triples = labelled
    links = build_label_links(triples, corpus, 2)
    tw.RTM(3, max_iter=5, random_state=0).fit(corpus, links=links).save(tmp_path / "model.tw")
    return tmp_path / "model.tw", links


def test_saved_model_preserves_labels_and_threshold(saved):
    path, links = saved
    for model in (tw.load(path), pickle.loads(pickle.dumps(tw.load(path)))):
        assert model.links_.labels.equals(links.labels)
        assert model.links_.ids == links.ids
        assert model.links_.degrees.tolist() == links.degrees.tolist()


@pytest.mark.parametrize(
    ("name", "corrupt"),
    [
        ("labels", lambda labels: labels.with_columns(pl.col("row") + 10)),
        ("labels", lambda labels: labels.with_columns(pl.col("row") - 1)),
        ("labels", lambda labels: labels.drop("annotator")),
        ("label_rule", lambda rule: {"min_annotators": "two"}),
    ],
)
def test_rejects_corrupt_labels(saved, name, corrupt):
    archive = Archive(saved[0])
    sections = {section: archive[section] for section in archive}
    write_archive(saved[0], archive.header, sections | {name: corrupt(sections[name])})
    with pytest.raises(tw.InputError, match=f"section '{name}'"):
        _ = tw.load(saved[0]).links_
