"""What Python's syntax does to arrays. The walker and the tracer of kernels both come here."""

import contextlib
import functools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._arrays.view import View
from .._numbers.kind import category
from .._tracing.reads import MISSING, OF_LAYOUT
from .._tracing.stand_ins import Opaque, Unproved
from .._tracing.window import Window
from . import functions, gathers, making, masks, overlaps, views
from .array import Array, Selected, acts_as_array
from .elementwise import OPERATORS, UFUNCS, applied, assign
from .functions import Row
from .lowering import Lowering


class Method:
    """Of an array, and not yet called."""

    _stands_in = True

    def __init__(self, name: str, array: Any) -> None:
        self.__name__, self.array = name, array


@contextlib.contextmanager
def _explained(name: str) -> Iterator[None]:
    """Arguments that the tables do not take, or that NumPy would refuse, leave it to NumPy."""
    try:
        yield
    except (TypeError, AttributeError):
        raise Unproved(f"only NumPy can work out its {name}, with those arguments") from None


def is_method(name: str) -> bool:
    return name in functions.METHODS or name in functions.AS_FUNCTIONS


def is_maker(function: Any) -> bool:
    return any(function is each for each in functions.MAKERS)


def attribute(lowering: Lowering, owner: Any, name: str) -> Any:
    if is_method(name):
        return Method(name, owner)
    if type(owner) is Selected:
        if name == "shape" or (name == "size" and owner.ndim == 1):
            shape = masks.length(lowering, owner), *owner.values.shape[owner.spanned :]
            return shape if name == "shape" else shape[0]
        raise Unproved(masks.UNKNOWN_LENGTH)
    array = lowering.adopted(owner)
    if name in ("shape", "ndim", "dtype"):
        return getattr(array, name)
    if name == "size":
        return math.prod(array.shape)
    if name in OF_LAYOUT and array.is_fixed:
        return getattr(array.ghost, name)
    if name == "T":
        return views.transposed(lowering, array)
    if name in ("real", "imag"):
        return views.complex_part(lowering, array, name)
    raise Unproved(f"only NumPy has the {name} of an array")


def _is_array(value: Any) -> bool:
    return acts_as_array(value) or type(value) is Selected


def _holds_array(value: Any) -> bool:
    return any(map(_is_array, value)) if isinstance(value, list | tuple) else _is_array(value)


def called(
    lowering: Lowering, function: Any, arguments: Sequence[Any], named: dict[str, Any]
) -> Any:
    """MISSING unless it is array code."""
    if type(function) is Opaque or type(function).__hash__ is None:
        return MISSING
    with _explained(getattr(function, "__name__", "call")):
        if type(function) is Method:
            name, given = function.__name__, [function.array, *arguments]
            if name in functions.METHODS:
                return _by_table(lowering, functions.METHODS[name], given, named)
            return _of_arrays(lowering, getattr(np, name), given, named)
        if function in functions.MAKERS:
            return functions.MAKERS[function](lowering, *arguments, **named)
        if function is len and [*map(type, arguments)] == [Selected]:
            return masks.length(lowering, arguments[0])
        if any(map(_holds_array, arguments)):
            return _of_arrays(lowering, function, arguments, named)
    return MISSING


def _of_arrays(
    lowering: Lowering, function: Any, arguments: Sequence[Any], named: dict[str, Any]
) -> Any:
    if function in OPERATORS:
        is_array_code = any(map(_is_array, arguments))
        return _elementwise(lowering, function, arguments) if is_array_code else MISSING
    if function is np.where and len(arguments) == 3 and not named:
        return _elementwise(lowering, function, arguments)
    if function is np.clip:
        return _clipped(lowering, *arguments, **named)
    if function in UFUNCS:
        inputs, outputs = arguments[: function.nin], arguments[function.nin :]
        return _elementwise(lowering, function, inputs, *outputs, **named)
    if function in functions.REDUCTIONS:
        reduce = functions.REDUCTIONS[function]
        if type(arguments[0]) is Selected:
            options = lowering.known([arguments[1:], named])
            return masks.reduced_over(lowering, reduce, arguments[0], *options[0], **options[1])
        if named.get("where", True) is None:
            raise Unproved("only NumPy takes None for a mask")
        if "where" in named:
            function(np.ones(1), where=np.ones(1, bool))  # an extreme would need `initial`
    if found := functions.FUNCTIONS.get(function):
        return _by_table(lowering, found, arguments, named)
    ufunc, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if type(ufunc) is np.ufunc and ufunc in UFUNCS and name == "at":
        return gathers.combine_at(lowering, ufunc, *arguments, **named)
    if type(ufunc) is np.ufunc and ufunc in UFUNCS and name in functions.OF_UFUNCS:
        return _by_table(lowering, functions.OF_UFUNCS[name], [ufunc, *arguments], named)
    if vars(np).get(name) is function:
        raise Unproved(f"only NumPy can work out its {name}")
    return MISSING


