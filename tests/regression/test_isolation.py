import random
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pytest
from regression.toys import (
    BETA,
    FunctionEstimator,
    ToyProcess,
    create_source,
    evaluate_cell,
    evaluate_cells,
    fit_least_squares,
)

import denseridge as dr
from denseridge.regression.isolation import make_read_only
from denseridge.regression.measures.losses import losses


def test_response_cannot_write_to_shared_predictors():
    class WritingProcess(ToyProcess):
        def response(self, predictors, streams):
            if self.tau2 == 2:
                predictors.x[:, 0] *= 2
            return super().response(predictors, streams)

    mutating_record, next_record = evaluate_cells([WritingProcess(2), WritingProcess(5)])
    assert "read-only" in mutating_record.message
    assert next_record.values == evaluate_cell(ToyProcess(5)).values


def test_response_that_mutates_predictors_does_not_affect_other_cells():
    @dataclass
    class StatefulPredictors(dr.Predictors):
        rng: np.random.Generator
        draws: list = field(default_factory=list)

    class MutatingProcess(ToyProcess):
        def predictors(self, streams):
            return StatefulPredictors(**vars(super().predictors(streams)), rng=streams("stored"))

        def response(self, predictors, streams):
            predictors.draws.append(predictors.rng.normal())
            predictors.test_x = predictors.test_x + sum(predictors.draws)
            return super().response(predictors, streams)

    assert (
        evaluate_cells([MutatingProcess(2), MutatingProcess(5)])[1].values
        == evaluate_cell(MutatingProcess(5)).values
    )


def test_measure_that_mutates_inputs_does_not_affect_next_measure():
    def set_inputs(fit, truth):
        fit.intercept, truth.test_mean = 100.0, 100.0
        fit.diagnostics["mutated"] = truth.facts["beta"] = 0
        return {}

    def sum_inputs(fit, truth):
        return {"total": np.sum(truth.facts["beta"]) + len(fit.diagnostics)}

    assert evaluate_cell(
        measures=[set_inputs, losses, sum_inputs]
    ).values == evaluate_cell().values | {"total": 1}


@pytest.mark.parametrize("target", ["fit.coef", "truth.facts['beta']", "truth.test_x"])
def test_measure_cannot_write_to_shared_arrays(target):
    def write_array(fit, truth):
        eval(target)[0] = 0

    message = evaluate_cell(measures=[write_array]).message
    assert message.startswith("In the measure write_array")
    assert "read-only" in message


def test_make_read_only_handles_dataframes_nested_containers_and_cycles():
    original = {"table": pd.DataFrame({"a": [1.0]}), "nested": [(np.zeros(2), {1})]}
    original["self"] = original
    read_only_copy = make_read_only(original)
    read_only_copy["table"].iloc[0, 0] = 2.0
    read_only_copy["nested"][0][1].add(2)
    assert read_only_copy["self"] is read_only_copy
    assert not read_only_copy["nested"][0][0].flags.writeable
    assert original["nested"][0][0].flags.writeable
    assert (original["table"].iloc[0, 0], original["nested"][0][1]) == (1.0, {1})


def test_design_cache_is_separate_per_plugin_and_shared_across_cells():
    computed_values = []

    def get_cached(design, value):
        return design.cached("key", lambda: computed_values.append(value) or value)

    def create_constant_estimator(value):
        return FunctionEstimator(
            lambda design, y: dr.Fit(np.zeros(4), intercept=get_cached(design, value))
        )

    def read_cache(fit, truth):
        return {"intercept": fit.intercept, "value": get_cached(truth.design, 3)}

    records = evaluate_cells(
        [ToyProcess(1), ToyProcess(2)],
        [create_constant_estimator(1), create_constant_estimator(2)],
        [read_cache],
    )
    assert [record.values for record in records] == [
        {"intercept": k, "value": 3} for k in (1, 2, 1, 2)
    ]
    assert sorted(computed_values) == [1, 2, 3]


