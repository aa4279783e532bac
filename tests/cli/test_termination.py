"""A command finishes its files when its streams are closed, and removes temporary files on a signal."""

import os
import signal
import stat
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.commands import COMMAND

import topicweave as tw

FIT_ARGUMENTS = ["fit", "docs.csv", "--topics", "2", "--out", "model.tw"]
# Blocks on stdin while the model's temporary file is open.
PAUSE_DURING_SAVE = """
import os, sys
from topicweave.cli.main import main

def pause(descriptor):
    if any(name.endswith(".part") for name in os.listdir()):
        print("paused", flush=True)
        sys.stdin.readline()

os.fsync = pause
main()
"""


def test_fit_saves_model_when_pipe_is_closed(cli):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    process = subprocess.run([*COMMAND, *FIT_ARGUMENTS], stdout=write_descriptor, stderr=write_descriptor)
    os.close(write_descriptor)
    assert len(tw.load("model.tw").components_) == 2
    assert process.returncode == 0


def test_fit_saves_model_when_descriptors_are_closed(cli):
    process = subprocess.run([*COMMAND, *FIT_ARGUMENTS], preexec_fn=lambda: os.closerange(1, 3))
    assert len(tw.load("model.tw").components_) == 2
    assert process.returncode == 0


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_full_disk_on_stdout_is_an_error(fitted_cli):
    with Path("/dev/full").open("wb") as device:
        process = subprocess.run([*COMMAND, "topics", "model.tw"], stdout=device, stderr=subprocess.PIPE)
    assert process.returncode == 1
    assert process.stderr.startswith(b"Error: ")


@contextmanager
def start_paused_fit(signal_number, disposition):
    Path("scratch").mkdir()
    with subprocess.Popen(
        [sys.executable, "-c", PAUSE_DURING_SAVE, *FIT_ARGUMENTS, "--stream"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(Path("scratch").absolute())},
        preexec_fn=lambda: signal.signal(signal_number, disposition),
    ) as process:
        assert process.stdout.readline() == b"paused\n"
        yield process


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
def test_signal_removes_temporary_files(fitted_cli, signal_number):
    old_model = Path("model.tw").read_bytes()
    with start_paused_fit(signal_number, signal.SIG_DFL) as process:
        assert list(Path().glob(".*.part"))
        assert {stat.S_IMODE(path.stat().st_mode) for path in Path("scratch").iterdir()} == {0o700}
        process.send_signal(signal_number)
        assert process.wait(60) == -signal_number
        assert b"Traceback" not in process.stderr.read()
    assert sorted(path.name for path in Path().rglob("*")) == ["docs.csv", "links.csv", "model.tw", "scratch"]
    assert Path("model.tw").read_bytes() == old_model


def test_sighup_stays_ignored_under_nohup(cli):
    with start_paused_fit(signal.SIGHUP, signal.SIG_IGN) as process:
        process.send_signal(signal.SIGHUP)
        process.communicate(b"\n")
    assert process.returncode == 0
    assert Path("model.tw").exists()
