"""Python's built-in functions on numbers, and those of `math` and `cmath`.

They work in Python's own types, whatever they are given, and fail where Python raises.
"""

import cmath
import functools
import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core import Error, Op
from .arithmetic import extreme, is_known, negation, truth
from .checks import as_int, check, check_finite, check_fits
from .complex import Complex, polar
from .kind import COMPLEX, EXACT, FLOAT, INT, LARGE_INT, PYTHON_BOOL, UINT64, Kind, merged
from .mixed import either, for_each_type, is_held
from .number import apply, bounded, bounds_of, convert, held_kind, is_gathered, kind_of, plain
from .operations import OPERATIONS

Function = Callable[..., Any]


def to_float(value: Any) -> Any:
    return float(value) if is_known(value) else convert(plain(value), FLOAT, copy=True)


def to_int(value: Any) -> Any:
    value = plain(value)
    if value._kind.is_python_int:
        return value
    if not value._kind.is_integer:
        check_fits(value, INT.dtype)
    return convert(value, LARGE_INT if value.dtype == LARGE_INT.dtype else INT, copy=True)


def to_complex(value: Any) -> Complex:
    value = plain(value)
    return Complex(value.real, value.imag, COMPLEX)


def _complex(real: Any = 0, imag: Any = None) -> Any:
    if imag is None:
        return to_complex(real)
    if kind_of(real).is_complex or kind_of(imag).is_complex:
        a, b = to_complex(real), to_complex(imag)
        return Complex(a.real - b.imag, a.imag + b.real if kind_of(real).is_complex else b.real)
    return Complex(plain(real), plain(imag), COMPLEX)


def _round(number: Any, ndigits: Any = None) -> Any:
    if ndigits is not None:
        return OPERATIONS["round"](number, ndigits)
    return to_int(OPERATIONS["round"](plain(number)))


def _rounded(name: str) -> Function:
    def function(value: Any) -> Any:
        kind = kind_of(value)
        if kind.is_integer and (kind.weak or max(map(abs, bounds_of(value))) <= EXACT):
            return to_int(value)
        return to_int(OPERATIONS[name](to_float(value) if kind.is_integer else value))

    return functools.partial(for_each_type, function)


def picked(op: Op, a: Any, b: Any) -> Any:
    """`min` or `max`: `a`, unless `b` beats it."""
    if is_gathered(a, b):
        return extreme(op, a, b)
    kind = merged(held_kind(a), held_kind(b))
    if not kind.among and not kind.is_python_int:
        return extreme(op, a, b, kind)
    # A float32 and a Python number are compared as float32s, whatever type holds them both.
    is_narrower = any(of.is_half or of.dtype == np.float32 != kind.dtype for of in kind.among)
    if kind.is_complex or is_narrower or not (is_held(a, kind) and is_held(b, kind)):
        return either(b < a if op == Op.Min else b > a, b, a)
    beats = Op.Lt if op == Op.Min else Op.Gt
    is_better = apply(beats, kind.plain, b, a, gives=PYTHON_BOOL)
    return either(is_better, b, a, lambda held: extreme(op, a, b, held))


NUMPY_NAMES = {
    "asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2",
    "asinh": "arcsinh", "acosh": "arccosh", "atanh": "arctanh",
    "pow": "float_power", "fmod": "float_fmod", "remainder": "ieee_remainder",
}  # fmt: skip

LARGEST_EXPONENT = math.log(sys.float_info.max)


def _overflows_exp(x: Any) -> Any:
    """The floats from there up to infinity have consecutive bits, so one comparison does."""
    if is_known(x):
        return LARGEST_EXPONENT < x < math.inf
    last, end = (int(np.float64(each).view(np.uint64)) for each in (LARGEST_EXPONENT, math.inf))
    past = apply(Op.Sub, UINT64, apply(Op.Bitcast, UINT64, x), last + 1)
    return apply(Op.Lt, UINT64, past, end - last - 1, gives=PYTHON_BOOL)


# Where a function raises, if its argument alone shows that. A NaN never does.
OUTSIDE: dict[str, Function] = {
    "sqrt": lambda x: x < 0,
    "exp": _overflows_exp,
    "log1p": lambda x: x <= -1,
    "acosh": lambda x: x < 1,
    "atanh": lambda x: abs(x) >= 1,
    **dict.fromkeys(("log", "log2", "log10"), lambda x: x <= 0),
    **dict.fromkeys(("asin", "acos"), lambda x: abs(x) > 1),
    **dict.fromkeys(("sin", "cos", "tan"), lambda x: abs(x) == math.inf),
}
MAY_OVERFLOW = ("exp2", "expm1", "sinh", "cosh", "lgamma", "ldexp")
MAY_BE_UNDEFINED = ("gamma", "fmod", "remainder", "fma")
NEVER_RAISE = (
    "atan", "atan2", "asinh", "tanh", "erf", "erfc", "cbrt", "fabs", "copysign", "nextafter",
    "hypot", "degrees", "radians", "isnan", "isinf", "isfinite", "pow",  # pow checks itself
)  # fmt: skip


