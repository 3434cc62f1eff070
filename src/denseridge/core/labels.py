"""The labels of vectors, and the metadata with which records store one output for each label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from denseridge.core.outputs import NOT_APPLICABLE, Output
from denseridge.errors import format_truncated_list

DEFAULT_PARAMETER_NAME = "estimate"


@dataclass(frozen=True)
class EntryOutput(Output):
    """Marks an output as the entry `label` of the labelled vector or estimate named `vector`.

    Entries are stored as scalars, so they are matched by name wherever records are combined. The
    cube stacks them into `variable`. If that is None, the output is the entry's index in its
    vector, which only orders the labels.
    """

    vector: str = ""
    variable: str | None = None
    label: str = ""


def is_label_index(attrs: Mapping[str, Any]) -> bool:
    """Return whether the output with the attributes `attrs` only orders a vector's labels."""
    return "label" in attrs and "variable" not in attrs


def get_labels(vector: Any) -> list[str] | None:
    """Return the labels of a Series or mapping, or None for anything else or a default index."""
    if not hasattr(vector, "items"):
        return None
    keys = list(vector.keys())
    is_default_index = hasattr(vector, "index") and keys == list(range(len(keys)))
    return None if is_default_index else list(map(str, keys))


def get_estimate_labels(vector: Any, truth: Any) -> list[str] | None:
    """Return the labels of `vector`, including a default index if `truth` has its label 0.

    An index of groups or levels equals the default index in some replications only.
    """
    labels = get_labels(vector)
    has_default_index = labels is None and hasattr(vector, "items")
    if has_default_index and (names := get_labels(truth)) and (vector.empty or "0" in names):
        return list(map(str, vector.index))
    return labels


def select_entries(
    vector: Any, labels: Sequence[str], description: str, *, allow_missing: bool = False
) -> list[Any]:
    """Return the entries of a Series or mapping at `labels`.

    If `allow_missing` is true, only one label must be present, and the others are NOT_APPLICABLE.
    """
    entries = {str(label): entry for label, entry in vector.items()}
    if len(entries) < len(vector):
        raise ValueError(
            f"{description} must have unique labels, "
            f"got {format_truncated_list(list(map(str, vector.keys())))}."
        )
    missing_labels = [label for label in labels if label not in entries]
    if missing_labels and not (allow_missing and len(missing_labels) < len(labels)):
        raise ValueError(
            f"{description} lacks the labels {format_truncated_list(missing_labels)}. "
            f"It has {format_truncated_list(list(entries))}."
        )
    return [entries.get(label, NOT_APPLICABLE) for label in labels]
