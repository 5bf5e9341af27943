"""Times a program, but for what it spends on being recorded."""

import contextlib
import threading
import time
from collections.abc import Iterator


class _OfThread(threading.local):
    left_out = 0.0


_thread = _OfThread()


def now() -> float:
    return time.perf_counter() - _thread.left_out


def left_out() -> float:
    """It grows whenever this thread records."""
    return _thread.left_out


@contextlib.contextmanager
def stopped() -> Iterator[None]:
    start = now()
    try:
        yield
    finally:
        _thread.left_out += now() - start
