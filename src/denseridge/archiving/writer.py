"""Write a study's archive."""

import logging
import shutil
import tempfile
import zipfile
from contextlib import chdir
from dataclasses import replace
from importlib import metadata
from os import PathLike
from pathlib import Path

import jinja2
import yaml

import denseridge
from denseridge.archiving.inputs import InputCollector, get_archived_config_path
from denseridge.archiving.jobs import relocate_request
from denseridge.archiving.manifest import (
    MANIFEST_FILE,
    RESULTS_DIRECTORY,
    WORK_DIRECTORY,
    Manifest,
)
from denseridge.archiving.rebuild import copy_requests, write_results
from denseridge.archiving.redaction import StudyRedactor
from denseridge.archiving.requirements import list_pinned_requirements
from denseridge.archiving.verifier import resolve_working_directory
from denseridge.core.commands import format_command_line, make_paths_relative
from denseridge.core.status import Status
from denseridge.errors import InputError, format_truncated_list
from denseridge.files import (
    BUILTIN_CONFIG_DIRECTORY,
    compute_checksum,
    write_atomically,
    write_text,
)
from denseridge.storage.input_files import read_input_files
from denseridge.storage.loading import load_cube
from denseridge.storage.part_file import list_part_paths
from denseridge.storage.request import RunRequest
from denseridge.storage.result_arrays import ResultArrays
from denseridge.storage.status import list_unfinished_requests
from denseridge.storage.sweep_directory import list_study_directories

logger = logging.getLogger(__name__)

_TEMPLATE_DIRECTORY = Path(__file__).parent


def archive(
    folder: str | PathLike[str], output: str | PathLike[str] | None = None, *, data: bool = True
) -> Path:
    """Write a zip with a study's results, sources, settings, versions and a script to rebuild it.

    Parameters
    ----------
    folder : path
        The directory of a finished study or sweep. It is not modified.
    output : path, optional
        The path of the zip file. By default, `folder` with ``.zip`` appended.
    data : bool, default True
        Whether to include the study's data files, and the lists and mappings that its settings
        pass to user code. Values from the environment are never included.

    Returns
    -------
    Path
        The path of the zip file.

    Examples
    --------
    >>> import denseridge as dr
    >>> _ = dr.run("table1", ["replications=2", "grid.n=60", "estimators=ar", "output=packed"])
    >>> dr.archive("packed").name
    'packed.zip'
    """
    source_directory = Path(folder).expanduser().resolve()
    archive_path = (
        source_directory.with_name(f"{source_directory.name}.zip")
        if output is None
        else Path(output).expanduser()
    )
    studies = [
        ResultArrays(study_directory, load_values=False)
        for study_directory in list_study_directories(source_directory)
    ]
    for study in studies:
        if study.count_status(Status.MISSING) or list_unfinished_requests(study):
            status_command = format_command_line("denseridge", "status", source_directory)
            raise InputError(
                f"The study is not finished. To list the missing fits, run: {status_command}"
            )
    if archive_path.exists() and not _is_archive(archive_path):
        raise InputError(f"{archive_path} exists, and is not an archive. Choose another output.")
    working_directory = resolve_working_directory(
        source_directory, Path(studies[-1].request_log.latest_request.provenance.working_directory)
    )
    with tempfile.TemporaryDirectory(prefix="denseridge-") as temporary_directory:
        root = Path(temporary_directory)
        with chdir(working_directory):
            _populate_archive(root, source_directory, studies, data)
        with (
            write_atomically(archive_path) as file,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as zip_file,
        ):
            for path in sorted(root.rglob("*")):
                zip_file.write(path, Path(archive_path.stem, path.relative_to(root)))
    return archive_path


