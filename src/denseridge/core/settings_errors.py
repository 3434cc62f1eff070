"""Convert pydantic's validation errors to messages that name the setting."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, get_args

from denseridge.errors import InputError, make_unknown_name_error

if TYPE_CHECKING:
    from pydantic import ValidationError
    from pydantic_core import ErrorDetails

# The expected type, by the first word of pydantic's error type.
_TYPE_DESCRIPTIONS = {
    "bool": "true or false",
    "int": "an integer",
    "float": "a number",
    "finite": "a finite number",
    "string": "a string",
    "path": "a path",
    **dict.fromkeys(("list", "tuple", "set", "sequence"), "a list, such as [a,b]"),
    **dict.fromkeys(("dict", "mapping", "model"), "a mapping, such as {key: value}"),
}
_BOUND_TEMPLATES = {
    "gt": "greater than {}",
    "ge": "at least {}",
    "lt": "less than {}",
    "le": "at most {}",
}
# Pydantic inserts the names of union members between the keys of an error's location.
_UNION_MEMBER = re.compile(r"bool|int|float|str|none|callable|constrained-.*|.*\[.*", re.DOTALL)


def convert_validation_error(error: "ValidationError", path: str, model: Any) -> InputError:
    """Return an InputError for the settings that the pydantic model `model` rejected.

    `path` is the dotted key of the config section that contains the settings.
    """
    error_details = error.errors()
    # A misspelt key also causes a "missing" error for the intended key. Report the misspelling.
    primary_error = next(
        (detail for detail in error_details if detail["type"] == "extra_forbidden"),
        error_details[0],
    )
    key = _format_error_key(path, primary_error)
    if primary_error["type"] == "extra_forbidden":
        section = key.removesuffix(str(primary_error["loc"][-1]))
        return make_unknown_name_error(
            "setting",
            key,
            (section + name for name in _list_section_keys(model, primary_error["loc"][:-1])),
        )
    if primary_error["type"] == "missing":
        return InputError(f"{key} needs a value.")
    if primary_error["type"].endswith("too_short") and not primary_error["input"]:
        return InputError(f"{key} must not be empty.")
    # A union produces one error for each of its members.
    details = [detail for detail in error_details if _format_error_key(path, detail) == key]
    constraints = list(dict.fromkeys(map(_describe_constraint, details)))
    reason = primary_error["msg"].removeprefix("Value error, ").rstrip(".")
    if all(constraints):
        reason = f"it must be {' or '.join(constraints)}"
        expects_mapping = constraints[-1] == _TYPE_DESCRIPTIONS["dict"]
        if expects_mapping and (keys := _list_section_keys(model, primary_error["loc"])):
            reason = f"it is a section, with the keys {', '.join(keys)}"
    if primary_error["loc"]:
        key += f" = {primary_error['input']!r:.200}"
    return InputError(f"{key}: {reason}.".removeprefix(": "))


def _format_error_key(path: str, detail: "ErrorDetails") -> str:
    keys = [str(part) for part in detail["loc"] if not _UNION_MEMBER.fullmatch(str(part))]
    return ".".join(filter(None, [path, *keys]))


def _describe_constraint(detail: "ErrorDetails") -> str:
    """Return the violated constraint, or "" if pydantic's message should be used instead."""
    error_type, context = detail["type"], detail.get("ctx", {})
    if error_type == "literal_error":
        return str(context["expected"])
    for name, template in _BOUND_TEMPLATES.items():
        if name in context:
            return template.format(context[name])
    is_type_error = error_type.endswith(("_type", "_parsing", "_from_float", "_number"))
    return _TYPE_DESCRIPTIONS.get(error_type.partition("_")[0], "") if is_type_error else ""


def _list_section_keys(model: Any, location: Sequence[int | str]) -> list[str]:
    """Return the keys of the section of `model` at `location`, or [] if they are not fixed."""
    for part in location:
        if isinstance(part, str):
            field = getattr(model, "model_fields", {}).get(part)
            model = field and _find_section_model(field.annotation)
    return list(getattr(model, "model_fields", ()))


def _find_section_model(annotation: Any) -> Any:
    """Return the first pydantic model in a type such as `list[Model] | None`, or None."""
    if hasattr(annotation, "model_fields"):
        return annotation
    return next(filter(None, map(_find_section_model, get_args(annotation))), None)
