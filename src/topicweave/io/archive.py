"""The model file: a zip archive of arrays, tables and JSON. Reading it never executes code.

The first member is ``manifest.json``, with the keys ``format``, ``version``, ``header`` (the caller's JSON) and
``sections``. Each section has a ``kind`` in the manifest, which determines its members under ``sections/``:

======  ==========================================================================================
array   ``NAME.npy``
sparse  ``NAME.data.npy``, ``NAME.indices.npy`` and ``NAME.indptr.npy``; the manifest has its shape
table   ``NAME.parquet``
pieces  ``NAME.parquets``, concatenated Parquet chunks; the manifest has their sizes
json    ``NAME.json``
======  ==========================================================================================

Sections that the manifest marks ``on_disk`` are read in chunks on demand. Members are not compressed, so no array
can require more memory than the size of the file.

All of these names are stored in users' files. They are string literals in this module and must not change.
"""

import io
import json
import math
import os
import tempfile
import threading
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, pairwise, starmap
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
from numpy.typing import DTypeLike
from scipy import sparse

from topicweave.io.atomic import open_atomic
from topicweave.io.disk_arrays import ENTRIES_PER_BLOCK, DiskArray, DiskMatrix, FileHandle
from topicweave.io.files import PathLike
from topicweave.io.tables.disk_table import DiskTable, encode_parquet
from topicweave.io.tables.mapped_columns import map_disk_table, spill_large_table
from topicweave.io.tables.parquet import decode_parquet
from topicweave.utils.messages import InputError

ARCHIVE_FORMAT = "topicweave"
ARCHIVE_VERSION = 1
MANIFEST_NAME = "manifest.json"
# If this table has large string columns, it is stored in chunks and memory-mapped when it is read.
MAPPED_SECTION = "metadata"

# A file up to this size is copied into memory, so later changes to it have no effect. A larger or streamed file
# stays open, which survives deletion and atomic replacement, but not an in-place write.
MAX_IN_MEMORY_BYTES = 1 << 27

_REMEDY = "Copy it again, or fit it again."
_ZIP_MAGIC = b"PK\x03\x04"
_ZIP_LOCAL_HEADER_BYTES = 30


def write_archive(path: PathLike, header: Mapping[str, object], sections: Mapping[str, object]) -> None:
    """Write a JSON header and named sections atomically. Equal content gives identical bytes.

    A section is a NumPy array, a SciPy sparse matrix, a Polars frame, a DiskMatrix, a DiskTable or a JSON value.
    """
    if isinstance(frame := sections.get(MAPPED_SECTION), pl.DataFrame):
        sections = {**sections, MAPPED_SECTION: spill_large_table(frame)}
    entries = {name: _build_manifest_entry(sections[name]) for name in sorted(sections)}
    manifest = {"format": ARCHIVE_FORMAT, "version": ARCHIVE_VERSION, "header": header, "sections": entries}
    with open_atomic(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_make_zip_info(MANIFEST_NAME), _encode_json(manifest))
        for name in entries:
            _write_section(archive, f"sections/{name}", sections[name])


