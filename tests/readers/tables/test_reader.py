import csv
import io

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from topicweave.io.tables.cells import cast_to_text, infer_column_dtype
from topicweave.readers.table_options import TableReadOptions
from topicweave.readers.tables.chunked import read_table_chunks
from topicweave.readers.tables.reader import read_table
from topicweave.utils.messages import InputError


@pytest.mark.parametrize(("title", "gap"), [("Log,", ","), ("Log,", ""), ("Log", "")])
def test_line_numbers_account_for_titles_and_multiline_cells(write_file, title, gap):
    table = read_table(write_file("log.csv", f'{title}\n{gap}\nid,text\na,"one\n\ntwo"\n{gap}\nb,three\n'))
    assert table.frame.rows() == [("a", "one\n\ntwo"), ("b", "three")]
    assert [table.format_row_number(0), table.format_row_number(1)] == ["line 4", "line 8"]
    assert "skipped 1 title row" in table.warnings[0]


def test_column_lookup_ignores_case_and_spacing(write_file):
    table = read_table(write_file("log.csv", "Doc ID , Full_Text,note,NOTE\na,b,c,d\n"))
    assert [table.resolve_column(name) for name in ("doc_id", "full text", "NOTE")] == ["Doc ID", "Full_Text", "NOTE"]
    with pytest.raises(InputError, match=r"no column 'body'.*'Doc ID', 'Full_Text'.*`text`"):
        table.resolve_column("body", "`text`")
    with pytest.raises(InputError, match="several columns"):
        table.resolve_column("Note")


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ('id,text\na,a 5" nail\nb,a 3" nail\n', [("a", 'a 5" nail'), ("b", 'a 3" nail')]),
        ('id, text\na, "salt, wind" \n', [("a", "salt, wind")]),
        ("id\ttext\na\tsalt, wind, rain\nb\tfog; ice\n", [("a", "salt, wind, rain"), ("b", "fog; ice")]),
        ("text\nsalt, wind\nfog, ice\n", [("salt, wind",), ("fog, ice",)]),
        ('text\n"salt, wind"\n""\n\nfog\n', [("salt, wind",), (None,), ("fog",)]),
        ("entry,kind\na,text\nb,id\n", [("a", "text"), ("b", "id")]),
        ('id,text\na,"salt"\nb,', [("a", "salt"), ("b", None)]),
        ('id\ttext\na\t"Salt\nb\t"Fog\nc\t5" nail\n', [("a", '"Salt'), ("b", '"Fog'), ("c", '5" nail')]),
        ("x^2,text\n4,salt\n", [("4", "salt")]),
        ("^id$,text,*\na,salt,b\n", [("a", "salt", "b")]),
        ("text\nsalt\n" + "a," * 20_000, [("salt",), ("a," * 20_000,)]),
        ("id,text\n#1,salt\n", [("#1", "salt")]),
    ],
)
def test_reads_irregular_delimited_files(write_file, content, rows):
    assert read_table(write_file("log.csv", content), expected=["id", "text"]).frame.rows() == rows


def test_pads_short_rows_with_warning(write_file):
    table = read_table(write_file("log.csv", "id,text\na,salt\nb\nc,fog\n"))
    assert table.frame.rows() == [("a", "salt"), ("b", None), ("c", "fog")]
    assert "line 3" in table.warnings[0]


@pytest.mark.parametrize("title", ["", "Log\n"])
def test_reads_cell_of_several_megabytes(write_file, title):
    text = 'salt; "wind", fog; ice\n' * 150_000 + "end"
    quoted = text.replace('"', '""')
    table = read_table(write_file("log.csv", f'{title}id,text\na,"{quoted}"\nb,rain\n'))
    assert table.frame["text"].to_list() == [text, "rain"]


def test_rejects_missing_file_and_directory(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: No such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a directory"):
        read_table(tmp_path)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", None, "-20"], [1, None, -20]),
        (["1.0", "2.0"], [1, 2]),
        (["1", "2.5"], [1.0, 2.5]),
        (["1e-07", "2e-7", "0.5"], [1e-7, 2e-7, 0.5]),
        ([1e-7, float("nan")], [1e-7, None]),
        (["TRUE", "false"], [True, False]),
        *((cells, cells) for cells in (["007", "7"], ["1.10", "1.1"], ["1e5"], ["9" * 20], ["NaN"], ["+44"])),
    ],
)
def test_dtype_inference_is_lossless(cells, expected):
    assert repr(infer_column_dtype(pl.Series(cells)).to_list()) == repr(expected)


@given(
    texts=st.lists(st.text('ab ,;|\t"\né', max_size=12), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t|"),
    title=st.sampled_from(["", "Log\n\n"]),
)
def test_csv_module_output_round_trips(tmp_path_factory, texts, separator, title):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerows([("id", "text"), *enumerate(texts)])
    path = tmp_path_factory.mktemp("written") / "log.csv"
    path.write_bytes((title + stream.getvalue()).encode())
    table = read_table(path, expected=["id", "text"])
    assert table.frame["text"].to_list() == [text.strip() or None for text in texts]


@pytest.mark.parametrize(
    ("cell", "text"),
    [([["Oak", "A."]], '["Oak", "A."]'), ([{"name": "Oak"}], '{"name": "Oak"}'), ([1.0, 2.5], "1; 2.5")],
)
def test_casts_list_columns_to_text(cell, text):
    assert cast_to_text(pl.Series([cell, None, []])).to_list() == [text, None, None]


def test_shard_warnings_are_merged_by_code(write_file, caplog):
    contents = "id,text\na,salt\nb\n", "Log\nid,text\nc,fog\nd,ice\n", "id,text,year\ne,rain,1\nf,hail\ng,snow\n"
    paths = [write_file(f"part-{name}.csv", content) for name, content in zip("abc", contents, strict=True)]
    warnings = []
    assert sum(map(len, read_table_chunks(paths, TableReadOptions(expected_columns=["id", "text"]), warnings))) == 7
    assert [warning.code for warning in warnings] == ["short_rows", "title_rows_skipped"]
    assert [warning.endswith("Likewise in 1 later part.") for warning in warnings] == [True, False]
    assert caplog.messages == warnings


def test_shards_with_different_encodings_get_separate_warnings(write_file):
    texts = {
        "cp1252": "Le café du port ouvre à l’aube, déjà très animé.",
        "cp1251": "Туман лежит над гаванью весь день.",
    }
    paths = [write_file(f"{name}.csv", f'text\n"{text}"\n'.encode(name)) for name, text in texts.items()]
    warnings = []
    assert [chunk.frame.item() for chunk in read_table_chunks(paths, TableReadOptions(), warnings)] == [*texts.values()]
    assert [warning.code for warning in warnings] == ["guessed_encoding"] * 2
