"""Array programs as people write them mean under `@sennit.graph` what they do in NumPy."""

import mmap
import re
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from apart import SANITISED, python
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


def clusters(points, centres):
    for _ in range(10):
        labels = np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1)
        for k in range(len(centres)):
            centres[k] = points[labels == k].mean(axis=0)
    return labels, np.bincount(labels, points[:, 0], len(centres))


def escapes(points, centres):
    c = points[:, 0] + 1j * points[:, 1] - 0.7
    z, passes = np.zeros_like(c), np.zeros(len(c), int)
    for n in range(30):
        inside = abs(z) < 2
        z[inside] = z[inside] ** 2 + c[inside]
        passes[inside] = n
    return z, passes, len(z[inside])


def deposit(points, centres):
    cells, grid = (points * 7).astype(int), np.zeros((7, 7))
    np.add.at(grid, (cells[:, 0], cells[:, 1]), points[:, 2])
    return grid[cells[:, 1], cells[:, 0]], grid[cells[points[:, 2].argmax(), 0]].copy()


@pytest.mark.parametrize(("program", "rtol"), [(clusters, 1e-12), (escapes, 0), (deposit, 1e-12)])
def test_masks_and_arrays_of_indices(program, rtol):
    assert matches_numpy(program, rng.random((30_000, 3)), rng.random((4, 3)), rtol=rtol) == []


@pytest.mark.parametrize(
    "line",
    ["a * b * a", "a * (b + 1)", "(b + 1) * a", "a * (b * 0.3j), a**2 / b", "b * np.fft.fft(a)"],
)
@pytest.mark.parametrize("dtype", ["c8", "c16"])
@pytest.mark.skipif(SANITISED, reason="under a sanitizer, NumPy reuses no temporary")
def test_complex_products_have_numpys_bits(line, dtype):
    a, b = (rng.random((2, 70_000)) + 1j * rng.random((2, 70_000))).astype(dtype)
    fallen = matches_numpy(defined("a, b", [f"return {line}"]), a, b)
    assert len(fallen) == ("fft" in line)


def test_eight_dimensions():
    program = defined("a", ["return (a * a.T).sum(axis=(0, 7)), a[..., ::-1] + 1"])
    assert matches_numpy(program, rng.integers(0, 9, [4] * 8)) == []


@pytest.mark.parametrize(
    "line",
    [
        "np.tanh((a + 1) @ b) + a",
        "(a.T[::-1] @ (b * 2)[:, ::2]) * a[:, ::2]",
        "(a.reshape(3, -1, 1, 300) @ b) - 1",
        "(a.reshape(3, 100, 300) @ (b - 2).reshape(3, 300, 100)) / 2",
    ],
)
def test_a_large_product_is_a_step_of_the_graph(line):
    program, arrays = defined("a, b", [f"return {line}"]), rng.random((3, 2, 300, 300))
    compiled = sennit.graph(program)
    for a, b in arrays:
        np.testing.assert_allclose(compiled(a, b[::-1]), program(a, b[::-1]), rtol=1e-12)
    assert "host step" in compiled.explain()
    assert "Python" not in compiled.explain()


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


@pytest.mark.parametrize(
    "line",
    ["a[i] = a[:, j]", "a[::-1, j] = a[i, ::-1]", "a[i, :9] = a[i, j::2][:9]", "a[i] = b[j]"],
)
@pytest.mark.parametrize("head", ["for i, j in ((1, 3), (3, 1)):", "for i in range(12):"])
def test_a_vector_that_overlaps_another_is_copied_in_numpys_order(head, line):
    lines = ["c = (a + 1) * 2", "j = 5", head, f"    {line}", "return c"]
    fallen = matches_numpy(
        defined("a, b", lines), rng.random((300, 300)), prepare=lambda a: (a, a.T)
    )
    assert not fallen or "b[j]" in line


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
        "a[n * 300]",
        "a[n[:, 0] * 300] = 0",
        "a[(n * 300).max()]",
        "np.add.at(a, n[0] * 300, 1)",
        "np.bincount(-n[0], minlength=3)",
        "a[a > 2].max()",
        "a[a > 1] = a[a > 1.5]",
        "a @ a",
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


