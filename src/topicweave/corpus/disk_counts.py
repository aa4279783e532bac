"""Count matrices on disk, and operations that accept counts on disk and in memory alike."""

import os
import secrets
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import starmap
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicweave.io.atomic import open_atomic
from topicweave.io.disk_arrays import DiskArray, DiskMatrix, FileHandle, partition_csr_rows
from topicweave.io.files import PathLike
from topicweave.io.scratch import ScratchDirectory, translate_disk_errors
from topicweave.text.counts import MAX_INDEX, to_count_matrix
from topicweave.utils.input_types import MatrixLike
from topicweave.utils.memory import require_memory
from topicweave.utils.messages import InputError, format_count

# The summary is written last and names the entry files, so an interrupted write leaves no partial counts.
SUMMARY_FILE_NAME = "topicweave-counts.npz"
ENTRY_DTYPES = {"data": np.float32, "indices": np.int32}


class DiskCounts(DiskMatrix):
    """A count matrix in memory-mapped CSR files. Memory use grows with documents and words, but not with tokens.

    Create one with :meth:`write` or :meth:`open`, or use the ``counts`` of a streamed corpus. ``rows(start, stop)``
    and ``counts[rows]`` return a ``csr_array``. A pickle contains only the directory's path.

    Attributes
    ----------
    shape : tuple of int
        The numbers of documents and words.
    nnz : int
        The number of non-zero entries.
    indptr : ndarray of int64
        The CSR row offsets.
    folder : Path or None
        The directory, or None for counts that are read from a model file.
    stamp : str or None
        A random identifier, which distinguishes these counts from others written to the same directory.
    note : str
        The text that was passed to :meth:`write`.
    """

    folder: Path | None = None
    stamp: str | None = None
    note = ""
    _scratch_directory: ScratchDirectory | None = None

    @classmethod
    def write(cls, blocks: Iterable[MatrixLike], folder: PathLike | None = None, note: str = "") -> DiskCounts:
        """Stack count matrices vertically on disk, with one of them in memory at a time.

        Parameters
        ----------
        blocks : iterable of matrices
            The widest one determines the number of words.
        folder : path, optional
            The directory, in which any previous counts are replaced. The default is a temporary directory that is
            deleted when the result is garbage collected.
        note : str
            Text to store with the counts.

        Returns
        -------
        DiskCounts
        """
        if folder is None:
            return cls.temporary(blocks)
        path, stamp = Path(folder).expanduser().absolute(), secrets.token_hex(8)
        try:
            with translate_disk_errors(path):
                path.mkdir(parents=True, exist_ok=True)
                summary = _write_entries(blocks, _get_entry_paths(path, stamp))
                summary["note"] = np.frombuffer(note.encode(), np.uint8)
                with open_atomic(path / SUMMARY_FILE_NAME) as file:
                    np.savez(file, allow_pickle=False, stamp=stamp, **summary)
        except BaseException:
            for partial_path in filter(os.path.exists, _get_entry_paths(path, stamp)):
                partial_path.unlink()
            raise
        for pattern in _get_entry_paths(Path(), "[0-9a-f]" * len(stamp)):
            for stale_path in set(path.glob(pattern.name)).difference(_get_entry_paths(path, stamp)):
                stale_path.unlink(missing_ok=True)
        return cls.open(path, stamp)

    @classmethod
    def temporary(cls, blocks: Iterable[MatrixLike], within: Path | None = None) -> DiskCounts:
        """Write ``blocks`` to a new subdirectory of ``within`` that is deleted when the result is garbage collected."""
        scratch = ScratchDirectory(within)
        counts = cls.write(blocks, scratch.path)
        counts._scratch_directory = scratch
        return counts

    @classmethod
    def open(cls, folder: PathLike, stamp: str | None = None) -> DiskCounts:
        """Open the counts that :meth:`write` stored in a directory.

        Parameters
        ----------
        folder : path
            The directory.
        stamp : str, optional
            The stamp that the counts must have.

        Returns
        -------
        DiskCounts

        Raises
        ------
        InputError
            If the counts are missing, incomplete or damaged, or have another stamp.
        """
        path = Path(folder).expanduser().absolute()
        try:
            with (path / SUMMARY_FILE_NAME).open("rb") as file:
                summary = dict(np.load(file))
            indptr, lengths, totals = summary["indptr"], summary["lengths"], summary["word_totals"]
            note = summary["note"].tobytes().decode()
            files = [FileHandle(entry_path) for entry_path in _get_entry_paths(path, str(summary["stamp"]))]
            has_valid_sizes = all(file.path.stat().st_size == 4 * indptr[-1] for file in files)
            if not has_valid_sizes or indptr[0] or (np.diff(indptr) < 0).any() or len(lengths) != len(indptr) - 1:
                raise ValueError("the entries do not match their summary")
        except (OSError, ValueError, LookupError, EOFError, zipfile.BadZipFile) as error:
            message = f"The counts in {path} are missing, unfinished or damaged. Read the documents again."
            raise InputError(message) from error
        if stamp not in (None, str(summary["stamp"])):
            raise InputError(f"The counts in {path} were replaced while in use. Read the documents again.")
        data, indices = map(DiskArray, files, ENTRY_DTYPES.values(), strict=False)
        counts = cls(data, indices, indptr, len(totals))
        counts.folder, counts.stamp, counts.note = path, str(summary["stamp"]), note
        counts.lengths, counts.word_totals = lengths, totals
        return counts

    @cached_property
    def lengths(self) -> NDArray[np.float64]:
        """The number of tokens in each document."""
        return map_rows_to_dense(compute_document_lengths, self)

    @cached_property
    def word_totals(self) -> NDArray[np.float64]:
        """The total count of each word."""
        return sum(map(compute_word_totals, self.blocks()), np.zeros(self.shape[1]))

    def is_intact(self) -> bool:
        """Return whether the row and column sums match those recorded at writing. This reads every entry."""
        reread = DiskCounts(self.arrays["data"], self.arrays["indices"], self.indptr, self.shape[1])
        return all(np.array_equal(getattr(reread, name), getattr(self, name)) for name in ("lengths", "word_totals"))

    def __reduce__(self) -> tuple[Callable[..., DiskCounts], tuple[object, ...]]:
        if self.folder is None:
            return DiskCountsPickleProxy(self).__reduce__()
        return DiskCounts.open, (self.folder, self.stamp)

    def __deepcopy__(self, memo: object) -> DiskCounts:
        return self  # It is immutable, and a copy would have to keep a temporary directory alive.

    def __repr__(self) -> str:
        return f"<DiskCounts: {format_count(self.shape[0], 'document')}, {format_count(self.shape[1], 'word')}>"


