"""Every C++ snippet of the manual compiles cleanly, beside the names that it takes as given."""

import re
import subprocess

import pytest
from helpers import ROOT, cmake_setting

GIVEN = """
#include <chrono>
#include <cmath>
#include <cstdio>
#include <sennit/collective.hpp>
#include <sennit/comm.hpp>
#include <sennit/cuda.hpp>
#include <sennit/grid.hpp>
#include <sennit/sennit.hpp>
using namespace sennit;
using namespace std::chrono_literals;

extern std::int64_t rows, cols, steps, seed;
extern double tol;
extern View<double> x, y, value, old, force, packed, weights, mesh, p, c;
extern View<double, 2> a;
extern View<int> start, column, digit;
extern Scalar<double> dot, top, residual, loss, my_loss;
extern Variable<bool> running, flag;
extern Communicator world;
struct Table {};
Table build_table();
void smooth(View<double>), produce(View<double>), load(View<double>), react(), solve_pressure();
void consume(Table, View<double>, View<double>), show_progress();
void smooth_rows(const double*, double*, std::int64_t, std::int64_t);
void gemv(std::int64_t, std::int64_t, const double*, const double*, double*);
Scalar<double> improve(View<double>, View<double>);
using cudaStream_t = CUstream_st*;
void cublasSetStream(void*, cudaStream_t);
void cublasDaxpy(void*, int, const double*, const double*, int, double*, int);
"""
GRIDS = "View<double, 2> u, View<double, 2> v, MDRange<2> interior"
# Names that mean something else on other pages.
PARAMETERS = {
    "bodies.md": "View<double> v, Variable<int> step, Index d, Index k, Index i",
    "cuda-code.md": "void* handle, double alpha, cudaStream_t my_stream",
    "gpu-arrays.md": "double* device_pointer",
    "inspecting.md": "Graph step",
    "repetition.md": "View<double> u, View<double> next, Range interior",
    "streams.md": "Graph step",
    "tuning.md": "Graph step",
}


def cpp_snippets():
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        text = page.read_text()
        for found in re.finditer(r"^```cpp\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
            line = text.count("\n", 0, found.start(1)) + 1
            yield page.name, line, re.sub(r"^#include <.*", "", found[1], flags=re.MULTILINE)


@pytest.mark.parametrize("compiler", [cmake_setting("CMAKE_CXX_COMPILER"), "clang++-19"])
def test_they_compile(compiler):
    functions = [
        f"void snippet_{k}(int n, {PARAMETERS.get(page, GRIDS)}) {{ {{\n"
        f"using namespace sennit::collective;\n"
        f'#line {line} "{page}"\n{code}}} }}\n'
        for k, (page, line, code) in enumerate(cpp_snippets())
    ]
    assert len(functions) > 20
    flags = ["-std=c++20", "-Wall", "-Wextra", "-Werror", "-Wno-unused", "-Wno-unused-parameter"]
    command = [compiler, *flags, "-I", ROOT / "include", "-fsyntax-only", "-x", "c++", "-"]
    source = GIVEN + "".join(functions)
    result = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
