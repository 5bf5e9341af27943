"""Collective algorithms as plans: write them, read other people's, and prove them right.

    p = Program("allpairs", "allreduce", n, chunks=n, in_place=True)
    for r, q in itertools.permutations(range(n), 2):
        p.on(r).add(p.input(r)[r], p.input(q)[r])
    for r, q in itertools.permutations(range(n), 2):
        p.on(r).put(p.input(q)[r], p.input(r)[r])
    plan = p.compile()

`Plan.load` reads MSCCL++ JSON and MSCCL XML, and `build` compiles a built-in algorithm.
"""

from ._collective import (
    Algorithm,
    Chunks,
    Finding,
    Link,
    Plan,
    Program,
    Report,
    Semaphore,
    Worker,
    algorithms,
    build,
)

__all__ = [
    "Algorithm",
    "Chunks",
    "Finding",
    "Link",
    "Plan",
    "Program",
    "Report",
    "Semaphore",
    "Worker",
    "algorithms",
    "build",
]
