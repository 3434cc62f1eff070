"""The request log: a study's requests, replayed in order to find its current definitions.

The first request fixes the source. Each estimator's label has one current definition, and a
history of all the definitions that it has had. Part files are never edited: a record carries the
digest of its definition, and is loaded only while that definition is current.

`runner.compatibility` compares each requested definition with the label's current one, takes the
first transition that applies, and records it in the request's `LogChanges`:

==========  ================================  ==================  ==============================
Transition  Condition                         Recorded in         The label's stored records
==========  ================================  ==================  ==============================
new         The label is not in the log       nothing             There are none
refreshed   Same or equivalent, and named in  invalidated_labels  Those in the request's cells
            `refresh`                                             and trials are computed again
same        The digests are equal, or were    nothing             Stay current
            recorded as equivalent earlier
equivalent  The code is unedited, but an      equivalent_digests  Stay current
            earlier release stored the
            definition in another form
undone      The definition is in the label's  redefined_labels    Those of that definition are
            history, and not refreshed                            current again
redefined   It differs, and the label is      redefined_labels    Stay on disk but are not
            named in `refresh`                                    loaded
extended    It only appends measures          extended_digests,   Are loaded, but those in the
                                              redefined_labels    request's cells and trials
                                                                  are computed again
accepted    Only the code differs, and        equivalent_digests  Stay current, provided that a
            `accept` names it                                     recomputed sample agrees
conflict    Any other difference              nothing is stored   DefinitionConflictError
==========  ================================  ==================  ==============================

The `Transition` enum omits "new", and "refreshed", which is added to "same" or "equivalent".
`runner.reuse` then checks the records that would stay current. If they are stale, or if `refresh`
names a definition in the history, the label is redefined with the next `Definition.revision`.
`dr.simulate` without `output` redefines a label where other runs would raise the conflict. The
source is the same, equivalent, accepted or in conflict. A request that invalidates, redefines or
records an equivalence starts a new generation, and invalidates only records of earlier ones.

For example, take a label `mean` with 100 replications, whose code is edited from A to B and back:

====  ==============  ==========  ==========  =======  =====================================
Code  Option          Transition  Generation  Current  Fits computed
====  ==============  ==========  ==========  =======  =====================================
A                     new         0           A        100
A                     same        0           A        0
B                     conflict    0           A        0
B     refresh=[mean]  redefined   1           B        100
A                     undone      2           A        0, since A's records are current again
A     refresh=[mean]  refreshed   3           A        100
====  ==============  ==========  ==========  =======  =====================================
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from denseridge.core.commands import format_list_override
from denseridge.core.definition import NEW_HASH_PREFIX, Definition
from denseridge.core.environment import PLACEHOLDER_PATTERN, Environment
from denseridge.core.grid import Grid, Scenarios
from denseridge.core.hashing import compute_digest
from denseridge.core.targets import list_targets
from denseridge.errors import InputError
from denseridge.storage.annotations import has_declared_law
from denseridge.storage.definition_diff import diff_definitions, format_differences
from denseridge.storage.request import RunRequest, list_request_paths, read_requests
from denseridge.storage.stored_grid import StoredAxis, merge_ordered_lists

CUBE_FILE = "results.nc"


class DefinitionConflictError(InputError):
    """A request's definitions conflict with those stored in its study directory."""


