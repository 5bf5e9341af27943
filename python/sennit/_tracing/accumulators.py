"""Reducers, and the accumulators that they give a kernel."""

import copy
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy.typing as npt

from .._core import Combine, Error, Op, Pair
from .._numbers.arithmetic import is_known
from .._numbers.complex import Complex
from .._numbers.kind import (
    BOOL,
    CODES,
    FLOAT32,
    FLOAT64,
    INT,
    INT64,
    LIMITS,
    ZERO,
    Interval,
    Kind,
    checked_dtype,
    clamped,
    python_int,
    shared,
)
from .._numbers.number import Gathered, Number, Origin, Val, bounded, described, is_number, kind_of
from .._structures import filled, leaves, parts_of
from .join import Slot
from .overflow import Magnitude
from .sequences import slot_among
from .trace import Trace
from .tuple_order import MaxValLoc, ValLoc, better
from .window import checked_index

# A scan's integer Sum is first taken to stay in this, so that counting needs no check.
LIKELY_SUMS = python_int(-(2**56), 2**56)


class Reducer:
    """Its type is that of what the kernel puts in, unless `dtype` is given.

    With a `length`, the accumulator is that many numbers, which the kernel subscripts.
    """

    _combine: ClassVar[Combine]
    _first_guess: ClassVar[Kind] = ZERO

    def __init__(self, dtype: npt.DTypeLike | None = None, *, length: int | None = None) -> None:
        if length is not None and (type(length) is not int or length < 1):
            raise Error(f"a reducer's length is a positive int, and not {length!r}")
        self._kind = None if dtype is None else Kind(checked_dtype(dtype), weak=dtype is int)
        self._length = length


class Sum(Reducer):
    """The reducer for `total += x`. Integers use 64 bits: NumPy's wrap, and Python's fail.

    16-bit floats are summed in float32, and rounded at the end.
    """

    _combine, _first_guess = Combine.Sum, INT


class Prod(Reducer):
    """The reducer for `p *= x`. Integers use 64 bits: NumPy's wrap, and Python's fail."""

    _combine, _first_guess = Combine.Prod, INT


class Min(Reducer):
    """The reducer for `m = min(m, x)`. It starts from infinity, or the greatest integer."""

    _combine = Combine.Min


class Max(Reducer):
    """The reducer for `m = max(m, x)`. It starts from minus infinity, or the least integer."""

    _combine = Combine.Max


class BitAnd(Reducer):
    """The reducer for `b &= x`. It starts with every bit set."""

    _combine = Combine.And


class BitOr(Reducer):
    """The reducer for `b |= x`. It starts from 0."""

    _combine = Combine.Or


class BitXor(Reducer):
    """The reducer for `b ^= x`. It starts from 0."""

    _combine = Combine.Xor


class LogicalAnd(BitAnd):
    """The reducer for `ok = ok and c`. It starts from True."""

    _first_guess = BOOL


class LogicalOr(BitOr):
    """The reducer for `found = found or c`. It starts from False."""

    _first_guess = BOOL


class MinLoc(Reducer):
    """The reducer for `m = min(m, (x[i], i))`. The lower `loc` wins a tie; a NaN never wins."""

    _combine = Combine.Custom


class MaxLoc(Reducer):
    """The reducer for `m = max(m, (x[i], i))`. The lower `loc` wins a tie; a NaN never wins."""

    _combine = Combine.Custom


