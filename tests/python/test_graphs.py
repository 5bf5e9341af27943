"""capture, control flow between loops, the builder, and Python steps."""

import array
import contextlib
import random
import shutil
import threading
import time
import types

import numpy as np
import pytest
from kernels import add_up, axpy

import sennit

ONES = np.ones(4)


def bump(y, by=1):
    sennit.parallel_for(len(y), axpy, y, by, ONES)


def test_capture_fuses_and_drops_a_temporary():
    y = np.zeros(4)

    def body():
        t = sennit.View("t", 4)
        for _ in range(2):
            bump(t)
        sennit.parallel_for(4, axpy, y, 1, t)

    graph = sennit.capture(body)
    assert not y.any()
    graph.launch()
    assert graph.launch_async().wait()
    assert y.tolist() == [4] * 4
    assert (graph.stats().kernels, graph.stats().temporaries_removed) == (1, 1)
    assert "test_graphs.py" in graph.explain()
    assert [node.kind for node in graph.nodes()] == ["kernel"]
    assert graph.profile().kernels[0].runs == 1
    assert sennit.capture(body, fuse=False).stats().kernels > 1


def test_update():
    y, z = np.zeros(4), np.zeros(4)
    graph = sennit.capture(lambda: bump(y))
    graph.update([(y, z)])
    graph.launch()
    assert (y[0], z[0]) == (0, 1)


def test_a_notebook_draws_a_graph(monkeypatch):
    graph = sennit.capture(lambda: bump(np.zeros(4)))
    assert shutil.which("dot"), "scripts/setup installs Graphviz"
    assert "<svg" in graph._repr_svg_()
    assert "axpy" in graph._repr_svg_()
    monkeypatch.setenv("PATH", "")
    assert graph._repr_svg_() is None
    assert "axpy" in graph._repr_markdown_()


def test_control_flow_in_blocks():
    y, count, running = np.zeros(4), sennit.Variable(0), sennit.Variable(True)
    with sennit.repeat_while(running, limit=100) as loop:
        with sennit.repeat(3):
            count += 1
        with sennit.run_if(count % 2):
            bump(y)
        total = sennit.parallel_reduce(4, add_up, y)
        running.set(total < 12)
    assert (int(loop.passes), int(count), float(total), y[0]) == (5, 15, 12, 3)


def test_control_flow_in_functions():
    y, running = np.zeros(4), sennit.Variable(True)
    sennit.repeat(2, lambda: bump(y))
    assert int(sennit.repeat_while(running, lambda: bump(y, 10), limit=3)) == 3
    sennit.run_if(~running, lambda: bump(y, 1000), lambda: bump(y, 100))
    sennit.run_switch(sennit.Scalar(1), lambda: bump(y, 1000), lambda: bump(y, 0.5))
    assert y[0] == 132.5


def test_a_block_that_raises_records_nothing():
    y = np.zeros(4)
    with pytest.raises(KeyError), sennit.repeat(2):
        {}[bump(y)]
    y += 1
    bump(y)
    assert y[0] == 2


def swap_in_block(u, v):
    with sennit.repeat(3):
        sennit.parallel_for(4, axpy, u, 1, v)
        u, v = v, u


def swap_in_function(u, v):
    def body():
        nonlocal u, v
        sennit.parallel_for(4, axpy, u, 1, v)
        u, v = v, u

    sennit.repeat_while(sennit.Variable(True), body, limit=3)


def swap_in_list(*arrays):
    pair = list(arrays)
    with sennit.repeat(3):
        sennit.parallel_for(4, axpy, pair[0], 1, pair[1])
        pair.reverse()


def swap_after_a_branch_that_is_not_taken(u, v):
    with sennit.repeat(3):
        if len(u) > 9:
            u, v = np.zeros(4), np.zeros(4)
        sennit.parallel_for(4, axpy, u, 1, v)
        u, v = v, u


def carry_a_scalar(u, v):
    total = sennit.Scalar(0.0)
    with sennit.repeat(3):
        total += sennit.parallel_reduce(4, add_up, u)


def carry_a_sum_from_zero(u, v):
    total = 0.0
    with sennit.repeat(3):
        total += sennit.parallel_reduce(4, add_up, u)


def carry_a_number(u, v):
    t = 0.0
    with sennit.repeat(3):
        bump(u, t)
        t += 0.1


def count_passes(u, v):
    passes = 0
    with sennit.repeat(3):
        bump(u)
        passes += 1
    return passes


def rebind_under_a_condition(u, v):
    a = sennit.Scalar(1.0)
    with sennit.run_if(sennit.Scalar(False)):
        a = sennit.Scalar(2.0)
    bump(u, a)


def carry_a_string(u, v):
    colour = "red"
    with sennit.repeat(2):
        bump(u, colour == "red")
        colour = "black"


def set_an_attribute_under_a_condition(u, v):
    state = types.SimpleNamespace(dt=1.0)
    with sennit.run_if(sennit.Scalar(False)):
        state.dt = 0.5


