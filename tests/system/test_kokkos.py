"""Kokkos programs print the same under sennit-c++ as under Clang.

They use Debian's Kokkos, which has only the Serial backend. KOKKOS_ROOT may name an installation of
Kokkos 4 with the OpenMP and Serial backends instead.
"""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import BUILD, FOR_SENNIT_CXX, ROOT, needs_no_tsan, output_of, run
from kokkos_arithmetic import random_arithmetic
from kokkos_programs import random_program
from kokkos_subviews import random_subviews

pytestmark = needs_no_tsan

CLANG, SENNIT = "clang++-19", BUILD / "bin/sennit-c++"
FOLDER = ROOT / "tests/kokkos"
SOURCES = [FOLDER / name for name in ("main.cpp", "bodies.cpp", "host.cpp")]
CASES = [name for path in SOURCES for name in re.findall(r"^CASE\((\w+)", path.read_text(), re.M)]
FIRST_SEED = int(os.environ.get("FIRST_SEED", "0"))
OWN = os.environ.get("KOKKOS_ROOT")
KOKKOS = (
    ["-std=c++17", "-fopenmp", f"-isystem{OWN}/include", f"-L{OWN}/lib", "-lkokkoscore"]
    if OWN
    else ["-std=c++14", "-isystem/usr/include/trilinos", "-ltrilinos_kokkoscore"]
)
EXPLAIN = {"SENNIT_EXPLAIN": 1, "OMP_PROC_BIND": "false"}

REASONS = {
    "host_has_null_pointers": "a bad pointer",
    "left_changing_range": "keep changing",
    "left_mapped_memory": "whose length is not known",
    "left_nan": "has met a NaN",
    "left_print": "it calls printf",
    "left_print_after_collision": "it calls printf",
    "left_small_stack": "stack is small",
    "left_reducer": "changes its accumulator",
    "left_rounding_mode": "rounding mode",
    "left_tiles": "the order of its tiles",
    "left_virtual_call": "a virtual function",
}


def build_both(folder, arguments, only_for_sennit=()):
    def build(compiler, name, more):
        subprocess.run([compiler, *arguments, *more, *KOKKOS, "-o", folder / name], check=True)
        return folder / name

    with ThreadPoolExecutor() as pool:
        return list(pool.map(build, (CLANG, SENNIT), ("clang", "sennit"), ((), only_for_sennit)))


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kokkos")
    for name in ("elsewhere", "more_threads"):
        command = ["g++", "-O2", "-c", f"-I{ROOT / 'include'}", FOLDER / f"{name}.cpp"]
        subprocess.run(command, cwd=folder, check=True)
    wrap = "-Wl,--wrap=_ZN6sennit5plain6launchERKNS0_4LoopE"
    flags = ["-O2", "-Wall", "-Wextra", "-Werror", "-pthread"]
    return build_both(
        folder, [*flags, *SOURCES, folder / "elsewhere.o"], [folder / "more_threads.o", wrap]
    )


def report_after_same_output(programs, *args, env=None):
    expected = output_of(programs[0], *args, env=EXPLAIN | (env or {}))
    result = run(programs[1], *args, env=EXPLAIN | FOR_SENNIT_CXX | (env or {}))
    assert (result.returncode, result.stdout) == (0, expected), result.stderr
    return result.stderr


@pytest.mark.skipif(not OWN, reason="only Kokkos 4.4 and later let threads share an instance")
def test_threads_take_turns(programs):
    report_after_same_output(programs, "threads_share_an_instance")


def test_a_pointer_outside_its_array_is_followed(programs):
    """Whether its loop is translated depends on what it happens to point into."""
    report_after_same_output(programs, "offset_pointer")


@pytest.mark.parametrize(
    "case", sorted(set(CASES) - {"threads_share_an_instance", "offset_pointer"})
)
def test_a_case_prints_the_same_and_says_what_it_left(programs, case):
    report = report_after_same_output(programs, case)
    left = re.findall(r"\.[ch]pp:\d+: left to Kokkos, since (.*)", report)
    assert len(left) == (case in REASONS), report
    assert all(REASONS[case] in reason for reason in left)
    assert "calls of loops were translated" in report


@pytest.mark.skipif(bool(OWN), reason="this Kokkos has threads of its own")
@pytest.mark.parametrize(
    "case", sorted({c for c in CASES if "body" in c} - {"body_that_collides", "body_atomics"})
)
def test_a_body_gives_the_same_on_several_threads(programs, case):
    env = {"MORE_THREADS": 1, "SENNIT_THREADS": 3}
    assert "left to Kokkos" not in report_after_same_output(programs, case, env=env)


