import sqlite3
import time
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from support.label_reference import get_label_triples
from support.labelling_app import THEMES, open_dispatcher, write_store

import topicweave as tw
from topicweave.io import label_store
from topicweave.labelling import read_handlers
from topicweave.labelling.catalog import DocumentCatalog
from topicweave.labelling.request_validation import InvalidRequestError
from topicweave.readers.tables.columns import choose_title_column

TIMEOUT_SECONDS = 300  # The first search may have to compile the kernels.


class Annotator:
    """A simulated annotator. Calling it sends a request and returns the response."""

    def __init__(self, dispatcher, name):
        self.dispatcher, self.name = dispatcher, name

    def __call__(self, route, **fields):
        return self.dispatcher.submit_request(route, {"annotator": self.name, **fields}).result(TIMEOUT_SECONDS)

    def label_document(self, label=None):
        """Label the next document, by default with its theme, and return its id."""
        document = self("next")["document"]
        self("label", document=document["handle"], label=label or get_theme(document))
        return document["id"]

    def wait_for_pair(self):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while (response := self("pair")).get("is_searching"):
            assert time.monotonic() < deadline, "The search for uncertain pairs timed out."
            time.sleep(0.02)
        return response

    def judge_pair(self, verdict):
        source, target = self.wait_for_pair()["pair"]
        self("judge", document=source["handle"], other=target["handle"], verdict=verdict)
        return source["id"], target["id"]


def get_theme(document):
    return list(THEMES)[int(document["id"][1:]) % len(THEMES)]


@pytest.fixture
def annotator_a(dispatcher):
    return Annotator(dispatcher, "a")


@pytest.fixture
def annotator_b(dispatcher):
    return Annotator(dispatcher, "b")


@pytest.fixture
def read_saved_labels(store, corpus):
    return lambda: get_label_triples(tw.Links.from_labels(store, corpus))


def test_four_labels_cover_all_themes_and_give_correct_proposals(annotator_a):
    for _ in THEMES:
        annotator_a.label_document()
    assert {label for label, _ in annotator_a("next")["labels"]} == set(THEMES)
    for _ in range(20):
        response = annotator_a("next")
        assert response["proposals"][0] == get_theme(response["document"])
        annotator_a.label_document()


def test_concurrent_annotators_get_diverse_and_stable_assignments(dispatcher):
    annotators = [Annotator(dispatcher, name) for name in "abcd"]
    documents = [annotator("next")["document"] for annotator in annotators]
    assert set(map(get_theme, documents)) == set(THEMES)
    annotators[0].label_document()
    assert annotators[1]("next")["document"] == documents[1]


def test_each_document_is_assigned_once_and_other_annotators_documents_last(annotator_a, annotator_b, corpus):
    id_of_b, seen_ids = annotator_b.label_document(), []
    while document := annotator_a("next")["document"]:
        assert document["id"] not in seen_ids
        seen_ids.append(document["id"])
        annotator_a("skip" if len(seen_ids) % 3 else "label", document=document["handle"], label="x")
    assert sorted(seen_ids) == sorted(corpus.ids)
    assert set(seen_ids[-2:]) == {id_of_b, annotator_b("next")["document"]["id"]}


def test_assignment_is_released_after_timeout(annotator_a, annotator_b, monkeypatch):
    assigned = annotator_a("next")["document"]
    monkeypatch.setattr(read_handlers, "ANNOTATOR_TIMEOUT_SECONDS", 0)
    annotator_b("skip", document=annotator_b("overview")["topics"][0]["documents"][0]["handle"])
    assert assigned["id"] in {annotator_b.label_document() for _ in range(94)}


def test_overlap_repeats_assignments_without_proposals(catalog, store):
    with open_dispatcher(catalog, store, overlap=2) as dispatcher:
        annotator_a, annotator_b, annotator_c = (Annotator(dispatcher, name) for name in "abc")
        first_id = annotator_a.label_document()
        assert annotator_b("next")["proposals"] == []
        assert annotator_c("next")["document"]["id"] != first_id == annotator_b.label_document()
        pair = annotator_a.judge_pair("accept")
        assert annotator_b.judge_pair("accept") == pair != annotator_c.judge_pair("accept")


