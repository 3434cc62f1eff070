import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso, Ridge
from studies import run_cli

import denseridge as dr
from denseridge.data import read_panel
from denseridge.dgp.panel.model import PanelModel
from denseridge.forecasting.diagnosis import sparsity_test
from denseridge.forecasting.diagnosis.diagnose import diagnose
from denseridge.forecasting.panel_simulation import build_real_sample
from denseridge.forecasting.study_type import DataSelection
from denseridge.linalg.ridge import CrossValidation

P = 24
DENSE, SPARSE = np.resize([0.2, -0.2], P), 1.0 * (np.arange(P) == 3)


def make_frame(beta, month_count=360):
    rng = np.random.default_rng(1)
    factor, idiosyncratic = rng.normal(size=(month_count, 1)), rng.normal(size=(month_count, P))
    frame = pd.DataFrame(
        factor + idiosyncratic, pd.period_range("1980-01", periods=month_count, freq="M")
    )
    y = np.r_[0, (0.5 * factor[:, 0] + idiosyncratic @ beta)[:-1]] + rng.normal(size=month_count)
    return frame.add_prefix("x").assign(y=y)


@pytest.fixture(autouse=True)
def reduce_draw_count(monkeypatch):
    monkeypatch.setattr(sparsity_test, "_DRAW_COUNT", 39)


@pytest.mark.parametrize(
    ("beta", "verdict", "favours"),
    [(DENSE, "dense", "ridge"), (SPARSE, "sparse", "lasso"), (0 * DENSE, "none", "factors")],
)
def test_planted_signal_gets_expected_verdict(beta, verdict, favours):
    diagnosis = diagnose(make_frame(beta, 480), "y")
    assert (diagnosis.verdict, diagnosis.favours) == (verdict, favours)
    assert diagnosis.interval[0] <= beta @ beta <= diagnosis.interval[1]
    assert diagnosis.interval[0] <= diagnosis.signal_to_noise <= diagnosis.interval[1]
    assert (diagnosis.p_value > 0.05) == (diagnosis.advantage is None) == (verdict == "none")
    assert str(diagnosis).startswith(diagnosis.headline)
    assert len(diagnosis.plot().axes) == (1 if verdict == "none" else 2)


def test_short_sample_is_undecided():
    diagnosis = diagnose(make_frame(0 * DENSE), "y", window=60)
    assert (diagnosis.verdict, diagnosis.favours, diagnosis.periods) == ("undecided", None, 60)
    assert diagnosis.detectable > 0.15


@pytest.mark.parametrize(
    ("observed", "shift", "verdict"),
    [
        (0.0, 10, "dense"),
        (5.0, 10, "dense"),
        (-10.0, 10, "sparse"),
        (-5.0, 10, "intermediate"),
        (-0.5, 1, "undecided"),
        (-5.0, 0.2, "undecided"),
    ],
)
def test_verdict_follows_p_values_and_separation(observed, shift, verdict):
    dense = np.linspace(-1, 1, 199)
    assert sparsity_test.Comparison(observed, dense, dense - shift).verdict == verdict


def test_cv_errors_match_scikit_learn():
    sample = build_real_sample(
        read_panel(make_frame(SPARSE, 90)), DataSelection(), {"target": "y"}, ""
    )
    model = PanelModel(sample.observed, 1)
    comparison = sparsity_test.RidgeLassoComparison(model, dr.Streams(0, 0))
    y = model.response - model.response.mean()
    x = model.design.centred / model.design.X.std(axis=0)

    def compute_cv_error(make_regressor):
        fits = (
            (make_regressor(fold.size).fit(x[fold.train], y[fold.train]), fold.test)
            for fold in comparison._folds
        )
        return sum(
            np.sum((y[test_rows] - fit.predict(x[test_rows])) ** 2) for fit, test_rows in fits
        ) / (2 * y @ y)

    comparison._ridge_validation = CrossValidation(comparison._folds, np.array([0.1, 1.0]))
    ridge = min(
        compute_cv_error(lambda n, g=g: Ridge(n * g, fit_intercept=False)) for g in (0.1, 1.0)
    )
    penalties = sparsity_test._RELATIVE_PENALTIES[:15] * np.abs(x.T @ y).max() / len(y)
    lasso = min(
        compute_cv_error(lambda n, penalty=penalty: Lasso(penalty, tol=1e-10))
        for penalty in penalties
    )
    assert comparison.compute_cv_errors(model.response) == pytest.approx((ridge, lasso))
    # The path of a planted response must be extended until it passes the minimum.
    comparison._path_length = 1
    assert comparison.compute_cv_errors(model.response, planted=True) == pytest.approx(
        (ridge, lasso)
    )
    assert 1 < comparison._path_length < len(sparsity_test._RELATIVE_PENALTIES)


