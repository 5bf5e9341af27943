"""Arrays as a kernel sees them: subscripts may be data, and a slice is only index arithmetic."""

import array as pythons_array
import copy
import ctypes
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._arrays import writes
from .._arrays.view import View, as_view, expanded
from .._core import Error, Op
from .._numbers.arithmetic import extreme, is_known, where
from .._numbers.checks import as_int, check, check_stored, escaped, unchecked
from .._numbers.kind import CODES, INT, DType, Kind
from .._numbers.linear import difference
from .._numbers.mixed import for_each_type
from .._numbers.number import (
    Mixed,
    Val,
    bounded,
    bounds_of,
    described,
    is_number,
    kind_of,
    operand,
    plain,
)
from .._numbers.python_functions import to_float, to_int
from .._structures import parts_of
from .join import Slot
from .packed import PackedSlot
from .trace import current

MOST_LOCAL_BYTES = 16384
# Their elements are Python's numbers, and not NumPy's.
PYTHON_BUFFERS = bytes, bytearray, memoryview, pythons_array.array, ctypes.Array


def least(a: Any, b: Any) -> Any:
    if bounds_of(a)[1] <= bounds_of(b)[0]:
        return a
    return b if bounds_of(b)[1] <= bounds_of(a)[0] else extreme(Op.Min, a, b)


def greatest(a: Any, b: Any) -> Any:
    if bounds_of(a)[0] >= bounds_of(b)[1]:
        return a
    return b if bounds_of(b)[0] >= bounds_of(a)[1] else extreme(Op.Max, a, b)


def checked_index(value: Any, what: str = "an index") -> Any:
    """A Python int, or a traced one."""
    if type(value) is int:
        return value
    if type(value) is Mixed and not value._kind.is_integer:
        return plain(for_each_type(checked_index, value, what))
    if not is_number(value) or not kind_of(value).is_integer:
        found = f"a {kind_of(value).dtype}" if is_number(value) else described(value)
        raise Error(f"{what} must be an integer, and this is {found}")
    return int(value) if is_known(value) else plain(value)


def widened(index: Any) -> Any:
    """As a Python int, so that arithmetic on an index of a narrow type cannot wrap."""
    return index if is_known(index) else as_int(index, "an index is out of bounds for an int64")


def subscript(index: Any, extent: Any, what: str) -> Any:
    """Counts a negative index from the end, and checks it."""
    index = widened(index)
    if is_known(index) and is_known(extent):
        is_inside = -extent <= index < extent
        reason = f"index {index} is out of bounds for {what}, whose extent is {extent}"
        check(is_inside, escaped(reason))
        return index % extent if is_inside else 0
    least, most = bounds_of(index)
    if least >= 0 and most < bounds_of(extent)[0]:
        return index
    place = Val(_core.trace_subscript(operand(index), operand(extent), what), INT)
    return bounded(place, 0, max(bounds_of(extent)[1] - 1, 0))


def _check_is_no_mask(index: Any) -> Any:
    if kind_of(index).is_bool:
        raise Error("NumPy takes a bool as a mask, and not an index: write int(flag)")
    return 0


