"""Which of NumPy's functions and methods become loops. Any other runs in NumPy.

Each takes the Lowering, and then the arguments that it supports, under NumPy's names for them.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._tracing.dynamic import operand_of
from .._tracing.stand_ins import Unproved
from . import arranging, gathers, making, products, reductions, views
from .array import Array
from .elementwise import applied, assign, converted, mapped
from .layouts import like
from .lowering import Lowering
from .operands import result_type

Function = Callable[..., Any]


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


def _as_type(lowering: Lowering, a: Array, dtype: Any) -> Any:
    lowering.count(a.longest)
    return converted(lowering, a, np.dtype(dtype))


def _rounded(lowering: Lowering, a: Array, /) -> Any:
    if a.dtype.kind != "f":
        raise Unproved("only NumPy can round this array")
    return applied(lowering, np.rint, a)


def _are_close(lowering: Lowering, a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    def is_close(x: Any, y: Any, relative: Any, absolute: Any) -> Any:
        return (abs(x - y) <= absolute + relative * abs(y)) & np.isfinite(y) | (x == y)

    if result_type(np.subtract, [a, b]).kind != "f" or result_type(np.positive, [b]).kind != "f":
        raise Unproved("only NumPy can compare these")
    return mapped(lowering, is_close, [a, b, rtol, atol], np.dtype(bool))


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
    **{of: _given(making.constant, of) for of in (np.arange, np.linspace, np.eye, np.identity)},
}
# They take a mask as `where`, and so work on what one selects.
REDUCTIONS: dict[Any, Function] = {
    np.count_nonzero: reductions.nonzero_count,
    np.var: reductions.variance,
    np.std: reductions.deviation,
    **{function: _reduction(function) for function in reductions.COMBINES},
}
# In a kernel, the lengths of their arrays may depend on the data.
OF_ANY_SHAPES: dict[Any, Function] = {
    np.zeros_like: _made_like(0),
    np.ones_like: _made_like(1),
    np.empty_like: lambda lowering, a, /, dtype=None: lowering.allocated(like(a, dtype)),
    np.full_like: making.full_like,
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
    np.isclose: _are_close,
    np.allclose: _are_all_close,
    np.diff: arranging.differences,
    np.outer: arranging.outer_product,
    np.linalg.norm: reductions.norm,
    np.argmin: _given(reductions.place_of_extreme, np.min),
    np.argmax: _given(reductions.place_of_extreme, np.max),
    np.cumsum: _scan(np.add),
    np.cumprod: _scan(np.multiply),
    np.bincount: gathers.counts,
    np.dot: products.dot,
    np.inner: products.inner,
    np.einsum: products.einsum,
    **dict.fromkeys((np.matmul, operator.matmul), products.matrix_product),
    **REDUCTIONS,
}
OF_FIXED_SHAPES: dict[Any, Function] = {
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
    np.fill_diagonal: arranging.fill_diagonal,
    np.cross: arranging.cross_product,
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
OF_UFUNCS: dict[str, Function] = {
    "outer": arranging.outer,
    "accumulate": reductions.accumulated,
}
# Each is the function of its name.
AS_FUNCTIONS = {
    "sum", "mean", "prod", "min", "max", "all", "any", "var", "std", "argmin", "argmax", "cumsum",
    "cumprod", "dot", "ravel", "swapaxes", "squeeze", "diagonal", "trace", "repeat", "take",
    "round", "astype", "clip",
}  # fmt: skip
METHODS: dict[str, Function] = {
    "copy": lambda lowering, a, order="C": views.copied(lowering, a, order),
    "fill": _fill,
    "transpose": lambda lowering, a, *axes: views.transposed(lowering, a, _as_one(axes or [None])),
    "conj": lambda lowering, a: applied(lowering, np.conjugate, a) if a.dtype.kind == "c" else a,
    "flatten": arranging.flattened,
    "reshape": lambda lowering, a, first, /, *rest: views.reshaped(
        lowering, a, _as_one((first, *rest))
    ),
}
NEED_FIXED_SHAPES = {*OF_FIXED_SHAPES.values(), METHODS["flatten"], METHODS["reshape"]}
# A list of numbers is an array to these.
TAKE_ONLY_ARRAYS = {
    products.dot, products.inner, products.matrix_product, arranging.outer_product,
    arranging.cross_product,
}  # fmt: skip
# Their numbers may vary from one replay, or one pass, to the next.
TAKE_NUMBERS = {making.full_like, arranging.fill_diagonal, _fill, _are_close, _are_all_close}
