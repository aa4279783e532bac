import pandas as pd
import polars as pl
import pytest
from support.label_reference import IDS, LONG_FORMAT_CSV, get_label_triples, make_empty_corpus

import topicweave as tw

WIDE = "id,a,b\n007,Health,medicine\nh1,health,medicine\nh2,HEALTH,\nf1,farming,\nf2,farming,agriculture\n"
WIDE += "f3,,agriculture\n7,tax,\nt1,,tax\nh3,,\n"
ROWS = [tuple(line.split(",")) for line in LONG_FORMAT_CSV.splitlines()[1:]]
EXPECTED_TRIPLES = {(id, annotator, label.lower()) for id, annotator, label in ROWS}


@pytest.fixture
def read_label_text(tmp_path):
    def read_text(text, synonyms=None, **options):
        (tmp_path / "labels.csv").write_text(text)
        if isinstance(synonyms, str):
            (tmp_path / "synonyms.csv").write_text(synonyms)
            synonyms = tmp_path / "synonyms.csv"
        return tw.Links.from_labels(tmp_path / "labels.csv", make_empty_corpus(), synonyms=synonyms, **options)

    return read_text


def get_id_pairs(links):
    edges = (pair for block in links.edge_blocks() for pair in zip(*block, strict=True))
    return {f"{links.ids[source]}-{links.ids[target]}" for source, target in edges}


def get_labels_by_row(cells, **options):
    links = tw.Links.from_labels("tags", make_empty_corpus(IDS[: len(cells)], tags=cells), **options)
    labels = [links[[row]].labels["label"].to_list() for row in range(len(cells))]
    return labels, " ".join(links.notices)


def test_min_annotators_of_one_is_stricter_than_default(read_label_text):
    assert get_id_pairs(read_label_text(LONG_FORMAT_CSV)) == {"007-h1", "007-h2", "h1-h2", "f1-f2", "f2-f3", "7-t1"}
    assert get_id_pairs(read_label_text(LONG_FORMAT_CSV, min_annotators=1)) == get_id_pairs(
        read_label_text(LONG_FORMAT_CSV)
    ) - {"7-t1"}
    assert get_id_pairs(read_label_text(LONG_FORMAT_CSV, min_annotators=2)) == {"007-h1"}


@pytest.mark.parametrize(
    "text",
    [
        WIDE,
        "title,bill,a,b\n" + "".join(f"A bill,{line}\n" for line in WIDE.splitlines()[1:]),
        WIDE.replace("\n", ",checked\n").replace("checked", "Remarks", 1),
        LONG_FORMAT_CSV.replace("Health", "Health\0"),
        LONG_FORMAT_CSV.split("\n", 1)[1],
        LONG_FORMAT_CSV.replace("document,annotator,label", "Bill,Coder,Theme"),
        "\ufeffOur labels;;\r\n\r\n" + LONG_FORMAT_CSV.replace(",", " ; ").replace("\n", "\r\n"),
        "id,label,doc_id,worker_id,seconds\n" + "".join(f"7,{z},{x},{y},3\n" for x, y, z in ROWS),
        LONG_FORMAT_CSV + "007,A ,health\nh3,b,\n",
    ],
)
def test_table_layouts_give_equal_labels(read_label_text, text):
    assert get_label_triples(read_label_text(text)) == EXPECTED_TRIPLES


def test_in_memory_sources_give_equal_labels():
    frame = pd.DataFrame(ROWS, columns=["document", "annotator", "label"])
    wide = frame.pivot(index="document", columns="annotator", values="label").reindex(IDS)
    corpus = make_empty_corpus(
        **{annotator: [None if pd.isna(cell) else cell for cell in wide[annotator]] for annotator in "ab"}
    )
    for source in (
        ROWS,
        iter(ROWS),
        frame,
        frame.to_dict("records"),
        pl.DataFrame(frame.to_dict("list")),
        wide,
        ["a", "B"],
    ):
        assert get_label_triples(tw.Links.from_labels(source, corpus)) == EXPECTED_TRIPLES
    assert get_id_pairs(tw.Links.from_labels({"7": ["x", "y"], "h1": "y", "h2": "z"}, corpus)) == {"7-h1"}


@pytest.mark.parametrize(
    "spellings",
    [
        ("Santé", "Sante\u0301", "SANTÉ"),
        ("civil rights", "civil\u00a0 rights", "civil rights\u200b"),
        ("Straße", "STRASSE", "ｓｔｒａｓｓｅ"),
        ("women's", "women’s", "Women's"),
    ],
)
def test_spellings_merge_into_most_frequent(spellings):
    labels, warnings = get_labels_by_row([*spellings, spellings[0]])
    assert labels == [[spellings[0]]] * 4
    assert ("Merged the spellings" in warnings) == (spellings[0] != "civil rights")


def test_integer_codes_match_float_spellings(read_label_text):
    assert get_id_pairs(read_label_text("id,a,b\n7,3,\nh1,4,3.0\nh2,1,12.0\n")) == {"7-h1"}
    assert get_labels_by_row(["1.1", "1.10", "01"])[0] == [["1.1"], ["1.10"], ["01"]]


