"""Format the commands that are shown to users, with quoting for Hydra and for the shell."""

import os
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress

# The groups are an optional "key=", an optional quote, and a POSIX or Windows absolute path.
_ABSOLUTE_PATH_PATTERN = re.compile(r"([^=]*=)?('?)((?:/|[A-Za-z]:[\\/])[^']*)\2", re.S)


def format_override(key: str, value: object) -> str:
    """Return a Hydra override that sets `key` to the string `str(value)`."""
    return f"{key}={_quote_override_value(str(value))}"


def format_list_override(key: str, items: Iterable[str]) -> str:
    """Return a Hydra override that sets `key` to the list of strings `items`."""
    return f"{key}=[{','.join(map(_quote_override_value, items))}]"


def _quote_override_value(text: str) -> str:
    """Quote and escape `text`, unless Hydra already parses it as that literal string."""
    is_keyword = text.lower() in ("null", "true", "false", "inf", "nan")
    if re.fullmatch(r"[A-Za-z_/][\w/.-]*", text, re.ASCII) and not is_keyword:
        return text
    escaped = re.sub(r"(\\*)(\$\{)", r"\1\1\\\2", text)
    return "'" + re.sub(r"(\\*)('|$)", lambda m: m[1] * 2 + (m[2] and "\\'"), escaped) + "'"


def format_command_line(*arguments: object, windows: bool = os.name == "nt") -> str:
    """Join `arguments` into a shell command line.

    If `windows` is true, quoting uses double quotes, which both cmd and PowerShell accept.
    """
    tokens = list(map(str, arguments))
    if not windows:
        return shlex.join(tokens)
    return " ".join(
        token if re.fullmatch(r"[\w./\\:=+-]+", token) else '"' + token.replace('"', '""') + '"'
        for token in tokens
    )


def make_paths_relative(arguments: Iterable[str], working_directory: str) -> list[str]:
    """Return `arguments` with each absolute path made relative to `working_directory`."""

    def make_relative(argument: str) -> str:
        if match := _ABSOLUTE_PATH_PATTERN.fullmatch(argument):
            with suppress(ValueError):  # raised for a path on another Windows drive
                path = os.path.relpath(match[3], working_directory or os.curdir)
                return format_override(match[1][:-1], path) if match[1] else path
        return argument

    return list(map(make_relative, arguments))
