"""Decompression and decoding of input files."""

import errno
import io
import os
import zipfile
from collections.abc import Buffer, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO

lazy import chardet
lazy from xopen import xopen

from topicweave.io.file_access import record_input
from topicweave.utils.memory import require_memory
from topicweave.utils.messages import InputError, WarningMessage, format_count, log_warning

PathLike = str | os.PathLike[str]

COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
MEMORY_PER_FILE_BYTE = 8  # the bytes, the decoded text and the parser's copies
FILE_TOO_LARGE_HINT = "Split it into smaller files, or stream a table of documents with `stream=True`."
_READ_BLOCK_BYTES = 1 << 24


@dataclass
class InputFile:
    """The decompressed content of a file, which is decoded on first access to ``text``.

    ``suffix`` identifies the format, such as ``.csv`` for ``bills.CSV.gz``. ``line_offset`` is the number of
    preceding lines if this is a chunk of a larger file.
    """

    path: Path
    suffix: str
    content: bytes = field(repr=False)
    explicit_encoding: str | None = None
    line_offset: int = 0

    def make_text_chunk(self, text: str, line_offset: int = 0) -> InputFile:
        """Return a chunk of this file that holds the already decoded ``text``."""
        chunk = InputFile(self.path, self.suffix, b"", "utf-8", line_offset)
        chunk.text = text
        return chunk

    @property
    def name(self) -> str:
        return str(self.path)

    @cached_property
    def encoding(self) -> str | None:
        """The explicit or detected encoding, or None for binary content."""
        if self.explicit_encoding:
            return self.explicit_encoding
        era, size = chardet.EncodingEra.MODERN_WEB, len(self.content) + 1
        return chardet.detect(self.content, max_bytes=size, encoding_era=era, prefer_superset=True)["encoding"]

    @property
    def is_encoding_guessed(self) -> bool:
        """Whether the encoding was detected and is ambiguous, which ASCII and the UTF encodings are not."""
        return not (self.explicit_encoding or self.content.isascii() or "utf" in str(self.encoding).lower())

    @cached_property
    def text(self) -> str:
        """The decoded content, without a byte order mark and with line endings normalized to LF."""
        with self.translate_decode_errors():
            return io.TextIOWrapper(io.BytesIO(self.content), self.encoding).read().removeprefix("\ufeff")

    @contextmanager
    def translate_decode_errors(self) -> Iterator[None]:
        """Convert errors from decoding ``content`` to an InputError that names the line."""
        if self.encoding is None:
            raise InputError(f"{self.name} does not look like text. If it is text, specify `encoding`.")
        try:
            yield
        except LookupError:
            raise InputError(f"`encoding` is {self.encoding!r}, expected a codec such as utf-8 or cp1252.") from None
        except UnicodeError as error:
            line = self.line_offset + self.content.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise InputError(f"{self.name}, line {line}: invalid {self.encoding} text. Specify `encoding`.") from None


def read_file(path: PathLike, encoding: str | None = None) -> InputFile:
    """Read a file, which may be compressed or the only file of a zip archive."""
    path = Path(path).expanduser()
    with open_decompressed(path) as (suffix, stream):
        return InputFile(path, suffix, stream.read_remaining(), encoding)


@contextmanager
def open_decompressed(path: Path) -> Iterator[tuple[str, DecompressedStream]]:
    """Yield the format suffix of ``path`` and its decompressed content as a stream."""
    record_input(path)
    with ExitStack() as stack:
        try:
            raw: IO[bytes] = stack.enter_context(path.open("rb"))
            raw = raw if raw.seekable() else io.BytesIO(raw.read())
        except IsADirectoryError:
            raise InputError(f"{path} is a directory, expected a file.") from None
        except OSError as error:
            if error.errno == errno.ENAMETOOLONG:
                raise InputError("The string is too long to be a path. Put a document in a list.") from None
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        name = path.name
        with _translate_decompression_errors(path):
            if path.suffix.lower() == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(raw))
                name = _get_single_member(path, archive)
                raw = stack.enter_context(archive.open(name))
            # Hide the file name, so that xopen detects the compression from the content.
            stream = stack.enter_context(xopen(io.BufferedReader(_AnonymousStream(raw)), "rb", threads=0))
        yield get_format_suffix(name), DecompressedStream(path, stream)


@dataclass(frozen=True)
class DecompressedStream:
    """A binary stream that reports decompression failures as InputError."""

    path: Path
    stream: IO[bytes]

    def read_bytes(self, size: int) -> bytes:
        with _translate_decompression_errors(self.path):
            return self.stream.read(size)

    def iter_blocks(self, size: int) -> Iterator[bytes]:
        return iter(lambda: self.read_bytes(size), b"")

    def read_remaining(self) -> bytes:
        """Read to the end. The decompressed size is unknown in advance, so memory is checked after each block."""
        content, compressed_size = io.BytesIO(), self.path.stat().st_size
        for block in self.iter_blocks(_READ_BLOCK_BYTES):
            n_bytes = MEMORY_PER_FILE_BYTE * max(content.tell() + len(block), compressed_size) - content.tell()
            require_memory(n_bytes, f"Reading {self.path} whole", FILE_TOO_LARGE_HINT)
            content.write(block)
        return content.getvalue()


def get_format_suffix(name: PathLike) -> str:
    """Return the lowercase suffix of ``name``, ignoring a compression suffix."""
    path = Path(str(name).lower())
    return (path.with_suffix("") if path.suffix in COMPRESSED_SUFFIXES else path).suffix


def is_hidden_path(relative_path: Path) -> bool:
    """Return whether the path is a dotfile, an Office lock file or macOS archive metadata."""
    return any(part.startswith((".", "~$", "__MACOSX")) for part in relative_path.parts)


def warn_guessed_encodings(*files: InputFile) -> list[WarningMessage]:
    """Warn about files with an ambiguous encoding, since a wrong one corrupts non-ASCII text without an error."""
    if not (guessed := [file for file in files if file.is_encoding_guessed]):
        return []
    name, encoding = guessed[0].name, guessed[0].encoding
    others = f" The encoding of {format_count(len(guessed) - 1, 'other file')} was guessed too." if guessed[1:] else ""
    message = f"Read {name} as {encoding}.{others} If characters are decoded incorrectly, specify `encoding`."
    return [log_warning(message, "guessed_encoding", encoding=encoding)]


class _AnonymousStream(io.RawIOBase):
    """A view of a binary stream that has no ``name`` attribute."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        assert isinstance(self._stream, io.BufferedIOBase)
        return self._stream.readinto(buffer)


@contextmanager
def _translate_decompression_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # The decompressors have no common exception type.
        raise InputError(f"Cannot decompress {path}, which may be damaged or truncated: {error}.") from None


def _get_single_member(path: Path, archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not name.endswith("/") and not is_hidden_path(Path(name))]
    if len(names) != 1:
        raise InputError(f"{path} contains {format_count(len(names), 'file')}, expected one. Extract it first.")
    return names[0]
