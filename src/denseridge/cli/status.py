"""`denseridge status`: print the progress of a study and the commands that finish it."""

import argparse
from pathlib import Path

from denseridge.core.commands import format_command_line, format_override
from denseridge.core.status import Status
from denseridge.storage.request import RunRequest
from denseridge.storage.result_arrays import ResultArrays
from denseridge.storage.status import (
    describe_status,
    list_unfinished_requests,
    select_covering_commands,
)
from denseridge.storage.sweep_directory import list_study_directories


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, metavar="DIR", help="a study or a sweep")


def main(args: argparse.Namespace) -> int:
    commands = []
    for study_directory in list_study_directories(args.directory):
        arrays = ResultArrays(study_directory, load_values=False)
        print("\n".join(describe_status(arrays)))
        pending_runs = [
            (request, arrays.request_log.get_superseded_labels(request))
            for request in select_covering_commands(arrays, arrays.status == Status.MISSING)
        ]
        pending_runs += [(request, []) for request in list_unfinished_requests(arrays)]
        for request, skipped_labels in pending_runs:
            in_sweep = request.is_in_sweep and study_directory != args.directory
            arguments = request.get_run_arguments(skipped_labels, whole_sweep=in_sweep)
            commands.append(
                _format_resume_command(
                    request, arguments, args.directory if in_sweep else study_directory
                )
            )
    if commands:
        print("Finish it with:", *dict.fromkeys(commands), sep="\n  ")
    return 1 if commands else 0


def _format_resume_command(
    request: RunRequest, arguments: list[str], output_directory: Path
) -> str:
    from denseridge.config.spec import StudySpec

    if request.in_memory_names:
        return f"the Python call that was given {', '.join(request.in_memory_names)}"
    command = format_command_line(
        "denseridge", "run", *arguments, format_override("output", output_directory.resolve())
    )
    # Plug-ins and data files may be named relative to the run's working directory.
    working_directory = Path(request.provenance.working_directory)
    if (
        (request.plugin_names or StudySpec.from_request(request).data)
        and working_directory != Path.cwd()
        and working_directory.is_dir()
    ):
        return f"{format_command_line('cd', working_directory)} && {command}"
    return command
