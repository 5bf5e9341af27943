"""Run-time checks, for where Python would raise an exception or 64 bits would not hold an int."""

import contextlib
import math
import threading
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from .. import _core
from .._core import Error, Op
from .kind import BOOL, INT, LIMITS, PYTHON_BOOL, DType, Kind, clamped
from .number import (
    Number,
    apply,
    bounded,
    bounds_of,
    convert,
    is_partial,
    kind_of,
    operand,
    plain,
)

MOST_VALUES = 3  # in a message
TOO_LARGE = (
    "a Python int needs more than 64 bits: make it a float, or a numpy.uint64 if it is to wrap"
)


class Site(Protocol):
    """The statement that is being traced."""

    def is_sure_to_run(self) -> bool: ...

    def here(self) -> str: ...


class _OfThread(threading.local):
    site: Site | None = None
    # Python would run the code being traced only where each condition has the value beside it.
    guards: tuple[tuple[Any, bool], ...] = ()


_thread = _OfThread()


@contextlib.contextmanager
def checking_at(site: Site) -> Iterator[None]:
    outer, _thread.site = _thread.site, site
    try:
        yield
    finally:
        _thread.site = outer


@contextlib.contextmanager
def assuming(condition: Any, value: bool = True) -> Iterator[None]:
    """For code that is evaluated without a branch: its checks count only if Python would run it."""
    outer = _thread.guards
    _thread.guards = (*outer, (condition, value))
    try:
        yield
    finally:
        _thread.guards = outer


def unchecked() -> contextlib.AbstractContextManager[None]:
    return assuming(False)


@contextlib.contextmanager
def checked() -> Iterator[None]:
    """Undoes `unchecked`."""
    outer, _thread.guards = _thread.guards, ()
    try:
        yield
    finally:
        _thread.guards = outer


def open_guards() -> list[tuple[Any, bool]]:
    """Those of `assuming` that the data decides, and no partial result."""
    return [
        each for each in _thread.guards if isinstance(each[0], Number) and not is_partial(each[0])
    ]


def escaped(text: str) -> str:
    """For a format string."""
    return text.replace("{", "{{").replace("}", "}}")


def require(holds: Any, message: str, *values: Any) -> None:
    """Fails unless `holds`. `message` is a format string for `values`."""
    if not isinstance(holds, Number) and holds:
        return
    site, guards = _thread.site, _thread.guards
    if any(not isinstance(each, Number) and bool(each) != value for each, value in guards):
        return
    is_known = not any(isinstance(each, Number) for each in (holds, *values))
    if is_known and not guards and (site is None or site.is_sure_to_run()):
        raise Error(message.format(*values))
    if not _core.is_tracing():
        return  # between loops there are only Scalars, whose arithmetic is NumPy's
    for condition, value in guards:
        skips = apply(Op.Not, BOOL, condition) if value else condition
        holds = apply(Op.Or, BOOL, holds, skips)
    if not any(isinstance(each, Number) for each in values):
        message, values = escaped(message.format(*values)), ()
    place = f"{escaped(site.here())}: " if site else ""
    _core.trace_check(operand(holds), place + message, [operand(value) for value in values])


def check(holds: Any, message: str, *values: Any) -> None:
    """As `require`, but leaves alone what depends on a reduction's accumulator."""
    if holds is not True and not is_partial(
        holds, *values, *(condition for condition, _ in _thread.guards)
    ):
        require(holds, message, *values)


def is_within(value: Any, lo: int, hi: int) -> Any:
    """Of an integer. Its bounds often settle that, and then this is a Python bool."""
    least, most = bounds_of(value)
    if most < lo or least > hi or (lo <= least and most <= hi):
        return lo <= least and most <= hi
    if not _core.is_tracing():
        return True
    kind = Kind(value.dtype)
    ends = [(Op.Ge, lo)] * (least < lo) + [(Op.Le, hi)] * (most > hi)
    tests = [apply(op, kind, value, end, gives=PYTHON_BOOL) for op, end in ends]
    return tests[0] if len(tests) == 1 else apply(Op.And, PYTHON_BOOL, *tests)


def _fits(value: Any, dtype: DType) -> Any:
    if kind_of(value).is_integer:
        return is_within(value, *LIMITS[dtype])
    least, most = LIMITS[dtype]
    if not isinstance(value, Number):
        return least - 1 < float(value) < most + 1
    if not _core.is_tracing():
        return True
    # The fraction is dropped. Where least - 1 would round to least, no float lies between them.
    kind = Kind(value.dtype).accumulating
    is_exact = int(kind.dtype.type(least - 1)) == least - 1
    above = apply(Op.Gt if is_exact else Op.Ge, kind, value, least - is_exact, gives=BOOL)
    return apply(Op.And, BOOL, above, apply(Op.Lt, kind, value, most + 1, gives=BOOL))


def check_fits(value: Any, dtype: DType) -> None:
    """That a real number, without its fraction, is one that an integer type holds."""
    value = plain(value)
    if not is_partial(value) and (holds := _fits(value, dtype)) is not True:
        check(holds, f"{{}} does not fit in {dtype}", value)


def check_stored(value: Any, dtype: DType) -> None:
    """As NumPy checks a store to an element. It lets its own integers wrap to an unsigned type."""
    if dtype.kind not in "iu":
        return
    if kind_of(value).is_complex:
        raise Error("a real number is needed, and this one is complex")
    kinds = kind_of(value).among or (kind_of(value),)
    if dtype.kind == "i" or any(kind.weak or not kind.is_integer for kind in kinds):
        check_fits(value, dtype)


def as_int(value: Any, message: str = TOO_LARGE) -> Any:
    """An integer of any type, as a Python int that an int64 holds."""
    value = plain(value)
    if isinstance(value, Number) and value._kind.weak and value.dtype == INT.dtype:
        return value
    check(is_within(value, *LIMITS[INT.dtype]), message)
    if not isinstance(value, Number):
        return clamped(bounds_of(value), INT.dtype)[0]
    return bounded(convert(value, INT), *clamped(bounds_of(value), INT.dtype))


def check_finite(result: Any, given: Sequence[Any], message: str, may_be_nan: bool = True) -> None:
    """Python raises if an infinity comes of finite numbers, or a NaN of what is not one."""
    holds = abs(result) != math.inf
    for value in given:
        holds = holds | (abs(value) == math.inf)
    if may_be_nan:
        holds = holds & (result == result)
        for value in given:
            holds = holds | (value != value)
    check(holds, message, *given)
