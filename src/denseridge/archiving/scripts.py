"""Verify fits of in-memory objects, by running the archived script that passed them."""

import io
import runpy
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from denseridge.archiving.sources import get_stored_sources, list_scripts, write_source_file
from denseridge.config.schema import ExecutionSettings
from denseridge.config.spec import StudySpec
from denseridge.core.hashing import compute_digest
from denseridge.errors import format_truncated_list
from denseridge.runner import job_factory
from denseridge.runner.job import Job
from denseridge.runner.stored_jobs import load_stored_job, verify_job_sample
from denseridge.storage.request import RunRequest
from denseridge.storage.result_arrays import ResultArrays

_REPLACED_SETTINGS = ("workers", "backend", "scheduler", "shard", "progress")


class _ScriptStopped(BaseException):
    """Ends a script once its study is verified. Its `except Exception` does not catch this."""


def verify_with_script(
    arrays: ResultArrays, request: RunRequest, execution: ExecutionSettings
) -> tuple[int, list[str]]:
    """Return the number of compared fits of `request`, and a message for each problem.

    The script runs in a temporary copy of the current directory, up to the call that made
    `request`. Its other studies before that call are computed, since it may use their results.
    """
    request.bind_environment()  # raises InputError if a variable is not set
    labels, scripts = list(request.estimators), list_scripts(request)
    create_job = job_factory.create_job
    results: list[tuple[int, list[str]]] = []

    def intercept_job(spec: StudySpec, *_args: Any, **_kwargs: Any) -> Job:
        updates = {key: getattr(execution, key) for key in _REPLACED_SETTINGS}
        output_directory = (spec.execution.output_directory or Path()).resolve()
        if not output_directory.is_relative_to(directory.resolve()):
            updates["output"] = str(directory / "outputs" / compute_digest(str(output_directory)))
        job = create_job(replace(spec, execution=spec.execution.model_copy(update=updates)))
        if (
            set(labels) <= job.request.estimators.keys()
            and job.request.grid == request.grid
            and job.request.source.seed == request.source.seed
        ):
            script_request = job.request.select_estimators(labels)
            sample_job, _ = load_stored_job(
                arrays.study_directory, script_request, execution, builder=job.builder
            )
            results.append(verify_job_sample(arrays, sample_job))
            # Definitions vary with library versions, so a sample that agrees also identifies it.
            if not results[-1][1] or _list_digests(script_request) == _list_digests(request):
                raise _ScriptStopped
        return job

    problem = f"{format_truncated_list(scripts)} ran no study with the stored grid and seed"
    with tempfile.TemporaryDirectory(
        prefix="denseridge-", ignore_cleanup_errors=True
    ) as temporary_directory:
        directory = Path(shutil.copytree(Path.cwd(), Path(temporary_directory, "work")))
        for path, text in get_stored_sources(request).items():
            write_source_file(directory, path, text)
        with patch.object(job_factory, "create_job", intercept_job), suppress(_ScriptStopped):
            for script in scripts:
                try:
                    with _isolate_script(directory, script):
                        runpy.run_path(str(directory / script), run_name="__main__")
                except (Exception, SystemExit) as error:
                    problem = f"{script} stopped with {type(error).__name__}: {error}"
    if results:
        return results[-1]
    return 0, [f"Not checked: {format_truncated_list(labels)}. {problem.rstrip('.')}"]


def _list_digests(request: RunRequest) -> list[str]:
    return [definition.digest for definition in request.definitions]


@contextmanager
def _isolate_script(directory: Path, script: str) -> Iterator[None]:
    """Imitate `python SCRIPT` in `directory`, without its output or the caller's own modules."""
    script_directory = (directory / script).parent
    local_names = {
        path.stem
        for path in script_directory.iterdir()
        if path.suffix == ".py" or (path.is_dir() and any(path.rglob("*.py")))
    } - {"denseridge", "__main__"}

    def pop_local_modules() -> dict[str, Any]:
        names = [name for name in sys.modules if name.partition(".")[0] in local_names]
        return {name: sys.modules.pop(name) for name in names}

    with ExitStack() as stack:
        stack.callback(sys.modules.update, pop_local_modules())
        stack.callback(pop_local_modules)
        stack.enter_context(chdir(directory))
        stack.enter_context(patch.object(sys, "path", [str(script_directory), *sys.path]))
        stack.enter_context(patch.object(sys, "argv", [script]))
        stack.enter_context(redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")))
        yield
