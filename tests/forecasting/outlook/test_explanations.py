from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

import denseridge as dr
from denseridge.data import read_panel
from denseridge.errors import InputError

TOLERANCE = {"rtol": 0, "atol": 1e-9}
PARTS = ["new data", "revised data", "re-estimation"]


def get_point_forecasts(outlook):
    return outlook.to_frame()["forecast"]


def make_earlier_vintage(frame, months):
    """Return the vintage of `months` months earlier, with the same publication lags."""
    frame = frame.iloc[:-months].copy()
    frame.iloc[-2:, -1] = np.nan
    return frame


@pytest.fixture
def make_panel(write_panel):
    return lambda values: read_panel(write_panel(values))


@pytest.mark.parametrize(
    ("target", "settings"),
    [
        ("PRICES", {}),
        ("RATE", {"predictor_lags": 1}),
        ("LATE", {"form": "cumulative", "estimator": "pcr"}),
        ("RATE", {"estimator": "random_walk"}),
    ],
)
def test_contributions_sum_to_forecast_and_revisions_to_change(frame, make_panel, target, settings):
    frame = frame.iloc[-60:].copy()
    frame.loc["1971-03", "C"] = np.nan
    previous_frame = (
        make_earlier_vintage(frame, 2).drop(columns="A").assign(DROPPED=frame["A"] ** 2)
    )
    previous_frame.iloc[-9:, :-1] *= 1.001
    old = dr.forecast(make_panel(previous_frame), target, [3, 5], **settings)
    new = dr.forecast(make_panel(frame), target, [1, 3], **settings)
    for by in ("series", "group", {"A": "one", "B": "one", "C": "two"}):
        np.testing.assert_allclose(
            new.contributions(by).sum(), get_point_forecasts(new), **TOLERANCE
        )
        change = get_point_forecasts(new) - get_point_forecasts(old).to_numpy()
        np.testing.assert_allclose(new.revision(old, by).sum(), change, **TOLERANCE)
    assert list(new.revision(old).index) == PARTS
    pd.testing.assert_frame_equal(new.revision(make_panel(previous_frame)), new.revision(old))
    # An added or dropped series counts only as re-estimation.
    terms = new.revision(old, "series")
    for name in {"A", "DROPPED"} & set(terms.index.levels[1]):
        assert not terms.xs(name, level="term").drop("re-estimation").any(axis=None)


def test_latest_value_changes_only_its_series_contribution(frame, make_panel):
    frame = frame.iloc[-60:-1].copy()
    before = dr.forecast(make_panel(frame), "GAP").contributions()
    frame.loc["1972-11", "A"] += 0.5
    differences = (dr.forecast(make_panel(frame), "GAP").contributions() - before)[1]
    assert list(differences.index[differences != 0]) == ["A"]


@pytest.mark.parametrize(
    ("period", "series", "part"),
    [
        ("1972-11", "A", "new data"),
        ("1972-09", "LATE", "new data"),
        ("1972-10", "A", "revised data"),
        ("1970-05", "A", "re-estimation"),
    ],
)
def test_changed_value_affects_expected_revision_part(frame, make_panel, period, series, part):
    """Blend estimates its weights once a year, so only an earlier year's value changes them."""
    frame = make_earlier_vintage(frame, 1)
    old = make_panel(make_earlier_vintage(frame, 1))
    before = dr.forecast(make_panel(frame), "GAP", 2).revision(old, "series")
    assert not before.drop("new data").any(axis=None)
    frame.loc[period, series] += 0.5
    differences = (dr.forecast(make_panel(frame), "GAP", 2).revision(old, "series") - before)[2]
    differences = differences[differences.abs() > 1e-12]
    if part == "revised data":  # the new data are then measured from the revised forecast
        differences = differences.drop("new data")
    assert set(differences.index.get_level_values("part")) == {part}
    assert part == "re-estimation" or list(differences.index) == [(part, series)]


def test_late_published_value_counts_as_new_data(frame, make_panel):
    frame = frame.iloc[-60:].copy()
    old = make_panel(frame)
    frame.loc["1972-11", "LATE"] = 3.0
    parts = dr.forecast(make_panel(frame), "GAP").revision(old, "series")[1]
    assert not parts["revised data"].any()
    assert list(parts["new data"].index[parts["new data"] != 0]) == ["LATE"]


def test_changed_transformation_code_counts_as_reestimation(frame, make_panel):
    old = make_panel(frame.iloc[-60:])
    parts = dr.forecast(replace(old, codes=old.codes | {"C": 1}), "GAP").revision(old)[1]
    assert list(parts != 0) == [False, False, True]


def test_fred_contributions_and_revisions_sum_correctly(fred_directory):
    old = dr.forecast(fred_directory / "2025-09.csv", "UNRATE", 5 + 3)
    new = dr.forecast(fred_directory / "2026-02.csv", "UNRATE", 3)
    assert old.forecasts[0].period == new.forecasts[0].period
    groups = new.contributions("group")
    assert {"Labour market", "Prices"} < set(groups.index)
    np.testing.assert_allclose(groups.sum(), get_point_forecasts(new), **TOLERANCE)
    np.testing.assert_allclose(
        new.revision(old).sum(),
        get_point_forecasts(new) - get_point_forecasts(old).item(),
        **TOLERANCE,
    )


def test_invalid_contribution_or_revision_request_raises_input_error(frame, make_panel):
    frame = frame.iloc[-40:]
    nonlinear = dr.forecast(make_panel(frame), "GAP", estimator=KNeighborsRegressor())
    linear = dr.forecast(make_panel(frame), "PRICES")
    level = dr.forecast(make_panel(frame), "PRICES", form="level")
    for call, message in [
        (nonlinear.contributions, "KNeighborsRegressor is not linear, so it has no contributions"),
        (lambda: nonlinear.revision(nonlinear), "not linear"),
        (lambda: linear.revision(level), "other units"),
        (
            lambda: linear.revision(make_panel(frame.drop(columns="PRICES"))),
            "has no series 'PRICES'",
        ),
        (lambda: dr.forecast(make_panel(frame[:-1]), "PRICES").revision(linear), "swapped"),
        (
            lambda: linear.revision(make_panel(frame[:-15])),
            "ends 15 periods earlier, cannot forecast",
        ),
        (lambda: linear.contributions("groups"), "Did you mean 'group'"),
        (lambda: linear.contributions({"Real": ["A", "B"]}), "map series names to group names"),
        (lambda: linear.contributions({"a": "Real"}), "at least one series of the panel"),
        (lambda: linear.plot_contributions(horizon=2), "Unknown horizon"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
