"""The peer libraries, each called in the fastest way that we found."""

import warnings
from collections.abc import Callable
from functools import partial

import adelie
import numpy as np
import skglm
from glmnet import ElasticNet
from harness import measure_best_times
from himalaya.kernel_ridge import KernelRidgeCV
from himalaya.ridge import RidgeCV
from sklearn.linear_model import LassoCV, Ridge

import denseridge as dr
from denseridge.contracts import Truth
from denseridge.estimators.problem import Problem
from denseridge.estimators.solvers.lasso import get_idiosyncratic_part
from denseridge.linalg.ridge import build_penalty_grid
from denseridge.runner.job import Job

FACTORS = 7

warnings.filterwarnings("ignore", module="adelie|glmnet|himalaya|skglm|sklearn")


def run_glmnet_search(X: np.ndarray, y: np.ndarray, splits: list, alpha: float = 1.0) -> None:
    """Fit six paths of up to 100 penalties at the default tolerance; `alpha=0` selects ridge.

    Each path chooses its penalties and may stop early, which is faster than a fixed grid. The
    package's `n_splits` option is many times slower than this loop.
    """
    model = ElasticNet(alpha, min_lambda_ratio=1e-3, n_splits=0, standardize=False)
    for train, test in splits:
        model.fit(X[train], y[train])
        np.sum((y[test, None] - X[test] @ model.coef_path_ - model.intercept_path_) ** 2, axis=0)
    model.fit(X, y)


def run_adelie_search(
    X: np.ndarray, y: np.ndarray, splits: list, ridge_penalties: np.ndarray | None = None
) -> None:
    """Fit the same paths as `run_glmnet_search`, with glmnet's stopping rule.

    Ridge needs `ridge_penalties`, because adelie's default ridge penalties are almost zero.
    """
    options = {"min_ratio": 1e-3, "adev_tol": 0.999, "progress_bar": False}
    if ridge_penalties is not None:
        options |= {"alpha": 0, "lmda_path": ridge_penalties[::-1].copy()}

    def fit_path(rows: np.ndarray | slice):
        return adelie.grpnet(np.asfortranarray(X[rows]), adelie.glm.gaussian(y[rows]), **options)

    for train, test in splits:
        fit = fit_path(train)
        np.sum((y[test] - fit.betas @ X[test].T - fit.intercepts[:, None]) ** 2, axis=1)
    fit_path(slice(None))


def run_skglm_search(X: np.ndarray, y: np.ndarray, splits: list) -> None:
    """Fit five warm-started paths of 100 penalties at the default tolerance, then refit."""
    alphas = np.abs(X.T @ y).max() / len(y) * np.logspace(0, -3, 100)
    errors = np.zeros(len(alphas))
    for train, test in splits:
        coefs = skglm.Lasso().path(np.asfortranarray(X[train]), y[train], alphas)[1]
        errors += np.sum((y[test, None] - X[test] @ coefs[:-1] - coefs[-1]) ** 2, axis=0)
    skglm.Lasso(alphas[errors.argmin()]).fit(X, y)


def run_sklearn_ridge_search(
    X: np.ndarray, y: np.ndarray, alphas: np.ndarray, splits: list
) -> None:
    """Use one SVD per fold and one copy of y per penalty: `RidgeCV(cv=5)` is many times slower."""
    errors = np.zeros(len(alphas))
    for train, test in splits:
        model = Ridge(alphas, solver="svd").fit(X[train], np.tile(y[train, None], len(alphas)))
        errors += np.sum((y[test, None] - model.predict(X[test])) ** 2, axis=0)
    Ridge(alphas[errors.argmin()]).fit(X, y)


def run_sklearn_lasso_search(X: np.ndarray, y: np.ndarray, splits: list) -> None:
    LassoCV(cv=splits).fit(X, y)


def make_himalaya_searches(
    X: np.ndarray, y: np.ndarray, penalties: np.ndarray, splits: list
) -> dict[str, Callable[[], object]]:
    """Return himalaya's primal and kernel searches by name, where each is practical for `X`."""
    n, p = X.shape
    alphas = n * penalties
    searches = {}
    if p <= 4 * n and n <= 2000:  # it allocates n² numbers per penalty
        searches["himalaya"] = lambda: RidgeCV(alphas, cv=splits).fit(X, y)
    if n <= 4 * p:
        searches["himalaya, kernel"] = lambda: KernelRidgeCV(alphas, cv=splits).fit(X, y)
    return searches


def remove_factors(
    X: np.ndarray, y: np.ndarray, factor_count: int
) -> tuple[np.ndarray, np.ndarray]:
    scores = dr.Design(X).components(factor_count).scores
    columns = X - scores.T @ (scores @ X)
    return columns / columns.std(axis=0), y - scores.T @ (scores @ y)


def time_peer_searches(
    job: Job,
    compute_ridge_targets: Callable[[Truth], list[np.ndarray]],
    index: int,
    budget_seconds: float,
) -> float:
    """Return the seconds that the peers need for the searches of the trial at `index`.

    `budget_seconds` is the timing budget of each LASSO search. Preparing the inputs is not timed,
    and all ridge searches on one design are a single call.
    """
    create_input = job.trials.source.create_input_factory(job.request.trial_indices[index])
    truths_by_design: dict[dr.Design, list[Truth]] = {}
    for truth in filter(None, map(create_input, range(len(job.trials.methods)))):
        truths_by_design.setdefault(truth.design, []).append(truth)
    total_seconds = 0.0
    for design, truths in truths_by_design.items():
        splits = [(fold.train, fold.test) for fold in design.folds(5)]
        columns = get_idiosyncratic_part(design, FACTORS)[0].values
        residuals = [
            Problem(design, truth.y, truth.lags, FACTORS).subtract_controls() for truth in truths
        ]
        lasso_searches = [partial(run_glmnet_search, columns, y, splits) for y in residuals]
        targets = np.column_stack([y for truth in truths for y in compute_ridge_targets(truth)])
        ridge_searches = make_himalaya_searches(
            design.centred, targets, build_penalty_grid(design), splits
        )
        total_seconds += sum(measure_best_times(*lasso_searches, budget_seconds=budget_seconds))
        total_seconds += min(measure_best_times(*ridge_searches.values(), budget_seconds=0.2))
    return total_seconds
