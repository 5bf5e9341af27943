"""Where the walker meets NumPy's arrays."""

import contextlib
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._numpy import elementwise, functions, views
from .._numpy.array import Array
from .._numpy.elementwise import is_array
from .._tracing.reads import MISSING
from .._tracing.stand_ins import Opaque, Unproved
from .host_calls import fixed
from .walk import Walk


@contextlib.contextmanager
def _explained(name: str) -> Iterator[None]:
    """Arguments that the tables do not take, or that NumPy would refuse, leave it to NumPy."""
    try:
        yield
    except (TypeError, AttributeError):
        raise Unproved(f"NumPy works out its {name}, with those arguments") from None


def called(walk: Walk, function: Any, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
    """MISSING unless it is array code."""
    if type(function) is Opaque:
        return MISSING
    record = functions.lowered(walk.lowering, function, arguments, named)
    if record is None:
        return MISSING
    with _explained(getattr(function, "__name__", "method")):
        return record(fixed)


def attribute(walk: Walk, owner: Any, name: str) -> Any:
    """MISSING unless it is array code."""
    if type(owner) is Array or (is_array(owner) and name in functions.METHODS):
        return functions.attribute(walk.lowering, owner, name)
    return MISSING


def note_slice(walk: Walk, part: Any, array: Any, key: Any) -> Any:
    lowering = walk.lowering
    lowering.note_slice(part, lambda: views.item(lowering, lowering.adopted(array), key))
    return part


def item(walk: Walk, array: Any, key: Any) -> Any:
    return views.item(walk.lowering, walk.lowering.adopted(array), key)


def store(walk: Walk, array: Any, key: Any, value: Any) -> None:
    """`array[key] = value`."""
    lowering = walk.lowering
    target = lowering.adopted(array)
    if is_array(key) and key.dtype == np.bool_:
        return elementwise.assign_where(lowering, target, lowering.adopted(key), value)
    part, is_element = views.subscripted(lowering, target, key)
    if is_element and is_array(value):
        raise Unproved("it assigns an array to an element")
    elementwise.assign(lowering, part, value)


def update(walk: Walk, function: Any, array: Any, value: Any) -> Any:
    """`array += value`, and the like."""
    if function is operator.matmul:
        raise Unproved("NumPy works out its product")
    with _explained(function.__name__):
        return elementwise.applied(walk.lowering, function, array, value, out=array)
