"""A study that is ready to run: its directory, its request and the trials that compute it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from denseridge.analysis.generated_files import remove_stale_files
from denseridge.config.schema import ExecutionSettings
from denseridge.config.spec import StudySpec
from denseridge.core.trials import Trials
from denseridge.errors import AllFitsFailedError
from denseridge.plugins.builder import ComponentBuilder
from denseridge.runner.driver import StudyDriver
from denseridge.runner.engine import Engine
from denseridge.runner.reuse import ReuseCheck
from denseridge.runner.run_checks import NondeterminismError
from denseridge.runner.stopping_rule import plan_next_batch
from denseridge.storage.cube_file import remove_stale_cube
from denseridge.storage.registration import register_request, register_requests, unregister_request
from denseridge.storage.request import RunRequest
from denseridge.storage.request_log import load_request_log
from denseridge.workers.executor import Executor, ExecutorConfig

# On these errors the request is unregistered, so that the corrected code does not conflict with it.
ROLLBACK_ERRORS = AllFitsFailedError, NondeterminismError


@dataclass(frozen=True)
class Job:
    study_directory: Path
    spec: StudySpec
    request: RunRequest
    trials: Trials
    driver: StudyDriver
    builder: ComponentBuilder
    # The estimators whose stored fits an edit named in `accept` must reproduce.
    labels_to_verify: tuple[str, ...] = ()

    @property
    def execution(self) -> ExecutionSettings:
        return self.spec.execution

    @property
    def is_sharded(self) -> bool:
        return self.execution.shard.count > 1

    def run(self) -> RunRequest:
        """Register the request, compute its missing fits, and return the final request."""
        [(request, is_new)] = register_requests([(self.study_directory, self.validate_request())])
        try:
            return self.compute_fits(request)
        except ROLLBACK_ERRORS:
            if is_new:
                unregister_request(self.study_directory, request)
            raise

    def validate_request(self) -> RunRequest:
        """Return the request to register. Raise InputError if it conflicts with the directory.

        Under `until`, the returned request skips the batches that are already stored.
        """
        request = self.request
        if (request_log := load_request_log(self.study_directory)) is None:
            return request
        request_log.require_compatible(request, self.study_directory)
        request = ReuseCheck(
            self.study_directory,
            request_log,
            self.open_executor,
            self.execution.accept,
            self.labels_to_verify,
            self.spec.recompute_on_change,
        ).check_request(request)
        if self.spec.until is None or request.changes.starts_generation or self.execution.retry:
            return request
        return plan_next_batch(self.study_directory, self.spec, request)

    def compute_fits(self, request: RunRequest, *, supervised: bool = False) -> RunRequest:
        """Compute the missing fits of a registered `request`, and return the final request."""
        execution = self.execution
        invalidate_files = cache(self._invalidate_derived_files)
        with self.open_executor(supervised) as executor:
            engine = Engine(
                self.study_directory,
                executor,
                execution.progress,
                execution.stop_early,
                execution.retry,
                invalidate_files,
            )
            try:
                fit_count = engine.run_request(request)
                while not request.stopping.is_finished:
                    request = plan_next_batch(
                        self.study_directory, self.spec, request, single_step=execution.retry
                    )
                    request, _ = register_request(self.study_directory, request)
                    fit_count += engine.run_request(request)
            except (KeyboardInterrupt, SystemExit):
                invalidate_files()
                raise
        if fit_count and self.is_sharded:
            invalidate_files()
        return request

    @contextmanager
    def open_executor(self, supervised: bool = False) -> Iterator[Executor]:
        """Yield an executor of the trials, with the job's plug-ins importable."""
        execution = self.execution
        executor_config = ExecutorConfig(
            execution.backend,
            execution.workers,
            execution.scheduler,
            execution.time_limit,
            supervised or bool(self.request.user_code_labels),
        )
        trials = self.trials
        if self.request.user_code_labels:
            observer = self.builder.create_observer(self.request.provenance.versions)
            trials = replace(trials, observer=observer)
        create_payload = partial(self.builder.create_payload, trials)
        executor = Executor(executor_config, trials, create_payload, self.driver.warm_up)
        with self.builder.activate_importer(), closing(executor):
            yield executor

    def _invalidate_derived_files(self) -> None:
        """Remove tables and cubes that would show a finished study while this one is unfinished."""
        directories = [self.study_directory]
        if self.request.is_in_sweep:
            directories.append(self.study_directory.parent)
        for directory in directories:
            remove_stale_files(directory)
            remove_stale_cube(directory)
