"""diffusion: fourth-order horizontal diffusion with a flux limiter, on every level."""

from workload import Array, Version, noise

RATE = 0.02


def inputs(side: int) -> tuple[Array, Array]:
    shape = 20 if side < 100 else 60, side + 4, side + 4
    return noise(1, *shape), noise(2, *shape)


def with_sennit(side: int) -> Version:
    import sennit

    @sennit.kernel
    def laplacian(k: int, j: int, i: int, lap: Array, a: Array) -> None:
        around = a[k, j, i - 1] + a[k, j, i + 1] + a[k, j - 1, i] + a[k, j + 1, i]
        lap[k, j, i] = 4 * a[k, j, i] - around

    @sennit.kernel
    def across(k: int, j: int, i: int, fx: Array, lap: Array, a: Array) -> None:
        flux, slope = lap[k, j, i] - lap[k, j, i + 1], a[k, j, i] - a[k, j, i + 1]
        fx[k, j, i] = 0.0 if flux * slope < 0 else flux

    @sennit.kernel
    def along(k: int, j: int, i: int, fy: Array, lap: Array, a: Array) -> None:
        flux, slope = lap[k, j, i] - lap[k, j + 1, i], a[k, j, i] - a[k, j + 1, i]
        fy[k, j, i] = 0.0 if flux * slope < 0 else flux

    @sennit.kernel
    def diffuse(k: int, j: int, i: int, out: Array, a: Array, fx: Array, fy: Array) -> None:
        net = fx[k, j, i] - fx[k, j, i - 1] + fy[k, j, i] - fy[k, j - 1, i]
        out[k, j, i] = a[k, j, i] - RATE * net

    @sennit.graph
    def step(out: Array, a: Array) -> None:
        levels, inside = range(len(a)), range(2, side + 2)
        wider, earlier = range(1, side + 3), range(1, side + 2)
        lap, fx, fy = (sennit.View(a.shape) for _ in range(3))
        sennit.parallel_for((levels, wider, wider), laplacian, lap, a)
        sennit.parallel_for((levels, inside, earlier), across, fx, lap, a)
        sennit.parallel_for((levels, earlier, inside), along, fy, lap, a)
        sennit.parallel_for((levels, inside, inside), diffuse, out, a, fx, fy)

    a, out = inputs(side)
    return Version(lambda: step(out, a), lambda: {"out": out})


def with_numba(side: int, parallel: bool) -> Version:
    import numba

    @numba.njit(inline="always", fastmath=True)
    def lap(a: Array, j: int, i: int) -> float:
        return float(4 * a[j, i] - (a[j, i - 1] + a[j, i + 1] + a[j - 1, i] + a[j + 1, i]))

    @numba.njit(inline="always", fastmath=True)
    def limited(a: Array, j: int, i: int, next_j: int, next_i: int) -> float:
        flux = lap(a, j, i) - lap(a, next_j, next_i)
        return 0.0 if flux * (a[j, i] - a[next_j, next_i]) < 0 else float(flux)

    @numba.njit(parallel=parallel, fastmath=True)
    def step(out: Array, levels: Array) -> None:
        for k in numba.prange(len(levels)):
            a = levels[k]
            for j in range(2, side + 2):
                for i in range(2, side + 2):
                    net = limited(a, j, i, j, i + 1) - limited(a, j, i - 1, j, i)
                    net = net + limited(a, j, i, j + 1, i) - limited(a, j - 1, i, j, i)
                    out[k, j, i] = a[j, i] - RATE * net

    a, out = inputs(side)
    return Version(lambda: step(out, a), lambda: {"out": out})
