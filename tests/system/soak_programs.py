"""Long runs of the Python front ends: soak_programs.py NAME COUNT."""

import contextlib
import os
import sys

import numpy as np


def soak(count, step, is_watched=True):
    """As in soak.hpp."""
    for k in range(1, count + 1):
        step(k)
        if is_watched and k % (count // 500) == 0:
            print(os.getpid(), flush=True)
            input()


def smoothed(u, rate):
    v = u.copy()
    v[1:-1] += rate * (u[2:] - 2 * u[1:-1] + u[:-2])
    return v, v.sum()


def numpy_calls(count):
    """With new arrays, numbers and sizes; a part that NumPy runs; and exceptions."""
    import sennit

    @sennit.graph
    def solve(u, rate, at):
        v, total = smoothed(u, rate)
        return np.fft.ifft(np.fft.fft(v[:8]))[0].real + total + v[at].sum()

    def step(k):
        n = 100 + k // 10 % 400
        with contextlib.suppress(IndexError):
            assert solve(np.ones(n), 1 / k, np.array([0, n if k % 9 == 0 else 1])) == n + 3

    soak(count, step)


def numpy_functions(count):
    """Each is decorated anew, and holds an array."""
    import sennit

    def step(k):
        u = np.ones(5000)
        assert sennit.graph(lambda rate: smoothed(u, rate)[1])(1 / k) == 5000

    soak(count, step)


def mpi_calls(count):
    """On new memory, of new sizes, and now and then on a new communicator."""
    from mpi4py import MPI

    def step(k):
        comm = MPI.COMM_WORLD.Dup() if k % 50 == 0 else MPI.COMM_WORLD
        data = np.ones(1 + k * 7919 % 9000)
        comm.Allreduce(MPI.IN_PLACE, data)
        comm.Bcast(data, k % comm.size)
        comm.Allgather(data, gathered := np.empty((comm.size, len(data))))
        assert gathered[-1, -1] == comm.size
        if comm != MPI.COMM_WORLD:
            comm.Free()

    soak(count, step, is_watched=MPI.COMM_WORLD.rank == 0)


if __name__ == "__main__":
    globals()[sys.argv[1]](int(sys.argv[2]))
