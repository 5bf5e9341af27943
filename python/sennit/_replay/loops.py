"""Walks the loops of code between kernels, and chooses how each is recorded.

In order of preference: as one kernel, if its arrays are small (nests.py); as a repeat, perhaps
after a first pass or two (rolling.py); as one kernel, whatever its arrays; or unrolled.
"""

import ast
import contextlib
import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._numpy.array import Array
from .._numpy.in_kernel import TooLarge
from .._tracing.definition import own_nodes
from .._tracing.dynamic import value_of
from .._tracing.liveness import assigned_first, assigned_in_all, captured_in, live_in
from .._tracing.stand_ins import OwnCall, Symbol, Unknown, Unproved
from . import branches, host_calls, nests
from .branches import (
    BREAK,
    CONTINUE,
    DONE,
    NEXT,
    Exit,
    Exits,
    Jump,
)
from .host_calls import computed, fixed
from .nests import LONGEST_UNROLLED, Unsuited
from .rolling import Loop, Roller, Short, Unalike
from .statements import HostStatements
from .walk import MOST_STATEMENTS, ChangesContainer

MOST_PEELED = 2  # first passes, which may differ from the rest
MOST_CALLS_UNROLLED = 512
MOST_PASSES_FOLDED = 256  # of a loop on known numbers, whose results later shapes may need
# Up to the first, a launch costs more than the elements do. Beyond the second, threads gain enough
# to be worth unrolling a few passes for.
SMALL_ARRAY, LARGE_ARRAY, MOST_PASSES_UNROLLED = 256, 2**16, 64

BROKEN = "broken"  # a loop's own BREAK, while its `else` may break out of an outer loop


