"""Measures of a fit's coefficients and fitted values.

A measure returns no outputs if `truth.facts` lacks an entry that it needs.
"""

import numpy as np

from denseridge.contracts import Fit, Truth
from denseridge.core.outputs import Output, declares


@declares(
    fitted_variance=Output(description="The fitted variance is that of the fitted training means.")
)
def fitted_variance(fit: Fit, truth: Truth) -> dict[str, float]:
    """Return the sample variance of the fitted values."""
    if fit.coef is None or truth.lags.size:
        return {"fitted_variance": float(fit.predict(truth.design.X, truth.lags).var())}
    deviations = truth.design.centred @ fit.coef  # This is much cheaper than `predict`.
    return {"fitted_variance": float(deviations @ deviations) / len(deviations)}


@declares(
    lag_error=Output(
        better="lower",
        description="The lag error is the distance of the lags' coefficients from the true ones.",
    )
)
def lag_error(fit: Fit, truth: Truth) -> dict[str, float]:
    """Return ‖φ̂ - φ‖, the error of the lags' coefficients."""
    if fit.lag_coef is None or "phi" not in truth.facts:
        return {}
    return {"lag_error": float(np.linalg.norm(fit.lag_coef - truth.facts["phi"]))}


@declares(
    coefficient_loss=Output(
        better="lower", description="The coefficient loss is approximation (2.8) of He (2024)."
    )
)
def coefficient_loss(fit: Fit, truth: Truth) -> dict[str, float]:
    """Return ‖θ - Λ'β̂‖² + ‖β - Γ'β̂‖²_Σ, the approximation (2.8) of He (2024).

    For uncorrelated factors of variance 1, it equals the test loss at an independent new row,
    excluding the errors of the intercept and the lags. It does not assume normality.
    """
    if fit.coef is None or not {"predictors", "theta", "beta"} <= truth.facts.keys():
        return {}
    predictors = truth.facts["predictors"]
    common_error = fit.coef @ predictors.loadings - truth.facts["theta"]
    idiosyncratic_error = (
        predictors.rotation.apply_to_rows(fit.coef[None], transpose=True)[0] - truth.facts["beta"]
    )
    loss = common_error @ common_error + idiosyncratic_error**2 @ predictors.variances
    return {"coefficient_loss": loss}
