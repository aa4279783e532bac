"""Measurement of the wall time of calls, and of the wall time and peak memory of processes."""

import os
import statistics
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

#: The installed command.
PROGRAM = Path(sysconfig.get_path("scripts"), "topicweave")


class ResourceUsage(NamedTuple):
    """Wall time and peak resident set size."""

    seconds: float
    peak_bytes: float


def measure_call[Result](call: Callable[[], Result]) -> tuple[Result, float]:
    """Return the result of ``call`` and its wall time in seconds."""
    start = time.perf_counter()
    result = call()
    return result, time.perf_counter() - start


def measure_median_seconds(timers: Mapping[str, Callable[[], float]], n_repeats: int) -> dict[str, float]:
    """Return the median of the seconds that each timer returns. Runs are interleaved to spread noise evenly."""
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(n_repeats)]
    return {name: statistics.median(seconds[name] for seconds in rounds) for name in timers}


def measure_process(command: Sequence[str | Path], directory: Path, **variables: str) -> ResourceUsage:
    """Run ``command`` in ``directory`` with additional environment ``variables``. Exit with its stderr if it fails."""
    launcher = [sys.executable, "-I", "-S", str(Path(__file__).with_name("launcher.py"))]
    arguments = [os.fspath(argument) for argument in command]
    environment = os.environ | variables
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has cached bytecode.
    process = subprocess.run([*launcher, *arguments], cwd=directory, env=environment, capture_output=True, text=True)
    if process.returncode:
        raise SystemExit(f"{' '.join(arguments)} failed with exit status {process.returncode}:\n{process.stderr}")
    return ResourceUsage(*map(float, process.stdout.split()))
