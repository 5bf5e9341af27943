"""A name keeps the type that it has in Python, and Python's ints never wrap."""

import math

import numpy as np
import pytest
from kernels import add_up, agrees, both_fail

import sennit
from sennit import _core

N = 21
SINGLES = np.linspace(-1, 1, N, dtype="f4")
BYTES = (np.arange(N) * 12).astype("u1")


def test_a_constant_keeps_its_precision_beside_a_float32():
    def third(v):
        if v > 0.5:
            return v
        return 1 / 3

    def kernel(i, out, x):
        t = 0.1
        if x[i] < 0:
            t = x[i]
        out[i, 0], out[i, 1] = x[i] if x[i] > 0 else 1e-60, t
        out[i, 2], out[i, 3], out[i, 4] = t * 0.3, third(x[i]) + 0.1, max(x[i], 0.1) / 3
        out[i, 5], out[i, 6] = (x[i], 0.7, i)[i % 3] / 7, (x[i] > 0 and x[i]) + 0.2
        out[i, 7], out[i, 8] = np.sqrt(abs(t)), isinstance(t, float)

    agrees(N, kernel, np.zeros((N, 9)), SINGLES)


def test_a_total_has_its_first_type_until_something_is_added():
    def kernel(i, out, x, small):
        total, count, items = 0.1, 0, [0, 0.5]
        for k in range(i):
            total += x[k]
            count += small[k]
            items[k % 2] += x[k]
        out[i, 0], out[i, 1], out[i, 2] = total / 3, count - 1, items[0] / 3 + items[1] / 7
        out[i, 3] = sum(small[:i]) - 1

    agrees(N, kernel, np.zeros((N, 4)), SINGLES, BYTES)


def test_a_number_that_is_real_or_complex():
    def kernel(i, out, z):
        t = z[i] if i % 2 else -1.0 * i
        out[i, 0], out[i, 1], out[i, 2] = t * 2, t.imag + t.real, t.conjugate() - 0.1

    agrees(N, kernel, np.zeros((N, 3), complex), (SINGLES * (1 + 2j)).astype("c8"))


def test_a_type_that_an_operation_refuses_is_an_error_only_where_it_comes():
    def kernel(i, out, lowest):
        out[2 ** (i + lowest) >> 1] = i + 1

    agrees(4, kernel, np.zeros(5), 0)
    agrees(range(1, 4), lambda i, out, by: kernel(i, out, int(by[0])), np.zeros(5), np.array([-1]))
    both_fail(1, kernel, np.zeros(5), -1, match="takes integers")


def test_the_index_beside_a_narrow_integer():
    def kernel(i, out, small):
        out[i, 0], out[i, 1] = small[i % N] + i, i * small[i % N] - 1

    agrees(256, kernel, np.zeros((256, 2), int), BYTES)
    both_fail(257, kernel, np.zeros((257, 2), int), BYTES, match="256 does not fit in uint8")


def test_an_int_of_a_uint64_is_signed():
    def kernel(i, out, wide):
        p = i
        for _ in range(20):
            p += int(wide[i]) % 8
            p -= 4
        out[i, 0], out[i, 1], out[i, 2] = p, (int(wide[i]) >> 60) - 9, int(wide[i]) / 2**64

    agrees(3, kernel, np.zeros((3, 3)), np.array([3, 2**63 + 1, 2**64 - 1], "u8"))


def test_a_hash_of_pythons_ints_is_exact_under_its_mask():
    def kernel(i, out):
        h, state = 0xCBF29CE484222325, i
        for k in range(i):
            h = ((h ^ k) * 0x100000001B3) & 0xFFFFFFFFFFFFFFFF
            state = (state * 6364136223846793005 + (k << 60) - 1) % 2**64
        out[i, 0], out[i, 1], out[i, 2] = h, state >> 3, (h * h - 1) % 2**32

    agrees(N, kernel, np.zeros((N, 3), "u8"))


def factorial(i, out):
    product = 1
    for k in range(1, i + 1):
        product *= k
    out[i] = product


