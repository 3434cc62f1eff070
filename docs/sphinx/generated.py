"""Generate the reference from the docstrings, the commands' help and the configs."""

import contextlib
import inspect
import io
import os
import shutil
from functools import cached_property
from pathlib import Path
from unittest import mock

import public
import yaml

from denseridge import cli
from denseridge.files import BUILTIN_CONFIG_DIRECTORY


def write_pages(docs: Path) -> None:
    """Write a page for each public class and function."""
    directory = docs / "reference" / "generated"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    paths = public.get_import_paths()
    for name, obj in public.load_public_objects().items():
        directive = "class" if inspect.isclass(obj) else "function"
        # Users never construct the RETURNED classes, so their signatures are omitted.
        signature = "()" if name in public.RETURNED else ""
        lines = [name, "=" * len(name), "", f".. auto{directive}:: {paths[name]}{signature}"]
        for member, value in public.get_public_members(obj).items():
            directive = "property" if isinstance(value, property | cached_property) else "method"
            lines += ["", f"   .. auto{directive}:: {member}"]
        (directory / f"{name}.rst").write_text("\n".join(lines) + "\n", encoding="utf-8")


def build_reference_content(page: str) -> str:
    """Return the Markdown that follows a reference page's introduction."""
    builders = {
        "python": _build_python_sections,
        "commands": _build_command_sections,
        "settings": _build_settings_sections,
    }
    return "\n\n".join(builders[Path(page).name]()) if Path(page).parent.name == "reference" else ""


def _build_python_sections() -> list[str]:
    rows: dict[str, list[str]] = {topic: [] for topic in _TOPICS}
    # Functions first, since they are where users start.
    for name, obj in sorted(
        public.load_public_objects().items(), key=lambda item: inspect.isclass(item[1])
    ):
        summary = " ".join(inspect.getdoc(obj).split("\n\n")[0].split()).replace("|", r"\|")
        rows[_get_topic(obj)].append(f"| [`{name}`](generated/{name}.rst) | {summary} |")
    return [
        *(
            f"## {topic}\n\n| Name | Summary |\n|---|---|\n" + "\n".join(rows[topic])
            for topic in rows
        ),
        "```{toctree}\n:hidden:\n:glob:\n\ngenerated/*\n```",
    ]


# The module prefixes of each section. "Studies" is the default.
_TOPICS = {
    "Studies": (),
    "Results": ("analysis",),
    "Your own methods and processes": ("contracts", "core", "linalg.design"),
    "Forecasts": ("forecasting",),
    "Estimators": ("estimators", "linalg.folds"),
    "Data": ("data",),
    "Theory": ("theory", "linalg.shrinkage"),
}


def _get_topic(obj: object) -> str:
    module = obj.__module__.removeprefix("denseridge.")
    return next((topic for topic in _TOPICS if module.startswith(_TOPICS[topic])), "Studies")


def _build_command_sections() -> list[str]:
    sections = []
    for name in cli.COMMANDS:
        with (
            mock.patch.dict(os.environ, COLUMNS="92"),
            contextlib.redirect_stdout(io.StringIO()) as help_output,
            contextlib.suppress(SystemExit),
        ):
            cli.main([name, "--help"])
        sections.append(f"## denseridge {name}\n\n```text\n{help_output.getvalue()}```")
    return sections


def _build_settings_sections() -> list[str]:
    def format_config(path: Path, heading: str) -> str:
        return f"{heading}\n\n```yaml\n{path.read_text(encoding='utf-8').rstrip()}\n```"

    def format_override(path: Path) -> str:
        return f"{path.parent.relative_to(BUILTIN_CONFIG_DIRECTORY).as_posix()}={path.stem}"

    def list_configs(pattern: str) -> list[Path]:
        return sorted(BUILTIN_CONFIG_DIRECTORY.glob(pattern), key=lambda path: (path.parent, path))

    return [
        format_config(BUILTIN_CONFIG_DIRECTORY / "config.yaml", "## Every run"),
        "## Experiments",
        *(
            format_config(path, f"### {format_override(path)}")
            for path in list_configs("experiment/*.yaml")
        ),
        "## Processes",
        *(
            format_config(path, f"### {format_override(path)}") + _format_target_docstring(path)
            for path in list_configs("dgp/**/*.yaml")
        ),
        "## Estimators",
        *(format_config(path, f"### {path.stem}") for path in list_configs("estimator/*.yaml")),
    ]


def _format_target_docstring(config: Path) -> str:
    """Return a directive that shows the docstring of the class that `config` builds."""
    target = yaml.safe_load(config.read_bytes())["_target_"]
    return f"\n\n```{{eval-rst}}\n.. autoclass:: {target}()\n   :no-index:\n```"
