"""Accumulators and Variables of Python's ints give what Python gives, or an error."""

import functools
import math
import pickle

import numpy as np
import pytest
from kernels import agrees

import sennit
from sennit import Max, Prod, Sum

X = np.arange(200_000)
TOO_LARGE = "more than 64 bits"


def reduced(n, reducer, update):
    def kernel(i, total):
        total = update(total, i)

    return sennit.parallel_reduce(n, kernel, reducer=reducer).get()


def replayed(n, reducer, update):
    def kernel(i, total):
        total = update(total, i)

    step = sennit.graph(lambda count: sennit.parallel_reduce(count, kernel, reducer=reducer) + 0)
    step(sennit.Scalar(1))
    return step(sennit.Scalar(n)).get()


def scanned(n, reducer, update):
    def kernel(i, total, final):
        total = update(total, i)

    return sennit.parallel_scan(n, kernel, reducer=reducer).get()


def nested(n, reducer, update):
    def kernel(i, total):
        total = update(total, i)

    def outer(i, out):
        out[i] = sennit.parallel_reduce(n, kernel, reducer=reducer)

    out = np.zeros(1, int)
    sennit.parallel_for(1, outer, out)
    return out[0]


def binned(n, reducer, update):
    def kernel(i, totals):
        totals[0] = update(totals[0], i)

    return sennit.parallel_reduce(n, kernel, reducer=reducer(length=2))[0].get()


def in_a_branch(total, i):
    if i % 3:
        total -= i**3
    return total


def in_a_loop(total, i):
    for _ in range(X[i] % 4):
        total += 2**50
    return total


def in_a_while(total, i):
    k = 0
    while k < i:
        total, k = total * 3, k + 1
    return total


# The reducer, its update, a count at which the result fits, and one at which it does not.
GROWING = [
    (Prod, lambda p, i: p * (i + 1), 20, 25),
    (Prod, lambda p, i: -2 * p, 62, 70),
    (Prod, in_a_while, 9, 10),
    (Sum, lambda s, i: s + i**3, 70_000, 200_000),
    (Sum, lambda s, i: int(X[i]) * 2**40 + s + 1, 4000, 5000),
    (Sum, lambda s, i: s + 2**62 if X[i] % 100 == 0 else s, 100, 101),
    (Sum, lambda s, i: s + ((i * 2**62) & (2**64 - 1)) - 5, 2, 3),
    (Sum, in_a_branch, 70_000, 200_000),
    (Sum, in_a_loop, 5000, 6000),
]


@pytest.mark.parametrize("way", [reduced, replayed, scanned, nested, binned])
@pytest.mark.parametrize(("reducer", "update", "few", "many"), GROWING)
def test_a_total_is_right_or_an_error(way, reducer, update, few, many):
    def in_python(n):
        return functools.reduce(update, range(n), int(reducer is Prod))

    assert way(few, reducer, update) == in_python(few)
    assert abs(in_python(many)) >= 2**63
    with pytest.raises(sennit.Error, match=TOO_LARGE):
        way(many, reducer, update)


def test_nested_totals_add_up_to_too_much():
    def inner(k, total):
        total += 2**50

    def outer(i, total):
        total += sennit.parallel_reduce(64, inner)

    assert sennit.parallel_reduce(127, outer).get() == 127 * 2**56
    with pytest.raises(sennit.Error, match=TOO_LARGE):
        sennit.parallel_reduce(128, outer).get()


def test_a_bin_that_the_data_chooses():
    def kernel(i, totals):
        for _ in range(X[i] % 3):
            totals[X[i] % 2] += i**3

    wanted = [sum(i % 3 * i**3 for i in range(k, 1000, 2)) for k in range(2)]
    assert [t.get() for t in sennit.parallel_reduce(1000, kernel, reducer=Sum(length=2))] == wanted
    with pytest.raises(sennit.Error, match=TOO_LARGE):
        sennit.parallel_reduce(len(X), kernel, reducer=Sum(length=2))[1].get()


def test_each_product_of_an_array_has_its_own_64_bits():
    def kernel(i, products):
        products[i % 3] *= 2

    assert [p.get() for p in sennit.parallel_reduce(180, kernel, reducer=Prod(length=3))] == [
        2**60
    ] * 3


