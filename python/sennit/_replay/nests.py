"""Makes one kernel of a plain loop, with all the loops, branches and array code inside it.

The tracer of kernels does the work. The loop's names go in as the kernel's, and those that later
code reads come out through Variables and arrays. Where Python would raise, a check fails: see
undo.py.
"""

import ast
import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._arrays.view import MOST_DIMENSIONS, View
from .._numbers.checks import checking_at, require
from .._numbers.kind import INT, TAG, Interval, Kind
from .._numbers.mixed import narrowed
from .._numbers.number import Mixed, Number, Scalar, Variable, bounds_of, convert
from .._numpy.array import Array, Memory, acts_as_array
from .._numpy.in_kernel import KernelLowering, TooLarge
from .._numpy.layouts import like
from .._numpy.lowering import is_made_since
from .._structures import mapped, rebuilt
from .._tracing.attributes import key_of
from .._tracing.calls import Calls
from .._tracing.definition import assigned_in, has_break_or_continue, own_nodes
from .._tracing.dynamic import Dynamic
from .._tracing.expressions import traced
from .._tracing.join import Slot
from .._tracing.liveness import captured_in, live_in, loaded_in
from .._tracing.sequences import Counted, counted
from .._tracing.stand_ins import OwnCall, Unproved
from .._tracing.tables import LARGEST_INT
from .._tracing.trace import MOST_UNROLLED_COPIES, Trace
from .branches import Doubtful, Either, holds
from .carried_arrays import memories_in
from .host_calls import is_value

if TYPE_CHECKING:
    from .statements import HostStatements

# A loop that has no arrays is left for the walker to unroll, unless it runs so many statements.
LEAST_STATEMENTS = 2000
STATEMENTS_PER_OPERATION = 3  # of NumPy's, in time
CALLS_WORTH = 24  # a nest takes as long to compile as so many plain loops, so few are unrolled
LONGEST_UNROLLED = 8  # passes, which the walker takes one by one

Loop = ast.For | ast.While
Later = Callable[[], Any]  # gives a value for the walker, once the kernel has been recorded


class Unsuited(Unproved):
    """It is better recorded in another way."""


class _Nest(Calls):
    """The frame of the loop's function."""

    def __init__(self, trace: Trace, recorder: "_Recorder", counters: Sequence[int]) -> None:
        walker = recorder.walker
        super().__init__(trace, walker.definition, walker.function)
        self.outer, self._recorder, self._counters = walker.outer, recorder, counters

    def For(self, node: ast.For) -> bool:
        recorder, over = self._recorder, counted(self.value(node.iter))
        if node is recorder.node:
            over = recorder.rest_of(over)
        if node in recorder.spread:
            self.assign(node.target, over.item_at(self._counters[[*recorder.spread].index(node)]))
            self.trace.loop_lengths.append(over.longest)
            self.run(node.body)
            return True
        if recorder.may_spread(node, over):
            recorder.spread[node], self.trace.is_stale = (over.lo, over.hi), True
            self.trace.end_part()
        recorder.has_short_range |= over.is_fixed and over.length <= LONGEST_UNROLLED
        return self.go_through(node, over)


