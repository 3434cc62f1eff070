"""The limiting losses of ridge for any spectrum of Σ, from Silverstein's (1995) fixed point.

For a penalty γ, the sample behaves as the population would under a larger penalty κ, which solves
κ(1 - c·E[t/(t + κ)]) = γ over Σ's eigenvalues t. Dobriban and Wager (2018) write 1/κ as v(-γ).
"""

import math
from typing import Any

import numpy as np

from denseridge import validation
from denseridge.linalg.arrays import Array
from denseridge.theory import arguments
from denseridge.theory.losses import Losses

_MIN_PENALTY = 1e-150


def ridge_limit(
    penalty: Any, ratio: float, tau2: float, sigma2: float = 1.0, eigenvalues: Any = None
) -> Losses:
    """Return the `Losses` of ridge as n and p grow in proportion (Dobriban and Wager 2018).

    Parameters
    ----------
    penalty : float or array
        The penalty γ. Zero gives minimum-norm least squares. Infinity gives PCR, since the
        factors are not shrunk in the limit.
    ratio : float
        p/n.
    tau2 : float
        The signal τ² = E‖β‖².
    sigma2 : float, default 1.0
        The error variance.
    eigenvalues : array, optional
        The eigenvalues of Σ, equally weighted. By default Σ = I.

    Examples
    --------
    >>> limit = ridge_limit(1.0, ratio=1, tau2=1)
    >>> round(limit.test, 3), round(limit.train, 3)
    (0.618, 0.382)
    """
    penalties = arguments.validate_penalty_array(penalty)
    ratio = validation.validate_positive("ratio", ratio)
    tau2 = validation.validate_non_negative("tau2", tau2)
    sigma2 = validation.validate_non_negative("sigma2", sigma2)
    spectrum = np.ones(1) if eigenvalues is None else arguments.validate_eigenvalues(eigenvalues)
    # Directions of zero variance are dropped, with their fraction of p and of τ².
    positive_eigenvalues = spectrum[spectrum > 0]
    positive_fraction = len(positive_eigenvalues) / len(spectrum)
    scale = float(positive_eigenvalues.mean())
    ratio, scaled_tau2 = ratio * positive_fraction, tau2 * positive_fraction * scale
    loss_pairs = [
        _compute_limit_losses(
            float(gamma) / scale, ratio, scaled_tau2, sigma2, positive_eigenvalues / scale
        )
        for gamma in penalties.flat
    ]
    if penalties.ndim == 0:
        return Losses(*map(float, loss_pairs[0]))
    return Losses(*np.reshape(np.transpose(loss_pairs), (2, *penalties.shape)))


def _compute_limit_losses(
    penalty: float, c: float, tau2: float, sigma2: float, t: Array
) -> tuple[float, float]:
    """Return the testing and training loss, for c = p/n and positive eigenvalues t of mean 1."""
    if penalty > 1 / _MIN_PENALTY:
        return tau2, tau2
    if penalty == 0 and c == 1:
        return math.inf if sigma2 else 0.0, sigma2
    penalty = max(penalty, _MIN_PENALTY)
    kappa = _solve_effective_penalty(penalty, c, t)
    shrinkage_factors, bias_factors = t / (t + kappa), kappa / (t + kappa)
    mean_square = np.mean(shrinkage_factors**2)
    mean_product = np.mean(shrinkage_factors * bias_factors)
    # This equals 1 - c·mean_square, but avoids its cancellation.
    denominator = penalty / kappa + c * mean_product
    test_loss = (tau2 * kappa * mean_product + sigma2 * c * mean_square) / denominator
    train_bias = tau2 * penalty * (penalty / kappa) * mean_product / denominator
    return test_loss, train_bias + sigma2 * c * (mean_square + c * mean_product**2 / denominator)


def _solve_effective_penalty(penalty: float, c: float, t: Array) -> float:
    """Return the κ that solves the fixed-point equation at `penalty`."""
    from scipy.optimize import brentq

    def compute_residual(log_kappa: float) -> float:
        kappa = math.exp(log_kappa)
        mean_bias_factor = np.mean(kappa / (t + kappa))
        # The two expressions are equal. Use the one without cancellation.
        residual_df_fraction = (
            1 - c + c * mean_bias_factor
            if mean_bias_factor < 0.5
            else 1 - c * np.mean(t / (t + kappa))
        )
        return float(residual_df_fraction - penalty / kappa)

    return math.exp(
        brentq(compute_residual, math.log(penalty / 2), math.log(2 * (penalty + c)), xtol=1e-14)
    )
