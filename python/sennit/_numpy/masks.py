"""`a[mask]`, whose length depends on the data. Work on it is done for all of `a`, then masked."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .. import _core
from .._numbers.checks import checked, require
from .._numbers.kind import Kind
from .._numbers.number import operand
from .._tracing.dynamic import operand_of
from .._tracing.join import Slot
from .._tracing.stand_ins import Unproved
from .array import Array, Indices, Selected, acts_as_array, broadcast, longest
from .elementwise import OPERATORS, applied, assign_where
from .folding import nothing
from .layouts import like, matched
from .lowering import Lowering
from .reductions import reduced
from .views import copied, has_ellipsis, is_index, subscripted

# NumPy copies whole rows so quickly that working on all of them would lose, if few are selected.
WIDEST_ROW = 4
COSTLY = {
    np.power, np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p, np.cbrt, np.sin,
    np.cos, np.tan, np.arcsin, np.arccos, np.arctan, np.arctan2, np.sinh, np.cosh, np.tanh,
    np.arcsinh, np.arccosh, np.arctanh, np.hypot, np.remainder, np.floor_divide, np.fmod,
}  # fmt: skip
UNKNOWN_LENGTH = "the length of what its mask selects depends on the data"


def _place_of_mask(key: Any) -> int | None:
    """In a key that has only plain indices before it."""
    for place, item in enumerate(key if type(key) is tuple else (key,)):
        if acts_as_array(item) or item is None or type(item) is slice or not is_index(item):
            return place if acts_as_array(item) and item.dtype == np.bool_ else None
    return None


def is_masked(key: Any) -> bool:
    return _place_of_mask(key) is not None


def _parts(lowering: Lowering, array: Array, key: Any) -> tuple[Array, Any, Array]:
    """The view that the rest of the key gives, the mask as it was given, and as an Array."""
    items, place = key if type(key) is tuple else (key,), _place_of_mask(key)
    array = subscripted(lowering, array, items[:place])[0] if place else array
    given, *rest = items[place:]
    mask = lowering.adopted(given)
    if mask.ndim > array.ndim or (has_ellipsis(key) and len(rest) > 1):
        raise Unproved("only NumPy can take this subscript")
    for own, wanted in zip(mask.shape, array.shape, strict=False):
        matched(own, wanted)
    view = subscripted(lowering, array, (*[slice(None)] * mask.ndim, *rest))[0] if rest else array
    if math.prod(map(longest, view.shape[mask.ndim :])) > WIDEST_ROW and lowering.can_fall_back:
        raise Unproved("NumPy is faster at selecting long rows")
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


def _unwrapped(lowering: Lowering, beside: Selected, value: Any) -> Any:
    """As an operand beside the values of that."""
    if type(value) is Selected:
        if value.spanned != beside.spanned:
            raise Unproved(UNKNOWN_LENGTH)
        if value is not beside:
            _check_same(lowering, value, beside.mask, beside.origin)
        return value.values
    if acts_as_array(value) and value.ndim >= beside.ndim:
        raise Unproved(UNKNOWN_LENGTH)
    return value


def _only_where(lowering: Lowering, mask: Array, values: Array) -> Array:
    """Zeros elsewhere. A vector of which none is selected costs next to nothing."""
    is_selected, read, kind = broadcast(mask), values.reader(), Kind(values.dtype)

    def element(indices: Indices) -> Any:
        value = Slot(kind)
        _core.trace_branches(
            operand(is_selected(indices)), lambda: value.store(read(indices)), nothing
        )
        return value.load()

    return lowering.formula(like(values), element, [values, mask])


def applied_to(lowering: Lowering, function: Any, given: Sequence[Any], out: Any = None) -> Any:
    first = next(each for each in given if type(each) is Selected)
    if out is not None and out is not first:
        raise Unproved(UNKNOWN_LENGTH)
    values = [_unwrapped(lowering, first, each) for each in given]
    if out is None:
        result = applied(lowering, function, *values)
        is_square = function is operator.pow and type(values[1]) is int and values[1] == 2
        if OPERATORS.get(function, function) in COSTLY and not is_square:
            result = _only_where(lowering, first.mask, result)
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