class Archive:
    """A snapshot of a model file. ``archive[name]`` reads and validates a section, without caching it.

    Attributes
    ----------
    path : Path
    header : dict
    """

    _disk_matrix_type: type[DiskMatrix] = DiskMatrix

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        try:
            file = self.path.open("rb")
        except OSError as error:
            raise InputError(f"Cannot read the model {path}: {error.strerror}.") from error
        self._open_zip(file)
        if file.seek(0, os.SEEK_END) <= MAX_IN_MEMORY_BYTES and not self._is_streamed():
            self._open_zip(io.BytesIO(self.__getstate__()[1]))

    def __contains__(self, name: object) -> bool:
        return name in self._sections

    def __iter__(self) -> Iterator[str]:
        return iter(self._sections)

    def __getitem__(self, name: str) -> Any:
        if name not in self._sections:
            raise InputError(f"The model {self.path} has no section {name!r}. Fit it again.")
        with self._lock, self._translate_read_errors(f"damaged: its section {name!r} cannot be read"):
            entry, stem = self._sections[name], f"sections/{name}"
            match entry["kind"]:
                case "array":
                    return self._read_array(f"{stem}.npy")
                case "sparse" if entry.get("on_disk"):
                    return self._open_disk_matrix(stem, entry["shape"])
                case "pieces":
                    table = self._open_disk_table(f"{stem}.parquets", entry["pieces"])
                    return map_disk_table(table) if name == MAPPED_SECTION else table
                case "sparse":
                    return self._read_csr(stem, entry["shape"])
                case "table":
                    return decode_parquet(self._zip.read(f"{stem}.parquet"), str(self.path))
                case "json":
                    return json.loads(self._zip.read(f"{stem}.json"))
            raise ValueError("unknown section kind")

    def __getstate__(self) -> tuple[Path, bytes]:
        # Pickle the content, because the path may hold another file when the model is unpickled.
        with self._lock:
            self._file.stream.seek(0)
            return self.path, self._file.stream.read()

    def __setstate__(self, state: tuple[Path, bytes]) -> None:
        self.path, content = state
        self._open_zip(io.BytesIO(content))
        if self._is_streamed():
            temporary_file = tempfile.TemporaryFile()  # noqa: SIM115 - it is closed with the archive
            temporary_file.write(content)
            temporary_file.seek(0)
            self._open_zip(temporary_file)

    def _open_zip(self, file: IO[bytes]) -> None:
        """Open ``file`` as a zip archive, validate it and load its manifest."""
        self._file, self._lock = FileHandle(self.path, file), threading.Lock()
        format_error = InputError(f"{self.path} is not a topicweave model. Use a file from `save` or topicweave fit.")
        # The zip directory is at the end, so only the prefix distinguishes a truncated model from another file.
        prefix = file.read(_ZIP_LOCAL_HEADER_BYTES + len(MANIFEST_NAME))
        if not prefix:
            raise InputError(f"The model {self.path} is empty. {_REMEDY}")
        if not _ZIP_MAGIC.startswith(prefix[: len(_ZIP_MAGIC)]):
            raise format_error
        try:
            with self._translate_read_errors("truncated or damaged"):
                self._zip = zipfile.ZipFile(file)
        except InputError:
            if MANIFEST_NAME.encode().startswith(prefix[_ZIP_LOCAL_HEADER_BYTES:]):
                raise
            raise format_error from None
        if MANIFEST_NAME not in self._zip.namelist():
            raise format_error
        size = file.seek(0, os.SEEK_END)
        with self._translate_read_errors("damaged: its manifest cannot be read"):
            # Another program's manifest may be compressed, so limit the decompressed size.
            with self._zip.open(MANIFEST_NAME) as member:
                manifest = json.loads(member.read(size))
            if not isinstance(manifest, dict) or manifest.get("format") != ARCHIVE_FORMAT:
                raise format_error
            if manifest["version"] > ARCHIVE_VERSION:
                raise InputError(
                    f"The model {self.path} has the newer format {manifest['version']}, and this topicweave "
                    f"reads up to format {ARCHIVE_VERSION}. Upgrade topicweave."
                )
            self.header: dict[str, Any] = {**manifest["header"]}
            self._sections: dict[str, Any] = {**manifest["sections"]}
        for info in self._zip.infolist():
            if info.compress_type != zipfile.ZIP_STORED or not info.file_size == info.compress_size <= size:
                raise InputError(f"The model {self.path} has invalid sizes: it is damaged or recompressed. {_REMEDY}")

    def _read_array(self, name: str) -> np.ndarray:
        with self._zip.open(name) as member:
            np.lib.format.read_magic(member)
            shape, _, dtype = np.lib.format.read_array_header_1_0(member)
            if math.prod(shape) * dtype.itemsize != self._zip.getinfo(name).file_size - member.tell():
                raise ValueError("the array's shape does not match its bytes")
            member.seek(0)
            array = np.lib.format.read_array(member, allow_pickle=False)
        return array.astype(dtype.newbyteorder("="), order="C", copy=False)

    def _read_csr(self, stem: str, shape: list[int]) -> sparse.csr_array:
        """Read a sparse matrix and validate every index, because the kernels do no bounds checks."""
        data, indices, indptr = (self._read_array(f"{stem}.{name}.npy") for name in ("data", "indices", "indptr"))
        _validate_indptr(indptr, shape)
        if indices.dtype.kind != "i" or indptr[-1] != len(indices):
            raise ValueError("indices do not match indptr")
        matrix = sparse.csr_array((data, indices, indptr), shape=tuple(shape))
        matrix.check_format(full_check=True)
        return matrix

    def _is_streamed(self) -> bool:
        return any(isinstance(entry, dict) and entry.get("on_disk") for entry in self._sections.values())

    def _open_disk_matrix(self, stem: str, shape: list[int]) -> DiskMatrix:
        indptr, arrays = self._read_array(f"{stem}.indptr.npy"), []
        _validate_indptr(indptr, shape)
        for array_name, dtype in (("data", np.float32), ("indices", np.int32)):
            name, header = f"{stem}.{array_name}.npy", _encode_npy_header(dtype, int(indptr[-1]))
            if self._zip.getinfo(name).file_size != len(header) + 4 * indptr[-1]:
                raise ValueError("the array's shape does not match its bytes")
            arrays.append(self._open_disk_array(name, dtype, header))
        return self._disk_matrix_type(arrays[0], arrays[1], indptr, shape[1])

    def _open_disk_table(self, name: str, chunk_sizes: list[list[int]]) -> DiskTable:
        sizes = np.array(chunk_sizes, np.int64)
        if sizes.tolist() != chunk_sizes or sizes.min() < 0 or sizes[:, 1].sum() != self._zip.getinfo(name).file_size:
            raise ValueError("the chunk sizes do not sum to the member size")
        return DiskTable(self._open_disk_array(name, np.uint8), sizes.tolist())

    def _open_disk_array(self, name: str, dtype: DTypeLike, header: bytes = b"") -> DiskArray:
        """Return the array that follows ``header`` in a member. The member is read once, to verify its CRC."""
        with self._zip.open(name) as member:
            if member.read(len(header)) != header:
                raise ValueError("unexpected array header")
            while member.read(ENTRIES_PER_BLOCK):
                pass
        name_offset = self._zip.getinfo(name).header_offset + _ZIP_LOCAL_HEADER_BYTES
        # The local header ends with the lengths of the name and of the extra field, which precede the content.
        field_lengths = DiskArray(self._file, "<u2", name_offset - 4).read_range(0, 2)
        return DiskArray(self._file, dtype, name_offset + int(field_lengths.sum()) + len(header))

    @contextmanager
    def _translate_read_errors(self, condition: str) -> Iterator[None]:
        try:
            yield
        except InputError, MemoryError:
            raise
        # The zip, NumPy, JSON and Parquet readers raise many unrelated exception types for corrupt input.
        except (Exception, pl.exceptions.PanicException) as error:
            raise InputError(f"The model {self.path} is {condition}. {_REMEDY}") from error


