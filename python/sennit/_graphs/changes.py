"""What a body changed of the Python that it can reach. Replaying it will not do that again."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import _core
from .._arrays.foreign import is_array
from .._arrays.view import View
from .._core import Check, Error
from .._numbers.number import Number, is_number
from .._tracing.join import is_same, leaves
from .reach import MISSING, Guard, Reach


class Change(NamedTuple):
    name: str
    old: Any
    new: Any
    old_reads: int  # how often the body may have read the old value, other than to update it
    guard: Guard | None = None

    @property
    def is_of_data(self) -> bool:
        """Whether the name meant memory that a graph may hold."""
        return any(is_data(leaf) for _, leaf in leaves((), self.old))

    @property
    def is_carried(self) -> bool:
        """Whether running the body again could record other calls."""
        is_counter = is_number(self.old) and not (self.is_of_data or is_data(self.new))
        return self.old_reads > (1 if is_counter else 0)


def is_data(value: Any) -> bool:
    return isinstance(value, View | Number) or is_array(value)


def changes_in(reach: Reach) -> Iterator[Change]:
    for name, guard in zip(reach.names, reach.guards, strict=True):
        if _core.first_broken((guard,)) < 0:
            continue
        check, holder, key, old = guard
        reads = reach.reads_old_value(name)
        if check in (Check.Items, Check.Entries):
            before = dict(zip(key, old, strict=True) if key else enumerate(old))
            now = holder if check == Check.Entries else dict(enumerate(holder))
            for place, item in before.items():
                if not is_same(item, new := now.get(place, MISSING)):
                    yield Change(f"{name}[{place!r}]", item, new, reads, guard)
            yield Change(name, None, None, reads - 1, guard)  # it may only have been added to
        elif check in (Check.Item, Check.NoItem):
            yield Change(name, old, holder.get(key, MISSING), reads, guard)
        elif check == Check.Attribute:
            yield Change(name, old, getattr(holder, key, MISSING), reads, guard)
        elif check == Check.Cell:
            yield Change(name, old, holder.cell_contents, reads, guard)
        else:
            yield Change(name, None, None, reads - 1, guard)


def rebinding_error(call: str, change: Change) -> Error:
    if isinstance(change.old, Number) or not change.is_of_data:
        advice = "make it a sennit.Variable, and store to it with set() or +="
    else:
        advice = "swap arrays with sennit.rotate, or record two steps"
    return Error(
        f"the body of {call} rebinds {change.name}, but it is recorded once, and a graph holds "
        f"values and not Python's names: {advice}"
    )
