"""Where the walker meets array code."""

from collections.abc import Iterator, Sequence
from typing import Any

from .._arrays.view import View
from .._numpy import on_views, operations, views
from .._numpy.array import Array, Selected, acts_as_array
from .._tracing.reads import MISSING
from .._tracing.stand_ins import Unproved
from .walk import Walk

MOST_UNPACKED = 64


def called(walk: Walk, function: Any, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
    """MISSING unless it is array code."""
    if not on_views.are_views(function, arguments, named):
        return operations.called(walk.lowering, function, arguments, named)
    result = on_views.called(walk.lowering, function, arguments, named)
    if type(result) is View and not any(result is each for each in (*arguments, *named.values())):
        walk.made[id(result)] = result
    return result


def attribute(walk: Walk, owner: Any, name: str) -> Any:
    """MISSING unless it is array code."""
    if type(owner) in (Array, Selected) or (acts_as_array(owner) and operations.is_method(name)):
        return operations.attribute(walk.lowering, owner, name)
    if type(owner) is View and not hasattr(View, name):
        raise Unproved(f"NumPy looks at a View, for its {name}")
    return MISSING


def note_slice(walk: Walk, part: Any, array: Any, key: Any) -> Any:
    lowering = walk.lowering
    lowering.note_slice(part, lambda: views.item(lowering, lowering.adopted(array), key))
    return part


def items_of(walk: Walk, array: Any) -> Iterator[Any]:
    whole = walk.lowering.in_memory(walk.lowering.adopted(array))
    if type(array) is View or whole.shape[0] > MOST_UNPACKED:
        raise Unproved("it goes through an array")
    return (views.item(walk.lowering, whole, index) for index in range(whole.shape[0]))
