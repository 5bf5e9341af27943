"""Subscripts, transposes and reshapes, as arithmetic on indices."""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .._arrays.view import expanded
from .._tracing.dynamic import operand_of
from .._tracing.stand_ins import Unproved
from .._tracing.window import Axis
from .array import Array, Indices, is_one, longest
from .layouts import like, supported
from .lowering import Lowering
from .operands import samples


def has_ellipsis(key: Any) -> bool:
    return any(each is ... for each in (key if type(key) is tuple else (key,)))


def is_index(value: Any) -> bool:
    return all(type(each) is int or isinstance(each, np.integer) for each in samples(value))


def _of_ghost(axis: Axis, extent: int) -> slice:
    """Where it starts or how long it is may not be known, but its step is."""
    if type(axis.start) is type(axis.extent) is int and axis.extent > 0:
        chosen = range(axis.start, axis.start + axis.step * axis.extent, axis.step)
    else:
        chosen = range(extent)[:: axis.step][: longest(axis.extent)]
    return slice(chosen.start, chosen.stop if chosen.stop >= 0 else None, chosen.step)


def subscripted(lowering: Lowering, array: Array, key: Any) -> tuple[Array, bool]:
    """The view, and whether NumPy would give its one element instead."""
    extents = zip(array.shape, array.ghost.shape, strict=True)
    of_ghost, axes, shape, starts = list[Any](), list[Any](), list[Any](), list[Any]()
    for item in expanded(key, array.ndim):
        extent, ghost_extent = (1, 1) if item is None else next(extents)
        axis: Any = None
        in_ghost: Any = None
        if type(item) is slice:
            start, stop = map(lowering.bound, (item.start, item.stop))
            axis = Axis(0, 1, extent).sliced(slice(start, stop, lowering.known(item.step)))
            in_ghost = _of_ghost(axis, ghost_extent)
            starts.append(axis.start)
        elif is_index(item):
            axis = lowering.index(item, extent)
            in_ghost = axis if type(axis) is int and array.is_fixed else 0
            starts.append(axis)
        elif item is not None:
            raise Unproved("only NumPy can take this subscript")
        shape += [1] if item is None else [axis.extent] if type(axis) is Axis else []
        of_ghost.append(in_ghost)
        axes.append(axis)
    is_element = not shape

    def to_own(indices: Indices) -> Indices:
        remaining, own = iter(indices), []
        for axis in axes:
            if axis is None:
                next(remaining)
            else:
                own.append(axis.at(next(remaining)) if type(axis) is Axis else operand_of(axis))
        return own

    ghost = supported(array.ghost[(*of_ghost, *[None] * is_element)])
    made = lowering.in_memory(array).view(ghost, to_own, tuple(shape or [1]))
    made.moves |= any(type(each) is not int for each in starts)
    return made, is_element


def item(lowering: Lowering, array: Array, key: Any) -> Any:
    """`array[key]`."""
    part, is_element = subscripted(lowering, array, key)
    if not is_element:
        return part
    if has_ellipsis(key):
        raise Unproved("only NumPy can make an array of no dimensions")
    read = part.reader()
    return lowering.loaded(lambda: read([0]), part.dtype.type(1))


def along(lowering: Lowering, a: Array, axis: int, by: Any) -> Array:
    """With a subscript for one axis."""
    (axis,) = normalize_axis_tuple(axis, a.ndim + (by is None))
    return subscripted(lowering, a, (*[slice(None)] * axis, by))[0]


def transposed(lowering: Lowering, a: Array, axes: Sequence[int] | None = None) -> Array:
    ghost = np.transpose(a.ghost, axes)
    order = [*reversed(range(a.ndim))] if axes is None else [axis % a.ndim for axis in axes]
    places, shape = [*map(order.index, range(a.ndim))], tuple(a.shape[axis] for axis in order)
    return lowering.in_memory(a).view(ghost, lambda indices: [indices[k] for k in places], shape)


