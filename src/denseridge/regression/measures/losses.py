"""The measures that a config can name without a module: (fit, truth) -> named outputs.

A measure omits the outputs for which the fit or the process does not provide the inputs.
"""

import math
from typing import Any

import numpy as np

from denseridge.contracts import Fit, Streams, Truth
from denseridge.core.outputs import Estimate, Output, declares
from denseridge.linalg.affine import evaluate_centred_fit
from denseridge.linalg.arrays import Array

# With this many rows, the sampling error of a risk is about a tenth of it in each replication.
TEST_SET_ROWS = 200
# Slopes derived from `predict` have rounding errors of about 1e-16 times the response.
_SELECTION_TOLERANCE = 1e-11


@declares(
    train_loss=Output(
        better="lower",
        description="The training loss is the mean squared distance of the fitted values from the "
        "true means.",
    ),
    test_loss=Output(
        better="lower",
        description="The test loss is the squared distance of the prediction from the true mean, "
        "without the noise, at the test point or averaged over the test set.",
    ),
    test_bias=Output(nominal=0.0),
    test_variance=Output(better="lower"),
    test_risk=Output(
        better="lower",
        description="The test risk is the expected test loss of a fit: exact for an affine fit at "
        "a normal test point, and otherwise the mean over a test set.",
    ),
)
def losses(fit: Fit, truth: Truth) -> dict[str, float]:
    """Return the training and test loss, and the test risk if the process supports it.

    Parameters
    ----------
    fit : Fit
        The estimator's result.
    truth : Truth
        The sample.

    Returns
    -------
    dict
        `train_loss` and `test_loss`. With a test set or a `law` also `test_risk`, and for an
        affine fit under a `law` the two moments of its error, `test_bias` and `test_variance`.
    """
    if truth.test_x.ndim == 2:
        test_loss = _compute_mean_loss(fit, truth.test_x, truth.test_lags, truth.test_mean)
        train_loss = _compute_training_loss(fit, truth)
        return _validate_losses(train_loss, test_loss) | {"test_risk": test_loss}
    train_loss, prediction = _compute_loss_and_prediction(fit, truth)
    error = float(truth.test_mean) - prediction
    outputs, law = _validate_losses(train_loss, error * error), truth.law
    if law is None:
        return outputs
    if fit.coef is not None:
        expected_prediction = prediction + float((law.expected_x - truth.test_x).dot(fit.coef))
        outputs["test_bias"] = bias = law.expected_mean - expected_prediction
        outputs["test_variance"] = variance = law.variance(fit.coef)
        outputs["test_risk"] = bias * bias + variance
    elif hasattr(law, "test_set"):
        x, mean = law.test_set(Streams(truth.design.seed, 0)("test set"), TEST_SET_ROWS)
        outputs["test_risk"] = _compute_mean_loss(
            fit, x, np.tile(truth.test_lags, (len(x), 1)), mean
        )
    return outputs


def _compute_training_loss(fit: Fit, truth: Truth) -> float:
    residual = truth.mean - fit.fitted(truth.design, truth.lags)
    return float(residual.dot(residual)) / len(residual)


def _compute_loss_and_prediction(fit: Fit, truth: Truth) -> tuple[float, float]:
    """Return the training loss, and the prediction at the single test point."""
    design, fit_arrays = truth.design, (fit.coef, fit.lag_coef, fit.lag_center)
    # Fast path: one kernel call evaluates an affine float64 fit centred on the design's mean.
    if type(fit) is Fit and fit.predictor is None and fit.center is not None:
        shapes = [x.shape for x in fit_arrays if type(x) is np.ndarray and x.dtype == np.float64]
        has_expected_shapes = shapes == [(design.p,), *2 * [truth.lags.shape[1:]]]
        if has_expected_shapes and fit.center is design.mean and isinstance(fit.intercept, float):
            sample_arrays = truth.mean, design.centred, truth.lags, truth.test_x, truth.test_lags
            return evaluate_centred_fit(*sample_arrays, fit.center, *fit_arrays, fit.intercept)
    prediction = fit.predict(truth.test_x[None], truth.test_lags[None]).item()
    return _compute_training_loss(fit, truth), prediction


