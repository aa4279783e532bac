"""Validators for the sections of a model file.

Kernels do not check bounds, so every shape is validated before use. A shape is a tuple of lengths, or a string with
one letter per axis: K topics, V words, D documents, and the axes that a model family adds.
"""

from collections.abc import Callable, Collection, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

#: Maps an axis letter to its length.
type AxisSizes = Callable[[str], int]
#: Returns the validated value, or raises ``InvalidSectionError``.
type Validator[Value] = Callable[[object, AxisSizes], Value]
type Shape = str | tuple[int, ...]
type FloatArray = NDArray[np.floating]

MAX_MAGNITUDE = 1e30  # Sums of many such values stay finite in single precision.


class InvalidSectionError(Exception):
    """The message completes a sentence that starts with the section's name."""


class UnknownChoiceError(Exception):
    """An algorithm name that a later version may have added to the same file format."""


def check_condition(condition: object, problem: str) -> None:
    if not condition:
        raise InvalidSectionError(problem)


def check_type[Value](value: object, expected: type[Value]) -> Value:
    if not isinstance(value, expected):
        raise InvalidSectionError(f"has type {type(value).__name__}, expected {expected.__name__}")
    return value


def check_shape(actual: tuple[int, ...], shape: Shape | None, axis_sizes: AxisSizes) -> None:
    """Compare ``actual`` with ``shape``. None accepts any shape."""
    expected = tuple(map(axis_sizes, shape)) if isinstance(shape, str) else shape
    check_condition(expected in (None, actual), f"has shape {actual}, expected {expected}")


def is_valid_unicode(text: str) -> bool:
    """Return whether ``text`` has no lone surrogate, which JSON can encode and UTF-8 cannot."""
    return text.isascii() or text.encode(errors="replace").decode() == text


def add_constraint[Value](
    validator: Validator[Value], predicate: Callable[[Value], object], problem: str
) -> Validator[Value]:
    """Apply ``predicate`` to the values that pass ``validator``, and report ``problem`` if it is false."""

    def validate_value(value: object, axis_sizes: AxisSizes) -> Value:
        check_condition(predicate(result := validator(value, axis_sizes)), problem)
        return result

    return validate_value


def accept_none[Value](validator: Validator[Value]) -> Validator[Value | None]:
    return lambda value, axis_sizes: None if value is None else validator(value, axis_sizes)


def require_type[Value](expected: type[Value]) -> Validator[Value]:
    return lambda value, _: check_type(value, expected)


def require_array(
    shape: Shape | None,
    low: float = -MAX_MAGNITUDE,
    high: float = MAX_MAGNITUDE,
    dtypes: tuple[str, ...] = ("float32", "float64"),
) -> Validator[FloatArray]:
    """Require an array with one of ``dtypes`` and values in ``[low, high]``."""

    def validate_value(value: object, axis_sizes: AxisSizes) -> FloatArray:
        array = check_type(value, np.ndarray)
        check_condition(array.dtype in dtypes, f"has dtype {array.dtype}, expected {' or '.join(dtypes)}")
        check_shape(array.shape, shape, axis_sizes)
        is_in_range = not array.size or (low <= float(array.min()) and float(array.max()) <= high)
        check_condition(is_in_range, f"has a value outside [{low:g}, {high:g}]")
        return array

    return validate_value


def require_weights(shape: Shape) -> Validator[FloatArray]:
    """Require non-negative values that are not all zero."""
    return add_constraint(require_array(shape, 0), np.any, "is all zero")


def require_distributions(shape: Shape) -> Validator[FloatArray]:
    """Require probability distributions along the last axis."""
    return add_constraint(
        require_array(shape, 0),
        lambda rows: np.allclose(rows.sum(-1), 1, atol=0.01),
        "has a row that does not sum to 1",
    )


def require_covariances(shape: Shape) -> Validator[FloatArray]:
    """Require symmetric positive definite matrices in the last two axes."""

    def is_positive_definite(matrices: FloatArray) -> bool:
        is_symmetric = np.allclose(matrices, matrices.swapaxes(-1, -2), atol=1e-6)
        return is_symmetric and bool((np.linalg.eigvalsh(matrices) > 1 / MAX_MAGNITUDE).all())

    return add_constraint(require_array(shape), is_positive_definite, "is not symmetric positive definite")


def require_table(axis: str | None, schema: Mapping[str, object] | None = None) -> Validator[pl.DataFrame]:
    """Require a table with one row per index of ``axis``. With a ``schema``, require exactly that, without nulls."""

    def validate_value(value: object, axis_sizes: AxisSizes) -> pl.DataFrame:
        table = check_type(value, pl.DataFrame)
        check_shape((len(table),), axis, axis_sizes)
        if schema is not None:
            actual = dict(table.schema)
            check_condition(actual == dict(schema), f"has the columns {actual}, expected {dict(schema)}")
            check_condition(not any(column.has_nulls() for column in table), "has null values")
        return table

    return validate_value


def require_strings(axis: str | None = None, *, allow_none: bool = False) -> Validator[list[str]]:
    """Require a list of strings, with one per index of ``axis`` unless that is None."""

    def validate_value(value: object, axis_sizes: AxisSizes) -> list[str]:
        items, item_types = check_type(value, list), {str, type(None)} if allow_none else {str}
        check_condition(set(map(type, items)) <= item_types, "has an item that is not a string")
        check_shape((len(items),), axis, axis_sizes)
        check_condition(axis is None or is_valid_unicode("".join(filter(None, items))), "is not valid Unicode")
        return items

    return validate_value


def require_number(
    low: float = -MAX_MAGNITUDE, high: float = MAX_MAGNITUDE, types: tuple[type, ...] = (int, float)
) -> Validator[object]:
    def validate_value(value: object, _: AxisSizes) -> object:
        is_valid = isinstance(value, int | float) and type(value) in types and low <= value <= high
        check_condition(is_valid, f"is {value!r:.40}, expected {types[-1].__name__} in [{low:g}, {high:g}]")
        return value

    return validate_value


def require_integer(low: int = 0, high: float = MAX_MAGNITUDE) -> Validator[object]:
    return require_number(low, high, (int,))


def require_choice(choices: Collection[str]) -> Validator[str]:
    def validate_value(value: object, _: AxisSizes) -> str:
        if (name := check_type(value, str)) not in choices:
            raise UnknownChoiceError(name)
        return name

    return validate_value


def require_entries(validators: Mapping[str, Validator[object]]) -> Validator[dict[str, object]]:
    """Require a JSON object with at least the keys of ``validators``. The result has the validated values."""

    def validate_value(value: object, axis_sizes: AxisSizes) -> dict[str, object]:
        entries = dict(check_type(value, dict))
        for key, validator in validators.items():
            check_condition(key in entries, f"has no entry {key!r}")
            try:
                entries[key] = validator(entries[key], axis_sizes)
            except InvalidSectionError as error:
                raise InvalidSectionError(f"entry {key!r} {error}") from None
        return entries

    return validate_value
