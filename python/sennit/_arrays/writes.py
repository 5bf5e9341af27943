"""How the loops of the bodies being recorded use other libraries' arrays."""

import contextlib
import threading
from collections.abc import Iterator

import numpy as np

from .._core import Error
from .foreign import Array

ADVICE = (
    "a write from Python would happen once, now, and not each time that the graph runs: use a "
    "loop, sennit.fill, sennit.deep_copy or sennit.on_host, or write before the call"
)


class CapturedWrite(Error, ValueError):
    """NumPy's complaint about a read-only array is a ValueError."""


class Accesses:
    def __init__(self) -> None:
        self.written: dict[int, tuple[Array, str]] = {}  # by id, with the label
        self.first: dict[int, tuple[Array, bool]] = {}  # by id, in order: whether it is a read

    def reads_first(self, array: Array) -> bool:
        met = (is_read for of, is_read in self.first.values() if np.may_share_memory(of, array))
        return next(met, False)


class _OfThread(threading.local):
    open: tuple[Accesses, ...] = ()


_thread = _OfThread()


@contextlib.contextmanager
def collected() -> Iterator[Accesses]:
    outer, accesses = _thread.open, Accesses()
    _thread.open = (*outer, accesses)
    try:
        yield accesses
    finally:
        _thread.open = outer


def note_read(array: Array) -> None:
    for accesses in _thread.open:
        accesses.first.setdefault(id(array), (array, True))


def note_write(array: Array, label: str) -> None:
    for accesses in _thread.open:
        accesses.first.setdefault(id(array), (array, False))
        accesses.written[id(array)] = array, label
