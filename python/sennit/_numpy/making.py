"""Functions that make arrays, or rearrange them into new ones."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._numbers.arithmetic import where
from .._numbers.kind import Kind
from .._numbers.number import convert
from .._numbers.numpy_functions import cast
from .._tracing.dynamic import value_of
from .._tracing.stand_ins import Unproved
from .array import Array, Indices
from .elementwise import applied, assign, converted, element_of, is_array, operands
from .lowering import Lowering, checked
from .views import copied, ravelled, reshaped, subscripted

MOST_CONSTANTS = 2**20


def fill_number(value: Any) -> Any:
    if is_array(value):
        raise Unproved("NumPy fills an array from another")
    return value


def filled(lowering: Lowering, ghost: Any, value: Any) -> Array:
    (number,), dtype = operands(lowering, [fill_number(value)]), ghost.dtype
    read = element_of(converted(number, dtype), dtype)
    return lowering.formula(ghost, lambda at: convert(cast(read(at), dtype), Kind(dtype)))


def zeros(lowering: Lowering, shape: Any, dtype: Any = float, order: Any = "C") -> Array:
    """The system clears fresh pages as they are first used, which is never for some."""
    ghost, is_fresh = np.empty(shape, dtype, order), lowering.gives_fresh_memory()
    cleared = functools.partial(np.zeros, ghost.shape, ghost.dtype, order)
    made = lowering.allocated(ghost, cleared if is_fresh else None)
    if not is_fresh:
        lowering.loop(ghost, lambda indices: made.write(indices, ghost.dtype.type(0)))
    return made


def full(lowering: Lowering, shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    own = np.asarray(value_of(fill_value)).dtype
    return filled(lowering, np.empty(shape, own if dtype is None else dtype), fill_value)


def full_like(lowering: Lowering, a: Array, fill_value: Any, dtype: Any = None) -> Array:
    return filled(lowering, np.empty_like(a.ghost, dtype), fill_value)


def constant(lowering: Lowering, function: Any, *given: Any, **named: Any) -> Array:
    """NumPy works it out once, from plain numbers."""
    made = function(*given, **named)
    if checked(made).size > MOST_CONSTANTS:
        raise Unproved("its array is too large to keep")
    return copied(lowering, lowering.adopted(lowering.reads.constant(made)))


def as_type(lowering: Lowering, a: Array, dtype: Any) -> Array:
    ghost, read = np.empty_like(a.ghost, np.dtype(dtype)), a.reader()
    converted(a, wanted := ghost.dtype)
    lowering.count(ghost.size)
    return lowering.formula(ghost, lambda indices: cast(read(indices), wanted), [a])


def rolled(lowering: Lowering, a: Array, shift: int, axis: int | None = None) -> Array:
    if axis is None and a.ndim > 1:
        raise Unproved("NumPy rolls an array as if it were flat")
    along, read = normalize_axis_index(axis or 0, a.ndim), lowering.in_memory(a).reader()
    extent = a.shape[along]
    ahead = -operator.index(shift) % extent

    def element(indices: Indices) -> Any:
        moved = indices[along] + ahead
        moved = where(moved >= extent, moved - extent, moved) if extent > 1 else 0
        return read([*indices[:along], moved, *indices[along + 1 :]])

    lowering.count(a.ghost.size)
    return lowering.formula(np.empty_like(a.ghost), element, [a])


def _part(lowering: Lowering, a: Array, axis: int, by: slice) -> Array:
    return subscripted(lowering, a, (*[slice(None)] * normalize_axis_index(axis, a.ndim), by))[0]


def differences(lowering: Lowering, a: Array, *, axis: int = -1) -> Any:
    parts = (_part(lowering, a, axis, by) for by in (slice(1, None), slice(-1)))
    return applied(lowering, np.not_equal if a.dtype.kind == "b" else np.subtract, *parts)


def outer(lowering: Lowering, ufunc: np.ufunc, a: Array, b: Array, /) -> Any:
    return applied(lowering, ufunc, subscripted(lowering, a, (..., *[None] * b.ndim))[0], b)


def outer_product(lowering: Lowering, a: Array, b: Array) -> Any:
    return outer(lowering, np.multiply, ravelled(lowering, a), ravelled(lowering, b))


def concatenated(lowering: Lowering, arrays: Sequence[Array], /, axis: int = 0) -> Array:
    made = lowering.allocated(np.concatenate([each.ghost for each in arrays], operator.index(axis)))
    start = 0
    for each in arrays:
        stop = start + each.shape[axis]
        assign(lowering, _part(lowering, made, axis, slice(start, stop)), each)
        start = stop
    return made


def stacked(lowering: Lowering, arrays: Sequence[Array], axis: int = 0) -> Array:
    if len({each.shape for each in arrays}) != 1:
        raise Unproved("the shapes that it stacks differ")
    key = (*[slice(None)] * normalize_axis_index(axis, arrays[0].ndim + 1), None)
    return concatenated(lowering, [subscripted(lowering, each, key)[0] for each in arrays], axis)


def side_by_side(lowering: Lowering, tup: Sequence[Array]) -> Array:
    return concatenated(lowering, tup, min(tup[0].ndim - 1, 1))


def in_rows(lowering: Lowering, tup: Sequence[Array]) -> Array:
    rows = [each if each.ndim > 1 else reshaped(lowering, each, (1, -1)) for each in tup]
    return concatenated(lowering, rows)


def flattened(lowering: Lowering, a: Array) -> Array:
    return copied(lowering, ravelled(lowering, a))