def test_label_and_annotator_spellings_are_normalized(annotator_a, dispatcher, read_saved_labels):
    first_id, second_id = (
        annotator_a.label_document("Health  Care"),
        Annotator(dispatcher, " A").label_document("health care\u200b"),
    )
    assert read_saved_labels() == {(first_id, "a", "Health Care"), (second_id, "a", "Health Care")}


def test_undo_reverts_only_the_annotators_actions(annotator_a, annotator_b, catalog, read_saved_labels):
    handle, labels_of_b = catalog.make_handle(0), {("d1", "b", "z")}
    for route, label in (("label", "x"), ("label", "y"), ("unlabel", None)):
        annotator_a(route, document=handle, label=label)
    annotator_b("label", document=catalog.make_handle(1), label="z")
    for label in ("y", "x", None):
        assert annotator_a("undo")["current_label"] == label
        assert read_saved_labels() == labels_of_b | ({("d0", "a", label)} if label else set())
    assert annotator_a("next")["document"]["id"] == "d0"
    with pytest.raises(InvalidRequestError, match="no step to undo"):
        annotator_a("undo")


def test_undoing_merge_restores_labels_and_preserves_later_actions(annotator_a, annotator_b, read_saved_labels):
    first_id, second_id = annotator_a.label_document("tax"), annotator_b.label_document("levy")
    with pytest.raises(InvalidRequestError, match="merge them"):
        annotator_a("rename", label="levy", new_label="TAX")
    annotator_a("merge", label="levy", new_label="tax")
    third_id = annotator_b.label_document("tax")
    annotator_b("rename", label="tax", new_label="Tax")
    assert {label for *_, label in read_saved_labels()} == {"Tax"}
    annotator_a("undo")
    assert read_saved_labels() == {(first_id, "a", "Tax"), (second_id, "b", "levy"), (third_id, "b", "Tax")}


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("label", {"label": " \u200b\u200d"}, "from 1 to 100"),
        ("label", {"label": "x" * 101}, "from 1 to 100"),
        ("label", {"label": 7}, "must be a string"),
        ("label", {"label": "x", "annotator": ""}, "annotator must"),
        ("label", {"label": "x", "document": "0-00000000"}, "other documents"),
        ("skip", {"document": "9999-0"}, "other documents"),
        ("rename", {"label": "x", "new_label": "y"}, "no label “x”"),
        ("judge", {"verdict": "maybe"}, "accept or reject"),
        ("documents", {"topic": 4}, "from 0 to 3"),
    ],
)
def test_invalid_request_is_rejected_without_affecting_its_batch(
    dispatcher, catalog, read_saved_labels, name, fields, message
):
    body = {"annotator": "a", "document": catalog.make_handle(0)}
    valid_future, invalid_future = (
        dispatcher.submit_request("label", body | {"label": "valid"}),
        dispatcher.submit_request(name, body | fields),
    )
    with pytest.raises(InvalidRequestError, match=message):
        invalid_future.result()
    valid_future.result()
    assert read_saved_labels() == {("d0", "a", "valid")}


