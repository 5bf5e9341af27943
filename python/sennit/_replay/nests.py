"""Makes one kernel of a plain loop, with all the loops, branches and array code inside it.

The tracer of kernels does the work. The loop's names go in as the kernel's, and those that later
code reads come out through Variables and arrays. Where Python would raise, a check fails: see
undo.py.
"""

import ast
import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._arrays.view import MOST_DIMENSIONS, View
from .._numbers.checks import checking_at
from .._numbers.kind import INT, Interval
from .._numbers.number import convert
from .._numpy.array import Memory, acts_as_array
from .._numpy.in_kernel import KernelLowering, TooLarge
from .._numpy.lowering import is_made_since
from .._structures import mapped
from .._tracing.attributes import key_of
from .._tracing.calls import Calls
from .._tracing.definition import assigned_in, has_break_or_continue, own_nodes
from .._tracing.dynamic import Dynamic
from .._tracing.expressions import traced
from .._tracing.join import Slot
from .._tracing.liveness import captured_in, live_in, loaded_in
from .._tracing.sequences import Counted, counted
from .._tracing.stand_ins import OwnCall, Unproved
from .._tracing.trace import MOST_UNROLLED_COPIES, Trace
from .branches import Doubtful, Either, holds
from .carried_arrays import held_by_others
from .nest_outputs import TELLS_ARRAYS_APART, Later, Outputs

if TYPE_CHECKING:
    from .statements import HostStatements

# A loop that has no arrays is left for the walker to unroll, unless it runs so many statements.
LEAST_STATEMENTS = 2000
STATEMENTS_PER_OPERATION = 3  # of NumPy's, in time
CALLS_WORTH = 24  # a nest takes as long to compile as so many plain loops, so few are unrolled
LONGEST_UNROLLED = 8  # passes, which the walker takes one by one

Loop = ast.For | ast.While


class Unsuited(Unproved):
    """It is better recorded in another way."""


class _Nest(Calls):
    """The frame of the loop's function."""

    def __init__(self, trace: Trace, recorder: "_Recorder", counters: Sequence[int]) -> None:
        walker = recorder.walker
        super().__init__(trace, walker.definition, walker.function)
        self.outer, self._recorder, self._counters = walker.outer, recorder, counters

    def items_for(self, node: ast.For) -> Counted:
        recorder = self._recorder
        if node is recorder.node and recorder.rest is not None:
            return counted(recorder.rest)
        over = super().items_for(node)
        if node is recorder.node:
            recorder.check_is_long(over)
        return over

    def go_through(self, node: ast.For, over: Counted) -> bool:
        recorder = self._recorder
        if node in recorder.outer_loops:
            self.assign(
                node.target, over.item_at(self._counters[[*recorder.outer_loops].index(node)])
            )
            self.trace.loop_lengths.append(over.longest)
            self.run(node.body)
            return True
        if recorder.may_be_outer(node, over):
            recorder.outer_loops[node], self.trace.is_stale = (over.lo, over.hi), True
            self.trace.end_part()
        recorder.has_short_range |= over.is_fixed and over.length <= LONGEST_UNROLLED
        return super().go_through(node, over)


