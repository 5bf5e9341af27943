"""Turns arrays' formulas into loops, and finds them memory."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._arrays.foreign import Array as NdArray
from .._arrays.view import MOST_DIMENSIONS, View
from .._labels import thread as labels
from .._numbers.checks import unchecked
from .._numbers.kind import CODES, INT
from .._numbers.number import Val
from .._tracing.dynamic import numpy_never_raises
from .._tracing.reads import Reads
from .._tracing.stand_ins import Part, Unproved
from .._tracing.trace import settled
from .array import Array, Indices, Memory, axes_by_stride

# Below both of these, a replay costs as much as it saves.
LEAST_OPERATIONS, LEAST_ELEMENTS = 10, 2**16

Reduction = tuple[_core.Combine, int, _core.Pair]


class Lowering:
    """One recording's arrays."""

    def __init__(self, reads: Reads, escaping: set[int], note_loop: Callable[[], None]) -> None:
        """`escaping` has the numbers of the memories that an earlier attempt had to give out."""
        self.reads, self.escaping, self._note_loop = reads, escaping, note_loop
        self.memories = 0  # that it has made
        self.bytes = 0  # in those that it keeps, before any is fused away
        self.loops = 0
        self.operations = 0  # that compute, as opposed to making or viewing
        self.elements = 0  # of those
        self.is_allowed = True
        self.is_in_body = False
        self._outside: dict[int, Array] = {}  # by an ndarray's id
        self._slices: dict[int, Callable[[], Array]] = {}
        self._pending: list[Array] = []  # formulas that no other has taken in

    @property
    def label(self) -> str:
        return labels.label

    def adopted(self, value: Any) -> Array:
        """Of an Array, a Part or an ndarray."""
        self._check_allowed()
        if type(value) is Array:
            return value
        if id(value) in self._slices:
            return self._slices[id(value)]()
        if type(value) is Part:
            _refuse("a View")
        if id(value) not in self._outside:
            self._outside[id(value)] = Array(checked(value), Memory(value, value))
        return self._outside[id(value)]

    def note_slice(self, part: Any, as_array: Callable[[], Array]) -> None:
        """Loops then reach it through its base, so that the passes see one array."""
        self._slices.setdefault(id(part), lambda: (part, as_array())[1])  # which keeps its id

    def _check_allowed(self) -> None:
        if not self.is_allowed:
            raise Unproved("it uses NumPy in a body that is recorded once")
        if not numpy_never_raises(self.reads):
            raise Unproved("NumPy's floating-point errors are set to raise, or to be told of")

    def count(self, elements: int) -> None:
        self.operations += 1
        self.elements += elements

    @property
    def pays(self) -> bool:
        return self.operations >= LEAST_OPERATIONS or self.elements >= LEAST_ELEMENTS

    def formula(
        self, ghost: NdArray, element: Callable[[Indices], Any], operands: Sequence[Array] = ()
    ) -> Array:
        self._check_allowed()
        made = Array(checked(ghost))
        made.formula, made.sources = element, self.take(operands)
        self._pending.append(made)
        return made

    def take(self, operands: Sequence[Array]) -> frozenset[Memory]:
        """Their readers are in another formula or loop. If something has kept one of them, it
        cannot be used again, since what it reads may change. Returns what they read."""
        for each in operands:
            if each in self._pending:
                self._pending.remove(each)
                each.formula = None
        return frozenset().union(*(each.sources for each in operands))

    def settle(self) -> None:
        """Works out the formulas, before what they read can change."""
        while self._pending:
            self.in_memory(self._pending[0])

    def abandon(self) -> None:
        self.take([*self._pending])

    def in_memory(self, array: Array) -> Array:
        if not array.memory:
            read, made = array.reader(), self.allocated(array.ghost)
            self.take([array])
            self.loop(made.ghost, lambda indices: made.write(indices, read(indices)))
            array.memory, array.place, array.sources = made.memory, made.place, made.sources
        return array

    def gives_fresh_memory(self) -> bool:
        """Whether the next array will be made anew each time that the line runs."""
        return self.memories in self.escaping and not self.is_in_body

    def allocated(self, ghost: NdArray, make: Callable[[], NdArray] | None = None) -> Array:
        """Nothing is stored in it yet. If it is to be given out, `make` makes it."""
        self._check_allowed()
        number, self.memories = self.memories, self.memories + 1
        shape, dtype = checked(ghost).shape, ghost.dtype
        if number in self.escaping:  # each replay makes its own
            make = make or functools.partial[NdArray](
                np.ndarray, shape, dtype, strides=ghost.strides
            )
            holder = self.reads.called(make, [], make())
            self.reads.names[id(holder)] = self.label
            return Array(ghost, Memory(holder, ghost, number))
        self.bytes += ghost.nbytes
        axes = axes_by_stride(ghost)
        view = View(self.label, [shape[axis] for axis in axes] or [1], dtype=dtype)
        return Array(
            ghost, Memory(view, ghost, number), lambda of: [of[axis] for axis in axes] or [0]
        )

    def loop(
        self,
        over: NdArray,
        body: Callable[..., object],
        reductions: Sequence[Reduction] = (),
    ) -> list[_core.Handle]:
        """Calls `body(indices, *accumulators)` for each element of `over`, in memory's order."""
        axes, shape = axes_by_stride(over), over.shape
        if len(axes) > MOST_DIMENSIONS:
            raise Unproved(f"it has an array of more than {MOST_DIMENSIONS} dimensions")

        def traced(counters: Sequence[int], accumulators: Sequence[int]) -> None:
            _core.trace_without_contraction()
            indices: list[Any] = [0] * len(shape)
            for axis, counter in zip(axes, counters, strict=False):
                indices[axis] = Val(counter, INT, (0, shape[axis] - 1))
            with unchecked():
                body(indices, *accumulators)

        self.note_loop()
        self.reads.loop = self.label
        ends = [shape[axis] for axis in axes] or [1]
        try:
            return settled(
                lambda _: _core.record_loop(
                    self.label,
                    [0] * len(ends),
                    ends,
                    reductions,
                    traced,
                    nothing,
                    nothing,
                    False,
                    False,
                )
            )
        finally:
            self.reads.traced.clear()

    def note_loop(self) -> None:
        self.loops += 1
        self._note_loop()

    def release(self) -> None:
        for held in (self._outside, self._slices, self._pending):
            held.clear()


def nothing(*_: Any) -> None:
    """A built-in reducer needs no `init` or `join`."""


def _refuse(what: str) -> Any:
    raise Unproved(f"NumPy works on {what}")


def checked(ghost: NdArray) -> NdArray:
    if type(ghost) is not np.ndarray:
        _refuse(f"a {type(ghost).__name__}")
    if ghost.dtype not in CODES or not ghost.flags.aligned:
        _refuse(f"an array of {ghost.dtype}")
    if not ghost.size or not ghost.ndim:
        _refuse("an array with no elements, or no dimensions")
    return ghost
