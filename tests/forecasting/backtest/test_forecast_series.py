"""Forecasts compared with the backtest, and their explanations."""

import numpy as np
import pandas as pd
import pytest
from forecasting.helpers import run_single_forecast
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from denseridge.errors import InputError
from denseridge.forecasting.outlook.driver import run_forecasts

ORIGIN = pd.Period("1971-05")
PUBLICATION_LAGS = {"publication_lags": "LATE:2"}


def sum_by_series(explanation):
    return pd.Series(explanation.contributions).groupby(explanation.series).sum().to_dict()


@pytest.mark.parametrize(
    ("estimator", "target", "settings"),
    [
        ("blend", "PRICES", {}),
        ("blend", "RATE", {"predictor_lags": 2, "window": "expanding"}),
        ("blend", "GAP", {"form": "cumulative", "outliers": "keep"}),
        ("blend", "PRICES", {"form": "transformed"}),
        ("ar_bic", "RATE", {}),
        ("lasso", "GAP", {"predictor_lags": 1}),
        ("elastic_net", "PRICES", {}),
        ("target_factors", "GAP", {"form": "cumulative"}),
        ("complete_subsets", "RATE", {}),
    ],
)
def test_forecast_from_truncated_file_equals_backtest(
    frame, write_panel, evaluate_backtest, estimator, target, settings
):
    """The truncated file ends at the origin, whose lags have a missing value."""
    frame.loc[ORIGIN - (4 if "transformed" in settings.values() else 2), target] = np.nan
    overrides = [f"data.{key}={value}" for key, value in settings.items()]
    overrides += [f"estimators=[{estimator}]", "grid.horizon=[3]", "data.bridge=true"]
    (record,) = evaluate_backtest(write_panel(frame), target, [ORIGIN + 3], *overrides).values()
    series = run_single_forecast(
        write_panel(frame[:ORIGIN]), target, 3, estimator=estimator, **PUBLICATION_LAGS, **settings
    )
    assert series.cell.should_bridge(series.origin)
    assert series.forecast == record.values["forecast"]
    assert series.explain_forecast().forecast == pytest.approx(series.forecast, abs=1e-10)


def test_origin_with_missing_value_ignores_next_observation(frame, write_panel, evaluate_backtest):
    frame.loc[ORIGIN - 1 : ORIGIN, "GAP"] = np.nan
    arguments = "GAP", [ORIGIN + 2], "estimators=[blend]", "grid.q=[0]", "grid.horizon=[2]"
    (before,) = evaluate_backtest(write_panel(frame), *arguments).values()
    frame.loc[ORIGIN + 1, "GAP"] += 3
    (after,) = evaluate_backtest(write_panel(frame), *arguments).values()
    assert before.values["forecast"] == after.values["forecast"]


def test_missing_lag_is_interpolated_and_noted(frame, write_panel):
    frame.loc["1972-10", "PRICES"] = np.nan
    forecast_run = run_forecasts(write_panel(frame), "PRICES", estimator="ar", lookback_periods=0)
    september, november, december = np.log(frame["PRICES"][["1972-09", "1972-11", "1972-12"]])
    expected = 1200 * np.array([december - november, *[(november - september) / 2] * 2])
    np.testing.assert_allclose(
        forecast_run.series_by_target["PRICES"][0].record.trial_input.test_lags, expected
    )
    assert "bridge" in str(forecast_run.caveats["PRICES"][-1])


@pytest.mark.parametrize(
    ("target", "settings"),
    [
        ("PRICES", {"window": 40}),
        ("RATE", {"window": "expanding", "lags": 6}),
        ("GAP", {"lags": 0}),
    ],
)
def test_benchmark_matches_ar_estimator(frame, write_panel, target, settings):
    frame.loc["1968-05", target] = np.nan
    frame.loc["1970-02", target] *= 9
    series = run_single_forecast(
        write_panel(frame), target, 3, lookback_periods=None, estimator="ar", **settings
    )
    assert 50 < np.isfinite(series.forecasts).sum() < 100
    np.testing.assert_allclose(series.benchmarks, series.forecasts, rtol=1e-8)


