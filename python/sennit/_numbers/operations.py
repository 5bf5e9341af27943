"""Every operation by NumPy's name for it, on real, complex and Mixed numbers."""

import functools
from collections.abc import Callable
from typing import Any

from .._core import Error
from .checks import check_stored, unchecked
from .complex import ON_COMPLEX, Complex, check_operands, operands
from .maths import REAL
from .mixed import for_each_type
from .number import OPERATIONS as OPERATIONS
from .number import Number, kind_of

ON_ANY = ("astype", "square", "conjugate", "real", "imag", "angle", "isnan", "isfinite", "isinf")


def _is_complex(value: Any) -> bool:
    if isinstance(value, Number):
        return isinstance(value, Complex)
    return type(value) not in (int, float) and kind_of(value).is_complex


def _extended(name: str) -> Callable[..., Any]:
    def function(*values: Any) -> Any:
        if not any(map(_is_complex, values)):
            return REAL[name](*values)
        if name not in ON_COMPLEX:
            raise Error(f"{name} takes real numbers, and this one is complex")
        values = operands(name, values)
        check_operands(name, values)
        with unchecked():
            return ON_COMPLEX[name](*values)

    return function


OPERATIONS.update({
    name: functools.partial(for_each_type, REAL[name] if name in ON_ANY else _extended(name))
    for name in REAL
})  # fmt: skip
OPERATIONS.update(
    complex=Complex,
    check_stored=check_stored,
    divmod=lambda a, b: (OPERATIONS["floor_divide"](a, b), OPERATIONS["remainder"](a, b)),
)
