"""Atomic file replacement: the target is either written completely or left unchanged."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from topicweave.io.file_access import check_not_input
from topicweave.io.file_types import FileType, detect_file_type, has_columns
from topicweave.io.files import PathLike
from topicweave.utils.messages import InputError

_DISK_FULL_ERRNOS = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


def check_writable(path: PathLike) -> None:
    """Raise InputError if :func:`open_atomic` could not write ``path``. Call this before a long computation."""
    target = Path(os.path.realpath(path))
    directory, exists = target.parent, target.exists()
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a directory, expected a file path.")
    if not directory.is_dir():
        raise InputError(f"Cannot write {path}: there is no directory {directory}. Create it, or use another path.")
    if exists and not target.is_file():  # Renaming over a device or a pipe would destroy it.
        raise InputError(f"Cannot write {path}: it is not a regular file. Use another path.")
    if not os.access(directory, os.W_OK | os.X_OK) or (exists and not os.access(target, os.W_OK)):
        raise InputError(f"Cannot write {path}: permission denied. Use another path.")


def check_replaceable(path: PathLike, new_type: FileType) -> None:
    """Raise InputError if ``path`` holds a non-empty file that one of ``new_type`` must not replace."""
    existing_type = detect_file_type(Path(path))
    if existing_type in (None, new_type) or (existing_type, new_type) == (FileType.TABLE, FileType.CORPUS):
        return
    raise InputError(f"{path} is {existing_type}, and would be lost if {new_type} replaced it. Write to another file.")


@contextmanager
def open_atomic(path: PathLike, columns: Sequence[str] = ()) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces ``path`` if the block ends without an exception.

    A symbolic link is followed, and the permissions of a replaced file are preserved. An input of the
    running command, or a file of another type than the new content, is never replaced. A table whose
    header equals ``columns`` is an earlier version of the new table, whatever the length of its cells.
    """
    check_writable(path)
    check_not_input(Path(path))
    target = Path(os.path.realpath(path))
    # In the target's directory, because a rename is atomic only within one file system.
    temporary_path = target.with_name(f".topicweave-{secrets.token_hex(8)}.part")
    try:
        # The mode is set at creation, as a descriptor opened before a chmod would stay readable.
        mode = target.stat().st_mode & 0o777 if target.exists() else 0o666
        with open(temporary_path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists() and not (columns and has_columns(Path(path), columns)):
            # A table without rows is an empty file in JSON Lines.
            check_replaceable(path, detect_file_type(temporary_path, Path(path).suffix) or FileType.TABLE)
        temporary_path.replace(target)
    except OSError as error:
        if error.errno in _DISK_FULL_ERRNOS:
            error.filename = os.fspath(path)
        raise
    finally:
        temporary_path.unlink(missing_ok=True)
