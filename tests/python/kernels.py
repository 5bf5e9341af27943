"""Python itself is the oracle: a kernel is a function that it can call on each index."""

import itertools

import numpy as np
import pytest

import sennit


def in_python(over, kernel, *args):
    dimensions = over if isinstance(over, tuple) else (over,)
    ranges = [each if isinstance(each, range) else range(each) for each in dimensions]
    with np.errstate(all="ignore"):
        for indices in itertools.product(*ranges):
            kernel(*indices, *args)


def agrees(over, kernel, *args, rtol=0):
    """Runs it both ways, on copies of the arrays, and compares them."""
    ours, theirs = ([a.copy() if isinstance(a, np.ndarray) else a for a in args] for _ in range(2))
    sennit.parallel_for(over, kernel, *ours)
    in_python(over, kernel, *theirs)
    changed = False
    for got, wanted, before in zip(ours, theirs, args, strict=True):
        if isinstance(got, np.ndarray):
            if rtol:
                np.testing.assert_allclose(got, wanted, rtol=rtol)
            else:
                assert_same(got, wanted)
            changed |= not np.array_equal(wanted, before)
    assert changed, "the kernel writes nothing"


def assert_same(got, wanted):
    """To the bit, but for which NaN."""
    np.testing.assert_array_equal(got, wanted)
    if wanted.dtype.kind in "fc":
        for ours, theirs in ((got.real, wanted.real), (got.imag, wanted.imag)):
            np.testing.assert_array_equal(np.isnan(ours), np.isnan(theirs))
            numbers = ~np.isnan(theirs)
            np.testing.assert_array_equal(np.signbit(ours[numbers]), np.signbit(theirs[numbers]))


def both_fail(over, kernel, *args, match):
    """Python raises, and so does Sennit, with these words."""
    ours, theirs = ([a.copy() if isinstance(a, np.ndarray) else a for a in args] for _ in range(2))
    with pytest.raises((ArithmeticError, AssertionError, IndexError, TypeError, ValueError)):
        in_python(over, kernel, *theirs)
    with pytest.raises(sennit.Error, match=match):
        sennit.parallel_for(over, kernel, *ours)


def elementwise(function, *arrays, dtype=None):
    """`function` of each element, in a kernel."""

    def apply(i, out):
        out[i] = function(*[array[i] for array in arrays])

    out = np.zeros(len(arrays[0]), dtype or arrays[0].dtype)
    sennit.parallel_for(len(out), apply, out)
    return out


def axpy(i, y, a, x):
    y[i] += a * x[i]


def add_up(i, total, x):
    total += x[i]
