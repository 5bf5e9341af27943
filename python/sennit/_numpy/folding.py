"""In a kernel: the loops and accumulators of a reduction."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._core import Combine, Op, Pair
from .._numbers.arithmetic import where
from .._numbers.complex import Complex
from .._numbers.kind import CODES, INT, LIMITS, DType, Kind, category
from .._numbers.number import Val, apply, operand
from .._numbers.numpy_functions import cast
from .._tracing.join import Slot
from .._tracing.stand_ins import Unproved
from .._tracing.window import least
from .array import Reader, Shape, longest

Reduction = tuple[Combine, int, Pair]

OPS = {
    Combine.Sum: Op.Add, Combine.Prod: Op.Mul, Combine.Min: Op.Min, Combine.Max: Op.Max,
    Combine.And: Op.And, Combine.Or: Op.Or,
}  # fmt: skip
OF_BOOLS = {
    Combine.Min: Combine.And, Combine.Prod: Combine.And, Combine.Max: Combine.Or,
    Combine.Sum: Combine.Or,
}  # fmt: skip
MOST_TERMS_UNROLLED = 12
SHORTEST_VECTORISED = 16
# A row is summed in pieces of this length, so that its error grows as slowly as NumPy's.
PIECE = 1024
MOST_NARROW_TERMS = 128  # that are added in turn as float32s


class Terms(NamedTuple):
    """What is reduced."""

    read: Reader
    shape: Shape
    axes: Sequence[int]  # those whose length may not be one, the outermost first
    streams: int = 1  # a long row is read at so many places at once
    suit_vectors: bool = True  # the parts of complex numbers would have to be gathered

    def count(self, reduced: Sequence[int]) -> int:
        """The most that one result may have."""
        return math.prod(longest(self.shape[axis]) for axis in reduced)

    def is_vectorised(self, reduced: Sequence[int]) -> bool:
        """Whether the loop over one result's terms is."""
        return self.suit_vectors and any(
            axis in reduced and longest(self.shape[axis]) >= SHORTEST_VECTORISED
            for axis in self.axes[-1:]
        )


class Folding:
    """One reduction's accumulators. A floating extreme has a second, since it must keep a NaN."""

    def __init__(self, combine: Combine, dtype: DType) -> None:
        if dtype.kind == "c" and combine != Combine.Sum:
            raise Unproved("only NumPy can reduce complex numbers so")
        self.dtype, self.kind = dtype, Kind(dtype).part.accumulating
        self.partial = Kind(dtype).accumulating.dtype  # of results that are reduced further
        combine = OF_BOOLS.get(combine, combine) if dtype.kind == "b" else combine
        is_floating_sum = category(dtype) in "fc" and combine == Combine.Sum
        self.wide = Kind(np.dtype(float)) if is_floating_sum else self.kind
        keeps_nans = category(dtype) == "f" and combine in (Combine.Min, Combine.Max)
        self.combines = [combine, *[Combine.Max] * keeps_nans, *[combine] * (dtype.kind == "c")]
        self.parts: list[Reduction] = [
            (each, CODES[self.kind.dtype], Pair.Neither) for each in self.combines
        ]

    def identity(self, combine: Combine) -> Any:
        lowest, highest = LIMITS.get(self.dtype, (-math.inf, math.inf))
        starts = {Combine.Prod: 1, Combine.And: True, Combine.Min: highest, Combine.Max: lowest}
        return self.kind.dtype.type(starts.get(combine, 0))

    def slots(self, refs: Sequence[int]) -> list[Slot]:
        return [Slot(self.kind, [ref]) for ref in refs]

    def started(self, kind: Kind) -> list[Slot]:
        slots = [Slot(kind) for _ in self.combines]
        for slot, combine in zip(slots, self.combines, strict=True):
            slot.store(self.identity(combine))
        return slots

    def add(self, slots: Sequence[Slot], value: Any) -> None:
        value = cast(value, self.partial)
        if self.dtype.kind == "c":
            return self.join(slots, [value.real, value.imag])
        return self.join(slots, [value, *(value != value for _ in slots[1:])])

    def join(self, slots: Sequence[Slot], values: Sequence[Any]) -> None:
        for slot, combine, value in zip(slots, self.combines, values, strict=True):
            total = slot.load()
            slot.store(apply(OPS[combine], total._kind, total, cast(value, total.dtype)))

    def result(self, totals: Sequence[Any], divisor: Any = None) -> Any:
        return cast(self.partial_result(totals, divisor), self.dtype)

    def partial_result(self, totals: Sequence[Any], divisor: Any = None) -> Any:
        totals = [cast(each, self.kind.dtype) for each in totals]  # which overflows as NumPy's does
        if self.dtype.kind == "c":
            total = Complex(*totals)
            return total if divisor is None else total / cast(divisor, self.dtype)
        if divisor is not None:
            totals = [cast(cast(of, self.wide.dtype) / divisor, self.kind.dtype) for of in totals]
        return totals[0] if len(totals) == 1 else where(totals[1] > 0, math.nan, totals[0])


