"""What a body changed of the Python that it can reach. Replaying it will not do that again."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import _core
from .._arrays.foreign import is_array
from .._arrays.view import View
from .._core import Check, Error
from .._numbers.number import Number
from .._structures import is_same, leaves
from .guards import MISSING, Guard
from .reach import Reach


class Change(NamedTuple):
    name: str
    old: Any
    new: Any
    is_read: bool  # so that running the body again could record other calls
    is_tally: bool  # as `calls += 1` or `log.append(...)`
    guard: Guard | None = None  # None for a local


def holds_data(value: Any) -> bool:
    """Whether it means memory that a graph may hold."""
    return any(isinstance(of, View | Number) or is_array(of) for _, of in leaves((), value))


def changes_in(reach: Reach) -> Iterator[Change]:
    for place, guard in reach.guards.items():
        if _core.first_broken((guard,)) < 0:
            continue
        names = reach.names[place]
        is_read = any(usage.reads_old_value(name) for usage in reach.usages for name in names)
        is_tally = any(names & usage.tallies for usage in reach.usages)
        for name, old, new in _differences(min(names), guard):
            adds_data = is_tally and holds_data(new)
            is_unexplained = not (is_tally or guard.is_of_one_name)
            yield Change(name, old, new, is_read or adds_data or is_unexplained, is_tally, guard)


def _differences(name: str, guard: Guard) -> Iterator[tuple[str, Any, Any]]:
    if guard.is_of_one_name:
        yield name, guard.value, guard.get()
        return
    before: dict[Any, Any] = {}
    now: dict[Any, Any] = {}
    if guard.check == Check.Entries:
        before, now = dict(zip(guard.key, guard.value, strict=True)), dict(guard.holder)
    elif guard.check == Check.Items:
        before, now = dict(enumerate(guard.value)), dict(enumerate(guard.holder))
    if not (before or now):
        yield name, guard.holder, guard.holder
    for key in before | now:
        if not is_same(old := before.get(key, MISSING), new := now.get(key, MISSING)):
            yield f"{name}[{key!r}]", old, new


def rebinding_error(call: str, change: Change) -> Error:
    if isinstance(change.old, View) or is_array(change.old):
        advice = "swap arrays with sennit.rotate, or record two steps"
    elif change.old is MISSING and change.guard and not change.guard.is_of_one_name:
        advice = "add to a list or a dict in sennit.on_host"
    else:
        advice = "keep a number in a sennit.Variable, and store to it with set() or +="
    return Error(
        f"the body of {call} rebinds {change.name}, but it is recorded once, and a graph holds "
        f"values and not Python's names: {advice}"
    )