class Axis(NamedTuple):
    start: Any
    step: int
    extent: Any
    is_whole: bool = False  # it is a dimension of the memory, as that lies

    def at(self, index: Any) -> Any:
        """For an index from 0 up to the extent."""
        with unchecked():
            if self.step != 1:
                index = self.step * index
            return index if is_known(self.start) and self.start == 0 else self.start + index

    def sliced(self, by: slice) -> "Axis":
        step = 1 if by.step is None else checked_index(by.step, "a slice's step")
        if not is_known(step) or step == 0:
            raise Error("a slice's step must be fixed, and not zero")
        first, last = (0, self.extent) if step > 0 else (-1, self.extent - 1)

        def clamped(bound: Any, default: Any) -> Any:
            if bound is None:
                return default
            bound = widened(checked_index(bound, "a slice's bound"))
            if is_known(bound):
                bound = bound + self.extent if bound < 0 else bound
            elif bounds_of(bound)[0] < 0:
                with unchecked():
                    bound = where(bound < 0, bound + self.extent, bound)
            return least(greatest(bound, first), last)

        start = clamped(by.start, first if step > 0 else last)
        stop = clamped(by.stop, last if step > 0 else first)
        count = count_of(start, stop, step)
        if not is_known(count) and step > 0 and (most := _most_between(by.start, by.stop)):
            with unchecked():
                count = least(count, -(-most // step))
        return Axis(self.at(start), self.step * step, count)


def _most_between(start: Any, stop: Any) -> int | None:
    """So that `a[i : i + n]` is known to be short, though the end of `a` may cut it."""
    if start is None or stop is None or Mixed in (type(start), type(stop)):
        return None
    gap = difference(widened(checked_index(stop)), widened(checked_index(start)))
    return gap if gap and gap > 0 else None


def count_of(start: Any, stop: Any, step: Any) -> Any:
    """The length of a range."""
    if is_known(step) and step and (gap := difference(stop, start)) is not None:
        return max(-(-gap // step), 0)
    if is_known(step) and abs(step) == 1:
        return greatest(stop - start if step > 0 else start - stop, 0)
    gap = start - stop
    with unchecked():  # the step has been checked
        return greatest(-(gap // step), 0)


class LocalMemory:
    """An array that belongs to one iteration."""

    def __init__(self, shape: Sequence[int], dtype: DType, zeroed: bool) -> None:
        size = math.prod(shape)
        if not shape or min(shape) < 1 or size * dtype.itemsize > MOST_LOCAL_BYTES:
            raise Error(
                "an array made in a kernel holds from one element to 16 KiB; for more, use a row "
                "of a View"
            )
        self.shape, self.dtype = shape, dtype
        self.depth = len(current("an array").loop_lengths)
        code = CODES[Kind(dtype).part.dtype]
        self._arrays = [_core.trace_array(code, size, zeroed) for _ in parts_of(0, Kind(dtype))]

    def element(self, indices: Sequence[Any]) -> list[int]:
        flat = None
        for index, extent in zip(indices, self.shape, strict=True):
            place = subscript(index, extent, "a local array")
            flat = place if flat is None else flat * extent + place
        return [_core.trace_array_element(array, operand(flat)) for array in self._arrays]


class Window:
    """For each dimension of its memory, it has an Axis, or an index that is fixed."""

    def __init__(
        self, memory: View | LocalMemory, axes: Sequence[Any] = (), is_pythons: bool = False
    ) -> None:
        self._memory, self._is_pythons = memory, is_pythons
        self._array: Any = None  # from outside, if it is the whole of one
        flips = memory._flips if isinstance(memory, View) else [False] * len(memory.shape)
        self._axes = axes or [
            Axis(extent - 1, -1, extent) if flipped else Axis(0, 1, extent, is_whole=True)
            for extent, flipped in zip(memory.shape, flips, strict=True)
        ]
        self.shape = tuple(axis.extent for axis in self._axes if type(axis) is Axis)
        self.ndim = len(self.shape)
        self.dtype = memory.dtype

    @property
    def source(self) -> Any:
        """What `is` compares."""
        return self if self._array is None else self._array

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    def _selected(self, key: Any) -> list[Any]:
        items = (key,) if type(key) is Val and self.ndim == 1 else expanded(key, self.ndim)
        is_element = slice not in map(type, items)
        remaining, axes = iter(items), []
        for axis in self._axes:
            if type(axis) is not Axis:
                axes.append(axis)
            elif isinstance(item := next(remaining), slice):
                axes.append(axis.sliced(item))
            elif type(item) is Val and item._kind == INT and axis.is_whole and is_element:
                axes.append(item)  # the usual case
            else:
                index = widened(checked_index(item))
                for_each_type(_check_is_no_mask, item)
                # An access wraps and checks its own indices, but those are of the whole array.
                if not (axis.is_whole and is_element) or (is_known(index) and index < 0):
                    index = axis.at(subscript(index, axis.extent, self._name(axis)))
                axes.append(index)
        return axes

    def _name(self, axis: Axis) -> str:
        label = self._memory.label if isinstance(self._memory, View) else None
        name = f'"{label}"' if label else "a local array"
        is_part = axis.extent not in self._memory.shape if is_known(axis.extent) else True
        return f"a slice of {name}" if is_part else name

    def item(self, index: Any) -> Any:
        """`self[index]`, for an index that is known to be from 0 up to the length."""
        axes = list(self._axes)
        first = next(k for k, axis in enumerate(axes) if type(axis) is Axis)
        axes[first] = axes[first].at(index)
        return self._part(axes)

    @property
    def memory_strides(self) -> tuple[int, ...]:
        """In bytes."""
        memory = self._memory
        return (
            memory._strides
            if isinstance(memory, View)
            else np.empty(memory.shape, memory.dtype).strides
        )

    def places(self, indices: Sequence[Any]) -> list[Any]:
        """In its memory, for indices that are each known to be from 0 up to the extent."""
        remaining = iter(indices)
        return [axis.at(next(remaining)) if type(axis) is Axis else axis for axis in self._axes]

    def load(self, indices: Sequence[Any]) -> Any:
        """As `places` takes them."""
        places, arrays = self.places(indices), current("a load").arrays
        if arrays:
            arrays.note_load(self._memory, places)
        return self._part(places)

    def store(self, indices: Sequence[Any], value: Any) -> None:
        """As `places` takes them."""
        self._check_writable()
        self._slot(self.places(indices)).store(value)

    def _slot(self, indices: Sequence[Any]) -> Slot:
        memory = self._memory
        if not isinstance(memory, View):
            return Slot(Kind(self.dtype), memory.element(indices))
        places = [operand(index) for index in indices]
        if memory._word_axis is None:
            return Slot(Kind(self.dtype), _core.trace_element(memory._handle, places))
        words = range(memory._handle.shape[memory._word_axis])
        refs = [_core.trace_element(memory._handle, memory._with_word(places, k)) for k in words]
        return PackedSlot(self.dtype, [ref for (ref,) in refs])

    def _note_read(self) -> None:
        if isinstance(self._memory, View) and self._memory._source:
            writes.note_read(self._memory._source.array)

    def _part(self, axes: Sequence[Any]) -> Any:
        if Axis in map(type, axes):
            return Window(self._memory, axes, self._is_pythons)
        self._note_read()
        value = self._slot(axes).load()
        if not self._is_pythons:
            return value
        return to_float(value) if self.dtype.kind == "f" else to_int(value)

    def __getitem__(self, key: Any) -> Any:
        return self._part(self._selected(key))

    def _check_writable(self) -> None:
        if arrays := current("a store").arrays:
            arrays.copies.note_write(self._memory)
        if not isinstance(self._memory, View):
            return
        self._memory._will_be_written("this")
        if source := self._memory._source:
            for number in current("a store").numbers_in_arrays:
                if np.shares_memory(number, source.array):
                    raise Error(
                        "an argument of no dimensions is read once, and this writes to its array: "
                        "pass a slice of one element"
                    )

    def element(self, key: Any) -> Slot:
        """One for an atomic to update."""
        self._note_read()
        self._check_writable()
        if isinstance(self._memory, View) and self._memory._word_axis is not None:
            raise Error(
                "an atomic needs an element that is aligned: write a[k] += v, or make the records' "
                "dtype with align=True"
            )
        axes = self._selected(key)
        if Axis in map(type, axes):
            raise Error(f"an element of this array takes {self.ndim} indices, and no slice")
        return self._slot(axes)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._check_writable()
        axes = self._selected(key)
        if Axis in map(type, axes):
            part = copy.copy(self)
            Window.__init__(part, self._memory, axes)
            part.fill(value)
        else:
            self._check_stored(value)
            self._slot(axes).store(value)

    def _check_stored(self, value: Any) -> None:
        check_stored(value, self.dtype)

    def fill(self, value: Any) -> None:
        if isinstance(value, tuple) and is_known(self.shape[0]) and len(value) == self.shape[0]:
            for index, item in enumerate(value):
                self[index] = item
        elif is_number(value):
            last = max(bounds_of(self.shape[0])[1] - 1, 0)
            _core.trace_serial(
                0, operand(self.shape[0]), lambda k: self.__setitem__(Val(k, INT, (0, last)), value)
            )
        else:
            raise Error("a slice takes a number, an array, or a tuple of its length")

    def __iter__(self) -> Iterator[Any]:
        return (self[k] for k in range(self.shape[0]))

    def __len__(self) -> int:
        return int(self.shape[0])

    def __bool__(self) -> bool:
        raise Error("an array is neither true nor false: test its elements")


def window_of(array: Any, label: str = "") -> Window:
    if isinstance(array, Window):
        return array
    windows = current("a subscript that is data").windows
    if id(array) not in windows:
        view = as_view(array, label, may_be_packed=True)
        whole = Window(view, is_pythons=isinstance(array, PYTHON_BUFFERS))
        whole._array, windows[id(array)] = array, (array, whole)
    window: Window = windows[id(array)][1]
    return window