class RequestLog:
    """The state of a study after all its requests.

    Jobs that start at the same time can each write a request before they see the other's. The
    earlier request then takes precedence, and whatever conflicts with it is ignored.
    """

    def __init__(self, requests: Sequence[RunRequest]) -> None:
        requests = sorted(requests, key=lambda request: (request.generation, request.timestamp_ns))
        self._equivalent_digests: dict[str, str] = {}
        for request in requests:
            for digest_pair in request.changes.equivalent_digests.items():
                old_digest, new_digest = map(self.resolve_digest, digest_pair)
                if old_digest != new_digest:
                    self._equivalent_digests[new_digest] = old_digest
        self.source_digest = self.resolve_digest(requests[0].source.digest)
        self.requests: list[RunRequest] = []
        self.ignored_timestamps: set[int] = set()  # of the requests that conflict
        self.bindings: dict[str, Any] = {}
        # By label: the current definition, its resolved digest, and every digest that it has had.
        self.definitions: dict[str, Definition] = {}
        self.estimator_digests: dict[str, str] = {}
        self.definition_history: dict[str, set[str]] = defaultdict(set)
        for request in requests:
            # Registration has compared the redacted bindings, which cannot be compared here.
            has_conflict = any(
                not PLACEHOLDER_PATTERN.search(str([self.bindings[name], request.bindings[name]]))
                for name in self.find_binding_conflicts(request)
            )
            if self.is_current_source(request.source) and not has_conflict:
                self._apply_request(request)
            else:
                self.ignored_timestamps.add(request.timestamp_ns)

    def _apply_request(self, request: RunRequest) -> None:
        self.requests.append(request)
        self.bindings |= _get_comparable_bindings(request)
        for label, definition in request.estimators.items():
            digest = self.resolve_digest(definition.digest)
            is_compatible = self.estimator_digests.get(label, digest) == digest
            if is_compatible or label in request.changes.redefined_labels:
                self.definitions[label] = definition
                self.estimator_digests[label] = digest
                self.definition_history[label].add(digest)

    def find_binding_conflicts(self, request: RunRequest) -> list[str]:
        """Return the names of the files and scenarios that `request` defines differently."""
        return [
            name
            for name, value in _get_comparable_bindings(request).items()
            if not _is_same_binding(self.bindings.get(name, value), value)
        ]

    @classmethod
    def from_directory(cls, study_directory: Path) -> "RequestLog":
        requests = read_requests(study_directory)
        if not requests:
            problem = (
                "contains no study" if study_directory.is_dir() else "is not a study directory"
            )
            if (study_directory / CUBE_FILE).is_file():
                problem = f"contains only {CUBE_FILE}, without its study's request and part files"
            raise InputError(f"{study_directory} {problem}.")
        return cls(requests)

    def resolve_digest(self, definition_digest: str) -> str:
        """Return the one digest that represents all definitions equivalent to this one."""
        while definition_digest in self._equivalent_digests:
            definition_digest = self._equivalent_digests[definition_digest]
        return definition_digest

    def with_request(self, request: RunRequest) -> "RequestLog":
        """Return the log that `request` would create, but with no records invalidated by it."""
        request = replace(request, generation=self.latest_request.generation + 1)
        return RequestLog([*self.requests, request.replace_changes(invalidated_labels=[])])

    def get_latest_revision(self, label: str, definition: Definition) -> Definition:
        """Return `definition` with the highest revision under which `label` has had it."""
        revisions = (
            stored.revision
            for request in self.requests
            if (stored := request.estimators.get(label))
            and replace(stored, revision=definition.revision) == definition
        )
        return replace(definition, revision=max(revisions, default=0))

    def get_latest_request(self, label: str) -> RunRequest:
        """Return the request that stores the current definition of `label`."""
        definition = self.definitions[label]
        return next(r for r in reversed(self.requests) if r.estimators.get(label) is definition)

    def is_current_digest(self, label: str, digest: str) -> bool:
        """Return whether records of `label` with this definition digest are loaded."""
        digest = self.resolve_digest(digest)
        return digest in {
            self.estimator_digests.get(label),
            *self.partial_definitions.get(label, ()),
        }

    def is_current_source(self, source: Definition) -> bool:
        return self.resolve_digest(source.digest) == self.source_digest

    @cached_property
    def partial_definitions(self) -> dict[str, set[str]]:
        """By label, the digests of definitions that lack only some measures of the current one."""
        extensions = {
            (self.resolve_digest(old_digest), self.resolve_digest(new_digest))
            for request in self.requests
            for old_digest, new_digest in request.changes.extended_digests.items()
        }
        digests_by_label = {}
        for label, current_digest in self.estimator_digests.items():
            reachable_digests = {current_digest}
            while (
                added_digests := {old for old, new in extensions if new in reachable_digests}
                - reachable_digests
            ):
                reachable_digests |= added_digests
            digests_by_label[label] = reachable_digests - {current_digest}
        return digests_by_label

    @property
    def has_declared_law(self) -> bool:
        """Whether any law that the stored fits contain was declared by their process."""
        return all(has_declared_law(r.format_version, r.source.settings) for r in self.requests)

    @property
    def latest_request(self) -> RunRequest:
        return self.requests[-1]

    @property
    def latest_sweep_request(self) -> RunRequest:
        """The latest request that a sweep made, or else the latest request."""
        sweep_requests = (request for request in reversed(self.requests) if request.is_in_sweep)
        return next(sweep_requests, self.latest_request)

    @cached_property
    def environment(self) -> Environment:
        """The environment variables that any request reads."""
        return Environment().merge_variables(r.provenance.environment for r in self.requests)

    @property
    def labels(self) -> list[str]:
        return merge_ordered_lists(list(request.estimators) for request in self.requests)

    @property
    def grid(self) -> Grid:
        return {axis: StoredAxis(axis, self.requests).values for axis in self.requests[0].grid}

    @property
    def scenarios(self) -> Scenarios:
        return {
            axis: {k: v for r in self.requests for k, v in r.scenarios.get(axis, {}).items()}
            for axis in self.latest_request.scenarios
        }

    def get_current_labels(
        self, request: RunRequest, *, require_all_measures: bool = False
    ) -> list[str]:
        """Return the labels whose definition in `request` is current.

        Unless `require_all_measures`, a definition that only lacks measures counts as current.
        """
        labels = []
        for label, digest in request.estimator_digests.items():
            digest = self.resolve_digest(digest)
            if digest == self.estimator_digests.get(label) or (
                not require_all_measures and digest in self.partial_definitions.get(label, ())
            ):
                labels.append(label)
        return labels

    def get_superseded_labels(self, request: RunRequest) -> list[str]:
        """Return the labels that were redefined after `request`. A repeat of it must skip them."""
        current_labels = self.get_current_labels(request)
        return [label for label in request.estimators if label not in current_labels]

    def require_compatible(self, request: RunRequest, study_directory: Path) -> None:
        """Raise DefinitionConflictError if `request` differs in a way that it does not record."""
        self._require_same_source(request, study_directory)
        conflicting_labels = [
            label
            for label, definition in request.estimators.items()
            if label in self.estimator_digests
            and label not in request.changes.redefined_labels
            and self._resolve_requested_digest(definition, request) != self.estimator_digests[label]
        ]
        if conflicting_labels:
            raise self._make_estimator_conflict_error(request, conflicting_labels, study_directory)

    def _resolve_requested_digest(self, definition: Definition, request: RunRequest) -> str:
        """Resolve a digest as if the equivalences of `request` were already in the log."""
        equivalences = request.changes.equivalent_digests.items()
        stored_digests = (old for old, new in equivalences if new == definition.digest)
        return self.resolve_digest(next(stored_digests, definition.digest))

    def _require_same_source(self, request: RunRequest, study_directory: Path) -> None:
        latest_request, advice = self.latest_request, "Choose"
        conflicts = [f"{name} differs" for name in self.find_binding_conflicts(request)]
        if request.provenance.streams_version != latest_request.provenance.streams_version:
            conflicts.append("this release draws other random numbers")
        if self._resolve_requested_digest(request.source, request) != self.source_digest:
            conflicts = diff_definitions(latest_request.source, request.source)
            if latest_request.source.has_same_settings(request.source):
                name = next(iter(request.source.settings))
                advice = f'If that changes no number, add "accept=[{name}]". Otherwise choose'
        if conflicts:
            raise DefinitionConflictError(
                f"{study_directory} contains a different study ({format_differences(conflicts)}). "
                f"Nothing was changed. {advice} another directory with output=DIR."
            )

    def _make_estimator_conflict_error(
        self, request: RunRequest, labels: list[str], study_directory: Path
    ) -> DefinitionConflictError:
        labels_by_difference = defaultdict(list)
        for label in labels:
            for difference in diff_definitions(self.definitions[label], request.estimators[label]):
                labels_by_difference[difference].append(label)
        conflicts = [
            f"{', '.join(affected_labels)}: {difference}"
            for difference, affected_labels in labels_by_difference.items()
        ]
        refresh = format_list_override("refresh", [*request.changes.refreshed_labels, *labels])
        advice = f'Add "{refresh}" to recompute these alone'
        if all(
            self.definitions[label].has_same_settings(request.estimators[label]) for label in labels
        ):
            advice += f', or "{format_list_override("accept", labels)}" if that changes no number'
        return DefinitionConflictError(
            f"{study_directory} contains results of another definition "
            f"({format_differences(conflicts)}). Nothing was changed. {advice}, or choose another "
            "directory with output=DIR."
        )


