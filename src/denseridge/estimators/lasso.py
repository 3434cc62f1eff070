"""The factor-adjusted LASSO, as a scikit-learn regressor."""

from denseridge.estimators.solvers import lasso
from denseridge.estimators.weighted import WeightedRegressor


class FactorAdjustedLasso(lasso.FactorAdjustedLasso, WeightedRegressor):
    """The LASSO on each column's residual from the leading principal components (KS2011).

    These idiosyncratic parts are scaled to unit variance. It minimises half the mean squared error
    + λ‖b‖₁, with the intercept, the `unpenalized` columns and the components unpenalised. With
    `n_factors=0` it is the plain LASSO on standardised columns.

    Parameters
    ----------
    n_factors : int, optional
        The number of leading principal components, which may be 0. By default Bai and Ng's (2002)
        IC_p2 selects it, up to `max_factors` and half the rank.
    unpenalized : list of int or str, optional
        The indices or names of the columns of X that are not penalised, such as lags.
    cv : int, splitter, list of splits or None, default 5
        A number of shuffled folds, or any scikit-learn splitter. None means 5. Use `BlockedFolds`
        for forecasts more than one period ahead.
    penalties : array, optional
        The candidates for λ. By default 100 values, from the smallest λ that selects no column down
        to a thousandth of it.
    max_factors : int, default 10
        An upper bound on the number of factors.
    standardize : bool, default False
        Scale the columns to unit variance before the components are taken.
    random_state : int, RandomState or None, default 0
        Seeds the folds as in `KFold(cv, shuffle=True)`. A study uses its shared folds instead.

    Attributes
    ----------
    coef_ : array of shape (p,)
        One coefficient for each column of X, in its units.
    intercept_ : float
        The prediction at x = 0.
    penalty_ : float
        The λ with the lowest validation error.
    penalties_, cv_errors_ : arrays
        The ascending candidates, and the mean squared validation error of each.
    n_factors_ : int
        The number of components used.
    scaled_coef_ : array
        The sparse coefficients b of the scaled idiosyncratic parts.
    n_selected_ : int
        The number of nonzero entries of `scaled_coef_`.

    References
    ----------
    Kneip and Sarda (2011), "Factor models and variable selection in high-dimensional regression
    analysis", Annals of Statistics 39.

    Examples
    --------
    >>> import numpy as np
    >>> import denseridge as dr
    >>> rng = np.random.default_rng(0)
    >>> factors = rng.normal(size=(100, 2))
    >>> X = factors @ rng.normal(size=(2, 40)) + rng.normal(size=(100, 40))
    >>> y = 3 * X[:, 7] + rng.normal(size=100)
    >>> int(dr.FactorAdjustedLasso().fit(X, y).scaled_coef_.argmax())
    7
    """
