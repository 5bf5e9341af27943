"""Python's operators on real numbers, in terms of the library's, which are C's."""

from collections.abc import Callable
from typing import Any, TypeVar

from .._core import Error, Op
from .kind import BOOL, FLOAT64, INT, LIMITS, UINT64, Kind, floating, promoted, shared
from .number import OPERATIONS, Number, apply, bounded, bounds_of, check_signs, convert, kind_of

# Up to this exponent, a power is worked out by multiplying.
LARGEST_UNROLLED_POWER = 16


REAL: dict[str, Callable[..., Any]] = {}  # by NumPy's names

F = TypeVar("F", bound=Callable[..., Any])


def operation(function: F) -> F:
    REAL[function.__name__] = function
    return function


def common(a: Any, b: Any) -> Kind:
    return promoted(kind_of(a), kind_of(b))


def is_known(value: Any) -> bool:
    return not isinstance(value, Number)


def truth(value: Any) -> Any:
    if is_known(value):
        return bool(value)
    return value if value._kind == BOOL else value != 0


@operation
def where(condition: Any, a: Any, b: Any, kind: Kind | None = None) -> Any:
    kind = kind or shared(kind_of(a), kind_of(b))
    if kind.is_complex:
        parts = (where(condition, x, y, kind.part) for x, y in ((a.real, b.real), (a.imag, b.imag)))
        return OPERATIONS["complex"](*parts, kind)
    check_signs(kind, (a, b))
    chosen = apply(Op.Select, kind, truth(condition), a, b)
    if kind.is_integer:
        ends = bounds_of(a) + bounds_of(b)
        bounded(chosen, min(ends), max(ends))
    return chosen


def _ring(op: Op, on_host: Callable[[int, int], int], a: Any, b: Any) -> Any:
    kind = common(a, b)
    if not kind.is_integer:
        return apply(op, kind, a, b)
    corners = [on_host(x, y) for x in bounds_of(a) for y in bounds_of(b)]
    if kind.dtype == UINT64.dtype and kind_of(a).weak and kind_of(b).weak:
        kind = INT if min(corners) < 0 else UINT64._replace(weak=True)  # as for `int(h) - 2`
    return bounded(apply(op, kind, a, b), min(corners), max(corners))


@operation
def add(a: Any, b: Any) -> Any:
    return _ring(Op.Add, int.__add__, a, b)


@operation
def subtract(a: Any, b: Any) -> Any:
    return _ring(Op.Sub, int.__sub__, a, b)


@operation
def multiply(a: Any, b: Any) -> Any:
    return _ring(Op.Mul, int.__mul__, a, b)


@operation
def divide(a: Any, b: Any) -> Any:
    return apply(Op.Div, floating(common(a, b)), a, b)


@operation
def negative(a: Any) -> Any:
    kind = common(a, a)
    return subtract(0, a) if kind.is_integer else apply(Op.Neg, kind, a)


@operation
def positive(a: Any) -> Any:
    return convert(a, common(a, a))


@operation
def absolute(a: Any) -> Any:
    kind = common(a, a)
    if not kind.is_integer:
        return apply(Op.Abs, kind, a)
    if bounds_of(a)[0] >= 0:
        return positive(a)
    return bounded(apply(Op.Abs, kind, a), 0, max(map(abs, bounds_of(a))))


def _shift_for(divisor: Any) -> int | None:
    if is_known(divisor) and divisor > 0 and int(divisor).bit_count() == 1:
        return int(divisor).bit_length() - 1
    return None


def _rounds_the_wrong_way(a: Any, b: Any, rest: Any) -> Any:
    """Whether C's quotient is one more than Python's. None if it never is."""
    if rest.dtype.kind == "u" or (bounds_of(a)[0] >= 0 and bounds_of(b)[0] >= 0):
        return None
    return rest < 0 if bounds_of(b)[0] >= 0 else (rest != 0) & ((rest ^ b) < 0)


