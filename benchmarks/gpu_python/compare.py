"""Times array programs under Sennit, CuPy, torch.compile and JAX, in turns in one process.

With SENNIT_BACKEND=cuda they run on the GPU, and otherwise on the CPU. A turn is two runs, of which
the second is timed, and a time is the median turn. The exit status is 1 if Sennit fails, or its
answer differs from another's.
"""

import argparse
import json
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from contenders import CONTENDERS, Contender
from programs import PROGRAMS

import sennit

SIDES = {"tiny": [24], "small": [256], "large": [4096], "both": [4096, 256]}
STEPS, RUNS = 20, 7
BEST_OF = ("torch.compile", "jax")


def prepared(name: str, side: int, on_gpu: bool) -> dict[str, Contender]:
    """Each has run once. One that cannot run is left out, with the reason."""
    step, count, dtype = PROGRAMS[name]
    first = tuple(np.random.default_rng(0).random((count, side, side)).astype(dtype) / 2)
    contenders = {}
    for library, make in CONTENDERS.items():
        try:
            contender = make(step, first, STEPS, on_gpu)
            contender.run()
            contenders[library] = contender
        except Exception as error:
            if library == "sennit":
                raise
            print(f"{name}: no {library}: {str(error).partition(chr(10))[0]}", file=sys.stderr)
    return contenders


def measured(name: str, side: int, on_gpu: bool) -> dict[str, Any]:
    contenders = prepared(name, side, on_gpu)
    results = {library: each.result().astype(float) for library, each in contenders.items()}
    # The others keep more than 16 bits between operations.
    margin = (1e-2 if PROGRAMS[name].dtype == "float16" else 1e-4) * abs(results["sennit"]).max()
    times: dict[str, list[float]] = {library: [] for library in contenders}
    for _ in range(RUNS):
        for library, contender in contenders.items():
            contender.run()  # the last library has left the caches cold
            start = time.perf_counter()
            contender.run()
            times[library].append(time.perf_counter() - start)
    return {
        "name": name,
        "side": side,
        "seconds": {library: statistics.median(each) for library, each in times.items()},
        "same_result": all(abs(of - results["sennit"]).max() <= margin for of in results.values()),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(PROGRAMS)}")
    parser.add_argument("--size", choices=SIDES, default="both")
    parser.add_argument("--json", type=Path, metavar="FILE", help="written after each row")
    options = parser.parse_args()
    if set(options.names) - PROGRAMS.keys():
        parser.error(f"the names are {', '.join(PROGRAMS)}")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes most of the GPU
    gpu = sennit.system_info().gpu
    print(f"{gpu or 'On the CPU'}: milliseconds for {STEPS} steps")
    print(f"{'':16}{''.join(f'{library:>15}' for library in CONTENDERS)}")
    rows, gains = [], []
    for side in SIDES[options.size]:
        for name in options.names or PROGRAMS:
            rows.append(row := measured(name, side, bool(gpu)))
            seconds = row["seconds"]
            if best := min((seconds[each] for each in BEST_OF if each in seconds), default=None):
                gains.append(best / seconds["sennit"])
            figures = "".join(f"{seconds.get(each, np.nan) * 1e3:15.3f}" for each in CONTENDERS)
            print(
                f"{name:10}{side:6}{figures}{'' if row['same_result'] else '  WRONG'}", flush=True
            )
            if options.json:
                options.json.write_text(json.dumps({"gpu": gpu, "rows": rows}))
    if gains:
        print(
            f"Over the better of {' and '.join(BEST_OF)}: {statistics.geometric_mean(gains):.2f}x"
        )
    return 0 if all(row["same_result"] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
