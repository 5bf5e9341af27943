"""The wheel, in a clean virtual environment outside the checkout."""

import json
import os
import platform
import re
import shutil
import signal
import subprocess
import zipfile
from pathlib import Path

import pytest
from helpers import BUILD, ROOT, SANITISED, clean_environment, cmake_setting
from jobs import launcher_of, require, start
from main_jobs import assert_kokkos_loops_fuse, assert_takes_collectives

pytestmark = pytest.mark.skipif(
    cmake_setting("SENNIT_BUILD_PYTHON") != "ON" or SANITISED,
    reason="the Python package is not built as a wheel would be",
)

# The generated sources and headers are named as in the main build, so that ccache knows them all.
LAUNCHER = """#!/usr/bin/env bash
exec ccache "${{@//"{build}"/"{main_build}"}}"
"""
EVERY_LINUX_HAS = re.compile(r"lib(c|dl|gcc_s|m|mvec|pthread|rt|stdc\+\+|z)\.so")


def call(*command, env=None, **options):
    """Nothing in its environment points into the checkout."""
    clean = clean_environment(None)
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH", "SENNIT_CACHE_DIR"):
        clean.pop(name, None)
    result = subprocess.run(
        command, env=clean | (env or {}), capture_output=True, text=True, timeout=3000, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def tools_python(*args):
    return call(cmake_setting("Python_EXECUTABLE"), *args)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    launcher = folder / "launcher"
    launcher.write_text(LAUNCHER.format(build=folder / "build", main_build=BUILD))
    launcher.chmod(0o755)
    settings = {
        "build-dir": folder / "build",
        "cmake.define.CMAKE_CXX_COMPILER": cmake_setting("CMAKE_CXX_COMPILER"),
        "cmake.define.CMAKE_CXX_COMPILER_LAUNCHER": launcher,
        "cmake.define.CMAKE_COMPILE_WARNING_AS_ERROR": "ON",
    }
    options = [f"--config-settings={name}={value}" for name, value in settings.items()]
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    tools_python("-m", "pip", "wheel", *offline, *options, "--wheel-dir", folder, ROOT)
    call("rm", "-r", folder / "build")
    (built,) = folder.glob("sennit-*.whl")
    return built


class Environment:
    def __init__(self, folder, wheel):
        self.folder = folder
        self.bin = folder / "bin"
        tools_python("-m", "venv", "--without-pip", folder)
        (packages,) = folder.glob("lib/*/site-packages")
        # NumPy is borrowed, so that no network is needed.
        numpy = Path(tools_python("-c", "import numpy; print(numpy.__path__[0], end='')"))
        for part in numpy.parent.glob("numpy*"):
            (packages / part.name).symlink_to(part)
        tools_python("-m", "pip", "--python", self.bin / "python", "install", "--no-index", wheel)
        self.package = packages / "sennit"
        self.env = {"SENNIT_CACHE_DIR": str(folder / "cache")}

    def run(self, program, *args):
        return call(self.bin / program, *args, env=self.env, cwd=self.folder)

    def script(self, source):
        (self.folder / "script.py").write_text(source)
        return self.run("python", "script.py")


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("venv"), wheel)


