"""sennit mpi: unedited programs give what their own MPI gives, and Sennit takes what it should."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import BUILD, ROOT, SANITISED, needs_no_tsan, output_of, run, with_asan_after
from jobs import launcher_of, require, start

pytestmark = needs_no_tsan

FIRST_SEED = int(os.environ.get("FIRST_SEED", "0"))
HERE = Path(__file__).parent
SENNIT = [BUILD / "bin/sennit", "mpi"]
PYTHON = [ROOT / "build/venv/bin/python", HERE / "mpi_programs.py"]
LIBRARIES = {"openmpi": "libmpi.so.40", "mpich": "libmpi.so.12"}
both_mpis = pytest.mark.parametrize("mpi", LIBRARIES)


@pytest.fixture(autouse=True)
def _mpich_by_the_name_that_mpi4py_knows(tmp_path, monkeypatch):
    for library in Path("/usr/lib").glob("*/libmpich.so.12"):
        (tmp_path / LIBRARIES["mpich"]).symlink_to(library)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")


def launch(ranks, *command, mpi="openmpi", env=None):
    env = {"MPI4PY_LIBMPI": LIBRARIES[mpi], "SENNIT_EXPLAIN": 1} | with_asan_after() | (env or {})
    result = start([launcher_of(mpi), "-n", ranks, *command], env=env)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def report_in(result):
    found = re.findall(r"(MPI_\w+): (\d+) taken, (\d+) passed on", result.stderr)
    return {call: (int(taken), int(passed)) for call, taken, passed in found}


def compared(ranks, *arguments, **options):
    plain = launch(ranks, *PYTHON, *arguments, **options)
    ours = launch(ranks, *SENNIT, *PYTHON, *arguments, **options)
    assert json.loads(ours.stdout) == json.loads(plain.stdout)
    return ours


@pytest.mark.parametrize(
    ("ranks", "mpi"), [*((ranks, "openmpi") for ranks in range(1, 9)), (2, "mpich"), (3, "mpich")]
)
def test_random_calls(ranks, mpi):
    result = compared(ranks, "random_calls", FIRST_SEED + ranks + len(mpi), mpi=mpi)
    _, certain, raced = json.loads(result.stdout)[0]
    report = report_in(result)
    assert len(report) == 8
    assert (sum(certain.values()) > 100) == (ranks > 1)
    for call, (taken, _) in report.items():
        assert certain.get(call, 0) <= taken <= certain.get(call, 0) + raced.get(call, 0), call


def test_a_sum_has_the_same_bits_on_every_rank_and_at_every_size():
    assert len(set(json.loads(launch(5, *SENNIT, *PYTHON, "rounding").stdout))) == 1


@both_mpis
def test_nan_and_minus_zero_are_left_to_mpi(mpi):
    assert report_in(compared(3, "unordered", mpi=mpi))["MPI_Allreduce"] == (0, 12)


@both_mpis
def test_mpi_makes_progress(mpi):
    assert report_in(compared(2, "progress", mpi=mpi))["MPI_Barrier"] == (51, 0)


@both_mpis
@pytest.mark.parametrize(
    "name", ["collective_in_a_callback", "from_the_bottom", "trapping", "file"]
)
def test_rarer_programs(name, mpi):
    compared(2, name, mpi=mpi)


@both_mpis
def test_threads(mpi):
    assert report_in(compared(2, "threads", mpi=mpi))["MPI_Allreduce"] == (60, 0)


@both_mpis
def test_thousands_of_communicators(mpi):
    result = launch(2, *SENNIT, *PYTHON, "many_communicators", mpi=mpi)
    early, late, crowded = json.loads(result.stdout)[0]
    assert early[:2] == late[:2]
    assert (early[0], crowded[0]) == (4, 64)
    assert SANITISED or late[2] - early[2] < 1 << 20  # a sanitizer keeps freed memory
    assert report_in(result)["MPI_Allreduce"] == (3031, 169)


@both_mpis
def test_an_intercommunicator_is_left_to_mpi(mpi):
    assert report_in(compared(4, "intercommunicator", mpi=mpi))["MPI_Allreduce"] == (1, 1)


@both_mpis
def test_mistakes_reach_the_error_handler(mpi):
    assert 0 not in json.loads(compared(2, "mistakes", mpi=mpi).stdout)[0]


def test_ranks_that_disagree_get_an_error():
    result = launch(3, *SENNIT, *PYTHON, "disagreement")
    assert json.loads(result.stdout) == [True] * 3
    assert "differ in the size, type, operation, root or plan" in result.stderr


# The MPIs here cannot read a GPU's memory, so this calls some of the host's by that name.
DRIVER = """
int cuPointerGetAttributes(unsigned count, int* which, void** answers, double* address) {
  *(int*)answers[0] = *address == 1234 ? 2 : 0;
  return 0;
}
"""


def test_one_rank_with_device_memory_gives_the_call_to_mpi(tmp_path):
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-Wl,-soname,libcuda.so.1", "-o", "cuda.so"]
    subprocess.run(build, input=DRIVER, text=True, cwd=tmp_path, check=True)
    preloaded = with_asan_after(tmp_path / "cuda.so").get("LD_PRELOAD", tmp_path / "cuda.so")
    program = ["env", f"LD_PRELOAD={preloaded}", *SENNIT, *PYTHON, "device_memory"]
    report = report_in(launch(2, *program))
    assert report["MPI_Allreduce"] == report["MPI_Bcast"] == (1, 1)


def test_without_shared_memory_mpi_gets_every_call():
    result = compared(2, "late_rank", env={"SENNIT_TRANSPORT": "mpi"})
    assert "1: the ranks cannot share memory" in result.stderr


def test_on_two_hosts_only_communicators_within_one_are_taken():
    launcher_of("openmpi")
    if not shutil.which("ip") or start(["unshare", "--net", "--uts", "true"]).returncode != 0:
        pytest.skip("this user cannot make network namespaces")
    env = {"SENNIT_EXPLAIN": 1} | with_asan_after()
    plain, ours = (
        start([HERE / "two-hosts", *first, *PYTHON, "random_calls", 3], env=env)
        for first in ([], SENNIT)
    )
    assert json.loads(ours.stdout) == json.loads(plain.stdout)
    assert "the ranks are on several nodes" in ours.stderr
    assert report_in(ours)["MPI_Barrier"][0] > 0


def plan_file(folder, name, ranks, *options):
    path = folder / f"my {name}.json"
    output_of("sennit", "plan", "build", name, "--ranks", ranks, "--output", path, *options)
    return path


def test_plan_files(tmp_path):
    names = ["allreduce_ring", "allgather", "reducescatter", "alltoall", "broadcast", "reduce"]
    options = [word for name in names for word in ("--plan", plan_file(tmp_path, name, 3))]
    plain = launch(3, *PYTHON, "random_calls", 1)
    assert launch(3, *SENNIT, *options, *PYTHON, "random_calls", 1).stdout == plain.stdout
    # A ring sums in another order, which shows that it ran.
    sums = [launch(3, *SENNIT, *each, *PYTHON, "sums").stdout for each in ([], options[:2])]
    assert sums[0] != sums[1]
    assert "for 3 ranks, suited no" in launch(2, *SENNIT, *options[:2], *PYTHON, "sums").stderr


def test_a_plan_with_too_many_chunks_is_refused(tmp_path):
    plan = plan_file(tmp_path, "allreduce_doubling", 2)
    scale = lambda found: f"{found[1]}{int(found[2]) * 4096}"  # noqa: E731
    plan.write_text(re.sub(r'("(?:\w+_chunks|index|size)": *)(\d+)', scale, plan.read_text()))
    command = [launcher_of("openmpi"), "-n", 2, *SENNIT, "--plan", plan, *PYTHON, "sums"]
    result = start(command, env=with_asan_after())
    assert "too many chunks in one message" in result.stderr


def test_bad_usage(tmp_path):
    for arguments, words in [
        ([], "name a program"),
        (["absent-program"], "absent-program cannot be started"),
        (["--plan", tmp_path / "absent.json", "true"], "absent.json"),
        (["--plan", "/dev/null", "true"], "not a regular file"),
        (["--plan", plan_file(tmp_path, "sendrecv", 2), "true"], "leaves to MPI"),
    ]:
        result = run("sennit", "mpi", *arguments)
        assert (result.returncode, words in result.stderr) == (2, True), result.stderr


def test_a_program_keeps_its_arguments_and_its_status():
    script = 'echo "$@"; grep -c libsennit.so /proc/$$/maps; exit 7'
    result = run("sennit", "mpi", "--", "sh", "-c", script, "sh", "--help", "--plan", "a b")
    assert (result.returncode, result.stdout) == (7, "--help --plan a b\n0\n")


FORTRAN = """
program sums
  {}
  integer :: status
  double precision :: x(3), y(3)
  call MPI_Init(status)
  x = 1.5d0
  call MPI_Allreduce(x, y, 3, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, status)
  call MPI_Allreduce(MPI_IN_PLACE, y, 3, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, status)
  call MPI_Bcast(y, 3, MPI_DOUBLE_PRECISION, 1, MPI_COMM_WORLD, status)
  call MPI_Barrier(MPI_COMM_WORLD, status)
  print '(f4.1)', y(3)
  call MPI_Finalize(status)
