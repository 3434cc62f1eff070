import numpy as np
import pytest
from reference import (
    Reference,
    centre_columns,
    compute_principal_directions,
    solve_least_squares,
    solve_three_step_ridge,
)
from sklearn.linear_model import lars_path

import denseridge as dr
from denseridge.regression.papers.inferred_estimators import InferredLasso, InferredRidge
from denseridge.regression.papers.oracles import OracleRidge, PreliminaryRidge

N_FACTORS = 2
parametrize_shapes = pytest.mark.parametrize(
    ("n", "p", "q"), [(70, 15, 2), (40, 36, 3), (30, 60, 2), (25, 90, 2), (40, 20, 0)]
)


def draw_sample(n, p, q):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(n + 5, N_FACTORS)) @ rng.normal(size=(N_FACTORS, p)) * 4 + 1
    X += rng.normal(size=X.shape) * rng.uniform(2, 4, p)
    lags = rng.normal(size=(n + 5, q)) + 0.1 * X[:, :q]
    y = X[:, :3].sum(axis=1) + lags.sum(axis=1) + 2 * rng.normal(size=n + 5)
    design = dr.Design(X[:n], seed=3)
    splits = [(fold.train, fold.test) for fold in design.folds(5)]
    reference = Reference(X[:n], y[:n], lags[:n], X[n:], lags[n:], splits)
    return (design, y[:n], lags[:n]), (X[n:], lags[n:]), reference


def compute_idiosyncratic_part(reference):
    """Return E on the training rows, E on the new rows, and its standard deviations s."""
    V = compute_principal_directions(reference.X, N_FACTORS)
    E, new_e = (X - X @ V @ V.T for X in (reference.X, reference.new_x))
    return E, new_e, E.std(axis=0)


def compute_lasso_path(A, F, y, penalties):
    """Return one column of coefficients per penalty, with F unpenalised and no intercept."""
    A, y = (v - F @ solve_least_squares(F, v) for v in (A, y))
    knots, _, path = lars_path(A, y, method="lasso", alpha_min=min(penalties) / 2)
    return np.array([np.interp(penalties, knots[::-1], row[::-1]) for row in path])


@parametrize_shapes
@pytest.mark.parametrize("double", [False, True])
def test_inferred_ridge_follows_its_definition(n, p, q, double):
    data, new_rows, reference = draw_sample(n, p, q)
    penalties = np.geomspace(0.01, 1000, 30)
    penalty = (
        0.8 * penalties[np.argmin(reference.predict_cv_ridge(penalties, double, N_FACTORS)[1])]
    )
    (E, new_e, s), (C, new_c) = (
        compute_idiosyncratic_part(reference),
        reference.build_controls(N_FACTORS),
    )
    beta, phi = solve_three_step_ridge(E / s, C, reference.y, penalty)
    fit = InferredRidge(N_FACTORS, double=double, penalties=penalties).solve(*data)
    assert fit.diagnostics["penalty"] == pytest.approx(penalty)
    expected = reference.y_mean + new_e @ (beta / s) + new_c @ phi
    assert fit.predict(*new_rows) == pytest.approx(expected, rel=1e-8)


@parametrize_shapes
def test_inferred_lasso_follows_its_definition(n, p, q):
    data, new_rows, reference = draw_sample(n, p, q)
    (E, new_e, s), (C, new_c) = (
        compute_idiosyncratic_part(reference),
        reference.build_controls(N_FACTORS),
    )
    y, F, A = (
        v - reference.Z @ solve_least_squares(reference.Z, v)
        for v in (reference.y, C[:, q:], E / s)
    )
    penalties = (
        np.logspace(-3, 0, 100) * np.abs(A.T @ (y - F @ solve_least_squares(F, y))).max() / n
    )
    cv_errors = np.zeros(100)
    for train, test in reference.splits:
        residuals = y[:, None] - A @ compute_lasso_path(A[train], F[train], y[train], penalties)
        errors = residuals[test] - F[test] @ solve_least_squares(F[train], residuals[train])
        cv_errors += np.sum(errors**2, axis=0) / n
    coef = compute_lasso_path(A, F, y, penalties)[:, cv_errors.argmin()]
    assert np.count_nonzero(coef) >= 3
    fit = InferredLasso(N_FACTORS).solve(*data)
    assert fit.details["cv_errors"] == pytest.approx(cv_errors, rel=1e-8)
    expected = (
        reference.y_mean + new_e @ coef + new_c @ solve_least_squares(C, reference.y - E @ coef)
    )
    assert fit.predict(*new_rows) == pytest.approx(expected, rel=1e-8)


def test_oracles_equal_ridge_at_theoretical_penalties():
    N, P = 40, 30
    data = draw_sample(N, P, 2)[0]
    eigenvalues = np.linalg.svd(centre_columns(data[0].X), compute_uv=False)[:11] ** 2 / N
    for estimator, penalty in [
        (OracleRidge(tau2=0.5, sigma2=2, multiple=3), 3 * P / N * 4),
        (OracleRidge(tau2=0), eigenvalues.prod() ** (1 / 11)),
        (PreliminaryRidge(), eigenvalues[10]),
    ]:
        assert estimator.solve(*data).coef == pytest.approx(
            dr.FixedRidge(penalty).solve(*data).coef
        )
