"""Numbers and arrays as operands, and their conversions."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._numbers.checks import check_fits, checked
from .._numbers.complex import Complex
from .._numbers.kind import FLOAT, DType, Kind, category, fits
from .._numbers.number import Number, convert, kind_of, plain
from .._numbers.numpy_functions import cast
from .._tracing.dynamic import MODULES, REAL, bounds_of, operand_of, value_of
from .._tracing.stand_ins import Symbol, Unproved
from .array import Array, Reader, acts_as_array, broadcast
from .lowering import Lowering

NUMBERS = (*REAL, complex, np.complex64, np.complex128)


def operands(lowering: Lowering, values: Sequence[Any]) -> list[Any]:
    """Arrays and numbers."""
    for each in values:
        number = value_of(each)
        is_plain = isinstance(number, NUMBERS) and type(number).__module__ in MODULES
        if not (acts_as_array(each) or is_plain or isinstance(each, Number)):
            raise Unproved(f"only NumPy can work on a {number.__class__.__name__}")
    return [lowering.adopted(each) if acts_as_array(each) else each for each in values]


def arrays_in(values: Sequence[Any]) -> list[Array]:
    return [each for each in values if type(each) is Array]


def is_constant(value: Any) -> bool:
    return not isinstance(value, Array | Symbol | Number)


def samples(value: Any) -> list[Any]:
    """One for each type that it may have. NumPy gives the same type for that, or the same error."""
    if type(value) is Array:
        return [np.ones(1, value.dtype)]
    if not isinstance(value, Number):
        return [value_of(value)]
    kinds = value._kind.among or (value._kind,)
    return [kind.dtype.type(1).item() if kind.weak else kind.dtype.type(1) for kind in kinds]


def result_type(function: Callable[..., Any], values: Sequence[Any]) -> DType:
    with np.errstate(all="ignore"):
        found = {np.asarray(function(*of)).dtype for of in itertools.product(*map(samples, values))}
    if len(found) > 1:
        raise Unproved("the type of its result depends on the data")
    return found.pop()


def fitted(value: Any, dtypes: Sequence[DType]) -> Any:
    """NumPy refuses a Python int that does not fit, so one that varies must be sure to."""
    narrow = [dtype for dtype in dtypes if dtype.kind in "iu"]
    if int not in map(type, samples(value)):
        return value
    if isinstance(value, Number):
        for dtype in narrow:
            check_fits(value, dtype)
        return value
    if all(fits(bounds_of(value), dtype) for dtype in narrow):
        return value
    if isinstance(value, Symbol):
        return fitted(value.fixed(), dtypes)
    raise Unproved("it has an int that does not fit an array's type")


def traced(value: Any) -> Any:
    """In a kernel: the same number, though it may be a constant."""
    if isinstance(value, Number):
        return value
    kind = kind_of(value)
    return Complex(value.real, value.imag, kind) if kind.is_complex else convert(value, kind)


def element_of(value: Any, dtype: DType) -> Reader:
    """For a result of that type."""
    if type(value) is Array:
        return broadcast(value)
    if [*map(type, samples(value))] == [int] and Kind(dtype).part.dtype == np.float32:
        return lambda _: convert(operand_of(value), FLOAT)  # NumPy rounds it twice
    return lambda _: operand_of(value)


def stored_as(lowering: Lowering, value: Any, dtype: DType) -> Reader:
    """An operand's elements, as storing them in an array of that type would leave them."""
    if is_constant(value):
        stored = np.empty(1, dtype)
        with np.errstate(all="raise"):
            stored[:] = value
        if isinstance(value, np.complexfloating) and dtype.kind != "c":
            raise Unproved("only NumPy can drop an imaginary part")
        return lambda _: stored[0]
    own = [np.asarray(each).dtype for each in samples(value)]
    if dtype.kind != "c" and any(each.kind == "c" for each in own):
        raise Unproved("only NumPy can drop an imaginary part")
    read = element_of(fitted(value, [dtype]), dtype)
    # The integers of an array wrap. NumPy raises for a lone one, and leaves floats to the CPU.
    is_lone = any(isinstance(each, np.integer) for each in samples(value))
    may_not_fit = any(category(of) == "f" or (is_lone and not np.can_cast(of, dtype)) for of in own)
    if dtype.kind not in "iu" or not may_not_fit:
        return lambda indices: cast(read(indices), dtype)
    lowering.will_check()

    def element(indices: Sequence[Any]) -> Any:
        number = plain(read(indices))
        with checked():
            check_fits(number, dtype)
        return convert(number, Kind(dtype))

    return element
