"""Heat on a grid that is periodic from side to side. Any number of ranks gives the same bits.

mpirun -n 4 python heat_on_ranks.py
"""

import numpy as np

import sennit
from sennit.comm import Communicator, Grid, all_reduce, exchange_halo


@sennit.kernel
def hot_stripes(i, j, u, row, column):
    u[i, j] = (i + row + 2 * (j + column)) % 97 < 30


@sennit.kernel
def diffuse(i, j, most, after, u):
    after[i, j] = 0.2 * (u[i, j] + u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])
    most = max(most, abs(after[i, j] - u[i, j]))


@sennit.kernel
def digest(i, j, total, u, row, column):
    total += np.uint64(u[i, j] * 2.0**62) * np.uint64((i + row) * 1009 + j + column)


@sennit.graph
def settle(world, grid, u):
    after, running = grid.view("after"), sennit.Variable(True)
    with sennit.repeat_while(running) as loop:
        exchange_halo(grid, u, corners=False)
        change = sennit.parallel_reduce(grid.block, diffuse, after, u, reducer=sennit.Max)
        running.set(all_reduce(world, change, sennit.Max) > 5e-3)
        sennit.rotate(u, after)
    return loop.passes


def main():
    world = Communicator.world()
    grid = Grid(world, (900, 700), periodic=(False, True))
    u = np.zeros(grid.view_shape)
    sennit.parallel_for(grid.block, hot_stripes, u, *grid.offset)
    steps = settle(world, grid, u)
    # A floating-point sum would depend on how the grid is cut.
    total = all_reduce(world, sennit.parallel_reduce(grid.block, digest, u, *grid.offset))
    if world.rank == 0:
        print(f"{steps} steps, digest {total:016x}")


if __name__ == "__main__":
    main()