def _get_comparable_bindings(request: RunRequest) -> dict[str, Any]:
    """Return the bindings of `request`, except format 2's hashes of the plug-ins' syntax."""
    targets = list_targets(request.scenarios) if request.format_version == 2 else []
    modules = request.provenance.snapshot
    names = {f"the file {target}" for target in targets if target.rpartition(".")[0] in modules}
    return {name: value for name, value in request.bindings.items() if name not in names}


def _is_same_binding(stored: Any, new: Any) -> bool:
    """Compare two bindings. The sample judges an object that format 2 hashed differently."""
    if not (isinstance(stored, dict) and isinstance(new, dict) and stored.keys() == new.keys()):
        return compute_digest(stored) == compute_digest(new)
    is_new = [str(value.get("fingerprint")).startswith(NEW_HASH_PREFIX) for value in (stored, new)]
    return is_new == [False, True] or all(_is_same_binding(stored[key], new[key]) for key in new)


def load_request_log(study_directory: Path) -> RequestLog | None:
    """Return the request log of an output directory, or None if the study is new.

    Raise InputError if a study cannot be written to `study_directory`.
    """
    if study_directory.exists() and not study_directory.is_dir():
        raise InputError(f"The output {study_directory} is a file, not a directory.")
    if requests := read_requests(study_directory):
        return RequestLog(requests)
    if any(map(list_request_paths, study_directory.glob("*/"))):
        raise InputError(
            f"{study_directory} contains a sweep or other studies. Choose another output."
        )
    if (study_directory / CUBE_FILE).exists() and not any(study_directory.glob("parts/*")):
        raise InputError(
            f"{study_directory} contains a {CUBE_FILE} without its study's request and part files, "
            "so it cannot grow. Choose another output."
        )
    return None
