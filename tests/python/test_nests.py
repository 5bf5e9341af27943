"""Plain loops over elements and slices become one kernel, and still mean what they do in Python."""

import gc
import math

import numpy as np
import pytest
from numpy_programs import defined, matches_numpy

import sennit

rng = np.random.default_rng(0)
N = 40


def eliminate(a, x):
    for k in range(len(a) - 1):
        a[k + 1 :, k] /= a[k, k] + 50
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])


def substitute(a, x):
    for i in reversed(range(len(x))):
        x[i] = (x[i] - a[i, i + 1 :] @ x[i + 1 :]) / (a[i, i] + 50)


def gram(a, x):
    made = np.zeros_like(a)
    for i in range(len(a)):
        made[i:, i] = made[i, i:] = a[:, i] @ a[:, i:] + a[i:].mean(axis=0)[i:]
    return made


def pool(a, x):
    made = np.empty((N // 2, N // 2))
    for i in range(N // 2):
        for j in range(N // 2):
            made[i, j] = a[2 * i : 2 * i + 2, 2 * j : 2 * j + 2].max()
    return made


def insertion_sort(a, x):
    moves = 0
    for i in range(1, len(x)):
        j = i
        while j > 0 and x[j - 1] > x[j]:
            x[j - 1], x[j] = x[j], x[j - 1]
            j, moves = j - 1, moves + 1
    return moves


def by_rows(a, x):
    best, where = 0, -1
    for place, (row, weight) in enumerate(zip(a, x, strict=True)):
        if (size := np.linalg.norm(row) * weight) > best:
            best, where = size, place
    return best, where


def orbit(a, x):
    def pull(position):
        return -position / np.linalg.norm(position) ** 3

    position, velocity = np.array([1.0, 0.0]), np.array([0, 1])
    for t in range(N):
        velocity = velocity + 0.01 * pull(position)
        position = position + 0.01 * velocity
        a[t, :2] = position
    return position, velocity


def newton(a, x):
    root, steps = x.copy(), 0
    while abs(root * root - x).max() > 1e-12:
        root, steps = (root + x / root) / 2, steps + 1
    return root, steps


@pytest.mark.parametrize(
    "program", [eliminate, substitute, gram, pool, insertion_sort, by_rows, orbit, newton]
)
def test_a_nest_is_compiled(program, monkeypatch):
    monkeypatch.setattr(gc, "collect", pytest.fail)  # no cycle keeps a temporary
    assert matches_numpy(program, rng.random((N, N)), rng.random(N), rtol=1e-9) == []


def test_independent_passes_are_the_kernels_iterations():
    compiled = sennit.graph(pool)
    compiled(rng.random((N, N)), None)
    assert "over [0, 20) x [0, 20)" in compiled.explain()
    assert "in order" not in compiled.explain()


@pytest.mark.parametrize("update", ["y[0] += x[i]", "y[at[i]] += x[i]", "y[at[i]] = x[i]"])
def test_updates_are_made_in_order(update):
    program = defined("y, x, at", ["for i in range(len(x)):", f"    {update}"])
    x, at = rng.random(200_000), rng.integers(0, 9, 200_000)
    assert matches_numpy(program, np.zeros(9), x, at) == []


def test_rows_too_long_to_be_local():
    lines = ["for k in range(1, len(x), 500):", "    x[:k] += 0.5 * np.flip(x[:k])"]
    assert matches_numpy(defined("x", lines), rng.random(50_000)) == []


@pytest.mark.parametrize(
    "line",
    [
        "x[at[i]] = 0",
        "x[i] = 1 / (i - 30)",
        "x[i] = x[i:30].max()",
        "x[:i] = x[-i:][:30] if i else 0",
        "at[i] = (i // 30) * 2**40 * 2**40",
        "x[i] = math.sqrt(29 - i)",
        "assert i < 30, f'at {i}'",
    ],
)
def test_an_exception_is_pythons_and_earlier_passes_have_run(line):
    program = defined(
        "x, at", ["x *= 2", "for i in range(len(x)):", "    x[i] += 1", f"    {line}"]
    )
    program.__globals__["math"] = math
    at = np.arange(N) * 4 // 3
    assert matches_numpy(program, rng.random(N), at, calls=5) == ["it raises"]


def test_a_mistake_leaves_later_calls_compiled():
    program = sennit.graph(defined("x, at", ["for i in at:", "    x[i] += 1"]))
    x = np.zeros(N)
    for _ in range(5):
        with pytest.raises(IndexError):
            program(x, np.arange(N) + 1)
    program(x, np.arange(N))
    assert x.tolist() == [1] + [6] * (N - 1)
    assert "Python" not in program.explain()


def test_ints_that_outgrow_64_bits_are_left_to_python():
    lines = ["total = 1", "for each in at:", "    total = total * 1000 + int(each)", "return total"]
    (line, *_) = matches_numpy(defined("at", lines), np.arange(N), calls=6)
    assert "only NumPy handles" in line


@pytest.mark.parametrize("limit", [0, 20])
def test_a_loop_that_may_leave_its_argument_gives_that_very_array(limit):
    lines = ["while y.sum() < limit:", "    y = y * 1.25", "return y"]
    matches_numpy(defined("y, limit", lines), np.ones(3), limit, calls=6)


def test_a_carried_array_that_is_changed_in_place_stays_shared():
    lines = ["y = x", "for i in range(20):", "    y += 1", "    y = y * 1.0 if i % 3 == 2 else y"]
    matches_numpy(defined("x", [*lines, "return y"]), np.ones(3))


@pytest.mark.parametrize("keep", ["kept.append(lambda: y)", "kept.append(y)"])
def test_an_array_that_something_else_holds_is_not_left_as_a_copy(keep):
    lines = [
        "def make(kept):",
        "    y = x * 2",
        f"    {keep}",
        "    z = y",
        "    for i in range(20):",
        "        if x[0] > 5:",
        "            z = z + 1",
        "    return z",
        "kept = []",
        "make(kept)[0] = 99",
        "return (kept[0]() if callable(kept[0]) else kept[0]) * 1",
    ]
    matches_numpy(defined("x", lines), np.ones(4))


def test_a_range_is_worked_out_once():
    lines = ["y, n = x, 20", "for i in range(n):", "    y, n = y * 0.5 + i, 15", "return y"]
    assert matches_numpy(defined("x", lines), np.ones(3, int)) == []


def test_passes_stay_in_order_when_their_only_inner_loop_is_dead():
    lines = [
        "enough = ((a * 1.5 + 1) * 2 - (a + 0.5) / 3) * (a - 1) + a * a",
        "for t in range(11):",
        "    a[::-1] += a",
        "    unused = b / 2",
        "return enough",
    ]
    assert matches_numpy(defined("a, b", lines), np.arange(6.0), np.ones((6, 6))) == []


def test_a_loop_that_prints_runs_in_python(capsys):
    sennit.graph(defined("x", ["for each in x:", "    print(each)"]))(np.arange(12.0))
    assert capsys.readouterr().out.split() == [f"{k}.0" for k in range(12)]


def test_a_failure_beside_a_kernel_does_not_run_that_twice():
    def count(i, counts):
        counts[i] += 1

    @sennit.graph
    def program(counts, x, at):
        sennit.parallel_for(1, count, counts)
        for i in at:
            x[i] += 1

    counts = sennit.View(1)
    with pytest.raises(IndexError):
        program(counts, np.zeros(N), np.arange(N) + 1)
    assert counts[0] == 1


def test_an_int_too_long_to_print_may_be_an_argument():
    def function(a, k):
        for i in range(20):
            a[i] = i + k % 7

    matches_numpy(function, np.zeros(20), 10**5000 + 3)
