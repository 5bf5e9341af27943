"""The layers, the exported symbols, and the installed package."""

import re
import subprocess

import pytest
from helpers import BUILD, ROOT, SANITISED, cmake_setting, output_of
from jobs import launcher_of, start

LAYERS = [
    "sennit",
    "support",
    "ir",
    "trace",
    "graph",
    "collective",
    "simulator",
    "passes",
    "backend",
    "report",
    "records",
    "tune",
    "runtime",
    "comm",
    "plain",
]


def includes_under(folder):
    for path in (ROOT / folder).rglob("*.[ch]pp"):
        for header in re.findall(r'#include [<"](.+)[>"]', path.read_text()):
            yield path.relative_to(ROOT), header


def layer_of(header):
    top = header.split("/")[0]
    return LAYERS.index(top) if top in LAYERS else -1


def call(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_a_layer_includes_only_those_above_it():
    assert {path.name for path in (ROOT / "src").iterdir() if path.is_dir()} == set(LAYERS[1:])
    for path, header in includes_under("src"):
        assert layer_of(header) <= LAYERS.index(path.parts[1]), (path, header)
        may_use_llvm = path.parts[1:3] == ("backend", "cpu") or path.parts[1] == "plain"
        assert not header.startswith("llvm/") or may_use_llvm, path
        assert header != "mpi.h" or path.parts[1:3] == ("comm", "mpi"), path
        assert not header.endswith("intrin.h"), path


def test_public_headers_need_only_the_standard_library():
    for path, header in includes_under("include"):
        is_its_own = (path.name, header) in (("mpi.hpp", "mpi.h"), ("kokkos.hpp", "omp.h"))
        assert header.startswith("sennit/") or "." not in header or is_its_own, (path, header)


@pytest.mark.parametrize("folder", ["apps", "benchmarks", "examples"])
def test_users_keep_to_the_public_api(folder):
    for path, header in includes_under(folder):
        assert layer_of(header) <= 0, (path, header)
        assert "detail::" not in (ROOT / path).read_text(), path


def test_shared_passes_name_no_backend():
    for path in (ROOT / "src/passes").rglob("*.[ch]pp"):
        code = re.sub(r"//.*", "", path.read_text())
        assert not re.findall(r"\.backend\b|cuda::|cpu::", code), path


def test_no_folder_of_the_library_is_crowded():
    for folder in (ROOT / "src").glob("**"):
        assert sum(path.is_file() for path in folder.iterdir()) <= 30, folder


def exported():
    return call("nm", "-DC", "--defined-only", "-j", BUILD / "lib/libsennit.so").splitlines()


def test_the_library_exports_only_its_own_names():
    assert len(exported()) > 10
    assert [
        name for name in exported() if not re.search("sennit(::|_)", name) or "llvm" in name
    ] == []


def test_the_manual_shows_every_public_name_that_is_exported():
    manual = " ".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    names = {
        word
        for symbol in exported()
        if symbol.startswith("sennit::") and not re.match(r"sennit::(detail|plain|tune)::", symbol)
        for word in re.findall(r"\w+", re.split(r"[(\[]|operator", symbol)[0])
    }
    private = {"record_on", "set_timeout_seconds", "wait_seconds"}  # templates call them
    assert names - private - set(re.findall(r"\w+", manual)) == set()


@pytest.mark.parametrize("binary", ["bin/sennit", "lib/sennit-tune-worker"])
def test_a_program_runs_on_any_cpu(binary):
    assert not re.search(r"%[yz]mm", call("objdump", "--disassemble", BUILD / binary))


def test_the_first_cpp_page_shows_what_its_example_prints():
    printed = output_of("example_normalise", env={"SENNIT_VECTOR_BITS": 128})
    page = (ROOT / "docs/cpp.md").read_text()
    for line in printed.splitlines()[:-1]:
        assert re.sub(r", vectors of.*", "", line) in page


@pytest.mark.skipif(SANITISED, reason="the outside project is not built with sanitizers")
def test_an_outside_project_builds_against_a_moved_installation(tmp_path):
    call("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    for path in prefix.rglob("*.cmake"):
        assert str(ROOT) not in path.read_text()
    settings = [
        f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DCMAKE_CXX_COMPILER={cmake_setting('CMAKE_CXX_COMPILER')}",
    ]
    call("cmake", "-GNinja", "-S", ROOT / "tests/system/package", "-B", tmp_path / "b", *settings)
    call("cmake", "--build", tmp_path / "b")
    assert "3 loops in 2 kernels" in call(tmp_path / "b/outside")
    compiler = prefix / "bin/sennit-c++"
    call(compiler, "-std=c++20", ROOT / "examples/normalise.cpp", "-o", tmp_path / "normalise")
    assert "3 loops in 2 kernels" in call(tmp_path / "normalise")
    assert "converged" in call(prefix / "bin/sennit", "solve", "--problem", "poisson3d:4")
    on_ranks = start([launcher_of("openmpi"), "-n", 2, tmp_path / "b/outside_on_ranks"])
    assert on_ranks.stdout == "90000\n", on_ranks.stderr
    tuned = call(
        "env",
        f"SENNIT_CACHE_DIR={tmp_path}",
        prefix / "bin/sennit",
        "tune",
        "chain",
        "--size",
        "2^10",
        "--budget",
        "3",
    )
    assert re.search(r"[1-9]\d* candidates tried", tuned)
