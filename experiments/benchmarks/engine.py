"""Measure the engine's overhead with a trivial process and a trivial estimator."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import QUICK, BenchmarkResult, measure_peak_megabytes

import denseridge as dr

BENCHMARK_DIRECTORY = Path(__file__).parent
X, Y = np.eye(4, 2), np.arange(4.0)


class ConstantPlugin:
    """A process and an estimator that both return constants."""

    def predictors(self, streams):
        return dr.Predictors(X, X[0])

    def response(self, predictors, streams):
        return dr.Sample(Y, Y, 0.0)

    def solve(self, design, y, lags):
        return dr.Fit(coef=X[0])


class GridConstantProcess(ConstantPlugin):
    """A constant process that accepts Table 1's grid axes, so that the cube has the same shape."""

    def __init__(self, n, tau2):
        self.n, self.tau2 = n, tau2


def compute_dummy_measures(fit, truth):
    return dict.fromkeys(
        ("train_loss", "test_loss", "a", "b", "c", "d", "e", "f"), truth.design.seed
    )


def time_trivial_study(replications: int, directory: Path) -> float:
    overrides = ["~grid.n", "~grid.tau2", "estimators=[]", "workers=1", "progress=false"]
    start_time = time.perf_counter()
    dr.run(
        "table1",
        [*overrides, f"replications={replications}", f"output={directory}"],
        extra={"Constant": ConstantPlugin()},
        process=ConstantPlugin(),
    )
    return time.perf_counter() - start_time


def run_benchmarks() -> Iterator[BenchmarkResult]:
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        time_trivial_study(10, directory / "warm")
        replications = 10_000 if QUICK else 100_000
        seconds = time_trivial_study(replications, directory / "trivial")
        yield BenchmarkResult(
            "One trivial regression fit, all included", seconds / replications, max_cost=1e-4
        )
        if QUICK:
            return

        (directory / "dgp").mkdir()
        (directory / "dgp" / "tiny.yaml").write_text(
            "_target_: engine.GridConstantProcess\nn: ${grid.n}\ntau2: ${grid.tau2}\n"
        )
        estimators = ",".join(f"{{_target_:engine.ConstantPlugin,label:c{k}}}" for k in range(7))
        arguments = [
            "run",
            "experiment=table1",
            "dgp=tiny",
            f"estimators=[{estimators}]",
            "workers=1",
        ]
        arguments += ["measures=engine.compute_dummy_measures", "--config-dir", directory_name]
        seconds_by_size = {}
        for replications in (1000, 10_000):
            start_time = time.perf_counter()
            output = directory / str(replications)
            peak_megabytes = measure_peak_megabytes(
                *arguments,
                f"replications={replications}",
                f"output={output}",
                cwd=BENCHMARK_DIRECTORY,
            )
            seconds_by_size[replications] = time.perf_counter() - start_time
            limit_megabytes = 300 + 3 * dr.load(output).nbytes / 1e6
            name = f"Memory of {replications:,} replications of 126 trivial fits"
            yield BenchmarkResult(
                name, peak_megabytes, limit_megabytes, "300 MB + 3 cubes", None, 1, "MB"
            )
        yield BenchmarkResult(
            "Time of those 10,000",
            seconds_by_size[10_000],
            seconds_by_size[1000],
            "the 1000",
            None,
            10,
        )