def test_numpys_integers_wrap():
    wrapped = np.prod(X[1:26])
    assert reduced(25, Prod, lambda p, i: p * X[i + 1]) == wrapped
    assert reduced(25, Prod(np.int64), lambda p, i: p * (i + 1)) == wrapped
    with pytest.raises(sennit.Error, match=TOO_LARGE):
        reduced(25, Prod(int), lambda p, i: p * (i + 1))
    with pytest.raises(sennit.Error, match=TOO_LARGE):
        reduced(25, Sum, lambda s, i: s + (X[i] if X[i] < 0 else 2**62))


@pytest.mark.parametrize("loop", [sennit.parallel_reduce, sennit.parallel_scan])
def test_counting_adds_no_check(loop, monkeypatch):
    def kernel(i, total, final=True):
        for k in range(X[i]):
            total += k % 2 == 0
        total += i - 1

    checks = []
    monkeypatch.setattr(sennit._core, "trace_check", lambda *given: checks.append(given))
    assert loop(1000, kernel).get() == sum((i + 1) // 2 + i - 1 for i in range(1000))
    assert not checks


def scan_of(n, reducer, update, use):
    def kernel(i, partial, final, out):
        partial = update(partial, i)
        out[i] = use(partial)

    out = np.zeros(n)
    sennit.parallel_scan(n, kernel, out, reducer=reducer)
    return out


@pytest.mark.parametrize(
    ("reducer", "update", "use", "match"),
    [
        (Sum, lambda s, i: s - 0.5, lambda s: math.sqrt(s + 20_000), "math.sqrt"),
        (Sum, lambda s, i: s + X[i] % 2, lambda s: math.log(20_000 - s), "math.log"),
        (Sum, lambda s, i: s + 1, lambda s: math.exp(s / 60), "math.exp"),
        (Sum, lambda s, i: s + 1, lambda s: 1 // (s - 45_000), "division by zero"),
        (Sum, lambda s, i: s + 1, lambda s: s * s * 2**32, TOO_LARGE),
        (Max, lambda m, i: max(m, i), lambda m: m * 2 * 10**14, TOO_LARGE),
    ],
)
def test_a_scans_value_is_checked(reducer, update, use, match):
    total, wanted = 0, []
    for i in range(30_000):
        wanted.append(use(total := update(total, i)))
    np.testing.assert_allclose(scan_of(30_000, reducer, update, use), np.array(wanted, float))
    with pytest.raises(sennit.Error, match=match):
        scan_of(50_000, reducer, update, use)


def add_cube(i, v):
    v += i**3


def times_next(i, v):
    v *= i + 1


def doubled(i, v):
    v <<= 1


@pytest.mark.parametrize(
    ("kernel", "few", "wanted", "many"),
    [
        (add_cube, 1000, 1 + sum(i**3 for i in range(1000)), 200_000),
        (times_next, 20, math.factorial(20), 25),
        (doubled, 62, 2**62, 63),
    ],
)
def test_a_variable_of_a_python_int(kernel, few, wanted, many):
    def run(n, variable):
        sennit.parallel_for(n, kernel, variable)
        return variable.get()

    assert run(few, sennit.Variable(1)) == wanted
    with pytest.raises(sennit.Error, match=f"{TOO_LARGE}|does not fit"):
        run(many, pickle.loads(pickle.dumps(sennit.Variable(1))))
    assert -(2**63) <= run(many, sennit.Variable(np.int64(1))) < 2**63


def test_get_gives_a_python_number():
    def kernel(i, out, small, single):
        out[i] = small.get() * 100 + single.item() * 0.1 * i

    agrees(4, kernel, np.zeros(4), sennit.Variable(np.int8(100)), sennit.Scalar(np.float32(0.3)))


@pytest.mark.parametrize("third", [np.uint64(1), 0.5])
def test_a_name_that_may_be_negative_does_not_wrap_a_large_int(third):
    def kernel(i, out, x):
        value = int(x[i]) if i > 0 else third
        if i > 2:
            value = -1
        out[i] = 1 + (value < 0)

    agrees(3, kernel, np.zeros(3), np.array([2**63, 2**62, 5], np.uint64))
    with pytest.raises(sennit.Error, match=f"no type holds both {2**63} and"):
        sennit.parallel_for(3, kernel, np.zeros(3), np.full(3, 2**63, np.uint64))


def test_a_name_that_may_be_a_float_does_not_clip_a_huge_int():
    def kernel(i, out):
        value = 10**20 if i else 0.5
        out[i] = value % 7

    with pytest.raises(sennit.Error, match="no type holds both|64 bits"):
        sennit.parallel_for(2, kernel, np.zeros(2))
