"""JSON Lines, and JSON files that hold one array of objects."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from topicweave.io.files import InputFile, warn_guessed_encodings
from topicweave.io.tables.cells import build_column
from topicweave.io.tables.table import Table
from topicweave.readers.grid import check_table_size
from topicweave.readers.table_options import TableReadOptions
from topicweave.utils.messages import InputError


def is_json(file: InputFile) -> bool:
    return file.suffix in (".jsonl", ".ndjson", ".json") or bool(re.match(r'\s*\{\s*"', file.text))


def read_json(file: InputFile, options: TableReadOptions) -> Table:
    """Read one row for each object, and one column for each key that any object has."""
    if file.text.lstrip().startswith("["):
        records, line_numbers = _parse_json(file.text, file.name, file.line_offset + 1), []
    else:
        numbered_lines = enumerate(file.text.split("\n"), file.line_offset + 1)
        lines = {number: line for number, line in numbered_lines if line.strip()}
        records, line_numbers = [_parse_json(line, file.name, number) for number, line in lines.items()], list(lines)
    for index, record in enumerate(records):
        if not isinstance(record, dict):
            position = f"line {line_numbers[index]}" if line_numbers else f"row {index + 1}"
            raise InputError(f'{file.name}, {position}: a row must be an object such as {{"id": "a1"}}.')
    try:
        frame = build_frame_from_records(records, file.name)
    except UnicodeError:
        raise InputError(f"{file.name} contains an unpaired surrogate (\\ud800 to \\udfff).") from None
    table = Table(frame, file.name, np.array(line_numbers), "line") if line_numbers else Table(frame, file.name)
    return table.prepend_warnings(warn_guessed_encodings(file))


def build_frame_from_records(records: Sequence[Mapping[str, object]], table_name: str) -> pl.DataFrame:
    names = dict.fromkeys(name for record in records for name in record)
    check_table_size(len(records), len(names), table_name)
    return pl.DataFrame([build_column(str(name), [record.get(name) for record in records]) for name in names])


def _parse_json(text: str, file_name: str, line_number: int) -> Any:
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        location = f"{file_name}, line {line_number + error.lineno - 1}"
        raise InputError(f"{location}: invalid JSON ({error.msg}). Expected one complete object per line.") from None
    except RecursionError, ValueError:
        problem = "the JSON is nested too deeply or has too long a number"
        raise InputError(f"{file_name}, line {line_number}: {problem}.") from None
