"""Other libraries' arrays are used in place, and a View converts back."""

import array
import gc
import pickle
import weakref

import numpy as np
import pytest
from kernels import add_up, axpy

import sennit


def number(i, j, a):
    a[i, j] = 10 * i + j


@pytest.mark.parametrize(
    "part",
    [np.s_[:], np.s_[1::2, ::3], np.s_[::-1], np.s_[4:1:-2, ::-1], np.s_[2:3, 5:]],
    ids=str,
)
@pytest.mark.parametrize("order", "CF")
def test_strided_arrays_are_written_in_place(part, order):
    got, wanted = np.zeros((6, 7), order=order), np.zeros((6, 7))
    sennit.parallel_for(got[part].shape, number, got[part])
    wanted[part] = np.fromfunction(lambda i, j: 10 * i + j, wanted[part].shape)
    np.testing.assert_array_equal(got, wanted)

    view = sennit.View(6, 7, order=order)
    sennit.parallel_for(view[part].shape, number, view[part])
    np.testing.assert_array_equal(view, wanted)
    np.testing.assert_array_equal(view[part][::-1].T, wanted[part][::-1].T)


class OnlyDLPack:
    def __init__(self, inside):
        self.__dlpack__, self.__dlpack_device__ = inside.__dlpack__, inside.__dlpack_device__


def test_buffers_and_dlpack():
    numbers, raw, inside = array.array("f", [1, 2]), bytearray(2), np.ones(2)
    for y in (numbers, raw, OnlyDLPack(inside)):
        sennit.parallel_for(2, axpy, y, 2, b"\x01\x03")
    assert (list(numbers), list(raw), list(inside)) == ([3, 8], [2, 6], [3, 7])


def test_a_read_only_array_is_read_and_never_written():
    x = np.broadcast_to(np.float32(2), 5)
    assert float(sennit.parallel_reduce(5, add_up, x)) == 10
    for write in (
        lambda: sennit.parallel_for(5, axpy, x, 1, x),
        lambda: sennit.fill(x, 0),
        lambda: sennit.sort_by_key(b"ba"),
    ):
        with pytest.raises(sennit.Error, match="read-only"):
            write()
    assert not np.asarray(sennit.View.wrap(x)).flags.writeable


@pytest.mark.parametrize(
    ("x", "words"),
    [
        (np.zeros(2, "U3"), "not <U3"),
        (np.zeros(2, ">f8"), "byte order"),
        (np.zeros(2, object), "not object"),
        (np.zeros((1,) * 9), "1 to 8 dimensions"),
        (np.zeros((2,) * 8, "f8,i1")["f0"], "not aligned"),
        (np.ma.zeros(2), "mask"),
    ],
)
def test_an_array_that_cannot_be_used(x, words):
    with pytest.raises(sennit.Error, match=words):
        sennit.parallel_reduce(1, add_up, x)


def test_a_graph_keeps_its_arrays_alive():
    x, y = np.ones(3), np.zeros(3)
    alive = weakref.ref(x)
    graph = sennit.capture(lambda x=x: sennit.parallel_for(3, axpy, y, 1, x))
    del x
    graph.launch()
    assert alive() is not None
    assert y.tolist() == [1, 1, 1]
    del graph
    gc.collect()
    assert alive() is None


def test_numpy_may_use_its_arrays_in_deferred():
    y, x = np.zeros(3), np.zeros(3)
    wrapped = sennit.View.wrap(y)
    with sennit.deferred():
        for value, total in ((1, 1), (2, 3), (3, 6)):
            x[:] = value
            sennit.parallel_for(3, axpy, wrapped, 1, x)
            assert y.tolist() == [total] * 3


def test_a_view_is_pinned_while_its_array_lives():
    view, ones = sennit.View("y", 3), sennit.View(3)
    sennit.fill(ones, 1)
    seen = np.asarray(view)[1:]
    sennit.parallel_for(3, axpy, view, 2, ones)
    assert seen.tolist() == [2, 2]
    seen[0] = 5
    assert float(sennit.parallel_reduce(3, add_up, view)) == 9
    del view
    assert seen.tolist() == [5, 2]


def test_a_view_on_the_host():
    view = sennit.View("u", (2, 3), dtype="i4")
    view[1] = [1, 2, 3]
    view += 1
    assert (view.label, view.shape, view.dtype, view.size, len(view)) == ("u", (2, 3), "i4", 6, 2)
    assert (view[1, -1], list(view[1]), np.sum(view * 2)) == (4, [2, 3, 4], 24)
    assert np.shares_memory(np.from_dlpack(view), np.asarray(view))
    empty = sennit.View(0)
    assert (empty.label, np.asarray(empty).shape) == ("empty", (0,))


def test_copies_rotation_and_sorting():
    a, b = np.arange(5.0), np.zeros(5)
    sennit.deep_copy(a[::-1], a)
    sennit.rotate(a, b)
    assert (a.tolist(), b.tolist()) == ([0] * 5, [4, 3, 2, 1, 0])
    rows = np.arange(10).reshape(5, 2)
    sennit.sort_by_key(b, rows)
    assert rows[:, 0].tolist() == [8, 6, 4, 2, 0]
    with pytest.raises(sennit.Error, match="one type and shape"):
        sennit.deep_copy(a, rows)


def test_pickling_copies():
    view, variable = sennit.View("u", 2, dtype="f4"), sennit.Variable(3, dtype="i2")
    view[1] = 5
    saved = pickle.dumps((view, variable, variable + 1))
    assert b"sennit._" not in saved
    copied, again, scalar = pickle.loads(saved)
    view[1] = 6
    assert (copied.label, copied.dtype, list(copied)) == ("u", "f4", [0, 5])
    assert (type(again), again.dtype, again.get(), scalar.get()) == (sennit.Variable, "i2", 3, 4)
