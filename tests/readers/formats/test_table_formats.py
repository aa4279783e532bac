"""Every table format gives the same corpus, and a malformed file gives a one-line error."""

import bz2
import csv
import datetime
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pytest
from xopen import xopen

from topicweave.readers.corpus import read_corpus
from topicweave.utils.messages import InputError

HEADER = ["id", "text", "year", "score", "code", "open"]
ROWS = [
    ["007", "The ferry to Curaçao leaves at dawn, weather allowing.", 1999, 0.25, "01", True],
    ["7", 'A café by the harbour; its sign reads "déjà vu".', 2004, 3.0, "1", False],
    ["a1", "NA", None, -1.5, "12", True],
    ["a2", "The pilot’s log\nruns over two lines.", 2011, None, None, None],
    ["a3", None, 2012, 0.1234567890123, "3", False],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def format_delimited(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def make_workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return capture_bytes(book.save)


def capture_bytes(write_content):
    stream = io.BytesIO()
    write_content(stream)
    return stream.getvalue()


def make_zip(files):
    def write_content(stream):
        with zipfile.ZipFile(stream, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)

    return capture_bytes(write_content)


def assert_equals_reference(corpus):
    assert corpus.ids == [row[0] for row in ROWS]
    assert corpus.texts.to_list() == [row[1] or "" for row in ROWS]
    assert corpus.metadata.rows() == [tuple(row[2:]) for row in ROWS]
    assert corpus.metadata.dtypes == [pl.Int64, pl.Float64, pl.String, pl.Boolean]


CSV = format_delimited()
JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS)
PARQUET = capture_bytes(pl.DataFrame(RECORDS).write_parquet)
SPREADSHEET = [["Harbour notes, second draft", *[""] * 5], [""] * 6, [name.upper() for name in HEADER]]
FILES = {
    "plain.csv": CSV,
    "quoted.csv": format_delimited(quoting=csv.QUOTE_ALL),
    "tabs.tsv": format_delimited(delimiter="\t"),
    "bars.csv": format_delimited(delimiter="|"),
    "old-mac.csv": CSV.replace("\n", "\r"),
    "no-last-newline.csv": CSV.rstrip(),
    "trailing-separators.csv": format_delimited([[*row, "", ""] for row in (HEADER, *ROWS)]),
    "bare-title.csv": "Harbour notes\nExported,today\n\n" + CSV + "\n\n",
    "hint.csv": "sep=;\n" + format_delimited(delimiter=";"),
    "spreadsheet.csv": format_delimited(
        [*SPREADSHEET, *ROWS[:2], [""] * 6, *ROWS[2:], [""] * 6], delimiter=";", lineterminator="\r\n"
    ).encode("utf-8-sig"),
    "unicode-text.txt": format_delimited(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "windows.csv": CSV.encode("cp1252"),
    "joined.csv": format_delimited([HEADER, *ROWS[:2]]) + "\ufeff" + format_delimited([HEADER, *ROWS[2:]]),
    "sheet-wide.csv": format_delimited([[*row, *[""] * 17_000] for row in (HEADER, *ROWS)]),
    "records.jsonl": JSONL,
    "records.json": json.dumps(RECORDS, indent=2),
    "table.parquet": PARQUET,
    "table.parquet.gz": gzip.compress(PARQUET),
    "table.xlsx": make_workbook(notes=[HEADER, *ROWS]),
    "titled.xlsx": make_workbook(notes=[[], ["Harbour notes"], [], *([None, *row] for row in (HEADER, *ROWS))]),
    "read-me.xlsx": make_workbook(about=[["Collected at the harbour"]], notes=[HEADER, *ROWS]),
    "table.CSV.GZ": gzip.compress(CSV.encode()),
    "table.csv.bz2": bz2.compress(CSV.encode()),
    "table.jsonl.xz": lzma.compress(JSONL.encode()),
    "table.zip": make_zip({"notes/table.jsonl": JSONL, "__MACOSX/._table.jsonl": "?"}),
}


@pytest.mark.parametrize("name", FILES)
def test_all_file_formats_give_equal_corpus(write_file, name):
    assert_equals_reference(read_corpus(write_file(name, FILES[name])))


def test_zstandard(tmp_path):
    with xopen(tmp_path / "table.csv.zst", "wb", threads=0) as stream:
        stream.write(CSV.encode())
    assert_equals_reference(read_corpus(tmp_path / "table.csv.zst"))


@pytest.mark.parametrize(
    "frame",
    [
        RECORDS,
        pl.DataFrame(RECORDS),
        pl.LazyFrame(RECORDS),
        pd.DataFrame(RECORDS),
        pd.DataFrame(RECORDS).convert_dtypes(),
        pd.DataFrame(RECORDS).set_index("id"),
        pd.DataFrame(RECORDS).set_index("id").rename_axis("entry"),
        pd.DataFrame(RECORDS).set_index("id").rename_axis(None),
    ],
)
def test_all_frame_types_give_equal_corpus(frame):
    assert_equals_reference(read_corpus(frame))


def test_pandas_is_not_imported_and_pyarrow_is_not_needed(write_file):
    script = f"""
import sys
sys.modules["pyarrow"] = None
from topicweave.readers.corpus import read_corpus
read_corpus({str(write_file("table.xlsx", FILES["table.xlsx"]))!r})
read_corpus({str(write_file("table.csv", CSV))!r})
assert "pandas" not in sys.modules
import pandas
assert read_corpus(pandas.DataFrame({{"text": ["a", None]}}, index=["x", "y"])).ids == ["x", "y"]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_sheet_numbers_and_dates_read_as_displayed(write_file):
    rows = [["id", "text", "date"], [7.0, 1984, datetime.datetime(2020, 3, 1)], ["007", "tide", "2020-03-02"]]
    corpus = read_corpus(write_file("table.xlsx", make_workbook(notes=rows)))
    assert corpus.ids == ["7", "007"]
    assert corpus.texts.to_list() == ["1984", "tide"]
    assert corpus.metadata["date"].to_list() == ["2020-03-01", "2020-03-02"]


def test_json_preserves_mixed_types_and_late_keys(write_file):
    records = [{"id": index, "text": "tide"} for index in range(200)]
    records += [{"id": "007", "text": "x", "tags": ["a", 2]}, {"id": 2**70, "text": "y", "tags": "b"}]
    corpus = read_corpus(write_file("table.jsonl", "\n".join(map(json.dumps, records))))
    assert corpus.ids[-3:] == ["199", "007", str(2**70)]
    assert corpus.metadata["tags"].to_list()[-2:] == [["a", "2"], ["b"]]


def test_several_sheets_require_sheet_parameter(write_file):
    path = write_file("table.xlsx", make_workbook(Notes=[HEADER, *ROWS], Drafts=[HEADER, ROWS[0]]))
    with pytest.raises(InputError, match=r"Notes, Drafts.*`sheet`"):
        read_corpus(path)
    with pytest.raises(InputError, match=r"no sheet 'other'.*Notes"):
        read_corpus(path, sheet="other")
    assert_equals_reference(read_corpus(path, sheet="notes"))


def test_guessed_and_explicit_encodings(write_file):
    assert "`encoding`" in read_corpus(write_file("windows.csv", FILES["windows.csv"])).notices[0]
    path = write_file("greek.csv", "id,text\n1,ναι\n".encode("cp737"))
    corpus = read_corpus(path, encoding="cp737")
    assert (corpus.texts.to_list(), corpus.notices) == (["ναι"], ())
    with pytest.raises(InputError, match=r"line 2.*`encoding`"):
        read_corpus(path, encoding="utf-8")
    with pytest.raises(InputError, match="'klingon', expected a codec"):
        read_corpus(path, encoding="klingon")


def test_detects_encoding_after_long_ascii_prefix(write_file):
    path = write_file("late.csv", "id,text\n1," + "tide " * 100_000 + "\n2,Curaçao\n")
    assert read_corpus(path).texts[1] == "Curaçao"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.csv", "", "is empty"),
        ("newlines.csv", "\n \n", "is empty"),
        ("blank.xlsx", make_workbook(), "is empty"),
        ("blank.csv", ",\n \n,\n", "is empty"),
        ("header.csv", "id,text\n", "no documents"),
        ("long-row.csv", 'id,text\n1,"a\nb"\n2,salt, wind\n3,c\n', "line 4: this row has 3 cells"),
        ("open-quote.csv", 'id,text\n1,a\n2,"salt\n3,b\n', "line 3: a double quote"),
        ("open-quote.tsv", 'id\ttext\n1\t"salt\nand fog\n2\tb\n', "line 2: a double quote"),
        ("cut-in-quote.csv", 'id,text\n1,a\n2,"salt and wi', "line 3: a double quote"),
        ("stray-quotes.csv", 'id,text\n1,"a\n2,"b\n3,"c"\n', "line 2: a double quote"),
        ("cut.csv.gz", FILES["table.CSV.GZ"][:-12], "truncated"),
        ("cut.csv.bz2", FILES["table.csv.bz2"][:-12], "truncated"),
        ("cut.jsonl.xz", FILES["table.jsonl.xz"][:-12], "truncated"),
        ("cut.zip", FILES["table.zip"][:-40], "truncated"),
        ("cut.parquet", PARQUET[:-20], "truncated"),
        ("cut.xlsx", FILES["table.xlsx"][:-200], "damaged"),
        ("cut.jsonl", JSONL[:-9], "line 5: invalid JSON"),
        ("scalar.jsonl", '{"text": "a"}\n\n3\n', "line 3: a row must be an object"),
        ("deep.jsonl", '{"text": ' + "[" * 100_000, "nested too deeply"),
        ("wide.csv", "id,text\n1" + ",a" * 17_000, "17,001 columns, and the limit is 16,384"),
        ("two.zip", make_zip({"a.csv": CSV, "b.csv": CSV}), "contains 2 files"),
        ("picture.csv", b"\x89PNG\r\n\x1a\n" + bytes(200), "does not look like text"),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value[-8:] else "",
)
def test_rejects_malformed_file_in_one_line(write_file, name, content, message):
    with pytest.raises(InputError, match=message) as error:
        read_corpus(write_file(name, content))
    assert name in str(error.value)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("packed.csv.gz", lambda: gzip.compress(b"text\n" + b"tide\n" * 2_000_000, 1)),
        ("ragged.csv", lambda: "id,text\n" + "a,b\n" * 2000 + "c," * 2000),
        ("keys.jsonl", lambda: "".join(f'{{"key {index}": 1}}\n' for index in range(2000))),
        (
            "runs.parquet",
            lambda: capture_bytes(pl.select(text=pl.repeat(None, 4_000_000, dtype=pl.Int8)).write_parquet),
        ),
        ("stray.xlsx", lambda: make_workbook(notes=[HEADER, *[[]] * 1000, {1000: "x"}])),
    ],
)
def test_rejects_small_file_that_exceeds_memory_limit(write_file, monkeypatch, name, content):
    monkeypatch.setattr("topicweave.utils.memory._iter_memory_limits", lambda: [(30_000_000, 0)])
    with pytest.raises(InputError, match=rf"{name}.* needs about .* of memory"):
        read_corpus(write_file(name, content()))
