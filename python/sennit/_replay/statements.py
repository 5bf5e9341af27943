"""Walks the branches and loops of code between loops."""

import ast
import contextlib
import copy
import functools
import itertools
import operator
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from .. import _core
from .._labels import thread as labels
from .._tracing.definition import own_nodes
from .._tracing.liveness import assigned_first, assigned_in_all, captured_in, live_in, loaded_in
from .._tracing.stand_ins import Symbol, Unproved
from . import branches
from .branches import (
    BREAK,
    CONTINUE,
    DONE,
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
from .host_calls import computed, fixed
from .host_expressions import HostExpressions
from .rolling import Loop, Roller, Unalike
from .walk import MOST_STATEMENTS

LONGEST_UNROLLED = 8  # a longer loop becomes a repeat, if its passes are alike
MOST_PEELED = 2  # first passes, which may differ from the rest
MOST_CALLS_UNROLLED = 512

BROKEN = "broken"  # a loop's own BREAK, while its `else` may break out of an outer loop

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
        return captured.union(self.wanted, *map(live_in, self._later))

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
        return {RESULT: result, **{name: self.names[name] for name in captured}}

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

    def _begin_pass(self, node: ast.For | ast.While, item: Any) -> None:
        if isinstance(node, ast.For):
            self.assign(node.target, item, self.names)
        else:
            self.branch(self.condition(node.test), lambda: None, lambda: self.jump(DONE))

    def _make_pass(self, node: ast.For | ast.While, item: Any) -> None:
        with self._before(node.body):
            exits = self.exits_of(lambda: self._begin_pass(node, item))
        self.walk.loops += 1
        try:
            exits = self.then(exits, lambda: self.run(node.body))
        finally:
            self.walk.loops -= 1
        self.resume(branches.renamed(self.walk, exits, CONTINUE, NEXT))

    def While(self, node: ast.While) -> None:
        def briefly() -> None:
            with self._tentatively():
                for _ in range(LONGEST_UNROLLED + 1):
                    if NEXT not in (exits := self.exits_of(lambda: self._make_pass(node, None))):
                        raise Jump(exits)
                    if len(exits) > 1:
                        break
                    self.resume(exits)
                raise Unproved("its loop is long, or a result ends it")

        def loop_after(_: int) -> Loop:
            make_pass = functools.partial(self._make_pass, node)
            return Loop(node, make_pass, self._handed_on(node), self._live(), arrays_before)

        arrays_before = self.walk.lowering.memories
        with self._before([node]):
            try:
                exits = self.exits_of(briefly)
            except Exception:
                self.walk.check_may_try_again()
                exits = self._passes(node, itertools.count(), loop_after)
        self._leave(node, exits)

    def For(self, node: ast.For) -> None:
        start, over = self._iterable(node.iter)

        def item(number: Any, first: int = 0) -> Any:
            if over.step != 1:
                number = self.combined(operator.mul, number, over.step)
            if offset := over.start + first * over.step:
                number = self.combined(operator.add, number, offset)
            return number if start is None else self.combined(operator.add, number, start)

        def loop_after(passes: int) -> Loop:
            handed_on, target = self._handed_on(node), getattr(node.target, "id", "")
            jumps = (each for part in node.body for each in own_nodes(part))
            may_stop = any(isinstance(each, ast.Break | ast.Return) for each in jumps)
            is_used = target in live_in(node.body) | captured_in(self.definition.node_body)
            may_differ = may_stop or target in assigned_in_all(node.body)
            counts = is_used or (target in live_after and may_differ)
            make_pass = functools.partial(self._make_pass, node)
            items = functools.partial(item, first=passes) if counts else None
            handed_on, count = handed_on - {target}, len(over) - passes
            return Loop(node, make_pass, handed_on, self._live(), arrays_before, count, items)

        arrays_before = self.walk.lowering.memories
        is_long = type(over) is range and len(over) > LONGEST_UNROLLED
        is_rolled = is_long and isinstance(node.target, ast.Name)
        with self._before(node.orelse):
            live_after = self._live() if is_rolled else set()
        items = map(item, range(len(over))) if start is not None else self.items_of(over)
        with self._before([node]):
            exits = self._passes(node, items, loop_after if is_rolled else None)
        target = getattr(node.target, "id", "")
        if is_rolled and DONE in exits and target not in assigned_in_all(node.body):
            exits[DONE].names[target] = item(len(over) - 1)
        self._leave(node, exits)

    def _iterable(self, node: ast.expr) -> tuple[Symbol | None, Any]:
        """Where a range's start varies: that, and the same range from 0."""
        is_call = isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
        call: Any = node
        if not (is_call and not call.keywords and self.value(call.func) is range):
            return None, self.value(node)
        start, *rest = self.values(call.args)
        if not (rest and type(start) is Symbol and type(start.value) is int):
            return None, range(*fixed([start, *rest]))
        length = computed(self.walk, operator.sub, [rest[0], start])
        return start, range(0, *fixed([length, *rest[1:]]))

    def _handed_on(self, node: ast.For | ast.While) -> set[str]:
        """The names that a pass assigns, and whose values may outlast the next one."""
        overwritten = assigned_first(node.body) if isinstance(node, ast.For) else set()
        overwritten -= live_in(node.body) | captured_in(self.definition.node_body)
        return (assigned_in_all(node.body) & self._live()) - overwritten

    @contextlib.contextmanager
    def _tentatively(self) -> Iterator[None]:
        """If that raises an Exception, nothing has happened."""
        names, calls, self.names = self.names, self.walk.calls, dict(self.names)
        with self.walk.body("loop") as body:
            try:
                yield
            except Jump:
                body.end_in_line()
                raise
            except Exception:
                self.names, self.walk.calls = names, calls
                raise
            body.end_in_line()

    def _roll(self, loop: Loop) -> None:
        with self._tentatively():
            self.resume(Roller(self, loop).record())

    def _passes(
        self,
        node: ast.For | ast.While,
        items: Iterator[Any],
        loop_after: Callable[[int], Loop] | None,
    ) -> Exits:
        """Rolls up `loop_after(k)` for the least k that allows it, or else unrolls them all."""
        exits, calls = {NEXT: Exit(True, self.names)}, self.walk.calls
        failure: Exception = Unproved("its loop is long, and the passes differ")
        count = None
        for made, item in enumerate(items):
            if loop_after:
                try:
                    loop = loop_after(made)
                    count = count or loop.count
                    return self.then(exits, functools.partial(self._roll, loop))
                except Exception as error:
                    self.walk.check_may_try_again()
                    failure = error.with_traceback(None)
                    is_hopeful = isinstance(error, Unalike) and made < MOST_PEELED
                    loop_after = loop_after if is_hopeful else None
            exits = self.then(exits, functools.partial(self._make_pass, node, item))
            if NEXT not in exits:
                return exits
            calls_in_all = (self.walk.calls - calls) * (count or made + 1) / (made + 1)
            is_long = calls_in_all > MOST_CALLS_UNROLLED or (count or 0) > MOST_STATEMENTS
            is_unsure = len(exits) > 1 and made >= LONGEST_UNROLLED
            if not loop_after and (is_unsure or is_long):
                raise failure
        return branches.renamed(self.walk, exits, NEXT, DONE)

    def _leave(self, node: ast.For | ast.While, exits: Exits) -> None:
        exits = branches.renamed(self.walk, exits, DONE, NEXT)
        exits = branches.renamed(self.walk, exits, BREAK, BROKEN)
        exits = self.then(exits, lambda: self.run(node.orelse))
        self.resume(branches.renamed(self.walk, exits, BROKEN, NEXT))
