"""The main job of each installed program, however it was installed."""

import re

from helpers import ROOT
from jobs import launcher_of, start

KOKKOS_PROGRAM = """
#include <Kokkos_Core.hpp>
#include <cstdio>
int main() {
  Kokkos::ScopeGuard kokkos;
  Kokkos::View<double*> x("x", 1000);
  double sum = 0;
  Kokkos::parallel_for(1000, [=](int i) { x(i) = 2 * i; });
  Kokkos::parallel_reduce(1000, [=](int i, double& s) { s += x(i); }, sum);
  std::printf("%g", sum);
}
"""
MPI_PROGRAM = """
import numpy as np
from mpi4py import MPI
x = np.ones(100)
MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, x)
assert (x == 2).all()
"""


def succeeded(*command, env=None):
    result = start(command, env=env)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def assert_kokkos_loops_fuse(compiler, folder, env):
    (folder / "sum.cpp").write_text(KOKKOS_PROGRAM)
    kokkos = ["-std=c++14", "-isystem/usr/include/trilinos", "-ltrilinos_kokkoscore"]
    succeeded(compiler, "-O2", folder / "sum.cpp", *kokkos, "-o", folder / "sum")
    result = succeeded(folder / "sum", env=env | {"SENNIT_EXPLAIN": 1})
    assert result.stdout == "999000"
    assert "fused from" in result.stderr
    assert "left to Kokkos" not in result.stderr


def assert_takes_collectives(sennit, env):
    program = [ROOT / "build/venv/bin/python", "-c", MPI_PROGRAM]
    env = env | {"SENNIT_EXPLAIN": 1, "MPI4PY_LIBMPI": "libmpi.so.40"}
    result = succeeded(launcher_of("openmpi"), "-n", 2, sennit, "mpi", *program, env=env)
    assert re.search(r"MPI_Allreduce: 1 taken", result.stderr), result.stderr
