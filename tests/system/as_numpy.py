"""Checks a compiled NumPy function against NumPy, and prints the CPU that it was compiled for."""

import numpy as np

import sennit


def waves(x, halves):
    y = np.exp(-x) * np.sin(x) + np.floor(x) ** 1.5 + np.log1p(x**2) + halves
    return y, y.sum()


x = np.linspace(0, 9, 10_001)
halves = x.astype(np.float16)
compiled = sennit.graph(waves)
for ours, numpys in zip(compiled(x, halves), waves(x, halves), strict=True):
    np.testing.assert_allclose(ours, numpys, rtol=1e-13)
assert "in 1 kernel" in compiled.explain(), compiled.explain()
print(sennit.system_info().cpu)
