"""The trial inputs of a backtest, compared with direct computations in pandas."""

import numpy as np
import pandas as pd
import pytest

from denseridge.errors import InputError
from denseridge.forecasting.backtest.publication import resolve_publication_lags

ALL_ESTIMATORS = "estimators=[ar,random_walk,recent_mean,pcr,pcr_cv,ks2011,srr,fadrr,drr,mlr]"


def clip_outliers(values, sample):
    low, median, high = np.nanquantile(sample, [0.25, 0.5, 0.75], axis=0, method="hazen")
    return np.clip(values, median - 10 * (high - low), median + 10 * (high - low))


@pytest.mark.parametrize("horizon", [1, 12])
@pytest.mark.parametrize("window", [60, "expanding"])
def test_forecast_matches_reference_regression(
    frame, write_panel, evaluate_backtest, horizon, window
):
    origin = pd.Period("1971-06")
    frame.loc[[origin - 30, origin], "A"] = 500, -800
    frame.loc[origin - 20, "GAP"] = np.nan
    frame.loc[origin - 25 :, "PRICES"] *= 3
    frame.loc[origin:, "PRICES"] *= 2
    records = evaluate_backtest(
        write_panel(frame),
        "PRICES",
        [origin + horizon],
        f"grid.horizon=[{horizon}]",
        f"data.window={window}",
        "estimators=[{_target_:denseridge.FixedRidge,penalty:0.5}]",
    )
    log_prices = np.log(frame["PRICES"])
    growth, y = 1200 * log_prices.diff(), 1200 / horizon * (log_prices.shift(-horizon) - log_prices)
    X = frame[["RATE", "GAP", "A", "B", "C", "LATE"]].assign(
        RATE=frame["RATE"].diff(),
        B=np.log(frame["B"]).diff(),
        C=frame["C"].diff(),
        LATE=frame["LATE"].shift(2),
    )
    rows = frame.index[4:][frame.index[4:] <= origin - horizon][-(60 if window == 60 else 999) :]
    rows_and_origin = [*rows, origin]
    X = clip_outliers(X.loc[rows_and_origin].to_numpy(), X.loc[rows])
    X = np.nan_to_num((X - np.nanmean(X[:-1], axis=0)) / np.nanstd(X[:-1], axis=0))
    lags = clip_outliers(
        np.column_stack([growth.shift(k)[rows_and_origin] for k in range(3)]), growth[rows]
    )
    D = np.column_stack([np.ones(len(rows_and_origin)), lags, X])
    penalty = len(rows) * 0.5 * np.diag([0] * 4 + [1] * 6)
    coef = np.linalg.solve(D[:-1].T @ D[:-1] + penalty, D[:-1].T @ clip_outliers(y[rows], y[rows]))
    (record,) = records.values()
    assert record.values["forecast"] == pytest.approx(D[-1] @ coef, rel=1e-8)
    assert record.values["actual"] == pytest.approx(y[origin])


@pytest.mark.parametrize("target", ["PRICES", "RATE", "GAP"])
@pytest.mark.parametrize("horizon", [1, 12])
def test_forecast_ignores_data_after_origin(frame, write_panel, evaluate_backtest, target, horizon):
    origin = pd.Period("1970-03")
    changed_frame = frame.copy()
    is_later = changed_frame.index > origin
    changed_frame[is_later] *= np.random.default_rng(1).uniform(
        5, 500, changed_frame[is_later].shape
    )
    changed_frame.loc[origin - 1 :, "LATE"] *= -40  # unpublished at the origin
    changed_frame.loc[origin + 1 :, "A"] = np.nan  # discontinued
    changed_frame.loc[origin + 2, "C"] = np.nan
    dates = [origin + horizon + step for step in (-7, -1, 0, 1)]
    before, after = (
        evaluate_backtest(
            write_panel(values),
            target,
            dates,
            ALL_ESTIMATORS,
            f"grid.horizon=[{horizon}]",
            "grid.q=[0,3]",
        )
        for values in (frame, changed_frame)
    )
    assert len(before) == 80
    for key, record in before.items():
        is_equal = record.values["forecast"] == after[key].values["forecast"]
        if key[0] != str(dates[-1]):
            assert is_equal, key
        elif key[1] == 3:
            assert not is_equal, key


def test_records_are_independent_of_other_cells_and_estimators(
    frame, write_panel, evaluate_backtest
):
    frame.loc["1968-05", "GAP"] = np.nan
    path, dates = write_panel(frame), ["1969-12", "1972-12"]
    arguments = [path, "GAP", dates, "data.window=48"]
    joint_records = evaluate_backtest(
        *arguments, ALL_ESTIMATORS, "grid.q=[0,1,4]", "grid.horizon=[1,3]"
    )
    for q, horizon, name in [(4, 1, "ks2011"), (1, 3, "drr"), (0, 1, "pcr_cv"), (4, 3, "mlr")]:
        single_records = evaluate_backtest(
            *arguments, f"estimators=[{name}]", f"grid.q={q}", f"grid.horizon={horizon}"
        )
        assert len(single_records) == 2
        assert all(
            record.values == joint_records[key].values for key, record in single_records.items()
        )
    design_ids = [
        {id(joint_records[date, q, 1, "AR"].trial_input.design) for q in (0, 1, 4)}
        for date in dates
    ]
    assert [len(ids) for ids in design_ids] == [3, 1]


