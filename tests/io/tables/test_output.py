import csv
import io
import resource

import openpyxl
import polars as pl
import pytest

from topicweave.io.tables.output import write_csv, write_table
from topicweave.readers.corpus import read_corpus
from topicweave.readers.links import read_links
from topicweave.utils.messages import InputError

IDS = ["=SUM(A1)", "'=SUM(A1)", "+44", "-5", "'-5", "-x", "@home", "{=A1}", "<script>", "007", "7", 'a,"b"']


def write_and_parse_csv(frame):
    stream = io.BytesIO()
    write_csv(frame, stream)
    return list(csv.reader(io.StringIO(stream.getvalue().decode())))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "xlsx"])
def test_output_round_trips(tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    write_table(pl.DataFrame({"document": IDS, "text": IDS, "=share": -0.125, "big": 2**60 + 1}), path)
    corpus = read_corpus(path)
    assert corpus.ids == corpus.texts.to_list() == IDS
    assert corpus.metadata.row(0, named=True) == {"=share": -0.125, "big": 2**60 + 1}
    path = tmp_path / f"links.{suffix}"
    write_table(pl.DataFrame({"document": IDS[1:], "rank": 7, "suggestion": IDS[:-1]}), path)
    assert read_links(path, corpus).n_links == len(IDS) - 1


def test_csv_escapes_formulas_but_not_numbers():
    frame = pl.DataFrame({"=a": ["=1+1", "-5", "-5+1"], "b": [-0.5, 1, None], "c": [["@x", "y"], [], None]})
    assert write_and_parse_csv(frame) == [
        ["'=a", "b", "c"],
        ["'=1+1", "-0.5", "'@x; y"],
        ["-5", "1.0", ""],
        ["'-5+1", "", ""],
    ]


def test_csv_has_one_header_for_any_slice_count():
    assert write_and_parse_csv(pl.DataFrame(schema={"a": pl.String})) == [["a"]]
    wide = pl.DataFrame({f"topic_{topic}": pl.int_range(1100, eager=True) for topic in range(1000)})
    assert [row[0] for row in write_and_parse_csv(wide)] == ["topic_0", *map(str, range(1100))]


def test_xlsx_stores_strings_as_string_cells(tmp_path):
    write_table(pl.DataFrame({"id": IDS}), tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(id, "s") for id in IDS]


@pytest.mark.parametrize(
    ("name", "frame", "message"),
    [
        ("out.xlsx", pl.DataFrame({"text": ["x" * 40_000]}), "holds 32,767"),
        ("out.xlsx", pl.DataFrame({"n": pl.int_range(1_048_576, eager=True)}), "1,048,575 rows"),
        ("out.doc", pl.DataFrame({"n": [1]}), r"\.csv, \.tsv"),
    ],
)
def test_rejected_table_preserves_existing_file(tmp_path, name, frame, message):
    (path := tmp_path / name).write_text("old")
    with pytest.raises(InputError, match=message):
        write_table(frame, path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
def test_full_disk_names_path_and_preserves_existing_file(tmp_path, suffix):
    (path := tmp_path / f"table.{suffix}").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        with pytest.raises(OSError, match=f"too large.*table.{suffix}"):
            write_table(pl.select(number=pl.int_range(2000)), path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