def _is_archive(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as zip_file:
        return any(Path(name).parts[1:] == (MANIFEST_FILE,) for name in zip_file.namelist())


def _populate_archive(
    root: Path, source_directory: Path, studies: list[ResultArrays], include_data: bool
) -> None:
    (root / WORK_DIRECTORY).mkdir()
    collector = InputCollector(root, include_data)
    redactors = [StudyRedactor(study, include_data) for study in studies]
    for study, redactor in zip(studies, redactors, strict=True):
        relative_path = study.study_directory.relative_to(source_directory)
        _add_study(root, relative_path, study, redactor, collector)
    requests = [request for redactor in redactors for request in redactor.active_requests]
    requests.sort(key=lambda request: request.timestamp_ns)
    if outdated_paths := {path for redactor in redactors for path in redactor.outdated_paths}:
        logger.warning(
            "The archive contains earlier text of %s, since stored results depend on it. To "
            "replace it, run the whole study with the current source, and archive it again.",
            format_truncated_list(sorted(outdated_paths)),
        )
    notes = _list_omission_notes(requests, redactors, collector, include_data)
    write_results(root / RESULTS_DIRECTORY)
    _copy_package(root / "denseridge")
    shutil.copyfile(_TEMPLATE_DIRECTORY / "rebuild.py.txt", root / "rebuild.py")
    write_text(root / "requirements.txt", "\n".join(list_pinned_requirements(requests)) + "\n")
    write_text(root / "README.md", _render_readme(root, requests, collector, include_data, notes))
    files = sorted(path for path in root.rglob("*") if path.is_file())
    checksums = {path.relative_to(root).as_posix(): compute_checksum(path) for path in files}
    Manifest(collector.inputs, collector.scripts, checksums, notes).write_json(root)


def _add_study(
    root: Path,
    relative_path: Path,
    study: ResultArrays,
    redactor: StudyRedactor,
    collector: InputCollector,
) -> None:
    """Add the inputs, settings, requests and part files of the study at `relative_path`."""
    files_by_label = read_input_files(study.study_directory, study.request_log)
    for request in redactor.active_requests:
        request_name = (relative_path / str(request.timestamp_ns)).as_posix()
        files = {file for label in request.estimators for file in files_by_label.get(label, ())}
        collector.add_request(request, request_name, files)
        config = redactor.redact_request(request).to_json()["config"]
        settings_yaml = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        write_text(root / "settings" / f"{request_name}.yaml", settings_yaml)
    destination = root / RESULTS_DIRECTORY / relative_path
    for path in set(list_part_paths(study.study_directory)) - set(study.corrupt_paths):
        redactor.copy_part(
            path, destination / path.relative_to(study.study_directory), collector.observed_paths
        )
    copy_requests(
        study.study_directory,
        destination,
        lambda request: _relocate_request_paths(redactor.redact_request(request), collector.inputs),
    )


def _list_omission_notes(
    requests: list[RunRequest],
    redactors: list[StudyRedactor],
    collector: InputCollector,
    include_data: bool,
) -> list[str]:
    notes = []
    relocated_requests = (relocate_request(request, collector.inputs) for request in requests)
    if names := {name for r in relocated_requests for name in r.list_required_variables()}:
        notes.append(
            "The archive omits the values of these environment variables. Set them before "
            f"verifying or rebuilding it: {', '.join(sorted(names))}."
        )
    if keys := {key for redactor in redactors for key in redactor.omitted_keys}:
        notes.append(f"The archive omits the data in these settings: {', '.join(sorted(keys))}.")
    if paths := [f"{WORK_DIRECTORY}/{path}" for path in collector.credential_paths]:
        notes.append(f"The archive omits files that may contain credentials: {', '.join(paths)}.")
    if not include_data and requests[-1].study_type.has_dependent_trials:
        notes.append("The results include `actual`, the target's value at each forecast date.")
    return notes


def _relocate_request_paths(request: RunRequest, inputs: dict[str, str]) -> RunRequest:
    """Return `request` with its arguments relative to the archive's working directory."""
    working_directory = request.provenance.working_directory

    def relocate_arguments(arguments: list[str]) -> list[str]:
        arguments = [
            get_archived_config_path(argument, working_directory)
            if previous_argument == "--config-dir"
            else argument
            for previous_argument, argument in zip(["", *arguments], arguments, strict=False)
        ]
        for name, archived_path in inputs.items():
            if Path(name).is_absolute() or name.startswith(("~", "..")):
                arguments = [argument.replace(name, archived_path) for argument in arguments]
        return make_paths_relative(arguments, working_directory)

    sweep = replace(request.sweep, arguments=relocate_arguments(request.sweep.arguments))
    return replace(request, sweep=sweep).replace_provenance(
        working_directory=".", arguments=relocate_arguments(request.provenance.arguments)
    )


def _copy_package(package_directory: Path) -> None:
    """Copy denseridge into the archive, so that a rebuild needs no published release."""
    ignore_caches = shutil.ignore_patterns("__pycache__", ".*")
    for source, destination in [
        (Path(denseridge.__file__).parent, package_directory),
        (BUILTIN_CONFIG_DIRECTORY, package_directory / "conf"),
    ]:
        shutil.copytree(
            source,
            destination,
            ignore=ignore_caches,
            copy_function=shutil.copyfile,
            dirs_exist_ok=True,
        )
    for distribution in metadata.distributions(name="denseridge"):
        write_text(
            package_directory / "LICENSE", distribution.read_text("licenses/LICENSE") or "MIT\n"
        )


def _render_readme(
    root: Path,
    requests: list[RunRequest],
    collector: InputCollector,
    include_data: bool,
    notes: list[str],
) -> str:
    cube = load_cube(root / RESULTS_DIRECTORY)
    template = jinja2.Template(
        (_TEMPLATE_DIRECTORY / "README.md.jinja").read_text("utf-8"),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    versions = requests[-1].provenance.versions
    return template.render(
        experiment=requests[-1].experiment,
        versions=versions,
        version=denseridge.__version__,
        has_mixed_versions=any(request.provenance.versions != versions for request in requests),
        fit_count=int((cube.status != Status.ABSENT).sum()),
        failed_count=int((cube.status == Status.FAILED).sum()),
        commands=cube.attrs["command"].splitlines(),
        in_memory_names=[
            *dict.fromkeys(name for request in requests for name in request.in_memory_names)
        ],
        downloads=sorted(collector.downloads),
        collector=collector,
        include_data=include_data,
        notes=notes,
    )
