"""The checks on a call's arguments that C++ leaves to its compiler."""

import functools
import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._arrays.view import View, as_view, forward_handle
from .._core import Combine, Error, Handle
from .._moves import fill
from .._numbers.kind import DType, category
from .._numbers.number import HOST_NUMBERS, Number, Scalar, Variable, described, handle_of, kind_of
from .._tracing.accumulators import LogicalAnd, LogicalOr, Reducer

_NUMBERS = (Number, *HOST_NUMBERS)


class Transferable(NamedTuple):
    """What travels."""

    handle: Handle
    dtype: DType


def is_value(data: object) -> bool:
    """Whether it is a number that cannot be changed in place."""
    return isinstance(data, _NUMBERS) and not isinstance(data, Variable)


def readable(call: str, data: Any) -> Transferable:
    if isinstance(data, Scalar | Variable):
        return Transferable(handle_of(data), data.dtype)
    if is_value(data):
        number, data = data, View(1, dtype=kind_of(data).dtype)
        fill(data, number)
    view = as_view(data)
    return Transferable(forward_handle(view, call, write=False), view.dtype)


def writable(call: str, data: Any) -> Transferable:
    if isinstance(data, Variable):
        return Transferable(handle_of(data), data.dtype)
    if is_value(data):
        raise Error(f"{call} writes to an array or a Variable, and this is {described(data)}")
    view = as_view(data)
    return Transferable(forward_handle(view, call, write=True), view.dtype)


def input_and_output(call: str, source: Any, target: Any) -> tuple[Transferable, Transferable]:
    read, written = readable(call, source), writable(call, target)
    if read.dtype != written.dtype:
        raise Error(
            f"the input and the output of {call} must hold the same type, and not {read.dtype} "
            f"and {written.dtype}"
        )
    return read, written


def counts(cargo: Transferable) -> Handle:
    if cargo.dtype != np.int64 or len(cargo.handle.shape) > 1:
        raise Error("the counts of all_to_all are arrays of int64, with one for each rank")
    return cargo.handle


def combine_for(reducer: Any, dtype: DType) -> Combine:
    combine = _combine_of(reducer if isinstance(reducer, type) else type(reducer), dtype)
    if combine is None:
        raise Error(
            "ranks reduce by sennit.Sum, Prod, Min, Max, or a logical or bitwise reducer, and not "
            f"by {reducer!r}; for others, all_gather and reduce on each rank"
        )
    if (asked := getattr(reducer, "_kind", None)) and asked.dtype != dtype:
        raise Error(f"the reducer's type is {asked.dtype}, but the elements' is {dtype}")
    return combine


@functools.cache
def _combine_of(reducer: type, dtype: DType) -> Combine | None:
    if not issubclass(reducer, Reducer) or reducer._combine == Combine.Custom:
        return None
    if issubclass(reducer, LogicalAnd | LogicalOr):
        takes = "b"
    elif reducer._combine in (Combine.And, Combine.Or, Combine.Xor):
        takes = "biu"
    else:
        takes = "biufc" if reducer._combine == Combine.Sum else "biuf"
    if category(dtype) not in takes:
        raise Error(f"ranks cannot reduce {dtype} by {reducer.__name__}")
    return reducer._combine


def integer(value: Any, what: str, bits: int = 32) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise Error(f"{what} is an integer, and this is {described(value)}") from None
    if not -(2 ** (bits - 1)) <= number < 2 ** (bits - 1):
        raise Error(f"{what} cannot be {number}")
    return number


def integers(values: Iterable[Any], what: str, bits: int = 32) -> list[int]:
    return [integer(value, what, bits) for value in values]
