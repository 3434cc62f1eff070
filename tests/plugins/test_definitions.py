"""Which edits change a plug-in's definition."""

import ast
import linecache
import sys
import types
from itertools import count
from pathlib import Path
from textwrap import dedent

import pytest

from denseridge.plugins.builder import ComponentBuilder

pytestmark = pytest.mark.usefixtures("working_directory")

CELL_COUNTER = count()


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True, parents=True)
        Path(name).write_text(dedent(text))


def hash_file_plugin(source, **settings):
    write_files({"mine.py": source})
    builder = ComponentBuilder([Path.cwd()], {})
    definition = builder.build_definition({"_target_": "mine.target", **settings})
    return definition.code | definition.members


def hash_notebook_plugin(source, has_source=True):
    """Run `source` as IPython does, by statement and with its text in linecache, and hash it."""
    source, name = dedent(source), f"<cell-{next(CELL_COUNTER)}>"
    if has_source:
        linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    original_main, notebook_module = sys.modules["__main__"], types.ModuleType("__main__")
    sys.modules["__main__"] = notebook_module
    try:
        for statement in ast.parse(source).body:
            exec(compile(ast.Module([statement], []), name, "exec"), vars(notebook_module))
        builder = ComponentBuilder([Path.cwd()], {"in_memory": notebook_module.target})
        return builder.build_definition({"_target_": "in_memory"}).code
    finally:
        sys.modules["__main__"] = original_main


def hash_sourceless_plugin(source):
    return hash_notebook_plugin(source, has_source=False)


def find_changed_keys(first, second):
    return {name for name in first | second if first.get(name) != second.get(name)}


parametrize_plugin_types = pytest.mark.parametrize(
    "hash_plugin", [hash_file_plugin, hash_notebook_plugin, hash_sourceless_plugin]
)

BASE_SOURCE = """
import functools, math
from dataclasses import dataclass, field
import numpy as np

SCALE = 2
WEIGHTS = np.array([1, 3])

@functools.cache
def helper(value, power=4):
    return math.sqrt(value) ** power

def unused():
    return 5

class Base:
    def offset(self):
        return 6

@dataclass
class target(Base):
    keep: float = 0.7
    sizes: list = field(default_factory=lambda: [8])

    @property
    def level(self):
        return 9

    def solve(self, y):
        unused = [SCALE * helper(v) for v in y]
        return np.mean(unused) + WEIGHTS[0] + self.offset() + self.level + 10
"""
IRRELEVANT_EDITS = [
    ("SCALE = 2", "# a comment\n\n\nSCALE = (\n    2  # two\n)"),
    ("def solve(self, y):", 'def solve(\n        self, y,\n    ):\n        """Solve it."""'),
    ("class Base:", "class Base:\n    'A docstring.'\n"),
    ("import functools, math", '"""About."""\nimport math\nimport json\nimport functools'),
    ("return 5", "return 55"),
    ("class Base:", "@dataclass\nclass Other:\n    x: list = field(default=3)\n\nclass Base:"),
    ("class Base:", "GRID = np.linspace(0, SCALE)\nclass Base:"),
    ("class Base:", "if __name__ == '__main__':\n    unused()\nclass Base:"),
]
RELEVANT_EDITS = [
    ("SCALE = 2", "SCALE = 2.0"),
    ("[1, 3]", "[1, 33]"),
    ("power=4", "power=44"),
    ("math.sqrt", "math.exp"),
    ("return 6", "return 66"),
    ("0.7", "0.77"),
    ("[8]", "[88]"),
    ("return 9", "return 99"),
    ("+ 10", "- 10"),
    ("import functools, math", "import functools, cmath as math"),
    ("class Base:", "WEIGHTS[0] = 0\nclass Base:"),
    ("class Base:", "_ = WEIGHTS.fill(0)\nclass Base:"),
]


@parametrize_plugin_types
def test_only_edits_of_dependencies_change_the_definition(hash_plugin):
    baseline = hash_plugin(BASE_SOURCE)
    for edits, expects_change in [(IRRELEVANT_EDITS, False), (RELEVANT_EDITS, True)]:
        for old, new in edits:
            assert old in BASE_SOURCE
            assert (hash_plugin(BASE_SOURCE.replace(old, new)) != baseline) == expects_change, new


