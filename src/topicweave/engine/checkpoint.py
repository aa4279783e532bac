"""Checkpoint files: snapshots from which an interrupted fit resumes."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from topicweave.engine.state_serialization import flatten_tree, rebuild_tree
from topicweave.io.archive import Archive, write_archive
from topicweave.io.atomic import check_writable
from topicweave.io.file_access import record_output
from topicweave.io.file_types import FileType, detect_file_type
from topicweave.io.files import PathLike
from topicweave.utils.messages import InputError
from topicweave.utils.version import __version__

# Between two saves, the fit runs for this multiple of the last save's duration.
WORK_TO_SAVE_TIME_RATIO = 20
TEMPORARY_SAVE_DELAY_SECONDS = 60

# Stored names. Every version must keep the header keys, to recognize the checkpoints of other versions.
HEADER_NAME, STRUCTURE_SECTION = "checkpoint", "shape"
HEADER_KEYS = {
    "job_fingerprint": "job",
    "seed": "seed",
    "n_sweeps": "sweeps",
    "is_finished": "ended",
    "version": "version",
}


class FitSnapshot(NamedTuple):
    parameters: Any
    objectives: list[float]
    states: list[object] | None  # one for each block, or None once the fit has finished


class CheckpointHeader(NamedTuple):
    job_fingerprint: str
    seed: int
    n_sweeps: int
    is_finished: bool
    version: str = "0.1.0"  # the only version that did not store this key


class Checkpoint:
    """The checkpoint file of the fit identified by ``job_fingerprint``.

    An existing checkpoint of another fit is replaced if that fit has finished, and otherwise raises ``InputError``. A
    ``temporary`` checkpoint only serves recovery from a lost worker, so it skips the first minute and the final save.
    """

    def __init__(self, path: PathLike, job_fingerprint: str, seed: int, *, temporary: bool = False) -> None:
        self.path, self._job_fingerprint, self._seed = Path(path).expanduser(), job_fingerprint, seed
        check_writable(self.path)
        record_output(self.path, FileType.CHECKPOINT)
        #: The number of sweeps of this fit that the file holds.
        self.n_sweeps = 0
        if header := read_checkpoint_header(self.path):
            if (header.job_fingerprint, header.version) == (job_fingerprint, __version__):
                self.n_sweeps = header.n_sweeps
            elif not header.is_finished:
                raise _make_unfinished_fit_error(path, header.version)
        self.is_temporary = temporary
        self._next_save_time = time.monotonic() + TEMPORARY_SAVE_DELAY_SECONDS * temporary

    @property
    def can_resume(self) -> bool:
        return self.n_sweeps > 0

    def is_save_due(self) -> bool:
        return time.monotonic() >= self._next_save_time

    def save_snapshot(self, collect_snapshot: Callable[[], FitSnapshot]) -> None:
        """Write the result of ``collect_snapshot`` atomically. Collecting it counts towards the save's duration."""
        start_time, snapshot = time.monotonic(), collect_snapshot()
        n_sweeps, is_finished = len(snapshot.objectives), snapshot.states is None
        header = CheckpointHeader(self._job_fingerprint, self._seed, n_sweeps, is_finished, __version__)
        stored_header = {HEADER_KEYS[field]: value for field, value in header._asdict().items()}
        structure, arrays = flatten_tree(tuple(snapshot))
        try:
            write_archive(self.path, {HEADER_NAME: stored_header}, {STRUCTURE_SECTION: structure, **arrays})
        except OSError as error:
            raise InputError(
                f"Cannot write the checkpoint {self.path}: {error.strerror}. The previous one, if any, is intact."
            ) from error
        self.n_sweeps, now = n_sweeps, time.monotonic()
        self._next_save_time = now + WORK_TO_SAVE_TIME_RATIO * (now - start_time)

    def load_snapshot(self) -> FitSnapshot:
        try:
            archive = Archive(self.path)
            if _parse_header(archive).job_fingerprint != self._job_fingerprint:
                raise ValueError("Another fit has overwritten the file since its header was checked.")
            if not isinstance(fields := rebuild_tree(archive[STRUCTURE_SECTION], archive.__getitem__), tuple):
                raise TypeError("The stored snapshot is not a tuple.")
            return FitSnapshot(*fields)
        except (ValueError, LookupError, TypeError) as error:
            raise _make_invalid_checkpoint_error(self.path) from error


def read_checkpoint_header(path: PathLike) -> CheckpointHeader | None:
    """Read a checkpoint's header. Return None if the file is missing or empty, as one from ``mktemp`` is."""
    path = Path(path).expanduser()
    if not os.path.isfile(path) or path.stat().st_size == 0:  # noqa: PTH113 - False in an unreadable directory too
        return None
    try:
        return _parse_header(Archive(path))
    except (InputError, LookupError, TypeError) as error:
        raise _make_invalid_checkpoint_error(path) from error


def _parse_header(archive: Archive) -> CheckpointHeader:
    stored_header = archive.header[HEADER_NAME]
    return CheckpointHeader(**{field: stored_header[key] for field, key in HEADER_KEYS.items() if key in stored_header})


def _make_unfinished_fit_error(path: PathLike, version: str) -> InputError:
    if version == __version__:
        problem = "with other documents, links or parameters. Repeat that fit exactly to resume it"
    else:
        problem = f"of another version: topicweave {version}, not {__version__}. Resume it with that version, delete it"
    return InputError(
        f"The checkpoint {path} belongs to an unfinished fit {problem}, or set `checkpoint` to another file."
    )


def _make_invalid_checkpoint_error(path: Path) -> InputError:
    problem = "a damaged checkpoint" if detect_file_type(path) == FileType.CHECKPOINT else "not a checkpoint"
    return InputError(f"{path} is {problem}. Set `checkpoint` to another file.")
