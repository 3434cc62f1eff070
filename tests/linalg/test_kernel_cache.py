"""Tests of the fault tolerance of numba's cache, and of ahead-of-time compilation."""

import ast
import errno
import importlib.util
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

import denseridge
from denseridge.linalg.kernel_cache import ensure_compiled

SOURCE = "from denseridge.linalg.jit import kernel\n@kernel\ndef multiply(x): return x * {}\n"


@pytest.fixture
def load_kernel(tmp_path, monkeypatch):
    """A function that re-imports a kernel, as a new process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    path = tmp_path / "source" / "tiny.py"
    path.parent.mkdir()

    def import_kernel(factor=None):
        if factor is not None:
            path.write_text(SOURCE.format(factor), encoding="utf-8")
        spec = importlib.util.spec_from_file_location("tiny", path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "tiny", module)
        spec.loader.exec_module(module)
        return module.multiply

    return import_kernel


def test_full_disk_neither_raises_nor_leaves_stale_code(load_kernel, monkeypatch):
    def raise_quota_error(*_):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    assert load_kernel(2)(1) == 2
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_save_data", raise_quota_error)
        assert load_kernel(30)(1) == 30
    assert load_kernel()(1) == 30


def test_truncated_index_causes_recompilation(load_kernel, tmp_path):
    assert load_kernel(2)(1) == 2
    (index_path,) = tmp_path.rglob("*.nbi")
    index_path.write_bytes(b"")
    assert load_kernel()(1) == 2


def test_compilation_runs_and_prints_once_per_source_version(load_kernel, tmp_path, capsys):
    calls = []
    for factor, expected in [(2, 1), (None, 0), (30, 1)]:
        multiply = load_kernel(factor)
        ensure_compiled(
            lambda multiply=multiply: calls.append(multiply(1) + multiply(1.0)), tmp_path / "source"
        )
        assert capsys.readouterr().err.count("Compiling") == expected
    assert calls == [4, 60]


SCRIPT = """
import gc, sys
import denseridge.estimators.solvers.ridge
assert not {"numba", "sklearn", "scipy.linalg"} & set(sys.modules)
from denseridge.linalg.jit import _Kernel
from denseridge.runner.job_factory import prepare_job
from denseridge.regression.warmup import _run_warmup_fits

def get_signatures():
    kernels = [k for k in gc.get_objects() if type(k) is _Kernel]
    return {(k.__name__, s) for k in kernels for s in k._dispatcher.signatures}

_run_warmup_fits()
warmup_signatures = get_signatures()
for name in ("table1", "block_stein"):
    trials = prepare_job([f"experiment={name}"]).trials
    records = trials.evaluate_trial([0], range(len(trials.methods[0])), 0)
    assert not any(record.error for record in records)
assert warmup_signatures
assert get_signatures() == warmup_signatures, get_signatures() - warmup_signatures
"""


@pytest.mark.slow
def test_solvers_defer_heavy_imports_and_warmup_compiles_all_signatures():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_no_kernel_uses_the_power_operator():
    """numba compiles ** once per process, with its first caller's options, so rounding varies."""
    power_locations = [
        f"{path.name}:{node.lineno}"
        for path in Path(denseridge.__file__).parent.rglob("*.py")
        for function in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if any("kernel" in ast.unparse(d) for d in getattr(function, "decorator_list", ()))
        for node in ast.walk(function)
        if isinstance(getattr(node, "op", None), ast.Pow)
    ]
    assert not power_locations
