"""`dr.simulate` on the mean and standard error of 30 to 100 normal draws, over six cells."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import QUICK, BenchmarkResult, measure_peak_megabytes

import denseridge as dr
from denseridge.inference.arguments import create_simulation_spec
from denseridge.runner.job_factory import create_job

BENCHMARK_DIRECTORY = Path(__file__).parent
GRID = {"n": [30, 50, 100], "sigma": [1, 2]}
CELL_COUNT = 6
SIMDESIGN_SCRIPT = """
suppressMessages(library(SimDesign))
design <- createDesign(n = c(30, 50, 100), sigma = c(1, 2))
Generate <- function(condition, fixed_objects) rnorm(condition$n, 0, condition$sigma)
Analyse <- function(condition, dat, fixed_objects)
  c(m = mean(dat), se = sd(dat) / sqrt(length(dat)))
Summarise <- function(condition, results, fixed_objects) c(bias = mean(results$m))
run_simulation <- function(r)
  runSimulation(design, r, Generate, Analyse, Summarise, verbose = FALSE, save = FALSE)
invisible(run_simulation(100))
cat(system.time(run_simulation(%d))[["elapsed"]])
"""


def generate_sample(rng, n, sigma):
    return rng.normal(0, sigma, n)


def estimate_mean(data):
    return dr.Estimate(data.mean(), se=data.std(ddof=1) / len(data) ** 0.5)


def time_plain_loop(replications: int) -> float:
    start_time, rng = time.perf_counter(), np.random.default_rng(0)
    for n in GRID["n"]:
        for sigma in GRID["sigma"]:
            results = np.empty((replications, 2))
            for i in range(replications):
                data = rng.normal(0, sigma, n)
                results[i] = data.mean(), data.std(ddof=1) / n**0.5
    return time.perf_counter() - start_time


def time_simulate(replications: int, seed: int) -> float:
    start_time = time.perf_counter()
    dr.simulate(
        generate_sample, [estimate_mean], GRID, 0.0, replications, seed, workers=1, progress=False
    )
    return time.perf_counter() - start_time


def time_engine(replications: int, seed: int, supervised: bool) -> float:
    """Time the study's job, with or without the worker process that runs user code."""
    spec = create_simulation_spec(
        generate_sample,
        [estimate_mean],
        GRID,
        0.0,
        replications=replications,
        seed=seed,
        workers=1,
        progress=False,
    )
    job = create_job(spec)
    if not supervised:
        estimators = {
            label: replace(definition, code={})
            for label, definition in job.request.estimators.items()
        }
        source = replace(job.request.source, code={})
        job = replace(job, request=replace(job.request, estimators=estimators, source=source))
    start_time = time.perf_counter()
    job.run()
    return time.perf_counter() - start_time


def print_timings(replications: int) -> None:
    """Print each variant's best time of three. Call it in a new process, like a user's script."""
    time_simulate(100, 0)
    runs = [
        (
            time_simulate(replications, k),
            time_plain_loop(replications),
            time_engine(replications, k + 3, True),
            time_engine(replications, k + 6, False),
        )
        for k in (1, 2, 3)
    ]
    print(*np.min(runs, axis=0))


def run_on_one_core(command: list[str], directory: str) -> list[float]:
    taskset_prefix = ["taskset", "-c", "0"] if shutil.which("taskset") else []
    python_path = os.pathsep.join([str(BENCHMARK_DIRECTORY), *sys.path])
    environment = os.environ | {"PYTHONPATH": python_path}
    process = subprocess.run(
        [*taskset_prefix, *command], cwd=directory, env=environment, stdout=subprocess.PIPE
    )
    process.check_returncode()
    return list(map(float, process.stdout.split()))


def run_benchmarks() -> Iterator[BenchmarkResult]:
    replications = 3000 if QUICK else 20_000
    fit_count = CELL_COUNT * replications
    name = f"One replication of `dr.simulate`, among {fit_count:,}"
    with tempfile.TemporaryDirectory() as directory:
        script = f"import simulate; simulate.print_timings({replications})"
        simulate_seconds, loop_seconds, supervised_seconds, in_process_seconds = run_on_one_core(
            [sys.executable, "-c", script], directory
        )
        yield BenchmarkResult(
            name,
            simulate_seconds / fit_count,
            loop_seconds / fit_count,
            "a bare loop",
            max_cost=2.5,
        )
        if rscript := shutil.which("Rscript"):
            [peer_seconds] = run_on_one_core(
                [rscript, "-e", SIMDESIGN_SCRIPT % replications], directory
            )
            yield BenchmarkResult(
                name,
                simulate_seconds / fit_count,
                peer_seconds / fit_count,
                "SimDesign",
                min_speedup=5,
            )
        yield BenchmarkResult(
            "Those fits, supervised",
            supervised_seconds,
            in_process_seconds,
            "in one process",
            max_cost=1.1,
        )
        arguments = ["run", "experiment=simulate", "generate=simulate.generate_sample", "truth=0"]
        arguments += [
            "estimators=simulate.estimate_mean",
            "+grid.n=[30,50,100]",
            "+grid.sigma=[1,2]",
        ]
        for replications in (10_000,) if QUICK else (100_000, 1_000_000):
            output = Path(directory, str(replications))
            peak_megabytes = measure_peak_megabytes(
                *arguments,
                f"replications={replications}",
                f"output={output}",
                cwd=BENCHMARK_DIRECTORY,
            )
            limit_megabytes = 300 + 3 * dr.load(output).nbytes / 1e6
            name = f"Memory of {replications:,} replications of each cell, with the tables"
            yield BenchmarkResult(
                name, peak_megabytes, limit_megabytes, "300 MB + 3 cubes", None, 1, "MB"
            )
