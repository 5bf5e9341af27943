"""Subscripts that are arrays of integers, and the updates that go by them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._arrays.view import expanded
from .._numbers.checks import checked, require
from .._numbers.number import NUMPY_FUNCTIONS
from .._numbers.numpy_functions import cast
from .._tracing.stand_ins import Unproved
from .._tracing.window import subscript, widened
from .array import Array, Indices, Shape, acts_as_array, broadcast, is_one
from .elementwise import assign
from .layouts import blank, check_broadcasts_to, common_shape, enlarged, matched, miniature
from .lowering import Lowering
from .making import array_of, zeros
from .operands import arrays_in, element_of, fitted, operands, result_type
from .views import copied, is_index, ravelled, subscripted

COMBINED_AT = (np.add, np.subtract, np.multiply, np.minimum, np.maximum)


class _Chosen:
    """The elements of an array that a key names."""

    def __init__(self, lowering: Lowering, array: Array, key: Any, is_written: bool) -> None:
        items = [*expanded(key, array.ndim)]
        for place, item in enumerate(items):
            if isinstance(item, list):
                items[place] = array_of(lowering, item)
            elif acts_as_array(item):  # a copy, if the writes might change it
                index = lowering.adopted(item)
                items[place] = lowering.in_memory(copied(lowering, index)) if is_written else index
        self.indices = arrays_in(items)
        if any(each.dtype.kind not in "iu" for each in self.indices):
            raise Unproved("only NumPy can take this subscript")
        # With an array among them, NumPy takes ints as arrays too.
        advanced = [k for k, of in enumerate(items) if of is not None and type(of) is not slice]
        basic = [slice(None) if type(of) is Array else of for of in items]
        self.base = subscripted(lowering, array, tuple(basic))[0]
        kept = [of for of in items if type(of) is Array or of is None or not is_index(of)]
        self._axes = [k for k, of in enumerate(kept) if type(of) is Array]  # of the base
        self._others = [k for k in range(len(kept)) if k not in self._axes]
        together = advanced[-1] - advanced[0] < len(advanced) and not _is_parted(key)
        self._first = advanced[0] if together else 0
        self._chosen = common_shape(*(each.shape for each in self.indices))
        rest = [self.base.shape[axis] for axis in self._others]
        self.shape: Shape = (*rest[: self._first], *self._chosen, *rest[self._first :])
        for each in self.indices:
            if len(self.shape) > each.ndim:  # or its elements would be worked out many times
                lowering.in_memory(each)
        self._readers = [*map(broadcast, self.indices)]
        self._items, self._array = items, array
        lowering.will_check()
        if not all(type(extent) is int and extent for extent in rest):
            raise Unproved("only NumPy can check the indices of what may be empty")

    def layout(self) -> Array:
        """Of NumPy's result."""

        def small(item: Any) -> Any:
            if type(item) is Array:
                return np.zeros_like(miniature(item))
            return item if item is None else slice(None) if type(item) is slice else 0

        extents = iter(self.base.shape[k] for k in self._others)
        key = [
            slice(1 if is_one(next(extents)) else 2) if type(of) is slice else of
            for of in map(small, self._items)
            if of is not None or next(extents)
        ]
        return enlarged(miniature(self._array)[tuple(key)], self.shape)

    def place(self) -> Callable[[Indices], Indices]:
        """From the result's indices to those of the base."""
        first, last = self._first, self._first + len(self._chosen)
        axes, others, readers, shape = self._axes, self._others, self._readers, self.base.shape

        def to_own(indices: Indices) -> Indices:
            own = dict(zip(others, [*indices[:first], *indices[last:]], strict=True))
            for axis, read in zip(axes, readers, strict=True):
                index = read(indices[first:last])
                with checked():
                    own[axis] = subscript(index, shape[axis], "an array")
            return [own[axis] for axis in range(len(own))]

        return to_own

    def as_target(self) -> Array:
        """Its loops go in the order in which NumPy stores."""
        ghost = blank(self.shape, self.base.dtype).ghost
        ghost.flags.writeable = self.base.ghost.flags.writeable
        return self.base.view(ghost, self.place(), self.shape)


