"""Complex numbers, as pairs of real ones."""

from collections.abc import Callable, Sequence
from typing import Any

from .._core import Error, Op
from .arithmetic import REAL, common, is_known, where
from .checks import check
from .kind import COMPLEX, FLOAT64, Kind, floating
from .number import Number, Stored, Variant, apply, convert, kind_of
from .powers import LARGEST_UNROLLED_POWER, multiplied_out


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


def operands(name: str, values: Sequence[Any]) -> tuple[Any, ...]:
    """In their common precision. A real number stays real, and a known exponent stays known."""
    kind = common(values[0], values[-1])
    if kind_of(values[0]) == COMPLEX and kind_of(values[-1]) == FLOAT64:
        kind = COMPLEX  # a float64 is a float to Python's complex numbers

    def converted(value: Any) -> Any:
        if kind_of(value).is_complex:
            return Complex(value.real, value.imag, kind)
        if name in ("add", "subtract") and type(value) is Variant and value._zero is not None:
            return Complex(value, value._zero, kind)  # so a complex total needs no test of its tag
        return convert(value, kind.part)

    if name == "power" and is_known(values[1]) and kind_of(values[1]).is_integer:
        return converted(values[0]), int(values[1])
    return tuple(map(converted, values))


def check_operands(name: str, values: Sequence[Any]) -> None:
    """NumPy's numbers give infinity or NaN instead."""
    a, b = values[0], values[-1]
    if a._kind.weak and name == "divide":
        check(b != 0, "division by zero")
    if a._kind.weak and name == "power":
        check((a != 0) | ((b.real >= 0) & (b.imag == 0)), "zero has no negative or complex power")


def _multiply(a: Any, b: Any) -> Complex:
    if isinstance(a, Complex) and isinstance(b, Complex):
        return Complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)
    # The real one's imaginary part is a zero, which counts for infinities and the signs of zeros.
    # A product with zero is exact, so fusing it changes nothing.
    a, b = (a, b) if isinstance(a, Complex) else (b, a)
    part = a._kind.part
    return Complex(
        apply(Op.Fma, part, a.imag, -0.0, a.real * b), apply(Op.Fma, part, a.real, 0.0, a.imag * b)
    )


def _divide(a: Any, b: Any) -> Complex:
    """By Smith's method, which overflows only if the result does."""
    is_wide = abs(b.real) >= abs(b.imag)
    large, small = where(is_wide, b.real, b.imag), where(is_wide, b.imag, b.real)
    ratio = small / large
    scale = large + small * ratio
    real = where(is_wide, a.real + a.imag * ratio, a.real * ratio + a.imag)
    imag = where(is_wide, a.imag - a.real * ratio, a.imag * ratio - a.real)
    if b._kind.weak:
        return Complex(real / scale, imag / scale)
    # NumPy multiplies by the reciprocal.
    is_zero = is_wide & (large == 0)
    by = 1 / where(is_zero, 0.0, scale)
    return Complex(where(is_zero, a.real, real) * by, where(is_zero, a.imag, imag) * by)


def polar(radius: Any, angle: Any) -> Complex:
    angle = convert(angle, floating(common(radius, angle)))
    return Complex(radius * REAL["cos"](angle), radius * REAL["sin"](angle))


def _exp(a: Complex) -> Complex:
    result = polar(REAL["exp"](a.real), a.imag)
    return Complex(result.real, where(a.imag == 0, a.imag, result.imag))


def _log(a: Any) -> Complex:
    return Complex(REAL["log"](abs(a)), REAL["arctan2"](a.imag, a.real))


def _sqrt(a: Complex) -> Complex:
    large = REAL["sqrt"](abs(a) / 2 + abs(a.real) / 2)
    small = where(large == 0, 0, abs(a.imag) / (2 * large))
    right = a.real >= 0
    return Complex(where(right, large, small), REAL["copysign"](where(right, small, large), a.imag))


def _power(a: Any, b: Any) -> Any:
    if type(b) is int and 1 <= abs(b) <= LARGEST_UNROLLED_POWER:
        whole = multiplied_out(a, abs(b))
        return whole if b > 0 else 1 / whole
    return where(a == 0, b == 0, _exp(_log(a) * b))


def _sin(a: Complex) -> Complex:
    x, y = a.real, a.imag
    return Complex(REAL["sin"](x) * REAL["cosh"](y), REAL["cos"](x) * REAL["sinh"](y))


def _cos(a: Complex) -> Complex:
    x, y = a.real, a.imag
    return Complex(REAL["cos"](x) * REAL["cosh"](y), -REAL["sin"](x) * REAL["sinh"](y))


ON_COMPLEX: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: Complex(a.real + b.real, a.imag + b.imag),
    "subtract": lambda a, b: Complex(a.real - b.real, a.imag - b.imag),
    "power": _power,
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