def test_what_it_holds(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    modules = [path.name for path in (ROOT / "python/src").iterdir() if any(path.glob("*.cpp"))]
    assert {"sennit/py.typed", *(f"sennit/_{name}.pyi" for name in modules)} <= set(names)
    assert all(re.match(r"sennit(/|-[\d.]+dist-info/)", name) for name in names)
    assert sum("libsennit.so" in name for name in names) == 1
    assert wheel.stat().st_size < 40e6


def test_it_needs_no_library_from_outside(venv):
    programs = [venv.package / "bin/sennit", *venv.package.glob("lib/sennit-*")]
    for binary in [*programs, venv.package / "bin/sennit-c++", *venv.package.glob("*.so")]:
        assert str(ROOT) not in call("readelf", "--dynamic", binary)
        for name, path in re.findall(r"(\S+) => (\S+)", call("ldd", binary)):
            is_inside = Path(path).resolve().is_relative_to(venv.package)
            assert is_inside or EVERY_LINUX_HAS.match(name), (binary, name, path)


def test_no_library_of_its_own_has_a_name_that_another_package_may_load(venv):
    libraries = list(venv.package.glob("lib/*.so*"))
    assert any("sleef" in path.name for path in libraries)
    for path in libraries:
        names = re.findall(r"soname: \[(.*)\]", call("readelf", "--dynamic", path))
        assert all("sennit" in name for name in [path.name, *names])


def test_every_module_imports_without_mpi_or_cuda(venv):
    mapped = venv.script("""
import importlib, pkgutil, sennit
for module in pkgutil.iter_modules(sennit.__path__):
    if module.name != "torch":  # which needs PyTorch
        importlib.import_module(f"sennit.{module.name}")
print(open("/proc/self/maps").read())
""")
    assert f"{venv.package}/lib/libsennit.so" in mapped
    assert not re.findall(r"libmpi|libcuda|libnvrtc|libLLVM", mapped)


def test_the_collective_language(venv):
    plan = venv.run("python", ROOT / "examples/butterfly.py")
    (venv.folder / "plan.json").write_text(plan)
    report = venv.run("sennit", "plan", "verify", "plan.json", "--json")
    assert json.loads(report)["verdict"] == "ok"


def test_a_graph_and_its_tuning(venv):
    tune = 'print("tried", normalise.tune(y, x, budget_seconds=2).tried)'
    printed = venv.script((ROOT / "examples/normalise.py").read_text() + tune)
    assert "3 loops in 2 kernels" in printed
    assert "y[0] = 0.001" in printed
    assert re.search(r"tried [1-9]", printed)


def test_the_command(venv):
    assert "converged" in venv.run("sennit", "solve", "--problem", "poisson3d:4")
    version = json.loads(venv.run("python", "-m", "sennit", "info", "--json"))["version"]
    assert (venv.package.parent / f"sennit-{version}.dist-info").is_dir()
    assert venv.script("import sennit; print(sennit.__version__)").strip() == version
    assert start([venv.bin / "sennit", "nonsense"]).returncode == 2


def test_the_command_ends_quietly_when_its_reader_does(venv):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as closed:
        assert subprocess.call([venv.bin / "sennit", "info"], stdout=closed) == -signal.SIGPIPE


def test_a_tune_through_the_worker(venv):
    tuned = venv.run("sennit", "tune", "chain", "--size", "2^10", "--budget", "3", "--json")
    (row,) = json.loads(tuned)["rows"]
    assert row["tried"] > 0


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_the_command_on_two_ranks(venv, mpi):
    solve = [venv.bin / "sennit", "solve", "--problem", "poisson3d:4", "--json"]
    result = start([launcher_of(mpi), "-n", 2, *solve], env=venv.env)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["ranks"] == 2


def test_an_mpi_program_under_the_command(venv):
    assert_takes_collectives(venv.bin / "sennit", venv.env)


def test_a_kokkos_program_through_the_compiler(venv, tmp_path):
    assert_kokkos_loops_fuse(venv.bin / "sennit-c++", tmp_path, venv.env)


def emulated(venv, cpu, *command):
    """A program that this one starts would run on the real CPU."""
    if platform.machine() != "x86_64":
        pytest.skip("this is not x86-64")
    require(shutil.which("qemu-x86_64"), "there is no qemu-x86_64")
    env = venv.env | {"OPENBLAS_CORETYPE": "Nehalem"}  # NumPy's would take this CPU to have AVX
    return start(["qemu-x86_64", "-cpu", cpu, *command], env=env)


def test_numpy_code_on_a_cpu_with_no_avx(venv):
    """NumPy itself needs a Nehalem."""
    result = emulated(venv, "Nehalem", venv.bin / "python", ROOT / "tests/system/as_numpy.py")
    assert (result.returncode, result.stdout) == (0, "nehalem\n"), result.stderr


def test_the_command_on_the_first_x86_64(venv):
    solve = [venv.package / "bin/sennit", "solve", "--problem", "poisson3d:4"]
    result = emulated(venv, "Opteron_G1", *solve)
    assert (result.returncode, result.stdout[:9]) == (0, "converged"), result.stderr


@pytest.mark.parametrize("command", ["bench", "tune"])
def test_workloads_built_for_a_newer_cpu_are_refused_in_words(venv, command):
    result = emulated(venv, "Opteron_G1", venv.package / "lib/sennit-bench", command, "chain")
    assert result.returncode == 2
    assert "which this one lacks" in result.stderr
