"""A reduction gives what Python gives by calling its body for each index in order, or an error."""

import functools
import itertools
import math

import numpy as np
import pytest

import sennit
from sennit import LogicalAnd, LogicalOr, Max, MaxLoc, Min, MinLoc, Prod, Sum
from sennit._tracing.tuple_order import MaxValLoc, ValLoc

N = 40_000  # many blocks, and enough for two threads
RANDOM = np.random.default_rng(1)
TIED = RANDOM.integers(-9, 10, N).astype(float)
LABELS = RANDOM.permutation(N)
NOWHERE = 2**63 - 1
STARTS = {
    Min: math.inf,
    Max: -math.inf,
    MinLoc: ValLoc(math.inf, NOWHERE),
    MaxLoc: MaxValLoc(-math.inf, NOWHERE),
    Sum: 0,
    LogicalAnd: True,
    LogicalOr: False,
}


def with_nans(*places, length=N):
    x = TIED[:length].copy()
    x[list(places)] = math.nan
    return x


def in_python(reducer, update, x):
    form = type(STARTS[reducer])
    step = lambda m, i: update(form(*m) if isinstance(m, tuple) else m, x[i], i)  # noqa: E731
    return functools.reduce(step, range(len(x)), STARTS[reducer])


def numbers(result):
    return [each.get() for each in result] if isinstance(result, tuple) else result.get()


def reduced(reducer, update, x):
    def kernel(i, m, x):
        m = update(m, x[i], i)

    return numbers(sennit.parallel_reduce(len(x), kernel, x, reducer=reducer))


def nested(reducer, update, x):
    def kernel(k, m, x):
        m = update(m, x[k], k)

    def outer(i, out, x):
        result = sennit.parallel_reduce(len(x), kernel, x, reducer=reducer)
        if len(out) == 2:
            out[0], out[1] = result
        else:
            out[0] = result

    out = np.zeros(2 if reducer in (MinLoc, MaxLoc) else 1)
    sennit.parallel_for(1, outer, out, x)
    return out if len(out) == 2 else out[0]


def scanned(reducer, update, x):
    def kernel(i, m, final, x):
        m = update(m, x[i], i)

    return sennit.parallel_scan(len(x), kernel, x, reducer=reducer).get()


def agrees(reducer, update, *inputs, ways=(reduced, nested)):
    for x in inputs:
        wanted = np.array(in_python(reducer, update, x), float)
        for way in ways:
            np.testing.assert_array_equal(np.array(way(reducer, update, x), float), wanted)


def by_branch(m, x, i):
    if x > m:
        m = x
    return m


def by_early_return(m, x, i):
    if not abs(x - 2.5) > m:
        return m
    return abs(x - 2.5)


def keeping_by_branch(m, x, i):
    if x > m or math.isnan(x):
        m = x
    return m


def in_a_loop(m, x, i):
    for k in range(i % 3):
        m = np.maximum(m, x + k)
    return m


def norm(x, i):
    total = 0.0
    for k in range(i % 4):
        total += x * k
    return total


MAXIMA = [
    lambda m, x, i: max(m, x),
    lambda m, x, i: np.fmax(m, x),
    lambda m, x, i: np.fmax(x, m),
    by_branch,
    by_early_return,
    lambda m, x, i: m if math.isnan(x) else max(x, m),
    lambda m, x, i: norm(x, i) if norm(x, i) > m else m,
    lambda m, x, i: max(m, x, -x, x / 2, x * 3, x - i),
    lambda m, x, i: np.maximum(m, x),
    lambda m, x, i: np.maximum(x, m),
    lambda m, x, i: max(np.maximum(m, x), x * 2),
    lambda m, x, i: np.maximum(m, x) if i % 2 else m,
    keeping_by_branch,
    in_a_loop,
]


@pytest.mark.parametrize("update", MAXIMA)
def test_a_maximum_keeps_or_ignores_a_nan_as_python_does(update):
    agrees(Max, update, TIED, with_nans(20_003), with_nans(0, length=9), with_nans(5, length=6))


