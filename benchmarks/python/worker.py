"""One library's process: it prepares a row, and times a round of it, when it is told to."""

import gc
import statistics
import sys
import time
from multiprocessing.connection import Connection

from answers import Answer, answer_of
from libraries import version_of
from rows import Row
from workload import Version

WARM_UP_SECONDS = 0.01
ROUND_SECONDS = 0.04
BATCH_SECONDS = 0.0005


class Stopwatch:
    def __init__(self, version: Version) -> None:
        self._version, self._batch, self._runs_left = version, 1, 0
        self._latest = 0.0

    def time_round(self) -> float:
        """The seconds of one run. A run that outlasts a round gains nothing from a warm-up."""
        if self._latest < ROUND_SECONDS:
            self._time_batches(WARM_UP_SECONDS)
        self._latest = self._time_batches(ROUND_SECONDS)
        return self._latest

    def _time_batches(self, seconds: float) -> float:
        run, limit = self._version.run, self._version.runs_per_reset
        times, spent = [], 0.0
        while spent < seconds:
            if self._batch > self._runs_left:
                self._version.reset()
                self._runs_left = limit
            self._runs_left -= self._batch
            start = time.perf_counter()
            for _ in range(self._batch):
                run()
            elapsed = time.perf_counter() - start
            spent += elapsed
            times.append(elapsed / self._batch)
            self._batch = max(1, min(int(BATCH_SECONDS / times[-1]), limit))
        return statistics.median(times)


def first_answer(version: Version) -> Answer:
    """The first run compiles, and the second is like those that are timed."""
    version.reset()
    version.run()
    version.run()
    return answer_of(version.outputs())


def serve(library: str, parent: Connection) -> None:
    stopwatch = None
    while True:
        request = parent.recv()
        if isinstance(request, Row):
            stopwatch = version = None
            gc.collect()  # the last row's arrays go before this one's come
            version = version_of(request, library)
            stopwatch = Stopwatch(version)
            parent.send(first_answer(version))
        else:
            parent.send(stopwatch.time_round())


if __name__ == "__main__":
    serve(sys.argv[1], Connection(int(sys.argv[2])))
