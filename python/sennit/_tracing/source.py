"""Finding a function's syntax tree, and being sure that it is the one that was compiled."""

import __future__

import ast
import dis
import functools
import itertools
import linecache
import sys
import warnings
import weakref
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any

from .definition import Definition

_definitions: weakref.WeakKeyDictionary[CodeType, Definition | None] = weakref.WeakKeyDictionary()

# These depend on what else was compiled with a function: a whole file, or a line of a notebook.
_INCIDENTAL = {"PUSH_NULL", "EXTENDED_ARG", "NOP", "RESUME", "PRECALL", "CALL", "KW_NAMES"}


def definition_of(function: FunctionType) -> Definition | None:
    """None if its source is not to be had, or has been edited since."""
    code = function.__code__
    if code not in _definitions:
        _definitions[code] = _found(code, function.__globals__)
        if _definitions[code] is None:
            linecache.checkcache(code.co_filename)
            _definitions[code] = _found(code, function.__globals__)
    return _definitions[code]


def has_source(frame: FrameType) -> bool:
    return bool(_parsed(_text_of(frame.f_code, frame.f_globals), 0)[1])


def statement_around(node: ast.AST) -> ast.AST:
    """Of a statement from `with_statement_at`, or of one around that."""
    around: ast.AST = vars(node)["around"]
    return around


def with_statement_at(frame: FrameType) -> ast.With | None:
    nodes, _ = _parsed(_text_of(frame.f_code, frame.f_globals), 0)
    return next(iter(nodes.get(("with", frame.f_lineno), ())), None)


def _text_of(code: CodeType, names: dict[str, Any]) -> str:
    text = "".join(linecache.getlines(code.co_filename, names))
    if not text and code.co_filename == "<string>" and sys.argv[:1] == ["-c"]:
        return sys.orig_argv[-len(sys.argv)]
    return text


def _found(code: CodeType, names: dict[str, Any]) -> Definition | None:
    text = _text_of(code, names)
    nodes, compiled = _parsed(text, code.co_flags & __future__.annotations.compiler_flag)
    rewritten_by_pytest = any(name.startswith("@py") for name in code.co_names + code.co_varnames)
    twins = compiled.get((code.co_name, code.co_firstlineno), [])
    if not (rewritten_by_pytest or _fingerprint(code) in map(_fingerprint, twins)):
        return None
    candidates = nodes.get((code.co_name, code.co_firstlineno), [])
    if len(candidates) > 1:
        around = [node for node in candidates if _holds_all(node.body, code)]
        candidates = sorted(around, key=lambda node: -node.col_offset)
    return Definition(candidates[0], text.split("\n")) if candidates else None


Place = tuple[str, int]


@functools.lru_cache(maxsize=16)
def _parsed(text: str, flags: int) -> tuple[dict[Place, list[Any]], dict[Place, list[CodeType]]]:
    nodes: dict[Place, list[Any]] = {}
    compiled: dict[Place, list[CodeType]] = {}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text)
            whole = compile(
                tree, "", "exec", flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True
            )
    except (SyntaxError, ValueError):
        return nodes, compiled
    for node in ast.walk(tree):
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.stmt | ast.excepthandler | ast.match_case):
                vars(child)["around"] = node
        if isinstance(node, ast.FunctionDef):
            first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
            nodes.setdefault((node.name, first), []).append(node)
        elif isinstance(node, ast.Lambda):
            nodes.setdefault(("<lambda>", node.lineno), []).append(node)
        elif isinstance(node, ast.With):
            for line in {node.lineno, *(item.context_expr.lineno for item in node.items)}:
                nodes.setdefault(("with", line), []).append(node)
    for code in codes_in(whole):
        compiled.setdefault((code.co_name, code.co_firstlineno), []).append(code)
    return nodes, compiled


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def _fingerprint(code: CodeType) -> list[Any]:
    steps: list[Any] = [code.co_varnames]
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            steps.append(_fingerprint(step.argval))
        elif step.opname not in _INCIDENTAL:
            is_jump = step.opcode in dis.hasjrel or step.opcode in dis.hasjabs
            # A set of constants prints in any order.
            value = step.argval if isinstance(step.argval, frozenset) else repr(step.argval)
            steps.append((step.opname.replace("METHOD", "ATTR"), is_jump or value, step.positions))
    return steps


def _holds_all(body: ast.expr, code: CodeType) -> bool:
    begin, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    for step in dis.get_instructions(code):
        line, last_line, column, last_column = step.positions or (None,) * 4
        if not (line and last_line and column and last_column) or step.opname == "RETURN_VALUE":
            continue
        if (line, column) < begin or (last_line, last_column) > end:
            return False
    return True


def class_around(code: CodeType) -> str:
    """The name of the innermost class that it is written in, or else nothing."""
    scopes = itertools.pairwise(code.co_qualname.split("."))
    classes = [outer for outer, inner in scopes if outer[0] != "<" and inner != "<locals>"]
    return classes[-1] if classes else ""
