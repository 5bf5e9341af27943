"""A `@sennit.graph` function does what the same function does undecorated, on every call."""

import functools
import gc
import importlib.util
import itertools
import math
import operator
import random
import threading
import types
import weakref

import numpy as np
import pytest
from kernels import add_up, axpy

import sennit

PROGRAMS = []


def program(function):
    """It takes the decorator, and returns what its calls led to."""
    PROGRAMS.append(function)
    return function


def put(i, y, a):
    y[i] = a


def halve(i, total, x):
    x[i] /= 2
    total += x[i]


@program
def effects_happen_in_order(graph):
    y, log = np.zeros(2), []

    @graph
    def step():
        log.append(y[0])
        sennit.parallel_for(2, axpy, y, 1, np.ones(2))
        log.append(y[0])
        y[1] *= 2
        log.append(float(sennit.parallel_reduce(2, add_up, y)))

    for _ in range(5):
        step()
    return log


@program
def outside_calls_run_each_time(graph):
    y, draws, clock = np.zeros(3), np.random.default_rng(1), itertools.count()
    np.random.seed(1)

    @graph
    def step():
        sennit.parallel_for(3, axpy, y, next(clock), draws.normal(size=3))
        sennit.parallel_for(3, axpy, y, np.random.rand(), np.cumsum(y))

    for _ in range(6):
        step()
    return y.tolist()


@program
def numpy_reads_what_loops_have_written(graph):
    x, y, matrix = np.zeros(2), np.zeros(2), np.eye(2)

    @graph
    def step(grid):
        old = np.array(x)
        sennit.parallel_for(2, axpy, x, grid[1] - grid[0], np.ones(2))
        sennit.parallel_for(2, axpy, y, float(np.asarray(grid)[1]), matrix @ x - old)

    for k in range(6):
        matrix *= 2
        step(np.arange(2.0) * k)
    return y.tolist()


@program
def attributes_are_read_in_any_way(graph):
    class Defaults:
        dt = 1.0

    class Settings:
        nu_x = 1.0

        def __getattr__(self, name):
            return getattr(Defaults, name)

    settings, axis, get, y, seen = Settings(), "x", operator.attrgetter("nu_x"), np.zeros(3), []

    @graph
    def step():
        sennit.fill(y[:1], getattr(Settings, f"nu_{axis}"))
        sennit.fill(y[1:2], settings.dt)
        sennit.fill(y[2:], get(settings) if hasattr(Defaults, "on") else -1)

    for k in range(6):
        Defaults.dt, Settings.nu_x = k // 2, k // 3
        if k == 4:
            Defaults.on = True
        step()
        seen.append(y.tolist())
    return seen


@program
def a_model_steps_and_swaps(graph):
    class Model:
        def __init__(self):
            self.u, self.v, self.__time, self.history = np.ones(4), np.zeros(4), 0.0, []

        @property
        def time(self):
            return self.__time

        @graph
        def step(self, restart=False):
            if restart:
                self.__time = 0.0
            self.__time += 0.25
            self.flux = sennit.View(4)
            sennit.parallel_for(4, axpy, self.flux, self.time, self.u)
            sennit.parallel_for(4, axpy, self.v, 1, self.flux)
            self.u, self.v = self.v, self.u
            self.history.append(self.flux)

    model = Model()
    for k in range(12):
        model.step(restart=k == 7)
    return model.time, model.u.tolist(), [flux[0] for flux in model.history]


@program
def names_outside_are_rebound(graph):
    t, y = 0.0, np.zeros(1)

    @graph
    def step():
        nonlocal t
        t = t + 1.0
        sennit.parallel_for(1, axpy, y, t, np.ones(1))

    for _ in range(8):
        step()
    return t, y[0]


@program
def a_cached_view_is_kept(graph):
    totals = functools.cache(sennit.View)
    step = graph(lambda: sennit.parallel_for(2, axpy, totals(2), 1, np.ones(2)))
    for _ in range(5):
        step()
    return list(totals(2))


@program
def arguments_are_what_was_given(graph):
    @graph
    def step(y, more):
        sennit.fill(y, 7.0 if isinstance(y, np.ndarray) else 1.0)
        more.append(len(more))
        return y[1:], y

    y, more = np.zeros(3), []
    part, whole = [step(y, more) for _ in range(3)][-1]
    return type(part), part.base is y, whole is y, y.tolist(), more


@program
def results_are_tested(graph):
    @graph
    def shrink(x):
        passes = 1
        while sennit.parallel_reduce(len(x), halve, x) > 1:
            passes += 1
            if passes == 6:
                break
        else:
            sennit.fill(x, -1)
        return passes, x[0]

    return [shrink(np.full(4, 2.0**k)) for k in range(8)]


