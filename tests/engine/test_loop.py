import itertools
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from topicweave.engine import loop
from topicweave.engine.executors.threads import PREFETCH_PER_THREAD, ThreadExecutor, ThreadPool, resolve_thread_count
from topicweave.engine.statistics import SparseRowUpdate, merge_statistics
from topicweave.inference import blocks
from topicweave.kernels.simd import pad_to_lanes
from topicweave.text.counts import to_count_matrix
from topicweave.utils.messages import progress_listener


class MeanModel:
    """Estimates the mean of its blocks, and records the first random number of each local step."""

    n_unmonitored_sweeps = 0

    def __init__(self, items=(1.0, 2.0, 6.0)):
        self.items, self.random_numbers = items, {}

    def list_block_keys(self):
        return range(len(self.items))

    def build_block(self, key):
        return self.items[key]

    def initialize_parameters(self, rng):
        return 0.0

    def run_local_step(self, parameters, block, state, rng):
        state = (state or 0) + 1
        self.random_numbers[block, state] = rng.random()
        return state, {"sum": block, "count": 1}

    def run_global_step(self, parameters, statistics, step_size):
        return parameters + step_size * (statistics["sum"] / statistics["count"] - parameters)

    def compute_objective(self, parameters, statistics):
        return parameters


class ScriptedObjectiveModel(MeanModel):
    def __init__(self, objectives, n_unmonitored_sweeps=0):
        super().__init__()
        self.objectives, self.n_unmonitored_sweeps = iter(objectives), n_unmonitored_sweeps

    def compute_objective(self, parameters, statistics):
        return next(self.objectives)


def fit_model(model, n_jobs=1, **settings):
    with ThreadPool(n_jobs) as threads:
        executor = ThreadExecutor(model, threads)
        return loop.run_fit_loop(model, executor, **{"seed": 0, "max_iter": 50, "tol": 0, **settings})


class MinibatchMeanModel(MeanModel):
    caches_blocks, minibatches, minibatch_statistics = False, ([2, 0], [1]), ("sum",)

    def __init__(self):
        super().__init__()
        self.steps, self.sweeps = [], []

    def run_minibatch_step(self, parameters, statistics, step_size):
        self.steps.append((statistics, step_size))
        return parameters

    def run_global_step(self, parameters, statistics, step_size):
        self.sweeps.append((statistics, step_size))
        return parameters

    def select_block_parameters(self, parameters, key):
        return parameters

    def copy_without_data(self):
        return self


def test_minibatch_sweep_covers_each_batch_and_final_sweep_takes_no_step():
    model = MinibatchMeanModel()
    fit_model(model, max_iter=20)
    sums = np.reshape([statistics["sum"] for statistics, _ in model.steps], (20, 2))
    assert {tuple(order) for order in sums.tolist()} == {(2, 7), (7, 2)}
    sizes = [size for _, size in model.steps]
    assert (np.diff([1, *sizes, 0]) < 0).all()
    assert model.sweeps == [({"count": 3}, 0)] * 21


def test_random_stream_depends_only_on_seed_sweep_and_block():
    serial, threaded, batched, reseeded = MeanModel(), MeanModel(), MinibatchMeanModel(), MeanModel()
    fit_model(serial)
    fit_model(threaded, n_jobs=8)
    fit_model(batched, max_iter=49)
    fit_model(reseeded, seed=1)
    assert serial.random_numbers == threaded.random_numbers == batched.random_numbers
    assert len({*serial.random_numbers.values(), *reseeded.random_numbers.values()}) == 2 * 3 * 50


def test_prefetch_bounds_pending_results():
    started = []
    with ThreadPool(2) as threads:
        for item in threads.map_with_prefetch(lambda item: started.append(item) or item, range(100)):
            assert max(started) < item + 2 * PREFETCH_PER_THREAD
    assert sorted(started) == list(range(100))


def test_merge_order_is_independent_of_completion_order():
    items = (1.0, 1e100, -1e100)
    done = [threading.Event() for _ in items]

    class ReverseCompletionModel(MeanModel):
        def run_local_step(self, parameters, block, state, rng):
            index = items.index(block)
            assert all(event.wait(30) for event in done[index + 1 :])
            done[index].set()
            return super().run_local_step(parameters, block, state, rng)

    assert sum(np.array(items[::-1])) == 1
    assert fit_model(ReverseCompletionModel(items), n_jobs=3, max_iter=1).parameters == 0


