"""Tests of sample weights, multiple responses and `standardize` against equivalent fits."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline

import denseridge as dr
from denseridge.estimators.base import Regressor

WEIGHTED_MODELS = [
    dr.AR(),
    dr.PCR(),
    dr.PCRCV(),
    dr.FixedRidge(0.3, standardize=True),
    dr.SingleRidge(),
    dr.DoubleRidge(),
    dr.FactorAdjustedRidge(),
    dr.FactorAdjustedLasso(),
    dr.MarginalRidge(),
    dr.SpectralRegressor("gradient_flow"),
]
BLOCK_MODELS = [dr.BlockJamesStein(), dr.BlockJamesSteinSelector(), dr.ComponentJamesStein()]
parametrize_shapes = pytest.mark.parametrize("shape", [(70, 14), (30, 90)], ids=["tall", "wide"])


def draw_sample(n, p, responses=()):
    rng = np.random.default_rng([n, p])
    X = 2 * rng.normal(size=(n, 2)) @ rng.normal(size=(2, p)) + rng.normal(size=(n, p)) + 3
    return X, X @ rng.normal(size=(p, *responses)) / np.sqrt(p) + rng.normal(size=(n, *responses))


def get_fitted_attributes(model):
    return {k: v for k, v in vars(model).items() if k.endswith("_") and k != "n_features_in_"}


def clone_with_folds(model, splits):
    model = clone(model).set_params(unpenalized=[3, 0])
    return model.set_params(cv=splits) if hasattr(model, "cv") else model


@parametrize_shapes
@pytest.mark.parametrize("model", WEIGHTED_MODELS, ids=repr)
def test_integer_weights_equal_repeated_rows(model, shape):
    X, y = draw_sample(*shape)
    weights = np.random.default_rng(1).integers(0, 5, len(y))
    row_indices = np.arange(len(y)).repeat(weights)
    splits = list(KFold(4, shuffle=True, random_state=0).split(X))
    repeated_splits = [
        tuple(np.isin(row_indices, rows).nonzero()[0] for rows in split) for split in splits
    ]
    expected = get_fitted_attributes(
        clone_with_folds(model, repeated_splits).fit(X[row_indices], y[row_indices])
    )
    for name, value in get_fitted_attributes(
        clone_with_folds(model, splits).fit(X, y, weights)
    ).items():
        assert_allclose(value, expected[name], rtol=1e-7, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("model", WEIGHTED_MODELS, ids=repr)
def test_non_integer_weights_are_scale_invariant(model):
    X, y = draw_sample(40, 30)
    weights = np.random.default_rng(1).random(40)
    small, large = (clone(model).fit(X, y, weights * c).predict(X) for c in (1e-9, 1e6))
    assert_allclose(small, large)
    assert_allclose(clone(model).fit(X, y, 0.1).predict(X), clone(model).fit(X, y).predict(X))


@pytest.mark.parametrize("weights", [[-1.0] + [1] * 19, [0] * 20, [1] * 19, [np.nan] * 20])
def test_invalid_sample_weight_raises_value_error(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        dr.DoubleRidge().fit(*draw_sample(20, 4), weights)


def test_unsupported_sample_weight_raises_error():
    class CustomRidge(dr.DoubleRidge):
        def solve(self, design, y, lags):
            return dr.Fit(coef=np.zeros(design.p), intercept=y.mean())

    X, y = draw_sample(20, 4, (2,))
    assert_allclose(CustomRidge().fit(X, y).predict(X)[0], y.mean(axis=0))
    with pytest.raises(dr.InputError, match="sample_weight is not supported by CustomRidge"):
        CustomRidge().fit(X, y, np.arange(20))
    with pytest.raises(TypeError):
        dr.BlockJamesStein().fit(X, y[:, 0], np.arange(20))


def test_weights_and_groups_are_routed():
    X, y = draw_sample(40, 6)
    groups, weights = np.arange(40) // 4, np.arange(40) % 3
    direct = dr.DoubleRidge(cv=GroupKFold(3)).fit(X, y, weights, groups=groups)
    with sklearn.config_context(enable_metadata_routing=True):
        requesting_model = clone(direct).set_fit_request(groups=True, sample_weight=True)
        routed = make_pipeline(requesting_model).fit(X, y, groups=groups, sample_weight=weights)
    assert np.array_equal(routed[-1].cv_errors_, direct.cv_errors_)


@parametrize_shapes
@pytest.mark.parametrize("model", WEIGHTED_MODELS, ids=repr)
def test_multiple_responses_match_separate_fits(model, shape):
    X, Y = draw_sample(*shape, (17,))
    model = clone_with_folds(model, 3)
    joint_model = clone(model).fit(X, Y)
    for k in (0, 5, 16):
        assert_allclose(joint_model.predict(X)[:, k], model.fit(X, Y[:, k]).predict(X), atol=1e-9)
        for name, value in get_fitted_attributes(model).items():
            assert_allclose(getattr(joint_model, name)[k], value, 1e-8, 1e-10, err_msg=name)
    assert model.fit(X, Y[:, :1]).predict(X).shape == (len(X),)


@parametrize_shapes
@pytest.mark.parametrize("model", [*WEIGHTED_MODELS[1:], dr.ComponentJamesStein()], ids=repr)
def test_standardize_equals_fit_on_scaled_columns(model, shape):
    X, y = draw_sample(*shape)
    X[:, 5] = 2.0
    X_standardized = X / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    X_raw = X * np.logspace(-12, 12, X.shape[1])
    model = clone_with_folds(model, KFold(3))
    expected = model.set_params(standardize=False).fit(X_standardized, y).predict(X_standardized)
    model.set_params(standardize=True).fit(X_raw, y)
    assert_allclose(X_raw @ model.coef_ + model.intercept_, expected, atol=1e-8)


def test_marginal_ridge_standardises_in_fit_only():
    X, y = draw_sample(50, 20)
    X *= np.logspace(-3, 3, 20)
    solve_args = dr.Design(X), y, X[:, :0]
    raw_coef, standardized_coef = (
        dr.MarginalRidge(standardize=flag).solve(*solve_args).coef for flag in (False, True)
    )
    assert not np.allclose(raw_coef, standardized_coef, rtol=0.1)
    assert np.array_equal(dr.MarginalRidge().solve(*solve_args).coef, raw_coef)
    assert np.array_equal(dr.MarginalRidge().fit(X, y).coef_, standardized_coef)


@pytest.mark.parametrize("model", WEIGHTED_MODELS + BLOCK_MODELS, ids=repr)
def test_every_column_unpenalized_is_least_squares(model):
    X, y = draw_sample(30, 3)
    model = clone(model).fit(X, y).set_params(unpenalized=[2, 0, 1]).fit(X, y)
    expected = np.linalg.lstsq(np.column_stack([np.ones(30), X]), y)[0]
    assert_allclose([model.intercept_, *model.coef_], expected)
    assert not hasattr(model, "cv_errors_")


def test_cv_none_is_five_folds():
    X, y = draw_sample(30, 8)
    for cls in (dr.DoubleRidge, dr.PCRCV, dr.FactorAdjustedLasso):
        assert np.array_equal(cls(cv=None).fit(X, y).cv_errors_, cls().fit(X, y).cv_errors_)


def test_subclass_predicts_with_fit_predictor():
    class QuadraticRegressor(Regressor):
        unpenalized = 1

        def check(self, n, p, q):
            pass

        def solve(self, design, y, lags):
            return dr.Fit(predictor=lambda x, z: x[:, 1] ** 2 + z[:, 0])

    X, y = draw_sample(20, 3)
    assert_allclose(QuadraticRegressor().fit(X, y).predict(X), X[:, 2] ** 2 + X[:, 1])
