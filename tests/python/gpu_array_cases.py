"""What test_on_cuda.py runs, with no SENNIT_BACKEND: arrays that are on the GPU already."""

import gc

import gpu_arrays
import numpy as np
import pytest
from apart import gpu_count
from gpu_arrays import ByDlpack, ByInterface, download, tensor_in
from kernels import add_up, axpy
from ml_dtypes import bfloat16

import sennit

gpu_arrays.use_gpu(0)


@pytest.fixture(params=[ByDlpack, ByInterface])
def make(request):
    yield lambda values, dtype="f4": request.param(np.array(values, dtype))
    gc.collect()
    sennit.fence()


def step(y, a, x):
    sennit.parallel_for(len(y), axpy, y, a, x)


def test_loops_follow_the_producers_stream(make):
    x, y = make(range(64)), make(range(64))
    for value in range(8):  # the later ones are replayed
        x.fill(value)
        y.fill(1)
        sennit.parallel_for(64, axpy, y, 2, x)
        assert y.read() == [1 + 2 * value] * 64
        assert sennit.parallel_reduce(64, add_up, x).get() == 64 * value


def test_what_is_kept_follows_it_too(make):
    x, y = make(range(64)), make(range(64))
    kept = sennit.View.wrap(x), sennit.View.wrap(y)
    graph = sennit.capture(lambda: sennit.parallel_for(64, axpy, kept[1], 2, kept[0]))
    for value, run in enumerate(3 * [graph.launch, lambda: step(kept[1], 2, kept[0])]):
        x.fill(value)
        y.fill(1)
        run()
        assert y.read() == [1 + 2 * value] * 64


def test_a_body_cannot_look_at_what_its_loops_write():
    x, other = ByInterface(np.ones(3, "f4")), ByInterface(np.ones(3, "f4"))

    def body():
        sennit.parallel_for(3, axpy, x, 1, x)
        sennit.parallel_for(3, axpy, x, x.read()[0], x)

    sennit.repeat(3, body)  # which calls it three times
    assert x.read() == [97656] * 3
    with pytest.raises(sennit.Error, match="Python reads or writes the array"):
        sennit.capture(body)
    with pytest.raises(sennit.Error, match="has written to an array"):
        sennit.capture(lambda: other.fill(2))


def test_a_number_on_the_gpu(make):
    x, graph = make([1, 2]), sennit.graph(lambda y, a: sennit.parallel_for(2, axpy, y, a, y))
    for _ in range(3):
        graph(x, x.part((0, ...)))
    assert x.read() == [42, 84]


def test_writes_by_numpy_reach_the_gpu(make):
    x, wanted = make([[3, 1], [2, 0]]), np.array([[3, 1], [2, 0]], "f4")
    for each in (sennit.View.wrap(x), wanted):
        np.add.at(each, np.array([0, 0]), 1)
        each.sort()
        each[-1, -2] = each[0, 1] + 1
        np.copyto(each[0], np.array([7, 8], "f4"), where=[True, False])
        np.add(np.ones(2, "f4"), each, out=each)
    assert x.read() == wanted.tolist()


def test_a_graph_is_pointed_at_each_array(make):
    @sennit.graph
    def twice(y, x):
        for _ in range(2):
            sennit.parallel_for(len(x), axpy, y, 1, x)

    arrays = [make([k] * 4) for k in range(7)]
    for x in 2 * arrays[1:]:
        twice(arrays[0], x)
    assert arrays[0].read() == [4 * 21] * 4
    assert " in Python " not in twice.explain()
    assert twice._recordings == 1
    on_host = np.ones(4, "f4")
    twice(on_host, on_host)
    twice(arrays[1], arrays[1])
    assert on_host.tolist() == arrays[1].read() == [4] * 4


def test_a_long_loop_with_numbers_that_vary(make):
    @sennit.graph
    def run(y, x):
        for t in range(300):
            sennit.parallel_for(2, axpy, y, t % 7 + 0.5**t, x)

    y = make([0, 0], "f8")
    run(y, make([1, 2], "f8"))
    assert y.read() == pytest.approx([899, 1798])
    assert " in Python " not in run.explain()


def test_layouts_and_overlaps(make):
    x = make(range(8))
    sennit.parallel_for(4, axpy, x.part(np.s_[::-2]), 10, x.part(np.s_[:4]))
    assert x.read() == [0, 1 + 230, 2, 3 + 20, 4, 5 + 10, 6, 7]
    grid = make(np.zeros((2, 3)))
    sennit.fill(grid.part(np.s_[:, 1]), 5)
    sennit.fill(make([]), 5)
    assert grid.read() == [[0, 5, 0]] * 2


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.complex64, np.int8, bool])
def test_types(make, dtype):
    x = make([0, 1], dtype)
    view = sennit.View.wrap(x)
    view[0] = view[1]
    assert (view.dtype, x.read()) == (dtype, [1, 1])


def test_array_code_on_a_view_of_one(make):
    x = make(range(6))
    u = sennit.View.wrap(x)

    @sennit.graph
    def smooth(u):
        for _ in range(2):
            u[1:-1] = np.maximum(u[2:], u[:-2])
        return u.sum()

    assert (float(smooth(u)), x.read()) == (22, [0, 3, 4, 5, 5, 5])
    u[:2] = [9, 8]
    assert np.linalg.det(np.asarray(u[:4]).reshape(2, 2)) == pytest.approx(13)
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(u)[0] = 1


