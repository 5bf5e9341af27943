"""A library's process, seen from the one that compares them."""

import signal
import subprocess
import sys
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from answers import Answer
from libraries import environment
from rows import Row

WORKER = Path(__file__).with_name("worker.py")


class Contender:
    """It is stopped between its turns, so that its spinning threads cannot slow the next one."""

    def __init__(self, library: str, threads: int) -> None:
        self._library = library
        self._pipe, far_end = Pipe()
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, WORKER, library, str(far_end.fileno())],
                env=environment(library, threads),
                pass_fds=[far_end.fileno()],
                stdout=sys.stderr,
            )

    def prepare(self, row: Row) -> Answer:
        return self._take_turn(row)

    def time_round(self) -> float:
        return self._take_turn(None)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def _take_turn(self, request: Row | None) -> Any:
        self._process.send_signal(signal.SIGCONT)
        try:
            self._pipe.send(request)
            reply = self._pipe.recv()
        except (EOFError, ConnectionError):
            sys.exit(f"the process of {self._library} failed")
        self._process.send_signal(signal.SIGSTOP)
        return reply
