"""Ridge regression with unpenalised lags, tuned by He's (2024) bias-corrected cross-validation."""

from typing import Any

import numpy as np

from denseridge import validation
from denseridge.contracts import Fit
from denseridge.errors import InputError
from denseridge.estimators import settings
from denseridge.estimators.problem import Problem
from denseridge.estimators.solvers.base import CenteringSolver, Solver
from denseridge.linalg import ridge
from denseridge.linalg.arrays import Array
from denseridge.linalg.design import Design


def get_candidate_penalties(design: Design, penalties: Any) -> Array:
    """Return `penalties` in ascending order, or the default grid for `design` if it is None."""
    if penalties is not None:
        return settings.parse_penalty_grid(penalties)
    return design.get_or_compute("ridge_grid", lambda: ridge.build_penalty_grid(design)).copy()


def fit_ridge(problem: Problem, penalty: Any) -> Fit:
    """Return the ridge fit at `penalty`: equation (3.4) of He (2024)."""
    return problem.build_fit(*problem.ridge.fit(penalty), penalty=penalty)


def compute_preliminary_residual(
    problem: Problem, max_factors: int, preliminary_penalty: Any = "eigenvalue"
) -> Array:
    """Return the response minus the controls' part of a ridge fit at He's Theorem 6 penalty.

    If the rank is below `max_factors` + 1, the smallest positive eigenvalue replaces the missing
    ones.
    """
    if len(problem.controls) == 0:
        return problem.y
    design = problem.design
    eigenvalues = design.eigenvalues(max_factors + 1)
    if len(eigenvalues) == 0:
        return problem.subtract_controls()
    if isinstance(preliminary_penalty, str) and preliminary_penalty == "eigenvalue":
        penalty = eigenvalues[-1]
    elif (
        weights := settings.get_preliminary_weights(preliminary_penalty, max_factors)
    ) is not None:
        penalty = np.prod(eigenvalues.take(np.arange(len(weights)), mode="clip") ** weights)
    else:
        penalty = preliminary_penalty
    return problem.subtract_controls(problem.ridge.compute_control_weights(penalty))


class FixedRidge(Solver):
    """The solver of `denseridge.FixedRidge`."""

    tags = ("ridge",)
    _handles = ("weights", "responses")

    def __init__(
        self, penalty: float = 1.0, *, unpenalized: Any = None, standardize: bool = False
    ) -> None:
        self.penalty = penalty
        self.unpenalized = unpenalized
        self.standardize = standardize

    def check(self, n: int, p: int, q: int) -> None:
        settings.check_row_count(n, q)
        validation.check_boolean("standardize", self.standardize)
        if np.ndim(self.penalty) != 0:
            raise InputError(f"penalty must be a scalar, got {self.penalty!r}.")
        settings.parse_penalty_grid(self.penalty, "penalty")

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        design = design.standardised() if self.standardize else design
        return fit_ridge(Problem(design, y, lags), float(self.penalty))


