"""Three plain loops, captured as one graph. Fusion removes the temporary."""

import numpy as np

import sennit


@sennit.kernel
def square(i, out, x):
    out[i] = x[i] * x[i]


@sennit.kernel
def add_up(i, total, x):
    total += x[i]


@sennit.kernel
def scale(i, y, x, norm):
    y[i] = x[i] / norm


@sennit.graph
def normalise(y, x):
    squares = sennit.View(len(x))
    sennit.parallel_for(len(x), square, squares, x)
    norm = np.sqrt(sennit.parallel_reduce(len(x), add_up, squares))
    sennit.parallel_for(len(x), scale, y, x, norm)


x = np.ones(1_000_000)
y = np.empty_like(x)
normalise(y, x)
print(normalise.explain())
print("y[0] =", y[0])
