import numpy as np
import pandas as pd
import pytest
import xarray as xr
from arch.bootstrap import MCS
from cubes import make_backtest_cube, set_fit_status
from scipy import fft, signal, stats

from denseridge.analysis.export import write_outputs
from denseridge.analysis.results import create_results
from denseridge.errors import InputError
from denseridge.forecasting.backtest.intervals import compute_half_widths
from denseridge.forecasting.evaluation.variance import count_test_cosines

TABLE2_SETTINGS = {"benchmark": {"estimator": "AR", "at": {"q": 0}}}


def compute_cosine_se(values, count):
    """Return the standard error of the mean, from the discrete cosine transform."""
    return np.sqrt(np.mean(fft.dct(values, norm="ortho")[1 : count + 1] ** 2) / len(values))


@pytest.mark.parametrize(("horizon", "count"), [(1, 15), (12, 12)])
def test_standard_errors_and_tests_match_cosine_transform(horizon, count):
    cube = make_backtest_cube({"horizon": [1, 12]})
    cell = cube.sel(horizon=horizon)
    ar, _, drr = cell["test_loss"].values
    ar_forecast, _, drr_forecast = cell["forecast"].values
    selection = {"horizon": horizon, "estimator": "DRR"}

    score = cube.dr.summary().sel(selection)
    ratio = drr.mean() / ar.mean()
    assert score["value"] == pytest.approx(ratio)
    assert score["se"] == pytest.approx(compute_cosine_se((drr - ratio * ar) / ar.mean(), count))

    adjusted = ar - drr + (ar_forecast - drr_forecast) ** 2
    expected = adjusted.mean() / compute_cosine_se(adjusted, count)
    clark_west = cube.dr.clark_west().sel(selection)
    assert clark_west["statistic"] == pytest.approx(expected)
    assert clark_west["p_value"] == pytest.approx(stats.t.sf(expected, count), rel=1e-6, abs=0)

    count = count_test_cosines((drr - ar)[None], horizon)
    expected = (drr - ar).mean() / compute_cosine_se(drr - ar, count)
    # A scalar horizon coordinate must give the same result as a horizon axis.
    for result in (
        cube.dr.diebold_mariano().sel(selection),
        cell.dr.diebold_mariano().sel(estimator="DRR"),
    ):
        assert result["statistic"] == pytest.approx(expected)
        assert result["p_value"] == pytest.approx(2 * stats.t.sf(abs(expected), count), rel=1e-6)


T = np.arange(1, 81)
WAVES = 1.2 * np.sin(T * 0.3 + 1) + 0.5 * np.cos(T**2 * 0.2), np.sin(T * 0.7) + np.cos(T**2 * 0.1)
ALTERNATING = 1 + 0.1 * np.cos(T), 1 + 0.5 * (-1) ** T + 0.1 * np.sin(T)


# From dm.test of R's forecast 9.0.2. In the last row its variance is negative, and it takes h = 1.
@pytest.mark.parametrize(
    ("errors", "variance", "horizon", "measure", "statistic", "p_value"),
    [
        (WAVES, "acf", 1, "rmse", 1.40452781399, 0.164081356527),
        (WAVES, "acf", 4, "mae", 0.451853719293, 0.652612532077),
        (WAVES, "acf", 4, "test_loss", 1.9326697481, 0.0568607607339),
        (WAVES, "bartlett", 4, "test_loss", 1.49788735413, 0.138147710423),
        (ALTERNATING, "acf", 2, "test_loss", 2.2097735656, 0.0300158370372),
    ],
)
def test_diebold_mariano_matches_r_dm_test(errors, variance, horizon, measure, statistic, p_value):
    cube = make_backtest_cube({"horizon": [horizon]}, ["AR", "DRR"], dates=80)
    cube["test_loss"][0] = np.square(errors)
    result = cube.dr.diebold_mariano(measure=measure, variance=variance).sel(estimator="DRR")
    assert [result["statistic"].item(), result["p_value"].item()] == pytest.approx(
        [statistic, p_value], rel=1e-9
    )


