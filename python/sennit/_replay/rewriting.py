"""Writes the copy that Python runs of a function that cannot be replayed whole."""

import __future__

import ast
import copy
import itertools
from collections.abc import Callable, Sequence
from types import CellType, CodeType, FunctionType
from typing import Any

from .._tracing.definition import Definition
from .._tracing.source import class_around, codes_in
from .runs import Run


def _parsed(lines: Sequence[str], place: ast.stmt) -> list[Any]:
    statements = ast.parse("\n".join(lines)).body
    for node in ast.walk(ast.Module(statements, [])):
        ast.copy_location(node, place)
    return statements


def attempt(run: Run, own: str, done: str, first: int, otherwise: list[ast.stmt]) -> list[ast.stmt]:
    """Tries a replay. `own` names the run, and `done` counts the statements that are done with, of
    which `first` come before it."""
    lines = [
        "_sennit_found = _sennit_missing",
        f"if not {own}._failure:",  # the call in which it fails may go on for long
        "    try:",
        f"        _sennit_given = ({''.join(f'{name}, ' for name in run.inputs)})",
        "    except NameError:",
        "        pass",
        "    else:",
        f"        _sennit_found = {own}(*_sennit_given)",
        "        del _sennit_given",
        "if _sennit_found is not _sennit_missing:",
        *(
            f"    if _sennit_found[{k}] is not _sennit_missing: {name} = _sennit_found[{k}]"
            for k, name in enumerate(run.outputs)
        ),
        "    if _sennit_found[-1] is not _sennit_missing: return _sennit_found[-1]",
        f"    {done} = {first} + _sennit_found[-2]",
        "    del _sennit_found",
    ]
    statements = _parsed(lines, run.body[0])
    statements[-1].orelse = otherwise
    return statements


def starting(done: str, place: ast.stmt) -> list[ast.stmt]:
    return _parsed([f"{done} = 0"], place)


def unless_done(done: str, first: int, statements: list[ast.stmt]) -> list[ast.stmt]:
    (test,) = _parsed([f"if {done} <= {first}: pass"], statements[0])
    test.body = statements
    return [test]


def timed(node: ast.stmt, line: int) -> list[ast.stmt]:
    lines = [
        "_sennit_start = _sennit_clock()",
        "try: pass",
        f"finally: _sennit_seconds[{line}] += _sennit_clock() - _sennit_start",
    ]
    start, guarded = _parsed(lines, node)
    guarded.body = [node]
    return [start, guarded]


def with_call_sites(node: Any, name_for: Callable[[ast.Call], str | None]) -> Any:
    """A copy, in which what a call calls first goes through the function that is named for it."""
    if isinstance(node, list):
        return [with_call_sites(each, name_for) for each in node]
    if not isinstance(node, ast.AST) or isinstance(
        node, ast.FunctionDef | ast.Lambda | ast.ClassDef
    ):
        return node
    made: Any = copy.copy(node)
    for field, value in ast.iter_fields(node):
        setattr(made, field, with_call_sites(value, name_for))
    if isinstance(node, ast.Call) and (name := name_for(node)):
        site = _parsed([f"{name}()"], made)[0].value
        site.args, made.func = [made.func], site
    return made


def function_like(
    original: FunctionType, definition: Definition, body: list[ast.stmt], values: dict[str, Any]
) -> FunctionType:
    """With another body, which may also name `values`."""
    code = original.__code__
    cells = dict(zip(code.co_freevars, original.__closure__ or (), strict=True))
    cells |= {name: CellType(value) for name, value in values.items()}
    # In a class of nearly the same name, private names are mangled alike.
    owner = class_around(code)
    scope = f"class ____{owner}:" if owner else "if True:"
    tree: Any = ast.parse(f"def outer({', '.join(cells)}):\n {scope}\n  global f\n  def f(): pass")
    declaration, function = tree.body[0].body[0].body
    # A global's qualified name is its own, so what it defines is named as in the original.
    declaration.names[0] = function.name = code.co_qualname
    function.args, function.body = _bare(definition.arguments), body
    ast.fix_missing_locations(tree)
    flags = code.co_flags & __future__.annotations.compiler_flag
    module = compile(tree, code.co_filename, "exec", flags, dont_inherit=True)
    *_, made = itertools.islice(codes_in(module), 4 if owner else 3)
    # Recordings know a function by its code, so those that it defines keep the original's.
    inner = {each: each for each in code.co_consts if type(each) is CodeType}
    constants = tuple(inner.get(of, of) if type(of) is CodeType else of for of in made.co_consts)
    made = made.replace(co_name=code.co_name, co_qualname=code.co_qualname, co_consts=constants)
    closure = tuple(cells[name] for name in made.co_freevars)
    return FunctionType(made, original.__globals__, closure=closure)


def _bare(arguments: ast.arguments) -> ast.arguments:
    """With no defaults, which the function itself holds, and no annotations."""
    bare = copy.deepcopy(arguments)
    bare.defaults, bare.kw_defaults = [], [None] * len(bare.kwonlyargs)
    for node in ast.walk(bare):
        if isinstance(node, ast.arg):
            node.annotation = None
    return bare
