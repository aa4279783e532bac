"""A Numba disk cache in which any failure causes a recompilation instead of an error."""

import hashlib
import pickle
from contextlib import suppress

from numba.core import caching, serialize
from numba.core.base import BaseContext
from numba.core.compiler import CompileResult


class _ChecksummedCacheImpl(caching.CompileResultCacheImpl):
    """Stores a checksum with each entry, because loading corrupt machine code crashes the process."""

    def reduce(self, compile_result: CompileResult) -> tuple[bytes, bytes]:
        payload = serialize.dumps(super().reduce(compile_result))
        return hashlib.sha256(payload).digest(), payload

    def rebuild(self, target_context: BaseContext, entry: tuple[bytes, bytes]) -> CompileResult:
        checksum, payload = entry
        if hashlib.sha256(payload).digest() != checksum:
            raise ValueError("The cache entry does not match its checksum.")
        return super().rebuild(target_context, pickle.loads(payload))


class FaultTolerantCache(caching.FunctionCache):
    """Treats an unreadable entry as a cache miss, and skips a write that fails."""

    _impl_class = _ChecksummedCacheImpl

    def load_overload(self, sig: object, target_context: BaseContext) -> CompileResult | None:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling corrupt bytes can raise any exception type.
            with suppress(OSError):
                self.flush()  # Reset the index, so that the recompiled kernel can be saved.
            return None

    def save_overload(self, sig: object, data: CompileResult) -> None:
        with suppress(Exception):  # The disk is full, or a corrupt index could not be reset.
            super().save_overload(sig, data)
