"""Where paths through a kernel meet, a name that differs between them needs a variable."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .._core import Error, Op
from .._numbers.complex import Complex
from .._numbers.kind import CODES, TAG, Kind, carried, merged
from .._numbers.mixed import check_held, narrowed, tag_of
from .._numbers.number import (
    HOST_NUMBERS,
    Mixed,
    Val,
    as_chosen,
    convert,
    described,
    held_kind,
    is_number,
    kind_of,
    operand,
    plain,
)
from .._structures import Key, are_alike, is_same, leaves, parts_of, rebuilt
from .trace import Trace

Names = dict[str, Any]


class Slot:
    """A variable of the traced program, an accumulator, or an element.

    It has a ref for each part of its number, and then one for its tag, if its kind is mixed.
    """

    __slots__ = ("kind", "refs")

    def __init__(self, kind: Kind, refs: Sequence[int] = ()) -> None:
        self.kind = kind
        self.refs = refs or [
            _core.trace_apply(Op.Cast, CODES[of.dtype], [0]) for of in fields(kind)
        ]

    def load(self) -> Any:
        kind = self.kind
        if len(self.refs) == 1:
            code = CODES[kind.dtype]
            return Val(_core.trace_apply(Op.Cast, code, [(self.refs[0], code)]), kind)
        pairs = zip(self.refs, fields(kind), strict=True)
        loaded = [convert(Val(ref, of), of, copy=True) for ref, of in pairs]
        value = Complex(loaded[0], loaded[1], kind.plain) if kind.is_complex else loaded[0]
        return Mixed(value, loaded[-1], kind) if kind.among else value

    def store(self, value: Any) -> None:
        kind = self.kind
        kind_of(value)  # it must be a number
        if kind.among or kind.is_python_int:
            check_held(value, kind)
        if len(self.refs) == 1 and type(value) is not int:
            _core.trace_assign(self.refs[0], operand(value))
            return
        stored = [*parts_of(plain(value), kind), *[tag_of(value)] * bool(kind.among)]
        for ref, of, each in zip(self.refs, fields(kind), stored, strict=True):
            is_exact = type(each) is not int or of.is_integer
            _core.trace_assign(ref, operand(each if is_exact else float(each)))


@functools.lru_cache(maxsize=1024)
def fields(kind: Kind) -> tuple[Kind, ...]:
    """Of a Slot."""
    return (kind.plain.part,) * (1 + kind.is_complex) + (TAG,) * bool(kind.among)


@dataclasses.dataclass(frozen=True)
class Unusable:
    """What a name holds after a join, if reading it would be a mistake."""

    reason: str


class Undeclared:
    """What a name holds after a join that has no variable for it, as nothing has yet read it."""

    def __init__(self, kinds: dict[Any, Kind], key: Key, kind: Any, sources: list[Any]) -> None:
        self.kinds, self.key, self.kind, self.sources = kinds, key, kind, sources

    def declare(self, trace: Trace) -> None:
        trace.widen(self.kinds, self.key, self.kind, _wider)
        trace.is_stale = True
        sources, self.sources = self.sources, []
        for source in sources:
            if isinstance(source, Undeclared):
                source.declare(trace)


def used(trace: Trace, name: str, value: Any) -> Any:
    """What reading a name gives."""
    if type(value) is Unusable:
        raise Error(f"{name} {value.reason}")
    if type(value) is Undeclared:
        value.declare(trace)
        return _slot_for(trace, value.kind).load()
    if isinstance(value, tuple) and any(isinstance(v, Undeclared | tuple) for v in value):
        items = [used(trace, name, item) for item in value]
        return (
            value
            if all(a is b for a, b in zip(items, value, strict=True))
            else rebuilt(value, items)
        )
    return value


def _kind(trace: Trace, value: Any) -> Any:
    """Of what a variable can hold: a number's Kind, or an array's layout. Otherwise None."""
    if type(value) is Undeclared:
        return value.kind
    return held_kind(value) if is_number(value) else trace.arrays.copies.layout_of(value)


def _fit_one_variable(*kinds: Any) -> bool:
    """Whether one variable can hold them all."""
    return all(type(each) is Kind for each in kinds) or (None not in kinds and len({*kinds}) == 1)


def _wider(a: Any, b: Any) -> Any:
    return merged(a, b) if type(a) is type(b) is Kind else b


def _slot_for(trace: Trace, kind: Any) -> Any:
    return Slot(kind) if type(kind) is Kind else trace.arrays.copies.slot_for(kind)


UNASSIGNED = Unusable("may have no value here: give it one before the branch or loop that sets it")


class Join:
    """Declares its variables now, where all the paths that `arrive` can see them."""

    _widened: Callable[[Kind, Kind], Kind] = staticmethod(merged)

    def __init__(self, trace: Trace, site: Any, before: Names) -> None:
        self.trace, self.before = trace, before
        self.kinds = trace.kinds_at(site)
        trace.arrays.settle()
        self.slots = {key: _slot_for(trace, kind) for key, kind in self.kinds.items()}
        self.arrays_before = trace.arrays.memories
        self.arrivals: list[Names] = []

    def declare(self, key: Key, kind: Kind) -> None:
        """Spares a pass, for a variable that is sure to be needed."""
        if key not in self.slots:
            self.kinds[key], self.slots[key] = kind, Slot(kind)

    def _has_slot(self, key: Key, value: Any) -> bool:
        return key in self.slots and _fit_one_variable(self.kinds[key], _kind(self.trace, value))

    def store(self, names: Names) -> None:
        self.trace.arrays.settle()
        for name in dict.fromkeys(key[0] for key in self.slots):
            for key, value in leaves((name,), names.get(name)):
                if self._has_slot(key, value):
                    kind = _kind(self.trace, value)
                    if type(kind) is Kind:
                        kind = self.trace.widen(self.kinds, key, kind, self._widened)
                    if type(value) is Undeclared:
                        value.declare(self.trace)
                    elif kind == self.slots[key].kind:
                        self.slots[key].store(value)

    def arrive(self, names: Names) -> None:
        self.store(names)
        self.arrivals.append(dict(names))

    def result(self) -> Names:
        names = dict.fromkeys(name for arrival in self.arrivals for name in arrival)
        return {
            name: self._met(
                (name,),
                self.before.get(name, UNASSIGNED),
                [arrival.get(name, UNASSIGNED) for arrival in self.arrivals],
            )
            for name in names
        }

    def _met(self, key: Key, before: Any, values: list[Any]) -> Any:
        first = values[0]
        if first is before and all(value is before for value in values):
            return before
        for value in values:
            if type(value) is Unusable:
                return value
        if are_alike(*values):
            olds = before if are_alike(before, first) else [UNASSIGNED] * len(first)
            columns = enumerate(zip(olds, *values, strict=True))
            return rebuilt(first, [self._met((*key, k), old, new) for k, (old, *new) in columns])
        is_traced = isinstance(first, Val | Complex | Mixed | Undeclared) or (
            self.trace.arrays.has_made_since(first, self.arrays_before)
        )
        if not is_traced and all(is_same(first, value) for value in values):
            return first
        kinds = [_kind(self.trace, value) for value in values]
        if not _fit_one_variable(*kinds):
            return _mixed(values, kinds)
        kind = functools.reduce(_wider, kinds)
        if self._has_slot(key, first) and self.slots[key].kind == self.kinds[key]:
            return as_chosen(narrowed(self.slots[key].load(), kind), values)
        return Undeclared(self.kinds, key, kind, values)


JOINED = "only numbers, tuples of one length and class, and arrays of one shape and type"


def _mixed(values: Sequence[Any], kinds: Sequence[Any]) -> Unusable:
    what = dict.fromkeys(
        "a number" if type(kind) is Kind else "an array" if kind else described(value)
        for value, kind in zip(values, kinds, strict=True)
    )
    return Unusable(
        f"is {' or '.join(what)} that depends on the data, but {JOINED} can differ between "
        "branches or passes"
    )


BROKE = "<broke>"  # a name, for whether a loop's `else` is skipped


class LoopJoin(Join):
    """The head of a loop, and its end, which share their variables."""

    _widened = staticmethod(carried)

    def __init__(
        self, trace: Trace, site: Any, before: Names, assigned: Sequence[str], ends_at_head: bool
    ) -> None:
        super().__init__(trace, site, before)
        self.ends_at_head = ends_at_head  # as a `for` does; a `while` ends by breaking
        self.site = trace.path, site
        self.carried = [name for name in assigned if name in before]
        for name in self.carried:
            for key, value in leaves((name,), before[name]):
                if isinstance(value, (Val, Complex, Mixed, *HOST_NUMBERS)):
                    self.declare(key, held_kind(value))
        self.store(before)
        self.head = before

    def enter(self) -> Names:
        """The names as a pass begins."""
        self.head = self.before | {n: self._entered((n,), self.before[n]) for n in self.carried}
        return dict(self.head)

    def _entered(self, key: Key, value: Any) -> Any:
        if (self.site, "changes", key) in self.trace.notes:  # so that no variable can hold it
            return _CHANGING
        if isinstance(value, tuple):
            return rebuilt(value, [self._entered((*key, k), item) for k, item in enumerate(value)])
        if self._has_slot(key, value):
            return as_chosen(self.slots[key].load(), [value])
        if type(value) is Undeclared or (self.site, "is an array", key) in self.trace.notes:
            return Undeclared(self.kinds, key, _kind(self.trace, value), [value])
        return value

    def go_round(self, names: Names) -> None:
        if self.ends_at_head:
            self.arrive(names | {BROKE: False})
        else:
            self.store(names)
        for name in self.carried:
            self._compare((name,), self.head[name], names.get(name, UNASSIGNED))

    def _compare(self, key: Key, old: Any, new: Any) -> None:
        if is_same(old, new) or type(old) is Unusable:
            return
        if are_alike(old, new):
            for k, (a, b) in enumerate(zip(old, new, strict=True)):
                self._compare((*key, k), a, b)
        elif not _fit_one_variable(*(kinds := [_kind(self.trace, old), _kind(self.trace, new)])):
            self.trace.note((self.site, "changes", key))
        elif type(old) is Undeclared:
            old.sources.append(new)
        elif type(kinds[0]) is not Kind:  # it is copied only if the next pass reads it
            self.trace.note((self.site, "is an array", key))
        elif key not in self.slots:
            self.trace.widen(self.kinds, key, merged(*kinds))


_CHANGING = Unusable(f"changes from pass to pass of a loop, which {JOINED} can")
