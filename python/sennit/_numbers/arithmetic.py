"""Python's operators on real numbers, in terms of the library's, which are C's."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .. import _core
from .._core import Error, Op
from .checks import TOO_LARGE, as_int, check, check_fits, is_within
from .integers import LEAST, MOST, exact, range_after
from .kind import (
    BOOL,
    EXACT,
    FLOAT,
    INT,
    INT64,
    LARGE_INT,
    PYTHON_BOOL,
    UINT64,
    Kind,
    accumulated,
    clamped,
    fits,
    floating,
    promoted,
    shared,
)
from .mixed import check_held, selected
from .number import (
    Number,
    apply,
    bounded,
    bounds_of,
    convert,
    is_gathered,
    is_partial,
    kind_of,
    plain,
)

REAL: dict[str, Callable[..., Any]] = {}  # by NumPy's names

INT8 = Kind(np.dtype("i1"))

F = TypeVar("F", bound=Callable[..., Any])


def operation(function: F) -> F:
    REAL[function.__name__] = function
    return function


def common(a: Any, b: Any) -> Kind:
    return (accumulated if is_gathered(a, b) else promoted)(kind_of(a), kind_of(b))


def checked_common(a: Any, b: Any) -> Kind:
    """As NumPy does, refuses a Python int that the integer type beside it does not hold."""
    kind = common(a, b)
    if kind.is_integer and not kind.weak and not is_gathered(a, b):
        for value in (a, b):
            if kind_of(value).weak:
                check_fits(value, kind.dtype)
    return kind


def _check_terms(kind: Kind, a: Any, b: Any) -> None:
    """An accumulator has one type, and none holds both a uint64 and a negative number."""
    if is_gathered(a, b) and kind.dtype.itemsize == 8:
        for value in (a, b):
            # Among floats, a constant such as `sys.maxsize` is only a limit.
            if not is_gathered(value) and (kind.is_integer or not is_known(value)):
                check_held(value, kind)


def is_known(value: Any) -> bool:
    return not isinstance(value, Number)


def truth(value: Any) -> Any:
    """Python's `bool`."""
    if is_known(value):
        return bool(value)
    value = plain(value)
    holds = value if value._kind.is_bool else value != 0
    return convert(holds, PYTHON_BOOL) if _core.is_tracing() else holds


def negation(value: Any) -> Any:
    """Python's `not`."""
    return not value if is_known(value) else apply(Op.Not, PYTHON_BOOL, truth(value))


def where(condition: Any, a: Any, b: Any, kind: Kind | None = None) -> Any:
    """Chooses, in one type."""
    a, b = plain(a), plain(b)
    kind = kind or shared(kind_of(a), kind_of(b))
    chosen = selected(truth(condition), a, b, kind)
    if kind.is_integer:
        ends = bounds_of(a) + bounds_of(b)
        bounded(chosen, min(ends), max(ends))
    return chosen


def _ring(op: Op, on_bools: Op | None, a: Any, b: Any) -> Any:
    kind = common(a, b)
    if not kind.is_integer:
        return apply(op, kind, a, b)
    if kind == BOOL:
        if on_bools is None:
            raise Error("NumPy's bools cannot be subtracted or negated: use int(), ^ or ~")
        return apply(on_bools, kind, a, b)
    if kind_of(a).weak and kind_of(b).weak and not is_partial(a, b):
        return exact(op, a, b)
    return bounded(
        apply(op, checked_common(a, b), a, b), *range_after(op, bounds_of(a), bounds_of(b))
    )


@operation
def add(a: Any, b: Any) -> Any:
    return _ring(Op.Add, Op.Or, a, b)


@operation
def subtract(a: Any, b: Any) -> Any:
    return _ring(Op.Sub, None, a, b)


@operation
def multiply(a: Any, b: Any) -> Any:
    return _ring(Op.Mul, Op.And, a, b)


def _check_divisor(kind: Kind, divisor: Any) -> None:
    """NumPy's numbers give infinity, NaN or 0 instead."""
    if kind.weak and not (kind_of(divisor).is_integer and _excludes_zero(divisor)):
        check(divisor != 0, "division by zero")


def _excludes_zero(value: Any) -> bool:
    least, most = bounds_of(value)
    return least > 0 or most < 0


@operation
def divide(a: Any, b: Any) -> Any:
    kind = common(a, b)
    _check_divisor(kind, b)
    # Python divides ints exactly. Floats do the same if they hold them, or if they only scale.
    if kind == INT and _shift_for(b) is None:
        for value in (a, b):
            holds = float(value) == value if is_known(value) else is_within(value, -EXACT, EXACT)
            check(holds, "{} is too large an int to divide exactly: make it a float", value)
    return apply(Op.Div, floating(kind), a, b)


@operation
def negative(a: Any) -> Any:
    kind = common(a, a)
    return subtract(False, a) if kind.is_integer else apply(Op.Neg, kind, a)


@operation
def positive(a: Any) -> Any:
    return convert(a, a._kind if a._kind.is_python_int else common(a, a))


