"""The stored record of one run. It is written before the run's work starts and never modified."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

from denseridge.core.commands import format_list_override
from denseridge.core.definition import Definition
from denseridge.core.environment import PLACEHOLDER_PATTERN, Environment
from denseridge.core.grid import Grid, Scenarios, Value
from denseridge.core.hashing import compute_digest
from denseridge.core.study_types import STUDY_TYPES, StudyType
from denseridge.core.targets import get_display_name, iter_leaves, list_targets
from denseridge.errors import InputError
from denseridge.files import write_text
from denseridge.storage import migration_v1
from denseridge.storage.redaction import COMPONENT_SECTIONS, redact_request, restore_request
from denseridge.storage.visibility import list_visible_paths, mark_visible

FORMAT_VERSION = 3


@dataclass(frozen=True)
class ShardPosition:
    """The run computes share `index` of `count`."""

    index: int = 0
    count: int = 1


@dataclass(frozen=True)
class StoppingState:
    """The progress of the stopping rule `until`. The defaults describe a run without one."""

    replication_counts: list[int] | None = None  # by cell, up to the end of the current batch
    is_finished: bool = True  # false while the rule may request another batch
    cap_notes: list[str] = field(default_factory=list)  # on cells that stopped at the cap


@dataclass(frozen=True)
class DisplayInfo:
    """What tables and plots need to present the results."""

    output_attrs: dict[str, dict[str, Any]] = field(default_factory=dict)  # by output name
    tags: dict[str, list[str]] = field(default_factory=dict)  # by label
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Provenance:
    """What is needed to repeat the run."""

    # The arguments of `denseridge run`, without execution settings such as output and shard.
    arguments: list[str] = field(default_factory=list)
    working_directory: str = ""
    snapshot: dict[str, Any] = field(default_factory=dict)  # the plug-ins' files
    in_memory_sources: dict[str, str] = field(default_factory=dict)  # source text, by path
    versions: dict[str, str] = field(default_factory=dict)  # of Python and the libraries
    streams_version: int = 1
    environment: Environment = field(default_factory=Environment)  # the variables that it reads

    def has_same_content(self, other: "Provenance") -> bool:
        """Return whether both have the same source text, and read the same variables."""
        fields = attrgetter("snapshot", "in_memory_sources", "environment")
        return bool(fields(self) == fields(other))


@dataclass(frozen=True)
class SweepMembership:
    """The study's position in a sweep. All fields are empty for a study outside a sweep."""

    coordinates: dict[str, Value] = field(default_factory=dict)  # the value of each swept key
    arguments: list[str] = field(default_factory=list)  # of the whole sweep's command
    fixed_overrides: list[str] = field(default_factory=list)  # shared by all its studies
    # The unresolved config, by section and then by dotted key.
    unswept_settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class LogChanges:
    """How the request changes the request log. `storage.request_log` explains each transition."""

    refreshed_labels: list[str] = field(default_factory=list)  # as named in `refresh`
    redefined_labels: list[str] = field(default_factory=list)  # take this request's definition
    invalidated_labels: list[str] = field(default_factory=list)  # lose their earlier records
    # From the digest of a stored definition to that of an equal definition in this request.
    equivalent_digests: dict[str, str] = field(default_factory=dict)
    # From the digest of a stored definition to that of one which only adds measures.
    extended_digests: dict[str, str] = field(default_factory=dict)
    acceptance_notes: list[str] = field(default_factory=list)  # on edits named in `accept`

    @property
    def starts_generation(self) -> bool:
        """Whether the request changes which stored records are current."""
        return bool(self.invalidated_labels or self.redefined_labels or self.equivalent_digests)


