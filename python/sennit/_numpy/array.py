"""What recorded code holds in place of an ndarray.

Each has a *ghost*: a real ndarray with the shape, type and strides that NumPy's own result would
have. Its contents are never touched. Where a length is not known, or is zero, the ghost has only
the strides.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from .._arrays.foreign import Array as NdArray
from .._arrays.view import View
from .._numbers.complex import Complex
from .._numbers.number import bounds_of
from .._tracing.stand_ins import Part, Unproved
from .._tracing.window import Window, window_of

Indices = Sequence[Any]  # ints, or a kernel's values
Shape = tuple[Any, ...]  # the same
Reader = Callable[[Indices], Any]


@dataclasses.dataclass(eq=False)
class Memory:
    holder: Any  # a View, an ndarray or a Window
    ghost: NdArray
    number: int | None = None  # among those that the recording has made; None if it is from outside


class Array:
    """It is in memory, or is a formula that no name holds yet, or else is only a layout."""

    _stands_in = True
    __array_ufunc__ = None

    def __init__(
        self,
        ghost: NdArray,
        memory: Memory | None = None,
        place: Callable[[Indices], Indices] = tuple,
        shape: Sequence[Any] | None = None,
    ) -> None:
        self.ghost, self.memory = ghost, memory
        self.shape: Shape = ghost.shape if shape is None else tuple(shape)
        self.place = place  # from its indices to those of the memory
        self.formula: Reader | None = None
        self.sources = frozenset([memory] if memory else [])  # that an element is worked out from
        self.broadcasts: tuple[Broadcast, ...] = ()  # those of its operands
        self.part = ""  # "real" or "imag", for such a view of complex memory
        self.moves = False  # only the running graph knows where in the memory it is
        # Otherwise NumPy might reuse its memory. A view counts, since it holds another's.
        self.is_named = memory is not None and not self.is_whole

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.ghost.dtype

    @property
    def is_fixed(self) -> bool:
        """Whether its ghost has its shape."""
        return all(type(extent) is int and extent > 0 for extent in self.shape)

    @property
    def longest(self) -> int:
        """The most elements that it may have."""
        return math.prod(map(longest, self.shape))

    @property
    def axes(self) -> list[int]:
        """Those whose length may not be one, the outermost in memory first."""
        axes = [axis for axis, extent in enumerate(self.shape) if not is_one(extent)]
        return sorted(axes, key=lambda axis: -abs(self.ghost.strides[axis]))

    @property
    def is_whole(self) -> bool:
        """Whether it is the very array that the recording made."""
        memory = self.memory
        return memory is not None and memory.number is not None and memory.ghost is self.ghost

    def reader(self) -> Reader:
        """For a kernel: what gives an element. It keeps the memory, but not this, alive."""
        if self.formula:
            return self.formula
        if not self.memory:
            raise Unproved("it keeps an array that it has not worked out")
        holder, place, part = self.memory.holder, self.place, self.part

        def element(indices: Indices) -> Any:
            value = window_of(holder).load(place(indices))
            return getattr(value, part) if part else value

        return element

    def write(self, indices: Indices, value: Any) -> None:
        assert self.memory
        window, place = window_of(self.memory.holder), self.place(indices)
        if self.part:
            old = window.load(place)
            value = Complex(**{"real": old.real, "imag": old.imag, self.part: value})
        window.store(place, value)

    def view(
        self, ghost: NdArray, to_own: Callable[[Indices], Indices], shape: Shape | None = None
    ) -> "Array":
        place = self.place
        made = Array(ghost, self.memory, lambda indices: place(to_own(indices)), shape)
        made.moves, made.part = self.moves, self.part
        return made

    def __bool__(self) -> NoReturn:
        raise Unproved("only NumPy can test a whole array")


@dataclasses.dataclass(eq=False)
class Broadcast:
    """An operand that is broadcast. If a store might overwrite it, a copy takes its place, which
    is cheaper than a copy of the result."""

    array: Array

    def read(self, indices: Indices) -> Any:
        return broadcast(self.array)(indices)


@dataclasses.dataclass(eq=False)
class Selected:
    """What `values[mask]` gives. Its length depends on the data, so it keeps all the values."""

    values: Array
    mask: Array  # it broadcasts to them
    spanned: int  # how many of their axes the mask spans
    origin: tuple[Any, int]  # the mask as it was given, and the epoch in which it was read

    _stands_in = True
    __array_ufunc__ = None

    @property
    def ndim(self) -> int:
        return self.values.ndim - self.spanned + 1

    def __bool__(self) -> NoReturn:
        raise Unproved("only NumPy can test a whole array")


def acts_as_array(value: Any) -> bool:
    """One of no dimensions is a number."""
    return type(value) in (Array, Part, Window, View, np.ndarray) and value.ndim > 0


def is_one(extent: Any) -> bool:
    return type(extent) is int and extent == 1


def longest(extent: Any) -> int:
    return max(bounds_of(extent)[1], 1)


def broadcast(array: Array) -> Reader:
    """As its `reader`, but for the indices of a result that it is broadcast to."""
    read, shape = array.reader(), array.shape

    def element(indices: Indices) -> Any:
        own = [*[0] * len(shape), *indices][len(indices) :]
        return read([0 if is_one(n) else index for index, n in zip(own, shape, strict=True)])

    return element
