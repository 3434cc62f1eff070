"""Ridge tuned by restricted maximum likelihood, as a scikit-learn regressor."""

import copy

from denseridge.contracts import Fit
from denseridge.estimators.solvers import marginal_ridge
from denseridge.estimators.weighted import WeightedRegressor
from denseridge.linalg.arrays import Array
from denseridge.linalg.design import Design


class MarginalRidge(marginal_ridge.MarginalRidge, WeightedRegressor):
    """Ridge regression at the penalty that maximises the restricted likelihood (MLR).

    It minimises the mean squared error + γ‖β‖², with no penalty on the intercept and the
    `unpenalized` columns. The likelihood models the other coefficients as independent normal
    variables with a common variance. It needs one factorisation, no folds and no seed.

    Parameters
    ----------
    unpenalized : list of int or str, optional
        The indices or names of the columns of X that are not penalised, such as lags.
    penalties : array, optional
        The candidates for γ. By default 100 values scaled to the data, followed by a finer search
        around the best one.
    standardize : bool or "auto", default "auto"
        Scale the penalised columns to unit variance first, so that one variance suits all
        coefficients. "auto" does so in `fit`, but not in a study, whose process sets the scales.
        `coef_` is always in the units of X.

    Attributes
    ----------
    coef_ : array of shape (p,)
        One coefficient for each column of X, in its units.
    intercept_ : float
        The prediction at x = 0.
    penalty_ : float
        The final γ.
    penalties_, deviances_ : arrays
        The ascending candidates, and -2 log restricted likelihood at each, up to a constant.

    References
    ----------
    Patterson and Thompson (1971), "Recovery of inter-block information when block sizes are
    unequal", Biometrika 58.

    Examples
    --------
    >>> import numpy as np
    >>> import denseridge as dr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 40))
    >>> y = X.sum(axis=1) + rng.normal(size=100)
    >>> units = np.logspace(-3, 3, 40)
    >>> model = dr.MarginalRidge().fit(X[:80] * units, y[:80])
    >>> model.score(X[80:] * units, y[80:]) > 0.9
    True
    """

    def _solve_for_fit(self, design: Design, y: Array, lags: Array) -> Fit:
        solver = copy.copy(self)
        solver.standardize = bool(self.standardize)  # In `fit`, "auto" means True.
        return solver.solve(design, y, lags)