@operation
def absolute(a: Any) -> Any:
    kind = common(a, a)
    if not kind.is_integer:
        return apply(Op.Abs, kind, a)
    if bounds_of(a)[0] >= 0:
        return positive(a)
    largest = max(map(abs, bounds_of(a)))
    if kind.weak:
        check(is_within(a, -MOST, MOST), TOO_LARGE)
        largest = min(largest, MOST)
    return bounded(apply(Op.Abs, kind, a), 0, largest)


def integer_operands(a: Any, b: Any) -> tuple[Kind, Any, Any]:
    """For an operation that depends on their signs: an integer type that holds both."""
    kind = checked_common(a, b)
    if not kind.weak:
        return INT8 if kind == BOOL else kind, a, b
    ends = bounds_of(a) + bounds_of(b)
    if max(ends) > MOST and fits((min(ends), max(ends)), LARGE_INT.dtype):
        return LARGE_INT, a, b
    return INT, as_int(a), as_int(b)


def _shift_for(divisor: Any) -> int | None:
    if is_known(divisor) and divisor > 0 and int(divisor).bit_count() == 1:
        return int(divisor).bit_length() - 1
    return None


def _rounds_the_wrong_way(a: Any, b: Any, rest: Any) -> Any:
    """Whether C's quotient is one more than Python's. None if it never is."""
    if rest.dtype.kind == "u" or (bounds_of(a)[0] >= 0 and bounds_of(b)[0] >= 0):
        return None
    if bounds_of(b)[0] >= 0:
        return rest < 0
    return (rest != 0) & (apply(Op.Xor, rest._kind, rest, b) < 0)


