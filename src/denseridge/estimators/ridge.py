"""Ridge with unpenalised lags, as scikit-learn regressors."""

from denseridge.estimators.solvers import ridge
from denseridge.estimators.weighted import WeightedRegressor


class FixedRidge(ridge.FixedRidge, WeightedRegressor):
    """Ridge regression at a fixed penalty.

    It minimises the mean squared error + γ‖β‖², with no penalty on the intercept and the
    `unpenalized` columns.

    Parameters
    ----------
    penalty : float, default 1.0
        γ. scikit-learn's `alpha` is nγ.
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
    penalty_ : float
        The final γ.

    References
    ----------
    He (2024), "Ridge regression under dense factor augmented models", Journal of the American
    Statistical Association 119, equation (3.4).

    Examples
    --------
    >>> import numpy as np
    >>> import denseridge as dr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 40))
    >>> y = X.sum(axis=1) + rng.normal(size=100)
    >>> dr.FixedRidge(0.1).fit(X, y).coef_.shape
    (40,)
    """


class SingleRidge(ridge.SingleRidge, WeightedRegressor):
    """Ridge regression with a cross-validated penalty (SRR).

    It minimises the mean squared error + γ‖β‖², with no penalty on the intercept and the
    `unpenalized` columns. γ is cross-validated on the least-squares residual of those columns,
    which is biased when they are correlated with the others. `DoubleRidge` corrects this bias.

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
    penalties : array, optional
        The candidates for γ. By default 100 values scaled to the data.
    bias_correction : bool, default True
        Multiply the best penalty by the folds' mean share of training rows, (k - 1)/k.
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
    penalty_ : float
        The final γ.
    penalties_, cv_errors_ : arrays
        The ascending candidates, and the mean squared validation error of each.

    References
    ----------
    He (2024), "Ridge regression under dense factor augmented models", Journal of the American
    Statistical Association 119, Sections 2 and 3.

    Examples
    --------
    >>> import numpy as np
    >>> import denseridge as dr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 40))
    >>> y = X.sum(axis=1) + rng.normal(size=100)
    >>> model = dr.SingleRidge().fit(X, y)
    >>> best = model.penalties_[model.cv_errors_.argmin()]
    >>> print(round(model.penalty_ / best, 2))
    0.8
    """


class DoubleRidge(ridge.DoubleRidge, SingleRidge):
    """Ridge regression for many correlated predictors and a few lags (DRR).

    It minimises the mean squared error + γ‖β‖², with no penalty on the intercept and the
    `unpenalized` columns. Use it when each predictor may have a small effect, with or without
    common factors.

    A preliminary ridge fit estimates the unpenalised columns' contribution to y. γ is
    cross-validated on y minus that contribution, and corrected for the smaller size of the training
    folds. A second fit, at that γ, gives all coefficients. Without unpenalised columns the
    preliminary fit is skipped.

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
    penalties : array, optional
        The candidates for γ. By default 100 values scaled to the data.
    bias_correction : bool, default True
        Multiply the best penalty by the folds' mean share of training rows, (k - 1)/k.
    max_factors : int, default 10
        An upper bound on the number of factors.
    preliminary_penalty : "eigenvalue", "geometric", float or array, default "eigenvalue"
        The preliminary fit's penalty, from He's Theorem 6: the smallest of the `max_factors` + 1
        leading eigenvalues of X'X/n, their geometric mean, a constant, or weights for that mean.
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
    penalty_ : float
        The final γ.
    penalties_, cv_errors_ : arrays
        The ascending candidates, and the mean squared validation error of each.

    References
    ----------
    He (2024), "Ridge regression under dense factor augmented models", Journal of the American
    Statistical Association 119, Section 3.

    Examples
    --------
    >>> import numpy as np
    >>> import denseridge as dr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 40))
    >>> y = X.sum(axis=1) + rng.normal(size=100)
    >>> model = dr.DoubleRidge(unpenalized=[0]).fit(X[:80], y[:80])
    >>> model.score(X[80:], y[80:]) > 0.9
    True
    """


class FactorAdjustedRidge(ridge.FactorAdjustedRidge, DoubleRidge):
    """Cross-validated ridge that leaves the leading principal components unshrunk (FaDRR, FaSRR).

    It minimises the mean squared error + γ‖β‖², with no penalty on the intercept, the `unpenalized`
    columns and the `n_factors` leading components of the other columns.

    Parameters
    ----------
    n_factors : int, optional
        The number of leading principal components, which may be 0. By default Bai and Ng's (2002)
        IC_p2 selects it, up to `max_factors` and half the rank.
    double : bool, default True
        If True, tune γ as `DoubleRidge` does (FaDRR), and otherwise as `SingleRidge` does (FaSRR).
    unpenalized : list of int or str, optional
        The indices or names of the columns of X that are not penalised, such as lags.
    cv : int, splitter, list of splits or None, default 5
        A number of shuffled folds, or any scikit-learn splitter. None means 5. Use `BlockedFolds`
        for forecasts more than one period ahead.
    center : {"auto", "fold", "sample"}, default "auto"
        Cross-validation subtracts the means of each fold's training rows, or those of the whole
        sample as in He (2024), which understates the error if p ≥ n. "auto" is "fold" in `fit`,
        and "sample" in a study.
    penalties : array, optional
        The candidates for γ. By default 100 values scaled to the data.
    bias_correction : bool, default True
        Multiply the best penalty by the folds' mean share of training rows, (k - 1)/k.
    max_factors : int, default 10
        An upper bound on the number of factors.
    preliminary_penalty : "eigenvalue", "geometric", float or array, default "eigenvalue"
        The preliminary fit's penalty, from He's Theorem 6: the smallest of the `max_factors` + 1
        leading eigenvalues of X'X/n, their geometric mean, a constant, or weights for that mean.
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
    penalty_ : float
        The final γ.
    penalties_, cv_errors_ : arrays
        The ascending candidates, and the mean squared validation error of each.
    n_factors_ : int
        The number of components used.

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
    >>> dr.FactorAdjustedRidge().fit(X, y).n_factors_
    2
    """
