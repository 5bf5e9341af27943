"""Runs Python in processes of its own: on several ranks, or on the CUDA backend."""

import re
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "system"))

from gpu import GPU, gpu_count, needs_cuda, needs_stand_in  # noqa: E402
from helpers import ROOT, SANITISED, output_of  # noqa: E402
from jobs import launcher_of, start  # noqa: E402

__all__ = [
    "GPU",
    "ROOT",
    "SANITISED",
    "assert_cases_pass",
    "gpu_count",
    "needs_cuda",
    "needs_stand_in",
    "output_of",
    "python",
]


def python(*args, ranks=None, mpi="openmpi", env=None):
    launcher = [launcher_of(mpi), "-n", ranks] if ranks else []
    return start([*launcher, sys.executable, *args], env=env, timeout=200)


def assert_cases_pass(file, *options, ranks=None, **others):
    """Each rank runs all the tests in `file`. Ranks stop at a failure, as they are out of step."""
    pytest = ["-m", "pytest", "-qx" if ranks else "-q", "-p", "no:cacheprovider", "--tb=short"]
    result = python(*pytest, HERE / file, *options, ranks=ranks, **others)
    passed = len(re.findall(r"\d+ passed", result.stdout))
    assert (result.returncode, passed) == (0, ranks or 1), result.stdout + result.stderr
