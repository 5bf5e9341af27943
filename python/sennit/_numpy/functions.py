"""Which of NumPy's functions, methods and attributes become loops. Any other runs in NumPy.

Each takes the Lowering, and then the arguments that it supports, under NumPy's names for them.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._tracing.reads import OF_LAYOUT
from .._tracing.stand_ins import Unproved
from . import making, reductions, views
from .array import Array
from .elementwise import OPERATORS, UFUNCS, applied, assign, is_array
from .lowering import Lowering

Function = Callable[..., Any]
PLAIN = int | float | str | np.number | np.dtype | type | None  # arguments that cannot change


def _made_like(value: int) -> Function:
    return lambda lowering, a, /, dtype=None: making.full_like(lowering, a, value, dtype)


def _constant(function: Any) -> Function:
    def made(lowering: Lowering, *given: Any, **named: Any) -> Any:
        if not all(isinstance(each, PLAIN) for each in (*given, *named.values())):
            raise Unproved(f"NumPy works out its {function.__name__}, with those arguments")
        return making.constant(lowering, function, *given, **named)

    return made


def _reduction(function: Any) -> Function:
    return lambda lowering, *given, **named: reductions.reduced(lowering, function, *given, **named)


def _deviation(lowering: Lowering, *given: Any, **named: Any) -> Any:
    variance = reductions.variance(lowering, *given, **named)
    if type(variance) is Array:
        return applied(lowering, np.sqrt, variance)
    return lowering.reads.computed(np.sqrt, [variance])


def _as_one(given: Sequence[Any]) -> Any:
    """A method takes a shape as one argument, or as several."""
    return given[0] if len(given) == 1 else given


# These take no array.
MAKERS: dict[Any, Function] = {
    np.zeros: making.zeros,
    np.ones: lambda lowering, shape, dtype=float, order="C": making.filled(
        lowering, np.empty(shape, dtype, order), 1
    ),
    np.empty: lambda lowering, shape, dtype=float, order="C": lowering.allocated(
        np.empty(shape, dtype, order)
    ),
    np.ndarray: lambda lowering, shape, dtype=float: lowering.allocated(np.empty(shape, dtype)),
    np.full: making.full,
    **{function: _constant(function) for function in (np.arange, np.linspace, np.eye, np.identity)},
}
OF_ARRAYS: dict[Any, Function] = {
    np.zeros_like: _made_like(0),
    np.ones_like: _made_like(1),
    np.empty_like: lambda lowering, a, /, dtype=None: lowering.allocated(
        np.empty_like(a.ghost, dtype)
    ),
    np.full_like: making.full_like,
    np.copy: views.copied,
    np.array: lambda lowering, a, /: views.copied(lowering, a),
    np.transpose: views.transposed,
    np.swapaxes: views.swapped,
    np.flip: views.flipped,
    np.reshape: views.reshaped,
    np.ravel: views.ravelled,
    np.roll: making.rolled,
    np.diff: making.differences,
    np.outer: making.outer_product,
    np.concatenate: making.concatenated,
    np.stack: making.stacked,
    np.hstack: making.side_by_side,
    np.vstack: making.in_rows,
    np.var: reductions.variance,
    np.std: _deviation,
    **dict.fromkeys((np.dot, np.matmul, operator.matmul), reductions.product),
    **{function: _reduction(function) for function in reductions.COMBINES},
}
METHODS: dict[str, Function] = {
    "copy": lambda lowering, a, order="C": views.copied(lowering, a, order),
    "astype": making.as_type,
    "flatten": making.flattened,
    "fill": lambda lowering, a, value, /: assign(lowering, a, making.fill_number(value)),
    "reshape": lambda lowering, a, first, /, *rest: views.reshaped(
        lowering, a, _as_one((first, *rest))
    ),
    "transpose": lambda lowering, a, *axes: views.transposed(lowering, a, _as_one(axes or [None])),
    "clip": lambda lowering, a, lo, hi, /: applied(lowering, np.clip, a, lo, hi),
    **{
        name: OF_ARRAYS[getattr(np, name)]
        for name in "sum mean prod min max all any var std dot ravel swapaxes".split()  # noqa: SIM905
    },
}
# Their numbers may vary from one replay, or one pass, to the next.
TAKE_NUMBERS = {making.full, making.full_like, METHODS["fill"], METHODS["clip"]}
THREE_OPERANDS = (np.where, np.clip)


class Method:
    """Of an array, and not yet called."""

    _stands_in = True

    def __init__(self, function: Function, array: Any) -> None:
        self.function, self.array = function, array


def attribute(lowering: Lowering, array: Any, name: str) -> Any:
    if name in METHODS:
        return Method(METHODS[name], array)
    if name in OF_LAYOUT:
        return getattr(array.ghost, name)
    if name == "T":
        return views.transposed(lowering, array)
    raise Unproved(f"it uses the {name} of an array")


def _holds_array(value: Any) -> bool:
    return any(map(is_array, value)) if type(value) in (list, tuple) else is_array(value)


def lowered(
    lowering: Lowering, function: Any, arguments: Sequence[Any], named: dict[str, Any]
) -> Callable[[Callable[[Any], Any]], Any] | None:
    """What records the call, or None. That takes the function that fixes a varying number."""

    def by_table(found: Function, given: Sequence[Any], fixed: Callable[[Any], Any]) -> Any:
        def taken(value: Any) -> Any:
            if is_array(value):
                return lowering.adopted(value)
            if _holds_array(value):
                return [*map(lowering.adopted, value)]
            return value if found in TAKE_NUMBERS and type(value) is not tuple else fixed(value)

        return found(lowering, *map(taken, given), **{k: taken(v) for k, v in named.items()})

    if type(function) is Method:
        return functools.partial(by_table, function.function, [function.array, *arguments])
    if type(function).__hash__ is None:
        return None
    if function in MAKERS:
        return functools.partial(by_table, MAKERS[function], arguments)
    if not any(map(_holds_array, arguments)):
        return None
    if function in OF_ARRAYS:
        return functools.partial(by_table, OF_ARRAYS[function], arguments)
    if (
        function is np.asarray
        and len(arguments) == 1
        and not named
        and type(arguments[0]) in (Array, np.ndarray)
    ):
        return lambda _: arguments[0]
    if function in OPERATORS or (function in THREE_OPERANDS and len(arguments) == 3 and not named):
        return lambda _: applied(lowering, function, *arguments)
    if function in UFUNCS:
        inputs, outputs = arguments[: function.nin], [*arguments[function.nin :], *named.values()]
        if len(outputs) <= 1 and named.keys() <= {"out"}:
            return lambda _: applied(lowering, function, *inputs, out=next(iter(outputs), None))
    ufunc = getattr(function, "__self__", None)
    if type(ufunc) is np.ufunc and ufunc in UFUNCS and function.__name__ == "outer":
        return functools.partial(
            by_table, lambda of, *given: making.outer(of, ufunc, *given), arguments
        )
    return None
