"""Where `:=` is sure to have set a name, though a short circuit may skip it."""

import ast
import functools
from collections.abc import Sequence

from .definition import Definition, assigned_in

JUMPS = (ast.Break, ast.Continue, ast.Return, ast.Raise)


@functools.lru_cache(maxsize=1024)
def read_unguarded(definition: Definition) -> frozenset[str]:
    """Leaves out a name such as r in `if a and (r := b): use(r)`, which is read only once set."""
    return frozenset(_read_in_all(definition.node_body, set()))


def _set_by(node: ast.AST, outcome: bool | None = None) -> set[str]:
    """Of an expression that came out true, or false, or either way."""
    parts: Sequence[ast.AST]
    match node:
        case ast.BoolOp(op, values) if outcome == isinstance(op, ast.And):
            return set().union(*(_set_by(each, outcome) for each in values))
        case ast.UnaryOp(ast.Not(), operand):
            return _set_by(operand, None if outcome is None else not outcome)
        case ast.NamedExpr(target, value):
            return {target.id} | _set_by(value)
        case ast.BoolOp(_, [first, *_]) | ast.IfExp(first):
            parts = [first]
        case ast.Compare(left, _, rights):
            parts = [left, *(rights if outcome else rights[:1])]
        case _:
            parts = [*ast.iter_child_nodes(node)]
    return set().union(*map(_set_by, parts))


def _read_in_all(nodes: Sequence[ast.AST], sure: set[str]) -> set[str]:
    read: set[str] = set()
    for node in nodes:
        read |= _read_in(node, sure)
        if isinstance(node, ast.If) and isinstance(node.body[-1], JUMPS):
            sure = sure | _set_by(node.test, False)
        elif isinstance(node, ast.Assign):
            sure = sure.union(*map(assigned_in, node.targets))
        elif isinstance(node, ast.expr):
            sure = sure | _set_by(node)
    return read


def _read_in(node: ast.AST, sure: set[str]) -> set[str]:
    """The names that it may read, but for those that are sure to have been set."""
    match node:
        case ast.Name(name, ast.Load()):
            return {name} - sure
        case ast.AugAssign(ast.Name(name), _, value):
            return ({name} - sure) | _read_in(value, sure)
        case ast.BoolOp(op, values):
            read: set[str] = set()
            for each in values:
                read |= _read_in(each, sure)
                sure = sure | _set_by(each, isinstance(op, ast.And))
            return read
        case ast.If(test, then, other) | ast.While(test, then, other):
            ways: list[Sequence[ast.AST]] = [then, other]
        case ast.IfExp(test, first, second):
            ways = [[first], [second]]
        case ast.For(target, items, body, other):
            return _read_in_all([target, items, *body], sure) | _read_in_all(other, sure)
        case _:
            return _read_in_all([*ast.iter_child_nodes(node)], sure)
    pairs = zip(ways, (True, False), strict=True)
    return _read_in(test, sure).union(
        *(_read_in_all(of, sure | _set_by(test, k)) for of, k in pairs)
    )
