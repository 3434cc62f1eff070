"""Select the source code that an archive contains."""

import ast
import io
import json
import os
import re
import tokenize
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.util import decode_source, resolve_name
from pathlib import Path, PurePosixPath

from denseridge.archiving.manifest import is_safe_relative_path
from denseridge.core.environment import CREDENTIAL_NAME_PATTERN
from denseridge.errors import InputError
from denseridge.plugins.data_files import DATASET_SUFFIXES
from denseridge.plugins.definitions import NOTEBOOK_CELL_DIRECTORY
from denseridge.plugins.snapshot import SourceFile
from denseridge.storage.request import RunRequest

# Formats of data. Those of configs, which may contain credentials, are deliberately absent.
_DATA_SUFFIXES = {*DATASET_SUFFIXES, ".txt", ".dat", ".gz", ".pkl"}


def get_stored_sources(request: RunRequest) -> dict[str, str]:
    """Return the text of the plug-ins, scripts and notebook cells of `request`, by path."""
    files = request.provenance.snapshot.values()
    return {file["path"]: file["text"] for file in files} | request.provenance.in_memory_sources


def replace_sources(request: RunRequest, sources: Mapping[str, str]) -> RunRequest:
    """Return `request` with the texts in `sources`, and without its other source files."""
    provenance = request.provenance
    return request.replace_provenance(
        snapshot={
            module: file | {"text": sources[file["path"]]}
            for module, file in provenance.snapshot.items()
            if file["path"] in sources
        },
        in_memory_sources={
            path: sources[path] for path in provenance.in_memory_sources if path in sources
        },
    )


def write_source_file(directory: Path, path: str, text: str) -> None:
    """Write `text` to the relative `path` in `directory`."""
    if not is_safe_relative_path(path):
        raise InputError(f"The stored source path {path} is outside its directory.")
    (directory / path).parent.mkdir(parents=True, exist_ok=True)
    (directory / path).write_bytes(SourceFile(path, text).to_bytes())


def read_current_source(path: str, directories: Sequence[Path]) -> str | None:
    """Return the text of the file `path` in the first of `directories` that has it, or None."""
    for directory in directories:
        with suppress(OSError, SyntaxError, ValueError):
            return decode_source((directory / path).read_bytes())
    return None


def prune_sources(request: RunRequest, current_sources: Mapping[str, str]) -> dict[str, str]:
    """Return the sources of `request` without the removed text that cannot affect its results.

    Text is removed if `current_sources` lacks it. It cannot affect the results if it is a comment,
    a docstring, or a top-level definition that neither other code nor a setting refers to.
    """
    if not request.plugin_names and not request.file_hashes:
        return {}
    settings = [definition.settings for definition in request.definitions]
    settings_text = json.dumps([settings, request.grid, request.scenarios], ensure_ascii=False)
    sources = {
        path: _prune_comments(text, current_sources[path])
        for path, text in get_stored_sources(request).items()
    }
    while True:
        all_text = "\n".join([settings_text, *sources.values()])
        pruned_sources = {
            path: _prune_statements(text, current_sources[path], all_text)
            for path, text in sources.items()
        }
        if pruned_sources == sources:
            return sources
        sources = pruned_sources


def has_removed_lines(text: str, current_text: str) -> bool:
    """Return whether `text` has a line that is not part of `current_text`."""
    return any(line.strip() not in current_text for line in text.split("\n"))


def _prune_comments(text: str, current_text: str) -> str:
    lines = text.split("\n")
    with suppress(SyntaxError, tokenize.TokenError):
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            if token.type == tokenize.COMMENT and token.string not in current_text:
                line_number, column = token.start
                lines[line_number - 1] = lines[line_number - 1][:column].rstrip()
    return "\n".join(lines)


def _prune_statements(text: str, current_text: str, all_text: str) -> str:
    if text == current_text:
        return text
    tree, lines = _parse_source(text), text.split("\n")
    docstrings = [
        node.body[0]
        for node in ast.walk(tree)
        if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef)
        and ast.get_docstring(node) is not None
    ]
    for node in [*docstrings, *tree.body]:
        segment = ast.get_source_segment(text, node) or ""
        indices = slice(node.lineno - 1, node.end_lineno)
        indent, separator, rest = "\n".join(lines[indices]).partition(segment)
        if (
            segment in current_text
            or not separator
            or indent.strip()
            or rest.strip()[:1] not in "#"
        ):
            continue
        if node in docstrings or _is_unused_definition(node, segment, all_text):
            # Blank lines preserve the line numbers. An indented block must not become empty.
            lines[indices] = [indent + "pass" if indent else "", *[""] * segment.count("\n")]
    return "\n".join(lines)


def _is_unused_definition(node: ast.stmt, segment: str, all_text: str) -> bool:
    match node:
        case (
            ast.FunctionDef(name=name, decorator_list=[])
            | ast.ClassDef(name=name, decorator_list=[])
        ):
            pass
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            if any(isinstance(child, ast.Call) for child in ast.walk(node)):
                return False
        case _:
            return False
    pattern = re.compile(rf"\b{name}\b")
    return len(pattern.findall(all_text)) == len(pattern.findall(segment))


def list_scripts(request: RunRequest) -> list[str]:
    """Return the source files of the in-memory objects that no other file imports."""
    sources = request.provenance.in_memory_sources
    imported_stems = {
        part
        for path, text in sources.items()
        for name in iter_imported_names(text, PurePosixPath(path).parent.name)
        for part in name.split(".")
        if part != PurePosixPath(path).stem
    }
    if any(path.startswith(NOTEBOOK_CELL_DIRECTORY) for path in sources) or not any(
        "denseridge" in text for text in sources.values()
    ):
        return []
    return [
        path for path in sources if PurePosixPath(path).stem not in {*imported_stems, "__init__"}
    ]


def find_script_modules(script: str, text: str) -> dict[str, str]:
    """Return the modules beside `script` that its `text` imports, directly or not, by path."""
    directory = Path(script).parent
    modules: dict[str, str] = {}
    pending_names = list(iter_imported_names(text, ""))
    while pending_names:
        parent_name, _, _ = (name := pending_names.pop()).rpartition(".")
        pending_names += [parent_name] if parent_name else []
        base_path = directory.joinpath(*name.split(".")).as_posix()
        for path, package in [(f"{base_path}.py", parent_name), (f"{base_path}/__init__.py", name)]:
            if path in modules or CREDENTIAL_NAME_PATTERN.search(name):
                continue
            if (module_text := read_current_source(path, [Path()])) is not None:
                modules[path] = module_text
                pending_names += iter_imported_names(module_text, package)
    return modules


def find_script_data(text: str) -> list[str]:
    """Return the existing data files that string literals in a script's `text` name."""
    return [
        node.value
        for node in ast.walk(_parse_source(text))
        if isinstance(node, ast.Constant)
        and isinstance(node.value, str)
        and PurePosixPath(node.value).suffix.lower() in _DATA_SUFFIXES
        and not CREDENTIAL_NAME_PATTERN.search(node.value)
        and os.path.isfile(node.value)
    ]


def iter_imported_names(text: str, package: str) -> Iterator[str]:
    for node in ast.walk(_parse_source(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # A relative import may be unresolvable.
                base_name = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base_name}.{alias.name}" for alias in node.names)


def _parse_source(text: str) -> ast.Module:
    """Return the AST of `text`, which is empty if `text` is not Python, as a cell may not be."""
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):
        return ast.Module([], [])
