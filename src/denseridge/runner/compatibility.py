"""Match a request's definitions with those in its study directory.

The module docstring of `storage.request_log` has the table of transitions.
"""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from glob import escape
from pathlib import Path
from typing import Any

from denseridge.config.spec import StudySpec
from denseridge.core.definition import MEASURES_KEY, Definition
from denseridge.core.hashing import compute_digest
from denseridge.core.targets import TARGET_KEY, get_display_name, list_targets
from denseridge.errors import InputError, make_unknown_name_error
from denseridge.plugins.builder import ComponentBuilder
from denseridge.runner.older_definitions import is_code_unedited
from denseridge.storage.definition_diff import diff_definitions, find_changed_code
from denseridge.storage.request import LogChanges, RunRequest
from denseridge.storage.request_log import RequestLog
from denseridge.storage.sweep_directory import is_study

DEFAULT_OUTPUT_ROOT = Path("outputs")


class Transition(Enum):
    """How a requested definition relates to the stored one. New labels have no transition."""

    SAME = auto()
    EQUIVALENT = auto()
    UNDONE = auto()
    REDEFINED = auto()
    EXTENDED = auto()
    ACCEPTED = auto()
    CONFLICT = auto()


def list_default_directories(spec: StudySpec) -> list[Path]:
    """Return the existing default directories of `spec.experiment`, most recently used first."""
    paths = DEFAULT_OUTPUT_ROOT.glob(f"{escape(Path(spec.experiment).name)}-{'?' * 10}")
    return sorted(
        filter(is_study, paths), key=lambda directory: -(directory / "requests").stat().st_mtime_ns
    )


def get_digest_directory(spec: StudySpec, digest: str) -> Path:
    return DEFAULT_OUTPUT_ROOT / f"{Path(spec.experiment).name}-{digest[:10]}"


def choose_default_directory(
    spec: StudySpec, source: Definition, builder: ComponentBuilder
) -> Path:
    """Return the directory named after the digest of `source`, or that of an equivalent source."""
    default_directory = get_digest_directory(spec, source.digest)
    if is_study(default_directory):
        return default_directory
    for study_directory in list_default_directories(spec):
        try:
            request_log = RequestLog.from_directory(study_directory)
        except InputError:  # an unreadable study must not block other studies
            continue
        stored = request_log.latest_request.source
        if (stored.seed, stored.axes) != (source.seed, source.axes):
            continue
        if (
            request_log.is_current_source(source)
            or DefinitionMatcher(request_log, spec, builder).is_change_accepted(stored, source)
            or is_equivalent(stored, source, request_log.latest_request, builder)
        ):
            return study_directory
    return default_directory


def choose_scenario_directory(spec: StudySpec, request: RunRequest) -> Path:
    """Return a default directory for a request that redefines a scenario of the usual one."""
    for study_directory in list_default_directories(spec):
        with suppress(InputError):
            request_log = RequestLog.from_directory(study_directory)
            is_same_source = request_log.is_current_source(request.source)
            if is_same_source and not request_log.find_binding_conflicts(request):
                return study_directory
    return get_digest_directory(spec, compute_digest([request.source.digest, request.bindings]))


def is_equivalent(
    stored: Definition, new: Definition, request: RunRequest, builder: ComponentBuilder
) -> bool:
    """Return whether `stored`, from `request`, is `new` in the form of this or an older format."""
    try:  # Format 1 stored the import paths of built-ins.
        new_settings = (
            builder.substitute_stored_names(stored.settings)
            if request.format_version == 1
            else stored.settings
        )
    except InputError:
        return False
    has_same_settings = replace(stored, settings=new_settings).has_same_settings(new)
    return has_same_settings and is_code_unedited(stored, new, request, builder)


