"""float16 and bfloat16 have the values that NumPy and ml_dtypes give them."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy_programs import defined

import sennit

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
COUNT = 2**16 if sennit.system_info().backend == "cpu" else 2**11
EXACT = [
    "a + b", "a - b * 0.1", "a * b + a", "a / b", "a // b", "a % b", "-a", "abs(a)", "a < b",
    "a == 0.1", "a**2", "np.sqrt(a)", "np.floor(a)", "np.rint(a)", "np.sign(a)", "np.fmod(a, b)",
    "np.maximum(a, b)", "np.minimum(a, 0)", "np.copysign(a, b)", "np.nextafter(a, b)",
    "np.reciprocal(a)", "np.isfinite(a)", "np.signbit(a)", "np.where(a > 1, a, b)", "np.radians(a)",
    "np.clip(a, -1, 2.3)", "a + np.int8(3)", "a * np.float32(0.1)", "a + np.float16(0.1)",
    "a + a.dtype.type(0.3)", "(a * np.float64(1.0039062500001)).astype(a.dtype)",
    "a.astype(np.float16)", "a.astype(bool)", "np.ldexp(a, 3)", "a * 1.0039062501",
    "a < 1.0039062501", "np.signbit(-a)", "np.signbit(abs(a))", "np.copysign(np.float32(1), a)",
    "np.signbit(a.astype(np.float64).astype(a.dtype))",
]  # fmt: skip
ROUNDED = ["np.exp(a)", "np.log(a)", "np.tanh(a)", "np.hypot(a, b)", "abs(a) ** 1.5"]


@pytest.fixture(params=[np.float16, bfloat16], ids=["float16", "bfloat16"])
def half(request):
    return np.dtype(request.param)


def values(half, seed):
    every = np.random.default_rng(seed).permutation(2**16).astype("u2")[:COUNT].view(half)
    return every * 1  # which makes its NaNs quiet


def assert_same(got, wanted, name="", ulps=0):
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), name
    words = [np.atleast_1d(of).view(f"u{of.itemsize}").astype(float) for of in (got, wanted)]
    is_wrong = (abs(words[0] - words[1]) > ulps) & ~((got != got) & (wanted != wanted))
    assert not is_wrong.any(), (name, np.atleast_1d(got)[is_wrong], np.atleast_1d(wanted)[is_wrong])


def compiled(function, *arguments):
    graph = sennit.graph(function)
    results = graph(*arguments)
    assert " in Python " not in graph.explain(), graph.explain()
    return results


def test_array_code(half):
    program = defined("a, b", ["return " + ", ".join(EXACT + ROUNDED)])
    a, b = values(half, 0), values(half, 1)
    for name, got, wanted in zip(
        EXACT + ROUNDED, compiled(program, a, b), program(a, b), strict=True
    ):
        assert_same(got, wanted, name, ulps=name in ROUNDED)


def test_kernels(half):
    a, b = values(half, 2)[:2000], values(half, 3)[:2000]
    lines = [f"out[{k}][i] = {each}" for k, each in enumerate(EXACT)]
    kernel = defined("i, out, x, y", ["a, b = x[i], y[i]", *lines])
    got, wanted = ([np.zeros(len(a)) for _ in EXACT] for _ in range(2))
    sennit.parallel_for(len(a), kernel, got, a, b)
    for i in range(len(a)):
        kernel(i, wanted, a, b)
    for name, ours, theirs in zip(EXACT, got, wanted, strict=True):
        assert_same(ours, theirs, name)


def test_conversions_from_other_types(half):
    rng = np.random.default_rng(4)
    ties = (values(half, 5).astype(float) * (1 + 2.0 ** -(8 if half == bfloat16 else 11)))[:2000]
    sources = [ties, np.nextafter(ties, 0), ties.astype("f4")]
    sources += [(rng.integers(-(2**53), 2**53, 2000) >> rng.integers(0, 53, 2000)).astype(each)
                for each in ("i8", "u4", "i2")]  # fmt: skip
    for source in sources:
        assert_same(np.array(sennit.View.wrap(source).astype(half)), source.astype(half))


def add(i, total, x):
    total += x[i]


def add_both(i, total, x, y):
    total += x[i]
    total += y[i]


def test_reductions_accumulate_in_float32(half):
    ones = np.ones(4096, half)
    for reducer in (sennit.Sum(), sennit.Sum(half)):
        total = sennit.parallel_reduce(len(ones), add, ones, reducer=reducer)
        assert (total.dtype, total.get()) == (half, 4096)
    total = sennit.parallel_reduce(4095, add_both, ones, np.ones(4096, "f4"))
    assert (total.dtype, total.get()) == (np.float32, 8190)


def reductions(a):
    means = a.mean(), a.mean(axis=0), a[a > 1].mean()
    return a.sum(), a.sum(axis=0), a.sum(axis=1), a.max(axis=0), a.min(), a[:9].prod(axis=0), *means


def test_array_reductions(half):
    a = np.random.default_rng(6).integers(-2, 4, (2100, 20)).astype(half)
    for got, wanted in zip(compiled(reductions, a), reductions(a.astype(float)), strict=True):
        assert_same(np.asarray(got), np.asarray(wanted).astype(half))


def products(a, b):
    return a @ b, a[0] @ b, np.cumsum(a, axis=1), np.outer(a[0], a[1]) * a - b + a - b


def test_products_and_scans(half):
    a, b = (np.random.default_rng(7).integers(0, 20, (150, 150)).astype(half) for _ in range(2))
    for got, wanted in zip(compiled(products, a, b), products(a, b), strict=True):
        assert_same(got, wanted)


def scale(i, x, factor):
    x[i] = max(x[i] * factor, 0.1) if i % 2 else min(x[i], 1)


def test_numbers_that_change_between_replays(half):
    step = sennit.graph(lambda x, factor: sennit.parallel_for(len(x), scale, x, factor))
    ours, theirs = (np.linspace(-1, 3, 50).astype(half) for _ in range(2))
    for factor in np.linspace(0.7, 1.3, 6).astype(half):
        step(ours, factor)
        for i in range(len(theirs)):
            scale(i, theirs, factor)
    assert_same(ours, theirs)
    assert " in Python " not in step.explain()


def test_views_and_variables(half):
    view, total = sennit.View(3, dtype=half), sennit.Variable(0.1, dtype=half)
    total += half.type(2)
    sennit.fill(view, total)
    view[1] = 7
    sennit.sort_by_key(view)
    sum_ = half.type(0.1) + half.type(2)
    assert_same(np.array(view), np.array([sum_, sum_, 7], half))
    assert (total.dtype, total.get()) == (half, float(sum_))


def test_a_small_integers_root_is_a_float16():
    out, small = np.zeros(100), np.arange(100, dtype="i1")

    def root(i):
        out[i] = np.sqrt(small[i])

    sennit.parallel_for(100, root)
    assert_same(out, np.sqrt(small).astype(float))


def test_extremes_and_whole_parts(half):
    x, whole = np.linspace(-300, 700, 99).astype(half), np.zeros(99, int)

    def largest(i, most):
        most = max(most, x[i])
        whole[i] = int(x[i])

    assert sennit.parallel_reduce(99, largest, reducer=sennit.Max).get() == 700
    assert whole.tolist() == [int(each) for each in x]


def test_colliding_sums_stop_growing_as_numpys_do(half):
    count = 90000 if COUNT > 2**11 else 6300
    bins, wanted = np.arange(count) % 3, np.zeros(3, half)
    np.add.at(wanted, bins, half.type(1))

    def scattered(i, y):
        y[bins[i]] += 1

    def fixed(i, y):
        y[0] += 1

    def atomic(i, y):
        sennit.atomic_add(y[bins[i]], 1)

    for kernel in (scattered, fixed, atomic):
        sennit.parallel_for(count, kernel, y := np.zeros(3, half))
        assert y[0] == wanted[0]


def test_dot_has_numpys_type(half):
    def product(a, v):
        return np.dot(a * 2, v)

    a, v = np.ones((2000, 4), half), np.ones(4, half)
    assert_same(sennit.graph(product)(a, v), product(a, v))
