"""The environment variables that a study reads, and the redaction of their values.

A run computes with the values. Whatever it stores or exports has the placeholder `${oc.env:NAME}`
instead, and a digest by which a later run recognizes the same value.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self
from urllib.parse import quote, quote_plus

from denseridge.core.hashing import compute_digest
from denseridge.core.targets import TARGET_KEY, iter_leaves

PLACEHOLDER_PATTERN = re.compile(r"\$\{oc\.env:([^${}]+)\}")
CREDENTIAL_NAME_PATTERN = re.compile(r"token|secret|passw|credential|keys?(?![a-z])", re.IGNORECASE)
_URL_PASSWORD_PATTERN = re.compile(r"://[^/:@\s]*:[^/\s]+@")
# In free text, a shorter value is indistinguishable from a coincidence.
_MIN_WORD_LENGTH = 4
# A value of this length is redacted even inside a longer word, or if it is truncated.
_MIN_SUBSTRING_LENGTH = 8


@dataclass(frozen=True)
class EnvironmentVariable:
    """A variable that settings read."""

    digest: str  # of the value with which the study ran
    keys: frozenset[str]  # the nearest enclosing key of each of those settings
    value: str | None = field(default=None, compare=False, repr=False)  # None if unavailable


@dataclass(frozen=True)
class Environment:
    """The variables that a run's settings read, by name.

    Examples
    --------
    >>> environment = Environment().add_variable("HOST", "example.org", ["url"])
    >>> environment.redact_settings({"url": "https://example.org/a"})
    {'url': 'https://${oc.env:HOST}/a'}
    """

    variables: Mapping[str, EnvironmentVariable] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.variables)

    def add_variable(self, name: str, value: str, keys: Iterable[str]) -> Self:
        """Return a copy which records that the settings `keys` read `value` from `name`."""
        variable = EnvironmentVariable(compute_digest([name, value]), frozenset(keys), value)
        return self.merge_variables([type(self)({name: variable})])

    def add_credentials(self, settings: Any) -> Self:
        """Return a copy with the credentials that a script or a shell copied into `settings`."""
        environment = self
        for name, value in _get_credentials().items():
            leaves = (leaf for leaf in iter_leaves(settings) if leaf[0] != TARGET_KEY)
            if keys := [key for key, leaf in leaves if isinstance(leaf, str) and value in leaf]:
                environment = environment.add_variable(name, value, keys)
        return environment

    def merge_variables(self, others: Iterable["Environment"]) -> Self:
        """Return the union with `others`. An available value takes precedence."""
        variables = dict(self.variables)
        for name, variable in (item for other in others for item in other.variables.items()):
            previous = variables.get(name, variable)
            variables[name] = replace(
                previous if variable.value is None else variable, keys=previous.keys | variable.keys
            )
        return type(self)(variables)

    def select_variables(self, key: str) -> Self:
        """Return a copy with only the variables that a setting named `key` reads."""
        return type(self)({n: v for n, v in self.variables.items() if key in v.keys})

    def list_unavailable_names(self) -> list[str]:
        """Return the variables that are unset in this process, or have another value."""
        return [name for name, variable in self.variables.items() if variable.value is None]

    def load_current_values(self) -> Self:
        """Return a copy with the values of this process, even if they differ from the stored."""
        return type(self)(
            {name: replace(v, value=os.environ.get(name)) for name, v in self.variables.items()}
        )

    def to_json(self) -> dict[str, Any]:
        """Return the stored form, which omits the values."""
        return {
            name: {"digest": variable.digest, "keys": sorted(variable.keys)}
            for name, variable in sorted(self.variables.items())
        }

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        """Invert `to_json`. A value is available if this process has the one that was stored."""
        variables = {}
        for name, stored in content.items():
            value = os.environ.get(name)
            is_same = compute_digest([name, value]) == stored["digest"]
            variables[name] = EnvironmentVariable(
                stored["digest"], frozenset(stored["keys"]), value if is_same else None
            )
        return cls(variables)

    def redact_settings(self, settings: Any, key: str = "") -> Any:
        """Return `settings`, whose key is `key`, with placeholders in those that read variables."""

        def redact_value(node: Any, values: dict[str, str]) -> Any:
            if isinstance(node, str):
                names_by_pattern = {re.escape(value): name for name, value in values.items()}
                if (text := _substitute_placeholders(node, names_by_pattern)) != node:
                    return text
            for name, value in values.items():
                if _decode_value(value) == json.dumps(node):
                    return _format_decoded_placeholder(name)
            return node

        return self._map_settings(settings, key, redact_value)

    def restore_settings(self, settings: Any, key: str = "") -> Any:
        """Invert `redact_settings` for the available values."""

        def restore_value(node: Any, values: dict[str, str]) -> Any:
            for name, value in values.items():
                if node == _format_decoded_placeholder(name):
                    return json.loads(_decode_value(value))
            return self.restore_text(node) if isinstance(node, str) else node

        return self._map_settings(settings, key, restore_value)

    def redact_text(self, text: str) -> str:
        """Return free text, such as a path or a command's argument, with placeholders."""
        return _redact_words(text, self._get_values())

    def restore_text(self, text: str) -> str:
        """Invert `redact_text` for the available values."""
        values = self._get_values()
        return PLACEHOLDER_PATTERN.sub(lambda match: values.get(match[1], match[0]), text)

    def redact_messages(self, messages: list[str]) -> list[str]:
        """Irreversibly redact the values and all credentials, even if escaped or truncated."""
        if not messages:
            return messages
        values = _get_credentials() | self._get_values()
        for escape in (str, lambda value: repr(value)[1:-1], quote, quote_plus):
            escaped_values = {name: escape(value) for name, value in values.items()}
            messages = [_redact_words(message, escaped_values) for message in messages]
        return [_redact_truncated_value(message, values) for message in messages]

    def _get_values(self) -> dict[str, str]:
        return {name: v.value for name, v in self.variables.items() if v.value}

    def _map_settings(
        self, node: Any, key: str, transform: Callable[[Any, dict[str, str]], Any]
    ) -> Any:
        """Apply `transform` to each node whose key reads variables, with their values."""
        if not self:
            return node
        values = self.select_variables(key)._get_values()
        if values and (transformed := transform(node, values)) != node:
            return transformed
        if isinstance(node, dict):
            return {k: self._map_settings(value, k, transform) for k, value in node.items()}
        if isinstance(node, list):
            return [self._map_settings(item, key, transform) for item in node]
        return node


