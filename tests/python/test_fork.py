"""A forked child works, or gets an error, whatever the other threads were doing."""

import os
import signal
import threading
import traceback
from contextlib import contextmanager

import numpy as np
import pytest

import sennit

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def in_child(body):
    if not (child := os.fork()):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(60)
        try:
            body()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


class Halfway:
    """Stops any thread but the main one, until the end of `reached`."""

    def __init__(self):
        self._reached, self._let_go = threading.Event(), threading.Event()

    def stop(self):
        if threading.current_thread() is not threading.main_thread():
            self._reached.set()
            self._let_go.wait()

    @contextmanager
    def reached(self, work):
        thread = threading.Thread(target=work)
        thread.start()
        try:
            assert self._reached.wait(60)
            yield
        finally:
            self._let_go.set()
            thread.join()


def add_one(i, y):
    y[i] += 1


def total(i, t, y):
    t += y[i]


def add_two(y, halfway):
    sennit.parallel_for(len(y), add_one, y)
    sennit.on_host([], [y], halfway.stop)
    sennit.parallel_for(len(y), add_one, y)


@pytest.mark.parametrize("make", [sennit.View, np.zeros])
def test_a_launch_in_flight_fails_in_the_child(make):
    y, halfway, launches = make(10), Halfway(), []
    graph = sennit.capture(lambda: add_two(y, halfway))

    def child():
        with pytest.raises(sennit.Error, match="forked while"):
            launches[0].wait()
        with pytest.raises(sennit.Error, match="forked while"):
            float(sennit.parallel_reduce(5, total, y[5:]))
        sennit.fill(y, 3)
        assert float(sennit.parallel_reduce(10, total, y)) == 30

    launches.append(graph.launch_async())
    with halfway.reached(launches[0].wait):
        in_child(child)
    assert list(np.asarray(y)) == [2] * 10


def test_the_child_calls_a_function_that_another_thread_was_in():
    halfway = Halfway()
    step = sennit.graph(lambda y: add_two(y, halfway))

    def child():
        for _ in range(3):
            step(y := np.zeros(10))
            assert list(y) == [2] * 10

    with halfway.reached(lambda: step(np.zeros(10))):
        in_child(child)


def test_arrays_that_another_thread_was_capturing_are_unlocked():
    y, halfway = np.zeros(10), Halfway()

    def body():
        sennit.parallel_for(10, add_one, y)
        halfway.stop()

    def child():
        y[:] = 4
        sennit.capture(body).launch()
        assert type(y) is np.ndarray
        assert list(y) == [5] * 10

    with halfway.reached(lambda: sennit.capture(body)):
        in_child(child)


def test_while_another_thread_compiles():
    def count(i, y, steps):
        for step in steps:
            y[i] += step

    def check(n):
        sennit.parallel_for(10, count, y := np.zeros(10), (1,) * n)
        assert list(y) == [n] * 10

    def work():
        for n in range(1, 1000):
            if not done.is_set():
                check(n % 40 + 1)

    done = threading.Event()
    thread = threading.Thread(target=work)
    thread.start()
    try:
        for _ in range(10):
            in_child(lambda: check(41))
    finally:
        done.set()
        thread.join()
