"""Read-only forms of the objects that a fitted model returns, so that callers cannot corrupt its state."""

import copy
from functools import partial, update_wrapper
from typing import Any, NoReturn

import numpy as np
import polars as pl

from topicweave.utils.messages import InputError

MUTATING_METHODS = "fit", "partial_fit", "set_params"


class ReadOnlyList[Item](list[Item]):
    """A list that rejects in-place changes. Slices, copies and pickles are plain lists."""

    def _reject_mutation(self, *arguments: object, **options: object) -> NoReturn:
        raise TypeError("This list belongs to a fitted model and is read-only. Copy it with list(...).")

    append = extend = insert = remove = pop = clear = sort = reverse = _reject_mutation
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _reject_mutation

    def __reduce__(self) -> tuple[type, tuple[list[Item]]]:
        return list, (list(self),)


def protect_value(value: Any) -> Any:
    """Return a read-only view of an array, a ``ReadOnlyList`` of a list, or a copy of a dict or a table."""
    match value:
        case np.ndarray():
            view = value.view()
            view.flags.writeable = False
            return view
        case pl.DataFrame() | pl.Series():
            return value.clone()  # Copy-on-write: no buffer is copied.
        case ReadOnlyList():
            return value
        case list():
            return ReadOnlyList(value)
        case dict():
            return copy.deepcopy(value)
    return value


def disable_mutating_methods(model: object, message: str) -> None:
    """Make the ``MUTATING_METHODS`` of this instance raise ``InputError``. Its clones are unaffected."""
    for name in MUTATING_METHODS:
        if (method := getattr(type(model), name, None)) is not None:
            replacement = partial(_raise_input_error, message.format(method=name))
            # Callers inspect the signature of fit, which follows __wrapped__.
            setattr(model, name, update_wrapper(replacement, method, assigned=(), updated=()))


def _raise_input_error(message: str, /, *arguments: object, **options: object) -> NoReturn:
    raise InputError(message)
