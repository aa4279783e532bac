"""Thread-safe caching of the values that are loaded or derived from a fitted state."""

import threading
from collections.abc import Callable
from typing import Protocol

CACHE_ATTRIBUTE = "_cache"


class SupportsCaching(Protocol):
    def _get_or_compute[Value](self, key: object, compute: Callable[[], Value]) -> Value: ...


class CacheOwner:
    """Gives an instance a cache, which its copies and pickles omit."""

    def _get_or_compute[Value](self, key: object, compute: Callable[[], Value]) -> Value:
        values, locks = vars(self).setdefault(CACHE_ATTRIBUTE, ({}, {}))
        if key not in values:
            # Without the lock, concurrent threads would each allocate a copy.
            with locks.setdefault(key, threading.Lock()):
                if key not in values:
                    values[key] = compute()
        return values[key]

    def _get_uncached_attributes(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).copy().items() if name != CACHE_ATTRIBUTE}

    def __getstate__(self) -> object:
        return self._get_uncached_attributes()


class derived_property[Owner: SupportsCaching, Value]:
    """A thread-safe cached property. An estimator caches in its fitted state, so a new fit discards the value."""

    def __init__(self, compute: Callable[[Owner], Value]) -> None:
        self._compute = compute

    def __get__(self, instance: Owner | None, owner: type | None = None) -> Value:
        if instance is None:  # Hidden on the class, so that introspection skips it.
            raise AttributeError(self._compute.__name__)
        return instance._get_or_compute(self, lambda: self._compute(instance))