class HostLoops(HostStatements):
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
                with self._or_as_nest(node):
                    exits = self._passes(node, itertools.count(), loop_after)
        self._leave(node, exits)

    def For(self, node: ast.For) -> None:
        # Two loops that only give indices are likely to have enough iterations to share out.
        is_grid = [*map(type, node.body)] == [ast.For] and all(
            assigned_in_all([each.target]) & live_in(each.body)  # type: ignore[attr-defined]
            for each in (node, node.body[0])
        )
        if self._nests(node, LARGE_ARRAY if is_grid else SMALL_ARRAY):
            return
        try:
            start, over = self._iterable(node.iter)
        except Unproved:  # such as a zip of arrays
            if self._nests(node, math.inf):
                return
            raise
        array, over = (over, range(over.shape[0])) if self._is_long_array(over) else (None, over)

        def item(number: Any, first: int = 0) -> Any:
            if over.step != 1:
                number = self.combined(operator.mul, number, over.step)
            if offset := over.start + first * over.step:
                number = self.combined(operator.add, number, offset)
            if array is not None:
                return self.item(array, number)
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
            rest = None if start is not None else over if array is None else array
            if passes and rest is not None:
                rest = self.item(rest, slice(passes, None))
            return Loop(node, make_pass, handed_on, self._live(), arrays_before, count, items, rest)

        arrays_before = self.walk.lowering.memories
        is_long = type(over) is range and len(over) > LONGEST_UNROLLED
        is_rolled = is_long and isinstance(node.target, ast.Name)
        with self._before(node.orelse):
            live_after = self._live() if is_rolled else set()
        if array is not None and (not is_rolled or getattr(node.target, "id", "") in live_after):
            raise Unproved("it goes through an array")
        is_counted = start is not None or array is not None
        items = map(item, range(len(over))) if is_counted else self.items_of(over)
        with self._before([node]), self._or_as_nest(node):
            exits = self._passes(node, items, loop_after if is_rolled else None)
        target = getattr(node.target, "id", "")
        if is_rolled and DONE in exits and target not in assigned_in_all(node.body):
            exits[DONE].names[target] = item(len(over) - 1) if array is None else None
        self._leave(node, exits)

    def _is_long_array(self, value: Any) -> bool:
        if type(value) is Array:
            self.walk.lowering.in_memory(value)
        return type(value) in (np.ndarray, Array) and value.shape[0] > LONGEST_UNROLLED

    def _nests(
        self, node: ast.For | ast.While, largest: float, made: int = 0, rest: Any = None
    ) -> bool:
        """Makes one kernel of its passes after the first `made`, if it can."""
        walk = self.walk
        if (node, made) in walk.failed_nests or (
            made and isinstance(node, ast.For) and rest is None
        ):
            return False
        try:
            with self._after(node):
                largest = math.inf if node in walk.lessons.nests else largest
                nests.as_one_kernel(self, node, self._live(), rest if made else None, largest)
        except Exception as error:
            walk.check_may_try_again()
            if not isinstance(error, TooLarge):
                walk.failed_nests[node, made] = (
                    "" if isinstance(error, Unsuited | OwnCall) else str(error)
                )
            return False
        walk.long_loops += 1
        return True

    @contextlib.contextmanager
    def _or_as_nest(self, node: ast.For | ast.While) -> Iterator[None]:
        """If its passes cannot be recorded, the next attempt makes one kernel of it, however large
        its arrays."""
        try:
            yield
        except Exception:
            if (node, 0) not in self.walk.failed_nests:
                self._restart_as_nest(node)
            raise

    def _restart_as_nest(self, node: ast.For | ast.While) -> None:
        """Unless that has been tried."""
        walk = self.walk
        if not (node in walk.lessons.nests or walk.must_restart or self.reads.lacking):
            walk.lessons.nests.add(node)
            walk.restart()
            raise Unproved("its loop is long")

    @contextlib.contextmanager
    def _after(self, node: ast.stmt) -> Iterator[None]:
        """Its passes are not among what may run later."""
        outer = self._later
        self._later = outer[:-1] if outer and [*outer[-1]] == [node] else outer
        try:
            yield
        finally:
            self._later = outer

    def _iterable(self, node: ast.expr) -> tuple[Symbol | None, Any]:
        """Where a range's start varies: that, and the same range from 0."""
        is_call = isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
        call: Any = node
        function = self.value(call.func) if is_call and not call.keywords else None
        if function is reversed and len(call.args) == 1:
            items = self.value(call.args[0])
            if type(items) in (range, np.ndarray, Array):
                return None, self.item(items, slice(None, None, -1))
            return None, host_calls.call(self.walk, reversed, [items], {})
        if function is not range:
            return None, self.value(node)
        start, *rest = self.values(call.args)
        if not (rest and type(start) is Symbol and type(start.value) is int):
            return None, range(*fixed([start, *rest]))
        stop = rest[0]
        if type(value_of(stop)) is not int:  # one of NumPy's could wrap
            stop = computed(self.walk, operator.index, [stop])
        length = computed(self.walk, operator.sub, [stop, start])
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

    def _make_rest(self, loop: Loop, made: int) -> None:
        """Its passes after the first `made`."""
        walk = self.walk
        if self._nests(loop.node, SMALL_ARRAY, made, loop.rest):
            self.jump(BREAK)
        try:
            with self._tentatively():
                exits = Roller(self, loop).record()
                walk.long_loops += 1
                self.resume(exits)
        except Exception as error:
            walk.check_may_try_again()
            if isinstance(error, Short) or (isinstance(error, Unalike) and made < MOST_PEELED):
                raise
            may_unroll = loop.count and loop.count <= MOST_PASSES_UNROLLED
            if self._nests(loop.node, LARGE_ARRAY if may_unroll else math.inf, made, loop.rest):
                self.jump(BREAK)
            if isinstance(error, Unknown) and (reason := walk.failed_nests.get((loop.node, made))):
                raise Unproved(reason) from None
            raise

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
                    return self.then(exits, functools.partial(self._make_rest, loop, made))
                except Exception as error:
                    self.walk.check_may_try_again()
                    failure = error.with_traceback(None)
                    is_hopeful = isinstance(error, Unalike) and made < MOST_PEELED
                    loop_after = loop_after if is_hopeful else None
            exits = self.then(exits, functools.partial(self._make_pass, node, item))
            if NEXT not in exits:
                return exits
            calls_in_all = (self.walk.calls - calls) * (count or made + 1) / (made + 1)
            # Each array that a list keeps makes an unrolled graph slower to compile.
            most = MOST_PASSES_UNROLLED if type(failure) is ChangesContainer else MOST_STATEMENTS
            is_long = calls_in_all > MOST_CALLS_UNROLLED or (count or made) > most
            if type(node) is ast.While and made == MOST_PASSES_FOLDED and not calls_in_all:
                self._restart_as_nest(node)
            is_unsure = len(exits) > 1 and made >= LONGEST_UNROLLED
            if not loop_after and (is_unsure or is_long):
                raise failure
        return branches.renamed(self.walk, exits, NEXT, DONE)

    def _leave(self, node: ast.For | ast.While, exits: Exits) -> None:
        exits = branches.renamed(self.walk, exits, DONE, NEXT)
        exits = branches.renamed(self.walk, exits, BREAK, BROKEN)
        exits = self.then(exits, lambda: self.run(node.orelse))
        self.resume(branches.renamed(self.walk, exits, BROKEN, NEXT))