def test_minima_and_scans_do_too():
    for update in (lambda m, x, i: np.minimum(m, x), lambda m, x, i: min(m, x)):
        agrees(Min, update, with_nans(300, length=999), ways=(reduced, nested, scanned))
    agrees(Min, lambda m, x, i: min(x, m), with_nans(990, length=999), ways=[scanned])


def test_bins_keep_a_nan_beside_other_reducers():
    def kernel(i, where, tops, total, lows, x):
        where = min(where, (x[i], i))
        tops[i % 3] = np.maximum(tops[i % 3], x[i])
        total += 1
        if x[i] < lows[LABELS[i] % 2]:
            lows[LABELS[i] % 2] = x[i]

    x = with_nans(3001)
    reducers = MinLoc, Max(length=3), Sum, Min(length=2)
    got = [numbers(each) for each in sennit.parallel_reduce(N, kernel, x, reducer=reducers)]
    np.testing.assert_equal(got, [[-9, np.nanargmin(x)], [9, math.nan, 9], N, [-9, -9]])


@pytest.mark.parametrize(
    ("reducer", "update"),
    [
        (Max, lambda m, x, i: max(x, m)),
        (Max, lambda m, x, i: m if x <= m else x),
        (Max, lambda m, x, i: np.fmax(np.maximum(m, x), -20.0)),
        (MinLoc, lambda m, x, i: m if m.val <= x else (x, i)),
    ],
)
def test_a_nan_whose_place_matters_is_an_error(reducer, update):
    agrees(reducer, update, TIED)
    for way in (reduced, nested):
        with pytest.raises(sennit.Error, match="depends on where that stands"):
            way(reducer, update, with_nans(77))


def first_by_branch(m, x, i):
    if x < m.val:
        m = x, LABELS[i]
    return m


def last_in_a_loop(m, x, i):
    for k in range(i % 3):
        if x + k <= m[0]:
            m = x + k, LABELS[i] + k
    return m


@pytest.mark.parametrize(
    ("reducer", "update"),
    [
        (MinLoc, lambda m, x, i: (x, i) if x < m.val else m),
        (MinLoc, lambda m, x, i: (x, i) if x <= m.val else m),
        (MinLoc, first_by_branch),
        (MinLoc, last_in_a_loop),
        (MaxLoc, lambda m, x, i: (x, -i) if x > m.val else m),
        (MaxLoc, lambda m, x, i: (x, LABELS[i] % 5) if x >= m.val else m),
        (MaxLoc, lambda m, x, i: (x, i / 4) if x > m.val else m),
        (MaxLoc, lambda m, x, i: (x, i) if x > m.val or math.isnan(x) else m),
        (MaxLoc, lambda m, x, i: (x, i) if not (x <= m.val or math.isnan(m.val)) else m),
    ],
)
def test_ties_break_as_in_python(reducer, update):
    infinities = np.full(50, STARTS[reducer].val)
    agrees(reducer, update, TIED, with_nans(18, 33, 400, length=999), infinities, TIED[:0])


@pytest.mark.parametrize("shape", [(200, 200), (3, 7, 150), (5, 4, 3, 2)])
def test_ties_break_in_row_major_order(shape):
    x, labels = (each[: math.prod(shape)].reshape(shape) for each in (TIED, LABELS))

    def update(at, first, last):
        if x[at] < first.val:
            first = x[at], labels[at]
        if x[at] < last.val:
            return
        last = x[at], labels[at]

    def of_two(i, j, first, last):
        update((i, j), first, last)

    def of_three(i, j, k, first, last):
        update((i, j, k), first, last)

    def of_four(i, j, k, n, first, last):
        update((i, j, k, n), first, last)

    kernel = (of_two, of_three, of_four)[len(shape) - 2]
    first, last = sennit.parallel_reduce(shape, kernel, reducer=(MinLoc, MaxLoc))
    assert first.loc.get() == labels[x == x.min()][0]
    assert last.loc.get() == labels[x == x.max()][-1]


