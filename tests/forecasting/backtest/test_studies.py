"""Backtests run as stored studies."""

import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import denseridge as dr
from denseridge.cli import main
from denseridge.runner.job_factory import prepare_job

QUIET_OVERRIDES = ["workers=1", "progress=false", "analysis.plots=[]"]


@pytest.fixture
def run_backtest(frame, write_panel, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_panel(frame)
    arguments = [
        "run",
        "experiment=backtest",
        "data.path=panel.csv",
        "data.target=RATE",
        *QUIET_OVERRIDES,
    ]
    small_study = [
        "estimators=[ar,drr]",
        "data.start=1969-07",
        "data.end=1970",
        "+analysis.tables=[]",
    ]
    return lambda *overrides: main([*arguments, *small_study, *overrides])


@pytest.mark.slow
def test_sharded_extended_and_resumed_studies_equal_single_run(run_backtest, tmp_path, capsys):
    grid = ["grid.q=[0,3]", "grid.horizon=[1,3]"]
    assert run_backtest(*grid, "output=full") == 0
    expected = dr.load("full")
    assert expected.date.values[[0, -1]].astype("M8[M]").astype(str).tolist() == [
        "1969-07",
        "1970-12",
    ]
    assert run_backtest(*grid, "output=shards", "shard.count=2", "shard.index=1") == 0
    assert main(["status", "shards"]) == 1
    assert "date 1969-07" in capsys.readouterr().out
    assert run_backtest(*grid, "output=shards", "shard.count=2", "shard.index=0") == 0
    assert main(["status", "shards"]) == 0
    xr.testing.assert_equal(dr.collect("shards"), expected)

    assert run_backtest("output=grown", "data.start=1970-06", "estimators=[drr]") == 0
    shutil.copy("panel.csv", "moved (1).csv")
    assert run_backtest(*grid, "output=grown", "data.path=moved (1).csv") == 0
    next((tmp_path / "grown" / "parts").iterdir()).unlink()
    assert run_backtest(*grid, "output=grown") == 0
    xr.testing.assert_equal(dr.load("grown"), expected)


def test_changed_data_or_settings_are_rejected(run_backtest, frame, write_panel, capsys):
    assert run_backtest("output=out") == 0
    assert run_backtest("output=out", "data.window=60") == 2
    assert "data.window was auto, is now 60" in capsys.readouterr().err
    write_panel(frame * 2)
    assert run_backtest("output=out") == 2
    assert "content of the data file differs" in capsys.readouterr().err


def test_replay_works_from_another_directory(run_backtest, tmp_path, monkeypatch, capsys):
    assert run_backtest("output=out") == 0
    monkeypatch.chdir(tmp_path / "out")
    assert main(["replay", ".", "--date", "1969-11"]) == 0
    assert "Changed" not in capsys.readouterr().err
    expected = dr.load(".").forecast.sel(estimator="DRR", date="1969-11-01").item()
    assert dr.replay(".", date="1969-11").sel(q=3).values["DRR"]["forecast"] == expected


def test_target_sweep_reports_units_of_each_target(run_backtest, capsys):
    assert run_backtest("-m", "data.target=RATE,PRICES", "output=sweep") == 0
    text = capsys.readouterr().out
    assert "RATE is forecast as its level" in text and "percent per year" in text
    assert run_backtest("output=single") == 0
    actual = dr.load("sweep").forecast.sel(data_target="RATE", drop=True)
    xr.testing.assert_equal(actual, dr.load("single").forecast)


def test_setting_can_reference_grid_axis(run_backtest):
    assert run_backtest("+grid.w=[30,60]", "data.window=${grid.w}", "output=axis") == 0
    assert run_backtest("data.window=30", "output=single") == 0
    xr.testing.assert_equal(
        dr.load("axis").forecast.sel(w=30, drop=True), dr.load("single").forecast
    )


@pytest.mark.slow
def test_default_settings_run_on_short_quarterly_panel(frame, write_panel, tmp_path, capsys):
    short_frame = frame[["GAP", "A"]].iloc[:44].rename(columns={"GAP": "Output gap (%)"})
    path = write_panel(
        short_frame.set_axis(pd.period_range("2001Q1", periods=44, freq="Q")), has_codes=False
    )
    arguments = [
        "experiment=backtest",
        f"data.path={path}",
        "data.target=Output gap (%)",
        "grid.q=[3]",
    ]
    assert main(["run", *arguments, "workers=1", f"output={tmp_path / 'out'}"]) == 0
    text = capsys.readouterr().out
    for expected in ("2007-10 to 2011-10", "Coverage of 90%", "on revised data", "0 failed"):
        assert expected in text
    cube = dr.load(tmp_path / "out")
    bounds = cube.dr.intervals()
    is_covered = (bounds.lower <= cube.actual) & (cube.actual <= bounds.upper)
    summary = pd.read_csv(tmp_path / "out" / "summary.csv").query("measure == 'covered'")
    assert (summary["used"] == 17 - 9).all()
    np.testing.assert_allclose(summary["value"], is_covered.sum("date").values.ravel() / 8)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.path=null", "data.path=FILE"),
        ("data.target=[RATE,PRICE]", "Did you mean 'PRICES'"),
        ("data.target=[]", "list of targets is empty"),
        ("data.start=soon", "Cannot read data.start"),
        ("data.start=1990-01", "The data allow 1965-06 to 1972-12"),
        ("+data.windw=3", "Did you mean 'data.window'"),
        ("grid.horizon=[40]", "too short"),
        ("grid.q=[-1]", "data.lags = -1"),
        ("data.horizon='${calc:${grid.horizon}+1}'", "Set horizons as an axis"),
        ("data.end=${grid.q}", "cannot depend on a grid axis"),
    ],
)
def test_invalid_override_exits_with_error_message(run_backtest, capsys, override, message):
    assert run_backtest(override, "output=out") == 2
    assert message in capsys.readouterr().err


