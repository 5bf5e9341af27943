"""NumPy's expressions on the rows that a kernel has, and on Views."""

import numpy as np
import pytest
from numpy_programs import defined

import sennit

rng = np.random.default_rng(0)


@pytest.mark.parametrize("width", [3, 37, 3000])
@pytest.mark.parametrize(
    "lines",
    [
        ["y[i] = 2 * x[i] + y[i, ::-1]"],
        ["y[i, 1:] += y[i, :-1]"],
        ["y[i] = x[i] / np.linalg.norm(x[i])"],
        ["y[i, :i] = np.cumsum(x[i, :i]) + x[i].argmax()"],
        ["gap = x[i] - x[0]", "y[i, 0] = gap @ gap + sum(gap) + gap[gap > 0].sum()"],
        ["y[i, :3] = np.cross(x[i, :3], [1.0, 0, i]) @ np.eye(3)"],
        ["v = np.zeros(3)", "for k in range(i):", "    v = v * 0.5 + x[k, :3]", "y[i, :3] = v"],
        ["v = -x[i, :2] if i % 2 else x[i, :2] * x[i, 1:3]", "y[i, :2] = v"],
    ],
)
def test_a_kernel_gives_what_python_does(lines, width):
    kernel, x = defined("i, y, x", lines), rng.random((12, width))
    ours = rng.random(x.shape)
    theirs = ours.copy()
    for _ in range(4):  # the later calls are replays
        sennit.parallel_for(len(x), kernel, ours, x)
        for i in range(len(x)):
            kernel(i, theirs, x)
        np.testing.assert_allclose(ours, theirs, rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize("make", [np.asarray, sennit.View.wrap])
def test_a_replayed_kernel_sees_that_its_arrays_have_come_to_overlap(make):
    kernel, x = defined("i, y, x", ["y[i] = x[i, ::-1]"]), make(rng.random((3, 50)))
    for y in [make(np.zeros((3, 50)))] * 5 + [x]:
        wanted = np.array(x)[:, ::-1]
        sennit.parallel_for(3, kernel, y, x)
        assert (np.asarray(y) == wanted).all()


def test_lengths_that_differ_fail_the_kernel():
    kernel = defined("i, y, x", ["y[i, :2] = x[i, : i + 2]"])
    with pytest.raises(sennit.Error, match="the lengths 3 and 2 differ"):
        sennit.parallel_for(2, kernel, *np.zeros((2, 2, 5)))


def test_a_loop_takes_an_array_that_numpy_has_just_made():
    def add_up(i, total, x):
        total += x[i, 1]

    program = sennit.graph(lambda x: sennit.parallel_reduce(len(x), add_up, (x + 1).T * 2))
    assert program(np.ones((4, 4))) == 16
    assert "Python" not in program.explain()


def view_of(array):
    made = sennit.View(array.shape, dtype=array.dtype)
    made[...] = array
    return made


def smooth(u, w):
    u[1:-1] += 0.25 * (u[2:] - 2 * u[1:-1] + u[:-2])
    w[:] = np.where(u > 0.5, np.sqrt(u), w[::-1])
    return (u * w).sum(axis=0), np.abs(u - w).max(), u.T @ w[:, 0]


@pytest.mark.parametrize("wrap", [lambda same: same, sennit.graph])
def test_expressions_on_views_give_views_and_scalars(wrap):
    arrays = rng.random((2, 9, 4))
    views, function = [*map(view_of, arrays)], wrap(smooth)
    for _ in range(3):
        got, wanted = function(*views), smooth(*arrays)
        assert [*map(type, got)] == [sennit.View, sennit.Scalar, sennit.View]
        for ours, theirs in zip([*got, *views], [*wanted, *arrays], strict=True):
            np.testing.assert_allclose(np.asarray(ours), theirs, rtol=1e-13)


def test_expressions_on_views_are_recorded_and_fuse():
    x, y = view_of(np.ones(8)), sennit.View(8)

    def body():
        y[:] = np.sqrt(x * 3 + x) + y

    graph = sennit.capture(body)
    assert not np.asarray(y).any()
    graph.launch()
    assert y.tolist() == [2] * 8
    assert graph.stats().kernels == 1


def test_what_is_not_recorded_looks_at_a_view():
    x = view_of(np.array([3.0, 1.0, 2.0]))
    assert np.sort(x).tolist() == [1, 2, 3]
    assert type(x + np.ones(3)) is np.ndarray
    x.reshape(3, 1)[0] = 5
    assert x[0] == 5
    with pytest.raises(ValueError, match="broadcast"):
        x + x[1:]
