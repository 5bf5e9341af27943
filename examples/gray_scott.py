"""The Gray-Scott model of two reacting chemicals, in plain NumPy. docs/tutorial.md explains it.

python gray_scott.py [PICTURE.png]
mpirun -n 4 python gray_scott.py [PICTURE.png]
"""

import struct
import sys
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import sennit
from sennit.comm import Communicator, Grid, all_reduce, exchange_halo

Field = NDArray[np.float64]
SIZE = 256
FEED, KILL = 0.04, 0.06
inside = np.s_[1:-1, 1:-1]


def laplacian(a: Field) -> Field:
    return a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] - 4 * a[inside]


def step(u: Field, v: Field) -> None:
    reaction = u[inside] * v[inside] * v[inside]
    du = 0.16 * laplacian(u) - reaction + FEED * (1 - u[inside])
    dv = 0.08 * laplacian(v) + reaction - (FEED + KILL) * v[inside]
    u[inside] += du
    v[inside] += dv


def start() -> tuple[Field, Field]:
    u, v = np.ones((SIZE + 2, SIZE + 2)), np.zeros((SIZE + 2, SIZE + 2))
    for row, col in (80, 90), (120, 165), (170, 100):
        v[row : row + 10, col : col + 10] = 0.5
    return u, v


@sennit.graph
def simulate_block(grid: Grid, u: Field, v: Field, steps: int) -> None:
    for _ in range(steps):
        exchange_halo(grid, u, v, corners=False)
        step(u, v)


def save_picture(path: str, field: Field) -> None:
    """Writes a PNG of 32 shades, from dark blue to yellow, without needing an image library."""
    levels = (31 * field / field.max()).round().astype(np.uint8)
    palette = np.linspace((16, 24, 64), (255, 220, 90), 32).astype(np.uint8)
    rows, cols = levels.shape
    chunks = [
        b"IHDR" + struct.pack(">2I5B", cols, rows, 8, 3, 0, 0, 0),  # 8-bit indices into a palette
        b"PLTE" + palette.tobytes(),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in levels), 9),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def main() -> None:
    world = Communicator.world()
    grid = Grid(world, (SIZE, SIZE))
    (top, left), (bottom, right) = grid.lo, grid.hi
    u, v = (field[top : bottom + 2, left : right + 2].copy() for field in start())
    simulate_block(grid, u, v, 3000)

    whole = np.zeros((SIZE, SIZE))
    whole[top:bottom, left:right] = v[inside]
    all_reduce(world, whole)
    if world.rank == 0:
        print(f"mean of v: {whole.mean():.12f}")
        if len(sys.argv) > 1:
            save_picture(sys.argv[1], whole)


if __name__ == "__main__":
    main()
