"""`@sennit.graph` replays when it may, and is never stale."""

import copy
import dataclasses
import gc
import re
import sys
import threading
import types
import weakref

import numpy as np
import pytest
from kernels import add_up, axpy

import sennit
from sennit._replay import lone_loop

SCALE = 1.0
TABLE = [1.0]
WEIGHTS = np.ones(1)
options = types.SimpleNamespace(scale=1.0, nested={"scale": 1.0})


@dataclasses.dataclass(slots=True)
class Slotted:
    scale: float = 1.0

    @property
    def twice(self):
        return self.scale


slotted = Slotted()


def helper():
    return 1.0


@pytest.fixture
def step():
    @sennit.graph
    def step(y, x, a=2.0):
        sennit.parallel_for(len(x), axpy, y, a, x)
        return sennit.parallel_reduce(len(x), add_up, y)

    return step


def test_it_is_recorded_once_for_each_shape_and_type(step):
    for _ in range(3):
        for n, dtype, a in [(3, "f8", 2), (4, "f8", 2), (3, "f4", 2), (3, "f8", 3)]:
            assert float(step(np.zeros(n, dtype), np.ones(n, dtype), a)) == a * n
    assert step._recordings == 4
    assert (step.stats().loops, step.stats().kernels) == (2, 1)


def test_other_arrays_need_no_recording(step):
    ys, x = np.zeros((40, 3)), np.ones(3)
    for _ in range(3):
        for y in ys:
            step(y, x)
    assert (ys == 6).all()
    assert step._recordings == 1


def test_other_views_variables_and_scalars_need_no_recording(step):
    for k in range(6):
        whole, x = sennit.View(9), sennit.View(3)
        sennit.fill(x, 1)
        step(whole[k : k + 3], x, sennit.Variable(1.0 + k))
        step(whole[k : k + 3], x, a=sennit.Scalar(2.0 * k))
        assert list(whole) == [0] * k + [1 + 3 * k] * 3 + [0] * (6 - k)
    assert step._recordings == 2


@pytest.mark.parametrize("kind", [float, int, np.float32, np.int16])
def test_a_number_that_changes_becomes_a_parameter(kind):
    @sennit.graph
    def step(y, x, a):
        half = a / 2 if a > 20 else a
        sennit.parallel_for(len(x), axpy, y, half + 1, x)

    y, expected, x = np.zeros(3, "f4"), np.zeros(3, "f4"), np.full(3, 0.1, "f4")
    for a in map(kind, range(100)):
        step(y, x, a)
        step.__wrapped__(expected, x, a)
    assert y.tolist() == expected.tolist()
    assert step._recordings < 8


def test_a_number_that_has_to_be_known_is_left_to_python_if_it_keeps_changing():
    @sennit.graph
    def step(y, n):
        sennit.fill(y, 1)
        sennit.parallel_for(n, axpy, y, 1, y)

    y = np.zeros(100)
    for n in range(100):
        step(y, n)
        assert y.sum() == 100 + n
    assert "keeps changing" in step.explain()


def test_arguments_that_come_to_overlap_are_not_fused_as_before():
    def put(i, to, source):
        to[i] = source[i] + 1

    @sennit.graph
    def chain(a, b, c, d):
        sennit.parallel_for(len(a), put, b, a)
        sennit.parallel_for(len(a), put, d, c)

    chain(*np.zeros((4, 5000)))
    a, middle, d = np.arange(5000.0), np.zeros(5001), np.zeros(5000)
    chain(a, middle[:-1], middle[1:], d)
    np.testing.assert_array_equal(d[:-1], a[1:] + 2)


def test_an_argument_that_is_also_reached_another_way():
    fixed, other = sennit.View(1), sennit.View(1)
    fixed[0], other[0] = 1, 10
    step = sennit.graph(lambda y: sennit.parallel_for(1, axpy, y, 1, fixed))
    step(fixed)
    step(other)
    assert (fixed[0], other[0]) == (2, 12)


def test_an_array_that_changed_in_place_is_noticed(step):
    y, x = np.zeros(4), np.ones(4)
    step(y, x), step(y, x)
    y.flags.writeable = False
    with pytest.raises(sennit.Error, match="read-only"):
        step(y, x)


def test_it_does_not_keep_its_arguments(step):
    y = np.zeros(3)
    step(y, np.ones(3)), step(y, np.ones(3))
    alive = weakref.ref(y)
    del y
    assert alive() is None


def test_temporaries_are_fused_away_however_they_are_made(monkeypatch):
    monkeypatch.setattr(gc, "collect", pytest.fail)

    @sennit.graph
    def step(x):
        a, b = (sennit.View(len(x)) for _ in range(2))
        for _ in range(20):
            c = sennit.View(len(x))
            sennit.parallel_for(len(x), axpy, c, 1, x)
            sennit.parallel_for(len(x), axpy, x, 1, c)
        sennit.parallel_for(len(x), axpy, a, 1, x)
        sennit.parallel_for(len(x), axpy, b, 1, a)
        return sennit.parallel_reduce(len(x), add_up, b)

    assert step.stats(np.ones(9)).temporaries_removed == 3


