"""Functions that rearrange arrays into new ones."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .._numbers.arithmetic import where
from .._numbers.kind import Kind
from .._tracing.stand_ins import Unproved
from .._tracing.window import greatest, least
from .array import Array, Indices, broadcast
from .elementwise import applied, assign
from .layouts import blank, enlarged, like, miniature, supported
from .lowering import Lowering
from .operands import stored_as
from .views import along, as_vector, copied, diagonal, ravelled, reshaped, subscripted

# How `np.pad` finds an element, from an index that is outside by less than the length.
PADDINGS: dict[str, Callable[[Any, int], Any]] = {
    "constant": lambda k, n: least(greatest(k, 0), n - 1),
    "edge": lambda k, n: least(greatest(k, 0), n - 1),
    "wrap": lambda k, n: where(k < 0, k + n, where(k >= n, k - n, k)),
    "reflect": lambda k, n: where(k < 0, -k, where(k >= n, 2 * n - 2 - k, k)),
    "symmetric": lambda k, n: where(k < 0, -1 - k, where(k >= n, 2 * n - 1 - k, k)),
}


def _rearranged(
    lowering: Lowering, a: Array, layout: Array, place: Callable[[Indices], Indices]
) -> Array:
    read = lowering.in_memory(a).reader()
    lowering.count(layout.longest)
    return lowering.formula(layout, lambda indices: read(place(indices)), [a])


def rolled(lowering: Lowering, a: Array, shift: Any, axis: Any = None) -> Array:
    if axis is None and a.ndim > 1:
        return reshaped(lowering, rolled(lowering, ravelled(lowering, a), shift), a.shape)
    shifts = [0] * a.ndim
    for by, each in np.broadcast(
        shift, normalize_axis_tuple(0 if axis is None else axis, a.ndim, allow_duplicate=True)
    ):
        shifts[each] += operator.index(by)
    ahead = [-by % extent for by, extent in zip(shifts, a.shape, strict=True)]

    def moved(index: Any, by: int, extent: int) -> Any:
        return where(index + by >= extent, index + (by - extent), index + by) if by else index

    return _rearranged(lowering, a, like(a), lambda at: [*map(moved, at, ahead, a.shape)])


def padded(
    lowering: Lowering,
    array: Array,
    pad_width: Any,
    mode: str = "constant",
    *,
    constant_values: Any = None,
) -> Array:
    widths, old = np.broadcast_to(pad_width, (array.ndim, 2)), array.shape
    most = np.subtract(old, mode == "reflect")
    is_simple = mode in ("constant", "edge") or (widths.max(axis=1) <= most).all()
    options = {} if constant_values is None else {"constant_values": constant_values}
    if mode not in PADDINGS or not is_simple or np.ndim(constant_values):
        raise Unproved("only NumPy can pad an array so")
    np.pad(miniature(array), np.minimum(widths, 1), mode, **options)  # type: ignore[call-overload]
    before, shape = widths[:, 0].tolist(), (widths.sum(axis=1) + old).tolist()
    layout = Array(np.empty(shape, array.dtype, "F" if array.ghost.flags.fnc else "C"))
    read, is_padded = lowering.in_memory(array).reader(), [*map(any, widths)]
    outside = stored_as(lowering, options.get("constant_values", 0), array.dtype)

    def element(indices: Indices) -> Any:
        own, is_inside = [], True
        for index, first, extent, pads in zip(indices, before, old, is_padded, strict=True):
            own.append(PADDINGS[mode](index - first, extent) if pads else index)
            is_inside &= (index >= first) & (index < first + extent) if pads else True
        if mode != "constant":
            return read(own)
        return where(is_inside, read(own), outside([]), Kind(array.dtype))

    lowering.count(layout.longest)
    return lowering.formula(layout, element, [array])


def repeated(lowering: Lowering, a: Array, repeats: int, axis: int | None = None) -> Array:
    a, times = ravelled(lowering, a) if axis is None else a, operator.index(repeats)
    axis = normalize_axis_index(axis or 0, a.ndim)
    shape = [extent * times if k == axis else extent for k, extent in enumerate(a.shape)]

    def place(indices: Indices) -> Indices:
        own = indices[axis] // times if a.shape[axis] > 1 else 0
        return [*indices[:axis], own, *indices[axis + 1 :]]

    return _rearranged(lowering, a, Array(supported(np.empty(shape, a.dtype))), place)


def tiled(lowering: Lowering, A: Array, reps: Any) -> Array:
    times = [*map(operator.index, reps if isinstance(reps, list | tuple) else [reps])]
    times = [*[1] * (A.ndim - len(times)), *times]
    if max(times) == 1 or (A.ndim > 1 and not A.ghost.flags.c_contiguous):
        raise Unproved("only NumPy knows the layout of its result")
    old, read = [*[1] * (len(times) - A.ndim), *A.shape], broadcast(lowering.in_memory(A))
    layout = Array(supported(np.empty([*map(operator.mul, old, times)], A.dtype)))
    lowering.count(layout.longest)
    return lowering.formula(
        layout,
        lambda at: read([k % n if by > 1 else k for k, n, by in zip(at, old, times, strict=True)]),
        [A],
    )


def triangle(lowering: Lowering, function: Any, m: Array, k: int = 0) -> Array:
    """`np.triu` or `np.tril`."""
    if m.ndim < 2:
        raise Unproved("only NumPy can take a triangle of a vector")
    if isinstance(k, np.integer) and k.dtype not in (np.int32, np.int64):
        raise Unproved("NumPy's own arithmetic on this offset may overflow")
    layout, read, k = enlarged(function(miniature(m)), m.shape), m.reader(), operator.index(k)
    keeps = operator.ge if function is np.triu else operator.le

    def element(at: Indices) -> Any:
        return where(keeps(at[-1] - at[-2], k), read(at), 0, Kind(m.dtype))

    lowering.count(layout.longest)
    return lowering.formula(layout, element, [m])


def diagonal_of(lowering: Lowering, v: Array, /) -> Array:
    """`np.diag`."""
    if v.ndim > 1:
        return diagonal(lowering, v)
    read, kind = lowering.in_memory(v).reader(), Kind(v.dtype)
    return lowering.formula(
        blank(v.shape * 2, v.dtype), lambda at: where(at[0] == at[1], read(at[:1]), 0, kind), [v]
    )


def fill_diagonal(lowering: Lowering, a: Array, val: Any) -> None:
    if type(val) is Array and (
        val.shape != (min(a.shape),)
        or (
            val.memory
            and (lowering.is_same_memory(a, val) or lowering.are_known_to_overlap(a, val))
        )
    ):
        raise Unproved("only NumPy can fill a diagonal from this")
    part = diagonal(lowering, a)
    part.ghost.flags.writeable = a.ghost.flags.writeable
    assign(lowering, part, val)


def differences(lowering: Lowering, a: Array, n: int = 1, axis: int = -1) -> Any:
    if n < 1:
        raise Unproved("only NumPy takes this order of differences")
    for _ in range(n):
        parts = [along(lowering, a, axis, by) for by in (slice(1, None), slice(-1))]
        a = applied(lowering, np.not_equal if a.dtype.kind == "b" else np.subtract, *parts)
    return a


def outer(lowering: Lowering, ufunc: np.ufunc, a: Array, b: Array, /) -> Any:
    return applied(lowering, ufunc, subscripted(lowering, a, (..., *[None] * b.ndim))[0], b)


def outer_product(lowering: Lowering, a: Array, b: Array) -> Any:
    return outer(lowering, np.multiply, as_vector(lowering, a), as_vector(lowering, b))


def cross_product(lowering: Lowering, a: Array, b: Array) -> Array:
    if (a.shape[-1], b.shape[-1]) != (3, 3) or "f" not in (a.dtype.kind, b.dtype.kind):
        raise Unproved("only NumPy can work out this product")
    dtype = np.promote_types(a.dtype, b.dtype)
    made = lowering.allocated(blank(np.broadcast_shapes(a.shape, b.shape), dtype))

    def part(array: Array, k: int) -> Array:
        return along(lowering, array, -1, slice(k % 3, k % 3 + 1))

    for k in range(3):
        terms = [
            applied(lowering, np.multiply, part(a, k + x), part(b, k + y))
            for x, y in ((1, 2), (2, 1))
        ]
        assign(lowering, part(made, k), applied(lowering, np.subtract, *terms))
    return made


def concatenated(lowering: Lowering, arrays: Sequence[Array], /, axis: int = 0) -> Array:
    axis = normalize_axis_index(axis, arrays[0].ndim)
    if len({(each.shape[:axis], each.shape[axis + 1 :]) for each in arrays}) != 1:
        raise Unproved("the shapes that it joins differ")
    shape = [*arrays[0].shape]
    shape[axis] = sum(each.shape[axis] for each in arrays)
    made = lowering.allocated(enlarged(np.concatenate([*map(miniature, arrays)], axis), shape))
    start = 0
    for each in arrays:
        stop = start + each.shape[axis]
        assign(lowering, along(lowering, made, axis, slice(start, stop)), each)
        start = stop
    return made


def stacked(lowering: Lowering, arrays: Sequence[Array], axis: int = 0) -> Array:
    if not all(each.is_fixed for each in arrays) or len({each.shape for each in arrays}) != 1:
        raise Unproved("the shapes that it stacks differ")
    return concatenated(lowering, [along(lowering, each, axis, None) for each in arrays], axis)


def side_by_side(lowering: Lowering, tup: Sequence[Array]) -> Array:
    return concatenated(lowering, tup, min(tup[0].ndim - 1, 1))


def in_rows(lowering: Lowering, tup: Sequence[Array]) -> Array:
    return concatenated(
        lowering, [of if of.ndim > 1 else along(lowering, of, 0, None) for of in tup]
    )


def in_columns(lowering: Lowering, tup: Sequence[Array]) -> Array:
    columns = [each if each.ndim > 1 else along(lowering, each, 1, None) for each in tup]
    return concatenated(lowering, columns, 1)


def mesh(lowering: Lowering, *xi: Array, indexing: str = "xy") -> tuple[Array, ...]:
    np.meshgrid(*(np.ones(1) for _ in xi), indexing=indexing)  # type: ignore[call-overload]
    axes = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else range(len(xi))
    vectors = [ravelled(lowering, each) for each in xi]
    shape = [vectors[axis].shape[0] for axis in axes]

    def spread(vector: Array, axis: int) -> Array:
        return _rearranged(lowering, vector, blank(shape, vector.dtype), lambda at: [at[axis]])

    return tuple(map(lowering.in_memory, map(spread, vectors, axes)))


def flattened(lowering: Lowering, a: Array) -> Array:
    return copied(lowering, ravelled(lowering, a))
