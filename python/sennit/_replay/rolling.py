"""Records a few passes of a `for` or a `while`, and repeats them.

Swapped arrays need as many passes as bring them back. A number that one pass leaves for the next
is carried in a Variable. A trial finds out which names are of each sort.
"""

import ast
import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .._numbers.number import Scalar, Variable, kind_of, scalar
from .._numpy.array import Array
from .._numpy.lowering import is_made_since
from .._tracing import dynamic
from .._tracing.attributes import is_key
from .._tracing.dynamic import Dynamic, Row, value_of
from .._tracing.liveness import counted_in
from .._tracing.reads import MISSING
from .._tracing.stand_ins import Symbol, Unproved
from .._tracing.tables import LARGEST_INT, PASS, Table
from . import carried_arrays
from .branches import DONE, NEXT, Exit, Exits, Names, are_of_one_type, is_alike, under

if TYPE_CHECKING:
    from .statements import HostStatements

LONGEST_PERIOD = 6
USUAL_PASSES = 16  # of a `while`, to weigh its work
# Passes whose numbers differ pipeline only within the repeated body, so that gets several.
PASSES_PIPELINED, MOST_CALLS_PIPELINED = 8, 64
# A carried int is taken to be within CARRIED_INT. It starts far inside that, and a pass may move it
# by only LONGEST_STEP, so it would need 2**45 passes to leave.
CARRIED_INT, LONGEST_STEP = (-LARGEST_INT, LARGEST_INT), 16


class Unalike(Unproved):
    """The passes differ, though the later ones may not."""


class Short(Unproved):
    """It is better unrolled."""


@dataclasses.dataclass
class Loop:
    node: ast.For | ast.While
    make_pass: Callable[[Any], None]  # given its item
    handed_on: set[str]  # the names that a pass assigns, and whose values may outlast the next
    live: set[str]
    arrays_before: int  # how many had been made when it began
    count: int | None = None  # None for a `while`
    item: Callable[[Any], Any] | None = None  # from a pass's number, if the body uses that
    rest: Any = None  # a range or an array that has the items, unless they vary between replays


