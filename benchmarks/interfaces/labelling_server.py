"""Launching of the labelling app as a subprocess."""

import re
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness.timing import PROGRAM

STARTUP_TIMEOUT = 300  # seconds, which allows for Numba compilation
URL_PATTERN = re.compile(r"http://127\.0\.0\.1:(\d+)/\?token=(\S+)")


class LabellingServer(NamedTuple):
    process: subprocess.Popen[str]
    port: int
    token: str
    startup_seconds: float


@contextmanager
def launch_labelling_server(documents: Path, store: Path) -> Iterator[LabellingServer]:
    """Run ``topicweave label`` on a free loopback port, wait until it prints its URL, and kill it on exit."""
    command: list[str | Path] = [PROGRAM, "label", documents, "--store", store, "--port", "0"]
    start = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        # Killing the process closes its stderr, which ends the blocking read.
        watchdog = threading.Timer(STARTUP_TIMEOUT, process.kill)
        watchdog.start()
        try:
            url = next(filter(None, map(URL_PATTERN.search, process.stderr or ())), None)
            watchdog.cancel()
            if url is None:
                raise SystemExit(f"topicweave label {documents} failed, or printed no URL in {STARTUP_TIMEOUT} s.")
            yield LabellingServer(process, int(url[1]), url[2], time.perf_counter() - start)
        finally:
            watchdog.cancel()
            process.kill()
