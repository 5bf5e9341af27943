"""A negative index counts from the end, a bad one is an error, and a kernel may check its data."""

import array
import dataclasses
import itertools
import math

import numpy as np
import pytest
from kernels import agrees, both_fail

import sennit

GRID = np.arange(1.0, 25).reshape(6, 4)


def local(k, x):
    t = np.zeros(4)
    t[k] = 5
    return t[k] + t[3]


def local_matrix(k, x):
    t = np.zeros((3, 4))
    t[1, k], t[-1][k] = 5, 6
    return t[1, 3] + t[2, 0] + t[1][k] + t[0, 3]


def assigned_list(k, x):
    t = [1, 2.5, 3, 4]
    t[k] = 9
    return t[k - k] + t[-1]


# Each has an extent of 4.
PICKS = {
    "array": lambda k, x: x[1, k],
    "row": lambda k, x: x[2][k],
    "unread row": lambda k, x: len(GRID.T[k]),
    "reversed array": lambda k, x: REVERSED[k],
    "slice": lambda k, x: x[1:5, 0][k],
    "reversed slice": lambda k, x: x[4:0:-1][k, 1],
    "slice of a slice": lambda k, x: x[1:][:-1][k][0],
    "slice whose extent is data": lambda k, x: x[int(x[0, 0]) : 5, 2][k],
    "narrow index": lambda k, x: x[1:5, 0][np.int8(k)],
    "tuple": lambda k, x: (1, 2.5, x[0, 0], 7)[k],
    "tuple of tuples": lambda k, x: ((1, 2), (3, 4), (5, 6), (7, 8))[k][1],
    "list": lambda k, x: [2 * v for v in x[0]][k],
    "range": lambda k, x: range(3, 11, 2)[k],
    "assigned list": assigned_list,
    "local array": local,
    "local matrix": local_matrix,
}
REVERSED = GRID[1, ::-1]


@pytest.mark.parametrize("pick", PICKS.values(), ids=PICKS)
def test_an_index(pick):
    def by_data(i, out, at, x):
        out[i] = pick(at[i], x)

    def by_index(i, out, x):
        out[i + 5] = pick(i, x)

    agrees(8, by_data, np.zeros(8), np.arange(-4, 4), GRID)
    agrees(range(-4, 4), by_index, np.zeros(10), GRID)
    for bad in (-5, 4):
        both_fail(2, by_data, np.zeros(2), np.array([0, bad]), GRID, match="out of bounds")
        both_fail(range(bad, bad + 1), by_index, np.zeros(10), GRID, match="out of bounds")


def test_a_constant_index_is_an_error_only_where_it_is_reached():
    def kernel(i, out, x):
        out[i] = x[i:][-2] if i < 4 else np.zeros(2)[2]

    agrees(3, kernel, np.zeros(5), GRID[0])
    for i in (3, 4):
        both_fail(range(i, i + 1), kernel, np.zeros(5), GRID[0], match="out of bounds")


def test_a_property_is_not_read_where_python_skips_it():
    @dataclasses.dataclass
    class Cell:
        at: int

        @property
        def mass(self):
            return GRID[self.at, 0]

    def kernel(i, out):
        cell = Cell(i)
        out[i] = (cell.mass if i < 6 else -1) + (not (i < 6 and cell.mass > 9))

    agrees(9, kernel, np.zeros(9))


def test_a_scans_store_is_checked():
    def kernel(i, partial, final, out, x):
        out[i] = partial
        partial += x[i]

    x = np.full(100_000, 3)
    sennit.parallel_scan(len(x), kernel, out := np.zeros(len(x), "i4"), x)
    np.testing.assert_array_equal(out, np.cumsum(x) - x)
    with pytest.raises(sennit.Error, match="does not fit in int16"):
        sennit.parallel_scan(len(x), kernel, out.astype("i2"), x)


def test_a_huge_uint64_does_not_count_from_the_end():
    def kernel(i, out, at):
        out[at[i]] = 1

    with pytest.raises(sennit.Error, match="out of bounds"):
        sennit.parallel_for(1, kernel, np.zeros(4), np.array([2**64 - 1], "u8"))


