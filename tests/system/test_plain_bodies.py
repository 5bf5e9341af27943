"""The API's tests of plain bodies, built by sennit-c++, so that their loops become kernels."""

import subprocess

import pytest
from gpu import GPU, needs_cuda
from helpers import BUILD, FOR_SENNIT_CXX, ROOT, needs_no_tsan, run

pytestmark = needs_no_tsan


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    sources = sorted((ROOT / "tests/api").glob("plain_*_test.cpp"))
    (folder / "all.cpp").write_text("".join(f'#include "{source}"\n' for source in sources))
    flags = ["-std=c++20", "-O1", "-Wall", "-Wextra", "-Werror"]
    libraries = ["-lgmock", "-lgtest_main", "-lgtest"]
    command = [BUILD / "bin/sennit-c++", *flags, folder / "all.cpp", *libraries]
    subprocess.run([*command, "-o", folder / "tests"], check=True)
    return folder / "tests"


@pytest.mark.parametrize(
    "env",
    [
        {},
        {"SENNIT_THREADS": 5},
        {"SENNIT_FUSE": 0},
        {"SENNIT_CHECK": 1},
        pytest.param(GPU, marks=needs_cuda),
    ],
    ids=["default", "five_threads", "unfused", "checked", "cuda"],
)
def test_they_pass(program, env):
    result = run(program, "--gtest_brief=1", env=env | FOR_SENNIT_CXX)
    assert result.returncode == 0, result.stdout + result.stderr
    assert " 0 tests" not in result.stdout


def test_explain_says_what_became_of_each_loop(program):
    env = FOR_SENNIT_CXX | {"SENNIT_EXPLAIN": 1}
    report = run(program, "--gtest_filter=PlainValues.*", env=env).stderr
    lines = report.splitlines()
    assert any('"atomics"' in line and ": translated (1 call)" in line for line in lines), report
    assert any('"print"' in line and "natively, since it calls std::" in line for line in lines)
