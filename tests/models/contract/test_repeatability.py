"""One seed gives one result, regardless of batching, thread count and interruptions."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.contract import (
    COUNTS,
    assert_same_outputs,
    fit_clone,
    get_link_arguments,
    is_probabilistic,
    set_sweep_count,
)

import topicweave as tw
from topicweave.utils.messages import progress_listener


def test_document_does_not_depend_on_its_batch(model, large_network):
    counts, links = large_network
    fitted = fit_clone(model, counts[:50], links[:50])
    expected, order = fitted.transform(counts), np.random.default_rng(0).permutation(1200)
    assert_array_equal(fitted.transform(counts[order]), expected[order])
    assert_array_equal(fitted.transform(counts[[700]]), expected[[700]])
    assert_array_equal(fitted.transform(counts[[9, 9]]), expected[[9, 9]])


def test_any_number_of_threads_gives_the_same_model(model, large_network):
    set_sweep_count(model, 2 if "turn" in model.get_params().get("link_term", "") else 8)
    reference, *others = (fit_clone(model, *large_network, n_jobs=n_jobs) for n_jobs in (1, 2, 8))
    for other in others:
        assert_same_outputs(reference, other, large_network[0])
        if is_probabilistic(model):
            assert_array_equal(reference.objective_, other.objective_)


def test_two_fits_on_two_threads(model, large_network):
    set_sweep_count(model, 2 if "turn" in model.get_params().get("link_term", "") else 8).set_params(n_jobs=2)
    barrier = threading.Barrier(2)

    def fit_with_seed(seed):
        barrier.wait(30)
        return fit_clone(model, *large_network, random_state=seed)

    with ThreadPoolExecutor(2) as pool:
        fitted = list(pool.map(fit_with_seed, [0, 1]))
    for seed in (0, 1):
        assert_same_outputs(fitted[seed], fit_clone(model, *large_network, random_state=seed), large_network[0][:5])
    if is_probabilistic(model):
        assert not np.allclose(fitted[0].components_, fitted[1].components_)


@pytest.mark.parametrize("make_generator", [np.random.RandomState, np.random.default_rng])
def test_generator_random_state_is_saved_as_its_seed(model, make_generator, tmp_path):
    fitted = fit_clone(model, random_state=make_generator(5))
    fitted.save(tmp_path / "model.tw")
    assert_same_outputs(fitted, fit_clone(tw.load(tmp_path / "model.tw")))


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_keyboard_interrupt_preserves_the_previous_fit(topic_model, large_network):
    model = topic_model
    fitted = fit_clone(model, n_jobs=2)

    def send_interrupt(task, done, total):
        if (task, done) == ("Fitting", 1):
            threading.Thread(target=os.kill, args=(os.getpid(), signal.SIGINT)).start()

    handler, token = (
        signal.signal(signal.SIGINT, signal.default_int_handler),
        progress_listener.set(send_interrupt),
    )
    try:
        with pytest.raises(KeyboardInterrupt):
            fitted.set_params(max_iter=5000).fit(large_network[0], **get_link_arguments(model, large_network[1]))
    finally:
        progress_listener.reset(token)
        signal.signal(signal.SIGINT, handler)
    assert_same_outputs(fitted, fit_clone(model))
    assert_same_outputs(
        fitted.set_params(max_iter=model.max_iter).fit(COUNTS, **get_link_arguments(model)), fit_clone(model)
    )
