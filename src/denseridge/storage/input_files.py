"""The files that a study's user code was observed to read, as its part files record them."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from denseridge.core.environment import Environment
from denseridge.core.observation import InputFile
from denseridge.core.targets import list_targets
from denseridge.storage.part_file import iter_part_headers
from denseridge.storage.request_log import RequestLog


def read_input_files(study_directory: Path, request_log: RequestLog) -> dict[str, set[InputFile]]:
    """Return, by label, the files on which the records of its current definition depend.

    A file that any run of the study wrote is omitted. A file that changed between two reads is
    listed with both digests.
    """
    files_by_label: dict[str, set[InputFile]] = defaultdict(set)
    output_paths = set()
    for digests, files in _iter_observations(study_directory, request_log):
        output_paths |= {file.path for file in files if file.digest is None}
        for label, digest in digests.items():
            if request_log.is_current_digest(label, digest):
                files_by_label[label].update(files)
    return {
        label: {file for file in files if file.path not in output_paths}
        for label, files in files_by_label.items()
    }


def _iter_observations(
    study_directory: Path, request_log: RequestLog
) -> Iterator[tuple[dict[str, str], list[InputFile]]]:
    """Yield the digests of some estimators by label, and the files that their run accessed."""
    if not any(request.user_code_labels for request in request_log.requests):
        return
    environments = (request.provenance.environment for request in request_log.requests)
    restore_text = Environment().merge_variables(environments).load_current_values().restore_text
    for header in iter_part_headers(study_directory):
        if observed := header.get("observed"):
            digests = {label: header["estimators"][label] for label in observed["labels"]}
            yield (
                digests,
                [InputFile(restore_text(path), *rest) for path, *rest in observed["files"]],
            )
    for request in request_log.requests:
        # Formats 1 and 2 list data files in the definitions, beside modules and libraries.
        for label in request.user_code_labels if request.format_version < 3 else []:
            definition = request.estimators[label]
            code_names = list_targets([request.source.settings, definition.settings])
            hashes = request.source.code | definition.code | request.file_hashes
            files = [
                InputFile(name, digest, name in request.source.code)
                for name, digest in hashes.items()
                if len(str(digest)) == 16
                and not (name.endswith(".py") or name in code_names)
                and os.path.exists(os.path.expanduser(name))
            ]
            yield {label: definition.digest}, files
