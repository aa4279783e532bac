"""Benchmark of every command, public function and public method, for every model, at three input sizes."""

import contextlib
import io
import logging
import multiprocessing
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import topicweave as tw
from benchmarks.harness import tables
from benchmarks.harness.targets import BenchmarkResult, Target, format_measurement_table
from benchmarks.harness.timing import PROGRAM, ResourceUsage, measure_call, measure_process
from benchmarks.interfaces import public_calls, synthetic_inputs
from benchmarks.interfaces.labelling_server import launch_labelling_server
from benchmarks.interfaces.public_calls import DATA, IMAGE_MODELS, TEXT_MODELS, get_command_name
from benchmarks.peers import Peer

PEERS: tuple[Peer, ...] = ()

PROCESSES = "Processes"
PARTS = (DATA, *TEXT_MODELS, *IMAGE_MODELS, PROCESSES)
N_TEXTS, N_IMAGES = (50, 1_000, 10_000), (12, 40, 400)
# The maximum slowdown for ten times the input, and the time below which a call is too noisy to evaluate.
MAX_TIME_GROWTH, MIN_EVALUATED_SECONDS = 15, 0.25


class CallMeasurement(NamedTuple):
    """The resource usage of one call at each input size. ``usages`` is empty if the model rejects the call."""

    subject: str
    call: str
    usages: list[ResourceUsage]

    @property
    def growth(self) -> float:
        """The time on the largest input divided by the time on an input of a tenth its size."""
        return self.usages[-1].seconds / self.usages[-2].seconds

    @property
    def exceeds_growth_limit(self) -> bool:
        return self.growth > MAX_TIME_GROWTH and self.usages[-1].seconds > MIN_EVALUATED_SECONDS

    def format_cells(self) -> list[str]:
        usage, model = self.usages[-1], "" if self.subject == DATA else self.subject
        costs = f"{usage.seconds:.3f}", f"{self.growth:.1f}×", tables.format_megabytes(usage.peak_bytes)
        return [f"`{self.call}`", model, *costs]


def run_benchmark(quick: bool, parts: Sequence[str] = PARTS) -> BenchmarkResult:
    """Measure ``parts``. ``quick`` divides the two larger sizes by 4. A subset of ``PARTS`` prints every row."""
    if unknown := set(parts) - set(PARTS):
        raise SystemExit(f"Unknown part {unknown.pop()!r}; expected one of {', '.join(PARTS)}.")
    with tempfile.TemporaryDirectory() as root:
        texts = _write_datasets(Path(root, "texts"), synthetic_inputs.write_texts, N_TEXTS, quick)
        images = _write_datasets(Path(root, "images"), synthetic_inputs.write_images, N_IMAGES, quick)
        rows = []
        for subject in parts:
            if subject != PROCESSES:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    rows += process.submit(
                        _measure_calls, subject, images if subject in IMAGE_MODELS else texts
                    ).result()
        processes = {}
        if PROCESSES in parts:
            processes = _measure_processes(texts[0], images[0])
            rows.append(CallMeasurement(DATA, "topicweave label", list(map(_measure_server_startup, texts))))
    supported = [row for row in rows if row.usages]
    superlinear = [row for row in supported if row.exceeds_growth_limit]
    name = f"Of {len(supported)} calls, those above {MIN_EVALUATED_SECONDS} s that grow more than {MAX_TIME_GROWTH}×"
    targets = [Target(name, len(superlinear), "at most", 0, "{:.0f}")]
    if tuple(parts) == PARTS:
        missing = _find_unmeasured_calls(rows, processes)
        targets.append(Target("Public calls and commands that are not timed", len(missing), "at most", 0, "{:.0f}"))
        blocks = _build_summary(supported, processes) + ([f"Not timed: {', '.join(missing)}."] if missing else [])
    else:
        blocks = _format_details(rows, processes)
    if superlinear:
        blocks += ["These calls grow faster than their input:", _format_measurements(superlinear)]
    return BenchmarkResult([*blocks, format_measurement_table(targets)], targets)