def make_equal_accuracy_cube(cells, estimators, dates, horizon):
    cube = make_backtest_cube(
        {"q": list(range(cells)), "horizon": [horizon]}, estimators, dates=dates
    )
    shocks = np.random.default_rng(0).standard_normal((cells, 1, len(estimators), dates + horizon))
    sums = shocks.cumsum(-1)
    cube["test_loss"][:] = (sums[..., horizon:] - sums[..., :-horizon]) ** 2
    return cube


@pytest.mark.parametrize(("dates", "horizon"), [(60, 1), (60, 12), (240, 12)])
def test_diebold_mariano_has_nominal_size(dates, horizon):
    cube = make_equal_accuracy_cube(3000, ["AR", "DRR"], dates, horizon)
    p_values = cube.dr.diebold_mariano()["p_value"].sel(estimator="DRR")
    assert 0.035 <= (p_values < 0.05).mean() <= 0.07


def test_diebold_mariano_has_nominal_size_under_persistent_volatility():
    rng = np.random.default_rng(0)
    cube = make_backtest_cube({"q": list(range(1000))}, ["AR", "DRR"], dates=300)
    shocks = rng.normal(0, np.sqrt(1 - 0.95**2), (1000, 2, 360))
    log_variances = signal.lfilter([1], [1, -0.95], shocks)[..., 60:]
    cube["test_loss"][:] = np.exp(log_variances) * rng.normal(size=log_variances.shape) ** 2
    assert (cube.dr.diebold_mariano()["p_value"].sel(estimator="DRR") < 0.05).mean() < 0.07


def test_cosine_count_falls_only_for_persistent_series():
    noise = np.random.default_rng(0).normal(size=800)
    series = np.array([noise, noise + np.sin(np.arange(800) / 20)])
    assert count_test_cosines(series[:, None], 1).tolist() == [34, 10]


def test_findings_allow_for_the_number_of_forecasts():
    cube = make_equal_accuracy_cube(20, ["AR", *"ABCDEFGHI"], 120, 1)
    assert (cube.dr.diebold_mariano()["p_value"] < 0.05).any()
    assert "180 comparisons, tell no method from AR" in create_results(cube).describe_findings()[-1]


def test_confidence_set_includes_equal_methods_and_excludes_inferior_one():
    cube = make_equal_accuracy_cube(150, ["AR", "A", "B", "C"], 240, 6)
    assert cube.dr.model_confidence_set()["included"].all("estimator").mean() > 0.9
    cube = cube.isel(q=slice(20))
    cube["test_loss"].loc[{"estimator": "C"}] *= 6
    assert cube.dr.model_confidence_set()["included"].sel(estimator="C").mean() < 0.2


def test_confidence_set_matches_arch_and_handles_duplicate_estimators():
    cube = make_backtest_cube({}, estimators=["AR", "PCR", "SRR", "DRR"], dates=100)
    cube["test_loss"][3] = cube["test_loss"].values[2] * (1 + 1e-15)
    arch_set = MCS(cube["test_loss"].values[:3].T, size=0.1, seed=0)
    arch_set.compute()
    result = cube.dr.model_confidence_set(0.9, variance="bootstrap")
    np.testing.assert_array_equal(result["p_value"], arch_set.pvalues.loc[[0, 1, 2, 2], "Pvalue"])
    assert list(np.flatnonzero(result["included"][:3])) == sorted(arch_set.included)
    assert np.isnan(cube.dr.diebold_mariano("SRR")["p_value"][3])
    without_copy = cube.isel(estimator=slice(3)).dr.model_confidence_set()["p_value"]
    np.testing.assert_allclose(
        cube.dr.model_confidence_set()["p_value"], without_copy[[0, 1, 2, 2]]
    )


def test_dates_setting_selects_per_cell_or_common_dates():
    def compute_scores(dates, measure):
        cube = make_backtest_cube(dates=60, **TABLE2_SETTINGS)
        cube.attrs["config"] = cube.attrs["config"].replace('"bench', f'"dates": "{dates}", "bench')
        set_fit_status(cube, 4, q=1, date=cube["date"][:10])
        return cube.dr.summary(measure)["value"].sel(q=[0, 1], estimator="DRR").values

    loss = make_backtest_cube(dates=60)["test_loss"].values
    common = loss[:, 2, 10:].mean(1) / loss[0, 0, 10:].mean()
    per_cell = np.array([loss[0, 2].mean(), loss[1, 2, 10:].mean()]) / loss[0, 0].mean()
    np.testing.assert_allclose(compute_scores("common", "relative_msfe"), common)
    np.testing.assert_allclose(compute_scores("own", "relative_msfe_common"), common)
    np.testing.assert_allclose(compute_scores("own", "relative_msfe"), per_cell)


