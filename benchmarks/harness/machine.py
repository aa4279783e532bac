"""Description of the hardware and software that a benchmark runs on."""

import os
import platform
import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import psutil

from benchmarks.peers import Peer

PACKAGES = ("topicweave", "numpy", "scipy", "numba", "polars", "scikit-learn")


def describe_machine() -> str:
    software = [f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in PACKAGES)]
    memory_gb = psutil.virtual_memory().total / 1e9
    hardware = f"{_get_processor_name()}, {os.process_cpu_count()} cores, {memory_gb:.0f} GB, {platform.system()}"
    return f"Measured on {hardware}.\n{', '.join(software)}."


def format_footer(peers: Iterable[Peer], preamble: str = "") -> str:
    """List the peers' versions, and describe the machine unless the page's ``preamble`` already does."""
    versions = ", ".join(f"{peer.name} {peer.version or 'missing'}" for peer in peers)
    lines = ("" if describe_machine() in preamble else describe_machine(), versions and f"Peers: {versions}.")
    return "\n".join(filter(None, lines))


def _get_processor_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return f"{match[1]} ({platform.machine()})" if match else platform.machine()
