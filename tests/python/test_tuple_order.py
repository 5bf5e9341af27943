"""Plain tuples compare as Python's do, and MinLoc's and MaxLoc's pairs as the manual says."""

import itertools
import math

import numpy as np
import pytest
from kernels import agrees

import sennit
from sennit import MaxLoc, MinLoc

ROWS = np.array(list(itertools.product([0.0, 1.0, math.nan], repeat=4)))


def test_comparisons():
    def kernel(i, out, rows):
        a, b, c, d = rows[i]
        out[i, 0] = (a, b) < (c, d)
        out[i, 1] = (a, b) >= (c, d)
        out[i, 2] = [a, b, 1] > [c, d]
        out[i, 3] = (a, (b, i)) <= (c, (d, 40))
        out[i, 4] = (a, b) < (a, d)
        out[i, 5] = (a, b) == (a, d)

    agrees(len(ROWS), kernel, np.zeros((len(ROWS), 6), bool), ROWS)


def test_min_and_max():
    def kernel(i, out, rows):
        a, b, c, d = rows[i]
        out[i, 0], out[i, 1] = max((a, 0), (b, 1), (c, 2))
        out[i, 2], out[i, 3] = min([(a, b), (c, d)])
        out[i, 4], out[i, 5] = max((rows[i, k], k) for k in range(4))

    agrees(len(ROWS), kernel, np.zeros((len(ROWS), 6)), ROWS)


def test_a_tuple_is_not_ordered_against_a_list():
    def kernel(i, out):
        out[i] = (i, 1) < [i, 2]

    with pytest.raises(sennit.Error, match="only against a tuple"):
        sennit.parallel_for(2, kernel, np.zeros(2))


def by_branch(m, pair):
    if pair > m:
        m = pair
    return m


@pytest.mark.parametrize(
    ("reducer", "update"),
    [(MinLoc, min), (MaxLoc, max), (MaxLoc, lambda m, pair: max(pair, m)), (MaxLoc, by_branch)],
)
def test_an_accumulators_own_order_keeps_the_lowest_index(reducer, update):
    def kernel(i, m, x):
        m = update(m, (x[i], i))

    x = np.random.default_rng(1).integers(0, 9, 5000).astype(float)
    x[[0, 77, -1]] = math.nan
    result = sennit.parallel_reduce(len(x), kernel, x, reducer=reducer)
    serial = type(result)(math.inf if reducer is MinLoc else -math.inf, 2**63 - 1)
    for i in range(len(x)):
        serial = type(result)(*update(serial, (x[i], i)))
    first = (np.nanargmin if reducer is MinLoc else np.nanargmax)(x)
    assert (result.val.get(), result.loc.get()) == tuple(serial) == (x[first], first)
