"""Val, Scalar and Variable, and the one function that computes with them."""

import contextlib
import ctypes
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from .. import _core
from .._core import Error, Op
from .._labels import assigned_name, split_label
from . import kind as kinds
from .kind import BFLOAT16_CODE, BFLOAT16_ROUNDS_TWICE, CODES, DTYPES, DType, Interval, Kind

# By NumPy's names. `operations.py` fills it, since what it holds is written with these classes.
OPERATIONS: dict[str, Callable[..., Any]] = {}
# The same, as NumPy's functions, which never give a Python number. `numpy_functions.py` fills it.
NUMPY_FUNCTIONS: dict[Any, Callable[..., Any]] = {}


def _forward(name: str) -> Callable[[Any, Any], Any]:
    return lambda a, b: OPERATIONS[name](a, b) if is_number(b) else NotImplemented


def _backward(name: str) -> Callable[[Any, Any], Any]:
    return lambda b, a: OPERATIONS[name](a, b) if is_number(a) else NotImplemented


def _unary(name: str) -> Callable[[Any], Any]:
    return lambda a: OPERATIONS[name](a)


class Number:
    """One whose arithmetic is recorded, and not done."""

    __slots__ = ("_kind",)
    _kind: Kind

    @property
    def dtype(self) -> DType:
        """The value's NumPy type."""
        return self._kind.dtype

    @property
    def real(self) -> Any:
        """The real part."""
        return self

    @property
    def imag(self) -> Any:
        """The imaginary part."""
        return 0

    def conjugate(self) -> Any:
        """The complex conjugate."""
        return self

    def astype(self, dtype: npt.DTypeLike) -> Any:
        """The value converted to another NumPy type."""
        return OPERATIONS["astype"](self, kinds.checked_dtype(dtype))

    def _operand(self) -> Any:
        raise NotImplementedError

    def _on_host(self) -> Any:
        raise Error(
            "this value is not known until the loop runs, so it cannot be used as a Python "
            "number here"
        )

    __add__, __radd__ = _forward("add"), _backward("add")
    __sub__, __rsub__ = _forward("subtract"), _backward("subtract")
    __mul__, __rmul__ = _forward("multiply"), _backward("multiply")
    __truediv__, __rtruediv__ = _forward("divide"), _backward("divide")
    __floordiv__, __rfloordiv__ = _forward("floor_divide"), _backward("floor_divide")
    __mod__, __rmod__ = _forward("remainder"), _backward("remainder")
    __divmod__, __rdivmod__ = _forward("divmod"), _backward("divmod")
    __pow__, __rpow__ = _forward("power"), _backward("power")
    __and__, __rand__ = _forward("bitwise_and"), _backward("bitwise_and")
    __or__, __ror__ = _forward("bitwise_or"), _backward("bitwise_or")
    __xor__, __rxor__ = _forward("bitwise_xor"), _backward("bitwise_xor")
    __lshift__, __rlshift__ = _forward("left_shift"), _backward("left_shift")
    __rshift__, __rrshift__ = _forward("right_shift"), _backward("right_shift")
    __lt__, __le__ = _forward("less"), _forward("less_equal")
    __gt__, __ge__ = _forward("greater"), _forward("greater_equal")
    __neg__, __pos__ = _unary("negative"), _unary("positive")
    __abs__, __invert__ = _unary("absolute"), _unary("invert")

    def __eq__(self, other: object) -> Any:
        return OPERATIONS["equal"](self, other) if is_number(other) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return OPERATIONS["not_equal"](self, other) if is_number(other) else NotImplemented

    def __bool__(self) -> bool:
        return bool(self._on_host())

    def __int__(self) -> int:
        return int(self._on_host())

    def __float__(self) -> float:
        return float(self._on_host())

    def __complex__(self) -> complex:
        return complex(self._on_host())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self._on_host(), digits)

    def __index__(self) -> int:
        if not self._kind.is_integer:
            raise TypeError(f"a {self.dtype} cannot be used as an integer")
        return int(self._on_host())

    def __format__(self, spec: str) -> str:
        return format(self._on_host(), spec)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        return np.asarray(self._on_host(), self.dtype if dtype is None else dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        recordable = method == "__call__" and not options and all(map(is_number, inputs))
        if recordable and ufunc in NUMPY_FUNCTIONS:
            return NUMPY_FUNCTIONS[ufunc](*inputs)
        return getattr(ufunc, method)(*map(_looked_at, inputs), **options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        given = [each for each in (*args, *options.values()) if each is not None]
        if function in NUMPY_FUNCTIONS and all(map(is_number, given)):
            return NUMPY_FUNCTIONS[function](*args, **options)
        options = {name: _looked_at(value) for name, value in options.items()}
        return function(*map(_looked_at, args), **options)


def _looked_at(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_looked_at, value))
    return value.dtype.type(value._on_host()) if isinstance(value, Number) else value


class Val(Number):
    """A value in a kernel. Nothing changes it."""

    __slots__ = ("_bounds", "_form", "_ref")
    _form: dict[int, int]  # see linear.py

    def __init__(self, ref: int, kind: Kind, bounds: Interval | None = None) -> None:
        self._ref, self._kind, self._bounds = ref, kind, bounds

    def _operand(self) -> tuple[int, int]:
        return self._ref, CODES[self._kind.dtype]

    def __repr__(self) -> str:
        return f"<a {self.dtype} in a kernel>"


class Origin(NamedTuple):
    """The accumulator that a Gathered value comes from."""

    is_final: bool  # as a scan's is. No check may depend on a reduction's partial result
    on_term: Callable[[Op, Any], None] | None = None  # is told of `accumulator op term`


class Gathered(Val):
    """An accumulator's value, or one computed from it. It takes the type of what it meets."""

    __slots__ = ("_origin",)

    def __init__(self, ref: int, kind: Kind, bounds: Interval | None, origin: Origin) -> None:
        self._ref, self._kind, self._bounds, self._origin = ref, kind, bounds, origin


class Chosen(Val):
    """The value of a Variable on some path, so that `+=` would not mean one thing."""

    __slots__ = ()


class Variant(Val):
    """A Mixed number, taken as one of its types."""

    __slots__ = ("_carrier", "_zero")
    _zero: Any  # if it is real, and may be complex: the imaginary part that it is held with
    _carrier: tuple[int, int]  # the operand of the same value in the type that holds them all


class Mixed(Number):
    """A value in a kernel whose type depends on the path taken, as for `x[i] if i else 0.1`."""

    __slots__ = ("_tag", "_value")

    def __init__(self, value: Any, tag: Val, kind: Kind) -> None:
        self._value, self._tag, self._kind = value, tag, kind

    @property
    def real(self) -> Any:
        return OPERATIONS["real"](self)

    @property
    def imag(self) -> Any:
        return OPERATIONS["imag"](self)

    def conjugate(self) -> Any:
        return OPERATIONS["conjugate"](self)

    def _operand(self) -> Any:
        return self._value._operand()

    def __repr__(self) -> str:
        return "<a number in a kernel>"


class Unset(int):
    """What a name holds before its first value, where nothing will read it."""


def plain(value: Any) -> Any:
    """The same value, in one type."""
    return value._value if type(value) is Mixed else value


def is_gathered(*values: Any) -> bool:
    return Gathered in map(type, values)


def is_partial(*values: Any) -> bool:
    """Whether one of them depends on a reduction's accumulator."""
    return Gathered in map(type, values) and not _origin_of(values).is_final


def _origin_of(values: Iterable[Any]) -> Origin:
    origins = [each._origin for each in values if type(each) is Gathered]
    return next((each for each in origins if not each.is_final), origins[0])


def as_chosen(value: Any, among: Sequence[Any]) -> Any:
    """`value` is one of `among`, and keeps what is special about them."""
    inner, types = plain(value), [type(plain(each)) for each in among]
    if type(inner) is not Val:
        return value
    if Gathered in types:
        return Gathered(inner._ref, inner._kind, inner._bounds, _origin_of(map(plain, among)))
    if not any(issubclass(each, Variable | Chosen) for each in types):
        return value
    chosen = Chosen(inner._ref, inner._kind, inner._bounds)
    return chosen if inner is value else Mixed(chosen, value._tag, value._kind)


class Stored(Number):
    __slots__ = ("__weakref__", "_held")
    _held: Any  # a Handle, or the number itself

    def _operand(self) -> Any:
        return self._held

    def _on_host(self) -> Any:
        held = self._held
        return held.read() if type(held) is _core.Handle else held

    def get(self) -> Any:
        """The value, as a Python number. Runs pending work."""
        if not _core.is_tracing():
            return self._on_host()
        return convert(self, kinds.as_python(self._kind), copy=True)

    item = get

    def __repr__(self) -> str:
        hidden = _core.is_tracing() or _core.is_recording_body()
        return f"{type(self).__name__}({'?' if hidden else self._on_host()}, dtype={self.dtype})"

    def __str__(self) -> str:
        return repr(self) if _core.is_tracing() else str(self._on_host())

    def __reduce__(self) -> Any:
        return type(self), (self.dtype.type(self._on_host()),)


_core.add_conversions(Stored)


class Scalar(Stored):
    """A value that pending work or a graph computes, and nothing changes.

    Arithmetic and NumPy's functions on it are recorded. `get()`, `float()` and `if` look at it,
    which runs pending work. `Scalar(variable)` is a snapshot.
    """

    __slots__ = ()

    def __init__(self, value: Any, dtype: npt.DTypeLike | None = None) -> None:
        self._kind = _real_kind("Scalar", value, dtype)
        self._held = _core.record_apply(Op.Cast, CODES[self.dtype], [operand(value)])


def scalar(held: Any, kind: Kind) -> Scalar:
    made = object.__new__(Scalar)
    made._held, made._kind = held, kind
    return made


def scalar_of(handle: _core.Handle) -> Scalar:
    return scalar(handle, Kind(DTYPES[handle.type]))


def handle_of(number: Stored) -> _core.Handle:
    if isinstance(number._held, _core.Handle):
        return number._held
    return _core.record_apply(Op.Cast, CODES[number.dtype], [number._held])


def _in_place(name: str) -> Callable[[Any, Any], Any]:
    def update(self: "Variable", other: Any) -> "Variable":
        self.set(OPERATIONS[name](self, other))
        return self

    return update


class Variable(Stored):
    """`Variable(0.1)`, or `Variable("dt", 0.1)`: one value, which can differ between launches.

    `set`, `+=` and the like are recorded. It has its first value's type, unless `dtype` is given.
    """

    __slots__ = ("_is_python_int",)

    def __init__(self, *arguments: Any, dtype: npt.DTypeLike | None = None) -> None:
        label, given = split_label(arguments)
        if len(given) > 1:
            raise Error("a Variable takes a label, if any, and a value. Give a type as dtype=")
        value = given[0] if given else 0.0 if dtype is None else False
        self._kind = _real_kind("Variable", value, dtype)
        is_python_int = value._is_python_int if type(value) is Variable else type(value) is int
        self._is_python_int: bool = dtype is int or (dtype is None and is_python_int)
        self._check(value)
        self._held = _core.record_variable(
            label or assigned_name(), CODES[self.dtype], operand(value)
        )

    def set(self, value: Any) -> None:
        """Records an assignment of a number, a Scalar or another Variable."""
        self._check(value)
        if _core.is_tracing():
            OPERATIONS["check_stored"](value, self.dtype)
            _core.trace_assign(_core.trace_element(self._held, ())[0], operand(value))
        else:
            _core.record_set(self._held, operand(value))

    def _check(self, value: Any) -> None:
        if self._kind.is_integer and not kind_of(value).is_integer:
            raise Error(
                f"a Variable of {self.dtype} would lose a float's fraction: start it from 0.0, "
                "or convert the value"
            )
        check_range(value, self.dtype)

    def __reduce__(self) -> Any:
        return (Variable, (self.get(),)) if self._is_python_int else super().__reduce__()

    __iadd__, __isub__, __imul__ = _in_place("add"), _in_place("subtract"), _in_place("multiply")
    __itruediv__, __ifloordiv__ = _in_place("divide"), _in_place("floor_divide")
    __imod__, __ipow__ = _in_place("remainder"), _in_place("power")
    __iand__, __ior__ = _in_place("bitwise_and"), _in_place("bitwise_or")
    __ixor__ = _in_place("bitwise_xor")
    __ilshift__, __irshift__ = _in_place("left_shift"), _in_place("right_shift")


def _real_kind(what: str, value: Any, dtype: Any) -> Kind:
    given = kind_of(value)
    kind = Kind(given.dtype if dtype is None else kinds.checked_dtype(dtype))
    if kind.is_complex or given.is_complex:
        raise Error(f"a {what} holds a real number: keep one for each part of a complex one")
    return kind


HOST_NUMBERS = (int, float, complex, *kinds.NUMPY_NUMBERS)
_NUMBERS = (Number, *HOST_NUMBERS)
_OF_NUMPY = (np.generic, np.ndarray)


def is_number(value: object) -> bool:
    if isinstance(value, _NUMBERS):
        return True
    return isinstance(value, np.ndarray) and value.ndim == 0


def kind_of(value: Any) -> Kind:
    if isinstance(value, Number):
        return value._kind
    if type(value) is int:
        return kinds.python_int(value, value)
    if isinstance(value, _OF_NUMPY) and value.ndim == 0:
        return Kind(kinds.checked_dtype(value.dtype))
    if isinstance(value, float):
        is_short = ctypes.c_float(value).value == value or value != value
        return kinds.SHORT_FLOAT if is_short else kinds.FLOAT
    if isinstance(value, bool | Unset):
        return kinds.UNSET if type(value) is Unset else kinds.PYTHON_BOOL
    if isinstance(value, int):
        return kinds.python_int(int(value), int(value))
    if isinstance(value, complex):
        return kinds.COMPLEX
    raise Error(f"a number is needed, and this is {described(value)}")


def held_kind(value: Any) -> Kind:
    """For a name that holds the value: a Python int's includes its range."""
    kind = kind_of(value)
    if kind.is_python_int and not (kind.among or kind.is_counter):
        return kinds.python_int(*bounds_of(value))
    return kind


def described(value: object) -> str:
    if value is None:
        return "None"
    name = "array" if isinstance(getattr(value, "shape", None), tuple) else type(value).__name__
    return f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"


def check_range(value: Any, dtype: DType) -> None:
    """As NumPy does, refuses a Python int that would wrap when stored."""
    if type(value) is int and dtype.kind in "iu" and not kinds.fits((value, value), dtype):
        raise Error(f"the integer {value} does not fit in {dtype}")


def bounds_of(value: Any) -> Interval:
    """Of an integer."""
    if type(value) is Val and value._bounds:
        return value._bounds
    if not isinstance(value, Number):
        return int(value), int(value)
    value = plain(value)
    known = value._bounds if isinstance(value, Val) else None
    return known or kinds.range_of(value._kind)


def operand(value: Any) -> Any:
    if isinstance(value, Number):
        return value._operand()
    if type(value) in (float, bool) or (type(value) is int and -(2**63) <= value < 2**64):
        return value
    if kind_of(value).is_complex:
        raise Error("a real number is needed, and this one is complex")
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise Error(f"the integer {value} does not fit in 64 bits")
    return value.item() if isinstance(value, _OF_NUMPY) else value


class _OfThread(threading.local):
    applied: dict[Any, int] | None = None


_thread = _OfThread()


@contextlib.contextmanager
def sharing_results() -> Iterator[None]:
    """Meanwhile, an operation that is applied twice to the same operands is traced once."""
    outer = _thread.applied
    _thread.applied = {} if outer is None else outer
    try:
        yield
    finally:
        _thread.applied = outer


def _operand_as(value: Any, code: int) -> Any:
    if type(value) is Val:
        return value._ref, CODES[value._kind.dtype]
    if type(value) is int:  # one that does not fit wraps, and its caller has checked for that
        return float(value) if code > 8 else value if -(2**63) <= value < 0 else value % 2**64
    if type(value) is Variant and value._carrier[1] == code:
        return value._carrier
    return operand(value)


def _as_ml_dtypes_takes_it(value: Any) -> Any:
    """Its arithmetic rounds a Python float to a float32 on the way to a bfloat16."""
    dtype = kind_of(value).dtype
    is_wide = dtype == np.float64 or (BFLOAT16_ROUNDS_TWICE and dtype.kind in "iu")
    return apply(Op.Cast, Kind(np.dtype("f4")), value) if is_wide else value


def apply(op: Op, kind: Kind, *values: Any, gives: Kind | None = None) -> Any:
    """Converts the values to `kind`, and records `op` on them: in this kernel, if there is one."""
    code = CODES[kind.dtype]
    if code == BFLOAT16_CODE and (BFLOAT16_ROUNDS_TWICE or op not in (Op.Cast, Op.Select)):
        values = tuple(map(_as_ml_dtypes_takes_it, values))
    operands = [_operand_as(value, code) for value in values]
    if not _core.is_tracing():
        return scalar(_core.record_apply(op, code, operands), Kind((gives or kind).dtype))
    if (applied := _thread.applied) is None:
        ref = _core.trace_apply(op, code, operands)
    elif op == Op.Cast and type(operands[0]) is tuple and operands[0][1] == code:
        ref = operands[0][0]
    elif (key := (op, code, repr(operands))) in applied:
        ref = applied[key]
    else:
        ref = applied[key] = _core.trace_apply(op, code, operands)
    if Gathered in map(type, values):
        return Gathered(ref, gives or kind, None, _origin_of(values))
    return Val(ref, gives or kind)


def convert(value: Any, kind: Kind, copy: bool = False) -> Any:
    """As a cast in C does."""
    if type(value) in (Val, Gathered, Scalar) and value._kind == kind and not copy:
        return value
    result = apply(Op.Cast, kind, value)
    if kind.is_integer and kind_of(value).is_integer:
        bounded(result, *bounds_of(value))
    return result


def bounded(value: Any, lo: int, hi: int) -> Any:
    """Notes the range of an integer just computed, unless it may have wrapped."""
    if isinstance(value, Val) and kinds.fits((lo, hi), value.dtype):
        value._bounds = lo, hi
    return value
