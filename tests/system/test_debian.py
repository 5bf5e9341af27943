"""The Debian package, unpacked outside the checkout."""

import re
import shutil

import pytest
from helpers import BUILD, ROOT, SANITISED, cmake_setting
from jobs import require
from main_jobs import assert_kokkos_loops_fuse, assert_takes_collectives, succeeded

pytestmark = pytest.mark.skipif(SANITISED, reason="no package is made with sanitizers")


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    require(shutil.which("dpkg-shlibdeps"), "there is no dpkg-dev")
    folder = tmp_path_factory.mktemp("package")
    succeeded("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    (made,) = folder.glob("sennit_*.deb")
    shutil.rmtree(folder / "_CPack_Packages")
    return made


@pytest.fixture(scope="module")
def usr(package, tmp_path_factory):
    folder = tmp_path_factory.mktemp("root")
    succeeded("dpkg-deb", "--extract", package, folder)
    return folder / "usr"


def test_it_depends_on_what_it_loads_but_on_no_mpi_or_llvm(package):
    depends = succeeded("dpkg-deb", "--field", package, "Depends").stdout
    names = {part.split()[0] for part in depends.split(",")}
    assert names >= {"libc6", "libstdc++6", "libgomp1", "libsleef3", "libisl23", "libhwloc15"}
    assert not re.findall("mpi|llvm|clang|sennit", depends)
    assert "clang-19" in succeeded("dpkg-deb", "--field", package, "Recommends").stdout


def test_nothing_in_it_points_into_the_checkout(usr):
    for path in usr.rglob("*.cmake"):
        assert str(ROOT) not in path.read_text()
    binaries = [*usr.glob("bin/*"), *usr.glob("lib/*sennit*")]
    assert str(ROOT) not in succeeded("readelf", "--dynamic", *binaries).stdout


def test_a_project_finds_the_library(usr, tmp_path):
    compiler = cmake_setting("CMAKE_CXX_COMPILER")
    settings = [f"-DCMAKE_PREFIX_PATH={usr}", f"-DCMAKE_CXX_COMPILER={compiler}"]
    succeeded("cmake", "-GNinja", "-S", ROOT / "tests/system/package", "-B", tmp_path, *settings)
    succeeded("cmake", "--build", tmp_path, "--target", "outside")
    assert "3 loops in 2 kernels" in succeeded(tmp_path / "outside").stdout


def test_the_command_solves(usr):
    assert "converged" in succeeded(usr / "bin/sennit", "solve", "--problem", "poisson3d:4").stdout


def test_an_mpi_program_under_the_command(usr):
    assert_takes_collectives(usr / "bin/sennit", {})


def test_a_kokkos_program_through_the_compiler(usr, tmp_path):
    assert_kokkos_loops_fuse(usr / "bin/sennit-c++", tmp_path, {})
