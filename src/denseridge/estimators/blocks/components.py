"""Block James–Stein on principal components, for designs with factors."""

from dataclasses import replace
from typing import Any

import numpy as np

from denseridge import validation
from denseridge.contracts import Fit
from denseridge.errors import InputError
from denseridge.estimators import settings
from denseridge.estimators.base import Regressor
from denseridge.estimators.blocks.base import (
    check_model_size,
    compute_max_columns,
    parse_tuning_constants,
)
from denseridge.estimators.blocks.shrinkage import NestedFits
from denseridge.estimators.problem import Problem
from denseridge.linalg.arrays import Array
from denseridge.linalg.design import Design
from denseridge.linalg.nested_qr import CollinearityError, NestedQR


class ComponentJamesStein(Regressor):
    """Block James–Stein on principal components, for designs with factors.

    The first block contains the `n_factors` leading components and the second block the next ones,
    up to min(p, n/2) in total. There is no risk estimate and no prediction interval: both require
    independent rows, and the components are estimated from the sample.

    Parameters
    ----------
    n_factors : int, optional
        The number of leading principal components, which may be 0. By default Bai and Ng's (2002)
        IC_p2 selects it, up to `max_factors` and half the rank.
    shrinkage : float or list of float, default 1.0
        The tuning constant, for all blocks or for each. 0 gives least squares.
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
    shrinkage_factors_ : array
        The share removed from each block's least-squares fit.
    model_size_ : int
        The number of components in both blocks.

    References
    ----------
    Leeb and Senitschnig (2018), arXiv:1809.04275.

    Examples
    --------
    >>> import numpy as np
    >>> import denseridge as dr
    >>> rng = np.random.default_rng(0)
    >>> factors = rng.normal(size=(100, 2))
    >>> X = factors @ rng.normal(size=(2, 40)) + rng.normal(size=(100, 40))
    >>> y = factors[:, 0] + rng.normal(size=100)
    >>> (dr.ComponentJamesStein().fit(X, y).shrinkage_factors_ > 0.5).tolist()
    [False, True]
    """

    def __init__(
        self,
        n_factors: int | None = None,
        *,
        shrinkage: Any = 1.0,
        unpenalized: Any = None,
        max_factors: int = settings.MAX_FACTORS,
        standardize: bool = False,
    ) -> None:
        self.n_factors = n_factors
        self.shrinkage = shrinkage
        self.unpenalized = unpenalized
        self.max_factors = max_factors
        self.standardize = standardize

    def check(self, n: int, p: int, q: int) -> None:
        settings.check_factor_count(self.n_factors, self.max_factors, n, p, q)
        check_model_size(self.n_factors or 1, n, q, intercept=True)
        parse_tuning_constants(self.shrinkage, 2)
        validation.check_boolean("standardize", self.standardize)

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        n, q = lags.shape
        self.check(n, design.p, q)
        design = design.standardised() if self.standardize else design
        n_factors = settings.select_factor_count(design, self.n_factors, self.max_factors, q)
        component_count = min(
            max(n // 2, n_factors), design.p, compute_max_columns(n, q, intercept=True)
        )
        components = design.components(component_count)
        qr = _compute_component_qr(components.scores.T, lags)
        if qr is None:
            return self._solve_without_predictors(design, y, lags)
        first_block_size = int(np.sum(qr.columns < n_factors))
        sizes = np.array([first_block_size, len(qr.columns) - first_block_size], np.int32)
        fits = NestedFits(qr, y, parse_tuning_constants(self.shrinkage, 2))
        fit = fits.build_fit(sizes, len(components.scores))
        coef = np.asarray(fit.coef) @ components.directions
        return replace(
            fit,
            coef=coef if design.scale is None else coef / design.scale,
            center=design.X[0],  # NestedQR centres the scores on their first row.
            diagnostics=fit.diagnostics | {"n_factors": first_block_size},
        )

    def _solve_without_predictors(self, design: Design, y: Array, lags: Array) -> Fit:
        return Problem(design, y, lags).build_fit(n_factors=0, model_size=0)


def _compute_component_qr(scores: Array, lags: Array) -> NestedQR | None:
    """Return the QR decomposition of the lags and `scores`, or None if no component remains.

    Components that are collinear with the lags are dropped, as when X also contains a lag.
    """
    columns, q = np.arange(scores.shape[1]), lags.shape[1]
    while len(columns):
        try:
            return NestedQR(scores, columns, lags, intercept=True)
        except CollinearityError as error:
            if error.column_index < q:
                raise InputError(
                    f"Collinear columns: lag or unpenalized column {error.column_index + 1} of {q} "
                    "is constant, or a linear combination of those before it."
                ) from None
            columns = np.delete(columns, error.column_index - q)
    return None
