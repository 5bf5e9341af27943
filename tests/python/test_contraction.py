"""A Python kernel rounds each product, unless it asks for contraction."""

import functools
import math
from pathlib import Path

import numpy as np
import pytest

import sennit

A = np.linspace(0.1, 1, 100)
needs_fma = pytest.mark.skipif(" fma " not in Path("/proc/cpuinfo").read_text(), reason="no FMA")


def made(**options):
    @sennit.kernel(**options)
    def difference(i, y, a, b):
        y[i] = a[i] * a[i] - b[i] * b[i]

    return difference


def differences(kernel):
    sennit.parallel_for(len(A), kernel, y := np.ones(len(A)), A, A.copy())
    return y


def test_equal_products_cancel():
    def root(i, y, a, b):
        y[i] = math.sqrt(a[i] * a[i] - b[i] * b[i])

    assert not differences(root).any()


def test_reductions_scans_and_scalars_round_their_products():
    def excess(i, total, a):
        total += a[i] * a[i] - A[i] * A[i]

    def nested(i, y, a, b):
        y[i] = sennit.parallel_reduce(len(a), excess, a)

    def running(i, total, final, a):
        total += a[i] * a[i] - A[i] * A[i]

    assert sennit.parallel_reduce(len(A), excess, A).get() == 0
    assert sennit.parallel_scan(len(A), running, A).get() == 0
    assert not differences(nested).any()
    tenth = sennit.Scalar(0.1)
    assert (tenth * tenth - tenth * tenth).get() == 0


@needs_fma
def test_the_same_source_contracts_only_where_it_asks():
    for contract in (False, True, False):
        assert differences(made(contract=contract)).any() == contract
    assert differences(functools.partial(made(contract=True))).any()


def test_the_loops_own_kernel_decides():
    helper = made(contract=True)
    assert not differences(lambda i, y, a, b: helper(i, y, a, b)).any()


def test_only_a_function_can_ask():
    with pytest.raises(sennit.Error, match="for a def or a lambda"):
        sennit.kernel(functools.partial(made()), contract=True)
    with pytest.raises(sennit.Error, match="takes one function"):
        sennit.kernel(True)
