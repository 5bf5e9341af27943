"""`a[mask]`, whose length depends on the data. Work on it is done for all of `a`, then masked."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .._numbers.checks import checked, require
from .._tracing.dynamic import operand_of
from .._tracing.stand_ins import Unproved
from .array import Array, Indices, Selected, acts_as_array
from .elementwise import applied, assign_where
from .layouts import matched
from .lowering import Lowering
from .reductions import reduced
from .views import copied, has_ellipsis, subscripted

UNKNOWN_LENGTH = "the length of what its mask selects depends on the data"


def is_masked(key: Any) -> bool:
    first = key[0] if type(key) is tuple and key else key
    return acts_as_array(first) and first.dtype == np.bool_


def _parts(lowering: Lowering, array: Array, key: Any) -> tuple[Array, Any, Array]:
    """The view that the rest of the key gives, the mask as it was given, and as an Array."""
    given, *rest = key if type(key) is tuple else (key,)
    mask = lowering.adopted(given)
    if mask.ndim > array.ndim or (has_ellipsis(key) and len(rest) > 1):
        raise Unproved("only NumPy can take this subscript")
    for own, wanted in zip(mask.shape, array.shape, strict=False):
        matched(own, wanted)
    view = subscripted(lowering, array, (*[slice(None)] * mask.ndim, *rest))[0] if rest else array
    return view, given, mask


def _with_rank(lowering: Lowering, mask: Array, rank: int) -> Array:
    extra = rank - mask.ndim
    return subscripted(lowering, mask, (..., *[None] * extra))[0] if extra else mask


def selected(lowering: Lowering, array: Array, key: Any) -> Selected:
    values, given, mask = _parts(lowering, array, key)
    kept = _with_rank(
        lowering, lowering.in_memory(copied(lowering, lowering.in_memory(mask))), values.ndim
    )
    return Selected(copied(lowering, values), kept, mask.ndim, (given, lowering.epoch))


def _check_same(lowering: Lowering, part: Selected, mask: Array, origin: tuple[Any, int]) -> None:
    """That two masks select the same elements."""
    if part.mask.ndim != mask.ndim:
        raise Unproved(UNKNOWN_LENGTH)
    if part.origin[0] is origin[0] and part.origin[1] == origin[1]:
        return
    for a, b in zip(part.mask.shape, mask.shape, strict=True):
        matched(a, b)
    lowering.will_check()
    first, second = part.mask.reader(), lowering.in_memory(mask).reader()

    def compare(indices: Indices) -> None:
        are_equal = first(indices) == second(indices)
        with checked():
            require(are_equal, "its masks differ")

    lowering.loop(mask, compare)


def _unwrapped(lowering: Lowering, like: Selected, value: Any) -> Any:
    """As an operand beside `like.values`."""
    if type(value) is Selected:
        if value.spanned != like.spanned:
            raise Unproved(UNKNOWN_LENGTH)
        if value is not like:
            _check_same(lowering, value, like.mask, like.origin)
        return value.values
    if acts_as_array(value) and value.ndim >= like.ndim:
        raise Unproved(UNKNOWN_LENGTH)
    return value


def applied_to(lowering: Lowering, function: Any, given: Sequence[Any], out: Any = None) -> Any:
    first = next(each for each in given if type(each) is Selected)
    if out is not None and out is not first:
        raise Unproved(UNKNOWN_LENGTH)
    values = [_unwrapped(lowering, first, each) for each in given]
    if out is None:
        result = applied(lowering, function, *values)
        return Selected(result, first.mask, first.spanned, first.origin)
    is_current = first.origin[1] == lowering.epoch
    applied(lowering, function, *values, out=lowering.in_memory(first.values))
    if is_current:  # that has changed only a copy
        first.origin = first.origin[0], lowering.epoch
    return first


def store(lowering: Lowering, array: Array, key: Any, value: Any) -> None:
    """`array[mask] = value`."""
    target, given, mask = _parts(lowering, array, key)
    if (
        array.dtype == np.bool_
        and mask.memory
        and lowering.may_share(mask, lowering.in_memory(array))
    ):
        raise Unproved("NumPy reads the mask as it changes it")
    place = Selected(
        target, _with_rank(lowering, mask, target.ndim), mask.ndim, (given, lowering.epoch)
    )
    assign_where(lowering, target, place.mask, _unwrapped(lowering, place, value))


def reduced_over(
    lowering: Lowering, reduce: Any, a: Selected, axis: Any = None, **options: Any
) -> Any:
    """`reduce` takes `where`."""
    axes = range(a.ndim) if axis is None else normalize_axis_tuple(axis, a.ndim)
    own = tuple(each + a.spanned - 1 for each in axes if each)
    if options.get("keepdims") or "where" in options:
        raise Unproved(UNKNOWN_LENGTH)
    if 0 in axes:
        return reduce(lowering, a.values, (*range(a.spanned), *own), where=a.mask, **options)
    values = reduce(lowering, a.values, own, **options)
    mask = subscripted(lowering, a.mask, (..., *[0] * len(own)))[0]
    return Selected(values, mask, a.spanned, a.origin)


def length(lowering: Lowering, a: Selected) -> Any:
    count = reduced(lowering, np.sum, a.mask)
    return lowering.number(operand_of(count), 1, (0, a.mask.longest))
