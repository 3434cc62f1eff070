"""Evaluate `${calc:...}`, which allows only numbers, arithmetic operators and a few functions."""

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

from denseridge.errors import InputError

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "round": round,
    "int": int,
    **{name: getattr(math, name) for name in ("ceil", "floor", "sqrt", "log", "exp")},
}


def round_float_noise(value: float) -> float:
    """Round `value` to 12 significant digits, so that 0.1 + 0.2 equals the grid value 0.3."""
    return float(f"{value:.12g}")


def evaluate_expression(expression: str) -> int | float:
    """Evaluate `expression`. An integral result is an int, so that c·n can be a column count."""
    try:
        value = _evaluate_node(ast.parse(expression.strip(), mode="eval").body)
        if isinstance(value, int):
            return value
        rounded_value = round_float_noise(value)
        return int(rounded_value) if rounded_value.is_integer() else rounded_value
    except (ArithmeticError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"Cannot calculate '{expression}': {error}.") from None


def _evaluate_node(node: ast.expr) -> int | float:
    match node:
        case ast.Constant(value=int() | float() as value):
            return value
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_evaluate_node(left), _evaluate_node(right))
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_evaluate_node(operand))
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
            return _FUNCTIONS[name](*map(_evaluate_node, arguments))
    raise ValueError(f"'{ast.unparse(node)}' is not a number or one of {', '.join(_FUNCTIONS)}")
