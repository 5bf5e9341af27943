"""Control flow between loops. A body is a `with` block or a function."""

import contextlib
import functools
import operator
import sys
from collections.abc import Callable, Iterator
from types import TracebackType
from typing import Any, Self, overload

from .. import _core
from .._bodies.body import MAY_NOT_RUN, block_of, call_body, check_is_function
from .._core import Error
from .._numbers.arithmetic import truth
from .._numbers.kind import BOOL
from .._numbers.number import Scalar, Stored, Variable, handle_of, kind_of, scalar_of

Body = Callable[[], object]


class Block:
    """What `repeat`, `repeat_while` and `run_if` give a `with`. It is not a counter."""

    def __init__(self, call: str, end: Callable[[_core.Body], _core.Handle | None]) -> None:
        self._call, self._end = call, end
        self._passes: _core.Handle | None = None

    @property
    def passes(self) -> Scalar:
        """After the block of `repeat_while`: how many it made."""
        if self._passes is None:
            raise Error("passes are counted by repeat_while, and known after its block")
        return scalar_of(self._passes)

    def __enter__(self) -> Self:
        self._body = _core.Body(self._call)
        self._checks = block_of(self._call, sys._getframe(1))
        try:
            self._checks.__enter__()
        except BaseException:
            self._body.discard()
            raise
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            self._checks.__exit__(kind, error, traceback)
            if error is None:
                self._passes = self._end(self._body)
        finally:
            self._body.discard()

    @property
    def _may_not_run(self) -> bool:
        return self._call in MAY_NOT_RUN

    def _record(self, function: Body) -> Self:
        body = _core.Body(self._call)
        try:
            call_body(self._call, function)
            self._passes = self._end(body)
        finally:
            body.discard()
        return self


def _count(value: Any, what: str) -> int:
    if isinstance(value, Stored) or not hasattr(value, "__index__"):
        raise Error(f"{what} is a Python int; for one that is data, count down in repeat_while")
    if abs(value) >= 2**63:
        raise Error(f"{what} is too large for 64 bits")
    return operator.index(value)


@overload
def repeat(count: int) -> Block: ...
@overload
def repeat(count: int, body: Body) -> None: ...
def repeat(count: int, body: Body | None = None) -> Block | None:
    """`repeat(count, body)` calls `body` `count` times, and rolls up the passes that are alike.

    `with repeat(count):` runs its block once, and repeats what that recorded.
    """
    count = _count(count, "the count of repeat")
    if body is None:
        return Block("repeat", lambda recorded: recorded.end_repeat(count))
    check_is_function("repeat", body)
    _core.record_repeat(count, body)
    return None


@overload
def repeat_while(running: Variable, *, limit: int | None = None) -> Block: ...
@overload
def repeat_while(running: Variable, body: Body, *, limit: int | None = None) -> Scalar: ...
def repeat_while(
    running: Variable, body: Body | None = None, *, limit: int | None = None
) -> Block | Scalar:
    """Repeats while `running` is true, which is tested before each pass, at most `limit` times.

    Given a body, it returns the number of passes. A `with` has that as `passes`, afterwards.
    """
    if not isinstance(running, Variable) or running._kind != BOOL:
        raise Error("repeat_while tests a sennit.Variable(True), which its body sets")
    most = None if limit is None else _count(limit, "the limit of repeat_while")
    block = Block("repeat_while", lambda recorded: recorded.end_while(running._held, most))
    return block if body is None else block._record(body).passes


def _stored(value: Any) -> _core.Handle:
    return handle_of(value if isinstance(value, Stored) else Scalar(value))


@overload
def run_if(flag: Any) -> Block: ...
@overload
def run_if(flag: Any, body: Body, otherwise: Body | None = None) -> None: ...
def run_if(flag: Any, body: Body | None = None, otherwise: Body | None = None) -> Block | None:
    """Runs a body if `flag`, a Scalar or a Variable, is true at that point."""
    kind_of(flag)  # it must be a number
    tested = _stored(truth(flag))
    block = Block("run_if", lambda recorded: recorded.end_if(tested))
    if body is None and otherwise is None:
        return block
    if body is not None and otherwise is None:
        block._record(body)
    else:
        _record_switch("run_if", tested, {1: body, 0: otherwise})
    return None


def run_switch(choice: Any, *cases: Body) -> None:
    """Runs the case that `choice` counts to, from 0. If there is no such case, none runs."""
    if not kind_of(choice).is_integer:
        raise Error("run_switch chooses by an integer")
    _record_switch("run_switch", _stored(choice), dict(enumerate(cases)))


def _record_switch(call: str, choice: _core.Handle, cases: dict[int, Any]) -> None:
    bodies = [(value, functools.partial(call_body, call, body)) for value, body in cases.items()]
    _core.record_switch(call, choice, bodies)


@contextlib.contextmanager
def backend(name: str) -> Iterator[None]:
    """In `with backend("cuda"):`, this thread uses that in place of SENNIT_BACKEND's.

    The others are "cpu" and "reference". Work on arrays that are on the GPU runs there anyway.
    """
    scope = _core.BackendScope()
    scope.begin(name)
    try:
        yield
    finally:
        scope.end()


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """`with deferred():` lets transfers and Python steps on Views wait, as loops on Views do.

    Work on another library's array still finishes before its call returns.
    """
    _core.begin_deferred()
    succeeded = False
    try:
        yield
        succeeded = True
    finally:
        _core.end_deferred(succeeded)
