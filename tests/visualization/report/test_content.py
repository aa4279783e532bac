"""The data embedded in a report, compared with the results of the model's methods."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support.synthetic_networks import to_dense_adjacency

import topicweave as tw
from topicweave.cli.main import run_command_line


def test_topics_match_model(recommender, read_page_data):
    topics = read_page_data(recommender.report())["topics"]
    for step, weight in ((0, 0.0), (6, 0.6), (10, 1.0)):
        words = [", ".join(topic["words"][index][0] for index in topic["rankings"][step]) for topic in topics]
        assert words == recommender.topics(15, rank="relevance", weight=weight)["words"].to_list()
    assert_allclose([topic["proportion"] for topic in topics], recommender.topic_shares_, atol=1e-4)
    assert_allclose([topic["coherence"] for topic in topics], tw.coherence(recommender)["npmi"], atol=1e-3)
    for topic, typical in zip(topics, recommender.typical_documents().partition_by("topic"), strict=True):
        assert [recommender.ids_[index] for index in topic["typical_documents"]] == typical["document"].to_list()


@pytest.mark.parametrize("size", [120, 30, 1])
def test_links_and_suggestions_match_model_at_any_sample_size(recommender, links, read_page_data, size):
    data, adjacency = read_page_data(recommender.report(documents=size)), to_dense_adjacency(links)
    ids = [document["id"] for document in data["documents"]]
    rows = np.array([recommender.ids_.index(name) for name in ids])
    assert (data["sample_size"], data["document_count"], len(set(ids))) == (size, 120, len(ids))
    sources, targets = np.array(data["network"]["links"], int)
    assert adjacency[rows[sources], rows[targets]].all()
    assert ((sources < size) & (targets < size)).sum() == links[rows[:size]].n_links
    assert data["network"]["degrees"] == links.degrees[rows].tolist()
    suggestions = [
        (document["id"], ids[suggestion["document"]], suggestion["words"])
        for document in data["documents"][:size]
        for suggestion in document["suggestions"]
    ]
    expected = recommender.missing_links(ids[:size], 5, reasons=True)
    assert suggestions == expected.select("document", "suggestion", "words").rows()


def test_dense_network_is_thinned_and_known_links_are_not_suggested(corpus, planted, read_page_data):
    links = tw.Links.from_labels(dict(zip(corpus.ids, map(str, planted.labels), strict=True)), corpus)
    data = read_page_data(tw.RTM(3, random_state=0).fit(corpus, links=links).report())
    sources, targets = data["network"]["links"]
    assert data["network"]["is_thinned"]
    assert 120 < len(sources) <= 6 * 120 < links.n_links
    assert (planted.labels[sources] == planted.labels[targets]).all()
    for label, document in zip(planted.labels, data["documents"], strict=True):
        assert len(document["suggestions"]) == 5
        assert all(planted.labels[suggestion["document"]] != label for suggestion in document["suggestions"])


def test_only_long_texts_are_truncated(corpus, recommender, read_page_data, monkeypatch):
    monkeypatch.setattr("topicweave.visualization.report.views.documents.BYTES_PER_DOCUMENT", 15)
    documents = read_page_data(recommender.report())["documents"]
    assert sum(len(document["text"].encode()) for document in documents) <= 15 * 2000
    assert {document["omitted_count"] > 0 for document in documents} == {True, False}
    for document, text in zip(documents, corpus.texts, strict=True):
        assert document["text"] == text[: len(text) - document["omitted_count"]]


def test_report_without_texts_has_no_document_content(recommender, read_page_data, tmp_path):
    recommender.save(tmp_path / "bare.tw", texts=False)
    full_data = read_page_data(recommender.report(keep=["title", "remark"]))
    for report in (recommender.report(texts=False), tw.load(tmp_path / "bare.tw").report()):
        data = read_page_data(report)
        for phrase in ("Café", "Heading number", "Private remark"):
            assert phrase in str(full_data)
            assert phrase not in report.html + str(data)
        assert data["documents"] == []
        assert not report.has_texts
    with pytest.raises(tw.InputError, match="`title_column`"):
        recommender.report(texts=False, title_column="title")


def test_repeated_texts_are_not_used_as_groups(read_page_data):
    texts = ["secret plans for steel", "secret river maps"] * 6
    frame = pl.DataFrame({"title": texts, "body": ["loan bank cash", "shore mud reed"] * 6})
    for columns in (["title", "body"], ["body"]):
        model = tw.LDA(2, random_state=0).fit(tw.read_corpus(frame, text=columns))
        assert "secret river" not in str(read_page_data(model.report(texts=False)))


def test_group_columns_are_detected_or_requested(recommender, read_page_data, markup):
    assert [group["column"] for group in read_page_data(recommender.report())["groups"]] == [f"kind{markup}", "year"]
    (groups,) = read_page_data(recommender.report(by="year"))["groups"]
    assert groups["values"] == ["2000", "2001", "2002", "2003"]
    assert_allclose(np.ravel(groups["high"]), recommender.topics_by("year")["high"], atol=1e-3)


def test_streamed_corpus_gives_same_documents(planted, read_page_data, tmp_path):
    pl.DataFrame({"text": planted.texts}).write_parquet(path := tmp_path / "docs.parquet")
    in_memory, streamed = (
        read_page_data(tw.LDA(3, random_state=0).fit(tw.read_corpus(path, stream=stream)).report(documents=30))
        for stream in (False, True)
    )
    assert streamed["documents"] == in_memory["documents"]


def test_rejects_image_models():
    regions = list(np.random.default_rng(0).normal(size=(12, 3, 2)))
    captions = tw.GMMixture(2, max_iter=2, random_state=0).fit(regions, ["sky cloud", "grass tiger"] * 6)
    for model in (captions, tw.SceneModel()):
        with pytest.raises(tw.InputError, match="model of images"):
            model.report()


def test_report_is_deterministic(recommender, tmp_path):
    recommender.save(tmp_path / "model.tw")
    assert tw.load(tmp_path / "model.tw").set_params(n_jobs=2).report(documents=50) == recommender.report(documents=50)


def test_command_writes_report_and_prints_one_line_errors(recommender, read_page_data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    recommender.save("my.tw")
    options = ["--out", "page.html", "--no-texts", "--documents", "20", "--by", "year"]
    assert run_command_line(["report", "my.tw", *options]) == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page == recommender.report(texts=False, documents=20, by="year", title="my").html
    assert "texts in it" not in capsys.readouterr().err
    for options, cause in {
        "--out my.tw": "would be lost",
        "--out page.csv": ".html",
        "--out nowhere/page.html": "nowhere",
        "--out page.html --by colour": "colour",
        "--out page.html --title-column colour": "--title-column",
        "--out page.html --documents 0": "documents",
    }.items():
        assert run_command_line(["report", "my.tw", *options.split()]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == page
    with pytest.raises(tw.InputError, match="web page"):
        recommender.report(documents=1).save("my.tw")


def test_report_of_real_corpus_is_small(data):
    corpus = tw.read_corpus(data / "bills" / "documents.parquet", text="text")[:2000]
    corpus = tw.Corpus.from_texts(corpus.texts, ids=corpus.ids, metadata=corpus.metadata)
    assert len(tw.LDA(20, max_iter=5, init="random", random_state=0).fit(corpus).report().html) < 3e6


def test_report_without_texts_has_no_rare_cell_stop_word_or_warning(planted, read_page_data):
    metadata = {
        "note": [f"secret {row}" if row < 9 else None for row in range(120)],
        "kind": ["secret kind", *["one", "two"] * 59, "one"],
    }
    tokenizer = tw.Tokenizer(stop_words=["secretname"])
    corpus = tw.Corpus.from_texts(planted.texts, metadata=metadata, tokenizer=tokenizer, notices=["secret cell"])
    model = tw.LDA(3, max_iter=5, tol=0, random_state=0).fit(corpus)
    assert str(read_page_data(model.report(texts=False))).count("secret") == 0
    assert "'one'" in str(read_page_data(model.report(texts=False)))
