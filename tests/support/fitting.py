"""Helpers to fit any estimator, observe its sweeps and compare fitted models."""

from contextlib import contextmanager

from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from topicweave.utils.messages import progress_listener


def fit_on_network(model, corpus, links, **parameters):
    model = clone(model).set_params(**parameters)
    return model.fit(corpus, links=links) if has_fit_parameter(model, "links") else model.fit(corpus)


def assert_same_model(actual, expected):
    for name in ("components_", "document_topics_", "objective_", "converged_", "link_coefficients_"):
        assert_array_equal(getattr(actual, name, 0), getattr(expected, name, 0), name)


@contextmanager
def register_sweep_callback(callback):
    """Call ``callback`` with the number of completed sweeps, after each sweep of the main fit."""
    with progress_listener.set(lambda task, n_sweeps, total: task == "Fitting" and callback(n_sweeps)):
        yield
