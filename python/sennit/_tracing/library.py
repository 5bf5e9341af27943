"""Python's and NumPy's functions, as a kernel calls them."""

import cmath
import dataclasses
import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._arrays.foreign import is_array
from .._core import Error, Op
from .._numbers import maths
from .._numbers.arithmetic import extreme, is_known, truth
from .._numbers.complex import Complex, polar
from .._numbers.kind import FLOAT, checked_dtype, floating, merged, shared
from .._numbers.number import OPERATIONS, Gathered, Number, convert, is_number, kind_of, operand
from . import sequences
from .accumulators import ValLoc, better
from .sequences import Counted, written_out
from .window import LocalMemory, Window, greatest

Function = Callable[..., Any]


class Text(NamedTuple):
    """An f-string with numbers in it, for `print`."""

    format: str
    values: tuple[Any, ...]


def text_of(value: Any, spec: str = "") -> Text:
    if isinstance(value, Text):
        return value
    if isinstance(value, Complex):
        return Text(f"({{:{spec}}}{{:+{spec}}}j)", (value.real, value.imag))
    if isinstance(value, Number):
        return Text(f"{{:{spec}}}" if spec else "{}", (value,))
    if isinstance(value, tuple | list | Window):
        return joined([text_of("("), joined(list(map(text_of, value)), ", "), text_of(")")])
    return Text(format(value, spec).replace("{", "{{").replace("}", "}}"), ())


def joined(texts: Sequence[Text], between: str = "") -> Text:
    values = tuple(value for text in texts for value in text.values)
    return Text(text_of(between).format.join(text.format for text in texts), values)


def _print(*values: Any, sep: str = " ", end: str = "\n", flush: bool = False) -> None:
    line = joined([joined(list(map(text_of, values)), sep), text_of(end)])
    _core.trace_print(line.format, [operand(value) for value in line.values])


def _len(value: Any) -> Any:
    if isinstance(value, Counted):
        return value.length
    return value.shape[0] if isinstance(value, Window) else len(value)


def picked(op: Op, a: Any, b: Any) -> Any:
    """Python's `min` or `max`."""
    if isinstance(a, ValLoc) or isinstance(b, ValLoc):
        return better(a, b, lower=op == Op.Min)
    if not is_traced((a, b)):
        return min(a, b) if op == Op.Min else max(a, b)
    is_gathering = isinstance(a, Gathered) or isinstance(b, Gathered)
    kind = (shared if is_gathering else merged)(kind_of(a), kind_of(b))
    return extreme(op, a, b, kind)


def _extreme(op: Op) -> Function:
    def function(*values: Any, **named: Any) -> Any:
        if named:
            raise Error(f"in a kernel, {op.name.lower()} takes no {', or '.join(named)}")
        items = written_out(values[0]) if len(values) == 1 else values
        if not items:
            raise Error("an empty sequence has no least or greatest item")
        return functools.reduce(functools.partial(picked, op), items)

    return function


def _fold(step: Callable[[Any, Any], Any], first: Any) -> Function:
    return lambda items, start=first: functools.reduce(step, written_out(items), start)


def _local(shape: Any, dtype: Any, zeroed: bool) -> Window:
    extents = shape if isinstance(shape, tuple | list) else (shape,)
    if not all(map(is_known, extents)):
        raise Error("an array made in a kernel has a fixed shape, and this one depends on the data")
    return Window(LocalMemory([operator.index(n) for n in extents], checked_dtype(dtype), zeroed))


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Window:
    made = _local(shape, kind_of(fill_value).dtype if dtype is None else dtype, zeroed=False)
    made.fill(fill_value)
    return made


def _array(items: Any, dtype: Any = None) -> Window:
    def nested(value: Any) -> Any:
        return value if is_number(value) else tuple(map(nested, written_out(value)))

    shape, level = [], [content := nested(items)]
    while level and isinstance(level[0], tuple):
        shape.append(len(level[0]))
        if not all(isinstance(row, tuple) and len(row) == shape[-1] for row in level):
            raise Error("the rows of an array have one length")
        level = [item for row in level for item in row]
    made = _local(
        shape, sequences.common_kind(level or [0], shared).dtype if dtype is None else dtype, False
    )
    made.fill(content)
    return made


def _isinstance(value: Any, types: Any) -> bool:
    if isinstance(value, Number):
        zero = value.dtype.type(0)
        value = zero.item() if value._kind.weak else zero
    elif isinstance(value, Window):
        value = np.empty(0)
    return isinstance(value, types)


def _product(*each: Any, repeat: int = 1) -> tuple[Any, ...]:
    rows = itertools.product(*map(written_out, each), repeat=repeat)
    return written_out(list(itertools.islice(rows, sequences.MOST_ITEMS + 1)))


# These stand in whatever the arguments are.
ALWAYS: dict[Any, Function] = {
    print: _print,
    len: _len,
    range: sequences.traced_range,
    enumerate: sequences.traced_enumerate,
    reversed: sequences.traced_reversed,
    zip: sequences.traced_zip,
    itertools.product: _product,
    tuple: lambda items=(): written_out(items),
    list: lambda items=(): list(written_out(items)),
    isinstance: _isinstance,
    min: _extreme(Op.Min),
    max: _extreme(Op.Max),
    sum: _fold(operator.add, 0),
    math.prod: _fold(operator.mul, 1),
    any: _fold(lambda a, b: a | truth(b), False),
    all: _fold(lambda a, b: a & truth(b), True),
    np.zeros: lambda shape, dtype=float: _local(shape, dtype, zeroed=True),
    np.empty: lambda shape, dtype=float: _local(shape, dtype, zeroed=False),
    np.ones: lambda shape, dtype=float: _full(shape, 1, dtype),
    np.full: _full,
    np.array: _array,
}


