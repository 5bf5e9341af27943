"""What test_on_cuda.py runs on the CUDA backend."""

import ctypes
import functools
import gc
import os
import weakref

import numpy as np
import pytest
from kernels import add_up, axpy

import sennit
from sennit import cuda
from sennit.cuda import reads, writes

SOURCE = """
#include "sennit_ptx.cuh"
struct Line { double slope; float offset; };

extern "C" __global__ void apply(double* y, const double* x, Line line, const double* scale,
                                 long long n) {
  sennit::wait_for_dependencies();
  const long long i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = (line.slope * x[i] + line.offset) * *scale;
}

extern "C" __global__ void note(double* out, bool a, int b, float c, double d, const void* e) {
  if (threadIdx.y + blockIdx.z > 0) return;
  const double all[] = {1.0 * a, 1.0 * b, c, d, 1.0 * (long long)e, 1.0 * blockDim.y,
                        1.0 * gridDim.z};
  for (int k = 0; k < 7; ++k) out[k] = all[k];
}
"""
apply, note = (cuda.Kernel(SOURCE, name) for name in ("apply", "note"))
LINE = np.array((2, 0.5), np.dtype("f8,f4", align=True))[()]


class Line(ctypes.Structure):
    _fields_ = (("slope", ctypes.c_double), ("offset", ctypes.c_float))


driver = ctypes.CDLL("libcuda.so.1")


def call_driver(name, *args):
    """Ints are passed in 64 bits."""
    wide = [ctypes.c_uint64(arg) if isinstance(arg, int) else arg for arg in args]
    assert getattr(driver, name)(*wide) == 0


def made_by_driver(name, *args):
    made = ctypes.c_uint64()
    call_driver(name, ctypes.byref(made), *args)
    return made.value


@pytest.fixture
def stream():
    call_driver("cuCtxPushCurrent_v2", made_by_driver("cuDevicePrimaryCtxRetain", 0))
    made = made_by_driver("cuStreamCreate", 1)
    yield made
    call_driver("cuStreamDestroy_v2", made)
    made_by_driver("cuCtxPopCurrent_v2")


def test_a_graph_follows_its_numpy_arguments():
    def positive_part(i, total, y):
        if y[i] > 0:
            total += y[i] // 2

    @sennit.graph
    def step(y, x):
        sennit.parallel_for(len(x), axpy, y, 2.0, x)
        return sennit.parallel_reduce(len(x), positive_part, y)

    random = np.random.default_rng(0)
    kept = [np.zeros(600) for _ in range(6)]
    for call in range(20):
        # Old arrays that NumPy has changed, new ones, and new ones where freed ones were.
        y, x = kept[call % 6] if call % 3 else np.zeros(600), random.integers(-9, 9, 600) * 1.0
        y += call
        wanted = y + 2 * x
        assert float(step(y, x)) == (wanted[wanted > 0] // 2).sum()
        assert (y == wanted).all()
    assert step._recordings == 1
    assert "__global__" in cuda.source_of(step.capture(y, x))


def test_strided_arrays_keep_their_gaps():
    both = np.arange(40.0).reshape(20, 2)
    wanted = both.copy()
    wanted[::-1, 0] += 3 * wanted[:, 1]
    sennit.parallel_for(20, axpy, both[::-1, 0], 3.0, both[:, 1])
    assert (both == wanted).all()


def test_an_array_of_a_view_and_the_gpu_see_each_other():
    x, y = sennit.View(50), sennit.View(50)
    sennit.fill(x, 1)
    double = sennit.graph(lambda: sennit.parallel_for(50, axpy, y, 2.0, x))
    double()
    seen = np.asarray(y)
    assert (seen == 2).all()
    seen += 10
    double()
    assert (seen == 14).all()
    seen[:25] = 0
    del seen
    double()
    assert sennit.parallel_reduce(50, add_up, y).get() == 25 * 2 + 25 * 16
    x[3] = 100
    double()
    assert (y[3], y[4]) == (202, 4)


def test_a_kernel_of_the_users_lies_between_loops():
    scale = sennit.Variable(1.0)

    @sennit.graph
    def step(y, x):
        sennit.parallel_for(len(x), axpy, x, 1.0, x)
        arguments = writes(y), reads(x[1:]), LINE, reads(scale + 1), len(y)
        cuda.launch(
            "line", apply, *arguments, grid=2, block=2, programmatic_stream_serialization=True
        )
        return sennit.parallel_reduce(len(y), add_up, y)

    for times, x in enumerate([np.arange(4.0), np.ones(4), np.arange(4.0)], 1):
        y, wanted = np.zeros(3), (4 * x[1:] + 0.5) * times
        scale.set(times - 1)
        assert step(y, x).get() == wanted.sum()
        assert (y == wanted).all()
    assert "line" in step.explain()
    graph = step.capture(y, x)
    graph.configure("merge=0")
    (handle,) = cuda.graphs_of(graph)
    nodes = ctypes.c_size_t()
    call_driver("cuGraphGetNodes", handle, None, ctypes.byref(nodes))
    assert nodes.value >= 3


def test_values_are_passed_as_their_types():
    out, y = np.zeros(7), sennit.Variable(0.0)
    values = True, np.int32(-2), np.float32(0.25), 1.5, cuda.pointer(4096)
    cuda.launch(note, writes(out), *values, grid=(1, 1, 3), block=[1, 2])
    assert list(out) == [1, -2, 0.25, 1.5, 4096, 2, 3]
    cuda.launch(apply, writes(y), reads(out), Line(3, 1), reads(out[3:]), 1)
    assert y.get() == 6


@pytest.mark.parametrize("captured", [False, True])
def test_on_stream_enqueues_a_librarys_calls(captured):
    x, y, total = np.arange(5.0), np.zeros(5), sennit.Variable(0.0)

    def calls():
        sennit.parallel_for(5, axpy, x, 1.0, x)
        summed = sennit.parallel_reduce(5, add_up, x)

        def copy(stream):
            call_driver("cuMemcpyDtoDAsync_v2", cuda.address(y), cuda.address(x), 40, stream)
            call_driver("cuMemcpyDtoDAsync_v2", *map(cuda.address, (total, summed)), 8, stream)

        cuda.on_stream("copy", [x, summed], [y, total], copy)
        sennit.parallel_for(5, axpy, y, 1.0, x)

    run = sennit.graph(calls) if captured else calls
    for times in (2, 4):
        run()
        assert (list(y), total.get()) == ([2 * times * k for k in range(5)], 10 * times)


def test_what_on_stream_raises_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        sennit.capture(lambda: cuda.on_stream([], [np.zeros(1)], lambda stream: 1 / 0)).launch()
    with pytest.raises(sennit.Error, match="not among its reads or writes"):
        cuda.on_stream([], [np.zeros(1)], lambda stream: cuda.address(np.zeros(2)))


def test_a_scope_lends_its_stream(stream):
    class Stream:
        def __cuda_stream__(self):
            return 0, stream

    x, seen = np.ones(4), []
    for lent in (stream, Stream()):
        with cuda.StreamScope(lent):
            sennit.parallel_for(4, axpy, x, 1.0, x)
            cuda.on_stream([], [x], seen.append)
    cuda.on_stream([], [x], seen.append)
    assert seen[0] == seen[1] == stream != seen[2]
    assert (x == 4).all()


def test_a_wrapped_function_keeps_its_owner(stream):
    nvrtc, program, size = ctypes.CDLL("libnvrtc.so"), ctypes.c_void_p(), ctypes.c_size_t()
    source = b'extern "C" __global__ void seven(int* out) { *out = 7; }'
    capability = [made_by_driver("cuDeviceGetAttribute", code, 0) for code in (75, 76)]
    option = ctypes.c_char_p("--gpu-architecture=sm_{}{}".format(*capability).encode())
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"seven.cu", 0, None, None) == 0
    assert nvrtc.nvrtcCompileProgram(program, 1, ctypes.byref(option)) == 0
    assert nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size)) == 0
    cubin = ctypes.create_string_buffer(size.value)
    assert nvrtc.nvrtcGetCUBIN(program, cubin) == 0
    module = made_by_driver("cuModuleLoadData", cubin)

    out, owner = np.zeros(1, np.int32), weakref.ref(cubin)
    kernel = cuda.Kernel.wrap(made_by_driver("cuModuleGetFunction", module, b"seven"), cubin)
    graph = sennit.capture(functools.partial(cuda.launch, kernel, writes(out)))
    del kernel, cubin
    graph.launch()
    assert (out[0], owner() is None) == (7, False)
    del graph
    gc.collect()
    assert owner() is None


