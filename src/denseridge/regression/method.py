"""Regression as a method of the trial loop: `solve`, and then the measures."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from denseridge.contracts import Estimator, Fit, Measure, Streams, Truth
from denseridge.core import trials
from denseridge.core.outputs import Estimate, Output, get_declared_outputs
from denseridge.core.records import Record
from denseridge.regression.isolation import (
    make_read_only,
    make_shallow_copy,
    seed_global_generators,
)


@dataclass(frozen=True)
class RegressionMethod:
    """A method of the trial loop that fits `estimator` and records the outputs of `measures`."""

    estimator: Estimator
    measures: Sequence[Measure]
    # Whether the estimator and the measures are all built in, so that `solve` needs no isolation.
    is_builtin: bool = False

    @property
    def stage_prefixes(self) -> list[str]:
        """The prefix of failure messages for each stage: `solve`, and then each measure."""
        return [
            "",
            *(f"In the measure {_get_measure_name(measure)}: " for measure in self.measures),
        ]

    @property
    def outputs(self) -> dict[str, Output]:
        """The outputs that the estimator and the measures declare."""
        outputs = get_declared_outputs(self.estimator)
        for measure in self.measures:
            outputs |= _get_measure_outputs(measure)
        return outputs

    def __call__(self, truth: Truth, record: Record) -> None:
        if self.is_builtin:
            fit = self.estimator.solve(truth.design, truth.y, truth.lags)
        else:
            fit = self._run_isolated_solve(truth)
        fit.tags = self.tags
        record.result = fit
        for name, value in fit.diagnostics.items():
            record.add_output(str(name), value)
        for name, value in fit.estimates.items():
            estimate = value if isinstance(value, Estimate) else Estimate(value)
            record.add_output(name, estimate, truth.facts.get(name))
        for measure, is_builtin in self._measure_builtin_pairs:
            trials.worker_state[trials.STAGE] += 1
            values = (
                measure(fit, truth) if is_builtin else _run_isolated_measure(measure, fit, truth)
            )
            for name, value in values.items():
                if not isinstance(value, float):
                    true_value = truth.facts.get(name) if isinstance(value, Estimate) else None
                    record.add_output(name, value, true_value)
                elif value == value:  # False only for NaN.
                    record.add_output(name, value)
                else:
                    raise ValueError(f"{name} is NaN.")

    @cached_property
    def tags(self) -> tuple[str, ...]:
        tags = getattr(self.estimator, "tags", ())
        return (tags,) if isinstance(tags, str) else tuple(tags or ())

    @cached_property
    def _measure_builtin_pairs(self) -> list[tuple[Measure, bool]]:
        return [
            (measure, _is_builtin(getattr(measure, "func", measure))) for measure in self.measures
        ]

    @cached_property
    def _accepts_extras(self) -> bool:
        return "extras" in inspect.signature(self.estimator.solve).parameters

    def _run_isolated_solve(self, truth: Truth) -> Fit:
        seed_global_generators(truth.design.seed)
        design = truth.design.with_cache_owner(id(self.estimator))
        extra_kwargs = {"extras": make_read_only(truth.extras)} if self._accepts_extras else {}
        fit = self.estimator.solve(design, truth.y, truth.lags, **extra_kwargs)
        if not isinstance(fit, Fit):
            raise TypeError(f"solve must return a denseridge.Fit, got {type(fit).__name__}.")
        return _validate_fit(fit, design.p, truth.lags.shape[1])


def _run_isolated_measure(measure: Measure, fit: Fit, truth: Truth) -> Any:
    # Seed by the measure's name, so that its draws do not depend on the order of the measures.
    seed_global_generators(Streams(truth.design.seed, 0).integer(_get_measure_name(measure)))
    memo: dict[int, Any] = {}
    isolated_truth = make_read_only(truth, memo)
    isolated_truth.design = truth.design.with_cache_owner(id(measure))
    values = measure(make_read_only(fit, memo), isolated_truth)
    if not hasattr(values, "items"):
        raise TypeError(f"A measure must return a dict of named outputs, got {values!r:.60}.")
    return values


def _validate_fit(fit: Fit, p: int, q: int) -> Fit:
    """Return a copy of `fit` with float arrays of validated shapes, to prevent broadcasting."""
    fit = make_shallow_copy(fit)
    if not isinstance(fit.intercept, float) and np.size(fit.intercept) != 1:
        raise ValueError(f"Fit.intercept must be a scalar, got shape {np.shape(fit.intercept)}.")
    fit.intercept = np.asarray(fit.intercept, dtype=np.float64).item()
    for name, expected_size in {"coef": p, "center": p, "lag_coef": q, "lag_center": q}.items():
        if (raw_value := getattr(fit, name)) is None:
            continue
        array = np.asarray(raw_value, dtype=np.float64)
        if array is raw_value and array.shape == (expected_size,):
            continue
        is_scalar_center = name.endswith("center") and array.ndim == 0
        is_unused = name.startswith("lag") and array.size == 0
        if array.shape != (expected_size,) and not (is_scalar_center or is_unused):
            raise ValueError(
                f"Fit.{name} must be a vector of {expected_size} numbers, got shape {array.shape}."
            )
        setattr(fit, name, array)
    return fit


def _get_measure_outputs(measure: Measure) -> dict[str, Output]:
    """Return the outputs that `measure` declares.

    A nominal value equal to the default of its `level` parameter is replaced by the configured
    `level`.
    """
    outputs, function = get_declared_outputs(measure), getattr(measure, "func", measure)
    level = getattr(measure, "keywords", {}).get("level")
    if level is None or (parameter := inspect.signature(function).parameters.get("level")) is None:
        return outputs
    return {
        name: replace(output, nominal=level)
        if output.nominal is not None and output.nominal == parameter.default
        else output
        for name, output in outputs.items()
    }


def _get_measure_name(measure: Measure) -> str:
    function = getattr(measure, "func", measure)
    return getattr(function, "__name__", type(function).__name__)


def _is_builtin(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("denseridge.")