@dataclass(frozen=True)
class RunRequest:
    """The content of one file in `requests/`. `_ATTRIBUTES_BY_KEY` maps it to JSON."""

    experiment: str
    study_type: StudyType
    source: Definition
    estimators: dict[str, Definition]  # by label
    grid: Grid
    trial_range: range  # under a stopping rule, up to the cap
    config: dict[str, Any]  # the result of `StudySpec.to_config`, exactly as it was stored
    scenarios: Scenarios = field(default_factory=dict)
    file_hashes: dict[str, str] = field(default_factory=dict)  # of files that grid values name
    shard: ShardPosition = field(default_factory=ShardPosition)
    stopping: StoppingState = field(default_factory=StoppingState)
    display: DisplayInfo = field(default_factory=DisplayInfo)
    provenance: Provenance = field(default_factory=Provenance)
    sweep: SweepMembership = field(default_factory=SweepMembership)
    changes: LogChanges = field(default_factory=LogChanges)
    # The number of changes to the log so far. Unlike a clock, it is the same on all machines.
    generation: int = 0
    timestamp_ns: int = 0  # greater than that of every earlier request in the directory
    format_version: int = FORMAT_VERSION

    @property
    def trial_indices(self) -> range:
        """The trials that are requested so far in at least one cell."""
        counts = self.stopping.replication_counts
        return self.trial_range if counts is None else self.trial_range[: max(counts)]

    @property
    def is_in_sweep(self) -> bool:
        return bool(self.sweep.coordinates)

    @property
    def definitions(self) -> list[Definition]:
        """The definitions of the source and of all estimators."""
        return [self.source, *self.estimators.values()]

    @property
    def plugin_names(self) -> list[str]:
        return [name for definition in self.definitions for name in definition.plugin_names]

    @property
    def user_code_labels(self) -> list[str]:
        """The labels whose fits run code that is not built in."""
        is_shared = self.source.user_targets or not all(
            name.startswith("denseridge.") for name in list_targets(self.scenarios)
        )
        return [label for label, d in self.estimators.items() if is_shared or d.user_targets]

    @property
    def in_memory_names(self) -> list[str]:
        """The display names of the objects that were passed in Python."""
        targets = (name for definition in self.definitions for name in definition.in_memory_targets)
        return list(dict.fromkeys(map(get_display_name, targets)))

    @property
    def bindings(self) -> dict[str, Any]:
        """The files and scenarios that grid values name. All requests must agree on them.

        The keys are part of `command_digest`, so they must not be reworded.
        """
        files = {f"the file {name}": {"sha256": value} for name, value in self.file_hashes.items()}
        return files | {
            f"the scenario {label} of grid.{axis}": settings
            for axis, settings_by_label in self.scenarios.items()
            for label, settings in settings_by_label.items()
        }

    @cached_property
    def estimator_digests(self) -> dict[str, str]:
        """The digest of each estimator's definition, by label."""
        return {label: definition.digest for label, definition in self.estimators.items()}

    @cached_property
    def command_digest(self) -> str:
        """A digest that all repeats, shards and batches of one command share."""
        definitions = [self.source.to_json(), [*self.estimator_digests.items()]]
        extent = [self.grid, self.bindings, _encode_range(self.trial_range)]
        return compute_digest([*definitions, *extent, self.sweep.coordinates, self.config])

    @cached_property
    def identity_digest(self) -> str:
        """A digest that two requests share if storing the second would add nothing."""
        counts, progress = self.stopping.replication_counts, None
        if counts is not None:
            progress = [counts, self.stopping.is_finished, _encode_shard(self.shard)]
        return compute_digest(
            [self.command_digest, progress, self.changes.refreshed_labels, self.shard.count > 1]
        )

    def select_estimators(self, labels: Iterable[str]) -> Self:
        """Return a copy with only the estimators in `labels`."""
        return replace(self, estimators={label: self.estimators[label] for label in labels})

    def revise_estimators(self, labels: Iterable[str]) -> Self:
        """Return a copy that redefines `labels` as their next revision, which has no records."""
        old = {label: self.estimators[label] for label in labels}
        revised = {label: replace(d, revision=d.revision + 1) for label, d in old.items()}
        changes = self.changes
        kept_digests = {d.digest for label, d in self.estimators.items() if label not in old}
        dropped_digests = {definition.digest for definition in old.values()} - kept_digests
        return replace(self, estimators=self.estimators | revised).replace_changes(
            redefined_labels=list(dict.fromkeys([*changes.redefined_labels, *old])),
            invalidated_labels=[label for label in changes.invalidated_labels if label not in old],
            equivalent_digests={
                k: v for k, v in changes.equivalent_digests.items() if v not in dropped_digests
            },
            extended_digests={
                k: v for k, v in changes.extended_digests.items() if v not in dropped_digests
            },
        )

    def replace_changes(self, **values: Any) -> Self:
        """Return a copy with these fields of `changes` replaced."""
        return replace(self, changes=replace(self.changes, **values))

    def replace_stopping(self, **values: Any) -> Self:
        """Return a copy with these fields of `stopping` replaced."""
        return replace(self, stopping=replace(self.stopping, **values))

    def replace_provenance(self, **values: Any) -> Self:
        """Return a copy with these fields of `provenance` replaced."""
        return replace(self, provenance=replace(self.provenance, **values))

    def bind_environment(self) -> Self:
        """Return a copy with this process's values of the variables that its settings need."""
        if not (environment := self.provenance.environment.load_current_values()):
            return self
        if names := [name for name in self.list_required_variables() if name not in os.environ]:
            raise InputError(
                "The study's settings read environment variables that are not set: "
                f"{', '.join(names)}. Set them, since their values are never stored."
            )
        request = self.from_json(restore_request(self.to_json(), environment))
        return request.replace_provenance(environment=environment)

    def list_required_variables(self) -> list[str]:
        """Return the environment variables that the stored settings need."""
        content = self.to_json()
        settings = [content["config"].get(key) for key in COMPONENT_SECTIONS]
        leaves = iter_leaves([settings, content["scenarios"]])
        return sorted({name for _, v in leaves for name in PLACEHOLDER_PATTERN.findall(str(v))})

    def get_run_arguments(self, skipped_labels: list[str], *, whole_sweep: bool) -> list[str]:
        """Return the arguments that repeat the run, or its sweep, without `skipped_labels`."""
        arguments = self.sweep.arguments if whole_sweep else self.provenance.arguments
        if not skipped_labels:
            return arguments
        return [
            *(argument for argument in arguments if not argument.startswith("skip=")),
            format_list_override("skip", [*self.config.get("skip", []), *skipped_labels]),
        ]

    def get_path(self, study_directory: Path) -> Path:
        return (
            study_directory / "requests" / f"{self.timestamp_ns:019d}-{self.identity_digest}.json"
        )

    def write_file(self, study_directory: Path) -> None:
        _write_json(self.get_path(study_directory), self.to_json())
        mark_visible(self.get_path(study_directory))

    def to_json(self) -> dict[str, Any]:
        content = {key: attrgetter(path)(self) for key, path in _ATTRIBUTES_BY_KEY.items()}
        content |= {key: encode(content[key]) for key, (encode, _) in _CODECS.items()}
        return redact_request(content, self.provenance.environment)

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        """Invert `to_json`. A field whose key is missing gets its default."""
        environment = Environment.from_json(content.get("environment", {}))
        content = restore_request(dict(content), environment)
        values: dict[str, Any] = {group: {} for group in _GROUP_CLASSES}
        for key, value in content.items():
            group, _, name = _ATTRIBUTES_BY_KEY[key].rpartition(".")
            group_values = values[group] if group else values
            group_values[name] = _CODECS[key][1](value) if key in _CODECS else value
        for group, group_class in _GROUP_CLASSES.items():
            values[group] = group_class(**values[group])
        return cls(**values)


