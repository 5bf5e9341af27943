"""Times calls from Python on arrays so short that it is all overhead. It needs only NumPy."""

import collections
import itertools
import statistics
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
from workload import Array

import sennit

LENGTH, ARRAY_SETS, ROUNDS, CALLS = 100, 1000, 15, 5000
LOG = collections.deque[float](maxlen=1)


@sennit.kernel
def slope(i: int, out: Array, t: float, y: Array) -> None:
    out[i] = t - y[i] * y[i]


def with_a_loop(out: Array, t: float, y: Array) -> None:
    sennit.parallel_for(len(y), slope, out, t, y)


def with_a_log(out: Array, t: float, y: Array) -> None:
    LOG.append(t)
    with_a_loop(out, t, y)


def with_numpy(out: Array, t: float, y: Array) -> None:
    out[:] = t - y * y


def calls_of(
    function: Callable[[Array, float, Array], None], sets: int, make: Callable[[int], Any] = np.ones
) -> Callable[[], None]:
    """Each call has the next of so many sets of arguments."""
    given = itertools.cycle([(make(LENGTH), k / 8, make(LENGTH)) for k in range(sets)])
    return lambda: function(*next(given))


def main() -> None:
    versions = {
        "NumPy, with a new float and new arrays": calls_of(with_numpy, ARRAY_SETS),
        "a graph, with a new float and new arrays": calls_of(sennit.graph(with_a_loop), ARRAY_SETS),
        "a graph, with the same arguments": calls_of(sennit.graph(with_a_loop), 1),
        "a lone loop, with a new float and new arrays": calls_of(with_a_loop, ARRAY_SETS),
        "a lone loop on the same Views": calls_of(with_a_loop, 1, sennit.View),
        "a lone loop, with a new float and other Views": calls_of(with_a_loop, 64, sennit.View),
        "a loop in a function that runs in Python": calls_of(sennit.graph(with_a_log), ARRAY_SETS),
    }
    times: dict[str, list[float]] = {name: [] for name in versions}
    for _ in range(ROUNDS):
        for name, call in versions.items():
            seconds = timeit.timeit(call, number=CALLS) + timeit.timeit(sennit.fence, number=1)
            times[name].append(seconds / CALLS)
    for name, each in times.items():
        print(f"{statistics.median(each) * 1e6:8.2f} us  {name}")


if __name__ == "__main__":
    main()
