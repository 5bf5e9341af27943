"""The functions of `math` and `numpy` on real numbers, by NumPy's names."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core import Error, Op
from . import powers as powers
from .arithmetic import REAL as REAL
from .arithmetic import common, extreme, is_known, negation, operation, truth, where
from .checks import check_fits
from .kind import BOOL, EXACT, FLOAT32, DType, Kind, floating, promoted
from .number import OPERATIONS, apply, convert, kind_of

MOST_DIGITS = 22  # ten to this power is the last that a float64 holds exactly

DIRECT = {
    "sqrt": Op.Sqrt, "cbrt": Op.Cbrt, "rint": Op.Rint, "fabs": Op.Abs,
    "exp": Op.Exp, "exp2": Op.Exp2, "expm1": Op.Expm1,
    "log": Op.Log, "log2": Op.Log2, "log10": Op.Log10, "log1p": Op.Log1p,
    "sin": Op.Sin, "cos": Op.Cos, "tan": Op.Tan,
    "arcsin": Op.Asin, "arccos": Op.Acos, "arctan": Op.Atan, "arctan2": Op.Atan2,
    "sinh": Op.Sinh, "cosh": Op.Cosh, "tanh": Op.Tanh,
    "arcsinh": Op.Asinh, "arccosh": Op.Acosh, "arctanh": Op.Atanh,
    "erf": Op.Erf, "erfc": Op.Erfc, "gamma": Op.Tgamma, "lgamma": Op.Lgamma,
    "hypot": Op.Hypot, "copysign": Op.Copysign, "nextafter": Op.Nextafter,
    "ieee_remainder": Op.Remainder, "float_fmod": Op.Fmod, "fma": Op.Fma,
}  # fmt: skip
ARITY = {Op.Fma: 3} | dict.fromkeys(
    (Op.Atan2, Op.Hypot, Op.Copysign, Op.Nextafter, Op.Remainder, Op.Fmod), 2
)


def _direct(name: str, op: Op) -> Callable[..., Any]:
    def function(*values: Any) -> Any:
        if len(values) != ARITY.get(op, 1):
            raise Error(f"{name} takes {ARITY.get(op, 1)} numbers, and not {len(values)}")
        kind = kind_of(values[0])
        for value in values:
            kind = promoted(kind, kind_of(value))
        return apply(op, floating(kind), *values)

    return function


def _rounding(op: Op) -> Callable[[Any], Any]:
    return lambda a: +a if kind_of(a).is_integer else apply(op, common(a, a), a)


REAL.update({name: _direct(name, op) for name, op in DIRECT.items()})
REAL.update(
    floor=_rounding(Op.Floor),
    ceil=_rounding(Op.Ceil),
    trunc=_rounding(Op.Trunc),
    square=lambda a: a * a,
    reciprocal=lambda a: convert(1 / a, common(a, a)),
    degrees=lambda a: a * (180 / math.pi),
    radians=lambda a: a * (math.pi / 180),
    isnan=lambda a: a != a,
    signbit=lambda a: REAL["copysign"](1, a) < 0,
    logical_and=lambda a, b: truth(a) & truth(b),
    logical_or=lambda a, b: truth(a) | truth(b),
    logical_xor=lambda a, b: truth(a) ^ truth(b),
    logical_not=negation,
    conjugate=lambda a: a.conjugate(),
    real=lambda a: a.real,
    imag=lambda a: a.imag,
    angle=lambda a: REAL["arctan2"](a.imag, a.real),
)


def _rounded_once(function: Callable[..., Any]) -> Callable[..., Any]:
    """For one that takes several steps, which NumPy makes in float32 for a 16-bit float."""

    def rounded(*values: Any) -> Any:
        kind = common(values[0], values[-1])
        if not kind.is_half:
            return function(*values)
        wide = [
            np.float32(kind.dtype.type(of)) if is_known(of) else convert(convert(of, kind), FLOAT32)
            for of in values
        ]
        return convert(function(*wide), kind)

    return rounded


for _name in ("floor_divide", "remainder", "power", "degrees", "radians"):
    REAL[_name] = _rounded_once(REAL[_name])
REAL.update(rad2deg=REAL["degrees"], deg2rad=REAL["radians"])


def _minding_nan(op: Op, spreads: bool) -> Callable[[Any, Any], Any]:
    def function(a: Any, b: Any) -> Any:
        result = extreme(op, a, b)
        if result._kind.is_integer:
            return result
        return where(b != b if spreads else a != a, b, result)

    return function


REAL["minimum"], REAL["fmin"] = _minding_nan(Op.Min, True), _minding_nan(Op.Min, False)
REAL["maximum"], REAL["fmax"] = _minding_nan(Op.Max, True), _minding_nan(Op.Max, False)


@operation
def isinf(a: Any) -> Any:
    if kind_of(a).is_complex:
        return isinf(a.real) | isinf(a.imag)
    return a != a if kind_of(a).is_integer else abs(a) == math.inf


@operation
def isfinite(a: Any) -> Any:
    if kind_of(a).is_complex:
        return isfinite(a.real) & isfinite(a.imag)
    return a == a if kind_of(a).is_integer else abs(a) < math.inf


@operation
def sign(a: Any) -> Any:
    below = 0 if a.dtype.kind in "bu" else -1
    keeps_zero = a.dtype.name == "bfloat16"
    return where(a > 0, 1, where(a < 0, below, a if keeps_zero else where(a == 0, 0, a)))


@operation
def fmod(a: Any, b: Any) -> Any:
    kind = common(a, b)
    return apply(Op.Mod if kind.is_integer else Op.Fmod, kind, a, b)


@operation
def gcd(a: Any, b: Any) -> Any:
    return apply(Op.Gcd, common(a, b), a, b)


@operation
def ldexp(a: Any, exponent: Any) -> Any:
    if not kind_of(exponent).is_integer:
        raise Error("ldexp takes an integer exponent")
    return apply(Op.Ldexp, floating(common(a, a)), a, exponent)


@operation
def round(a: Any, digits: Any = 0) -> Any:
    if type(digits) is not int or not 0 <= digits <= MOST_DIGITS:
        raise Error(f"round takes a number of digits that is fixed, from 0 to {MOST_DIGITS}")
    if kind_of(a).is_integer:
        return +a
    if not digits:
        return REAL["rint"](a)
    scale = 10.0**digits
    scaled = a * scale
    whole = REAL["rint"](scaled)
    if not kind_of(a).weak:
        return whole / scale
    # Python rounds the exact product, which may be to one side of what looks like a tie.
    error = REAL["fma"](a, scale, -scaled)
    is_false_tie = (abs(scaled - whole) == 0.5) & (error != 0)
    whole = REAL["copysign"](where(is_false_tie, scaled + REAL["copysign"](0.5, error), whole), a)
    return where(abs(scaled) < EXACT, whole / scale, a)


@operation
def astype(a: Any, dtype: DType) -> Any:
    kind = Kind(dtype)
    if kind.is_complex:
        return OPERATIONS["complex"](a.real, a.imag, kind)
    if kind == BOOL:
        return convert(truth(a), BOOL, copy=True)
    result = convert(a, kind, copy=True)
    if kind.is_integer and not kind_of(a).is_integer:
        check_fits(a, dtype)
    return result
