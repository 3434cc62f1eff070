"""Tests of the estimators' scikit-learn interface, and of `SklearnAdapter`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    Ridge,
    RidgeClassifier,
    RidgeCV,
)
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

import denseridge as dr
from denseridge.estimators.adapter import SklearnAdapter

CV_REGRESSORS = [
    dr.SingleRidge(),
    dr.DoubleRidge(),
    dr.FactorAdjustedRidge(),
    dr.FactorAdjustedLasso(),
    dr.PCRCV(),
]
REGRESSORS = [*CV_REGRESSORS, dr.MarginalRidge(), dr.FixedRidge(), dr.PCR(), dr.AR()]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 2)) @ rng.normal(size=(2, 14)) + rng.normal(size=(60, 14)) + 5
    y = X @ rng.normal(size=14) + rng.normal(size=60)
    return pd.DataFrame(X, columns=list("abcdefghijklmn")), y


@pytest.mark.parametrize("regressor", REGRESSORS, ids=repr)
def test_regressor_passes_scikit_learn_checks(regressor):
    check_estimator(regressor, on_skip=None)


@pytest.mark.parametrize("regressor", REGRESSORS, ids=repr)
def test_fit_matches_solve_and_column_names_match_indices(regressor, data):
    X, y = data
    if isinstance(regressor, dr.MarginalRidge):  # Its default differs between fit and solve.
        regressor = dr.MarginalRidge(standardize=True)
    elif hasattr(regressor, "center"):  # So does this default.
        regressor = clone(regressor).set_params(center="fold")
    by_name = clone(regressor).set_params(unpenalized=["c", "a"]).fit(X, y)
    splits = list(KFold(5, shuffle=True, random_state=0).split(X))
    design = dr.Design(X.drop(columns=["a", "c"]), split=lambda _: splits)
    lags = X[["c", "a"]].values
    assert_allclose(by_name.predict(X), regressor.solve(design, y, lags).predict(design.X, lags))
    assert_allclose(by_name.predict(X), X.values @ by_name.coef_ + by_name.intercept_)
    by_index = clone(regressor).set_params(unpenalized=[2, 0]).fit(X.values, y)
    assert_allclose(pickle.loads(pickle.dumps(by_name)).coef_, by_index.coef_)


@pytest.mark.parametrize("regressor", REGRESSORS, ids=repr)
@settings(max_examples=25)
@given(
    n=st.integers(8, 30),
    p=st.integers(2, 40),
    scale=st.sampled_from([1e-8, 1e8]),
    shift=st.floats(-1e3, 1e3),
)
def test_predictions_are_equivariant_to_scale_and_shift(regressor, n, p, scale, shift):
    rng = np.random.default_rng([n, p])
    X = rng.normal(size=(n, p))
    y = X[:, -1] + rng.normal(size=n)
    model = clone(regressor).set_params(unpenalized=[0])
    predictions = model.fit(X, y).predict(X)
    if isinstance(model, dr.FixedRidge):
        model.set_params(penalty=scale**2)
    X_transformed = (X + shift) * scale
    assert_allclose(
        model.fit(X_transformed, 3 * y + shift).predict(X_transformed),
        3 * predictions + shift,
        atol=1e-6,
    )


@pytest.mark.parametrize("regressor", REGRESSORS, ids=repr)
def test_degenerate_data_is_fitted_exactly(regressor, data):
    X, y = data
    assert_allclose(clone(regressor).fit(X, 0 * y + 2).predict(X), 2)
    assert_allclose(clone(regressor).fit(0 * X + 0.1, y).predict(X), y.mean())
    exact_model = clone(regressor).set_params(unpenalized="a").fit(X, 2 * X.a)
    assert_allclose(exact_model.predict(X), 2 * X.a)


@pytest.mark.parametrize("regressor", CV_REGRESSORS, ids=repr)
def test_splitter_and_its_list_of_splits_give_equal_cv_errors(regressor, data):
    X, y = data
    for cv in (GroupKFold(3), TimeSeriesSplit(3), dr.BlockedFolds(4, gap=2)):
        groups = np.arange(60) // 5 if isinstance(cv, GroupKFold) else None
        by_splitter = clone(regressor).set_params(cv=cv).fit(X, y, groups=groups)
        by_list = clone(regressor).set_params(cv=list(cv.split(X, y, groups))).fit(X, y)
        assert np.array_equal(by_splitter.cv_errors_, by_list.cv_errors_)


def test_penalty_is_bias_corrected_minimiser_and_equals_alpha_over_n(data):
    X, y = data
    model = dr.DoubleRidge().fit(X, y)
    assert model.penalty_ == pytest.approx(0.8 * model.penalties_[model.cv_errors_.argmin()])
    assert_allclose(model.coef_, Ridge(60 * model.penalty_).fit(X, y).coef_)


def test_large_means_do_not_reduce_accuracy(data):
    X, y = data
    X = X.round(3) * 1000 // 1  # Integers remain exact after the shift.
    shifted = dr.DoubleRidge().fit(X + 2.0**40, y).predict(X + 2.0**40)
    unshifted = dr.DoubleRidge().fit(X, y).predict(X)
    assert_allclose(shifted - shifted.mean(), unshifted - unshifted.mean(), atol=1e-10)


def test_grid_search_tunes_regressor_in_pipeline(data):
    scaler = StandardScaler().set_output(transform="pandas")
    pipeline = make_pipeline(scaler, dr.PCR(unpenalized=["a"]))
    search = GridSearchCV(pipeline, {"pcr__n_factors": [0, 13]}, cv=3).fit(*data)
    assert search.best_params_ == {"pcr__n_factors": 13}


@pytest.mark.parametrize(
    ("model", "row_count", "message"),
    [
        (dr.DoubleRidge(), 4, "Too few rows for 5 folds"),
        (dr.DoubleRidge(cv="five"), 60, "cv must be"),
        (dr.DoubleRidge(penalties=[0, 1]), 60, "positive"),
        (dr.DoubleRidge(unpenalized=["aa"]), 60, "Did you mean 'a'"),
        (dr.DoubleRidge(unpenalized=[14]), 60, "out of range"),
        (dr.DoubleRidge(unpenalized=[0, "a"]), 60, "twice"),
        (dr.DoubleRidge(unpenalized=[True, False]), 60, "integer index or a name"),
        (dr.DoubleRidge(cv=dr.BlockedFolds(2, gap=40)), 60, "no training rows"),
        (dr.PCR(15), 60, "exceeds the predictors"),
        (dr.PCR(-1), 60, "n_factors must be an integer of at least 0"),
        (dr.FactorAdjustedLasso(7), 10, "in a training fold"),
    ],
)
def test_invalid_setting_raises_input_error(model, row_count, message, data):
    with pytest.raises(dr.InputError, match=message):
        model.fit(data[0][:row_count], data[1][:row_count])


def test_add_lags_aligns_rows_with_horizon():
    y = pd.Series(np.arange(8.0), pd.period_range("2020-01", periods=8, freq="M"))
    X, target, lags, latest = dr.add_lags((10 * y).to_frame("x"), y, 2, horizon=3)
    assert (list(target), lags) == ([4, 5, 6, 7], ["lag1", "lag2"])
    assert X.iloc[0].tolist() == [1, 0, 10]
    assert latest.values.tolist() == [[7, 6, 70]]
    for invalid_y in (y[::-1], y.drop(y.index[3]), y.to_timestamp().drop("2020-04-01")):
        with pytest.raises(dr.InputError, match="dates"):
            dr.add_lags(invalid_y.to_frame("x"), invalid_y, 1)


def solve_with_adapter(regressor, data, **options):
    X, y = data
    design, lags = dr.Design(X.values[:, 2:], seed=3), X.values[:, :2]
    return SklearnAdapter(regressor, **options).solve(design, y, lags), design, lags


def test_adapter_recovers_unscaled_coefficients_from_pipeline(data):
    fit, _, _ = solve_with_adapter(make_pipeline(StandardScaler(), LinearRegression()), data)
    assert_allclose([*fit.lag_coef, *fit.coef], LinearRegression().fit(*data).coef_)


@pytest.mark.parametrize(
    "regressor",
    [
        DecisionTreeRegressor(),
        TransformedTargetRegressor(Ridge(), func=np.arcsinh, inverse_func=np.sinh),
        make_pipeline(FunctionTransformer(lambda X: X.clip(-20, 30)), Ridge()),
        make_pipeline(FunctionTransformer(lambda X: np.log(X + 9)), Ridge()),
    ],
    ids=["tree", "link", "clipped far out", "logarithm"],
)
def test_adapter_sets_no_coefficients_unless_predict_is_affine(regressor, data):
    fit, design, lags = solve_with_adapter(regressor, data)
    assert fit.coef is None
    assert_allclose(fit.predict(design.X, lags), fit.details["model"].predict(data[0].values))


def test_adapter_identifies_lags_and_shares_folds(data):
    only_lags = ColumnTransformer([("lags", "passthrough", make_column_selector("^lag"))])
    fit, design, lags = solve_with_adapter(
        make_pipeline(only_lags, LinearRegression()), data, named_columns=True
    )
    assert_allclose(fit.lag_coef, LinearRegression().fit(lags, data[1]).coef_)
    fit, _, _ = solve_with_adapter(
        dr.DoubleRidge(), data, lags_parameter="unpenalized", shared_folds=5
    )
    assert_allclose(fit.coef, dr.DoubleRidge().solve(design, data[1], lags).coef)
    with pytest.raises(dr.InputError, match="`cv` parameter"):
        SklearnAdapter(Ridge(), shared_folds=5)
    assert (
        solve_with_adapter(RidgeCV(), data, shared_folds=3)[0].details["model"].cv[2][1].size == 20
    )


def test_adapter_predicts_classifier_probabilities(data):
    X, y = data[0], 1.0 * (data[1] > np.median(data[1]))
    fit, design, lags = solve_with_adapter(LogisticRegression(C=0.1), (X, y))
    expected = LogisticRegression(C=0.1).fit(X, y).predict_proba(X)[:, 1]
    assert_allclose(fit.predict(design.X, lags), expected, atol=1e-6)
    with pytest.raises(dr.InputError, match="no predict_proba"):
        SklearnAdapter(RidgeClassifier())


def test_subclass_that_overrides_solve_inherits_no_tags():
    class Inheriting(dr.DoubleRidge):
        pass

    class Overriding(dr.DoubleRidge):
        def solve(self, design, y, lags):
            return dr.AR().solve(design, y, lags)

    class Declaring(Overriding):
        tags = ("pcr",)

    assert [c.tags for c in (Inheriting, Overriding, Declaring)] == [("ridge",), (), ("pcr",)]


@pytest.mark.parametrize("model", REGRESSORS, ids=repr)
def test_scale_beyond_double_precision_raises_input_error(model):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 8)), rng.normal(size=30)
    for scale in (1e-200, 1e-90, 1e90, 1e200):
        with pytest.raises(dr.InputError, match="Rescale"):
            clone(model).fit(X * scale, y)
    if not isinstance(model, dr.FixedRidge):
        expected = clone(model).fit(X, y).predict(X)
        for X_scaled in (X * 2.0**-160, X * 2.0**160):
            assert_allclose(clone(model).fit(X_scaled, y).predict(X_scaled), expected, atol=1e-8)
