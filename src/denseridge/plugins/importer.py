"""Import plug-ins from source that is read once, in isolation from the caller's modules."""

import ast
import atexit
import importlib
import inspect
import linecache
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source, resolve_name, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from denseridge.errors import InputError, make_unknown_name_error
from denseridge.plugins.snapshot import Snapshot, SourceFile

_STDLIB_DIRECTORY = Path(sysconfig.get_path("stdlib")).resolve()


def get_top_level_name(name: str) -> str:
    """Return the first part of the dotted `name`."""
    return name.partition(".")[0]


def list_name_prefixes(name: str) -> list[str]:
    """Return `a`, `a.b` and `a.b.c` for the name `a.b.c`."""
    parts = name.split(".")
    return [".".join(parts[:count]) for count in range(1, len(parts) + 1)]


def is_builtin_name(name: str) -> bool:
    """Return whether the dotted `name` belongs to denseridge."""
    return get_top_level_name(name) == "denseridge"


def is_installed_file(path: Path) -> bool:
    """Return whether `path` belongs to the standard library or to an installed package."""
    package_directories = {"site-packages", "dist-packages"} & set(path.parts)
    return bool(package_directories) or path.resolve().is_relative_to(_STDLIB_DIRECTORY)


def is_user_module(module: ModuleType) -> bool:
    """Return whether `module` was loaded from a file outside denseridge and installed packages."""
    # A namespace package has no file.
    file_name = vars(module).get("__file__") or next(iter(vars(module).get("__path__", ())), None)
    return (
        file_name is not None
        and not is_builtin_name(module.__name__)
        and not is_installed_file(Path(file_name))
    )


def import_object(name: str) -> Any:
    """Import and return the object with the dotted `name`."""
    obj: Any = None
    for prefix in list_name_prefixes(name):
        parent_name, _, attribute_name = prefix.rpartition(".")
        try:
            if parent_name and hasattr(obj, attribute_name):
                obj = getattr(obj, attribute_name)
            else:
                obj = importlib.import_module(prefix)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            if not isinstance(error, ModuleNotFoundError):
                raise InputError(f"Cannot import {name}: {error!r}.") from error
            if parent_name and error.name in list_name_prefixes(prefix):
                callables = [key for key, _ in inspect.getmembers(obj, callable) if key[0] != "_"]
                raise make_unknown_name_error(
                    f"name in {parent_name}", attribute_name, callables
                ) from error
            raise InputError(
                f"Cannot import {name}: {error}. Plug-ins must be in the working directory, "
                "a config directory or an installed package."
            ) from error
    return obj


def list_imported_names(node: ast.AST, package: str) -> list[str]:
    """Return the dotted names that `node`, in a module of `package`, imports."""
    with suppress(ImportError):  # A relative import may be unresolvable.
        match node:
            case ast.Import(names=aliases):
                return [alias.name for alias in aliases]
            case ast.ImportFrom(module=origin, names=aliases, level=level):
                base = resolve_name("." * level + (origin or ""), package)
                return [f"{base}.{alias.name}" for alias in aliases]
            case ast.Call(args=[ast.Constant(value=str() as name), *_]) if is_import_call(node):
                return [resolve_name(name, package)]
    return []


