"""Array code in a kernel: each formula is an inner loop, and each new array is local."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._arrays.foreign import Array as NdArray
from .._arrays.view import View, may_overlap
from .._numbers.checks import unchecked
from .._numbers.kind import Interval, python_int
from .._numbers.linear import difference, form_of
from .._numbers.number import Number, bounded, convert, kind_of, operand
from .._structures import mapped
from .._tracing.dynamic import operand_of
from .._tracing.reads import symbols_for, thread
from .._tracing.stand_ins import Part, Symbol, Unproved
from .._tracing.trace import Trace
from .._tracing.window import (
    MOST_LOCAL_BYTES,
    Axis,
    LocalMemory,
    Window,
    checked_index,
    subscript,
    window_of,
)
from .array import Array, Indices, Memory, Reader, longest
from .copies import Copies
from .folding import Folding, Terms, counter, in_turn, nothing, totals_along
from .layouts import like, strided, supported
from .lowering import Lowering

MOST_UNROLLED = 9  # elements
SHORTEST_VECTORISED = 4


class TooLarge(Unproved):
    """An operation is better off as a loop of its own, which threads can share."""


class KernelLowering(Lowering):
    """The arrays of one pass at tracing a kernel."""

    def __init__(self, trace: Trace, most_elements: float = math.inf) -> None:
        super().__init__()
        self.trace, self._most_elements = trace, most_elements
        self.can_fall_back = trace.is_nest
        self.copies = Copies(self)
        self._assignments = 0
        self._loads: list[tuple[Any, Indices]] | None = None  # while an assignment reads

    def count(self, elements: int, size: int = 0) -> None:
        if max(elements, size) > self._most_elements:
            raise TooLarge("its arrays are large, and the passes of its loop differ")
        self.operations += self.trace.repeats()
        self.elements += elements * self.trace.repeats()

    def adopted(self, value: Any) -> Array:
        if type(value) is Array:
            return value
        window = value.traced() if type(value) is Part else window_of(value)
        memory = window._memory
        source = self.source_of(memory) if isinstance(memory, View) else None
        if source is not None and type(source) not in (np.ndarray, View):
            raise Unproved(f"only NumPy's arrays take this, and not a {type(source).__name__}")
        is_writable = getattr(memory, "_writable", True)
        pairs = zip(window._axes, window.memory_strides, strict=True)
        steps = tuple(axis.step * step for axis, step in pairs if type(axis) is Axis)
        ghost = supported(strided([*map(longest, window.shape)], window.dtype, steps, is_writable))
        return Array(ghost, Memory(window, ghost), shape=window.shape)

    def source_of(self, view: View) -> Any:
        """What the kernel was given."""
        return next(array for array, of in self.trace.windows.values() if of._memory is view)

    def constant(self, function: Callable[..., NdArray], given: Sequence[Any]) -> Any:
        made = supported(function(*self.known(list(given))))
        return thread.reads.constant(made) if thread.reads else made

    def allocated(self, layout: Array, make: Callable[[], NdArray] | None = None) -> Array:
        number, self.memories = self.memories, self.memories + 1
        ghost, axes = layout.ghost, layout.axes
        shape = tuple(longest(layout.shape[axis]) for axis in axes) or (1,)
        if layout.longest * ghost.itemsize <= MOST_LOCAL_BYTES:
            holder: Any = Window(LocalMemory(shape, ghost.dtype, zeroed=False))
        else:  # the iterations then share it, and so take turns
            make_view = functools.partial(View, "temporary", shape, dtype=ghost.dtype)
            if (holder := self.trace.made((number, shape, ghost.dtype), make_view)) is None:
                self.trace.end_part()
        memory = Memory(holder, ghost, number)
        self.copies.note_made(memory)
        return Array(ghost, memory, lambda of: [of[axis] for axis in axes] or [0], layout.shape)

    def loop(self, over: Array, body: Callable[[Indices], object], is_inmost: bool = True) -> None:
        with unchecked():
            _through(over, over.axes, {}, body, is_inmost)

    def store(
        self, target: Array, read: Reader, sources: frozenset[Memory], is_plain: bool = True
    ) -> None:
        self.trace.writes += 1
        if _is_unrolled(target):
            values: list[tuple[Indices, Any]] = []
            self.loop(target, lambda indices: values.append((indices, read(indices))))
            with unchecked():
                for indices, value in values:
                    target.write(indices, value)
            return
        self._assignments += 1
        overlap = "overlaps", self.trace.path, self._assignments
        if overlaps := overlap in self.trace.notes:
            read = self.in_memory(self.formula(like(target), read)).reader()

        def body(indices: Indices) -> None:
            self._loads = loads = list[tuple[Any, Indices]]()
            value = read(indices)
            self._loads = None
            if not overlaps and self._may_overwrite(target, indices, loads, is_plain):
                self.trace.note(overlap)
            target.write(indices, value)

        self.loop(target, body)

    def is_same_memory(self, a: Array, b: Array) -> bool:
        first, second = (window_of(of.memory.holder)._memory for of in (a, b) if of.memory)
        return first is second

    def are_known_to_overlap(self, a: Array, b: Array) -> bool:
        first, second = (window_of(of.memory.holder)._memory for of in (a, b) if of.memory)
        return self.trace.is_nest and self.may_overlap(first, second)

    def note_load(self, memory: Any, places: Indices) -> None:
        if self._loads is not None:
            self._loads.append((memory, places))

    def _may_overwrite(
        self, target: Array, indices: Indices, loads: Sequence[tuple[Any, Indices]], is_plain: bool
    ) -> bool:
        """Whether storing one element may change what a later one loads."""
        assert target.memory
        window = window_of(target.memory.holder)
        own = window.places(target.place(indices))
        counters = {index._ref for index in indices if isinstance(index, Number)}  # type: ignore[attr-defined]

        def is_harmless(places: Indices) -> bool:
            gaps = [difference(a, b) for a, b in zip(own, places, strict=True)]
            moved_by = [counters.intersection(form_of(each) or ()) for each in own]
            pairs = [*zip(gaps, moved_by, strict=True)]
            is_elsewhere = any(gap and not by for gap, by in pairs)
            return is_elsewhere or counters == set().union(*(by for gap, by in pairs if gap == 0))

        return any(
            not (is_plain and is_harmless(places))
            if memory is window._memory
            else self.may_overlap(memory, window._memory)
            for memory, places in loads
        )

    def may_overlap(self, a: View | LocalMemory, b: View | LocalMemory) -> bool:
        if a is b or not (isinstance(a, View) and isinstance(b, View)):
            return a is b
        if self.trace.has_made(a) or self.trace.has_made(b):
            return False
        pair = self.source_of(a), self.source_of(b)
        if thread.reads:
            return thread.reads.may_overlap(*pair)
        return _core.is_recording_body() or may_overlap(*pair)  # a graph's update could make them

    def totals(self, folding: Folding, terms: Terms) -> list[Any]:
        with unchecked():
            return totals_along(folding, terms, range(len(terms.shape)), {})

    def loaded(self, load: Callable[[], Any], example: Any, bounds: Interval | None = None) -> Any:
        with unchecked():
            return self.number(load(), example, bounds)

    def number(self, value: Any, example: Any, bounds: Interval | None = None) -> Any:
        if bounds:
            return bounded(convert(value, python_int(*bounds), copy=True), *bounds)
        return convert(value, kind_of(example)) if not kind_of(example).is_complex else value

    def index(self, value: Any, extent: Any) -> Any:
        return subscript(checked_index(operand_of(value)), extent, "an array")

    def bound(self, value: Any) -> Any:
        return operand_of(value)

    def known(self, value: Any) -> Any:
        def fixed(each: Any) -> Any:
            each = (symbols_for([each]) or [each])[0]
            if isinstance(each, Number):
                raise Unproved("it has to know a number that depends on the data")
            return each.fixed() if isinstance(each, Symbol) else each

        return mapped(value, fixed)


def _through(
    over: Array,
    axes: list[int],
    at: dict[int, Any],
    body: Callable[[Indices], object],
    is_inmost: bool,
) -> None:
    if not axes:
        body([at.get(axis, 0) for axis in range(over.ndim)])
        return
    extent = over.shape[axes[0]]

    def step(index: Any) -> None:
        _through(over, axes[1:], at | {axes[0]: index}, body, is_inmost)

    is_row = is_inmost and len(axes) == 1 and not _is_unrolled(over)
    if is_row and longest(extent) >= SHORTEST_VECTORISED:
        _core.trace_inner(
            0, operand(extent), [], lambda of, _: step(counter(of[0], extent)), nothing, nothing
        )
    else:
        in_turn(0, extent, step, _is_unrolled(over))


def _is_unrolled(array: Array) -> bool:
    return array.is_fixed and array.longest <= MOST_UNROLLED
