"""Check that stored results of user code are still right before a request reuses them.

`runner.compatibility` has already compared the fingerprints. This module checks that the files
which the fits read are unchanged, and that a recomputed sample agrees. A label that fails either
check is stale. It is recomputed under a new revision of its definition, or raises a conflict.
"""

import logging
import os
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path

from denseridge.core.commands import format_list_override
from denseridge.core.hashing import compute_digest
from denseridge.core.observation import InputFile
from denseridge.errors import InputError
from denseridge.plugins.file_access import hash_input
from denseridge.runner.verification import SampleComparison, StoredSample
from denseridge.storage.definition_diff import format_differences
from denseridge.storage.input_files import read_input_files
from denseridge.storage.request import RunRequest
from denseridge.storage.request_log import DefinitionConflictError, RequestLog
from denseridge.workers.executor import Executor

logger = logging.getLogger(__name__)

_SAMPLE_CAUSES = (
    "Possible causes are an environment variable, a command-line argument, a database, or "
    "iteration over a set of strings, whose order differs between processes."
)


class StaleSourceError(DefinitionConflictError):
    """The stored fits of an older format do not confirm that its source is the requested one."""


def find_changed_files(
    study_directory: Path, request_log: RequestLog
) -> dict[str, dict[InputFile, str | None]]:
    """Return, by label, each input file whose content has changed, and its current digest."""
    directories = ["", request_log.latest_request.provenance.working_directory]

    @cache
    def hash_current_file(path: str) -> str | None:
        locations = (os.path.join(d, os.path.expanduser(path)) for d in directories)
        return next(filter(None, map(hash_input, locations)), None)

    def is_changed(file: InputFile) -> bool:
        stored, current = _identify_content(file, hash_current_file(file.path))
        return request_log.resolve_digest(stored) != request_log.resolve_digest(current)

    return {
        label: {file: hash_current_file(file.path) for file in sorted(files) if is_changed(file)}
        for label, files in read_input_files(study_directory, request_log).items()
    }


def _identify_content(file: InputFile, current_digest: str | None) -> tuple[str, str]:
    """Return the digests by which the log records the stored and current content as equivalent."""
    return compute_digest([file.path, file.digest]), compute_digest([file.path, current_digest])


