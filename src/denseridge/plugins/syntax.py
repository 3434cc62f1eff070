"""Normalize ASTs across formatting, docstrings and Python versions."""

import ast
from typing import Any

_IGNORED_FIELDS = ("ctx", "kind", "type_comment", "type_ignores")


def normalize_ast(node: Any) -> Any:
    """Return an AST as built-in types. Omit empty fields, which new Python versions add.

    Examples
    --------
    >>> normalize_ast(ast.parse("x = (1 +\\n  2)  # three")) == normalize_ast(ast.parse("x=1+2"))
    True
    """
    match node:
        case list():
            return [normalize_ast(item) for item in node if not is_noop_statement(item)]
        case ast.Constant(value=value):
            return ["Constant", ascii(value)]
        case ast.JoinedStr(values=values):  # Some Python versions insert empty strings.
            return [
                "JoinedStr",
                normalize_ast([v for v in values if getattr(v, "value", None) != ""]),
            ]
        case ast.AST():
            fields = [
                (k, normalize_ast(v))
                for k, v in sorted(ast.iter_fields(node))
                if k not in _IGNORED_FIELDS
            ]
            return [type(node).__name__, [field for field in fields if field[1] not in (None, [])]]
    return node


def is_noop_statement(node: Any) -> bool:
    """Return whether `node` is a statement without effect: a docstring, `...` or `pass`."""
    is_bare_constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_bare_constant or isinstance(node, ast.Pass)