def test_merge_densifies_row_updates_without_mutating_inputs():
    first_part = {
        "table": SparseRowUpdate(np.array([2, 0], np.int32), pad_to_lanes(np.array([[1.0], [2]])), 4),
        "sum": np.ones(2),
    }
    second_part = {
        "table": SparseRowUpdate(np.array([2], np.int32), pad_to_lanes(np.array([5.0])), 4),
        "sum": np.ones(2),
        "single": 7,
    }
    merged = merge_statistics([first_part, second_part])
    assert (merged["table"][:, 0].tolist(), merged["sum"].tolist(), merged["single"]) == (
        [2, 0, 6, 0],
        [2, 2],
        7,
    )
    assert first_part["sum"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("objectives", "n_unmonitored_sweeps", "tol", "sweeps"),
    [
        ([-5.0] * 50, 0, 1e-3, loop.CONVERGENCE_WINDOW + 1),
        ([-5.0] * 50, 10, 1e-3, loop.CONVERGENCE_WINDOW + 11),
        ([0.0] * 50, 0, 1e-3, loop.CONVERGENCE_WINDOW + 1),
        (np.minimum(np.arange(50), 20), 0, 1e-3, loop.CONVERGENCE_WINDOW + 21),
        ([-5.0] * 50, 0, 0, 50),
        ([-5.0, -6.0] * 25, 0, 1e-3, 50),
        (-np.arange(50), 0, 1e-3, 50),
    ],
    ids=["flat", "warm-up", "zero", "plateau", "no tolerance", "oscillating", "decreasing"],
)
def test_convergence_criterion(objectives, n_unmonitored_sweeps, tol, sweeps):
    fit = fit_model(ScriptedObjectiveModel(objectives, n_unmonitored_sweeps), tol=tol)
    assert (len(fit.objectives), fit.converged) == (sweeps, sweeps < 50)


def test_raises_on_non_finite_objective():
    with pytest.raises(FloatingPointError, match="nan in sweep 2"):
        fit_model(ScriptedObjectiveModel([1.0, np.nan]))


def test_worker_thread_exception_propagates():
    with pytest.raises(TypeError, match="unhashable"):
        fit_model(MeanModel([1.0, [], 2.0]), n_jobs=2)


def test_progress_is_reported_after_each_sweep():
    reports = []
    with progress_listener.set(lambda *report: reports.append(report)):
        fit_model(MeanModel(), max_iter=2)
    assert reports == [("Fitting", 1, 2), ("Fitting", 2, 2)]


def test_thread_count_follows_scikit_learn_convention(monkeypatch):
    monkeypatch.setattr("topicweave.engine.executors.threads._count_usable_cores", lambda: 4)
    assert [resolve_thread_count(n_jobs) for n_jobs in (None, -1, -2, -9, 1, 8)] == [4, 4, 3, 1, 1, 8]


@given(
    arrays(np.int8, st.tuples(st.integers(1, 25), st.integers(1, 8)), elements=st.sampled_from([0, 0, 1, 3])),
    st.sampled_from([16, 48]),
    st.integers(1, 200),
)
def test_blocks_partition_the_counts(dense, width, size):
    counts = to_count_matrix(dense)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "MIN_BLOCK_COST", size)
        patch.setattr(blocks, "MAX_BLOCK_COST", 4 * size)
        partitions = blocks.compute_block_bounds(counts, width), blocks.compute_fold_in_bounds(counts, width)
    for bounds in partitions:
        assert all(start < stop for start, stop in bounds)
        count_blocks = [blocks.CountBlock.from_row_range_compact(counts, *row_range) for row_range in bounds]
        assert_array_equal(np.concatenate([block.documents for block in count_blocks]), np.arange(len(dense)))
        assert_array_equal(np.concatenate([block.lengths for block in count_blocks]), dense.sum(axis=1))
        rebuilt = np.zeros(dense.shape)
        for block in count_blocks:
            assert sorted(block.vocabulary) == np.flatnonzero(dense[block.documents].any(axis=0)).tolist()
            for document, (start, stop) in zip(block.documents, itertools.pairwise(block.indptr), strict=True):
                rebuilt[document, block.vocabulary[block.words[start:stop]]] += block.counts[start:stop]
        assert_array_equal(rebuilt, dense)