class _Recorder:
    def __init__(
        self, walker: "HostStatements", node: Loop, live: set[str], passes_made: int, largest: float
    ) -> None:
        self.walker, self.node, self._lowering = walker, node, walker.walk.lowering
        self._passes_made, self._largest = passes_made, largest
        self._left = sorted(live.intersection(assigned_in(node)))
        # The outermost loops, whose passes are the kernel's iterations, with their ends.
        self.spread: dict[ast.For, Interval] = {}
        self.has_short_range = False
        self._leaves_arrays = False
        self._attributes: dict[str, tuple[Any, str]] = {}  # that it assigns to, by key
        self._unshared = _unshared_arrays(walker, node, live)

    def rest_of(self, over: Counted) -> Counted:
        is_short = over.is_fixed and over.length <= LONGEST_UNROLLED
        has_loops = any(
            isinstance(each, Loop) for part in self.node.body for each in own_nodes(part)
        )
        if over.has_objects or (is_short and not has_loops and not self._passes_made):
            raise Unsuited
        return (
            Counted(over.lo + self._passes_made, over.hi, over.item) if self._passes_made else over
        )

    def may_spread(self, node: ast.For, over: Counted) -> bool:
        """Whether its passes share nothing but arrays, in which the passes look for collisions."""
        outer = [*self.spread][-1].body if self.spread else [self.node]
        called = {ast.unparse(of.func) for of in ast.walk(node.iter) if isinstance(of, ast.Call)}
        return (
            outer == [node]
            and len(self.spread) < MOST_DIMENSIONS
            and "range" in called
            and called <= {"range", "len"}
            and over.is_fixed
            and over.length > 0
            and not (self._left or self._attributes or node.orelse or has_break_or_continue(node))
            and not live_in([node]).intersection(assigned_in(node))
        )

    def record(self, most_copies: int) -> dict[str, Any]:
        """What the names that it assigns then hold."""
        found: dict[str, Later] = {}

        def one_pass(trace: Trace) -> Trace:
            trace.is_nest, trace.most_copies = True, most_copies
            if trace.attributes.keys() - self._attributes.keys():
                self._attributes |= trace.attributes
                self.spread.clear()
            trace.attributes |= self._attributes
            lo, hi = zip(*self.spread.values() or [(0, 1)], strict=True)
            self._lowering.record_loop(
                lo, hi, [], lambda counters, _: found.update(self._traced(trace, counters))
            )
            self._lowering.operations += trace.statements // STATEMENTS_PER_OPERATION
            self._lowering.operations += trace.arrays.operations
            self._lowering.elements += trace.arrays.elements
            return trace

        self._lowering.traced(one_pass)
        self._lowering.note_loop()
        self.walker.walk.calls += CALLS_WORTH
        self._lowering.will_check()
        names = dict.fromkeys(assigned_in(self.node)) | {name: found[name]() for name in self._left}
        for key, (owner, name) in self._attributes.items():
            self.walker.walk.attributes.assign(owner, name, found[key](), names)
        return names

    def _traced(self, trace: Trace, counters: Sequence[int]) -> dict[str, Later]:
        _core.trace_without_contraction()
        _core.trace_keeping_order()
        trace.arrays = KernelLowering(trace, self._largest)
        trace.arrays.copies.made = Slot(INT) if self._leaves_arrays else None
        for place, memory in enumerate(self._unshared):
            trace.arrays.copies.identities[memory] = -1 - place
        trace.conditions = 1  # so that a check that is sure to fail is still made in its turn
        frame = trace.active = _Nest(trace, self, counters)
        trace.frames.append(frame)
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
            leaving = _Leaving(self, trace)
            found = {
                name: functools.partial(before.get, name)
                if frame.names.get(name) is entered.get(name, Doubtful)
                else leaving.of((name,), frame.look_up(name))
                for name in left
            }
        trace.end_part()
        return found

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
        given = {type(array) for array, _ in trace.windows.values()}
        if others := given - {np.ndarray, View, bytes, bytearray}:
            raise Unproved(f"its loop uses a {others.pop().__name__}")
        is_long = isinstance(self.node, ast.For) and trace.statements >= LEAST_STATEMENTS
        if not (given or trace.arrays.memories or is_long):
            raise Unsuited


