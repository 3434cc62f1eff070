"""`denseridge run`: Hydra's command line, for one study or a sweep."""

import argparse
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from denseridge.core.commands import format_command_line, format_override
from denseridge.errors import InputError
from denseridge.runner import result_cache

if TYPE_CHECKING:
    from denseridge.runner.job import Job

_EXAMPLES = """examples:
  denseridge run experiment=table1 replications=500 seed=1 workers=2 output=DIR
  denseridge run experiment=table1 "grid.n=[60]" "estimators=[pcr,drr]" dgp/errors=t5
  denseridge run experiment=table1 shard.index=0 shard.count=8 output=DIR
  denseridge run -m experiment=table1 dgp/errors=garch,t5 output=DIR

`denseridge run` alone lists the experiments, and --cfg job shows an experiment's settings."""
# Paths and series names need quoting: Hydra's grammar rejects spaces, brackets and accents.
_PATH_OVERRIDE_PATTERN = re.compile(
    r"(\+{0,2}(?:output|[\w.]*\.(?:path|calibration|target)))=([^'\"].*)", re.S
)


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="denseridge run",
        description="Run a study, or compute its missing fits.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over listed values")
    parser.add_argument(
        "-cd",
        "--config-dir",
        action="append",
        default=[],
        type=Path,
        help="a directory of user-defined configs",
    )
    parser.add_argument("-c", "--cfg", choices=["job", "hydra", "all"], help="show the config")
    parser.add_argument("-p", "--package", help="with --cfg: show only this part")
    parser.add_argument("-i", "--info", nargs="?", const="all", help="show Hydra's information")
    args, unknown_arguments = parser.parse_known_intermixed_args(arguments)
    if unknown_arguments:
        parser.error(
            f"unknown flag {unknown_arguments[0]}. Settings have no dashes, as in replications=500"
        )
    multirun = args.multirun or "hydra.mode=MULTIRUN" in args.overrides
    overrides = [_quote_path_override(override, multirun) for override in args.overrides]
    if args.cfg or args.info:
        return _show_config(args, overrides)
    command = [*overrides, "-m"] if multirun else overrides
    cache_key = result_cache.compute_cache_key(command, args.config_dir)
    if cache_key and (cached_result := result_cache.load_cached_result(cache_key, overrides)):
        return _print_result(cached_result)
    run_jobs = _run_sweep if multirun else _run_study
    return _finalize_run(run_jobs(overrides, args.config_dir), cache_key)


def _quote_path_override(override: str, multirun: bool) -> str:
    """Return `override` with its value quoted if that is a single path or series name."""
    match = _PATH_OVERRIDE_PATTERN.fullmatch(override)
    if match is None or match[2] == "null" or "${" in match[2]:
        return override
    is_swept = multirun and "," in match[2] and match[1] != "output"
    is_list = match[1].endswith(".target") and match[2].startswith("[") and match[2].endswith("]")
    return override if is_swept or is_list else format_override(match[1], match[2])


def _show_config(args: argparse.Namespace, overrides: list[str]) -> int:
    from denseridge.config.compose import ConfigSearchPath
    from denseridge.config.hydra_main import run_hydra

    flags = [
        f"--{name}={value}" for name in ("cfg", "package", "info") if (value := vars(args)[name])
    ]
    run_hydra(
        lambda _: None,
        [*flags, *overrides],
        ConfigSearchPath([directory.resolve() for directory in args.config_dir]),
    )
    return 0


def _run_study(overrides: list[str], config_dirs: list[Path]) -> "list[Job]":
    from denseridge.config.compose import parse_overrides
    from denseridge.runner.job_factory import prepare_job

    for override in parse_overrides(overrides):
        if override.is_sweep_override():
            raise InputError(
                f"'{override.input_line}' has several values. Add -m to sweep over them, or "
                f"write a list: '{override.key_or_group}=[...]'."
            )
    job = prepare_job(overrides, config_dirs)
    job.run()
    return [job]


def _run_sweep(overrides: list[str], config_dirs: list[Path]) -> "list[Job]":
    from denseridge.runner.sweep import run_sweep

    return run_sweep(overrides, config_dirs)


def _finalize_run(jobs: "list[Job]", cache_key: str | None) -> int:
    """Export, print and cache the results of `jobs`, and return the exit code."""
    first_job = jobs[0]
    output_directory = (
        first_job.study_directory.parent
        if first_job.request.is_in_sweep
        else first_job.study_directory
    )
    shard_indices = sorted({job.execution.shard.index for job in jobs})
    if len(shard_indices) < (shard_count := first_job.execution.shard.count):
        shard_list = ", ".join(map(str, shard_indices))
        text = f"Shard {shard_list} of {shard_count} is done. Once all are, run:\n  "
        text += format_command_line("denseridge", "collect", output_directory)
        return _print_result(
            result_cache.CachedResult(text, sum(map(_count_failures, jobs)), str(output_directory))
        )

    from denseridge.analysis.export import render_terminal_output
    from denseridge.core.status import Status
    from denseridge.runner.export import export_results

    cube, text, error = export_results(output_directory)
    study_type = first_job.request.study_type
    # Additional replications only add precision, but other dates would change what is estimated.
    if study_type.has_dependent_trials:
        is_requested = cube[study_type.trial_dim].isin(
            study_type.to_coordinate(
                [trial_index for job in jobs for trial_index in job.request.trial_indices]
            )
        )
        if not is_requested.all():
            text = render_terminal_output(cube.sel({study_type.trial_dim: is_requested}))
            text += "\nThe files also cover the other dates in the study directory."
    failure_count = int((cube.status.values == Status.FAILED).sum())
    result = result_cache.CachedResult(
        f"{text}\n\nResults are in {output_directory}", failure_count, str(output_directory)
    )
    exit_code = _print_result(result)
    if error is not None:
        raise error
    # No definition includes a file of published numbers, so the cache would not detect its edits.
    has_published_file = isinstance(first_job.spec.analysis.get("published"), dict)
    if cache_key and not (has_published_file or any(job.request.user_code_labels for job in jobs)):
        is_built_in = not any(
            job.request.plugin_names or job.request.file_hashes or job.spec.data for job in jobs
        )
        result_cache.store_cached_result(cache_key, result, is_built_in)
    return exit_code


def _print_result(result: result_cache.CachedResult) -> int:
    print(result.text)
    if result.failure_count:
        status_command = format_command_line("denseridge", "status", result.output_directory)
        print(
            f"{result.failure_count:,} fits failed. For their messages, run: {status_command}",
            file=sys.stderr,
        )
    return 1 if result.failure_count else 0


def _count_failures(job: "Job") -> int:
    from denseridge.core.status import Status
    from denseridge.storage.result_arrays import ResultArrays

    arrays = ResultArrays(job.study_directory, load_values=False)
    return int(
        (arrays.status[arrays.get_requested_mask(job.request, shard=True)] == Status.FAILED).sum()
    )