def _write_datasets(root: Path, write: Callable[[Path, int], None], sizes: Sequence[int], quick: bool) -> list[Path]:
    directories = [root / str(size) for size in sizes]
    for directory, size in zip(directories, sizes, strict=True):
        directory.mkdir(parents=True)
        write(directory, max(size // 4, sizes[0]) if quick else size)
    return directories


def _measure_calls(subject: str, directories: list[Path]) -> list[CallMeasurement]:
    """Measure every call of ``subject``, after an untimed round that imports modules and loads kernels."""
    logging.getLogger("topicweave").setLevel(logging.ERROR)
    usages = defaultdict(list)
    for directory in (directories[0], *directories):
        with contextlib.chdir(directory):
            for name, call in public_calls.iter_calls(subject):
                usages[name].append(_measure_call(call))
    if inconsistent := [name for name, results in usages.items() if any(results) and not all(results)]:
        raise RuntimeError(f"{subject} rejects {inconsistent} at some input sizes only.")
    return [CallMeasurement(subject, name, list(filter(None, results[1:]))) for name, results in usages.items()]


def _measure_call(call: Callable[[], object]) -> ResourceUsage | None:
    """Measure ``call`` in this process with its output discarded. Return None if it raises ``InputError``."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak resident set size (VmHWM).
    with (
        Path(os.devnull).open("w", encoding="utf-8") as null_output,
        contextlib.redirect_stdout(null_output),
        contextlib.redirect_stderr(io.StringIO()),
        contextlib.suppress(tw.InputError),
    ):
        return ResourceUsage(measure_call(call)[1], _read_peak_bytes(os.getpid()))
    return None


def _read_peak_bytes(pid: int) -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def _measure_processes(texts: Path, images: Path) -> dict[str, ResourceUsage]:
    """Measure each command once as a subprocess, on the first model that supports it."""

    def measure_command(command: str, directory: Path) -> ResourceUsage:
        return measure_process([PROGRAM, *command.split()], directory)

    measure_command(public_calls.build_fit_command("LinkRecommender"), texts)
    usages: dict[str, ResourceUsage] = {}
    for subject, directory in (("LinkRecommender", texts), ("DynamicCTM", texts), ("GMMixture", images)):
        usages.setdefault("topicweave fit", measure_command(public_calls.build_fit_command(subject), directory))
        for command, method in public_calls.MODEL_COMMANDS.items():
            if hasattr(getattr(tw, subject), method) and get_command_name(command) not in usages:
                usages[get_command_name(command)] = measure_command(command, directory)
    for command in (public_calls.NETWORK, public_calls.EVALUATE, public_calls.TUNE, public_calls.DEMO):
        usages[get_command_name(command)] = measure_command(command, texts)
    return usages


def _measure_server_startup(directory: Path) -> ResourceUsage:
    """Measure the labelling app's process until it prints its URL."""
    with launch_labelling_server(directory / "documents.csv", directory / "labels.db") as server:
        return ResourceUsage(server.startup_seconds, _read_peak_bytes(server.process.pid))


def _build_summary(rows: list[CallMeasurement], processes: dict[str, ResourceUsage]) -> list[str]:
    """Format every fit, and each other call that takes ``MIN_EVALUATED_SECONDS`` or more on its slowest model."""
    fits = [row for row in rows if row.call.split(",")[0] == "fit"]
    ascending = sorted((row for row in rows if row not in fits), key=lambda row: row.usages[-1].seconds)
    slowest = sorted({row.call: row for row in ascending}.values(), key=lambda row: -row.usages[-1].seconds)
    seconds = [usage.seconds for usage in processes.values()]
    return [
        _format_measurements(fits + [row for row in slowest if row.usages[-1].seconds >= MIN_EVALUATED_SECONDS]),
        f"Every other call takes under {MIN_EVALUATED_SECONDS} s. As a separate process on the smallest input, "
        f"a command takes {min(seconds):.2f} to {max(seconds):.2f} s.",
    ]


def _format_details(rows: list[CallMeasurement], processes: dict[str, ResourceUsage]) -> list[str]:
    """Format every measurement, and list the calls that a model does not support."""
    blocks = []
    if supported := [row for row in rows if row.usages]:
        blocks.append(_format_measurements(supported))
    if processes:
        cells = (
            [f"`{name}`", f"{seconds:.2f}", tables.format_megabytes(peak_bytes)]
            for name, (seconds, peak_bytes) in processes.items()
        )
        blocks.append(tables.format_table(["Process on the smallest input", "Seconds", "Peak MB"], cells))
    if unsupported := [f"`{row.call}` ({row.subject})" for row in rows if not row.usages]:
        blocks.append(f"Not supported: {', '.join(unsupported)}.")
    return blocks


def _format_measurements(rows: list[CallMeasurement]) -> str:
    return tables.format_table(["Call", "Model", "Seconds", "Growth", "Peak MB"], (row.format_cells() for row in rows))


def _find_unmeasured_calls(rows: list[CallMeasurement], processes: dict[str, ResourceUsage]) -> list[str]:
    measured = {(subject, row.call) for row in rows for subject in (row.subject, DATA)}
    missing = public_calls.list_public_names() - measured - {(DATA, name) for name in processes}
    return [f"`{call}`" if subject == DATA else f"`{subject}.{call}`" for subject, call in sorted(missing)]
