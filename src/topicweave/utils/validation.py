"""Validation of estimator parameters. Each function returns the value in its canonical type."""

from collections.abc import Collection
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from topicweave.utils.array_types import Float64Array
from topicweave.utils.input_types import RandomStateLike
from topicweave.utils.messages import InputError

MAX_TOPICS = 10_000
# Products of two priors and a count must not overflow or underflow float32.
MIN_PRIOR, MAX_PRIOR = 1e-10, 1e6


def make_parameter_error(name: str, value: object, expected: str) -> InputError:
    """Return the error for parameter ``name``. ``expected`` completes the phrase "must be"."""
    return InputError(f"`{name}` must be {expected}, not {' '.join(repr(value).split())}.")


def validate_integer(name: str, value: object, minimum: int, maximum: float = np.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not minimum <= int(value) <= maximum:
        limit = "up" if maximum == np.inf else f"to {maximum:,}"
        raise make_parameter_error(name, value, f"a whole number from {minimum} {limit}")
    return int(value)


def validate_number(name: str, value: object, minimum: float, maximum: float) -> float:
    if not isinstance(value, Real) or not minimum <= float(value) <= maximum:
        raise make_parameter_error(name, value, f"a number from {minimum:g} to {maximum:g}")
    return float(value)


def validate_choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise make_parameter_error(name, value, " or ".join(map(repr, choices)))
    return value


def validate_word_prior(value: object) -> float:
    return validate_number("topic_word_prior", value, MIN_PRIOR, MAX_PRIOR)


def validate_document_prior(value: ArrayLike | None, n_topics: int) -> Float64Array | None:
    """Return the prior with shape (n_topics,), broadcasting a scalar. None means that the prior is learned."""
    if value is None:
        return None
    values = [value] * n_topics if np.ndim(value) == 0 else list(np.asarray(value, object))
    if len(values) != n_topics:
        raise make_parameter_error("doc_topic_prior", value, f"one number, or one for each of the {n_topics} topics")
    return np.array([validate_number("doc_topic_prior", prior, MIN_PRIOR, MAX_PRIOR) for prior in values])


def validate_n_jobs(n_jobs: object) -> int | None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise make_parameter_error("n_jobs", n_jobs, "a number of threads, or -1 for every core")
    return None if n_jobs is None else int(n_jobs)


def resolve_seed(random_state: RandomStateLike) -> int:
    """Return the integer seed from which all random streams of a fit derive."""
    if random_state is None:  # As in scikit-learn, this follows numpy.random.seed.
        return int.from_bytes(np.random.bytes(4), "little")  # noqa: NPY002
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4), "little")
    return validate_integer("random_state", random_state, 0, 2**63 - 1)