def test_each_result_is_its_own():
    @sennit.graph
    def step(y):
        doubled = sennit.View(1)
        sennit.parallel_for(1, axpy, y, 1, y)
        sennit.deep_copy(doubled, y)
        return {"total": sennit.parallel_reduce(1, add_up, y), "rest": (doubled, y, 7)}

    y = np.ones(1)
    results = [step(y) for _ in range(3)]
    assert [(float(r["total"]), r["rest"][0][0]) for r in results] == [(2, 2), (4, 4), (8, 8)]
    assert results[2]["rest"][1] is y


def set_global(patch):
    patch.setitem(globals(), "SCALE", 3.0)


@pytest.mark.parametrize(
    "change",
    [
        set_global,
        lambda patch: patch.setitem(globals(), "helper", lambda: 3.0),
        lambda patch: patch.setattr(helper, "__code__", (lambda: 3.0).__code__),
        lambda patch: patch.setattr(options, "scale", 3.0),
        lambda patch: patch.setitem(options.nested, "scale", 3.0),
        lambda patch: patch.setattr(slotted, "scale", 3.0),
        lambda patch: patch.setitem(globals(), "WEIGHTS", np.full(1, 3.0)),
        lambda patch: patch.setitem(globals(), "abs", lambda _: 3.0),
        lambda patch: TABLE.__setitem__(0, 3.0),
        lambda patch: WEIGHTS.fill(3),
    ],
)
@pytest.mark.parametrize("in_kernel", [False, True])
def test_a_changed_value_is_never_stale(change, in_kernel, monkeypatch):
    monkeypatch.setitem(globals(), "TABLE", [1.0])
    monkeypatch.setitem(globals(), "WEIGHTS", np.ones(1))

    def scale():
        of_objects = options.scale * options.nested["scale"] * slotted.twice
        return SCALE * helper() * of_objects * TABLE[0] * WEIGHTS[0] * abs(1)

    def store(i, y, value):
        y[i] = scale() if value is None else value

    step = sennit.graph(lambda y: sennit.parallel_for(1, store, y, None if in_kernel else scale()))
    y = np.zeros(1)
    step(y), step(y)
    assert y[0] == 1
    change(monkeypatch)
    step(y)
    assert y[0] == 3


def test_a_changed_closure_or_module_is_never_stale(monkeypatch):
    a, y = 1, np.zeros(1)
    module = types.ModuleType("settings_of_a_user")
    module.b = 10
    monkeypatch.setitem(sys.modules, module.__name__, module)
    step = sennit.graph(lambda: sennit.fill(y, a + module.b))
    seen = []
    for a, module.b in [(1, 10), (2, 10), (2, 20)]:  # noqa: B007
        step(), step()
        seen.append(y[0])
    assert seen == [11, 12, 22]


def test_an_array_made_from_another_is_never_stale():
    x, y = np.ones(100_000), np.zeros(100_000)
    step = sennit.graph(lambda: sennit.deep_copy(y, x * 2))
    step()
    x += 1
    step()
    assert (y == 4).all()


class Simulation:
    def __init__(self):
        self.y, self.time, self.steps, self.log = np.zeros(1), 0.0, 0, []

    @sennit.graph
    def follow_time(self):
        self.time += 1
        self.log.append(self.time)
        sennit.fill(self.y, self.time)

    @sennit.graph
    def double(self):
        self.steps += 1
        sennit.parallel_for(1, axpy, self.y, 1, self.y)
        self.total = sennit.parallel_reduce(1, add_up, self.y)
        return self.total


def test_only_the_lines_that_change_python_run_in_python():
    simulation = Simulation()
    for _ in range(25):
        simulation.follow_time()
    assert simulation.y[0] == 25
    explained = simulation.follow_time.explain()
    assert explained.count("runs in Python") == 1
    assert re.search(
        r"calls append.*\n  self.log.append\(self.time\)  \(\d+% of the time\)", explained
    )
    assert simulation.log == [*range(1, 26)]


def test_each_instance_has_its_own_recordings():
    first = Simulation()
    first.y += 1
    assert [float(first.double()) for _ in range(3)] == [2, 4, 8]
    assert (first.steps, float(first.total)) == (3, 8)
    assert (first.double.stats().loops, first.double.stats().kernels) == (2, 1)
    second = copy.copy(first)
    second.y = np.ones(1)
    assert (float(second.double()), float(first.double())) == (2, 16)
    alive = weakref.ref(first)
    del first, second
    gc.collect()
    assert alive() is None


def test_an_instance_inherits_the_recordings_of_one_that_has_gone():
    class Model:
        def __init__(self, a):
            self.y, self.a = np.ones(1), a

        @sennit.graph
        def step(self):
            sennit.parallel_for(1, axpy, self.y, self.a, self.y)

    for a in range(20):
        model = Model(a / 2)
        model.step()
        assert model.y[0] == 1 + a / 2
    assert model.step._replays == 20 > 5 > model.step._recordings


