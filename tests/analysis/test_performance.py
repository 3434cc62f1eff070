import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from cubes import make_inference_cube, make_simulation_cube, set_fit_status
from scipy import stats

import denseridge as dr
from denseridge.analysis import export
from denseridge.analysis.precision import compute_max_se_ratio
from denseridge.analysis.spec import StoppingRuleSpec
from denseridge.core.study_types import SIMULATION
from denseridge.errors import InputError


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def get_performance(cube, level=None, **selection):
    actual = cube.dr.performance(level).sel(selection).squeeze()
    return actual["value"].to_series(), actual["se"].to_series()


@pytest.mark.parametrize("level", [0.9, 0.95])
def test_measures_and_errors_follow_morris_white_and_crowther(rng, level):
    n = 4000
    x, se, df = rng.normal(1.1, 0.5, n), rng.uniform(0.4, 0.6, n), rng.integers(3, 9, n)
    value, error = get_performance(
        make_inference_cube({"m": [x], "m_se": se, "m_df": df, "m_truth": 1}), level
    )
    lower, upper = stats.t.interval(level, df, x, se)
    coverage = np.mean((lower <= 1) & (upper >= 1))
    rejection_rate = np.mean(2 * stats.t.sf(abs(x / se), df) <= 1 - level)
    model, rmse = np.sqrt(np.mean(se**2)), np.sqrt(np.mean((x - 1) ** 2))
    expected = {
        "bias": (x.mean() - 1, stats.sem(x)),
        "model_se": (model, np.sqrt(np.var(se**2, ddof=1) / (4 * n * model**2))),
        "rmse": (rmse, stats.sem((x - 1) ** 2) / (2 * rmse)),
        "coverage": (coverage, np.sqrt(coverage * (1 - coverage) / n)),
        "rejection": (rejection_rate, np.sqrt(rejection_rate * (1 - rejection_rate) / n)),
        "width": (np.mean(upper - lower), stats.sem(upper - lower)),
    }
    for name, pair in expected.items():
        assert (value[name], error[name]) == pytest.approx(pair), name
    assert value["empirical_se"] == pytest.approx(x.std(ddof=1))
    # Their formula is for normal estimates, as these are.
    assert error["empirical_se"] == pytest.approx(x.std(ddof=1) / np.sqrt(2 * (n - 1)), rel=0.04)


def test_further_measures_match_hand_computations(rng):
    x, se = rng.gamma(9, 0.25, 400), rng.uniform(0.4, 0.6, 400)
    cube = make_inference_cube({"m": [x], "m_se": se, "m_truth": 2})
    value, error = get_performance(set_fit_status(cube, 2, replication=slice(380, None)))
    x, se = x[:380], se[:380]
    coverage = np.mean(abs(x - x.mean()) <= stats.norm.ppf(0.975) * se)
    for name, pair in {
        "mse": (np.mean((x - 2) ** 2), stats.sem((x - 2) ** 2)),
        "relative_bias": (x.mean() / 2 - 1, stats.sem(x) / 2),
        "bias_eliminated_coverage": (coverage, np.sqrt(coverage * (1 - coverage) / 380)),
        "failure_rate": (0.05, np.sqrt(0.05 * 0.95 / 400)),
    }.items():
        assert (value[name], error[name]) == pytest.approx(pair), name
    assert value["median_bias"] == pytest.approx(np.median(x) - 2)
    assert value["median_absolute_error"] == pytest.approx(np.median(abs(x - 2)))
    assert value["model_se_error"] == pytest.approx(np.mean(se**2) ** 0.5 / x.std(ddof=1) - 1)
    assert len(cube.dr.table().columns) == 7
    assert np.isnan(get_performance(cube.assign(m_truth=cube["m_truth"] * 0))[0]["relative_bias"])


