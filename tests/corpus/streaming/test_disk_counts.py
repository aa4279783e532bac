import gc
import pickle
import subprocess
import sys
import tempfile

import numpy as np
import pytest
from scipy import sparse

from topicweave.corpus.disk_counts import DiskCounts, materialize_counts
from topicweave.io import disk_arrays
from topicweave.text.counts import to_count_matrix
from topicweave.utils.messages import InputError


@pytest.fixture
def matrix(monkeypatch):
    monkeypatch.setattr(disk_arrays, "ENTRIES_PER_BLOCK", 500)
    dense = np.random.default_rng(0).poisson(0.4, (300, 70))
    dense[[0, 17, 18, 299]] = 0
    return to_count_matrix(dense)


def write_counts(matrix, directory=None):
    return DiskCounts.write([matrix[:100], matrix[100:100], matrix[100:]], directory)


@pytest.mark.parametrize(
    "key",
    [
        slice(None),
        slice(17, 19),
        slice(5, 5),
        slice(None, None, -7),
        [],
        [299],
        [250, 3, 3, -1, 17, 120],
        np.arange(300) % 3 == 0,
    ],
)
def test_row_indexing_equals_the_matrix(matrix, key):
    rows = write_counts(matrix)[key]
    assert np.array_equal(rows.toarray(), matrix.toarray()[key])
    assert to_count_matrix(rows) is rows


def test_sums_and_blocks(matrix):
    counts = write_counts(matrix)
    assert (counts.shape, counts.nnz, counts.indptr.dtype) == (matrix.shape, matrix.nnz, np.int64)
    assert np.array_equal(counts.lengths, matrix.sum(axis=1))
    assert np.array_equal(counts.word_totals, matrix.sum(axis=0))
    assert max(block.nnz for block in counts.blocks()) < 600
    assert (sparse.vstack(list(counts.blocks())) != materialize_counts(counts, "A test")).nnz == 0


def test_pickle_stores_the_path_and_rejects_replaced_counts(matrix, tmp_path):
    counts = write_counts(matrix, tmp_path)
    pickled = pickle.dumps(counts)
    assert len(pickled) < 500
    assert (pickle.loads(pickled)[:] != matrix).nnz == 0
    write_counts(2 * matrix, tmp_path)
    assert len(list(tmp_path.iterdir())) == 3
    assert (counts[:] != matrix).nnz == 0
    with pytest.raises(InputError, match="replaced"):
        pickle.loads(pickled)


def test_failed_write_leaves_the_directory_unchanged(matrix, tmp_path):
    write_counts(matrix, tmp_path)
    initial_paths = set(tmp_path.iterdir())
    with pytest.raises(InputError, match="Negative"):
        DiskCounts.write([matrix, -matrix], tmp_path)
    assert set(tmp_path.iterdir()) == initial_paths
    assert (DiskCounts.open(tmp_path)[:] != matrix).nnz == 0


@pytest.mark.parametrize("pattern", ["*.npz", "*.data", "*.indices"])
def test_rejects_truncated_files(matrix, tmp_path, pattern):
    write_counts(matrix, tmp_path)
    (file,) = tmp_path.glob(pattern)
    file.write_bytes(file.read_bytes()[:-8])
    with pytest.raises(InputError, match="unfinished or damaged"):
        DiskCounts.open(tmp_path)


def test_indices_out_of_range_never_reach_a_kernel(matrix, tmp_path):
    counts = write_counts(matrix, tmp_path)
    (file,) = tmp_path.glob("*.indices")
    file.write_bytes(b"\xff" * file.stat().st_size)
    with pytest.raises(InputError, match="damaged"):
        counts.rows(0, 10)


def test_removes_temporary_directories_of_killed_processes(matrix, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    script = "import os; from topicweave.io.scratch import ScratchDirectory; scratch = ScratchDirectory(); os._exit(0)"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert len(list(tmp_path.iterdir())) == 1
    counts = write_counts(matrix)
    assert list(tmp_path.iterdir()) == [counts.folder]
    del counts
    gc.collect()
    assert not list(tmp_path.iterdir())
