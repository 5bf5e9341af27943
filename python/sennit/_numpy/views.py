"""Subscripts, transposes and reshapes, as arithmetic on indices."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .._arrays.view import expanded
from .._numbers.arithmetic import where
from .._tracing import dynamic
from .._tracing.dynamic import Dynamic, operand_of
from .._tracing.stand_ins import Symbol, Unproved
from .._tracing.window import Axis
from .array import Array, Indices
from .lowering import Lowering, checked


def _known(value: Any) -> Any:
    return value.fixed() if isinstance(value, Symbol) else value


def within(index: int, extent: int) -> int:
    return range(extent)[index]


def has_ellipsis(key: Any) -> bool:
    return any(each is ... for each in (key if type(key) is tuple else (key,)))


def _index(lowering: Lowering, item: Any, extent: int) -> Any:
    """It is sure to be in bounds, since NumPy would raise otherwise."""
    if type(item) is Dynamic and type(item.value) is int:
        least, most = item.bounds()
        if -extent <= least and most < extent:
            return item
    if isinstance(item, Symbol) and type(item.value) is int:
        return lowering.reads.computed(within, [item, extent])
    if type(item := _known(item)) is not int and not isinstance(item, np.integer):
        raise Unproved("NumPy selects by an array, a list or a bool")
    return within(int(item), extent)


def _from_start(index: Any, extent: int) -> Any:
    traced = operand_of(index)
    may_be_negative = type(index) is Dynamic and index.bounds()[0] < 0
    return where(traced < 0, traced + extent, traced) if may_be_negative else traced


def subscripted(lowering: Lowering, array: Array, key: Any) -> tuple[Array, bool]:
    """The view, and whether NumPy would give its one element instead."""
    extents, of_ghost, axes = iter(array.shape), list[Any](), list[Any]()
    for item in expanded(key, array.ndim):
        if item is None:
            of_ghost.append(None)
            axes.append(None)
        elif type(item) is slice:
            of_ghost.append(slice(*map(_known, (item.start, item.stop, item.step))))
            chosen = range(next(extents))[of_ghost[-1]]
            axes.append(Axis(chosen.start, chosen.step, len(chosen)))
        else:
            index = _index(lowering, item, extent := next(extents))
            of_ghost.append(index if type(index) is int else 0)
            axes.append([index, extent])
    is_element = all(type(axis) is list for axis in axes)

    def to_own(indices: Indices) -> Indices:
        remaining, own = iter(indices), []
        for axis in axes:
            if type(axis) is list:
                own.append(_from_start(*axis))
            elif axis is None:
                next(remaining)
            else:
                own.append(axis.at(next(remaining)))
        return own

    ghost = checked(array.ghost[(*of_ghost, *[None] * is_element)])
    made = lowering.in_memory(array).view(ghost, to_own)
    made.moves |= any(type(axis) is list and type(axis[0]) is not int for axis in axes)
    return made, is_element


def item(lowering: Lowering, array: Array, key: Any) -> Any:
    """`array[key]`."""
    part, is_element = subscripted(lowering, array, key)
    if not is_element:
        return part
    if has_ellipsis(key):
        raise Unproved("NumPy makes an array of no dimensions")
    lowering.note_loop()
    read = part.reader()
    number = dynamic.loaded(lambda: read([0]), part.dtype)
    return Dynamic(lowering.reads, part.dtype.type(1), number, None)


def transposed(lowering: Lowering, a: Array, axes: Sequence[int] | None = None) -> Array:
    ghost = np.transpose(a.ghost, axes)
    order = [*reversed(range(a.ndim))] if axes is None else [axis % a.ndim for axis in axes]
    places = [*map(order.index, range(a.ndim))]
    return lowering.in_memory(a).view(ghost, lambda indices: [indices[k] for k in places])


def swapped(lowering: Lowering, a: Array, axis1: int, axis2: int) -> Array:
    order = [*range(a.ndim)]
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return transposed(lowering, a, order)


def flipped(lowering: Lowering, m: Array, axis: Any = None) -> Array:
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    key = tuple(slice(None, None, -1 if each in axes else 1) for each in range(m.ndim))
    return subscripted(lowering, m, key)[0]


def copied(lowering: Lowering, a: Array, order: Any = "K") -> Array:
    return lowering.formula(np.empty_like(a.ghost, order=order), a.reader(), [a])


def reshaped(lowering: Lowering, a: Array, shape: Any, /) -> Array:
    is_view = a.ghost.flags.c_contiguous or np.may_share_memory(a.ghost, a.ghost.reshape(shape))
    return _regrouped(lowering, a if is_view else copied(lowering, a, "C"), shape)


def ravelled(lowering: Lowering, a: Array) -> Array:
    return reshaped(lowering, a if a.ghost.flags.c_contiguous else copied(lowering, a, "C"), -1)


def _regrouped(lowering: Lowering, a: Array, shape: Any) -> Array:
    ghost, old = checked(a.ghost.reshape(shape)), a.shape
    groups = _groups(old, new := ghost.shape)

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

    return lowering.in_memory(a).view(ghost, to_own)


def _groups(old: Sequence[int], new: Sequence[int]) -> list[tuple[list[int], list[int]]]:
    """The shortest runs of axes that hold the same elements in each shape."""
    olds, news = ([axis for axis, n in enumerate(shape) if n > 1] for shape in (old, new))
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
