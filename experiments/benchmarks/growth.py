"""Time each feature as a command and from Python, on small, usual and tenfold inputs.

The panels are synthetic, with four factors. The Python timings exclude imports.
Studies use one worker.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from harness import QUICK, BenchmarkResult, time_command
from simulate import estimate_mean, generate_sample

import denseridge as dr

BENCHMARK_DIRECTORY = Path(__file__).parent
SIZES = {"small": 0.1, "usual": 1, "tenfold": 10}
BenchmarkJob = tuple[str, list[str], Callable[[], object]]  # name, command arguments, Python call


def write_panel(path: str, period_count: int, series_count: int, omitted_periods: int = 0) -> None:
    """Write a synthetic panel without its last `omitted_periods`, like an earlier vintage."""
    rng = np.random.default_rng([period_count, series_count])
    values = rng.normal(size=(period_count, 4)) @ rng.normal(size=(4, series_count)) / 2
    values += rng.normal(size=values.shape)
    values[1:, 0] += values[:-1] @ rng.normal(size=series_count) / np.sqrt(series_count)
    dates = pd.period_range(end="2024-12", periods=period_count, freq="M", name="date")
    table = pd.DataFrame(values, dates).add_prefix("s").round(4)
    table[: period_count - omitted_periods].to_csv(path)


def make_experiment_job(name: str, experiment: str, *settings: str) -> BenchmarkJob:
    arguments = [*settings, "workers=1", "progress=false"]
    command = ["run", f"experiment={experiment}", *arguments, f"output={experiment}"]
    return name, command, lambda: dr.run(experiment, [*arguments, f"output={experiment}-again"])


def iter_panel_jobs(scale: float) -> Iterator[BenchmarkJob]:
    """Yield the jobs on a panel of 120 × `scale` series and 600 months (150 if `scale` < 1)."""
    shape = 600 if scale >= 1 else 150, round(120 * scale)
    write_panel("panel.csv", *shape)
    write_panel("earlier.csv", *shape, omitted_periods=1)
    forecast, data = ["forecast", "panel.csv", "--target", "s0"], "data.path=panel.csv"
    yield "`forecast`", forecast, lambda: dr.forecast("panel.csv", "s0")
    yield (
        "The same at 12 horizons, with the revision and the report",
        [*forecast, "--horizons", "1-12", "--previous", "earlier.csv", "--report", "page.html"],
        lambda: dr.forecast("panel.csv", "s0", range(1, 13)).report("earlier.csv"),
    )
    yield "`diagnose`", ["diagnose", *forecast[1:]], lambda: dr.diagnose("panel.csv", "s0")
    yield make_experiment_job(
        "A backtest of 10 years", "backtest", data, "data.target=s0", "data.start=2015-01"
    )
    yield "Its report", ["report", "backtest"], lambda: dr.load("backtest").dr.report()
    yield make_experiment_job(
        "`experiment=panel`, 20 times", "panel", data, "data.target=s0", "replications=20"
    )


def iter_study_jobs(scale: float) -> Iterator[BenchmarkJob]:
    """Yield the jobs on a study of 20 × `scale` cells with 2000 replications each."""
    sizes = list(range(10, 10 + round(20 * scale)))
    arguments = [
        "run",
        "experiment=simulate",
        "generate=simulate.generate_sample",
        "truth=0",
        "workers=1",
    ]
    arguments += ["estimators=simulate.estimate_mean", f"+grid.n={sizes}", "+grid.sigma=[1]"]
    arguments += ["replications=2000"]

    def run_simulation(output: str, **settings: object) -> object:
        grid = {"n": sizes, "sigma": [1]}
        return dr.simulate(
            generate_sample,
            [estimate_mean],
            grid,
            0.0,
            workers=1,
            output=output,
            progress=False,
            **settings,
        )

    yield "Any study", [*arguments, "output=any"], lambda: run_simulation("any-again")
    yield (
        "The same, `until` precise",
        [*arguments, "output=until", "until={measure:coverage,se:0.007}"],
        lambda: run_simulation("until-again", until={"measure": "coverage", "se": 0.007}),
    )
    yield "Its table", ["table", "any"], lambda: dr.load("any").dr.table()
    yield "Its report", ["report", "any"], lambda: dr.load("any").dr.report()
    yield "`archive`", ["archive", "any"], lambda: dr.archive("any", "again.zip")
    yield "`verify`", ["verify", "any", "--workers", "1"], lambda: dr.verify("any", workers=1)


def run_at_size(size: str) -> Iterator[BenchmarkResult]:
    with tempfile.TemporaryDirectory() as temporary_directory, chdir(temporary_directory):
        Path("simulate.py").symlink_to(BENCHMARK_DIRECTORY / "simulate.py")
        Path("harness.py").symlink_to(BENCHMARK_DIRECTORY / "harness.py")
        for iter_jobs in (iter_panel_jobs, iter_study_jobs):
            for name, command, call in iter_jobs(SIZES[size]):
                command_seconds, start_time = time_command(*command), time.perf_counter()
                call()
                yield BenchmarkResult(
                    f"{name}: {size}",
                    command_seconds,
                    time.perf_counter() - start_time,
                    "from Python",
                )


def run_benchmarks() -> Iterator[BenchmarkResult]:
    list(run_at_size("small"))  # warm-up, to exclude imports from the timings
    for size in ("small",) if QUICK else SIZES:
        yield from run_at_size(size)
