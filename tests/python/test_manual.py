"""The manual's Python snippets run, after the names that they take as given."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
GIVEN = """
import numpy as np, sennit
x, y, u, v = np.ones(4), np.ones(4), np.arange(9.0) ** 2, np.arange(9.0) ** 2
inside, dt, tolerance, rows, cols = range(1, 8), sennit.Variable(1.0), 1e-6, 4, 4
def smooth(i, v, u): v[i] = (u[i - 1] + u[i + 1]) / 2
def difference(i, total, u, v): total += abs(u[i] - v[i])
def residual(i, j, total, u): total += u[i, j] + 1
def add_up(i, total, x): total += x[i]
def scale(i, y, x, norm): y[i] = x[i] / norm
"""


@pytest.mark.parametrize(
    ("page", "check"),
    [
        ("README.md", "normalise(y, x); assert y[0] == 0.5; diffuse(u, 1); assert u[1] == 1.5"),
        (
            "docs/numpy.md",
            "assert diffuse(u, 50) == 64; substitute(2 * np.eye(4), x); assert x[3] == 0.5",
        ),
        ("docs/python.md", "assert y[0] == 3 and abs(u[1] - 8) < 1e-3"),
        ("docs/python-kernels.md", "sennit.parallel_for(4, check_cell, x, y)"),
        ("docs/ranks.md", "assert step(u) == 16"),
    ],
)
def test_a_page(page, check, tmp_path):
    snippets = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)
    script = tmp_path / "page.py"
    script.write_text("\n".join([GIVEN, *snippets, check]))
    assert runpy.run_path(str(script))
