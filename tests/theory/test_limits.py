import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

import denseridge as dr
from denseridge import theory

BAI_SILVERSTEIN = np.array([1, 3, 3, 10, 10]) / 5.4
ratios = st.sampled_from([0.05, 0.5, 0.999, 1.0, 1.001, 2.0, 20.0])
scales = st.floats(-2, 2).map(lambda power: 10**power)
spectra = st.lists(scales, min_size=1, max_size=6)


def to_loss_pair(losses):
    return losses.test, losses.train


def test_losses_at_ratio_one_equal_the_golden_section():
    penalty, golden_section = dr.theory.optimal_penalty(1, 1), (5**0.5 - 1) / 2
    assert to_loss_pair(theory.ridge_limit(penalty, 1, 1)) == pytest.approx(
        (golden_section, 1 - golden_section)
    )
    limit = theory.spectral_limit(theory.shrinker("ridge", penalty), 1, 1)
    assert to_loss_pair(limit) == pytest.approx((0.618, 0.382), abs=5e-4)


@pytest.mark.parametrize("ratio", [0.3, 1.0, 2.5])
def test_marchenko_pastur_is_the_law_of_sample_eigenvalues(ratio):
    law, n = theory.MarchenkoPastur(ratio, variance=3.0), 200
    E = np.random.default_rng(0).normal(scale=3**0.5, size=(n, round(ratio * n)))
    eigenvalues = np.linalg.eigvalsh(E.T @ E / n)
    low, high = law.support
    points = np.linspace(low, high, 9)[1:]
    assert law.cdf(points) == pytest.approx((eigenvalues <= points[:, None]).mean(1), abs=0.03)
    assert law.cdf(points) == pytest.approx([law.atom + quad(law.pdf, low, x)[0] for x in points])
    assert law.cdf([-1, 0, np.inf]) == pytest.approx([0, law.atom, 1])
    assert law.pdf([-1, 0, high + 1]).tolist() == [0, 0, 0]
    moments = [law.integrate(lambda x, k=k: x**k) for k in range(3)]
    assert moments == pytest.approx([1 - law.atom, 3, 9 * (1 + ratio)])


@pytest.mark.parametrize("ratio", [0.05, 0.999, 1.0, 2.0])
@pytest.mark.parametrize("penalty", [1e-6, 0.7, 1e4])
def test_fixed_point_agrees_with_quadrature(ratio, penalty):
    integral = theory.spectral_limit(theory.shrinker("ridge", penalty), ratio, 0.8, 1.7, 2.5)
    fixed_point = theory.ridge_limit(penalty, ratio, 0.8, 1.7, [2.5, 2.5])
    assert to_loss_pair(fixed_point) == pytest.approx(to_loss_pair(integral), rel=1e-7)


@given(ratios, scales, scales, spectra)
def test_optimal_penalty_minimises_both_losses(ratio, tau2, sigma2, eigenvalues):
    penalties = theory.optimal_penalty(ratio, tau2, sigma2) * np.array([1, 0.7, 1.4])
    for path in to_loss_pair(theory.ridge_limit(penalties, ratio, tau2, sigma2, eigenvalues)):
        assert path[0] < path[1:].min()


@pytest.mark.parametrize("family", ["iterated_ridge", "gradient_flow", "soft_threshold", "cutoff"])
def test_optimal_ridge_has_lower_losses_than_other_families(family):
    ridge_losses = theory.ridge_limit(2, ratio=2, tau2=1)
    for penalty in (0.5, 1.3, 2, 4):
        family_losses = theory.spectral_limit(theory.shrinker(family, penalty), ratio=2, tau2=1)
        assert family_losses.test > ridge_losses.test
        assert family_losses.train > ridge_losses.train


def test_discontinuous_shrinker_is_integrated_accurately():
    limit = theory.spectral_limit(theory.shrinker("cutoff", 1.234), 2, tau2=1, sigma2=0)
    assert limit.test == pytest.approx(theory.MarchenkoPastur(2).cdf(1.234), rel=1e-6)


