"""`repeat(count, body)` against a `for` that calls the same function."""

import numpy as np
import pytest

import sennit


def by_for(count, body):
    for _ in range(count):
        body()


def smooth(i, to, of, source):
    to[i] = (of[i - 1] + of[i + 1]) / 2 + source


def add_up(i, total, x):
    total += x[i]


def steps_in_time(repeat, x, log):
    u, v, t = x, np.zeros(len(x)), 0.0

    def step():
        nonlocal u, v, t
        t += 0.5
        sennit.parallel_for(range(1, 19), smooth, v, u, t)
        u, v = v, u

    repeat(300, step)


def carries_a_scalar(repeat, x, log):
    total = sennit.Scalar(0.0)

    def step():
        nonlocal total
        scratch = sennit.View(len(x))
        sennit.parallel_for(range(1, 19), smooth, scratch, x, 1.0)
        sennit.deep_copy(x, scratch)
        total = total + sennit.parallel_reduce(len(x), add_up, x)

    repeat(10, lambda: repeat(30, step))
    sennit.fill(x, total)


def logs_each_pass(repeat, x, log):
    draws = iter(range(1000))

    def step():
        draw = next(draws)
        sennit.parallel_for(range(1, 2), smooth, x, x, float(draw))
        sennit.on_host([x], [], lambda: log.append((draw, x[1])))

    repeat(100, step)


@pytest.mark.parametrize("program", [steps_in_time, carries_a_scalar, logs_each_pass])
def test_repeat_calls_its_function_for_each_pass(program):
    def outcome(repeat, captures):
        x, log = np.arange(20.0), []
        if captures:
            graph = sennit.capture(lambda: program(repeat, x, log))
            graph.launch()
            assert repeat is by_for or graph.stats().loops < 120
        else:
            program(repeat, x, log)
        return x.tolist(), log

    expected = outcome(by_for, False)
    assert outcome(sennit.repeat, False) == expected
    assert outcome(sennit.repeat, True) == expected


def test_outside_a_capture_numpy_sees_each_pass():
    x, seen = np.zeros(3), []

    def step():
        sennit.parallel_for(range(1, 2), smooth, x, x, 1.0)
        seen.append(x[1])
        x[0] += 2

    sennit.repeat(3, step)
    assert seen == [1, 2, 3]


@pytest.mark.parametrize("step", ["reads", "writes"])
def test_a_host_step_is_ordered_against_arrays_that_it_did_not_declare(step):
    def count(i, y):
        y[i] += 1

    y, log = np.zeros(1), []

    def on_host():
        log.append(y[0])
        if step == "writes":
            y[0] *= 10

    def body():
        for _ in range(3):
            sennit.parallel_for(1, count, y)
            sennit.on_host([], [], on_host)

    sennit.capture(body).launch()
    assert log == ([1, 2, 3] if step == "reads" else [1, 11, 111])
