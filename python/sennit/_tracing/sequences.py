"""Tuples, lists and ranges in a kernel."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from .. import _core
from .._arrays.foreign import is_array
from .._core import Error
from .._numbers.arithmetic import is_known
from .._numbers.checks import check, unchecked
from .._numbers.kind import EXACT, INT, SMALL, TAG, Kind, carried, merged
from .._numbers.mixed import either
from .._numbers.number import (
    Val,
    as_chosen,
    bounded,
    bounds_of,
    described,
    held_kind,
    is_number,
    operand,
)
from .._numpy.array import Array
from .._numpy.views import item as item_of_array
from .._structures import are_alike, is_same, rebuilt
from .join import Slot
from .trace import Trace, current
from .window import (
    LocalMemory,
    Window,
    checked_index,
    count_of,
    least,
    subscript,
    widened,
    window_of,
)

MOST_ITEMS = 4096  # that are written out one by one


class Once:
    """Marks what stands for an iterator. Python would use that up, and a kernel cannot."""

    def __init__(self) -> None:
        self._depth: int | None = len(current("an iterator").loop_lengths)

    def use(self) -> None:
        if self._depth != len(current("an iterator").loop_lengths):
            raise Error("a kernel can go through an iterator only once: make a tuple of it first")
        self._depth = None


class Generated(tuple[Any, ...]):
    """The items of a generator, or of `itertools.product`."""

    def __init__(self, items: Iterable[Any]) -> None:
        self.once = Once()
        self.reads_arrays = False  # which Python would read only as each item is taken


class Counted:
    """What a `for` can go through without unrolling: `item(k)`, for k from `lo` up to `hi`."""

    def __init__(
        self, lo: Any, hi: Any, item: Callable[[Any], Any], is_range: bool = False
    ) -> None:
        self.lo, self.hi, self.item, self.is_range = lo, hi, item, is_range
        self.has_objects = False  # of Python's, which only unrolling can go through
        self.once: Once | None = None

    @property
    def length(self) -> Any:
        return count_of(self.lo, self.hi, 1)

    @property
    def is_fixed(self) -> bool:
        return is_known(self.lo) and is_known(self.hi)

    @property
    def longest(self) -> int:
        return max(bounds_of(self.hi)[1] - bounds_of(self.lo)[0], 0)

    def __bool__(self) -> bool:
        return self.once is not None or bool(self.length)

    def nth(self, k: Any) -> Any:
        return self.item(k if is_known(self.lo) and self.lo == 0 else self.lo + k)

    def item_at(self, counter: int) -> Any:
        """`counter` is the Ref that a traced loop from `lo` up to `hi` counts in."""
        (first, latest_first), last = bounds_of(self.lo), bounds_of(self.hi)[1] - 1
        if latest_first <= SMALL:  # no loop lives to count further
            last = min(last, EXACT)
        return self.item(bounded(Val(counter, INT), first, max(first, last)))

    def __iter__(self) -> Iterator[Any]:
        if not self.is_fixed:
            raise Error("this length depends on the data: go through it with a `for` statement")
        return map(self.item, range(self.lo, self.hi))


def traced_range(*arguments: Any) -> Any:
    bounds = [widened(checked_index(each, "an argument of range")) for each in arguments]
    if all(map(is_known, bounds)) or not 1 <= len(bounds) <= 3:
        return range(*bounds)
    start, stop, step = (0, bounds[0], 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    return stepped(start, stop, step)


def stepped(start: Any, stop: Any, step: Any) -> Counted:
    if is_known(step) and step == 1:
        return Counted(start, stop, lambda k: k, is_range=True)
    check(step != 0, "the step of a range must not be zero")
    ends = bounds_of(start) + bounds_of(stop)

    def item(k: Any) -> Any:
        with unchecked():  # it lies between the ends
            value = start + k * step
        if isinstance(value, Val):
            least, most = bounds_of(value)
            bounded(value, max(least, min(ends)), min(most, max(ends)))
        return value

    return Counted(0, count_of(start, stop, step), item)


def is_written_out(value: Any) -> bool:
    """Whether its items are Python's objects, which a loop over them should keep as they are."""
    return not isinstance(value, Counted | range | Window | Array) and not is_array(value)


def may_change(items: Any) -> bool:
    """Whether a write could change the items that it has still to give."""
    if isinstance(items, Generated):
        return items.reads_arrays
    if isinstance(items, Counted):
        return not items.is_range
    return not isinstance(items, tuple | list | range | dict | str)


def _use(value: Any) -> None:
    if isinstance(value, Counted | Generated) and value.once:
        value.once.use()


def counted(value: Any) -> Counted:
    if isinstance(value, Counted):
        _use(value)
        return value
    if isinstance(value, range):
        return stepped(value.start, value.stop, value.step)
    if type(value) is Generated and value.reads_arrays:
        current("a generator").generators += 1
    if is_written_out(value):
        items = written_out(value)
        return _derived(len(items), lambda k: chosen(items, k), has_objects=True)
    if type(value) is Array:
        lowering = current("an array").arrays
        return Counted(
            0, value.shape[0], functools.partial(item_of_array, lowering, lowering.in_memory(value))
        )
    window = window_of(value)
    return Counted(0, window.shape[0], window.item)


def _derived(length: Any, item: Callable[[Any], Any], has_objects: bool) -> Counted:
    made = Counted(0, length, item)
    made.has_objects, made.once = has_objects, Once()
    return made


