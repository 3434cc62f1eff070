"""Standard baselines for forecast comparisons. None penalises the intercept or the lags."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import ClassVar

import numpy as np

from denseridge.contracts import Fit
from denseridge.errors import InputError
from denseridge.estimators.problem import Problem
from denseridge.estimators.settings import check_folds, check_row_count
from denseridge.linalg.arrays import Array, Indices
from denseridge.linalg.design import Design
from denseridge.validation import check_count

MAX_SUBSETS = 200_000
# A column is collinear with the lags if they leave less than this share of its variance.
_COLLINEARITY_TOLERANCE = 1e-10
_ELASTIC_NET_RELATIVE_GRID = np.geomspace(1, 0.01, 30)


@dataclass(frozen=True)
class ARByBIC:
    """The autoregression whose order, from 0 to the study's lags, minimises BIC (Schwarz, 1978).

    Every order is fitted to the same rows. Its config is `ar_bic`, and it reports `n_lags`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> lags = rng.normal(size=(200, 4))
    >>> y = lags[:, 1] + rng.normal(size=200)
    >>> ARByBIC().solve(Design(np.zeros((200, 1))), y, lags).diagnostics
    {'n_lags': 2}
    """

    # It may drop lags, so the AR benchmark is not nested in it.
    tags: ClassVar[tuple[str, ...]] = ("naive",)
    version: ClassVar[int] = 1

    def check(self, n: int, p: int, q: int) -> None:
        """Raise InputError if there are too few rows."""
        check_row_count(n, q)

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        """Return the fit of the selected order, with zero coefficients for the higher lags."""
        n, q = lags.shape
        problems = [Problem(design, y, lags[:, :order]) for order in range(q + 1)]
        rss = np.array([np.sum(problem.subtract_controls() ** 2) for problem in problems])
        order = _select_size_by_bic(rss, n)
        fit = problems[order].build_fit(n_lags=order)
        fit.lag_coef, fit.lag_center = (
            np.pad(np.asarray(lag_values), (0, q - order))
            for lag_values in (fit.lag_coef, fit.lag_center)
        )
        return fit


@dataclass(frozen=True)
class TargetFactors:
    """Principal components of the predictors that pass a t test (Bai and Ng, 2008).

    Each predictor is tested separately, controlling for the lags. Its config is `target_factors`,
    and it reports `n_selected` and `n_factors`.

    Parameters
    ----------
    threshold : float, default 1.65
        A predictor is selected if its absolute t statistic exceeds this value.
    max_factors : int, default 4
        The maximum number of leading components. BIC selects the number.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 6))
    >>> TargetFactors(threshold=4).solve(Design(X), X[:, 0], X[:, :0]).diagnostics
    {'n_selected': 1, 'n_factors': 1}
    """

    threshold: float = 1.65
    max_factors: int = 4
    version: ClassVar[int] = 1

    def check(self, n: int, p: int, q: int) -> None:
        """Raise InputError for invalid parameters or too few rows."""
        check_count("max_factors", self.max_factors)
        if not (isinstance(self.threshold, int | float) and self.threshold >= 0):
            raise InputError(f"threshold must be a non-negative number, got {self.threshold!r}.")
        check_row_count(n, q, self.max_factors)

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        """Return the fit, with zero coefficients for the predictors that fail the test."""
        problem = Problem(design, y, lags)
        X, residual = _residualize_on_lags(problem)
        selected_columns = np.flatnonzero(
            _compute_t_statistics(X, residual, lags.shape[1]) > self.threshold
        )
        scales = np.sqrt(design.variances[selected_columns])
        _, singular_values, directions = np.linalg.svd(
            design.centred[:, selected_columns] / scales, full_matrices=False
        )
        is_nonzero = singular_values > _COLLINEARITY_TOLERANCE * singular_values.max(initial=0.0)
        directions = directions[is_nonzero][: self.max_factors].T / scales[:, None]
        scores, n = X[:, selected_columns] @ directions, len(y)
        factor_coefs = [
            np.linalg.lstsq(scores[:, :k], residual)[0] for k in range(scores.shape[1] + 1)
        ]
        rss = np.array([np.sum((residual - scores[:, : len(b)] @ b) ** 2) for b in factor_coefs])
        factor_count = _select_size_by_bic(rss, n)
        coef = np.zeros(design.p)
        coef[selected_columns] = directions[:, :factor_count] @ factor_coefs[factor_count]
        return problem.build_fit(coef, n_selected=len(selected_columns), n_factors=factor_count)


@dataclass(frozen=True)
class CompleteSubsets:
    """The mean of all regressions on a few predictors (Elliott, Gargano and Timmermann, 2013).

    As in Medeiros et al. (2021), the candidates are those with the largest t statistics, each
    tested separately, controlling for the lags. Its config is `complete_subsets`.

    Parameters
    ----------
    size : int, default 4
        The number of predictors in each regression.
    candidates : int, default 20
        The number of candidate predictors. There may be at most 200,000 subsets.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 6))
    >>> CompleteSubsets(size=2, candidates=3).solve(Design(X), X[:, 0], X[:, :0]).coef[0].round(1)
    np.float64(0.7)
    """

    size: int = 4
    candidates: int = 20
    version: ClassVar[int] = 1

    def check(self, n: int, p: int, q: int) -> None:
        """Raise InputError for invalid parameters, too many subsets or too few rows."""
        check_count("size", self.size)
        check_count("candidates", self.candidates)
        if not 1 <= self.size <= self.candidates:
            raise InputError(
                f"size must be between 1 and candidates={self.candidates}, got {self.size}."
            )
        check_row_count(n, q, self.size)
        if math.comb(min(self.candidates, p), self.size) > MAX_SUBSETS:
            raise InputError(
                f"size={self.size} and candidates={self.candidates} give over "
                f"{MAX_SUBSETS:,} subsets."
            )

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        """Return the fit whose coefficients are the mean over all subset regressions."""
        problem = Problem(design, y, lags)
        X, residual = _residualize_on_lags(problem)
        t_statistics = _compute_t_statistics(X, residual, lags.shape[1])
        selected_columns = np.argsort(-t_statistics, kind="stable")[: self.candidates]
        selected_columns = selected_columns[t_statistics[selected_columns] > 0]
        coef = np.zeros(design.p)
        if len(selected_columns):
            norms = np.linalg.norm(X[:, selected_columns], axis=0)
            X = X[:, selected_columns] / norms
            # The small ridge term keeps subsets with duplicate columns nonsingular.
            gram = X.T @ X + _COLLINEARITY_TOLERANCE * np.eye(len(selected_columns))
            subsets = _enumerate_subsets(
                len(selected_columns), min(self.size, len(selected_columns))
            )
            grams = gram[subsets[:, :, None], subsets[:, None, :]]
            slopes = np.linalg.solve(grams, (residual @ X)[subsets, None])
            coef[selected_columns] = (
                np.bincount(subsets.ravel(), slopes.ravel()) / len(subsets) / norms
            )
        return problem.build_fit(coef)


@dataclass(frozen=True)
class ElasticNet:
    """The elastic net (Zou and Hastie, 2005) on standardised predictors, by cross-validation.

    It minimises half the mean squared error + λ(a‖b‖₁ + (1 − a)‖b‖²/2), with the response scaled
    so that its residual on the lags has unit variance. Its config is `elastic_net`, and it reports
    `penalty` and `n_selected`.

    Parameters
    ----------
    l1_ratio : float, default 0.5
        The L1 share a, in (0, 1].
    cv : int, default 5
        The number of folds. The study's shared folds are used.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 6))
    >>> ElasticNet().solve(Design(X), X[:, 0], X[:, :0]).coef[0].round(1)
    np.float64(1.0)
    """

    l1_ratio: float = 0.5
    cv: int = 5
    version: ClassVar[int] = 1

    def check(self, n: int, p: int, q: int) -> None:
        """Raise InputError for invalid parameters or too few rows."""
        if not (isinstance(self.l1_ratio, int | float) and 0 < self.l1_ratio <= 1):
            raise InputError(f"l1_ratio must be above 0 and at most 1, got {self.l1_ratio!r}.")
        check_row_count(check_folds(self.cv, n), q, location=" in a training fold")

    def solve(self, design: Design, y: Array, lags: Array) -> Fit:
        """Return the fit at the penalty, out of 30, with the lowest cross-validation error."""
        problem = Problem(design, y, lags)
        response_scale = float(problem.subtract_controls().std()) or 1.0
        scales = np.sqrt(np.where(design.variances > 0, design.variances, 1.0))
        Xy = np.column_stack([design.centred / scales, problem.y / response_scale])
        controls = np.column_stack([np.ones(len(y)), problem.controls.T])

        def residualize_on_lags(rows: Indices | slice) -> Array:
            return Xy - controls @ np.linalg.lstsq(controls[rows], Xy[rows])[0]

        full_sample = residualize_on_lags(slice(None))
        max_penalty = np.abs(full_sample[:, -1] @ full_sample[:, :-1]).max() / (
            len(y) * self.l1_ratio
        )
        penalties, cv_errors = _ELASTIC_NET_RELATIVE_GRID * (max_penalty or 1.0), 0.0
        for fold in design.folds(self.cv):
            fold_residuals = residualize_on_lags(fold.train)
            path = self._compute_path(fold_residuals[fold.train], penalties)
            test_rows = fold_residuals[fold.test]
            cv_errors += np.sum((test_rows[:, -1:] - test_rows[:, :-1] @ path) ** 2, axis=0)
        best_index = int(np.argmin(cv_errors))
        scaled_coef = self._compute_path(full_sample, penalties[: best_index + 1])[:, -1]
        coef = scaled_coef * response_scale / scales
        selected_count = int(np.count_nonzero(coef))
        return problem.build_fit(
            coef, penalty=float(penalties[best_index]), n_selected=selected_count
        )

    def _compute_path(self, Xy: Array, penalties: Array) -> Array:
        from sklearn.linear_model import enet_path

        X, y = Xy[:, :-1], Xy[:, -1]
        return enet_path(X, y, l1_ratio=self.l1_ratio, alphas=penalties, max_iter=20_000)[1]


def _select_size_by_bic(rss: Array, n: int) -> int:
    """Return the k that minimises BIC, where `rss[k]` belongs to the model with k regressors."""
    # The offset keeps the logarithm finite for an exact fit.
    fit_terms = n * np.log(rss + _COLLINEARITY_TOLERANCE * (rss[0] or 1.0))
    return int(np.argmin(fit_terms + math.log(n) * np.arange(len(rss))))


def _residualize_on_lags(problem: Problem) -> tuple[Array, Array]:
    """Return the predictors and the response, minus their projections on the lags."""
    centred, controls = problem.design.centred, problem.controls
    X = centred - controls.T @ (controls @ centred)
    X[:, np.mean(X**2, axis=0) <= _COLLINEARITY_TOLERANCE * problem.design.variances] = 0.0
    return X, problem.subtract_controls()


def _compute_t_statistics(X: Array, residual: Array, lag_count: int) -> Array:
    """Return each column's absolute t statistic in a regression on it and the lags."""
    norm_products = np.linalg.norm(X, axis=0) * np.linalg.norm(residual)
    r_squared = (residual @ X / np.where(norm_products > 0, norm_products, 1.0)) ** 2
    return np.sqrt(
        (len(X) - lag_count - 2) * r_squared / np.maximum(1 - r_squared, _COLLINEARITY_TOLERANCE)
    )


@cache
def _enumerate_subsets(candidate_count: int, subset_size: int) -> Indices:
    return np.array(list(combinations(range(candidate_count), subset_size)))