def test_coverage_and_rejection_use_own_level_and_null():
    def generate(rng, level):  # The axis is named like a component of Estimate.
        return rng.normal(1)

    z = stats.norm.ppf(0.975)
    methods = {
        "own": lambda x: dr.Estimate(x, interval=(x - 0.6745, x + 0.6745), level=0.5, null=1),
        "library": lambda x: dr.Estimate(x, 1, interval=(x - z, x + z), level=0.95, null=1),
        "narrow": lambda x: dr.Estimate(x, se=0.6),
        "test": lambda x: dr.Estimate(p_value=0.07),
        "absent": lambda x: dr.NOT_APPLICABLE,
    }
    cube = dr.simulate(
        generate, methods, {"level": [1]}, 1, replications=300, workers=1, output=None
    )
    x = cube["estimate"].values[0, 0]
    inside = [np.mean(abs(x - 1) <= limit) for limit in (0.6745, 1.644854, 0.6 * 1.644854)]
    rejection = [1 - inside[0], 1 - inside[1], np.mean(abs(x) > 0.6 * 1.644854), 1, np.nan]
    value = cube.dr.performance(0.9)["value"].squeeze()
    np.testing.assert_allclose(value.sel(measure="coverage"), [*inside, np.nan, np.nan])
    np.testing.assert_allclose(value.sel(measure="rejection"), rejection)
    np.testing.assert_allclose(value.sel(measure="failure_rate"), [0, 0, 0, 0, np.nan])
    table = cube.dr.table("coverage", level=0.9)
    assert "Intervals are at 90%, except own at 50%." in table.notes
    assert [bool(entry.mark) for entry in table.rows[0].entries[:3]] == [True, True, False]
    assert cube.sel(estimator=["test"])[["estimate_p_value"]].dr.summary()["value"] == 0
    rule = StoppingRuleSpec(measure="bias", se=0.1)
    assert compute_max_se_ratio(cube, rule) < 1


def test_infinite_estimate_has_unbounded_interval():
    outputs = {"m": [[np.inf, -np.inf, 3, 0]], "m_se": [np.inf, np.inf, 1, 1], "m_truth": 0}
    actual = make_inference_cube(outputs).dr.performance().squeeze()
    names = ["coverage", "rejection", "width", "empirical_se"]
    assert actual["value"].sel(measure=names).values.tolist() == [0.75, 0.25, np.inf, np.inf]
    assert (actual["used"].sel(measure=names) == 4).all()


def test_performance_uses_roles_that_each_method_returns():
    nan_row = [np.nan] * 4
    outputs = {
        "m": [[0, 1, 2, 3]] * 4,
        "m_truth": 0,
        "m_se": [[1] * 4, [1] * 4, [1] * 4, nan_row],
        "m_df": [nan_row, [3] * 4, nan_row, nan_row],
        "m_lower": [nan_row, nan_row, [-1, 0.5, 1, np.nan], nan_row],
        "m_upper": [nan_row, nan_row, [9] * 4, nan_row],
        "m_p_value": [nan_row, nan_row, [0.1, 0.5, 0.5, np.nan], nan_row],
    }
    cube = make_inference_cube(outputs, estimators=["z", "t", "own", "bare"])
    value = cube.dr.performance()["value"]
    np.testing.assert_allclose(value.sel(measure="coverage"), [0.5, 1, 1 / 3, np.nan])
    np.testing.assert_allclose(value.sel(measure="rejection"), [0.5, 0, 0, np.nan])
    np.testing.assert_allclose(value.sel(measure="bias"), 1.5)
    assert get_performance(cube, 0.9, estimator="own")[0]["rejection"] == pytest.approx(1 / 3)


def test_empirical_se_excludes_variance_of_random_truth(rng):
    truth, noise = rng.normal(0, 9, (2, 1, 100))
    value, _ = get_performance(make_inference_cube({"m": truth + noise, "m_truth": truth}))
    assert value["empirical_se"] == pytest.approx(noise.std(ddof=1))


def test_parameters_and_vector_entries_share_one_dimension(rng):
    beta, s = rng.normal(size=(2, 1, 30, 3)), rng.normal(size=(2, 1, 30))
    beta[0, ..., 2] = np.nan
    outputs = {"beta": beta, "beta_truth": [1, 2, 3], "s": s, "s_truth": 0}
    cube = make_inference_cube(outputs, {"parameter": [2, 3]})
    bias = cube.dr.performance()["value"].sel(measure="bias", estimator="t")
    assert bias.dims == ("grid_parameter", "parameter")
    assert list(bias["parameter"].values) == ["beta[0]", "beta[1]", "beta[2]", "s"]
    np.testing.assert_allclose(bias, np.c_[beta.mean(2)[:, 0] - [1, 2, 3], s.mean(2)])
    assert len(cube.dr.table().rows) == 7
    single = cube.sel(beta_index=1, parameter=3).dr.performance()["value"]
    assert single.sel(measure="bias", parameter="beta") == pytest.approx(bias[1, 1].item())


