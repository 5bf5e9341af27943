"""Sums and other reductions along any axes, and scans."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .._core import Combine
from .._numbers.arithmetic import where as choice
from .._numbers.checks import check, checked, require
from .._numbers.kind import INT64, DType, Kind
from .._numbers.number import NUMPY_FUNCTIONS
from .._numbers.numpy_functions import cast
from .._tracing.dynamic import operand_of
from .._tracing.join import Slot
from .._tracing.stand_ins import Unproved
from .._tracing.window import least
from .array import Array, Indices, broadcast, is_one, longest
from .elementwise import applied, converted, elementwise, prefers_second
from .folding import MOST_TERMS_UNROLLED, Folding, Terms, in_turn, totals_along
from .in_graph import GraphLowering
from .layouts import blank, check_broadcasts_to, enlarged, miniature
from .lowering import Lowering
from .operands import samples
from .views import as_vector

COMBINES = {
    np.sum: Combine.Sum, np.mean: Combine.Sum, np.prod: Combine.Prod, np.min: Combine.Min,
    np.max: Combine.Max, np.amin: Combine.Min, np.amax: Combine.Max, np.all: Combine.And,
    np.any: Combine.Or,
}  # fmt: skip
BLOCK = 8  # rows that are read side by side
LONGEST_SEARCHED_IN_TURN = 64
LONGEST_NESTED = 2048  # that a nest searches: it takes two passes, and NumPy only one
MOST_BOOLS_COUNTED = 2048  # NumPy counts a word of them at a time


def _axes(a: Array, axis: Any, keepdims: Any = False) -> Sequence[int]:
    np.sum(np.ones([1] * a.ndim), axis)  # for its errors
    axes = range(a.ndim) if axis is None else normalize_axis_tuple(axis, a.ndim)
    if type(keepdims) is not bool or not axes:
        raise Unproved("only NumPy takes these options")
    return axes


def _result(a: Array, axes: Sequence[int], keepdims: bool, dtype: DType) -> Array | None:
    """Its layout, or None for a number."""
    kept = [axis for axis in range(a.ndim) if keepdims or axis not in axes]
    shape = [1 if axis in axes else a.shape[axis] for axis in kept]
    return blank(shape, dtype, [kept.index(of) for of in a.axes if of in kept]) if kept else None


def reduced(
    lowering: Lowering,
    function: Any,
    a: Array,
    axis: Any = None,
    *,
    keepdims: bool = False,
    where: Array | None = None,
    ddof: int = 0,
) -> Any:
    """A mean divides by `ddof` fewer than its count."""
    axes, dtype = _axes(a, axis, keepdims), function(np.ones(1, a.dtype)).dtype
    folding = Folding(COMBINES[function], dtype)
    is_extreme = COMBINES[function] in (Combine.Min, Combine.Max)
    if where is not None:
        return _of_some(lowering, function, a, (axis, keepdims), where, folding, ddof)
    count = math.prod(a.shape[each] for each in axes)
    if is_extreme:
        check(count > 0, "an array with no elements has no least or greatest")
    divisor = None if function is not np.mean else _degrees(count, ddof)
    # On its own, any other is as fast in NumPy.
    lowering.count(a.longest if COMBINES[function] == Combine.Sum else 0, a.longest)
    terms = Terms(a.reader(), a.shape, a.axes, suit_vectors=dtype.kind != "c")
    lowering.take([a])
    return folded(lowering, folding, terms, axes, _result(a, axes, keepdims, dtype), divisor)


def _degrees(count: Any, ddof: int) -> Any:
    return np.maximum(count - ddof, 0) if ddof else count


def _of_some(
    lowering: Lowering,
    function: Any,
    a: Array,
    options: tuple[Any, bool],
    mask: Array,
    folding: Folding,
    ddof: int,
) -> Any:
    """Of the elements for which a mask is true."""
    (axis, keepdims), combine = options, folding.combines[0]
    dtype = folding.partial if function is np.mean else folding.dtype
    check_broadcasts_to(lowering.in_memory(mask).shape, a.shape)
    if mask.dtype != np.bool_ or mask.ndim > a.ndim:
        raise Unproved("its mask does not suit its array")

    def term(is_chosen: Any, value: Any) -> Any:
        return choice(is_chosen, cast(value, dtype), folding.identity(combine), Kind(dtype))

    whole = np.sum if function is np.mean else function
    total = reduced(
        lowering, whole, elementwise(lowering, term, [mask, a], dtype), axis, keepdims=keepdims
    )
    is_extreme = COMBINES[function] in (Combine.Min, Combine.Max)
    if function is not np.mean and not is_extreme:
        return total
    each = lowering.formula(blank(a.shape, bool, a.axes), broadcast(mask), [mask])
    count = reduced(lowering, np.sum, each, axis, keepdims=keepdims)
    if function is np.mean:
        sides = [total, count]
        return elementwise(lowering, lambda of, n: of / _degrees(n, ddof), sides, folding.dtype)
    lowering.will_check()

    def if_any(value: Any, n: Any) -> Any:
        with checked():
            require(n > 0, "an array with no elements has no least or greatest")
        return value

    if type(total) is Array:
        return elementwise(lowering, if_any, [total, count], dtype)
    return lowering.loaded(lambda: if_any(*map(operand_of, (total, count))), dtype.type(1))


def folded(
    lowering: Lowering,
    folding: Folding,
    terms: Terms,
    axes: Sequence[int],
    result: Array | None,
    divisor: Any = None,
    may_block: bool = True,
) -> Any:
    """`result` has the axes that are kept, and perhaps one of length one for each other."""
    while may_block and (axis := _axis_to_block(lowering, terms, axes)) is not None:
        terms = _by_blocks(lowering, folding, terms, axis)
    if result is None or not result.axes:
        total = folding.result(lowering.totals(folding, terms), divisor)
        if result is None:
            return lowering.number(total, folding.dtype.type(1))
        return lowering.formula(result, lambda _: cast(total, folding.dtype))
    rank = len(terms.shape)
    kept = [axis for axis in range(rank) if result.ndim == rank or axis not in axes]

    def element(indices: Indices) -> Any:
        at = dict(zip(kept, indices, strict=True))
        return folding.result(totals_along(folding, terms, axes, at), divisor)

    made = lowering.allocated(result)
    if type(lowering) is not GraphLowering and _suits_rows(folding, terms, axes):
        return _row_by_row(lowering, folding, terms, axes[0], made, divisor)
    lowering.loop(made, lambda at: made.write(at, element(at)), not terms.is_vectorised(axes))
    return made


def _suits_rows(folding: Folding, terms: Terms, axes: Sequence[int]) -> bool:
    """Whether a kernel's reduction is down long columns, of which there are many."""
    is_down = len(axes) == 1 and axes[0] in terms.axes[:-1] and len(folding.combines) == 1
    is_down &= folding.partial == folding.dtype
    return is_down and min(terms.count(axes), terms.count(terms.axes[-1:])) > 4 * BLOCK


