"""Least squares on the lags and leading principal components, as scikit-learn regressors."""

from typing import Any

from denseridge.estimators.solvers import least_squares
from denseridge.estimators.weighted import WeightedRegressor


class _UnsupervisedSelectionRegressor(WeightedRegressor):
    """A regressor that selects columns without using y, so scikit-learn must allow a poor score."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags


class AR(least_squares.AR, _UnsupervisedSelectionRegressor):
    """Least squares on the `unpenalized` columns alone, such as lags of the response.

    The other columns are ignored, which makes it the benchmark for the estimators that use them.

    Parameters
    ----------
    unpenalized : list of int or str, optional
        The indices or names of the columns of X that are not penalised, such as lags.

    Attributes
    ----------
    coef_ : array of shape (p,)
        One coefficient for each column of X, in its units.
    intercept_ : float
        The prediction at x = 0.

    References
    ----------
    He (2024), "Ridge regression under dense factor augmented models", Journal of the American
    Statistical Association 119, Section 5.

    Examples
    --------
    >>> import numpy as np
    >>> import denseridge as dr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 40))
    >>> y = X.sum(axis=1) + rng.normal(size=100)
    >>> int(np.count_nonzero(dr.AR(unpenalized=[0, 1]).fit(X, y).coef_))
    2
    """


class PCR(least_squares.PCR, _UnsupervisedSelectionRegressor):
    """Principal component regression.

    Least squares on the `unpenalized` columns and the leading principal components of the others.
    The components are exact, not randomised.

    Parameters
    ----------
    n_factors : int, optional
        The number of leading principal components, which may be 0. By default Bai and Ng's (2002)
        IC_p2 selects it, up to `max_factors` and half the rank.
    unpenalized : list of int or str, optional
        The indices or names of the columns of X that are not penalised, such as lags.
    max_factors : int, default 10
        An upper bound on the number of factors.
    standardize : bool, default False
        Scale the penalised columns to unit variance first. Enable it unless their units are
        comparable. `coef_` is always in the units of X.

    Attributes
    ----------
    coef_ : array of shape (p,)
        One coefficient for each column of X, in its units.
    intercept_ : float
        The prediction at x = 0.
    n_factors_ : int
        The number of components used.

    References
    ----------
    Stock and Watson (2002), "Forecasting using principal components from a large number of
    predictors", Journal of the American Statistical Association 97.

    Examples
    --------
    >>> import numpy as np
    >>> import denseridge as dr
    >>> rng = np.random.default_rng(0)
    >>> factors = rng.normal(size=(100, 2))
    >>> X = factors @ rng.normal(size=(2, 40)) + rng.normal(size=(100, 40))
    >>> y = factors[:, 0] + rng.normal(size=100)
    >>> dr.PCR().fit(X, y).n_factors_
    2
    """


class PCRCV(least_squares.PCRCV, WeightedRegressor):
    """Principal component regression with a cross-validated number of components.

    The least-squares residual of the `unpenalized` columns is predicted from 0 to `max_factors`
    components, which are re-estimated in each fold. `PCR` is then fitted with the best number.

    Parameters
    ----------
    unpenalized : list of int or str, optional
        The indices or names of the columns of X that are not penalised, such as lags.
    cv : int, splitter, list of splits or None, default 5
        A number of shuffled folds, or any scikit-learn splitter. None means 5. Use `BlockedFolds`
        for forecasts more than one period ahead.
    center : {"auto", "fold", "sample"}, default "auto"
        Cross-validation subtracts the means of each fold's training rows, or those of the whole
        sample as in He (2024), which understates the error if p ≥ n. "auto" is "fold" in `fit`,
        and "sample" in a study.
    max_factors : int, default 10
        An upper bound on the number of factors.
    standardize : bool, default False
        Scale the penalised columns to unit variance first. Enable it unless their units are
        comparable. `coef_` is always in the units of X.
    random_state : int, RandomState or None, default 0
        Seeds the folds as in `KFold(cv, shuffle=True)`. A study uses its shared folds instead.

    Attributes
    ----------
    coef_ : array of shape (p,)
        One coefficient for each column of X, in its units.
    intercept_ : float
        The prediction at x = 0.
    n_factors_ : int
        The number of components used.
    cv_errors_ : array
        The mean squared validation error with 0, 1, ... components.

    References
    ----------
    He (2024), "Ridge regression under dense factor augmented models", Journal of the American
    Statistical Association 119, Section 4.

    Examples
    --------
    >>> import numpy as np
    >>> import denseridge as dr
    >>> rng = np.random.default_rng(0)
    >>> factors = rng.normal(size=(100, 2))
    >>> X = factors @ rng.normal(size=(2, 40)) + rng.normal(size=(100, 40))
    >>> y = factors[:, 0] + rng.normal(size=100)
    >>> dr.PCRCV(max_factors=4).fit(X, y).cv_errors_.shape
    (5,)
    """
