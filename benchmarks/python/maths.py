"""maths: y = exp(-x) sin(x) + log(x)."""

import math
from typing import Any

import numpy as np
from workload import Array, Version, noise


def inputs(n: int) -> tuple[Array, Array]:
    return 10 * noise(1, n) - 4.9, noise(2, n)  # several periods of sin


def with_sennit(n: int) -> Version:
    import sennit

    @sennit.kernel
    def element(i: int, y: Array, x: Array) -> None:
        y[i] = math.exp(-x[i]) * math.sin(x[i]) + math.log(x[i])

    @sennit.graph
    def maths(y: Array, x: Array) -> None:
        sennit.parallel_for(len(x), element, y, x)

    x, y = inputs(n)
    return Version(lambda: maths(y, x), lambda: {"y": y})


def with_numpy(n: int) -> Version:
    x, y = inputs(n)
    term = np.empty(n)

    def run() -> None:
        np.exp(np.negative(x, out=y), out=y)
        np.multiply(y, np.sin(x, out=term), out=y)
        np.add(y, np.log(x, out=term), out=y)

    return Version(run, lambda: {"y": y})


def with_numba(n: int, parallel: bool) -> Version:
    import numba

    @numba.njit(parallel=parallel, fastmath=True)
    def maths(y: Array, x: Array) -> None:
        for i in numba.prange(len(x)):
            y[i] = math.exp(-x[i]) * math.sin(x[i]) + math.log(x[i])

    x, y = inputs(n)
    return Version(lambda: maths(y, x), lambda: {"y": y})


def with_jax(n: int) -> Version:
    import jax
    import jax.numpy as jnp

    @jax.jit(donate_argnames="y", keep_unused=True)
    def maths(y: Any, x: Any) -> Any:
        return jnp.exp(-x) * jnp.sin(x) + jnp.log(x)

    x, y = map(jnp.array, inputs(n))

    def run() -> None:
        nonlocal y
        y = maths(y, x).block_until_ready()

    return Version(run, lambda: {"y": y})


def with_torch(n: int) -> Version:
    import torch

    @torch.compile(fullgraph=True, dynamic=False)
    def maths(y: Any, x: Any) -> None:
        y.copy_(torch.exp(-x) * torch.sin(x) + torch.log(x))

    x, y = map(torch.tensor, inputs(n))
    return Version(lambda: maths(y, x), lambda: {"y": y})