def _clipped(
    lowering: Lowering, a: Any, /, a_min: Any = None, a_max: Any = None, out: Any = None
) -> Any:
    if a_min is not None and a_max is not None:
        return _elementwise(lowering, np.clip, [a, a_min, a_max], out)
    if category(a.dtype) != "f" or a_min is a_max:
        raise Unproved("only NumPy can clip this array")
    ufunc, bound = (np.minimum, a_max) if a_min is None else (np.maximum, a_min)
    return _elementwise(lowering, ufunc, [a, bound], out)


def _elementwise(
    lowering: Lowering, function: Any, given: Sequence[Any], out: Any = None, *, where: Any = True
) -> Any:
    given = [making.array_of(lowering, of) if isinstance(of, list | tuple) else of for of in given]
    (out,) = out if type(out) is tuple else (out,)
    if Selected not in map(type, given):
        return applied(lowering, function, *given, out=out, where=where)
    if where is not True:
        raise Unproved(masks.UNKNOWN_LENGTH)
    return masks.applied_to(lowering, function, given, out)


def _by_table(
    lowering: Lowering, found: Row, arguments: Sequence[Any], named: dict[str, Any]
) -> Any:
    taken = functools.partial(_argument, lowering, found)
    return found.function(
        lowering, *map(taken, arguments), **{k: taken(v) for k, v in named.items()}
    )


def _argument(lowering: Lowering, found: Row, value: Any) -> Any:
    if type(value) is Selected:
        raise Unproved(masks.UNKNOWN_LENGTH)
    if isinstance(value, list | tuple) and found.takes_only_arrays:
        value = making.array_of(lowering, value)
    if acts_as_array(value):
        array = lowering.adopted(value)
        if found.needs_fixed_shapes and not array.is_fixed:
            raise Unproved("only NumPy can do this where a length is zero, or depends on data")
        return array
    if _holds_array(value):
        return [_argument(lowering, found, each) for each in value]
    return value if found.takes_numbers else lowering.known(value)


def is_for_arrays(owner: Any, key: Any) -> bool:
    """Whether a subscript is one that only array code takes."""
    if type(owner) in (Array, Selected) or (type(owner) is Opaque and owner._object is np.mgrid):
        return True
    if not acts_as_array(owner) or type(owner) is View:
        return False
    items = key if type(key) is tuple else (key,)
    has_new_axis = type(owner) is Window and any(each is None for each in items)
    return has_new_axis or gathers.has_arrays(key) or Selected in map(type, items)


def is_changed_in_place(owner: Any, key: Any, part: Any) -> bool:
    """Whether `owner[key] += ...` needs no store, since the part is a view."""
    return acts_as_array(owner) and acts_as_array(part) and not gathers.has_arrays(key)


def _owner(lowering: Lowering, owner: Any) -> Array:
    if type(owner) is Selected:
        raise Unproved(masks.UNKNOWN_LENGTH)
    return lowering.adopted(owner)


def item(lowering: Lowering, owner: Any, key: Any) -> Any:
    """`owner[key]`."""
    with _explained("subscript"):
        if type(owner) is Opaque:
            return making.grids(lowering, key)
        array = _owner(lowering, owner)
        if masks.is_masked(key):
            return masks.selected(lowering, array, key)
        return (gathers.gathered if gathers.has_arrays(key) else views.item)(lowering, array, key)


def store(lowering: Lowering, owner: Any, key: Any, value: Any) -> None:
    """`owner[key] = value`."""
    with _explained("assignment"):
        array = _owner(lowering, owner)
        if isinstance(value, list | tuple):
            value = making.array_of(lowering, value, array.dtype)
        if masks.is_masked(key):
            return masks.store(lowering, array, key, value)
        if gathers.has_arrays(key):
            return gathers.scatter(lowering, array, key, value)
        part, is_element = views.subscripted(lowering, array, key)
        if is_element and acts_as_array(value):
            raise Unproved("it assigns an array to an element")
        if acts_as_array(value) and overlaps.copied_as_numpy_does(
            lowering, part, lowering.adopted(value)
        ):
            return None
        return assign(lowering, part, value)


def update(lowering: Lowering, function: Any, array: Any, value: Any) -> Any:
    """`array += value`, and the like."""
    if function is operator.matmul:
        raise Unproved("only NumPy can work out this product")
    if type(array) is Array:
        lowering.in_memory(array)
    with _explained(function.__name__):
        return _elementwise(lowering, function, [array, value], array)
