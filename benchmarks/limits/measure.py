"""Compile time, pass time and memory, and what ten times the size costs: measure.py BUILD."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

ROUNDS = 5

JAX_FIRST_RESULT = """
import time, jax, numpy as np
jax.config.update("jax_enable_x64", True)
def chain(x, y):
    a = x + y
    d = (a * x - y / 2) * a
    return (d * d).sum()
x = 1 / np.arange(1.0, 1025.0)
start = time.perf_counter()
float(jax.jit(chain)(x, x))
print(time.perf_counter() - start)
"""


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def cost_of(*command: object, cache: Path, times_itself: bool = True) -> Cost:
    start = time.perf_counter()
    environment = os.environ | {"SENNIT_CACHE_DIR": str(cache)}
    job = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, env=environment)
    with job:
        assert job.stdout
        printed = job.stdout.read()
        _, status, usage = os.wait4(job.pid, 0)
        job.returncode = os.waitstatus_to_exitcode(status)
    if job.returncode:
        sys.exit(f"{command} ended with status {job.returncode}")
    seconds = float(printed) if times_itself else time.perf_counter() - start
    return Cost(seconds, usage.ru_maxrss / 1024)


def medians(*measurements: Callable[[], Cost]) -> list[Cost]:
    """They take turns."""
    rounds = [[measure() for measure in measurements] for _ in range(ROUNDS)]
    columns = zip(*rounds, strict=True)
    return [Cost(*map(statistics.median, zip(*column, strict=True))) for column in columns]


def write_matrix(path: Path, rows: int) -> Path:
    with path.open("w") as file:
        file.write(
            f"%%MatrixMarket matrix coordinate real symmetric\n{rows} {rows} {2 * rows - 1}\n"
        )
        file.writelines(f"{i} {i} 1000.5\n" for i in range(1, rows + 1))
        file.writelines(f"{i + 1} {i} -1.25\n" for i in range(1, rows))
    return path


class Limits:
    def __init__(self, build: Path, scratch: Path) -> None:
        self.build, self.scratch, self.cache = build, scratch, scratch / "cache"

    def probe(self, name: str, size: int, cache: Path | None = None) -> Cost:
        return cost_of(self.build / "bin/limits_probe", name, size, cache=cache or self.cache)

    def probe_cold(self, name: str, size: int) -> Cost:
        return self.probe(name, size, Path(tempfile.mkdtemp(dir=self.scratch)))

    def command(self, *arguments: object) -> Cost:
        return cost_of(self.build / "bin/sennit", *arguments, cache=self.cache, times_itself=False)

    def first_results(self) -> None:
        measurements = {
            "cold cache": lambda: self.probe_cold("first-result", 1024),
            "warm cache": lambda: self.probe("first-result", 1024),
        }
        if (python := self.build.parent / "peers/bin/python").exists():
            measurements["JAX"] = lambda: cost_of(python, "-c", JAX_FIRST_RESULT, cache=self.cache)
        for name, cost in zip(measurements, medians(*measurements.values()), strict=True):
            print(f"first result of chain, {name}: {1e3 * cost.seconds:.1f} ms")

    def tenfold(self, name: str, measure: Callable[[int], Cost], size: int) -> None:
        small, large = medians(lambda: measure(size), lambda: measure(10 * size))
        print(
            f"{name}, {size} and ten times that: {1e3 * small.seconds:.1f} ms, "
            f"{large.seconds / small.seconds:.1f}x; {small.mebibytes:.0f} MiB, "
            f"{large.mebibytes / small.mebibytes:.1f}x"
        )

    def verify_plan(self, instances: int) -> Cost:
        path = self.scratch / f"{instances}.json"
        if not path.exists():
            options = ("--ranks", 16, "--instances", instances, "--output", path)
            self.command("plan", "build", "allreduce_ring", *options)
        return self.command("plan", "verify", path)

    def solve_file(self, rows: int) -> Cost:
        path = self.scratch / f"{rows}.mtx"
        return self.command("solve", path if path.exists() else write_matrix(path, rows))


def main(build: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        limits = Limits(build, Path(scratch))
        limits.first_results()
        limits.tenfold("a replay of chain, elements", lambda n: limits.probe("replay", n), 2**24)
        limits.tenfold("capture and passes, loops", lambda n: limits.probe("loops", n), 1000)
        limits.tenfold("compiling a sum, terms", lambda n: limits.probe_cold("terms", n), 200)
        limits.tenfold("recording a repeat, passes", lambda n: limits.probe("passes", n), 10**6)
        limits.tenfold("the same with t += dt", lambda n: limits.probe("timed-passes", n), 10**6)
        limits.tenfold("verifying a ring of 16 ranks, instances", limits.verify_plan, 3)
        limits.tenfold("reading and solving a matrix, rows", limits.solve_file, 300_000)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
