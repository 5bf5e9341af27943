"""Operators and ufuncs on arrays, and assignments to them."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._numbers.kind import DType, category
from .._numbers.number import NUMPY_FUNCTIONS, Number
from .._numbers.numpy_functions import cast
from .._tracing.dynamic import Dynamic, operand_of
from .._tracing.stand_ins import Symbol, Unproved
from . import complex_loops
from .array import Array, Broadcast
from .layouts import blank, check_broadcasts_to, like, result_for
from .lowering import Lowering
from .operands import (
    arrays_in,
    element_of,
    fitted,
    is_constant,
    operands,
    result_type,
    samples,
    stored_as,
)
from .views import copied

LEAST_REUSED = 2**18  # bytes

OPERATORS: dict[Any, np.ufunc] = {
    operator.add: np.add, operator.sub: np.subtract, operator.mul: np.multiply,
    operator.truediv: np.divide, operator.floordiv: np.floor_divide, operator.mod: np.remainder,
    operator.pow: np.power, operator.neg: np.negative, operator.pos: np.positive,
    operator.and_: np.bitwise_and, operator.or_: np.bitwise_or, operator.xor: np.bitwise_xor,
    operator.invert: np.invert, operator.lshift: np.left_shift, operator.rshift: np.right_shift,
    operator.lt: np.less, operator.le: np.less_equal, operator.eq: np.equal,
    operator.ne: np.not_equal, operator.gt: np.greater, operator.ge: np.greater_equal,
    abs: np.absolute,
}  # fmt: skip
UFUNCS = frozenset(each for each in NUMPY_FUNCTIONS if type(each) is np.ufunc and each.nout == 1)


def elementwise(
    lowering: Lowering, on_numbers: Callable[..., Any], values: Sequence[Any], dtype: DType
) -> Any:
    """An array; or a number, if that is all that `values` are."""
    if not (arrays := arrays_in(values)):
        return lowering.number(cast(on_numbers(*map(operand_of, values)), dtype), dtype.type(1))
    layout = result_for(arrays, dtype)
    broadcasts = {
        each: Broadcast(lowering.in_memory(each))  # or its elements would be worked out many times
        for each in arrays
        if len(each.axes) < len(layout.axes) and each.sources
    }
    # NumPy has accepted the constants for the operands' types.
    dtypes = [dtype, *(each.dtype for each in arrays)]
    parts = [
        broadcasts[of].read
        if type(of) is Array and of in broadcasts
        else element_of(fitted(of, [dtype] if is_constant(of) else dtypes), dtype)
        for of in values
    ]
    lowering.count(layout.longest)
    made = lowering.formula(
        layout, lambda indices: cast(on_numbers(*(of(indices) for of in parts)), dtype), arrays
    )
    made.broadcasts += tuple(broadcasts.values())
    return made


def applied(
    lowering: Lowering, function: Any, *given: Any, out: Any = None, where: Any = True
) -> Any:
    """Of an operator, a ufunc, `np.where` or `np.clip`."""
    values = operands(lowering, given)
    dtype = result_type(function, values)
    reusable = [each for each in arrays_in(values) if _may_be_reused(each)]
    if function is operator.mul and out is None and _reuses_second(values, reusable, dtype):
        values.reverse()  # which changes how complex numbers round
    result = elementwise(lowering, *_on_elements(lowering, function, values, dtype), dtype)
    if out is None:
        if where is not True:
            raise Unproved("only NumPy can leave elements unset")
        if function in OPERATORS:
            _check_one_layout(result, reusable)
        return result
    target = lowering.adopted(out)
    if not np.can_cast(dtype, target.dtype, "same_kind") or result.ndim > target.ndim:
        raise Unproved("its result does not suit the array that it goes to")
    if where is True:
        assign(lowering, target, result)
    else:
        assign_where(lowering, target, lowering.adopted(where), result)
    return out


def _on_elements(
    lowering: Lowering, function: Any, values: list[Any], dtype: DType
) -> tuple[Callable[..., Any], list[Any]]:
    ufunc = OPERATORS.get(function, function)
    if ufunc is np.power:
        ufunc, values = _power(lowering, function, values, dtype)
    if any(np.iscomplexobj(of) for each in values for of in samples(each)):
        return complex_loops.on_elements(lowering, ufunc, dtype), values
    if ufunc is np.reciprocal and category(dtype) != "f":
        raise Unproved("NumPy leaves the reciprocal of an integer zero to the CPU")
    if ufunc is np.sqrt:
        return lambda x: NUMPY_FUNCTIONS[np.sqrt](cast(x, dtype)), values
    return NUMPY_FUNCTIONS[ufunc], values[::-1] if prefers_second(ufunc, dtype) else values


def prefers_second(ufunc: np.ufunc, dtype: DType) -> bool:
    """Whether NumPy gives the second of two zeros."""
    return ufunc in (np.maximum, np.minimum) and dtype != np.float16


def _power(
    lowering: Lowering, function: Any, values: list[Any], dtype: DType
) -> tuple[np.ufunc, list[Any]]:
    base, exponent = values
    if type(exponent) is Symbol:
        exponent = lowering.known(exponent)
    if dtype.kind in "biu" and not is_constant(exponent):
        raise Unproved("NumPy raises for a negative power of an integer")
    if isinstance(exponent, Number | Dynamic | Array):
        return np.power, [base, exponent]
    # NumPy takes that as a root, even of minus infinity, but for `np.power` of a 16-bit float.
    if exponent == 0.5 and (function is operator.pow or dtype.itemsize > 2):
        return np.sqrt, [base]
    is_square = function is operator.pow and type(exponent) is int and exponent == 2
    return (np.square, [base]) if is_square and dtype.kind == "c" else (np.power, [base, exponent])


def _may_be_reused(array: Array) -> bool:
    """NumPy may give an operator's result the memory of a large temporary, and so its layout."""
    return array.is_fixed and not array.is_named and array.ghost.nbytes >= LEAST_REUSED