def test_members_identify_the_edited_function():
    baseline = hash_file_plugin(BASE_SOURCE)
    assert find_changed_keys(
        baseline, hash_file_plugin(BASE_SOURCE.replace("** power", "* power"))
    ) == {"mine.target", "mine.helper"}


def test_hashes_are_equal_across_python_versions():
    source = "def target(x, *, k=2):\n    return f'{x:>{k}}!' + 'é'[::-1]\n"
    assert hash_notebook_plugin(source) == {"in_memory": "7a591bd2efa5686a"}
    assert (
        hash_notebook_plugin(BASE_SOURCE.replace("np.mean", "sum"))["in_memory"]
        == "6890dc930803d59c"
    )


INDIRECT_DEPENDENCIES = {
    "globals": "def a(): return {}\ndef target(name): return globals()[name]()",
    "eval": "def a(): return {}\ndef target(name): return eval(name)()",
    "registry": (
        "ALL = []\ndef register(f): ALL.append(f)\n@register\ndef a(): return {}\n"
        "def target(): return ALL[0]()"
    ),
    "subclass hook": (
        "ALL = []\nclass B:\n    def __init_subclass__(cls): ALL.append(cls)\n"
        "class A(B):\n    k = {}\ndef target(): return ALL[0].k"
    ),
    "patch": "class target: pass\ntarget.k = {}",
    "global": "def s():\n    global K\n    K = {}\ns()\ndef target(): return K",
    "conditional": "try:\n    K = {}\nexcept ImportError:\n    K = 0\ndef target(): return K",
    "seed": (
        "import numpy as np\nnp.random.seed(0)\nA = np.random.rand({})\nB = np.random.rand(1)\n"
        "def target(): return B"
    ),
    "closure": "def make(k): return lambda: k\ntarget = make({})",
    "second lambda": "other, target = lambda: 1, lambda: {}",
    "partial": "import functools\ntarget = functools.partial(round, ndigits={})",
    "numba": "import numba\n@numba.njit\ndef a(): return {}\ndef target(): return a()",
    "library's wrapper": (
        "import contextlib\n@contextlib.contextmanager\ndef a(): yield {}\ndef target(): return a()"
    ),
    "made class": (
        "import dataclasses\ntarget = dataclasses.make_dataclass('A', [('k', int, {})])"
    ),
    "pydantic": "import pydantic\nclass target(pydantic.BaseModel):\n    k: int = {}",
    "enum": "import enum\nclass E(enum.Enum):\n    A = {}\ndef target(): return E.A.value",
    "fitted": (
        "from sklearn.tree import DecisionTreeRegressor\n"
        "M = DecisionTreeRegressor(random_state=0).fit([[0], [1]], [0, {}])\n"
        "def target(): return M.predict([[1]])"
    ),
    "frame": "import pandas as pd\nD = pd.DataFrame(dict(a=[{}], b='x'))\ndef target(): return D",
    "distribution": (
        "from scipy import stats\nimport numpy as np\nnp.random.seed()\n"
        "LAW = stats.t({})\ndef target(): return LAW.mean()"
    ),
}


@pytest.mark.parametrize("hash_plugin", [hash_file_plugin, hash_notebook_plugin])
@pytest.mark.parametrize("source", INDIRECT_DEPENDENCIES.values(), ids=INDIRECT_DEPENDENCIES)
def test_indirect_dependency_changes_the_definition(hash_plugin, source):
    first, repeated, edited = (hash_plugin(source.format(value)) for value in (1, 1, 2))
    assert first == repeated != edited


def test_namedtuple_is_hashed_by_what_the_user_declared():
    source = "import typing\nclass target(typing.NamedTuple):\n    x: int\n    y: int = {}\n"
    assert hash_notebook_plugin(source.format(1)) == {"in_memory": "ed9cbd61b1ae5dd2"}
    assert hash_notebook_plugin(source.format(2)) != hash_notebook_plugin(source.format(1))


