"""A minimal user-defined process, and helpers that evaluate trials without running a study."""

from dataclasses import dataclass

import numpy as np

import denseridge as dr
from denseridge.core.trials import Trials
from denseridge.regression.measures.losses import losses
from denseridge.regression.method import RegressionMethod
from denseridge.regression.source import SimulationSource

BETA = np.array([2.0, -1.0, 0.0, 0.0])


@dataclass
class ToyProcess:
    tau2: float = 1.0
    n: int = 20
    response_fields = ("tau2",)

    def predictors(self, streams):
        x = streams("x").standard_normal((self.n + 1, len(BETA)))
        return dr.Predictors(x[:-1], x[-1])

    def response(self, predictors, streams):
        beta = np.sqrt(self.tau2) * BETA
        mean = predictors.x @ beta
        y = mean + streams("errors").standard_normal(self.n)
        return dr.Sample(y, mean, predictors.test_x @ beta, facts={"beta": beta})


class FunctionEstimator:
    """An estimator that wraps a function of (design, y)."""

    def __init__(self, function):
        self.function = function

    def solve(self, design, y, lags):
        return self.function(design, y)


def fit_least_squares(design, y):
    return dr.Fit(np.linalg.lstsq(design.centred, y)[0], y.mean(), center=design.mean)


def create_source(*processes):
    settings = [{"tau2": process.tau2, "n": process.n} for process in processes]
    return SimulationSource.from_settings(processes, settings, seed=0, is_builtin=False)


def evaluate_cells(processes, estimators=None, measures=(losses,), trial_index=0):
    """Return the records of one trial, sorted by cell and then by estimator."""
    methods = [
        RegressionMethod(estimator, measures)
        for estimator in estimators or [FunctionEstimator(fit_least_squares)]
    ]
    trials = Trials(create_source(*processes), [methods] * len(processes))
    records = trials.evaluate_trial(range(len(processes)), range(len(methods)), trial_index)
    return sorted(records, key=lambda record: (record.cell, record.estimator))


def evaluate_cell(process=None, estimator=None, measures=(losses,)):
    (record,) = evaluate_cells([process or ToyProcess()], estimator and [estimator], measures)
    return record