def swapped(lowering: Lowering, a: Array, axis1: int, axis2: int) -> Array:
    order = [*range(a.ndim)]
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return transposed(lowering, a, order)


def with_axes_moved(lowering: Lowering, a: Array, source: Any, destination: Any) -> Array:
    marked = np.broadcast_to(0, range(1, a.ndim + 1))  # each axis has a length of its own
    return transposed(lowering, a, [n - 1 for n in np.moveaxis(marked, source, destination).shape])


def flipped(lowering: Lowering, m: Array, axis: Any = None) -> Array:
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    key = tuple(slice(None, None, -1 if each in axes else 1) for each in range(m.ndim))
    return subscripted(lowering, m, key)[0]


def diagonal(lowering: Lowering, a: Array, offset: int = 0) -> Array:
    """Of a matrix. It is read-only."""
    if a.ndim != 2:
        raise Unproved("only NumPy can take a diagonal of more than two dimensions")
    offset = operator.index(offset)
    down, right = max(-offset, 0), max(offset, 0)
    ghost = supported(a.ghost.diagonal(offset))
    return lowering.in_memory(a).view(ghost, lambda at: [at[0] + down, at[0] + right])


def complex_part(lowering: Lowering, a: Array, name: str) -> Array:
    """`a.real` or `a.imag`."""
    if a.dtype.kind != "c":
        if name == "imag":
            raise Unproved("only NumPy can take the imaginary part of a real array")
        return a
    made = lowering.in_memory(a).view(getattr(a.ghost, name), tuple, a.shape)
    made.part = name
    return made


def copied(lowering: Lowering, a: Array, order: Any = "K") -> Array:
    return lowering.formula(like(a, order=order), a.reader(), [a])


def reshaped(lowering: Lowering, a: Array, shape: Any, /) -> Array:
    new = np.broadcast_to(0, a.shape).reshape(shape).shape
    groups, strides, old = _groups(a.shape, new), a.ghost.strides, a.shape
    if not all(
        strides[outer] == strides[inner] * old[inner]
        for before, _ in groups
        for outer, inner in itertools.pairwise(before)
    ):
        a = copied(lowering, a, "C")

    def to_own(indices: Indices) -> Indices:
        own: list[Any] = [0] * len(old)
        for before, after in groups:
            flat = indices[after[0]]
            for axis in after[1:]:
                flat = flat * new[axis] + indices[axis]
            for axis in reversed(before[1:]):
                flat, own[axis] = flat // old[axis], flat % old[axis]
            own[before[0]] = flat
        return own

    return lowering.in_memory(a).view(supported(a.ghost.reshape(new)), to_own)


def ravelled(lowering: Lowering, a: Array) -> Array:
    return reshaped(lowering, a if a.ghost.flags.c_contiguous else copied(lowering, a, "C"), -1)


def as_vector(lowering: Lowering, a: Array) -> Array:
    """Its elements in C's order, for reading."""
    if a.ndim > 1 and not a.is_fixed:
        raise Unproved("only NumPy can flatten an array whose shape depends on the data")
    return reshaped(lowering, a, -1) if a.ndim > 1 else a


def squeezed(lowering: Lowering, a: Array, axis: Any = None) -> Array:
    return reshaped(lowering, a, np.squeeze(a.ghost, axis).shape)


def _groups(old: Sequence[int], new: Sequence[int]) -> list[tuple[list[int], list[int]]]:
    """The shortest runs of axes that hold the same elements in each shape."""
    olds, news = ([axis for axis, n in enumerate(shape) if not is_one(n)] for shape in (old, new))
    groups = []
    while olds:
        before, after = [olds.pop(0)], [news.pop(0)]
        while excess := math.prod(old[k] for k in before) - math.prod(new[k] for k in after):
            if excess > 0:
                after.append(news.pop(0))
            else:
                before.append(olds.pop(0))
        groups.append((before, after))
    return groups
