"""The calls that code between loops may make as it is recorded, other than to Python functions."""

import abc
import enum
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._arrays.foreign import is_array, shape_of
from .._arrays.view import View
from .._numbers.kind import LIMITS, NUMPY_NUMBERS, DType, fits
from .._numbers.number import HOST_NUMBERS, NUMPY_FUNCTIONS, Number, Stored
from .._numpy.array import Array, Selected
from .._numpy.operations import Method
from .._structures import leaves, rebuilt
from .._tracing.dynamic import LIMIT, Dynamic
from .._tracing.frame import Closure
from .._tracing.library import runs_users_code
from .._tracing.reads import (
    BY_IDENTITY,
    BY_VALUE,
    Reads,
    has_own_operators,
    is_compiled_ufunc,
    is_named_tuple,
    package_of,
)
from .._tracing.stand_ins import Opaque, Part, Symbol, Unproved
from .branches import are_of_one_type, chosen
from .walk import Walk

LOOPS = {"parallel_for", "parallel_reduce", "parallel_scan"}
TRANSFERS = {
    "all_reduce", "broadcast", "all_gather", "reduce_scatter", "all_to_all", "barrier", "send",
    "recv", "send_first", "recv_up_to", "exchange_halo",
}  # fmt: skip
# Sennit's functions, methods and classes that only record, or have no effect at all.
RECORDED = LOOPS | TRANSFERS | {
    "fill", "deep_copy", "rotate", "sort_by_key", "View", "Variable", "Scalar", "Range", "wrap",
    "view", "set", "astype", "conjugate", "kernel", "repeat", "repeat_while", "run_if",
    "run_switch", "neighbour", "reads", "writes", "pointer",
    "Sum", "Prod", "Min", "Max", "MinLoc", "MaxLoc", "BitAnd", "BitOr", "BitXor", "LogicalAnd",
    "LogicalOr",
}  # fmt: skip
# These look at nothing inside the items that they are given.
ARRANGING = {tuple, list, dict, zip, enumerate, reversed}
OF_VALUES = {
    abs, min, max, sum, round, pow, divmod, int, float, complex, bool, all, any, sorted, str, repr,
    format, ord, chr, np.dtype, np.finfo, np.iinfo, np.result_type, np.prod,
}  # fmt: skip
LOOKING = {float, int, bool, math.isnan, math.isinf, math.isfinite}
# On Scalars, these give the same whether or not an int is known.
OF_PLAIN_INTS = {
    getattr(operator, name)
    for name in (
        "add",
        "sub",
        "mul",
        "truediv",
        "iadd",
        "isub",
        "imul",
        "itruediv",
        "lt",
        "le",
        "eq",
        "ne",
        "gt",
        "ge",
    )
}
CHANGING_METHODS = {"append", "extend", "pop", "insert", "reverse", "update", "setdefault"}


def is_value(value: Any, also: type | tuple[type, ...] = ()) -> bool:
    """Whether a pure function of it gives the same every time. It may hold instances of `also`."""
    kind = type(value)
    if kind in (tuple, list) or (is_named_tuple(kind) and not has_own_operators(kind)):
        return all(is_value(item, also) for item in value)
    if kind is dict:
        return is_value([*value, *value.values()], also)
    return kind in (*BY_VALUE, slice, bytes, frozenset) or issubclass(
        kind, (*HOST_NUMBERS, *BY_IDENTITY, also)
    )


def is_memory(value: Any) -> bool:
    return type(value) is not Opaque and (isinstance(value, View) or is_array(value))


def fixed(value: Any) -> Any:
    """With a number for each Symbol. A container that holds none stays the same object."""
    if isinstance(value, Symbol):
        return value.fixed()
    if type(value) is Part:
        raise Unproved("only a kernel can use a part of an array that changes from pass to pass")
    if type(value) is slice:
        return slice(*map(fixed, (value.start, value.stop, value.step)))
    if type(value) not in (tuple, list, dict) and not is_named_tuple(type(value)):
        return value
    old = [*value.values()] if type(value) is dict else value
    new = [*map(fixed, old)]
    if all(map(operator.is_, new, old)):
        return value
    if any(
        type(each) in (list, dict) and each is not was for each, was in zip(new, old, strict=True)
    ):
        raise Unproved("a list inside another holds a number that varies")
    return dict(zip(value, new, strict=True)) if type(value) is dict else rebuilt(value, new)


def recordable(value: Any, beside: Sequence[DType] | None = None) -> Any:
    """As an operand of Scalars of those types, which would refuse an int that does not fit."""
    if not isinstance(value, Symbol):
        return fixed(value)
    if type(value.value) is not int:
        is_alike = type(value) is Dynamic or isinstance(value.value, float | np.floating)
        return value.stored() if is_alike else value.fixed()
    if beside is None or not all(fits(value.bounds(), of) for of in beside if of in LIMITS):
        return value.fixed()
    return value.stored()


def looked_at(walk: Walk, number: Stored) -> Dynamic:
    """What its `get()` gives."""
    walk.note_look()
    bounds = LIMITS.get(number.dtype)
    if bounds and max(map(abs, bounds)) > LIMIT:
        raise Unproved("it looks at a result")
    return Dynamic(walk.reads, number.dtype.type(1).item(), number, bounds)


