"""The data that a model file holds. All names and addresses are invented."""

import io
import zipfile

import numpy as np
import polars as pl
import pytest
from PIL import Image
from support.synthetic_networks import make_planted_corpus

import topicweave as tw
from topicweave.cli.main import run_command_line

DOCUMENT_COUNT = 40
PLANTED = make_planted_corpus(n_documents=DOCUMENT_COUNT, n_topics=3)
TABLE = pl.DataFrame(
    {
        "id": [f"d{row}" for row in range(DOCUMENT_COUNT)],
        "text": [f"{text}\n\n{text}" for text in PLANTED.texts],
        "area": [f"area{label}" for label in PLANTED.labels],
        "email": [f"patient{row}@example.org" for row in range(DOCUMENT_COUNT)],
        "transcript": ["The caller described her debts in full."] * DOCUMENT_COUNT,
    }
)
NEW_TABLE = TABLE.head(5).with_columns(id="new-" + pl.col("id"))


def read_content(path):
    """Return all members of a model file as text, with its tables decompressed."""
    with zipfile.ZipFile(path) as archive:
        return "\n".join(
            str(pl.read_parquet(io.BytesIO(archive.read(name))).to_dict(as_series=False))
            if name.endswith(".parquet")
            else name + archive.read(name).decode(errors="replace")
            for name in archive.namelist()
        )


def save_and_load(model, directory, **options):
    model.save(directory / "model.tw", **options)
    return tw.load(directory / "model.tw")


@pytest.fixture
def docs(tmp_path):
    """A table whose encoding causes a warning that names its absolute path."""
    path = tmp_path / "private study" / "docs.csv"
    path.parent.mkdir()
    path.write_bytes(TABLE.with_columns(place=pl.lit("café crème")).write_csv().encode("cp1252"))
    return path


def test_no_texts_omits_metadata_counts_and_paths(docs, tmp_path, capsys):
    output = tmp_path / "model.tw"
    assert run_command_line(["fit", str(docs), "--topics", "3", "--no-texts", "--out", str(output)]) == 0
    for value in ("example.org", "debts", "area0", "private study", "sections/counts"):
        assert value not in read_content(output)
    message = capsys.readouterr().err
    assert "no metadata" in message
    assert "word counts" not in message
    assert run_command_line(["topics", str(output), "--name", "0=Health"]) == 0
    assert "sections/counts" not in read_content(output)


def test_keep_names_the_columns_and_the_command_lists_them(docs, tmp_path, capsys):
    output = tmp_path / "model.tw"
    command = ["fit", str(docs), "--topics", "3", "--no-texts", "--keep-counts", "--out", str(output), "--keep"]
    assert run_command_line([*command, "colour"]) == 1
    assert "Fitted" not in capsys.readouterr().err
    assert run_command_line([*command, "area"]) == 0
    message = capsys.readouterr().err
    assert "the metadata in 'area'" in message
    assert "word counts" in message
    assert tw.load(output).metadata_.equals(TABLE.select("area"))


def test_recommender_keeps_counts_but_no_annotator_name_or_warning(tmp_path):
    corpus = tw.read_corpus(TABLE)
    labels = pl.concat(
        TABLE.select("id", annotator=pl.lit(name), label="area") for name in ("codername1", "codername2")
    )
    links = tw.Links.from_labels(labels, corpus, min_annotators=2)
    links.notices = ("Dropped 'strangerid'.",)
    model = tw.LinkRecommender(n_components=3, max_iter=5, random_state=0).fit(corpus, links=links)
    loaded = save_and_load(model, tmp_path, texts=False)
    for value in ("codername", "strangerid", "example.org"):
        assert value not in read_content(tmp_path / "model.tw")
    assert loaded.suggest(NEW_TABLE, reasons=True).equals(model.suggest(NEW_TABLE, reasons=True))
    assert loaded.links_.n_links == links.n_links > 0

    topic_model = tw.RTM(3, max_iter=5, random_state=0).fit(corpus, links=links)
    loaded = save_and_load(topic_model, tmp_path, texts=False, keep_counts=True)
    new_labels = labels.filter(pl.col("id") == "d0").with_columns(id=pl.lit("new-d0"))
    new_links = tw.Links.from_labels(new_labels, tw.read_corpus(NEW_TABLE), min_annotators=2)
    with pytest.raises(tw.InputError, match="annotators' names"):
        loaded.partial_fit(NEW_TABLE, links=new_links)


