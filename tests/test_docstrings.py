"""Every public docstring describes its parameters, and every doctest passes."""

import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path

import public
import pytest

import denseridge as dr

PACKAGE = Path(dr.__file__).parent
DOCTEST_MODULES = sorted(
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in PACKAGE.rglob("*.py")
    if re.search(r"^ *>>> ", path.read_text(encoding="utf-8"), re.MULTILINE)
)


def get_documented_names(obj):
    """Return the names that have an entry in a NumPy-style section of the docstring."""
    entry_headers = re.findall(r"^([\w*, ]+?)(?: : .*)?\n    \S", inspect.getdoc(obj), re.MULTILINE)
    return {name.strip(" *") for header in entry_headers for name in header.split(",")}


def find_missing_docs(obj):
    """Return the undocumented parameters of `obj`, or ["a docstring"] if it has none."""
    if not inspect.getdoc(obj):
        return ["a docstring"]
    if not callable(obj) or (inspect.isclass(obj) and issubclass(obj, Exception)):
        return []
    parameters = inspect.signature(obj).parameters
    documented_names = {"self", "cls", *get_documented_names(obj)}
    # A **kwargs parameter may be documented through its individual keywords.
    if re.search(r"^Parameters$", inspect.getdoc(obj), re.MULTILINE):
        documented_names |= {p.name for p in parameters.values() if p.kind is p.VAR_KEYWORD}
    return [name for name in parameters if name not in documented_names]


def test_public_names_describe_their_parameters():
    missing_docs = {}
    for name, obj in public.load_public_objects().items():
        # Users never construct the RETURNED classes, so their constructors need no docs.
        missing_docs[name] = [] if name in public.RETURNED else find_missing_docs(obj)
        if ">>> " not in (obj.__doc__ or ""):
            missing_docs[name].append("an example")
        missing_docs |= {
            f"{name}.{key}": find_missing_docs(value)
            for key, value in public.get_public_members(obj).items()
        }
    lines = [f"{name} lacks {', '.join(items)}" for name, items in missing_docs.items() if items]
    assert not lines, "\n".join(lines)


def test_parameter_without_entry_is_reported():
    def function(first, second, third):
        """Uses third.

        Parameters
        ----------
        first, second : int
            As for third.
        """

    assert find_missing_docs(function) == ["third"]
    assert find_missing_docs(lambda: None) == ["a docstring"]


@pytest.mark.parametrize("module", DOCTEST_MODULES)
def test_doctests_pass(module, working_directory, single_worker_default):
    results = doctest.testmod(
        import_module(module), optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    )
    assert not results.failed
