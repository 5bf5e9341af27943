"""Python's and NumPy's functions, as a kernel calls them."""

import dataclasses
import functools
import inspect
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from .. import _core
from .._arrays.foreign import is_array
from .._core import Error, Op
from .._numbers import python_functions
from .._numbers.arithmetic import is_known, truth
from .._numbers.checks import escaped, require
from .._numbers.complex import Complex
from .._numbers.kind import NUMPY_NUMBERS, DType, checked_dtype
from .._numbers.mixed import for_each_type
from .._numbers.number import (
    NUMPY_FUNCTIONS,
    Mixed,
    Number,
    Val,
    described,
    is_number,
    kind_of,
    operand,
    plain,
)
from .._numbers.numpy_functions import cast
from .._numpy.array import Array, Selected
from . import sequences
from .reads import MISSING, attribute_of, check_has_no_own, has_own_operators, symbols_for, thread
from .sequences import Counted, Generated, ListArray, written_out
from .stand_ins import Opaque, Unproved
from .tuple_order import ValLoc, better, is_better
from .window import LocalMemory, Window

Function = Callable[..., Any]


ONLY_PRINTED = "a string with numbers in it can only be printed"


@dataclasses.dataclass(eq=False)
class Text:
    """An f-string with numbers in it, for `print`, `assert` or `raise`."""

    format: str
    values: tuple[Any, ...]

    def __eq__(self, other: object) -> NoReturn:
        raise Error(ONLY_PRINTED)

    def __hash__(self) -> NoReturn:
        raise Error(ONLY_PRINTED)


def text_of(value: Any, spec: str = "") -> Text:
    if isinstance(value := plain(value), Text):
        return value
    if isinstance(value, Complex):
        return Text(f"({{:{spec}}}{{:+{spec}}}j)", (value.real, value.imag))
    if isinstance(value, Number):
        return Text(f"{{:{spec}}}" if spec else "{}", (value,))
    if isinstance(value, tuple | list | Window | Array):
        items = written_out(value)
        return joined([text_of("("), joined(list(map(text_of, items)), ", "), text_of(")")])
    if is_traced(value):
        raise Error(f"{described(value)} that depends on the data cannot be written out")
    return Text(escaped(format(value, spec)), ())


def joined(texts: Sequence[Text], between: str = "") -> Text:
    values = tuple(value for text in texts for value in text.values)
    return Text(text_of(between).format.join(text.format for text in texts), values)


def _print(*values: Any, sep: str = " ", end: str = "\n", flush: bool = False) -> None:
    line = joined([joined(list(map(text_of, values)), sep), text_of(end)])
    _core.trace_print(line.format, [operand(value) for value in line.values])


def _len(value: Any) -> Any:
    if isinstance(value, Counted):
        return value.length
    check_has_no_own(value, "__len__")
    return value.shape[0] if isinstance(value, Window | Array) else len(value)


def picked(op: Op, a: Any, b: Any) -> Any:
    """Python's `min` or `max`."""
    if not is_traced((a, b)):
        for each in (a, b):
            check_has_no_own(each, "__lt__", "__gt__")
        return min(a, b) if op == Op.Min else max(a, b)
    for each in (a, b):
        if isinstance(each, ValLoc) and each.seeks_least == (op == Op.Min):
            return better(a, b, type(each))
    if isinstance(a, tuple):
        takes_b = is_better(op == Op.Min, b, a)
        return (b if takes_b else a) if is_known(takes_b) else sequences.selected(takes_b, b, a)
    return python_functions.picked(op, a, b)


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


def _dtype_for(items: Sequence[Any]) -> DType:
    """The type that NumPy gives an array of these numbers."""
    mixed = [item for item in items if type(item) is Mixed]
    fixed = {kind_of(item).dtype for item in items if type(item) is not Mixed}
    dtype = np.result_type(*fixed, *{kind.dtype for item in mixed for kind in item._kind.among})
    is_sure = bool(fixed) and np.result_type(*fixed) == dtype
    for item in () if is_sure else mixed:
        is_sure |= for_each_type(lambda of: np.result_type(*fixed, of.dtype) == dtype, item)
    require(is_sure, "the type of this array depends on the data: give it a dtype")
    return dtype


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Window:
    made = _local(shape, _dtype_for([fill_value]) if dtype is None else dtype, zeroed=False)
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
    made = _local(shape, _dtype_for(level or [0]) if dtype is None else dtype, zeroed=False)
    made.fill(content)
    return made


def _isinstance(value: Any, types: Any) -> Any:
    if type(value) is Mixed:
        return for_each_type(lambda each: _isinstance(each, types), value)
    return isinstance(example_of(value), types)


def example_of(value: Any) -> Any:
    """An object of the class that a stand-in stands for."""
    if isinstance(value, Number):
        zero = value.dtype.type(0)
        return zero.item() if value._kind.weak else zero
    if isinstance(value, ListArray):
        return []
    if isinstance(value, Window | Array | Selected):
        return np.empty(0)
    return "" if isinstance(value, Text) else value


def _attribute_of_number(function: Any, number: Any, name: str, *default: Any) -> Any:
    """`getattr` or `hasattr`."""
    if type(number) is Mixed:
        return for_each_type(lambda of: _attribute_of_number(function, of, name, *default), number)
    if function is hasattr or name == "imag" or not hasattr(example_of(number), name):
        return function(example_of(number), name, *default)
    return getattr(number, name)


