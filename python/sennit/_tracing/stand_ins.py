"""What recorded code holds in place of what varies, and of an object from outside."""

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from .._core import Error
from .._numbers.kind import FLOAT, INT, DType, Interval, python_int
from .._numbers.number import convert, described, kind_of

if TYPE_CHECKING:
    from .reads import Reads


class Unproved(Error):
    """Why a replay might not do what the Python does."""


class Unknown(Unproved):
    """The walker has to know a number that only the running graph has."""


class OwnCall(Unproved):
    """A plain loop that uses Sennit itself is not made into one kernel."""


def bytes_of_number(value: Any) -> bytes:
    return hex(value).encode() if type(value) is int else np.asarray(value).tobytes()


class Symbol:
    """A number that each replay works out again, before it launches."""

    __slots__ = ("_number", "_offset", "_reads", "_register", "value")
    __array_ufunc__ = None
    SMALL = 2**40

    def __init__(self, reads: "Reads", register: int, value: Any) -> None:
        self._reads, self._register, self.value = reads, register, value
        self._number: Any = None
        self._offset: tuple[Symbol, int] | None = None

    def fixed(self) -> Any:
        """Its value, on which the recording now depends."""
        self._reads.expect_number(self._register, self.value)
        return self.value

    def bounds(self) -> Interval:
        """Of a Python int. The recording now depends on them."""
        if not self._reads.called(_is_small, [self], _is_small(self.value)):
            return self.fixed(), self.value
        return -self.SMALL, self.SMALL

    def stored(self) -> Any:
        """As a Scalar that computes as it does."""
        if self._number is None:
            kind = {int: INT, float: FLOAT}.get(type(self.value)) or kind_of(self.value)
            self._number = self._reads.parameter(self._register, kind)
        return self._number

    def note_offset(self, function: Any, operands: Sequence[Any]) -> None:
        """A kernel then adds for itself, and so can tell `u[t + 1, i]` from `u[t, i + 1]`."""
        if function not in (operator.add, operator.sub) or type(self.value) is not int:
            return
        base, step = (
            operands[::-1] if function is operator.add and type(operands[0]) is int else operands
        )
        is_plain = type(step) is int and isinstance(base, Symbol) and type(base.value) is int
        if is_plain and _is_small(step) and _is_small(base.value):
            base, offset = base._offset or (base, 0)
            self._offset = base, function(offset, step)

    def traced(self) -> Any:
        """In a kernel."""
        if self._offset:
            base, offset = self._offset
            made = convert(base.stored(), python_int(*base.bounds()), copy=True) + offset
        else:
            made = convert(number := self.stored(), number._kind, copy=True)
        self._reads.note_traced(made, self)
        return made

    def __index__(self) -> int:
        return int(self.fixed().__index__())

    def __bool__(self) -> bool:
        return bool(self._reads.called(bool, [self], bool(self.value)))

    def __eq__(self, other: object) -> Any:
        return self.fixed() == other

    def __hash__(self) -> int:
        return hash(self.fixed())

    def __repr__(self) -> str:
        return repr(self.fixed())

    def __str__(self) -> str:
        return str(self.fixed())


def _is_small(value: int) -> bool:
    return abs(value) <= Symbol.SMALL


class Part:
    """Of an array, at an index that only the running graph has. Only a kernel can use it."""

    def __init__(self, window: Callable[[], Any], shape: tuple[int, ...], dtype: DType) -> None:
        self._window, self.shape, self.ndim, self.dtype = window, shape, len(shape), dtype

    def traced(self) -> Any:
        window = self._window()
        window._array = self
        return window

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> NoReturn:
        raise Unproved("Python reads an array")


class Opaque:
    """Its attributes can be read, and nothing else done with it."""

    __slots__ = ("_object", "_reads", "_register")

    def __init__(self, reads: "Reads", register: int, value: Any) -> None:
        self._reads, self._register, self._object = reads, register, value

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._object)

    def __getattr__(self, name: str) -> Any:
        if name in (
            "__array_interface__",
            "__cuda_array_interface__",
            "__dlpack__",
        ):  # it is known to be no array
            raise AttributeError(name)
        return self._reads.attribute(self, name)

    def __bool__(self) -> bool:
        if hasattr(self.__class__, "__bool__") or hasattr(self.__class__, "__len__"):
            self._refuse()
        return True

    def _refuse(self, *_: Any) -> NoReturn:
        raise Unproved(f"it uses {described(self._object)}, whose workings it cannot follow")

    __eq__ = __ne__ = __hash__ = __repr__ = __str__ = __format__ = _refuse
    __call__ = __iter__ = __len__ = __getitem__ = __contains__ = _refuse