def _float_divmod(a: Any, b: Any, kind: Kind) -> tuple[Any, Any]:
    kind = Kind(kind.dtype)  # so that nothing here is checked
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
    _check_divisor(kind, b)
    if not kind.is_integer:
        return convert(_float_divmod(a, b, kind)[0], kind)
    kind, a, b = integer_operands(a, b)
    if kind.weak and bounds_of(a)[0] == LEAST and bounds_of(b)[0] < 0:
        check((a != LEAST) | (b != -1), TOO_LARGE)
    if (shift := _shift_for(b)) is not None:
        result = apply(Op.Shr, kind, a, shift)
    else:
        result = apply(Op.Div, kind, a, b)
        if (wrong_way := _rounds_the_wrong_way(a, b, apply(Op.Mod, kind, a, b))) is not None:
            result = apply(Op.Sub, kind, result, wrong_way)
    least, most = bounds_of(b)
    if _excludes_zero(b):
        corners = [x // y for x in bounds_of(a) for y in (least, most)]
        return bounded(result, min(corners), max(corners))
    largest = max(map(abs, bounds_of(a)))
    return bounded(result, 0 if min(least, bounds_of(a)[0]) >= 0 else -largest, largest)


@operation
def remainder(a: Any, b: Any) -> Any:
    kind = common(a, b)
    _check_divisor(kind, b)
    if not kind.is_integer:
        return convert(_float_divmod(a, b, kind)[1], kind)
    kind, a, b = integer_operands(a, b)
    if _shift_for(b) is not None:
        result = apply(Op.And, kind, a, int(b) - 1)
    else:
        result = apply(Op.Mod, kind, a, b)
        if (wrong_way := _rounds_the_wrong_way(a, b, result)) is not None:
            result = where(wrong_way, apply(Op.Add, kind, result, b), result)
    least, most = bounds_of(b)
    return _narrowed(bounded(result, min(least + 1, 0), max(most - 1, 0)))


def _narrowed(value: Any) -> Any:
    """A Python int goes back to an int64 as soon as that is sure to hold it."""
    return as_int(value) if value._kind == LARGE_INT and bounds_of(value)[1] <= MOST else value


def _check_bits(symbol: str, a: Any, b: Any) -> None:
    if not common(a, b).is_integer:
        types = f"{kind_of(a).dtype} and {kind_of(b).dtype}"
        raise Error(f"{symbol} takes integers that one type can hold, and not {types}")


def _bitwise(op: Op, symbol: str, a: Any, b: Any) -> Any:
    if kind_of(a).is_bool and kind_of(b).is_bool:
        return apply(op, _bool_kind(a, b), a, b)
    _check_bits(symbol, a, b)
    tops = [most for least, most in (bounds_of(a), bounds_of(b)) if least >= 0]
    if op == Op.And and tops and common(a, b).weak and min(tops) < 2**64:
        return bounded(apply(op, INT if min(tops) <= MOST else LARGE_INT, a, b), 0, min(tops))
    kind, a, b = integer_operands(a, b)
    if op != Op.And:
        _check_terms(kind, a, b)
    result = apply(op, kind, a, b)
    if op == Op.And and tops:
        return bounded(result, 0, min(tops))
    top = 2 ** max(end.bit_length() for end in bounds_of(a) + bounds_of(b))
    return bounded(result, 0 if len(tops) == 2 else -top, top - 1)


REAL["bitwise_and"] = lambda a, b: _bitwise(Op.And, "&", a, b)
REAL["bitwise_or"] = lambda a, b: _bitwise(Op.Or, "|", a, b)
REAL["bitwise_xor"] = lambda a, b: _bitwise(Op.Xor, "^", a, b)


@operation
def invert(a: Any) -> Any:
    if kind_of(a) == BOOL:
        return apply(Op.Not, BOOL, a)
    _check_bits("~", a, a)
    kind = common(a, a)
    least, most = bounds_of(a := as_int(a) if kind.weak else a)
    return bounded(apply(Op.Xor, kind, a, -1), ~most, ~least)


def shifted(op: Op, kind: Kind, a: Any, count: Any) -> Any:
    """Wraps. The library would mask a count that is negative or too large."""
    width = 8 * kind.dtype.itemsize
    result = apply(op, kind, a, count)
    if (is_short := _is_within_width(count, width)) is True:
        return bounded(result, *range_after(op, bounds_of(a), bounds_of(count)))
    beyond = apply(op, kind, a, width - 1) if op == Op.Shr and kind.dtype.kind == "i" else 0
    result = selected(is_short, result, beyond, kind)
    least, most = bounds_of(a)
    return bounded(result, min(least, 0), max(most, 0)) if op == Op.Shr else result


def _is_within_width(count: Any, width: int) -> Any:
    least, most = bounds_of(count)
    return True if least >= 0 and most < width else (count >= 0) & (count < width)


def _shift_operands(symbol: str, a: Any, count: Any) -> tuple[Kind, Any, Any]:
    _check_bits(symbol, a, count)
    if common(a, count).weak:
        check(is_within(count, 0, 2**64), "the shift count {} is negative", count)
    return integer_operands(a, count)


@operation
def left_shift(a: Any, count: Any) -> Any:
    kind, a, count = _shift_operands("<<", a, count)
    if not kind.weak:
        return shifted(Op.Shl, kind, a, count)
    counts = min(max(bounds_of(count)[0], 0), 64), min(max(bounds_of(count)[1], 0), 64)
    span = range_after(Op.Shl, bounds_of(a), counts)
    if span[1] > MOST and fits(span, LARGE_INT.dtype):
        kind = LARGE_INT
    result = shifted(Op.Shl, kind, a, count)
    if not fits(span, kind.dtype):
        check(shifted(Op.Shr, kind, result, count) == a, TOO_LARGE)
    return bounded(result, *clamped(span, kind.dtype))


@operation
def right_shift(a: Any, count: Any) -> Any:
    kind, a, count = _shift_operands(">>", a, count)
    return _narrowed(shifted(Op.Shr, kind, a, count))


def _bool_kind(a: Any, b: Any) -> Kind:
    return PYTHON_BOOL if kind_of(a).weak and kind_of(b).weak else BOOL


def _comparison(op: Op, if_less: bool, if_greater: bool) -> Callable[[Any, Any], Any]:
    def compare(a: Any, b: Any) -> Any:
        kind, gives = common(a, b), _bool_kind(a, b)
        if not (kind_of(a).is_integer and kind_of(b).is_integer):
            if kind.weak:
                _check_comparable(a, b)
            return apply(op, kind, a, b, gives=gives)
        # Integers compare by value, whatever their types.
        ends = bounds_of(a) + bounds_of(b)
        for each in (kind, INT64, UINT64):
            if each.is_integer and not each.is_bool and fits((min(ends), max(ends)), each.dtype):
                return apply(op, each, a, b, gives=gives)
        if min(ends) < LEAST or max(ends) >= 2**64:
            return convert(if_less if bounds_of(a) < bounds_of(b) else if_greater, gives)
        result = apply(op, UINT64, a, b, gives=gives)
        if bounds_of(a)[0] < 0:
            return where(a < 0, if_less, result, gives)
        return where(b < 0, if_greater, result, gives)

    return compare


def _check_comparable(a: Any, b: Any) -> None:
    """Python compares an int with a float exactly. Rounding matters only if it makes a tie."""
    for value in (a, b):
        if kind_of(value).is_integer and max(map(abs, bounds_of(value))) > EXACT:
            is_exact = float(value) == value if is_known(value) else is_within(value, -EXACT, EXACT)
            if is_exact is not True:
                holds = apply(Op.Ne, FLOAT, a, b, gives=BOOL) | is_exact
                check(holds, "an int is too large to compare exactly with a float: convert it")


REAL["equal"] = _comparison(Op.Eq, False, False)
REAL["not_equal"] = _comparison(Op.Ne, True, True)
REAL["less"] = _comparison(Op.Lt, True, False)
REAL["less_equal"] = _comparison(Op.Le, True, False)
REAL["greater"] = _comparison(Op.Gt, False, True)
REAL["greater_equal"] = _comparison(Op.Ge, False, True)


def extreme(op: Op, a: Any, b: Any, kind: Kind | None = None) -> Any:
    """`a`, unless `b` beats it, in one type."""
    a, b = plain(a), plain(b)
    kind = kind or shared(kind_of(a), kind_of(b))
    _check_terms(kind, a, b)
    result = apply(op, kind, a, b)
    if kind.is_integer:
        pick = min if op == Op.Min else max
        bounded(result, *map(pick, bounds_of(a), bounds_of(b)))
    return result
