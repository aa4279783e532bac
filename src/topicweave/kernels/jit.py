"""The decorators that compile kernels, and that set their compiler options and their disk cache."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import cast

import numba

from topicweave.kernels.cache import FaultTolerantCache

# Full fastmath would also remove NaN checks.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}

_KERNEL_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_SOURCE_DIGEST = hashlib.sha256(_KERNEL_SOURCES).hexdigest()[:8]


def compile_inline[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a helper that is always inlined into its callers, where a call would dominate the cost."""
    return cast("Function", numba.njit(forceinline=True, fastmath=FAST_MATH, error_model="numpy")(function))


def compile_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a kernel on first use, with a disk cache. It releases the GIL, so that threads can run it in parallel."""
    # Numba invalidates a cache entry only when the function's file changes, but kernels inline code from other files.
    # Cache files are named after __qualname__, so the digest invalidates them when any file in this directory changes.
    function.__qualname__ += f"_{_SOURCE_DIGEST}"
    dispatcher = numba.njit(nogil=True, fastmath=FAST_MATH, error_model="numpy")(function)
    # Numba raises RuntimeError if no cache directory is writable. Every process then compiles.
    with suppress(RuntimeError, OSError):
        # cache=True offers no choice of cache class.
        dispatcher._cache = FaultTolerantCache(function)  # type: ignore[attr-defined]
    return cast("Function", dispatcher)