def test_vector_is_summarised_by_entry_without_padding(rng, tmp_path):
    v, x = rng.normal(size=(2, 2, 30, 3)), rng.normal(size=(2, 2, 30))
    v[0, ..., 2] = np.nan
    cube = make_inference_cube({"v": v, "x": x}, {"p": [2, 3]}, "AB")
    actual = cube.dr.summary("v")["value"]
    assert actual.dims == ("p", "estimator", "v_index")
    np.testing.assert_allclose(actual, v.mean(2))
    np.testing.assert_allclose(cube.dr.difference("A", "v")["value"], actual - actual[:, 0])
    assert "mean v [2]" in export.write_outputs(cube, tmp_path)
    rows = pd.read_csv(tmp_path / "summary.csv", dtype=str).query("estimator == 'B'").fillna("")
    assert " ".join(rows["measure"] + rows["v_index"]) == "v0 v1 x v0 v1 v2 x"
    assert len(cube.dr.table("v").rows) == 5
    line = cube.dr.plot(measures="v", select={"p": 3}).axes[0].lines[1]
    np.testing.assert_allclose(line.get_ydata(), v[1, 1].mean(0))


@pytest.mark.parametrize("study_type", [None, SIMULATION])
def test_boolean_measure_defaults_to_mean(study_type):
    cube = make_inference_cube({"hit": [[True] * 8 + [False] * 2]}, statistic="median")
    cube.attrs |= {"kind": study_type.to_json()} if study_type else {}
    assert cube.dr.summary("hit")["value"] == 0.8
    assert "Mean hit" in export.render_terminal_output(cube)
    assert list(cube.dr.tidy()["statistic"]) == ["mean"]


def test_rmse_uses_error_for_estimate_and_square_root_for_loss(rng):
    x = rng.normal(3, 1, (1, 50))
    cube = make_inference_cube({"m": x, "m_truth": 3, "error": x - 3})
    for name in ("m", "error"):
        assert cube.dr.summary(name, "rmse")["value"] == pytest.approx(np.mean((x - 3) ** 2) ** 0.5)
    cube = make_simulation_cube({})
    for name in ("train_loss", "test_loss"):
        root = cube.dr.summary(name, "mean")["value"] ** 0.5
        np.testing.assert_allclose(cube.dr.summary(name, "rmse")["value"], root)


def test_best_coverage_is_closest_to_level(rng):
    outputs = {"m": [rng.normal(size=3000)] * 3, "m_truth": 0, "m_se": [[0.7], [1], [3]]}
    (row,) = (
        make_inference_cube(outputs, estimators=["low", "right", "high"]).dr.table("coverage").rows
    )
    assert [entry.mark for entry in row.entries] == ["", "best", ""]


@pytest.mark.parametrize("shares_draws", [True, False])
def test_adjusted_power_matches_correctly_sized_test(rng, shares_draws):
    x = rng.normal(size=(400, 1 if shares_draws else 2, 1, 1000)) + np.array([0, 2])[:, None, None]
    cube = make_inference_cube({"m": x, "m_se": 0.6}, {"study": list(range(400)), "mu": [0, 2]})
    actual = cube.dr.adjusted_power({"mu": 0})
    np.testing.assert_allclose(actual["value"].sel(mu=0), 0.05)
    actual, power = actual.sel(mu=2), stats.norm.sf(1.96 - 2) + stats.norm.cdf(-1.96 - 2)
    assert actual["value"].mean() == pytest.approx(power, abs=0.006)
    assert 0.92 <= (abs(actual["value"] - power) <= 1.96 * actual["se"]).mean() <= 0.98


def test_adjusted_power_randomises_at_a_tied_critical_value():
    p = np.repeat([[[0.01, 0.2, 0.2, 0.9]], [[0.01, 0.01, 0.2, 0.9]]], [3, 7, 3, 87], -1)
    actual = make_inference_cube({"m": p, "m_p_value": p}, {"mu": [0, 1]}).dr.adjusted_power(
        {"mu": 0}
    )
    np.testing.assert_allclose(actual["value"].squeeze(), [0.05, 0.1 + 0.03 * 2 / 10])


