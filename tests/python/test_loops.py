"""Ranges, reductions, scans, atomics and random numbers."""

import math

import numpy as np
import pytest
from kernels import add_up, agrees, axpy

import sennit

X = np.random.default_rng(1).normal(size=1003)
COUNTS = np.random.default_rng(2).integers(0, 100, 1003).astype("i1")


def test_ranges():
    def mark(i, out):
        out[i] += i + 1

    def mark_grid(i, j, out):
        out[i, j] = 10 * i + j

    for over in (7, range(2, 9), range(8, 0, -3)):
        agrees(over, mark, np.zeros(9))
    agrees((range(1, 3), 4), mark_grid, np.zeros((3, 4)))
    agrees((3, range(0, 4, 2)), mark_grid, np.zeros((3, 4)))

    out, n = np.zeros(9), sennit.Variable(2)
    sennit.parallel_for("labelled", n + 1, mark, out)
    sennit.parallel_for(sennit.Range(n, np.int32(4)), mark, out)
    sennit.parallel_for(-1, mark, out)
    assert out[:5].tolist() == [1, 2, 6, 4, 0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((2.0, axpy), "a loop runs over a count"),
        (((1,) * 9, axpy), "1 to 8 dimensions"),
        ((2**63, axpy), "too large"),
        ((axpy, 3), "a range, a kernel"),
        ((3, math.sin), "a kernel is a Python function"),
        ((3, axpy, X), r"axpy\(i, y, a, x\) was given 2 arguments"),
    ],
)
def test_a_bad_call(arguments, words):
    with pytest.raises(sennit.Error, match=words):
        sennit.parallel_for(*arguments)


@pytest.mark.parametrize(
    ("x", "dtype"), [(X, "f8"), (X.astype("f4"), "f4"), (COUNTS, "i8"), (X > 0, "i8")]
)
def test_a_sum_has_the_type_that_numpy_gives(x, dtype):
    total = sennit.parallel_reduce(len(x), add_up, x)
    assert total.dtype == dtype
    assert total.get() == pytest.approx(x.sum(), rel=1e-5)


def test_a_reducers_own_type_wins():
    x = X.astype("f4")
    total = sennit.parallel_reduce(len(x), add_up, x, reducer=sennit.Sum(float))
    assert total.get() == pytest.approx(x.sum(dtype=float), rel=1e-13)
    narrow = sennit.parallel_reduce(len(X), add_up, X, reducer=sennit.Sum("f4"))
    assert (narrow.dtype, narrow.get()) == ("f4", pytest.approx(X.sum(), rel=1e-4))


def test_several_reducers():
    def kernel(i, low, high, top, product, bits, every, some, at):
        low = min(low, COUNTS[i])
        high = max(X[i], high)
        if X[i] * 2 > top:
            top = X[i] * 2
        product *= 1 + X[i] / 1000
        bits ^= COUNTS[i]
        every = every and X[i] > -9
        some |= X[i] > 9
        at = max(at, (COUNTS[i], i))

    s = sennit
    reducers = s.Min, s.Max, s.Max, s.Prod, s.BitXor, s.LogicalAnd, s.LogicalOr, s.MaxLoc
    *got, at = sennit.parallel_reduce(len(X), kernel, reducer=reducers)
    product, bits = pytest.approx(np.prod(1 + X / 1000)), np.bitwise_xor.reduce(COUNTS)
    wanted = [COUNTS.min(), X.max(), 2 * X.max(), product, bits, True, False]
    assert [each.get() for each in got] == wanted
    assert got[0].dtype == "i1"
    assert (at.val.get(), at.loc.get()) == (COUNTS.max(), COUNTS.argmax())


def test_an_accumulator_in_loops_and_called_functions():
    def add(total, value):
        if value > 0:
            total += value

    def plus(a, b):
        a += b
        return a

    def kernel(i, total):
        for k in range(i % 3):
            add(total, X[i] * k)
        total = plus(total, 1)

    wanted = len(X) + np.maximum(X[2::3], 0).sum()
    assert sennit.parallel_reduce(len(X), kernel).get() == pytest.approx(wanted)