@pytest.mark.parametrize("estimator", ["blend", "drr", "random_walk", Ridge()])
def test_explanation_sums_to_forecast_and_tracks_inputs(frame, write_panel, estimator):
    frame.loc["1972-12", "A"] = 90  # an outlier, which is clipped
    old_series = run_single_forecast(
        write_panel(frame), "RATE", 2, lookback_periods=4, estimator=estimator
    )
    explanation = old_series.explain_forecast()
    before = sum_by_series(explanation)
    assert explanation.constant + sum(before.values()) == pytest.approx(
        old_series.forecast, abs=1e-12
    )
    assert min(explanation.ages[np.array(explanation.series) == "LATE"]) == 2

    frame.loc["1972-12", "GAP"] += 0.1
    new_series = run_single_forecast(
        write_panel(frame.drop(columns="C").iloc[:, ::-1]), "RATE", 2, estimator=estimator
    )
    after = sum_by_series(explanation.with_history(new_series.cell.history, new_series.origin))
    changed_names = {name for name in before if after[name] != before[name]}
    assert changed_names == (set() if estimator == "random_walk" else {"GAP", "C"})
    assert after["C"] == 0
    # The first of the four past periods was forecast from five periods before the origin.
    truncated = run_single_forecast(
        write_panel(frame[:-5]), "RATE", 2, estimator=estimator, **PUBLICATION_LAGS
    )
    assert truncated.explain_forecast().forecast == pytest.approx(
        old_series.forecasts[0], abs=1e-12
    )


def test_target_all_selects_forecastable_series(frame, write_panel):
    frame.loc[:"1971-06", "B"] = np.nan
    forecast_run = run_forecasts(write_panel(frame), "all", lookback_periods=0)
    assert list(forecast_run.series_by_target) == list(frame.columns.drop("B"))
    assert forecast_run.caveats["A"][-1] == "Not among the targets: B."


def test_nonlinear_fit_has_no_explanation(frame, write_panel):
    series = run_single_forecast(
        write_panel(frame), "GAP", estimator=DecisionTreeRegressor(max_depth=2)
    )
    assert series.explain_forecast() is None
    assert len(series.used_series) == 6


def test_predictor_lags_add_columns(frame, write_panel):
    window = run_single_forecast(
        write_panel(frame), "GAP", estimator="ar", predictor_lags=2
    ).record.trial_input.design
    assert window.p == 18
    column = window.history.predictor_names.index("A") + 12
    assert np.corrcoef(window.X[5:, column], frame["A"].iloc[window.rows[5:] - 2])[0, 1] > 1 - 1e-12


def test_cumulative_form_sums_over_horizon(frame, write_panel, evaluate_backtest):
    records = evaluate_backtest(
        write_panel(frame), "GAP", ["1972-06"], "grid.horizon=[3]", "data.form=cumulative"
    )
    random_walk, recent_mean = (
        records["1972-06", 3, 3, name].values for name in ("Random walk", "Recent mean")
    )
    assert random_walk["actual"] == pytest.approx(frame["GAP"]["1972-04":"1972-06"].sum())
    assert random_walk["forecast"] == pytest.approx(frame["GAP"]["1972-01":"1972-03"].sum())
    assert recent_mean["forecast"] == pytest.approx(3 * frame["GAP"]["1971-04":"1972-03"].mean())


def test_floor_applies_until_negative_value_is_observed(frame, write_panel, evaluate_backtest):
    frame.loc["1972-01", "RATE"] = -1
    records = evaluate_backtest(
        write_panel(frame), "RATE", ["1972-01", "1972-02"], "estimators=[ar]"
    )
    assert [record.values.get("floor") for record in records.values()] == [0, None]
    assert run_single_forecast(write_panel(frame), "C", form="change").floor == -frame["C"].iloc[-1]
    assert run_single_forecast(write_panel(frame), "PRICES").floor == -np.inf


@pytest.mark.parametrize("month", [1, 2, 3])
def test_quarterly_target_aggregates_monthly_predictors(
    frame, write_panel, evaluate_backtest, month
):
    frame = frame[["GAP", "A"]].copy()
    frame.loc[frame.index.month % 3 != month % 3, "GAP"] = np.nan
    origin = pd.Period("1971-06") + month
    series = run_single_forecast(write_panel(frame[:origin]), "GAP", 2)
    history = series.cell.history
    assert str(history.get_period(series.origin + 2)) == "1972Q1"
    assert history.predictor_matrix.values[series.origin, 1] == pytest.approx(
        frame["A"][origin - 2 : origin].mean()
    )
    dates = pd.period_range("1972-01", "1972-03", freq="M")
    (record,) = evaluate_backtest(
        write_panel(frame), "GAP", dates, "estimators=[blend]", "grid.horizon=[2]"
    ).values()
    assert record.values["forecast"] == series.forecast
    assert record.values["actual"] == frame["GAP"][origin + 6]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"targets": []}, "list of targets is empty"),
        ({"predictor_lags": 13}, "predictor_lags = 13"),
        ({"seed": -1}, "seed must be an integer of at least 0, got -1"),
        ({"horizon": 3}, "Use horizons=3"),
        ({"estimator": "oracle"}, "requires a simulated process"),
        ({"estimator": "laso"}, "Did you mean 'lasso'"),
        ({"estimator": "forest"}, "Did you mean 'random_forest'"),
    ],
)
def test_invalid_setting_raises_input_error(frame, write_panel, settings, message):
    with pytest.raises(InputError, match=message):
        run_forecasts(write_panel(frame), **{"targets": "GAP"} | settings)