def _get_credentials() -> dict[str, str]:
    """Return this process's variables that have a name like `API_KEY`, or a password in a URL."""
    return {
        name: value
        for name, value in os.environ.items()
        if (CREDENTIAL_NAME_PATTERN.search(name) or _URL_PASSWORD_PATTERN.search(value))
        and len(value) >= _MIN_SUBSTRING_LENGTH
    }


def _format_placeholder(name: str) -> str:
    return "${oc.env:" + name + "}"


def _format_decoded_placeholder(name: str) -> str:
    return "${oc.decode:" + _format_placeholder(name) + "}"


def _decode_value(value: str) -> str:
    """Return the number or container that `value` spells, as JSON, so that 1 and 1.0 differ."""
    import yaml

    parsers: list[Callable[[str], Any]] = [int, float, yaml.safe_load]
    for parse_value in parsers:
        with suppress(ValueError, TypeError, yaml.YAMLError):
            return json.dumps(parse_value(value))
    return json.dumps(value)


def _redact_words(text: str, values: Mapping[str, str]) -> str:
    names_by_pattern = {
        re.escape(value)
        if len(value) >= _MIN_SUBSTRING_LENGTH
        else rf"(?<![^\W_]){re.escape(value)}(?![^\W_])": name
        for name, value in values.items()
        if len(value) >= _MIN_WORD_LENGTH
    }
    return _substitute_placeholders(text, names_by_pattern)


def _substitute_placeholders(text: str, names_by_pattern: Mapping[str, str]) -> str:
    """Replace each pattern by its variable's placeholder. Existing placeholders are skipped."""
    patterns = sorted(names_by_pattern, key=len, reverse=True)
    skipped_pattern = r"\$\{(?:grid\.\w+\}|oc\.env:[^${}]+\}|oc\.decode:|calc:)"
    return re.sub(
        "|".join([skipped_pattern, *(f"({pattern})" for pattern in patterns)]),
        lambda match: (
            _format_placeholder(names_by_pattern[patterns[match.lastindex - 1]])
            if match.lastindex
            else match[0]
        ),
        text,
    )


def _redact_truncated_value(message: str, values: Mapping[str, str]) -> str:
    """Redact the beginning of a value at the end of `message`."""
    for name, value in values.items():
        start = message.rfind(value[:_MIN_SUBSTRING_LENGTH])
        if len(value) > _MIN_SUBSTRING_LENGTH and start >= 0 and value.startswith(message[start:]):
            return message[:start] + _format_placeholder(name)
    return message
