"""Nested least squares selected by classical criteria, as a baseline for block shrinkage."""

from typing import Any

import numpy as np

from denseridge.errors import make_unknown_name_error
from denseridge.estimators.blocks.selector import BlockJamesSteinSelector
from denseridge.estimators.blocks.shrinkage import BlockSizes, NestedFits
from denseridge.linalg.arrays import Array

_CRITERIA = ("sp", "gcv", "aic", "bic")


class LeastSquaresSelector(BlockJamesSteinSelector):
    """Least squares on the number of leading columns that minimises a classical criterion.

    For every criterion, the risk estimates and the prediction intervals are computed from S_p.

    Parameters
    ----------
    criterion : "sp", "gcv", "aic" or "bic", default "sp"
        The criterion to minimise.
    max_size : int, optional
        The maximum number of leading columns in a model. By default three quarters of the number
        of rows.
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
    model_size_ : int
        The number of columns in the blocks.
    risk_ : float
        The estimated mean squared error of predicting a new row.
    signal_to_noise_ : float
        The ratio of the variance explained by the blocks to the residual variance.
    risks_, block_sizes_ : arrays
        The estimated risk and the block sizes of each candidate.
    best_index_ : int
        The index of the selected candidate.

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
    >>> dr.LeastSquaresSelector("bic").fit(X, y).model_size_
    5
    """

    def __init__(
        self,
        criterion: str = "sp",
        *,
        max_size: int | None = None,
        fit_intercept: bool = True,
        unpenalized: Any = None,
    ) -> None:
        self.criterion = criterion
        self.max_size = max_size
        self.fit_intercept = fit_intercept
        self.unpenalized = unpenalized

    candidates, n_blocks, min_block_size, step, shrinkage = None, 1, 1, 1, 0.0

    def check(self, n: int, p: int, q: int) -> None:
        if self.criterion not in _CRITERIA:
            raise make_unknown_name_error("criterion", self.criterion, _CRITERIA)
        super().check(n, p, q)

    def _score_candidates(self, fits: NestedFits, sizes: BlockSizes, risks: Array) -> Array:
        if self.criterion == "sp":
            return risks
        n, rss, residual_df = fits.qr.n, fits.rss[sizes[:, 0]], fits.residual_df[sizes[:, 0]]
        if self.criterion == "gcv":
            return rss / residual_df**2
        # Use exp(criterion/n), which is finite even for an exact fit.
        return rss * np.exp((2 if self.criterion == "aic" else np.log(n)) * (n - residual_df) / n)
