import numpy as np
import pytest
import xarray as xr
from cubes import make_simulation_cube, set_fit_status
from scipy import stats

from denseridge.errors import InputError

CELL = {"n": 120, "tau2": 0.5}


@pytest.mark.parametrize(
    "selection",
    [{"n": 60}, {"estimator": "DRR"}, {**CELL, "estimator": "SRR"}, {"tau2": [1.0, 0.0]}],
)
def test_summary_commutes_with_selection(selection):
    cube = make_simulation_cube()
    xr.testing.assert_allclose(cube.sel(selection).dr.summary(), cube.dr.summary().sel(selection))


def test_ratio_is_independent_of_dimension_order():
    cube = make_simulation_cube()
    transposed = cube.transpose("replication", "estimator", ...)
    xr.testing.assert_allclose(transposed.dr.ratio("SRR"), cube.dr.ratio("SRR"))


def test_exact_method_requires_moments_for_every_used_replication():
    cube = set_fit_status(make_simulation_cube(), 2, estimator="SRR", replication=3)
    cube["test_bias"].loc[{"estimator": "PCR", "replication": 5}] = np.nan
    actual = cube.dr.summary().sel(CELL)
    assert list(actual["method"].values) == ["raw", "exact", "exact"]
    assert actual["value"][0] == pytest.approx(cube["test_loss"].sel(CELL)[0].median().item())
    assert list(actual["used"].values) == [200, 199, 200]
    assert list(actual["failed"].values) == [0, 1, 0]
    pair = cube.dr.ratio("PCR").sel(estimator="DRR", **CELL)
    pcr, _, drr = cube["test_loss"].sel(CELL).median("replication").values
    assert (pair["method"], pair["value"]) == ("raw", pytest.approx(drr / pcr))


def test_contrasts_use_replications_where_both_fits_succeeded():
    cube = set_fit_status(make_simulation_cube(), 2, estimator="SRR", replication=[0, 1])
    cube = set_fit_status(cube, 2, estimator="DRR", replication=[1, 2]).sel(CELL)
    srr, drr = cube["train_loss"].sel(estimator=["SRR", "DRR"]).values[:, 3:]
    difference = cube.dr.difference("SRR", "train_loss", "mean").sel(estimator="DRR")
    assert (difference["used"], difference["failed"]) == (197, 3)
    assert difference["value"] == pytest.approx((drr - srr).mean())
    assert difference["se"] == pytest.approx(stats.sem(drr - srr))
    ratio = cube.dr.ratio("SRR", "train_loss").sel(estimator="DRR")
    assert ratio["value"] == pytest.approx(np.median(drr) / np.median(srr))
    wins = cube.dr.win_rate("SRR", "train_loss")["value"]
    # In the three replications with a failure, DRR wins, ties and loses.
    assert list(wins.values[1:]) == [0.5, pytest.approx(((drr < srr).sum() + 1.5) / 200)]


def test_difference_accepts_axis_value_as_reference():
    cube = make_simulation_cube()
    medians = cube["train_loss"].median("replication")
    actual = cube.dr.difference({"tau2": 0}, "train_loss")["value"]
    np.testing.assert_allclose(actual, medians - medians.sel(tau2=0, drop=True), atol=1e-12)


def test_ranks_match_scipy_with_ties_and_failures():
    cube = make_simulation_cube(grid={}, estimators=list("ABCD"))
    cube["test_loss"] = cube["test_loss"].round(1)
    set_fit_status(set_fit_status(cube, 2, estimator="D"), 2, estimator="A", replication=0)
    losses = cube["test_loss"].fillna(np.inf).values[:3]
    expected = stats.rankdata(losses, axis=0).mean(1)
    np.testing.assert_allclose(cube.dr.ranks()["value"], [*expected, np.nan])
    win_rate = cube.dr.win_rate("B").sel(estimator="A")
    assert win_rate["value"] == pytest.approx(2 - stats.rankdata(losses[:2], axis=0)[0].mean())
    assert win_rate["failed"] == 1


def test_replications_needed_reaches_target_se():
    pilot = make_simulation_cube(grid={}, replications=1000)
    required_count = int(pilot.dr.replications_needed(relative_se=0.005).max())
    actual = make_simulation_cube(grid={}, replications=required_count, seed=1).dr.summary()
    assert (actual["se"] / actual["value"]).max() == pytest.approx(0.005, rel=0.1)


def test_summary_reflects_in_place_modification():
    cube = make_simulation_cube()
    before = cube.dr.summary("train_loss")["value"]
    cube["train_loss"] *= 2
    xr.testing.assert_allclose(cube.dr.summary("train_loss")["value"], 2 * before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda dr: dr.summary("test_los"), "Did you mean 'test_loss'"),
        (lambda dr: dr.summary(statistic=95), "statistic.*quantile"),
        (lambda dr: dr.ratio("DRRR"), "Did you mean 'DRR'"),
        (lambda dr: dr.table(select={"tau": 0}), "Did you mean 'tau2'"),
        (lambda dr: dr.table(columns="m"), "Unknown dimension"),
        (lambda dr: dr.table(best="least"), "lowest, highest"),
        (lambda dr: dr.table(label="a}b"), "letters, digits"),
        (lambda dr: dr.performance(), "no estimates"),
        (lambda dr: dr.plot(x="p"), "Unknown axis or measure"),
        (lambda dr: dr.plot("forecast"), "kind of simulation plot"),
        (lambda dr: dr.replications_needed(), "se or relative_se"),
        (lambda dr: dr.diebold_mariano(), "requires a backtest"),
    ],
)
def test_invalid_argument_raises_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call(make_simulation_cube().dr)


def test_failures_on_high_loss_replications_do_not_make_estimator_best():
    cube = make_simulation_cube({}, ["Whole", "Fragile"])
    loss = cube["train_loss"].values
    loss[1] = loss[0]
    set_fit_status(
        cube, 2, estimator="Fragile", replication=np.flatnonzero(loss[0] > np.median(loss[0]))
    )
    (row,) = cube.dr.table("train_loss").rows
    assert [entry.mark for entry in row.entries] == ["best", "tied"]


def test_table_omits_failure_count_without_status_variable():
    cube = set_fit_status(make_simulation_cube(), 2, replication=[0])
    assert "0 failed" not in cube[["train_loss"]].dr.table().to_text()
