"""While a body is recorded, its arrays are read-only: NumPy's writes would not be replayed."""

import threading
from typing import Any

import numpy as np

from .. import _core
from .._core import Error
from .foreign import Array, is_tensor

ADVICE = (
    "a write from Python would happen once, now, and not each time that the graph runs: use a "
    "loop, sennit.fill, sennit.deep_copy or sennit.on_host, or write before the call"
)


class CapturedWrite(Error, ValueError):
    """NumPy's own complaint is a ValueError."""


_mutex = threading.Lock()
_counts: dict[int, int] = {}  # of the Locks that hold each array


class _OfThread(threading.local):
    def __init__(self) -> None:
        self.open: list[Locks] = []


_thread = _OfThread()


class Locks:
    def __init__(self) -> None:
        self._arrays: dict[int, Array] = {}
        self._read_only: dict[int, Array] = {}  # by their user's wish
        self._tensors: dict[int, tuple[Any, int]] = {}
        self._stack = _thread.open
        self._stack.append(self)

    def add(self, value: Any, was_there_before: bool = True) -> None:
        if is_tensor(value) and not value.is_inference():
            self._tensors.setdefault(id(value), (value, value._version))
        if not isinstance(value, np.ndarray):
            return
        if not (value.flags.writeable or id(value) in _counts):
            if was_there_before and len(self._stack) == 1:
                self._read_only[id(value)] = value
            if not is_writable(value):
                return
        with _mutex:
            for array in (value, value.base):
                if not isinstance(array, np.ndarray) or id(array) in self._arrays:
                    continue
                if array is value or array.flags.writeable or id(array) in _counts:
                    self._arrays[id(array)] = array
                    _counts[id(array)] = _counts.get(id(array), 0) + 1
                    _core.set_writeable(array, False)

    def release(self, raised: BaseException | None = None, checks: bool = True) -> None:
        """Raises if a write was tried, which NumPy's `raised` shows, or if a tensor was written."""
        if self in self._stack:
            self._stack.remove(self)
        with _mutex:
            for key, array in self._arrays.items():
                _counts[key] -= 1
                if not _counts[key]:
                    del _counts[key]
                    _core.set_writeable(array, True)
        had_arrays, self._arrays = bool(self._arrays), {}
        tensors, self._tensors = self._tensors, {}
        if not checks:
            return
        if had_arrays and type(raised) is ValueError and "read-only" in str(raised):
            raise CapturedWrite(
                f"an array is read-only while it is captured, since {ADVICE}"
            ) from raised
        if raised is None and any(
            tensor._version != version for tensor, version in tensors.values()
        ):
            raise CapturedWrite(f"a tensor was changed while it was captured, but {ADVICE}")


def lock_if_recording(value: Any) -> None:
    if _thread.open:
        _thread.open[0].add(value, was_there_before=False)


def is_writable(array: Array) -> bool:
    """But for locks. A slice of a locked array is born read-only."""
    if array.flags.writeable or id(array) in _counts:
        return True
    if any(id(array) in locks._read_only for locks in _thread.open):
        return False
    is_broadcast = any(s == 0 and n > 1 for s, n in zip(array.strides, array.shape, strict=True))
    return id(array.base) in _counts and not is_broadcast
