"""A record of the files that one command reads and writes, which rejects any file in both roles.

Readers call :func:`record_input` for each file that they open, so inputs that the user did not name are
protected too. Outside :func:`track_file_access` nothing is recorded: a Python program may update its own files.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from topicweave.io.file_types import FileType
from topicweave.utils.messages import InputError

#: The device and the inode, which symbolic and hard links to a file have in common.
type FileId = tuple[int, int]


@dataclass
class _AccessLog:
    inputs: set[FileId] = field(default_factory=set)
    existing_outputs: dict[FileId, Path] = field(default_factory=dict)
    output_types: dict[str, FileType] = field(default_factory=dict)


# Not a ContextVar, because readers also run on worker threads.
_active_logs: list[_AccessLog] = []


@contextmanager
def track_file_access() -> Iterator[None]:
    """Record the inputs and outputs of the code that runs inside the ``with`` block."""
    _active_logs.append(_AccessLog())
    try:
        yield
    finally:
        _active_logs.pop()


def record_input(path: Path) -> None:
    """Record that the command reads ``path``. Raise InputError if it is one of the command's outputs."""
    check_not_output(path)
    for log in _active_logs:
        if (file_id := _get_file_id(path)) is not None:
            log.inputs.add(file_id)


def record_output(path: Path, file_type: FileType) -> None:
    """Record that the command will write ``path``. Raise InputError if it is an input or another output."""
    check_not_input(path)
    for log in _active_logs:
        other_type = log.output_types.setdefault(os.path.realpath(path), file_type)
        if other_type != file_type:
            raise InputError(f"{path} is named for both {other_type} and {file_type}. Give each its own path.")
        if (file_id := _get_file_id(path)) is not None:
            log.existing_outputs[file_id] = path


def check_not_input(path: Path) -> None:
    """Raise InputError if the running command has read ``path``."""
    if any(_get_file_id(path) in log.inputs for log in _active_logs):
        raise _make_input_overwrite_error(path)


def check_not_output(path: Path) -> None:
    """Raise InputError if ``path`` is an existing file that the running command will replace."""
    for log in _active_logs:
        if log.existing_outputs and (file_id := _get_file_id(path)) in log.existing_outputs:
            raise _make_input_overwrite_error(log.existing_outputs[file_id])


def _get_file_id(path: Path) -> FileId | None:
    try:
        status = path.stat()
    except OSError, ValueError:  # The reader or writer reports an invalid path.
        return None
    return status.st_dev, status.st_ino


def _make_input_overwrite_error(path: Path) -> InputError:
    return InputError(f"{path} is an input of this command, and would be lost. Write to another file.")
