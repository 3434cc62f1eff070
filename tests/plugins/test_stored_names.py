"""Stored names never change. A component that moves goes into `LOCATIONS`.

stored_names.txt lists the built-in components, and every public class and function under the name
that the fingerprint of a user's function records for it. Add lines to it, but never edit one.
"""

import re
from pathlib import Path

import public
import pytest
import yaml

from denseridge.core.hashing import compute_digest
from denseridge.plugins.builder import ComponentBuilder
from denseridge.plugins.fingerprint import Fingerprint
from denseridge.plugins.importer import Importer
from denseridge.plugins.stored_names import get_stored_name

STORED_NAMES = Path(__file__).with_name("stored_names.txt").read_text().split()
CONFIG_DIRECTORY = Path(__file__).parents[2] / "conf"


def test_import_path_is_defined_by_its_stored_name():
    builder = ComponentBuilder([], {})
    for name in STORED_NAMES:
        component = builder.resolve_target(name)
        path = f"{component.__module__}.{component.__qualname__}"
        expected = {
            "settings": {"_target_": name},
            "code": {name: getattr(component, "version", 1)},
        }
        assert builder.build_definition({"_target_": path}).to_json() == expected


@pytest.mark.parametrize("group", ["estimator", "dgp", "experiment"])
def test_configs_use_stored_names(group):
    text = "".join(path.read_text("utf-8") for path in (CONFIG_DIRECTORY / group).rglob("*.yaml"))
    names = set(re.findall(r"denseridge(?:\.\w+)+", text))
    assert names
    assert {
        get_stored_name(ComponentBuilder([], {}).resolve_target(name)) for name in names
    } == names
    assert names - set(STORED_NAMES) == set()


def test_every_measure_in_the_configs_is_listed():
    names = set()
    for path in CONFIG_DIRECTORY.rglob("*.yaml"):
        for measure in (yaml.safe_load(path.read_text("utf-8")) or {}).get("measures", []):
            name = measure if isinstance(measure, str) else measure["_target_"]
            names.add(name if "." in name else f"denseridge.measures.{name}")
    assert names
    assert names - set(STORED_NAMES) == set()


def test_every_public_class_and_function_is_listed():
    names = {get_stored_name(obj) for obj in public.load_public_objects().values()}
    assert names - set(STORED_NAMES) == set()


def test_fingerprints_record_the_listed_names():
    builder = ComponentBuilder([], {})
    actual, expected = {}, {}
    for name in STORED_NAMES:
        obj = builder.resolve_target(name)
        description = name if isinstance(obj, type) else [name, None]
        actual[name] = Fingerprint(obj, Importer([])).hash
        expected[name] = compute_digest([compute_digest(description), None])
    assert actual == expected
