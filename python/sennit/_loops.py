"""parallel_for, parallel_reduce and parallel_scan."""

import functools
import math
from collections.abc import Callable, Sequence
from types import FunctionType, MethodType
from typing import Any, TypeVar, overload

from . import _core
from ._arrays.foreign import fetched_if_number
from ._arrays.view import MOST_DIMENSIONS
from ._core import Combine, Error, Pair
from ._labels import split_label
from ._numbers.complex import Complex
from ._numbers.kind import CODES, FLOAT64, Kind
from ._numbers.number import (
    Scalar,
    Stored,
    Val,
    described,
    handle_of,
    is_number,
    kind_of,
    operand,
    scalar_of,
)
from ._replay.lone_loop import at_call_site
from ._structures import parts_of
from ._tracing.accumulators import Accumulator, Reducer, Sum
from ._tracing.calls import as_function, call, intrinsic
from ._tracing.frame import Closure
from ._tracing.join import Slot
from ._tracing.overflow import Magnitude
from ._tracing.reads import thread
from ._tracing.sequences import Counted, counted, stepped
from ._tracing.source import definition_of
from ._tracing.trace import Trace, current, settled
from ._tracing.window import checked_index

F = TypeVar("F", bound=Callable[..., Any])

_CONTRACTS = "_sennit_contracts"  # an attribute of a kernel that asks for contraction


@overload
def kernel(function: F, /, *, contract: bool = False) -> F: ...
@overload
def kernel(*, contract: bool = False) -> Callable[[F], F]: ...
@intrinsic
def kernel(*functions: Any, contract: bool = False) -> Any:
    """Marks a loop's body, or a function that one calls, and keeps its source as it is now.

    It returns the function itself. With `contract=True`, a loop that has it as its body may fuse a
    multiply and an add into one operation, which is faster and does not round the product.
    """
    if not functions:
        return functools.partial(kernel, contract=contract)
    function = functions[0]
    if len(functions) > 1 or not callable(function):
        raise Error(f"@sennit.kernel takes one function, and this is {described(functions[-1])}")
    if isinstance(function, FunctionType):
        definition_of(function)
    if contract:
        if not isinstance(function, FunctionType):
            raise Error(f"contract=True is for a def or a lambda, and not {described(function)}")
        vars(function)[_CONTRACTS] = True
    return function


def _contracts(function: Any) -> bool:
    if isinstance(function, functools.partial):
        return _contracts(function.func)
    called = (
        function if isinstance(function, FunctionType | MethodType) else type(function).__call__
    )
    return getattr(called, _CONTRACTS, False)


class Range:
    """As `range(lo, hi)`, but a bound may be a Scalar or a Variable, read as the loop starts."""

    def __init__(self, lo: Any, hi: Any) -> None:
        self._lo, self._hi = checked_index(lo, "a bound"), checked_index(hi, "a bound")


def dimensions_of(over: Any) -> list[Counted]:
    if not isinstance(over, tuple | list):
        return [_dimension(over)]
    if not 1 <= len(over) <= MOST_DIMENSIONS:
        raise Error(f"a loop has 1 to {MOST_DIMENSIONS} dimensions, and this one has {len(over)}")
    return [_dimension(each) for each in over]


def _dimension(over: Any) -> Counted:
    if isinstance(over, range | Counted):
        return counted(over)
    if isinstance(over, Range):
        return stepped(over._lo, over._hi, 1)
    if is_number(over) and kind_of(over).is_integer:
        return _dimension(Range(0, over))
    raise Error(
        "a loop runs over a count, a range, or a tuple with one of those for each dimension, and "
        f"this is {f'a {kind_of(over).dtype}' if is_number(over) else described(over)}"
    )


def bound(value: Any) -> Any:
    return handle_of(value) if isinstance(value, Stored) else value


