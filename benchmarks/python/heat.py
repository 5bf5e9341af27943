"""heat: 16 five-point Jacobi steps between two grids, each with a fixed border of its own."""

from typing import Any

import numpy as np
from workload import Array, Version, noise

STEPS = 16


def inputs(side: int) -> tuple[Array, Array]:
    return noise(1, side, side), noise(2, side, side)


def with_sennit(side: int) -> Version:
    import sennit

    @sennit.kernel
    def jacobi(i: int, j: int, v: Array, u: Array) -> None:
        v[i, j] = 0.2 * (u[i, j] + u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])

    @sennit.graph
    def heat(u: Array, v: Array) -> None:
        interior = range(1, side - 1), range(1, side - 1)
        for _ in range(STEPS // 2):
            sennit.parallel_for(interior, jacobi, v, u)
            sennit.parallel_for(interior, jacobi, u, v)

    u, v = inputs(side)
    return Version(lambda: heat(u, v), lambda: {"u": u, "v": v})


def with_numpy(side: int) -> Version:
    def sweep(v: Array, u: Array) -> None:
        # Whole rows are contiguous, and so faster than the interior; the border is put back after.
        edges = v[:, [0, -1]]
        to, flat = v[1:-1].ravel(), u.ravel()
        np.add(flat[side:-side], flat[: -2 * side], out=to)
        to += flat[2 * side :]
        to += flat[side - 1 : -side - 1]
        to += flat[side + 1 : -side + 1]
        to *= 0.2
        v[:, [0, -1]] = edges

    u, v = inputs(side)

    def run() -> None:
        for _ in range(STEPS // 2):
            sweep(v, u)
            sweep(u, v)

    return Version(run, lambda: {"u": u, "v": v})


def with_numba(side: int, parallel: bool) -> Version:
    import numba

    @numba.njit(parallel=parallel, fastmath=True)
    def sweep(v: Array, u: Array) -> None:
        for i in numba.prange(1, side - 1):
            for j in range(1, side - 1):
                v[i, j] = 0.2 * (u[i, j] + u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])

    @numba.njit
    def heat(u: Array, v: Array) -> None:
        for _ in range(STEPS // 2):
            sweep(v, u)
            sweep(u, v)

    u, v = inputs(side)
    return Version(lambda: heat(u, v), lambda: {"u": u, "v": v})


def smoothed(u: Any) -> Any:
    return 0.2 * (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


def with_jax(side: int) -> Version:
    import jax
    import jax.numpy as jnp

    def two_steps(_: Any, grids: tuple[Any, Any]) -> tuple[Any, Any]:
        u, v = grids
        v = v.at[1:-1, 1:-1].set(smoothed(u))
        return u.at[1:-1, 1:-1].set(smoothed(v)), v

    @jax.jit(donate_argnames=("u", "v"))
    def heat(u: Any, v: Any) -> tuple[Any, Any]:
        return jax.lax.fori_loop(0, STEPS // 2, two_steps, (u, v))

    u, v = map(jnp.array, inputs(side))

    def run() -> None:
        nonlocal u, v
        u, v = heat(u, v)
        u.block_until_ready()

    return Version(run, lambda: {"u": u, "v": v})


def with_torch(side: int) -> Version:
    import torch

    # Compiled whole, each write to an interior becomes masked loads, which are faster as scalars.
    @torch.compile(fullgraph=True, dynamic=False, options={"cpp.simdlen": 1})
    def whole(u: Any, v: Any) -> None:
        for _ in range(STEPS // 2):
            v[1:-1, 1:-1] = smoothed(u)
            u[1:-1, 1:-1] = smoothed(v)

    # A sweep at a time needs no masks, and is faster where the cost of 16 calls does not show.
    @torch.compile(fullgraph=True, dynamic=False)
    def sweep(interior: Any, u: Any) -> None:
        interior.copy_(smoothed(u))

    def by_sweeps(u: Any, v: Any) -> None:
        for _ in range(STEPS // 2):
            sweep(v[1:-1, 1:-1], u)
            sweep(u[1:-1, 1:-1], v)

    heat = whole if side <= 256 else by_sweeps
    u, v = map(torch.tensor, inputs(side))
    return Version(lambda: heat(u, v), lambda: {"u": u, "v": v})
