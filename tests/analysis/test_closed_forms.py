"""The performance measures of `dr.simulate` agree with closed forms for a normal sample."""

import numpy as np
from scipy import stats

import denseridge as dr


def test_coverage_power_and_bias_match_their_closed_forms(tmp_path):
    n, mu = 4, 1.0
    cube = dr.simulate(
        lambda rng: rng.normal(mu, 1, n),
        {
            "t": lambda x: dr.Estimate(x.mean(), se=x.std(ddof=1) / n**0.5, df=n - 1),
            "z": lambda x: dr.Estimate(x.mean(), se=x.std(ddof=1) / n**0.5),
            "shrunk": lambda x: 0.8 * x.mean(),
        },
        truth=mu,
        replications=2000,
        workers=1,
        progress=False,
        output=tmp_path,
    )
    t_limit, z_limit = stats.t.ppf(0.975, n - 1), stats.norm.ppf(0.975)
    expected_values = {
        ("t", "coverage"): 0.95,
        ("z", "coverage"): 2 * stats.t.cdf(z_limit, n - 1) - 1,
        ("t", "rejection"): stats.ncf.sf(t_limit**2, 1, n - 1, n * mu**2),
        ("z", "rejection"): stats.ncf.sf(z_limit**2, 1, n - 1, n * mu**2),
        ("t", "model_se"): n**-0.5,
        ("shrunk", "bias"): -0.2 * mu,
        ("shrunk", "empirical_se"): 0.8 / n**0.5,
        ("shrunk", "rmse"): np.hypot(0.2 * mu, 0.8 / n**0.5),
    }
    performance = cube.dr.performance()
    for (estimator, measure), expected in expected_values.items():
        actual = performance.sel(estimator=estimator, measure=measure)
        assert abs(actual.value - expected) < 3.5 * actual.se < 0.04, (estimator, measure)