def _validate_indptr(indptr: np.ndarray, shape: list[int]) -> None:
    n_rows, _ = shape
    if indptr.dtype.kind != "i" or indptr.shape != (n_rows + 1,) or indptr[0] or (indptr[1:] < indptr[:-1]).any():
        raise ValueError("indptr must be n_rows + 1 non-decreasing integers that start at 0")


def _build_manifest_entry(section: object) -> dict[str, object]:
    if isinstance(section, DiskMatrix):
        return {"kind": "sparse", "shape": section.shape, "on_disk": True}
    if isinstance(section, DiskTable):
        return {"kind": "pieces", "pieces": section.chunk_sizes, "on_disk": True}
    if isinstance(section, sparse.sparray | sparse.spmatrix):
        return {"kind": "sparse", "shape": section.shape}
    if isinstance(section, np.ndarray):
        return {"kind": "array"}
    return {"kind": "table" if isinstance(section, pl.DataFrame) else "json"}


def _write_section(archive: zipfile.ZipFile, stem: str, section: object) -> None:
    match section:
        case np.ndarray():
            _write_array(archive, f"{stem}.npy", section)
        case DiskMatrix():
            for name in ("data", "indices"):
                array, bounds = section.arrays[name], pairwise([*range(0, section.nnz, ENTRIES_PER_BLOCK), section.nnz])
                blocks = chain([_encode_npy_header(array.dtype, section.nnz)], starmap(array.read_range, bounds))
                _write_member(archive, f"{stem}.{name}.npy", blocks)
            _write_array(archive, f"{stem}.indptr.npy", section.indptr)
        case DiskTable():
            _write_member(archive, f"{stem}.parquets", section.iter_parquet_chunks())
        case pl.DataFrame():
            archive.writestr(_make_zip_info(f"{stem}.parquet"), encode_parquet(section))
        case _ if sparse.issparse(section):
            matrix = sparse.csr_array(section)
            for name, values in (("data", matrix.data), ("indices", matrix.indices), ("indptr", matrix.indptr)):
                _write_array(archive, f"{stem}.{name}.npy", values)
        case _:
            archive.writestr(_make_zip_info(f"{stem}.json"), _encode_json(section))


def _write_array(archive: zipfile.ZipFile, name: str, array: np.ndarray) -> None:
    with archive.open(_make_zip_info(name), "w", force_zip64=True) as member:
        np.lib.format.write_array(member, np.asarray(array, order="C"), version=(1, 0), allow_pickle=False)


def _write_member(archive: zipfile.ZipFile, name: str, blocks: Iterable[Any]) -> None:
    with archive.open(_make_zip_info(name), "w", force_zip64=True) as member:
        for block in blocks:
            member.write(block)


def _encode_npy_header(dtype: DTypeLike, length: int) -> bytes:
    header = io.BytesIO()
    fields = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": (length,)}
    np.lib.format.write_array_header_1_0(header, fields)
    return header.getvalue()


def _make_zip_info(name: str) -> zipfile.ZipInfo:
    """Return a member header with a fixed timestamp and host system, so that the output is reproducible."""
    member = zipfile.ZipInfo(name)
    member.create_system, member.external_attr = 3, 0o644 << 16  # Unix, rw-r--r--
    return member


def _encode_json(value: object) -> bytes:
    # Parameters are NumPy scalars when they come from an array, as in a grid search.
    return json.dumps(value, sort_keys=True, separators=(",", ":"), default=np.generic.item).encode()
