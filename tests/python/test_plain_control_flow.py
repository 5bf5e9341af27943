"""In a `@sennit.graph` function, `for`, `while` and `if` stay in the graph, and mean the same."""

import importlib.util
import math
import random

import numpy as np
import pytest
from kernels import add_up, axpy

import sennit

WHOLE, IN_PARTS = [], []
INSIDE = range(1, 7)


def whole(function):
    """It takes two arrays of 8, a table of 200 by 8, a count and a float."""
    WHOLE.append(function)
    return function


def in_parts(function):
    IN_PARTS.append(function)
    return function


def smooth(i, new, old, source):
    new[i] = (old[i - 1] + old[i + 1]) / 2 + source


def halve(i, total, x):
    x[i] /= 2
    total += abs(x[i])


@whole
def the_counter_in_arithmetic(u, v, table, steps, dt):
    for t in range(3, 2 * steps + 2, 2):
        sennit.parallel_for(INSIDE, smooth, v, u, (t * t - 7) // 3 * dt + t / 4)
        u, v = v, u
    return u, t


@whole
def the_counter_in_pythons_maths(u, v, table, steps, dt):
    for t in range(steps):
        source = math.sin(t * dt) + (t * 6364136223846793005 + 1) % 1000
        sennit.parallel_for(INSIDE, smooth, v, u, source)
        u, v = v, u
    return source


@whole
def the_counter_in_a_kernel(u, v, table, steps, dt):
    def advance(i):
        table[t + 1, i] = table[t, i - 1] * math.exp(-t * dt) + table[t, i + 1]
        if t == 5:
            u[i] += t

    for t in range(steps):  # noqa: B007
        sennit.parallel_for(INSIDE, advance)


@whole
def the_counter_in_subscripts(u, v, table, steps, dt):
    weights = [0.5, 0.25, dt, 2.0, 1.0]
    for t in range(steps):
        sennit.parallel_for(8, axpy, u, weights[t % 5], table[t])
        u[0] = table[-t, 1] * dt
        u[3] += 1
        table[t, 2] = sennit.parallel_reduce(8, halve, u)
        if t % 10 == 9:
            sennit.deep_copy(table[150 + t // 10], u)
            table[t, 4:] = u[:4]


@whole
def buffers_by_parity(u, v, table, steps, dt):
    buffers = [u, v]
    for t in range(steps):
        sennit.parallel_for(INSIDE, smooth, buffers[1 - t % 2], buffers[t & 1], dt)


@whole
def numbers_carried_between_passes(u, v, table, steps, dt):
    time, count, total, sign = 0, 0, 0.0, 1
    for _ in range(steps):
        time += dt
        count += 2
        sign = -sign
        sennit.parallel_for(8, axpy, u, math.cos(time) * sign, table[count // 2])
        total += sennit.parallel_reduce(8, halve, u)
    return time, count, total, sign


@whole
def nested_loops(u, v, table, steps, dt):
    for t in range(steps):
        for k in range(70):
            sennit.parallel_for(INSIDE, smooth, v, u, t - k * dt)
            u, v = v, u


@whole
def a_while_on_a_result(u, v, table, steps, dt):
    passes = 1
    while sennit.parallel_reduce(8, halve, u) > dt**9:
        passes += 1
    return passes


@whole
def a_while_that_swaps(u, v, table, steps, dt):
    change, passes = math.inf, 0
    while change > dt**5 and passes < steps:
        sennit.parallel_for(INSIDE, smooth, v, u, 0.0)
        change = float(sennit.parallel_reduce(8, halve, v))
        u, v = v, u
        passes += 1
    return u, change, passes


@whole
def a_while_on_the_time(u, v, table, steps, dt):
    time = 0.0
    while time < 20:
        sennit.parallel_for(8, axpy, u, time, v)
        time += min(dt, 20 - time)
    return time


@whole
def a_for_that_a_result_stops(u, v, table, steps, dt):
    last = sennit.parallel_reduce(8, add_up, u)
    for it in range(steps):
        total = sennit.parallel_reduce(8, halve, u)
        if total < dt**9:
            break
        if it % 7 == 3 or not total < 4:
            continue
        sennit.parallel_for(8, axpy, v, total / last, u)
        last = total
    else:
        sennit.fill(v, -1)
    return it, last


@whole
def a_return_from_a_loop(u, v, table, steps, dt):
    for it in range(steps):
        if np.sqrt(sennit.parallel_reduce(8, halve, u)) < dt**5:
            return it
    sennit.fill(v, 3)


@whole
def branches_on_a_result(u, v, table, steps, dt):
    def limited(total):
        if total > 20:
            return 20.0
        return float(total)

    total = sennit.parallel_reduce(8, halve, u)
    if 1 < total < 10:
        scratch = sennit.View(8)
        sennit.parallel_for(8, axpy, scratch, 2, u)
        sennit.parallel_for(8, axpy, v, limited(total), scratch)
        dt = dt / 2
    elif not math.isfinite(total):
        u, v = v, u
    sennit.fill(table, dt if total > 0.5 else -dt)
    return u, dt, bool(total), max(total, total * total)


@whole
def a_source_that_underflows(u, v, table, steps, dt):
    for t in range(steps):
        sennit.parallel_for(8, axpy, u, np.exp(-(((t - 3) / dt) ** 2)), v)


@whole
def a_step_that_adapts(u, v, table, steps, dt):
    for _ in range(steps):
        speed = float(sennit.parallel_reduce(8, halve, u))
        sennit.parallel_for(8, axpy, v, dt / max(speed, 1e-3) + 1 / (1 + abs(speed)), u)


@whole
def raising_where_a_result_decides(u, v, table, steps, dt):
    for it in range(steps // 5 + 1):
        total = sennit.parallel_reduce(8, halve, u)
        assert total < 40, (it, dt)
        if total < 1e-6:
            break
    else:
        raise LookupError(f"{float(total):.3g} after {it} steps of {len(INSIDE)}")
    sennit.fill(v, total)


@in_parts
def what_raises_in_a_late_pass(u, v, table, steps, dt):
    for t in range(steps):
        sennit.parallel_for(8, axpy, u, 1 / (t - 95), v)


@in_parts
def a_subscript_that_leaves_its_array(u, v, table, steps, dt):
    for t in range(steps):
        sennit.parallel_for(8, axpy, u, 1, table[3 * t])


@in_parts
def a_division_by_a_result(u, v, table, steps, dt):
    for _ in range(steps):
        total = float(sennit.parallel_reduce(8, halve, u))
        sennit.fill(u, 0)
        sennit.parallel_for(8, axpy, v, 1 / total, v)


@in_parts
def an_int_that_outgrows_64_bits(u, v, table, steps, dt):
    power = 1
    for _ in range(6 * steps):
        power *= 3
        sennit.parallel_for(8, axpy, u, power % 7, v)
    return power


@in_parts
def arrays_that_a_result_chooses(u, v, table, steps, dt):
    if sennit.parallel_reduce(8, halve, u) > 3:
        u, v = v, u
    sennit.parallel_for(8, axpy, u, 1, v)


@in_parts
def a_range_that_a_result_chooses(u, v, table, steps, dt):
    n = 8 if sennit.parallel_reduce(8, halve, u) > 3 else 4
    sennit.parallel_for(n, axpy, u, 1, v)


@in_parts
def a_name_that_may_have_no_value(u, v, table, steps, dt):
    for t in range(steps):
        if sennit.parallel_reduce(8, halve, u) > 5:
            found = t
            break
    return found


@in_parts
def scalars_compared_with_is(u, v, table, steps, dt):
    best, other = sennit.parallel_reduce(8, halve, u), sennit.parallel_reduce(8, halve, v)
    if other > best:
        best = other
    return best is other


@in_parts
def a_function_returned_on_two_paths(u, v, table, steps, dt):
    def make():
        def kernel(i):
            v[i] += size

        if sennit.parallel_reduce(8, halve, u) > 3:
            size = 1
            return kernel
        size = 2.0
        return kernel

    sennit.parallel_for(8, make())


@in_parts
def a_loop_in_a_block_that_does_not_run(u, v, table, steps, dt):
    with sennit.run_if(sennit.Scalar(False)):
        time = 0.0
        for _ in range(steps):
            time += dt
            sennit.parallel_for(8, axpy, u, time, v)
    return time


@in_parts
def a_view_of_one_element(u, v, table, steps, dt):
    for t in range(steps):
        element = table[t, 0, ...]
        table[t, 0] = 5.0
        sennit.parallel_for(8, axpy, u, element, v)


@in_parts
def a_power_that_only_early_passes_take(u, v, table, steps, dt):
    for t in range(2000):
        sennit.parallel_for(8, axpy, u, 1 / 2**t if t < 10 else dt, v)


def described(value, arrays):
    if isinstance(value, tuple):
        return [described(each, arrays) for each in value]
    if isinstance(value, np.ndarray):
        return [value is each for each in arrays]
    return type(value), repr(value)


def outcome(function, counts=(100, 100, 100, 100, 101, 12, 1)):
    arrays, seen = (np.zeros(8), np.zeros(8), np.zeros((200, 8))), []
    for call, steps in enumerate(counts):
        for each in arrays:
            each[:] = np.random.default_rng(call).random(each.shape) * 4.0 ** (call % 4 - 1)
        try:
            result = described(function(*arrays, steps, 0.5 / (1 + call)), arrays)
        except (ArithmeticError, AssertionError, LookupError, NameError) as error:
            result = type(error), str(error).partition("\n")[0]
        seen.append((result, repr([each.tolist() for each in arrays])))
    return seen


@pytest.mark.parametrize("function", WHOLE, ids=lambda each: each.__name__)
def test_it_is_one_graph(function):
    compiled = sennit.graph(function)
    assert outcome(compiled) == (seen := outcome(function))
    assert "Python" not in compiled.explain()
    assert compiled._replays == sum("Error" not in repr(result) for result, _ in seen) > 1


@pytest.mark.parametrize("function", IN_PARTS, ids=lambda each: each.__name__)
def test_python_runs_what_the_graph_cannot(function):
    compiled = sennit.graph(function)
    assert outcome(compiled) == outcome(function)
    assert compiled._replays <= 2  # the short ones


def test_a_line_that_has_to_know_a_result_is_still_replayed():
    compiled = sennit.graph(a_range_that_a_result_chooses)
    outcome(compiled)
    assert "waits in Python for earlier lines" in compiled.explain()
    assert "runs in Python" not in compiled.explain()


def test_a_billion_steps_are_recorded_as_a_few_and_pipelined():
    def run(u, v, steps):
        for t in range(steps):
            sennit.parallel_for(range(1, len(u) - 1), smooth, v, u, t * 0.5)
            u, v = v, u

    arguments = *np.empty((2, 2**25)), 10**9
    assert sennit.graph(run).stats(*arguments).loops == 8
    assert "pipeline of" in sennit.graph(run).explain(*arguments)


def test_a_start_that_keeps_moving_is_a_parameter():
    def run(y, first):
        for t in range(first, first + 100):
            sennit.parallel_for(1, axpy, y, t, ones)

    y, ones, compiled = np.zeros(1), np.ones(1), sennit.graph(run)
    for first in range(0, 4000, 100):
        compiled(y, first)
    assert y[0] == sum(range(4000))
    assert compiled._replays == 40 > 8 > compiled._recordings


@pytest.mark.parametrize("other", [lambda t: t + 1, lambda t: 10 - t])
def test_ints_that_vary_do_not_make_a_long_loop_run_in_order(other):
    def advance(i, u, to, of):
        u[to, i] = u[of, i - 1] + u[of, i + 1]

    @sennit.graph
    def step(t):
        sennit.parallel_for(range(1, 39_999), advance, u, other(t), t)

    u = np.zeros((11, 40_000))
    for t in (0, 1, 2, 3, 4, 6, 7, 8):
        step(t)
    assert "vectors" in step.explain()
    assert "in order" not in step.explain()


@pytest.mark.filterwarnings("error")
def test_numpy_raises_where_it_has_been_told_to():
    def invert(u):
        for t in range(len(u)):
            u[t] = 1 / u[t]

    def narrow(u, single):
        for t in range(len(u)):
            single[t] = u[t]

    with pytest.raises(RuntimeWarning, match="divide"):
        sennit.graph(invert)(np.arange(-90.0, 9))
    with pytest.raises(FloatingPointError), np.errstate(all="raise"):
        sennit.graph(narrow)(np.full(99, 1e300), np.zeros(99, "f4"))


def test_a_loop_that_fails_is_the_last_and_names_what_is_unsure():
    def count(i, u, t):
        u[t] += 1

    def in_a_loop(before, u, after):
        for t in range(100):
            sennit.fill(before, t)
            sennit.parallel_for(1, count, u, t)
        sennit.fill(after, 1)

    def in_line(before, u, after):
        sennit.fill(before, 10)
        sennit.parallel_for(1, count, u, sennit.Scalar(10))
        sennit.fill(before, 11)
        sennit.fill(after, 1)

    for function in (in_a_loop, in_line, sennit.graph(in_a_loop), sennit.graph(in_line)):
        before, after = np.zeros(2), np.zeros(3)
        with pytest.raises(sennit.Error, match="out of bounds") as caught:
            function(before, np.zeros(10), after)
        assert before[0] == 10 or '"before"' in str(caught.value)
        assert not after.any()


def test_a_block_that_is_recorded_once_still_cannot_look():
    @sennit.graph
    def step(u):
        with sennit.repeat(2):
            if sennit.parallel_reduce(8, halve, u) > 1:
                sennit.fill(u, 0)

    with pytest.raises(sennit.Error, match="cannot look"):
        step(np.ones(8))


PREAMBLE = """
import math
import sennit

def mix(i, to, of, a):
    to[i] = to[i] / 2 + of[i] / 4 + a / 64

def add_up(i, total, x):
    total += x[i] / 8

def step(u, v, table, steps, dt):
    s, x, n, t, k = sennit.parallel_reduce(8, add_up, u), 0.5, 0, 1, 2
"""
NUMBERS = ["dt", "s", "x", "n", "t", "k * dt", "t % 2", "(t + k) % 7", "table[t, 1]"]
TESTS = [
    "s > 0.4",
    "x < dt * 4",
    "t % 3 == 0",
    "n % 5 < 2",
    "k > 3 and s < 1",
    "not t < 6 or x > 1",
]
STATEMENTS = [
    "sennit.parallel_for(8, mix, u, v, {n})",
    "sennit.parallel_for(8, mix, v, table[t], {n})",
    "sennit.parallel_for(8, mix, table[k + 1], u, math.sin(t))",
    "s = sennit.parallel_reduce(8, add_up, v)",
    "x = float(s) / 2 + dt",
    "x += dt",
    "n += 1",
    "u, v = v, u",
    "u[2] = x",
]
HEADS = ["if {test}:", "if {test}:", "for t in range(steps):", "for k in range(2, 14):"]


def random_lines(dice, depth, is_in_loop):
    for _ in range(dice.randint(1, 4)):
        test, draw = dice.choice(TESTS), dice.random()
        if depth and draw < 0.4:
            head = dice.choice([*HEADS, f"while n < {dice.randint(3, 40)} and ({test}):"])
            yield head.format(test=test)
            yield from ["    n += 1"] * head.startswith("while")
            inner = random_lines(dice, depth - 1, is_in_loop or not head.startswith("if"))
            yield from ("    " + line for line in inner)
        elif is_in_loop and draw > 0.88:
            yield f"if {test}: {dice.choice(['break', 'continue', 'return n, x'])}"
        else:
            yield dice.choice(STATEMENTS).format(n=dice.choice(NUMBERS))


def check_a_random_program(seed, folder):
    """Returns whether it was one graph."""
    lines = [*random_lines(random.Random(seed), 2, False), "return u, s, x, n, t, k"]
    path = folder / f"program_{seed}.py"
    path.write_text(PREAMBLE + "".join(f"    {line}\n" for line in lines))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    compiled, counts = sennit.graph(module.step), (21, 21, 21, 21, 70)
    assert outcome(compiled, counts) == outcome(module.step, counts), path.read_text()
    return compiled._replays == len(counts)


def test_random_programs(tmp_path):
    assert sum(check_a_random_program(seed, tmp_path) for seed in range(30)) >= 15
