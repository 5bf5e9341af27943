"""Which of other libraries' arrays are written by the loops of the bodies being recorded."""

import contextlib
import threading
from collections.abc import Iterator

from .._core import Error
from .foreign import Array

ADVICE = (
    "a write from Python would happen once, now, and not each time that the graph runs: use a "
    "loop, sennit.fill, sennit.deep_copy or sennit.on_host, or write before the call"
)

Writes = list[tuple[Array, str]]  # with their labels


class CapturedWrite(Error, ValueError):
    """NumPy's complaint about a read-only array is a ValueError."""


class _OfThread(threading.local):
    open: tuple[Writes, ...] = ()


_thread = _OfThread()


@contextlib.contextmanager
def collected() -> Iterator[Writes]:
    outer, writes = _thread.open, Writes()
    _thread.open = (*outer, writes)
    try:
        yield writes
    finally:
        _thread.open = outer


def note_write(array: Array, label: str) -> None:
    for writes in _thread.open:
        writes.append((array, label))
