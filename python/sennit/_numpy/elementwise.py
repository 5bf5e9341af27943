"""Operators and ufuncs on arrays, and assignments to them."""

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._arrays.foreign import Array as NdArray
from .._numbers.kind import FLOAT, DType, fits
from .._numbers.number import NUMPY_FUNCTIONS, convert
from .._numbers.numpy_functions import cast
from .._tracing.dynamic import REAL, bounds_of, operand_of, value_of
from .._tracing.stand_ins import Part, Symbol, Unproved
from .array import Array, Indices, axes_by_stride, broadcast
from .lowering import Lowering

ARRAYS = (Array, Part, np.ndarray)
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


def is_array(value: Any) -> bool:
    return type(value) in ARRAYS


def operands(lowering: Lowering, values: Sequence[Any]) -> list[Any]:
    """Arrays, and real numbers."""
    for each in values:
        number = value_of(each)
        is_real = isinstance(number, REAL) and type(number).__module__ in ("builtins", "numpy")
        if not (is_array(each) or is_real):
            raise Unproved(f"NumPy works on a {type(number).__name__}")
    return [lowering.adopted(each) if is_array(each) else each for each in values]


def sample(value: Any) -> Any:
    """NumPy gives the same type for it, or the same error."""
    return np.ones(1, value.dtype) if type(value) is Array else value_of(value)


def fitted(value: Any, dtypes: Sequence[DType]) -> Any:
    """NumPy refuses a Python int that does not fit, so one that varies must be sure to."""
    if type(value_of(value)) is not int:
        return value
    if all(fits(bounds_of(value), dtype) for dtype in dtypes if dtype.kind in "iu"):
        return value
    if isinstance(value, Symbol):
        return fitted(value.fixed(), dtypes)
    raise Unproved("it has an int that does not fit an array's type")


def element_of(value: Any, dtype: DType) -> Callable[[Indices], Any]:
    if type(value) is Array:
        return broadcast(value)
    if type(value_of(value)) is int and dtype == np.float32:  # NumPy rounds it twice
        return lambda _: convert(operand_of(value), FLOAT)
    return lambda _: operand_of(value)


def ghost_for(arrays: Sequence[Array], dtype: DType) -> NdArray:
    """As a ufunc would lay its result out."""
    ghosts = [each.ghost for each in arrays]
    flags = [["readonly"]] * len(ghosts) + [["writeonly", "allocate"]]
    types = [*(each.dtype for each in ghosts), dtype]
    return np.nditer([*ghosts, None], op_flags=flags, op_dtypes=types).operands[-1]  # type: ignore[arg-type]


def mapped(
    lowering: Lowering, on_numbers: Callable[..., Any], values: Sequence[Any], dtype: DType
) -> Array:
    arrays = [each for each in values if type(each) is Array]
    ghost = ghost_for(arrays, dtype)
    for each in arrays:
        if each.ghost.size < ghost.size:  # or its elements would be worked out many times
            lowering.in_memory(each)
    # NumPy has accepted the constants for the operands' types.
    dtypes = [dtype, *(each.dtype for each in arrays)]
    parts = [
        element_of(fitted(of, dtypes if isinstance(of, Symbol) else [dtype]), dtype)
        for of in values
    ]
    lowering.count(ghost.size)
    return lowering.formula(
        ghost, lambda indices: cast(on_numbers(*(of(indices) for of in parts)), dtype), arrays
    )


def applied(lowering: Lowering, function: Any, *given: Any, out: Any = None) -> Any:
    """Of an operator, a ufunc, `np.where` or `np.clip`."""
    ufunc, values = OPERATORS.get(function, function), operands(lowering, given)
    with np.errstate(all="ignore"):
        dtype = function(*map(sample, values)).dtype
    on_numbers = NUMPY_FUNCTIONS[ufunc]
    if ufunc is np.power:
        on_numbers, values = _power(values, dtype)
    if ufunc in (np.maximum, np.minimum):
        values.reverse()  # of two zeros, NumPy gives the second
    are_own = [type(of) is Array and (of.is_whole or not of.memory) for of in values]
    result = mapped(lowering, on_numbers, values, dtype)
    if out is None:
        if function in OPERATORS:
            _check_one_layout(result.ghost, [*itertools.compress(values, are_own)])
        return result
    target = lowering.adopted(out)
    if not np.can_cast(dtype, target.dtype, "same_kind") or result.ndim > target.ndim:
        raise Unproved("its result does not suit the array that it goes to")
    assign(lowering, target, result)
    return out


