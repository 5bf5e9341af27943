"""Array programs as people write them mean under `@sennit.graph` what they do in NumPy."""

import mmap
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy_programs import defined, matches_numpy

import sennit

rng = np.random.default_rng(0)
LARGE = 300, 257  # so that one operation is worth a replay


def laplacian(u):
    return np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u


def jacobi(a, b):
    for _ in range(41):
        b[1:-1, 1:-1] = 0.25 * (a[2:, 1:-1] + a[:-2, 1:-1] + a[1:-1, 2:] + a[1:-1, :-2])
        a, b = b, a


def midpoint(a, b):
    u = a.copy()
    for t in range(50):
        half = u + 0.05 * laplacian(u)
        u = u + 0.1 * laplacian(half) + b * t
    return u


def leapfrog(a, b):
    old, now = a.copy(), b.copy()
    for _ in range(33):
        old, now = now, 2 * now - old + 0.1 * laplacian(now)
    return old, now


def until_settled(a, b):
    passes, change = 0, np.float64(1)
    while change > 1e-3 and passes < 500:
        b[:] = a + 0.2 * laplacian(a)
        change = np.abs(b - a).max()
        a[:] = b
        passes += 1
    return passes, change


def by_rows(a, b):
    for t in range(1, len(a)):
        a[t] = a[t - 1] * 0.5 + b[-t]
        a[t, 0] = b[t, 1]


def with_zeros(a, b):
    total = np.zeros(a.shape, order="F")
    for _ in range(20):
        part = np.zeros(a.shape)
        part[1:] += a[:-1] * b[1:]
        total += part
    return total, part


def life(a, b):
    alive = a > b
    for _ in range(20):
        count = laplacian(alive.astype(np.int8)) + 4 * alive
        alive = (count == 3) | (alive & (count == 2))
    return alive


@pytest.mark.parametrize(
    "program", [jacobi, midpoint, leapfrog, until_settled, by_rows, with_zeros, life]
)
def test_a_time_loop_is_one_graph_with_numpys_bits(program):
    assert matches_numpy(program, *rng.random((2, 24, 17))) == []


def test_temporaries_fuse_away():
    @sennit.graph
    def distance(x, y):
        dx, dy = x - 0.5, y - 0.25
        return np.sqrt(dx * dx + dy * dy)

    distance(*rng.random((2, *LARGE)))
    assert distance.stats().kernels == 1


def test_a_name_that_still_holds_the_old_array_keeps_its_values():
    def program(a):
        first = u = a * 1.0
        for _ in range(30):
            previous = u
            u = u * 0.5 + 1
        return first, previous, u

    matches_numpy(program, rng.random(9))


@pytest.mark.parametrize("shift", [-3, 0, 3])
def test_arguments_that_overlap_are_read_before_they_are_written(shift):
    def program(to, source):
        to += 2 * source
        to[:] = source[::-1]

    def prepare(x):
        return x[3:-3], x[3 + shift : len(x) - 3 + shift]

    assert matches_numpy(program, rng.random(70_000), prepare=prepare) == []


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
@pytest.mark.parametrize("axis", [None, 0, 1, (0, 2), -1])
def test_reductions_along_any_axes(axis, dtype, order):
    calls = (f"a.{name}(axis={axis})" for name in ["sum", "mean", "min", "max", "std", "any"])
    program = defined("a", [f"return {', '.join(calls)}"])
    a = (rng.random((75, 3, 1031)) * 100).astype(dtype, order)
    assert matches_numpy(program, a, rtol=1e-4 if dtype == "f4" else 1e-12, calls=1) == []


def test_an_extreme_keeps_a_nan():
    a = rng.random(LARGE)
    a[131, 40] = np.nan
    assert matches_numpy(defined("a", ["return (-a).max(), a.min(0), a.max(1)"]), a) == []


