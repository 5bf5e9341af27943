"""The rows of the comparison."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

ARRAY_PEERS = "numpy", "numba", "numba-serial", "jax", "torch"
NUMBA = "numba", "numba-serial"
# The shared matrices that are positive definite, but for plat362, on which CG does not converge.
MATRICES = "LFAT5", "gr_30_30", "1138_bus", "mhd1280b", "Trefethen_2000", "bcsstk13"


@dataclass(frozen=True)
class Row:
    name: str
    shape: str
    size: int | Path  # what the workload is given
    peers: tuple[str, ...] = ARRAY_PEERS  # the first one's answer is the reference
    tolerances: Mapping[str, float] = field(default_factory=dict)  # where not the default


def all_rows(matrices: Path) -> list[Row]:
    # Rounding takes two solves by different paths to the same residual.
    solve_tolerances = {"A x": 1e-7, "iterations": 0.02}
    return [
        *(Row("chain", f"2^{power}", 2**power) for power in (10, 16, 24)),
        Row("maths", "2^20", 2**20),
        *(Row("heat", f"{side}^2", side) for side in (256, 4096)),
        *(Row("cg-stencil", f"{side}^2", side) for side in (64, 512, 4096)),
        *(
            Row("cg-solve", name, matrices / f"{name}.mtx", ("scipy",), solve_tolerances)
            for name in MATRICES
        ),
        *(Row("diffusion", f"{k}x{n}^2", n, NUMBA) for k, n in ((20, 40), (60, 300))),
        *(Row("boltzmann", f"{side}^2", side, NUMBA) for side in (100, 1300)),
        Row("replay", "8", 8, peers=()),
    ]
