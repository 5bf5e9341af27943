"""boltzmann: a step of lattice Boltzmann with nine velocities, on a periodic square."""

import numpy as np
from workload import Array, Version, noise

CX, CY = (0, 1, 0, -1, 0, 1, -1, -1, 1), (0, 0, 1, 0, -1, 1, 1, -1, -1)
WEIGHTS = (4 / 9,) + (1 / 9,) * 4 + (1 / 36,) * 4
OMEGA = 1.6


def inputs(side: int) -> Array:
    return np.array(WEIGHTS)[:, None, None] * (1 + 0.01 * noise(1, 9, side, side))


def with_sennit(side: int) -> Version:
    import sennit

    @sennit.kernel
    def moments(j: int, i: int, rho: Array, ux: Array, uy: Array, f: Array) -> None:
        east, west = f[1, j, i] + f[5, j, i] + f[8, j, i], f[3, j, i] + f[6, j, i] + f[7, j, i]
        north, south = f[2, j, i] + f[5, j, i] + f[6, j, i], f[4, j, i] + f[7, j, i] + f[8, j, i]
        rho[j, i] = east + west + f[0, j, i] + f[2, j, i] + f[4, j, i]
        inverse = 1 / rho[j, i]
        ux[j, i], uy[j, i] = (east - west) * inverse, (north - south) * inverse

    @sennit.kernel
    def equilibrium(j: int, i: int, settled: Array, rho: Array, ux: Array, uy: Array) -> None:
        rest = 1 - 1.5 * (ux[j, i] * ux[j, i] + uy[j, i] * uy[j, i])
        for q, (cx, cy, weight) in enumerate(zip(CX, CY, WEIGHTS, strict=True)):
            along = cx * ux[j, i] + cy * uy[j, i]
            settled[q, j, i] = weight * rho[j, i] * (rest + along * (3 + 4.5 * along))

    @sennit.kernel
    def collide(q: int, j: int, i: int, after: Array, f: Array, settled: Array) -> None:
        after[q, j, i] = f[q, j, i] + OMEGA * (settled[q, j, i] - f[q, j, i])

    @sennit.kernel
    def stream(j: int, i: int, f: Array, after: Array) -> None:
        for q, (cx, cy) in enumerate(zip(CX, CY, strict=True)):
            f[q, j, i] = after[q, (j - cy) % side, (i - cx) % side]

    @sennit.graph
    def step(f: Array) -> None:
        sites = range(side), range(side)
        rho, ux, uy = (sennit.View((side, side)) for _ in range(3))
        settled, after = (sennit.View(f.shape) for _ in range(2))
        sennit.parallel_for(sites, moments, rho, ux, uy, f)
        sennit.parallel_for(sites, equilibrium, settled, rho, ux, uy)
        sennit.parallel_for((range(9), *sites), collide, after, f, settled)
        sennit.parallel_for(sites, stream, f, after)

    f = inputs(side)
    return Version(lambda: step(f), lambda: {"f": f})


def with_numba(side: int, parallel: bool) -> Version:
    import numba

    @numba.njit(parallel=parallel, fastmath=True, error_model="numpy")
    def step(f: Array, after: Array) -> None:
        for j in numba.prange(side):
            rho, ux, uy = np.empty(side), np.empty(side), np.empty(side)
            for i in range(side):
                east = f[1, j, i] + f[5, j, i] + f[8, j, i]
                west = f[3, j, i] + f[6, j, i] + f[7, j, i]
                north = f[2, j, i] + f[5, j, i] + f[6, j, i]
                south = f[4, j, i] + f[7, j, i] + f[8, j, i]
                rho[i] = east + west + f[0, j, i] + f[2, j, i] + f[4, j, i]
                ux[i], uy[i] = (east - west) / rho[i], (north - south) / rho[i]
            for q in range(9):
                cx, cy, weight = CX[q], CY[q], WEIGHTS[q]
                source, target = f[q, j], after[q, (j + cy) % side]
                for i in range(side):
                    along = cx * ux[i] + cy * uy[i]
                    rest = 1 - 1.5 * (ux[i] * ux[i] + uy[i] * uy[i])
                    settled = weight * rho[i] * (rest + along * (3 + 4.5 * along))
                    target[i + 1] = source[i] + OMEGA * (settled - source[i])
                target[0], target[side + 1] = target[side], target[1]
        for j in numba.prange(side):
            for q in range(9):
                source, target = after[q, j, 1 - CX[q] :], f[q, j]
                for i in range(side):
                    target[i] = source[i]

    f, after = inputs(side), np.empty((9, side, side + 2))
    return Version(lambda: step(f, after), lambda: {"f": f})