def _is_parted(key: Any) -> bool:
    """An ellipsis parts the arrays of a key, even if it stands for no axis."""
    items = [of for of in (key if type(key) is tuple else (key,)) if of is not None]
    marks = "".join("." if of is ... else ":" if type(of) is slice else "a" for of in items)
    return "a.a" in marks


def gathered(lowering: Lowering, array: Array, key: Any) -> Array:
    chosen = _Chosen(lowering, array, key, is_written=False)
    read, place, layout = chosen.base.reader(), chosen.place(), chosen.layout()
    lowering.count(layout.longest)
    return lowering.formula(layout, lambda at: read(place(at)), [chosen.base, *chosen.indices])


def taken(lowering: Lowering, a: Array, indices: Array, axis: int | None = None) -> Array:
    a = ravelled(lowering, a) if axis is None else a
    key = (*[slice(None)] * normalize_axis_index(axis or 0, a.ndim), indices)
    return copied(lowering, gathered(lowering, a, key), "C")


def scatter(lowering: Lowering, array: Array, key: Any, value: Any) -> None:
    assign(lowering, _Chosen(lowering, array, key, is_written=True).as_target(), value, False)


def combine_at(lowering: Lowering, ufunc: np.ufunc, a: Any, key: Any, given: Any, /) -> None:
    """`ufunc.at`."""
    array, (value,) = lowering.adopted(a), operands(lowering, [given])
    dtype = result_type(lambda x, y: ufunc(x, np.asarray(y)), [array, value])
    is_exact = dtype == array.dtype or (dtype.kind == array.dtype.kind and type(value) is not Array)
    if ufunc not in COMBINED_AT or dtype.kind == "c" or not is_exact or not has_arrays(key):
        raise Unproved("only NumPy can make this update")
    target = _Chosen(lowering, array, key, is_written=True).as_target()
    if not target.ghost.flags.writeable:
        raise Unproved("it writes to an array that is read-only")
    if type(value) is Array:
        check_broadcasts_to(value.shape, target.shape)
        value = lowering.in_memory(copied(lowering, value))
    read, is_extreme = element_of(fitted(value, [dtype]), dtype), ufunc in (np.minimum, np.maximum)

    def joined(old: Any, indices: Indices) -> Any:
        pair = cast(old, dtype), cast(read(indices), dtype)
        return cast(NUMPY_FUNCTIONS[ufunc](*(pair[::-1] if is_extreme else pair)), array.dtype)

    _update(lowering, target, joined)


def _update(lowering: Lowering, target: Array, new: Callable[[Any, Indices], Any]) -> None:
    def body(indices: Indices) -> None:
        place = target.place(indices)
        element = Array(target.ghost, target.memory, lambda _: place)
        element.part = target.part
        element.write([], new(element.reader()([]), indices))

    lowering.settle()
    lowering.count(target.longest)
    lowering.loop(target, body)


def counts(
    lowering: Lowering, x: Array, /, weights: Array | None = None, minlength: int = 0
) -> Array:
    """`np.bincount`, if `minlength` turns out to be its length."""
    small = np.bincount(miniature(x), None if weights is None else miniature(weights))
    if minlength < 1 or x.dtype.kind == "b":
        raise Unproved("the length of its result depends on the data")
    if weights is not None:
        matched(x.shape[0], weights.shape[0])
    lowering.will_check()
    index, weight = x.reader(), element_of(1 if weights is None else weights, small.dtype)
    lowering.take(arrays_in([x, weights]))

    def place(indices: Indices) -> Indices:
        with checked():
            found = widened(index(indices))
            require((found >= 0) & (found < minlength), "a bin is beyond minlength")
        return [found]

    made = zeros(lowering, minlength, small.dtype)
    target = made.view(blank(x.shape, small.dtype).ghost, place, x.shape)
    _update(lowering, target, lambda old, at: old + cast(weight(at), small.dtype))
    return made


def has_arrays(key: Any) -> bool:
    items: Sequence[Any] = key if type(key) is tuple else (key,)
    return any(acts_as_array(each) or isinstance(each, list) for each in items)
