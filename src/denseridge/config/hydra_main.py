"""Delegate to Hydra's command line, for its launchers and for `--cfg` and `--info`."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import hydra

from denseridge.config.compose import ConfigSearchPath, translate_config_errors
from denseridge.files import BUILTIN_CONFIG_DIRECTORY


def run_hydra(
    task: Callable[[Any], None], arguments: list[str], search_path: ConfigSearchPath
) -> None:
    """Run `task` through `hydra.main`. A failure raises an exception instead of exiting."""
    with _patch_command_line([*arguments, *search_path.hydra_overrides]), translate_config_errors():
        hydra.main(str(BUILTIN_CONFIG_DIRECTORY), "config", version_base="1.3")(task)()


@contextmanager
def _patch_command_line(arguments: list[str]) -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(patch.object(sys, "argv", ["denseridge run", *arguments]))
        stack.enter_context(patch.dict(os.environ, HYDRA_FULL_ERROR="1"))
        # From Python 3.14, argparse validates help texts, and one of Hydra's is not a str.
        if sys.version_info >= (3, 14):
            stack.enter_context(patch.object(argparse.ArgumentParser, "_check_help", create=True))
        yield
