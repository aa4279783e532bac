"""Memory limits of the process, and a check that runs before large allocations."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from topicweave.utils.messages import InputError

MIN_CHECKED_BYTES = 2e7  # Querying the system takes longer than inference for one document.
PROCESS_CGROUP_FILE, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# The directory and file name of a cgroup's limit, by controller. The controller name is empty in cgroup v2.
_CGROUP_LIMIT_FILES = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}


def require_memory(n_bytes: float, job: str, remedy: str) -> None:
    """Raise ``InputError`` if allocating ``n_bytes`` would exceed a limit. ``job`` and ``remedy`` form the message."""
    if n_bytes < MIN_CHECKED_BYTES:
        return
    limit, used = min(_iter_memory_limits(), key=lambda pair: pair[0] - pair[1])
    if n_bytes > limit - used:
        raise InputError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, and the limit here is "
            f"{limit / 1e9:,.1f} GB, with {used / 1e9:,.1f} GB in use. {remedy}"
        )


def get_available_memory() -> int:
    """Return the bytes that this process can allocate within its limits and the system's available memory."""
    return min(psutil.virtual_memory().available, *(limit - used for limit, used in _iter_memory_limits()))


def _iter_memory_limits() -> Iterator[tuple[int, int]]:
    """Yield ``(limit, used)`` in bytes for physical memory, each cgroup and each resource limit."""
    process = psutil.Process()
    usage = process.memory_info()
    # File-backed pages can be evicted, so they do not count. Only Linux reports them.
    private_bytes = usage.rss - (usage.shared if psutil.LINUX else 0)
    for limit in (psutil.virtual_memory().total, *_iter_cgroup_limits()):
        yield limit, private_bytes
    if psutil.LINUX:
        for resource, used in ((psutil.RLIMIT_AS, usage.vms), (psutil.RLIMIT_DATA, usage.data)):
            if (limit := process.rlimit(resource)[0]) > 0:
                yield limit, used


def _iter_cgroup_limits() -> Iterator[int]:
    """Yield the limits of the process's cgroup and its ancestors, which containers and batch schedulers set."""
    for line in PROCESS_CGROUP_FILE.read_text().splitlines() if PROCESS_CGROUP_FILE.exists() else ():
        _, controllers, path = line.split(":", 2)
        for controller in _CGROUP_LIMIT_FILES.keys() & controllers.split(","):
            (directory, file_name), group = _CGROUP_LIMIT_FILES[controller], PurePosixPath(path.lstrip("/"))
            for ancestor in (group, *group.parents):
                with suppress(OSError, ValueError):  # A container hides some files, and "max" means no limit.
                    yield int((CGROUP_ROOT / directory / ancestor / file_name).read_text())
