"""Arrays as a kernel sees them: subscripts may be data, and a slice is only index arithmetic."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .. import _core
from .._arrays.view import View, as_view, expanded
from .._core import Error, Op
from .._numbers.arithmetic import extreme, is_known, where
from .._numbers.kind import BOOL, CODES, INT, DType, Kind
from .._numbers.number import Val, bounds_of, check_range, described, is_number, kind_of, operand
from .._structures import parts_of
from .join import Slot
from .trace import current

MOST_LOCAL_BYTES = 16384


def least(a: Any, b: Any) -> Any:
    return min(a, b) if is_known(a) and is_known(b) else extreme(Op.Min, a, b)


def greatest(a: Any, b: Any) -> Any:
    return max(a, b) if is_known(a) and is_known(b) else extreme(Op.Max, a, b)


def checked_index(value: Any, what: str = "an index") -> Any:
    """A Python int, or a traced one."""
    if type(value) is int:
        return value
    if not is_number(value) or not kind_of(value).is_integer:
        found = f"a {kind_of(value).dtype}" if is_number(value) else described(value)
        raise Error(f"{what} must be an integer, and this is {found}")
    return int(value) if is_known(value) else value


def widened(index: Any) -> Any:
    """So that arithmetic on an index of a narrow type cannot wrap."""
    return index if is_known(index) or index.dtype == "i8" else index.astype("i8")


class Axis(NamedTuple):
    start: Any
    step: int
    extent: Any
    is_slice: bool = False

    def at(self, index: Any) -> Any:
        if self.step != 1:
            index = self.step * widened(index)
        return index if is_known(self.start) and self.start == 0 else self.start + widened(index)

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
                bound = where(bound < 0, bound + self.extent, bound)
            return least(greatest(bound, first), last)

        start = clamped(by.start, first if step > 0 else last)
        stop = clamped(by.stop, last if step > 0 else first)
        return Axis(self.at(start), self.step * step, count_of(start, stop, step), is_slice=True)


def count_of(start: Any, stop: Any, step: Any) -> Any:
    """The length of a range."""
    if is_known(step) and abs(step) == 1:
        return greatest(stop - start if step > 0 else start - stop, 0)
    return greatest(-((start - stop) // step), 0)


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
        code = CODES[Kind(dtype).part.dtype]
        self._arrays = [_core.trace_array(code, size, zeroed) for _ in parts_of(0, Kind(dtype))]

    def element(self, indices: Sequence[Any]) -> list[int]:
        flat = None
        for index, extent in zip(indices, self.shape, strict=True):
            _core.trace_check_index(extent, operand(index))
            flat = index if flat is None else widened(flat) * extent + widened(index)
        return [_core.trace_array_element(array, operand(flat)) for array in self._arrays]


class Window:
    """For each dimension of its memory, it has an Axis, or an index that is fixed."""

    def __init__(self, memory: View | LocalMemory, axes: Sequence[Any] = ()) -> None:
        self._memory = memory
        flips = memory._flips if isinstance(memory, View) else [False] * len(memory.shape)
        self._axes = axes or [
            Axis(extent - 1, -1, extent) if flipped else Axis(0, 1, extent)
            for extent, flipped in zip(memory.shape, flips, strict=True)
        ]
        self.shape = tuple(axis.extent for axis in self._axes if type(axis) is Axis)
        self.ndim = len(self.shape)
        self.dtype = memory.dtype

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    def _selected(self, key: Any) -> list[Any]:
        items = iter(expanded(key, self.ndim))
        axes = []
        for axis in self._axes:
            if type(axis) is not Axis:
                axes.append(axis)
            elif isinstance(item := next(items), slice):
                axes.append(axis.sliced(item))
            else:
                index = checked_index(item)
                if kind_of(item) == BOOL:
                    raise Error("NumPy takes a bool as a mask, and not an index: write int(flag)")
                if is_known(index) and index < 0:
                    index += axis.extent
                axes.append(self._place(axis, index))
        return axes

    def _place(self, axis: Axis, index: Any) -> Any:
        if axis.is_slice and is_known(axis.extent):  # the library sees only the whole array
            if is_known(index) and not 0 <= index < axis.extent:
                raise Error(f"index {index} is out of bounds: the slice's extent is {axis.extent}")
            _core.trace_check_index(axis.extent, operand(index))
        return axis.at(index)

    def is_shared_element(self, key: Any) -> bool:
        """Whether it is the same one in every iteration."""
        return isinstance(self._memory, View) and all(type(a) is int for a in self._selected(key))

    def _slot(self, indices: Sequence[Any]) -> Slot:
        memory = self._memory
        if isinstance(memory, View):
            refs = _core.trace_element(memory._handle, [operand(index) for index in indices])
        else:
            refs = memory.element(indices)
        return Slot(Kind(self.dtype), refs)

    def __getitem__(self, key: Any) -> Any:
        axes = self._selected(key)
        if any(type(axis) is Axis for axis in axes):
            return Window(self._memory, axes)
        return self._slot(axes).load()

    def _check_writable(self) -> None:
        if isinstance(self._memory, View):
            self._memory._will_be_written("this")

    def element(self, key: Any) -> Slot:
        """One to write."""
        self._check_writable()
        axes = self._selected(key)
        if any(type(axis) is Axis for axis in axes):
            raise Error(f"an element of this array takes {self.ndim} indices, and no slice")
        return self._slot(axes)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._check_writable()
        axes = self._selected(key)
        if any(type(axis) is Axis for axis in axes):
            Window(self._memory, axes).fill(value)
        else:
            check_range(value, self.dtype)
            self._slot(axes).store(value)

    def fill(self, value: Any) -> None:
        if isinstance(value, tuple) and is_known(self.shape[0]) and len(value) == self.shape[0]:
            for index, item in enumerate(value):
                self[index] = item
        elif is_number(value):
            _core.trace_serial(
                0, operand(self.shape[0]), lambda k: self.__setitem__(Val(k, INT), value)
            )
        else:
            raise Error("a slice takes a number, or a tuple of its length; to copy arrays, loop")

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
        windows[id(array)] = array, Window(as_view(array, label))
    window: Window = windows[id(array)][1]
    return window