def _is_in_domain(name: str, value: Any) -> bool:
    """Whether an integer's bounds show it. Each domain is an interval."""
    return kind_of(value).is_integer and not any(OUTSIDE[name](end) for end in bounds_of(value))


def _math(name: str) -> Function:
    operation = OPERATIONS[NUMPY_NAMES.get(name, name)]

    def function(*given: Any) -> Any:
        values = list(map(to_float, given))
        if all(map(is_known, values)):
            return getattr(math, name)(*given)
        call = f"math.{name}({', '.join(['{}'] * len(values))}) has no finite value"
        if name in OUTSIDE and not _is_in_domain(name, given[0]):
            check(negation(OUTSIDE[name](values[0])), call, *values)
        result = operation(values[0], plain(given[1])) if name == "ldexp" else operation(*values)
        if name not in OUTSIDE and name not in NEVER_RAISE:
            check_finite(result, values, call, may_be_nan=name in MAY_BE_UNDEFINED)
        return result

    return function


_natural_log, _hypot_of_two = _math("log"), _math("hypot")


def _log(value: Any, base: Any = None) -> Any:
    return _natural_log(value) if base is None else _natural_log(value) / _natural_log(base)


def _hypot(*values: Any) -> Any:
    return functools.reduce(_hypot_of_two, values if len(values) > 1 else (*values, 0))


def _dist(p: Any, q: Any) -> Any:
    return _hypot(*(to_float(a) - to_float(b) for a, b in zip(p, q, strict=True)))


def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    a, b, rel_tol, abs_tol = map(to_float, (a, b, rel_tol, abs_tol))
    check((rel_tol >= 0) & (abs_tol >= 0), "a tolerance must not be negative")
    gap = abs(a - b)
    near = (gap <= abs(rel_tol * a)) | (gap <= abs(rel_tol * b)) | (gap <= abs_tol)
    return (a == b) | (near & (abs(a) < math.inf) & (abs(b) < math.inf))


def _gcd(*integers: Any) -> Any:
    if not all(of.is_integer and (of.weak or of.dtype != bool) for of in map(kind_of, integers)):
        raise Error("math.gcd takes integers")
    known = math.gcd(*filter(is_known, integers))
    if all(map(is_known, integers)):
        return known
    check_fits(known, UINT64.dtype)
    result: Any = known
    for each in (to_int(each) for each in integers if not is_known(each)):
        size = apply(Op.Abs, Kind(each.dtype), each)  # the least int64's is right as a uint64
        most = max(*map(abs, bounds_of(each)), bounds_of(result)[1])
        result = bounded(apply(Op.Gcd, LARGE_INT, result, size), 0, most)
    return as_int(result) if bounds_of(result)[1] < 2**63 else result


def _cmath(name: str) -> Function:
    def function(value: Any) -> Any:
        z = to_complex(value)
        result = OPERATIONS[name](z)
        holds = OPERATIONS["isfinite"](result) | negation(OPERATIONS["isfinite"](z))
        check(holds, f"cmath.{name}({{}} + {{}}j) has no finite value", z.real, z.imag)
        return result

    return function


def _pow(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is not None:
        raise Error("in a kernel, pow takes no modulus: square and multiply in a loop")
    return base**exp


PYTHON_FUNCTIONS: dict[Any, Function] = {
    **{
        getattr(math, name): _math(name)
        for name in (*OUTSIDE, *MAY_OVERFLOW, *MAY_BE_UNDEFINED, *NEVER_RAISE)
        if hasattr(math, name)
    },
    **{getattr(math, name): _rounded(name) for name in ("floor", "ceil", "trunc")},
    **{getattr(cmath, name): _cmath(name) for name in ("exp", "log", "sqrt", "sin", "cos")},
    **{function: function for function in (abs, divmod)},
    pow: _pow,
    math.log: _log,
    math.hypot: _hypot,
    math.gcd: functools.partial(for_each_type, _gcd),
    math.isclose: _isclose,
    math.dist: _dist,
    cmath.phase: lambda z: OPERATIONS["angle"](to_complex(z)),
    cmath.rect: lambda r, phi: polar(to_float(r), to_float(phi)),
    operator.not_: negation,
    operator.truth: truth,
    bool: truth,
    int: to_int,
    float: to_float,
    complex: _complex,
    round: _round,
}