def _reuses_second(values: Sequence[Any], reusable: Sequence[Array], dtype: DType) -> bool:
    shapes = {each.shape for each in arrays_in(values) if each.is_fixed}
    suitable = [each for each in reusable if each.dtype == dtype and len(shapes) == 1]
    is_first_ready = type(values[0]) is Array or not isinstance(samples(values[0])[0], np.generic)
    return is_first_ready and bool(suitable) and suitable[0] is not values[0]


def _check_one_layout(result: Array, reusable: Sequence[Array]) -> None:
    for each in reusable:
        if result.is_fixed and each.shape == result.shape and each.axes != result.axes:
            raise Unproved("NumPy may lay its result out like either operand")


def assign(lowering: Lowering, target: Array, given: Any, is_plain: bool = True) -> None:
    """`target[...] = given`. NumPy reads all of that before it writes."""
    (value,) = operands(lowering, [given])
    for each in (arrays := arrays_in([value])):
        check_broadcasts_to(each.shape, target.shape)
        if len(each.axes) < len(target.axes):
            lowering.in_memory(each)
    if not lowering.in_memory(target).ghost.flags.writeable:
        raise Unproved("it writes to an array that is read-only")
    read, sources = stored_as(lowering, value, target.dtype), lowering.take(arrays)
    for operand in value.broadcasts if arrays else ():
        if operand.array.longest < target.longest and lowering.is_same_memory(
            operand.array, target
        ):
            operand.array = copied(lowering, operand.array)
    lowering.settle()
    lowering.count(target.longest)
    lowering.store(target, read, sources, is_plain)


def assign_where(lowering: Lowering, target: Array, mask: Array, given: Any) -> None:
    """Of the elements for which a mask, which broadcasts to them, is true."""
    if mask.dtype != np.bool_:
        raise Unproved("its mask is not of bools")
    (value,) = operands(lowering, [given])
    if type(value) is Array:
        new = converted(lowering, value, target.dtype)
    else:
        new = lowering.formula(blank([1], target.dtype), stored_as(lowering, value, target.dtype))
    choice = [mask, new, lowering.in_memory(target)]
    assign(lowering, target, elementwise(lowering, NUMPY_FUNCTIONS[np.where], choice, target.dtype))


def converted(lowering: Lowering, array: Array, dtype: DType) -> Array:
    """As `astype`."""
    return lowering.formula(like(array, dtype), stored_as(lowering, array, dtype), [array])
