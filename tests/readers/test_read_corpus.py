import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from topicweave.readers.corpus import read_corpus
from topicweave.text.tokenizer import Tokenizer
from topicweave.utils.messages import InputError

PROSE = ["The tide turns at noon today.", "Fog lies over the outer harbour."]
OTHER = ["Nets are mended on the quay.", "Gulls follow the boats back in."]


@pytest.mark.parametrize(
    ("columns", "text"),
    [
        ({"title": OTHER, "Text": PROSE, "summary": OTHER}, "Text"),
        ({"title": OTHER, "abstract": PROSE}, "abstract"),
        ({"title": OTHER, "inhalt": PROSE, "ort": ["Kiel", "Bad Doberan"]}, "inhalt"),
        ({"title": PROSE, "year": [1, 2]}, "title"),
        ({"document": PROSE, "label": ["a", "b"]}, "document"),
        ({"番号": ["a", "b"], "本文": ["今日は港に霧が出ています", "正午に潮の流れが変わります"]}, "本文"),
    ],
)
def test_detects_text_column(columns, text):
    corpus = read_corpus(pl.DataFrame(columns))
    assert (corpus.text_columns, corpus.texts.to_list()) == ((text,), columns[text])
    assert (corpus.id_column, corpus.ids) == (None, ["0", "1"])


@pytest.mark.parametrize(
    ("columns", "id"),
    [
        ({"ID": ["x", "y"], "doc_id": ["p", "q"]}, "ID"),
        ({"document": ["x", "y"]}, "document"),
        ({"paper_id": ["x", "y"], "author_id": ["p", "p"]}, "paper_id"),
        ({"paper_id": ["x", "y"], "author_id": ["p", "q"]}, None),
        ({"valid": ["x", "y"]}, None),
    ],
)
def test_detects_id_column(columns, id):
    corpus = read_corpus(pl.DataFrame({**columns, "text": PROSE}))
    assert (corpus.id_column, corpus.ids) == (id, ["x", "y"] if id else ["0", "1"])


def test_unnamed_first_column_gives_ids(write_file):
    assert read_corpus(write_file("log.csv", ",text\nx,salt\ny,fog\n")).ids == ["x", "y"]


def test_joins_text_columns_and_retains_title():
    frame = pl.DataFrame({"Title": ["Tides", None], "Abstract": PROSE, "year": [1, 2]})
    corpus = read_corpus(frame, text=["title", "abstract"])
    assert corpus.texts.to_list() == [f"Tides\n{PROSE[0]}", PROSE[1]]
    assert corpus.metadata.columns == ["Title", "year"]
    assert read_corpus(frame, text="title").metadata.columns == frame.columns


def test_preferred_columns_apply_only_if_present():
    frame = pl.DataFrame({"id": ["a", "b"], "code": ["x", "y"], "title": OTHER, "text": PROSE})
    corpus = read_corpus(frame, prefer_text=["title"], prefer_id="code")
    assert (corpus.texts.to_list(), corpus.ids) == (OTHER, ["x", "y"])
    corpus = read_corpus(frame, prefer_text=["title", "abstract"], prefer_id="number")
    assert (corpus.texts.to_list(), corpus.ids) == (PROSE, ["a", "b"])
    assert read_corpus(frame, text="text", prefer_text=["title"]).texts.to_list() == PROSE


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ('id,text\na,"x\ny"\nb,z\n\n a ,w\n', {}, r"line 6: the id 'a' is also on line 2.*`id`"),
        ("id,text\ncafé,x\ncafe\u0301,y\n", {}, "line 3: the id 'café'"),
        ("id,text\na,x\n,y\n", {}, r"line 3: 'id' is empty.*`id`"),
        ("id,body,summary\na,x,y\n", {}, r"'body', 'summary'.*`text`"),
        ("id,text,text\na,x,y\n", {}, r"'text', 'text_'.*`text`"),
        (f"frage,antwort\n{PROSE[0]},{PROSE[1]}\n", {}, r"'frage', 'antwort'.*`text`"),
        ("id\na\n", {}, "no column of text"),
        ("id,year\na,1999\n", {}, r"no column of text.*'id', 'year'.*`text`"),
        (f"a,{PROSE[0]}\nb,{PROSE[1]}\n", {}, "not a header"),
        ("id,text\na,x\n", {"text": "body"}, r"no column 'body'.*'id', 'text'.*`text`"),
        ("id,text\na,x\n", {"id": "code"}, r"no column 'code'.*`id`"),
        ("id,text\na,x\n", {"vocabulary": ["x"]}, "does not apply"),
    ],
)
def test_errors_name_cause_and_parameter(write_file, content, options, message):
    with pytest.raises(InputError, match=message):
        read_corpus(write_file("log.csv", content), **options)


def test_lists_and_series_of_texts():
    assert read_corpus([*PROSE, None]).texts.to_list() == [*PROSE, ""]
    assert read_corpus(pl.Series(PROSE)).texts.to_list() == PROSE
    assert read_corpus(pd.Series(PROSE, index=["x", "y"])).ids == ["x", "y"]
    assert read_corpus(PROSE, documents=pl.DataFrame({"id": [7.0, 8.0]})).ids == ["7", "8"]


