"""A corrupt or unwritable Numba cache costs a compilation, and never stops a kernel."""

import errno
import os

import numba
import pytest

from topicweave.kernels.jit import compile_kernel


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def run_kernel():
    """Call a new dispatcher, as a new process would, and return whether it was loaded from the cache."""

    @compile_kernel
    def add_one(value):
        return value + 1

    assert add_one(41) == 42
    return bool(add_one.stats.cache_hits)


def corrupt_machine_code(content):
    """Overwrite bytes inside the object file, which leaves the pickle valid."""
    start = len(content) // 10
    return content[:start] + b"\xcc" * 64 + content[start + 64 :]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "corrupt",
    [lambda content: b"", lambda content: content[: len(content) // 2], corrupt_machine_code],
    ids=["empty", "truncated", "overwritten"],
)
def test_corrupt_cache_is_rebuilt(cache_directory, suffix, corrupt):
    assert [run_kernel(), run_kernel()] == [False, True]
    (path,) = cache_directory.rglob(f"*.{suffix}")
    path.write_bytes(corrupt(path.read_bytes()))
    assert [run_kernel(), run_kernel()] == [False, True]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_cache_file_that_can_be_neither_read_nor_replaced(cache_directory, suffix):
    run_kernel()
    (path,) = cache_directory.rglob(f"*.{suffix}")
    path.unlink()
    path.mkdir()
    assert not run_kernel()


def test_full_disk(monkeypatch):
    def raise_disk_full(*paths):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "replace", raise_disk_full)
    assert [run_kernel(), run_kernel()] == [False, False]
