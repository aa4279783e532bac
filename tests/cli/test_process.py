"""Tests that need a separate process: signals, pipes, terminals and imports."""

import os
import pty
import resource
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from support.commands import COMMAND, run_in_subprocess

TIMEOUT = 300  # seconds, which allows for Numba compilation


def start_in_terminal(command_line):
    primary, secondary = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    process = subprocess.Popen(
        [*COMMAND, *command_line.split()],
        stdout=secondary,
        stderr=secondary,
        env=environment,
        # A background job ignores SIGINT, and its children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(secondary)
    return process, primary


def read_until(terminal, marker=None):
    """Read from ``terminal`` until ``marker`` appears or the process exits."""
    output, deadline = b"", time.monotonic() + TIMEOUT
    with suppress(OSError):  # Linux reports the exit of the process as EIO.
        while marker is None or marker not in output:
            remaining = deadline - time.monotonic()
            if remaining <= 0 or not select.select([terminal], [], [], remaining)[0]:
                pytest.fail(f"Timed out after {TIMEOUT} s, with output ending in {output[-200:]!r}")
            if not (chunk := os.read(terminal, 4096)):
                break
            output += chunk
    return output.decode(errors="replace")


def test_help_imports_no_numerical_library():
    process = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], "fit", "--help"], capture_output=True)
    assert b"--links" in process.stdout
    assert not [name for name in (b"numpy", b"polars", b"sklearn", b"numba") if name in process.stderr]


@pytest.mark.parametrize(("signal_number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_interrupted_fit_preserves_existing_model(fitted_cli, signal_number, status):
    original_bytes = Path("model.tw").read_bytes()
    process, terminal = start_in_terminal("fit docs.csv --tol 0 --max-iter 100000000 --out model.tw")
    output = read_until(terminal, b"of at most 100,000,000")
    process.send_signal(signal_number)
    assert "Fitting" in output
    assert "Traceback" not in read_until(terminal)
    os.close(terminal)
    assert process.wait(TIMEOUT) == status
    assert Path("model.tw").read_bytes() == original_bytes


def test_full_disk_preserves_existing_model(fitted_cli):
    original_bytes = Path("model.tw").read_bytes()
    assert len(original_bytes) > 4000

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    command_line = "fit docs.csv --links links.csv --topics 4 --out model.tw"
    run_in_subprocess(*command_line.split(), preexec_fn=limit_file_size).assert_failed_with("too large")
    assert Path("model.tw").read_bytes() == original_bytes
    assert sorted(path.name for path in Path().iterdir()) == ["docs.csv", "links.csv", "model.tw"]


def test_terminal_table_prints_markup_literally(fitted_cli):
    process, terminal = start_in_terminal("suggest model.tw --query wolves --top 3 --keep title")
    output = read_until(terminal)
    os.close(terminal)
    assert process.wait(TIMEOUT) == 0
    assert "[bold]Wolves" in output
    assert "document,rank" not in output


def test_closed_pipe_prints_no_error(fitted_cli):
    reader, writer = os.pipe()
    os.close(reader)
    process = subprocess.run([*COMMAND, "topics", "model.tw"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert process.stderr == b""
