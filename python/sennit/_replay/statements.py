"""Walks the branches and jumps of code between loops."""

import ast
import contextlib
import copy
import functools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from .. import _core
from .._labels import thread as labels
from .._tracing import attributes
from .._tracing.liveness import captured_in, live_in, loaded_in
from .._tracing.stand_ins import Unproved
from . import branches
from .branches import (
    BREAK,
    CONTINUE,
    NEXT,
    RESULT,
    RETURN,
    Exit,
    Exits,
    Flag,
    Jump,
    Raised,
    both,
)
from .host_expressions import HostExpressions

Step = Callable[[], object]


class HostStatements(HostExpressions):
    wanted: frozenset[str] = frozenset()  # by code that follows all that is being walked
    _later: tuple[Sequence[ast.stmt], ...] = ()  # what may run after the current statement

    def execute(self, node: ast.stmt) -> None:
        self.count_statement()
        method = getattr(self, type(node).__name__, None)
        if method is None:
            raise Unproved(f"Python runs its `{ast.unparse(node).split()[0].strip(':')}`")
        self.walk.lowering.settle()
        self.locate(node.lineno)
        method(node)
        self.walk.lowering.settle()

    def locate(self, line: int, label: str = "") -> None:
        """Of what is recorded next."""
        file = self.function.__code__.co_filename
        _core.set_line(file, line)
        labels.label = label or f"{os.path.basename(file)}:{line}"

    def run(self, statements: Sequence[ast.stmt], execute: Any = None) -> None:
        for place, node in enumerate(statements):
            with self._before(rest := statements[place + 1 :]):
                exits = self.exits_of(functools.partial(execute or self.execute, node))
            if [*exits] != [NEXT]:
                return self.resume(self.then(exits, functools.partial(self.run, rest, execute)))

    @contextlib.contextmanager
    def _before(self, *later: Sequence[ast.stmt]) -> Iterator[None]:
        outer, self._later = self._later, (*self._later, *later)
        try:
            yield
        finally:
            self._later = outer

    def _live(self) -> set[str]:
        captured = captured_in(self.definition.node_body)
        return captured.union(self.wanted, self.walk.attributes.targets, *map(live_in, self._later))

    def exits_of(self, step: Step) -> Exits:
        try:
            step()
        except Jump as jump:
            return jump.exits
        return {NEXT: Exit(True, self.names)}

    def resume(self, exits: Exits) -> None:
        if [*exits] != [NEXT]:
            raise Jump(exits)
        self.names = exits[NEXT].names

    def jump(self, way: str) -> NoReturn:
        raise Jump({way: Exit(True, self.names)})

    def _exits_under(self, flag: Flag, names: dict[str, Any], step: Step) -> Exits:
        def recorded() -> Exits:
            self.names = dict(names)
            exits, kept = self.exits_of(step), self._live() | {RESULT}
            # A View that no name holds can be fused away.
            for each in exits.values():
                each.names.update({
                    name: None
                    for name, value in each.names.items()
                    if name not in kept and value is not names.get(name)
                })  # fmt: skip
            return exits

        exits = branches.under(self.walk, flag, recorded)
        return {way: Exit(both(flag, each.flag), each.names) for way, each in exits.items()}

    def then(self, exits: Exits, step: Step) -> Exits:
        """Takes a step where the code has not jumped."""
        if NEXT not in exits:
            return exits
        (flag, names), others = exits[NEXT], {way: exits[way] for way in exits if way != NEXT}
        if others:
            return branches.joined(self.walk, others, self._exits_under(flag, names, step))
        self.names = names
        return self.exits_of(step)

    def branch(self, flag: Flag, then: Step, otherwise: Step = lambda: None) -> None:
        if type(flag) is bool:
            (then if flag else otherwise)()
            return
        names = self.names
        first = self._exits_under(flag, names, then)
        self.resume(branches.joined(self.walk, first, self._exits_under(~flag, names, otherwise)))

    def If(self, node: ast.If) -> None:
        flag = self.condition(node.test)
        self.branch(flag, lambda: self.run(node.body), lambda: self.run(node.orelse))

    def Return(self, node: ast.Return) -> None:
        result = self.returned(node.value) if node.value else None
        self.walk.lowering.settle()
        raise Jump({RETURN: Exit(True, self.names_for_return(result))})

    def names_for_return(self, result: Any) -> dict[str, Any]:
        captured = captured_in(self.definition.node_body) & self.names.keys()
        kept = {name: self.names[name] for name in captured}
        return {RESULT: result, **kept, **attributes.among(self.names)}

    def Raise(self, node: ast.Raise | ast.Assert) -> None:
        if self.walk.depth or self.walk.blocks or not self.walk.conditions:
            raise Unproved("it raises")
        code = self.function.__code__
        own = {*self.definition.locals, *code.co_freevars}
        statement = copy.copy(node)
        if isinstance(statement, ast.Assert):
            statement.test = ast.copy_location(ast.Constant(False), node)
        if any(each.startswith("__") for each in re.findall(r"\w+", ast.unparse(statement))):
            raise Unproved("it raises with a private name")
        compiled = compile(ast.Module([statement], []), code.co_filename, "exec")
        names = {name: self.returned(ast.Name(name)) for name in own & loaded_in(statement)}
        raised = Raised(compiled.replace(co_name=code.co_name), self.function.__globals__, names)
        raise Jump({RETURN: Exit(True, self.names_for_return(raised))})

    def Assert(self, node: ast.Assert) -> None:
        if __debug__:
            self.branch(self.condition(node.test), lambda: None, lambda: self.Raise(node))

    def Break(self, node: ast.Break) -> None:
        self.jump(BREAK)

    def Continue(self, node: ast.Continue) -> None:
        self.jump(CONTINUE)