@dataclass(frozen=True)
class ReuseCheck:
    """Checks the stored fits that one request would reuse."""

    study_directory: Path
    request_log: RequestLog
    open_executor: Callable[[], AbstractContextManager[Executor]]
    accepted_names: Iterable[str]  # the value of `accept`
    accepted_labels: Iterable[str]  # the stored labels that it refers to
    recompute_on_change: bool

    def check_request(self, request: RunRequest) -> RunRequest:
        """Return `request` with its stale labels redefined, or raise DefinitionConflictError."""
        candidate_labels = {*request.user_code_labels, *self.accepted_labels}
        if not candidate_labels:
            return request
        request_log = self.request_log.with_request(request)
        changed_files = find_changed_files(self.study_directory, request_log)
        reasons: dict[str, str] = {}
        accepted_labels = set(self.accepted_labels)
        for label, files in changed_files.items():
            is_accepted = label in accepted_labels or {f.path for f in files} <= {
                *self.accepted_names
            }
            if files and label in request.estimators and is_accepted:
                request = _accept_files(request, files)
                accepted_labels.add(label)
            elif files and label in request.estimators:
                reasons[label] = _describe_changed_files(files)
        self._require_all_dependents(request, changed_files)
        labels = [label for label in request.estimators if label in candidate_labels - {*reasons}]
        comparison = self._compare_sample(request, request_log, labels, accepted_labels)
        mismatches = comparison.mismatches
        for label, mismatch in comparison.platform_mismatches.items():
            if label in accepted_labels or (self.recompute_on_change and request.shard.count == 1):
                mismatches.setdefault(label, mismatch)
            elif label not in mismatches:
                note = (
                    f"Stored fits of {label} are from another processor or library version, and "
                    f"are not reproduced on this one ({mismatch})."
                )
                logger.warning(
                    '%s Add "%s" to recompute them.', note, format_list_override("refresh", [label])
                )
                request = replace(
                    request, display=replace(request.display, notes=[*request.display.notes, note])
                )
        if rejections := [f"{k}: {v}" for k, v in mismatches.items() if k in accepted_labels]:
            raise InputError(
                f"The change is not harmless ({format_differences(rejections)}). The study is "
                "unchanged. Revert the change, or recompute with refresh= or another output."
            )
        result = (
            f"A sample of {comparison.counts.total()} stored fits was computed again, and agreed."
        )
        notes = [f"{note} {result}" for note in request.changes.acceptance_notes]
        request = request.replace_changes(acceptance_notes=notes)
        reasons |= {label: f"in a recomputed sample, {text}" for label, text in mismatches.items()}
        return self._redefine_labels(request, reasons, _SAMPLE_CAUSES + " " if mismatches else "")

    def _compare_sample(
        self,
        request: RunRequest,
        request_log: RequestLog,
        labels: list[str],
        accepted_labels: set[str],
    ) -> SampleComparison:
        if not labels:
            return SampleComparison()
        sample = StoredSample(self.study_directory, request_log, request, labels)
        with self.open_executor() as executor:
            comparison = sample.compare_fits(executor)
        for label in sorted(
            accepted_labels.intersection(sample.stored_labels) - {*comparison.counts}
        ):
            raise InputError(
                f"No stored fit of {label} is in this command's grid and can be recomputed, so "
                "there is nothing to compare with."
            )
        for label, phrases in comparison.nondeterministic_outputs.items():
            logger.warning(
                "In %s, %s whenever a fit is recomputed. The stored values are kept.",
                label,
                " and ".join(phrases),
            )
        return comparison

    def _require_all_dependents(
        self, request: RunRequest, changed_files: dict[str, dict[InputFile, str | None]]
    ) -> None:
        """Raise a conflict if the source's files changed and stored labels would keep old data."""
        omitted_files = {
            label: source_files
            for label, files in changed_files.items()
            if label not in request.estimators
            and (source_files := [f for f in files if f.is_source])
        }
        if omitted_files and not (self.recompute_on_change or self.accepted_labels):
            raise DefinitionConflictError(
                f"{self.study_directory} contains results of other data "
                f"({_describe_changed_files(chain(*omitted_files.values()))}). "
                "Nothing was changed. "
                f"Include {', '.join(omitted_files)} in this command and in refresh, or choose "
                "another directory with output=DIR."
            )

    def _redefine_labels(
        self, request: RunRequest, reasons: dict[str, str], causes: str
    ) -> RunRequest:
        if not reasons:
            return request
        changes = request.changes
        summary = format_differences([f"{label}: {reason}" for label, reason in reasons.items()])
        problem = f"{self.study_directory} contains stale results ({summary}). {causes}"
        if (
            request.source.user_targets
            and request.source.digest in changes.equivalent_digests.values()
            and causes
            and not self.accepted_labels
        ):
            raise StaleSourceError(
                f"{problem}Nothing was changed. Choose another directory with output=DIR."
            )
        if unrefreshed_labels := [
            label for label in reasons if label not in changes.refreshed_labels
        ]:
            if not self.recompute_on_change:
                refresh = format_list_override(
                    "refresh", [*changes.refreshed_labels, *unrefreshed_labels]
                )
                accept = format_list_override("accept", unrefreshed_labels)
                advice = "" if causes else f', or "{accept}" if that changes no number'
                raise DefinitionConflictError(
                    f'{problem}Nothing was changed. Add "{refresh}" to recompute these '
                    f"alone{advice}, or choose another directory with output=DIR."
                )
            logger.info("%sThey are recomputed.", problem)
        return request.revise_estimators(reasons)


def _describe_changed_files(files: Iterable[InputFile]) -> str:
    paths = dict.fromkeys(file.path for file in files)
    return format_differences([f"{path} has changed" for path in paths])


def _accept_files(request: RunRequest, files: dict[InputFile, str | None]) -> RunRequest:
    changes = request.changes
    digests = dict(_identify_content(file, digest) for file, digest in files.items())
    note = f"A change was accepted as harmless: {_describe_changed_files(files)}."
    return request.replace_changes(
        equivalent_digests=changes.equivalent_digests | digests,
        acceptance_notes=list(dict.fromkeys([*changes.acceptance_notes, note])),
    )