def test_an_accumulator_changes_only_by_its_reducer():
    def kernel(i, total):
        total = total * 2 + X[i]

    with pytest.raises(sennit.Error, match="accumulator"):
        sennit.parallel_reduce(len(X), kernel)


def test_an_array_of_sums():
    def kernel(i, counts):
        counts[COUNTS[i] % 4] += 1

    counts = sennit.parallel_reduce(len(X), kernel, reducer=sennit.Sum(length=4))
    assert [int(each) for each in counts] == np.bincount(COUNTS % 4).tolist()


def test_a_reducer_of_ones_own():
    class TopTwo:
        def init(self):
            return -math.inf, -math.inf

        def join(self, a, b):
            if a[0] > b[0]:
                return a[0], max(a[1], b[0])
            return b[0], max(b[1], a[0])

    def kernel(i, best):
        best = TopTwo.join(None, best, (X[i], -math.inf))

    first, second = sennit.parallel_reduce(len(X), kernel, reducer=TopTwo())
    assert [second.get(), first.get()] == sorted(X)[-2:]


def test_a_nested_reduction():
    def row(i, y, a, x):
        def product(j, total):
            total += a[i, j] * x[j]

        y[i] = sennit.parallel_reduce(range(i, len(x)), product)

    a, y = X[:1000].reshape(20, 50), np.zeros(20)
    sennit.parallel_for(20, row, y, a, X[:50])
    np.testing.assert_allclose(y, np.triu(a) @ X[:50])


def test_a_scan():
    def kernel(i, partial, final, before, after):
        old = partial
        partial += COUNTS[i]
        if final:
            before[i], after[i] = old, partial

    before, after = np.zeros((2, len(X)), int)
    assert int(sennit.parallel_scan(len(X), kernel, before, after)) == COUNTS.sum()
    np.testing.assert_array_equal(after, COUNTS.cumsum())
    np.testing.assert_array_equal(before, after - COUNTS)


def test_atomics():
    def kernel(i, counts, tops, order, taken):
        sennit.atomic_add(counts[COUNTS[i]], 2)
        sennit.atomic_sub(counts, COUNTS[i], 1)
        sennit.atomic_max(tops[i % 2, 0], X[i])
        order[sennit.atomic_fetch_add(taken, 1)] = i
        sennit.atomic_compare_exchange(tops[0, 1], 0, 5)

    counts, tops, order = np.zeros(100, "i4"), np.zeros((2, 2)), np.zeros(len(X), int)
    sennit.parallel_for(len(X), kernel, counts, tops, order, sennit.Variable(0))
    np.testing.assert_array_equal(counts, np.bincount(COUNTS))
    assert tops.tolist() == [[X[::2].max(), 5], [X[1::2].max(), 0]]
    assert sorted(order) == list(range(len(X)))


def test_random_numbers():
    def kernel(i, bits, draws):
        bits[i] = sennit.Random(0, i).bits()
        random = sennit.Random(7, i)
        for k in range(10):
            draws[i, k] = random.uniform() if k < 5 else random.normal(np.float32)

    bits, draws = np.zeros(4000, "u8"), np.zeros((4000, 10))
    sennit.parallel_for(4000, kernel, bits, draws)
    assert bits[0] == 0xE169C58D_6627E8D5  # Random123's known answer for zeros
    assert len(np.unique(draws[:, :5])) == 20000
    assert draws[:, :5].mean() == pytest.approx(0.5, abs=0.01)
    assert draws[:, 5:].std() == pytest.approx(1, abs=0.02)


def test_a_function_cannot_change_its_copy_of_an_accumulator():
    def bumped(value):
        value += 1
        return value

    def kernel(i, partial, final, out):
        out[i] = bumped(partial)

    with pytest.raises(sennit.Error, match="copy of an accumulator"):
        sennit.parallel_scan(4, kernel, np.zeros(4))