def test_only_stop_words_that_affect_counting_are_saved(tmp_path):
    texts = [f"{text} tariff Surnamezero" for text in PLANTED.texts]
    tokenizer = tw.Tokenizer(stop_words=["Surnamezero", "tariffs", "Givenname Surnamezero", "steel tariff"], stem=True)
    model = tw.LDA(3, random_state=0).fit(tw.Corpus.from_texts(texts, tokenizer=tokenizer))
    loaded = save_and_load(model, tmp_path, texts=False)
    assert "surnamezero" not in read_content(tmp_path / "model.tw").lower()
    query = ["tariffs Givenname Surnamezero tariff steel tariff " + texts[0]]
    assert loaded.word_topics(query).equals(model.word_topics(query))


@pytest.mark.parametrize("model_class", [tw.LDA, tw.PLSI, tw.LSI, tw.CTM, tw.RTM])
def test_methods_work_without_counts(model_class, tmp_path):
    corpus = tw.read_corpus(pl.concat([TABLE, NEW_TABLE]))
    links = {"links": tw.Links.from_edges([0, 1], [1, 2], len(corpus))} if model_class is tw.RTM else {}
    model = model_class(3, random_state=0).fit(corpus, **links)
    loaded = save_and_load(model, tmp_path, texts=False)
    assert "sections/counts" not in read_content(tmp_path / "model.tw")
    assert loaded.topics().equals(model.topics())
    assert loaded.typical_documents(50).equals(model.typical_documents(50))
    np.testing.assert_array_equal(loaded.transform(TABLE), model.transform(TABLE))
    # A query is excluded from its own results only if both its id and its words match.
    queries = TABLE[10:12].with_columns(text=pl.col("text") + pl.Series(["", " " + PLANTED.texts[11]]))
    self_matches = loaded.similar(queries, top=50).filter(pl.col("document") == pl.col("similar"))
    assert self_matches["document"].to_list() == ["d11"]
    if links:
        assert len(loaded.missing_links("d0", top=3)) == 3
        assert loaded.suggest(TABLE).equals(model.suggest(TABLE))
    with pytest.raises(tw.InputError, match="keep_counts"):
        tw.coherence(loaded)
    if hasattr(loaded, "partial_fit"):
        with pytest.raises(tw.InputError, match="keep_counts"):
            loaded.partial_fit(PLANTED.texts[:2])


def test_partial_fit_keeps_the_model_redacted(tmp_path):
    model = tw.LDA(3, random_state=0).fit(TABLE)
    loaded = save_and_load(model, tmp_path, texts=False, keep="area", keep_counts=True)
    assert loaded.partial_fit(NEW_TABLE).metadata_.columns == ["area"]
    assert save_and_load(loaded, tmp_path).metadata_.shape == (DOCUMENT_COUNT + 5, 1)
    assert "example.org" not in read_content(tmp_path / "model.tw")


def test_source_document_clusters_survive(tmp_path):
    named_sources = TABLE.with_columns(paragraph_of=pl.Series([f"person{row // 4}" for row in range(40)]))
    for corpus in (tw.read_corpus(TABLE, paragraphs=True), tw.read_corpus(named_sources)):
        model = tw.LDA(3, random_state=0).fit(corpus)
        loaded = save_and_load(model, tmp_path, texts=False, keep="area")
        assert loaded.topics_by("area").equals(model.topics_by("area"))
        assert "person" not in read_content(tmp_path / "model.tw")


def test_no_model_or_checkpoint_has_an_absolute_path(docs, tmp_path):
    (links := docs.with_name("links.csv")).write_bytes("source,target,note\nd0,d1,café\n".encode("cp1252"))
    output, checkpoint = tmp_path / "model.tw", tmp_path / "checkpoint"
    options = ["--links", links, "--model", "rtm", "--topics", 3, "--checkpoint", checkpoint, "--out", output]
    assert run_command_line(["fit", str(docs), *map(str, options)]) == 0
    for path in (output, checkpoint):
        assert tmp_path.name not in read_content(path)
        assert "private study" not in read_content(path)
    assert "Read docs.csv as" in read_content(output)


