"""Describe how two definitions differ."""

from collections.abc import Iterator
from typing import Any

from denseridge.core.definition import Definition
from denseridge.core.hashing import compute_digest
from denseridge.core.targets import TARGET_KEY, get_display_name, is_template
from denseridge.errors import format_truncated_list

_MAX_VALUE_LENGTH = 40


def find_changed_code(stored: Definition, new: Definition) -> list[str]:
    """Return the names whose hash differs, or else those that were added, or else removed.

    An added or removed dependency is usually a consequence of a changed one.
    """
    changed_names = [
        name for name, value in stored.code.items() if new.code.get(name, value) != value
    ]
    changed_names[:0] = [
        name for name, value in stored.members.items() if new.members.get(name, value) != value
    ]
    return (
        changed_names
        or sorted(new.code.keys() - stored.code.keys())
        or sorted(stored.code.keys() - new.code.keys())
    )


def diff_definitions(stored: Definition, new: Definition) -> list[str]:
    """Return a phrase for each difference.

    Code is named only if the settings are equal, because other settings imply other code.
    """
    setting_changes = [
        *diff_settings(stored.settings, new.settings),
        *diff_settings(stored.seed, new.seed, "seed"),
        *diff_settings(stored.axes, new.axes, "axes"),
    ]
    if setting_changes:
        return setting_changes
    names = list(dict.fromkeys(map(get_display_name, find_changed_code(stored, new))))
    if not names and stored.revision != new.revision:
        return ["the results were recomputed for other inputs"]
    return [f"the code of {format_truncated_list(names, 4)} differs"] if names else []


def format_differences(messages: list[str]) -> str:
    return "; ".join(messages[:3]) + (
        f"; and {len(messages) - 3} more" if len(messages) > 3 else ""
    )


def diff_settings(stored: Any, new: Any, path: str = "") -> Iterator[str]:
    """Yield a phrase for each difference between two JSON values at the dotted key `path`."""
    if compute_digest(stored) == compute_digest(new):
        return
    are_mappings = isinstance(stored, dict) and isinstance(new, dict)
    if are_mappings and stored.get(TARGET_KEY) == new.get(TARGET_KEY):
        for key in dict.fromkeys([*stored, *new]):
            child_path = f"{path}.{key}".lstrip(".")
            yield from diff_settings(stored.get(key, "unset"), new.get(key, "unset"), child_path)
        return
    old_text, new_text = _format_setting(stored), _format_setting(new)
    if path.endswith("sha256"):
        yield "the content of the data file differs"
    elif old_text != new_text and len(old_text + new_text) < 2 * _MAX_VALUE_LENGTH:
        yield f"{path} was {old_text}, is now {new_text}"
    else:
        yield f"{path} differs"


def _format_setting(value: Any) -> str:
    """Format a setting, with each template as the name of its target."""
    if is_template(value):
        target = value[TARGET_KEY]
        is_builtin = target.startswith("denseridge.")
        return target.rpartition(".")[2] if is_builtin else get_display_name(target)
    return f"[{', '.join(map(_format_setting, value))}]" if isinstance(value, list) else str(value)