def is_import_call(node: ast.AST) -> bool:
    """Return whether `node` calls `import_module` or `__import__`."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name in ("import_module", "__import__")
    return False


class Importer:
    """Imports the user's modules from their source, which it reads from disk at most once.

    The modules are private to the importer. They are in `sys.modules` only within `activate`, so
    a notebook's imports and a study's imports do not affect each other.

    Parameters
    ----------
    search_directories : sequence of Path
        The directories that are searched for modules before `sys.path`.
    snapshot : Snapshot, optional
        Stored source that is used instead of the files on disk.

    Attributes
    ----------
    files : dict of str to SourceFile
        The files that have been read, by module name.
    module_paths : dict of str to Path
        The path of each of these files. A file from `snapshot` need not exist on disk.
    """

    def __init__(
        self, search_directories: Sequence[Path], snapshot: Snapshot | None = None
    ) -> None:
        self.search_directories = [Path(directory).resolve() for directory in search_directories]
        self.files = dict(snapshot.modules if snapshot else {})
        self.module_paths = {
            name: self._resolve_source_path(file) for name, file in self.files.items()
        }
        self._trees: dict[str, ast.Module] = {}
        self._modules: dict[str, ModuleType] = {}
        self._shadowed_modules: dict[str, ModuleType] = {}
        # The packages whose entries in sys.modules this importer currently controls.
        self._managed_packages: set[str] = set()
        self._library_names = {"denseridge", "__main__", ""}
        importlib.invalidate_caches()  # A file may be newer than the cached directory listing.

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Handle the imports of user modules within the `with` block."""
        if self in sys.meta_path:
            yield
            return
        # A console script does not have the working directory on sys.path.
        path_entries = [str(directory) for directory in self.search_directories]
        sys.path[:] = dict.fromkeys([*path_entries, *sys.path])
        sys.meta_path.insert(0, self)
        for name in self.files:
            self._register_package(get_top_level_name(name))
        sys.modules.update(self._modules)
        try:
            yield
        finally:
            if not sys.is_finalizing():
                sys.meta_path.remove(self)
                self._modules = _remove_from_sys_modules(self._managed_packages)
                sys.modules.update(self._shadowed_modules)
                self._shadowed_modules, self._managed_packages = {}, set()

    def read_modules(self, names: Iterable[str]) -> list[str]:
        """Read the user modules in the dotted `names` and their imports. Return their names."""
        module_names: set[str] = set()
        pending_names = list(names)
        with self.activate():
            while pending_names:
                for module in list_name_prefixes(pending_names.pop()):
                    if module not in module_names and self._read_module(module):
                        module_names.add(module)
                        for node in ast.walk(self.parse_module(module)):
                            pending_names += list_imported_names(
                                node, self.get_package_name(module)
                            )
        return sorted(module_names)

    def parse_module(self, module: str) -> ast.Module:
        """Return the AST of `module`, which must have been read."""
        if module not in self._trees:
            path = self.module_paths[module]
            try:
                self._trees[module] = ast.parse(self.files[module].text, str(path))
            except (SyntaxError, ValueError) as error:
                raise _make_source_error(path, error) from None
        return self._trees[module]

    def get_package_name(self, module: str) -> str:
        """Return the package against which the relative imports of `module` resolve."""
        return module if self.files[module].is_package else module.rpartition(".")[0]

    def has_module(self, name: str) -> bool:
        """Return whether `name` is a module that has been read, or a package that contains one."""
        return name in self.files or any(module.startswith(f"{name}.") for module in self.files)

    def import_modules(self, name: str) -> dict[str, ModuleType]:
        """Import the modules in the dotted `name`. The caller's own copy of a package is used."""
        modules = {}
        # The import fails if `name` ends in an attribute. A fit reports any other error.
        with self.activate(), suppress(Exception, SystemExit):
            if get_top_level_name(name) not in sys.modules:
                self.read_modules([name])
            for prefix in list_name_prefixes(name):
                modules[prefix] = importlib.import_module(prefix)
        return modules

    def is_user_package(self, name: str) -> bool:
        """Return whether the top-level package `name` is the user's, without importing it."""
        if module := sys.modules.get(name):
            return is_user_module(module)
        with self.activate():
            spec = self._find_spec_on_disk(name)
            if spec and spec.origin is None:  # a namespace package
                locations = spec.submodule_search_locations or ()
                return not any(is_installed_file(Path(location)) for location in locations)
            return self._read_module(name) or self.has_module(name)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """Return the spec of a user module, or None. This implements `MetaPathFinder`."""
        package = get_top_level_name(name)
        if package in sys.modules and package not in self._managed_packages:
            return None  # The caller has imported the package, and may have modified it.
        if self._read_module(name):
            source_path = str(self.module_paths[name])
            return spec_from_file_location(
                name, source_path, loader=_SourceLoader(name, source_path, self.files[name])
            )
        if not self.has_module(name):
            return None
        spec = ModuleSpec(name, None, is_package=True)  # a namespace package
        spec.submodule_search_locations = self._get_search_path(name)
        return spec

    def _read_module(self, name: str) -> bool:
        if "." in name:
            # Classifying the top-level package as a library excludes all its submodules.
            self._read_module(get_top_level_name(name))
        if (
            name in self.files
            or get_top_level_name(name) in self._library_names
            or self.has_module(name)
        ):
            return name in self.files
        spec = self._find_spec_on_disk(name)
        if spec is None or spec.origin is None:
            return False
        path = Path(spec.origin).resolve()
        if (
            not spec.has_location
            or is_installed_file(Path(spec.origin))
            or self._is_pip_target_install(spec)
        ):
            self._library_names.add(name)
            return False
        if path.suffix != ".py":
            return False
        try:
            text = decode_source(path.read_bytes())
        except (SyntaxError, ValueError, OSError) as error:
            raise _make_source_error(path, error) from None
        self.files[name] = SourceFile(self._get_relative_path(name, path), text)
        self.module_paths[name] = path
        self._register_package(get_top_level_name(name))
        return True

    def _find_spec_on_disk(self, name: str) -> ModuleSpec | None:
        """Find the spec of `name` without importing its parent packages."""
        parent, _, child_name = name.rpartition(".")
        if parent:
            return PathFinder.find_spec(child_name, self._get_search_path(parent))
        finders = [finder for finder in sys.meta_path if not isinstance(finder, Importer)]
        return next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)

    def _get_search_path(self, package: str) -> list[str]:
        if package in self.files:
            return (
                [str(self.module_paths[package].parent)] if self.files[package].is_package else []
            )
        spec = self._find_spec_on_disk(package)
        return list(spec.submodule_search_locations or []) if spec else []

    def _is_pip_target_install(self, spec: ModuleSpec) -> bool:
        """Return whether `spec` is from `pip install --target`, whose directory has any name."""
        directory = Path(str(spec.origin)).parents[1 if spec.submodule_search_locations else 0]
        return directory not in self.search_directories and any(directory.glob("*.dist-info"))

    def _get_relative_path(self, name: str, path: Path) -> str:
        depth = name.count(".") + (path.name == "__init__.py")
        import_root = path.parents[min(depth, len(path.parents) - 1)]
        base_directory = next(
            (
                directory
                for directory in self.search_directories
                if import_root.is_relative_to(directory)
            ),
            import_root,
        )
        return path.relative_to(base_directory).as_posix()

    def _resolve_source_path(self, file: SourceFile) -> Path:
        candidates = [
            directory.absolute() / file.path
            for directory in [*self.search_directories, *map(Path, sys.path)]
        ]
        return next((candidate for candidate in candidates if candidate.is_file()), candidates[0])

    def _register_package(self, package: str) -> None:
        if package not in self._managed_packages:
            self._managed_packages.add(package)
            self._shadowed_modules |= _remove_from_sys_modules({package})