@program
def the_counter_is_used(graph):
    @graph
    def run(y, sources, totals):
        for t in range(len(totals)):
            sennit.parallel_for(2, axpy, y, t * 0.5, sources[t])
            totals[t] = sennit.parallel_reduce(2, add_up, y)
        return t

    y, totals = np.zeros(2), np.zeros(300)
    return [run(y, np.full((300, 2), k), totals) for k in (1.0, 2.0)], totals.tolist()


@program
def an_exception_leaves_what_came_before(graph):
    y, seen = np.zeros(1), []

    @graph
    def step(divisor):
        sennit.parallel_for(1, axpy, y, 1, np.ones(1))
        scale = 1 / divisor
        sennit.parallel_for(1, axpy, y, scale, y)

    for divisor in (1.0, 2.0, 4.0, 8.0, 0.0, 2.0):
        try:
            step(divisor)
        except ZeroDivisionError as error:
            seen.append(str(error))
        seen.append(y[0])
    return seen


@program
def a_kernel_reads_a_local_that_changes(graph):
    @graph
    def step(y, first):
        def scaled(i):
            y[i] = y[i] * a + 1

        a = first
        sennit.parallel_for(1, scaled)
        y[0] += 1
        a = a + 1
        sennit.parallel_for(1, scaled)

    y = np.zeros(1)
    for first in range(8):
        step(y, first / 8)
    return y[0]


@program
def a_function_with_no_source_runs(graph):
    names = {"sennit": sennit, "put": put}
    exec("def step(y, a): sennit.parallel_for(1, put, y, a); return y[0]", names)
    return [graph(names["step"])(np.zeros(1), a) for a in range(3)]


@program
def a_kernel_computes_alike_on_a_number_that_varies(graph):
    def kernel(i, y, seed, t):
        y[0] = (seed * 6364136223846793005 + 1) % 1000
        y[1] = ((seed + i) * 0x9E3779B97F4A7C15) & 0xFFFF
        y[2] = 2 ** (5 * seed) + 1 / 10**seed
        y[3] = math.exp(-t) + math.sin(t) + t**1.7

    def plainly(y, seed, t):
        kernel(0, y, seed, t)

    def in_a_loop(y, seed, t):
        sennit.parallel_for(1, kernel, y, seed, t)

    step, seen = plainly if graph(len) is len else graph(in_a_loop), np.zeros((40, 4))
    for seed, y in enumerate(seen):
        step(y, seed, seed / 10)
    return seen.tolist()


@program
def graphs_inside_graphs_and_methods(graph):
    def adder(c):
        return graph(lambda y, by=1.0: sennit.parallel_for(1, put, y, c + by))

    class Base:
        @graph
        def step(self, y):
            sennit.parallel_for(1, axpy, y, self.a, y)

    class Model(Base):
        def __init__(self):
            self.a = 2.0

        @graph
        def step(self, y):
            inner(y)
            super().step(y)

    inner, model, y, seen = adder(3.0), Model(), np.zeros(1), []
    for model.a in (2.0, 2.0, 5.0):
        model.step(y)
        seen.append(y[0])
    assert graph(len) is len or "Python" not in model.step.explain()
    return seen, vars(model)


@program
def what_stands_in_for_a_value_is_not_seen(graph):
    buckets, y, calls = [[1], [2]], np.zeros(3), []
    doubled = np.frompyfunc(lambda a, b, c: len(calls) + a, 3, 1)

    @functools.wraps(sennit.fill)
    def logged(*arguments):
        calls.append(1)
        sennit.fill(*arguments)

    @graph
    def step():
        sennit.fill(y[:1], callable(lambda: 0) + doubled(1, 2, 3))
        min(buckets).append(5)
        logged(y[1:2], 1)
        pairs = zip((1.0, 2.0), (3.0, 4.0), strict=True)
        for t in range(10):
            for t, _ in pairs:
                sennit.parallel_for(3, axpy, y, t, y)
        return t

    return [(step(), y.tolist()) for _ in range(4)], buckets, calls


@program
def numbers_that_loops_write_are_read_after_them(graph):
    class Model:
        u = np.ones(1)

        @functools.cached_property
        def size(self):
            return float(self.u[0])

    z, y, model, seen = np.array(0.0), np.zeros(2), Model(), []

    @graph
    def step(whole):
        sennit.parallel_for(1, axpy, whole, 1, model.u)
        sennit.parallel_for(1, put, y, z)
        sennit.parallel_for(1, axpy, model.u, 1, model.u)
        sennit.fill(y[1:], model.size)

    for k in range(6):
        if k % 3 == 2:
            del model.size
        step(z.reshape(1))
        seen.append(y.tolist())
    return seen


@pytest.mark.parametrize("run", PROGRAMS, ids=lambda each: each.__name__)
def test_a_program(run):
    assert run(sennit.graph) == run(lambda function: function)


def test_another_thread_never_finds_its_array_read_only():
    shared, errors, done = np.zeros((2, 1000)), [], threading.Event()

    def write():
        while not done.wait(1e-4):
            try:
                shared[1] += 1
            except ValueError as error:
                errors.append(error)

    writer = threading.Thread(target=write)
    writer.start()
    for a in range(10):
        sennit.graph(lambda a: sennit.parallel_for(1000, put, shared[0], a))(a)
    done.set()
    writer.join()
    assert (errors, shared[0, 0]) == ([], 9)


