"""Cache a finished command's output, so that a repeat composes no config and exports no file.

An entry is valid while the command, the configs, the installation and the files in the output
directory are unchanged, and the data files match their stored definitions. A study of user code is
never cached, because its stored fits must be checked by recomputing a sample.
"""

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from denseridge.core.hashing import compute_digest
from denseridge.errors import InputError
from denseridge.files import BUILTIN_CONFIG_DIRECTORY, write_text
from denseridge.storage.cube_checksums import is_cube_unmodified

_CACHE_FILE = ".finished"
# Overrides that force work or add config directories, and resolvers that may read external state.
_UNCACHEABLE_PATTERN = re.compile(
    r"^\+*(refresh|retry|hydra\.searchpath)=|\$\{(?!calc:|linspace:|geomspace:|oc\.select:)[\w.]+:"
)


class CachedResult(NamedTuple):
    """The output of `denseridge run`. A cache entry stores the fields in this order."""

    text: str
    failure_count: int
    output_directory: str


def compute_cache_key(overrides: Sequence[str], config_dirs: Sequence[Path]) -> str | None:
    """Return a digest of the inputs that determine a command's jobs, or None if uncacheable."""
    config_directories = [BUILTIN_CONFIG_DIRECTORY, *config_dirs]
    config_texts = [
        path.read_text("utf-8", "replace")
        for directory in config_directories
        for path in sorted(directory.rglob("*.yaml"))
    ]
    if any(_UNCACHEABLE_PATTERN.search(text) for text in [*overrides, *config_texts]):
        return None
    package_directories = [
        entry for entry in map(Path, sys.path) if entry.name in ("site-packages", "dist-packages")
    ]
    source_files = Path(__file__).parents[1].rglob("*.py")
    command_inputs = [
        overrides,
        [str(directory.resolve()) for directory in config_dirs],
        os.getcwd(),
        config_texts,
    ]
    return compute_digest([command_inputs, _get_file_stats([*package_directories, *source_files])])


def load_cached_result(cache_key: str, overrides: Sequence[str]) -> CachedResult | None:
    """Return the valid entry for `cache_key` from `output=` or a default directory, or None."""
    output_values = [
        override.partition("=")[2]
        for override in overrides
        if override.lstrip("+").startswith("output=")
    ]
    cache_paths = (
        [Path(output_values[-1].strip("'"), _CACHE_FILE).expanduser()] if output_values else []
    )
    for path in [*cache_paths, *Path("outputs").glob(f"*/{_CACHE_FILE}")]:
        with suppress(OSError, ValueError, KeyError, TypeError):
            entry = json.loads(path.read_bytes())
            if (
                entry["inputs"] == cache_key
                and entry["listing"] == _hash_directory_listing(path.parent)
                and is_cube_unmodified(path.with_name("results.nc"))
                and (entry["is_built_in"] or _is_code_unchanged(path.parent))
            ):
                return CachedResult(*entry["answer"])
    return None


def store_cached_result(cache_key: str, result: CachedResult, is_built_in: bool) -> None:
    """Write a cache entry. `is_built_in` means that no data file needs checking."""
    output_directory = Path(result.output_directory)
    entry = {
        "inputs": cache_key,
        "listing": _hash_directory_listing(output_directory),
        "is_built_in": is_built_in,
        "answer": result,
    }
    with suppress(OSError):
        write_text(output_directory / _CACHE_FILE, json.dumps(entry))


def _is_code_unchanged(output_directory: Path) -> bool:
    """Return whether the data files match each command's latest request."""
    from denseridge.plugins.builder import ComponentBuilder
    from denseridge.runner.stored_jobs import find_definition_changes, list_plugin_directories
    from denseridge.storage.request_log import RequestLog
    from denseridge.storage.sweep_directory import list_study_directories

    requests = [
        latest_request.select_estimators(request_log.get_current_labels(latest_request))
        for request_log in map(RequestLog.from_directory, list_study_directories(output_directory))
        for latest_request in {
            request.command_digest: request for request in request_log.requests
        }.values()
    ]
    builder = ComponentBuilder(list_plugin_directories(requests), {})
    try:
        return not any(find_definition_changes(request, builder) for request in requests)
    except InputError:
        return False


def _hash_directory_listing(directory: Path) -> str:
    return compute_digest(
        _get_file_stats(
            path for path in directory.rglob("*") if path.name != _CACHE_FILE and path.is_file()
        )
    )


def _get_file_stats(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    file_stats = []
    for path in sorted(map(os.path.abspath, paths)):
        with suppress(OSError):
            file_stat = os.stat(path)
            file_stats.append((path, file_stat.st_size, file_stat.st_mtime_ns))
    return file_stats
