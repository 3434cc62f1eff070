"""Decide whether code is unedited since formats 1 and 2, which hashed it differently."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress

from denseridge.core.definition import Definition
from denseridge.core.targets import is_in_memory_target, list_targets, make_template
from denseridge.errors import InputError
from denseridge.plugins.builder import ComponentBuilder
from denseridge.plugins.data_files import hash_file
from denseridge.plugins.fingerprint import Fingerprint
from denseridge.plugins.importer import get_top_level_name, is_builtin_name
from denseridge.plugins.snapshot import Snapshot
from denseridge.plugins.syntax import normalize_ast
from denseridge.storage.request import RunRequest


def is_code_unedited(
    stored: Definition, new: Definition, request: RunRequest, builder: ComponentBuilder
) -> bool:
    """Return whether `new` has the code of `stored`, a definition in `request`.

    Format 1 is judged by its hashes of files, and format 2 by its stored source. The caller must
    still check the input files and recompute a sample.
    """
    if stored.code == new.code or request.format_version >= 3:
        return stored.code == new.code
    with suppress(InputError, OSError, KeyError):
        changed_names = [name for name, value in stored.code.items() if new.code.get(name) != value]
        if not all(
            _is_entry_unedited(name, stored, new, request, builder) for name in changed_names
        ):
            return False
        snapshot = Snapshot.from_json(request.provenance.snapshot)
        if not snapshot or not stored.plugin_names:
            return True
        stored_code = builder.with_snapshot(snapshot).build_definition(stored.settings).code
        return stored_code == builder.build_definition(stored.settings).code
    return False


def _is_entry_unedited(
    name: str, stored: Definition, new: Definition, request: RunRequest, builder: ComponentBuilder
) -> bool:
    """Judge an entry of `stored.code` that is missing or different in `new.code`."""
    value, is_format_1 = stored.code[name], request.format_version == 1
    is_target = name in list_targets(stored.settings)
    if is_in_memory_target(name) or get_top_level_name(name) == "__main__":
        return is_format_1 or _matches_stored_source(builder.fingerprints[name], request)
    if is_builtin_name(name) and is_target:  # Format 1 named a built-in by its module.
        return value in builder.build_definition(make_template(name)).code.values()
    if is_format_1 and name.endswith(".py"):
        return bool(hash_file(builder.module_paths[name.removesuffix(".py")]) == value)
    if is_format_1 and is_target:  # The value is "VERSION+HASH".
        return value.partition("+")[0] == new.code.get(get_top_level_name(name))
    return name not in new.code or name in builder.fingerprints


def _matches_stored_source(fingerprint: Fingerprint, request: RunRequest) -> bool:
    """Return whether the stored source defines the functions and globals of an in-memory object."""
    if fingerprint.is_hashed_as_in_format_2:
        return False
    names = {name.rpartition(".")[2] for name in fingerprint.members}
    stored_texts = [*request.provenance.in_memory_sources.values()]
    stored_texts += [file["text"] for file in request.provenance.snapshot.values()]
    current_statements = set(_iter_defining_statements(fingerprint.sources.values(), names))
    return current_statements <= set(_iter_defining_statements(stored_texts, names))


def _iter_defining_statements(texts: Iterable[str], names: set[str]) -> Iterator[str]:
    """Yield the normalized functions, lambdas and assignments that define one of `names`."""
    for text in texts:
        with suppress(SyntaxError):
            for node in ast.walk(ast.parse(text)):
                node_names = {getattr(target, "id", "") for target in getattr(node, "targets", [])}
                node_names.add(
                    "<lambda>" if type(node) is ast.Lambda else getattr(node, "name", "")
                )
                if node_names & names and not isinstance(node, ast.alias):
                    yield repr(normalize_ast(node))
