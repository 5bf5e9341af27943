"""NumPy's loops over complex arrays, where they round otherwise than its complex scalars do."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core import Op
from .._numbers.arithmetic import where
from .._numbers.checks import checked, require
from .._numbers.complex import Complex
from .._numbers.kind import DType, Kind
from .._numbers.number import NUMPY_FUNCTIONS, apply
from .._numbers.numpy_functions import cast
from .._tracing.stand_ins import Unproved
from .lowering import Lowering

AS_FOR_SCALARS = {
    np.add, np.subtract, np.divide, np.negative, np.positive, np.conjugate, np.equal, np.not_equal,
    np.isnan, np.isinf, np.isfinite, np.where, np.angle,
}  # fmt: skip


@functools.cache
def _fuses(dtype: DType) -> bool:
    """Whether NumPy uses fused multiply-adds on this CPU."""
    near_one = np.full(16, 1 + 1j, dtype) * (1 + np.finfo(dtype).eps)
    return bool((near_one * near_one)[0].real != 0)


def _whole(value: Any, dtype: DType) -> Complex:
    value = cast(value, dtype)
    return Complex(value.real, value.imag, Kind(dtype))


def _multiply_add(a: Any, b: Any, c: Any, dtype: DType) -> Any:
    return apply(Op.Fma, Kind(dtype).part, a, b, c) if _fuses(dtype) else a * b + c


def multiply(dtype: DType, a: Any, b: Any) -> Complex:
    a, b = _whole(a, dtype), _whole(b, dtype)
    return Complex(
        _multiply_add(a.real, b.real, -(a.imag * b.imag), dtype),
        _multiply_add(a.real, b.imag, a.imag * b.real, dtype),
    )


def _absolute(a: Complex) -> Any:
    x, y = abs(a.real), abs(a.imag)
    is_wide = x > y
    large, small = where(is_wide, x, y), where(is_wide, y, x)
    ratio = where(small == 0, 0, small / large)
    size = np.sqrt(_multiply_add(ratio, ratio, 1, a.dtype)) * large
    return where((x == math.inf) | (y == math.inf), math.inf, size)


def _exp(a: Complex) -> Any:
    """NumPy has rules of its own for infinities and NaNs."""
    result = NUMPY_FUNCTIONS[np.exp](a)
    with checked():
        require(np.isfinite(result), "a complex exponential is not finite")
    return result


def on_elements(lowering: Lowering, function: Any, dtype: DType) -> Callable[..., Any]:
    """`dtype` is that of the result."""
    if function in AS_FOR_SCALARS:
        return NUMPY_FUNCTIONS[function]
    if function is np.multiply:
        return functools.partial(multiply, dtype)
    if function is np.square:
        return lambda a: multiply(dtype, a, a)
    if function is np.absolute:
        return _absolute
    if function is np.exp:
        lowering.will_check()
        return _exp
    raise Unproved(f"only NumPy can work out the {function.__name__} of complex arrays")
