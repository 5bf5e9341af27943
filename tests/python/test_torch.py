"""PyTorch's tensors, on the host and on a GPU if there is one; CuPy's and JAX's arrays there."""

import numpy as np
import pytest
from kernels import axpy

import sennit

torch = pytest.importorskip("torch", reason="scripts/test-other-pythons runs these")
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


def test_in_place(device):
    y = torch.zeros(3, 2, device=device)[:, 1]
    x = torch.arange(3.0, requires_grad=True, device=device)
    step = sennit.graph(lambda y, x: sennit.parallel_for(len(x), axpy, y, 2, x))
    for _ in range(3):
        step(y, x)
    sennit.parallel_for(3, axpy, y, torch.tensor(-1.0), x)
    assert y.tolist() == [0, 5, 10]
    with pytest.raises(sennit.Error, match="read-only"):
        sennit.fill(torch.zeros(1, device=device).expand(3), 1)
    with pytest.raises(sennit.Error, match="has written to an array"):
        sennit.capture(lambda: y.add_(1))
    with pytest.raises(sennit.Error, match="resolve_conj"):
        sennit.fill(torch.ones(2, dtype=torch.complex64, device=device).conj(), 1)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_halves(device, dtype):
    x = torch.linspace(-3, 3, 100, device=device).to(dtype)
    y = torch.ones_like(x)
    sennit.parallel_for(100, axpy, y, 0.5, x)  # an exact product, whatever type ml_dtypes gives it
    assert torch.equal(y, 1 + 0.5 * x)
    with sennit.backend(device):
        shared = torch.from_dlpack(view := sennit.View(100, dtype=dtype))
    sennit.deep_copy(view, y)
    assert torch.equal(shared, y)


def directly(y, x):
    return lambda: sennit.parallel_for(3, axpy, y, 2, x)


def replayed(y, x):
    step = sennit.graph(lambda y, x: sennit.parallel_for(3, axpy, y, 2, x))
    return lambda: step(y, x)


def captured(y, x):
    return sennit.capture(directly(y, x)).launch


def through_views(y, x):
    return directly(sennit.View.wrap(y)[:], sennit.View.wrap(x))


def by_assignment(y, x):
    view = sennit.View.wrap(y)
    return lambda: view.__setitem__(0, 5)


@pytest.mark.parametrize("way", [directly, replayed, captured, through_views, by_assignment])
def test_autograd_raises_after_a_write_but_not_after_a_read(device, way):
    weights = torch.ones(3, requires_grad=True, device=device)
    y, x = torch.ones(3, device=device), torch.ones(3, device=device)
    write = way(y, x)
    for _ in range(6):
        of_written, of_read = (weights * y).sum(), (weights * x).sum()
        write()
        of_read.backward()
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            of_written.backward()


def test_a_tensor_for_inference_has_no_version(device):
    with torch.inference_mode():
        x = torch.ones(3, device=device)
    sennit.fill(x, 2)
    assert x.tolist() == [2] * 3


@pytest.mark.parametrize(
    "write", ["np.copyto(v, np.ones(3))", "np.add.at(v, np.arange(2), 1)", "v.sort()"]
)
def test_numpy_writes_raise_the_version(device, write):
    x = torch.ones(3, device=device)
    before = x._version
    eval(write, {"np": np, "v": sennit.View.wrap(x)})
    assert x._version > before


def test_a_tensor_can_still_be_resized(device):
    x = torch.ones(3, device=device)
    for way in (directly, replayed):
        way(x, x)()
    x.resize_(10**6)
    replayed(x, x)()
    assert x[:3].tolist() == [27] * 3


def through_a_replay(y, x):
    return replayed(sennit.View.wrap(y), x)


@pytest.mark.parametrize("way", [captured, through_views, by_assignment, through_a_replay])
def test_memory_that_has_moved_is_an_error(device, way):
    y = torch.ones(3, device=device)
    write = way(y, y.clone())
    for _ in range(4):
        write()
    y.share_memory_() if device == "cpu" else y.resize_(10**6)
    with pytest.raises(sennit.Error, match="has been moved"):
        write()


def test_a_number_and_a_tensor_with_no_memory(device):
    x = torch.ones(3, device=device)
    step = sennit.graph(lambda a: sennit.parallel_for(3, axpy, x, a, x))
    for _ in range(3):
        step(x.sum())
    assert x.tolist() == [52 * 157] * 3
    for tensor in (torch.ones(3, device="meta"), torch.ones(3).to_sparse()):
        with pytest.raises(sennit.Error, match="cannot be used in place"):
            sennit.fill(tensor, 1)


if "cuda" in DEVICES:

    def test_work_follows_the_current_stream():
        x = torch.zeros(2**24, device="cuda")
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(200):
                x += 1
            sennit.parallel_for(len(x), axpy, x, 1, x)
            assert bool((x == 400).all())

    def test_cupy():
        cupy = pytest.importorskip("cupy")
        x = cupy.arange(4.0)
        sennit.parallel_for(4, axpy, x[::-1], 1, cupy.ones(4))
        with sennit.backend("cuda"):
            doubled = cupy.asarray(sennit.View.wrap(x) * 2)
        assert doubled.tolist() == [2, 4, 6, 8]

    def test_jax():
        x = pytest.importorskip("jax.numpy").arange(4.0)
        assert np.array(sennit.View.wrap(x)).tolist() == [0, 1, 2, 3]
        with pytest.raises(sennit.Error, match="read-only"):
            sennit.fill(x, 1)
