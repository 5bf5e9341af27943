"""A function gives the same with `@sennit.graph` as without, as its surroundings change.

Each case is given a decorator and an array. It yields the function, and may change something
before that is called again.
"""

import collections
import dataclasses
import functools
import itertools
import sys
import types

import numpy as np
import pytest
from kernels import add_up, axpy

import sennit

ONE = np.ones(1)
CASES = []


def case(function):
    CASES.append(function)
    return function


def bump(y, by):
    sennit.parallel_for(1, axpy, y, by, ONE)


@case
def a_flag_for_the_first_call(decorate, y):
    state = types.SimpleNamespace(first=True)

    def step():
        if state.first:
            sennit.fill(y, 100)
            state.first = False
        bump(y, 1)

    yield decorate(step)


@case
def a_clock(decorate, y):
    clock = types.SimpleNamespace(time=1)

    def step():
        now = clock.time
        clock.time = now + 1
        bump(y, now)

    yield decorate(step)


@case
def things_that_are_used_up(decorate, y):
    stack, count, draws = [1, 2, 4], itertools.count(), np.random.default_rng(0)
    for take in (lambda: stack.pop(), lambda: next(count), lambda: draws.random()):
        yield decorate(lambda take=take: bump(y, take()))


@case
def state_that_is_made_on_first_use(decorate, y):
    class Model:
        @functools.cached_property
        def a(self):
            return sennit.View(1)

        def step(self):
            if not hasattr(self, "b"):
                self.b = sennit.View(1)
            for view in (self.a, self.b):
                bump(view, 1)
                sennit.parallel_for(1, axpy, y, 1, view)

    yield decorate(Model().step)


@case
def a_base_classs_method(decorate, y):
    class Base:
        dt = 1

        def step(self):
            bump(y, self.dt)

    class Child(Base):
        def step(self):
            super().step()

    step = decorate(Child().step)
    yield step
    Base.dt = 10
    yield step


@case
def an_attribute_that_comes_later(decorate, y):
    options = types.SimpleNamespace()
    step = decorate(lambda: bump(y, getattr(options, "dt", 1)))
    yield step
    options.dt = 10
    yield step


@case
def other_mappings(decorate, y):
    inside, record = {"dt": 1}, np.ones(1, [("dt", "f8")])[0]
    for mapping in (collections.ChainMap(inside), types.MappingProxyType(inside), record):
        step = decorate(lambda mapping=mapping: bump(y, mapping["dt"]))
        yield step
        inside["dt"] += 5
        record["dt"] += 5
        yield step


@case
def an_import_in_the_function(decorate, y):
    module = sys.modules["settings_to_import"] = types.ModuleType("settings_to_import")
    module.dt = 1

    def function():
        from settings_to_import import dt

        bump(y, dt)

    step = decorate(function)
    yield step
    module.dt = 10
    yield step


@case
def numbers_read_from_an_array_that_a_loop_reads(decorate, y):
    grid = np.arange(100_000.0)
    step = decorate(lambda: sennit.parallel_for(1, axpy, y, grid[1] + np.max(grid[5:9]), grid[1:]))
    yield step
    grid[1] = 3
    yield step
    grid[6] = 50
    yield step


@case
def results_kept_in_objects(decorate, y):
    state, history = types.SimpleNamespace(), []

    def function():
        bump(y, 1)
        state.total = sennit.parallel_reduce(1, add_up, y)
        return types.SimpleNamespace(twice=2 * state.total)

    step = decorate(function)
    yield lambda: history.extend((step(), state.total))
    y += sum(float(getattr(each, "twice", each)) for each in history)


@case
def equal_dataclasses_with_arrays_of_their_own(decorate, y):
    @dataclasses.dataclass(frozen=True)
    class Block:
        n: int

        def __post_init__(self):
            object.__setattr__(self, "u", np.zeros(self.n))

    step, first, second = decorate(lambda block: bump(block.u, 1)), Block(1), Block(1)
    yield lambda: (step(first), step(second), step(second))
    y += first.u + 10 * second.u


@pytest.mark.parametrize("make", CASES)
def test_the_same(make):
    def outcome(decorate):
        y, seen = np.zeros(1), []
        for step in make(decorate, y):
            for _ in range(3):
                step()
                seen.append(y[0])
        return [*seen, y[0]]

    assert outcome(sennit.graph) == outcome(lambda function: function)
