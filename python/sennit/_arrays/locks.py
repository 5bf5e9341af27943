"""While a body is recorded, NumPy must leave its arrays alone: a replay would not do it again.

An array that the body reaches is read-only meanwhile, and `watched.py` tells of what reads it.
"""

import os
import threading
import zlib
from typing import Any

import numpy as np

from .. import _core
from .._core import Error
from .foreign import Array, as_numpy, is_array, is_tensor

ADVICE = (
    "a write from Python would happen once, now, and not each time that the graph runs: use a "
    "loop, sennit.fill, sennit.deep_copy or sennit.on_host, or write before the call"
)


class CapturedWrite(Error, ValueError):
    """NumPy's own complaint is a ValueError."""


class _Hold:
    def __init__(self, array: Array, was_writable: bool) -> None:
        self.array, self.was_writable, self.count = array, was_writable, 0


_mutex = threading.RLock()
_holds: dict[int, _Hold] = {}
_holders: set["Locks"] = set()  # on any thread


class _OfThread(threading.local):
    def __init__(self) -> None:
        self.open: list[Locks] = []


_thread = _OfThread()


def plain(array: Array) -> Array:
    """The same memory, unwatched."""
    return np.ndarray.view(array, np.ndarray)


def _version_of(value: Any) -> int:
    """It changes when something that cannot be locked is written."""
    if is_tensor(value):
        return 0 if value.is_inference() else int(value._version)
    try:
        return zlib.crc32(as_numpy(value).tobytes())
    except Error:
        return 0


class Locks:
    def __init__(self) -> None:
        self._holds: dict[int, _Hold] = {}
        self._others: dict[int, tuple[Any, int]] = {}
        self.read: list[Array] = []  # by Python
        self._written: list[tuple[Array, str]] = []  # by loops
        self._stack = _thread.open
        self._stack.append(self)

    def add(self, value: Any, is_writable: bool | None = None) -> None:
        if not isinstance(value, np.ndarray):
            is_foreign = not hasattr(type(value), "_handle") and is_array(value)
            if is_foreign and id(value) not in self._others:
                self._others[id(value)] = value, _version_of(value)
            return
        with _mutex:
            if id(value) in self._holds:
                return
            was_writable = value.flags.writeable if is_writable is None else is_writable
            hold = self._holds[id(value)] = _holds.setdefault(id(value), _Hold(value, was_writable))
            hold.count += 1
            _holders.add(self)
            _core.set_writeable(value, False)
            _core.set_watched(value, True)
        if isinstance(value.base, np.ndarray):
            self.add(value.base)

    def release(self, raised: BaseException | None = None, checks: bool = True) -> None:
        """Raises if the body did what a replay would not. `raised` is what the body raised."""
        if self in self._stack:
            self._stack.remove(self)
        with _mutex:
            holds, self._holds = self._holds, {}
            _holders.discard(self)
            for key, hold in holds.items():
                hold.count -= 1
                if not hold.count:
                    del _holds[key]
                    _core.set_watched(hold.array, False)
                    _core.set_writeable(hold.array, hold.was_writable)
        if checks and holds and type(raised) is ValueError and "read-only" in str(raised):
            message = f"an array is read-only while it is captured, since {ADVICE}"
            raise CapturedWrite(message) from raised
        if checks and raised is None:
            self._check()

    def _check(self) -> None:
        for value, version in self._others.values():
            if _version_of(value) != version:
                name = "a tensor" if is_tensor(value) else "a buffer"
                raise CapturedWrite(f"{name} was changed while it was captured, but {ADVICE}")
        for written, label in self._written:
            if any(_overlap(written, each) for each in self.read):
                raise Error(
                    f'Python reads the array "{label}" while it is captured, but loops write it, '
                    "and have not run: use a reduction or sennit.on_host, or read it outside"
                )


def _recover_in_child() -> None:
    """Bodies that other threads were recording will never end."""
    for locks in _holders.difference(_thread.open):
        locks.release(checks=False)
    _mutex.release()


os.register_at_fork(
    before=_mutex.acquire, after_in_parent=_mutex.release, after_in_child=_recover_in_child
)


def _overlap(a: Array, b: Array) -> bool:
    try:
        return np.shares_memory(a, b, max_work=1000)  # type: ignore[arg-type,unused-ignore]
    except np.exceptions.TooHardError:
        return True


def lock_if_recording(value: Any, is_writable: bool | None = None) -> None:
    if _thread.open:
        _thread.open[0].add(value, is_writable)


def note_read(array: Array) -> None:
    for locks in _thread.open:
        locks.read.append(plain(array))


def note_write(array: Array, label: str) -> None:
    for locks in _thread.open:
        locks._written.append((plain(array), label))


def is_writable(array: Array) -> bool:
    """But for locks."""
    if hold := _holds.get(id(array)):
        return hold.was_writable
    if array.flags.writeable or id(array.base) not in _holds:
        return bool(array.flags.writeable)
    # It was made from a locked array in a way that is not watched, and so was born read-only.
    relatives = [
        h for h in list(_holds.values()) if array.base is h.array or array.base is h.array.base
    ]
    return all(hold.was_writable for hold in relatives) and not is_broadcast(array)


def is_broadcast(array: Array) -> bool:
    return any(step == 0 and n > 1 for step, n in zip(array.strides, array.shape, strict=True))
