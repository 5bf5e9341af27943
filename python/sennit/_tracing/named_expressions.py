"""Where `:=` is sure to have set a name, though a short circuit may skip it."""

import ast
import functools
from collections.abc import Sequence

from .definition import Definition

JUMPS = (ast.Break, ast.Continue, ast.Return, ast.Raise)

Sure = set[str] | None  # the names that have been set; None where no path leads


@functools.lru_cache(maxsize=1024)
def read_unguarded(definition: Definition) -> frozenset[str]:
    """Leaves out a name such as r in `if a and (r := b): use(r)`, which is read only once set."""
    read: set[str] = set()
    _follow_all(definition.node_body, set(), read)
    return frozenset(read)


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


def _follow_all(nodes: Sequence[ast.AST], sure: Sure, read: set[str]) -> Sure:
    for node in nodes:
        sure = sure if sure is None else _follow(node, sure, read)
    return sure


def _follow(node: ast.AST, sure: set[str], read: set[str]) -> Sure:
    """Adds to `read` the names that it may read and are not `sure`. Returns those sure after it."""
    ways: list[Sequence[ast.AST]]
    match node:
        case ast.Name(name, ast.Store()):
            return sure | {name}
        case ast.Name(name):
            read |= {name} - sure
            return sure
        case ast.AugAssign(ast.Name(name), _, value):
            return _follow_all([ast.Name(name, ast.Load()), value], sure, read)
        case ast.Assign(targets, value):
            return _follow_all([value, *targets], sure, read)
        case ast.NamedExpr(target, value):
            return _follow_all([value, target], sure, read)
        case ast.BoolOp(op, values):
            known = sure
            for each in values:
                _follow(each, known, read)
                known = known | _set_by(each, isinstance(op, ast.And))
            return sure | _set_by(node)
        case ast.For(target, items, body, other):
            _follow_all([items, target, *body], sure, read)
            _follow_all(other, sure, read)
            return sure
        case ast.GeneratorExp(item, clauses) | ast.ListComp(item, clauses):
            parts = [part for of in clauses for part in (of.iter, of.target, *of.ifs)]
            _follow_all([*parts, item], sure, read)
            return sure
        case ast.Assert(test, message):
            ways = [[], [ast.Raise(message, None)]]
        case ast.If(test, then, other) | ast.While(test, then, other):
            ways = [then, other]
        case ast.IfExp(test, first, second):
            ways = [[first], [second]]
        case _:
            _follow_all([*ast.iter_child_nodes(node)], sure, read)
            is_plain = isinstance(node, ast.expr | ast.Expr) and not isinstance(node, ast.Lambda)
            return None if isinstance(node, JUMPS) else sure | _set_by(node) if is_plain else sure
    _follow(test, sure, read)
    pairs = zip(ways, (True, False), strict=True)
    ends = [_follow_all(way, sure | _set_by(test, outcome), read) for way, outcome in pairs]
    if isinstance(node, ast.While):  # which `break` may leave
        return sure | _set_by(test)
    reached = [end for end in ends if end is not None]
    return set.intersection(*reached) if reached else None
