"""Elements and rows of arrays, as loops and branches that are in the graph use them."""

import functools
from typing import Any

import numpy as np

from .._arrays.view import View, expanded
from .._loops import parallel_for
from .._moves import copy_element
from .._numbers.kind import CODES, LIMITS, fits
from .._numbers.number import Scalar, Variable, kind_of
from .._numpy.in_graph import within
from .._numpy.views import has_ellipsis
from .._tracing import dynamic
from .._tracing.dynamic import Dynamic, bounds_of, operand_of, value_of
from .._tracing.stand_ins import Part, Symbol, Unproved
from .._tracing.window import window_of
from .branches import holds
from .host_calls import fixed
from .walk import Walk


def is_plain_array(value: Any) -> bool:
    return type(value) in (np.ndarray, View, Part)


def names_element(array: Any, key: Any) -> bool:
    items = key if type(key) is tuple else (key,)
    return all(isinstance(each, int | Symbol) for each in items) and len(items) == array.ndim


def takes(walk: Walk, array: Any, key: Any, value: Any) -> bool:
    """Whether an assignment is to one element, and needs none of array code's checks."""
    is_plain = not walk.records_elements or _is_stored_exactly(value, array.dtype)
    return (
        names_element(array, key) and not needs_check(array, key) and (is_plain or walk.uses_sennit)
    )


def needs_check(array: Any, key: Any) -> bool:
    """Whether a result gives an index of an ndarray, that may be out of bounds."""
    if type(array) is not np.ndarray or not holds(key, Dynamic):
        return False
    items = [each for each in expanded(key, array.ndim) if each is not None]
    return len(items) < len(expanded(key, array.ndim)) or any(
        type(item) is Dynamic
        and not (type(item.value) is int and (item.row or _is_inside(item, n)))
        for item, n in zip(items, array.shape, strict=True)
    )


def _is_inside(index: Any, extent: int) -> bool:
    least, most = bounds_of(index)
    return -extent <= least and most < extent


def _indices(walk: Walk, array: Any, key: Any) -> tuple[Any, ...]:
    """One for each dimension. Each is sure to be in bounds, since Python would raise otherwise."""
    found = []
    for item, extent in zip(expanded(key, array.ndim), array.shape, strict=True):
        if type(item) is slice:
            found.append(fixed(item))
            continue
        if type(value_of(item)) is not int:
            raise Unproved("it subscripts an array with what is not a Python int")
        is_inside = _is_inside(item := item if type(item) is Dynamic else fixed(item), extent)
        found.append(item if is_inside else walk.reads.computed(within, [item, extent]))
    return tuple(found)


def item_of(walk: Walk, array: Any, key: Any) -> Any:
    indices = _indices(walk, array, key)
    if slice in map(type, indices):
        shape = [
            len(range(n)[of])
            for of, n in zip(indices, array.shape, strict=True)
            if type(of) is slice
        ]
        return Part(functools.partial(_traced, array, indices), tuple(shape), array.dtype)
    walk.note_look()
    if array.dtype not in CODES or has_ellipsis(key):
        raise Unproved("Python reads an array")
    walk.calls += 1
    number = dynamic.loaded(functools.partial(_traced, array, indices), array.dtype)
    return Dynamic(walk.reads, array.dtype.type(1), number, None)


def _window(array: Any) -> Any:
    return array.traced() if type(array) is Part else window_of(array)


def _traced(array: Any, indices: tuple[Any, ...]) -> Any:
    return _window(array)[tuple(map(operand_of, indices))]


def store(walk: Walk, array: Any, key: Any, value: Any) -> None:
    walk.note_look()
    indices = _indices(walk, array, key)
    may_overflow = array.dtype == np.float32 and kind_of(value_of(value)).dtype == np.float64
    if not _is_stored_exactly(value, array.dtype) or (
        may_overflow and not dynamic.numpy_never_raises(walk.reads)
    ):
        raise Unproved("NumPy converts what it stores")
    walk.calls += 1
    number = operand_of(value)
    dynamic.run_once(
        "store", lambda: _window(array).__setitem__(tuple(map(operand_of, indices)), number)
    )


def _is_stored_exactly(value: Any, dtype: np.dtype[Any]) -> bool:
    if type(value) in (Scalar, Variable):
        return bool(value.dtype == dtype or value.dtype.kind == dtype.kind == "f")
    if dtype not in CODES or not dynamic.is_storable(value):
        return False
    if type(sample := value_of(value)) in (int, bool) and dtype in LIMITS:
        return fits(bounds_of(value), dtype)
    return type(sample) is dtype.type or (
        dtype.kind == "f" and isinstance(sample, int | float | np.floating)
    )


def copy(walk: Walk, to: Any, source: Any) -> None:
    """Through a temporary, which is fused away unless the two overlap."""
    if not (is_plain_array(to) and is_plain_array(source)):
        raise Unproved("it assigns to a slice")
    if (to.shape, to.dtype) != (source.shape, source.dtype):
        raise Unproved("it copies between arrays that differ in shape or type")
    walk.calls += 1
    between = View("copy", to.shape, dtype=to.dtype)
    for pair in ((between, source), (to, between)):
        parallel_for("copy", to.shape, functools.partial(copy_element, *pair))
