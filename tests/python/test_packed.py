"""Fields of packed records, whose elements are not aligned, are used in place."""

import numpy as np
import pytest
from kernels import add_up, axpy, in_python

import sennit

N = 37
LAYOUTS = ["f8,i4,f8", "f8,i1,f4", "i2,u1,i8", "c16,i8,c8", "f4,?,u4", "c8,i2,f8"]


def records(dtype, shape=N):
    made = np.zeros(shape, dtype)
    for k, name in enumerate(made.dtype.names):
        made[name] = (np.arange(made.size) * 1.5 - 9 * k).reshape(shape).astype("i8") + k
    return made


def mix(i, a, b, c):
    a[i], b[i], c[i] = a[i] * 3 - 7, b[i] + 1, abs(a[i]) + c[i] // 2 if c.dtype.kind != "c" else 1j


def fields(of):
    return [of[name] for name in of.dtype.names]


@pytest.mark.parametrize("dtype", LAYOUTS)
def test_several_fields_at_once(dtype):
    ours, theirs = records(dtype), records(dtype)
    step = sennit.graph(lambda *arrays: sennit.parallel_for(N, mix, *arrays))
    sennit.parallel_for(N, mix, *fields(ours))
    step(*fields(ours))
    step(*fields(ours[::-1]))
    for _ in range(3):
        in_python(N, mix, *fields(theirs))
    assert ours.tobytes() == theirs.tobytes()


def test_closures_in_a_graph():
    particles = records("f8,i1,f8")
    x, _, v = fields(particles)
    wanted = x + 3 * v

    def move(i):
        x[i] += v[i]

    step = sennit.graph(lambda: sennit.parallel_for(N, move))
    for _ in range(3):
        step()
    np.testing.assert_array_equal(x, wanted)
    assert sennit.parallel_reduce(N, add_up, x).get() == wanted.sum()


def test_a_graph_is_given_arrays_of_each_alignment():
    step = sennit.graph(lambda y: sennit.parallel_for(N, axpy, y, 2.0, np.ones(N)))
    for offset in (0, 1, 4, 2, 3, 8):
        y = np.frombuffer(bytearray(8 * N + 8), "f8", N, offset)
        step(y)
        assert (y == 2).all()


def test_a_view_of_one():
    def number(i, j, out):
        out[i, j] = 10 * i + j

    particles = np.zeros(6, [("kind", "u1"), ("at", "f4", 3)])
    view = sennit.View.wrap(particles["at"])
    assert (view.shape, view.dtype, view.T[1:, ::-2].shape) == ((6, 3), "f4", (2, 3))
    sennit.parallel_for((2, 3), number, view.T[1:, ::-2])
    np.testing.assert_array_equal(particles["at"].T[1:, ::-2], [[0, 1, 2], [10, 11, 12]])
    np.testing.assert_array_equal(view.T.T[1], particles["at"][1])
    assert not particles["kind"].any()


def test_filling_and_copying():
    x, kind, v = fields(records("f8,i1,f8"))
    wanted, kinds = v[::-1].copy(), kind.copy()
    sennit.deep_copy(v, v[::-1])
    sennit.fill(x, 2.5)
    np.testing.assert_array_equal([x, kind, v], [np.full(N, 2.5), kinds, wanted])


def test_what_needs_alignment_says_so():
    x, _, v = fields(records("f8,i1,f8"))
    with pytest.raises(sennit.Error, match="align=True"):
        sennit.parallel_for(N, lambda i: (sennit.atomic_add(x[0], 1), None)[1])
    with pytest.raises(sennit.Error, match="align=True"):
        sennit.rotate(x, v)
    with pytest.raises(sennit.Error, match="out of bounds"):
        sennit.parallel_reduce(N + 1, add_up, x)