class DiskCountsPickleProxy:
    """Pickles the entries of ``counts`` instead of their path, and unpickles as temporary ``DiskCounts``."""

    def __init__(self, counts: DiskCounts) -> None:
        self._counts = counts

    def __reduce__(self) -> tuple[Callable[..., DiskCounts], tuple[object, ...]]:
        return DiskCounts.write, (list(self._counts.blocks()),)


type CountMatrix = sparse.csr_array | DiskCounts


def compute_document_lengths(counts: CountMatrix) -> NDArray[np.float64]:
    """Return the number of tokens in each document."""
    if isinstance(counts, DiskCounts):
        return counts.lengths
    # A product with ones would allocate n_words floats before the callers' memory checks can reject that size.
    lengths, nonempty_rows = np.zeros(counts.shape[0]), np.flatnonzero(np.diff(counts.indptr))
    lengths[nonempty_rows] = np.add.reduceat(counts.data, counts.indptr[nonempty_rows], dtype=np.float64)
    return lengths


def compute_word_totals(counts: CountMatrix) -> NDArray[np.float64]:
    """Return the total count of each word."""
    return counts.word_totals if isinstance(counts, DiskCounts) else np.ones(counts.shape[0]) @ counts


def iter_row_blocks(counts: CountMatrix) -> Iterator[sparse.csr_array]:
    """Yield all rows in order: block by block if they are on disk, and otherwise as one matrix."""
    return counts.blocks() if isinstance(counts, DiskCounts) else iter([counts])


def map_row_blocks(function: Callable[[sparse.csr_array], sparse.csr_array], counts: CountMatrix) -> CountMatrix:
    """Apply a row-wise ``function`` that returns counts. Counts on disk give counts on disk."""
    return DiskCounts.write(map(function, counts.blocks())) if isinstance(counts, DiskCounts) else function(counts)


def map_rows_to_dense[T: np.generic](
    function: Callable[[sparse.csr_array], NDArray[T]], counts: CountMatrix
) -> NDArray[T]:
    """Apply a row-wise ``function`` that returns a dense row or a scalar for each row."""
    if not isinstance(counts, DiskCounts):
        return function(counts)
    result = None
    for start, stop in partition_csr_rows(counts.indptr):
        block_result = function(counts.rows(start, stop))
        if result is None:
            job = f"The result for {format_count(counts.shape[0], 'document')}"
            require_memory(block_result[:1].nbytes * counts.shape[0], job, "Pass them in batches.")
            result = np.empty((counts.shape[0], *block_result.shape[1:]), block_result.dtype)
        result[start:stop] = block_result
    assert result is not None
    return result


def partition_selected_rows(counts: CountMatrix, rows: NDArray[np.integer]) -> list[slice]:
    """Partition ``rows`` into slices that each select about ``ENTRIES_PER_BLOCK`` entries."""
    sizes = counts.indptr[1:][rows] - counts.indptr[:-1][rows]
    return [slice(*span) for span in partition_csr_rows(np.append(0, np.cumsum(sizes)))]


