"""Every operation by NumPy's name for it, on real, complex and Mixed numbers."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from .. import _core
from .._core import Error, Op
from .checks import as_int, check_stored, unchecked
from .complex import ON_COMPLEX, Complex, check_operands, operands
from .complex_c99 import AS_IN_C99
from .kind import LARGE_INT
from .maths import REAL
from .mixed import for_each_type
from .number import OPERATIONS as OPERATIONS
from .number import Gathered, Number, Val, Variant, is_partial, kind_of

FOLLOWS_C99 = sys.version_info >= (3, 14)
ON_ANY = ("astype", "square", "conjugate", "real", "imag", "angle", "isnan", "isfinite", "isinf")


_SURELY_REAL = frozenset((Val, Variant, Gathered, int, float, bool))


def _is_complex(value: Any) -> bool:
    if isinstance(value, Number):
        return isinstance(value, Complex)
    return type(value) not in (int, float) and kind_of(value).is_complex


def _extended(name: str) -> Callable[..., Any]:
    def function(*values: Any) -> Any:
        if _SURELY_REAL.issuperset(map(type, values)) or not any(map(_is_complex, values)):
            return REAL[name](*values)
        if name not in ON_COMPLEX:
            raise Error(f"{name} takes real numbers, and this one is complex")
        values = operands(name, values)
        check_operands(name, values)
        parts = [part for value in values for part in (value.real, value.imag)]
        is_pythons = all(kind_of(value).weak for value in values) and not is_partial(*parts)
        with unchecked():
            if FOLLOWS_C99 and is_pythons and name in AS_IN_C99 and _core.is_tracing():
                return AS_IN_C99[name](*values)
            return ON_COMPLEX[name](*values)

    return function


def _signed(term: Any) -> Any:
    """Or a large Python int would make the accumulator a uint64, which wraps below zero."""
    kind = kind_of(term)
    return as_int(term) if kind.weak and kind.dtype == LARGE_INT.dtype else term


def _telling_accumulators(op: Op, function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def told(a: Any, b: Any) -> Any:
        if type(a) is Gathered and a._origin.on_term and not is_partial(b):
            a._origin.on_term(op, b)
            b = _signed(b)
        if type(b) is Gathered and b._origin.on_term and not is_partial(a):
            b._origin.on_term(op, a)
            a = _signed(a)
        return function(a, b)

    return told


OPERATIONS.update({
    name: functools.partial(for_each_type, REAL[name] if name in ON_ANY else _extended(name))
    for name in REAL
})  # fmt: skip
OPERATIONS.update(
    add=_telling_accumulators(Op.Add, OPERATIONS["add"]),
    subtract=_telling_accumulators(Op.Sub, OPERATIONS["subtract"]),
    multiply=_telling_accumulators(Op.Mul, OPERATIONS["multiply"]),
    complex=Complex,
    check_stored=check_stored,
    divmod=lambda a, b: (OPERATIONS["floor_divide"](a, b), OPERATIONS["remainder"](a, b)),
)