def test_a_long_time_loop_is_a_repeat():
    def smooth(i, new, old):
        new[i] = (old[i - 1] + old[i + 1]) / 2 + 1

    def run(u, v, steps):
        for _ in range(steps):
            sennit.parallel_for(range(1, 9), smooth, v, u)
            u, v = v, u
        return u

    for steps in (3, 101, 1000):
        ours, theirs, compiled = np.zeros((2, 10)), np.zeros((2, 10)), sennit.graph(run)
        assert compiled(*ours, steps).tolist() == run(*theirs, steps).tolist()
        assert ours.tolist() == theirs.tolist()
    assert compiled.stats(*ours, 10**6 + 1).loops == 3


def test_a_mistake_in_one_call_does_not_slow_the_next(step):
    with pytest.raises(sennit.Error, match="out of bounds"):
        step(np.zeros(2), np.ones(3))
    step(np.zeros(3), np.ones(3))
    assert "Python" not in step.explain()


def test_what_is_not_one_graph_cannot_be_tuned_as_one():
    with pytest.raises(sennit.Error, match=r"not one graph, since at line \d+ it calls print"):
        sennit.graph(lambda y: print(y)).tune(np.zeros(1))


def test_a_lone_loop_is_replayed_and_never_stale(monkeypatch):
    def put(i, y, x, a):
        y[i] = a * x[i] * SCALE + options.scale

    for k in range(60):
        monkeypatch.setitem(globals(), "SCALE", float(k // 7))
        monkeypatch.setattr(options, "scale", k // 20)
        n = 3 + k // 30
        y, x = np.zeros(n), np.full(n, 2.0)
        sennit.parallel_for(n, put, y, x, k / 4)
        assert y.tolist() == [k / 2 * (k // 7) + k // 20] * n
    here = sys._getframe().f_code
    sites = [each for each in lone_loop._sites.values() if each._code is here]
    assert sites[0]._replays > 50 > 4 * sites[0]._recordings


def test_a_lone_loop_on_views_is_replayed_and_still_waits():
    def outcome(make):
        x, ones, seen = make(6), np.ones(3), []
        for k in range(60):
            y = make(6)
            part = y[k % 3 :][:3] if k % 7 else x[1:4]
            sennit.parallel_for(3, axpy, part, k / 4, ones)
            total = sennit.parallel_reduce(sennit.Range(0, 3), add_up, part)
            sennit.parallel_for(3, axpy, x[:3], total / 1024, part)
            seen.append((total, y))
        return list(x), [(float(total), list(y)) for total, y in seen]

    def replays():
        sites = (each for each in lone_loop._sites.values() if each._code is outcome.__code__)
        return [each._replays for each in sites]

    on_views = outcome(sennit.View)
    assert min(replays()) > 50
    assert on_views == outcome(np.zeros)


def test_a_lone_loop_runs_nothing_until_the_host_looks(capfd):
    def noisy(i, y, a):
        print("ran")
        y[i] += a

    y, a = sennit.View(1), sennit.Scalar(1.0)
    for _ in range(10):
        a = a + 1
        sennit.parallel_for(1, noisy, y, a)
    assert not capfd.readouterr().out
    assert y[0] == sum(range(2, 12))


def test_one_inside_another_fuses(step):
    @sennit.graph
    def twice(y, x):
        return step(y, x) + step(y, x)

    assert float(twice(np.zeros(2), np.ones(2))) == 12
    assert twice.stats().loops == 4


def test_a_host_step_sees_this_calls_arguments():
    seen = []
    step = sennit.graph(lambda y: sennit.on_host([y], [], lambda: seen.append(y[0])))
    for k in range(3):
        step(np.full(1, k))
    assert seen == [0, 1, 2]


def test_threads_get_their_own_results(step):
    results = {}

    def work(k):
        y, x = np.zeros(100), np.full(100, float(k))
        results[k] = [float(step(y, x)) for _ in range(50)]

    threads = [threading.Thread(target=work, args=[k]) for k in range(6)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert results == {k: [200 * k * n for n in range(1, 51)] for k in range(6)}


def test_a_copy_is_recorded_again_when_its_arrays_come_to_overlap():
    @sennit.graph
    def copy(to, source):
        sennit.deep_copy(to, source)

    a, b = np.zeros(9), np.arange(10.0)
    copy(a, b[:9])
    copy(b[1:], b[:9])
    assert b.tolist() == [0, *a]


def test_a_failure_lists_its_own_output_though_a_later_loop_would_overwrite_it():
    def probe(i, seen, values, places, step):
        seen[i] = values[places[step]]

    def smooth(i, v, u):
        v[i] = (u[i - 1] + u[i + 1]) / 2

    @sennit.graph
    def run(u, v, seen, values, places):
        for step in range(33):
            sennit.parallel_for(8, probe, seen, values, places, step)
            sennit.parallel_for(range(1, 99), smooth, v, u)
            sennit.deep_copy(u, v)

    places = np.arange(40)
    places[4] = 999
    with pytest.raises(sennit.Error, match=r'leaves .*"seen".* unfinished'):
        run(np.ones(100), np.ones(100), np.zeros(8), np.arange(40.0), places)