class _Loop:
    """One pass at recording a loop."""

    def __init__(self, trace: Trace, reducers: Sequence[Any], scans: bool) -> None:
        self.trace, self.reducers, self.scans = trace, reducers, scans
        self.path = trace.path
        self.accumulators = self._accumulators()

    def _accumulators(self) -> list[Accumulator]:
        self.trace.path = self.path
        made = []
        for place, reducer in enumerate(self.reducers):
            start = None if isinstance(reducer, Reducer) else reducer.init()
            made.append(Accumulator(self.trace, place, reducer, start, self.scans))
        return made

    def _bound(self, refs: Sequence[int]) -> list[Accumulator]:
        remaining = iter(refs)
        return [accumulator.bound_to(remaining) for accumulator in self.accumulators]

    def parts(self) -> list[tuple[Combine, int, Pair]]:
        return [part for accumulator in self.accumulators for part in accumulator.parts()]

    def body(
        self,
        over: Sequence[Counted],
        function: Any,
        arguments: Sequence[Any],
        counters: Sequence[int],
        refs: Sequence[int],
    ) -> None:
        indices = [of.item_at(counter) for of, counter in zip(over, counters, strict=True)]
        leading = [*indices, *self._bound(refs), *[True] * self.scans]
        self.trace.path = (self.path, "body")
        outer = self.trace.conditions
        self.trace.conditions += not all(of.is_fixed and of.length for of in over)
        self.trace.loop_lengths.append(math.prod(of.longest for of in over))
        call(self.trace, function, [*leading, *arguments], {}, is_kernel=True)
        self.trace.loop_lengths.pop()
        self.trace.conditions = outer
        for each in self.accumulators:
            each.end_body()
        self.trace.end_part()

    def init(self, refs: Sequence[int]) -> None:
        for each in self._bound(refs):
            if each.combine == Combine.Custom:
                each.store(each.start_value() if isinstance(each.reducer, Reducer) else each.form)
        self.trace.end_part()

    def join(self, into: Sequence[int], other: Sequence[int]) -> None:
        for place, (a, b) in enumerate(zip(self._bound(into), self._bound(other), strict=True)):
            self.trace.path = (self.path, place)
            if not isinstance(a.reducer, Reducer):
                a.store(call(self.trace, a.reducer.join, [a.load(), b.load()], {}))
            elif a.combine == Combine.Custom:
                a.store(a.joined(a.load(), b.load()))
        self.trace.end_part()

    def results(
        self, parts: Sequence[Any], number: Callable[[Any, Kind], Any], title: str
    ) -> list[Any]:
        remaining, results = iter(parts), []

        def whole(kind: Kind) -> Any:
            numbers = [number(next(remaining), kind.part) for _ in parts_of(0, kind)]
            return Complex(*numbers) if kind.is_complex else numbers[0]

        for each in self.accumulators:
            totals = [whole(kind) for kind in each.layout]
            if each.magnitude and each.estimate_count:
                estimates = [whole(FLOAT64) for _ in range(each.estimate_count)]
                totals = _checked(title, totals, each.magnitude, estimates)
            results.append(each.result(totals))
        return results


def _checked(
    title: str, totals: list[Any], magnitude: Magnitude, estimates: list[Any]
) -> list[Any]:
    """The same totals. Only a kernel can fail, so Scalars pass through one of one iteration."""
    if _core.is_tracing():
        for estimate in estimates:
            magnitude.check(estimate)
        return totals

    def body(counters: Sequence[int], refs: Sequence[int]) -> None:
        for ref, total in zip(refs, _checked(title, totals, magnitude, estimates), strict=True):
            slot = Slot(total._kind, [ref])
            slot.store(slot.load() + total)

    parts = [(Combine.Sum, CODES[total.dtype], Pair.Neither) for total in totals]
    handles = _core.record_loop(
        title, [0], [1], parts, body, lambda _: None, lambda *_: None, False, False
    )
    return list(map(scalar_of, handles))


def _reducer(given: Any) -> Any:
    reducer = given() if isinstance(given, type) and not is_number(given) else given
    if isinstance(reducer, Reducer) or (hasattr(reducer, "init") and hasattr(reducer, "join")):
        return reducer
    raise Error(
        "a reducer is one such as sennit.Sum, an object with init() and join(a, b), or a tuple of "
        f"those, and this is {given!r}"
    )


