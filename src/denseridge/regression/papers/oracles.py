"""Ridge at theoretically derived penalties, for comparison in simulations."""

from typing import Any

from denseridge import theory, validation
from denseridge.contracts import Fit
from denseridge.estimators import settings
from denseridge.estimators.base import Regressor
from denseridge.estimators.problem import Problem
from denseridge.estimators.solvers.ridge import fit_ridge
from denseridge.linalg.arrays import Array
from denseridge.linalg.design import Design


def _get_leading_eigenvalues(design: Design, max_factors: int) -> tuple[Array, int]:
    """Return the `max_factors` + 1 leading eigenvalues, and `max_factors` capped at rank - 1."""
    eigenvalues = design.eigenvalues(max_factors + 1)
    return eigenvalues, max(len(eigenvalues) - 1, 0)


class OracleRidge(Regressor):
    """Ridge at a multiple of He's (2024) γ*, from the true variances.

    At τ² = 0, γ* is Corollary 3's diverging penalty with equal weights. That is optimal only in the
    limit, so a tuned ridge may have a lower loss.

    Parameters
    ----------
    tau2 : float, default 1.0
        The signal τ² = E‖β‖².
    sigma2 : float, default 1.0
        The error variance.
    multiple : float, default 1.0
        The ratio of the penalty to γ*.
    max_factors : int, default 10
        An upper bound on the number of factors.
    unpenalized : list of int or str, optional
        The indices or names of the columns of X that are not penalised.

    Examples
    --------
    >>> OracleRidge(tau2=0.5).fit([[0], [1], [2], [4]], [0, 1, 2, 3]).penalty_
    0.5
    """

    tags = ("ridge",)

    def __init__(
        self,
        tau2: float = 1.0,
        sigma2: float = 1.0,
        *,
        multiple: float = 1.0,
        max_factors: int = settings.MAX_FACTORS,
        unpenalized: Any = None,
    ) -> None:
        self.tau2 = tau2
        self.sigma2 = sigma2
        self.multiple = multiple
        self.max_factors = max_factors
        self.unpenalized = unpenalized

    def check(self, n: int, p: int, q: int) -> None:
        settings.check_row_count(n, q)
        validation.check_count("max_factors", self.max_factors)
        validation.validate_non_negative("tau2", self.tau2)
        validation.validate_positive("sigma2", self.sigma2)
        validation.validate_positive("multiple", self.multiple)

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        if self.tau2:
            penalty = theory.optimal_penalty(design.p / design.n, self.tau2, self.sigma2)
        else:
            penalty = theory.diverging_penalty(*_get_leading_eigenvalues(design, self.max_factors))
        return fit_ridge(Problem(design, y, lags), self.multiple * penalty)


class PreliminaryRidge(Regressor):
    """The preliminary fit of He's (2024) double ridge: ridge at γ = λ_{max_factors + 1}.

    Parameters
    ----------
    max_factors : int, default 10
        An upper bound on the number of factors.
    unpenalized : list of int or str, optional
        The indices or names of the columns of X that are not penalised.

    Examples
    --------
    >>> round(PreliminaryRidge().fit([[-1], [1], [-1], [1]], [0, 1, 2, 3]).penalty_, 6)
    1.0
    """

    tags = ("ridge",)

    def __init__(self, *, max_factors: int = settings.MAX_FACTORS, unpenalized: Any = None) -> None:
        self.max_factors = max_factors
        self.unpenalized = unpenalized

    def check(self, n: int, p: int, q: int) -> None:
        settings.check_row_count(n, q)
        validation.check_count("max_factors", self.max_factors)

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        penalty = theory.preliminary_penalty(*_get_leading_eigenvalues(design, self.max_factors))
        return fit_ridge(Problem(design, y, lags), penalty)
