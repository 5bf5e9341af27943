"""Python's ints, in 64 bits. A result is checked only if its operands' bounds let it overflow."""

from collections.abc import Callable
from typing import Any

from .._core import Op
from .checks import TOO_LARGE, as_int, check, is_within
from .kind import (
    BOOL,
    FLOAT,
    INT,
    LARGE_INT,
    LIMITS,
    LONGEST_STEP,
    Interval,
    clamped,
    counter,
    fits,
)
from .linear import note_form
from .number import Number, apply, bounded, bounds_of, kind_of

LEAST, MOST = LIMITS[INT.dtype]
# An estimate in floats that is below this shows that an int64 holds the exact result.
SURELY_FITS = 2.0**63 * (1 - 2.0**-40)

ON_HOST: dict[Op, Callable[[int, int], int]] = {
    Op.Add: int.__add__,
    Op.Sub: int.__sub__,
    Op.Mul: int.__mul__,
    Op.Shl: int.__lshift__,
    Op.Shr: int.__rshift__,
}


def range_after(op: Op, a: Interval, b: Interval) -> Interval:
    corners = [ON_HOST[op](x, y) for x in a for y in b]
    return min(corners), max(corners)


def exact(op: Op, a: Any, b: Any) -> Any:
    """Adds, subtracts or multiplies."""
    note_form(result := _checked(op, a, b), op, a, b)
    return result


def _checked(op: Op, a: Any, b: Any) -> Any:
    if op != Op.Sub and (not isinstance(a, Number) or kind_of(b).is_counter):
        a, b = b, a
    if op != Op.Mul and kind_of(a).is_counter and max(map(abs, bounds_of(b))) <= LONGEST_STEP:
        falls = range_after(op, bounds_of(a), bounds_of(b))[0] < 0
        return apply(op, counter(falls), a, b)
    span = range_after(op, bounds_of(a), bounds_of(b))
    if fits(span, INT.dtype):
        return bounded(apply(op, INT, a, b), *span)
    # A hash may need the 64th bit. An index does not, and the passes know indices as int64s.
    is_index = any(2**62 <= bounds_of(each)[1] <= MOST for each in (a, b))
    if fits(span, LARGE_INT.dtype) and not is_index:
        return bounded(apply(op, LARGE_INT, a, b), *span)
    a, b = as_int(a), as_int(b)
    span = range_after(op, bounds_of(a), bounds_of(b))
    result = apply(op, INT, a, b)
    if not fits(span, INT.dtype):
        check(_has_not_wrapped(op, a, b, result), TOO_LARGE)
    return bounded(result, *clamped(span, INT.dtype))


def _has_not_wrapped(op: Op, a: Any, b: Any, result: Any) -> Any:
    if not isinstance(b, Number):
        if op == Op.Mul:
            lo, hi = (LEAST, MOST) if b > 0 else (MOST, LEAST)
            return is_within(a, -(-lo // b), hi // b)
        step = b if op == Op.Add else -b
        return is_within(a, LEAST - step, MOST - step)
    if not isinstance(a, Number) and op == Op.Sub:
        return is_within(b, a - MOST, a - LEAST)
    if op == Op.Mul:
        return is_below_limit(apply(Op.Mul, FLOAT, a, b))
    other = apply(Op.Xor, INT, b, result if op == Op.Add else a)
    return is_within(apply(Op.And, INT, apply(Op.Xor, INT, a, result), other), 0, MOST)


def is_below_limit(estimate: Any) -> Any:
    return apply(Op.Lt, FLOAT, apply(Op.Abs, FLOAT, estimate), SURELY_FITS, gives=BOOL)


def low_bits(value: Any, mask: int) -> Any:
    """`value & mask`, which is right even if `value` has wrapped."""
    return bounded(apply(Op.And, INT if mask <= MOST else LARGE_INT, value, mask), 0, mask)
