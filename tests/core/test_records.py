import numpy as np
import pytest

from denseridge.core.outputs import Estimate, Output
from denseridge.core.records import Record


@pytest.fixture
def record():
    return Record(cell=0, estimator=0)


def test_outputs_are_stored_as_floats_and_booleans_declare_the_mean(record):
    for name, value in {"loss": 0.5, "count": 3, "covered": True, "path": [1, 2]}.items():
        record.add_output(name, value)
    np.testing.assert_equal(record.values, {"loss": 0.5, "count": 3, "covered": 1, "path": [1, 2]})
    assert all(np.asarray(value).dtype == np.float64 for value in record.values.values())
    assert record.outputs == {"covered": Output(statistic="mean")}
    assert record.message is None


@pytest.mark.parametrize("value", [np.nan, [1.0, np.nan]])
def test_nan_is_stored_with_a_warning(record, value):
    record.add_output("loss", value)
    np.testing.assert_equal(record.values["loss"], value)
    assert record.message == "loss is NaN."


def test_estimate_is_stored_as_one_output_per_component(record):
    record.add_output("b", Estimate(1.0, se=0.5, interval=(0.0, 2.0)), truth=1.5)
    assert record.values == {"b": 1, "b_se": 0.5, "b_lower": 0, "b_upper": 2, "b_truth": 1.5}
    assert record.outputs["b_se"] == Output(statistic="mean", role="se", parameter="b")


def test_scalar_truth_is_broadcast_to_a_vector_estimate(record):
    record.add_output("b", [1, 2], truth=0.0)
    assert record.values["b_truth"].tolist() == [0, 0]
    assert record.outputs["b"].role == "estimate"


@pytest.mark.parametrize(
    ("name", "value", "error_type", "message"),
    [
        ("loss", 2.0, ValueError, "Two outputs are named 'loss'"),
        (1, [2.0], TypeError, "name must be a string, got 1"),
        ("b", "text", TypeError, "b must be a number, .* got 'text'"),
        ("b", np.eye(2), TypeError, r"got an array of shape \(2, 2\)"),
        ("b", np.zeros(1_000_001), ValueError, "at most 1,000,000 entries, got 1,000,001"),
        ("b", Estimate(None), TypeError, "value of b must be a number or a vector, got None"),
        ("b", Estimate(1.0, interval=0.5), ValueError, "must be a pair .* got 0.5"),
        ("b", Estimate([1, 2], se=[1, 2, 3]), ValueError, "b has 2 entries, but its se has 3"),
    ],
)
def test_invalid_output_raises_an_error(record, name, value, error_type, message):
    record.add_output("loss", 1.0)
    with pytest.raises(error_type, match=message):
        record.add_output(name, value)
