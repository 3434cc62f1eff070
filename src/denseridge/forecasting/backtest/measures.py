"""Measures that apply only to backtests."""

import math
from typing import cast

from denseridge.contracts import Fit, Truth
from denseridge.core.outputs import Output, declares
from denseridge.forecasting.backtest.linear_terms import TermsFit
from denseridge.forecasting.backtest.window import Window

_FORECAST_OUTPUT = Output(description="The forecast is in the target's units.")


@declares(forecast=_FORECAST_OUTPUT)
def forecast(fit: Fit, truth: Truth) -> dict[str, float]:
    """Return the forecast in the target's units.

    Parameters
    ----------
    fit : Fit
        The estimator's fit.
    truth : Truth
        The training sample and outcome of one origin.
    """
    if isinstance(fit, TermsFit):  # avoids preparing the window's predictors
        prediction = fit.prediction
    else:
        prediction = fit.predict(truth.test_x[None], truth.test_lags[None])[0]
    return {"forecast": truth.facts["base"] + prediction}


@declares(
    train_loss=Output(
        better="lower", description="The training loss is the mean squared residual."
    ),
    test_loss=Output(better="lower", description="The test loss is the squared forecast error."),
    forecast=_FORECAST_OUTPUT,
    actual=Output(description="The actual value is never clipped."),
    n_predictors=Output(description="The number of predictors that the window could use."),
    floor=Output(description="The lowest outcome that keeps the series from turning negative."),
)
def forecast_and_actual(fit: Fit, truth: Truth) -> dict[str, float]:
    """Return `forecast`, `actual`, `n_predictors` and, if the outcome has one, its `floor`.

    Parameters
    ----------
    fit : Fit
        The estimator's fit.
    truth : Truth
        The training sample and outcome of one origin.
    """
    values = forecast(fit, truth)
    values["actual"] = truth.facts["actual"]
    values["n_predictors"] = len(cast(Window, truth.design).used_columns)
    if math.isfinite(floor := truth.facts["floor"]):
        values["floor"] = floor
    return values
