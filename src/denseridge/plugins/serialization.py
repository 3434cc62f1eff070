"""Send objects to another process, together with the plug-in code that they need."""

import functools
import hashlib
import importlib
import json
import os
import pickle
import sys
from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from denseridge.errors import InputError
from denseridge.plugins.importer import Importer
from denseridge.plugins.snapshot import Snapshot

if TYPE_CHECKING:
    from denseridge.plugins.fingerprint import Fingerprint

# Keeps the importer of the most recently loaded payload active in this process.
_active_importer_stack = ExitStack()


@dataclass(frozen=True)
class Payload:
    """A pickled object with the source of its plug-ins. `create_payload` builds one.

    Attributes
    ----------
    digest : str
        The hash of the object, the plug-ins' source and the working directory.
    """

    digest: str
    pickle_bytes: bytes = field(compare=False, repr=False)
    snapshot: Snapshot = field(compare=False, repr=False)
    module_paths: dict[str, Path] = field(compare=False, repr=False)
    working_directory: str = field(compare=False, repr=False)
    import_path: tuple[str, ...] = field(compare=False, repr=False)

    def load_object(self) -> Any:
        """Unpickle the object. Its plug-ins remain importable until another payload is loaded."""
        _active_importer_stack.close()
        with suppress(OSError):  # The directory may not exist on another machine.
            os.chdir(self.working_directory)
        sys.path += [entry for entry in self.import_path if entry not in sys.path]
        importer = Importer([], self.snapshot)
        importer.module_paths |= self.module_paths
        _active_importer_stack.enter_context(importer.activate())
        if dispatcher := sys.modules.get("numba.core.dispatcher"):
            # numba would return a function that it compiled with an earlier payload's globals.
            getattr(dispatcher.Dispatcher, "_memo", {}).clear()
        obj, module_attributes, implicit_globals = pickle.loads(self.pickle_bytes)
        for name, attributes in module_attributes:
            vars(importlib.import_module(name)).update(attributes)
        for function, values in implicit_globals:
            function.__globals__.update(values)
        return obj


def _wrap_with_cache(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def create_payload(
    obj: Any, importer: Importer, fingerprints: Collection["Fingerprint"]
) -> Payload:
    """Pickle `obj`, with the files of `importer` as source and in-memory code by value."""
    import cloudpickle

    from denseridge.core.generators import pickle_with_global_generators

    in_memory_modules = {module for f in fingerprints for module in f.user_modules}
    # By default a cached function is pickled by name, which a worker may be unable to import.
    reducers = {
        id(cache): (_wrap_with_cache, (cache.__wrapped__, cache.cache_parameters()))
        for fingerprint in fingerprints
        for cache in fingerprint.caches
    }
    # These are not referenced by any function's bytecode, so cloudpickle would omit them.
    module_attributes = [
        item
        for f in fingerprints
        for item in f.imported_attributes
        if not importer.has_module(item[0])
    ]
    implicit_globals = [item for f in fingerprints for item in f.implicit_globals]

    with importer.activate(), ExitStack() as stack:
        for name in {module.__name__ for module in in_memory_modules}:
            if name in sys.modules.keys() - cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(sys.modules[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        try:
            content = obj, module_attributes, implicit_globals
            pickle_bytes = pickle_with_global_generators(content, reducers)
        except Exception as error:
            raise InputError(
                f"A plug-in cannot be sent to workers ({error}). Use workers=1."
            ) from error
    snapshot, working_directory = Snapshot(dict(importer.files)), os.getcwd()
    digest = hashlib.sha256(
        pickle_bytes + json.dumps([snapshot.to_json(), working_directory]).encode()
    )
    import_path = tuple(map(os.path.abspath, sys.path))
    return Payload(
        digest.hexdigest()[:16],
        pickle_bytes,
        snapshot,
        dict(importer.module_paths),
        working_directory,
        import_path,
    )
