"""The size of a backtest's tests, for equally accurate methods."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from denseridge.analysis.results import create_results
from denseridge.forecasting.evaluation import significance, tables
from error_rate_designs.common import Rate, draw_autoregression, run_in_batches


def draw_overlapping_errors(
    rng: np.random.Generator, shape: tuple[int, ...], horizon: int
) -> np.ndarray:
    """Draw sums of `horizon` shocks. Half their variance is common to all methods."""
    study_count, method_count, date_count = shape
    sums = rng.standard_normal((study_count, method_count + 1, date_count + horizon)).cumsum(-1)
    components = sums[..., horizon:] - sums[..., :-horizon]
    return components[:, 1:] + components[:, :1]


def draw_volatile_errors(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Draw a common error plus each method's own, whose log variance is AR(1) with 0.95."""
    volatility = np.exp(draw_autoregression(rng, shape, 0.95) / 2)
    return volatility * rng.standard_normal(shape) + rng.standard_normal((shape[0], 1, shape[2]))


def build_backtest_cube(errors: np.ndarray, horizon: int = 1) -> xr.Dataset:
    """Build a backtest from `errors` of shape (study, method, date). The first method is AR."""
    study_count, method_count, date_count = errors.shape
    coords = {
        "study": np.arange(study_count),
        "horizon": [horizon],
        "estimator": ["AR", *(f"m{index}" for index in range(1, method_count))],
        "date": pd.date_range("1970-01", periods=date_count, freq="MS"),
    }
    return xr.Dataset({"test_loss": (list(coords), errors[:, None] ** 2)}, coords)


def find_rejections(errors: np.ndarray, horizon: int = 1, variance: str = "cosine") -> np.ndarray:
    test = build_backtest_cube(errors, horizon).dr.diebold_mariano(variance=variance)
    return test["p_value"].values[:, 0, 1] < 0.05


def measure_diebold_mariano(rng: np.random.Generator, study_count: int) -> Iterator[Rate]:
    claim, study_count = "Diebold–Mariano rejects", 2 * study_count
    for date_count, horizon in ((60, 1), (240, 1), (60, 12), (240, 12)):
        errors = draw_overlapping_errors(rng, (study_count, 2, date_count), horizon)
        design = f"{date_count} dates, h = {horizon}"
        yield Rate(claim, design, 0.05, find_rejections(errors, horizon))
        if (date_count, horizon) == (60, 12):
            events = find_rejections(errors, horizon, "acf")
            yield Rate(claim, f'{design}, `variance="acf"`', None, events)
    for date_count in (60, 120, 240, 480):
        errors = draw_volatile_errors(rng, (study_count, 2, date_count))
        yield Rate(
            claim, f"{date_count} dates, own persistent volatility", 0.05, find_rejections(errors)
        )
    errors = draw_overlapping_errors(rng, (study_count, 2, 240), 1) * [[1], [1.2]]
    yield Rate(claim, "240 dates, one RMSE 20% higher", None, find_rejections(errors))


def find_named_methods(errors: np.ndarray) -> np.ndarray:
    """Return whether each study's report would call any method better or worse than AR."""
    test = significance.compute_diebold_mariano(create_results(build_backtest_cube(errors)))
    return (tables.classify_test_outcomes(test, ["estimator"]) != "").values.any((1, 2))


def find_exclusions(errors: np.ndarray, horizon: int) -> np.ndarray:
    confidence_set = build_backtest_cube(errors, horizon).dr.model_confidence_set()
    return ~confidence_set["included"].values.all((1, 2))


def measure_many_forecasts(rng: np.random.Generator, study_count: int) -> Iterator[Rate]:
    for method_count, date_count in ((10, 240), (20, 120)):

        def simulate_batch(
            size: int, shape: tuple[int, int] = (method_count, date_count)
        ) -> np.ndarray:
            return find_named_methods(draw_overlapping_errors(rng, (size, *shape), 1))

        yield Rate(
            "Some forecast is called better or worse than AR",
            f"{method_count} methods, {date_count} dates",
            0.05,
            run_in_batches(simulate_batch, study_count),
        )
    designs = {
        "120 dates, h = 1": (120, 1, partial(draw_overlapping_errors, horizon=1)),
        "120 dates, h = 12": (120, 12, partial(draw_overlapping_errors, horizon=12)),
        "240 dates, own persistent volatility": (240, 1, draw_volatile_errors),
    }
    for design, (date_count, horizon, draw_errors) in designs.items():
        events = find_exclusions(draw_errors(rng, (study_count // 2, 6, date_count)), horizon)
        yield Rate("The model confidence set excludes one of 6", design, 0.05, events)


ROWS = {"diebold_mariano": measure_diebold_mariano, "many_forecasts": measure_many_forecasts}
