"""One step of each program, in the array functions that NumPy, CuPy, PyTorch and JAX share.

`xp` is that library. A step takes the program's arrays, and gives their next values.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

Arrays = tuple[Any, ...]


def laplacian(xp: Any, u: Any) -> Any:
    return xp.roll(u, 1, 0) + xp.roll(u, -1, 0) + xp.roll(u, 1, 1) + xp.roll(u, -1, 1) - 4 * u


def heat(xp: Any, u: Any) -> Arrays:
    return (u + 0.2 * laplacian(xp, u),)


def reaction(xp: Any, u: Any, v: Any) -> Arrays:
    rate = u * v * v
    return (
        u + 0.16 * laplacian(xp, u) - rate + 0.035 * (1 - u),
        v + 0.08 * laplacian(xp, v) + rate - 0.095 * v,
    )


def pendulums(xp: Any, angle: Any, speed: Any) -> Arrays:
    speed = 0.999 * speed - 0.01 * xp.sin(angle + 0.005 * speed)
    return angle + 0.01 * speed, speed


def power_iteration(xp: Any, u: Any) -> Arrays:
    product = 8 * u + laplacian(xp, u)
    return (product / xp.sqrt(xp.sum(product * product)),)


def softmax(xp: Any, scores: Any) -> Arrays:
    weights = xp.exp(3 * scores)
    return (weights / xp.sum(weights, axis=1, keepdims=True) + 0.9 * scores,)


class Program(NamedTuple):
    step: Callable[..., Arrays]
    arrays: int
    dtype: str = "float32"


PROGRAMS = {
    "heat": Program(heat, 1),
    "heat16": Program(heat, 1, "float16"),
    "reaction": Program(reaction, 2),
    "pendulums": Program(pendulums, 2, "float64"),
    "power": Program(power_iteration, 1),
    "softmax": Program(softmax, 1),
}