@pytest.mark.parametrize(
    "lines",
    [
        ["return a.T * 2 + b, b + np.sqrt(a.T), np.add(a.T * 2, b)"],
        ["z = (a - 0.5) * 0", "return np.maximum(z, 0), np.minimum(0, z), np.maximum(z, -z)"],
        ["m = a > 0.5", "m[m.T] = False", "return m"],
        ["c = (a * 1e36).astype(np.float32)", "return c.mean(), c.std()"],
        ["return a.astype(np.float32) * (2**54 + 2**30 + 1)"],
    ],
)
def test_numpys_quirks_are_kept(lines):
    matches_numpy(defined("a, b", lines), *rng.random((2, 300, 300)))


def test_recordings_for_many_shapes_do_not_each_keep_a_temporary():
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    program = sennit.graph(defined("a", ["t = np.exp(a)", "return (t / t.sum()).max()"]))
    a = np.ones(2**22)
    program(a)
    before = resident()
    for k in range(1, 12):
        assert program(a[k:]) == pytest.approx(1 / (len(a) - k))
    assert resident() - before < 4 * a.nbytes


def test_a_long_sum_of_floats_is_accurate():
    total = sennit.graph(defined("a", ["return a.sum(axis=0)"]))(np.full((10**6, 2), 0.1, "f4"))
    assert total == pytest.approx([1e5, 1e5], rel=1e-6)


@pytest.mark.parametrize("shape", [(70, 1031), (4099, 17), (20, 9001)])
def test_products_with_vectors(shape):
    program = defined("m, x, y", ["return m @ y, x @ (2 * m), np.dot(m.T, x), (m @ y) @ x"])
    assert matches_numpy(program, rng.random(shape), *map(rng.random, shape), rtol=1e-12) == []


@pytest.mark.parametrize(
    "line",
    [
        "a + a[1:]",
        "a[len(a)]",
        "a[1:] = a",
        "n += a",
        "n ** -1",
        "n ** (n - 5)",
        "n.astype(np.int8) + 300",
        "a.sum(axis=2)",
        "a.sum(axis=True)",
        "a.reshape()",
        "a.reshape(7, -1)",
        "np.broadcast_to(a, a.shape)[0] = 1",
    ],
)
def test_errors_are_numpys_and_earlier_lines_have_run(line):
    program = defined("a, n", ["a *= 2", line, "a += 1"])
    assert matches_numpy(program, rng.random(LARGE), np.ones(LARGE, int)) == ["it raises"]


def test_floating_errors_raise_when_they_are_set_to():
    inverse, zeros = sennit.graph(defined("a", ["return 1 / a"])), np.zeros(LARGE)
    with np.errstate(all="ignore"):
        assert np.isinf(inverse(zeros)).all()
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        inverse(zeros)
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning):
        inverse(zeros)


def test_the_lines_round_one_that_falls_back_are_compiled():
    program = defined("a", ["b = a * 2 + 1", "c = np.sort(b)", "return c / 3 - b"])
    (line,) = matches_numpy(program, rng.random(LARGE))
    assert ":3 runs in Python" in line


@pytest.mark.parametrize(
    "make", [np.asmatrix, lambda a: np.ma.masked_less(a, 0.5), lambda a: a.astype(object)]
)
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_other_kinds_of_array_keep_their_meaning(make):
    program, a = defined("a", ["return (a * a).sum(0)"]), make(rng.random((260, 260)))
    got, wanted = sennit.graph(program)(a), program(a)
    assert type(got) is type(wanted)
    assert (got == wanted).all()


def test_a_method_updates_its_objects_arrays():
    class Model:
        def __init__(self):
            self.u, self.v, self.dt = np.ones(LARGE), np.eye(*LARGE), 0.1

        def step(self):
            self.v += self.dt * laplacian(self.u)
            self.u = self.u + self.dt * self.v
            self.dt *= 0.99

        compiled = sennit.graph(step)

    ours, theirs = Model(), Model()
    first = ours.u
    for _ in range(8):
        ours.compiled()
        theirs.step()
    np.testing.assert_array_equal(ours.u, theirs.u)
    assert (first == 1).all()
    assert ours.compiled.stats().loops > 0
