"""Sums and other reductions along any axes, and the products that are bound by memory."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .. import _core
from .._arrays.foreign import Array as NdArray
from .._core import Combine, Op, Pair
from .._numbers.arithmetic import where
from .._numbers.kind import CODES, INT, LIMITS, DType, Kind
from .._numbers.number import Val, apply, operand, scalar_of
from .._numbers.numpy_functions import cast
from .._tracing.dynamic import Dynamic
from .._tracing.join import Slot
from .._tracing.stand_ins import Unproved
from .._tracing.window import least
from .array import Array, Indices, axes_by_stride
from .elementwise import applied
from .lowering import Lowering, Reduction, nothing

OPS = {
    Combine.Sum: Op.Add, Combine.Prod: Op.Mul, Combine.Min: Op.Min, Combine.Max: Op.Max,
    Combine.And: Op.And, Combine.Or: Op.Or,
}  # fmt: skip
COMBINES = {
    np.sum: Combine.Sum, np.mean: Combine.Sum, np.prod: Combine.Prod, np.min: Combine.Min,
    np.max: Combine.Max, np.amin: Combine.Min, np.amax: Combine.Max, np.all: Combine.And,
    np.any: Combine.Or,
}  # fmt: skip
SHORTEST_VECTORISED = 16
# A row is summed in pieces of this length, so that its error grows as slowly as NumPy's.
PIECE = 1024
BLOCK = 8  # rows that are read side by side
STREAMS = 4  # one alone cannot keep enough loads in flight
MOST_MULTIPLICATIONS = 2**12  # in a product of two matrices; BLAS is faster for more


class _Folding:
    """One reduction's accumulators. A floating extreme has a second, since it must keep a NaN."""

    def __init__(self, combine: Combine, dtype: DType) -> None:
        self.dtype, is_float = dtype, dtype.kind == "f"
        if dtype.kind == "b":
            combine = {Combine.Min: Combine.And, Combine.Max: Combine.Or}.get(combine, combine)
        self.kind = Kind(dtype)
        self.wide = Kind(np.dtype(float)) if is_float and combine == Combine.Sum else self.kind
        keeps_nans = is_float and combine in (Combine.Min, Combine.Max)
        self.combines = [combine, Combine.Max] if keeps_nans else [combine]
        self.parts: list[Reduction] = [
            (each, CODES[self.dtype], Pair.Neither) for each in self.combines
        ]

    def slots(self, refs: Sequence[int]) -> list[Slot]:
        return [Slot(self.kind, [ref]) for ref in refs]

    def started(self, kind: Kind) -> list[Slot]:
        lowest, highest = LIMITS.get(self.dtype, (-math.inf, math.inf))
        starts = {Combine.Prod: 1, Combine.And: True, Combine.Min: highest, Combine.Max: lowest}
        slots = [Slot(kind) for _ in self.combines]
        for slot, combine in zip(slots, self.combines, strict=True):
            slot.store(kind.dtype.type(starts.get(combine, 0)))
        return slots

    def add(self, slots: Sequence[Slot], value: Any) -> None:
        value = cast(value, self.dtype)
        self.join(slots, [value, *(cast(value != value, self.dtype) for _ in slots[1:])])

    def join(self, slots: Sequence[Slot], values: Sequence[Any]) -> None:
        for slot, combine, value in zip(slots, self.combines, values, strict=True):
            total = slot.load()
            slot.store(apply(OPS[combine], total._kind, total, cast(value, total.dtype)))

    def result(self, totals: Sequence[Any], divisor: int | None) -> Any:
        total = totals[0] if len(totals) == 1 else where(totals[1] > 0, math.nan, totals[0])
        total = cast(total, self.dtype)  # which overflows where NumPy's does
        return (
            total if divisor is None else cast(cast(total, self.wide.dtype) / divisor, self.dtype)
        )


def reduced(
    lowering: Lowering, function: Any, a: Array, axis: Any = None, *, keepdims: bool = False
) -> Any:
    axes = range(a.ndim) if axis is None else normalize_axis_tuple(axis, a.ndim)
    function(np.ones([1] * a.ndim), axis)  # for its errors
    if type(keepdims) is not bool or not axes:
        raise Unproved("NumPy takes its options")
    return _reduced(lowering, function, a, axes, keepdims)


def _reduced(
    lowering: Lowering,
    function: Any,
    a: Array,
    axes: Sequence[int],
    keepdims: bool,
    streams: int = 1,
) -> Any:
    """A long row is read at `streams` places at once."""
    dtype, count = function(np.ones(1, a.dtype)).dtype, math.prod(a.shape[each] for each in axes)
    folding, divisor = _Folding(COMBINES[function], dtype), count if function is np.mean else None
    key = [slice(None) if k not in axes else slice(1) if keepdims else 0 for k in range(a.ndim)]
    layout = a.ghost[tuple(key)]
    # On its own, any other is as fast in NumPy.
    lowering.count(a.ghost.size if folding.combines == [Combine.Sum] and streams == 1 else 0)
    while (axis := _axis_to_block(a.ghost, axes)) is not None:
        a = _by_blocks(lowering, folding, a, axis)
    read, ghost = a.reader(), a.ghost
    lowering.take([a])
    if layout.size == 1:
        handles = lowering.loop(
            ghost, lambda at, *refs: folding.add(folding.slots(refs), read(at)), folding.parts
        )
        total = folding.result([*map(scalar_of, handles)], divisor)
        if len(axes) == a.ndim and not keepdims:
            return Dynamic(lowering.reads, dtype.type(1), total, None)
    kept = [k for k in range(a.ndim) if keepdims or k not in axes]
    made = lowering.allocated(np.empty_like(layout, dtype))

    def body(indices: Indices) -> None:
        if layout.size == 1:
            return made.write(indices, cast(total, dtype))
        at = dict(zip(kept, indices, strict=True))
        return made.write(
            indices, folding.result(_along(folding, read, ghost, axes, at, streams), divisor)
        )

    lowering.loop(made.ghost, body)
    return made