def rebind_for_the_next_turn_of_a_python_loop(u, v):
    dt = 1.0
    for _ in range(2):
        sennit.fill(v, dt)
        with sennit.run_if(sennit.Scalar(False)):
            dt = 0.5


def lose_a_result_if_there_is_no_pass(u, v):
    total = sennit.parallel_reduce(4, add_up, v)
    with sennit.repeat_while(sennit.Variable(False)):
        total = sennit.parallel_reduce(4, add_up, u)
    return total


@pytest.mark.parametrize(
    "mistake",
    [
        carry_a_string,
        set_an_attribute_under_a_condition,
        rebind_for_the_next_turn_of_a_python_loop,
        lose_a_result_if_there_is_no_pass,
        swap_in_block,
        swap_after_a_branch_that_is_not_taken,
        swap_in_function,
        swap_in_list,
        carry_a_scalar,
        carry_a_sum_from_zero,
        carry_a_number,
        count_passes,
        rebind_under_a_condition,
    ],
)
def test_rebinding_what_a_body_carries_is_an_error(mistake):
    u, v = np.zeros(4), np.ones(4)
    for run in (mistake, sennit.graph(mistake)):
        with pytest.raises(sennit.Error, match="rebinds"):
            run(u, v)
    assert not u.any()
    assert u.flags.writeable


def test_a_name_may_be_used_again_for_something_new():
    y = np.zeros(4)
    for k in range(2):
        with sennit.repeat(2):
            for k in range(2):
                t = sennit.View(4)
                bump(t, k)
                total = sennit.parallel_reduce(4, add_up, t)
                bump(y, total)
    assert y[0] == 16


def test_a_view_made_in_a_block_is_still_a_temporary():
    def body():
        t = sennit.View(4)
        with sennit.repeat(2):
            u = sennit.View(4)
            bump(u)
            sennit.parallel_for(4, axpy, t, 1, u)

    assert sennit.capture(body).stats().temporaries_removed >= 1


def test_numpy_cannot_write_to_a_captured_array():
    y, whole = np.zeros(4), np.zeros(8)

    def before():
        y[0] = 1
        bump(y)

    def through_its_base():
        bump(whole[:4])
        whole[:] = 1

    def under_a_builder():
        with sennit.GraphBuilder() as builder:
            builder.begin()
            bump(y)
            y[0] += 1
            builder.end()

    for body in (before, through_its_base):
        with pytest.raises(sennit.Error, match="has written to an array"):
            sennit.capture(body)
    with pytest.raises(sennit.Error, match="wrote to the memory"):
        under_a_builder()
    with pytest.raises(ValueError, match="has written to an array"), sennit.repeat(2):
        np.add(y, 1, out=y)


def test_a_body_leaves_its_arrays_as_they_are_for_other_threads():
    y, seen = np.zeros((2, 4)), []

    def other():
        seen.append((type(y), y.flags.writeable))
        y[1] += 1

    thread = threading.Thread(target=other)
    with sennit.repeat(2):
        bump(y[0])
        thread.start()
        thread.join()
    assert (seen, y[:, 0].tolist()) == ([(np.ndarray, True)], [2, 1])


class Field:
    def __init__(self, values):
        self.values = values

    @property
    def inside(self):
        return self.values[1:]

    def __getitem__(self, k):
        return self.values[k]

    def advance(self, by=1):
        bump(self.values, by)


class Doubled(Field):
    def advance(self, by=1):
        super().advance(2 * by)


def first_of(*arrays):
    return arrays[0]


def report(y, is_verbose=False):
    if not is_verbose:
        return
    print(y.sum())


def rows_of(table):
    yield from table


USING_CONTENTS = [
    lambda y, other: y[0],
    lambda y, other: y.max(),
    lambda y, other: np.array(y),
    lambda y, other: other @ y,
    lambda y, other: sum(y),
    lambda y, other: f"{y}",
    lambda y, other: [v for v in y],
    lambda y, other: y.reshape(2, 2)[1, 1],
    lambda y, other: np.asarray(y, np.float32),
    lambda y, other: np.stack([other, y]),
    lambda y, other: {"y": y}["y"][2:].sum(),
    lambda y, other: first_of(y, other)[len(y) - 1],
    lambda y, other: Field(y).inside[0],
    lambda y, other: Field(y)[0],
    lambda y, other: [a * k for k, a in enumerate([y])],
    lambda y, other: list(map(np.linalg.norm, [y])),
    lambda y, other: other[y.astype(int)],
    lambda y, other: y.flat[1],
    lambda y, other: [getattr(Field(y), name)[0] for name in ("values", "inside")],
    lambda y, other: [bump(new := np.zeros(4)), new.sum()],
]
LEAVING_CONTENTS = [
    lambda y, other: other[0] + other.max() + len(y) * y.shape[0] * y.size,
    lambda y, other: np.zeros_like(y).sum(),
    lambda y, other: bump(np.asarray(y).reshape(2, 2)[1], 0),
    lambda y, other: y[0] if other is None else 0,
    lambda y, other: first_of(other, y)[0],
    lambda y, other: Doubled(y).advance(0),
    lambda y, other: [bump(a, k * 0) for a, k in zip([y, y[1:]], other, strict=False)],
    lambda y, other: [bump(row, 0) for row in rows_of(y.reshape(2, 2))],
    lambda y, other: sennit.on_host([y], [], lambda: y[0]),
    lambda y, other: sennit.graph(bump)(y, 0),
    lambda y, other: bump(next(iter([y])), 0),
    lambda y, other: report(y),
    lambda y, other: [sennit.fill(new := np.zeros(4), 1), bump(new)],
]


