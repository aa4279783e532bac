"""A limit of one BLAS thread. More would compete with the package's thread pool, and could change the rounding."""

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_active_limit = ExitStack()
_reference_count = 0
_get_controller = functools.cache(ThreadpoolController)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread. The limit is process-wide, so overlapping contexts are reference counted."""
    global _reference_count
    with _lock:
        if _reference_count == 0:
            _active_limit.enter_context(_get_controller().limit(limits=1, user_api="blas"))
        _reference_count += 1
    try:
        yield
    finally:
        with _lock:
            _reference_count -= 1
            if _reference_count == 0:
                _active_limit.close()
