"""Time sweeps, and the overhead of one Dask client or one `collect` in a distributed run."""

import logging
import pickle
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from harness import QUICK, BenchmarkResult, measure_best_times, time_command

from denseridge.core.record_batch import concatenate_batches
from denseridge.runner.engine import _PartWriter
from denseridge.runner.job_factory import prepare_job
from denseridge.storage.part_file import list_part_paths, read_part
from denseridge.workers import task_queue
from denseridge.workers.task import Task, run_task
from denseridge.workers.work_items import WorkItem

SMALL_STUDY = [
    "experiment=table1",
    "replications=2",
    "grid.n=60",
    "grid.tau2=1",
    "estimators=[pcr,drr]",
]


def time_finished_sweep(job_count: int, directory: Path) -> float:
    sweep = [
        "run",
        "-m",
        *SMALL_STUDY,
        f"seed=range({job_count})",
        f"output={directory / f'sweep{job_count}'}",
    ]
    time_command(*sweep)
    return measure_best_times(lambda: time_command(*sweep))[0]


def create_sharded_study(directory: Path, part_count: int) -> None:
    """Store 5000 replications of Table 1 in `part_count` shards that all repeat the first one."""
    replications_per_part = 5000 // part_count
    job = prepare_job(
        [
            "experiment=table1",
            f"replications={replications_per_part}",
            "workers=1",
            f"output={directory}",
        ]
    )
    job.run()
    replace(job.request, trial_range=range(5000), timestamp_ns=time.time_ns()).write_file(directory)
    for part in map(read_part, list_part_paths(directory)):
        for _ in range(part_count - 1):
            part.batch.unit = part.batch.unit + replications_per_part
            part.write_file(directory)


def measure_task_overhead(directory: Path) -> float:
    """Return the CPU seconds per task of Dask's client and scheduler, both in this process.

    The estimate is the difference between two runs of one study, with short and with long tasks.
    """
    from distributed import LocalCluster

    cluster_options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "silence_logs": logging.CRITICAL,
    }
    task_counts, seconds, replication_count = [], [], 60 if QUICK else 400
    with LocalCluster(n_workers=2, threads_per_worker=1, **cluster_options) as cluster:
        overrides = ["experiment=table1", "progress=false", "backend=dask"]
        overrides.append(f"scheduler={cluster.scheduler_address}")
        for seed, (replications, max_fits) in enumerate(
            [(8, 1), (replication_count, 1), (replication_count, 100_000)]
        ):
            job = prepare_job(
                [*overrides, f"{replications=}", f"{seed=}", f"output={directory}/dask{seed}"]
            )
            pop_task_patch = patch.object(
                task_queue.TaskQueue,
                "pop_task",
                autospec=True,
                side_effect=task_queue.TaskQueue.pop_task,
            )
            with (
                pop_task_patch as pop_task,
                patch.object(task_queue, "_MAX_FITS_PER_TASK", max_fits),
            ):
                start_time = time.process_time()
                job.run()
                seconds.append(time.process_time() - start_time)
            task_counts.append(pop_task.call_count)
    return (seconds[1] - seconds[2]) / (task_counts[1] - task_counts[2])


def time_storage(directory: Path) -> tuple[float, float]:
    """Return the seconds to receive and write one replication, and the seconds to compute it."""
    job = prepare_job(["experiment=table1"])
    task = Task([WorkItem([*range(18)], [*range(len(job.request.estimators))], np.arange(2))])
    [compute_seconds] = measure_best_times(lambda: list(run_task(job.trials, task)))
    payload = pickle.dumps(
        concatenate_batches([result.batch for result in run_task(job.trials, task)] * 100)
    )

    def receive_and_store() -> None:
        writer = _PartWriter(directory, job.request)
        writer.pending_batches += [pickle.loads(payload) for _ in range(25)]
        writer.flush_batches()
        writer.discard_results()

    return measure_best_times(receive_and_store)[0] / (25 * 200), compute_seconds / 2


def run_benchmarks() -> Iterator[BenchmarkResult]:
    with tempfile.TemporaryDirectory() as directory_name:
        directory, job_count = Path(directory_name), 20 if QUICK else 100
        large_sweep_seconds = time_finished_sweep(job_count, directory)
        small_sweep_seconds = time_finished_sweep(2, directory)
        yield BenchmarkResult(
            f"Repeating a finished sweep of {job_count} jobs",
            large_sweep_seconds,
            small_sweep_seconds,
            "2 jobs",
            None,
            3,
        )
        create_sharded_study(directory / "shards", 1000)
        seconds = time_command("collect", directory / "shards")
        yield BenchmarkResult("`collect` on Table 1 in 1000 parts, per replication", seconds / 5000)
        task_seconds = measure_task_overhead(directory)
        yield BenchmarkResult("Dask's client and scheduler, per task", task_seconds)
        storage_seconds, compute_seconds = time_storage(directory / "received")
        yield BenchmarkResult(
            "Receiving and storing a replication", storage_seconds, compute_seconds, "computing it"
        )
        worker_count = (
            (1 - task_seconds * task_queue.TASKS_PER_SECOND) * compute_seconds / storage_seconds
        )
        yield BenchmarkResult(
            "Workers that those costs allow one client to keep busy", worker_count, unit=""
        )
