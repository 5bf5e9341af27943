"""Checks on a body that is recorded once, and run any number of times."""

import ast
import builtins
import collections
import contextlib
import zlib
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any

import numpy as np

from .._arrays import writes
from .._arrays.foreign import AddressOnGpu, Array
from .._arrays.view import hash_on_gpu
from .._core import Check, Error
from .._numbers.number import described
from .._structures import is_same
from .._tracing.definition import jumps_in, own_nodes
from .._tracing.reads import thread
from .._tracing.source import has_source, with_statement_at
from .aliases import Scope, arrays_in
from .array_uses import ArrayUses
from .changes import Change, changes_in, holds_data, rebinding_error
from .guards import MISSING
from .reach import Reach
from .usage import around_with, usage_without_source

MAY_RUN_AGAIN = ("repeat", "repeat_while")
MAY_NOT_RUN = ("repeat_while", "run_if", "run_switch")


@contextlib.contextmanager
def _leaving_arrays_alone(call: str, uses: ArrayUses, reach: Reach) -> Iterator[None]:
    """Python's use of an array would happen now, before the loops, and not again."""
    unsure = reach.arrays if uses.writes_unknown else uses.unsure
    arrays = [*(array for array, _ in uses.used.values()), *_memory_of(unsure.values())]
    before = [*map(_digest_of, arrays)]
    with writes.collected() as accesses:
        yield
    if before != [*map(_digest_of, arrays)]:
        raise writes.CapturedWrite(
            f"the body of {call} has written to an array, but {writes.ADVICE}"
        )
    outside = _memory_of(reach.arrays.values()) if uses.gives_new else []
    for other, label in accesses.written.values():
        lines = [line for array, line in uses.used.values() if _overlap(array, other)]
        if uses.gives_new and not any(_overlap(array, other) for array in outside):
            lines += [uses.line_using_new] if uses.line_using_new else []
            if not lines and call in MAY_RUN_AGAIN and accesses.reads_first(other):
                raise Error(
                    f'the body of {call} is recorded once, so its array "{label}" would be made '
                    "once, and keep what the last pass left in it: make a sennit.View, or fill it"
                )
        if lines:
            raise Error(
                f'Python reads or writes the array "{label}" at line {lines[0]}, while the body of '
                f"{call} is recorded. But its loops write that, and have not run: use a loop, a "
                "reduction or sennit.on_host, or do it outside"
            )


def _memory_of(values: Iterable[Any]) -> list[Array]:
    return [array for value in values for array in arrays_in(value)]


def _digest_of(array: Array) -> int:
    return (
        hash_on_gpu(array.shared)
        if isinstance(array, AddressOnGpu)
        else zlib.crc32(array.tobytes())
    )


def _overlap(a: Array, b: Array) -> bool:
    try:
        return np.shares_memory(a, b, max_work=1000)  # type: ignore[arg-type,unused-ignore]
    except np.exceptions.TooHardError:
        return True


def _is_wrong(call: str, change: Change, is_read_later: bool) -> bool:
    if change.old is MISSING and not holds_data(change.new):
        is_of_container = change.guard and not change.guard.is_of_one_name
        is_cache = call not in MAY_NOT_RUN and not change.is_tally
        if (is_of_container or change.is_read) and (call == "capture" or is_cache):
            return False
    if call == "capture":
        return change.is_read and holds_data(change.old)
    if change.is_read or change.is_tally:
        return True
    # If the body does not run, a Scalar that it made holds zero, and a number is set all the same.
    is_variable = not change.guard or change.guard.check == Check.Cell
    is_zero = call == "repeat_while" and type(change.old) in (int, float) and change.old == 0
    had_no_value = (
        change.old is None or change.old is MISSING or (is_zero and holds_data(change.new))
    )
    return call in MAY_NOT_RUN and is_read_later and not (is_variable and had_no_value)


def _check(call: str, reach: Reach, uses: ArrayUses) -> None:
    if call in MAY_RUN_AGAIN and (volatile := reach.volatile or uses.volatile):
        raise Error(
            f"the body of {call} is recorded once, so {volatile} would give every pass the "
            "same: count in a sennit.Variable, or draw with sennit.Random in a kernel"
        )
    for change in changes_in(reach):
        if _is_wrong(call, change, is_read_later=True):
            raise rebinding_error(call, change)


def check_is_function(call: str, body: object) -> None:
    if not callable(body):
        raise Error(
            f"the body of {call} is a function of no arguments, and this is {described(body)}"
        )


def call_body(call: str, body: Callable[[], object]) -> None:
    check_is_function(call, body)
    if thread.reads:  # the walker makes its own checks
        body()
        return
    reach, uses = Reach([("", body)]), ArrayUses()
    uses.call(body, [], {})
    with _leaving_arrays_alone(call, uses, reach):
        body()
    _check(call, reach, uses)


def _check_no_jump(call: str, block: ast.With) -> None:
    for statement in block.body:
        leaving = (ast.Return, ast.Yield, ast.YieldFrom, ast.Await)
        if jumps_in(statement) or any(isinstance(node, leaving) for node in own_nodes(statement)):
            raise Error(
                f"the block of {call} is recorded once, so it cannot be left by return, break, "
                "continue or yield: to stop early, set the Variable of a repeat_while"
            )


@contextlib.contextmanager
def block_of(call: str, frame: FrameType) -> Iterator[None]:
    """Around the block of the `with` that `frame` is entering."""
    if block := with_statement_at(frame):
        _check_no_jump(call, block)
        inside, after = around_with(block)
    elif has_source(frame):
        raise Error(f"{call} is entered by a `with` statement of its own, or is given a function")
    else:
        inside = after = usage_without_source(frame.f_code)
    loaded = inside.loads | inside.tallies

    def values() -> dict[str, Any]:
        scope = collections.ChainMap(frame.f_locals, frame.f_globals)
        return {name: scope[name] for name in loaded | inside.stores.keys() if name in scope}

    before = values()
    roots = {name for name in loaded if inside.reads_old_value(name) or name in inside.tallies}
    reach = Reach([each for each in before.items() if each[0] in roots], inside)
    uses = ArrayUses()
    if block:
        uses.run(block.body, Scope({}, dict(frame.f_locals), frame.f_globals, vars(builtins)))
    else:
        uses.unsure = reach.arrays
    with _leaving_arrays_alone(call, uses, reach):
        yield
    now = values()
    for name, old in before.items():
        new, is_tally = now.get(name, MISSING), name in inside.tallies - inside.first_stored
        change = Change(name, old, new, inside.reads_old_value(name), is_tally)
        is_read_later = after.reads_old_value(name) or name in frame.f_code.co_cellvars
        if not is_same(old, new) and _is_wrong(call, change, is_read_later):
            raise rebinding_error(call, change)
    _check(call, reach, uses)
