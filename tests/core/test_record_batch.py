import numpy as np
import pytest

from denseridge.core.outputs import Output
from denseridge.core.record_batch import (
    RecordBatchBuilder,
    concatenate_batches,
    find_differing_outputs,
)
from denseridge.core.records import Record
from denseridge.core.status import Status


def build_batch(*records):
    builder = RecordBatchBuilder()
    for trial_index, record in enumerate(records):
        builder.add_record(record, trial_index)
    return builder.build_batch({"loss": Output(better="lower"), "unused": Output()})


def test_batch_has_the_indices_status_and_message_of_each_record():
    batch = build_batch(
        Record(0, 5, values={"loss": 1.0}),
        Record(1, 6, values={"loss": 2.0}, message="warning"),
        Record(2, 7, message="error", error=ValueError()),
        Record(3, 8),
        Record(4, 9, trial_input="input"),
    )
    assert batch.cell.tolist() == batch.unit.tolist() == [0, 1, 2, 3, 4]
    assert batch.estimator.tolist() == [5, 6, 7, 8, 9]
    expected_statuses = [Status.OK, Status.WARNED, Status.FAILED, Status.ABSENT, Status.OK]
    assert batch.status.tolist() == expected_statuses
    assert (batch.message.tolist(), batch.messages) == ([-1, 0, 1, -1, -1], ["warning", "error"])
    np.testing.assert_equal(batch.values, {"loss": [1, 2, np.nan, np.nan, np.nan]})
    assert batch.outputs == {"loss": {"better": "lower"}}


def test_concatenation_pads_values_and_merges_messages():
    first = build_batch(Record(0, 0, values={"path": 1.0, "loss": 9.0}, message="a"))
    second = build_batch(
        Record(1, 0, values={"path": np.array([2.0, 3.0])}, message="b"),
        Record(2, 0, values={"path": np.array([4.0])}, message="a"),
        Record(3, 0),
    )
    batch = concatenate_batches([first, second])
    assert batch.cell.tolist() == [0, 1, 2, 3]
    assert (batch.message.tolist(), batch.messages) == ([0, 1, 0, -1], ["a", "b"])
    np.testing.assert_equal(batch.values["loss"], [9, np.nan, np.nan, np.nan])
    np.testing.assert_equal(batch.values["path"], [[1, np.nan], [2, 3], [4, np.nan], [np.nan] * 2])


def test_concatenation_of_no_batches_is_empty():
    assert len(concatenate_batches([])) == 0


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"loss": 1 + 1e-12}, []),
        ({"loss": [1.0, np.nan], "other": np.nan}, []),
        ({"loss": 1 + 1e-5}, ["loss"]),
        ({"other": 1.0}, ["loss", "other"]),
    ],
)
def test_output_comparison_ignores_only_rounding_and_padding(values, expected):
    assert find_differing_outputs({"loss": 1.0}, values) == expected
