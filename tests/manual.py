"""Extract and run the examples on the manual's pages."""

import os
import re
import shlex
from pathlib import Path

from studies import run_cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIALS = [page for page in PAGES if page.parent.name == "tutorials"]
FENCED_BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def get_fenced_blocks(page):
    """Return (language, file name, text) for each fenced block."""
    return FENCED_BLOCK.findall(page.read_text(encoding="utf-8"))


def get_examples(page):
    """Return the blocks that are files, Python code or denseridge commands."""
    return [
        (language, name, text)
        for language, name, text in get_fenced_blocks(page)
        if name or language == "python" or (language == "sh" and text.startswith("denseridge"))
    ]


def run_examples(page, resize_overrides=list):
    """Run the examples in order, applying `resize_overrides` to each `denseridge run`."""
    namespace = {"__name__": "__main__"}
    for language, name, text in get_examples(page):
        if name:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        else:
            for line in text.replace("\\\n", " ").splitlines():
                program, command, *arguments = shlex.split(line, comments=True)
                if program == "cd":
                    os.chdir(command)
                    continue
                if command == "run":
                    arguments = resize_overrides(arguments)
                assert run_cli(command, *arguments) == 0, line
