"""Since 3.14, Python's own complex numbers follow Annex G of C99.

A real operand gets no imaginary part, and a product or a quotient whose parts would both be NaN is
an infinity or a zero where its operands imply one.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from .. import _core
from .._core import Op
from .arithmetic import where
from .complex import ON_COMPLEX, Complex
from .kind import CODES, COMPLEX, FLOAT
from .number import Val, apply, convert, operand


def _is_infinite(*parts: Any) -> Any:
    return functools.reduce(operator.or_, (abs(each) == math.inf for each in parts))


def _is_finite(z: Any) -> Any:
    return (abs(z.real) < math.inf) & (abs(z.imag) < math.inf)


def _signed(size: Any, like: Any) -> Any:
    return apply(Op.Copysign, FLOAT, size, like)


def _direction(z: Any) -> tuple[Any, ...]:
    """Of an infinity."""
    return tuple(_signed(_is_infinite(part), part) for part in (z.real, z.imag))


def _recovered(result: Complex, recover: Callable[[], Any]) -> Complex:
    """Behind a branch, since it is rare."""
    code = CODES[FLOAT.dtype]
    refs = [_core.trace_apply(Op.Cast, code, [operand(of)]) for of in (result.real, result.imag)]

    def store() -> None:
        better = recover()
        for ref, part in zip(refs, (better.real, better.imag), strict=True):
            _core.trace_assign(ref, operand(part))

    is_lost = (result.real != result.real) & (result.imag != result.imag)
    _core.trace_branches(operand(is_lost), store, lambda: None)
    real, imag = (convert(Val(ref, FLOAT), FLOAT, copy=True) for ref in refs)
    return Complex(real, imag, COMPLEX)


def _multiply(a: Any, b: Any) -> Complex:
    if not isinstance(a, Complex) or not isinstance(b, Complex):
        z, scale = (a, b) if isinstance(a, Complex) else (b, a)
        return Complex(z.real * scale, z.imag * scale, COMPLEX)
    result: Complex = ON_COMPLEX["multiply"](a, b)

    def without_nans(z: Complex) -> list[Any]:
        pairs = zip((z.real, z.imag), _direction(z), strict=True)
        is_infinite = _is_infinite(z.real, z.imag)
        return [where(is_infinite | (part != part), unit, part) for part, unit in pairs]

    def recover() -> Any:
        parts = a.real, a.imag, b.real, b.imag
        products = (x * y for x in parts[:2] for y in parts[2:])
        (p, q), (r, s) = without_nans(a), without_nans(b)
        infinity = Complex(math.inf * (p * r - q * s), math.inf * (p * s + q * r), COMPLEX)
        return where(_is_infinite(*parts, *products), infinity, result, COMPLEX)

    return _recovered(result, recover)


def _real_over(a: Any, b: Complex) -> Complex:
    is_wide = abs(b.real) >= abs(b.imag)
    large, small = where(is_wide, b.real, b.imag), where(is_wide, b.imag, b.real)
    ratio = small / large
    scale = large + small * ratio
    real, imag = where(is_wide, a, a * ratio), where(is_wide, -a * ratio, -a)
    return Complex(real / scale, imag / scale, COMPLEX)


def _divide(a: Any, b: Any) -> Complex:
    if not isinstance(b, Complex):
        return Complex(a.real / b, a.imag / b, COMPLEX)
    is_real = not isinstance(a, Complex)
    result = _real_over(a, b) if is_real else ON_COMPLEX["divide"](a, b)

    def recover() -> Any:
        x, y = _direction(b)
        is_zero = _is_infinite(b.real, b.imag) & _is_finite(a)
        if is_real:
            return where(is_zero, Complex(0.0 * (a * x), 0.0 * (-a * y), COMPLEX), result, COMPLEX)
        zero = Complex(0.0 * (a.real * x + a.imag * y), 0.0 * (a.imag * x - a.real * y), COMPLEX)
        x, y = _direction(a)
        parts = x * b.real + y * b.imag, y * b.real - x * b.imag
        infinity = Complex(math.inf * parts[0], math.inf * parts[1], COMPLEX)
        is_infinite = _is_infinite(a.real, a.imag) & _is_finite(b)
        return where(is_infinite, infinity, where(is_zero, zero, result, COMPLEX), COMPLEX)

    return _recovered(result, recover)


def _sum(name: str) -> Callable[[Any, Any], Any]:
    def function(a: Any, b: Any) -> Any:
        result = ON_COMPLEX[name](a, b)
        if not isinstance(b, Complex):
            return Complex(result.real, a.imag, COMPLEX)
        if not isinstance(a, Complex):
            return Complex(result.real, b.imag if name == "add" else -b.imag, COMPLEX)
        return result

    return function


AS_IN_C99: dict[str, Callable[[Any, Any], Any]] = {
    "add": _sum("add"),
    "subtract": _sum("subtract"),
    "multiply": _multiply,
    "divide": _divide,
}
