"""Copying, filling, rotating and sorting arrays, as recorded calls."""

import functools
from typing import Any

from . import _core
from ._arrays.view import View, as_view, expressions, forward_handle
from ._core import Error
from ._loops import parallel_for
from ._numbers.kind import Kind
from ._numbers.number import check_range, is_number, kind_of, operand
from ._structures import parts_of
from ._tracing.calls import traced_as_a_users


def _writable(array: Any, call: str) -> View:
    view = View.wrap(array)
    view._will_be_written(call)
    return view


@traced_as_a_users
def copy_element(to: Any, source: Any, *indices: Any) -> None:
    to[indices] = source[indices]


@traced_as_a_users
def _fill_element(to: Any, value: Any, *indices: Any) -> None:
    to[indices] = value


def deep_copy(to: Any, source: Any) -> None:
    """Copies between arrays of one shape and type, which may overlap. A number fills `to`."""
    if is_number(source):
        fill(to, source)
        return
    to, source = _writable(to, "deep_copy"), View.wrap(source)
    if to.dtype != source.dtype or to.shape != source.shape:
        raise Error(
            f"deep_copy takes arrays of one type and shape, and not {to.dtype} {to.shape} and "
            f"{source.dtype} {source.shape}"
        )
    if to._word_axis is not None or source._word_axis is not None:
        between = View("aligned", to.shape, dtype=to.dtype)
        for pair in ((between, source), (to, between)):
            parallel_for("deep_copy", to.shape, functools.partial(copy_element, *pair))
        return
    if to._flips != source._flips:
        between = View("reversed", to.shape, dtype=to.dtype)
        between._flips = to._flips
        parallel_for("deep_copy", to.shape, functools.partial(copy_element, between, source))
        source = between
    _core.record_copy(to._handle, source._handle)


expressions.copy = deep_copy


def fill(array: Any, value: Any) -> None:
    """Sets every element to a number, a Scalar or a Variable."""
    view = _writable(array, "fill")
    kind_of(value)  # it must be a number
    check_range(value, view.dtype)
    if view._word_axis is not None:
        parallel_for("fill", view.shape, functools.partial(_fill_element, view, value))
        return
    _core.record_fill(view._handle, [operand(part) for part in parts_of(value, Kind(view.dtype))])


def rotate(*arrays: Any) -> None:
    """Gives each array the contents of the next, and the last those of the first.

    They have one shape and type, and do not overlap. In a repeated body, nothing is copied on each
    pass: this is how to swap two arrays there.
    """
    views = [as_view(array) for array in arrays]
    if len({(view.dtype, view.shape) for view in views}) != 1:
        raise Error("rotate takes arrays of one type and shape")
    _core.record_rotate([forward_handle(view, "rotate", write=True) for view in views])


def sort_by_key(keys: Any, *values: Any) -> None:
    """Sorts `keys` into rising order, NaNs last, and moves each row of the `values` with its key.

    Equal keys keep their order.
    """
    keys = as_view(keys)
    if keys.ndim != 1 or keys.dtype.kind == "c":
        raise Error("the keys are an array of one dimension, of real numbers")
    first, *rest = (forward_handle(each, "sort_by_key", write=True) for each in (keys, *values))
    _core.record_sort(first, rest)