def test_a_reducers_bins():
    def kernel(i, counts, at):
        counts[at[i]] += 1

    def counted(at):
        bins = sennit.parallel_reduce(len(at), kernel, np.array(at), reducer=sennit.Sum(length=3))
        return [int(each) for each in bins]

    assert counted([-1, 2, -3, 1]) == [1, 1, 2]
    for bad in (3, -4):
        with pytest.raises(sennit.Error, match="out of bounds"):
            counted([0, bad])


@pytest.mark.parametrize(
    "fold",
    [
        lambda x, n: max(x[:n]),
        lambda x, n: min(x[k] * 2 for k in range(n)),
        lambda x, n: max([v for v in x if v <= n]),
    ],
)
def test_nothing_has_no_extreme(fold):
    def kernel(i, out, x):
        out[i] = fold(x, i)

    agrees(range(1, 4), kernel, np.zeros(4), GRID[0])
    both_fail(4, kernel, np.zeros(4), GRID[0], match="empty sequence")


def test_a_step_of_zero():
    def kernel(i, out):
        for k in range(0, 9, i):
            out[i] += k

    agrees(range(1, 4), kernel, np.zeros(4))
    both_fail(4, kernel, np.zeros(4), match="must not be zero")


def test_an_empty_local_array_holds_zeros():
    def kernel(i, out):
        for _ in range(i):
            t = np.empty(40)
            out[i] += t[i]
            t[i] = 1

    sennit.parallel_for(40, kernel, out := np.zeros(40))
    assert not out.any()


class NegativeVolume(ValueError):
    pass


def bare(i, x):
    assert x[i] > 0


def with_words(i, x):
    assert x[i] > 0, "a {volume} is negative"


def with_numbers(i, x):
    assert x[i] > 0, f"cell {i} of {len(x)} holds {x[i]:.2f}"


def with_lazy_message(i, x):
    assert x[i] > 0, f"{x[i * 1000 - 3000]} and {1 // (i - 2)}"


def raising(i, x):
    if x[i] <= 0:
        raise NegativeVolume(f"{x[i]} at {i}")


def raising_a_class(i, x):
    if x[i] > 0:
        return
    raise ValueError


def giving_up(i, x):
    t, passes = x[i], 0
    while t < 100:
        t, passes = t * 2, passes + 1
        if passes > 20:
            raise ValueError("no convergence")


def asserting_in_a_loop(i, x):
    t = x[i]
    while t < 100:
        assert t > -100, "it diverges"
        t *= 2


@pytest.mark.parametrize(
    ("check", "words"),
    [
        (bare, r"in bare: AssertionError: assert x\[i\] > 0"),
        (with_words, "a {volume} is negative"),
        (with_numbers, "cell 3 of 37 holds -0.50"),
        (with_lazy_message, "1.5 and 1"),
        (raising, f"{__file__}:{raising.__code__.co_firstlineno + 2}.*NegativeVolume: -0.5 at 3"),
        (raising_a_class, "ValueError"),
        (giving_up, "no convergence"),
        (asserting_in_a_loop, "it diverges"),
    ],
)
def test_a_check_of_the_data(check, words):
    def kernel(i, out, x):
        check(i, x)
        out[i] = x[i]

    x = np.full(37, 1.5)
    agrees(37, kernel, np.zeros(37), x)
    x[3] = -0.5
    both_fail(37, kernel, np.zeros(37), x, match=words)


def test_a_check_in_a_reduction_and_a_replay():
    def kernel(i, total, x):
        assert x[i] >= 0, "negative"
        total += x[i]

    total = sennit.graph(lambda x: sennit.parallel_reduce(len(x), kernel, x))
    x = np.ones(100)
    assert float(total(x)) == 100
    x[70] = -1
    with pytest.raises(sennit.Error, match="negative"):
        float(total(x))
    x[70] = 2
    assert float(total(x)) == 101


def test_a_message_holds_three_numbers():
    def kernel(i):
        assert i < 9, f"{i} {i} {i} {i}"

    with pytest.raises(sennit.Error, match="at most 3 numbers"):
        sennit.parallel_for(2, kernel)


def test_exp_fails_exactly_where_python_does():
    def kernel(i, y, x):
        y[i] = math.exp(x[i])

    last = math.log(np.finfo(float).max)
    allowed = np.array([last, math.inf, -math.inf, math.nan, -math.nan, -1e308, -710.0, 0.0, -0.0])
    agrees(len(allowed), kernel, np.zeros(len(allowed)), allowed, rtol=1e-15)
    for x in (math.nextafter(last, math.inf), np.finfo(float).max):
        both_fail(1, kernel, np.zeros(1), np.array([x]), match="math.exp")