@dataclass(frozen=True)
class DefinitionMatcher:
    """Decides the transitions of one command. `request_log` is None for a new study."""

    request_log: RequestLog | None
    spec: StudySpec
    builder: ComponentBuilder

    def merge_measures(self, label: str, settings: dict[str, Any]) -> dict[str, Any]:
        """Return an estimator's `settings` with the label's stored measures before the new ones.

        The stored measures are dropped if the label is refreshed or one of them is reconfigured.
        """
        stored = self.request_log.definitions.get(label) if self.request_log else None
        if (
            stored is None
            or label in self._refreshed_labels
            or MEASURES_KEY not in stored.settings.keys() & settings.keys()
        ):
            return settings
        try:
            existing = self.builder.build_definition(stored.settings[MEASURES_KEY]).settings
            requested = self.builder.build_definition(settings[MEASURES_KEY]).settings
        except InputError:
            return settings
        added = [measure for measure in requested if measure not in existing]
        omitted_targets = {measure[TARGET_KEY] for measure in existing if measure not in requested}
        is_reconfigured = any(measure[TARGET_KEY] in omitted_targets for measure in added)
        return settings | {MEASURES_KEY: requested if is_reconfigured else [*existing, *added]}

    def reconcile_request(self, request: RunRequest) -> tuple[RunRequest, tuple[str, ...]]:
        """Return `request` with its `changes`, and the labels whose stored fits must be verified.

        A conflict is not recorded, so `RequestLog.require_compatible` raises it later.
        """
        refreshed = [label for label in self._refreshed_labels if label in request.estimators]
        changes = LogChanges(refreshed_labels=refreshed)
        self._validate_accept_names(request)
        if (request_log := self.request_log) is None:
            return replace(request, changes=changes), ()
        source_transition = self._classify_source(request_log, request.source)
        is_source_accepted = source_transition is Transition.ACCEPTED
        stored_source = request_log.latest_request.source
        _record_transition(changes, source_transition, "the process", stored_source, request.source)
        estimators = {
            label: request_log.get_latest_revision(label, definition)
            for label, definition in request.estimators.items()
        }
        source_names = self._collect_accept_names(stored_source, request.source, None)
        labels_to_verify, restored_labels = [], []
        for label, new in estimators.items():
            if label not in request_log.definitions:
                continue
            transition = self._classify_estimator(request_log, label, new)
            _record_transition(changes, transition, label, request_log.definitions[label], new)
            is_unchanged = transition in (Transition.SAME, Transition.EQUIVALENT)
            # `accept` may also refer to a change of the input files.
            names = source_names | self._collect_accept_names(new, new, label)
            is_named = is_source_accepted or not names.isdisjoint(self.spec.execution.accept)
            if is_unchanged and label in refreshed:
                changes.invalidated_labels.append(label)
            elif transition is Transition.UNDONE and label in refreshed:
                restored_labels.append(label)
            elif transition is Transition.ACCEPTED or (is_unchanged and is_named):
                labels_to_verify.append(label)
        if is_source_accepted and not labels_to_verify:
            raise InputError(
                "accept needs stored fits to compare with. Include an estimator that is stored in "
                "the study directory and is not listed in refresh."
            )
        request = replace(request, estimators=estimators, changes=changes)
        return request.revise_estimators(restored_labels), tuple(labels_to_verify)

    def _classify_source(self, request_log: RequestLog, new: Definition) -> Transition:
        stored = request_log.latest_request.source
        if request_log.is_current_source(new):
            return Transition.SAME
        if is_equivalent(stored, new, request_log.latest_request, self.builder):
            return Transition.EQUIVALENT
        return Transition.ACCEPTED if self.is_change_accepted(stored, new) else Transition.CONFLICT

    def _classify_estimator(
        self, request_log: RequestLog, label: str, new: Definition
    ) -> Transition:
        stored, digest = request_log.definitions[label], request_log.resolve_digest(new.digest)
        if digest == request_log.estimator_digests[label]:
            return Transition.SAME
        stored_request = request_log.get_latest_request(label)
        if is_equivalent(stored, new, stored_request, self.builder):
            return Transition.EQUIVALENT
        if digest in request_log.definition_history[label]:
            return Transition.UNDONE
        if label in self._refreshed_labels:
            return Transition.REDEFINED
        if self._has_only_added_measures(stored, new, stored_request):
            return Transition.EXTENDED
        if self.is_change_accepted(stored, new, label):
            return Transition.ACCEPTED
        return Transition.REDEFINED if self.spec.recompute_on_change else Transition.CONFLICT

    def _has_only_added_measures(
        self, stored: Definition, new: Definition, request: RunRequest
    ) -> bool:
        """Return whether `new` is `stored`, from `request`, with measures appended."""
        if MEASURES_KEY not in stored.settings.keys() & new.settings.keys():
            return False
        leading_measures = new.settings[MEASURES_KEY][: len(stored.settings[MEASURES_KEY])]
        truncated = self.builder.build_definition(new.settings | {MEASURES_KEY: leading_measures})
        return is_equivalent(stored, truncated, request, self.builder)

    def is_change_accepted(
        self, stored: Definition, new: Definition, label: str | None = None
    ) -> bool:
        """Return whether only the code differs, and `accept` names that code or its component.

        `label` is None for the source.
        """
        if not stored.has_same_settings(new):
            return False
        valid_names = self._collect_accept_names(stored, new, label)
        return not valid_names.isdisjoint(self.spec.execution.accept)

    def _collect_accept_names(
        self, stored: Definition, new: Definition, label: str | None
    ) -> set[str]:
        """Return the names by which `accept` can refer to this change."""
        names = {
            *list_targets(new.settings),
            *find_changed_code(stored, new),
            *new.plugin_names,
            *new.members,
        }
        if label is None:
            names |= {*new.settings, "process"}
        names |= {name for name, labels in self.spec.labels_by_name.items() if label in labels}
        return set(map(get_display_name, names))

    def _validate_accept_names(self, request: RunRequest) -> None:
        valid_names = self._collect_accept_names(request.source, request.source, None)
        for label, definition in request.estimators.items():
            valid_names |= self._collect_accept_names(definition, definition, label)
        for name in self.spec.execution.accept:
            if name not in valid_names and not os.path.exists(os.path.expanduser(name)):
                raise make_unknown_name_error("name to accept", name, sorted(valid_names))

    @property
    def _refreshed_labels(self) -> list[str]:
        return self.spec.resolve_labels(self.spec.execution.refresh, "refresh")


def _record_transition(
    changes: LogChanges, transition: Transition, name: str, stored: Definition, new: Definition
) -> None:
    """Add to `changes` the transition of the label or source `name`."""
    if transition in (Transition.EQUIVALENT, Transition.ACCEPTED):
        changes.equivalent_digests[stored.digest] = new.digest
    if transition in (Transition.UNDONE, Transition.REDEFINED, Transition.EXTENDED):
        changes.redefined_labels.append(name)
    if transition is Transition.EXTENDED:
        changes.extended_digests[stored.digest] = new.digest
    if transition is Transition.ACCEPTED:
        differences = "; ".join(diff_definitions(stored, new))
        changes.acceptance_notes.append(
            f"A change to {name} was accepted as harmless: {differences}."
        )
