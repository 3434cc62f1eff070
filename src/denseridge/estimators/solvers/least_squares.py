"""Least squares on the lags, alone or with leading principal components."""

from typing import Any

from denseridge import validation
from denseridge.contracts import Fit
from denseridge.estimators import settings
from denseridge.estimators.problem import Problem
from denseridge.estimators.solvers.base import CenteringSolver, Solver
from denseridge.linalg.arrays import Array
from denseridge.linalg.component_search import ComponentSearch
from denseridge.linalg.design import Design


class AR(Solver):
    """The solver of `denseridge.AR`."""

    _handles = ("weights", "responses")

    def __init__(self, *, unpenalized: Any = None) -> None:
        self.unpenalized = unpenalized

    def check(self, n: int, p: int, q: int) -> None:
        settings.check_row_count(n, q)

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        return Problem(design, y, lags).build_fit()


class PCR(Solver):
    """The solver of `denseridge.PCR`."""

    tags = ("pcr",)
    _handles = ("weights", "responses")

    def __init__(
        self,
        n_factors: int | None = None,
        *,
        unpenalized: Any = None,
        max_factors: int = settings.MAX_FACTORS,
        standardize: bool = False,
    ) -> None:
        self.n_factors = n_factors
        self.unpenalized = unpenalized
        self.max_factors = max_factors
        self.standardize = standardize

    def check(self, n: int, p: int, q: int) -> None:
        settings.check_factor_count(self.n_factors, self.max_factors, n, p, q)
        validation.check_boolean("standardize", self.standardize)

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        design = design.standardised() if self.standardize else design
        n_factors = settings.select_factor_count(
            design, self.n_factors, self.max_factors, lags.shape[1]
        )
        problem = Problem(design, y, lags, n_factors, allow_iterative=self.n_factors is not None)
        return problem.build_fit(n_factors=n_factors)


class PCRCV(CenteringSolver):
    """The solver of `denseridge.PCRCV`."""

    tags = ("pcr",)
    _handles = ("weights",)

    def __init__(
        self,
        *,
        unpenalized: Any = None,
        cv: Any = 5,
        center: str = "auto",
        max_factors: int = settings.MAX_FACTORS,
        standardize: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.unpenalized = unpenalized
        self.cv = cv
        self.center = center
        self.max_factors = max_factors
        self.standardize = standardize
        self.random_state = random_state

    def check(self, n: int, p: int, q: int) -> None:
        settings.check_factor_count(None, self.max_factors, n, p, q)
        settings.check_folds(self.cv, n)
        self._check_center()
        validation.check_boolean("standardize", self.standardize)

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        design = design.standardised() if self.standardize else design
        max_components = min(self.max_factors, design.p, round(design.size) - lags.shape[1] - 2)
        folds = self._get_folds(design)
        cache_key = "component_search", id(folds), max_components
        search = design.get_or_compute(
            cache_key, lambda: ComponentSearch(folds, design.n, max_components)
        )
        cv_errors = search.compute_errors(Problem(design, y, lags).subtract_controls())
        n_factors = int(cv_errors.argmin())
        fit = Problem(design, y, lags, n_factors).build_fit(n_factors=n_factors)
        fit.details["cv_errors"] = cv_errors
        return fit
