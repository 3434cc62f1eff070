"""Measures that compute the theoretical losses of a fit, for comparison with simulated losses.

They identify ridge and PCR by the estimator's tags, and `SpectralRegressor` by its `shares`. They
return no outputs for any other fit, or for a process that is not a factor model.
"""

import math
from functools import lru_cache

import numpy as np

from denseridge import theory
from denseridge.contracts import Fit, Truth
from denseridge.core.outputs import Output, declares
from denseridge.dgp.factor_process import BURN_IN, FactorPredictors
from denseridge.linalg.arrays import Array
from denseridge.linalg.design import Design

_LIMIT_OUTPUT = Output(description="A limit is the loss as n and p grow in proportion (He 2024).")
_APPROXIMATION_OUTPUT = Output(
    description="An approximation is (2.9) + (2.10) of He (2024), on the sample's own design."
)


@declares(
    degrees_of_freedom=Output(
        description="The degrees of freedom count neither the intercept nor the lags."
    )
)
def degrees_of_freedom(fit: Fit, truth: Truth) -> dict[str, float]:
    """Return Σδ(λ), which excludes the intercept and the lags."""
    if "degrees_of_freedom" in fit.diagnostics:
        return {}
    retained_shares = _get_retained_shares(fit, truth.design)
    return {} if retained_shares is None else {"degrees_of_freedom": float(retained_shares.sum())}


@declares(test_limit=_LIMIT_OUTPUT, train_limit=_LIMIT_OUTPUT)
def limit(fit: Fit, truth: Truth) -> dict[str, float]:
    """Return the limiting losses of ridge or PCR at the fit's penalty, for independent rows."""
    predictors, penalty = truth.facts.get("predictors"), _get_ridge_penalty(fit)
    if penalty is None or not isinstance(predictors, FactorPredictors):
        return {}
    ratio = truth.design.p / truth.design.n
    tau2, sigma2 = truth.facts["tau2"], truth.facts["sigma2"]
    losses = _compute_ridge_limit(penalty, ratio, tau2, sigma2, predictors.variances.tobytes())
    return {"test_limit": losses.test, "train_limit": losses.train}


@declares(test_approximation=_APPROXIMATION_OUTPUT, train_approximation=_APPROXIMATION_OUTPUT)
def approximation(fit: Fit, truth: Truth) -> dict[str, float]:
    """Return (2.9) + (2.10) of He (2024) on this design, for uncorrelated factors of variance 1."""
    design, predictors = truth.design, truth.facts.get("predictors")
    if (
        not isinstance(predictors, FactorPredictors)
        or (retained_shares := _get_retained_shares(fit, design)) is None
    ):
        return {}
    spectrum, projection = design.get_or_compute(
        "approximation", lambda: _decompose_design(design, predictors)
    )
    losses = spectrum.loss(
        lambda _: retained_shares,
        truth.facts["tau2"],
        truth.facts["sigma2"],
        theta=projection @ truth.facts["theta"],
    )
    return {"test_approximation": losses.test, "train_approximation": losses.train}


def _decompose_design(
    design: Design, predictors: FactorPredictors
) -> tuple[theory.SampleSpectrum, Array]:
    """Return the sample spectrum, and the map from θ to the leading components' coefficients."""
    covariance_root = predictors.rotation.apply_to_rows(np.diag(np.sqrt(predictors.variances)))
    factors = predictors.factors.values[BURN_IN : BURN_IN + design.n]
    scores = design.components(design.n).scores[: factors.shape[1]]
    spectrum = theory.SampleSpectrum(design, covariance_root.T @ covariance_root)
    return spectrum, scores @ factors / math.sqrt(design.n)


@lru_cache(maxsize=1024)
def _compute_ridge_limit(
    penalty: float, ratio: float, tau2: float, sigma2: float, eigenvalues: bytes
) -> theory.Losses:
    return theory.ridge_limit(penalty, ratio, tau2, sigma2, np.frombuffer(eigenvalues))


def _get_ridge_penalty(fit: Fit) -> float | None:
    """Return the penalty on the non-factor components: infinite for PCR, and None if unknown."""
    if "ridge" in fit.tags:
        return fit.diagnostics.get("penalty")
    return math.inf if "pcr" in fit.tags and "n_factors" in fit.diagnostics else None


def _get_retained_shares(fit: Fit, design: Design) -> Array | None:
    """Return δ(λ) for each component, or None if the fit is not a known spectral estimator."""
    if (penalty := _get_ridge_penalty(fit)) is None:
        return fit.details.get("shares")
    eigenvalues = design.components(design.n).eigenvalues
    retained_shares = eigenvalues / (eigenvalues + penalty)
    retained_shares[: int(fit.diagnostics.get("n_factors", 0))] = 1.0
    return retained_shares
