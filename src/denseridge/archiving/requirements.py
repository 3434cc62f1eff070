"""Pin the version of every package that a study used."""

import re
import tomllib
from collections.abc import Iterable
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from denseridge.files import BUILTIN_CONFIG_DIRECTORY
from denseridge.plugins.libraries import get_package_distributions
from denseridge.storage.request import RunRequest


def list_pinned_requirements(requests: Iterable[RunRequest]) -> list[str]:
    """Return a `name==version` line for each package. Recorded versions override installed ones."""
    recorded_versions: dict[str, str] = {}
    for request in requests:
        recorded_versions |= request.provenance.versions
        for definition in request.definitions:
            for name, version in definition.code.items():
                if re.fullmatch(r"\d+\.\S+", str(version)):
                    recorded_versions |= dict.fromkeys(
                        get_package_distributions().get(name, [name])[:1], version
                    )
    versions = _collect_installed_versions([*recorded_versions, *_read_pyproject_dependencies()])
    versions |= {canonicalize_name(name): version for name, version in recorded_versions.items()}
    packages = sorted(versions.keys() - {"python", "denseridge"})
    return [f"{name}=={versions[name]}" for name in packages]


def _read_pyproject_dependencies() -> list[str]:
    """Return the dependency names in a source checkout's pyproject.toml, or [] without one.

    The metadata of an editable installation may be out of date.
    """
    pyproject_path = BUILTIN_CONFIG_DIRECTORY.with_name("pyproject.toml")
    if not pyproject_path.is_file():
        return []
    lines = tomllib.loads(pyproject_path.read_text("utf-8"))["project"]["dependencies"]
    return [Requirement(line).name for line in lines]


def _collect_installed_versions(names: Iterable[str]) -> dict[str, str]:
    """Return the installed versions of the packages `names` and their transitive dependencies."""
    versions: dict[str, str] = {}
    pending_names = list(names)
    while pending_names:
        if (name := canonicalize_name(pending_names.pop())) not in versions:
            try:
                distribution = metadata.distribution(name)
            except metadata.PackageNotFoundError:
                continue
            versions[name] = distribution.version
            for requirement in map(Requirement, distribution.requires or []):
                if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
                    pending_names.append(requirement.name)
    return versions