def test_an_integers_bounds_spare_a_domain_check(monkeypatch):
    def kernel(i, y, x):
        y[i] = math.sin(x[i]) + math.log(i + 1) + math.sqrt(i) + math.exp(i)

    def from_zero(i, y):
        y[i] = math.log(i)

    both_fail(9, from_zero, np.zeros(9), match="math.log")
    monkeypatch.delattr(sennit._core, "trace_check")
    agrees(9, kernel, np.zeros(9), np.arange(9), rtol=1e-14)


def test_an_inspection_keeps_the_check_of_a_slice():
    n = 50_000

    def scatter(i, out, at, ends, x):
        out[at[: ends[0]][places[i]]] = math.exp(x[i])

    places = np.arange(n)
    places[-1] = 1 << 40
    for _ in range(3):  # an inspector may wait for the second run
        both_fail(
            n, scatter, np.zeros(n), np.arange(n), np.array([n]), np.zeros(n), match="out of bounds"
        )


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.uint32, np.int64])
def test_each_loaded_index_of_a_row_is_checked(dtype):
    def kernel(i, y, start, column, x):
        total = 0.0
        for k in range(start[i], start[i + 1]):
            total += x[column[k]]
        y[i] = total

    def gather(i, y, column, x):
        y[i] = x[column[i]]

    x, start = np.arange(1.0, 24), np.array([0, 23])
    for place in range(23):
        column = np.arange(23, dtype=dtype)
        column[place] = 0 if dtype == np.uint32 else -23
        agrees(1, kernel, np.zeros(1), start, column, x)
        agrees(23, gather, np.zeros(23), column, x)
        column[place] = 23
        both_fail(1, kernel, np.zeros(1), start, column, x, match="index 23")
        both_fail(23, gather, np.zeros(23), column, x, match="index 23")


def test_an_iterator_is_gone_through_once():
    def spread(values):
        return max(values) - min(values)

    def in_a_loop(i, y, x):
        offsets = itertools.product((-1, 0, 1), repeat=2)
        for _ in range(20):
            for u, v in offsets:
                y[i] += u * v

    def resumed(i, y, x):
        items = enumerate(x[i])
        for _, v in items:
            if v > 1:
                break
        for _, v in items:
            y[i] += v

    def passed(i, y, x):
        y[i] = spread(abs(v) for v in x[i])

    def once(i, y, x):
        pairs = zip(x[i], reversed(x[i]), strict=True)
        for a, b in pairs:
            y[i] += a * b + spread(tuple(abs(v) for v in x[i]))

    agrees(2, once, np.zeros(2), GRID)
    for kernel in (in_a_loop, resumed, passed):
        with pytest.raises(sennit.Error, match="only once"):
            sennit.parallel_for(2, kernel, np.zeros(2), GRID)


@pytest.mark.parametrize(
    "data",
    [b"abc", bytearray(b"abc"), array.array("i", [10**9, 1, -7]), array.array("f", [0.1] * 3)],
)
def test_pythons_own_buffers_hold_pythons_numbers(data):
    def kernel(i, y, data):
        y[i] = data[i] * 31 + data[1:][i]

    agrees(2, kernel, np.zeros(2), data)


def test_an_argument_of_no_dimensions_may_not_be_part_of_what_is_written():
    def kernel(i, y, x, first):
        y[i] = first
        x[0] += 1

    x = np.zeros(3)
    agrees(4, kernel, np.zeros(4), x, np.array(5.0))
    with pytest.raises(sennit.Error, match="no dimensions"):
        sennit.parallel_for(4, kernel, np.zeros(4), x, x[0, ...])


def test_clip_takes_the_type_of_all_three():
    def kernel(i, y, x):
        y[i] = np.clip(x[i] > 0, 0, np.float32(0.1)) * 0.1 - 0.01

    agrees(2, kernel, np.zeros(2), np.array([1.0, -1.0]))


def test_a_constant_under_a_mask_may_have_any_size():
    def kernel(i, y):
        y[i, 0] = (i * 0x9E3779B97F4A7C15) & 0xFFFF
        y[i, 1] = (3**50 * 7 * i - 2**70) % 2**32

    agrees(9, kernel, np.zeros((9, 2), int))
