"""Starts programs on several ranks."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import BUILD, SANITISED, clean_environment

OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}


# For the tests that suit either.
USUAL_MPI = os.environ.get("TEST_MPI", "openmpi")


def require(condition, reason):
    if not condition and os.environ.get("CI"):
        pytest.fail(reason)
    if not condition:
        pytest.skip(reason)


def launcher_of(mpi):
    launcher = shutil.which(f"mpirun.{mpi}")
    require(launcher and (BUILD / f"lib/libsennit_{mpi}.so").exists(), f"there is no {mpi}")
    return launcher


def start(command, env=None, timeout=300):
    """Also checks that the job leaves no shared memory with Sennit's name."""
    leaks = {"ASAN_OPTIONS": "detect_leaks=0"} if SANITISED else {}  # MPI's own
    with subprocess.Popen(
        list(map(str, command)),
        env=clean_environment(OPEN_MPI | leaks | (env or {})),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as job:
        try:
            stdout, stderr = job.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            job.terminate()  # unlike a kill, this reaches the ranks
            pytest.fail(f"it hung: {job.communicate()}")
    assert not list(Path("/dev/shm").glob("*sennit*"))
    return subprocess.CompletedProcess(command, job.returncode, stdout, stderr)


def job(ranks, program, *args, mpi=USUAL_MPI, **options):
    return start([launcher_of(mpi), "-n", ranks, BUILD / "bin" / program, *args], **options)


def output_of_job(*args, **options):
    result = job(*args, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