def test_the_first_call_compiles_all_of_a_loop_that_it_can():
    def helper(a):
        b = np.sort(a * 2)
        return b * a + 1

    def program(a, log):
        for _ in range(20):
            a = np.sqrt(a) + 1
            log.append(a.max())
            a = helper(a) / 9
            print(end="")
            a -= 0.5 * a
        return a

    a, compiled, ours, theirs = rng.random(LARGE), sennit.graph(program), [], []
    assert (compiled(a, ours) == program(a, theirs)).all()
    assert ours == theirs
    explained = compiled.explain()
    assert len(re.findall(r"^\d+ loops? in", explained, re.MULTILINE)) == 3
    assert re.search(r"b = np.sort\(a \* 2\)  \(\d+% of the time\)", explained)


def test_a_function_that_is_taken_apart_keeps_its_order_and_its_names():
    class Log:
        def __init__(self):
            self.rows = []

        def step(self, a):
            self.rows = []
            return (a * 2).sum()

    def caller():
        return sys._getframe(1).f_code.co_name

    def program(log, a):
        log.rows.append(log.step(a))
        print(end="")
        return log.rows, (lambda: 0).__qualname__, caller()

    assert sennit.graph(program)(Log(), np.ones(LARGE)) == program(Log(), np.ones(LARGE))


def test_a_function_that_reads_its_frame_keeps_its_variables():
    @sennit.graph
    def program(a):
        doubled = a * 2  # noqa: F841
        return sys._getframe().f_locals["doubled"]

    assert (program(np.ones(LARGE)) == 2).all()


def test_a_recursive_helper_goes_as_deep_as_in_python():
    def depth(n):
        print(end="")
        return n and 1 + depth(n - 1)

    assert sennit.graph(depth)(800) == 800


def test_what_was_too_little_work_is_compiled_for_larger_arrays():
    program = sennit.graph(defined("a", ["return a * 2 + 1"]))
    program(np.ones(3))
    assert "too little" in program.explain()
    program(np.ones(LARGE))
    assert "Python" not in program.explain()


def test_sennit_explain_reports_at_exit(tmp_path):
    script = tmp_path / "model.py"
    script.write_text(
        "import numpy as np, sennit\n@sennit.graph\ndef step(a):\n    b = a * 2 + 1\n"
        "    return np.sort(b)\nfor _ in range(3):\n    step(np.ones(10**5))\n"
    )
    errors = python(script, env={"SENNIT_EXPLAIN": "1"}).stderr
    assert re.match(r"sennit: step \(model.py:2\) took .* in 3 calls\n1 loop in 1 kernel", errors)
    assert re.search(r"model.py:5 runs in Python.*\n  return np.sort\(b\)  \(\d+% of", errors)
    assert python(script).stderr == ""


def test_a_lines_share_of_the_time_counts_the_first_launch_but_not_later_its_compile():
    def share_of_sort(program):
        return int(re.search(r"np.sort.*\((\d+)% of the time", program.explain())[1])

    lines = ["for _ in range(2000):", "    a[:] = np.sin(a)", "return np.sort(a[:10])"]
    long = sennit.graph(defined("a", lines))
    long(np.ones(10**4))
    assert share_of_sort(long) < 20

    short = sennit.graph(defined("a, b", ["a[:] = a * 2 + 1", "return np.sort(b)"]))
    for _ in range(2):
        short(np.ones(LARGE), np.random.default_rng(0).random(10**6))
    assert share_of_sort(short) > 50


def test_sennit_explain_counts_the_time_of_a_function_that_is_called_once(tmp_path):
    script = tmp_path / "model.py"
    script.write_text(
        "import time, numpy as np, sennit\n@sennit.graph\ndef run(a):\n"
        "    for _ in range(2000):\n        a[:] = np.sin(a)\n"
        "a, start = np.ones(10**4), time.perf_counter()\n"
        "run(a)\nprint(time.perf_counter() - start)\n"
    )
    result = python(script, env={"SENNIT_EXPLAIN": "1"})
    assert float(re.search(r"took (\S+) s", result.stderr)[1]) > float(result.stdout) / 2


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


def test_the_reciprocal_of_an_integer_zero_is_numpys():
    def function(a):
        return np.reciprocal(a)

    matches_numpy(function, np.arange(90_000, dtype=np.int32) % 3)


def test_a_complex_mean_is_divided_as_a_complex_number():
    def function(z):
        return z.mean(axis=0)

    z = np.ones((300, 300), complex)
    z[0, 0] = np.inf
    assert matches_numpy(function, z, rtol=1e-12) == []


@pytest.mark.parametrize("view", ["a[1:]", "a.T", "a[-1]"])
@pytest.mark.parametrize("result", ["{0}, {0}", "{0} is {0}"])
def test_each_view_is_a_new_object(view, result):
    function = defined("a", ["a += 1", f"return {result.format(view)}"])
    matches_numpy(function, np.zeros((300, 300)))