X = np.zeros(8)
REST = True, np.int32(0), np.float32(0), 0.0, cuda.pointer(0)
MISTAKES = {
    "undefined": lambda: cuda.Kernel("__global__ void f() { absent(); }", "f"),
    "a list of strs": lambda: cuda.Kernel(SOURCE, "note", "-G"),
    "no-such-option": lambda: cuda.Kernel(SOURCE, "note", ["--no-such-option"]),
    "CUfunction is null": lambda: cuda.Kernel.wrap(0),
    "a cuda.Kernel, and the": lambda: cuda.launch("note", writes(X)),
    r"as cuda.reads\(x\)": lambda: cuda.launch(note, X, *REST),
    "ctypes.Structure, and this is None": lambda: cuda.launch(note, None, *REST),
    "read-only": lambda: cuda.launch(note, writes(np.broadcast_to(0.0, 8)), *REST),
    "strides are negative": lambda: cuda.launch(note, writes(X[::-1]), *REST),
    "write to a Scalar": lambda: cuda.launch(note, writes(sennit.Scalar(1.0)), *REST),
    r"cuda_cases.py:\d+.*takes 6 arguments": lambda: cuda.launch(note, writes(X)),
    "argument 3 has 8 bytes": lambda: cuda.launch(note, writes(X), True, 0, *REST[2:]),
    "the grid has 1 to 3": lambda: cuda.launch(note, writes(X), *REST, grid=()),
    "the block is an integer": lambda: cuda.launch(note, writes(X), *REST, block=8 / 2),
    "at most 1024 threads": lambda: cuda.launch(note, writes(X), *REST, block=(64, 64)),
    "are each a list": lambda: cuda.on_stream(X, [], print),
    "only inside cuda.on_stream": lambda: cuda.address(X),
    "a CUstream cannot be -1": lambda: cuda.StreamScope(-1),
    "a sennit.Graph is needed": lambda: cuda.source_of(sennit.graph(print)),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes(message):
    with pytest.raises(sennit.Error, match=message):
        MISTAKES[message]()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_is_told_that_cuda_does_not_work_there():
    def count(i, y):
        y[i] += i

    y = sennit.View(3)
    sennit.parallel_for(3, count, y)
    sennit.fence()
    if not (child := os.fork()):
        try:
            sennit.parallel_for(3, count, y)
            sennit.fence()
        except sennit.Error as error:
            os._exit("CUDA does not work in a child" not in str(error))
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert list(np.asarray(y)) == [0, 1, 2]
