"""`**` on real numbers."""

import math
from typing import Any

from .. import _core
from .._core import Error, Op
from .arithmetic import (
    common,
    extreme,
    integer_operands,
    is_known,
    left_shift,
    operation,
    shifted,
    where,
)
from .checks import TOO_LARGE, as_int, assuming, check, check_finite, is_within
from .integers import MOST, is_below_limit
from .kind import FLOAT, INT, INT64, Kind, floating
from .mixed import either
from .number import apply, bounded, bounds_of, convert, kind_of

# Up to this exponent, a power is worked out by multiplying.
LARGEST_UNROLLED_POWER = 16


def multiplied_out(base: Any, exponent: int) -> Any:
    """For an exponent of at least 1."""
    if exponent == 1:
        return base
    half = multiplied_out(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def _wrapping_power(a: Any, b: Any, kind: Kind) -> Any:
    """Of NumPy's integers, for an exponent that is not negative."""
    if is_known(b):
        return multiplied_out(convert(a, kind), int(b)) if b > 0 else convert(1, kind)
    if is_known(a) and a == 2:
        return shifted(Op.Shl, kind, 1, b)
    if is_known(a) and a == -1:
        return where(b & 1, -1, 1, kind)
    result, square = convert(1, kind), convert(a, kind)
    for bit in range(bounds_of(b)[1].bit_length()):
        result = where((b >> bit) & 1, result * square, result)
        square = square * square
    return result


def _exact_power(a: Any, b: Any) -> Any:
    """Of Python's ints, for an exponent that is not negative."""
    if is_known(b):
        return multiplied_out(+a, int(b)) if b else convert(1, INT)
    if is_known(a) and a == 2:
        return left_shift(1, b)
    a, b = as_int(a), extreme(Op.Max, as_int(b), 0)
    if bounds_of(b)[1] > 127:  # only 0, 1 and -1 have such powers, and those depend on the parity
        b = bounded(where(b > 127, b & 1 | 126, b), 0, 127)
    largest = max(*map(abs, bounds_of(a)), 1) ** bounds_of(b)[1]
    if largest > MOST:
        check(is_below_limit(apply(Op.Pow, FLOAT, a, b)), TOO_LARGE)
    largest = min(largest, MOST)
    result = convert(_wrapping_power(a, b, INT64), INT)
    return bounded(result, 0 if bounds_of(a)[0] >= 0 else -largest, largest)


def _integer_power(a: Any, b: Any) -> Any:
    kind = common(a, b)
    if kind.weak:
        least, most = bounds_of(b)
        if least >= 0 or most < 0:
            return _exact_power(a, b) if least >= 0 else _float_power(a, b, FLOAT)
        is_float = b < 0
        with assuming(is_float):
            fraction = _float_power(a, b, FLOAT)
        with assuming(is_float, False):
            whole = _exact_power(a, b)
        return either(is_float, fraction, whole)
    kind, a, b = integer_operands(a, b)
    if not (_core.is_tracing() or is_known(b)) and bounds_of(b)[0] < 0:
        raise Error("the exponent of an integer may be negative here: make the base a float")
    reason = "NumPy's integers have no negative powers: make the base a float"
    check(is_within(b, 0, 2**64), reason)
    return _wrapping_power(a, b, kind)


def _whole_power(x: Any, factors: list[Any]) -> Any:
    """Squares, and then multiplies by each factor, unless that is None.

    Each rounding error is carried along and added at the end, so the result is within an ulp.
    """

    def fma(a: Any, b: Any, c: Any) -> Any:
        return apply(Op.Fma, x._kind, a, b, c)

    def times(high: Any, low: Any, by: Any, low_by: Any) -> tuple[Any, Any]:
        product = high * by
        error = fma(high, by, -product)
        return product, error if low is None else fma(low, low_by, error)

    high: Any = factors[0]
    low: Any = None
    for factor in factors[1:]:
        high, low = times(high, low, high, high + high)
        if factor is not None:
            high, low = times(high, low, factor, factor)
    # The error of an infinity is a NaN, and adding a zero could change a zero's sign.
    return where(abs(low) > 0, where(abs(high) < math.inf, high + low, high), high)


def _root(x: Any) -> Any:
    return where(x == -math.inf, math.inf, abs(apply(Op.Sqrt, x._kind, x)))


def _power_by_constant(x: Any, n: float) -> Any:
    if n in (0.5, -1, 1, 2):
        return _root(x) if n == 0.5 else 1 / x if n == -1 else x if n == 1 else x * x
    if 3 <= n <= LARGEST_UNROLLED_POWER and n == int(n):
        return _whole_power(x, [x if bit == "1" else None for bit in f"{int(n):b}"])
    return apply(Op.Pow, x._kind, x, n)


def _power_by_data(x: Any, n: Any) -> Any:
    """The same bits as `_power_by_constant` gives."""
    whole = convert(extreme(Op.Min, abs(n), LARGEST_UNROLLED_POWER), Kind(INT64.dtype))
    bits = reversed(range(LARGEST_UNROLLED_POWER.bit_length()))
    product = _whole_power(x, [where(whole & 1 << bit, x, 1) for bit in bits])
    result = where((convert(whole, n._kind) == n) & (n > 0), product, apply(Op.Pow, x._kind, x, n))
    for special in (0.5, -1, 2):
        result = where(n == special, _power_by_constant(x, special), result)
    return result


def _float_power(a: Any, b: Any, kind: Kind) -> Any:
    typed = Kind(kind.dtype)  # so that nothing is checked but the result
    x = convert(a, typed)
    if is_known(b):
        result = _power_by_constant(x, float(kind.dtype.type(b)))
    else:
        result = _power_by_data(x, convert(b, typed))
    if kind.weak:
        is_whole = kind_of(b).is_integer or (is_known(b) and b % 1 == 0)
        given = [x, float(b) if is_known(b) else convert(b, typed)]
        check_finite(result, given, "{} to the power {} is no finite real number", not is_whole)
    return convert(result, kind)


@operation
def power(a: Any, b: Any) -> Any:
    kind = common(a, b)
    return _integer_power(a, b) if kind.is_integer else _float_power(a, b, kind)


@operation
def float_power(a: Any, b: Any) -> Any:
    return _float_power(a, b, floating(common(a, b)))