def iter_matmul_blocks(
    left: sparse.csr_array, right: CountMatrix
) -> Iterator[tuple[sparse.csr_array, sparse.csr_array]]:
    """Yield pairs of in-memory matrices whose products sum to ``left @ right``."""
    if not isinstance(right, DiskCounts):
        yield left, right
        return
    used_columns = np.unique(left.indices)
    for batch in partition_selected_rows(right, used_columns):
        yield left[:, used_columns[batch]], right[used_columns[batch]]


def select_count_rows(counts: CountMatrix, rows: NDArray[np.integer]) -> CountMatrix:
    """Return the counts of ``rows``. Counts on disk stay there if the selection exceeds one block."""
    if not isinstance(counts, DiskCounts):
        return to_count_matrix(counts[rows])
    batches = partition_selected_rows(counts, rows)
    return DiskCounts.write(counts[rows[batch]] for batch in batches) if batches[1:] else counts[rows]


def compute_document_frequencies(counts: CountMatrix) -> NDArray[np.int64]:
    """Return the number of documents in which each word occurs."""
    zeros = np.zeros(counts.shape[1], np.int64)
    return sum((np.bincount(block.indices, minlength=len(zeros)) for block in iter_row_blocks(counts)), zeros)


def transpose_counts(counts: CountMatrix) -> CountMatrix:
    """Return the transpose in CSR format. On disk, this is an external bucket sort by ranges of words."""
    if not isinstance(counts, DiskCounts):
        return counts.T.tocsr()
    indptr = np.append(0, np.cumsum(compute_document_frequencies(counts)))
    word_ranges = partition_csr_rows(indptr)
    write_offsets = [int(indptr[start]) for start, _ in word_ranges]
    entry_dtype = np.dtype([("word", "i4"), ("row", "i4"), ("count", "f4")])
    with translate_disk_errors(Path(tempfile.gettempdir())), tempfile.TemporaryFile() as file:
        for start_row, stop_row in partition_csr_rows(counts.indptr):
            by_word = counts.rows(start_row, stop_row).tocsc()
            words = np.arange(counts.shape[1], dtype=np.int32).repeat(np.diff(by_word.indptr))
            entries = np.rec.fromarrays([words, by_word.indices + start_row, by_word.data], entry_dtype)
            for index, bucket in enumerate(np.split(entries, by_word.indptr[[start for start, _ in word_ranges[1:]]])):
                file.seek(write_offsets[index] * entry_dtype.itemsize)
                file.write(bucket.tobytes())
                write_offsets[index] += len(bucket)

        def read_sorted_block(start: int, stop: int) -> sparse.csr_array:
            bucket = np.frombuffer(file.read(int(indptr[stop] - indptr[start]) * entry_dtype.itemsize), entry_dtype)
            coordinates = bucket["word"] - start, bucket["row"]
            return sparse.csr_array((bucket["count"], coordinates), (stop - start, counts.shape[0]))

        file.seek(0)
        return DiskCounts.write(starmap(read_sorted_block, word_ranges))


def materialize_counts(counts: CountMatrix, job: str) -> sparse.csr_array:
    """Load the whole matrix for ``job``, which cannot stream. Raise ``InputError`` if it does not fit."""
    if not isinstance(counts, DiskCounts):
        return counts
    remedy = "It cannot stream, so use part of the documents."
    if counts.nnz > MAX_INDEX:
        raise InputError(f"{job} takes at most {MAX_INDEX:,} counts. {remedy}")
    require_memory(24 * counts.nnz, job, remedy)  # The matrix and two working copies.
    return counts.rows(0, counts.shape[0])


def _get_entry_paths(directory: Path, stamp: str) -> list[Path]:
    return [directory / f"topicweave-{stamp}.{name}" for name in ENTRY_DTYPES]


def _write_entries(blocks: Iterable[MatrixLike], paths: list[Path]) -> dict[str, NDArray[np.number]]:
    """Write the data and the indices of ``blocks`` to ``paths``, and return the arrays for the summary file."""
    sizes, lengths, totals = [np.zeros(1, np.int64)], [np.zeros(0)], np.zeros(1)
    with paths[0].open("xb") as data, paths[1].open("xb") as indices:
        for block in map(to_count_matrix, blocks):
            data.write(block.data)
            indices.write(block.indices)
            sizes.append(np.diff(block.indptr))
            lengths.append(compute_document_lengths(block))
            totals = np.pad(totals, (0, max(block.shape[1] - len(totals), 0)))
            totals[: block.shape[1]] += compute_word_totals(block)
    indptr = np.cumsum(np.concatenate(sizes))
    return {"indptr": indptr, "lengths": np.concatenate(lengths), "word_totals": totals}