def test_multi_target_study_equals_single_target_study(run_backtest, frame, write_panel, capsys):
    frame.loc[:"1971-06", "B"] = frame.loc["1970-04":, "A"] = np.nan
    frame.loc[frame.index.month % 3 != 0, "GAP"] = np.nan
    write_panel(frame)
    estimators = "estimators=[ar,blend]"
    assert run_backtest(estimators, "data.target=[LATE,RATE]", "output=all") == 0
    assert run_backtest(estimators, "data.target=all", "output=all") == 0
    assert "Not among the targets: B." in capsys.readouterr().out
    cube = dr.load("all")
    counts = cube.forecast.sel(estimator="Blend").count(["q", "horizon", "date"]).to_series()
    assert counts.to_dict() == {"PRICES": 18, "RATE": 18, "GAP": 3, "A": 9, "C": 18, "LATE": 18}
    assert run_backtest(estimators, "output=single") == 0
    xr.testing.assert_equal(cube.forecast.sel(target="RATE", drop=True), dr.load("single").forecast)


def test_definition_omits_default_settings(frame, write_panel):
    def get_definition_keys(*overrides):
        arguments = [
            "experiment=backtest",
            f"data.path='{write_panel(frame)}'",
            "data.target=GAP",
            *overrides,
        ]
        return prepare_job(arguments).request.source.settings["data"].keys()

    assert get_definition_keys(
        "data.bridge=true", "data.predictor_lags=1"
    ) - get_definition_keys() == {
        "bridge",
        "predictor_lags",
    }


def test_table2_compares_with_published_values_only_for_paper_data(fred_directory, tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name in ("2015-01.csv", "2021-09.csv"):
            archive.write(fred_directory / name, name)

    def prepare_request(path, *overrides):
        return prepare_job(["experiment=table2", f"data.path='{path}'", *overrides]).request

    assert prepare_request(tmp_path / "all.zip").config["analysis"]["published"] == "table2"
    other_vintage = prepare_request(tmp_path / "all.zip", "data.vintage=2015-01")
    assert other_vintage.config["analysis"]["published"] is None
    assert "not the paper's FRED-MD" in other_vintage.display.notes[0]
    other_settings = prepare_request(fred_directory / "2021-09.csv", "data.outliers=clip")
    assert other_settings.config["analysis"]["published"] is None


@pytest.mark.slow
def test_table2_matches_published_values_for_deterministic_estimators(fred_directory, tmp_path):
    settings = [
        f"data.path='{fred_directory / '2021-09.csv'}'",
        f"output='{tmp_path}'",
        *QUIET_OVERRIDES,
    ]
    cube = dr.run("table2", [*settings, "estimators=[ar,pcr]", "analysis.tables=[]"])
    comparison = cube.dr.published()
    assert len(comparison) == 14 and (comparison["verdict"] == "agrees").all()
    assert cube.forecast.sel(q=slice(0, 5)).notnull().all(["q", "estimator"]).sum() == 619
    assert "looks ahead" in " ".join(json.loads(cube.attrs["notes"]))
