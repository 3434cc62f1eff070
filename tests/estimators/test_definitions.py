"""Tests of each estimator against the reference implementation of its definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import Reference

import denseridge as dr

SHAPES = {"tall": (90, 20), "square": (60, 60), "wide": (30, 70), "very wide": (24, 200)}
VARIANTS = ["regular", "duplicate and constant", "no lags", "collinear lags"]


class Dataset:
    def __init__(self, shape, variant, seed=0):
        n, p = shape
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n + 9, 3)) @ rng.normal(size=(3, p)) + rng.normal(size=(n + 9, p)) + 2
        lags = rng.normal(size=(n + 9, 0 if variant == "no lags" else 3)) + X[:, :1] / 3
        y = X @ rng.normal(size=p) / np.sqrt(p) + lags.sum(axis=1) / 3 + rng.normal(size=n + 9)
        if variant == "duplicate and constant":
            X[:, 1], X[:, 2], X[:, 5] = X[:, 0], -X[:, 0], 0.1
        elif variant == "collinear lags":
            lags[:, 1], lags[:, 2] = 2 * lags[:, 0], 4.0
        elif variant == "spread scales":
            X *= rng.permutation(np.logspace(-6, 6, p))
        elif variant == "near duplicates":
            X[:, p // 2 :] = X[:, : p // 2] + 1e-7 * X[:, p // 2 :]
        elif variant == "large means":
            X += 1e6
        self.design, self.y, self.lags = dr.Design(X[:n], seed=seed), y[:n], lags[:n]
        self.new_rows = X[n:], lags[n:]
        splits = [(fold.train, fold.test) for fold in self.design.folds(5)]
        self.reference = Reference(X[:n], y[:n], lags[:n], *self.new_rows, splits)

    def solve(self, estimator):
        return estimator.solve(self.design, self.y, self.lags)

    def assert_predictions(self, fit, expected):
        assert_allclose(
            fit.predict(*self.new_rows), expected, atol=1e-8 * np.abs(expected).max(), rtol=0
        )


@pytest.fixture(params=[(s, f) for s in SHAPES for f in VARIANTS], ids=" ".join, scope="module")
def dataset(request):
    return Dataset(SHAPES[request.param[0]], request.param[1])


def test_ar_and_pcr_match_reference(dataset):
    dataset.assert_predictions(dataset.solve(dr.AR()), dataset.reference.predict_pcr(0))
    for n_factors in (0, 3, 14):
        dataset.assert_predictions(
            dataset.solve(dr.PCR(n_factors)), dataset.reference.predict_pcr(n_factors)
        )


def test_pcr_cv_matches_reference(dataset):
    fit = dataset.solve(dr.PCRCV())
    expected, expected_curve = dataset.reference.predict_pcr_cv()
    assert_allclose(fit.details["cv_errors"], expected_curve, rtol=1e-8)
    dataset.assert_predictions(fit, expected)


@pytest.mark.parametrize(
    ("estimator", "double", "n_factors"),
    [
        (dr.SingleRidge(), False, 0),
        (dr.DoubleRidge(), True, 0),
        (dr.FactorAdjustedRidge(3, double=False), False, 3),
        (dr.FactorAdjustedRidge(3), True, 3),
    ],
    ids=["SRR", "DRR", "FaSRR", "FaDRR"],
)
def test_cross_validated_ridge_matches_reference(dataset, estimator, double, n_factors):
    penalties = dataset.solve(estimator).details["penalties"][::6]
    fit = dataset.solve(dr.FactorAdjustedRidge(n_factors, double=double, penalties=penalties))
    assert_allclose(dataset.solve(estimator).details["cv_errors"][::6], fit.details["cv_errors"])
    expected, expected_curve = dataset.reference.predict_cv_ridge(penalties, double, n_factors)
    assert_allclose(fit.details["cv_errors"], expected_curve, rtol=1e-8)
    dataset.assert_predictions(fit, expected)


def test_marginal_ridge_matches_reference(dataset):
    fit = dataset.solve(dr.MarginalRidge())
    penalty, deviance = fit.diagnostics["penalty"], dataset.reference.compute_restricted_deviance
    expected_curve = np.array([deviance(value) for value in fit.details["penalties"]])
    assert np.ptp(fit.details["deviances"] - expected_curve) < 1e-7
    assert deviance(penalty) <= expected_curve.min() + 1e-8
    dataset.assert_predictions(fit, dataset.reference.predict_fixed_ridge(penalty))


def test_factor_adjusted_lasso_matches_reference(dataset):
    penalties = dataset.solve(dr.FactorAdjustedLasso(3)).details["penalties"][50::12]
    fit = dataset.solve(dr.FactorAdjustedLasso(3, penalties=penalties))
    expected, expected_curve = dataset.reference.predict_lasso(penalties, 3)
    assert_allclose(fit.details["cv_errors"], expected_curve, rtol=1e-8)
    assert_allclose(fit.predict(dataset.design.X, dataset.lags), expected, atol=1e-8)


@pytest.mark.parametrize("variant", ["spread scales", "near duplicates", "large means"])
@pytest.mark.parametrize("shape", [*SHAPES.values(), (1200, 30)], ids=[*SHAPES, "very tall"])
def test_ill_conditioned_inputs_are_accurate_to_eight_digits(shape, variant):
    dataset = Dataset(shape, variant)
    dataset.assert_predictions(dataset.solve(dr.PCR(7)), dataset.reference.predict_pcr(7))
    fit = dataset.solve(dr.PCRCV())
    dataset.assert_predictions(fit, dataset.reference.predict_pcr(fit.diagnostics["n_factors"]))
    # At smaller penalties, rounding in the reference's factors affects its eighth digit.
    penalties = dataset.solve(dr.SingleRidge()).details["penalties"][-100:]
    for estimator in (
        dr.FixedRidge(1.0),
        dr.SingleRidge(),
        dr.DoubleRidge(),
        dr.MarginalRidge(),
        dr.FactorAdjustedRidge(3, penalties=penalties),
    ):
        fit = dataset.solve(estimator)
        expected = dataset.reference.predict_fixed_ridge(
            fit.diagnostics["penalty"], fit.diagnostics.get("n_factors", 0)
        )
        dataset.assert_predictions(fit, expected)


def test_cv_errors_match_reference_on_very_tall_design():
    dataset = Dataset((1200, 30), "regular")
    penalties = np.logspace(-3, 1, 4)
    fit = dataset.solve(dr.DoubleRidge(penalties=penalties))
    assert_allclose(
        fit.details["cv_errors"], dataset.reference.predict_cv_ridge(penalties, True)[1], 1e-9
    )


def test_double_ridge_is_single_ridge_without_lags():
    dataset = Dataset((50, 50), "no lags")
    assert np.array_equal(
        dataset.solve(dr.DoubleRidge()).coef, dataset.solve(dr.SingleRidge()).coef
    )


def test_bai_ng_finds_planted_factors():
    assert Dataset((90, 80), "regular").solve(dr.PCR()).diagnostics["n_factors"] == 3


def test_preliminary_penalty_follows_theorem_6():
    dataset, penalties = Dataset((40, 50), "regular"), np.logspace(-2, 2, 5)
    eigenvalues = np.linalg.svd(dataset.reference.X, compute_uv=False)[:3] ** 2 / 40
    for setting, penalty in [
        (2.5, 2.5),
        ("eigenvalue", eigenvalues[2]),
        ("geometric", np.prod(eigenvalues) ** (1 / 3)),
        ([0.5, 0, 0.5], np.sqrt(eigenvalues[0] * eigenvalues[2])),
    ]:
        model = dr.DoubleRidge(penalties=penalties, max_factors=2, preliminary_penalty=setting)
        expected_curve = dataset.reference.predict_cv_ridge(penalties, True, preliminary=penalty)[1]
        assert_allclose(dataset.solve(model).details["cv_errors"], expected_curve, rtol=1e-8)
    for invalid_setting in (0, "mean", [1, 0, 0], [0.5, 0.5], None):
        with pytest.raises(dr.InputError, match="preliminary_penalty"):
            dr.DoubleRidge(max_factors=2, preliminary_penalty=invalid_setting).check(40, 50, 3)


def test_coefficients_are_bit_identical_regardless_of_earlier_fits():
    estimators = [dr.PCR(3), dr.PCRCV(), dr.SingleRidge(), dr.DoubleRidge(), dr.MarginalRidge()]
    estimators += [dr.FactorAdjustedRidge(3), dr.DoubleRidge(penalties=[1, 2], standardize=True)]
    shared_dataset = Dataset((60, 60), "regular")
    for estimator in estimators + estimators[::-1]:
        expected = Dataset((60, 60), "regular").solve(estimator)
        estimator.solve(shared_dataset.design, shared_dataset.y**2, shared_dataset.lags)
        for _ in range(2):  # The second call uses the cached cross-validation.
            assert np.array_equal(shared_dataset.solve(estimator).coef, expected.coef)