def _float_divmod(a: Any, b: Any, kind: Kind) -> tuple[Any, Any]:
    a, b = convert(a, kind), convert(b, kind)
    rest = apply(Op.Fmod, kind, a, b)
    wrong_way = (rest != 0) & ((b < 0) != (rest < 0))
    near = (a - rest) / b - wrong_way
    whole = apply(Op.Floor, kind, near)
    whole = where(near != 0, whole + (near - whole > 0.5), apply(Op.Copysign, kind, 0, a / b))
    rest = where(rest != 0, where(wrong_way, rest + b, rest), apply(Op.Copysign, kind, 0, b))
    return where(b == 0, a / b, whole), rest


@operation
def floor_divide(a: Any, b: Any) -> Any:
    kind = common(a, b)
    if not kind.is_integer:
        return _float_divmod(a, b, kind)[0]
    check_signs(kind, (a, b))
    if (shift := _shift_for(b)) is not None:
        result = apply(Op.Shr, kind, a, shift)
    else:
        result = apply(Op.Div, kind, a, b)
        if (wrong_way := _rounds_the_wrong_way(a, b, apply(Op.Mod, kind, a, b))) is not None:
            result = result - wrong_way
    if bounds_of(b)[0] > 0:
        corners = [x // y for x in bounds_of(a) for y in bounds_of(b)]
        bounded(result, min(corners), max(corners))
    return result


@operation
def remainder(a: Any, b: Any) -> Any:
    kind = common(a, b)
    if not kind.is_integer:
        return _float_divmod(a, b, kind)[1]
    check_signs(kind, (a, b))
    if _shift_for(b) is not None:
        result = apply(Op.And, kind, a, int(b) - 1)
    else:
        result = apply(Op.Mod, kind, a, b)
        if (wrong_way := _rounds_the_wrong_way(a, b, result)) is not None:
            result = where(wrong_way, result + b, result)
    least, most = bounds_of(b)
    return bounded(result, 0, max(most - 1, 0)) if least >= 0 else result


REAL["divmod"] = lambda a, b: (floor_divide(a, b), remainder(a, b))


def multiplied_out(base: Any, exponent: int) -> Any:
    """For an exponent of at least 1."""
    if exponent == 1:
        return base
    half = multiplied_out(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def _integer_power(a: Any, b: Any, kind: Kind) -> Any:
    if is_known(b):
        return multiplied_out(convert(a, kind), int(b)) if b else convert(1, kind)
    if is_known(a) and a == -1:
        return convert(1 - 2 * (b & 1), kind)
    least, most = bounds_of(b)
    if least < 0:
        raise Error(
            "an integer to a negative power is a float, and this exponent may be negative: make "
            "the base a float, or write max(exponent, 0)"
        )
    if is_known(a) and a == 2:
        return convert(left_shift(1, b), kind)
    result, square = convert(1, kind), convert(a, kind)
    for bit in range(most.bit_length()):
        result = where((b >> bit) & 1, result * square, result)
        square = square * square
    return result


@operation
def power(a: Any, b: Any) -> Any:
    kind = common(a, b)
    if kind.is_integer and not (is_known(b) and b < 0):
        return _integer_power(a, b, kind)
    kind = floating(kind)
    if is_known(b):
        if b == 0.5:
            return apply(Op.Sqrt, kind, a)
        if b == -1:
            return apply(Op.Div, kind, 1, a)
        if 1 <= b <= LARGEST_UNROLLED_POWER and b == int(b):
            return multiplied_out(convert(a, kind), int(b))
    return apply(Op.Pow, kind, a, b)


def _bits_kind(symbol: str, a: Any, b: Any) -> Kind:
    kind = common(a, b)
    if not kind.is_integer:
        types = f"{kind_of(a).dtype} and {kind_of(b).dtype}"
        raise Error(f"{symbol} takes integers that one type can hold, and not {types}")
    return kind


def _bitwise(op: Op, symbol: str, a: Any, b: Any) -> Any:
    if kind_of(a) == kind_of(b) == BOOL:
        return apply(op, BOOL, a, b)
    result = apply(op, _bits_kind(symbol, a, b), a, b)
    tops = [most for least, most in (bounds_of(a), bounds_of(b)) if least >= 0]
    if op == Op.And and tops:
        return bounded(result, 0, min(tops))
    return bounded(result, 0, 2 ** max(tops).bit_length() - 1) if len(tops) == 2 else result


REAL["bitwise_and"] = lambda a, b: _bitwise(Op.And, "&", a, b)
REAL["bitwise_or"] = lambda a, b: _bitwise(Op.Or, "|", a, b)
REAL["bitwise_xor"] = lambda a, b: _bitwise(Op.Xor, "^", a, b)


@operation
def invert(a: Any) -> Any:
    if kind_of(a) == BOOL:
        return apply(Op.Not, BOOL, a)
    return apply(Op.Xor, _bits_kind("~", a, a), a, -1)


def _shifted(op: Op, symbol: str, a: Any, count: Any) -> Any:
    kind = _bits_kind(symbol, a, count)
    if kind_of(count).weak and not kind_of(a).weak:
        kind = common(a, a)
    least, most = bounds_of(count)
    if most < 0:
        raise Error("a shift count is negative")
    width = 8 * kind.dtype.itemsize
    result = apply(op, kind, a, count)
    if least < 0 or most >= width:  # the library would mask the count
        beyond = apply(op, kind, a, width - 1) if op == Op.Shr and kind.dtype.kind == "i" else 0
        return where((count >= 0) & (count < width), result, beyond)
    shift = int.__lshift__ if op == Op.Shl else int.__rshift__
    corners = [shift(x, y) for x in bounds_of(a) for y in (least, most)]
    return bounded(result, min(corners), max(corners))


@operation
def left_shift(a: Any, count: Any) -> Any:
    return _shifted(Op.Shl, "<<", a, count)


@operation
def right_shift(a: Any, count: Any) -> Any:
    return _shifted(Op.Shr, ">>", a, count)


def _comparison(op: Op, if_less: bool, if_greater: bool) -> Callable[[Any, Any], Any]:
    def compare(a: Any, b: Any) -> Any:
        if _is_huge(a) or _is_huge(b):
            return apply(op, FLOAT64, a, b, gives=BOOL)
        first, second = kind_of(a), kind_of(b)
        if first.is_integer and second.is_integer and UINT64.dtype in (first.dtype, second.dtype):
            result = apply(op, UINT64, a, b, gives=BOOL)
            if bounds_of(a)[0] < 0:
                return where(a < 0, if_less, result)
            return where(b < 0, if_greater, result) if bounds_of(b)[0] < 0 else result
        return apply(op, promoted(first, second), a, b, gives=BOOL)

    return compare


def _is_huge(value: Any) -> bool:
    return type(value) is int and not -(2**63) <= value <= LIMITS[UINT64.dtype][1]


REAL["equal"] = _comparison(Op.Eq, False, False)
REAL["not_equal"] = _comparison(Op.Ne, True, True)
REAL["less"] = _comparison(Op.Lt, True, False)
REAL["less_equal"] = _comparison(Op.Le, True, False)
REAL["greater"] = _comparison(Op.Gt, False, True)
REAL["greater_equal"] = _comparison(Op.Ge, False, True)


def extreme(op: Op, a: Any, b: Any, kind: Kind | None = None) -> Any:
    """Python's `min` or `max`: `a`, unless `b` beats it."""
    kind = kind or shared(kind_of(a), kind_of(b))
    check_signs(kind, (a, b))
    result = apply(op, kind, a, b)
    if kind.is_integer:
        pick = min if op == Op.Min else max
        bounded(result, *map(pick, bounds_of(a), bounds_of(b)))
    return result