def fibonacci(i, out):
    a, b = 0, 1
    for _ in range(4 * i):
        a, b = b, a + b
    out[i] = a


def doubled(i, out):
    items = [1]
    for _ in range(3 * i):
        items[0] <<= 1
    out[i] = items[0]


def power(i, out):
    out[i] = i**14


@pytest.mark.parametrize("kernel", [factorial, fibonacci, doubled, power])
def test_an_int_that_needs_more_than_64_bits_is_an_error(kernel):
    agrees(N, kernel, np.zeros(N, int))
    with pytest.raises(sennit.Error, match=rf"in {kernel.__name__}: .* more than 64 bits"):
        sennit.parallel_for(30, kernel, np.zeros(30))


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(math.nan, "i4"), (math.inf, "i8"), (2.0**63, "i8"), (-129.0, "i1"), (2**31, "i4")],
)
def test_a_store_that_does_not_fit_is_an_error(value, dtype):
    def to_array(i, out, x):
        out[i] = x[i]

    def to_local(i, out, x):
        out[i] = np.array([x[i]], dtype)[0]

    for kernel in (to_array, to_local):
        both_fail(1, kernel, np.zeros(1, dtype), np.array([value]), match="does not fit")


def test_a_store_drops_a_fraction_and_wraps_as_numpys_does():
    def kernel(i, signed, unsigned, x):
        signed[i], unsigned[i] = x[i], np.int64(x[i])

    agrees(3, kernel, np.zeros(3, "i1"), np.zeros(3, "u1"), np.array([-128.9, 127.9, -0.5]))
    with pytest.raises(sennit.Error, match="nan does not fit"):
        sennit.parallel_for(1, lambda i, out: out.fill(out[i] * math.nan), np.zeros(1, "u1"))


def test_what_python_would_not_evaluate_is_not_checked():
    def kernel(i, out):
        n = i - 3
        out[i, 0] = 1 / n if n else 0
        out[i, 1] = n != 0 and 6 // n > 1
        out[i, 2] = 1 if n == 0 or 6 % n else 0 < n < 9 / n

    agrees(9, kernel, np.zeros((9, 3)))


def test_ordinary_arithmetic_needs_no_check(monkeypatch):
    def kernel(i, j, out, x, at):
        count, total = 0, 0.0
        for k in range(at[i], at[i + 1]):
            if x[k] > 0:
                count += 1
            total += x[k] / x[i] * (3 * k - 1)
        while total > 1:
            total, count = total / 2, count - 1
        out[(i * 4 + j) // 2 % 5, min(j + 1, 3)] = 2 * count + total / (i + 1)

    checks = []
    monkeypatch.setattr(_core, "trace_check", lambda *given: checks.append(given))
    sennit.parallel_for((3, 4), kernel, np.zeros((5, 4)), np.ones(9), np.arange(4, dtype="i4"))
    assert not checks


def test_clip():
    def kernel(i, out, x, small):
        out[i, 0], out[i, 1] = np.clip(x[i], 0, None), np.clip(x[i], None, 0.1)
        out[i, 2], out[i, 3] = np.clip(small[i], -1, 300) + 99, np.clip(i, a_min=2, a_max=None)
        out[i, 4] = np.clip(x[i], max=0.5)

    agrees(N, kernel, np.zeros((N, 5)), np.where(SINGLES == 1, np.nan, SINGLES), BYTES)
    assert np.clip(sennit.Scalar(-2.0), 0, None).get() == 0


def test_an_accumulator_still_counts_in_64_bits():
    def mixed(i, total, x):
        total += x[i] if x[i] > 100 else 1

    assert sennit.parallel_reduce(N, add_up, BYTES).get() == BYTES.sum()
    assert sennit.parallel_reduce(N, add_up, BYTES > 0).get() == N - 1
    assert sennit.parallel_reduce(N, mixed, BYTES).get() == np.where(BYTES > 100, BYTES, 1).sum()
