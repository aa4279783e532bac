"""Attempts to recover single documents' data from a report. All names and addresses are invented."""

import numpy as np
import polars as pl
import pytest
from support.synthetic_networks import make_planted_corpus

import topicweave as tw
from topicweave.cli.main import run_command_line

DOCUMENT_COUNT = 60


@pytest.fixture(scope="module")
def table():
    planted = make_planted_corpus(n_documents=DOCUMENT_COUNT, n_topics=3, alpha=0.02)
    texts = [f"{text}\n\n{text}" for text in planted.texts]
    texts[0] += "\n\nSurnamezero Surnamezero" * 6
    for row in range(1, 10):
        texts[row] += " infourdocuments" * 9 if row < 5 else " infivedocuments" * 9
    return pl.DataFrame(
        {
            "id": [f"case-{row}" for row in range(DOCUMENT_COUNT)],
            "text": texts,
            "diagnosis": [f"condition{label}" for label in planted.labels],
            "site": ["rareclinic"] * 4 + ["north", "south"] * 28,
            "email": [f"patient{row}@example.org" for row in range(DOCUMENT_COUNT)],
            "contact": [f"nurse{row % 3}@example.org" for row in range(DOCUMENT_COUNT)],
            "homePhone": [f"555 010{row % 3}" for row in range(DOCUMENT_COUNT)],
            "remark": [f"Private remark {row}" for row in range(DOCUMENT_COUNT)],
        }
    )


@pytest.fixture(scope="module")
def model(table):
    corpus = tw.read_corpus(table)
    links = tw.Links.from_labels(dict(table.select("id", "diagnosis").iter_rows()), corpus)
    return tw.RTM(3, random_state=0).fit(corpus, links=links)


@pytest.fixture(scope="module")
def read_content(read_page_data):
    return lambda report: str(report) + str(read_page_data(report))


def iter_lists(value):
    if isinstance(value, list):
        yield value
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iter_lists(item)


def test_no_document_group_or_label_member_is_recoverable(model, read_page_data, read_content):
    report = model.report(texts=False)
    data = read_page_data(report)
    assert "case-" not in read_content(report)
    assert data["documents"] == []
    assert set(data["network"]) == {"lifts", "coefficients"}
    # Topic proportions, links or degrees would need a list with an entry for each document.
    del data["objective"]
    assert max(map(len, iter_lists(data))) < DOCUMENT_COUNT
    assert data["groups"][0]["values"] == ["condition0", "condition1", "condition2"]


@pytest.mark.parametrize("paragraphs", [False, True])
@pytest.mark.parametrize("model_class", [tw.LDA, tw.LSI, tw.CTM])
def test_words_need_five_source_documents(table, model_class, paragraphs, read_page_data, read_content, tmp_path):
    model = model_class(8 if model_class is tw.LSI else 3, random_state=0).fit(
        tw.read_corpus(table, paragraphs=paragraphs)
    )
    assert "infourdocuments" in str(read_page_data(model.report(documents=1))["topics"])
    model.save(tmp_path / "model.tw", texts=False)
    for report in (model.report(texts=False), tw.load(tmp_path / "model.tw").report()):
        content = read_content(report)
        assert "surnamezero" not in content
        assert "infourdocuments" not in content
        assert "'zq" in content


def test_word_in_five_documents_is_shown(model, read_content):
    assert "infivedocuments" in read_content(model.report(texts=False))


@pytest.mark.parametrize("by", [(), "site"])
def test_groups_need_five_source_documents(table, by, read_page_data, read_content):
    model = tw.LDA(3, random_state=0).fit(tw.read_corpus(table, paragraphs=True))
    report = model.report(texts=False, by=by)
    assert "rareclinic" not in read_content(report)
    assert read_page_data(report)["groups"][-1]["values"] == ["north", "south"]
    with pytest.raises(tw.InputError, match="at least 5 source documents"):
        model.report(texts=False, by="email")


def test_slices_need_five_source_documents(table, read_page_data, read_content):
    years = pl.Series("year", [1971] * 4 + [1972, 1973] * 28)
    corpus = tw.read_corpus(table.with_columns(years), paragraphs=True)
    model = tw.DynamicCTM(3, slices="year", max_iter=3, random_state=0).fit(corpus, times="year")
    report = model.report(texts=False)
    time = read_page_data(report)["time"]
    assert time["labels"] == ["1972", "1973"]
    expected = model.trends().filter(pl.col("slice") > 0).sort("topic", "slice")["share"]
    np.testing.assert_allclose(np.ravel(time["means"]), expected, atol=1e-4)
    assert "surnamezero" not in read_content(report)


def test_topic_of_one_document_has_no_words(read_page_data):
    counts = np.zeros((21, 12), int)
    counts[:20, :6] = 10
    counts[np.arange(30) % 20, 6 + np.arange(30) // 5] = 1  # Each of the other words is in six documents.
    counts[20, 6:] = 100
    topics = read_page_data(tw.LDA(2, random_state=0).fit(counts).report(texts=False))["topics"]
    assert [len(topic["words"]) for topic in topics] == [12, 0]


def test_corpus_of_four_source_documents_is_rejected(table):
    model = tw.LDA(2, random_state=0).fit(tw.read_corpus(table.head(4), paragraphs=True))
    with pytest.raises(tw.InputError, match="has 4 source documents"):
        model.report(texts=False)


@pytest.mark.parametrize("texts", [True, False])
def test_default_report_embeds_only_listed_columns(model, texts, read_content, tmp_path, caplog):
    report = model.report(tmp_path / "page.html", texts=texts)
    for value in ("example.org", "555 010", "Private remark"):
        assert value not in read_content(report)
    assert report.columns == ("diagnosis", "site", *["labels"] * texts)
    assert "'diagnosis', 'site'" in caplog.text
    assert "'diagnosis', 'site'" in repr(report)


def test_keep_names_the_only_columns(model, read_content, tmp_path, capsys):
    model.save(tmp_path / "model.tw")
    page = tmp_path / "page.html"
    assert run_command_line(["report", str(tmp_path / "model.tw"), "--out", str(page), "--keep", "email"]) == 0
    assert "columns 'email'." in capsys.readouterr().err
    content = read_content(page.read_text(encoding="utf-8"))
    assert "patient7@example.org" in content
    assert "condition0" not in content
    assert "rareclinic" not in content
    assert model.report(keep=[]).columns == ()
    with pytest.raises(tw.InputError, match="no column 'colour'"):
        model.report(keep="colour")


def test_report_has_no_absolute_path(table, read_page_data, read_content):
    paths = [f"/home/account/study/{row}.txt" for row in range(DOCUMENT_COUNT)]
    corpus = tw.Corpus.from_texts(
        table["text"],
        ids=paths,
        metadata={
            "title": paths,
            "batch": [f"/home/account/batch{row % 2}" for row in range(DOCUMENT_COUNT)],
        },
        notices=["Read /home/account/study/0.txt as cp1252."],
    )
    model = tw.LDA(3, random_state=0).fit(corpus)
    report = model.report()
    assert "account" not in read_content(report) + read_content(model.report(texts=False))
    assert read_page_data(report)["documents"][3]["id"] == "3.txt"
    assert "Read 0.txt as cp1252." in report.html
    assert model.ids_ == paths
