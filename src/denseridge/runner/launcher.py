"""Run a sweep's registered jobs: sequentially in this process, or through a Hydra launcher."""

import json
import os
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

from denseridge.config.compose import ConfigSearchPath
from denseridge.config.schema import ExecutionSettings
from denseridge.core.commands import format_override
from denseridge.core.resources import get_available_cores
from denseridge.errors import InputError
from denseridge.files import write_text
from denseridge.runner.job import Job
from denseridge.runner.stored_jobs import load_stored_job
from denseridge.storage.definition_diff import format_differences
from denseridge.storage.request import RunRequest
from denseridge.workers.process import start_parent_monitor


def launch_jobs(
    jobs: list[Job],
    overrides: list[str],
    first_overrides: list[str],
    search_path: ConfigSearchPath,
    output_directory: Path,
) -> None:
    """Run `jobs` with the launcher that `first_overrides`, those of the first job, select.

    `overrides` are those of the sweep. Hydra's logs go to `.hydra` in `output_directory`.
    """
    hydra_config = search_path.compose_config(first_overrides).hydra
    launcher_name = hydra_config.launcher._target_.rpartition(".")[2]
    if launcher_name == "BasicLauncher" and not hydra_config.callbacks:
        for job in jobs:
            job.compute_fits(job.request)
        return
    from denseridge.config.hydra_main import run_hydra

    log_directory = output_directory.resolve() / ".hydra"
    task = LauncherTask(log_directory / f"jobs-{uuid.uuid4().hex[:12]}")
    # Parallelise at one level: over the jobs if they share this machine, else inside each.
    if launcher_name == "JoblibLauncher":
        task = replace(task, max_workers=1, launcher_pid=os.getpid())
        if hydra_config.launcher.n_jobs == -1:
            overrides = [*overrides, f"hydra.launcher.n_jobs={get_available_cores()}"]
    elif launcher_name == "LocalLauncher":
        task = replace(task, max_workers=max(1, get_available_cores() // len(jobs)))
    for job_index, job in enumerate(jobs):
        execution = job.execution.model_dump(include=set(ExecutionSettings.model_fields))
        entry = [str(job.study_directory.resolve()), job.request.to_json(), execution]
        write_text(task.jobs_directory / f"{job_index}.json", json.dumps(entry))
    run_hydra(
        lambda _: task.run_job(),
        ["--multirun", *overrides, format_override("hydra.sweep.dir", log_directory)],
        search_path,
    )


@dataclass(frozen=True)
class LauncherTask:
    """The task that Hydra pickles for each job.

    It reads the stored request, because configs and plug-ins may be edited after submission.
    """

    jobs_directory: Path
    max_workers: int | None = None  # per job
    launcher_pid: int | None = None  # set if jobs must exit when the launcher process exits

    def run_job(self) -> None:
        from hydra.core.hydra_config import HydraConfig

        if self.launcher_pid not in (None, os.getpid()):
            start_parent_monitor(self.launcher_pid)
        job_path = self.jobs_directory / f"{HydraConfig.get().job.num}.json"
        study_directory, request_json, settings = json.loads(job_path.read_bytes())
        settings["workers"] = min(
            filter(None, [self.max_workers, settings["workers"]]), default=None
        )
        job, changes = load_stored_job(
            Path(study_directory), RunRequest.from_json(request_json), ExecutionSettings(**settings)
        )
        if changes:
            raise InputError(
                f"The job has changed since it was submitted: {format_differences(changes)}."
            )
        # A launcher's signal handlers may raise, and that must not happen inside a fit.
        job.compute_fits(job.request, supervised=self.launcher_pid is None)
