"""Parquet decoding that is shared by the readers, the archive and DiskTable."""

import io

import polars as pl

from topicweave.io.files import FILE_TOO_LARGE_HINT
from topicweave.io.tables.table import BYTES_PER_CELL
from topicweave.utils.memory import require_memory

PARQUET_ERRORS = pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError


def decode_parquet(content: bytes, name: str) -> pl.DataFrame:
    """Decode ``content`` after a memory check: a few bytes can encode enough rows to make Polars abort the process."""
    table = pl.scan_parquet(io.BytesIO(content))
    n_cells = table.select(pl.len()).collect().item() * len(table.collect_schema())
    require_memory(BYTES_PER_CELL * n_cells, f"Reading {name} whole", FILE_TOO_LARGE_HINT)
    return table.collect()
