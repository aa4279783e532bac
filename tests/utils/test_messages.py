import copy
import pickle

from topicweave.utils.messages import WarningMessage, capture_warnings, log_warning


def test_warning_keeps_code_and_fields_when_pickled_or_copied():
    warning = WarningMessage("Stopped after 3 sweeps.", "not_converged", n_sweeps=3)
    for restored in (pickle.loads(pickle.dumps(warning)), copy.deepcopy(warning)):
        assert (restored, restored.code, restored.fields) == (warning, "not_converged", {"n_sweeps": 3})


def test_captured_warnings_are_not_logged(caplog):
    with capture_warnings() as captured:
        log_warning("First.", "first")
    log_warning("Second.", "second")
    assert [warning.code for warning in captured] == ["first"]
    assert [record.code for record in caplog.records] == ["second"]
