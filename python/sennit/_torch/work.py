"""The order in which a group's collectives run, and the Work objects that stand for its calls."""

import concurrent.futures
import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor
from torch.distributed import Work

from .._core import Error
from .ranks import Message, Ranks


def _complete_apart(future: Any) -> None:
    """Its callbacks may wait for another collective, so they cannot run on a group's own thread."""
    threading.Thread(target=future.set_result, args=(None,), name="sennit callback").start()


def seconds_of(timeout: timedelta | None, usual: float) -> float:
    """PyTorch gives zero or less where none was set."""
    seconds = timeout.total_seconds() if timeout else 0
    return seconds if seconds > 0 else usual


class CollectiveWork(Work):
    """With no `running`, it has ended."""

    def __init__(self, results: list[Tensor], running: Future[None] | None = None) -> None:
        super().__init__()
        self._results, self._running = results, running

    def wait(self, timeout: timedelta | None = None) -> bool:
        if self._running:
            seconds = seconds_of(timeout, 0) or None
            if not concurrent.futures.wait([self._running], seconds).done:
                raise Error(f"the wait for a collective timed out after {seconds} s")
            self._running.result()
        return True

    def is_completed(self) -> bool:
        return not self._running or self._running.done()

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> BaseException | None:
        return self._running.exception() if self._running and self._running.done() else None

    def result(self) -> list[Tensor]:
        self.wait()
        return self._results

    def get_future(self) -> Any:
        ended = torch.futures.Future()
        # What a callback raises is an error to PyTorch's C++ too, unlike `set_exception`.
        future = ended.then(lambda _: self.result())
        if self._running and not self._running.done():
            self._running.add_done_callback(lambda _: _complete_apart(ended))
        else:
            ended.set_result(None)
        return future


class MessageWork(Work):
    def __init__(
        self, message: Message, timeout: float, data: Tensor, staged: Tensor | None, is_send: bool
    ) -> None:
        super().__init__()
        self._message, self._timeout, self._data, self._staged = message, timeout, data, staged
        self._peer, self._is_send = -1, is_send

    def wait(self, timeout: timedelta | None = None) -> bool:
        self._peer = self._message.wait(seconds_of(timeout, self._timeout))
        if self._staged is not None:
            self._data.data.copy_(self._staged)
            self._staged = None
        return True

    def is_completed(self) -> bool:
        return self._message.has_ended() and (self._is_send or self.wait())

    def _source_rank(self) -> int:
        return self._peer

    source_rank = _source_rank

    def result(self) -> list[Tensor]:
        self.wait()
        return [self._data]


class Line:
    """Runs collectives in order: on the caller's thread if it would only wait, else on another."""

    def __init__(self, ranks: Ranks) -> None:
        self._ranks = ranks
        self._thread = ThreadPoolExecutor(1, "sennit collectives")
        self._lock = threading.Lock()  # for `_last`
        self._running = threading.Lock()
        self._last: Future[None] | None = None
        self._failure = ""

    def run(
        self, call: Callable[[], None], results: list[Tensor], timeout: float, is_async: bool
    ) -> CollectiveWork:
        with self._lock:
            if is_async or (self._last and not self._last.done()):
                with contextlib.suppress(RuntimeError):  # once the main thread has ended
                    self._last = self._thread.submit(self._run_in_turn, call, timeout)
                    return CollectiveWork(results, self._last)
                concurrent.futures.wait([self._last] if self._last else [])
            self._last = None
            self._running.acquire()
        try:
            self._run(call, timeout)
        finally:
            self._running.release()
        return CollectiveWork(results)

    def _run_in_turn(self, call: Callable[[], None], timeout: float) -> None:
        with self._running:
            self._run(call, timeout)

    def _run(self, call: Callable[[], None], timeout: float) -> None:
        if self._failure:
            raise Error(f"an earlier collective of this group has failed: {self._failure}")
        self._ranks.timeout = timeout
        try:
            call()
        except BaseException as error:
            # The ranks can no longer tell which calls belong together.
            self._failure = str(error) or type(error).__name__
            self._ranks.leave()
            raise

    def finish(self) -> None:
        self._thread.shutdown()
