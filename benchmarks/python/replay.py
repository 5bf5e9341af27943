"""replay: a call of a `@sennit.graph` function, on arrays so short that it is all overhead."""

from workload import Array, Version, noise

import sennit


@sennit.kernel
def axpy(i: int, y: Array, a: float, x: Array) -> None:
    y[i] += a * x[i]


@sennit.kernel
def positive_part(i: int, total: float, y: Array) -> None:
    if y[i] > 0:
        total += y[i]


@sennit.graph
def step(y: Array, x: Array) -> sennit.Scalar:
    sennit.parallel_for(len(x), axpy, y, 2.0, x)
    return sennit.parallel_reduce(len(x), positive_part, y)


def with_sennit(n: int) -> Version:
    x, y = noise(1, n) - 1, noise(2, n)
    return Version(lambda: float(step(y, x)), lambda: {"y": y})
