import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from denseridge.linalg.design import Matrix
from denseridge.linalg.lasso import Lasso
from denseridge.linalg.subsample import Fold


def compute_kkt_violation(X, y, controls, coef, penalty):
    """Return the largest violation of the Karush-Kuhn-Tucker conditions, relative to λ."""
    C = np.column_stack([np.ones(len(y)), controls.T])
    residual = y - X @ coef
    gradient = X.T @ (residual - C @ np.linalg.lstsq(C, residual)[0]) / (len(y) * penalty)
    return np.where(coef != 0, np.abs(gradient - np.sign(coef)), np.abs(gradient) - 1).max()


def draw_problem(seed, n, p, structure):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    half = p // 2
    if structure == "correlated":
        X += 3 * rng.normal(size=(n, 1))
    elif structure == "copies":
        X[:, :half] = X[:, half : 2 * half] * rng.choice([-1, 1], half)
    elif structure == "near copies":
        X[:, :half] = X[:, half : 2 * half] + 10.0 ** -rng.integers(2, 12) * X[:, :half]
    elif structure == "low rank":
        X = rng.normal(size=(n, 5)) @ rng.normal(size=(5, p)) + 10.0 ** -rng.integers(1, 5) * X
    elif structure == "random walks":
        X = X.cumsum(axis=0)
    elif structure == "dummies":
        X = (X > 0.7).astype(float)
    y = X @ rng.normal(size=p) / np.sqrt(p) + rng.normal(size=n)
    return X, np.round(y) if structure == "dummies" else y, rng.normal(size=(seed % 3, n))


def create_lasso(wide, X, y, controls, **options):
    """Create a `Lasso` that uses a working set if and only if `wide`, whatever the shape of X."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("denseridge.linalg.lasso.is_wide", lambda n, p: wide)
        return Lasso(Matrix(np.asfortranarray(X) if wide else X), y, controls, **options)


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize(
    "structure",
    ["plain", "correlated", "copies", "near copies", "low rank", "random walks", "dummies"],
)
@settings(max_examples=50)
@given(seed=st.integers(0, 2**31), n=st.integers(6, 50), p=st.integers(1, 250))
def test_solutions_are_optimal(wide, structure, seed, n, p):
    X, y, controls = draw_problem(seed, n, p + wide, structure)
    lasso = create_lasso(wide, X, y, controls)
    penalties = max(lasso.max_penalty, 1e-3) * np.logspace(0, -3, 100)
    for stop in (1, 20, 60, 100):
        coef = lasso.compute_coefficients(penalties[:stop])
        violation = compute_kkt_violation(X, y, controls, coef, penalties[stop - 1])
        # A Gram matrix cannot distinguish columns that agree to seven digits.
        assert violation < (
            1e-6 * penalties[0] / penalties[stop - 1] if structure == "near copies" else 1e-8
        )


@given(seed=st.integers(0, 2**31), n=st.integers(6, 50), wide=st.booleans())
def test_no_column_is_selected_at_max_penalty(seed, n, wide):
    lasso = create_lasso(wide, *draw_problem(seed, n, 60, "plain"))
    assert not lasso.compute_coefficients(np.array([lasso.max_penalty])).any()


def test_solution_is_optimal_at_a_penalty_below_screening_precision():
    X, y, controls = draw_problem(0, 30, 300, "plain")
    X[1] = X[0]  # so that the residual never vanishes
    coef = Lasso(Matrix(np.asfortranarray(X)), y, controls).compute_coefficients(np.array([1e-7]))
    assert compute_kkt_violation(X, y, controls, coef, 1e-7) < 1e-6


@pytest.mark.parametrize("wide", [False, True])
def test_columns_that_the_controls_span_are_never_selected(wide):
    X, y, controls = draw_problem(2, 40, 2, "plain")
    lasso = create_lasso(wide, controls.T @ X[:2] + 1, y, controls)
    assert lasso.max_penalty == 0
    assert not lasso.compute_coefficients(np.array([1e-20])).any()


def test_single_small_penalty_is_optimal_on_a_wide_matrix():
    X, y, controls = draw_problem(1, 40, 900, "correlated")
    lasso = Lasso(Matrix(X), y, controls)
    penalty = 1e-3 * lasso.max_penalty
    coef = lasso.compute_coefficients(np.array([penalty]))
    assert compute_kkt_violation(X, y, controls, coef, penalty) < 1e-8


@pytest.mark.parametrize("structure", ["plain", "correlated", "copies"])
@pytest.mark.parametrize(("n", "p"), [(30, 200), (90, 400)])
def test_screened_path_matches_full_path(structure, n, p):
    X, y, controls = draw_problem(2, n, p, structure)
    folds = [Fold(Matrix(X), np.arange(5, n), np.arange(5))]
    screened, full = (create_lasso(wide, X, y, controls) for wide in (True, False))
    penalties = full.max_penalty * np.logspace(0, -3, 100)
    expected = full.sum_squared_errors(folds, penalties)
    assert screened.sum_squared_errors(folds, penalties) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(("n", "p"), [(200, 13), (1400, 100)])
def test_validation_errors_with_multipliers_match_explicit_fits(n, p):
    X, y, controls = draw_problem(5, n, p, "correlated")
    train, test, scale = np.arange(n // 3), np.arange(n // 3, n), np.geomspace(0.1, 10, p)
    folds = [Fold(Matrix(X), train, test)]
    lasso = Lasso(Matrix(X / scale), y, controls, multipliers=scale)
    training_lasso = Lasso(Matrix(X[train]), y[train], controls[:, train])
    penalties = lasso.max_penalty * np.logspace(0, -3, 7)
    C = np.column_stack([np.ones(n), controls.T])
    for stop, error in enumerate(lasso.sum_squared_errors(folds, penalties), 1):
        coef = training_lasso.compute_coefficients(penalties[:stop])
        violation = compute_kkt_violation(
            X[train], y[train], controls[:, train], coef, penalties[stop - 1]
        )
        residual = y - X @ coef
        residual -= C @ np.linalg.lstsq(C[train], residual[train])[0]
        assert violation < 1e-8
        assert error == pytest.approx(residual[test] @ residual[test], rel=1e-10)


def test_control_that_is_zero_on_training_rows_is_ignored():
    X, y, controls = draw_problem(2, 30, 8, "plain")
    folds = [Fold(Matrix(X), np.arange(5, 30), np.arange(5))]
    padded_controls = np.vstack([np.arange(30) < 3, controls])
    unpadded, padded = (
        Lasso(Matrix(X), y, control_rows) for control_rows in (controls, padded_controls)
    )
    penalties = np.array([0.1, 0.01])
    expected = unpadded.sum_squared_errors(folds, penalties)
    assert padded.sum_squared_errors(folds, penalties) == pytest.approx(expected, rel=1e-10)