def test_estimator_cannot_shuffle_shared_folds():
    shuffling_estimator = FunctionEstimator(
        lambda design, y: np.random.default_rng(0).shuffle(design.folds(5)[0].train)
    )
    mutating_record, next_record = evaluate_cells(
        [ToyProcess()], [shuffling_estimator, dr.DoubleRidge()]
    )
    assert "read-only" in mutating_record.message
    assert next_record.values == evaluate_cell(estimator=dr.DoubleRidge()).values


def draw_from_global_generators():
    return np.random.normal() + random.random()  # noqa: NPY002


def test_global_generators_are_seeded_for_both_stages_of_a_process():
    class GlobalRngProcess(ToyProcess):
        def predictors(self, streams):
            return dr.Predictors(np.full((self.n, 4), draw_from_global_generators()), np.zeros(4))

        def response(self, predictors, streams):
            return dr.Sample(np.full(self.n, draw_from_global_generators()), np.zeros(self.n), 0.0)

    def get_draws(trial_index, *cells):
        get_truth = create_source(GlobalRngProcess(1), GlobalRngProcess(2)).create_input_factory(
            trial_index
        )
        truth = [get_truth(cell) for cell in cells][-1]
        return truth.design.X[0, 0], truth.y[0]

    assert get_draws(3, 1) == get_draws(3, 0, 1)
    assert len({*get_draws(3, 1), *get_draws(4, 1)}) == 4


def test_global_generators_are_seeded_for_estimators_and_for_each_measure():
    estimator = FunctionEstimator(
        lambda design, y: dr.Fit(np.zeros(4), diagnostics={"value": draw_from_global_generators()})
    )

    def draw_first(fit, truth):
        return {"first": draw_from_global_generators()}

    def draw_second(fit, truth):
        return {"second": draw_from_global_generators()}

    values = evaluate_cell(estimator=estimator, measures=[draw_first, draw_second]).values
    assert len(set(values.values())) == 3
    del values["first"]
    assert evaluate_cell(estimator=estimator, measures=[draw_second]).values == values


def test_stream_requested_twice_in_one_stage_fails():
    class RepeatedStreamProcess(ToyProcess):
        def response(self, predictors, streams):
            streams("errors")
            return super().response(predictors, streams)

    record = evaluate_cell(RepeatedStreamProcess())
    assert record.error is not None
    assert "streams('errors') was called twice" in record.message


def test_stream_used_in_both_stages_repeats_draws_and_warns_in_every_cell():
    class SharedStreamProcess(ToyProcess):
        def response(self, predictors, streams):
            assert streams("x").standard_normal() == predictors.x[0, 0]
            return super().response(predictors, streams)

    repeated_process = SharedStreamProcess(2)
    for record in evaluate_cells([SharedStreamProcess(1), repeated_process, repeated_process]):
        assert record.error is None
        assert "streams('x') gave the same draws" in record.message


def test_same_stream_in_different_cells_does_not_warn():
    assert [record.message for record in evaluate_cells([ToyProcess(1), ToyProcess(2)])] == [
        None,
        None,
    ]


def test_correct_response_fields_share_one_design_and_one_draw():
    calls = []

    class CountingProcess(ToyProcess):
        def predictors(self, streams):
            calls.append(streams.unit)
            return super().predictors(streams)

    get_truth = create_source(
        CountingProcess(1), CountingProcess(2), CountingProcess(3)
    ).create_input_factory(7)
    assert get_truth(0).design is get_truth(1).design is get_truth(2).design
    assert calls.count(7) == 1


def test_response_fields_as_a_string_names_one_field():
    class StringFieldProcess(ToyProcess):
        response_fields = "tau2"

    class SubstringFieldProcess(ToyProcess):
        response_fields = "noise"  # It contains the setting name "n" as a substring.

    assert create_source(StringFieldProcess(1), StringFieldProcess(2)).design_groups == [0, 0]
    assert create_source(
        SubstringFieldProcess(n=10), SubstringFieldProcess(n=20)
    ).design_groups == [0, 1]


