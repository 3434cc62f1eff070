"""Exact measures of a fit's prediction error and interval, under the Gaussian linear process."""

import math

import numpy as np
from scipy.special import ndtr

from denseridge.contracts import Fit, Truth
from denseridge.core.outputs import Output, declares
from denseridge.dgp.linear_process import LinearTestPoint
from denseridge.errors import InputError
from denseridge.estimators.blocks.base import compute_normal_quantile
from denseridge.estimators.blocks.candidates import Family
from denseridge.estimators.blocks.selector import SelectedFit
from denseridge.estimators.blocks.shrinkage import NestedFits
from denseridge.linalg.arrays import Array

DEFAULT_LEVEL = 0.95


@declares(
    true_risk=Output(
        better="lower",
        description="The true risk is the mean squared error for a new response, noise included.",
    ),
    log_risk_ratio=Output(nominal=0.0),
    coverage=Output(nominal=DEFAULT_LEVEL),
    interval_length=Output(),  # Shorter is better only at equal coverage.
    total_variation=Output(better="lower"),
    risk_over_best=Output(better="lower"),
    length_over_oracle=Output(nominal=1.0),
)
def prediction_error(fit: Fit, truth: Truth, level: float = DEFAULT_LEVEL) -> dict[str, float]:
    """Return an affine fit's true risk ρ², and measures of its risk estimate ρ̂² and interval.

    For a selected fit, also compare it with the best candidate. If the fit has no `risk`
    diagnostic, ρ̂² is its minimum cross-validation error, if it has one.
    """
    law = truth.law
    if not isinstance(law, LinearTestPoint):
        raise InputError(
            "prediction_error needs the Gaussian linear process: dgp=linear. A subclass of the "
            "process or of its correlation must set has_exact_law = True."
        )
    if fit.coef is None:
        return {}
    bias = -fit.predict(law.expected_x[None])[0]
    variance = law.noise_variance + law.variance(fit.coef)
    true_risk = bias**2 + variance
    outputs = {"true_risk": true_risk}
    risk_estimate = fit.diagnostics.get("risk")
    if risk_estimate is None and "cv_errors" in fit.details:
        risk_estimate = float(np.min(fit.details["cv_errors"]))
    if risk_estimate is None:
        return outputs
    half_width = compute_normal_quantile(level) * math.sqrt(risk_estimate)
    error_std = math.sqrt(variance)
    outputs |= {
        "log_risk_ratio": math.log(risk_estimate / true_risk),
        "coverage": float(
            ndtr((half_width - bias) / error_std) - ndtr((-half_width - bias) / error_std)
        ),
        "interval_length": 2 * half_width,
        "total_variation": compute_total_variation(
            bias / math.sqrt(risk_estimate), variance / risk_estimate
        ),
    }
    if isinstance(fit, SelectedFit) and len(fit.details["risks"]) > 1:
        min_true_risk = min(
            compute_true_risks(family, fits, law).min() for family, fits in fit.iter_nested_fits()
        )
        outputs |= {
            "risk_over_best": true_risk / min_true_risk,
            "length_over_oracle": math.sqrt(risk_estimate / min_true_risk),
        }
    return outputs


def compute_true_risks(family: Family, fits: NestedFits, law: LinearTestPoint) -> Array:
    """Return each candidate's ρ², computed from its weights on the nested least-squares fits."""
    cache_key = fits.qr.intercept, family.columns.tobytes()
    if cache_key not in law.measure_cache:
        law.measure_cache.clear()
        law.measure_cache[cache_key] = _compute_error_products(fits, law)
    error_products = law.measure_cache[cache_key]
    weights = np.diff(
        fits.compute_shrinkage_factors(family.sizes).T, axis=0, prepend=0.0, append=1.0
    )
    block_ends = np.pad(family.sizes.T, [(1, 0), (0, 0)]).cumsum(axis=0)
    risks = np.zeros(len(family.sizes))
    for j, k in zip(*np.triu_indices(len(block_ends)), strict=True):
        risks += (
            (1 + (j != k)) * weights[j] * weights[k] * error_products[block_ends[j], block_ends[k]]
        )
    return risks


def _compute_error_products(fits: NestedFits, law: LinearTestPoint) -> Array:
    """Return the expected products of the prediction errors of each pair of nested fits."""
    qr = fits.qr
    coefs = np.zeros((len(law.theta), qr.size + 1))
    coefs[qr.columns, 1:] = qr.compute_coefficients(np.diag(fits.coordinates)).cumsum(axis=1)
    return law.compute_error_products(
        coefs, fits.y_mean - (qr.origin + qr.offset) @ coefs[qr.columns]
    )


def compute_total_variation(mean: float, variance: float) -> float:
    """Return the total variation distance between N(0, 1) and N(mean, variance)."""
    if variance == 1:
        return float(2 * ndtr(abs(mean) / 2) - 1)
    # The densities cross at the roots of a·x² + 2·mean·x − c, computed without cancellation.
    a, c = variance - 1, mean**2 + variance * math.log(variance)
    root_term = -(mean + math.copysign(math.sqrt(mean**2 + a * c), mean))
    crossings = np.array([root_term / a, -c / root_term])
    cdf_differences = ndtr(crossings) - ndtr((crossings - mean) / math.sqrt(variance))
    return float(abs(cdf_differences[0] - cdf_differences[1]))
