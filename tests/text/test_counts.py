import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from topicweave.text.counts import to_count_matrix
from topicweave.utils.messages import InputError

DENSE = [[0, 2, 1], [0, 0, 0], [3, 0, 0]]


@pytest.mark.parametrize(
    "convert",
    [
        list,
        np.array,
        lambda rows: np.array(rows, np.float16),
        lambda rows: np.array(rows, object),
        pd.DataFrame,
        lambda rows: pl.DataFrame(rows, orient="row"),
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.coo_array,
        sparse.lil_array,
    ],
)
def test_input_types_give_canonical_csr(convert):
    counts = to_count_matrix(convert(DENSE))
    assert isinstance(counts, sparse.csr_array)
    assert (counts.dtype, counts.indices.dtype, counts.indptr.dtype) == (np.float32, np.int32, np.int32)
    assert counts.toarray().tolist() == DENSE


def test_noncanonical_matrix_is_copied():
    data, indices = np.array([1, 0, 0.5, 2], np.float32), np.array([2, 1, 0, 2], np.int32)
    counts = to_count_matrix(sparse.csr_array((data, indices, np.array([0, 4], np.int32)), shape=(1, 3)))
    assert (counts.indices.tolist(), counts.data.tolist()) == ([0, 2], [0.5, 3])
    assert (indices.tolist(), data.tolist()) == ([2, 1, 0, 2], [1, 0, 0.5, 2])


def test_drops_counts_that_underflow_float32():
    assert to_count_matrix([[1e-60, 1]]).nnz == 1


def test_canonical_matrix_is_not_copied():
    counts = to_count_matrix(DENSE)
    reconverted = to_count_matrix(counts)
    assert np.shares_memory(reconverted.data, counts.data)
    assert np.shares_memory(reconverted.indices, counts.indices)


@pytest.mark.parametrize(("value", "value_text"), [(-1, "-1"), (np.nan, "NaN"), (np.inf, "inf"), (1e300, r"1e\+300")])
def test_invalid_count_error_names_row_and_column(value, value_text):
    matrix = np.array(DENSE, float)
    matrix[2, 0] = value
    with pytest.raises(InputError, match=f"row 2, column 0 is {value_text}"):
        to_count_matrix(matrix)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([1, 2], "shape is"),
        ([[1], [1, 2]], "rows of one length"),
        ([["tax", "farm"]], "must be numbers"),
        ([[1j]], "Complex"),
        (np.empty((2, 0)), "no words"),
        (sparse.csr_array(([1.0], [5], [0, 1]), shape=(1, 3)), "indices"),
        (sparse.csr_array((1, 2**32)), "over 2,147,483,647"),
    ],
)
def test_rejects_invalid_matrices(matrix, message):
    with pytest.raises(InputError, match=message):
        to_count_matrix(matrix)