class _Leaving:
    """Stores the values that outlast the kernel."""

    def __init__(self, recorder: _Recorder, trace: Trace) -> None:
        self._recorder, self._trace, self._lowering = recorder, trace, recorder._lowering
        self._identities: list[Any] = []

    def of(self, key: tuple[Any, ...], value: Any) -> Later:
        if isinstance(value, tuple):
            items = [self.of((*key, place), item) for place, item in enumerate(value)]
            return lambda: rebuilt(value, [item() for item in items])
        if type(value) is Array and value.is_fixed:
            return self._array(key, value)
        if type(value) is Mixed:
            return self._mixed(key, value)
        if isinstance(value, Number):
            return self._number(key, value)
        if type(value) in (list, dict) or not is_value(value):
            raise Unproved(f"its loop leaves {key[0]} for later code to use")
        return lambda: value

    def _stored(self, key: tuple[Any, ...], value: Any) -> Callable[[], Scalar]:
        make = functools.partial(Variable, key[0], dtype=value.dtype)
        if (variable := self._trace.made((key, value.dtype), make)) is not None:
            variable.set(convert(value, Kind(value.dtype)))
        return lambda: Scalar(variable)

    def _number(self, key: tuple[Any, ...], value: Any) -> Later:
        kind, stored = value._kind, self._stored(key, value)
        example = kind.dtype.type(1).item() if kind.weak else kind.dtype.type(1)
        bounds = bounds_of(value) if kind.is_python_int else None
        if bounds and kind.is_counter:
            bounds = max(bounds[0], -LARGEST_INT), LARGEST_INT  # it could not count so far
        return lambda: Dynamic(self._lowering.reads, example, stored(), bounds)

    def _mixed(self, key: tuple[Any, ...], value: Mixed) -> Later:
        tag, kinds = self._stored((*key, "tag"), convert(value._tag, TAG)), value._kind.among
        ways = [self._number((*key, kind.tag), narrowed(value, kind)) for kind in kinds]

        def chosen() -> Any:
            result = ways[0]()
            for kind, way in zip(kinds[1:], ways[1:], strict=True):
                result = Either(tag() == kind.tag, way(), result)
            return result

        return chosen

    def _array(self, key: tuple[Any, ...], value: Array) -> Later:
        """A copy. So no other name may hold the same array."""
        trace, layout = self._trace, like(value)
        if not self._recorder._leaves_arrays:
            self._recorder._leaves_arrays = trace.is_stale = True
        identity = trace.arrays.copies.identity_of(value)
        for other in (0, *self._identities):
            require(identity != other, "two names hold one array")
        self._identities.append(identity)
        make = functools.partial(self._lowering.allocated, layout)
        made = trace.made((key, value.shape, value.dtype), make)
        if made is not None:
            read, made.is_named = value.reader(), True
            trace.arrays.loop(made, lambda indices: made.write(indices, read(indices)))
        return lambda: made


def _unshared_arrays(walker: "HostStatements", node: Loop, live: set[str]) -> list[Memory]:
    """Those that only the loop's own names hold, so that a copy is as good."""
    own = [walker.names.get(name) for name in assigned_in(node)]
    others = [*memories_in([walker.names.get(name) for name in live.difference(assigned_in(node))])]
    made_here = [each for each in own if is_made_since(each, walker.arrays_before)]
    return [each for each in memories_in(made_here) if each not in others]


def _for_kernel(value: Any) -> Any:
    def number(each: Any) -> Any:
        if type(each) is Dynamic:
            return convert(each.stored(), each._kind, copy=True)
        return each if acts_as_array(each) else traced(each)

    return value if type(value) in (list, dict) else mapped(value, number)


def as_one_kernel(
    walker: "HostStatements", node: Loop, live: set[str], passes_made: int, largest: float
) -> None:
    """Records the rest of its passes, or raises. `largest` is the most elements that an operation
    may have."""
    walk, lowering = walker.walk, walker.walk.lowering
    returns = any(isinstance(each, ast.Return) for each in own_nodes(node))
    is_shared = captured_in(walker.definition.node_body).intersection(assigned_in(node))
    if node.orelse or returns or is_shared or not (lowering.may_check and lowering.is_allowed):
        raise Unsuited
    lowering.check_is_allowed()
    lowering.settle()
    walker.locate(node.lineno)
    recorder = _Recorder(walker, node, live, passes_made, largest)
    try:
        names = recorder.record(most_copies=1)
    except Exception as error:  # a counter may have to be known, to choose from a tuple
        if not recorder.has_short_range or isinstance(error, TooLarge | OwnCall):
            raise
        walk.check_may_try_again()
        names = recorder.record(MOST_UNROLLED_COPIES)
    walker.names = walker.names | names
