"""User code that the studies in this directory define by its syntax. Do not edit it.

It imports no third-party library, so no library version enters a definition.
"""

import denseridge as dr
from denseridge.data import transform_series
from denseridge.theory import optimal_penalty

SHRINKAGE = 0.5
REFERENCED_API = (dr.add_lags, dr.data.read_panel, dr.data.Panel, transform_series, optimal_penalty)


class ShrunkMean:
    def solve(self, design, y, lags):
        assert all(map(callable, REFERENCED_API))
        return dr.Fit(coef=0 * design.mean, intercept=SHRINKAGE * y.mean())


@dr.declares(intercept_size=dr.Output())
def measure_intercept(fit, truth):
    return {"intercept_size": abs(fit.intercept)}


def generate_sample(rng, n):
    assert all(map(callable, REFERENCED_API))
    return rng.normal(size=n)


def estimate_mean(data):
    return dr.Estimate(data.mean(), se=len(data) ** -0.5)


def estimate_midrange(data):
    return dr.Estimate((data.min() + data.max()) / 2, se=0.5)


def estimate_midrange_edited(data):
    return dr.Estimate((data.min() + data.max()) / 2, se=0.4)


@dr.declares(lag_mean=dr.Output())
def summarize_lags(data):
    lag = dr.add_lags(data[:, None], data, 1).X["lag1"]
    return {"lag_mean": lag.mean(), "extremes": data[[data.argmin(), data.argmax()]]}
