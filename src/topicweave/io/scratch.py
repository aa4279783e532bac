"""Temporary directories that are removed when their process ends."""

import os
import shutil
import socket
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

lazy import psutil

from topicweave.utils.messages import InputError

_live_directories: weakref.WeakSet[ScratchDirectory] = weakref.WeakSet()


class ScratchDirectory:
    """A new directory that is removed when this object is garbage-collected or Python exits.

    Creating one also removes the directories that killed processes on this host left in ``parent``.
    """

    def __init__(self, parent: Path | None = None) -> None:
        prefix, parent = f"topicweave-{socket.gethostname()}-", parent or Path(tempfile.gettempdir())
        for stale_directory in parent.glob(f"{prefix}*.scratch"):
            owner_pid = stale_directory.name.removeprefix(prefix).partition("-")[0]
            if owner_pid.isdecimal() and not psutil.pid_exists(int(owner_pid)):
                shutil.rmtree(stale_directory, ignore_errors=True)
        with translate_disk_errors(parent):
            parent.mkdir(parents=True, exist_ok=True)
            self.path = Path(tempfile.mkdtemp(".scratch", f"{prefix}{os.getpid()}-", parent))
        self.remove = weakref.finalize(self, _remove_directory, self.path, os.getpid())
        _live_directories.add(self)


def remove_scratch_directories() -> None:
    """Remove all live scratch directories. Call this before an exit that skips finalizers."""
    for scratch in list(_live_directories):
        scratch.remove()


@contextmanager
def translate_disk_errors(directory: Path) -> Iterator[None]:
    """Convert an OSError from writing temporary data in ``directory`` to InputError."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot store blocks in {directory}: {error.strerror}. Set `blocks` or TMPDIR to another directory."
        ) from error


def _remove_directory(directory: Path, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # A forked child has a copy of the object.
        shutil.rmtree(directory, ignore_errors=True)
