"""Which of NumPy's functions and methods become loops. Any other runs in NumPy.

Each takes the Lowering, and then the arguments that it supports, under NumPy's names for them.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._tracing.dynamic import operand_of
from .._tracing.stand_ins import Unproved
from . import arranging, gathers, making, products, reductions, views
from .array import Array
from .elementwise import applied, assign, converted, elementwise
from .layouts import like
from .lowering import Lowering
from .operands import result_type

Function = Callable[..., Any]


MOST_DECIMALS = 8
REDUCED_BY: dict[Any, Any] = {
    np.add: np.sum, np.multiply: np.prod, np.minimum: np.min, np.maximum: np.max,
    np.logical_and: np.all, np.logical_or: np.any,
}  # fmt: skip


class Row(NamedTuple):
    function: Function
    needs_fixed_shapes: bool = False  # otherwise, in a kernel, lengths may depend on the data
    takes_numbers: bool = False  # that vary from one replay, or one pass, to the next
    takes_only_arrays: bool = False  # so a list of numbers is one


def _given(function: Function, first: Any) -> Function:
    """With its first argument after the Lowering."""
    return lambda lowering, *given, **named: function(lowering, first, *given, **named)


def _reduction(function: Any) -> Function:
    def reduce(
        lowering: Lowering, a: Array, axis: Any = None, *, keepdims: bool = False, where: Any = None
    ) -> Any:
        return reductions.reduced(lowering, function, a, axis, keepdims=keepdims, where=where)

    return reduce


def _scan(ufunc: np.ufunc) -> Function:
    return lambda lowering, a, axis=None: reductions.accumulated(
        lowering,
        ufunc,
        views.as_vector(lowering, a) if axis is None else a,
        0 if axis is None else axis,
    )


def _made_like(value: int) -> Function:
    return lambda lowering, a, /, dtype=None: making.full_like(lowering, a, value, dtype)


def _as_one(given: Sequence[Any]) -> Any:
    """A method takes a shape as one argument, or as several."""
    return given[0] if len(given) == 1 else given


def _reshaped(lowering: Lowering, a: Array, first: Any, /, *rest: Any) -> Array:
    return views.reshaped(lowering, a, _as_one((first, *rest)))


def _reduced_by(lowering: Lowering, ufunc: np.ufunc, a: Array, /, axis: Any = 0) -> Any:
    if ufunc not in REDUCED_BY:
        raise Unproved(f"only NumPy can reduce by {ufunc.__name__}")
    return reductions.reduced(lowering, REDUCED_BY[ufunc], a, axis)


def _as_type(lowering: Lowering, a: Array, dtype: Any, *, copy: bool = True) -> Any:
    if not copy and np.dtype(dtype) == a.dtype:
        raise Unproved("only NumPy can give the same array back")
    lowering.count(a.longest)
    return converted(lowering, a, np.dtype(dtype))


def _rounded(lowering: Lowering, a: Array, /, decimals: int = 0) -> Any:
    if a.dtype.kind != "f" or not 0 <= operator.index(decimals) <= MOST_DECIMALS:
        raise Unproved("only NumPy can round this array")
    scale = 10.0**decimals
    scaled = applied(lowering, np.rint, applied(lowering, np.multiply, a, scale))
    return applied(lowering, np.divide, scaled, scale)


def _are_close(lowering: Lowering, a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    def is_close(x: Any, y: Any, relative: Any, absolute: Any) -> Any:
        return (abs(x - y) <= absolute + relative * abs(y)) & np.isfinite(y) | (x == y)

    if result_type(np.subtract, [a, b]).kind != "f" or result_type(np.positive, [b]).kind != "f":
        raise Unproved("only NumPy can compare these")
    return elementwise(lowering, is_close, [a, b, rtol, atol], np.dtype(bool))


def _are_all_close(lowering: Lowering, *given: Any, **named: Any) -> Any:
    holds = reductions.reduced(lowering, np.all, _are_close(lowering, *given, **named))
    return lowering.number(operand_of(holds), True)


def _fill(lowering: Lowering, a: Array, value: Any, /) -> None:
    assign(lowering, a, making.filled(lowering, like(a), value))


# These get their arguments as they are. Any other gets Arrays, and numbers that are known.
MAKERS: dict[Any, Function] = {
    np.zeros: making.zeros,
    np.ones: making.ones,
    np.empty: making.empty,
    np.ndarray: lambda lowering, shape, dtype=float: making.empty(lowering, shape, dtype),
    np.full: making.full,
    np.array: making.array_of,
    np.asarray: making.as_array,
    np.arange: making.counting,
    **{of: _given(making.constant, of) for of in (np.linspace, np.eye, np.identity)},
}
# They take a mask as `where`, and so work on what one selects.
REDUCTIONS: dict[Any, Function] = {
    np.count_nonzero: reductions.nonzero_count,
    np.var: reductions.variance,
    np.std: reductions.deviation,
    **{function: _reduction(function) for function in reductions.COMBINES},
}
_OF_ANY_SHAPES: dict[Any, Function] = {
    np.zeros_like: _made_like(0),
    np.ones_like: _made_like(1),
    np.empty_like: lambda lowering, a, /, dtype=None: lowering.allocated(like(a, dtype)),
    np.shape: lambda _, a: a.shape,
    np.ndim: lambda _, a: a.ndim,
    np.copy: views.copied,
    np.astype: _as_type,
    np.transpose: views.transposed,
    np.swapaxes: views.swapped,
    np.moveaxis: views.with_axes_moved,
    np.flip: views.flipped,
    np.expand_dims: lambda lowering, a, axis: views.along(lowering, a, operator.index(axis), None),
    np.real: lambda lowering, val: views.complex_part(lowering, val, "real"),
    np.imag: lambda lowering, val: views.complex_part(lowering, val, "imag"),
    np.angle: lambda lowering, z: applied(lowering, np.angle, z),
    np.round: _rounded,
    np.diff: arranging.differences,
    np.linalg.norm: reductions.norm,
    np.argmin: _given(reductions.place_of_extreme, np.min),
    np.argmax: _given(reductions.place_of_extreme, np.max),
    np.cumsum: _scan(np.add),
    np.cumprod: _scan(np.multiply),
    np.bincount: gathers.counts,
    np.einsum: products.einsum,
    **REDUCTIONS,
}
_OF_FIXED_SHAPES: dict[Any, Function] = {
    np.reshape: views.reshaped,
    np.ravel: views.ravelled,
    np.squeeze: views.squeezed,
    np.diagonal: views.diagonal,
    np.roll: arranging.rolled,
    np.pad: arranging.padded,
    np.repeat: arranging.repeated,
    np.tile: arranging.tiled,
    np.triu: _given(arranging.triangle, np.triu),
    np.tril: _given(arranging.triangle, np.tril),
    np.diag: arranging.diagonal_of,
    np.concatenate: arranging.concatenated,
    np.stack: arranging.stacked,
    np.hstack: arranging.side_by_side,
    np.vstack: arranging.in_rows,
    np.column_stack: arranging.in_columns,
    np.meshgrid: arranging.mesh,
    np.take: gathers.taken,
    np.vdot: products.flat_dot,
    np.trace: products.trace,
}
FUNCTIONS: dict[Any, Row] = {
    **{name: Row(each) for name, each in _OF_ANY_SHAPES.items()},
    **{name: Row(each, needs_fixed_shapes=True) for name, each in _OF_FIXED_SHAPES.items()},
    np.full_like: Row(making.full_like, takes_numbers=True),
    np.isclose: Row(_are_close, takes_numbers=True),
    np.allclose: Row(_are_all_close, takes_numbers=True),
    np.fill_diagonal: Row(arranging.fill_diagonal, needs_fixed_shapes=True, takes_numbers=True),
    np.dot: Row(products.dot, takes_only_arrays=True),
    np.inner: Row(products.inner, takes_only_arrays=True),
    np.matmul: Row(products.matrix_product, takes_only_arrays=True),
    operator.matmul: Row(products.matrix_product, takes_only_arrays=True),
    np.outer: Row(arranging.outer_product, takes_only_arrays=True),
    np.cross: Row(arranging.cross_product, needs_fixed_shapes=True, takes_only_arrays=True),
}
# They take the ufunc first.
OF_UFUNCS = {
    "outer": Row(arranging.outer),
    "accumulate": Row(reductions.accumulated),
    "reduce": Row(_reduced_by),
}
# Each is the function of its name.
AS_FUNCTIONS = {
    "sum", "mean", "prod", "min", "max", "all", "any", "var", "std", "argmin", "argmax", "cumsum",
    "cumprod", "dot", "ravel", "swapaxes", "squeeze", "diagonal", "trace", "repeat", "take",
    "round", "astype", "clip",
}  # fmt: skip
METHODS: dict[str, Row] = {
    "copy": Row(lambda lowering, a, order="C": views.copied(lowering, a, order)),
    "fill": Row(_fill, takes_numbers=True),
    "transpose": Row(
        lambda lowering, a, *axes: views.transposed(lowering, a, _as_one(axes or [None]))
    ),
    "conj": Row(
        lambda lowering, a: applied(lowering, np.conjugate, a) if a.dtype.kind == "c" else a
    ),
    "flatten": Row(arranging.flattened, needs_fixed_shapes=True),
    "reshape": Row(_reshaped, needs_fixed_shapes=True),
}