def test_folds_are_assigned_by_period_and_exclude_overlapping_rows(
    frame, write_panel, evaluate_backtest
):
    frame.loc["1970-05", "GAP"] = np.nan
    records = evaluate_backtest(
        write_panel(frame), "GAP", ["1972-12"], "grid.q=[0,1]", "grid.horizon=[1,6]"
    )

    def get_folds(q, horizon):
        window = records["1972-12", q, horizon, "AR"].trial_input.design
        return [(window.rows[fold.train], window.rows[fold.test]) for fold in window.folds(5)]

    for train, test in get_folds(1, 6):
        assert not ((train > test.min() - 6) & (train < test.max() + 6)).any()
    for (_, test), (_, other_test) in zip(get_folds(0, 1), get_folds(1, 1), strict=True):
        assert len(set(test) ^ set(other_test)) <= 2
        assert np.ptp(test) > 2 * len(test)


@pytest.mark.parametrize(
    ("target", "form", "outcome", "one_period"),
    [
        ("PRICES", "auto", lambda s: 400 * np.log(s).diff(3), lambda s: 1200 * np.log(s).diff()),
        ("RATE", "auto", lambda s: s, lambda s: s),
        ("GAP", "auto", lambda s: s, lambda s: s),
        ("PRICES", "level", lambda s: s, lambda s: s),
        ("RATE", "transformed", lambda s: s.diff(), lambda s: s.diff()),
    ],
)
def test_naive_forecasts_match_each_form(
    frame, write_panel, evaluate_backtest, target, form, outcome, one_period
):
    records = evaluate_backtest(
        write_panel(frame), target, ["1972-06"], "grid.horizon=[3]", f"data.form={form}"
    )
    random_walk, recent_mean = (
        records["1972-06", 3, 3, name].values for name in ("Random walk", "Recent mean")
    )
    assert random_walk["actual"] == pytest.approx(outcome(frame[target])["1972-06"])
    assert random_walk["forecast"] == pytest.approx(outcome(frame[target])["1972-03"])
    assert recent_mean["forecast"] == pytest.approx(
        one_period(frame[target])["1971-04":"1972-03"].mean()
    )
    assert recent_mean["test_loss"] == pytest.approx(
        (recent_mean["actual"] - recent_mean["forecast"]) ** 2
    )


def test_change_equals_level_minus_origin_level(frame, write_panel, evaluate_backtest):
    level, change = (
        evaluate_backtest(
            write_panel(frame), "RATE", ["1972-06"], "grid.horizon=[3]", f"data.form={form}"
        )
        for form in ("level", "change")
    )
    for key, record in level.items():
        for name in ("forecast", "actual"):
            expected = record.values[name] - frame["RATE"]["1972-03"]
            assert change[key].values[name] == pytest.approx(expected, abs=1e-12)


def test_outlier_is_scored_but_not_extrapolated(frame, write_panel, evaluate_backtest):
    frame.loc["1971-04":, ["RATE", "C"]] += 50
    path, dates = write_panel(frame), ["1971-04", "1971-05"]
    records = evaluate_backtest(path, "RATE", dates)
    assert records["1971-04", 3, 1, "AR"].values["actual"] == frame["RATE"]["1971-04"]
    assert records["1971-05", 3, 1, "DRR"].values["n_predictors"] == 6
    unclipped_records = evaluate_backtest(path, "RATE", dates, "data.outliers=keep")
    key = "1971-05", 3, 1, "DRR"
    assert 100 * records[key].values["test_loss"] < unclipped_records[key].values["test_loss"]


def test_missing_target_value_preserves_lag_alignment(frame, write_panel, evaluate_backtest):
    frame.loc["1971-04", "GAP"] = np.nan
    records = evaluate_backtest(
        write_panel(frame),
        "GAP",
        pd.period_range("1971-03", "1971-08", freq="M"),
        "estimators=[ar]",
    )
    assert [key[0] for key in records] == ["1971-03", "1971-08"]
    truth = records["1971-08", 3, 1, "AR"].trial_input
    assert truth.y[-1] == frame["GAP"]["1971-03"]
    assert truth.test_lags.tolist() == frame["GAP"]["1971-05":"1971-07"].tolist()[::-1]


def test_publication_lags_are_inferred_or_parsed(frame):
    frame.iloc[-1:, 0] = frame.iloc[-9:, 1] = np.nan
    lags, discontinued = resolve_publication_lags(frame, "auto")
    assert ({k: v for k, v in lags.items() if v}, discontinued) == (
        {"PRICES": 1, "LATE": 2},
        ["RATE"],
    )
    assert resolve_publication_lags(frame, "RATE:9, LATE:0") == (lags | {"RATE": 9, "LATE": 0}, [])
    assert not any(resolve_publication_lags(frame, "none")[0].values())
    projected = frame.reindex(pd.period_range("1963-01", "1974-12", freq="M")).assign(PLAN=1.0)
    assert resolve_publication_lags(projected, "auto")[0] == lags | {"PLAN": 0}
    with pytest.raises(InputError, match="Did you mean 'RATE'"):
        resolve_publication_lags(frame, {"RAT": 1})
    with pytest.raises(InputError, match="RATE:-1"):
        resolve_publication_lags(frame, "RATE:-1")