def stopping_early(ok, x, i):
    for k in range(i % 5):
        ok = ok and x + k > -9
        if not ok:
            break
    return ok


def searching(found, x, i):
    if not found:
        for k in range(i % 5):
            if x + k == 13:
                found = True
    return found


def adding_either(total, x, i):
    if x > 0:
        return total + x
    else:
        return total - 1


@pytest.mark.parametrize(
    ("reducer", "update"),
    [
        (LogicalAnd, lambda ok, x, i: ok and x > -9),
        (LogicalAnd, lambda ok, x, i: False if x > 8 else ok),
        (LogicalAnd, lambda ok, x, i: ok and all(x + k < 12 for k in range(i % 5))),
        (LogicalAnd, stopping_early),
        (LogicalOr, lambda found, x, i: x > 8 or found),
        (LogicalOr, searching),
        (Sum, adding_either),
        (Sum, lambda total, x, i: x + total - i if x else total),
    ],
)
def test_other_right_spellings(reducer, update):
    agrees(reducer, update, TIED[:999], np.zeros(99))


def test_a_complex_product_takes_real_factors_and_divisors():
    def update(p, x, i):
        return p * complex(0, 1) * (2.0 if x > 0 else 0.5) / complex(x / abs(x), 0)

    x = np.tile([1.0, -1.0], 101)
    assert reduced(Prod, update, x) == functools.reduce(lambda p, v: update(p, v, 0), x, 1)


def leaving_early(m, x, i):
    for k in range(i % 5):
        if x + k > m:
            return x + k
    return m


WRONG = [
    (Min, by_branch),
    (Min, lambda m, x, i: max(m, x)),
    (Max, lambda m, x, i: x),
    (Max, lambda m, x, i: x if abs(x) > m else m),
    (Max, lambda m, x, i: x * 3 if x * 2 > m else m),
    (Max, lambda m, x, i: x if x > m + 0.5 else m),
    (Max, lambda m, x, i: min(m, x) if i == 12345 else max(m, x)),
    (Max, lambda m, x, i: max(min(m, x), x + 1, x + 2, x + 3, x + 4, x + 5, x + 6, x + 7)),
    (Max, leaving_early),
    (Sum, lambda s, x, i: max(s, x)),
    (Sum, lambda s, x, i: s + x if s < 10 else s),
    (Sum, lambda s, x, i: s + x if x else 0.0),
    (Prod, lambda p, x, i: p + x),
    (Prod, lambda p, x, i: p + complex(x, 1)),
    (Prod, lambda p, x, i: p.conjugate() * complex(x, 1)),
    (sennit.BitOr, lambda b, x, i: b ^ i),
    (sennit.BitAnd, lambda b, x, i: b | i),
    (sennit.BitXor, lambda b, x, i: b + i),
    (LogicalAnd, lambda ok, x, i: ok or x > 0),
    (LogicalOr, lambda found, x, i: x > 0),
    (LogicalOr, lambda found, x, i: found != (x > 0)),
    (MinLoc, lambda m, x, i: max(m, (x, i))),
    (MinLoc, lambda m, x, i: (x, i) if x > m.val else m),
    (MinLoc, lambda m, x, i: (min(m.val, x), i)),
    (MaxLoc, lambda m, x, i: (x, i)),
    (MaxLoc, lambda m, x, i: (x, m.loc ^ 1) if x > m.val else m),
]


@pytest.mark.parametrize(("reducer", "update"), WRONG)
def test_the_wrong_operation_is_an_error(reducer, update):
    ways = [reduced] if reducer is Prod else [reduced, nested]
    for way in ways + [scanned] * (reducer not in (MinLoc, MaxLoc, Prod)):
        with pytest.raises(sennit.Error, match="holds a partial result"):
            way(reducer, update, TIED)


def test_only_a_scan_may_start_afresh():
    for reducer, update in (
        (Max, lambda m, x, i: x if i % 700 == 0 else max(m, x - i % 700)),
        (LogicalAnd, lambda ok, x, i: True if x > 0 else ok and x > -5),
    ):
        agrees(reducer, update, TIED, ways=[scanned])
        with pytest.raises(sennit.Error, match="holds a partial result"):
            reduced(reducer, update, TIED)


