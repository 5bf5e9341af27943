"""What recorded code holds in place of an ndarray.

Each has a *ghost*: a real ndarray with the shape, type and strides that NumPy's own result would
have. Its contents are never touched. So NumPy itself decides layouts, and raises for bad shapes.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from .._arrays.foreign import Array as NdArray
from .._tracing.stand_ins import Unproved
from .._tracing.window import window_of

Indices = Sequence[Any]  # ints, or a kernel's values


@dataclasses.dataclass(eq=False)
class Memory:
    holder: Any  # a View, or an ndarray
    ghost: NdArray
    number: int | None = None  # among those that the recording has made; None if it is from outside


class Array:
    """It is in memory, or else is a formula that no name holds yet."""

    _stands_in = True

    def __init__(
        self,
        ghost: NdArray,
        memory: Memory | None = None,
        place: Callable[[Indices], Indices] = tuple,
    ) -> None:
        self.ghost, self.memory = ghost, memory
        self.place = place  # from its indices to those of the memory
        self.formula: Callable[[Indices], Any] | None = None
        self.sources = frozenset([memory] if memory else [])  # that an element is worked out from
        self.moves = False  # only the running graph knows where in the memory it is

    @property
    def shape(self) -> tuple[int, ...]:
        return self.ghost.shape

    @property
    def ndim(self) -> int:
        return self.ghost.ndim

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.ghost.dtype

    @property
    def is_whole(self) -> bool:
        """Whether it is the very array that the recording made."""
        memory = self.memory
        return memory is not None and memory.number is not None and memory.ghost is self.ghost

    def reader(self) -> Callable[[Indices], Any]:
        """For a kernel: what gives an element. It keeps the memory, but not this, alive."""
        if self.formula:
            return self.formula
        if not self.memory:
            raise Unproved("it keeps an array that it has not worked out")
        holder, place = self.memory.holder, self.place
        return lambda indices: window_of(holder)[tuple(place(indices))]

    def write(self, indices: Indices, value: Any) -> None:
        assert self.memory
        window_of(self.memory.holder)[tuple(self.place(indices))] = value

    def view(self, ghost: NdArray, to_own: Callable[[Indices], Indices]) -> "Array":
        place = self.place
        made = Array(ghost, self.memory, lambda indices: place(to_own(indices)))
        made.moves = self.moves
        return made

    def __bool__(self) -> NoReturn:
        raise Unproved("Python reads an array")


def axes_by_stride(ghost: NdArray) -> list[int]:
    """Those that have more than one element, the outermost in memory first."""
    axes = [axis for axis, extent in enumerate(ghost.shape) if extent > 1]
    return sorted(axes, key=lambda axis: -abs(ghost.strides[axis]))


def broadcast(array: Array) -> Callable[[Indices], Any]:
    """As its `reader`, but for the indices of a result that it is broadcast to."""
    read, shape = array.reader(), array.shape

    def element(indices: Indices) -> Any:
        own = [*[0] * len(shape), *indices][len(indices) :]
        return read([index if extent > 1 else 0 for index, extent in zip(own, shape, strict=True)])

    return element
