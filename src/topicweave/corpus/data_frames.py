"""Inspection of Polars and pandas frames, which may contain either texts or counts."""

import polars as pl

from topicweave.io.tables.table import is_pandas
from topicweave.utils.input_types import DataFrameLike, MatrixLike


def is_eager_frame(source: object) -> bool:
    return isinstance(source, pl.DataFrame) or is_pandas(source)


def has_text_column(frame: DataFrameLike) -> bool:
    if isinstance(frame, pl.DataFrame):
        return any(dtype in (pl.String, pl.Categorical, pl.Enum) for dtype in frame.dtypes)
    # In pandas, a column of numbers with missing values can have the object dtype too.
    object_columns = (frame.iloc[:, index] for index, dtype in enumerate(frame.dtypes) if dtype.kind == "O")
    return any(isinstance(cell, str) for column in object_columns for cell in column)


def extract_counts_and_vocabulary(frame: DataFrameLike) -> tuple[MatrixLike, list[str] | None]:
    """Return the counts in ``frame``, and its column names unless they are a library's default names."""
    names = list(frame.columns)
    polars_default_names = [f"column_{index}" for index in range(len(names))]
    has_words = all(isinstance(name, str) for name in names) and names != polars_default_names
    # pandas provides this accessor only if every column is sparse.
    sparse_accessor = getattr(frame, "sparse", None) if names else None
    return frame if sparse_accessor is None else sparse_accessor.to_coo(), names if has_words else None
