"""Tests of `center`, against cross-validation that refits each fold from its raw rows."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import KFold, LeaveOneOut, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

import denseridge as dr
from denseridge.estimators.adapter import SklearnAdapter

PENALTIES = np.logspace(-3, 2, 6)
MODELS = [dr.SingleRidge(), dr.DoubleRidge(), dr.FactorAdjustedRidge(2), dr.PCRCV()]
SPLITTERS = [KFold(4, shuffle=True, random_state=0), LeaveOneOut(), TimeSeriesSplit(3)]


def draw_sample(n, p):
    rng = np.random.default_rng([n, p])
    X = rng.normal(size=(n, p)) + np.linspace(2, 3, n)[:, None]
    return X, X[:, :4].sum(axis=1) + rng.normal(size=n)


def compute_cv_errors(X, y, weights, cv, shrink):
    """Return the error curve. `shrink` maps eigenvalues to one row of factors per model."""
    error_sums, weight_sum = 0.0, 0.0
    for train, test in cv.split(X):
        X_fold, y_fold = (v - np.average(v[train], 0, weights[train]) for v in (X, y))
        roots = np.sqrt(weights[train])
        U, s, Vt = np.linalg.svd(roots[:, None] * X_fold[train], full_matrices=False)
        rank = np.sum(s > 1e-11)
        slopes = (roots * y_fold[train]) @ U[:, :rank] / s[:rank]
        coef = (shrink(s[:rank] ** 2 / weights[train].sum()) * slopes) @ Vt[:rank]
        error_sums += (coef @ X_fold[test].T - y_fold[test]) ** 2 @ weights[test]
        weight_sum += weights[test].sum()
    return error_sums / weight_sum


def shrink_by_ridge(eigenvalues, penalties=PENALTIES):
    return eigenvalues / (eigenvalues + penalties[:, None])


def shrink_by_truncation(eigenvalues):
    return np.tri(6, len(eigenvalues), -1)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("lag_count", [0, 2])
@pytest.mark.parametrize("cv", SPLITTERS, ids=lambda cv: type(cv).__name__)
@pytest.mark.parametrize("shape", [(40, 9), (24, 22), (20, 50)], ids=["tall", "square", "wide"])
def test_cv_errors_match_per_fold_fits(shape, cv, lag_count, is_weighted):
    X, y = draw_sample(*shape)
    weights = 1.0 + is_weighted * (np.arange(len(y)) % 3)
    lags, predictors = X[:, :lag_count], X[:, lag_count:]
    settings = {"cv": cv, "unpenalized": list(range(lag_count))}
    least_squares = dr.AR(unpenalized=range(lag_count)).fit(X, y, weights)
    preliminary = dr.FixedRidge(0.5, unpenalized=range(lag_count)).fit(X, y, weights)
    double_ridge = dr.DoubleRidge(penalties=PENALTIES, preliminary_penalty=0.5, **settings)
    for model, first_fit, shrink in [
        (dr.SingleRidge(penalties=PENALTIES, **settings), least_squares, shrink_by_ridge),
        (double_ridge, preliminary, shrink_by_ridge),
        (dr.PCRCV(max_factors=5, **settings), least_squares, shrink_by_truncation),
    ]:
        residual = y - lags @ first_fit.coef_[:lag_count]
        expected = compute_cv_errors(predictors, residual, weights, cv, shrink)
        model.fit(X, y, weights if is_weighted else None)
        assert_allclose(model.cv_errors_, expected, rtol=1e-8)


@pytest.mark.parametrize("shape", [(1200, 60), (20, 50)], ids=["tall", "wide"])
@pytest.mark.parametrize("variant", ["regular", "level shift", "tiny penalty", "dummy only"])
def test_cv_errors_match_per_fold_fits_in_large_or_ill_conditioned_folds(shape, variant):
    X, y = draw_sample(*shape)
    penalties = PENALTIES * (1e-9 if variant == "tiny penalty" else 1)
    is_in_first_fold = np.arange(len(y))[:, None] < len(y) // 4
    if variant == "level shift":
        X += 1e5 * is_in_first_fold
    elif variant == "dummy only":
        X *= is_in_first_fold
    cv, weights = KFold(4), np.ones(len(y))
    expected = compute_cv_errors(X, y, weights, cv, lambda v: shrink_by_ridge(v, penalties))
    assert_allclose(dr.SingleRidge(cv=cv, penalties=penalties).fit(X, y).cv_errors_, expected, 1e-6)
    expected = compute_cv_errors(X, y, weights, cv, shrink_by_truncation)
    assert_allclose(dr.PCRCV(cv=cv, max_factors=5).fit(X, y).cv_errors_, expected, 1e-6)


@pytest.mark.parametrize(
    "model", [*MODELS[:3], dr.PCRCV(max_factors=28), dr.FactorAdjustedLasso(2)], ids=repr
)
def test_leave_one_out_error_of_pure_noise_is_not_understated(model):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 90)), rng.normal(size=30)
    model = clone(model).set_params(cv=LeaveOneOut(), standardize=True)
    assert model.fit(X, y).cv_errors_.min() > 0.5 * y.var()
    if isinstance(model, dr.SingleRidge):
        assert model.set_params(center="sample").fit(X, y).cv_errors_.min() < 0.01 * y.var()


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_auto_is_fold_in_fit_and_sample_in_study(model):
    X, y = draw_sample(20, 30)
    models = {
        center: clone(model).set_params(center=center, cv=KFold(4))
        for center in ("auto", "fold", "sample")
    }
    expected = {center: m.fit(X, y).cv_errors_ for center, m in models.items()}
    assert np.array_equal(expected["auto"], expected["fold"])
    assert not np.allclose(expected["fold"], expected["sample"])
    expected["auto"] = expected["sample"]
    solve_args = dr.Design(X), y, X[:, :0]
    for center, regressor in models.items():
        assert_allclose(regressor.solve(*solve_args).details["cv_errors"], expected[center])
        pipeline = SklearnAdapter(make_pipeline(regressor)).solve(*solve_args).details["model"]
        assert_allclose(pipeline[-1].cv_errors_, expected[center])


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_pickle_contains_center_only_if_it_is_not_the_default(model):
    assert b"center" not in pickle.dumps(model)
    assert pickle.loads(pickle.dumps(model)).get_params() == model.get_params()
    assert pickle.loads(pickle.dumps(clone(model).set_params(center="fold"))).center == "fold"


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_unknown_center_raises_input_error(model):
    with pytest.raises(dr.InputError, match="Unknown center 'folds'"):
        clone(model).set_params(center="folds").check(20, 30, 0)
