import numpy as np
import pytest
import xarray as xr
from cubes import make_backtest_cube, set_fit_status

from denseridge.analysis.export import write_outputs
from denseridge.errors import InputError


def get_forecasts(cube, label="Mix"):
    return cube["forecast"].sel(estimator=label, drop=True)


@pytest.mark.parametrize("method", ["mean", "median"])
def test_combination_is_scored_like_stored_estimator(method):
    cube = make_backtest_cube({"horizon": [1, 3]}, ["AR", "PCR", "DRR", "Mix"])
    component_cube = cube.isel(estimator=slice(3)).copy(deep=True)
    cube["forecast"][:, 3] = getattr(np, method)(component_cube["forecast"].values, axis=1)
    cube["test_loss"] = (cube["actual"] - cube["forecast"]) ** 2
    actual = component_cube.dr.combine("Mix", method=method)
    for call in ("diebold_mariano", "model_confidence_set", "intervals"):
        xr.testing.assert_allclose(getattr(actual.dr, call)(), getattr(cube.dr, call)())
    assert component_cube.sizes["estimator"] == 3


@pytest.mark.parametrize("memory", [None, 5])
def test_inverse_error_weights_use_errors_known_at_origin(memory):
    cube = make_backtest_cube({"horizon": [3]}, dates=40).sel(horizon=3)
    set_fit_status(cube, 2, estimator="PCR", date=cube["date"][7])
    actual = get_forecasts(cube.dr.combine("Mix", ["AR", "PCR"], "inverse_error", memory=memory))
    for date in range(40):
        known_indices = [t for t in range(date - 2) if t != 7 and date - 3 - t < (memory or 99)]
        weights = (
            1 / cube["test_loss"].values[:2, known_indices].mean(1) if known_indices else np.ones(2)
        )
        expected = np.average(cube["forecast"].values[:2, date], weights=weights)
        np.testing.assert_allclose(actual[date], expected)


def test_forecast_with_zero_error_gets_full_weight():
    cube = make_backtest_cube({}, dates=9)
    cube["forecast"][0] = cube["actual"][0]
    actual = cube.dr.combine("Mix", method="inverse_error")
    np.testing.assert_array_equal(get_forecasts(actual)[1:], cube["actual"][0, 1:])


def test_combine_selects_windows_by_axis_or_label():
    cube = set_fit_status(
        make_backtest_cube({"window": ["120", "expanding"]}), 2, estimator="AR", date="1999-01-01"
    )
    actual = cube.dr.combine("Mix", "AR", over="window")
    np.testing.assert_allclose(
        get_forecasts(actual), [get_forecasts(cube, "AR").values.mean(0)] * 2
    )
    assert list(actual.dr.summary()["failed"].sel(estimator="Mix")) == [1, 1]
    actual = cube.dr.combine("Mix", ["DRR", {"estimator": "PCR", "window": 120}])
    expected = (get_forecasts(cube, "DRR") + get_forecasts(cube, "PCR").values[0]) / 2
    np.testing.assert_allclose(get_forecasts(actual), expected)


def test_combinations_setting_adds_estimators_and_notes(tmp_path):
    expected = {"Pair": ["ar", "drr"], "Middle": {"method": "median"}, "Odd": ["AR", "Lasso"]}
    cube = make_backtest_cube(combinations=expected, interval_level=0.9)
    assert list(cube.dr.summary()["estimator"]) == ["AR", "PCR", "DRR", "Pair", "Middle"]
    text = write_outputs(cube, tmp_path)
    assert "Middle is the median of AR, PCR, DRR." in text
    assert "Skipped the combination Odd. Unknown estimator 'Lasso'" in text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"label": "AR"}, "already an estimator"),
        ({"of": ["AR", "AR"]}, "two or more"),
        ({"over": "horizon"}, "different horizons"),
        ({"over": "window"}, "Unknown axis"),
        ({"over": "form"}, "same quantity"),
        ({"of": [{"form": "level"}, "AR"]}, "needs an estimator"),
        ({"method": "best"}, "inverse_error"),
        ({"memory": 12}, "memory requires method=inverse_error"),
    ],
)
def test_invalid_combination_raises_input_error(settings, message):
    cube = make_backtest_cube({"form": ["level", "growth"], "horizon": [1, 3]}, dates=9)
    cube["actual"][1] += 1
    with pytest.raises(InputError, match=message):
        cube.dr.combine(**{"label": "Mix"} | settings)