def _product(*each: Any, repeat: int = 1) -> tuple[Any, ...]:
    rows = itertools.product(*map(written_out, each), repeat=repeat)
    return Generated(written_out(list(itertools.islice(rows, sequences.MOST_ITEMS + 1))))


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
    np.empty: lambda shape, dtype=float: _local(shape, dtype, zeroed=True),
    np.ones: lambda shape, dtype=float: _full(shape, 1, dtype),
    np.full: _full,
    np.array: _array,
}


# These stand in when an argument is traced.
IF_TRACED: dict[Any, Function] = (
    python_functions.PYTHON_FUNCTIONS | NUMPY_FUNCTIONS | {slice: slice}
)

PURE_MODULES = ("math", "cmath", "_operator")
PURE = {np.finfo, np.iinfo, np.dtype, sorted, str, repr, ord, chr, getattr, hasattr, callable}
IMMUTABLE = (int, float, complex, str, tuple, range, frozenset, np.generic, np.dtype)
CHANGING_OPERATORS = {operator.setitem, operator.delitem, operator.call} | {
    getattr(operator, name)
    for name in operator.__all__
    if name[0] == "i" and hasattr(operator, f"__{name[1:]}__")
}
READING_METHODS = {"get", "keys", "values", "items", "index", "count"}


def is_traced(value: Any, within: tuple[int, ...] = ()) -> bool:
    """`within` has the ids of the records that lead to it, as one may refer back to another."""
    if isinstance(value, tuple | list):
        return any(is_traced(item, within) for item in value)
    if dataclasses.is_dataclass(type(value)) and type(value) is not Text:
        fields = [getattr(value, of.name, None) for of in dataclasses.fields(value)]
        return id(value) not in within and is_traced(fields, (*within, id(value)))
    return isinstance(value, Number | Window | Counted | Array | Selected | Text)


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


def runs_users_code(record: Any) -> bool:
    """When it is called."""
    if issubclass(record, tuple):
        return any(
            "__new__" in vars(base) and "_fields" not in vars(base) for base in record.__mro__[:-2]
        )
    is_generated = inspect.getattr_static(record, "__init__").__code__.co_filename.startswith("<")
    has_factory = any(
        each.default_factory is not dataclasses.MISSING for each in dataclasses.fields(record)
    )
    return has_factory or hasattr(record, "__post_init__") or not is_generated


def has_stand_in(function: Any) -> bool:
    return function.__hash__ is not None and (function in ALWAYS or function in IF_TRACED)


def call(function: Any, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
    """Calls what is not a Python function of the user's."""
    name = getattr(function, "__name__", type(function).__name__)
    is_of_numbers = (function in IF_TRACED and function is not slice) or function in (min, max)
    if thread.reads and is_of_numbers and not named and (symbols := symbols_for(arguments)):
        return thread.reads.computed(function, symbols)
    if function is callable and type(arguments[0]) is Opaque:
        return callable(arguments[0]._object)
    if function is callable and hasattr(type(arguments[0]), "_stands_in"):
        return not is_whole_array(arguments[0])  # the others are functions and methods
    if function in (getattr, hasattr) and isinstance(arguments[0], Val | Mixed | Complex):
        return _attribute_of_number(function, *arguments)
    if function in CHANGING_OPERATORS and not isinstance(arguments[0], (Number, *IMMUTABLE)):
        raise Error(f"a kernel cannot change {described(arguments[0])} with operator.{name}")
    if function in ALWAYS:
        return ALWAYS[function](*arguments, **named)
    if function is getattr and thread.reads:
        return attribute_of(*arguments)
    if function is hasattr and thread.reads:
        return attribute_of(*arguments, MISSING) is not MISSING
    if _is_record(function):
        if thread.reads and runs_users_code(function):
            raise Unproved(f"it makes a {name}, which runs Python of its own")
        return function(*arguments, **named)
    values = [*arguments, *named.values()]
    if function not in (math.dist, getattr, hasattr) and any(map(is_whole_array, values)):
        raise Error(f"a kernel cannot give a whole array to {name}")
    if isinstance(function, type) and issubclass(function, NUMPY_NUMBERS):
        if len(arguments) == 1 and isinstance(arguments[0], Number):
            return for_each_type(cast, arguments[0], checked_dtype(function))
        return function(*arguments)
    if function is math.dist:
        return IF_TRACED[function](*map(written_out, arguments))
    if not any(map(is_traced, values)):
        if thread.reads and any(has_own_operators(type(each)) for each in values):
            raise Unproved(f"its {name} may run Python of its own")
        if _is_pure(function):
            return function(*arguments, **named)
    elif function in IF_TRACED and not (named and isinstance(function, np.ufunc)):
        return IF_TRACED[function](*arguments, **named)
    elif getattr(function, "__module__", "") == "_operator" or function in (getattr, hasattr):
        return function(*arguments)
    raise Error(f"{name} cannot be called in a kernel")


def is_whole_array(value: Any) -> bool:
    return isinstance(value, Window | Array | Selected) or (
        not is_number(value) and is_array(value)
    )