def nothing(*_: Any) -> None:
    """A built-in reducer needs no `init` or `join`."""


def counter(ref: int, extent: Any) -> Val:
    return Val(ref, INT, (0, longest(extent) - 1))


def in_turn(lo: Any, hi: Any, body: Callable[[Any], object], unrolls: bool = False) -> None:
    if unrolls and type(lo) is type(hi) is int:
        for index in range(lo, hi):
            body(index)
    else:
        _core.trace_serial(operand(lo), operand(hi), lambda ref: body(counter(ref, hi)))


def totals_along(
    folding: Folding, terms: Terms, reduced: Sequence[int], kept: dict[int, Any]
) -> list[Any]:
    """For one result, given its index on each axis that is kept."""
    is_long = terms.count(reduced) > MOST_NARROW_TERMS
    totals = folding.started(folding.wide if is_long else folding.kind)
    _add_along(folding, terms, [axis for axis in terms.axes if axis in reduced], kept, totals)
    return [slot.load() for slot in totals]


def _add_along(
    folding: Folding, terms: Terms, axes: list[int], at: dict[int, Any], slots: Sequence[Slot]
) -> None:
    def step(index: Any, into: Sequence[Slot] = slots) -> None:
        _add_along(folding, terms, axes[1:], at | {axes[0]: index}, into)

    if not axes:
        folding.add(slots, terms.read([at.get(axis, 0) for axis in range(len(terms.shape))]))
    elif terms.is_vectorised(axes[:1]):
        _in_lanes(folding, terms.shape[axes[0]], terms.streams, step, slots)
    else:
        in_turn(0, terms.shape[axes[0]], step, terms.count(axes) <= MOST_TERMS_UNROLLED)


def _in_lanes(
    folding: Folding, extent: Any, streams: int, step: Callable[..., None], slots: Sequence[Slot]
) -> None:
    parts = streams if type(extent) is int and extent > PIECE else 1
    length = extent // parts if parts > 1 else extent

    def across_parts(counters: Sequence[int], own: Sequence[int]) -> None:
        index = counter(counters[0], length)
        for part in range(parts):
            step(index + part * length if part else index, folding.slots(own))

    def piece(lo: Any, hi: Any) -> None:
        refs = _core.trace_inner(
            operand(lo), operand(hi), folding.parts, across_parts, nothing, nothing
        )
        folding.join(slots, [Val(ref, folding.kind) for ref in refs])

    if longest(length) <= PIECE:
        piece(0, length)
    else:
        pieces = (length + (PIECE - 1)) // PIECE
        in_turn(0, pieces, lambda k: piece(k * PIECE, least(k * PIECE + PIECE, length)))
    if parts > 1 and extent % parts:
        in_turn(parts * length, extent, step)