class SingleRidge(CenteringSolver):
    """The solver of `denseridge.SingleRidge`."""

    tags = ("ridge",)
    _handles = ("weights", "responses")

    def __init__(
        self,
        *,
        unpenalized: Any = None,
        cv: Any = 5,
        center: str = "auto",
        penalties: Any = None,
        bias_correction: bool = True,
        standardize: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.unpenalized = unpenalized
        self.cv = cv
        self.center = center
        self.penalties = penalties
        self.bias_correction = bias_correction
        self.standardize = standardize
        self.random_state = random_state

    def check(self, n: int, p: int, q: int) -> None:
        settings.check_folds(self.cv, n)
        self._check_center()
        settings.check_row_count(n, q)
        validation.check_boolean("standardize", self.standardize)
        if self.penalties is not None:
            settings.parse_penalty_grid(self.penalties)

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        design = design.standardised() if self.standardize else design
        problem, diagnostics = self._create_problem(design, y, lags)
        penalties, folds = get_candidate_penalties(design, self.penalties), self._get_folds(design)
        search_key = id(folds), penalties.tobytes()
        residual = self._compute_cv_residual(problem)
        # Estimators often run the same search, such as single and double ridge without lags.
        if (cache_key := (search_key, residual.tobytes())) not in problem.cache:
            validation_cache: dict[Any, ridge.CrossValidation] = design.get_or_compute(
                "validation", dict
            )
            if search_key not in validation_cache:
                validation_cache.clear()
                validation_cache[search_key] = ridge.CrossValidation(folds, penalties)
            problem.cache[cache_key] = validation_cache[search_key].compute_errors(residual)
        cv_errors = problem.cache[cache_key].copy()
        penalty = penalties[cv_errors.argmin(axis=-1)]
        if self.bias_correction:  # (k - 1)/k for a partition into k folds
            penalty *= sum([fold.size for fold in folds]) / (len(folds) * design.size)
        fit = fit_ridge(problem, float(penalty) if y.ndim == 1 else penalty)
        fit.diagnostics.update(diagnostics)
        penalties = penalties if y.ndim == 1 else np.tile(penalties, (len(y), 1))
        fit.details = {"penalties": penalties, "cv_errors": cv_errors}
        return fit

    def _create_problem(
        self, design: Design, y: Array, lags: Array
    ) -> tuple[Problem, dict[str, float]]:
        """Return the problem to fit, and diagnostics to add to the `Fit`."""
        return Problem(design, y, lags), {}

    def _compute_cv_residual(self, problem: Problem) -> Array:
        """Return the residual on which the penalty is cross-validated."""
        return problem.subtract_controls()


class DoubleRidge(SingleRidge):
    """The solver of `denseridge.DoubleRidge`."""

    def __init__(
        self,
        *,
        unpenalized: Any = None,
        cv: Any = 5,
        center: str = "auto",
        penalties: Any = None,
        bias_correction: bool = True,
        max_factors: int = settings.MAX_FACTORS,
        preliminary_penalty: Any = "eigenvalue",
        standardize: bool = False,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            unpenalized=unpenalized,
            cv=cv,
            center=center,
            penalties=penalties,
            bias_correction=bias_correction,
            standardize=standardize,
            random_state=random_state,
        )
        self.max_factors = max_factors
        self.preliminary_penalty = preliminary_penalty

    def check(self, n: int, p: int, q: int) -> None:
        super().check(n, p, q)
        validation.check_count("max_factors", self.max_factors)
        settings.get_preliminary_weights(self.preliminary_penalty, self.max_factors)

    def _compute_cv_residual(self, problem: Problem) -> Array:
        return compute_preliminary_residual(problem, self.max_factors, self.preliminary_penalty)


class FactorAdjustedRidge(DoubleRidge):
    """The solver of `denseridge.FactorAdjustedRidge`."""

    def __init__(
        self,
        n_factors: int | None = None,
        *,
        double: bool = True,
        unpenalized: Any = None,
        cv: Any = 5,
        center: str = "auto",
        penalties: Any = None,
        bias_correction: bool = True,
        max_factors: int = settings.MAX_FACTORS,
        preliminary_penalty: Any = "eigenvalue",
        standardize: bool = False,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            unpenalized=unpenalized,
            cv=cv,
            center=center,
            penalties=penalties,
            bias_correction=bias_correction,
            max_factors=max_factors,
            preliminary_penalty=preliminary_penalty,
            standardize=standardize,
            random_state=random_state,
        )
        self.n_factors = n_factors
        self.double = double

    def check(self, n: int, p: int, q: int) -> None:
        super().check(n, p, q)
        settings.check_factor_count(self.n_factors, self.max_factors, n, p, q)

    def _create_problem(
        self, design: Design, y: Array, lags: Array
    ) -> tuple[Problem, dict[str, float]]:
        n_factors = settings.select_factor_count(
            design, self.n_factors, self.max_factors, lags.shape[1]
        )
        return Problem(design, y, lags, n_factors), {"n_factors": n_factors}

    def _compute_cv_residual(self, problem: Problem) -> Array:
        return super()._compute_cv_residual(problem) if self.double else problem.subtract_controls()
