"""Times each program of programs.py as it is, and under @sennit.graph, in turns in one process.

A time is the median of the calls after the first. The exit status is 1 if the answers differ.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import programs

import sennit

CASES = {
    name.removesuffix("_case"): case
    for name, case in vars(programs).items()
    if name.endswith("_case")
}


def timed(function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[float, Any]:
    time.sleep(0.05)  # so that the other version's threads have stopped spinning
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def agree(a: Any, b: Any) -> bool:
    return all(map(agree, a, b)) if isinstance(a, tuple) else np.allclose(a, b, rtol=1e-6)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--calls", type=int, default=8, help="of each version (default: 8)")
    parser.add_argument("--explain", action="store_true", help="show what each became")
    options = parser.parse_args()
    if options.calls < 2 or set(options.names) - CASES.keys():
        parser.error(f"there are at least 2 calls, and the names are {', '.join(CASES)}")
    gains, all_agree = [], True
    print(f"{'':14}{'NumPy, ms':>10}{'speed-up':>10}{'first call, s':>15}")
    for name in options.names or CASES:
        (plain, theirs), (_, ours) = (CASES[name](np.random.default_rng(0)) for _ in range(2))
        compiled = sennit.graph(plain)
        turns = [(timed(plain, theirs), timed(compiled, ours)) for _ in range(options.calls)]
        base, own = (statistics.median(turn[k][0] for turn in turns[1:]) for k in range(2))
        is_right = agree(turns[0][0][1], turns[0][1][1])
        all_agree &= is_right
        gains.append(base / own)
        figures = f"{base * 1e3:10.1f}{gains[-1]:10.2f}{turns[0][1][0]:15.2f}"
        print(f"{name:14}{figures}{'' if is_right else '  WRONG'}", flush=True)
        if options.explain:
            print(compiled.explain())
    print(f"{'geometric mean':24}{statistics.geometric_mean(gains):10.2f}")
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