def _row_by_row(
    lowering: Lowering, folding: Folding, terms: Terms, axis: int, made: Array, divisor: Any
) -> Array:
    """The results are the accumulators, and take a block of rows at a time."""
    extent, so_far, is_kept = terms.shape[axis], made.reader(), made.ndim == len(terms.shape)

    def add(first: Any, count: int) -> None:
        def body(at: Indices) -> None:
            (slot,) = folding.started(folding.kind)
            for index in (first + k for k in range(count)):
                folding.add([slot], terms.read([*at[:axis], index, *at[axis + is_kept :]]))
            folding.join([slot], [so_far(at)])
            made.write(at, slot.load())

        lowering.loop(made, body)

    lowering.loop(made, lambda at: made.write(at, folding.identity(folding.combines[0])))
    in_turn(0, blocks := extent // BLOCK, lambda block: add(block * BLOCK, BLOCK))
    in_turn(blocks * BLOCK, extent, lambda index: add(index, 1))
    if divisor is not None:
        lowering.loop(made, lambda at: made.write(at, folding.result([so_far(at)], divisor)))
    return made


def _axis_to_block(lowering: Lowering, terms: Terms, axes: Sequence[int]) -> int | None:
    """A long one that is reduced, and lies outside one that is kept. To follow it from end to end
    for each result would use little of each page."""
    for place, axis in enumerate(terms.axes if type(lowering) is GraphLowering else ()):
        if axis in axes and terms.shape[axis] > 2 * BLOCK and not {*terms.axes[place:]} <= {*axes}:
            return axis
    return None


def _by_blocks(lowering: Lowering, folding: Folding, terms: Terms, axis: int) -> Terms:
    """Partial results: one for each BLOCK steps along `axis`."""
    extent = terms.shape[axis]
    shape = [-(-extent // BLOCK) if k == axis else n for k, n in enumerate(terms.shape)]
    made = lowering.allocated(blank(shape, folding.partial, terms.axes))

    def body(indices: Indices) -> None:
        slots, first = folding.started(folding.kind), indices[axis] * BLOCK
        in_turn(
            first,
            least(first + BLOCK, extent),
            lambda k: folding.add(slots, terms.read([*indices[:axis], k, *indices[axis + 1 :]])),
        )
        made.write(indices, folding.partial_result([slot.load() for slot in slots]))

    lowering.loop(made, body)
    return Terms(made.reader(), made.shape, made.axes, terms.streams)


def _squared_size(lowering: Lowering, a: Array) -> Any:
    part = Kind(a.dtype).part.dtype
    if a.dtype.kind == "c":
        return elementwise(lowering, lambda z: z.real * z.real + z.imag * z.imag, [a], part)
    return applied(lowering, np.square, a)


def variance(
    lowering: Lowering,
    a: Array,
    axis: Any = None,
    *,
    ddof: int = 0,
    keepdims: bool = False,
    where: Array | None = None,
) -> Any:
    mean = reduced(lowering, np.mean, lowering.in_memory(a), axis, keepdims=True, where=where)
    squares = _squared_size(lowering, applied(lowering, np.subtract, a, mean))
    return reduced(
        lowering, np.mean, squares, axis, keepdims=keepdims, where=where, ddof=operator.index(ddof)
    )


def _root(lowering: Lowering, value: Any) -> Any:
    return elementwise(
        lowering, NUMPY_FUNCTIONS[np.sqrt], [value], np.asarray(samples(value)[0]).dtype
    )


def deviation(lowering: Lowering, *given: Any, **named: Any) -> Any:
    return _root(lowering, variance(lowering, *given, **named))


def norm(
    lowering: Lowering, x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False
) -> Any:
    np.linalg.norm(np.ones([1] * x.ndim), ord, axis)  # for its errors
    is_of_vectors = len(_axes(x, axis)) == 1
    x = x if x.dtype.kind in "fc" else converted(lowering, x, np.dtype(float))
    if ord is None or ord == "fro" or (is_of_vectors and ord == 2):
        squares = _squared_size(lowering, x)
        return _root(lowering, reduced(lowering, np.sum, squares, axis, keepdims=keepdims))
    if not is_of_vectors or ord not in (1, math.inf):
        raise Unproved("only NumPy can work out this norm")
    sizes = applied(lowering, np.absolute, x)
    return reduced(lowering, np.sum if ord == 1 else np.max, sizes, axis, keepdims=keepdims)


def nonzero_count(
    lowering: Lowering,
    a: Array,
    axis: Any = None,
    *,
    keepdims: bool = False,
    where: Array | None = None,
) -> Any:
    counts_stored_bools = a.dtype.kind == "b" and a.memory and axis is None
    if counts_stored_bools and a.longest > MOST_BOOLS_COUNTED and lowering.can_fall_back:
        raise Unproved("NumPy is faster at counting bools")
    flags = applied(lowering, np.not_equal, a, a.dtype.type(0))
    count = reduced(lowering, np.sum, flags, axis, keepdims=keepdims, where=where)
    if type(np.count_nonzero(np.ones([1] * a.ndim), axis, keepdims=keepdims)) is int:
        return lowering.number(operand_of(count), 1, (0, a.longest))
    return count


def place_of_extreme(
    lowering: Lowering, extreme: Any, a: Array, axis: Any = None, *, keepdims: bool = False
) -> Any:
    """`argmin` or `argmax`, for `np.min` or `np.max`: the first, or that of the first NaN."""
    if a.dtype.kind == "c" or (axis is None and a.ndim > 1 and keepdims):
        raise Unproved("only NumPy can search this array")
    a = as_vector(lowering, a) if axis is None else a
    (axis,) = _axes(a, operator.index(axis or 0), keepdims)
    extent, result = a.shape[axis], _result(a, [axis], keepdims, np.dtype(np.intp))
    result = None if result is None else blank(result.shape, result.dtype)  # in C's order
    check(extent > 0, "an array with no elements has no least or greatest")
    most = math.inf if type(lowering) is GraphLowering else LONGEST_NESTED
    if a.dtype.kind == "b":  # NumPy stops at the first that is true
        most = LONGEST_SEARCHED_IN_TURN
    if longest(extent) > most and lowering.can_fall_back:
        raise Unproved("NumPy is faster at this search")
    if longest(extent) > LONGEST_SEARCHED_IN_TURN:
        best = reduced(lowering, extreme, lowering.in_memory(a), axis, keepdims=True)
        read, read_best = a.reader(), broadcast(lowering.in_memory(best))

        def place(at: Indices) -> Any:
            value = read(at)
            return choice((value == read_best(at)) | (value != value), at[axis], extent, INT64)

        terms = Terms(place, a.shape, a.axes)
        return folded(lowering, Folding(Combine.Min, INT64.dtype), terms, [axis], result)
    read, beats = a.reader(), operator.lt if extreme is np.min else operator.gt
    lowering.count(a.longest)

    def searched(indices: Indices) -> Any:
        after = indices[axis + keepdims :]
        best, found = Slot(Kind(a.dtype)), Slot(INT64)
        best.store(read([*indices[:axis], 0, *after]))

        def step(index: Any) -> None:
            new, old = read([*indices[:axis], index, *after]), best.load()
            is_better = beats(new, old) | ((new != new) & (old == old))
            best.store(choice(is_better, new, old))
            found.store(choice(is_better, index, found.load(), INT64))

        in_turn(1, extent, step, longest(extent) <= MOST_TERMS_UNROLLED)
        return found.load()

    if result is not None:
        return lowering.in_memory(lowering.formula(result, searched, [a]))
    lowering.take([a])
    return lowering.loaded(lambda: searched([]), np.intp(1))


def accumulated(lowering: Lowering, ufunc: np.ufunc, a: Array, axis: Any = 0) -> Array:
    """In order along the axis, and so with NumPy's bits."""
    if a.dtype.kind == "c" and ufunc is not np.add:
        raise Unproved("only NumPy can scan complex numbers so")
    axis = normalize_axis_index(axis, a.ndim)
    layout, read = enlarged(ufunc.accumulate(miniature(a), axis), a.shape), a.reader()
    lowering.count(0, a.longest)
    lowering.take([a])
    made, dtype = lowering.allocated(layout), layout.dtype
    is_extreme = prefers_second(ufunc, dtype)

    def row(indices: Indices) -> None:
        total = Slot(Kind(dtype))

        def step(index: Any) -> None:
            at = [*indices[:axis], index, *indices[axis + 1 :]]
            pair = total.load(), cast(read(at), dtype)
            joined = NUMPY_FUNCTIONS[ufunc](*(pair[::-1] if is_extreme else pair))
            total.store(value := choice(index == 0, pair[1], joined, Kind(dtype)))
            made.write(at, value)

        in_turn(0, a.shape[axis], step)

    others = [1 if k == axis else extent for k, extent in enumerate(a.shape)]
    lowering.loop(blank(others, dtype, [k for k in made.axes if not is_one(others[k])]), row)
    return made