def _axis_to_block(ghost: NdArray, axes: Sequence[int]) -> int | None:
    """A long one that is reduced, and lies outside one that is kept. To follow it from end to end
    for each result would use little of each page."""
    order = axes_by_stride(ghost)
    for place, axis in enumerate(order):
        if axis in axes and ghost.shape[axis] > 2 * BLOCK and not {*order[place:]} <= {*axes}:
            return axis
    return None


def _by_blocks(lowering: Lowering, folding: _Folding, a: Array, axis: int) -> Array:
    """Partial results: one for each BLOCK steps along `axis`."""
    read, ghost, extent = a.reader(), a.ghost, a.shape[axis]
    lowering.take([a])
    shape = [-(-extent // BLOCK) if k == axis else n for k, n in enumerate(a.shape)]
    made = lowering.allocated(np.empty_like(ghost, folding.dtype, shape=shape))

    def body(indices: Indices) -> None:
        slots, first = folding.started(folding.kind), indices[axis] * BLOCK

        def step(counter: int) -> None:
            index = Val(counter, INT, (0, extent - 1))
            folding.add(slots, read([*indices[:axis], index, *indices[axis + 1 :]]))

        _core.trace_serial(operand(first), operand(least(first + BLOCK, extent)), step)
        made.write(indices, folding.result([slot.load() for slot in slots], None))

    lowering.loop(made.ghost, body)
    return made


def _along(
    folding: _Folding,
    read: Callable[[Indices], Any],
    ghost: NdArray,
    axes: Sequence[int],
    kept: dict[int, Any],
    streams: int,
) -> list[Any]:
    """In a kernel: the totals for one result, given its index on each axis that is kept."""
    shape, order = ghost.shape, axes_by_stride(ghost)

    def through(remaining: list[int], at: dict[int, Any], slots: Sequence[Slot]) -> None:
        if not remaining:
            return folding.add(slots, read([at.get(k, 0) for k in range(len(shape))]))
        axis, extent = remaining[0], shape[remaining[0]]

        def step(index: Any, into: Sequence[Slot]) -> None:
            through(remaining[1:], at | {axis: index}, into)

        def in_turn(lo: int) -> None:
            _core.trace_serial(lo, extent, lambda k: step(Val(k, INT, (lo, extent - 1)), slots))

        if axis != order[-1] or extent < SHORTEST_VECTORISED:
            return in_turn(0)
        parts = streams if extent > PIECE else 1
        length = extent // parts

        def across_parts(counters: Sequence[int], own: Sequence[int]) -> None:
            for part in range(parts):
                step(Val(counters[0], INT, (0, length - 1)) + part * length, folding.slots(own))

        def piece(lo: Any) -> None:
            ends = operand(lo), operand(least(lo + PIECE, length))
            refs = _core.trace_inner(*ends, folding.parts, across_parts, nothing, nothing)
            folding.join(slots, [Val(ref, folding.kind) for ref in refs])

        if (pieces := -(-length // PIECE)) == 1:
            piece(0)
        else:
            _core.trace_serial(0, pieces, lambda k: piece(Val(k, INT, (0, pieces - 1)) * PIECE))
        return in_turn(parts * length) if extent % parts else None

    totals = folding.started(folding.wide)  # since many pieces are added in turn
    through([axis for axis in order if axis in axes], kept, totals)
    return [slot.load() for slot in totals]


def variance(lowering: Lowering, a: Array, axis: Any = None, *, keepdims: bool = False) -> Any:
    mean = reduced(lowering, np.mean, lowering.in_memory(a), axis, keepdims=True)
    squares = applied(lowering, np.square, applied(lowering, np.subtract, a, mean))
    return reduced(lowering, np.mean, squares, axis, keepdims=keepdims)


def product(lowering: Lowering, a: Array, b: Array, /) -> Any:
    """`a @ b`, for vectors and matrices."""
    dtype = np.result_type(a.dtype, b.dtype)
    if max(a.ndim, b.ndim) > 2 or a.shape[-1] != b.shape[0] or dtype.kind != "f":
        raise Unproved("NumPy works out its product")
    shape = (*a.shape, *b.shape[1:])
    if math.prod(shape) > max(MOST_MULTIPLICATIONS, a.ghost.size, b.ghost.size):
        raise Unproved("BLAS is faster for a product of large matrices")
    for each in (a, b):
        if each.ghost.size < math.prod(shape):
            lowering.in_memory(each)
    left, right, shared = a.reader(), b.reader(), a.ndim - 1

    def term(at: Indices) -> Any:
        return cast(left(at[: shared + 1]), dtype) * cast(right(at[shared:]), dtype)

    # The loops follow the layout of the matrix, if there is only one.
    matrix = a if b.ndim == 1 else b
    ghost = np.empty_like(matrix.ghost, dtype, shape=shape)
    return _reduced(
        lowering, np.sum, lowering.formula(ghost, term, [a, b]), [shared], False, STREAMS
    )
