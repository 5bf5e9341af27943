"""Sennit beside other packages that bring an LLVM, or a SLEEF, of their own."""

import importlib.util
import subprocess
import sys

import pytest

# Each imports one package, and defines a function that works with it.
SENNIT = """
import math, sennit

def use_sennit():
    def circle(i, total):
        total += math.sin(i) ** 2 + math.cos(i) ** 2

    assert round(sennit.parallel_reduce(100_000, circle).get()) == 100_000
"""
NUMBA = """
import numba, numpy as np

def use_numba():
    @numba.njit
    def total(x):
        return np.sin(x[0]) + x[1]

    assert total(np.array([0.0, 2.0])) == 2
"""
TORCH = """
import torch

def use_torch():
    x = torch.linspace(0, 1, 100_000, dtype=torch.float64)
    assert torch.allclose(x.sin() ** 2 + x.cos() ** 2, torch.ones_like(x))
"""
SOURCES = {"sennit": SENNIT, "numba": NUMBA, "torch": TORCH}


@pytest.mark.parametrize("sennit_first", [True, False], ids=["before", "after"])
@pytest.mark.parametrize("neighbour", ["numba", "torch"])
def test_import_order(neighbour, sennit_first, tmp_path, monkeypatch):
    if importlib.util.find_spec(neighbour) is None:
        pytest.skip(f"{neighbour} is not installed")
    first, second = ("sennit", neighbour) if sennit_first else (neighbour, "sennit")
    script = tmp_path / "script.py"
    script.write_text(f"{SOURCES[first]}{SOURCES[second]}\nuse_{first}()\nuse_{second}()\n")
    monkeypatch.setenv("SENNIT_CACHE_DIR", str(tmp_path))  # so that our LLVM has to compile
    result = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr) == (0, "")