def _compute_mean_loss(fit: Fit, x: Array, lags: Array, mean: float | Array) -> float:
    return float(np.mean((mean - fit.predict(x, lags)) ** 2))


def _validate_losses(train_loss: float, test_loss: float) -> dict[str, float]:
    if not math.isfinite(train_loss + test_loss):
        raise ValueError("The predictions are NaN or infinite.")
    return {"train_loss": train_loss, "test_loss": test_loss}


@declares(optimal_penalty=Output(description="The optimal penalty is γ* = (p/n)σ²/τ²."))
def optimal_penalty(fit: Fit, truth: Truth) -> dict[str, float]:
    """Return γ* = (p/n)σ²/τ² of He (2024), if the process provides both variances.

    Parameters
    ----------
    fit : Fit
        Not used.
    truth : Truth
        The sample, with the facts `tau2` and `sigma2`.
    """
    if "tau2" not in truth.facts or "sigma2" not in truth.facts:
        return {}
    tau2 = truth.facts["tau2"]
    scaled_sigma2 = truth.facts["sigma2"] * truth.design.p / truth.design.n
    return {"optimal_penalty": scaled_sigma2 / tau2 if tau2 else math.inf}


def coefficients(fit: Fit, truth: Truth) -> dict[str, Any]:
    """Return an affine fit's coefficients, as the vector `coef`.

    Parameters
    ----------
    fit : Fit
        The estimator's result.
    truth : Truth
        The sample. Its fact `coef`, if it has one, contains the true coefficients.
    """
    if fit.coef is None:
        return {}
    return {"coef": Estimate(fit.coef) if "coef" in truth.facts else fit.coef}


@declares(
    true_positive_rate=Output(
        statistic="mean",
        better="higher",
        description="The true positive rate is the share of relevant predictors selected.",
    ),
    false_positive_rate=Output(
        statistic="mean",
        better="lower",
        description="The false positive rate is the share of irrelevant predictors selected.",
    ),
    false_discovery_rate=Output(
        statistic="mean",
        better="lower",
        description="The false discovery rate is the share of selected predictors that are "
        "irrelevant, and zero if none is selected.",
    ),
    exact_selection=Output(statistic="mean", better="higher"),
)
def selection_rates(fit: Fit, truth: Truth) -> dict[str, Any]:
    """Compare the support of an affine fit's coefficients with the true support.

    Parameters
    ----------
    fit : Fit
        The estimator's result. The factor-adjusted LASSO selects among the idiosyncratic parts.
    truth : Truth
        The sample. The relevant predictors are the nonzero entries of the first of its facts
        `support`, `coef` and `beta`, a vector with an entry for each predictor.

    Returns
    -------
    dict
        `n_nonzero`, and with such a fact `true_positive_rate`, `false_positive_rate`,
        `false_discovery_rate` and `exact_selection`. The true or false positive rate is omitted
        if its denominator is zero.
    """
    if fit.coef is None:
        return {}
    if "lasso" in fit.tags and "scaled_coef" in fit.details:
        is_selected = fit.details["scaled_coef"] != 0
    else:
        effects = np.abs(fit.coef) * np.sqrt(truth.design.variances)
        is_selected = effects > _SELECTION_TOLERANCE * np.abs(truth.y).max()
    outputs: dict[str, Any] = {"n_nonzero": int(is_selected.sum())}
    fact_name = next((name for name in ("support", "coef", "beta") if name in truth.facts), "")
    if truth.facts.get(fact_name) is None:
        return outputs
    is_relevant = np.asarray(truth.facts[fact_name]) != 0
    if is_relevant.shape != is_selected.shape:
        raise ValueError(
            f"facts['{fact_name}'] must have one entry for each of the {len(is_selected)} "
            f"predictors, got shape {is_relevant.shape}."
        )
    if is_relevant.any():
        outputs["true_positive_rate"] = is_selected[is_relevant].mean()
    if not is_relevant.all():
        outputs["false_positive_rate"] = is_selected[~is_relevant].mean()
    outputs["false_discovery_rate"] = (is_selected & ~is_relevant).sum() / max(is_selected.sum(), 1)
    outputs["exact_selection"] = np.array_equal(is_selected, is_relevant)
    return outputs