@pytest.mark.parametrize(
    "cell", ["tax; trade", "tax|trade;", "tax\ntrade", "tax, trade", "['tax', 'trade']", '["tax","trade"]']
)
def test_splits_multi_label_cells(cell):
    assert get_labels_by_row([cell, "tax", "trade", None])[0] == [["tax", "trade"], ["tax"], ["trade"], []]


def test_preserves_commas_inside_labels():
    arts = "Arts, culture, religion"
    assert get_labels_by_row([arts, arts.upper(), arts, "Health"])[0] == [[arts]] * 3 + [["Health"]]
    assert get_labels_by_row([f"{arts}; Health", "Arts"])[0] == [[arts, "Health"], ["Arts"]]
    assert get_labels_by_row([["a; b", arts], []])[0] == [[arts, "a; b"], []]
    labels, warnings = get_labels_by_row(["Health, mental", "Health"])
    assert labels[0] == ["Health, mental"]
    assert "`from_labels(separator)`" in warnings


def test_explicit_separator():
    assert get_labels_by_row(["a/b; c"], separator="/")[0] == [["a", "b; c"]]
    assert get_labels_by_row(["a; b"], separator="none")[0] == [["a; b"]]


@pytest.mark.parametrize(
    "synonyms",
    [
        "label,same_as,reason\nFARMING,agriculture,words\ntax,,words\n",
        "farming,agriculture\n",
        "Label,Synonyms\nagriculture,crops; farming\n",
        "from,to\nfarming,crops\ncrops,agriculture\n",
        "label,same_as\nfarming,agriculture\nagriculture,farming\n",
        {"farming": "agriculture"},
    ],
)
def test_synonyms_merge_with_warning(read_label_text, synonyms):
    links = read_label_text(LONG_FORMAT_CSV, synonyms)
    assert get_label_triples(links) == {
        (id, annotator, label.replace("farming", "agriculture")) for id, annotator, label in EXPECTED_TRIPLES
    }
    assert "'farming' to 'agriculture'" in " ".join(links.notices)


def test_empty_synonym_table_has_no_effect(read_label_text):
    assert get_label_triples(read_label_text(LONG_FORMAT_CSV, "label,same_as,reason\n")) == EXPECTED_TRIPLES


@pytest.mark.parametrize(
    ("text", "options", "phrase"),
    [
        (LONG_FORMAT_CSV + "h3,a,health\n", {}, "'health' alone makes 66.7% of the 9 links"),
        (LONG_FORMAT_CSV, {"min_annotators": 2, "ignore": "medicine"}, "no links"),
        (LONG_FORMAT_CSV + "x9,a,tax\n", {"drop_unknown": True}, "Dropped 1 label"),
        (LONG_FORMAT_CSV + "h3,,tax\n", {}, "without an annotator, first on line 13"),
        (LONG_FORMAT_CSV + "h3,a,NA\n", {}, "Took 'NA' as a label"),
        (LONG_FORMAT_CSV, {"synonyms": {"famring": "agriculture"}}, "No document has 'famring'"),
        (LONG_FORMAT_CSV.replace("annotator", "who"), {}, "left out 'who'"),
        ("id,tax,health\n7,1,0\nh1,0,1\n", {}, "as the labels of the marked rows"),
    ],
)
def test_warnings_are_recorded_and_logged(read_label_text, caplog, text, options, phrase):
    assert phrase in " ".join(read_label_text(text, **options).notices)
    assert phrase in caplog.text


def test_clean_file_has_no_warnings(read_label_text):
    assert read_label_text(LONG_FORMAT_CSV.lower()).notices == ()


def test_ignore_applies_to_synonyms(read_label_text):
    assert get_id_pairs(read_label_text(LONG_FORMAT_CSV, {"medicine": "health"}, ignore=["HEALTH", "tax"])) == {
        "f1-f2",
        "f2-f3",
    }


@pytest.mark.parametrize(
    ("text", "options", "pattern"),
    [
        (LONG_FORMAT_CSV + "\nx9,a,tax\n", {}, "line 14: no document has the id 'x9'.*`drop_unknown=True`"),
        (LONG_FORMAT_CSV + ",a,tax\n", {}, "line 13: the label lacks an id"),
        ("document,label\nx1,tax\n", {"drop_unknown": True}, "no other label matches"),
        ("bill,theme\nx1,tax\n", {}, "No column .* holds ids"),
        ("document,annotator,label\n", {}, "no labels"),
        ("document,label\n7,\n", {}, "no label in 'label'"),
        ("7,tax,tax\nh1,health,care\n", {}, "no header"),
        (LONG_FORMAT_CSV.replace("annotator,label", "who,what"), {}, "Cannot tell which columns"),
        (LONG_FORMAT_CSV, {"min_annotators": 3}, "is 3, and the labels come from 2 annotators"),
        (LONG_FORMAT_CSV, {"min_annotators": 0}, "whole number from 1"),
        (LONG_FORMAT_CSV, {"ignore": "taxes"}, "'taxes', which is not a label"),
        (LONG_FORMAT_CSV, {"separator": ""}, "needs a character"),
        (LONG_FORMAT_CSV, {"synonyms": "farming,agriculture,crops\n"}, "which two columns"),
    ],
)
def test_rejects_invalid_label_tables(read_label_text, text, options, pattern):
    with pytest.raises(tw.InputError, match=pattern):
        read_label_text(text, **options)
