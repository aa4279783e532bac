import threading

import numpy as np
import pytest

from topicweave.model_selection.executors.threads import run_on_folds
from topicweave.utils.messages import log_warning, report_progress


def test_warnings_are_grouped_by_code_and_not_by_text(caplog):
    jobs = [lambda fold: log_warning(f"Text {'ab'[fold]}.", "first"), lambda _: log_warning("Text a.", "second")]
    run_on_folds(int, 2, jobs, 1, lambda _: 1)
    assert [record.code for record in caplog.records] == ["first", "second"]
    assert caplog.messages == ["In a fold: Text a. (2 such warnings)"] * 2


def test_interrupt_cancels_running_jobs():
    started, cancelled = threading.Event(), threading.Event()

    def raise_interrupt(_):
        started.wait(30)
        raise KeyboardInterrupt

    def run_until_cancelled(_):
        started.set()
        try:
            for _ in range(6000):
                report_progress("Fitting")
                cancelled.wait(0.01)
        except Exception:
            cancelled.set()

    with pytest.raises(KeyboardInterrupt):
        run_on_folds(str, 1, [raise_interrupt, run_until_cancelled], 2, lambda _: 2)
    assert cancelled.wait(30)


def test_fold_is_prepared_once_and_then_released():
    prepared, alive = [], set()

    class Fold:
        def __init__(self, index):
            self.index = index
            prepared.append(index)
            alive.add(index)

        def __del__(self):
            alive.remove(self.index)

    results = run_on_folds(Fold, 6, [lambda _: len(alive)] * 3, None, lambda _: 1)
    assert prepared == list(range(6))
    assert np.max(results) == 2
