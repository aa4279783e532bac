"""Errors, warnings and progress reports for the user.

A message names a parameter in backticks, as in `max_iter` or `stream=False`, and never a command-line option. The
command line replaces those names with its options when it prints the message.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Self

MAX_LISTED_NAMES = 20

logger = logging.getLogger("topicweave")


class InputError(ValueError):
    """Invalid input. The message is one line that names the cause and the remedy."""


class WarningMessage(str):
    """The text of a warning, with a ``code`` that identifies its type and the ``fields`` that vary."""

    code: str
    fields: dict[str, object]

    def __new__(cls, text: str, code: str, **fields: object) -> Self:
        warning = super().__new__(cls, text)
        warning.code, warning.fields = code, fields
        return warning

    def __reduce__(self) -> tuple[object, ...]:
        return WarningMessage, (str(self), self.code), {"fields": self.fields}


#: A progress display sets this to a callback that takes the task, the completed steps and the total steps.
progress_listener: ContextVar[Callable[[str, int, int | None], None] | None] = ContextVar("progress", default=None)
_captured_warnings: ContextVar[list[WarningMessage] | None] = ContextVar("captured_warnings", default=None)


def log_warning(text: str, code: str, **fields: object) -> WarningMessage:
    """Create a warning, emit it and return it."""
    return emit_warning(WarningMessage(text, code, **fields))


def emit_warning(warning: WarningMessage) -> WarningMessage:
    """Log ``warning``, with its code and fields as attributes of the record, unless warnings are being captured."""
    if (captured := _captured_warnings.get()) is None:
        logger.warning(warning, extra={"code": warning.code, "fields": warning.fields})
    else:
        captured.append(warning)
    return warning


def group_warnings_by_code(warnings: Iterable[WarningMessage]) -> list[list[WarningMessage]]:
    """Group ``warnings`` by code, in order of first occurrence."""
    groups: dict[str, list[WarningMessage]] = {}
    for warning in warnings:
        groups.setdefault(warning.code, []).append(warning)
    return list(groups.values())


@contextmanager
def capture_warnings() -> Iterator[list[WarningMessage]]:
    """Collect the current context's warnings in the yielded list instead of logging them."""
    captured: list[WarningMessage] = []
    with _captured_warnings.set(captured):
        yield captured


def report_progress(task: str, done: int = 0, total: int | None = None) -> None:
    """Notify the progress listener, if any, that ``done`` of ``total`` steps of ``task`` are complete."""
    if (listener := progress_listener.get()) is not None:
        listener(task, done, total)


def format_count(count: int, noun: str) -> str:
    """Return ``1 link`` or ``2,000 links``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_name_list(names: Sequence[str]) -> str:
    """Return the first ``MAX_LISTED_NAMES`` names, quoted and truncated, for a one-line message."""
    listing = ", ".join(repr(name if len(name) <= 60 else name[:57] + "...") for name in names[:MAX_LISTED_NAMES])
    return listing + (f" and {len(names) - MAX_LISTED_NAMES:,} more" if names[MAX_LISTED_NAMES:] else "")