def _check_one_layout(result: NdArray, temporaries: Sequence[Array]) -> None:
    """NumPy may give an operator's result the memory of a large temporary, and so its layout."""
    for ghost in (each.ghost for each in temporaries):
        may_be_reused = ghost.shape == result.shape and ghost.nbytes >= LEAST_REUSED
        if may_be_reused and axes_by_stride(ghost) != axes_by_stride(result):
            raise Unproved("NumPy may lay its result out like either operand")


def _power(values: list[Any], dtype: DType) -> tuple[Callable[..., Any], list[Any]]:
    base, exponent = values
    exponent = exponent.fixed() if isinstance(exponent, Symbol) else exponent
    is_known = type(exponent) is not Array
    if dtype.kind != "f" and not is_known:
        raise Unproved("NumPy raises for a negative power of an integer")
    if is_known and exponent == 0.5:  # which NumPy takes as a root, even of minus infinity
        return lambda x: NUMPY_FUNCTIONS[np.sqrt](cast(x, dtype)), [base]
    return NUMPY_FUNCTIONS[np.power], [base, exponent]


def converted(value: Any, dtype: DType) -> Any:
    """An operand, as storing it in an array of that type would leave it."""
    if type(value) is not Array and not isinstance(value, Symbol):
        stored = np.empty(1, dtype)
        with np.errstate(all="raise"):
            stored[:] = value
        return stored[0]
    kind = np.asarray(sample(value)).dtype
    if kind.kind == "f" and dtype.kind in "iu":
        raise Unproved("NumPy converts floats to integers")
    if (
        isinstance(value_of(value), np.integer)
        and dtype.kind in "iu"
        and not np.can_cast(kind, dtype)
    ):
        raise Unproved("NumPy raises for an integer that does not fit")
    return fitted(value, [dtype])


def assign(lowering: Lowering, target: Array, given: Any) -> None:
    """`target[...] = given`. NumPy reads all of that before it writes."""
    (value,) = operands(lowering, [given])
    value, dtype = converted(value, target.dtype), target.dtype
    arrays = [value] if type(value) is Array else []
    for each in arrays:
        extra = max(each.ndim - target.ndim, 0)
        if np.broadcast_shapes(each.shape, target.shape) != (*[1] * extra, *target.shape):
            raise Unproved("the shapes of its two sides differ")
        if each.ghost.size < target.ghost.size:
            lowering.in_memory(each)
    memory = lowering.in_memory(target).memory
    if not target.ghost.flags.writeable:
        raise Unproved("it writes to an array that is read-only")
    read, sources = element_of(value, dtype), lowering.take(arrays)
    lowering.settle()
    lowering.count(target.ghost.size)
    assert memory
    # Two arrays from outside may overlap. The passes see whether they do, and remove the copy.
    if memory in sources or (memory.number is None and any(of.number is None for of in sources)):
        between = lowering.allocated(np.empty_like(target.ghost))
        _store(lowering, between, read, dtype)
        read = between.reader()
    _store(lowering, target, read, dtype)


def _store(lowering: Lowering, to: Array, read: Callable[[Indices], Any], dtype: DType) -> None:
    lowering.loop(to.ghost, lambda indices: to.write(indices, cast(read(indices), dtype)))


def assign_where(lowering: Lowering, target: Array, mask: Array, given: Any) -> None:
    """`target[mask] = given`, for a number."""
    may_change_mask = mask.memory and target.dtype.kind == "b"  # which NumPy reads as it writes
    if is_array(given) or mask.shape != target.shape or may_change_mask:
        raise Unproved("NumPy assigns to what a mask selects")
    (value,) = operands(lowering, [given])
    value, dtype = converted(value, target.dtype), target.dtype

    def choose(is_chosen: Any, new: Any, old: Any) -> Any:
        return NUMPY_FUNCTIONS[np.where](is_chosen, cast(new, dtype), old)

    assign(
        lowering, target, mapped(lowering, choose, [mask, value, lowering.in_memory(target)], dtype)
    )