def _float(value: Any) -> Any:
    return convert(value, FLOAT, copy=True)


def _round(value: Any, ndigits: Any = None) -> Any:
    rounded = OPERATIONS["round"](value, ndigits or 0)
    return maths.to_int(rounded) if ndigits is None else rounded


def _log(value: Any, base: Any = None) -> Any:
    if base is None:
        return OPERATIONS["log"](value)
    return _log(value) / _log(base)


def _hypot(*values: Any) -> Any:
    return functools.reduce(OPERATIONS["hypot"], values if len(values) > 1 else (*values, 0))


def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    gap = abs(a - b)
    near = gap <= greatest(rel_tol * greatest(abs(a), abs(b)), abs_tol)
    return (a == b) | (near & (gap < math.inf))


def _complex(real: Any = 0, imag: Any = 0) -> Any:
    if kind_of(real).is_complex or kind_of(imag).is_complex:
        return real + 1j * imag
    return Complex(real, imag)


def _as_int(name: str) -> Function:
    return lambda value: maths.to_int(OPERATIONS[name](value))


def _as_complex(name: str) -> Function:
    def function(value: Any) -> Any:
        kind = kind_of(value)
        whole = value if kind.is_complex else Complex(value, 0, floating(kind).whole)
        return OPERATIONS[name](whole)

    return function


NUMPY_NAMES = {
    "asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2",
    "asinh": "arcsinh", "acosh": "arccosh", "atanh": "arctanh",
    "pow": "float_power", "fmod": "float_fmod", "remainder": "ieee_remainder",
}  # fmt: skip

# These stand in when an argument is traced.
IF_TRACED: dict[Any, Function] = {
    **{
        function: OPERATIONS[NUMPY_NAMES.get(name, name)]
        for name, function in vars(math).items()
        if NUMPY_NAMES.get(name, name) in OPERATIONS
    },
    **{getattr(math, name): _as_int(name) for name in ("floor", "ceil", "trunc")},
    **{getattr(cmath, name): _as_complex(name) for name in ("exp", "log", "sqrt", "sin", "cos")},
    **{getattr(np, name): OPERATIONS[name] for name in ("where", "clip", "round", "angle")},
    **{function: function for function in (abs, divmod, pow, np.real, np.imag, slice)},
    math.log: _log,
    math.hypot: _hypot,
    math.isclose: _isclose,
    math.dist: lambda p, q: _hypot(*(a - b for a, b in zip(p, q, strict=True))),
    cmath.phase: OPERATIONS["angle"],
    cmath.rect: polar,
    bool: truth,
    int: maths.to_int,
    float: _float,
    complex: _complex,
    round: _round,
}

PURE_MODULES = ("math", "cmath", "_operator")
PURE = {np.finfo, np.iinfo, np.dtype, sorted, str, repr, ord, chr, getattr, hasattr, callable}
IMMUTABLE = (int, float, complex, str, tuple, range, frozenset, np.generic, np.dtype)
READING_METHODS = {"get", "keys", "values", "items", "index", "count"}


def is_traced(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return any(map(is_traced, value))
    return isinstance(value, Number | Window | Counted)


def _is_pure(function: Any) -> bool:
    """Whether calling it once, while tracing, is as good as calling it in each iteration."""
    if function in PURE or function in IF_TRACED or isinstance(function, np.ufunc):
        return True
    owner = getattr(function, "__self__", None)
    if isinstance(owner, dict | list):
        return function.__name__ in READING_METHODS
    return isinstance(owner, IMMUTABLE) or getattr(function, "__module__", "") in PURE_MODULES


def _is_record(function: Any) -> bool:
    return isinstance(function, type) and (
        issubclass(function, tuple) or dataclasses.is_dataclass(function)
    )


def has_stand_in(function: Any) -> bool:
    return function.__hash__ is not None and (function in ALWAYS or function in IF_TRACED)


def call(function: Any, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
    """Calls what is not a Python function of the user's."""
    name = getattr(function, "__name__", type(function).__name__)
    if function in ALWAYS:
        return ALWAYS[function](*arguments, **named)
    if _is_record(function):
        return function(*arguments, **named)
    values = [*arguments, *named.values()]
    if function not in (math.dist, getattr, hasattr) and any(map(is_whole_array, values)):
        raise Error(f"a kernel works on elements, and cannot give a whole array to {name}")
    if isinstance(function, type) and issubclass(function, np.number | np.bool_):
        traced = len(arguments) == 1 and isinstance(arguments[0], Number)
        return arguments[0].astype(function) if traced else function(*arguments)
    if function is math.dist:
        return IF_TRACED[function](*map(written_out, arguments))
    if not any(map(is_traced, values)):
        if _is_pure(function):
            return function(*arguments, **named)
    elif function in IF_TRACED:
        return IF_TRACED[function](*arguments, **named)
    elif isinstance(function, np.ufunc) and name in OPERATIONS and not named:
        return OPERATIONS[name](*arguments)
    elif getattr(function, "__module__", "") == "_operator" or function in (getattr, hasattr):
        return function(*arguments)
    raise Error(f"{name} cannot be called in a kernel")


def is_whole_array(value: Any) -> bool:
    return isinstance(value, Window) or (not is_number(value) and is_array(value))
