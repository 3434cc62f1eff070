"""`cube.dr` summarises the values that a cube contains after xarray operations."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from cubes import make_backtest_cube, make_simulation_cube, set_fit_status

import denseridge as dr
from denseridge.analysis.notes import collect_notes
from denseridge.analysis.results import create_results
from denseridge.errors import InputError
from denseridge.storage.annotations import annotate_cube

STORED_STUDY = Path(__file__).parents[1] / "formats/format_2/outputs/table1-708f31bae3"
CONCAT_OPTIONS = {"data_vars": "all", "coords": "different", "compat": "equals", "join": "outer"}


def simulate_study(directory, label, seed=0):
    def estimate_mean(x):
        if x[0] > 1:
            raise ValueError(f"{label} failed")
        return dr.Estimate(x.mean(), se=0.5)

    return dr.simulate(
        lambda rng, n: rng.normal(size=n),
        {label: estimate_mean},
        {"n": [3, 4]},
        truth=0.0,
        replications=30,
        seed=seed,
        workers=1,
        progress=False,
        output=directory / f"{label}{seed}",
    )


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    directory = tmp_path_factory.mktemp("studies")
    return [simulate_study(directory, label, seed) for seed, label in enumerate("ab")]


@pytest.fixture
def regression_cube():
    return annotate_cube(make_simulation_cube(replications=40).assign_attrs(messages="[]"))


def list_notes(cube):
    return [note.text for note in collect_notes(create_results(cube))]


def apply_random_operation(rng, cube, name, trial_dim):
    """Return the edited cube, and whether the operation repeats trials."""
    values, size = cube[name], cube.sizes[trial_dim]
    axes = [dim for dim in values.dims if dim not in (trial_dim, "estimator")]
    axis = axes[rng.integers(len(axes))] if axes else None
    is_kept = ~(values > values.quantile(0.9).item())
    new_index = pd.Index(["x", "y"], name=f"axis{rng.integers(10**6)}")
    operations = [
        lambda: cube.assign({name: values * rng.choice([1 + 1e-9, 100])}),
        lambda: cube.assign({name: values + 1e-6}),
        lambda: cube.assign({name: values.where(is_kept)}),
        lambda: cube.assign({name: values.clip(max=values.quantile(0.9).item())}),
        lambda: cube.assign({name: values.roll({trial_dim: 1})}),
        lambda: cube.assign(derived=-abs(values)),
        lambda: cube.where(is_kept),
        lambda: cube.where(is_kept, 0),
        lambda: cube * 2,
        lambda: cube.mean(axis) if axis else cube,
        lambda: cube.isel({axis: 0}) if axis else cube,
        lambda: cube.isel({trial_dim: rng.permutation(size)[: size - 3]}),
        lambda: cube.transpose(*rng.permutation(list(cube.dims)).tolist()),
        lambda: xr.concat([cube, cube], new_index, **CONCAT_OPTIONS),
        lambda: xr.concat([cube, cube], trial_dim, **CONCAT_OPTIONS),
    ]
    index = rng.integers(len(operations))
    return operations[index](), index == len(operations) - 1


@pytest.mark.parametrize("study_type", ["simulate", "regression", "backtest"])
def test_summary_equals_numpy_after_random_operations(study_type, studies, regression_cube):
    original, name, measure, trial_dim = {
        "simulate": (studies[0], "estimate", "bias", "replication"),
        "regression": (regression_cube, "test_loss", "test_loss", "replication"),
        "backtest": (annotate_cube(make_backtest_cube(dates=40)), "test_loss", "test_loss", "date"),
    }[study_type]
    for seed in range(20):
        rng, cube, is_repeated = np.random.default_rng(seed), original, False
        for _ in range(rng.integers(1, 4)):
            if not is_repeated:
                cube, is_repeated = apply_random_operation(rng, cube, name, trial_dim)
        if is_repeated:
            with pytest.raises(InputError, match="must occur once"):
                cube.dr.summary(measure)
            continue
        actual, values = cube.dr.summary(measure, "mean"), cube[name]
        if study_type == "simulate":
            values = values - cube.estimate_truth
        elif study_type == "backtest":  # Methods are compared on their common dates.
            values = values.where(values.notnull().all({"q", "estimator"} & set(values.dims)))
        elif (actual.method == "exact").all():
            unedited = original.test_loss.sel(
                {d: values[d] for d in original.dims if d in values.coords}
            )
            assert (values == unedited).all()
            values = cube.test_risk
        array = values.transpose(*actual.value.dims, trial_dim).values
        np.testing.assert_allclose(actual.value, np.nanmean(array, -1), 1e-12, 1e-14, err_msg=seed)
        np.testing.assert_array_equal(actual.used, (~np.isnan(array)).sum(-1))


def test_selections_stay_exact(regression_cube):
    cube = set_fit_status(regression_cube, 2, estimator="PCR", replication=3)
    for selected in [
        cube.sel(n=60, estimator="DRR"),
        cube.isel(replication=[7, 3, 20]),
        cube.where(cube.tau2 > 0, drop=True),
        xr.concat([cube.sel(estimator=[name]) for name in ("DRR", "PCR")], "estimator"),
    ]:
        assert (selected.dr.summary().method == "exact").all()


def test_replications_dropped_by_their_loss_are_raw(regression_cube):
    cube = regression_cube.sel(n=60, tau2=0, estimator="PCR")
    trimmed = cube.where(cube.test_loss < cube.test_loss.max(), drop=True)
    assert trimmed.dr.summary().value == pytest.approx(np.median(trimmed.test_loss))
    cube = make_simulation_cube({}, ["PCR"], replications=200).isel(estimator=0)
    trimmed = cube.isel(replication=cube.test_loss < np.quantile(cube.test_loss, 0.9))
    assert trimmed.dr.summary().value == pytest.approx(np.median(trimmed.test_loss))


@pytest.mark.parametrize("path", [STORED_STUDY, STORED_STUDY / "results.nc"])
def test_small_edit_of_a_stored_study_is_detected_also_after_saving(path, tmp_path):
    cube = dr.load(path)
    assert (cube.dr.summary().method == "exact").any()
    cube["test_loss"].values.flat[0] *= 1 + 1e-9
    cube.to_netcdf(tmp_path / "edited.nc")
    for edited in cube, dr.load(tmp_path / "edited.nc"), cube.drop_vars("test_checksum"):
        assert (edited.dr.summary().method == "raw").all()
        assert any("were edited" in note for note in list_notes(edited))


def test_derived_variable_has_neither_the_role_nor_the_direction(studies, regression_cube):
    cube = studies[0].assign(size=abs(studies[0].estimate), wide=2 * studies[0].estimate_se)
    xr.testing.assert_equal(cube.dr.performance(), studies[0].dr.performance())
    with pytest.raises(InputError, match="all have the role 'estimate'"):
        cube.rename(estimate="signed").dr.summary("bias")
    results = create_results(regression_cube.assign(gain=-regression_cube.test_loss))
    assert [results.get_best_criterion(name) for name in ("gain", "test_loss")] == [
        "none",
        "lowest",
    ]


def test_copied_replications_raise_and_independent_ones_pool(studies):
    first, second = (cube.assign_coords(estimator=["a"]) for cube in studies)
    for edit in lambda cube: cube, lambda cube: cube.assign(estimate=cube.estimate > 0):
        pooled = edit(xr.concat([first, second], "replication", **CONCAT_OPTIONS))
        assert (pooled.dr.summary().used == pooled.status.isin(0).sum("replication")).all()
    repeated = xr.concat([first, second, first], "replication", **CONCAT_OPTIONS)
    for cube in repeated, repeated.assign_coords(replication=np.arange(90)):
        with pytest.raises(InputError, match="must occur once"):
            cube.dr.summary()


def test_variable_that_is_constant_in_each_study_is_not_a_copy():
    cubes = [make_simulation_cube({}, seed=seed).assign(batch=seed // 2) for seed in range(4)]
    pooled = xr.concat(cubes, "replication", **CONCAT_OPTIONS)
    assert (pooled.dr.summary().used == 800).all()


def test_scores_follow_an_edited_forecast_unless_the_loss_is_edited():
    cube = dr.load(next(STORED_STUDY.parent.glob("backtest-*")))
    clipped = cube.assign(forecast=cube.forecast.clip(max=cube.forecast.median().item()))
    errors = clipped.actual - clipped.forecast
    for edited, loss in [
        (clipped, errors**2),
        (clipped.assign(test_loss=abs(errors)), abs(errors)),
    ]:
        np.testing.assert_allclose(edited.dr.summary("test_loss").value, loss.mean("date"))


def test_imputed_failures_are_not_shown_as_omitted(studies):
    assert "Square brackets" in str(studies[0].dr.table("bias"))
    assert "Square brackets" not in str(studies[0].fillna(0).dr.table("bias"))


def test_difference_of_two_cubes_does_not_reject_the_law(regression_cube):
    pair = [regression_cube.sel(n=n, drop=True) for n in (60, 120)]
    difference = (pair[0] - pair[1]).assign_attrs(regression_cube.attrs)
    actual = difference.dr.summary("test_risk", "mean").value
    np.testing.assert_allclose(actual, difference.test_risk.mean("replication"))


def test_combined_cube_keeps_the_messages_of_each_study(studies, tmp_path):
    relabelled = [cube.isel(estimator=0, drop=True) for cube in studies]
    xr.concat(studies, "estimator").to_netcdf(tmp_path / "combined.nc")
    for cube in [
        dr.load(tmp_path / "combined.nc"),
        xr.merge(studies, join="outer", compat="no_conflicts"),
        xr.concat(relabelled, pd.Index(["a", "b"], name="estimator"), **CONCAT_OPTIONS),
    ]:
        failures = cube.dr.failures()
        assert failures.message.tolist() == ["ValueError: a failed", "ValueError: b failed"]
        assert failures["count"].tolist() == [(study.status == 2).sum() for study in studies]
        assert "first study only" in list_notes(cube)[0]
    cube = xr.concat([study[["status", "message"]] for study in studies], "estimator")
    assert not cube.dr.failures().message.any()


def test_older_file_opened_by_xarray_shows_no_message_of_another_study():
    first = set_fit_status(make_simulation_cube({}, ["SRR"], 3), 2, replication=0)
    first.attrs["derived_from"] = "digest"
    cube = xr.concat([first, first.assign_coords(estimator=["other"])], "estimator")
    assert first.dr.failures().message.tolist() == ["singular <matrix>"]
    assert cube.dr.failures().message.tolist() == ["", ""]


def test_repeated_label_cannot_be_a_reference(regression_cube):
    with pytest.raises(InputError, match="'PCR' occurs more than once"):
        xr.concat([regression_cube] * 2, "estimator").dr.ratio("PCR")


def test_averaged_status_is_not_counted(regression_cube):
    cube = set_fit_status(regression_cube, 2, n=60, replication=0).mean("n")
    assert not cube.dr.summary().warned.any()
    assert "failed fits cannot be counted" in list_notes(cube)[0]


def test_string_index_is_an_axis(regression_cube):
    index = pd.Index(["a", "b"], name="design")
    cube = xr.concat([regression_cube] * 2, index, **CONCAT_OPTIONS)
    assert (cube.dr.ratio({"design": "a"}).to_dataframe().value == 1).all()


def test_order_of_dates_does_not_change_standard_errors():
    cube = make_backtest_cube(dates=40)
    shuffled = cube.isel(date=np.random.default_rng(0).permutation(40))
    xr.testing.assert_allclose(shuffled.dr.summary(), cube.dr.summary())


def test_notes_follow_the_selection():
    cube = make_simulation_cube({"dgp_errors": ["t5", "garch"], "target": ["A", "B", "A B"]})
    cap_prefix = "Still short of the requested standard error at the cap of 9 replications: "
    notes = ["General.", "At dgp.errors=t5: Only t5.", "At dgp.errors=garch: Only GARCH."]
    notes += ["Each of A, B is quarterly.", "A B is monthly.", f"{cap_prefix}target=A, target=A B."]
    cube = annotate_cube(cube.assign_attrs(notes=json.dumps(notes)))
    assert list_notes(cube)[:-1] == notes
    assert list_notes(cube.sel(dgp_errors="t5", target=["A"]))[:-1] == [
        *notes[:2],
        notes[3],
        f"{cap_prefix}target=A.",
    ]


def test_table_notes_count_only_the_fits_that_it_uses(regression_cube):
    cube = set_fit_status(regression_cube, 3, estimator="PCR", replication=0)
    assert "INCOMPLETE" not in str(cube.dr.table(estimators="DRR"))
    assert "INCOMPLETE" in str(cube.dr.table(estimators="DRR", ratio_to="PCR"))