def test_sample_spans_start_to_end_and_ignores_later_data():
    def build_sample(frame):
        selection = DataSelection(start="1990-01", end="1999-12")
        return build_real_sample(read_panel(frame), selection, {"target": "y", "lags": 2}, "")

    frame = make_frame(DENSE)
    sample = build_sample(frame)
    assert (sample.periods[0], sample.periods[-1]) == ("1990-01", "1999-12")
    np.testing.assert_allclose(sample.observed.y, frame["y"]["1990-01":"1999-12"])
    np.testing.assert_allclose(sample.observed.lags[:, 0], frame["y"]["1989-12":"1999-11"])
    assert np.corrcoef(sample.observed.x[:, 0], frame["x0"]["1989-12":"1999-11"])[0, 1] > 1 - 1e-12
    frame.loc["2000-01":] *= 50
    np.testing.assert_array_equal(build_sample(frame).observed.x, sample.observed.x)


def test_dominant_periods_are_noted():
    frame = make_frame(0 * DENSE, 240)
    frame.loc["1995-03":"1995-05", "y"] = [12, -12, 12]
    assert "1995-03, 1995-04, 1995-05 account for" in diagnose(frame, "y", lags=0).notes[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": "z"}, "Unknown series 'z'"),
        ({"horizon": 3}, "horizon must be 1"),
        ({"lag": 3}, "Did you mean 'lags'"),
        ({"start": "2050-01"}, "too few periods"),
        ({"end": "1970-01"}, "too few periods"),
        ({"end": "soon"}, "Cannot read"),
        ({"seed": -1}, "seed must be an integer"),
        ({"exclude": [f"x{k}" for k in range(P)]}, "no usable predictor"),
    ],
)
def test_invalid_setting_raises_input_error(settings, message):
    with pytest.raises(dr.InputError, match=message):
        diagnose(make_frame(DENSE), **{"target": "y"} | settings)


def test_command_prints_attributes_and_escapes_names(working_directory, capsys):
    name = r"$\bad{ & <b>$"
    make_frame(SPARSE, 150).rename(columns={"y": name}).to_csv("panel.csv", index_label="date")
    assert run_cli("diagnose", "panel.csv", "--target", name, "--json", "--plot", "plot.svg") == 0
    document, diagnosis = json.loads(capsys.readouterr().out), dr.diagnose("panel.csv", name)
    assert {"signal_to_noise", "p_value", "verdict"} <= document.keys()
    assert document == json.loads(json.dumps({key: getattr(diagnosis, key) for key in document}))
    assert "<b>" not in (working_directory / "plot.svg").read_text().replace("<!-- " + name, "")
    assert run_cli("diagnose", "panel.csv", "--target", name, "--plot", "panel.csv") == 2


def test_panel_study_accepts_extra_methods_and_is_defined_by_file_content(working_directory):
    class Mean:
        def solve(self, design, y, lags):
            return dr.Fit(np.zeros(design.p), y.mean())

    def run_study(path):
        data = [f"data.path={path}", "data.target=y", "grid.nonzero_share=[0.01,1]"]
        study = ["estimators=[ks2011,fadrr]", "replications=12", "workers=1", "output=study"]
        return dr.run("panel", [*data, *study, "progress=false"], extra={"Mean": Mean()})

    frame = make_frame(DENSE)
    frame.to_csv("panel.csv", index_label="date")
    cube = run_study("panel.csv")
    sparse, dense = cube["test_loss"].mean("replication").transpose("nonzero_share", ...).values
    assert sparse[0] < sparse[1] < sparse[2]
    assert dense[1] < dense[0] < dense[2]
    (working_directory / "panel.csv").rename("moved.csv")
    assert run_study("moved.csv")["test_loss"].equals(cube["test_loss"])
    frame.iloc[100, 0] += 1
    frame.to_csv("moved.csv", index_label="date")
    with pytest.raises(dr.InputError, match="data"):
        run_study("moved.csv")