def test_a_model_whose_step_refers_back_to_it_is_collected():
    class Model:
        def __init__(self):
            self.u, self.reports = np.zeros(9), 0

        def report(self):
            self.reports += 1

        @sennit.graph
        def step(self):
            sennit.fill(self.u, 1.0)
            sennit.on_host([self.u], [], self.report)

    model = Model()
    model.step(), model.step()
    assert model.reports == 2
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


PREAMBLE = """
import math
import numpy as np
import sennit

GAIN = 0.5

def mix(i, to, of, a):
    to[i] = to[i] / 2 + a * of[i] * GAIN

def by_model(i, to, m):
    to[i] = to[i] / 4 + m.dt * m.weights[1] + m.table["bias"]

def add_up(i, total, x):
    total += x[i] / 8

def helper(to, of, a=0.25):
    sennit.parallel_for(len(to), mix, to, of, a)

def step(m, x, y, a):
    s = sennit.Scalar(1.0)
"""
ARRAYS = ["x", "y", "m.u", "m.v", "m.parts[0]"]
NUMBERS = ["a", "m.dt", "GAIN", "a * m.dt", "math.cos(a)", "m.table['bias']", "s", "0.125"]
REPLAYED = [
    "sennit.parallel_for(4, mix, {A}, {B}, {n})",
    "sennit.parallel_for(3, mix, {A}[1:], {B}[:-1], {n})",
    "sennit.parallel_for(4, by_model, {A}, m)",
    "helper({A}, {B})",
    "helper({A}, a={n}, of={B})",
    "s = sennit.parallel_reduce(4, add_up, {A})",
    "x, y = y, x",
    "a = a / 2 + m.weights[0]",
    "t = sennit.View(4); helper(t, {A}); helper({B}, t)",
]
IN_PYTHON = [
    "m.steps += 1",
    "m.dt = m.dt * 0.75 + 0.125",
    "m.log.append(float(s))",
    "m.u, m.v = m.v, m.u",
    "{A}[0] += 1",
    "a = {A}[1] / 8",
    "helper({A}, m.draws.random(4))",
    "m.table['bias'] = float(np.sum({A})) / 16",
    "m.total = sennit.parallel_reduce(4, add_up, {A})",
]
HEADS = ["if a > 0.5:", "if m.flag:", "for _ in range(3):", "for _ in range(11):"]


def random_lines(dice, statements, depth):
    for _ in range(dice.randint(2, 4)):
        if depth and dice.random() < 0.3:
            yield dice.choice(HEADS + ["if s > 0.5:"] * (IN_PYTHON[0] in statements))
            yield from ("    " + line for line in random_lines(dice, statements, depth - 1))
        else:
            first, second = dice.sample(ARRAYS, 2)
            yield dice.choice(statements).format(A=first, B=second, n=dice.choice(NUMBERS))


def outcome(path, seed, decorate):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    step, dice = decorate(module.step), random.Random(seed)
    m = types.SimpleNamespace(
        u=np.ones(4), v=np.arange(4.0), parts=[np.zeros(4)], weights=[0.25, 0.5], dt=0.5,
        table={"bias": 0.0}, flag=False, steps=0, total=0, log=[],
        draws=np.random.default_rng(seed),
    )  # fmt: skip
    x, y, a, seen = np.ones(4), np.zeros(4), 0.25, []
    for _ in range(14):
        change = dice.randrange(9)
        a = dice.random() if change == 0 else a
        x = np.full(4, dice.random()) if change == 1 else m.u if change == 2 else x
        m.dt = dice.random() if change == 3 else m.dt
        m.flag ^= change == 4
        module.GAIN = dice.random() if change == 5 else module.GAIN
        m.weights[1] = dice.random() if change == 6 else m.weights[1]
        result = float(step(m, x, y, a))
        arrays = np.concatenate([x, y, m.u, m.v, *m.parts])
        seen.append(repr((result, arrays.tolist(), m.dt, m.steps, m.table, float(m.total), m.log)))
    return seen, step


@pytest.mark.parametrize("seed", range(40))
def test_a_random_program(seed, tmp_path):
    dice, is_replayed = random.Random(seed), seed % 2 == 0
    lines = list(random_lines(dice, REPLAYED if is_replayed else REPLAYED + IN_PYTHON, depth=1))
    path = tmp_path / f"program_{seed}.py"
    path.write_text(PREAMBLE + "".join(f"    {line}\n" for line in [*lines, "return s"]))
    seen, step = outcome(path, seed, sennit.graph)
    assert seen == outcome(path, seed, lambda function: function)[0], path.read_text()
    if is_replayed:
        assert "Python" not in step.explain(), path.read_text()
        assert step._replays == 14 > step._recordings