def test_rejects_document_passed_as_path():
    with pytest.raises(InputError, match="Put a document in a list"):
        read_corpus(PROSE[0] * 20)


def test_tokenizer_settings_override_tokenizer():
    tokenizer = Tokenizer(min_df=1, max_df=1.0, min_length=2)
    corpus = read_corpus(["harbour gull", "quay lantern"], tokenizer=tokenizer, min_length=6)
    assert sorted(corpus.vocabulary) == ["harbour", "lantern"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_decodes_non_latin_scripts(write_file, encoding):
    texts = ["बंदरगाह में कोहरा", "หมอกที่ท่าเรือ", "港口有雾", "港に霧が出る", "cafe\u0301\u2028café"]
    content = "id,text\n" + "".join(f"{index},{text}\n" for index, text in enumerate(texts))
    assert read_corpus(write_file("log.csv", content.encode(encoding))).texts.to_list() == texts


def test_text_file_is_one_document(write_file):
    text = "Title, text and notes follow.\nSalt, wind, rain.\nFog, ice, snow."
    corpus = read_corpus(write_file("new entry.txt", text + "\n"), prefer_text=["title"], prefer_id="id")
    assert (corpus.ids, corpus.texts.to_list()) == (["new entry"], [text])


def test_reads_text_directory(write_file, tmp_path):
    write_file("b.v2.txt", "Curaçao\r\nferry".encode("utf-16"))
    write_file("a/one.TXT.gz", gzip.compress(b"salt"))
    for name in ("empty.md", ".hidden.txt", ".git/notes.txt", "chart.png", "a/scan.pdf"):
        write_file(name, "")
    corpus = read_corpus(tmp_path)
    assert corpus.ids == ["a/one", "b.v2", "empty"]
    assert corpus.texts.to_list() == ["salt", "Curaçao\nferry", ""]
    assert "Skipped 2 files" in corpus.notices[0]
    write_file("empty.txt", "")
    with pytest.raises(InputError, match=r"empty\.md and empty\.txt"):
        read_corpus(tmp_path)


def test_rejects_directory_without_texts(write_file, tmp_path):
    write_file("log.csv", "id,text\na,b\n")
    write_file("scan.pdf", "%PDF")
    with pytest.raises(InputError, match=r"no text files.*log\.csv"):
        read_corpus(tmp_path)


COUNTS = [[4, 0, 1], [0, 0, 0], [0, 2, 0]]
WORDS = ["salt", "NA", "fog"]


@pytest.mark.parametrize("name", ["", "counts.ldac.gz"])
def test_ldac_uses_sibling_files(write_file, tmp_path, name):
    write_file("counts.ldac.gz", gzip.compress(b"2 2:1  0:4 \r\n0\r\n1\t1:2\r\n\r\n"))
    write_file("vocab.txt", "\r\n".join(WORDS) + "\r\n")
    write_file("documents.csv", "id,year\nx,1\ny,2\nz,3\n")
    corpus = read_corpus(tmp_path / name)
    assert corpus.counts.toarray().tolist() == COUNTS
    assert (list(corpus.vocabulary), corpus.ids) == (WORDS, ["x", "y", "z"])
    assert corpus.metadata["year"].to_list() == [1, 2, 3]


def test_ldac_is_detected_by_content_and_requires_vocabulary(write_file):
    path = write_file("harbour.dat", "2 2:1 0:4\n0\n1 1:2")
    with pytest.raises(InputError, match="`vocabulary`"):
        read_corpus(path)
    assert read_corpus(path, vocabulary=write_file("words", "\n".join(WORDS))).counts.toarray().tolist() == COUNTS
    with pytest.raises(InputError, match=r"2 rows in .* for 3 documents"):
        read_corpus(path, vocabulary=WORDS, documents=write_file("ids.csv", "id\nx\ny\n"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2 0:1", "declares 2 pairs and has 1"),
        ("1 3:1", "word 3 is outside"),
        *((line, "word:count pairs") for line in ("1 0:-1", "1 0:nan", "1 0:", "0:1 1:1")),
    ],
)
def test_invalid_ldac_error_names_line(write_file, line, message):
    with pytest.raises(InputError, match=f"line 4: .*{message}"):
        read_corpus(write_file("counts.ldac", f"1 0:1\n\n0\n{line}\n1 1:1\n"), vocabulary=WORDS)


@pytest.mark.parametrize("make_matrix", [np.array, sparse.csr_array, sparse.coo_matrix])
def test_count_matrices(make_matrix):
    corpus = read_corpus(make_matrix(np.array(COUNTS)), vocabulary=WORDS, documents=pl.DataFrame({"id": [5, 6, 7]}))
    assert (corpus.counts.toarray().tolist(), corpus.ids) == (COUNTS, ["5", "6", "7"])


@pytest.mark.parametrize("value", [-1, np.nan, np.inf])
def test_rejects_negative_and_non_finite_counts(value):
    with pytest.raises(InputError):
        read_corpus(np.array([[1.0, value]]))
