"""What can be worked out from a function's syntax tree alone."""

import ast
import copy
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from .._numbers.number import Unset

SCOPES = (ast.FunctionDef, ast.Lambda, ast.ClassDef, ast.AsyncFunctionDef)


class Definition:
    def __init__(self, node: ast.FunctionDef | ast.Lambda, lines: Sequence[str]) -> None:
        self.lines = lines
        self.arguments = node.args
        if isinstance(node, ast.Lambda):
            self.name = "<lambda>"
            body: list[ast.stmt] = [ast.copy_location(ast.Return(node.body), node.body)]
        else:
            self.name, body = node.name, node.body
        self.positional = [each.arg for each in node.args.posonlyargs + node.args.args]
        others = [*node.args.kwonlyargs, node.args.vararg, node.args.kwarg]
        self.locals = {*self.positional, *(each.arg for each in others if each)}
        self.locals.update(*map(assigned_in, body))
        nodes = [each for part in body for each in own_nodes(part)]
        self.locals.difference_update(
            *(each.names for each in nodes if isinstance(each, ast.Global | ast.Nonlocal))
        )
        self.suspends = any(isinstance(each, ast.Yield | ast.YieldFrom) for each in nodes)
        self.node_body = body  # as it is written

        # Nothing follows these, so they need no jump.
        self.last_returns: set[ast.stmt] = set()
        self.body = self._ending_in_returns(body, node)
        returns = (n for part in body for n in own_nodes(part) if isinstance(n, ast.Return))
        self.jumps_out = any(each not in self.last_returns for each in returns)

    def _ending_in_returns(self, body: list[ast.stmt], parent: ast.AST) -> list[ast.stmt]:
        """Moves what follows `if c: return` into its `else`."""
        for place, statement in enumerate(body):
            if isinstance(statement, ast.Return):
                self.last_returns.add(statement)
                return body[: place + 1]
            if isinstance(statement, ast.If):
                rest, branches = body[place + 1 :], (statement.body, statement.orelse)
                if any(map(_always_returns, branches)):
                    moved = copy.copy(statement)
                    moved.body, moved.orelse = (
                        self._ending_in_returns(b if _always_returns(b) else b + rest, statement)
                        for b in branches
                    )
                    return [*body[:place], moved]
        end = ast.copy_location(ast.Return(None), body[-1] if body else parent)
        self.last_returns.add(end)
        return [*body, end]


def _always_returns(body: Sequence[ast.stmt]) -> bool:
    return any(
        isinstance(each, ast.Return)
        or (
            isinstance(each, ast.If) and _always_returns(each.body) and _always_returns(each.orelse)
        )
        for each in body
    )


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Not those inside a nested function, nor a comprehension's variables."""
    yield node
    if not isinstance(node, SCOPES):
        for child in ast.iter_child_nodes(node):
            if not (isinstance(node, ast.comprehension) and child is node.target):
                yield from own_nodes(child)


@functools.lru_cache(maxsize=1024)
def assigned_in(node: ast.AST) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for each in own_nodes(node):
        if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load):
            names[each.id] = None
        elif isinstance(each, ast.FunctionDef):
            names[each.name] = None
    return tuple(names)


def jumps_in(node: ast.AST) -> bool:
    """Whether it has a `break` or a `continue` for a loop around it."""
    if isinstance(node, ast.For | ast.While):
        return any(map(jumps_in, node.orelse))
    is_jump = isinstance(node, ast.Break | ast.Continue)
    return is_jump or any(map(jumps_in, ast.iter_child_nodes(node)))


@functools.lru_cache(maxsize=1024)
def has_break_or_continue(loop: ast.For) -> bool:
    return any(map(jumps_in, loop.body))


@functools.lru_cache(maxsize=1024)
def is_harmless(node: ast.expr) -> bool:
    """Whether it may be evaluated when Python would not: it reads no array, and calls nothing."""
    risky = (ast.Subscript, ast.Call, ast.NamedExpr, ast.ListComp, ast.GeneratorExp)
    return not any(isinstance(each, risky) for each in ast.walk(node))


@functools.lru_cache(maxsize=1024)
def nested_definition(node: ast.FunctionDef | ast.Lambda, outer: Definition) -> Definition:
    return Definition(node, outer.lines)


# What a call on a generator comes to: how it starts, what each ITEM does, and its result.
FOLDS = {
    "sum": ("_total = 0", "_total = _total + ITEM", "return _total"),
    "prod": ("_total = 1", "_total = _total * ITEM", "return _total"),
    "any": ("pass", "if ITEM: return True", "return False"),
    "all": ("pass", "if not ITEM: return False", "return True"),
} | {
    name: (
        "_best, _has_one = UNSET, False",
        f"_best, _has_one = {name}(_best, _new) if ((_new := ITEM), _has_one)[1] else _new, True",
        f"if not _has_one: raise ValueError('{name}() of an empty sequence')\nelse: return _best",
    )
    for name in ("min", "max")
}


@functools.lru_cache(maxsize=1024)
def folding_definition(name: str, of: ast.expr, outer: Definition) -> Definition:
    """A function that loops as `name(of)` does, so that its range may be data.

    Its argument is what the first `for` of a generator goes through, or else `of` itself.
    """

    class Placed(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            if isinstance(node, ast.Name) and node.id == "ITEM":
                return generator.elt
            if isinstance(node, ast.Name) and node.id == "UNSET":
                node = ast.Constant(Unset())
            return ast.copy_location(self.generic_visit(node), of)

    def parsed(text: str) -> Any:
        return Placed().visit(ast.parse(text).body[0])

    is_generator = isinstance(of, ast.GeneratorExp | ast.ListComp)
    generator: Any = of if is_generator else parsed("(_item for _item in _items)").value
    start, step, end = map(parsed, FOLDS[name])
    for clause in reversed(generator.generators):
        for test in reversed(clause.ifs):
            step = ast.copy_location(ast.If(test, [step], []), of)
        step = ast.copy_location(ast.For(clause.target, clause.iter, [step], []), of)
    step.iter = parsed("_items").value
    function = parsed(f"def {name}(_items): pass")
    function.body = [start, step, end]
    return Definition(function, outer.lines)


def appending(node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """The receiver and the item, of a statement such as `a.append(x)` or `a.b.append(x)`."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(receiver, "append"), [item], [])):
            is_simple = isinstance(getattr(receiver, "value", receiver), ast.Name)
            is_named = is_simple and isinstance(receiver, ast.Name | ast.Attribute)
            return (receiver, item) if is_named and not isinstance(item, ast.Starred) else None
    return None