def _recorded(name: str, given: Sequence[Any], reducer: Any, independent: bool) -> Any:
    scans = name == "parallel_scan"
    label, given = split_label(given)
    if len(given) < 2 or not (callable(given[1]) or isinstance(given[1], Closure)):
        raise Error(f"{name} takes a label, if any, a range, a kernel, and the kernel's arguments")
    over, (function, *arguments) = dimensions_of(given[0]), given[1:]
    arguments = [*map(fetched_if_number, arguments)]
    title, function = label or _name_of(function), as_function(function)
    is_several = isinstance(reducer, tuple | list)
    reducers = [_reducer(each) for each in (reducer if is_several else [reducer])]
    if scans and (len(over) > 1 or _core.is_tracing()):
        raise Error("a scan has one dimension, and is not nested: in a kernel, use a `for`")

    def record(trace: Trace, is_nested: bool = False) -> list[Any]:
        loop = _Loop(trace, reducers, scans)
        parts = loop.parts()
        if scans and any(combine == Combine.Custom for combine, *_ in parts):
            raise Error("a scan takes Sum, Prod, Min, Max, or a bitwise or logical reducer")
        body = functools.partial(loop.body, over, function, arguments)
        if is_nested:
            ends = operand(over[0].lo), operand(over[0].hi)
            return loop.results(
                _core.trace_inner(*ends, parts, body, loop.init, loop.join), Val, title
            )

        def whole_body(counters: Sequence[int], refs: Sequence[int]) -> None:
            if not _contracts(function):
                _core.trace_without_contraction()
            body(counters, refs)

        lo, hi = [bound(of.lo) for of in over], [bound(of.hi) for of in over]
        handles = _core.record_loop(
            title, lo, hi, parts, whole_body, loop.init, loop.join, scans, independent
        )
        return loop.results(handles, lambda handle, _: scalar_of(handle), title)

    if not _core.is_tracing():
        if thread.reads:
            thread.reads.loop = title
        try:
            results = settled(record)
        finally:
            if thread.reads:
                thread.reads.traced.clear()  # which would keep its Scalars from being temporaries
    elif independent:
        raise Error("give independent=True to the outermost loop: it covers the nested ones too")
    elif len(over) == 1:
        results = record(current(name), is_nested=True)
    else:
        raise Error("a nested loop has one dimension: put a `for` around it")
    return tuple(results) if is_several else results[0]


def _name_of(function: Any) -> str:
    if isinstance(function, functools.partial):
        return _name_of(function.func)
    return str(getattr(function, "__name__", function.__class__.__name__))


@intrinsic
def parallel_for(*arguments: Any, independent: bool = False) -> None:
    """`parallel_for(over, kernel, *args)` calls `kernel(i, *args)` for each index, as `for` would.

    `over` is a count, a range, or a tuple with one of those for each index that the kernel takes.
    A label may come first. In a kernel, it is a nested loop, whose iterations are vectorised.
    `independent=True` asserts that no iteration writes what another reads or writes.
    """
    at_call_site(_recorded)("parallel_for", arguments, (), independent)


@overload
def parallel_reduce(*arguments: Any, independent: bool = False) -> Scalar: ...
@overload
def parallel_reduce(*arguments: Any, reducer: Any, independent: bool = False) -> Any: ...
@intrinsic
def parallel_reduce(*arguments: Any, reducer: Any = Sum, independent: bool = False) -> Any:
    """As `parallel_for`, but calls `kernel(i, total, *args)`, and returns the total, as a Scalar.

    With a tuple of reducers, the kernel takes an accumulator for each, and this returns a tuple.
    """
    return at_call_site(_recorded)("parallel_reduce", arguments, reducer, independent)


@intrinsic
def parallel_scan(*arguments: Any, reducer: Any = Sum, independent: bool = False) -> Any:
    """Calls `kernel(i, partial, final, *args)`, and returns the total, as a Scalar.

    `partial` holds what the iterations before `i` put in. `final` is always true.
    """
    return at_call_site(_recorded)("parallel_scan", arguments, reducer, independent)
