"""Progress bars on the terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from topicweave.utils.messages import progress_listener


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show the progress of the work in this ``with`` block on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield
        return

    columns = SpinnerColumn(), TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[steps]}")
    console = Console(stderr=True)
    with Progress(*columns, TimeElapsedColumn(), console=console, transient=True, redirect_stdout=False) as bars:

        def update_bar(task: str, done: int, total: int | None) -> None:
            if bars.tasks and bars.tasks[0].description != task:
                bars.remove_task(bars.task_ids[0])
            if not bars.tasks:
                bars.add_task(task, total=total, steps="")
            bars.update(bars.task_ids[0], completed=done, steps=f"{done:,} of at most {total:,}" if total else "")

        with progress_listener.set(update_bar):
            yield
