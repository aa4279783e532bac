"""An xlsx cell keeps its value, or writing raises an error that names the cell."""

from decimal import Decimal

import polars as pl
import pytest
from python_calamine import CalamineWorkbook

import topicweave as tw


def read_rows(path):
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"id": [1, 2], "text": [None, "😀" * 10 + "a" * 32_750]}, r"B3 \(column 'text'\) has 32,770 UTF-16"),
        ({"tags": [["😀" * 10_000, "😀" * 10_000]]}, r"A2 \(column 'tags'\) has 40,002"),
        ({"a" * 32_768: [1]}, r"A1 \(the header\) has 32,768"),
        ({"text": ["_x0041_x0042_"]}, "A2 .* _xHHHH"),
        ({"text": ["_x0041\r"]}, "A2 .* _xHHHH"),
    ],
)
def test_cell_that_would_be_altered_raises_and_keeps_the_existing_file(tmp_path, columns, message):
    path = tmp_path / "table.xlsx"
    path.write_bytes(b"existing")
    with pytest.raises(tw.InputError, match=message):
        tw.write_table(pl.DataFrame(columns), path)
    assert path.read_bytes() == b"existing"


@pytest.mark.parametrize(
    "values",
    [
        ["😀" * 10 + "a" * 32_747, " padded ", "a\r\nb\x01", "_x000D__x000A_", "<r>a</r>", "=1+1", "{=A1}"],
        [0.1 + 0.2, 1.7976931348623157e308, 5e-324, -1e16, 2.0],
    ],
)
def test_values_round_trip(tmp_path, values):
    tw.write_table(pl.DataFrame({"value": values}), tmp_path / "table.xlsx")
    assert read_rows(tmp_path / "table.xlsx")[1:] == [[value] for value in values]


def test_numbers_that_a_numeric_cell_cannot_represent_are_written_as_text(tmp_path):
    columns = {
        "float": [float("-inf"), float("nan")],
        "decimal": [Decimal("12345678901234567.89"), Decimal("1.50")],
    }
    tw.write_table(pl.DataFrame(columns), tmp_path / "table.xlsx")
    assert read_rows(tmp_path / "table.xlsx")[1:] == [["-inf", "12345678901234567.89"], ["nan", 1.5]]
