"""Long runs hold no more than short ones. SOAK=1 makes them longer, and adds the slowest."""

import mmap
import os
import subprocess
from pathlib import Path

import pytest
from helpers import BUILD, ROOT, SANITISED, clean_environment, output_of
from jobs import OPEN_MPI, launcher_of
from test_kokkos import KOKKOS, SENNIT

IS_LONG = os.environ.get("SOAK") == "1"
only_when_long = pytest.mark.skipif(not IS_LONG, reason="takes minutes; set SOAK=1")
pytestmark = pytest.mark.skipif(SANITISED, reason="a sanitizer keeps freed memory")
PYTHON = [ROOT / "build/venv/bin/python", Path(__file__).with_name("soak_programs.py")]


def holdings(process):
    """Bytes, threads, descriptors and mappings."""
    folder = Path("/proc", process)
    return (
        int((folder / "statm").read_text().split()[1]) * mmap.PAGESIZE,
        len(os.listdir(folder / "task")),
        len(os.listdir(folder / "fd")),
        len((folder / "maps").read_text().splitlines()),
    )


def assert_stays_flat(command, slack_mebibytes, cache):
    env = OPEN_MPI | {"SENNIT_CACHE_DIR": cache, "PYTHONPATH": BUILD / "python"}
    samples = []
    with subprocess.Popen(
        list(map(str, command)),
        env=clean_environment(env),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as program:
        for line in program.stdout:
            samples.append(holdings(line.strip()))
            print(file=program.stdin, flush=True)
    assert (program.returncode, len(samples)) == (0, 500)
    # Bounded caches fill, and empty, in the first half.
    early, late = (
        [max(each) for each in zip(*half, strict=True)] for half in (samples[:250], samples[250:])
    )
    print(early, late)
    limits = [early[0] + slack_mebibytes * 2**20, early[1], early[2], 1.05 * early[3]]
    assert all(held <= limit for held, limit in zip(late, limits, strict=True))


@pytest.mark.parametrize(
    ("name", "count", "slack_mebibytes"),
    [
        ("replays", 1_000_000 if IS_LONG else 100_000, 1),
        ("captures", 200_000, 8) if IS_LONG else ("captures", 20_000, 32),
        pytest.param("compiles", 10_000, 4, marks=only_when_long),
    ],
)
def test_the_library(name, count, slack_mebibytes, tmp_path):
    assert_stays_flat([BUILD / "bin/soak_probe", name, count], slack_mebibytes, tmp_path)


@pytest.mark.parametrize(("name", "count"), [("numpy_calls", 10_000), ("numpy_functions", 1000)])
def test_numpy_programs(name, count, tmp_path):
    assert_stays_flat([*PYTHON, name, count * (20 if IS_LONG else 1)], 4, tmp_path)


def test_an_mpi_program(tmp_path):
    launcher = [launcher_of("openmpi"), "-n", 2, BUILD / "bin/sennit", "mpi"]
    count = 1_000_000 if IS_LONG else 10_000
    assert_stays_flat([*launcher, *PYTHON, "mpi_calls", count], 2, tmp_path)


def test_a_kokkos_program(tmp_path):
    source = Path(__file__).with_name("kokkos_soak.cpp")
    output_of(SENNIT, "-O2", source, *KOKKOS, "-o", tmp_path / "soak")
    assert_stays_flat([tmp_path / "soak", 2_000_000 if IS_LONG else 100_000], 4, tmp_path)


def test_an_idle_program_does_not_spin():
    assert int(output_of("soak_probe", "idling", 500_000)) < 50_000


@only_when_long
def test_an_array_of_more_than_two_to_the_31_elements():
    count = 3 * 2**30
    assert output_of("soak_probe", "bytes", count).split() == [str(count), "2"]
