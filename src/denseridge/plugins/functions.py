"""Find the source of an in-memory function, and verify that it compiles to the same bytecode."""

import __future__

import ast
import dis
import linecache
import warnings
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from types import CodeType
from typing import Any

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_ANNOTATIONS_FLAG = __future__.annotations.compiler_flag
_LAMBDA_LINE_OFFSET = 10**7


def iter_code_objects(code: CodeType) -> Iterator[CodeType]:
    """Yield `code` and the code objects of the functions and classes that it defines."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iter_code_objects(constant)


def list_instructions(code: CodeType) -> list[dis.Instruction]:
    """Return the instructions of `code`, except those that mark a line or extend an argument."""
    return [
        instruction
        for instruction in dis.get_instructions(code)
        if instruction.opname not in ("NOP", "EXTENDED_ARG")
    ]


def normalize_bytecode(code: CodeType) -> list[Any]:
    """Return the bytecode of `code` as built-in types, without line numbers or a docstring.

    The result differs between Python versions.
    """
    instructions = list_instructions(code)
    offsets = [instruction.offset for instruction in instructions]

    def normalize_argument(instruction: dis.Instruction) -> Any:
        if instruction.opcode in dis.hasconst:
            return _normalize_constant(code.co_consts[instruction.arg or 0])
        if instruction.opcode in dis.hasjrel:
            return bisect_left(offsets, instruction.argval)
        return ascii(instruction.argval)

    handlers = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    return [
        [code.co_argcount, code.co_kwonlyargcount, code.co_flags & 0xC, code.co_varnames],
        [[instruction.opname, normalize_argument(instruction)] for instruction in instructions],
        [[bisect_left(offsets, offset) for offset in handler[:3]] for handler in handlers],
    ]


def _normalize_constant(value: Any) -> Any:
    if isinstance(value, CodeType):
        return normalize_bytecode(value)
    return sorted(map(ascii, value)) if isinstance(value, frozenset) else ascii(value)


@lru_cache(maxsize=4096)  # The cache keeps the result available after the file is edited.
def find_function_source(code: CodeType, filename: str) -> tuple[FunctionNode, str] | None:
    """Return the function's AST and the source of its file or cell, or None if none matches."""
    linecache.checkcache(filename)
    source, expected_bytecode = "".join(linecache.getlines(filename)), normalize_bytecode(code)
    for compiled_code, node in _compile_functions(source, code.co_flags & _ANNOTATIONS_FLAG):
        if (
            compiled_code.co_qualname == code.co_qualname
            and normalize_bytecode(compiled_code) == expected_bytecode
        ):
            return node, source
    return None


@lru_cache(maxsize=16)
def _compile_functions(source: str, flags: int) -> list[tuple[CodeType, FunctionNode]]:
    functions = []
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        tree = ast.parse(source)
        nodes: dict[tuple[str, int], FunctionNode] = {}
        for node in ast.walk(tree):
            if isinstance(node, ast.Lambda):
                # Several lambdas may share a line, so assign each a unique line number.
                node.lineno = node.end_lineno = _LAMBDA_LINE_OFFSET + len(nodes)
                node.col_offset = node.end_col_offset = 0
                nodes["<lambda>", node.lineno] = node
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                nodes[node.name, min(n.lineno for n in [node, *node.decorator_list])] = node
        flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        # A notebook compiles one statement at a time, which produces different bytecode.
        for body in [tree.body, *([statement] for statement in tree.body)]:
            module = compile(ast.Module(body, []), "<source>", "exec", flags, dont_inherit=True)
            for code in iter_code_objects(module):
                if (key := (code.co_name, code.co_firstlineno)) in nodes:
                    functions.append((code, nodes[key]))
    return functions
