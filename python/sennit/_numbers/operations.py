"""Every operation by NumPy's name for it, on real and complex numbers."""

from collections.abc import Callable
from typing import Any

from .._core import Error
from .arithmetic import common
from .complex import ON_COMPLEX, Complex, power, widened
from .maths import REAL
from .number import OPERATIONS, Number, kind_of

ON_ANY = ("where", "astype", "square", "conjugate", "real", "imag", "angle", "isnan", "isfinite")


def _is_complex(value: Any) -> bool:
    if isinstance(value, Number):
        return isinstance(value, Complex)
    return type(value) not in (int, float) and kind_of(value).is_complex


def _extended(name: str) -> Callable[..., Any]:
    def function(*values: Any) -> Any:
        if not any(map(_is_complex, values)):
            return REAL[name](*values)
        if name == "power":
            return power(*values)
        if name not in ON_COMPLEX:
            raise Error(f"{name} takes real numbers, and this one is complex")
        kind = common(values[0], values[-1])
        return ON_COMPLEX[name](*(widened(value, kind) for value in values))

    return function


OPERATIONS.update({name: REAL[name] if name in ON_ANY else _extended(name) for name in REAL})
OPERATIONS["complex"] = Complex
