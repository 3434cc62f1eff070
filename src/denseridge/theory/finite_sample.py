"""The stochastic approximation (2.9)-(2.11) of He (2024), for a fixed design."""

from typing import Any

import numpy as np

from denseridge import validation
from denseridge.errors import InputError
from denseridge.linalg.design import Design
from denseridge.linalg.shrinkage import Shrinkage, evaluate_shrinkage
from denseridge.theory import arguments
from denseridge.theory.losses import Losses, compute_component_loss


def degrees_of_freedom(eigenvalues: Any, shrinkage: Any) -> Any:
    """Return Σδ(λ) over the positive eigenvalues. The intercept is not counted.

    Parameters
    ----------
    eigenvalues : array
        The eigenvalues of X'X/n, in any order.
    shrinkage : callable, float or array
        The shrinkage function δ, or one or more ridge penalties.

    Examples
    --------
    >>> float(degrees_of_freedom([3, 1, 0], 1.0))
    1.25
    """
    values = arguments.validate_eigenvalues(eigenvalues)
    values = values[values > 0]
    if callable(shrinkage):
        return float(evaluate_shrinkage(shrinkage, values).sum())
    return (values / (values + arguments.validate_penalty_array(shrinkage)[..., None])).sum(axis=-1)


class SampleSpectrum:
    """The spectrum of one design, which gives the losses (2.9)-(2.11) of He (2024).

    Parameters
    ----------
    X : array of shape (n, p)
        The predictors.
    covariance : array of shape (p, p), optional
        ΓΣΓ', the covariance of a new row's idiosyncratic part. By default it is I.

    Attributes
    ----------
    eigenvalues : array
        The positive eigenvalues of X'X/n, largest first.
    ratio : float
        p/n.

    Examples
    --------
    >>> spectrum = SampleSpectrum(np.random.default_rng(0).normal(size=(200, 200)))
    >>> round(spectrum.loss(lambda x: x / (x + 1), tau2=1).test, 1)
    0.6
    """

    def __init__(self, X: Any, covariance: Any = None) -> None:
        design = (
            X
            if isinstance(X, Design)
            else Design(validation.validate_finite_array("X", X, None, None))
        )
        if design.n < 2 or design.p < 1:
            raise InputError(
                f"X must have at least 2 rows and 1 column, got shape {design.X.shape}."
            )
        components = design.components(design.n)
        self.eigenvalues = components.eigenvalues.copy()
        self.ratio = design.p / design.n
        self._p = design.p
        if covariance is None:
            weights, covariance_trace = np.ones(len(self.eigenvalues)), float(design.p)
        else:
            covariance = validation.validate_finite_array(
                "covariance", covariance, design.p, design.p
            )
            axes = components.directions * np.sqrt(design.n * self.eigenvalues)[:, None]
            weights = np.sum(axes @ covariance * axes, axis=1)
            covariance_trace = np.trace(covariance)
        # The jumps of F̃_p at the positive eigenvalues, and its mass at zero.
        self._jumps = weights / design.p
        self._atom = max(covariance_trace - weights.sum(), 0.0) / design.p

    def loss(
        self,
        shrinkage: Shrinkage,
        tau2: float,
        sigma2: float = 1.0,
        *,
        theta: Any = (),
        factor_covariance: Any = None,
    ) -> Losses:
        """Return the `Losses` (2.11) or, if `theta` is given, the sum of (2.9) and (2.10).

        Parameters
        ----------
        shrinkage : callable
            The shrinkage function δ, which takes the array of eigenvalues.
        tau2 : float
            The signal τ² = E‖β‖².
        sigma2 : float, default 1.0
            The error variance.
        theta : array, default ()
            The factors' coefficients, strongest factor first and scaled to F'F/n = I.
        factor_covariance : array, optional
            The covariance of a new row's factors. By default it is I.
        """
        tau2 = validation.validate_non_negative("tau2", tau2)
        scaled_variance = self.ratio * validation.validate_non_negative("sigma2", sigma2)
        theta = validation.validate_finite_array("theta", theta, None)
        if (r := len(theta)) > len(self.eigenvalues):
            raise InputError(
                f"theta has {r} entries, more than the rank {len(self.eigenvalues)} of X."
            )
        shrinkage_factors = evaluate_shrinkage(shrinkage, self.eigenvalues)
        factor_bias = weighted_bias = (1 - shrinkage_factors[:r]) * theta
        if factor_covariance is not None:
            weighted_bias = (
                validation.validate_finite_array("factor_covariance", factor_covariance, r, r)
                @ factor_bias
            )
        bulk_eigenvalues = self.eigenvalues[r:]
        losses = compute_component_loss(
            bulk_eigenvalues, shrinkage_factors[r:], tau2, scaled_variance
        )
        return Losses(
            test=float(factor_bias @ weighted_bias + losses @ self._jumps[r:] + tau2 * self._atom),
            # In the sample, an idiosyncratic component's variance is its eigenvalue.
            train=float(factor_bias @ factor_bias + losses @ bulk_eigenvalues / self._p),
        )
