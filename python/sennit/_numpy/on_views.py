"""Array expressions on Views, which are recorded as loops are, and give Views and Scalars."""

import contextlib
import os
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._arrays import view
from .._arrays.view import View
from .._labels import thread as labels
from .._structures import leaves, mapped
from .._tracing.dynamic import Dynamic
from .._tracing.reads import MISSING, Reads
from .._tracing.stand_ins import Unproved
from . import operations
from .array import Array, acts_as_array
from .elementwise import assign
from .in_graph import GraphLowering

# So does a ufunc's `at`.
WRITE_THEIR_FIRST = {
    np.copyto, np.put, np.place, np.putmask, np.fill_diagonal, np.put_along_axis,
    np.ndarray.sort, np.ndarray.partition, np.ndarray.fill, np.ndarray.put, np.ndarray.setfield,
}  # fmt: skip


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


def _in_numpy(function: Any, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
    """What it writes is not just lent: that may be on the GPU, or have a version."""
    written = [each for _, each in leaves((), named.get("out"))]
    if function in WRITE_THEIR_FIRST or getattr(function, "__name__", "") == "at":
        written += arguments[:1]
    with contextlib.ExitStack() as stack:
        views = {id(each): each for each in written if isinstance(each, View)}
        arrays = {key: stack.enter_context(each._written_on_host()) for key, each in views.items()}

        def as_array(of: Any) -> Any:
            return (
                arrays[id(of)]
                if id(of) in arrays
                else np.asarray(of)
                if isinstance(of, View)
                else of
            )

        arguments, named = mapped((arguments, named), as_array)
        result = function(*arguments, **named)
    return next((views[key] for key, array in arrays.items() if result is array), result)


def _call(function: Any, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
    result = _recorded(function, arguments, named)
    return _in_numpy(function, arguments, named) if result is NotImplemented else result


def _attribute(owner: View, name: str) -> Any:
    def call(*arguments: Any, **named: Any) -> Any:
        result = NotImplemented
        if operations.is_method(name):
            result = _recorded(operations.Method(name, owner), arguments, named)
        if result is NotImplemented:
            return _in_numpy(getattr(np.ndarray, name), (owner, *arguments), named)
        return result

    return call if callable(getattr(np.ndarray, name)) else getattr(np.asarray(owner), name)


view.expressions.call = _call
view.expressions.assign = lambda *sides: _recorded(assign, sides, {})
view.expressions.attribute = _attribute
