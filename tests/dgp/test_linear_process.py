import numpy as np
import pytest
from numpy.testing import assert_allclose

from denseridge.contracts import Streams
from denseridge.dgp.coefficients import Blocks, Decaying
from denseridge.dgp.correlation import AR1Correlation, Equicorrelated, Uncorrelated
from denseridge.dgp.linear_process import GaussianLinearProcess

INDEX_DISTANCES = np.abs(np.subtract.outer(np.arange(12), np.arange(12)))


@pytest.mark.parametrize(
    ("correlation", "sigma"),
    [
        (Uncorrelated(), np.eye(12)),
        (AR1Correlation(coefficient=-0.7), (-0.7) ** INDEX_DISTANCES),
        (Equicorrelated(coefficient=0.3), 0.3 + 0.7 * np.eye(12)),
    ],
)
@pytest.mark.parametrize(
    ("coefficients", "beta"),
    [
        (Decaying(rate=0.5, terms=12), 1 / np.sqrt(np.arange(1, 13))),
        (Blocks(sizes=(3, 9), shares=(4, 3)), np.repeat([2.0, 1.0], [3, 9])),
    ],
)
def test_draws_and_exact_variance_match_the_full_model(correlation, sigma, coefficients, beta):
    process = GaussianLinearProcess(
        n=50_000, p=5, coefficients=coefficients, correlation=correlation, signal=2, noise=0.5
    )
    beta = beta * np.sqrt(2 / (beta @ sigma @ beta))
    predictors = process.predictors(Streams(0, 0))
    sample = process.response(predictors, Streams(0, 0))

    # (x, μ, y) as linear functions of all the terms and the error
    transform = np.vstack([np.eye(5, 13), np.append(beta, 0), np.append(beta, np.sqrt(0.5))])
    joint_covariance = np.eye(13)
    joint_covariance[:12, :12] = sigma
    sample_covariance = np.cov(np.c_[predictors.x, sample.mean, sample.y].T)
    assert_allclose(
        sample_covariance, transform @ joint_covariance @ transform.T, rtol=0.03, atol=0.03
    )

    coef = np.linspace(-1, 1, 5)
    coef_error = np.pad(coef, (0, 7)) - beta
    assert_allclose(sample.law.variance(coef), coef_error @ sigma @ coef_error, rtol=1e-12)


def test_invalid_settings_raise_value_error():
    with pytest.raises(ValueError, match=r"at most the 4 terms of dgp\.coefficients, got 5"):
        GaussianLinearProcess(n=9, p=5, coefficients=Decaying(terms=4), correlation=Uncorrelated())
    with pytest.raises(ValueError, match="one share for each"):
        Blocks(sizes=(3, 9), shares=(1,))
