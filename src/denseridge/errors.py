"""Exceptions that the command line prints as one message, and helpers that format them."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_MAX_LISTED_CHOICES = 40
_SIMILARITY_CUTOFF = 0.75


class InputError(ValueError):
    """An invalid setting, file or argument. The message names the cause.

    Examples
    --------
    >>> import denseridge as dr
    >>> try:
    ...     dr.theory.shrinker("rigde", 1.0)
    ... except dr.InputError as error:
    ...     print(error)  # doctest: +ELLIPSIS
    Unknown shrinkage 'rigde'. Did you mean 'ridge'? ...
    """


class AllFitsFailedError(RuntimeError):
    """A run stopped because its first fits all failed. The message contains the traceback."""


def make_unknown_name_error(
    category: str, name: object, valid_names: Iterable[object]
) -> InputError:
    """Return an InputError for the unknown `name`, which suggests and lists `valid_names`."""
    choices = [str(choice) for choice in valid_names]
    # A section prefix that all choices share, such as "data.", would inflate their similarity and
    # lengthen the list.
    section = str(name)[: str(name).rfind(".") + 1]
    if not all(choice.startswith(section) for choice in choices):
        section = ""
    choices = [choice.removeprefix(section) for choice in choices]
    message = f"Unknown {category} '{name}'."
    if suggestions := _suggest_names(str(name).removeprefix(section), choices):
        alternatives = " or ".join(f"'{section}{suggestion}'" for suggestion in suggestions)
        message += f" Did you mean {alternatives}?"
    if choices:
        message += f" Available: {format_truncated_list(choices, _MAX_LISTED_CHOICES)}."
    return InputError(message)


def _suggest_names(name: str, choices: Sequence[str]) -> list[str]:
    """Return the choice that `name` misspells, or else up to three that it abbreviates."""
    folded_name = name.casefold()
    choice_by_folded_name = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(folded_name, choice_by_folded_name, n=1, cutoff=_SIMILARITY_CUTOFF)
    if not matches:
        # Short names never reach the cutoff, so comparing the sets of letters detects transposed
        # or doubled letters.
        word_pattern = rf"(?<![a-z]){re.escape(folded_name)}"
        matches = [
            candidate
            for candidate in choice_by_folded_name
            if set(candidate) == set(folded_name)
            or (len(folded_name) > 2 and re.search(word_pattern, candidate))
        ]
    return [choice_by_folded_name[candidate] for candidate in matches] if len(matches) <= 3 else []


def format_truncated_list(names: Sequence[str], max_count: int = 8) -> str:
    """Join the first `max_count` of `names`, followed by the number omitted."""
    suffix = f" and {len(names) - max_count} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + suffix
