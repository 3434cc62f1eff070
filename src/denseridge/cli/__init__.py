"""The `denseridge` command.

`run` is a Hydra app. Every other command is a module with `add_arguments(parser)` and
`main(args) -> exit code`, imported only when it is called.
"""

import argparse
import gc
import io
import os
import sys
from importlib import import_module

from denseridge import __version__
from denseridge.errors import AllFitsFailedError, InputError, make_unknown_name_error

COMMANDS = {
    "new": "create a small example study",
    "run": "run or resume a study: denseridge run experiment=table1 replications=500",
    "status": "show a study's missing fits and the command that computes them",
    "collect": "merge shards, copies from several machines or a sweep into one cube",
    "replay": "recompute one replication or date in this process",
    "table": "print a study's table",
    "report": "write a study's self-contained HTML report",
    "archive": "pack a study with its sources, versions and a script that rebuilds it",
    "verify": "recompute a sample of a study's or archive's fits, and compare",
    "forecast": "forecast series of a monthly or quarterly panel",
    "diagnose": "test whether a series' signal beyond the factors is dense or sparse",
    "fetch": "download a FRED-MD vintage",
    "calibrate": "fit the simulation's factor model to a panel",
}
EXIT_INTERRUPTED = 130


def run_console() -> int:
    # Imports allocate millions of long-lived objects. Scanning them for garbage, during the imports
    # and at exit, would take a fifth of a short command's time.
    gc.set_threshold(200_000)
    try:
        return main(sys.argv[1:])
    finally:
        gc.freeze()


def main(argv: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Tables contain Greek letters, which Windows cannot encode in redirected output by default.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
    parser = argparse.ArgumentParser(
        prog="denseridge",
        description="Monte Carlo studies and backtests for high-dimensional forecasting.",
        epilog="commands:\n"
        + "\n".join(f"  {name:<11}{help_text}" for name, help_text in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"denseridge {__version__}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND")
    if not argv:
        parser.print_help(sys.stderr)
        return 2
    if argv[0] not in COMMANDS and not argv[0].startswith("-"):
        hint = f"Settings follow a command, as in: denseridge run {' '.join(argv)}"
        parser.error(
            hint if "=" in argv[0] else str(make_unknown_name_error("command", argv[0], COMMANDS))
        )
    name = parser.parse_args(argv[:1]).command
    try:
        return _dispatch_command(name, argv[1:])
    except BrokenPipeError:  # for example, when stdout is piped to `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, AllFitsFailedError, OSError) as error:
        print(f"denseridge {name}: {_format_error(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        resume_hint = (
            " Finished work is stored, and the same command resumes." if name == "run" else ""
        )
        print(f"\nInterrupted.{resume_hint}", file=sys.stderr)
        return EXIT_INTERRUPTED


def _format_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    return str(error)


def _dispatch_command(command_name: str, arguments: list[str]) -> int:
    module = import_module(f"denseridge.cli.{command_name}")
    if command_name == "run":
        return module.main(arguments)
    parser = argparse.ArgumentParser(
        prog=f"denseridge {command_name}", description=COMMANDS[command_name]
    )
    module.add_arguments(parser)
    return module.main(parser.parse_args(arguments))
