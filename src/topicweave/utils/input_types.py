"""Type aliases for the inputs of the public API. ``DocumentsLike`` and ``LinksLike`` are next to their classes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from types import EllipsisType

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
lazy import pandas as pd
lazy import polars as pl

type RandomStateLike = int | np.random.RandomState | np.random.Generator | None
type SparseMatrix = sparse.sparray | sparse.spmatrix
type MatrixLike = SparseMatrix | ArrayLike
# pandas is optional. Aliases and annotations are evaluated lazily, so naming it here does not import it.
type PandasFrame = pd.DataFrame
type DataFrameLike = pl.DataFrame | PandasFrame
#: A file path, a data frame, or an in-memory collection of rows.
type TableSource = str | os.PathLike[str] | DataFrameLike | pl.LazyFrame | Iterable[object]
#: Columns with one row per document.
type MetadataLike = DataFrameLike | Mapping[str, Sequence[object]] | Sequence[Mapping[str, object]]
type RowIndex = int | slice | Sequence[int] | NDArray[np.integer] | NDArray[np.bool_]
#: scikit-learn's cross-validation indexes with ``data[rows, ...]``.
type RowSelector = RowIndex | tuple[RowIndex, EllipsisType]
