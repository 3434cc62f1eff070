import os
import shlex

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from denseridge.core.commands import (
    format_command_line,
    format_list_override,
    format_override,
    make_paths_relative,
)

STRINGS = ["data/a.csv", "", "a b", "a,b", "12", "null", "True", "it's", "C:\\a\\", "${key}", "τ"]


def parse_override_value(override):
    value = OverridesParser.create().parse_override(override).value()
    return OmegaConf.create({"key": value}).key


@pytest.mark.parametrize("text", STRINGS)
def test_override_round_trips_through_hydra(text):
    assert parse_override_value(format_override("key", text)) == text


def test_list_override_round_trips_through_hydra():
    assert list(parse_override_value(format_list_override("key", STRINGS))) == STRINGS


def test_posix_command_line_round_trips_through_shlex():
    assert shlex.split(format_command_line(*STRINGS, windows=False)) == STRINGS


def test_windows_command_line_uses_double_quotes():
    actual = format_command_line("run", "output=C:\\a", "n=[1,2]", 'a "b"', windows=True)
    assert actual == 'run output=C:\\a "n=[1,2]" "a ""b"""'


@pytest.mark.skipif(os.name != "posix", reason="POSIX")
def test_only_absolute_paths_are_made_relative():
    arguments = ["/study/conf", "file=/study/a.csv", "output='/study/a b'", "file=b/c.csv"]
    expected = ["conf", "file=a.csv", "output='a b'", "file=b/c.csv"]
    assert make_paths_relative(arguments, "/study") == expected
