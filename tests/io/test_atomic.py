import os
import signal
import stat
import subprocess
import sys

import pytest

from topicweave.io.atomic import check_writable, open_atomic
from topicweave.utils.messages import InputError

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and signals")


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.tw"
    path.write_bytes(b"old")
    return path


def write_content(path, interruption=None):
    with open_atomic(path) as file:
        file.write(b"new")
        if interruption:
            raise interruption


def test_interrupt_preserves_existing_file(path):
    with pytest.raises(KeyboardInterrupt):
        write_content(path, KeyboardInterrupt)
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]


@posix
def test_permissions_are_default_or_inherited(path):
    new = path.with_name("n" * 255)
    write_content(new)
    assert new.stat().st_mode == path.stat().st_mode
    path.chmod(0o640)
    write_content(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


@posix
def test_symbolic_link_is_followed(path):
    link = path.with_name("latest.tw")
    link.symlink_to(path.name)
    write_content(link)
    assert link.is_symlink()
    assert path.read_bytes() == b"new"


@pytest.mark.parametrize(
    ("output_path", "message"), [(".", "is a directory"), ("missing/a", "no directory"), ("model.tw/a", "no directory")]
)
def test_rejects_invalid_output_path(path, output_path, message):
    with pytest.raises(InputError, match=message):
        check_writable(path.parent / output_path)


@posix
def test_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="not a regular file"):
        write_content(tmp_path / "pipe")


@pytest.mark.parametrize("locked", ["file", "directory"])
def test_rejects_unwritable_path(path, monkeypatch, locked):
    # File modes do not restrict root, which often runs the tests.
    monkeypatch.setattr(
        os, "access", lambda output_path, mode: output_path != (path if locked == "file" else path.parent)
    )
    with pytest.raises(InputError, match="permission denied"):
        check_writable(path)


SAVE_SCRIPT = """
import os, resource, signal, sys
import numpy as np
from topicweave.io.archive import write_archive

class Fatal(dict):
    def items(self):
        os.kill(os.getpid(), signal.SIGKILL)

if sys.argv[2] == "full":
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
write_archive(sys.argv[1], {}, {"a": np.ones(100_000), "b": Fatal(a=1)})
"""


def save_in_subprocess(path, failure):
    return subprocess.run([sys.executable, "-c", SAVE_SCRIPT, path, failure], capture_output=True, text=True)


@posix
def test_sigkill_preserves_existing_file(path):
    assert save_in_subprocess(path, "killed").returncode == -signal.SIGKILL
    assert path.read_bytes() == b"old"
    assert max(file.stat().st_size for file in path.parent.iterdir()) > 100_000
    write_content(path)
    assert path.read_bytes() == b"new"


@posix
def test_full_disk_preserves_existing_file(path):
    assert save_in_subprocess(path, "full").stderr.splitlines()[-1].startswith("OSError")
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]
