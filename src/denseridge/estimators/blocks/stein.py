"""The block James–Stein estimator of Leeb and Senitschnig, for a fixed model."""

from typing import Any

from denseridge.contracts import Fit
from denseridge.errors import InputError
from denseridge.estimators.blocks.base import BlockRegressor
from denseridge.estimators.blocks.candidates import Family
from denseridge.linalg.arrays import Array
from denseridge.linalg.design import Design


class BlockJamesStein(BlockRegressor):
    """Least squares in which each block's increment to the fit is shrunk by a separate factor.

    It needs fewer columns than rows. `predict_interval` gives prediction intervals, which assume
    independent rows.

    Parameters
    ----------
    blocks : list of int, or list of lists of columns, optional
        The blocks' sizes or columns, in order. They cover every column that is not `unpenalized`.
        By default there is one block.
    shrinkage : float or list of float, default 1.0
        The tuning constant, for all blocks or for each. 0 gives least squares.
    fit_intercept : bool, default True
        Whether to fit an intercept, which is never shrunk.
    unpenalized : list of int or str, optional
        The indices or names of the columns of X that are not penalised, such as lags.

    Attributes
    ----------
    coef_ : array of shape (p,)
        One coefficient for each column of X, in its units.
    intercept_ : float
        The prediction at x = 0.
    risk_ : float
        The estimated mean squared error of predicting a new row.
    shrinkage_factors_ : array
        The share removed from each block's least-squares fit.
    blocks_ : list of arrays
        Each block's column indices in X.
    model_size_ : int
        The number of columns in the blocks.
    signal_to_noise_ : float
        The ratio of the variance explained by the blocks to the residual variance.

    References
    ----------
    Leeb and Senitschnig (2018), arXiv:1809.04275.

    Examples
    --------
    >>> import numpy as np
    >>> import denseridge as dr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 30))
    >>> y = X[:, :5].sum(axis=1) + rng.normal(size=200)
    >>> model = dr.BlockJamesStein([5, 25]).fit(X, y)
    >>> (model.shrinkage_factors_ > 0.5).tolist()
    [False, True]
    >>> model.predict_interval(X[:3]).shape
    (3, 2)
    """

    def __init__(
        self,
        blocks: Any = None,
        *,
        shrinkage: Any = 1.0,
        fit_intercept: bool = True,
        unpenalized: Any = None,
    ) -> None:
        self.blocks = blocks
        self.shrinkage = shrinkage
        self.fit_intercept = fit_intercept
        self.unpenalized = unpenalized

    def check(self, n: int, p: int, q: int) -> None:
        if p:
            self._check_families([self._build_family(p)], n, q)

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        family = self._build_family(design.p)
        self._check_families([family], design.n, lags.shape[1])
        fits = self._compute_nested_fits(family, design, y, lags)
        return self._fit_candidate(fits, family.sizes[0], design.p)

    def _build_family(self, p: int) -> Family:
        (family,) = self._parse_candidates([[p] if self.blocks is None else self.blocks], p)
        if len(family.columns) < p:
            raise InputError(
                f"Blocks {family.sizes[0].tolist()} add up to {len(family.columns)} columns, but X "
                f"has {p} feature(s) to shrink."
            )
        return family
