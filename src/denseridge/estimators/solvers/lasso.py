"""The factor-adjusted LASSO of Kneip and Sarda (2011)."""

from typing import Any, ClassVar

import numpy as np

from denseridge import validation
from denseridge.contracts import Fit
from denseridge.estimators import settings
from denseridge.estimators.problem import Problem
from denseridge.estimators.solvers.base import Solver
from denseridge.linalg.arrays import Array, as_read_only
from denseridge.linalg.design import Design, Matrix
from denseridge.linalg.lasso import Lasso, is_wide
from denseridge.linalg.orthogonal import DEPENDENCE_TOLERANCE

_RELATIVE_GRID = np.logspace(-3, 0, 100)
# Subtracting the factors from X'X loses two digits if they leave this share of a column's variance.
_MIN_RESIDUAL_VARIANCE_SHARE = 0.01


def get_idiosyncratic_part(design: Design, n_factors: int) -> tuple[Matrix, Array]:
    """Return the residual of X on the factors, scaled to unit variance, and the scale multipliers.

    A column that the factors explain entirely has multiplier zero.
    """

    def compute_residual() -> tuple[Matrix, Array]:
        scores = design.components(n_factors).scores
        memory_order: Any = "F" if is_wide(design.n, design.p) else "C"
        loadings = scores @ design.centred
        residual = np.matmul(scores.T, loadings, order=memory_order)
        np.subtract(design.centred, residual, out=residual)
        variances = np.einsum("ij,ij->j", residual, residual) / design.size
        multipliers = _compute_multipliers(design, variances)
        residual *= multipliers
        return Matrix(residual, design.roots), multipliers

    return design.get_or_compute(("idiosyncratic", n_factors), compute_residual)


def _compute_multipliers(design: Design, variances: Array) -> Array:
    """Return 1/√`variances`, with zero where a variance is only rounding error."""
    has_variance = variances > DEPENDENCE_TOLERANCE**2 * design.variances
    multipliers = np.zeros(design.p)
    multipliers[has_variance] = variances[has_variance] ** -0.5
    return as_read_only(multipliers)


def _prepare_lasso_matrix(design: Design, n_factors: int) -> tuple[Matrix, Array | None, Array]:
    """Return the matrix and multipliers for `Lasso`, and the idiosyncratic parts' multipliers.

    The factors are among the controls, so X can replace its idiosyncratic part. It does so where
    that is accurate and X is not wide, because the Gram matrices of X are shared between
    estimators.
    """
    if not is_wide(design.n, design.p):
        factors = design.components(n_factors)
        loadings = factors.directions * factors.eigenvalues[:, None]
        variances = design.variances - design.size * (loadings * loadings).sum(axis=0)
        if (variances >= _MIN_RESIDUAL_VARIANCE_SHARE * design.variances).all():
            multipliers = _compute_multipliers(design, variances)
            return design._matrix, multipliers, multipliers
    matrix, multipliers = get_idiosyncratic_part(design, n_factors)
    return matrix, None, multipliers


class FactorAdjustedLasso(Solver):
    """The solver of `denseridge.FactorAdjustedLasso`."""

    tags: ClassVar[tuple[str, ...]] = ("lasso",)
    _handles = ("weights",)

    def __init__(
        self,
        n_factors: int | None = None,
        *,
        unpenalized: Any = None,
        cv: Any = 5,
        penalties: Any = None,
        max_factors: int = settings.MAX_FACTORS,
        standardize: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.n_factors = n_factors
        self.unpenalized = unpenalized
        self.cv = cv
        self.penalties = penalties
        self.max_factors = max_factors
        self.standardize = standardize
        self.random_state = random_state

    def check(self, n: int, p: int, q: int) -> None:
        min_training_rows = settings.check_folds(self.cv, n)
        settings.check_factor_count(self.n_factors, self.max_factors, n, p, q)
        settings.check_row_count(
            min_training_rows, q, self.n_factors or 0, location=" in a training fold"
        )
        validation.check_boolean("standardize", self.standardize)
        if self.penalties is not None:
            settings.parse_penalty_grid(self.penalties)

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        design = design.standardised() if self.standardize else design
        n_factors = settings.select_factor_count(
            design, self.n_factors, self.max_factors, lags.shape[1]
        )
        problem = Problem(design, y, lags, n_factors)
        matrix, scale, multipliers = design.get_or_compute(
            ("lasso_columns", n_factors), lambda: _prepare_lasso_matrix(design, n_factors)
        )
        full_sample_lasso = Lasso(matrix, problem.y, problem.controls, multipliers=scale)
        if self.penalties is None:
            penalties = _RELATIVE_GRID * (full_sample_lasso.max_penalty or 1.0)
        else:
            penalties = settings.parse_penalty_grid(self.penalties)
        descending_penalties, folds = penalties[::-1].copy(), design.folds(self.cv)
        # Partial out the controls within each fold. Doing so once leaks validation data if p ≥ n.
        cv_lasso = self._create_cv_lasso(matrix, scale, problem, y, lags) or full_sample_lasso
        squared_errors = cv_lasso.sum_squared_errors(folds, descending_penalties)
        best_index = int(squared_errors.argmin())
        scaled_coef = full_sample_lasso.compute_coefficients(descending_penalties[: best_index + 1])
        fit = problem.build_fit(
            self._unscale_coefficients(scaled_coef, multipliers),
            penalty=float(descending_penalties[best_index]),
            n_factors=n_factors,
            n_selected=int(np.count_nonzero(scaled_coef)),
        )
        fit.details = {
            "penalties": penalties,
            "cv_errors": squared_errors[::-1] / sum(fold.test_size for fold in folds),
            "scaled_coef": scaled_coef,
        }
        return fit

    def _create_cv_lasso(
        self, matrix: Matrix, scale: Array | None, problem: Problem, y: Array, lags: Array
    ) -> Lasso | None:
        """Return the `Lasso` to cross-validate, or None to use the one that is fitted."""
        return None

    def _unscale_coefficients(self, scaled_coef: Array, multipliers: Array) -> Array:
        return scaled_coef * multipliers
