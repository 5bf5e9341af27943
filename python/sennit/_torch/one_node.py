"""Ranks that share memory."""

import itertools
import threading
from collections.abc import Sequence

import torch
from torch import Tensor

from .._comm import Collective, LocalGroup
from .._core import Combine, Error
from .._numbers.kind import CODES
from .ranks import Message

# bfloat16 comes last, and NumPy knows it only with ml_dtypes.
_TYPES = {getattr(torch, dtype.name): code for dtype, code in CODES.items()}
_TYPES[torch.bfloat16] = _TYPES[torch.float16] + 1
REDUCIBLE = frozenset(_TYPES)
_USERS, _OURS = 0, 1  # channels


class _Sent:
    def __init__(self, group: LocalGroup, peer: int, size: int) -> None:
        self._group, self._peer, self._size = group, peer, size

    def wait(self, timeout: float) -> int:
        self._group.await_room(self._peer, self._size, timeout)
        return self._peer

    def has_ended(self) -> bool:
        return True


class _Expected:
    """`unfinished` keeps it, and so its tensor, for as long as a message may be written there."""

    def __init__(
        self, group: LocalGroup, data: Tensor, peer: int, tag: int, unfinished: set["_Expected"]
    ) -> None:
        self._group, self._data, self._unfinished = group, data, unfinished
        self._source: int | None = None
        self._failure: BaseException | None = None
        self._lock = threading.Lock()
        self._request = group.expect(data.data_ptr(), data.nbytes, peer, tag, _USERS, False)
        unfinished.add(self)

    def _finish(self, timeout: float | None) -> None:
        if self in self._unfinished:
            try:
                self._source = self._group.finish(self._request, timeout)
            except BaseException as error:
                self._failure = error
            if self._source is not None or self._failure:
                self._unfinished.discard(self)

    def wait(self, timeout: float) -> int:
        with self._lock:
            self._finish(timeout)
        if self._source is None:
            raise self._failure or Error("the receive has failed")
        return self._source

    def has_ended(self) -> bool:
        if self._lock.acquire(blocking=False):
            self._finish(None)
            self._lock.release()
        return self not in self._unfinished


class OneNode:
    """See `Ranks`."""

    def __init__(self, group: LocalGroup, timeout: float) -> None:
        self._group, self.timeout = group, timeout
        self._unfinished: set[_Expected] = set()

    def _reduce(
        self, kind: Collective, source: Tensor, target: Tensor, combine: Combine, root: int = 0
    ) -> None:
        self._group.reduce(
            kind,
            source.data_ptr(),
            target.data_ptr(),
            target.nbytes,
            _TYPES[target.dtype],
            combine,
            root,
            self.timeout,
        )

    def _copy(
        self, kind: Collective, source: Tensor | None, target: Tensor | None, share: int, root: int
    ) -> None:
        addresses = (0 if side is None else side.data_ptr() for side in (source, target))
        self._group.copy(kind, next(addresses), next(addresses), share, root, self.timeout)

    def all_reduce(self, data: Tensor, combine: Combine) -> None:
        self._reduce(Collective.all_reduce, data, data, combine)

    def reduce(self, data: Tensor, combine: Combine, root: int) -> None:
        self._reduce(Collective.reduce, data, data, combine, root)

    def reduce_scatter(self, whole: Tensor, part: Tensor, combine: Combine) -> None:
        self._reduce(Collective.reduce_scatter, whole, part, combine)

    def broadcast(self, data: Tensor, root: int) -> None:
        self._copy(Collective.broadcast, data, data, data.nbytes, root)

    def all_gather(self, part: Tensor, whole: Tensor) -> None:
        self._copy(Collective.all_gather, part, whole, part.nbytes, 0)

    def gather(self, part: Tensor, whole: Tensor | None, root: int) -> None:
        self._copy(Collective.gather, part, whole, part.nbytes, root)

    def scatter(self, whole: Tensor | None, part: Tensor, root: int) -> None:
        self._copy(Collective.scatter, whole, part, part.nbytes, root)

    def all_to_all(
        self, sent: Tensor, bytes_sent: Sequence[int], got: Tensor, bytes_got: Sequence[int]
    ) -> None:
        group = self._group
        if group.all_say(len({*bytes_sent, *bytes_got}) == 1, self.timeout):
            self._copy(Collective.all_to_all, sent, got, bytes_sent[0], 0)
            return
        starts = itertools.accumulate(bytes_sent, initial=sent.data_ptr())
        for peer, (size, start) in enumerate(zip(bytes_sent, starts, strict=False)):
            group.send(start, size, peer, 0, _OURS)
        starts = itertools.accumulate(bytes_got, initial=got.data_ptr())
        for peer, (size, start) in enumerate(zip(bytes_got, starts, strict=False)):
            group.finish(group.expect(start, size, peer, 0, _OURS, True), self.timeout)

    def barrier(self) -> None:
        self._group.all_say(True, self.timeout)

    def send(self, data: Tensor, peer: int, tag: int) -> Message:
        self._group.send(data.data_ptr(), data.nbytes, peer, tag, _USERS)
        return _Sent(self._group, peer, data.nbytes)

    def receive(self, data: Tensor, peer: int | None, tag: int) -> Message:
        return _Expected(self._group, data, -1 if peer is None else peer, tag, self._unfinished)

    def leave(self) -> None:
        self._group.leave()