def test_common_dates_are_per_horizon_and_ignore_always_failing_estimator():
    cube = make_backtest_cube({"horizon": [1, 3]}, dates=50)
    set_fit_status(set_fit_status(cube, 4, horizon=3, date=cube["date"][:2]), 2, estimator="PCR")
    np.testing.assert_array_equal(cube.dr.summary()["used"], [[50, 0, 50], [48, 0, 48]])


def test_substitute_benchmark_is_reported_and_rescales_published_values(tmp_path):
    cube = make_backtest_cube(
        {"q": [3]}, estimators=["PCR", "DRR"], published="table2", **TABLE2_SETTINGS
    )
    text = write_outputs(cube, tmp_path)
    assert "PCR at q = 3, because there are no forecasts of AR at q = 0" in text
    assert list(cube.dr.published()["published"]) == pytest.approx([1, 0.7168 / 0.7503])


def test_selection_without_benchmark_warns():
    with pytest.warns(UserWarning, match="benchmark is DRR"):
        make_backtest_cube().sel(estimator="DRR").dr.summary()


def test_cumulative_difference_and_subperiods_match_numpy():
    cube = make_backtest_cube({})
    ar, _, drr = cube["test_loss"].values
    np.testing.assert_allclose(cube.dr.cumulative_difference()[2], np.cumsum(ar - drr))
    result = cube.dr.subperiods(["1996-01-01"])["value"].sel(estimator="DRR")
    assert list(result["subperiod"].values) == ["1995-01 to 1995-12", "1996-01 to 2014-12"]
    np.testing.assert_allclose(
        result, [drr[:12].sum() / ar[:12].sum(), drr[12:].sum() / ar[12:].sum()]
    )


def test_dominant_dates_and_coverage_are_reported(tmp_path):
    cube = make_backtest_cube({})
    assert "dominate" not in write_outputs(cube, tmp_path)
    cube["test_loss"].loc[{"date": "2008-10-01"}] = 1000
    cube["covered"] = (cube["actual"] * 0 + (np.arange(240) % 4 > 0)).astype(float)
    text = write_outputs(cube, tmp_path)
    assert "dominate 3 of 3 scores" in text
    assert "still not significant" not in text
    assert "2008-10" in text
    assert "0.75" in text.partition("Interval coverage")[2]


def test_note_explains_precise_ratio_with_insignificant_test(tmp_path):
    cube = make_backtest_cube({}, ["AR", "DRR"])
    cube["test_loss"].loc[{"date": "2008-10-01"}] = 1000
    cube["test_loss"][1] = 1.5 * cube["test_loss"][0].values
    assert "still not significant" in write_outputs(cube, tmp_path)


@pytest.mark.slow
def test_multi_target_report_starts_with_summary_across_targets():
    cube = make_backtest_cube({"target": list("ABCDEFG")}, ["AR", "DRR"], dates=400)
    html = cube.dr.report()
    assert "Forecasts of 7 series" in html
    assert "Across 7 targets, DRR has the lowest relative MSFE" in html
    assert "find DRR (" in html
    dots = cube.dr.plot("targets").axes[0].lines[1].get_xdata()
    np.testing.assert_allclose(dots, cube.dr.summary()["value"].sel(estimator="DRR"))
    assert len(cube.dr.plot("forecast").axes) == 3


def get_marks(table):
    return [[entry.mark for entry in row.entries] for row in table.rows]


