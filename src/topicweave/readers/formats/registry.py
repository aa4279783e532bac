"""The table of file formats, and the dispatch to their readers.

To add a format, write a module in this package with a predicate ``is_<format>(file)`` and a reader
``read_<format>(file, options)`` that returns a Table, and add a row to ``TABLE_FORMATS``. The file is already
decompressed. Documents, links and labels can then all be read from that format. If a directory of such files should
be read as one table, also add the suffix to ``SHARD_SUFFIXES`` in ``tables/shards.py``.

Two formats hold only documents, and ``readers.corpus._read_path`` selects them: ``text_directory``, whose input is a
directory or a plain text file, and ``ldac``, which returns a sparse count matrix instead of a Table.
"""

from collections.abc import Callable
from typing import NamedTuple

from topicweave.io.files import InputFile
from topicweave.io.tables.table import Table
from topicweave.readers.formats.delimited import read_delimited
from topicweave.readers.formats.json_records import is_json, read_json
from topicweave.readers.formats.parquet import is_parquet, read_parquet
from topicweave.readers.formats.workbook import is_workbook, read_workbook
from topicweave.readers.table_options import TableReadOptions
from topicweave.utils.messages import InputError


class TableFormat(NamedTuple):
    """A file format. ``tables/chunked.py`` splits a large file of a line-based format, and reads the others whole.

    For a format that is not line-based, ``matches`` must also accept a file that has only the first megabytes.
    """

    matches: Callable[[InputFile], bool]
    read: Callable[[InputFile, TableReadOptions], Table]
    is_line_based: bool = False


#: The first match is used. Binary formats come first, because the other predicates decode the file.
TABLE_FORMATS = (
    TableFormat(is_workbook, read_workbook),
    TableFormat(is_parquet, read_parquet),
    TableFormat(is_json, read_json, is_line_based=True),
    TableFormat(lambda _: True, read_delimited, is_line_based=True),
)


def read_table_file(file: InputFile, options: TableReadOptions) -> Table:
    """Read ``file`` with the first of ``TABLE_FORMATS`` that matches it."""
    if not file.content:
        raise InputError(f"{file.name} is empty.")
    return next(table_format for table_format in TABLE_FORMATS if table_format.matches(file)).read(file, options)
