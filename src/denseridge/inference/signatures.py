"""Match the parameters of users' functions to grid axes and settings by name."""

import inspect
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from denseridge.errors import InputError, make_unknown_name_error

_Parameter = inspect.Parameter
_POSITIONAL_KINDS = _Parameter.POSITIONAL_ONLY, _Parameter.POSITIONAL_OR_KEYWORD


def get_parameters(function: Callable[..., Any]) -> list[_Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # some compiled functions have no signature: assume one parameter
        return [_Parameter("first", _Parameter.POSITIONAL_ONLY)]


def has_parameter(function: Callable[..., Any], name: str) -> bool:
    """Return whether `function` has a parameter `name` that `functools.partial` has not fixed."""
    is_declared = any(parameter.name == name for parameter in get_parameters(function))
    return is_declared and name not in get_fixed_names(function)


def get_fixed_names(function: Any) -> set[str]:
    """Return the names of the keyword arguments that `functools.partial` has bound."""
    if not isinstance(function, partial):
        return set()
    return {*function.keywords, *get_fixed_names(function.func)}


def get_defaults(function: Any) -> dict[str, Any]:
    """Return the default of each parameter after the first that has one."""
    return {p.name: p.default for p in get_parameters(function)[1:] if p.default is not p.empty}


def is_first_parameter_unbound(function: Callable[..., Any], bound_names: Collection[str]) -> bool:
    """Return whether the first parameter is positional, required and not in `bound_names`."""
    return any(
        parameter.kind in _POSITIONAL_KINDS
        and parameter.name not in bound_names
        and parameter.default is parameter.empty
        for parameter in get_parameters(function)[:1]
    )


def get_requested_axes(
    function: Any,
    name: str,
    axes: Collection[str],
    settings: Collection[str],
    supplied_names: Collection[str],
    *,
    takes_data: bool,
) -> list[str]:
    """Return the `axes` that `function` takes as parameters, except those that are fixed.

    A parameter is fixed if it is in `settings`, or if `functools.partial` has bound it.
    Raise InputError if `function` does not accept one of `settings`, or if a required parameter is
    in none of `axes`, `settings` and `supplied_names`. `name` identifies the function in the
    message. If `takes_data` is true, the first parameter receives the data.
    """
    if not callable(function):
        raise InputError(f"{name} must be a function, got {type(function).__name__}.")
    signature_parameters = get_parameters(function)
    if takes_data:
        if not signature_parameters or signature_parameters[0].kind in (
            _Parameter.KEYWORD_ONLY,
            _Parameter.VAR_KEYWORD,
        ):
            raise InputError(f"{name} must take the data as its first argument.")
        signature_parameters = signature_parameters[1:]
    named_parameters = [
        p
        for p in signature_parameters
        if p.kind not in (_Parameter.VAR_POSITIONAL, _Parameter.VAR_KEYWORD)
    ]
    names = [parameter.name for parameter in named_parameters]
    has_var_keyword = any(
        parameter.kind is _Parameter.VAR_KEYWORD for parameter in signature_parameters
    )
    for key in () if has_var_keyword else settings:
        if key not in names:
            raise make_unknown_name_error(f"setting of {name}", key, names)
    for parameter in named_parameters:
        has_value = any(parameter.name in source for source in (axes, settings, supplied_names))
        if parameter.default is parameter.empty and not has_value:
            raise InputError(
                f"{name} requires the parameter '{parameter.name}', which is not in the grid. "
                f"Available: {', '.join([*axes, *supplied_names]) or 'none'}. "
                "Add that axis, or give the parameter a default."
            )
    # The **kwargs of a method, such as those of numpy.mean, do not receive the axes.
    takes_all_axes = has_var_keyword and not takes_data
    fixed_names = {*settings, *get_fixed_names(function)}
    return [axis for axis in axes if (takes_all_axes or axis in names) and axis not in fixed_names]