def written_out(value: Any) -> tuple[Any, ...]:
    _use(value)
    if isinstance(value, tuple):
        return tuple(value) if type(value) is Generated else value
    if type(value) is Array:
        value = counted(value)
    elif is_array(value):
        value = window_of(value)
    if not isinstance(value, Iterable):
        raise Error(f"{described(value) if not is_number(value) else 'a number'} is not a sequence")
    if isinstance(value, Iterator):
        raise Error("a kernel cannot use up an iterator: make a tuple of it first")
    items = tuple(itertools.islice(value, MOST_ITEMS + 1))
    if len(items) > MOST_ITEMS:
        raise Error(f"more than {MOST_ITEMS} items would be written out: use an array and a loop")
    return items


def traced_enumerate(items: Any, start: Any = 0) -> Counted:
    of, start = counted(items), widened(checked_index(start, "the start of enumerate"))
    return _derived(of.length, lambda k: (start + k, of.nth(k)), of.has_objects)


def traced_reversed(items: Any) -> Counted:
    of = counted(items)
    return _derived(of.length, lambda k: of.item(of.hi - 1 - k), of.has_objects)


def traced_zip(*each: Any, strict: bool = False) -> Any:
    all_of = [counted(items) for items in each]
    lengths = [of.length for of in all_of]
    if strict and not (all(map(is_known, lengths)) and len(set(lengths)) <= 1):
        raise Error("a strict zip takes sequences whose lengths are fixed, and equal")
    length = lengths[0] if lengths else 0
    for other in lengths[1:]:
        length = least(length, other)
    has_objects = any(of.has_objects for of in all_of)
    return _derived(length, lambda k: tuple(of.nth(k) for of in all_of), has_objects)


def common_kind(items: Iterable[Any]) -> Kind:
    return functools.reduce(merged, map(held_kind, items))


def chosen(items: Sequence[Any], index: Any) -> Any:
    """`items[index]`, for an index that may be data."""
    if is_known(index):
        return items[index]
    index = subscript(checked_index(index), len(items), f"a {_name_of(items)}")
    are_lists = all(isinstance(item, list) for item in items) and len({*map(len, items)}) == 1
    if are_lists or are_alike(*items):
        columns = [chosen(column, index) for column in zip(*items, strict=True)]
        return columns if are_lists else rebuilt(items[0], columns)
    if not items or not all(map(is_number, items)):
        raise Error(
            "an index that is data can choose only among numbers, or tuples of one length and class"
        )
    kind = common_kind(items)
    slots = [Slot(kind) for _ in items]
    for slot, item in zip(slots, items, strict=True):
        slot.store(item)
    return as_chosen(slot_among(slots, index).load(), items)


def selected(condition: Any, a: Any, b: Any) -> Any:
    """`a if condition else b`, of numbers or tuples."""
    if is_same(a, b):
        return a
    if are_alike(a, b):
        return rebuilt(a, [selected(condition, x, y) for x, y in zip(a, b, strict=True)])
    if not (is_number(a) and is_number(b)):
        raise Error("the data can choose only between numbers, or tuples of one length and class")
    return as_chosen(either(condition, a, b), (a, b))


def _name_of(items: Sequence[Any]) -> str:
    return "list" if isinstance(items, list) else "range" if isinstance(items, range) else "tuple"


def slot_among(slots: Sequence[Slot], index: Any) -> Slot:
    place = operand(widened(index))
    parts = zip(*(slot.refs for slot in slots), strict=True)
    return Slot(slots[0].kind, [_core.trace_choice(refs, place) for refs in parts])


class List(list[Any]):
    """A list that a kernel makes. If an item is assigned to, the next pass makes it an array."""

    def __init__(self, items: Iterable[Any], kinds: dict[Any, Kind]) -> None:
        super().__init__(items)
        self.kinds = kinds

    def store(self, trace: Trace, value: Any) -> None:
        if not self or not all(map(is_number, self)):
            raise Error(
                "only a list of numbers can be assigned to; for more dimensions, numpy.zeros"
            )
        trace.widen(self.kinds, None, common_kind([*self, value]), carried)


class ListArray(Window):
    """Such an array. Its type widens to what is stored in it."""

    def __init__(self, trace: Trace, items: list[Any], kinds: dict[Any, Kind]) -> None:
        self.trace, self.kinds = trace, kinds
        self.kind = trace.widen(kinds, None, common_kind(items), carried)
        super().__init__(LocalMemory([len(items)], self.kind.dtype, zeroed=False))
        self._tags = LocalMemory([len(items)], TAG.dtype, zeroed=False) if self.kind.among else None
        self.fill(tuple(items))

    def _slot(self, indices: Sequence[Any]) -> Slot:
        tag = self._tags.element(indices) if self._tags else ()
        return Slot(self.kind, [*super()._slot(indices).refs, *tag])

    def _check_stored(self, value: Any) -> None:
        self.trace.widen(self.kinds, None, held_kind(value), carried)

    def element(self, key: Any) -> Slot:
        raise Error("an atomic cannot act on a list: make an array, with numpy.zeros")

    def __getitem__(self, key: Any) -> Any:
        return tuple(self)[key] if isinstance(key, slice) else super().__getitem__(key)


def listed(trace: Trace, site: Any, items: Iterable[Any]) -> Any:
    kinds = trace.kinds_at((site, "list"))
    return ListArray(trace, list(items), kinds) if kinds else List(items, kinds)