def test_the_verdict_follows_the_numbers():
    def kernel(i, m, x, a, b):
        if x[i] * a > m:
            m = x[i] * b

    for scale in (2.0, 3.0):
        assert sennit.parallel_reduce(N, kernel, TIED, scale, scale, reducer=Max).get() == 9 * scale
        with pytest.raises(sennit.Error, match="partial result"):
            sennit.parallel_reduce(N, kernel, TIED, scale, 5.0, reducer=Max)


def test_bins_change_only_by_their_reducer():
    def greatest(i, bins):
        bins[i % 2] = max(bins[i % 2], TIED[i])

    def overwritten(i, bins):
        bins[i % 2] = TIED[i]

    def crossed(i, bins):
        bins[i % 2] = bins[LABELS[i] % 2] + 1

    for kernel in (greatest, overwritten, crossed):
        with pytest.raises(sennit.Error, match="partial result"):
            sennit.parallel_reduce(N, kernel, reducer=Sum(length=2))


def test_a_partial_result_may_not_show():
    def stored(i, low, high, out):
        if TIED[i] < low:
            low, out[0] = TIED[i], i

    def after_a_return(i, low, high, out):
        if TIED[i] >= low:
            return
        low, out[i] = TIED[i], 1

    def chained(i, low, high, out):
        if TIED[i] < low:
            low = TIED[i]
        elif TIED[i] > high:
            high = TIED[i]

    for kernel in (stored, after_a_return, chained):
        with pytest.raises(sennit.Error, match="depends on it"):
            sennit.parallel_reduce(N, kernel, np.zeros(N), reducer=(Min, Max))


def test_a_fixed_type_loses_nothing_on_the_way():
    def add(total, x, i):
        return total + x

    for way in (reduced, nested, scanned):
        with pytest.raises(sennit.Error, match="int64 cannot hold a float64"):
            way(Sum(np.int64), add, np.full(4, 0.75))
        assert way(Sum(np.float32), add, np.array([1e39, -1e39])) == 0
        assert way(Sum(np.float32), add, np.array([2.0**30 + 1, -(2.0**30)])) == 1


def test_all_comparisons_are_right_or_an_error():
    """Every way to compare and choose, against Python."""
    tests = np.less, np.less_equal, np.greater, np.greater_equal, np.not_equal
    right = 0
    for test, flipped, negated in itertools.product(tests, (False, True), (False, True)):

        def update(m, x, i, test=test, flipped=flipped, negated=negated):
            holds = test(m.val, x) if flipped else test(x, m.val)
            return (x, LABELS[i]) if (not holds if negated else holds) else m

        try:
            agrees(MinLoc, update, TIED[:999], ways=[reduced])
            right += 1
            agrees(MinLoc, update, with_nans(500, length=999), ways=[reduced])
        except sennit.Error:
            continue
    assert right == 8


def test_what_an_accumulator_guards_runs_only_where_pythons_would():
    def depth(parent, v):
        steps = 0
        while parent[v] != v:
            v, steps = parent[v], steps + 1
        return steps

    def is_shallow(i, ok, parent):
        ok = ok and parent[i] <= i and depth(parent, i) < 50

    def is_found(i, found, x):
        found = found or x[i] == 0 or x[i + 1] < 0

    def greatest(i, j, m, total, x):
        total += x[i, j]
        if x[i, j] > m:
            assert i + j == 0
            m = x[i, j]

    assert not sennit.parallel_reduce(3, is_shallow, np.array([0, 2, 1]), reducer=LogicalAnd)
    assert sennit.parallel_reduce(4, is_found, np.array([1, 1, 0, 5]), reducer=LogicalOr)
    falling = -np.arange(float(N)).reshape(200, -1)
    m, total = sennit.parallel_reduce(falling.shape, greatest, falling, reducer=(Max, Sum))
    assert (float(m), float(total)) == (0, falling.sum())
