"""Times calls from Python on arrays so short that it is all overhead. It needs only NumPy."""

import itertools
import statistics
import timeit
from collections.abc import Callable

import numpy as np
from workload import Array

import sennit

LENGTH, ARRAY_SETS, ROUNDS, CALLS = 100, 1000, 15, 5000


@sennit.kernel
def slope(i: int, out: Array, t: float, y: Array) -> None:
    out[i] = t - y[i] * y[i]


def with_a_loop(out: Array, t: float, y: Array) -> None:
    sennit.parallel_for(len(y), slope, out, t, y)


def with_numpy(out: Array, t: float, y: Array) -> None:
    out[:] = t - y * y


def calls_of(function: Callable[[Array, float, Array], None], sets: int) -> Callable[[], None]:
    """Each call has the next of so many sets of arguments."""
    given = itertools.cycle([(np.zeros(LENGTH), k / 8, np.ones(LENGTH)) for k in range(sets)])
    return lambda: function(*next(given))


def main() -> None:
    view = sennit.View(LENGTH)
    versions = {
        "NumPy, with a new float and new arrays": calls_of(with_numpy, ARRAY_SETS),
        "a graph, with a new float and new arrays": calls_of(sennit.graph(with_a_loop), ARRAY_SETS),
        "a graph, with the same arguments": calls_of(sennit.graph(with_a_loop), 1),
        "a lone loop, with a new float and new arrays": calls_of(with_a_loop, ARRAY_SETS),
        "a lone loop on Views": lambda: sennit.parallel_for(LENGTH, slope, view, 0.0, view),
    }
    times: dict[str, list[float]] = {name: [] for name in versions}
    for _ in range(ROUNDS):
        for name, call in versions.items():
            count = CALLS // 50 if "Views" in name else CALLS
            times[name].append(timeit.timeit(call, number=count) / count)
    for name, seconds in times.items():
        print(f"{statistics.median(seconds) * 1e6:8.2f} us  {name}")


if __name__ == "__main__":
    main()
