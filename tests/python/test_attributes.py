"""A decorated method may assign to attributes."""

import copy
import dataclasses
import signal

import numpy as np
import pytest
from numpy_programs import assert_alike

import sennit


class Model:
    def __init__(self, size):
        self.u, self.old = np.linspace(0, 1, size), None
        self.time, self.steps, self.peak = 0.0, 0, np.float64(0)

    @property
    def rate(self):
        return np.roll(self.u, 1) - self.u + self.time

    def step(self):
        self.u = self.u + 0.25 * self.rate
        self.time += 0.125
        self.steps += 1
        if self.u.max() > self.peak:
            self.peak = self.u.max()

    def run(self):
        for _ in range(30):
            self.step()
        return self.steps

    def until(self):
        end = self.time + 2
        while self.time < end:
            self.step()

    def remember(self):
        for _ in range(12):
            self.old = self.u
            self.step()
        return self.old


def assert_same_state(ours, theirs):
    assert vars(ours).keys() == vars(theirs).keys()
    for name, value in vars(theirs).items():
        assert_alike(vars(ours)[name], value, rtol=0)


@pytest.mark.parametrize("size", [5, 70_000])
@pytest.mark.parametrize("method", [Model.run, Model.until, Model.remember])
def test_a_time_loop_of_methods_is_one_graph(method, size):
    ours, theirs, compiled = Model(size), Model(size), sennit.graph(method)
    for _ in range(4):
        before, kept = ours.u, ours.u.copy()
        assert_alike(compiled(ours), method(theirs), rtol=0)
        assert_same_state(ours, theirs)
        assert (before == kept).all()
    assert "Python" not in compiled.explain()


def test_two_objects_that_turn_out_to_be_one():
    @sennit.graph
    def program(a, b):
        a.u = a.u * 2
        return b.u + 1

    first, second = Model(70_000), Model(70_000)
    assert program(first, second)[-1] == 2
    assert program(second, second)[-1] == 3
    second.__dict__ = first.__dict__
    assert program(first, second)[-1] == 5


def test_an_assignment_that_python_skips_is_not_made():
    def mark(model):
        model.marked = True
        return True

    def program(model):
        model.u = model.u + 1
        if model.u.max() > 3:
            model.large = 1
        return model.u.max() > 4 and mark(model)

    ours, theirs, compiled = Model(70_000), Model(70_000), sennit.graph(program)
    for _ in range(5):
        assert compiled(ours) == program(theirs)
        assert_same_state(ours, theirs)


def test_assignments_come_before_an_exception():
    @sennit.graph
    def program(model):
        model.u = model.u + 1
        if model.u.max() > 1:
            raise ValueError("too large")

    with pytest.raises(ValueError, match="too large"):
        program(model := Model(70_000))
    assert model.u[-1] == 2


def test_an_interrupted_loop_leaves_its_arrays_and_attributes_in_step():
    @sennit.graph
    def program(model, passes):
        for _ in range(passes):
            model.u += 1
            model.steps += 1

    def interrupt(*_):
        raise KeyboardInterrupt

    model, outer = Model(70_000), signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, 1)
        with pytest.raises(KeyboardInterrupt):
            program(model, 10**9)
    finally:
        signal.signal(signal.SIGALRM, outer)
    assert model.u[0] - model.steps in (0, 1)


def test_an_assignment_before_a_kernel_that_fails_is_made():
    def store(i, y, at):
        y[at[i]] = 1

    @sennit.graph
    def program(model, at):
        model.steps += 1
        sennit.parallel_for(len(at), store, model.u, at)

    with pytest.raises(sennit.Error, match="out of bounds"):
        program(model := Model(4), np.array([9]))
    assert model.steps == 1


class Doubling:
    u = property(lambda self: self._u, lambda self, value: setattr(self, "_u", value * 2))


@dataclasses.dataclass(slots=True)
class Slotted:
    u: object = None


@pytest.mark.parametrize("kind", [Doubling, Slotted])
def test_other_kinds_of_attribute(kind):
    def program(model):
        model.u = model.u + 1
        return model.u * 3

    ours = kind()
    ours.u = np.ones(70_000)
    theirs, compiled = copy.deepcopy(ours), sennit.graph(program)
    for _ in range(3):
        assert (compiled(ours) == program(theirs)).all()


def test_a_frozen_object_still_refuses():
    frozen = dataclasses.make_dataclass("Frozen", ["u"], frozen=True)(np.ones(70_000))

    @sennit.graph
    def program(model):
        model.u = model.u + 1

    with pytest.raises(dataclasses.FrozenInstanceError):
        program(frozen)