def test_copies_and_host_steps(make):
    x, on_host = make([3, 1, 2]), np.zeros(3, "f4")
    sennit.sort_by_key(x)
    view = sennit.View.wrap(x)
    sennit.on_host([], [view], lambda: np.asarray(view).__imul__(2))
    sennit.deep_copy(on_host, x)
    assert on_host.tolist() == x.read() == [2, 4, 6]


def test_mistakes_are_errors(make):
    x = make(range(3))
    for call in (sennit.parallel_for, sennit.graph(lambda *given: sennit.parallel_for(*given))):
        with pytest.raises(sennit.Error, match="mixes devices"):
            call(3, axpy, x, 2, np.ones(3, "f4"))
    with pytest.raises(sennit.Error, match="out of bounds"):
        sennit.parallel_for(4, axpy, x, 2, x)
    with pytest.raises(sennit.Error, match="reference backend"), sennit.backend("reference"):
        sennit.fill(x, 1)
    kept = sennit.View.wrap(x)
    with pytest.raises(sennit.Error, match="reference backend"), sennit.backend("reference"):
        sennit.fill(kept, 1)
    with pytest.raises(sennit.Error, match="works on a copy"):
        sennit.on_host([], [x], lambda: x.fill(1))
    x.is_read_only = True
    with pytest.raises(sennit.Error, match="read-only"):
        sennit.fill(x, 1)


@pytest.mark.skipif(gpu_count() < 2, reason="it needs two GPUs")
def test_each_array_is_used_on_its_own_gpu(make):
    first = make([1, 1])
    gpu_arrays.use_gpu(1)
    second = make([5, 5])
    gpu_arrays.use_gpu(0)
    between, graph = sennit.View(2, dtype="f4"), sennit.graph(step)
    for call in (step, graph, graph):
        for x in (first, second):
            call(between, 1, x)
            call(x, sennit.parallel_reduce(2, add_up, between) * 0 + 1, between)
    assert list(between) == [59] * 2
    assert [list(sennit.View.wrap(x)) for x in (first, second)] == [[39] * 2, [89] * 2]
    assert sennit.View.wrap(second).__dlpack_device__() == (2, 1)
    with pytest.raises(sennit.Error, match=r"mixes devices.*GPU 0.*GPU 1"):
        step(first, 2, second)

    def both():
        sennit.fill(first, 1)
        sennit.fill(second, 2)

    with pytest.raises(sennit.Error, match="a graph runs on one GPU"):
        sennit.capture(both)
    sennit.graph(both)()
    assert [list(sennit.View.wrap(x)) for x in (first, second)] == [[1] * 2, [2] * 2]


def test_every_capsule_is_released():
    for _ in range(6):
        sennit.fill(ByDlpack(np.zeros(3)), 1)
    gc.collect()
    assert not gpu_arrays.exported


def test_a_replay_is_for_one_backend():
    x, graph = sennit.View(4), sennit.graph(step)
    for name in ("cpu", "cuda", "cpu", "cuda", "reference"):
        with sennit.backend(name):
            x[:] = x + 1
            graph(x, 1, x)
            assert ("block" in graph.explain()) == (name == "cuda")
    assert list(x) == [62] * 4
    assert graph._recordings == 3


def test_scopes_may_end_in_any_order():
    first, second = sennit.backend("cuda"), sennit.backend("reference")
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert sennit.system_info().backend == "reference"
    second.__exit__(None, None, None)
    assert sennit.system_info().backend == "cpu"


def test_a_view_exports_itself():
    x = sennit.View(2, 3, dtype=bfloat16)
    assert x.__dlpack_device__() == (1, 0)
    assert not hasattr(x, "__cuda_array_interface__")
    with sennit.backend("cuda"):
        sennit.fill(x, 2)
        assert x.__dlpack_device__() == (2, 0)
        capsule = x[:, 1:].__dlpack__(stream=1, max_version=(1, 0))
        with pytest.raises(BufferError, match="negative"):
            x[::-1].__dlpack__(stream=1)
    tensor = tensor_in(capsule)
    assert (tensor.device[:], tensor.type[:]) == ([2, 0], [4, 16])
    assert (tensor.shape[:2], tensor.strides[:2]) == ([2, 2], [3, 1])
    x += 1  # in place, and at once
    assert download(tensor.data + tensor.offset, 2, bfloat16).tolist() == [3, 3]
    assert x.__cuda_array_interface__["data"] == (tensor.data + tensor.offset - 2, False)


def test_an_export_ends_with_its_consumer():
    x = sennit.View(3)
    capsule = x.__dlpack__(dl_device=(2, 0))
    with sennit.backend("cuda"):
        copy = x.__dlpack__(stream=None, copy=True, max_version=(1, 0))
    sennit.fill(x, 4)
    assert download(tensor_in(copy).data, 3, float).tolist() == [0] * 3
    del capsule
    with sennit.backend("cuda"):
        np.from_dlpack(x)[0] = 5  # which asks for the host's memory
    assert list(x) == [5, 4, 4]
