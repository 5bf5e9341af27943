"""Configuring names all the system packages that are lacking, in one line."""

import re
from pathlib import Path

import pytest
from helpers import ROOT, cmake_setting
from jobs import start


def configure(folder, *settings, env=None):
    return start(["cmake", "-GNinja", "-S", ROOT, "-B", folder, *settings], env=env)


def asked_for(result):
    assert result.returncode != 0
    output = result.stdout + result.stderr
    (line,) = re.findall(r"Sennit lacks .* sudo apt-get install (.*)", output)
    assert output.count("CMake Error") == 1, output
    return set(line.split())


def without(*packages):
    return [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in packages]


def test_it_names_just_what_this_build_lacks(tmp_path):
    hidden = without("LLVM", "pugixml", "CLI11", "Python")
    assert asked_for(configure(tmp_path, *hidden)) == {
        "llvm-19-dev",
        "libpugixml-dev",
        "libcli11-dev",
    }
    only_the_library = configure(tmp_path, "-DSENNIT_BUILD_APPS=OFF")
    assert asked_for(only_the_library) == {"llvm-19-dev", "libpugixml-dev"}


def test_it_names_a_lacking_compiler_and_goes_on_once_there_is_one(tmp_path):
    assert {"g++", "llvm-19-dev"} <= asked_for(configure(tmp_path, env={"CXX": "absent++"}))
    result = configure(tmp_path, *without("MPI"))
    assert result.returncode == 0, result.stderr


def test_a_library_may_come_from_anywhere(tmp_path):
    hidden = f"-DCMAKE_IGNORE_PATH={cmake_setting('ISL_INCLUDE_DIR')}"
    assert "libisl-dev" in asked_for(configure(tmp_path / "build", hidden))
    (tmp_path / "own/include").mkdir(parents=True)
    (tmp_path / "own/include/isl").symlink_to(Path(cmake_setting("ISL_INCLUDE_DIR"), "isl"))
    own = f"-DCMAKE_PREFIX_PATH={tmp_path / 'own'}"
    assert "libisl-dev" not in asked_for(configure(tmp_path / "build", own, *without("LLVM")))


@pytest.mark.skipif(cmake_setting("SENNIT_BUILD_PYTHON") != "ON", reason="there is no pip")
def test_pip_shows_the_line(tmp_path):
    pip = [cmake_setting("Python_EXECUTABLE"), "-m", "pip", "install", "--target", tmp_path]
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    result = start([*pip, *offline, ROOT], env={"CMAKE_ARGS": " ".join(without("LLVM", "fmt"))})
    assert asked_for(result) == {"llvm-19-dev", "libfmt-dev"}
