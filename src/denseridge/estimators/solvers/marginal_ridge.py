"""Ridge regression tuned by restricted maximum likelihood."""

from typing import Any

import numpy as np

from denseridge import validation
from denseridge.contracts import Fit
from denseridge.estimators import settings
from denseridge.estimators.problem import Problem
from denseridge.estimators.solvers.base import Solver
from denseridge.estimators.solvers.ridge import fit_ridge, get_candidate_penalties
from denseridge.linalg.arrays import Array
from denseridge.linalg.design import Design
from denseridge.linalg.ridge import compute_restricted_deviance

_REFINEMENT_GRID = np.linspace(0.0, 1.0, 33)


class MarginalRidge(Solver):
    """The solver of `denseridge.MarginalRidge`."""

    tags = ("ridge",)
    _handles = ("weights",)

    def __init__(
        self, *, unpenalized: Any = None, penalties: Any = None, standardize: Any = "auto"
    ) -> None:
        self.unpenalized = unpenalized
        self.penalties = penalties
        self.standardize = standardize

    def check(self, n: int, p: int, q: int) -> None:
        settings.check_row_count(n, q)
        if self.standardize != "auto":
            validation.check_boolean("standardize", self.standardize)
        if self.penalties is not None:
            settings.parse_penalty_grid(self.penalties)

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        if self.standardize and self.standardize != "auto":
            design = design.standardised()
        problem = Problem(design, y, lags)
        penalties = get_candidate_penalties(design, self.penalties)
        deviances = compute_restricted_deviance(design, problem.y, problem.controls, penalties)
        best_index = int(deviances.argmin())
        penalty = penalties[best_index]
        if self.penalties is None:
            lower = penalties[max(best_index - 1, 0)]
            upper = penalties[min(best_index + 1, len(penalties) - 1)]
            refined_penalties = lower * (upper / lower) ** _REFINEMENT_GRID
            refined_deviances = compute_restricted_deviance(
                design, problem.y, problem.controls, refined_penalties
            )
            penalty = refined_penalties[refined_deviances.argmin()]
        fit = fit_ridge(problem, float(penalty))
        fit.details = {"penalties": penalties, "deviances": deviances}
        return fit
