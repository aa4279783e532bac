import sqlite3
from contextlib import closing

import polars as pl
import pytest
from support.label_reference import get_label_triples
from support.labelling_app import make_document_table, open_annotations, write_store

import topicweave as tw
from topicweave.corpus import disk_texts

LABELS = [(0, "a", "health"), (4, "a", "health"), (1, "b", "tax; trade"), (5, "b", "tax; trade")]
EXPECTED = {(f"d{row}", annotator, label) for row, annotator, label in LABELS}


def execute_sql(path, *statements):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        for statement in statements:
            database.execute(statement)


def get_labelled_texts(links, corpus):
    return {(corpus.texts[row], label) for row, _, label in links.labels.iter_rows()}


@pytest.mark.parametrize("name", ["labels.db", "no suffix", "odd ?#%20é.csv"])
def test_store_is_detected_by_content_and_labels_are_not_split(corpus, tmp_path, name):
    links = tw.Links.from_labels(str(write_store(tmp_path / name, corpus, LABELS)), corpus)
    assert (get_label_triples(links), links.n_links) == (EXPECTED, 2)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_label_options_apply_to_store(corpus, store):
    write_store(store, corpus, [*LABELS, (0, "b", "care"), (4, "b", "care")])
    assert tw.Links.from_labels(store, corpus, min_annotators=2).n_links == 1
    assert tw.Links.from_labels(store, corpus, ignore="tax; trade").n_links == 1
    assert tw.Links.from_labels(store, corpus, synonyms={"tax; trade": "care"}).n_links == 6


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda path: execute_sql(path, "PRAGMA user_version = 2"), "newer format 2.*Upgrade"),
        (lambda path: execute_sql(path, "PRAGMA application_id = 7"), "not a label store"),
        (lambda path: path.write_text("document,label\nd0,health\n" * 20), "not a label store"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4096] + bytes(4096)), "damaged"),
        (lambda path: execute_sql(path, "DROP TABLE actions"), "damaged"),
        (lambda path: execute_sql(path, "UPDATE documents SET fingerprint = '{}'"), "damaged"),
        (lambda path: execute_sql(path, "DELETE FROM documents"), "damaged"),
        (lambda path: execute_sql(path, "UPDATE actions SET label = NULL"), "damaged: action 1"),
        (lambda path: execute_sql(path, "UPDATE actions SET label = x'ff'"), "damaged: action 1"),
    ],
)
def test_rejects_newer_foreign_or_corrupt_store_without_modifying_it(corpus, store, corrupt, message):
    corrupt(write_store(store, corpus, LABELS))
    before = store.read_bytes()
    with pytest.raises(tw.InputError, match=message):
        tw.Links.from_labels(store, corpus)
    with pytest.raises(tw.InputError, match=message):
        write_store(store, corpus, LABELS)
    assert store.read_bytes() == before


def test_rejects_empty_store(corpus, store):
    with pytest.raises(tw.InputError, match="no labels or verdicts yet"):
        tw.Links.from_labels(write_store(store, corpus), corpus)


@pytest.mark.parametrize("had_ids", [True, False])
@pytest.mark.parametrize("has_ids", [True, False])
def test_labels_follow_reordered_documents(store, had_ids, has_ids):
    table = make_document_table()
    original = tw.read_corpus(table if had_ids else table.drop("id"))
    current = tw.read_corpus((table if has_ids else table.drop("id")).sample(fraction=1, shuffle=True, seed=0))
    links = tw.Links.from_labels(write_store(store, original, LABELS), current)
    assert get_labelled_texts(links, current) == {(original.texts[row], label) for row, _, label in LABELS}


def test_labels_follow_reordered_counts(corpus, store):
    original = tw.Corpus.from_counts(corpus.counts, vocabulary=corpus.vocabulary)
    current = tw.Corpus.from_counts(corpus.counts[::-1][:, ::-1], vocabulary=corpus.vocabulary[::-1])
    links = tw.Links.from_labels(write_store(store, original, LABELS), current)
    assert set(links.labels["row"]) == {len(current) - 1 - row for row, _, _ in LABELS}


@pytest.mark.parametrize("original_columns", [["text"], ["title", "text"], ["text", "title"], ["title"]])
@pytest.mark.parametrize("current_columns", [["text"], ["title", "text"]])
def test_matching_ignores_choice_of_text_columns(store, original_columns, current_columns):
    write_store(store, tw.read_corpus(make_document_table(), text=original_columns), LABELS)
    assert (
        get_label_triples(tw.Links.from_labels(store, tw.read_corpus(make_document_table(), text=current_columns)))
        == EXPECTED
    )