end program
"""


@both_mpis
@pytest.mark.parametrize("binding", ["include 'mpif.h'", "use mpi", "use mpi_f08"])
def test_fortran(mpi, binding, tmp_path):
    require(shutil.which(f"mpif90.{mpi}") and shutil.which("gfortran"), "there is no Fortran")
    (tmp_path / "sums.f90").write_text(FORTRAN.format(binding))
    options = ["-w", "-fallow-argument-mismatch"]
    subprocess.run([f"mpif90.{mpi}", *options, "sums.f90"], cwd=tmp_path, check=True)
    result = launch(2, *SENNIT, tmp_path / "a.out", mpi=mpi)
    assert result.stdout.split() == ["6.0"] * 2
    assert report_in(result) == {
        "MPI_Allreduce": (2, 0),
        "MPI_Bcast": (1, 0),
        "MPI_Barrier": (1, 0),
    }


PROFILER = """
#include <mpi.h>
#include <stdio.h>
int MPI_Barrier(MPI_Comm comm) { puts("seen"); return PMPI_Barrier(comm); }
"""
PROFILED = """
#include <mpi.h>
#include <stdio.h>
int main(void) {
  int level = -1, all[2] = {0, 0}, rank = 0;
  MPI_Init_thread(0, 0, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  all[rank] = rank + 5;
  MPI_Barrier(MPI_COMM_WORLD);
  /* Open MPI allows this, and the buffers are equal on one rank alone. */
  MPI_Allgather(all + rank, 1, MPI_INT, all, 1, MPI_INT, MPI_COMM_WORLD);
  printf("%d\\n", level == MPI_THREAD_FUNNELED ? all[0] + all[1] : 0);
  return MPI_Finalize();
}
"""


def test_a_c_program_with_a_profiler_and_a_sanitizer(tmp_path):
    (tmp_path / "profiler.c").write_text(PROFILER)
    (tmp_path / "main.c").write_text(PROFILED)
    launcher_of("openmpi")
    for arguments in (
        ["-shared", "-fPIC", "profiler.c", "-o", "p.so"],
        ["-fsanitize=address", "main.c", tmp_path / "p.so"],
    ):
        subprocess.run(["mpicc.openmpi", *arguments], cwd=tmp_path, check=True)
    result = launch(2, "-wdir", tmp_path, *SENNIT, "a.out", env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert sorted(result.stdout.split()) == ["11", "11", "seen", "seen"]
    assert report_in(result) == {"MPI_Allgather": (1, 0), "MPI_Barrier": (1, 0)}


def test_from_an_installation_whose_path_has_a_space(tmp_path):
    prefix = tmp_path / "my programs"
    subprocess.run(["cmake", "--install", BUILD, "--prefix", prefix], check=True)
    result = launch(2, prefix / "bin/sennit", "mpi", *PYTHON, "late_rank")
    assert report_in(result) == {"MPI_Allreduce": (1, 0)}