@pytest.mark.parametrize(
    ("estimators", "settings", "benchmark_name"),
    [
        (["AR", "DRR"], TABLE2_SETTINGS, "AR at q = 0"),
        (["PCR", "DRR"], {}, "PCR"),
        (["AR", "Random walk"], {"benchmark": "random_walk"}, "Random walk"),
    ],
)
def test_summary_names_benchmark(tmp_path, estimators, settings, benchmark_name):
    text = write_outputs(make_backtest_cube(estimators=estimators, dates=9, **settings), tmp_path)
    assert ("no forecasts of" in text) == (benchmark_name == "PCR")
    assert (f"of {benchmark_name} in the same cell" in text) == (settings != TABLE2_SETTINGS)
    frame = pd.read_csv(tmp_path / "summary.csv", keep_default_na=False)
    relative = frame["measure"].str.startswith("relative")
    assert set(frame["benchmark"][relative]) == {benchmark_name}
    assert set(frame["benchmark"][~relative]) == {""}


def test_marks_and_confidence_set_match_diebold_mariano_for_two_methods():
    cube = make_equal_accuracy_cube(60, ["AR", "DRR"], 120, 12)
    p_values = cube.dr.diebold_mariano()["p_value"].sel(estimator="DRR", drop=True)
    is_significant = p_values.values.ravel() < 0.05
    assert 0 < is_significant.sum() < 60
    assert ["" in marks for marks in get_marks(cube.dr.table())] == list(is_significant)
    np.testing.assert_allclose(cube.dr.model_confidence_set()["p_value"].min("estimator"), p_values)


@pytest.mark.parametrize("measure", ["relative_msfe", "rmse", "relative_mae"])
def test_table_marks_equal_confidence_set(measure):
    cube = make_backtest_cube({"q": list(range(12))}, ["AR", "A", "B", "C", "D"], dates=120)
    included = cube.dr.model_confidence_set(measure=measure)["included"].values
    assert 12 < included.sum() < included.size
    np.testing.assert_array_equal(np.array(get_marks(cube.dr.table(measure))) != "", included)


def test_leader_that_fails_often_is_not_best_and_excludes_no_method():
    cube = make_backtest_cube({}, dates=300)
    table = set_fit_status(cube, 2, estimator="DRR", date=slice("1995", "1996")).dr.table()
    assert get_marks(table) == [["", "tied", "tied"]]
    assert [entry.omitted for entry in table.rows[0].entries] == ["", "", "24"]


def test_tables_flag_worse_method_that_passes_clark_west(tmp_path):
    cube = make_backtest_cube({}, ["AR", "Overdone"], dates=400)
    cube["forecast"][1] *= 3
    cube["test_loss"] = (cube["actual"] - cube["forecast"]) ** 2
    text = write_outputs(cube, tmp_path)
    assert "worse <0.001" in text.partition("Diebold–Mariano p-values")[2].partition("Model")[0]
    assert "out <0.001" in text
    assert "no gain <0.001" in text.partition("Clark–West")[2]


def test_too_few_dates_add_note_and_disable_tests(tmp_path):
    cube = make_backtest_cube({"horizon": [1, 12]}, dates=100)
    assert "Few dates at horizon 12:" in write_outputs(cube, tmp_path)
    assert "Few dates" not in write_outputs(cube.sel(horizon=[1]), tmp_path)
    short = cube.isel(date=slice(19))
    assert list(short.dr.model_confidence_set()["p_value"].isnull().all("estimator")) == [0, 1]
    testable, untestable = get_marks(short.dr.table())
    assert "best" in testable
    assert untestable == ["", "", ""]


def test_rmse_and_mae_match_numpy():
    cube = make_backtest_cube({})
    errors = (cube["actual"] - cube["forecast"]).values
    for name, expected in {
        "rmse": np.sqrt((errors**2).mean(1)),
        "mae": abs(errors).mean(1),
    }.items():
        np.testing.assert_allclose(cube.dr.summary(name)["value"], expected)
        np.testing.assert_allclose(
            cube.dr.summary(f"relative_{name}")["value"], expected / expected[0]
        )
        first = cube.dr.subperiods("2000", name)["value"][0]
        np.testing.assert_allclose(first, cube.isel(date=slice(60)).dr.summary(name)["value"])
    squared, root = cube.dr.summary(), cube.dr.summary("relative_rmse")
    np.testing.assert_allclose(root["se"], squared["se"] / (2 * root["value"]), atol=1e-12)


