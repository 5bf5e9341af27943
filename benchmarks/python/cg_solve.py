"""cg-solve: A x = A 1 by Jacobi-preconditioned conjugate gradients, from x = 0, to convergence."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse.linalg
from workload import Array, Version

TOLERANCE = 1e-8


def inputs(path: Path) -> tuple[Any, Array, Array]:
    """The matrix, its inverse diagonal, and the right side."""
    matrix = scipy.sparse.csr_array(scipy.io.mmread(path)) * 1.0
    return matrix, 1 / matrix.diagonal().real, matrix @ np.ones(matrix.shape[0])


def with_sennit(path: Path) -> Version:
    import sennit

    @sennit.kernel
    def product(i: int, q: Array, start: Array, column: Array, value: Array, p: Array) -> None:
        total = 0.0
        for k in range(start[i], start[i + 1]):
            total += value[k] * p[column[k]]
        q[i] = total

    @sennit.kernel
    def dot(i: int, total: float, a: Array, b: Array) -> None:
        total += (a[i].conjugate() * b[i]).real

    @sennit.kernel
    def axpy(i: int, y: Array, a: float, x: Array) -> None:
        y[i] += a * x[i]

    @sennit.kernel
    def scale(i: int, z: Array, factor: Array, r: Array) -> None:
        z[i] = factor[i] * r[i]

    @sennit.kernel
    def turn(i: int, p: Array, beta: float, z: Array) -> None:
        p[i] = z[i] + beta * p[i]

    @sennit.graph
    def solve(
        x: Array, start: Array, column: Array, value: Array, inverse_diagonal: Array, b: Array
    ) -> sennit.Scalar:
        n = len(b)
        r, z, p, q = (sennit.View(n, dtype=b.dtype) for _ in range(4))
        sennit.fill(x, 0)
        sennit.deep_copy(r, b)
        sennit.parallel_for(n, scale, p, inverse_diagonal, r)
        rz = sennit.Variable(sennit.parallel_reduce(n, dot, r, p))
        goal = TOLERANCE**2 * sennit.parallel_reduce(n, dot, b, b)
        running = sennit.Variable(goal > 0)
        with sennit.repeat_while(running, limit=10 * n) as loop:
            sennit.parallel_for(n, product, q, start, column, value, p)
            alpha = rz / sennit.parallel_reduce(n, dot, p, q)
            sennit.parallel_for(n, axpy, x, alpha, p)
            sennit.parallel_for(n, axpy, r, -alpha, q)
            sennit.parallel_for(n, scale, z, inverse_diagonal, r)
            next_rz = sennit.parallel_reduce(n, dot, r, z)
            running.set(sennit.parallel_reduce(n, dot, r, r) >= goal)
            sennit.parallel_for(n, turn, p, next_rz / rz, z)
            rz.set(next_rz)
        return loop.passes

    matrix, inverse_diagonal, b = inputs(path)
    x = np.empty_like(b)

    def run() -> int:
        return int(solve(x, matrix.indptr, matrix.indices, matrix.data, inverse_diagonal, b))

    return Version(run, lambda: {"iterations": run(), "A x": matrix @ x})


def with_scipy(path: Path) -> Version:
    matrix, inverse_diagonal, b = inputs(path)
    # These skip the checks that SciPy's own wrappers of a sparse matrix make on each product.
    product, precondition = (
        scipy.sparse.linalg.LinearOperator(matrix.shape, function, dtype=b.dtype)
        for function in (matrix.__matmul__, inverse_diagonal.__mul__)
    )

    def run(callback: Any = None) -> Array:
        return scipy.sparse.linalg.cg(
            product, b, rtol=TOLERANCE, M=precondition, callback=callback
        )[0]

    def outputs() -> dict[str, Any]:
        iterates: list[Array] = []
        x = run(iterates.append)
        return {"iterations": len(iterates), "A x": matrix @ x}

    return Version(run, outputs)