class _SourceLoader(SourceFileLoader):
    """Loads a module from its source, and never from cached bytecode."""

    def __init__(self, name: str, path: str, file: SourceFile) -> None:
        super().__init__(name, path)
        self._file = file

    def get_source(self, fullname: str) -> str:
        return self._file.text

    def get_code(self, fullname: str) -> CodeType:
        # Tracebacks, debuggers and numba's cache read the file that `co_filename` names.
        source_path = Path(self.path)
        if not _has_same_source(source_path, self._file.text):
            source_path = Path(tempfile.mkdtemp(dir=_get_temporary_directory()), source_path.name)
            source_path.write_bytes(self._file.to_bytes())
        linecache.checkcache(str(source_path))
        return compile(self._file.text, source_path, "exec", dont_inherit=True)


def _has_same_source(path: Path, text: str) -> bool:
    try:
        return decode_source(path.read_bytes()) == text
    except (SyntaxError, ValueError, OSError):
        return False


@cache
def _get_temporary_directory() -> str:
    directory = tempfile.mkdtemp(prefix="denseridge-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return directory


def _remove_from_sys_modules(packages: set[str]) -> dict[str, ModuleType]:
    """Pop and return the modules of `packages`, except extensions, which can load only once."""
    name_prefixes = tuple(packages)
    names = (
        [name for name in list(sys.modules) if name.startswith(name_prefixes)] if packages else []
    )
    return {
        name: sys.modules.pop(name)
        for name in names
        if get_top_level_name(name) in packages
        and (getattr(sys.modules[name], "__file__", None) or ".py").endswith(".py")
    }


def _make_source_error(path: Path, error: Exception) -> InputError:
    if isinstance(error, SyntaxError) and error.lineno:
        return InputError(f"{path}, line {error.lineno}: {error.msg}.")
    return InputError(f"Cannot read {path}: {error}.")