def test_across_targets_uses_per_target_dates(tmp_path):
    cube = make_backtest_cube({"target": ["A", "B", "C"], "horizon": [1]})
    set_fit_status(cube, 4, target="B", date=cube["date"][100:])
    scores = cube.dr.summary()
    np.testing.assert_array_equal(scores["used"].sel(horizon=1, estimator="DRR"), [240, 100, 240])
    single_target = cube.sel(target=["B"]).isel(date=slice(100)).dr.summary()
    xr.testing.assert_allclose(
        single_target[["value", "se"]], scores[["value", "se"]].sel(target=["B"])
    )
    result = cube.dr.across_targets()
    np.testing.assert_allclose(result["value"], stats.gmean(scores["value"]))
    np.testing.assert_allclose(result["worst"], scores["value"].max("target"))
    np.testing.assert_array_equal(result["wins"], [[0, 3, 3]])
    np.testing.assert_allclose(cube.dr.across_targets("relative_rmse").value, result.value**0.5)
    assert write_outputs(cube, tmp_path).startswith("Relative MSFE across targets")
    # Copies of one target add no information.
    copies = cube.isel(target=[0, 0]).assign_coords(target=["A", "B"])
    np.testing.assert_allclose(copies.dr.across_targets()["se"], scores["se"][0], atol=1e-12)


def test_intervals_use_per_target_frequency_and_floor():
    cube = make_backtest_cube({"target": ["monthly", "quarterly"], "horizon": [2]}, dates=120)
    set_fit_status(cube, 4, target="quarterly", date=cube["date"][np.arange(120) % 3 > 0])
    cube["floor"] = xr.full_like(cube["actual"], np.nan)
    result = cube.dr.intervals(0.8)
    for target, step in enumerate([1, 3]):
        forecast, actual = (
            cube[name].values[target, 0, :, ::step] for name in ("forecast", "actual")
        )
        expected = forecast + compute_half_widths(forecast, actual, 2, 0.8)
        np.testing.assert_allclose(result["upper"][target, 0, :, ::step], expected)
    cube["floor"][:] = -1.0
    floored = cube.dr.intervals(0.8)
    np.testing.assert_array_equal(floored["lower"], result["lower"].clip(min=-1))
    is_covered = (floored["lower"] <= cube["actual"]) & (cube["actual"] <= floored["upper"])
    np.testing.assert_array_equal(floored["covered"] == 1, is_covered)
    assert "floor" not in set(cube.dr.tidy()["measure"])


def test_plot_limits_exclude_outlier_dates():
    cube = make_backtest_cube({})
    cube["actual"].loc[{"date": "2008-10-01"}] = -200
    cube["test_loss"] = (cube["actual"] - cube["forecast"]) ** 2 * [[2], [1], [1]]
    forecasts, gains = (cube.dr.plot(kind).axes[0] for kind in ("forecast", "cumulative"))
    assert forecasts.get_ylim()[0] > -10
    assert gains.get_ylim()[1] < 1000
    assert all("2008" in ax.texts[0].get_text() for ax in (forecasts, gains))
    assert not make_backtest_cube({}).dr.plot("cumulative").axes[0].texts


@pytest.mark.parametrize("start", [2000, "2000", "2000-01", "2000Q1", ["2000-01-01"]])
def test_subperiods_accepts_any_period_format(start):
    result = make_backtest_cube({}).dr.subperiods(start)["subperiod"]
    assert list(result.values) == ["1995-01 to 1999-12", "2000-01 to 2014-12"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda cube: cube.dr.summary(statistic="median"), "ratio of means"),
        (lambda cube: cube.sel(horizon=12, drop=True).dr.summary(), "'horizon'.*drop=True"),
        (lambda cube: cube.dr.across_targets(), "several targets"),
        (lambda cube: cube.dr.diebold_mariano(variance="hac"), "cosine, acf, bartlett"),
        (lambda cube: cube.dr.subperiods(["soon"]), "'soon'.*2008-01"),
    ],
)
def test_invalid_argument_raises_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call(make_backtest_cube({"horizon": [1, 12]}))
