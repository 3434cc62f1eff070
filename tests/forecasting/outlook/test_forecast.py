import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import denseridge as dr
from denseridge.cli import main
from denseridge.data import read_panel
from denseridge.errors import InputError

NO_OUTPUT = ["+analysis.tables=[]", "analysis.plots=[]", "progress=false"]


@pytest.mark.parametrize(("target", "frequency"), [("PRICES", "M"), ("RATE", "Q")])
def test_forecast_and_interval_from_truncated_file_equal_backtest(
    frame, write_panel, tmp_path, target, frequency
):
    frame.index = pd.period_range("1963-01", periods=120, freq=frequency, name="date")
    settings = [f"data.path='{write_panel(frame)}'", f"data.target={target}", "grid.horizon=[1,12]"]
    cube = dr.run(
        "backtest",
        [*settings, "estimators=[blend]", f"output='{tmp_path / 'out'}'", "workers=1", *NO_OUTPUT],
    )
    cube = cube.merge(cube.dr.intervals()).sel(q=3, estimator="Blend")
    truncated = frame.iloc[:100].copy()
    explicit_lag_outlook = dr.forecast(
        write_panel(truncated), target, 1, publication_lags={"LATE": 2}
    )
    truncated.iloc[-2:, -1] = np.nan
    for prediction in [
        *dr.forecast(write_panel(truncated), target, [1, 12]).forecasts,
        *explicit_lag_outlook.forecasts,
    ]:
        expected = cube.sel(horizon=prediction.horizon, date=prediction.date)
        assert prediction.period == str(truncated.index[-1] + prediction.horizon)
        for name in ("forecast", "lower", "upper"):
            assert getattr(prediction, name) == expected[name].item()


def test_command_reports_used_and_excluded_series(frame, write_panel, capsys):
    frame["FLAT"], frame["NEW"] = 0.1, frame["A"]["1971":]
    frame.loc["1972-05":, "B"] = frame.loc["1970-01", "C"] = frame.loc["1966-02", "RATE"] = np.nan
    arguments = ["forecast", str(write_panel(frame)), "--target", "RATE", "--horizons", "1,3", "12"]
    assert main([*arguments, "--exclude", "GAP", "--json"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert document["date"] == "1973-01-01"
    assert document["lower"] < document["forecast"] < document["upper"]
    assert [entry["period"] for entry in document["forecasts"]] == ["1973-01", "1973-03", "1973-12"]
    assert document["used"] == ["PRICES", "A", "C", "LATE"]
    assert document["filled"] == {"C": 2}
    assert document["left_out"] == {
        "GAP": "excluded",
        "B": "no value for 1972-12",
        "FLAT": "constant in the window",
        "NEW": "missing in 92 of 115 periods",
    }
    assert main(arguments) == 0
    text = capsys.readouterr().out
    for expected in ("its level", "on revised data", "no value in 1966-02", "LATE (2)", "FLAT"):
        assert expected in text


def test_late_target_ignores_data_after_its_last_value(frame, write_panel):
    before = dr.forecast(write_panel(frame), "LATE", estimator="mlr").forecasts
    frame.iloc[-2:, :-1] *= 7
    assert dr.forecast(write_panel(frame), "LATE", estimator="mlr").forecasts == before
    assert before[0].period == "1972-11"


def test_forecast_accepts_frames_panels_and_regressors(frame, write_panel):
    frame = frame[["GAP", "A", "LATE"]].iloc[-50:]
    path = write_panel(frame, has_codes=False)
    expected = dr.forecast(path, "GAP").to_frame()
    for data in (frame, frame.to_timestamp().reset_index(), read_panel(path)):
        pd.testing.assert_frame_equal(dr.forecast(data, "GAP").to_frame(), expected)
    ar = dr.forecast(path, "GAP", estimator="ar").forecasts[0]
    assert (ar.used, ar.left_out["A"]) == ([], "no weight in the fit")
    for estimator in ("drr", "mlr", "ks2011", "pcr_cv", "fadrr", Ridge(1e-9)):
        prediction = dr.forecast(frame[["GAP"]], "GAP", estimator=estimator).forecasts[0]
        assert prediction.forecast == pytest.approx(ar.forecast)


def test_too_few_past_errors_give_no_interval(frame, write_panel):
    outlook = dr.forecast(write_panel(frame.iloc[:32]), "GAP")
    assert outlook.forecasts[0].lower is None
    assert "needs 9" in outlook.notes[-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--target PRICE", "Did you mean 'PRICES'"),
        ("--target PRICES", "--transforms PRICES:5"),
        ("--target GAP --horizon 0", "horizon = 0"),
        ("--target GAP --horizon 36", "too short: it has 120 periods"),
        ("--target GAP --horizon 12 --window 30", "--window 42"),
        ("--target GAP --window 0", "too short"),
        ("--target GAP --window wide", "expanding"),
        ("--target GAP --level 90", "such as 0.9"),
        ("--target GAP --estimator dr", "Did you mean 'drr'"),
        ("--target GAP --form growth", "growth requires positive values"),
        ("--target GAP --exclude LAT", "Did you mean 'LATE'"),
        ("--target GAP --outliers blank_full_sample", "looks ahead"),
    ],
)
def test_invalid_argument_exits_with_error_message(frame, write_panel, capsys, arguments, message):
    frame.loc["1972-11", "A"] = np.nan
    assert main(["forecast", str(write_panel(frame, has_codes=False)), *arguments.split()]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "period"),
    [
        ("2015-01.csv", "2015-01"),
        ("2021-09.csv", "2021-09"),
        ("2025-09.csv", "2025-09"),
        ("fred-qd-2025q2.csv", "2025Q3"),
        ("as-saved/zero-padded-dates.csv", "2023-01"),
        ("as-saved/trailing-empty-row.csv", "2021-01"),
        ("as-saved/iso-dates-extra-columns.csv", "2023-04"),
        ("as-saved/quarterly-bom.csv", "2021Q4"),
    ],
)
def test_forecast_reads_fred_files(fred_directory, name, period):
    prediction = dr.forecast(fred_directory / name, "INDPRO").forecasts[0]
    assert prediction.period == period
    assert len(prediction.used) > 110


def test_april_2020_keeps_predictors_and_bounded_error(fred_directory, evaluate_backtest):
    records = evaluate_backtest(fred_directory / "2025-09.csv", "UNRATE", ["2020-05"])
    values = records["2020-05", 3, 1, "AR"].values
    assert abs(values["forecast"] - values["actual"]) < 10
    assert values["n_predictors"] > 120


def test_forecast_accepts_series_and_rejects_array(frame):
    expected = dr.forecast(frame[["GAP"]], "GAP", estimator="ar")
    assert dr.forecast(frame["GAP"], "GAP", estimator="ar") == expected
    with pytest.raises(InputError, match="got ndarray"):
        dr.forecast(frame.to_numpy(), "GAP")
