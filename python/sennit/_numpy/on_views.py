"""Array expressions on Views, which are recorded as loops are, and give Views and Scalars."""

import os
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._arrays import view
from .._arrays.view import View
from .._labels import thread as labels
from .._tracing.dynamic import Dynamic
from .._tracing.reads import MISSING, Reads
from .._tracing.stand_ins import Unproved
from . import operations
from .array import Array, acts_as_array
from .elementwise import assign
from .in_graph import GraphLowering


def are_views(function: Any, arguments: Sequence[Any], named: dict[str, Any]) -> bool:
    """Whether the call has arrays, and each is a View."""
    owner = function.array if type(function) is operations.Method else None
    given: list[Any] = [owner, *arguments, *named.values()]
    items = [
        item for each in given for item in (each if isinstance(each, list | tuple) else [each])
    ]
    return {type(each) for each in items if acts_as_array(each)} == {View}


def called(
    lowering: GraphLowering, function: Any, arguments: Sequence[Any], named: dict[str, Any]
) -> Any:
    """MISSING unless it is array code."""
    if operations.is_maker(function):
        raise Unproved("NumPy looks at a View")
    may_check, lowering.may_check = lowering.may_check, False  # a failure would come too late
    try:
        result = operations.called(lowering, function, arguments, named)
    finally:
        lowering.may_check = may_check
    if type(result) is Dynamic:
        return result.stored()
    if type(result) is tuple and Array in map(type, result):
        raise Unproved("NumPy looks at a View")
    if type(result) is not Array:
        return result
    if result.is_named or not result.is_fixed:
        raise Unproved("NumPy looks at a View")
    order: Any = "F" if result.ghost.flags.fnc else "C"
    made = View(lowering.label, result.shape, dtype=result.dtype, order=order)
    target, read = lowering.adopted(made), result.reader()
    lowering.take([result])
    lowering.loop(target, lambda indices: target.write(indices, read(indices)))
    return made


def _caller() -> str:
    frame: Any = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("sennit.", "numpy.")):
        frame = frame.f_back
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"


def _recorded(function: Any, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
    """NotImplemented if it is for NumPy to do, now."""
    if _core.is_tracing() or _core.is_in_callback() or not are_views(function, arguments, named):
        return NotImplemented
    lowering = GraphLowering(Reads((), [], waits=False), set(), False, lambda: None)
    body, outer, labels.label = _core.Body("an array expression"), labels.label, _caller()
    try:
        if function is assign:
            result = assign(lowering, lowering.adopted(arguments[0]), arguments[1])
        else:
            result = called(lowering, function, arguments, named)
        lowering.settle()
    except Exception:  # NumPy then does it, or raises its own error
        result = MISSING
    finally:
        labels.label = outer
        lowering.release()
    body.discard() if result is MISSING else body.end_in_line()
    return NotImplemented if result is MISSING else result


def _method(owner: View, name: str) -> Any:
    def call(*arguments: Any, **named: Any) -> Any:
        result = _recorded(operations.Method(name, owner), arguments, named)
        if result is NotImplemented:
            return getattr(np.asarray(owner), name)(*arguments, **named)
        return result

    return call if operations.is_method(name) else getattr(np.asarray(owner), name)


view.expressions.call = _recorded
view.expressions.assign = lambda *sides: _recorded(assign, sides, {})
view.expressions.attribute = _method