@pytest.mark.parametrize(
    ("ratio", "expected"), [(0.5, (2, 1)), (1, (np.inf, 2)), (4, (3 * 0.75 + 2 / 3, 2))]
)
def test_zero_penalty_gives_least_squares(ratio, expected):
    assert to_loss_pair(theory.ridge_limit(0, ratio, tau2=3, sigma2=2)) == pytest.approx(expected)
    assert to_loss_pair(theory.spectral_limit(lambda x: 1, ratio, 3, 2)) == pytest.approx(expected)


@pytest.mark.parametrize("penalty", [1e12, 1e100, np.inf])
def test_huge_penalty_gives_pcr(penalty):
    assert to_loss_pair(theory.ridge_limit(penalty, 2, 3, eigenvalues=[1, 4])) == pytest.approx(
        (7.5, 7.5)
    )


def test_singular_covariance_is_the_limit_of_regular_ones():
    singular, regular = (theory.ridge_limit(0.3, 2, 1, 1, [t, 1, 5]) for t in (0, 1e-10))
    assert to_loss_pair(singular) == pytest.approx(to_loss_pair(regular))


def test_losses_have_the_shape_of_the_penalty_array():
    path = theory.ridge_limit([[0.5, 1, 2]], 1, 1)
    assert path.test.shape == path.train.shape == (1, 3)
    assert (path.test[0, 2], path.train[0, 2]) == to_loss_pair(theory.ridge_limit(2, 1, 1))


@pytest.mark.parametrize("ratio", [0.5, 1, 2])
@pytest.mark.parametrize("spectrum", [np.ones(5), BAI_SILVERSTEIN], ids=["identity", "steps"])
def test_simulated_losses_are_within_three_percent_at_a_thousand_rows(ratio, spectrum):
    # The variation between designs is of order 1/n, so one design with many responses is enough.
    rng, n, p, draw_count = np.random.default_rng(0), 1000, round(1000 * ratio), 200
    variances, loadings, theta = np.resize(spectrum, p), rng.normal(size=(p, 2)), [[0.6], [0.2]]
    F, E = rng.normal(size=(n, 2)), rng.normal(size=(n, p)) * np.sqrt(variances)
    X, beta = F @ loadings.T + E, rng.normal(size=(p, draw_count)) / np.sqrt(p)
    mean = F @ theta + E @ beta
    y = mean + rng.normal(size=mean.shape)
    coef = X.T @ np.linalg.solve(X @ X.T + n * ratio * np.eye(n), y)
    test = np.sum((loadings.T @ coef - theta) ** 2, axis=0) + variances @ (coef - beta) ** 2
    limit = theory.ridge_limit(ratio, ratio, tau2=1, eigenvalues=spectrum)
    assert (test.mean(), np.mean((mean - X @ coef) ** 2)) == pytest.approx(
        to_loss_pair(limit), rel=0.03
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.ridge_limit(-1, 1, 1), "penalty"),
        (lambda: theory.ridge_limit(np.nan, 1, 1), "penalty"),
        (lambda: theory.ridge_limit("big", 1, 1), "penalty"),
        (lambda: theory.ridge_limit(1, 0, 1), "ratio"),
        (lambda: theory.ridge_limit(1, 1, -1), "tau2"),
        (lambda: theory.ridge_limit(1, 1, 1, eigenvalues=[1, -1]), "negative"),
        (lambda: theory.ridge_limit(1, 1, 1, eigenvalues=[]), "positive"),
        (lambda: theory.ridge_limit(1, 1, 1, eigenvalues=np.eye(2)), "shape"),
        (lambda: theory.spectral_limit(lambda x: x, 1, 1), r"\[0, 1\]"),
        (lambda: theory.spectral_limit(0.5, 1, 1), "function"),
        (lambda: theory.shrinker("rigde", 1), "Did you mean 'ridge'"),
        (lambda: theory.MarchenkoPastur(1, variance=0), "variance"),
    ],
)
def test_invalid_argument_raises_input_error(call, message):
    with pytest.raises(dr.InputError, match=message):
        call()
