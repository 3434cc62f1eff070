"""The spectral regularised estimators (2.3)-(2.6) of He (2024)."""

from typing import Any

import numpy as np
from scipy.linalg import pinvh

from denseridge import validation
from denseridge.contracts import Fit
from denseridge.errors import InputError, make_unknown_name_error
from denseridge.estimators import settings
from denseridge.estimators.problem import Problem
from denseridge.estimators.weighted import WeightedRegressor
from denseridge.linalg.arrays import Array
from denseridge.linalg.design import Design
from denseridge.linalg.shrinkage import FAMILIES, Shrinkage, evaluate_shrinkage, shrinker

# The controls are orthonormal, so an absolute tolerance can identify the combinations of them that
# the smoother reproduces up to rounding error.
_PINV_TOLERANCE = 1e-12


class SpectralRegressor(WeightedRegressor):
    """Least squares that keeps the share δ(λ) of the principal component with eigenvalue λ.

    Ridge and PCR are two such functions δ. The intercept and the `unpenalized` columns are not
    shrunk.

    Parameters
    ----------
    shrinkage : str or callable, default "ridge"
        δ: a function of the descending positive eigenvalues of X'X/n, with values in [0, 1]. Or a
        family that `penalty` tunes: "ridge", "iterated_ridge", "gradient_flow", "soft_threshold" or
        "cutoff". "pcr" keeps only the `n_factors` leading components.
    penalty : float, default 1.0
        A family shrinks the components whose eigenvalues are below approximately this value.
    n_factors : int, default 0
        The number of leading components that are not shrunk.
    unpenalized : list of int or str, optional
        The indices or names of the columns of X that are not penalised, such as lags.
    standardize : bool, default False
        Scale the penalised columns to unit variance first. Enable it unless their units are
        comparable. `coef_` is always in the units of X.

    Attributes
    ----------
    coef_ : array of shape (p,)
        One coefficient for each column of X, in its units.
    intercept_ : float
        The prediction at x = 0.
    eigenvalues_, shares_ : arrays
        λ and δ(λ).
    degrees_of_freedom_ : float
        The sum of the shares.

    References
    ----------
    He (2024), "Ridge regression under dense factor augmented models", Journal of the American
    Statistical Association 119, equations (2.3) to (2.6).

    Examples
    --------
    >>> import numpy as np
    >>> import denseridge as dr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 40))
    >>> y = X.sum(axis=1) + rng.normal(size=100)
    >>> dr.SpectralRegressor(lambda eigenvalues: 0.5).fit(X, y).degrees_of_freedom_
    20.0
    """

    _handles = ("weights",)

    def __init__(
        self,
        shrinkage: str | Shrinkage = "ridge",
        penalty: float = 1.0,
        *,
        n_factors: int = 0,
        unpenalized: Any = None,
        standardize: bool = False,
    ) -> None:
        self.shrinkage = shrinkage
        self.penalty = penalty
        self.n_factors = n_factors
        self.unpenalized = unpenalized
        self.standardize = standardize

    def check(self, n: int, p: int, q: int) -> None:
        validation.check_count("n_factors", self.n_factors)
        settings.check_factor_count(self.n_factors, 0, n, p, q)
        validation.check_boolean("standardize", self.standardize)
        self._get_shrinkage_function()

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        design = design.standardised() if self.standardize else design
        problem, components = Problem(design, y, lags), design.components(design.n)
        retained_shares = evaluate_shrinkage(
            self._get_shrinkage_function(), components.eigenvalues
        ).copy()
        retained_shares[: self.n_factors] = 1.0
        coordinates = components.scores @ problem.y
        if len(problem.controls):
            # With H the smoother, the controls' weights are (Z'(I - H)Z)⁺Z'(I - H)y.
            cross_products = problem.controls @ components.scores.T
            smoothed_products = cross_products * retained_shares
            inverse = pinvh(
                np.eye(len(cross_products)) - smoothed_products @ cross_products.T,
                atol=_PINV_TOLERANCE,
            )
            residual_products = problem.controls @ problem.y - smoothed_products @ coordinates
            coordinates -= inverse @ residual_products @ cross_products
        fit = problem.build_fit((retained_shares * coordinates) @ components.directions)
        fit.diagnostics["degrees_of_freedom"] = float(retained_shares.sum())
        if isinstance(self.shrinkage, str) and self.shrinkage in FAMILIES:
            fit.diagnostics["penalty"] = float(self.penalty)
        fit.details = {"eigenvalues": components.eigenvalues.copy(), "shares": retained_shares}
        return fit

    def _get_shrinkage_function(self) -> Shrinkage:
        if callable(self.shrinkage):
            return self.shrinkage
        valid_names = [*FAMILIES, "pcr"]
        if not isinstance(self.shrinkage, str) or self.shrinkage not in valid_names:
            raise make_unknown_name_error("shrinkage", self.shrinkage, valid_names)
        if self.shrinkage != "pcr":
            return shrinker(self.shrinkage, self.penalty)
        if self.n_factors == 0:
            raise InputError(
                "shrinkage='pcr' needs n_factors, the number of components to keep, to be at "
                "least 1, got 0."
            )
        return np.zeros_like