def _encode_range(trial_range: range) -> list[int]:
    return [trial_range.start, trial_range.stop, trial_range.step]


def _encode_shard(shard: ShardPosition) -> list[int]:
    return [shard.index, shard.count]


# The stored format: each JSON key, in the order of the file, and the attribute that it stores.
_ATTRIBUTES_BY_KEY = {
    "experiment": "experiment",
    "kind_name": "study_type",
    "source": "source",
    "estimators": "estimators",
    "grid": "grid",
    "span": "trial_range",
    "config": "config",
    "scenarios": "scenarios",
    "files": "file_hashes",
    "counts": "stopping.replication_counts",
    "settled": "stopping.is_finished",
    "capped": "stopping.cap_notes",
    "shard": "shard",
    "outputs": "display.output_attrs",
    "tags": "display.tags",
    "notes": "display.notes",
    "arguments": "provenance.arguments",
    "working_folder": "provenance.working_directory",
    "snapshot": "provenance.snapshot",
    "given_sources": "provenance.in_memory_sources",
    "versions": "provenance.versions",
    "streams": "provenance.streams_version",
    "environment": "provenance.environment",
    "sweep": "sweep.coordinates",
    "sweep_arguments": "sweep.arguments",
    "fixed_settings": "sweep.fixed_overrides",
    "unswept": "sweep.unswept_settings",
    "refresh": "changes.refreshed_labels",
    "redefines": "changes.redefined_labels",
    "voids": "changes.invalidated_labels",
    "carried": "changes.equivalent_digests",
    "extended": "changes.extended_digests",
    "accepted": "changes.acceptance_notes",
    "generation": "generation",
    "stamp": "timestamp_ns",
    "format_version": "format_version",
}
_GROUP_CLASSES = {
    "stopping": StoppingState,
    "display": DisplayInfo,
    "provenance": Provenance,
    "sweep": SweepMembership,
    "changes": LogChanges,
}
# The encoder and the decoder of each key whose attribute is not a JSON value.
_CODECS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "kind_name": (attrgetter("name"), lambda name: STUDY_TYPES[name]),
    "source": (Definition.to_json, Definition.from_json),
    "estimators": (
        lambda definitions: {label: value.to_json() for label, value in definitions.items()},
        lambda content: {label: Definition.from_json(value) for label, value in content.items()},
    ),
    "environment": (Environment.to_json, Environment.from_json),
    "span": (_encode_range, lambda bounds: range(*bounds)),
    "shard": (_encode_shard, lambda pair: ShardPosition(*pair)),
}


def require_supported_format(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}. Upgrade denseridge to read it.")


def list_request_paths(study_directory: Path) -> list[Path]:
    """Return the paths of the study's request files, oldest first."""
    return list_visible_paths(study_directory, "requests")


def read_request(path: Path) -> RunRequest:
    try:
        content = json.loads(path.read_bytes())
        require_supported_format(content["format_version"], path)
        if content["format_version"] == 1:
            content = migration_v1.upgrade_request(content)
        return RunRequest.from_json(content)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is corrupt ({error}). Restore it, or delete it and repeat its command: "
            "the part files are kept."
        ) from error


def read_requests(study_directory: Path) -> list[RunRequest]:
    requests = []
    for path in list_request_paths(study_directory):
        try:
            requests.append(read_request(path))
        except FileNotFoundError:  # another job unregistered it after the listing
            continue
    return requests


def copy_request_file(
    path: Path, destination: Path, transform: Callable[[RunRequest], RunRequest]
) -> None:
    """Copy a request in its stored format version, rewriting the keys that `transform` changes."""
    request = read_request(path)
    original, transformed = request.to_json(), transform(request).to_json()
    updates = {key: value for key, value in transformed.items() if value != original[key]}
    _write_json(destination, json.loads(path.read_bytes()) | updates)


def _write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False) + "\n")
