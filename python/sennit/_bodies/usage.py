"""Which names some code mentions, and how, going by its syntax."""

import ast
import functools
from collections import Counter
from collections.abc import Container, Sequence
from types import CodeType, FunctionType
from typing import Any

from .._tracing.definition import SCOPES, Definition
from .._tracing.liveness import assigned_in_all, live_in
from .._tracing.source import codes_in, definition_of, statement_around


class Usage:
    def __init__(self, body: Sequence[ast.stmt], own: Container[str] = ()) -> None:
        """`own` has the variables that nothing outside the code can see."""
        self.outer: set[str] = set()  # names that may be globals
        self.modules: set[str] = set()  # that it imports
        self.attributes: set[str] = set()
        self.strings: set[str] = set()  # which getattr may be given
        self.loads: set[str] = set()
        self.tallies: set[str] = set()  # loaded only to be counted up, or appended to
        self.stores: Counter[str] = Counter()
        self.first_stored = assigned_in_all(body) - live_in(body)  # before any load, on every path
        for statement in body:
            self._add(statement, own)
            for target in getattr(statement, "targets", ()):
                if (
                    isinstance(target, ast.Attribute)
                    and target.attr not in self.loads | self.tallies
                ):
                    self.first_stored.add(target.attr)

    def _add(self, node: ast.AST, own: Container[str], tallied: ast.AST | None = None) -> None:
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            inner = Definition(node, []).locals
            own = {name for name in self._names_in(node) if name in own or name in inner}
        elif isinstance(node, ast.Import | ast.ImportFrom):
            names = {each.name for each in node.names}
            self.modules |= names if isinstance(node, ast.Import) else {node.module or ""}
            self.attributes |= names if isinstance(node, ast.ImportFrom) else set()
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            self.strings.add(node.value)
            self.loads.add(node.value)
        elif isinstance(node, ast.Attribute) or (isinstance(node, ast.Name) and node.id not in own):
            name = node.attr if isinstance(node, ast.Attribute) else node.id
            (self.attributes if isinstance(node, ast.Attribute) else self.outer).add(name)
            self.stores[name] += not isinstance(node.ctx, ast.Load)
            if node is tallied or isinstance(node.ctx, ast.Load):
                (self.tallies if node is tallied else self.loads).add(name)
        elif isinstance(node, ast.AugAssign) and not _tallied_by(node):
            self.loads.add(getattr(node.target, "id", None) or getattr(node.target, "attr", ""))
        for child in ast.iter_child_nodes(node):
            self._add(child, own, _tallied_by(node) or tallied)

    @staticmethod
    def _names_in(node: ast.AST) -> set[str]:
        return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}

    def reads_old_value(self, name: str) -> bool:
        """Whether it may, other than in a tally."""
        is_one_thing = self.stores[name] == 1 or name not in self.attributes
        return name in self.loads and not (name in self.first_stored and is_one_thing)


def _tallied_by(node: ast.AST) -> ast.AST | None:
    """The `n` of `n += 1`, `n[0] += 1` or `n.append(...)`."""
    if isinstance(node, ast.Attribute) and node.attr == "append":
        return node.value
    if not (
        isinstance(node, ast.AugAssign)
        and isinstance(node.op, ast.Add)
        and isinstance(node.value, ast.Constant)
    ):
        return None
    if isinstance(node.target, ast.Subscript):
        return node.target.value if isinstance(node.target.slice, ast.Constant) else None
    return node.target


def usage_without_source(code: CodeType) -> Usage:
    """It may read whatever it names."""
    usage = Usage([])
    for each in codes_in(code):
        usage.outer |= set(each.co_names)
        usage.attributes |= set(each.co_names)
        usage.loads |= {*each.co_names, *each.co_freevars, *each.co_cellvars, *each.co_varnames}
    return usage


def usage_of(function: FunctionType) -> Usage:
    definition = definition_of(function)
    return _usage_in(definition) if definition else usage_without_source(function.__code__)


@functools.lru_cache(maxsize=1024)
def _usage_in(definition: Definition) -> Usage:
    return Usage(definition.node_body, definition.locals)


@functools.lru_cache(maxsize=1024)
def around_with(block: ast.With) -> tuple[Usage, Usage]:
    """Of its body, and of what may run after that."""
    later: list[ast.stmt] = []
    node: ast.AST = block
    while not isinstance(node, (*SCOPES, ast.Module)):
        around = statement_around(node)
        parts = [getattr(around, name, []) for name in ("body", "handlers", "orelse", "finalbody")]
        own: list[Any] = next((part for part in parts if node in part), [node])
        later += own[own.index(node) + 1 :]
        if isinstance(around, ast.Try | ast.TryStar):
            later += [ast.If(ast.Constant(True), part, []) for part in parts[1:] if part is not own]
        if isinstance(around, ast.For | ast.While):  # its next pass may come
            again = [each for each in around.body if each is not block]
            head = [ast.Expr(around.test)] if isinstance(around, ast.While) else []
            target = (
                [ast.Assign([around.target], ast.Constant(0))]
                if isinstance(around, ast.For)
                else []
            )
            later += [*head, ast.If(ast.Constant(True), [*target, *again], around.orelse)]
        node = around
    return Usage(block.body), Usage(later)
