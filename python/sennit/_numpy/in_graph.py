"""Array code between kernels: each formula is a loop of the graph, and each new array a View."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from .. import _core
from .._arrays.foreign import Array as NdArray
from .._arrays.view import MOST_DIMENSIONS, View
from .._labels import thread as labels
from .._numbers.checks import checked, unchecked
from .._numbers.kind import INT, Interval
from .._numbers.number import Val, kind_of, scalar_of
from .._structures import mapped
from .._tracing import dynamic
from .._tracing.dynamic import Dynamic, numpy_never_raises, operand_of, value_of
from .._tracing.reads import Reads
from .._tracing.stand_ins import Symbol, Unproved
from .._tracing.trace import Trace, settled
from .._tracing.window import subscript
from .array import Array, Indices, Memory, Reader, Shape, longest
from .folding import Folding, Reduction, Terms, nothing
from .layouts import like, strided, supported
from .lowering import Lowering

T = TypeVar("T")

# A replay saves more than it costs for either of these, or for both of the next.
LEAST_OPERATIONS, LEAST_ELEMENTS = 10, 2**16
SOME_OPERATIONS, SOME_ELEMENTS = 6, 2**14
LARGEST_BESIDE_SOME = 2**20  # elements of an operation that gains nothing, and may lose a little
SAVED_PER_OPERATION, SAVED_PER_ELEMENT = 3e-7, 2e-10  # seconds
SECONDS_TO_RECORD, SECONDS_PER_LOOP = 2e-3, 3e-4


class GraphLowering(Lowering):
    """One recording's arrays."""

    def __init__(
        self, reads: Reads, escaping: set[int], may_check: bool, note_loop: Callable[[], None]
    ) -> None:
        """`escaping` has the numbers of the memories that an earlier attempt had to give out."""
        super().__init__()
        self.reads, self.escaping, self.may_check = reads, escaping, may_check
        self.bytes = 0  # in the memories that it keeps, before any is fused away
        self.loops = 0
        self.checking: int | None = None  # the first statement that has checks
        self.is_allowed = True
        self.is_in_body = False
        self.temporaries: set[int] = set()  # the ids of the arrays from outside that no name holds
        self._note_loop = note_loop
        self._largest = 0  # of its operations, in elements
        self._outside: dict[int, Array] = {}  # by an ndarray's id
        self._slices: dict[int, Callable[[], Array]] = {}

    @property
    def label(self) -> str:
        return labels.label

    @property
    def pays(self) -> bool:
        if self.operations >= LEAST_OPERATIONS or self.elements >= LEAST_ELEMENTS:
            return True
        has_some = self.operations >= SOME_OPERATIONS and self.elements >= SOME_ELEMENTS
        return has_some and self._largest <= LARGEST_BESIDE_SOME

    def count(self, elements: int, size: int = 0) -> None:
        super().count(elements, size)
        self._largest = max(self._largest, size)

    @property
    def worth(self) -> float:
        """The share of a recording's time that one replay saves over NumPy."""
        saved = self.operations * SAVED_PER_OPERATION + self.elements * SAVED_PER_ELEMENT
        return saved / (SECONDS_TO_RECORD + self.loops * SECONDS_PER_LOOP)

    def adopted(self, value: Any) -> Array:
        self.check_is_allowed()
        if type(value) is Array:
            return value
        if id(value) in self._slices:
            return self._slices[id(value)]()
        if type(value) is View:
            return Array(ghost := ghost_of_view(value), Memory(value, ghost))
        if id(value) not in self._outside:
            self._outside[id(value)] = Array(supported(value), Memory(value, value))
            self._outside[id(value)].is_named = id(value) not in self.temporaries
        return self._outside[id(value)]

    def note_slice(self, part: Any, as_array: Callable[[], Array]) -> None:
        """Loops then reach it through its base, so that the passes see one array."""
        self._slices.setdefault(id(part), lambda: (part, as_array())[1])  # which keeps its id

    def check_is_allowed(self) -> None:
        if not self.is_allowed:
            raise Unproved("it uses NumPy in a body that is recorded once")
        if not numpy_never_raises(self.reads):
            raise Unproved("NumPy's floating-point errors are set to raise, or to be told of")

    def are_known_to_overlap(self, a: Array, b: Array) -> bool:
        first, second = (of.memory.holder for of in (a, b) if of.memory)
        return View not in (type(first), type(second)) and self.reads.may_overlap(first, second)

    def will_check(self) -> None:
        if not self.may_check:
            raise Unproved("it needs a check, and the work beside it could not be undone cheaply")
        if self.checking is None:
            self.checking = self.reads.statement

    def gives_fresh_memory(self) -> bool:
        return self.memories in self.escaping and not self.is_in_body

    def constant(self, function: Callable[..., NdArray], given: Sequence[Any]) -> Any:
        made = supported(function(*map(value_of, given)))
        if Dynamic in map(type, given):
            return super().constant(function, given)
        if Symbol in map(type, given):
            return self.reads.called(function, given, made)
        return self.reads.constant(made)

    def allocated(self, layout: Array, make: Callable[[], NdArray] | None = None) -> Array:
        self.check_is_allowed()
        number, self.memories = self.memories, self.memories + 1
        ghost, shape, axes = layout.ghost, layout.shape, layout.axes
        if number in self.escaping:  # each replay makes its own
            make = make or functools.partial[NdArray](
                np.ndarray, ghost.shape, ghost.dtype, strides=ghost.strides
            )
            holder = self.reads.called(make, [], make())
            self.reads.names[id(holder)] = self.label
            self.reads.note_private(holder)
            return Array(ghost, Memory(holder, ghost, number), shape=shape)
        self.bytes += ghost.nbytes
        view = View(self.label, [longest(shape[axis]) for axis in axes] or [1], dtype=ghost.dtype)
        self.reads.note_private(view)
        return Array(
            ghost, Memory(view, ghost, number), lambda of: [of[axis] for axis in axes] or [0], shape
        )

    def loop(self, over: Array, body: Callable[[Indices], object], is_inmost: bool = True) -> None:
        self._record(over.shape, over.axes, body)

    def store(
        self, target: Array, read: Reader, sources: frozenset[Memory], is_plain: bool = True
    ) -> None:
        assert target.memory
        # Two arrays from outside may overlap. The passes see whether they do, and remove the copy.
        are_outside = target.memory.number is None and any(of.number is None for of in sources)
        if target.memory in sources or are_outside:
            read = self.in_memory(self.formula(like(target), read)).reader()
        self.loop(target, lambda indices: target.write(indices, read(indices)))

    def totals(self, folding: Folding, terms: Terms) -> list[Any]:
        def body(indices: Indices, refs: Sequence[int]) -> None:
            folding.add(folding.slots(refs), terms.read(indices))

        return [*map(scalar_of, self._record(terms.shape, terms.axes, body, folding.parts))]

    def _record(
        self,
        shape: Shape,
        axes: Sequence[int],
        body: Callable[..., object],
        reductions: Sequence[Reduction] = (),
    ) -> list[_core.Handle]:
        if len(axes) > MOST_DIMENSIONS:
            raise Unproved(f"it has an array of more than {MOST_DIMENSIONS} dimensions")

        def traced(counters: Sequence[int], accumulators: Sequence[int]) -> None:
            _core.trace_without_contraction()
            indices: list[Any] = [0] * len(shape)
            for axis, counter in zip(axes, counters, strict=False):
                indices[axis] = Val(counter, INT, (0, longest(shape[axis]) - 1))
            with unchecked():
                body(indices, *[accumulators] * bool(reductions))

        self.note_loop()
        ends = [shape[axis] for axis in axes] or [1]
        return self.traced(lambda _: self.record_loop([0] * len(ends), ends, reductions, traced))

    def record_loop(
        self,
        lo: Sequence[int],
        hi: Sequence[int],
        reductions: Sequence[Reduction],
        body: Callable[[Sequence[int], Sequence[int]], None],
    ) -> list[_core.Handle]:
        return _core.record_loop(
            self.label, lo, hi, reductions, body, nothing, nothing, False, False
        )

    def traced(self, record: Callable[[Trace], T]) -> T:
        """As `settled`."""
        self.reads.loop = self.label
        try:
            return settled(record)
        finally:
            self.reads.traced.clear()

    def note_loop(self) -> None:
        self.loops += 1
        self._note_loop()

    def loaded(self, load: Callable[[], Any], example: Any, bounds: Interval | None = None) -> Any:
        self.note_loop()
        return self.number(dynamic.loaded(load, _real_type(example)), example, bounds)

    def number(self, value: Any, example: Any, bounds: Interval | None = None) -> Any:
        _real_type(example)
        return Dynamic(self.reads, example, value, bounds)

    def index(self, value: Any, extent: Any) -> Any:
        if type(value) is Dynamic and type(value.value) is int:
            least, most = value.bounds()
            if least >= 0 and most < extent:
                return value
            if -extent <= least and most < extent:
                return self.reads.computed(operator.mod, [value, extent])
        is_known_ahead = type(value) is not Dynamic or value.row
        if isinstance(value, Symbol) and is_known_ahead and type(value.value) is int:
            return self.reads.computed(within, [value, extent])
        if type(value) is not Dynamic:
            return within(int(self.known(value)), extent)
        self.will_check()

        def place() -> Any:
            with checked():
                return subscript(operand_of(value), extent, "an array")

        return self.loaded(place, 0, (0, extent - 1))

    def bound(self, value: Any) -> Any:
        return self.known(value)

    def known(self, value: Any) -> Any:
        return mapped(value, lambda each: each.fixed() if isinstance(each, Symbol) else each)

    def release(self) -> None:
        for held in (self._outside, self._slices, self._pending):
            held.clear()


def within(index: int, extent: int) -> int:
    return range(extent)[index]


def ghost_of_view(view: View) -> NdArray:
    steps = [-step if flip else step for step, flip in zip(view._strides, view._flips, strict=True)]
    return supported(strided(view.shape, view.dtype, steps, view._writable))


def _real_type(example: Any) -> np.dtype[Any]:
    if kind_of(example).is_complex:
        raise Unproved("only NumPy can keep a complex number between loops")
    return kind_of(example).dtype
