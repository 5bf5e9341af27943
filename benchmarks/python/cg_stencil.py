"""cg-stencil: one iteration of conjugate gradients, on a five-point stencil with a zero border."""

from collections.abc import Callable
from typing import Any

import numpy as np
from workload import Array, Version, noise

RUNS_PER_RESET = 100  # few enough that the residual is still far from underflow


def right_side(side: int) -> Array:
    return np.pad(noise(1, side - 2, side - 2), 1)


def restart(b: Array, x: Array, r: Array, p: Array) -> float:
    """Returns r.r."""
    x[:], r[:], p[:] = 0, b, b
    return float(np.einsum("ij,ij", b, b))  # BLAS would leave its threads spinning


def in_place(side: int, iterate: Callable[..., float]) -> Version:
    """For `iterate(x, r, p, q, rr)`, which returns the next r.r."""
    b, rr = right_side(side), 0.0
    x, r, p, q = (np.zeros_like(b) for _ in range(4))

    def reset() -> None:
        nonlocal rr
        rr = restart(b, x, r, p)

    def run() -> None:
        nonlocal rr
        rr = iterate(x, r, p, q, rr)

    return Version(run, lambda: {"x": x, "r": r, "p": p, "rr": rr}, reset, RUNS_PER_RESET)


def with_sennit(side: int) -> Version:
    import sennit

    @sennit.kernel
    def product(i: int, j: int, q: Array, p: Array) -> None:
        q[i, j] = 4 * p[i, j] - p[i - 1, j] - p[i + 1, j] - p[i, j - 1] - p[i, j + 1]

    @sennit.kernel
    def dot(i: int, j: int, total: float, a: Array, b: Array) -> None:
        total += a[i, j] * b[i, j]

    @sennit.kernel
    def axpy(i: int, j: int, y: Array, a: float, x: Array) -> None:
        y[i, j] += a * x[i, j]

    @sennit.kernel
    def turn(i: int, j: int, p: Array, beta: float, r: Array) -> None:
        p[i, j] = r[i, j] + beta * p[i, j]

    @sennit.graph
    def iterate(x: Array, r: Array, p: Array, q: Array, rr: sennit.Variable) -> None:
        interior = range(1, side - 1), range(1, side - 1)
        sennit.parallel_for(interior, product, q, p)
        alpha = rr / sennit.parallel_reduce(interior, dot, p, q)
        sennit.parallel_for(interior, axpy, x, alpha, p)
        sennit.parallel_for(interior, axpy, r, -alpha, q)
        next_rr = sennit.parallel_reduce(interior, dot, r, r)
        sennit.parallel_for(interior, turn, p, next_rr / rr, r)
        rr.set(next_rr)

    b, rr = right_side(side), sennit.Variable(0.0)
    x, r, p, q = (np.zeros_like(b) for _ in range(4))
    return Version(
        lambda: iterate(x, r, p, q, rr),
        lambda: {"x": x, "r": r, "p": p, "rr": float(rr)},
        lambda: rr.set(restart(b, x, r, p)),
        RUNS_PER_RESET,
    )


def with_numpy(side: int) -> Version:
    def iterate(x: Array, r: Array, p: Array, q: Array, rr: float) -> float:
        # Whole rows are contiguous, and so faster than the interior; the border is put back after.
        to, flat = q[1:-1].ravel(), p.ravel()
        np.multiply(flat[side:-side], 4, out=to)
        to -= flat[: -2 * side]
        to -= flat[2 * side :]
        to -= flat[side - 1 : -side - 1]
        to -= flat[side + 1 : -side + 1]
        q[:, 0] = q[:, -1] = 0
        alpha = rr / np.vdot(p, q)
        r -= np.multiply(q, alpha, out=q)
        x += np.multiply(p, alpha, out=q)
        next_rr = np.vdot(r, r)
        p *= next_rr / rr
        p += r
        return next_rr

    return in_place(side, iterate)


def with_numba(side: int, parallel: bool) -> Version:
    import numba

    @numba.njit(parallel=parallel, fastmath=True)
    def iterate(x: Array, r: Array, p: Array, q: Array, rr: float) -> float:
        pq = 0.0
        for i in numba.prange(1, side - 1):
            for j in range(1, side - 1):
                product = 4 * p[i, j] - p[i - 1, j] - p[i + 1, j] - p[i, j - 1] - p[i, j + 1]
                q[i, j] = product
                pq += p[i, j] * product
        alpha, next_rr = rr / pq, 0.0
        # The border holds zeros, so the updates can sweep whole rows.
        for i in numba.prange(1, side - 1):
            for j in range(side):
                residual = r[i, j] - alpha * q[i, j]
                r[i, j] = residual
                next_rr += residual * residual
        beta = next_rr / rr
        for i in numba.prange(1, side - 1):
            for j in range(side):
                direction = p[i, j]
                x[i, j] += alpha * direction
                p[i, j] = r[i, j] + beta * direction
        return next_rr

    return in_place(side, iterate)


def laplacian(p: Any) -> Any:
    return 4 * p[1:-1, 1:-1] - p[:-2, 1:-1] - p[2:, 1:-1] - p[1:-1, :-2] - p[1:-1, 2:]


def with_jax(side: int) -> Version:
    import jax
    import jax.numpy as jnp

    @jax.jit(donate_argnames=("x", "r", "p", "rr"))
    def iterate(x: Any, r: Any, p: Any, rr: Any) -> tuple[Any, ...]:
        q = jnp.pad(laplacian(p), 1)
        alpha = rr / jnp.vdot(p, q)
        x, r = x + alpha * p, r - alpha * q
        next_rr = jnp.vdot(r, r)
        return x, r, r + next_rr / rr * p, next_rr

    b, state = jnp.array(right_side(side)), ()

    def reset() -> None:
        nonlocal state
        state = jax.block_until_ready((jnp.zeros_like(b), b.copy(), b.copy(), jnp.vdot(b, b)))

    def run() -> None:
        nonlocal state
        state = iterate(*state)
        state[0].block_until_ready()

    names = "x", "r", "p", "rr"
    return Version(run, lambda: dict(zip(names, state, strict=True)), reset, RUNS_PER_RESET)


def with_torch(side: int) -> Version:
    import torch

    @torch.compile(fullgraph=True, dynamic=False)
    def iterate(x: Any, r: Any, p: Any, rr: Any) -> Any:
        q = torch.nn.functional.pad(laplacian(p), (1, 1, 1, 1))
        alpha = rr / (p * q).sum()
        x += alpha * p
        r -= alpha * q
        next_rr = (r * r).sum()
        p.copy_(r + next_rr / rr * p)
        return next_rr

    b, rr = right_side(side), None
    x, r, p = (torch.tensor(b) for _ in range(3))

    def reset() -> None:
        nonlocal rr
        rr = torch.tensor(restart(b, x.numpy(), r.numpy(), p.numpy()), dtype=x.dtype)

    def run() -> None:
        nonlocal rr
        rr = iterate(x, r, p, rr)

    return Version(run, lambda: {"x": x, "r": r, "p": p, "rr": rr}, reset, RUNS_PER_RESET)
