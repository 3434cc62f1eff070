"""Builders of synthetic cubes in the documented format."""

import json

import numpy as np
import pandas as pd
import xarray as xr

import denseridge.analysis.accessor  # noqa: F401
from denseridge.core.outputs import Output
from denseridge.core.study_types import BACKTEST, INFERENCE, SIMULATION


def _make_cube(variables, coords, grid, analysis):
    dims = tuple(coords)
    shape = tuple(len(values) for values in coords.values())
    variables |= {"status": np.int8(0), "message": np.int32(-1)}
    study_type = BACKTEST if "date" in coords else SIMULATION
    loss_attrs = dict.fromkeys(
        ["train_loss", "test_loss", "test_risk"], Output(better="lower").attrs
    )
    return xr.Dataset(
        {
            name: (dims, np.broadcast_to(x, shape).copy(), loss_attrs.get(name))
            for name, x in variables.items()
        },
        coords=coords,
        attrs={
            "experiment": "toy",
            "seed": 0,
            "command": "denseridge run experiment=toy",
            "config": json.dumps({"grid": grid, "analysis": analysis}),
            "versions": json.dumps({"numpy": np.__version__}),
            "messages": json.dumps(["singular <matrix>"]),
            "notes": json.dumps([]),
            "kind": study_type.to_json(),
            "tags": json.dumps({name: ["ridge"] for name in coords["estimator"] if "RR" in name}),
        },
    )


def make_simulation_cube(
    grid=None, estimators=("PCR", "SRR", "DRR"), replications=200, seed=0, **analysis
):
    """Return a regression cube whose losses rise along each axis and fall with each estimator."""
    grid = {"n": [60, 120], "tau2": [0.0, 0.5, 1.0]} if grid is None else grid
    rng = np.random.default_rng(seed)
    cells = tuple(len(values) for values in grid.values())
    shape = (*cells, len(estimators), replications)
    level = (1.0 + np.indices(cells).sum(0))[..., None, None]
    scale = level * 0.8 ** np.arange(len(estimators))[:, None]
    scale = scale * rng.lognormal(0, 0.5, replications) * rng.lognormal(0, 0.2, shape)
    bias, variance = 0.5 * np.sqrt(scale) * rng.normal(size=replications), scale
    variables = {
        "train_loss": scale,
        "test_loss": (bias + np.sqrt(variance) * rng.normal(size=replications)) ** 2,
        "test_bias": bias,
        "test_variance": variance,
        "test_risk": bias**2 + variance,
        "penalty": rng.lognormal(0, 0.4, shape) / level,
        "optimal_penalty": np.where(level == 1, np.inf, 1 / level),
    }
    coords = {**grid, "estimator": list(estimators), "replication": np.arange(replications)}
    return _make_cube(variables, coords, grid, analysis)


def make_backtest_cube(grid=None, estimators=("AR", "PCR", "DRR"), dates=240, seed=0, **analysis):
    """Return a backtest cube in which each estimator captures more of a persistent signal."""
    grid = {"q": [0, 1]} if grid is None else grid
    rng = np.random.default_rng(seed)
    shape = (*(len(values) for values in grid.values()), len(estimators), dates)
    signal = np.convolve(rng.normal(size=dates + 3), np.ones(4) / 2, "valid")
    actual = signal + rng.normal(size=dates)
    share = np.linspace(0.1, 0.9, len(estimators))[:, None]
    forecast = share * signal + 0.2 * rng.normal(size=shape)
    variables = {"forecast": forecast, "actual": actual, "test_loss": (actual - forecast) ** 2}
    months = pd.date_range("1995-01-01", periods=dates, freq="MS")
    return _make_cube(
        variables, {**grid, "estimator": list(estimators), "date": months}, grid, analysis
    )


def set_fit_status(cube, status, **selection):
    """Set the `status` of the selected fits and their values to NaN, in place."""
    for name, array in cube.data_vars.items():
        array.loc[selection] = {"status": status, "message": 0 if status == 2 else -1}.get(
            name, np.nan
        )
    return cube


def make_inference_cube(outputs, grid=None, estimators=("t",), **analysis):
    """Return a cube of the arrays in `outputs`. P_se is the standard error of the estimate P."""
    grid = grid or {}
    count = np.shape(next(iter(outputs.values())))[len(grid) + 1]
    coords = {**grid, "estimator": list(estimators), "replication": np.arange(count)}
    cube = _make_cube({}, coords, grid, analysis).assign_attrs(kind=INFERENCE.to_json())
    roles = ("se", "df", "lower", "upper", "p_value", "truth")
    for name, values in outputs.items():
        role = next((role for role in roles if name.endswith(f"_{role}")), "estimate")
        parameter = name.removesuffix(f"_{role}")
        has_roles = any(f"{parameter}_{suffix}" in outputs for suffix in roles)
        output = Output("mean", role=role, parameter=parameter) if has_roles else Output()
        if np.asarray(values).dtype == bool:
            output = Output("mean")
        vector_shape = np.shape(outputs[parameter])[len(coords) :]
        dims = [*coords, *[f"{parameter}_index"] * len(vector_shape)]
        values = np.broadcast_to(values, cube["status"].shape + vector_shape).astype(float)
        cube[name] = (dims, values, output.attrs)
    return cube