class Accumulator:
    """A kernel's name for one. Assigning to that name stores."""

    def __init__(self, trace: Trace, place: int, reducer: Any, start: Any, in_scan: bool) -> None:
        """`start` is what a reducer of the user's own starts from."""
        self.trace, self.reducer = trace, reducer
        self.kinds = trace.kinds_at(("accumulator", place))
        self.in_scan = in_scan
        self.is_array = isinstance(reducer, Reducer) and reducer._length is not None
        self.fixed: dict[Any, Kind] = {}
        if not isinstance(reducer, Reducer):
            self.form = start
            guesses = {key: kind_of(value) for key, value in leaves((), start)}
        elif isinstance(reducer, MinLoc | MaxLoc):
            if self.is_array:
                raise Error("MinLoc and MaxLoc take no length: give a tuple of them")
            self.form = (ValLoc if isinstance(reducer, MinLoc) else MaxValLoc)(0, 0)
            guesses = {(0,): reducer._first_guess, (1,): INT64}
            self.fixed = {(0,): reducer._kind} if reducer._kind else {}
        else:
            self.form = (0,) * reducer._length if reducer._length else 0
            guesses = {(): reducer._first_guess}
            kind = BOOL if reducer._first_guess == BOOL else reducer._kind
            self.fixed = {(): kind} if kind else {}
        for key, kind in (guesses | self.fixed).items():
            self.kinds.setdefault(key, self._held_as(kind))
        self.keys = [() if self.is_array else key for key, _ in leaves((), self.form)]
        # The library starts it, so it is not one of the ints that the kernel names.
        self.layout = [self.kinds[key]._replace(span=None) for key in self.keys]
        self.slots: list[Slot] = []
        self.magnitude: Magnitude | None = None
        may_wrap = any(not kind.weak for kind in self.fixed.values())
        if isinstance(reducer, Sum | Prod) and self.layout[0].is_integer and not may_wrap:
            op = Op.Add if isinstance(reducer, Sum) else Op.Mul
            self.magnitude = Magnitude(trace, op, self.layout[0].dtype)
        # The hidden accumulators that estimate the magnitude. A Sum's items share one.
        self.estimate_count = 0
        if self.magnitude and "estimate" in self.kinds:
            self.estimate_count = len(self.layout) if isinstance(reducer, Prod) else 1
        self.estimates: list[Slot] = []

    def _held_as(self, kind: Kind) -> Kind:
        return kind.accumulating if isinstance(self.reducer, Sum | Prod) else kind

    @property
    def combine(self) -> Combine:
        if not isinstance(self.reducer, Reducer):
            return Combine.Custom
        is_complex_product = isinstance(self.reducer, Prod) and self.layout[0].is_complex
        return Combine.Custom if is_complex_product else self.reducer._combine

    @property
    def pair(self) -> Pair:
        if not isinstance(self.reducer, Reducer) or self.combine != Combine.Custom:
            return Pair.Neither
        if isinstance(self.reducer, Prod):
            return Pair.ComplexProd
        return Pair.MinLoc if isinstance(self.reducer, MinLoc) else Pair.MaxLoc

    def parts(self) -> list[tuple[Combine, int, Pair]]:
        combine, kind = self.combine, self.layout[0]
        takes_complex = not isinstance(self.reducer, Reducer) or isinstance(
            self.reducer, Sum | Prod
        )
        if any(each.is_complex for each in self.layout) and not takes_complex:
            raise Error("complex numbers have only Sum and Prod")
        if combine in (Combine.And, Combine.Or, Combine.Xor) and not kind.is_integer:
            raise Error("a bitwise or logical reducer works on integers and bools")
        kinds = self.layout + [FLOAT64] * self.estimate_count
        return [(combine, CODES[k.part.dtype], self.pair) for k in kinds for _ in parts_of(0, k)]

    def bound_to(self, refs: Iterator[int]) -> "Accumulator":
        bound = copy.copy(self)
        bound.slots = [Slot(k, [next(refs) for _ in parts_of(0, k)]) for k in self.layout]
        bound.estimates = [Slot(FLOAT64, [next(refs)]) for _ in range(self.estimate_count)]
        return bound

    def end_body(self) -> None:
        """Asks for another pass, if this one assumed too much of the magnitude."""
        if not self.magnitude or self.trace.is_stale:
            return
        size = self.magnitude.bound
        if self.in_scan and self._assumes_bounds() and size > self._bounds(INT)[1]:
            self.trace.widen(self.kinds, "bounds", python_int(*clamped((-size, size), INT.dtype)))
        elif not self.in_scan and self.magnitude.may_overflow:
            self.trace.widen(self.kinds, "estimate", FLOAT64)

    def _assumes_bounds(self) -> bool:
        return isinstance(self.reducer, Sum) and self.layout[0] == INT and not self.fixed

    def _bounds(self, kind: Kind) -> Interval:
        if self.in_scan and self._assumes_bounds():
            return self.kinds.get("bounds", LIKELY_SUMS).span or LIMITS[kind.dtype]
        return LIMITS[kind.dtype]

    def shaped(self, values: Sequence[Any]) -> Any:
        return filled(self.form, iter(values))

    def _loaded(self, key: Any, slot: Slot, index: Any) -> Any:
        value, on_term = slot.load(), None
        if isinstance(value, Complex) and not self.in_scan:
            real, imag = (
                Gathered(part._ref, part._kind, None, Origin(False))
                for part in (value.real, value.imag)
            )
            return Complex(real, imag, value._kind)
        if not isinstance(value, Val):
            return value
        if self.magnitude:
            on_term = functools.partial(self.magnitude.add, estimate=self._estimate_for(index))
        # A guess keeps its span, so as to give way, but the library's first value is not in it.
        bounds = self._bounds(slot.kind) if slot.kind.is_integer else None
        return Gathered(value._ref, self.kinds[key], bounds, Origin(self.in_scan, on_term))

    def _estimate_for(self, index: Any) -> Slot | None:
        if len(self.estimates) > 1:
            return _slot_in(self.estimates, index)
        return self.estimates[0] if self.estimates else None

    def load(self) -> Any:
        pairs = enumerate(zip(self.keys, self.slots, strict=True))
        return self.shaped([self._loaded(key, slot, place) for place, (key, slot) in pairs])

    def _widens_for(self, key: Any, given: Kind) -> bool:
        """A float type that was asked for is the result's: the partial results may be wider."""
        fixed = self.fixed.get(key)
        if fixed is None:
            is_location = isinstance(self.reducer, MinLoc | MaxLoc) and key == (1,)
            return not (is_location and given.is_integer)
        if self.reducer._first_guess == BOOL:
            return False
        if (fixed.is_integer and not given.is_integer) or given.is_complex > fixed.is_complex:
            raise Error(
                f"an accumulator of {fixed.dtype} cannot hold a {given.dtype}: give the reducer "
                "that type, or none, or convert the value"
            )
        return not fixed.is_integer

    def result(self, totals: Sequence[Any]) -> Any:
        if self.magnitude and self.layout[0].weak and not self.fixed:
            for total in totals:
                bounded(total, -self.magnitude.bound, self.magnitude.bound)
        terms = self.kinds.get("terms", INT)
        asked = [
            self.fixed.get(key, terms if terms.is_half and kind == FLOAT32 else kind)
            for key, kind in zip(self.keys, self.layout, strict=True)
        ]
        return self.shaped(
            [
                total if total.dtype == kind.dtype else total.astype(kind.dtype)
                for total, kind in zip(totals, asked, strict=True)
            ]
        )

    def _store(self, key: Any, slot: Slot, value: Any) -> None:
        if not is_number(value):
            raise Error(f"an accumulator holds numbers, and this is {described(value)}")
        given = kind_of(value)
        if self._widens_for(key, given):
            # Once it is a float32, so is all that is added to it.
            if slot.kind != FLOAT32 and isinstance(self.reducer, Sum | Prod):
                self.kinds["terms"] = shared(self.kinds.get("terms", given), given)
            self.trace.widen(self.kinds, key, self._held_as(given), by=shared)
        if not self.trace.is_stale:
            slot.store(value)

    def store(self, value: Any) -> None:
        given, wanted = dict(leaves((), value)), dict(leaves((), self.form))
        if given.keys() != wanted.keys():
            raise Error(f"this accumulator holds {len(wanted)} numbers, and not {len(given)}")
        for (key, item), slot in zip(given.items(), self.slots, strict=True):
            self._store(() if self.is_array else key, slot, item)

    def _slot_at(self, index: Any) -> Slot:
        if not self.is_array:
            raise Error("this accumulator has no items to assign: give its reducer a length")
        return _slot_in(self.slots, index)

    def update_item(self, index: Any, new_value: Any) -> None:
        """`new_value` is a function of the old one."""
        slot = self._slot_at(index)
        self._store((), slot, new_value(self._loaded((), slot, index)))

    def item(self, index: Any) -> Any:
        return self._loaded((), self._slot_at(index), index)

    def start_value(self) -> Any:
        """For a built-in reducer that the library does not have."""
        if isinstance(self.reducer, Prod):
            return self.shaped([1] * len(self.layout))
        kind = self.layout[0]
        ends = LIMITS[kind.dtype] if kind.is_integer else (-math.inf, math.inf)
        return self.shaped([ends[isinstance(self.reducer, MinLoc)], LIMITS[INT64.dtype][1]])

    def joined(self, a: Any, b: Any) -> Any:
        if isinstance(self.reducer, Prod):
            return (
                a * b if isinstance(a, Number) else tuple(x * y for x, y in zip(a, b, strict=True))
            )
        return better(a, b, type(self.form))


def _slot_in(slots: Sequence[Slot], index: Any) -> Slot:
    index = checked_index(index)
    slot: Slot = slots[index] if is_known(index) else slot_among(slots, index)
    return slot
