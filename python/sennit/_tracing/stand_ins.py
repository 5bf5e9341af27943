"""What recorded code holds in place of a number that varies, and of an object from outside."""

from typing import TYPE_CHECKING, Any, NoReturn

from .._core import Error
from .._numbers.kind import FLOAT, INT
from .._numbers.number import Scalar, convert, described, kind_of

if TYPE_CHECKING:
    from .reads import Reads


class Unproved(Error):
    """Why a replay might not do what the Python does."""


class Symbol:
    """A number that each replay works out again, before it launches."""

    __slots__ = ("_reads", "_register", "_scalar", "value")
    __array_ufunc__ = None

    def __init__(self, reads: "Reads", register: int, value: Any) -> None:
        self._reads, self._register, self.value = reads, register, value
        self._scalar: Scalar | None = None

    def fixed(self) -> Any:
        """Its value, on which the recording now depends."""
        self._reads.expect_number(self._register, self.value)
        return self.value

    def stored(self) -> Scalar:
        if self._scalar is None:
            kind = {int: INT, float: FLOAT}.get(type(self.value)) or kind_of(self.value)
            self._scalar = self._reads.parameter(self._register, kind)
        return self._scalar

    def traced(self) -> Any:
        """In a kernel."""
        made = convert(self.stored(), self.stored()._kind, copy=True)
        self._reads.traced[id(made)] = made, self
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


class Opaque:
    """Its attributes can be read, and nothing else done with it."""

    __slots__ = ("_object", "_reads", "_register")

    def __init__(self, reads: "Reads", register: int, value: Any) -> None:
        self._reads, self._register, self._object = reads, register, value

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._object)

    def __getattr__(self, name: str) -> Any:
        if name in ("__array_interface__", "__dlpack__"):  # it is known to be no array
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