@pytest.mark.parametrize("use", USING_CONTENTS)
def test_python_cannot_use_what_a_bodys_loops_write(use):
    y, other = np.zeros(4), np.ones(4)
    with pytest.raises(sennit.Error, match=r'Python reads or writes the array "y" at line \d'):  # noqa: PT012, SIM117
        with sennit.repeat(2):
            bump(y)
            use(y, other)
    assert not y.any()


@pytest.mark.parametrize("use", LEAVING_CONTENTS)
def test_python_may_pass_it_around(use):
    y, other = np.zeros(4), np.ones(4)
    with sennit.repeat(2):
        bump(y)
        use(y, other)
    assert (y == 2).all()


def test_looking_during_a_capture_is_an_error():
    with pytest.raises(sennit.Error, match=r"test_graphs\.py"):
        sennit.capture(lambda: sennit.Scalar(1) > 0 or None)


def test_streams_order_what_data_does_not():
    order = []
    with sennit.GraphBuilder() as builder:
        builder.begin()
        first, second = builder.split(2)
        with builder.on(second):
            sennit.on_host([], [], lambda: order.append(1))
            done = builder.record_event()
        builder.wait(done)
        sennit.on_host([], [], lambda: order.append(2))
        builder.join([first, second])
        graph = builder.end()
    graph.launch()
    assert order == [1, 2]
    assert len(graph.edges()) == 1
    with pytest.raises(sennit.Error, match="closed"):
        builder.begin()


def test_python_steps():
    x, y, scale = sennit.View(1000), np.zeros(1000), sennit.Variable(0.0)

    def decide():
        assert not np.asarray(x).flags.writeable
        scale.set(x[0] + 1)

    def scale_tile(part):
        y[part] = np.asarray(x)[part] * scale.get()

    def body():
        sennit.fill(x, 2)
        sennit.on_host("decide", [x], [scale], decide)
        sennit.launch_native(1000, [x, scale], [y], scale_tile, reach=0)

    sennit.capture(body).launch()
    assert (y == 6).all()


def test_a_python_steps_exception_reaches_the_caller():
    y = sennit.View(4)
    graph = sennit.capture(lambda: sennit.on_host([], [y], lambda: 1 / 0))
    for launch in (graph.launch, lambda: graph.launch_async().wait()):
        with pytest.raises(ZeroDivisionError):
            launch()
    with pytest.raises(sennit.Error):
        np.asarray(y)


def test_tuning():
    y, x = np.zeros(100_000), np.ones(100_000)
    step = sennit.graph(lambda y, x: sennit.parallel_for(len(y), axpy, y, 2, x))
    report = step.tune(y, x, budget_seconds=1.5, progress=False)
    assert report.tried > 0
    assert report.failures.total == 0
    assert not y.any()
    step(y, x)
    assert (y == 2).all()
    assert any(record.name == "axpy" for record in sennit.tuning_records())


def test_what_a_block_cannot_do():
    y, draws, buffer = np.zeros(4), np.random.default_rng(0), array.array("d", [0])
    counts, log, state = np.zeros(1), [], {}

    def returns():
        with sennit.run_if(sennit.Scalar(False)):
            return

    def enters_indirectly():
        with contextlib.ExitStack() as stack:
            stack.enter_context(sennit.repeat(2))

    def repeated(body):
        return lambda: sennit.repeat_while(sennit.Variable(True), body, limit=2)

    for mistake, words in [
        (returns, "cannot be left"),
        (enters_indirectly, "of its own"),
        (repeated(lambda: bump(y, draws.random())), "every pass the same"),
        (repeated(lambda: bump(y, np.random.normal())), "every pass the same"),
        (repeated(lambda: bump(y, random.gauss())), "every pass the same"),
        (repeated(lambda: bump(y, time.time())), "every pass the same"),
        (repeated(lambda: bump(np.zeros(4))), "made once"),
        (repeated(lambda: log.append(1)), "rebinds log"),
        (lambda: sennit.run_if(sennit.Scalar(False), lambda: state.update(bad=1)), "rebinds state"),
        (repeated(lambda: bump(y, y[0] + 1)), "Python reads"),
        (repeated(lambda: bump(y[:2], np.abs(y).max())), "Python reads"),
        (repeated(lambda: np.add.at(counts, 0, 1)), "has written"),
        (repeated(lambda: buffer.reverse() or buffer.__setitem__(0, 1)), "has written"),
    ]:
        with pytest.raises(sennit.Error, match=words):
            mistake()
        assert not y.any()