def _of_scalars(walk: Walk, function: Any, operands: Sequence[Any]) -> Any:
    first = operands[0]
    if function in LOOKING and len(operands) == 1 and isinstance(first, Stored):
        is_int = first._kind.is_integer and function is not int
        return walk.reads.computed(
            function, [looked_at(walk, first.astype(float) if is_int else first)]
        )
    if function in (min, max) and len(operands) == 2 and are_of_one_type(*operands):
        walk.note_look()
        is_better = operator.lt if function is min else operator.gt
        return chosen(walk, is_better(operands[1], first), operands[1], first)
    is_plain = function in OF_PLAIN_INTS
    beside = [each.dtype for each in operands if isinstance(each, Number)] if is_plain else None
    return function(*(recordable(each, beside) for each in operands))


def computed(walk: Walk, function: Any, operands: Sequence[Any]) -> Any:
    """A pure function of numbers, of Scalars, or of other values."""
    reads = walk.reads
    if not is_value(list(operands), (Symbol, Number)):
        raise Unproved(f"Python works out its {getattr(function, '__name__', 'call').strip('_')}")
    if not is_value(list(operands), Symbol):
        return _of_scalars(walk, function, operands)
    if symbols := reads.symbols_for(operands):
        return reads.computed(function, symbols)
    with np.errstate(all="raise"):  # since a replay would not warn again
        return function(*fixed(list(operands)))


def is_recorded(function: Any) -> bool:
    name = getattr(function, "__name__", "")
    is_of_cuda = name == "launch" and function.__module__ == "sennit.cuda"
    return package_of(function) == "sennit" and (name in RECORDED or is_of_cuda)


def is_of_numbers(function: Any) -> bool:
    return (
        function in OF_VALUES
        or function in NUMPY_FUNCTIONS
        or is_compiled_ufunc(function)
        or (isinstance(function, type) and issubclass(function, NUMPY_NUMBERS))
        or getattr(function, "__module__", "") in ("math", "cmath")
    )


def changes_container(function: Any) -> bool:
    return (
        type(getattr(function, "__self__", None)) in (list, dict)
        and function.__name__ in CHANGING_METHODS
    )


def call(walk: Walk, function: Any, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
    """Of a function that is neither the user's nor Sennit's."""
    name, reads = getattr(function, "__name__", type(function).__name__), walk.reads
    owner = getattr(function, "__self__", None)
    if function in (isinstance, type, callable):
        return function(_object_for(*arguments), *arguments[1:])
    if function is len and type(arguments[0]) is Array:
        return len(range(arguments[0].shape[0]), *arguments[1:])
    if function is len:
        is_foreign = is_memory(arguments[0]) and not isinstance(arguments[0], View)
        return len(range(shape_of(arguments[0])[0]) if is_foreign else arguments[0])
    if function in (range, slice):
        return function(*fixed(arguments))
    if isinstance(function, type) and is_named_tuple(function) and not runs_users_code(function):
        return function(*arguments, **named)
    is_own = changes_container(function) and reads.register_of(owner) is None
    if function in ARRANGING or is_own:
        if is_own:
            walk.note_change()
        has_array = any(is_memory(each) or type(each) is Array for each in arguments)
        if name not in ("append", "insert") and has_array:
            raise Unproved("it goes through an array")
        return function(*arguments, **named)
    if type(owner) is dict and name in ("get", "keys", "values", "items"):
        for key in arguments[:1]:
            reads.guard_identity(key)
        return function(*arguments)
    are_known = is_value([*arguments, named], Symbol)
    if is_of_numbers(function) and not named and (are_known or function not in (str, repr, format)):
        return computed(walk, function, arguments)
    # `format` can read the attributes of a class.
    is_of_value = type(owner) in (str, int, float, tuple, range) and not name.startswith("format")
    if are_known and (is_of_numbers(function) or (is_of_value and is_value(owner, Symbol))):
        return function(*fixed(arguments), **fixed(named))
    if package_of(function) == "numpy" and "random" not in str(function.__module__):
        raise Unproved(f"only NumPy can work out its {name}")
    raise Unproved(f"it calls {name}, which may have an effect or give something else each time")


def _object_for(value: Any, classes: Any = ()) -> Any:
    """One of the class that `value` stands for."""
    kinds = [type(each) for _, each in leaves((), getattr(classes, "__args__", classes))]
    if type(value) in (Closure, Part, Method, Selected) or not set(kinds) <= {
        type,
        abc.ABCMeta,
        enum.EnumType,
    }:
        raise Unproved("it asks what kind of thing an object is")
    if isinstance(value, Symbol):
        return value.value
    if type(value) is Array:
        return value.ghost
    return value._object if type(value) is Opaque else value


def sliced(reads: Reads, array: Any, key: Any) -> Any:
    """A part of a NumPy array, which each replay takes again."""
    key = fixed(key)
    items = key if type(key) is tuple else (key,)
    is_basic = all(each is None or each is ... or type(each) in (int, slice, str) for each in items)
    part = array[key] if type(array) is np.ndarray and is_basic else None
    if type(part) is not np.ndarray or not part.ndim:
        raise Unproved("Python reads an array")
    found = reads.called(operator.getitem, [array, key], part)
    reads.names[id(found)] = reads.names[id(array)]
    return found