def test_non_string_response_fields_raise_input_error():
    class InvalidFieldsProcess(ToyProcess):
        response_fields = 3

    with pytest.raises(dr.InputError, match="response_fields must contain names"):
        create_source(InvalidFieldsProcess())


class DirectDependence(ToyProcess):
    def get_scale(self, streams):
        return self.tau2

    def predictors(self, streams):
        predictors = super().predictors(streams)
        return replace(predictors, x=self.get_scale(streams) * predictors.x)


class RareDependence(DirectDependence):
    def get_scale(self, streams):
        return self.tau2 if streams.unit == 9 or self.tau2 == -1 else 1


class IndirectDependence(DirectDependence):
    def __init__(self, tau2):
        super().__init__(tau2)
        self.root = tau2**0.5

    def get_scale(self, streams):
        return self.root


@pytest.mark.parametrize("process", [DirectDependence, RareDependence, IndirectDependence])
def test_incorrect_response_fields_give_each_cell_a_separate_design(process):
    records = evaluate_cells([process(1), process(5), process(7)], trial_index=9)
    for record, tau2 in zip(records, [1, 5, 7], strict=True):
        assert record.values == evaluate_cells([process(tau2)], trial_index=9)[0].values


def test_failed_draw_does_not_leave_stale_design():
    class FailingProcess(ToyProcess):
        def predictors(self, streams):
            return (
                dr.Predictors(np.zeros(3), np.zeros(4))
                if self.n == 9
                else ToyProcess.predictors(self, streams)
            )

    get_truth = create_source(
        FailingProcess(1), FailingProcess(n=9), FailingProcess(2)
    ).create_input_factory(0)
    get_truth(0)
    with pytest.raises(dr.InputError, match="shape"):
        get_truth(1)
    np.testing.assert_array_equal(
        get_truth(2).y, create_source(ToyProcess(2)).create_input_factory(0)(0).y
    )


@pytest.mark.parametrize(
    ("fit_kwargs", "message"),
    [
        ({"coef": BETA, "intercept": np.zeros(20)}, "intercept must be a scalar"),
        ({"coef": BETA[:, None]}, "coef must be a vector of 4 numbers, got shape (4, 1)"),
        ({"coef": BETA[:3]}, "coef must be a vector of 4 numbers"),
        ({"coef": BETA, "center": np.zeros((20, 4))}, "center must be a vector of 4"),
        ({"coef": BETA, "lag_coef": [1.0]}, "lag_coef must be a vector of 0"),
        ({"predictor": lambda x, lags: np.zeros(20)}, "got 20 predictions for 1 row"),
        ({}, "either coef or predictor"),
    ],
)
def test_invalid_fit_shape_error_names_the_field(fit_kwargs, message):
    record = evaluate_cell(estimator=FunctionEstimator(lambda design, y: dr.Fit(**fit_kwargs)))
    assert not record.values
    assert message in record.message


def test_list_coef_and_one_element_intercept_are_accepted():
    estimator = FunctionEstimator(lambda design, y: dr.Fit(list(BETA), intercept=np.array([0.5])))
    assert evaluate_cell(estimator=estimator).values["test_loss"] == pytest.approx(0.25)


def test_duplicate_output_name_fails():
    def get_duplicate_output(fit, truth):
        return {"test_loss": 7.0}

    record = evaluate_cell(measures=[losses, get_duplicate_output])
    assert not record.values
    assert "In the measure get_duplicate_output" in record.message
    assert "Two outputs are named 'test_loss'" in record.message


def test_wrong_return_type_error_names_the_expected_type():
    class TupleProcess(ToyProcess):
        def response(self, predictors, streams):
            return 1, 2

    assert (
        "response must return a denseridge.Sample, got tuple"
        in evaluate_cell(TupleProcess()).message
    )
    assert "must return a dict" in evaluate_cell(measures=[lambda fit, truth: 1.0]).message
    assert (
        "must return a denseridge.Fit"
        in evaluate_cell(estimator=FunctionEstimator(lambda d, y: y)).message
    )
    assert evaluate_cell(estimator=FunctionEstimator(fit_least_squares)).message is None