def test_loops_fuse_across_a_fence_and_a_copy(programs):
    report = report_after_same_output(programs, "fused_chain")
    kernel = next(part for part in report.split("\nkernel ") if "parallel_reduce" in part)
    assert re.findall(r'"(\w+)" \(bodies\.cpp:\d+\)$', kernel, re.M) == ["first", "second", "third"]


def test_vectors_run_along_a_row(programs):
    assert "along its inner loops" in report_after_same_output(programs, "body_rows")


def test_a_loop_that_is_left_is_named_by_its_line(programs):
    lines = (FOLDER / "host.cpp").read_text().splitlines()
    line = next(k for k, text in enumerate(lines, 1) if "shape->area" in text)
    assert f"host.cpp:{line}: left" in report_after_same_output(programs, "left_virtual_call")


@pytest.mark.parametrize(
    ("generate", "level", "share"),
    [
        (random_program, "-O3 -march=native", 0.8),
        (random_program, "-O0", 0.2),
        (random_arithmetic, "-O3 -march=native -ffp-contract=off", 5),
        (random_subviews, "-O2", 0.3),
    ],
)
def test_random_programs_print_the_same(tmp_path, generate, level, share):
    first = FIRST_SEED + (10**6 if level == "-O0" else 0)
    seeds = range(first, first + int(share * int(os.environ.get("SEEDS", "15"))))
    (tmp_path / "random.cpp").write_text(generate(seeds))
    programs = build_both(tmp_path, [*level.split(), "-w", tmp_path / "random.cpp"])
    for env in ({}, {"SENNIT_VECTOR_BITS": 256, "OMP_NUM_THREADS": 1}):
        report = report_after_same_output(programs, env=env)
        translated, calls = map(int, re.search(r"(\d+) of (\d+) calls", report).groups())
        assert translated > (0.5 if FIRST_SEED else 0.9) * calls, report


def test_cmake_takes_it_as_the_compiler_and_it_invents_no_kokkos(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(p CXX)\n"
        "add_library(l SHARED l.cpp)\nadd_executable(p p.cpp)\ntarget_link_libraries(p l)\n"
    )
    (tmp_path / "l.cpp").write_text("int get(int* p) { return *p; }\n")
    (tmp_path / "p.cpp").write_text(
        "#include <cstdio>\nint get(int*);\n#if __has_include(<Kokkos_Core.hpp>)\n#error\n#endif\n"
        'int main() { int k = 7; std::printf("%d", get(&k)); }\n'
    )
    configure = ["-GNinja", "-S", tmp_path, "-B", tmp_path / "b", f"-DCMAKE_CXX_COMPILER={SENNIT}"]
    subprocess.run(["cmake", *configure, "-DCMAKE_CXX_FLAGS=-Werror"], check=True)
    subprocess.run(["cmake", "--build", tmp_path / "b"], check=True)
    assert output_of(tmp_path / "b/p", env=FOR_SENNIT_CXX) == "7"


def test_a_header_is_precompiled_without_linking(tmp_path):
    (tmp_path / "one.hpp").write_text("inline int one() { return 1; }\n")
    output_of(SENNIT, "one.hpp", "-o", "one.pch", cwd=tmp_path)
    assert (tmp_path / "one.pch").stat().st_size > 0


def test_a_program_that_reads_floating_point_flags_sees_no_false_ones(tmp_path):
    (tmp_path / "flags.cpp").write_text("""
        #include <Kokkos_Core.hpp>
        #include <cfenv>
        int main() {
          Kokkos::ScopeGuard kokkos;
          Kokkos::View<double*> x("x", 100);
          Kokkos::parallel_for(100, [=](int i) { x(i) = i % 2; });
          std::feclearexcept(FE_ALL_EXCEPT);
          Kokkos::parallel_for(100, [=](int i) { if (x(i) > 0) x(i) = std::log(x(i)); });
          return std::fetestexcept(FE_DIVBYZERO);
        }""")
    output_of(SENNIT, "-O2", "-w", "flags.cpp", *KOKKOS, "-o", "flags", cwd=tmp_path)
    assert (
        "floating-point exceptions" in run(tmp_path / "flags", env=EXPLAIN | FOR_SENNIT_CXX).stderr
    )
    output_of(tmp_path / "flags", env=FOR_SENNIT_CXX)


def test_static_linking_is_refused_in_words():
    result = run(SENNIT, "-static", "nothing.o")
    assert result.returncode == 1
    assert "-static is not supported" in result.stderr
