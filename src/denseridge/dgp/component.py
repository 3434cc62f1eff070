"""The base class of process components, which are immutable and validated on construction."""

from functools import cache
from typing import ClassVar

from pydantic import BaseModel, ConfigDict

# The attributes that a subclass can override without changing any draw.
_DRAW_INDEPENDENT_NAMES = frozenset(
    {*dir(BaseModel), "check", "notes", "response_fields", "shape", "version"}
)


class Component(BaseModel):
    """A component of a data-generating process.

    The names of fields and of cached properties enter the fingerprint of any user's object that
    references an instance. Renaming one invalidates that user's stored results.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    # Part of a stored study's definition. Increment it whenever the class's draws change.
    version: ClassVar[int] = 1
    # Whether the class's draws have the distribution from which a process derives `Sample.law`.
    has_exact_law: ClassVar[bool] = False


@cache
def declares_exact_law(*classes: type) -> bool:
    """Return whether each of `classes` declares `has_exact_law`.

    A declaration describes the methods of the class that makes it, so a subclass that overrides
    one of them does not inherit it.
    """
    for cls in classes:
        index = next(i for i, base in enumerate(cls.__mro__) if "has_exact_law" in vars(base))
        declaring_class = cls.__mro__[index]
        overridden_names = (
            name
            for subclass in cls.__mro__[:index]
            for name in vars(subclass).keys() - _DRAW_INDEPENDENT_NAMES
            if not name.startswith("__")
            and hasattr(getattr(declaring_class, name, None), "__get__")
        )
        if not vars(declaring_class)["has_exact_law"] or any(overridden_names):
            return False
    return True
