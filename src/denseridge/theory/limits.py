"""The limiting losses of any spectral estimator, when Σ is a multiple of the identity."""

import math

import numpy as np

from denseridge import validation
from denseridge.linalg.shrinkage import Shrinkage, evaluate_shrinkage
from denseridge.theory.losses import Losses, compute_component_loss
from denseridge.theory.marchenko_pastur import MarchenkoPastur


def spectral_limit(
    shrinkage: Shrinkage, ratio: float, tau2: float, sigma2: float = 1.0, variance: float = 1.0
) -> Losses:
    """Return the limiting `Losses` of a spectral estimator.

    These are (2.12) of He (2024) and its analogue for the training loss. The factors are assumed
    not to be shrunk.

    Parameters
    ----------
    shrinkage : callable
        The function δ, which maps a component's eigenvalue to its shrinkage factor.
    ratio : float
        p/n.
    tau2 : float
        The signal τ² = E‖β‖².
    sigma2 : float, default 1.0
        The error variance.
    variance : float, default 1.0
        Σ is this multiple of the identity.

    Examples
    --------
    >>> round(spectral_limit(lambda x: x / (x + 1), ratio=1, tau2=1).test, 3)
    0.618
    """
    distribution = MarchenkoPastur(ratio, variance)
    tau2 = validation.validate_non_negative("tau2", tau2)
    scaled_variance = ratio * validation.validate_non_negative("sigma2", sigma2)

    def compute_shrinkage_factor(x: float) -> float:
        return float(evaluate_shrinkage(shrinkage, np.array([x]))[0])

    def compute_loss(x: float) -> float:
        return compute_component_loss(x, compute_shrinkage_factor(x), tau2, scaled_variance)

    train_loss = distribution.integrate(lambda x: x * compute_loss(x))
    # At p = n the spectrum reaches zero, where a retained component has unbounded variance.
    if ratio == 1 and scaled_variance and compute_shrinkage_factor(1e-150) > 1e-30:
        return Losses(math.inf, train_loss)
    return Losses(
        variance * (distribution.integrate(compute_loss) + tau2 * distribution.atom), train_loss
    )