def test_definition_is_unchanged_when_the_project_moves(monkeypatch):
    source = "from pathlib import Path\nDATA = Path(__file__).parent / 'a'\ntarget = lambda: DATA"
    baseline = hash_file_plugin(source)
    Path("moved").mkdir()
    monkeypatch.chdir("moved")
    assert hash_file_plugin(source) == baseline != hash_file_plugin(source.replace("'a'", "'b'"))


def test_order_of_side_effects_changes_the_definition():
    lines = ["L = [1]", "FIRST = L[0]", "L[0] = 2", "def target(): return FIRST"]
    swapped_lines = [lines[i] for i in (0, 2, 1, 3)]
    assert hash_file_plugin("\n".join(lines)) != hash_file_plugin("\n".join(swapped_lines))


HELPER_SOURCE = "def used(): return {}\ndef unused(): return {}\n"


@pytest.mark.parametrize(
    ("source", "hashes_entire_module"),
    [
        ("from kit.tools import used\ndef target(): return used()", False),
        ("import kit.tools\ndef target(): return kit.tools.used()", False),
        ("from kit import tools as t\ndef target(): return t.used()", False),
        ("from kit import used as target", False),
        ("from kit.tools import *\ndef target(): return used()", False),
        ("def target():\n    from kit import tools\n    return tools.used()", False),
        ("from kit import tools\ndef target(name): return getattr(tools, name)()", True),
    ],
)
def test_dependencies_in_other_modules_are_hashed(source, hashes_entire_module):
    def hash_plugin(used_value, unused_value):
        write_files({"kit/tools.py": HELPER_SOURCE.format(used_value, unused_value)})
        return hash_file_plugin(source)

    write_files({"kit/__init__.py": "from .tools import used"})
    baseline = hash_plugin(1, 1)
    assert "kit.tools.used" in find_changed_keys(baseline, hash_plugin(2, 1))
    assert (hash_plugin(1, 2) != baseline) == hashes_entire_module


def test_function_that_shadows_its_module_is_hashed():
    def hash_plugin(value):
        write_files({"kit/used.py": HELPER_SOURCE.format(value, 0)})
        return hash_file_plugin("import kit\ndef target(): return kit.used()")

    write_files({"kit/__init__.py": "from .used import used"})
    assert "kit.used.used" in find_changed_keys(hash_plugin(1), hash_plugin(2))


@parametrize_plugin_types
def test_only_versions_of_used_libraries_are_recorded(hash_plugin, monkeypatch):
    source = """
    import joblib, numpy as np, denseridge as dr
    def unused(): return joblib
    def target():
        from sklearn import linear_model
        return np.mean, linear_model, dr.AR
    """
    baseline = hash_plugin(source)
    for name in ("joblib.__version__", "numpy.__version__", "sklearn.__version__"):
        monkeypatch.setattr(name, "99")
    monkeypatch.setattr("denseridge.AR.version", 99)
    assert find_changed_keys(baseline, hash_plugin(source)) == {"numpy", "sklearn", "denseridge.AR"}


def test_installed_class_is_identified_by_version_and_ast(monkeypatch):
    def hash_plugin(text):
        write_files({"site-packages/installed.py": text})
        monkeypatch.delitem(sys.modules, "installed", raising=False)
        builder = ComponentBuilder([], {})
        code = builder.build_definition({"_target_": "installed.A"}).code
        assert not builder.create_snapshot()
        return code

    monkeypatch.syspath_prepend("site-packages")
    baseline = hash_plugin("__version__ = '1'\nclass A: k = 1")
    assert baseline["installed"] == "1"
    assert hash_plugin("__version__ = '1'\nclass A: k = 1  # one") == baseline
    assert find_changed_keys(baseline, hash_plugin("__version__ = '1'\nclass A: k = 22")) == {
        "installed.A"
    }


def test_per_cell_files_of_a_builtin_are_hashed_outside_the_definition():
    write_files({"1.txt": "a", "2.txt": "b"})
    builder = ComponentBuilder([Path.cwd()], {})
    template = {"_target_": "denseridge.AR", "path": "${grid.k}.txt"}
    files = builder.hash_cell_files(template, [{"k": 1}, {"k": 2}])
    assert len(set(files.values())) == 2
    assert files.keys() == {"1.txt", "2.txt"} - builder.build_definition(template).code.keys()
