"""Estimator variants for three columns of He's (2024) Table 1, inferred from its published numbers.

They were selected from about a hundred variants by their agreement with the table, and are not the
author's code. If there is idiosyncratic signal, each forecasts worse than the estimator that it is
based on, so do not use them on real data. E is X minus its projection on the factors, and s
contains the standard deviations of E's columns.
"""

import numpy as np

from denseridge.contracts import Fit
from denseridge.estimators.problem import Problem
from denseridge.estimators.solvers.lasso import FactorAdjustedLasso, get_idiosyncratic_part
from denseridge.estimators.solvers.ridge import FactorAdjustedRidge
from denseridge.linalg import ridge
from denseridge.linalg.arrays import Array
from denseridge.linalg.design import Design, Matrix
from denseridge.linalg.lasso import Lasso
from denseridge.linalg.spectrum import Rows


class InferredRidge(FactorAdjustedRidge):
    """FaDRR-inferred, or FaSRR-inferred: the penalty tuned on X is used for a fit on E/s.

    The parameters are those of `FactorAdjustedRidge`.
    """

    # No "ridge" tag, because the ridge theory does not apply to this fit at its `penalty`.
    tags = ("inferred",)

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        tuned_fit = super().solve(design, y, lags)
        n_factors = int(tuned_fit.diagnostics["n_factors"])
        penalty = tuned_fit.diagnostics["penalty"]
        matrix, multipliers = get_idiosyncratic_part(design, n_factors)
        standardised_design = design.cached(
            ("standardised", n_factors), lambda: Design(matrix.values)
        )
        problem = Problem(design, y, lags, n_factors)
        scaled_coef = ridge.compute_coefficients(
            standardised_design, problem.y, problem.controls, penalty
        )
        fit = problem.build_fit(scaled_coef * multipliers, **tuned_fit.diagnostics)
        fit.details = tuned_fit.details
        return fit


class _ResidualizedMatrix(Matrix):
    """`matrix` minus its projection on the orthonormal rows of `basis`.

    Its Gram matrices are low-rank updates of those of `matrix`.
    """

    def __init__(self, matrix: Matrix, basis: Array) -> None:
        self._original_matrix, self._basis = matrix, basis
        self._projection_coef = basis.dot(matrix.values)
        super().__init__(matrix.values - basis.T.dot(self._projection_coef))
        self._summed_values = matrix.values + self.values

    def get_column_gram(self, rows: Rows) -> Array:
        # With D = A - B: A'A - B'B is the symmetric part of D'(A + B), and D has a low rank.
        masked_basis = np.zeros(self._basis.shape)
        masked_basis[:, rows] = self._basis[:, rows] / 2
        low_rank_factors = np.concatenate(
            [self._projection_coef, masked_basis.dot(self._summed_values), self._projection_coef]
        )
        rank = len(masked_basis)
        gram = low_rank_factors[rank:].T.dot(low_rank_factors[: 2 * rank])
        return np.subtract(self._original_matrix.get_column_gram(rows), gram, out=gram)


class InferredLasso(FactorAdjustedLasso):
    """KS2011-inferred: the coefficients of E/s are applied to E, without dividing by s.

    The intercept and the lags are removed once, on the full sample. The folds refit only the
    factors. The parameters are those of `FactorAdjustedLasso`.
    """

    tags = ("lasso", "inferred")

    def _create_cv_lasso(
        self, matrix: Matrix, scale: Array | None, problem: Problem, y: Array, lags: Array
    ) -> Lasso:
        basis = Problem(problem.design, y, lags).controls
        residual = problem.y - (basis @ problem.y) @ basis
        # The controls are orthonormalised in order, so the factors' rows follow the lags' rows.
        factors = problem.controls[len(basis) :]
        return Lasso(
            _ResidualizedMatrix(matrix, basis),
            residual,
            factors,
            intercept=False,
            multipliers=scale,
        )

    def _unscale_coefficients(self, scaled_coef: Array, multipliers: Array) -> Array:
        return scaled_coef
