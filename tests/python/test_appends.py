"""A long loop on small arrays is one kernel, even if it appends to lists."""

import copy
import types

import numpy as np
import pytest
from numpy_programs import assert_alike, outcome, sharing

import sennit
from sennit._replay import appends

PASSES = 80  # too many to unroll


def flattened(value):
    if isinstance(value, types.SimpleNamespace):
        value = [*vars(value).values()]
    if type(value) not in (list, tuple):
        return [value]
    return [type(value), len(value), *(leaf for each in value for leaf in flattened(each))]


def loop_is_compiled(function, *arguments):
    """Compares all that four calls leave with what Python's do."""
    compiled, ours, theirs = sennit.graph(function), copy.deepcopy(arguments), arguments
    got, wanted = [ours], [theirs]
    for _ in range(4):
        got.append(outcome(compiled, ours))
        wanted.append(outcome(function, theirs))
        for a, b in zip(flattened(got), flattened(wanted), strict=True):
            assert_alike(a, b, rtol=0)
    assert sharing(flattened(got)) == sharing(flattened(wanted))
    lines = [line.strip() for line in compiled.explain().splitlines()]
    return not any(line.startswith(("for ", "while ")) for line in lines)


def numbers(y):
    times, states, flags, t = [], [None], [], 0
    for k in range(PASSES):
        times.append(t)  # an int, and then floats
        t += 0.5
        y += 0.25 * y[::-1]
        states.append((k, y[0], [y[1] * 2, "text", 1.5]))
        flags.append(y[0] > 9)
    return times, states, flags


def arrays(y):
    path, copies, again = [y], [], []
    for _ in range(PASSES):
        y = y + 0.25 * y[::-1]
        path.append(y)
        copies.append(y.copy())
        again.append((y, np.outer(y > 9, y > 0).astype(np.float32)))
    return y, path, copies, again


def by_turns(y):
    events = []
    while y[0] < 500:
        y = y * 1.5
        if y[0] > 20:
            events.append(y[0] + 1j)
        for k in range(3):
            events.append(k)
        if y[1] > 300:
            break
    return events


def repeated(y):
    path = []
    y = y * 2
    for k in range(PASSES):
        if k % 4 == 0:
            y = y + 1
        path.append(y)
    y *= 3
    return path


def never(y):
    found = []
    for _ in range(PASSES):
        y += 1
        if y[0] < 0:
            found.append(y.sum())
    return found


@pytest.mark.parametrize("function", [numbers, arrays, by_turns, repeated, never])
def test_items_have_pythons_types_order_and_aliasing(function):
    assert loop_is_compiled(function, np.array([1.0, 2.0, 3.0]))


def step(model):
    model.y = model.y + 0.5
    model.peaks.append(model.y.max())
    model.states.append(model.y)


def run(model):
    for _ in range(PASSES):
        step(model)


def test_an_attributes_list_may_grow_from_call_to_call():
    model = types.SimpleNamespace(y=np.arange(3.0), peaks=[0.0] * 5000, states=[])
    assert loop_is_compiled(run, model)


def changed_later(y):
    path = []
    for _ in range(PASSES):
        y += 1
        path.append(y)
    return path


def changed_in_the_pass(y):
    path = []
    for _ in range(PASSES):
        z = y + 1
        path.append(z)
        z[0] = y[1] = len(y) + z[1]
    return path


def argument_first(y):
    path = []
    for _ in range(PASSES):
        path.append(y)
        y = y + 1
    return path


def views(y):
    path = []
    for _ in range(PASSES):
        y = y + 1
        path.append(y[1:])
    return y, path


def read_back(y):
    sums = [0.0]
    for _ in range(PASSES):
        y += len(sums)
        sums.append(sums[-1] + y.sum())
    return sums


def read_by_another_name(y):
    sums = other = [1.0]
    for _ in range(PASSES):
        y += other[-1]
        sums.append(y[0])
    return sums


def one_list_twice(y):
    first = second = []
    for _ in range(PASSES):
        y += 1
        first.append(y[0])
        second.append(y[1])
    return first


def one_inner_list(y):
    rows = []
    for _ in range(PASSES):
        y += 1
        row = [y[0], y[1]]
        rows.append(row)
        row[0] = y[2]
    return rows


@pytest.mark.parametrize(
    "function",
    [
        changed_later, changed_in_the_pass, argument_first, views, read_back, read_by_another_name,
        one_list_twice, one_inner_list,
    ],
)  # fmt: skip
def test_what_could_tell_the_difference_is_left_to_python(function):
    assert not loop_is_compiled(function, np.array([1.0, 2.0, 3.0]))


def test_lists_that_come_to_be_one_are_noticed():
    def function(y, sums, other):
        for _ in range(PASSES):
            y += other[-1]
            sums.append(y[0])

    compiled, ours, theirs = sennit.graph(function), [1.0], [1.0]
    compiled(np.ones(3), [], [1.0])
    compiled(np.ones(3), ours, ours)
    function(np.ones(3), theirs, theirs)
    assert ours == theirs


def test_an_exception_leaves_the_items_before_it():
    def function(y, order, sums):
        for k in range(PASSES):
            y += y[order[k]]
            sums.append(y.sum())

    order = np.array([0, 1, 2] * 3 + [7] * PASSES)
    compiled, ours, theirs = sennit.graph(function), [], []
    compiled(np.ones(3), order % 3, [])
    for call, sums in ((compiled, ours), (function, theirs)):
        with pytest.raises(IndexError):
            call(np.ones(3), order, sums)
    assert ours == theirs
    assert len(ours) == 9


def test_more_items_than_it_has_room_for_are_all_kept(monkeypatch):
    monkeypatch.setattr(appends, "MOST_BYTES", 256)
    assert not loop_is_compiled(numbers, np.array([1.0, 2.0, 3.0]))
