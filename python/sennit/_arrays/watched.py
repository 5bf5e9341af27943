"""The class of a NumPy array while it is locked. It tells what is read, and locks its slices."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._structures import mapped
from . import locks
from .foreign import Array

Watched = _core.watched_type()

NEED_NO_CONTENTS = {
    "shape", "size", "ndim", "result_type", "iscomplexobj", "isrealobj", "may_share_memory",
    "shares_memory", "empty_like", "zeros_like", "ones_like", "full_like",
}  # fmt: skip
GIVE_READ_ONLY_VIEWS = {"broadcast_to", "diag", "diagonal", "sliding_window_view"}
METHODS = (
    "__array__ __bool__ __complex__ __contains__ __copy__ __deepcopy__ __float__ __format__ "
    "__index__ __int__ __reduce__ __reduce_ex__ __repr__ __str__"
)
PROPERTIES = "T mT real imag flat"


def _unwatched(value: Any, found: list[Array]) -> Any:
    def plain(leaf: Any) -> Any:
        if type(leaf) is not Watched:
            return leaf
        found.append(leaf)
        return locks.plain(leaf)

    return mapped(value, plain)


def _is_view_of(result: Any, array: Array) -> bool:
    if not isinstance(result, np.ndarray) or result.base is None:
        return False
    return not result.size or np.may_share_memory(locks.plain(result), locks.plain(array))


def _watching(name: str, function: Callable[..., Any], *args: Any, **named: Any) -> Any:
    arrays: list[Array] = []
    result = function(*_unwatched(args, arrays), **_unwatched(named, arrays))
    parts = result if type(result) in (tuple, list) and len(result) < 64 else [result]
    for array in arrays if name not in NEED_NO_CONTENTS else ():
        views = [part for part in parts if _is_view_of(part, array)]
        for view in views:
            is_writable = name not in GIVE_READ_ONLY_VIEWS and not locks.is_broadcast(view)
            locks.lock_if_recording(view, is_writable and locks.is_writable(array))
        if not views:
            locks.note_read(array)
    return result


def _get_item(self: Array, key: Any) -> Any:
    items = key if type(key) is tuple else (key,)
    if len(items) == self.ndim and all(type(item) is int for item in items):
        locks.note_read(element := locks.plain(self)[(*items, ...)])
        return element[()]
    return _watching("", np.ndarray.__getitem__, self, key)


def _on_ufunc(self: Array, ufunc: np.ufunc, method: str, *inputs: Any, **named: Any) -> Any:
    if method == "at" and type(inputs[0]) is Watched:  # which does not mind the lock
        raise ValueError("the array is read-only")
    return _watching("", getattr(ufunc, method), *inputs, **named)


def _on_function(self: Array, function: Any, types: Any, args: Any, named: Any) -> Any:
    def implementation(*args: Any, **named: Any) -> Any:
        return locks.plain(self).__array_function__(function, (np.ndarray,), args, named)

    return _watching(function.__name__, implementation, *args, **named)


def _method(name: str) -> Callable[..., Any]:
    return lambda *args, **named: _watching(name, getattr(np.ndarray, name), *args, **named)


def _property(name: str) -> property:
    return property(lambda self: _watching(name, getattr(np.ndarray, name).__get__, self))


Watched.__getitem__ = _get_item
Watched.__iter__ = lambda self: (self[k] for k in range(len(self)))
Watched.__array_ufunc__, Watched.__array_function__ = _on_ufunc, _on_function
for _name in PROPERTIES.split():
    setattr(Watched, _name, _property(_name))
for _name in METHODS.split() + [name for name in dir(np.ndarray) if not name.startswith("_")]:
    if callable(getattr(np.ndarray, _name, None)):
        setattr(Watched, _name, _method(_name))
