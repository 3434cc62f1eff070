"""Plug-ins whose bytes are hashed in the studies beside this file. Do not edit it."""

from dataclasses import dataclass

import numpy as np

import denseridge as dr

SHARE = 0.5


def shrunk(value):
    return SHARE * value


class Mean:
    def solve(self, design, y, lags):
        return dr.Fit(coef=np.zeros(design.p), intercept=shrunk(y.mean()))


@dataclass
class Process:
    n: int
    tau2: float

    def predictors(self, streams):
        x = streams("x").standard_normal((self.n + 1, 12))
        return dr.Predictors(x=x[:-1], test_x=x[-1])

    def response(self, predictors, streams):
        mean = 1.0 * self.tau2 * predictors.x[:, 0]
        y = mean + streams("errors").standard_normal(self.n)
        return dr.Sample(y=y, mean=mean, test_mean=self.tau2 * predictors.test_x[0])


def size(fit, truth):
    return {"size": abs(fit.intercept)}