def test_streamed_corpus_is_matched_without_loading_texts(corpus, store, tmp_path, monkeypatch):
    make_document_table().reverse().drop("id").write_parquet(path := tmp_path / "docs.parquet")
    write_store(store, corpus, LABELS)
    streamed = tw.read_corpus(path, stream=True)
    monkeypatch.delattr(disk_texts, "materialize_texts")
    links = tw.Links.from_labels(store, streamed)
    assert set(links.labels["row"]) == {len(corpus) - 1 - row for row, _, _ in LABELS}
    assert tw.propose_synonyms(links, streamed).is_empty()


def test_matching_ignores_spacing_and_unicode_form(store):
    original, current = (
        tw.Corpus.from_texts([text, "b"], ids="xy") for text in ("caf\u00e9 a\r\nb", "cafe\u0301  a\nb ")
    )
    assert get_label_triples(tw.Links.from_labels(write_store(store, original, [(0, "a", "x")]), current)) == {
        ("x", "a", "x")
    }


@pytest.mark.parametrize("drop_unknown", [False, True])
def test_rejects_changed_texts_with_same_ids(corpus, store, drop_unknown):
    other_corpus = tw.read_corpus(make_document_table().with_columns(pl.col("text").reverse()))
    with pytest.raises(tw.InputError, match=r"4 of the 4 documents.*'d0' now has another text"):
        tw.Links.from_labels(write_store(store, corpus, LABELS), other_corpus, drop_unknown=drop_unknown)


def test_missing_documents_are_rejected_or_dropped(corpus, store):
    write_store(store, corpus, LABELS, [(0, 9, "a", "accept")])
    with pytest.raises(tw.InputError, match=r"none has the id 'd0'.*drop_unknown=True"):
        tw.Links.from_labels(store, corpus[1:])
    links = tw.Links.from_labels(store, corpus[1:], drop_unknown=True)
    assert (get_label_triples(links), links.n_links) == (EXPECTED - {("d0", "a", "health")}, 1)
    assert "Left out 1 of the 5 documents" in links.notices[0]


def test_edited_texts_keep_labels_only_with_trust_ids(corpus, store):
    edited = tw.read_corpus(make_document_table().with_columns(pl.col("text") + " erratum"))
    with pytest.raises(tw.InputError, match="--trust-ids"):
        tw.Links.from_labels(write_store(store, corpus, LABELS), edited)
    with open_annotations(store, edited) as annotations:
        annotations.match_edited_documents_by_id()
    assert get_label_triples(tw.Links.from_labels(store, edited)) == EXPECTED


def test_trust_ids_rejects_reassigned_ids(corpus, store):
    renumbered = tw.read_corpus(make_document_table().with_columns(pl.col("id").reverse()))
    write_store(store, corpus, LABELS)
    with open_annotations(store, renumbered) as annotations, pytest.raises(tw.InputError, match="other ids"):
        annotations.match_edited_documents_by_id()


def test_trust_ids_rejects_moved_row_numbers(corpus, store):
    texts = corpus.texts.to_list()
    write_store(store, tw.Corpus.from_texts(texts), LABELS)
    moved = tw.Corpus.from_texts([*texts[:0:-1], "edited"])
    with open_annotations(store, moved) as annotations, pytest.raises(tw.InputError, match="another order"):
        annotations.match_edited_documents_by_id()


def test_trust_ids_rejects_partly_reassigned_ids(store):
    texts = [f"text number {number}" for number in range(10)]
    write_store(store, tw.Corpus.from_texts(texts, ids=range(1, 11)), [(row, "a", "x") for row in (0, 1, 2, 8)])
    shifted = tw.Corpus.from_texts([*texts[:5], "inserted", *texts[5:]], ids=range(1, 12))
    with open_annotations(store, shifted) as annotations, pytest.raises(tw.InputError, match="other ids"):
        annotations.match_edited_documents_by_id()


def test_text_equal_to_title_does_not_match_other_document(store):
    frame = pl.DataFrame({"title": ["Budget", "Budget"], "body": ["a long text on the budget", "Budget"]})
    before, after = (tw.read_corpus(table, text=["title", "body"]) for table in (frame, frame.reverse()))
    with open_annotations(write_store(store, before, [(1, "a", "x")]), after) as annotations:
        assert annotations.build_label_table()["row"].to_list() == [0]