class _Recorder:
    def __init__(
        self, walker: "HostStatements", node: Loop, live: set[str], rest: Any, largest: float
    ) -> None:
        self.walker, self.node, self._lowering = walker, node, walker.walk.lowering
        self.rest, self._largest = rest, largest
        self._left = sorted(live.intersection(assigned_in(node)))
        # The outermost loops, whose passes are the kernel's iterations, with their ends.
        self.outer_loops: dict[ast.For, Interval] = {}
        self.has_short_range = False
        self._attributes: dict[str, tuple[Any, str]] = {}  # that it assigns to, by key
        self._appends = walker.walk.appends
        self.outputs: list[tuple[Any, Any]] = []  # as `Outputs.arrays`
        self._unshared = _unshared_arrays(walker, node, live)

    def check_is_long(self, over: Counted) -> None:
        is_short = over.is_fixed and over.length <= LONGEST_UNROLLED
        has_loops = any(
            isinstance(each, Loop) for part in self.node.body for each in own_nodes(part)
        )
        if over.has_objects or (is_short and not has_loops):
            raise Unsuited

    def may_be_outer(self, node: ast.For, over: Counted) -> bool:
        """Whether its passes share nothing but arrays, in which the passes look for collisions."""
        outer = [*self.outer_loops][-1].body if self.outer_loops else [self.node]
        called = {ast.unparse(of.func) for of in ast.walk(node.iter) if isinstance(of, ast.Call)}
        return (
            outer == [node]
            and len(self.outer_loops) < MOST_DIMENSIONS
            and "range" in called
            and called <= {"range", "len"}
            and over.is_fixed
            and over.length > 0
            and not (self._left or self._attributes or self._appends)
            and not (node.orelse or has_break_or_continue(node))
            and not live_in([node]).intersection(assigned_in(node))
        )

    def record(self, most_copies: int) -> dict[str, Any]:
        """What the names that it assigns then hold."""
        found: dict[str, Later] = {}

        def one_pass(trace: Trace) -> None:
            trace.is_nest, trace.most_copies = True, most_copies
            if trace.attributes.keys() - self._attributes.keys():
                if not self.walker.walk.lessons.may_assign:
                    raise Unsuited
                self._attributes |= trace.attributes
                self.outer_loops.clear()
            trace.attributes |= self._attributes
            lo, hi = zip(*self.outer_loops.values() or [(0, 1)], strict=True)
            self._lowering.record_loop(
                lo, hi, [], lambda counters, _: found.update(self._traced(trace, counters))
            )
            self._lowering.operations += trace.statements // STATEMENTS_PER_OPERATION
            self._lowering.operations += trace.arrays.operations
            self._lowering.elements += trace.arrays.elements

        self._lowering.traced(one_pass)
        self._lowering.note_loop()
        self.walker.walk.calls += CALLS_WORTH
        self._lowering.reads.given_ints.pop(self._lowering.label, None)  # in order, it still gains
        self._lowering.will_check()
        names = dict.fromkeys(assigned_in(self.node)) | {name: found[name]() for name in self._left}
        for key, (owner, name) in self._attributes.items():
            self.walker.walk.attributes.assign(owner, name, found[key](), names)
        return names

    def _traced(self, trace: Trace, counters: Sequence[int]) -> dict[str, Later]:
        _core.trace_without_contraction()
        _core.trace_keeping_order()
        trace.arrays = KernelLowering(trace, self._largest)
        if self._appends or TELLS_ARRAYS_APART in trace.notes:
            trace.arrays.copies.made = Slot(INT)
        for place, memory in enumerate(self._unshared):
            trace.arrays.copies.identities[memory] = -1 - place
        trace.conditions = 1  # so that a check that is sure to fail is still made in its turn
        frame = trace.active = _Nest(trace, self, counters)
        trace.frames.append(frame)
        trace.append = self._append
        if self._appends:
            self._appends.begin_pass(frame)
        attribute_of = self._lowering.reads.attribute
        before = self.walker.names | {
            key: attribute_of(*of) for key, of in self._attributes.items()
        }
        left = [*self._left, *self._attributes]
        for name in sorted(before.keys() & {*loaded_in(self.node), *left}):
            if before[name] is not Doubtful and not holds(before[name], Either):
                frame.names[name] = _for_kernel(before[name])
        entered = dict(frame.names)
        with checking_at(frame), self._guarding_attributes():
            if not frame.run([self.node]):
                raise Unproved("its loop does not end")
            self._check_arrays(trace)
            outputs = Outputs(self._lowering, trace, tells_identities=bool(self._appends))
            self.outputs = outputs.arrays
            found = {
                name: functools.partial(before.get, name)
                if frame.names.get(name) is entered.get(name, Doubtful)
                else outputs.of((name,), frame.look_up(name))
                for name in left
            }
        trace.end_part()
        return found

    def _append(self, frame: Calls, receiver: ast.expr, item: ast.expr) -> bool:
        self.walker.walk.meets_append = True
        return bool(self._appends and self._appends.take(frame, receiver, item))

    @contextlib.contextmanager
    def _guarding_attributes(self) -> Iterator[None]:
        """`getattr` would find a value from before the loop."""
        reads = self._lowering.reads
        outer = reads.assigned

        def assigned(register: int, name: str) -> Any:
            if key_of(register, name) in self._attributes:
                raise Unproved(f"its loop assigns to {name}, and finds it by that name")
            return outer(register, name)

        reads.assigned = assigned
        try:
            yield
        finally:
            reads.assigned = outer

    def _check_arrays(self, trace: Trace) -> None:
        is_column = self._lowering.reads.is_private if self._appends else lambda _: False
        given = {type(array) for array, _ in trace.windows.values() if not is_column(array)}
        if others := given - {np.ndarray, View, bytes, bytearray}:
            raise Unproved(f"its loop uses a {others.pop().__name__}")
        is_long = trace.statements >= LEAST_STATEMENTS
        if isinstance(self.node, ast.While):
            is_long = self.node in self.walker.walk.lessons.nests
        if not (given or trace.arrays.memories or is_long):
            if not self._appends:
                raise Unsuited
            self._appends.require_many(trace)


def _unshared_arrays(walker: "HostStatements", node: Loop, live: set[str]) -> list[Memory]:
    """Those that only the loop's own names hold, so that a copy is as good."""
    own = [walker.names.get(name) for name in assigned_in(node)]
    others = held_by_others(walker, map(walker.names.get, live.difference(assigned_in(node))))
    made_here = [
        each.memory
        for each in own
        if each is not None and is_made_since(each, walker.arrays_before)
    ]
    return [each for each in made_here if each not in others]


def _for_kernel(value: Any) -> Any:
    def number(each: Any) -> Any:
        if type(each) is Dynamic:
            return convert(each.stored(), each._kind, copy=True)
        return each if acts_as_array(each) else traced(each)

    return value if type(value) in (list, dict) else mapped(value, number)


def as_one_kernel(
    walker: "HostStatements", node: Loop, live: set[str], rest: Any, largest: float
) -> None:
    """Records it, or raises. `rest` has the items of a `for` that has begun. `largest` is the most
    elements that an operation may have."""
    walk, lowering = walker.walk, walker.walk.lowering
    returns = any(isinstance(each, ast.Return) for each in own_nodes(node))
    is_shared = captured_in(walker.definition.node_body).intersection(assigned_in(node))
    if node.orelse or returns or is_shared or not (lowering.may_check and lowering.is_allowed):
        raise Unsuited
    lowering.check_is_allowed()
    lowering.settle()
    walker.locate(node.lineno)
    recorder = _Recorder(walker, node, live, rest, largest)
    try:
        names = recorder.record(most_copies=1)
    except Exception as error:  # a counter may have to be known, to choose from a tuple
        if not recorder.has_short_range or isinstance(error, TooLarge | OwnCall):
            raise
        walk.check_may_try_again()
        names = recorder.record(MOST_UNROLLED_COPIES)
    walker.names = walker.names | names
    if walk.appends:
        walk.appends.outputs = [(identity(), array) for identity, array in recorder.outputs]
