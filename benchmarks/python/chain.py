"""chain: a = x + y; b = a x; c = b - y / 2; d = c a; and the sum of d d. a to d are temporaries."""

from collections.abc import Callable
from typing import Any

import numpy as np
from workload import Array, Version, noise


def inputs(n: int) -> tuple[Array, Array]:
    return noise(1, n), noise(2, n)


def version(chain: Callable[[Any, Any], Any], x: Any, y: Any) -> Version:
    def run() -> float:
        return float(chain(x, y))

    return Version(run, lambda: {"sum": run()})


def with_sennit(n: int) -> Version:
    import sennit

    @sennit.kernel
    def add(i: int, a: Array, x: Array, y: Array) -> None:
        a[i] = x[i] + y[i]

    @sennit.kernel
    def multiply(i: int, b: Array, a: Array, x: Array) -> None:
        b[i] = a[i] * x[i]

    @sennit.kernel
    def subtract_half(i: int, c: Array, b: Array, y: Array) -> None:
        c[i] = b[i] - y[i] / 2

    @sennit.kernel
    def square(i: int, total: float, d: Array) -> None:
        total += d[i] * d[i]

    @sennit.graph
    def chain(x: Array, y: Array) -> sennit.Scalar:
        n = len(x)
        a, b, c, d = (sennit.View(n) for _ in range(4))
        sennit.parallel_for(n, add, a, x, y)
        sennit.parallel_for(n, multiply, b, a, x)
        sennit.parallel_for(n, subtract_half, c, b, y)
        sennit.parallel_for(n, multiply, d, c, a)
        return sennit.parallel_reduce(n, square, d)

    return version(chain, *inputs(n))


def with_numpy(n: int) -> Version:
    a, d, half = np.empty(n), np.empty(n), np.empty(n)

    def chain(x: Array, y: Array) -> float:
        np.add(x, y, out=a)
        np.multiply(a, x, out=d)
        np.multiply(y, 0.5, out=half)
        np.subtract(d, half, out=d)
        np.multiply(d, a, out=d)
        return d.dot(d)

    return version(chain, *inputs(n))


def with_numba(n: int, parallel: bool) -> Version:
    import numba

    @numba.njit(parallel=parallel, fastmath=True)
    def chain(x: Array, y: Array) -> float:
        total = 0.0
        for i in numba.prange(len(x)):
            a = x[i] + y[i]
            d = (a * x[i] - y[i] / 2) * a
            total += d * d
        return total

    return version(chain, *inputs(n))


def on_whole_arrays(x: Any, y: Any) -> Any:
    a = x + y
    d = (a * x - y / 2) * a
    return (d * d).sum()


def with_jax(n: int) -> Version:
    import jax

    return version(jax.jit(on_whole_arrays), *jax.device_put(inputs(n)))


def with_torch(n: int) -> Version:
    import torch

    chain = torch.compile(on_whole_arrays, fullgraph=True, dynamic=False)
    return version(chain, *map(torch.tensor, inputs(n)))
