"""Classification of a table file as documents or results, from its header and first rows."""

import json
import re
from collections.abc import Sequence
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path

import polars as pl
lazy from python_calamine import CalamineWorkbook

_SAMPLE_ROWS = 20
_MIN_MEAN_TEXT_BYTES = 50
# The leading columns of the result tables that can contain long strings, for example through `keep`.
_RESULT_HEADER = re.compile(
    r"""(?: (?:document|query),(?:rank|word|region|annotator|other|\w+_0)
          | topic,(?:name|share|rank|other|words)
          | (?:[^,]+,)+topic,(?:name,)?(?:share|documents)
          | slice,label | source,target | id,text,topic_0
        )(?:,|$)""",
    re.VERBOSE,
)

type Row = Sequence[object]


def read_table_sample(path: Path, suffix: str) -> tuple[Row, list[Row]] | None:
    """Return the header and the first rows, or None if the file is not a table in the format of ``suffix``."""
    try:
        header, *rows = _read_first_rows(path, suffix)
    except MemoryError:
        raise
    except Exception, pl.exceptions.PanicException:  # The four parsers have no common exception type.
        return None
    return None if any("\0" in str(name) for name in header) else (header, rows)


def contains_documents(header: Row, rows: list[Row]) -> bool:
    """Return whether the table has a text column and is not one of the package's result tables."""
    names = [str(name).strip().lower() for name in header]
    if _RESULT_HEADER.match(",".join(names)):
        return False
    text_sizes = (
        [len(cell.encode(errors="replace")) for cell in column if cell and isinstance(cell, str)]
        for column in zip_longest(*rows)
    )
    return "text" in names or any(sum(sizes) > _MIN_MEAN_TEXT_BYTES * len(sizes) for sizes in text_sizes)


def _read_first_rows(path: Path, suffix: str) -> list[Row]:
    if suffix == ".xlsx":
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        if len(workbook.sheet_names) != 1:
            raise ValueError("a result workbook has exactly one sheet")
        return [*workbook.get_sheet_by_index(0, load_merged_cells=False).to_python(nrows=_SAMPLE_ROWS + 1)] or [[]]
    if suffix == ".parquet":
        frame = pl.scan_parquet(path, glob=False, hive_partitioning=False).head(_SAMPLE_ROWS).collect()
        return [frame.columns, *frame.rows()]
    with path.open("rb") as file:
        if suffix == ".jsonl":
            records = [json.loads(line) for line in islice(file, _SAMPLE_ROWS)]
            return [[*records[0]], *([*record.values()] for record in records)]
        header_line = file.readline().decode()
    # Polars has no limit on the size of a cell, unlike the csv module.
    separator = max("\t,;", key=header_line.count)
    scan_strings = partial(pl.scan_csv, glob=False, has_header=False, infer_schema=False, truncate_ragged_lines=True)
    return [*scan_strings(path, separator=separator, n_rows=_SAMPLE_ROWS + 1).collect().rows()]
