"""The definition of a source or an estimator: everything that determines its numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from denseridge.core.hashing import compute_digest
from denseridge.core.targets import is_in_memory_target, list_targets

# In an estimator's settings, the key of an optional list of templates that compute its outputs.
# Appending to that list extends a definition and does not conflict with it.
MEASURES_KEY = "measures"
# Starts the fingerprint of a scenario's object if format 2 hashed such an object differently.
NEW_HASH_PREFIX = "3:"


@dataclass(frozen=True)
class Definition:
    """Stored results are reused only for a definition with the same digest.

    Attributes
    ----------
    settings : dict or list
        The templates. Grid axes are placeholders, so the grid can grow.
    code : dict
        A version or hash for each component, library and file that the settings depend on.
    seed : int, optional
        The study's seed. Only a source has one.
    axes : list of str, optional
        The sorted names of the grid's axes. Only a source has them.
    digest_aliases : dict of str to str
        For a redacted definition: from the digest of its content to that of the original.
    revision : int
        How often the estimator's results were replaced although its settings and code were not,
        for example because an input file changed.
    members : dict
        A hash of each function and global that user code depends on. It only serves to name a
        change, and is not part of the digest.
    """

    settings: Any
    code: dict[str, Any]
    seed: int | None = None
    axes: list[str] | None = None
    digest_aliases: dict[str, str] = field(default_factory=dict, compare=False)
    revision: int = 0
    members: dict[str, str] = field(default_factory=dict, compare=False)

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        return cls(**content)

    def to_json(self) -> dict[str, Any]:
        annotations = {"digest_aliases": self.digest_aliases, "members": self.members}
        return self._get_content() | {key: value for key, value in annotations.items() if value}

    def _get_content(self) -> dict[str, Any]:
        content = {"settings": self.settings, "code": self.code}
        content |= {"revision": self.revision} if self.revision else {}
        return content if self.seed is None else content | {"seed": self.seed, "axes": self.axes}

    @cached_property
    def digest(self) -> str:
        content_digest = compute_digest(self._get_content())
        return self.digest_aliases.get(content_digest, content_digest)

    def substitute_content(self, settings: Any, code: dict[str, Any]) -> Self:
        """Return a redacted or restored copy, which has the same digest."""
        copy = replace(self, settings=settings, code=code, digest_aliases={})
        if copy.digest == self.digest:
            return copy
        return replace(copy, digest_aliases={copy.digest: self.digest})

    @property
    def plugin_names(self) -> list[str]:
        """The names in `code` that are not built in."""
        return [name for name in self.code if not name.startswith("denseridge.")]

    @property
    def user_targets(self) -> list[str]:
        """The targets in `settings` that are not built in."""
        return [name for name in list_targets(self.settings) if not name.startswith("denseridge.")]

    @property
    def in_memory_targets(self) -> list[str]:
        """The names in `code` of objects that were passed in Python."""
        return list(filter(is_in_memory_target, self.code))

    def has_same_settings(self, other: "Definition") -> bool:
        """Return whether the two definitions differ at most in `code` and `revision`."""
        return replace(self, code=other.code, revision=other.revision) == other
