"""Complex numbers, as pairs of real ones."""

from collections.abc import Callable
from typing import Any

from .._core import Error
from .arithmetic import LARGEST_UNROLLED_POWER, REAL, common, is_known, multiplied_out, where
from .kind import Kind, floating
from .number import Number, Stored, convert, kind_of


class Complex(Number):
    __slots__ = ("_imag", "_real")

    def __init__(self, real: Any, imag: Any, kind: Kind | None = None) -> None:
        self._kind = kind or floating(common(real, imag)).whole
        self._real, self._imag = convert(real, self._kind.part), convert(imag, self._kind.part)

    @property
    def real(self) -> Any:
        return self._real

    @property
    def imag(self) -> Any:
        return self._imag

    def conjugate(self) -> "Complex":
        return Complex(self._real, -self._imag)

    def get(self) -> complex:
        """The value, of one that a reduction gave. Runs pending work."""
        return complex(self._real._on_host(), self._imag._on_host())

    _on_host = get

    def _operand(self) -> Any:
        raise Error("a real number is needed, and this one is complex: take its .real, or abs()")

    def __repr__(self) -> str:
        if isinstance(self._real, Stored):
            return f"complex({self._real!r}, {self._imag!r})"
        return f"<a {self.dtype} in a kernel>"


def widened(value: Any, kind: Kind) -> Any:
    """A real number stays real, which saves work and keeps infinities."""
    if kind_of(value).is_complex:
        return Complex(value.real, value.imag, kind)
    return convert(value, kind.part)


def _add(a: Any, b: Any) -> Complex:
    if isinstance(a, Complex) and isinstance(b, Complex):
        return Complex(a.real + b.real, a.imag + b.imag)
    return Complex(a.real + b.real, a.imag if isinstance(a, Complex) else b.imag)


def _multiply(a: Any, b: Any) -> Complex:
    if isinstance(a, Complex) and isinstance(b, Complex):
        return Complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)
    a, b = (a, b) if isinstance(a, Complex) else (b, a)
    return Complex(a.real * b, a.imag * b)


def _divide(a: Any, b: Any) -> Complex:
    if not isinstance(b, Complex):
        return Complex(a.real / b, a.imag / b)
    # Smith's method, which overflows only if the result does.
    is_wide = abs(b.real) >= abs(b.imag)
    large, small = where(is_wide, b.real, b.imag), where(is_wide, b.imag, b.real)
    p, q = where(is_wide, a.real, a.imag), where(is_wide, a.imag, a.real)
    ratio = small / large
    scale = large + small * ratio
    imag = (q - p * ratio) / scale
    return Complex((p + q * ratio) / scale, where(is_wide, imag, -imag))


def polar(radius: Any, angle: Any) -> Complex:
    angle = convert(angle, floating(common(radius, angle)))
    return Complex(radius * REAL["cos"](angle), radius * REAL["sin"](angle))


def _exp(a: Complex) -> Complex:
    return polar(REAL["exp"](a.real), a.imag)


def _log(a: Any) -> Complex:
    return Complex(REAL["log"](abs(a)), REAL["arctan2"](a.imag, a.real))


def _sqrt(a: Complex) -> Complex:
    large = REAL["sqrt"](abs(a) / 2 + abs(a.real) / 2)
    small = where(large == 0, 0, abs(a.imag) / (2 * large))
    right = a.real >= 0
    return Complex(where(right, large, small), REAL["copysign"](where(right, small, large), a.imag))


def power(a: Any, b: Any) -> Any:
    kind = common(a, b)
    a = widened(a, kind)
    if is_known(b) and kind_of(b).is_integer and 1 <= abs(b) <= LARGEST_UNROLLED_POWER:
        whole = multiplied_out(a, abs(int(b)))
        return whole if b > 0 else 1 / whole
    return where(a == 0, b == 0, _exp(_log(a) * b))


def _sin(a: Complex) -> Complex:
    x, y = a.real, a.imag
    return Complex(REAL["sin"](x) * REAL["cosh"](y), REAL["cos"](x) * REAL["sinh"](y))


def _cos(a: Complex) -> Complex:
    x, y = a.real, a.imag
    return Complex(REAL["cos"](x) * REAL["cosh"](y), -REAL["sin"](x) * REAL["sinh"](y))


ON_COMPLEX: dict[str, Callable[..., Any]] = {
    "add": _add,
    "subtract": lambda a, b: _add(a, -b),
    "multiply": _multiply,
    "divide": _divide,
    "negative": lambda a: Complex(-a.real, -a.imag),
    "positive": lambda a: a,
    "absolute": lambda a: REAL["hypot"](a.real, a.imag),
    "equal": lambda a, b: (a.real == b.real) & (a.imag == b.imag),
    "not_equal": lambda a, b: (a.real != b.real) | (a.imag != b.imag),
    "exp": _exp,
    "log": _log,
    "sqrt": _sqrt,
    "sin": _sin,
    "cos": _cos,
}
