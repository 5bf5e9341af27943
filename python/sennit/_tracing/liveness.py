"""Which names some statements read and assign, from their syntax alone."""

import ast
import functools
import itertools
from collections.abc import Iterable, Sequence

from .definition import SCOPES, assigned_in, own_nodes

USING_UP = {"sum", "prod", "fsum", "min", "max", "any", "all", "tuple", "list", "sorted", "join"}


@functools.lru_cache(maxsize=4096)
def loaded_in(node: ast.AST) -> frozenset[str]:
    """In nested functions too."""
    names = {
        each.id
        for each in ast.walk(node)
        if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Store)
    }
    updated = (each.target for each in ast.walk(node) if isinstance(each, ast.AugAssign))
    return frozenset(names | {each.id for each in updated if isinstance(each, ast.Name)})


def loaded_in_all(nodes: Iterable[ast.AST]) -> set[str]:
    return set().union(*map(loaded_in, nodes))


def assigned_in_all(nodes: Iterable[ast.AST]) -> set[str]:
    return set().union(*map(assigned_in, nodes))


def captured_in(nodes: Iterable[ast.AST]) -> set[str]:
    """What the functions and generators defined there may read, whenever they are used."""
    return set().union(*map(_captured_in, nodes))


@functools.lru_cache(maxsize=4096)
def _captured_in(node: ast.AST) -> frozenset[str]:
    scopes = (each for each in own_nodes(node) if isinstance(each, SCOPES))
    functions = (loaded_in(each) - _parameters_of(each) for each in scopes)
    used_up = {of for each in own_nodes(node) for of in _used_up_by(each)}
    kept = (of for of in own_nodes(node) if isinstance(of, ast.GeneratorExp) and of not in used_up)
    return frozenset().union(*functions, *map(read_later_by, kept))


def _used_up_by(node: ast.AST) -> Sequence[ast.expr]:
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(_, name), arguments) if name in USING_UP:
            return arguments
        case ast.Assign([ast.Tuple() | ast.List()], value) | ast.Starred(value):
            return [value]
    return []


def lazy_parts_of(generator: ast.GeneratorExp) -> list[ast.expr]:
    """What Python evaluates only as its items are taken: all but the first iterable."""
    first, *others = generator.generators
    return [generator.elt, *first.ifs, *(of for each in others for of in (each.iter, *each.ifs))]


def read_later_by(generator: ast.GeneratorExp) -> frozenset[str]:
    """The names that those parts read."""
    own = set().union(*(_names_in(each.target) for each in generator.generators))
    return frozenset(loaded_in_all(lazy_parts_of(generator)) - own)


def _parameters_of(node: ast.AST) -> set[str]:
    if not isinstance(node, ast.FunctionDef | ast.Lambda):
        return set()
    defaults = [each for each in (*node.args.defaults, *node.args.kw_defaults) if each]
    return {each.arg for each in node.args.posonlyargs + node.args.args} - loaded_in_all(defaults)


def live_in(statements: Sequence[ast.stmt], assigned: Iterable[str] = ()) -> set[str]:
    """The names that they may read before they assign them."""
    live: set[str] = set()
    _follow(statements, set(assigned), live)
    return live


def assigned_first(statements: Sequence[ast.stmt]) -> set[str]:
    """The names that they are certain to assign before any of them jumps."""
    jumps = (ast.Break, ast.Continue, ast.Return, ast.Raise, ast.Assert)
    first = itertools.takewhile(
        lambda node: not any(isinstance(each, jumps) for each in own_nodes(node)), statements
    )
    return _follow([*first], set(), set())


def counted_in(node: ast.AST) -> set[str]:
    """The names that it adds to, or takes from, in place."""
    updates = (each for each in own_nodes(node) if isinstance(each, ast.AugAssign))
    return {getattr(of.target, "id", "") for of in updates if isinstance(of.op, ast.Add | ast.Sub)}


def _follow(statements: Sequence[ast.stmt], assigned: set[str], live: set[str]) -> set[str]:
    """Returns the names that are then certain to have been assigned."""
    for each in statements:
        if isinstance(each, ast.If):
            live |= loaded_in(each.test) - assigned
            assigned = _follow(each.body, assigned, live) & _follow(each.orelse, assigned, live)
        elif isinstance(each, ast.For | ast.While):
            head = each.iter if isinstance(each, ast.For) else each.test
            targets = _names_in(each.target) if isinstance(each, ast.For) else set()
            live |= (loaded_in(head) | loaded_in(getattr(each, "target", head))) - assigned
            _follow(each.body, assigned | targets, live)
            _follow(each.orelse, assigned, live)
        elif isinstance(each, ast.With):
            live |= loaded_in_all(each.items) - assigned
            targets = assigned_in_all(each.items)
            _follow(each.body, assigned | targets, live)  # its manager may swallow an exception
            assigned = assigned | targets
        elif isinstance(each, ast.FunctionDef):
            live |= loaded_in(each) - _parameters_of(each) - assigned
            assigned = assigned | {each.name}
        else:
            live |= loaded_in(each) - assigned
            assigned = assigned.union(*map(_names_in, getattr(each, "targets", ())))
    return assigned


def _names_in(target: ast.expr) -> set[str]:
    if isinstance(target, ast.Tuple | ast.List):
        return set().union(*map(_names_in, target.elts))
    return {target.id} if isinstance(target, ast.Name) else set()
