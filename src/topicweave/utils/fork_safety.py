"""Raising an error, instead of deadlocking, when topicweave calls Polars in a forked process.

``fork`` copies Polars' thread pools without their threads, so a child blocks forever on any task that it
submits. Which calls submit one depends on their data. Such a child therefore monitors every call from this
package into Polars, and allows only those that never use a pool. Other processes are not monitored.
"""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from types import CodeType

from topicweave.utils.messages import InputError

_POOL_THREAD_NAME = re.compile(r"polars-\d|async-executor|tokio-")
_THREADS_DIRECTORY = Path("/proc/self/task")
_MONITORING_TOOL_ID = 4  # CPython assigns neither 3 nor 4.
# These suffice to fit, transform and list topics for count matrices.
_SINGLE_THREADED_CALLS = frozenset(
    f"{class_name}.{method_name}"
    for class_name, method_names in {
        "DataFrame": ("__init__", "__len__", "clone", "columns", "get_column", "height", "schema", "width"),
        "Series": ("__init__", "__iter__", "__len__", "dtype", "name", "to_list"),
    }.items()
    for method_name in method_names
)

_had_pool_threads = False


def register_fork_handlers() -> None:
    """Install the check for forked children. Windows has no ``fork``."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_record_pool_threads, after_in_child=_monitor_polars_calls)


def _record_pool_threads() -> None:
    global _had_pool_threads
    _had_pool_threads = "polars" in sys.modules and _has_pool_threads()


def _has_pool_threads() -> bool:
    """Return whether Polars has started a pool. Without ``/proc`` to list the threads, assume so."""
    for name_path in _THREADS_DIRECTORY.glob("*/comm"):
        with suppress(OSError):  # The thread has exited.
            if _POOL_THREAD_NAME.match(name_path.read_text(errors="replace")):
                return True
    return not _THREADS_DIRECTORY.exists()


def _monitor_polars_calls() -> None:
    monitoring = sys.monitoring
    if _had_pool_threads and monitoring.get_tool(_MONITORING_TOOL_ID) is None:
        monitoring.use_tool_id(_MONITORING_TOOL_ID, "topicweave")
        monitoring.register_callback(_MONITORING_TOOL_ID, monitoring.events.PY_START, _check_call)
        monitoring.set_events(_MONITORING_TOOL_ID, monitoring.events.PY_START)


def _check_call(code: CodeType, instruction_offset: int) -> object:
    """Raise ``InputError`` if this package calls ``code`` and it may use a Polars thread pool."""
    frame = sys._getframe(1)
    if (
        not frame.f_globals.get("__name__", "").startswith("polars.")
        or code.co_qualname in _SINGLE_THREADED_CALLS
        or frame.f_globals["__name__"].startswith(("polars.datatypes", "polars._dependencies"))
    ):
        return sys.monitoring.DISABLE  # No further event is raised for this function.
    caller = frame.f_back
    if caller is None or not caller.f_globals.get("__name__", "").startswith("topicweave."):
        return None
    # Modules build expressions when they are imported, which evaluates nothing.
    is_import = caller.f_code.co_name == "<module>"
    is_column_lookup = code.co_qualname == "DataFrame.__getitem__" and isinstance(frame.f_locals["key"], str)
    if is_import or is_column_lookup:
        return None
    raise InputError(
        "This process was forked after Polars started its threads, so it cannot process texts, tables or "
        "model files. Start worker processes with multiprocessing.get_context('spawn'), or use threads."
    )
