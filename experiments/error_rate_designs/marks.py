"""The error rates and the power of a table's marks, with 2000 replications unless stated."""

from collections.abc import Callable, Iterator

import numpy as np
import xarray as xr
from scipy.special import ndtri

from denseridge.analysis.results import create_results
from error_rate_designs.common import Rate, build_cube, run_in_batches

REPLICATION_COUNT = 2000
UNMARKED = "A best method is unmarked"


def collect_marks(
    draw_cube: Callable[[int], xr.Dataset], measure: str, study_count: int, name: str = "mark"
) -> np.ndarray:
    """Return the summary's variable `name` by (study, estimator)."""

    def simulate_batch(size: int) -> np.ndarray:
        results = create_results(draw_cube(size))
        return results.get_summary(measure, best=results.get_best_criterion(measure))[name].values

    return run_in_batches(simulate_batch, study_count)


def find_unmarked(marks: np.ndarray, index: int = 0) -> np.ndarray:
    """Return whether estimator `index` has no mark in a study in which another has one."""
    return (marks[:, index] == "") & (marks != "").any(-1)


def draw_errors(rng: np.random.Generator, shape: tuple[int, ...], correlation: float) -> np.ndarray:
    """Draw standard normal errors of shape (study, estimator, replication)."""
    common = rng.standard_normal((shape[0], 1, shape[2]))
    return np.sqrt(correlation) * common + np.sqrt(1 - correlation) * rng.standard_normal(shape)


def measure_equal_methods(rng: np.random.Generator, study_count: int) -> Iterator[Rate]:
    for measure, method_count in (("rmse", 2), ("rmse", 20), ("bias", 20), ("coverage", 20)):

        def draw_cube(size: int, method_count: int = method_count) -> xr.Dataset:
            return build_cube(draw_errors(rng, (size, method_count, 200), 0.64), se=1.0)

        marks = collect_marks(draw_cube, measure, study_count // 2)
        design = f"`{measure}`, {method_count} equal methods, 200 replications"
        yield Rate(UNMARKED, design, 0.05, find_unmarked(marks))


def measure_nearest_marks(rng: np.random.Generator, study_count: int) -> Iterator[Rate]:
    def draw_intervals(size: int) -> xr.Dataset:
        se = ndtri((1 + np.array([[0.95], [0.945], [0.955]])) / 2) / ndtri(0.975)
        return build_cube(draw_errors(rng, (size, 3, REPLICATION_COUNT), 1.0), se=se)

    def draw_shifted(size: int) -> xr.Dataset:
        return build_cube(draw_errors(rng, (size, 2, REPLICATION_COUNT), 1.0) + np.c_[[0, 0.005]])

    marks = collect_marks(draw_intervals, "coverage", study_count // 2)
    yield Rate(UNMARKED, "Coverage of 95% beside 94.5% and 95.5%", 0.05, find_unmarked(marks))
    marks = collect_marks(draw_shifted, "bias", study_count // 2)
    yield Rate(UNMARKED, "No bias, beside a copy shifted by 0.005 sd", 0.05, find_unmarked(marks))


def measure_failures(rng: np.random.Generator, study_count: int) -> Iterator[Rate]:
    for failure_rate in (0.1, 0.005):

        def draw_cube(size: int, failure_rate: float = failure_rate) -> xr.Dataset:
            errors = draw_errors(rng, (size, 2, REPLICATION_COUNT), 0.99)
            errors[:, 1][np.abs(errors[:, 1]) > ndtri(1 - failure_rate / 2)] = np.nan
            return build_cube(errors)

        marks = collect_marks(draw_cube, "rmse", study_count // 2)
        design = f"`rmse`, beside an equal method that fails on its worst {100 * failure_rate:g}%"
        yield Rate(UNMARKED, design, 0.05, find_unmarked(marks))
        yield Rate("The failing method is marked best", "The same", None, marks[:, 1] == "best")


def measure_power(rng: np.random.Generator, study_count: int) -> Iterator[Rate]:
    def draw_cube(size: int) -> xr.Dataset:
        errors = draw_errors(rng, (size, 10, REPLICATION_COUNT), 0.64)
        errors[:, 0] *= 1.05
        return build_cube(errors)

    events = find_unmarked(collect_marks(draw_cube, "rmse", study_count // 2))
    yield Rate("A 5% worse RMSE loses its mark", "10 methods, correlation 0.64", None, events)


def measure_dominance(rng: np.random.Generator, study_count: int) -> Iterator[Rate]:
    def draw_iv_errors(shape: tuple[int, ...], concentration: float) -> np.ndarray:
        first_stage, noise = rng.standard_normal((2, *shape))
        return (first_stage + np.sqrt(3) * noise) / 2 / (np.sqrt(concentration) + first_stage)

    designs = {
        f"Just-identified IV, concentration {c}": (lambda shape, c=c: draw_iv_errors(shape, c))
        for c in (4, 10, 16)
    }
    designs["t₅ errors"] = lambda shape: rng.standard_t(5, shape)
    for design, draw in designs.items():

        def draw_cube(size: int, draw: Callable[..., np.ndarray] = draw) -> xr.Dataset:
            return build_cube(draw((size, 1, REPLICATION_COUNT)))

        is_dominated = collect_marks(draw_cube, "rmse", study_count // 2, "dominated")
        yield Rate("The RMSE is flagged ‡", design, None, is_dominated[:, 0])


ROWS = {
    "equal_methods": measure_equal_methods,
    "nearest_marks": measure_nearest_marks,
    "failures": measure_failures,
    "mark_power": measure_power,
    "dominance": measure_dominance,
}
