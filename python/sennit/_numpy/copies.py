"""In a kernel, an array that differs between branches or passes is carried as a copy.

That is the same only while nothing writes to the array or to its copy, so this refuses such writes.
"""

import weakref
from typing import TYPE_CHECKING, Any, NamedTuple

from .._core import Error, Op
from .._numbers.kind import INT, DType
from .._numbers.number import apply
from .._tracing.join import Slot
from .._tracing.window import window_of
from .array import Array, Memory, acts_as_array
from .layouts import blank

if TYPE_CHECKING:
    from .in_kernel import KernelLowering

LARGEST_COPIED = 64  # elements, of an array from outside
CHANGED = (
    "an array that differs between branches or passes is a copy, so neither it nor its original "
    "can be changed in place: assign to its elements instead, as in a[:] = b"
)


class Layout(NamedTuple):
    shape: tuple[int, ...]
    dtype: DType
    axes: tuple[int, ...]


class Copies:
    def __init__(self, lowering: "KernelLowering") -> None:
        self._lowering: KernelLowering = weakref.proxy(lowering)  # a cycle would keep Views alive
        # If it matters which array a copy stands for: a count of those made, and each one's number.
        self.made: Slot | None = None
        self.identities: dict[Memory, Any] = {}
        self._written: dict[tuple[int, int], Any] = {}  # by id, and the depth of the loop
        self._copied: list[Any] = []

    def layout_of(self, value: Any) -> Layout | None:
        """None unless it can be carried."""
        try:
            array = self._lowering.adopted(value) if acts_as_array(value) else None
        except Error:
            return None
        if array is None or not array.is_fixed:
            return None
        if array.longest > LARGEST_COPIED and array.memory and array.memory.number is None:
            return None
        return Layout(array.shape, array.dtype, tuple(array.axes))

    def slot_for(self, layout: Layout) -> "ArraySlot":
        return ArraySlot(self._lowering, layout)

    def note_made(self, memory: Memory) -> None:
        if self.made:
            self.made.store(number := apply(Op.Add, INT, self.made.load(), 1))
            self.identities[memory] = number

    def identity_of(self, array: Array) -> Any:
        """0 unless the kernel made it, or what it is a copy of."""
        return self.identities.get(array.memory, 0) if array.memory and array.is_whole else 0

    def note_copy(self, array: Array, identity: Any = None) -> None:
        assert array.memory
        if identity is not None:
            self.identities[array.memory] = identity
        memory = window_of(array.memory.holder)._memory
        made_at = getattr(memory, "depth", -1)
        is_older = made_at < len(self._lowering.trace.loop_lengths)
        for (_, depth), written in self._written.items():
            # A write in a loop comes after the copy too, in the next pass.
            if is_older and depth > max(made_at, 0) and self._lowering.may_overlap(written, memory):
                raise Error(CHANGED)
        self._copied.append(memory)

    def note_write(self, memory: Any) -> None:
        if any(self._lowering.may_overlap(each, memory) for each in self._copied):
            raise Error(CHANGED)
        self._written[id(memory), len(self._lowering.trace.loop_lengths)] = memory


class ArraySlot:
    """As a Slot."""

    def __init__(self, lowering: "KernelLowering", kind: Layout) -> None:
        self._lowering, self.kind = lowering, kind
        self._array, self._identity = lowering.allocated(blank(*kind)), Slot(INT)

    def _copy(self, to: Array, source: Array) -> None:
        read = source.reader()
        self._lowering.loop(to, lambda indices: to.write(indices, read(indices)))

    def store(self, value: Any) -> None:
        array, copies = self._lowering.adopted(value), self._lowering.copies
        copies.note_copy(array)
        self._copy(self._array, array)
        self._identity.store(copies.identity_of(array))

    def load(self) -> Array:
        self._copy(made := self._lowering.allocated(blank(*self.kind)), self._array)
        self._lowering.copies.note_copy(made, self._identity.load())
        made.is_named = True
        return made