def test_ids_and_cells_that_are_absolute_paths_become_relative(tmp_path):
    paths = [f"/home/account/my study/{row % 2}/{row // 2}.txt" for row in range(DOCUMENT_COUNT)]
    metadata = {"file": paths, "cites": [[paths[0]]] * DOCUMENT_COUNT}
    corpus = tw.Corpus.from_texts(PLANTED.texts, ids=paths, metadata=metadata)
    loaded = save_and_load(tw.LDA(3, random_state=0).fit(corpus), tmp_path)
    assert "account" not in read_content(tmp_path / "model.tw")
    assert loaded.ids_[:3] == loaded.metadata_["file"].to_list()[:3] == ["0/0.txt", "1/0.txt", "0/1.txt"]
    assert loaded.similar(documents=paths[1]).equals(loaded.similar(documents="1/0.txt"))
    assert "0/0.txt" not in loaded.similar(corpus[:1], top=50)["similar"]
    with pytest.raises(tw.InputError, match="already has"):
        loaded.partial_fit(corpus[:1])
    loaded.partial_fit(tw.Corpus.from_texts(PLANTED.texts[:2], ids=["/mnt/b/0/0.txt", "/mnt/b/1/x.txt"]))
    assert save_and_load(loaded, tmp_path).ids_[-2:] == ["0/0.txt~2", "1/x.txt"]


def test_sentence_that_starts_with_a_path_is_not_truncated(tmp_path):
    titles = ["/usr/bin/make fails on a/b", "/home/account/notes.txt", "One", "Two", None]
    corpus = tw.Corpus.from_texts(PLANTED.texts[:5], metadata={"title": titles})
    loaded = save_and_load(tw.LDA(2, random_state=0).fit(corpus), tmp_path)
    assert loaded.metadata_["title"].to_list() == [titles[0], "notes.txt", *titles[2:]]


def test_streamed_model_has_the_same_summaries_as_one_in_memory(tmp_path):
    TABLE.with_columns(paragraph_of=pl.int_range(pl.len()) // 4).write_parquet(tmp_path / "docs.parquet")
    models = [
        tw.LDA(3, max_iter=3, random_state=0).fit(tw.read_corpus(tmp_path / "docs.parquet", stream=stream))
        for stream in (False, True)
    ]
    in_memory, streamed = (save_and_load(model, tmp_path, texts=False)._state.to_sections() for model in models)
    assert streamed["count_summary"].equals(in_memory["count_summary"])
    expected = tw.read_corpus(TABLE).counts.toarray().reshape(10, 4, -1).any(axis=1).sum(axis=0)
    np.testing.assert_array_equal(streamed["word_source_counts"], expected)


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ([r"C:\Users\account\a.txt", r"C:\Users\account\ab.txt"], ["a.txt", "ab.txt"]),
        ([r"\\server\share\a", "~/study/b"], ["a", "b"]),
        (["file:///Users/account/a.pdf", "a.pdf"], ["a.pdf~2", "a.pdf"]),
        (["/wiki/Steel", "https://example.org/home/a"], ["/wiki/Steel", "https://example.org/home/a"]),
    ],
)
def test_path_styles_in_ids(ids, expected, tmp_path):
    model = tw.LDA(2, random_state=0).fit(tw.Corpus.from_texts(PLANTED.texts[:2], ids=ids))
    assert save_and_load(model, tmp_path).ids_ == expected


@pytest.mark.parametrize(
    ("warning", "expected"),
    [
        ("Skipped 1 file in /home/a b/texts, such as c/d.pdf.", "Skipped 1 file in texts, such as c/d.pdf."),
        ("Read /home/Doe, J/a.csv and /tmp/b.csv. Took 'x/y'.", "Read a.csv and b.csv. Took 'x/y'."),
        (r"Read C:\Users\a b\c.csv as cp1252.", "Read c.csv as cp1252."),
        (
            "Took '1/2/2020', and/or '/' at https://example.org/a.",
            "Took '1/2/2020', and/or '/' at https://example.org/a.",
        ),
    ],
)
def test_paths_in_warnings(warning, expected, tmp_path):
    model = tw.LDA(2, random_state=0).fit(tw.Corpus.from_texts(PLANTED.texts[:2], notices=[warning]))
    assert save_and_load(model, tmp_path)._corpus.reading.warnings == [expected]


def test_image_model_has_no_absolute_path(tmp_path):
    paths = [tmp_path / f"{number}.png" for number in range(4)]
    for number, path in enumerate(paths):
        Image.fromarray(np.random.default_rng(number).integers(0, 256, (32, 32, 3), np.uint8)).save(path)
    model = tw.GMMixture(2, max_iter=2, random_state=0).fit(paths, ["sky cloud", "grass tiger"] * 2)
    assert save_and_load(model, tmp_path).ids_ == [path.name for path in paths]
    assert tmp_path.name not in read_content(tmp_path / "model.tw")