def test_one_sided_interval_without_p_value_has_no_adjusted_power(rng):
    x = rng.normal(size=(1, 2, 40))
    outputs = {"m": x, "m_se": 1, "m_lower": x - 2, "m_upper": x + np.array([[2], [np.inf]])}
    actual = make_inference_cube(outputs, {"mu": [0]}, "AB").dr.adjusted_power({"mu": 0})
    np.testing.assert_allclose(actual["value"], [[0.05, np.nan]])


def test_nan_values_are_counted_and_shown(rng):
    cube = make_inference_cube(
        {"m": rng.normal(size=(2, 40)), "m_se": 1, "m_truth": 0}, estimators="AB"
    )
    cube["m_se"][1, :3], cube["status"][1, :3] = np.nan, 1
    assert "NaN values are left out: 3 in m_se of B." in export.render_terminal_output(cube)
    used = cube.dr.performance()["used"].sel(estimator="B", measure=["bias", "coverage"])
    assert list(used.values) == [40, 37]


def test_regression_study_with_estimates_has_performance_table(rng):
    estimates = make_inference_cube(
        {"b": rng.normal(size=(1, 200)), "b_truth": 0}, estimators=["DRR"]
    )
    cube = make_simulation_cube({}, ["DRR"]).assign(estimates[["b", "b_truth"]].data_vars)
    text = export.render_terminal_output(cube)
    assert text.index("Median test loss") < text.index("Performance for b")


def test_stored_variable_shadows_performance_measure():
    cube = make_inference_cube({"m": [[1, 3]], "m_truth": 0, "bias": [[7, 7]]})
    assert (cube.dr.summary("bias")["value"], get_performance(cube)[0]["bias"]) == (7, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda dr: dr.summary("coverage", "median"), "takes no statistic"),
        (lambda dr: dr.performance(95), "level"),
        (lambda dr: dr.adjusted_power(), "requires.*null_hypothesis"),
        (lambda dr: dr.adjusted_power({"nu": 0}), "Unknown axis"),
        (lambda dr: dr.ranks("rmse"), "must be a stored variable"),
    ],
)
def test_invalid_argument_raises_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call(make_inference_cube({"m": [[1, 2]], "m_se": 1, "m_truth": 0}).dr)


def test_peak_memory_is_below_twice_cube_size(rng):
    outputs = {"m": rng.normal(size=(6, 1, 50_000)), "m_se": 1, "m_df": 9, "m_truth": 0}
    cube = make_inference_cube(outputs, {"n": list(range(6))})
    tracemalloc.start()
    export.render_terminal_output(cube), cube.dr.tidy()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * cube.nbytes


def test_report_starts_with_run_description_and_findings(rng):
    x = rng.normal(size=(2, 1, 2000)) * [[1], [2]]
    cube = make_inference_cube(
        {"m": x, "m_se": 1, "m_truth": 0}, {"n": [10, 30]}, ["right", "bold"]
    )
    cube.attrs |= {"accepted": json.dumps(["mine.f was edited."]), "command": "first\nsecond"}
    opening, _, rest = cube.dr.report().partition("<img")
    worst = np.mean(abs(x[:, 1]) <= 1.959964, axis=1)
    for message in (
        "right and bold were run on 2,000 replications in each of 2 cells: n = 10, 30.",
        f"bold differs from 0.95 in 2 of 2 cells. At worst it is {worst.min():.3g}",
        "The coverage of right is within Monte Carlo error of 0.95.",
        "right has the lowest RMSE in 2 of 2 cells.",
    ):
        assert message in opening
    assert "<table" not in opening
    assert "<li>mine.f was edited.</li>" in rest
    assert "<pre>first\nsecond</pre>" in rest


def test_default_table_shows_estimates_without_truth(rng):
    single = {"m": rng.normal(size=(1, 20)), "m_se": 1}
    assert make_inference_cube(single).dr.table().columns[:2] == ["mean m", "empirical SE"]
    assert "mean s" in export.render_terminal_output(
        make_inference_cube(single | {"s": single["m"], "s_se": 1})
    )


def test_long_vector_is_truncated_unless_requested(rng):
    cube = make_inference_cube({"m": rng.normal(size=(1, 20, 60)), "m_truth": 0})
    table = cube.dr.table()
    assert (len(table.rows), table.columns) == (10, ["bias", "empirical SE", "RMSE"])
    assert "first 10 of 60 entries" in table.to_text()
    assert len(cube.dr.table("bias").rows) == 60