class Roller:
    def __init__(self, frame: "HostStatements", loop: Loop) -> None:
        self._frame, self._walk, self._reads, self._loop = frame, frame.walk, frame.reads, loop
        self._first = dict(frame.names)
        self._carried: list[str] = []
        self._arrays: set[str] = set()  # the names whose arrays are carried
        self._may_stop = False  # as a result decides
        self._open(self._first)

    def _open(self, names: Names) -> None:
        self._table = Table(self._reads, self._loop.count or 0)
        self._counter = Variable("pass", 0)
        self._variables = {name: _variable_for(name, names[name]) for name in self._carried}
        for name in self._carried:
            is_known = type(names[name]) not in (Dynamic, Scalar)
            self._table.start(name, self._table.input(names[name]) if is_known else None)

    def record(self) -> Exits:
        lowering = self._walk.lowering
        calls, before = self._walk.calls, (lowering.operations, lowering.elements)
        while not (period := self._tried()):
            self._walk.calls, (lowering.operations, lowering.elements) = calls, before
        periods = (self._loop.count or USUAL_PASSES) // period
        lowering.operations += (lowering.operations - before[0]) * periods
        lowering.elements += (lowering.elements - before[1]) * periods
        count, calls_per_pass = self._loop.count, (self._walk.calls - calls) / period
        self._walk.calls = calls
        differ = bool(self._loop.item or self._carried)
        is_short = count and differ and calls_per_pass * count <= MOST_CALLS_PIPELINED
        if not calls_per_pass:
            raise Unproved("its loop is long, and records nothing")
        if is_short and not self._may_stop:
            raise Short("its loop is short enough to unroll")
        if not (count or self._may_stop):
            raise Unproved("its loop does not end")
        self._open(self._first)
        if self._may_stop or not count:
            return self._repeated_while(period)
        copies = min(PASSES_PIPELINED, MOST_CALLS_PIPELINED / calls_per_pass) // period
        return self._repeated(count, period, int(max(copies * differ, 1)))

    def _tried(self) -> int | None:
        """The period; or None, if it has learnt something, and has to try again."""
        may_have_stopped, differing = self._may_stop, set[str]()
        arrays_before = self._walk.lowering.memories
        with self._walk.body("repeat"):
            self._open(self._first)
            passes = self._passes(self._first, 0)
            for period, exits in zip(range(1, LONGEST_PERIOD + 1), passes, strict=False):
                self._may_stop |= len(exits) > 1
                now = self._differing(exits[NEXT].names)
                if not now and period % self._table.modulus == 0:
                    return period if self._may_stop == may_have_stopped else None
                differing |= now
                if self._carries_arrays(now, exits[NEXT].names, arrays_before):
                    return None
                if counted := [name for name in sorted(now) if self._never_returns(name, exits)]:
                    self._carried += counted
                    return None
        if numbers := [name for name in sorted(differing) if _is_number(self._first.get(name))]:
            self._carried += numbers
            return None
        raise Unalike(
            f"its loop is long, and each pass changes {min(differing, default='its way')}"
        )

    def _carries_arrays(self, differing: set[str], names: Names, made_before: int) -> bool:
        """Whether it has found that a pass hands on arrays that it has made."""
        if not any(is_made_since(names.get(of), made_before) for of in differing):
            return False
        self._arrays |= {name for name in differing if type(names.get(name)) is Array}
        self._check_arrays(names)
        return True

    def _check_arrays(self, names: Names) -> None:
        live, since = self._loop.live.union(self._walk.attributes.targets), self._loop.arrays_before
        if not carried_arrays.can_carry(self._frame, self._arrays, self._first, names, live, since):
            raise Unalike(f"its loop is long, and each pass changes {min(self._arrays)}")

    def _differing(self, names: Names) -> set[str]:
        handed_on = self._loop.handed_on.union(self._walk.attributes.targets)
        return {
            name
            for name in handed_on.difference(self._carried, self._arrays)
            if not is_alike(self._first.get(name, MISSING), names.get(name, MISSING))
        }

    def _never_returns(self, name: str, exits: Exits) -> bool:
        """Whether it is a number that is unlikely to cycle, as `stage = (stage + 1) % 3` does."""
        old, new = self._first.get(name), exits[NEXT].names.get(name)
        if not (_is_number(old) or _is_number(new)):
            return False
        if not are_of_one_type(old, new):
            raise Unalike(f"its loop is long, and each pass changes the type of {name}")
        return type(new) not in (int, bool) or is_key(name) or name in counted_in(self._loop.node)

    def _passes(self, names: Names, first: int) -> Any:
        """Records one more for each item that is taken, which is the exits so far."""
        frame, number = self._frame, Scalar(self._counter)
        names = names | {name: self._loaded(name) for name in self._carried}
        exits = {NEXT: Exit(True, names)}
        for made in itertools.count():
            step = functools.partial(self._make_pass, number + made, first + made)
            exits = frame.then(exits, step)
            if NEXT not in exits:
                raise Unproved("its loop ends in a way that cannot be repeated")
            yield exits

    def _loaded(self, name: str) -> Any:
        first, number = self._first[name], Scalar(self._variables[name])
        if type(first) is Scalar:
            return scalar(number._held, first._kind)
        return Dynamic(self._reads, value_of(first), number, CARRIED_INT)

    def _make_pass(self, number: Scalar, sample: int) -> None:
        frame, loop, table = self._frame, self._loop, self._table
        counter = Dynamic(self._reads, sample, number, (0, (loop.count or 1) - 1))
        row = Row(table, counter.stored())
        counter.in_row(row, PASS).is_polynomial = True
        for name in self._carried:
            if type(old := frame.names[name]) is not Scalar:
                new = Dynamic(self._reads, value_of(old), dynamic.operand_of(old), CARRIED_INT)
                frame.names[name] = new.in_row(row, table.carried(name)) if loop.count else new
        exits = frame.exits_of(lambda: loop.make_pass(loop.item and loop.item(counter)))
        for name in self._carried if NEXT in exits else ():
            self._check_carried(name, new := exits[NEXT].names[name])
            table.advance(name, dynamic.formula_of(new, row))
        if self._may_stop and loop.count:
            is_last = functools.partial(operator.ge, number, loop.count - 1)
            exits = frame.then(exits, lambda: frame.branch(is_last(), lambda: frame.jump(DONE)))
        frame.resume(exits)

    def _check_carried(self, name: str, new: Any) -> None:
        if not are_of_one_type(first := self._first[name], new):
            raise Unalike(f"its loop is long, and each pass changes the type of {name}")
        if type(value_of(new)) is int:
            most = LARGEST_INT if type(first) is Dynamic else Symbol.SMALL
            for number, limit in ((first, most), (new, LARGEST_INT)):
                if max(map(abs, dynamic.bounds_of(number))) > limit + LONGEST_STEP:
                    raise Unproved(f"{name} might outgrow 64 bits")

    def _body(self, names: Names, first: int, passes: int, is_repeated: bool = True) -> Exits:
        *_, exits = itertools.islice(self._passes(names, first), passes)
        going = exits[NEXT].names
        if is_repeated and (self._differing(going) or passes % self._table.modulus):
            raise Unproved("its loop is long, and the passes differ")
        for name, variable in self._variables.items():
            variable.set(dynamic.operand_of(going[name]))
        self._counter += passes
        if self._arrays and is_repeated:
            self._check_arrays(going)
            flag, lowering = exits[NEXT].flag, self._walk.lowering
            copy = functools.partial(
                carried_arrays.hand_on, lowering, self._arrays, self._first, going
            )
            copy() if flag is True else under(self._walk, flag, copy)
            going |= {name: self._first[name] for name in self._arrays}
        return dict(exits)

    def _repeated(self, count: int, period: int, copies: int) -> Exits:
        names, done = self._first, 0
        for passes in (copies * period, period, count % period):
            if not (times := passes and (count - done) // passes):
                continue
            with self._walk.body("repeat") as body:
                exits = self._body(names, done, passes, passes >= period)
                if len(exits) > 1:
                    raise Unproved("its loop is long, and the passes differ")
                body.end_repeat(times) if times > 1 else body.end_in_line()
            names, done = exits[NEXT].names, done + times * passes
        self._table.close()
        return {DONE: Exit(True, names)}

    def _repeated_while(self, period: int) -> Exits:
        running = Variable("running", True)
        with self._walk.body("while", is_conditional=True) as body:
            exits = self._body(self._first, 0, period)
            running.set(exits.pop(NEXT).flag)
            if not exits or self._table.types:
                raise Unproved("its loop may stop early, and Python computes with its pass")
            body.end_while(running._held, None)
        self._table.close()
        if len(exits) == 1:
            return {way: Exit(True, each.names) for way, each in exits.items()}
        return exits


def _is_number(value: Any) -> bool:
    return type(value) is Scalar or dynamic.is_storable(value)


def _variable_for(name: str, first: Any) -> Variable:
    return Variable(name, dynamic.operand_of(first), dtype=kind_of(value_of(first)).dtype)
