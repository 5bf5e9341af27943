"""Each library's usual way to run a step many times, on arrays that stay on the device."""

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from programs import Arrays

import sennit

Step = Callable[..., Arrays]


class Contender(NamedTuple):
    run: Callable[[], None]  # it goes on from where the last run ended, and waits for the device
    result: Callable[[], Any]  # the first array, on the host


def with_sennit(step: Step, first: Arrays, steps: int, on_gpu: bool) -> Contender:
    views = [sennit.View(each.shape, dtype=each.dtype) for each in first]
    for view, values in zip(views, first, strict=True):
        sennit.deep_copy(view, values)

    @sennit.graph
    def run(views: list[Any]) -> None:
        for _ in range(steps):
            for view, values in zip(views, step(np, *views), strict=True):
                view[...] = values

    return Contender(lambda: run(views), lambda: np.array(views[0]))


def _in_a_loop(
    step: Step, state: list[Any], steps: int, wait: Callable[[], object]
) -> Callable[[], None]:
    def run() -> None:
        for _ in range(steps):
            state[:] = step(*state)
        wait()

    return run


def with_cupy(step: Step, first: Arrays, steps: int, on_gpu: bool) -> Contender:
    if not on_gpu:
        raise ImportError("it needs a GPU")
    cupy = importlib.import_module("cupy")
    state = [cupy.asarray(each) for each in first]
    run = _in_a_loop(lambda *now: step(cupy, *now), state, steps, cupy.cuda.Device().synchronize)
    return Contender(run, lambda: state[0].get())


def with_torch(step: Step, first: Arrays, steps: int, on_gpu: bool) -> Contender:
    torch = importlib.import_module("torch")
    torch.compiler.reset()  # or it would take a new size as a reason for slower, general code
    compiled = torch.compile(lambda *now: step(torch, *now), fullgraph=True, dynamic=False)
    state = [torch.tensor(each, device="cuda" if on_gpu else "cpu") for each in first]
    if not on_gpu:
        return Contender(_in_a_loop(compiled, state, steps, lambda: None), lambda: state[0].numpy())
    # All the steps are one CUDA graph, which is the least that launching them can cost.
    compiled(*state)
    graph, last = torch.cuda.CUDAGraph(), [*state]
    with torch.cuda.graph(graph):
        _in_a_loop(compiled, last, steps, lambda: None)()
        for array, values in zip(state, last, strict=True):
            array.copy_(values)

    def run() -> None:
        graph.replay()
        torch.cuda.synchronize()

    return Contender(run, lambda: state[0].cpu().numpy())


def with_jax(step: Step, first: Arrays, steps: int, on_gpu: bool) -> Contender:
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    state = [jax.device_put(each, jax.devices("gpu" if on_gpu else "cpu")[0]) for each in first]
    compiled = jax.jit(
        lambda *now: jax.lax.fori_loop(0, steps, lambda _, each: step(jax.numpy, *each), now),
        donate_argnums=tuple(range(len(first))),
    )
    run = _in_a_loop(compiled, state, 1, lambda: jax.block_until_ready(state))
    return Contender(run, lambda: np.array(state[0]))


CONTENDERS = {
    "sennit": with_sennit,
    "cupy": with_cupy,
    "torch.compile": with_torch,
    "jax": with_jax,
}
