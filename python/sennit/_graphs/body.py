"""Checks on a body that is recorded once and run many times."""

import collections
import contextlib
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any

from .._arrays.locks import Locks
from .._core import Error
from .._numbers.number import described, is_number
from .._tracing.join import is_same
from .changes import Change, changes_in, is_data, rebinding_error
from .reach import MISSING, Reach
from .usage import Usage, around_with

REPEATS = ("repeat", "repeat_while")


@contextlib.contextmanager
def locked(arrays: Iterable[Any]) -> Iterator[None]:
    locks = Locks()
    try:
        for array in arrays:
            locks.add(array)
        yield
    except BaseException as error:
        locks.release(error)
        raise
    locks.release()


def _check(call: str, change: Change) -> None:
    is_carried_number = call in REPEATS and is_number(change.old) and change.old_reads
    if is_carried_number or (
        (change.is_of_data or (is_number(change.old) and is_data(change.new))) and change.is_carried
    ):
        raise rebinding_error(call, change)


def call_body(call: str, body: Callable[[], object]) -> None:
    if not callable(body):
        raise Error(
            f"the body of {call} is a function of no arguments, and this is {described(body)}"
        )
    reach = Reach([("", body)])
    with locked(reach.arrays.values()):
        body()
    for change in changes_in(reach):
        is_conditional = call.startswith("run_") and change.is_of_data
        _check(call, change._replace(old_reads=1) if is_conditional else change)


@contextlib.contextmanager
def block_of(call: str, frame: FrameType) -> Iterator[None]:
    """Around the block of the `with` that `frame` is entering."""
    inside, after = around_with(frame)
    mentioned = inside.loads.keys() | inside.stores.keys()

    def values() -> dict[str, Any]:
        scope = collections.ChainMap(frame.f_locals, frame.f_globals)
        names = {name: scope[name] for name in mentioned if name in scope}
        return names

    before = values()
    reach = Reach([each for each in before.items() if inside.loads[each[0]]], inside)
    with locked(reach.arrays.values()):
        yield
    now = values()
    for name, old in before.items():
        if not is_same(old, new := now.get(name, MISSING)):
            _check_local(call, Change(name, old, new, inside.reads_old_value(name)), after)
    for change in changes_in(reach):
        _check(call, change)


def _check_local(call: str, change: Change, after: Usage) -> None:
    _check(call, change)
    # Whether or not the body runs, the name would keep what it gave.
    was_value = change.is_of_data or is_number(change.old)
    if call == "run_if" and was_value and after.reads_old_value(change.name):
        raise rebinding_error(call, change)
