import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import ElasticNet
from studies import run_cli

import denseridge as dr

EXPERIMENT_DIRECTORY = Path(__file__).parents[2] / "experiments" / "zou_hastie"


def test_path_solves_the_naive_elastic_net():
    estimator_class = runpy.run_path(str(EXPERIMENT_DIRECTORY / "elastic_net.py"))["Validated"]
    x, y = np.split(np.random.default_rng(0).normal(size=(20, 9)), [8], axis=1)
    y, lambda2 = y[:, 0], 0.7
    naive_path = estimator_class([lambda2]).compute_path(x, y, lambda2)
    for coef in naive_path[[10, 50, 90]]:
        half_lambda1 = np.abs(x.T @ (y - x @ coef) - lambda2 * coef).max()
        total_penalty = half_lambda1 + lambda2
        reference_model = ElasticNet(
            total_penalty / 20,
            l1_ratio=half_lambda1 / total_penalty,
            fit_intercept=False,
            tol=1e-12,
        )
        np.testing.assert_allclose(coef, reference_model.fit(x, y).coef_, atol=1e-8)
    np.testing.assert_allclose(
        estimator_class([lambda2], rescales=True).compute_path(x, y, lambda2), 1.7 * naive_path
    )


@pytest.mark.slow
def test_experiment_runs_and_reports_published_comparison(working_directory, capsys):
    settings = "experiment=zou_hastie", "replications=2", "workers=1", "output=study"
    assert run_cli("run", *settings, "--config-dir", EXPERIMENT_DIRECTORY) == 0
    cube = dr.load("study")
    assert not cube["status"].any()
    assert (cube["n_nonzero"].sel(estimator="Ridge").mean("replication") == [8, 8, 40, 40]).all()
    assert "of 24 numbers are in tolerance" in capsys.readouterr().out
