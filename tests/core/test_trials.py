import errno
import sys
import warnings
from types import SimpleNamespace

import pytest

from denseridge.core import trials
from denseridge.core.trials import Trials


@pytest.fixture(autouse=True)
def worker_state(monkeypatch):
    monkeypatch.setattr(trials, "worker_state", [0] * len(trials.worker_state))
    return trials.worker_state


class StubMethod:
    stage_prefixes = ("", "In stage 2: ")

    def __init__(self, function=float):
        self.function, self.call_count = function, 0

    def __call__(self, trial_input, record):
        self.call_count += 1
        record.add_output("input", trial_input)
        record.add_output("result", self.function(trial_input))


def evaluate_trial(methods, get_input=float, cell_count=1):
    """Return the records of trial 7. Even cells form one group, and odd cells another."""
    source = SimpleNamespace(
        create_input_factory=lambda trial_index: get_input, get_group_index=lambda cell: cell % 2
    )
    study = Trials(source, [methods] * cell_count)
    return list(study.evaluate_trial(range(cell_count), range(len(methods)), 7))


def test_cells_are_evaluated_in_group_order():
    records = evaluate_trial([StubMethod(), StubMethod(lambda x: -x)], cell_count=3)
    actual = [(record.cell, record.estimator, record.values["result"]) for record in records]
    assert actual == [(0, 0, 0), (0, 1, 0), (2, 0, 2), (2, 1, -2), (1, 0, 1), (1, 1, -1)]


def test_cells_with_the_same_input_and_method_share_one_fit():
    method, inputs = StubMethod(), [1.0, 2.0]
    records = evaluate_trial([method], lambda cell: inputs[cell % 2], cell_count=4)
    assert {record.cell: record.values["result"] for record in records} == {0: 1, 1: 2, 2: 1, 3: 2}
    assert method.call_count == 2


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda x: 1 / x, "ZeroDivisionError: "), (sys.exit, "SystemExit: sys.exit(0.0) was called.")],
)
def test_method_error_fails_only_that_fit(function, message):
    failed, succeeded = evaluate_trial([StubMethod(function), StubMethod()])
    assert failed.message.startswith(message)
    assert failed.error is not None
    assert failed.values == {}
    assert (succeeded.message, succeeded.values["result"]) == (None, 0)


def test_error_message_has_the_stage_prefix_and_is_truncated(worker_state):
    def fail_in_second_stage(_):
        worker_state[trials.STAGE] += 1
        raise ValueError("x" * 1000)

    [record] = evaluate_trial([StubMethod(fail_in_second_stage)])
    assert record.message == "In stage 2: " + "ValueError: ".ljust(500, "x")


def test_source_error_fails_every_estimator_of_that_cell():
    records = evaluate_trial([StubMethod(), StubMethod()], lambda cell: 1 / cell, cell_count=2)
    assert [record.error is not None for record in records] == [True, True, False, False]
    assert records[1].message.startswith("While the process prepared the data: ZeroDivisionError")


def test_cell_without_input_calls_no_method():
    method = StubMethod()
    [record] = evaluate_trial([method], lambda cell: None)
    assert (record.values, record.message, method.call_count) == ({}, None, 0)


def test_warning_is_recorded_only_for_the_fit_that_issued_it():
    def issue_warning(x):
        warnings.warn("not converged", stacklevel=1)
        return x

    warned, other = evaluate_trial([StubMethod(issue_warning), StubMethod()])
    assert (warned.message, warned.error) == ("UserWarning: not converged", None)
    assert warned.values["result"] == 0
    assert other.message is None


def test_full_disk_error_propagates():
    def raise_full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space left"):
        evaluate_trial([StubMethod(raise_full_disk)])


def test_worker_state_identifies_the_running_fit(worker_state):
    method = StubMethod(lambda _: worker_state[trials.TRIAL_INDEX :])
    records = evaluate_trial([StubMethod(), method], cell_count=3)
    assert records[3].values["result"].tolist() == [7, 2, 1, trials.METHOD]
    assert worker_state[trials.STAGE] == trials.IDLE
    assert worker_state[trials.STEP_COUNT] == 3 + len(records)
