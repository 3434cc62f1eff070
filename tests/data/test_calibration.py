import json
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

from denseridge.cli import main
from denseridge.data import calibrate
from denseridge.data.calibration import compute_principal_components, fit_var


def test_bundled_parameters_match_calibration_on_paper_vintage(paper_panel):
    bundled = json.loads((files("denseridge") / "dgp/fred_md_2021_09.json").read_text())
    fitted = calibrate(paper_panel)
    assert fitted.keys() == bundled.keys()
    any_version = {"denseridge_version": None}
    assert fitted.pop("provenance") | any_version == bundled["provenance"] | any_version
    for key, value in fitted.items():
        np.testing.assert_allclose(value, bundled[key], atol=1e-8)


def test_var_equals_statsmodels():
    from statsmodels.tsa.vector_ar.var_model import VAR

    scores = np.random.default_rng(0).normal(size=(80, 3))
    coefficients, covariance = fit_var(scores, 2)
    reference = VAR(scores).fit(2, trend="n")
    np.testing.assert_allclose(coefficients, reference.coefs, atol=1e-12)
    np.testing.assert_allclose(covariance, reference.sigma_u)


def test_components_are_normalised_and_invariant_to_column_order_and_scale():
    values = np.random.default_rng(0).normal(size=(50, 12))
    scores, loadings = compute_principal_components(values, 3)
    np.testing.assert_allclose(scores.T @ scores / 50, np.eye(3), atol=1e-12)
    assert (loadings.mean(axis=0) > 0).all()
    rescaled_scores, _ = compute_principal_components(values[:, ::-1] * np.arange(1, 13), 3)
    np.testing.assert_allclose(rescaled_scores, scores, atol=1e-10)


@pytest.fixture
def panel_directory(tmp_path, monkeypatch):
    months = pd.period_range("2000-01", periods=60, freq="M")
    values = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 6)), months, list("abcdef"))
    values.assign(flat=1, blank=None).to_csv(tmp_path / "panel.csv")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_calibrate_command_writes_parameters(panel_directory):
    assert main(["calibrate", "panel.csv", "--factors", "1", "--lags", "2", "--exclude", "a"]) == 0
    fitted = json.loads((panel_directory / "calibration.json").read_text())
    assert np.shape(fitted["var_coefficients"]) == (2, 1, 1)
    assert np.shape(fitted["loading_covariance"]) == (1, 1)
    assert fitted["provenance"]["series_used"] == 5
    assert fitted["provenance"]["dropped"] == ["flat", "blank"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "at least 8 non-constant series"),
        (["--lags", "12"], "needs 104 periods"),
        (["--factors", "0"], "at least 1"),
        (["--exclude", "flta"], "Did you mean 'flat'"),
        (["--output", "panel.csv"], "overwrite the data"),
    ],
)
def test_calibrate_command_rejects_invalid_arguments(panel_directory, capsys, flags, message):
    assert main(["calibrate", "panel.csv", *flags]) == 2
    assert message in capsys.readouterr().err
    assert not (panel_directory / "calibration.json").exists()