def test_failed_commit_is_not_acknowledged_or_displayed(catalog, store, read_saved_labels, monkeypatch):
    monkeypatch.setattr(label_store, "BUSY_TIMEOUT_SECONDS", 0.05)
    with open_dispatcher(catalog, store) as dispatcher:
        annotator_a = Annotator(dispatcher, "a")
        with closing(sqlite3.connect(store, isolation_level=None)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM actions").fetchall()  # The shared lock lets a write begin, but not commit.
            with pytest.raises(tw.InputError, match="locked"):
                annotator_a.label_document("lost")
        assert annotator_a("labels")["labels"] == []
        assert {(annotator_a.label_document("valid"), "a", "valid")} == read_saved_labels()


def test_two_dispatchers_share_one_store(annotator_a, corpus, store, read_saved_labels):
    with open_dispatcher(reversed_catalog := DocumentCatalog(corpus[::-1], 2, n_jobs=1), store) as second_dispatcher:
        annotator_b, first_id = Annotator(second_dispatcher, "b"), annotator_a.label_document("x")
        annotator_b("label", document=reversed_catalog.make_handle(corpus.ids[::-1].index(first_id)), label="X")
    assert annotator_a("labels")["labels"] == [{"label": "x", "document_count": 1, "annotators": ["a", "b"]}]
    assert read_saved_labels() == {(first_id, "a", "x"), (first_id, "b", "x")}


def test_pairs_are_ordered_by_uncertainty(catalog, corpus, store):
    rng = np.random.default_rng(0)
    sources = rng.integers(len(corpus), size=900)
    links = tw.Links.from_edges(sources, (sources + 4 * rng.integers(1, 24, 900)) % 96, 96, ids=corpus.ids)
    with open_dispatcher(catalog, store, links=links) as dispatcher:
        annotator_a, predictions, judged_pairs = Annotator(dispatcher, "a"), [], set()
        for _ in range(15):
            response = annotator_a.wait_for_pair()
            source, target = ([int(document["id"][1:])] for document in response["pair"])
            assert response["prediction"]["is_linked"] == bool(links.between(source, target).nnz)
            assert len(set(map(get_theme, response["pair"]))) == 1
            predictions.append(response["prediction"])
            judged_pairs.add(annotator_a.judge_pair("reject"))
    distances = [abs(prediction["probability"] - 0.5) for prediction in predictions]
    assert (len(judged_pairs), distances) == (15, sorted(distances))
    assert distances[-1] < 0.05
    assert {prediction["is_linked"] for prediction in predictions} == {True, False}


def test_label_network_is_reviewed_by_default(catalog, corpus, store):
    write_store(store, corpus, [(row, "a", theme) for row, theme in enumerate(corpus.metadata["theme"][:48])])
    with open_dispatcher(catalog, store) as dispatcher:
        assert min(int(document["id"][1:]) for document in Annotator(dispatcher, "a").wait_for_pair()["pair"]) < 48


@pytest.mark.parametrize("texts", [["tax law"], ["tax law", "tax law"], ["tax law", "", "tax rate", "law rate"]])
def test_tiny_corpus_exhausts_documents_and_pairs(store, texts):
    with open_dispatcher(DocumentCatalog(tw.Corpus.from_texts(texts), n_jobs=1), store) as dispatcher:
        annotator_a, nonempty_count = Annotator(dispatcher, "a"), sum(map(bool, texts))
        for _ in range(nonempty_count * (nonempty_count - 1) // 2):
            annotator_a.judge_pair("pass")
        assert annotator_a.wait_for_pair()["pair"] is None
        assert len({annotator_a.label_document("x") for _ in texts}) == len(texts)
        assert annotator_a("next")["document"] is None


def test_count_corpus_is_displayed_and_searched_as_words(corpus, store):
    count_corpus = tw.Corpus.from_counts(corpus.counts, vocabulary=corpus.vocabulary)
    with open_dispatcher(DocumentCatalog(count_corpus, 4, n_jobs=1), store) as dispatcher:
        document = Annotator(dispatcher, "a")("next")["document"]
        words = corpus.texts[int(document["id"])].split()
        assert dict(document["word_counts"]) == {word: words.count(word) for word in words}
        assert (
            Annotator(dispatcher, "a")("documents", search="Wolf")["total"] == corpus.texts.str.contains("wolf").sum()
        )


def test_metadata_is_displayed_only_on_request(corpus, catalog):
    assert "health" not in str(catalog.serialize_document(0))
    assert DocumentCatalog(corpus, 2, keep=["theme"], n_jobs=1).serialize_document(0)["metadata"] == [
        ["theme", "health"]
    ]
    assert DocumentCatalog(corpus, 2, title_column="Theme", n_jobs=1).serialize_document(0)["title"] == "health"


def test_skipped_pair_is_assigned_to_another_annotator(catalog, store):
    with open_dispatcher(catalog, store) as dispatcher:
        annotator_a, annotator_b = Annotator(dispatcher, "a"), Annotator(dispatcher, "b")
        skipped_pair = annotator_a.judge_pair("pass")
        assert annotator_a.judge_pair("accept") != skipped_pair
        assert annotator_b.judge_pair("accept") == skipped_pair


def test_categorical_subject_column_is_not_a_title():
    frame = pl.DataFrame({"subject": ["tax", "tax", "farm", "farm"], "name": list("abcd")})
    assert [choose_title_column(metadata) for metadata in (frame, frame[1:3], frame.drop("name"))] == [
        "name",
        "subject",
        None,
    ]
