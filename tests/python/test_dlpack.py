"""Arrays that share their memory by DLPack alone, of either version."""

import numpy as np
import pytest

import sennit


class Current:
    def __init__(self, inside):
        self.__dlpack__, self.__dlpack_device__ = inside.__dlpack__, inside.__dlpack_device__


class Old:
    def __init__(self, inside):
        self._inside, self.__dlpack_device__ = inside, inside.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self._inside.__dlpack__()


class IgnoresTheVersion(Old):
    def __dlpack__(self, **options):
        return self._inside.__dlpack__()


class Immutable(bytes):
    def __dlpack__(self, stream=None):
        return np.zeros(3).__dlpack__()


def count(i, y):
    y[i] += i


@pytest.mark.parametrize("producer", [Current, Old, IgnoresTheVersion])
def test_loops_write_in_place(producer):
    inside = np.zeros(6)
    y = producer(inside[::2])
    sennit.parallel_for(3, count, y)
    step = sennit.graph(lambda y: sennit.parallel_for(3, count, y))
    step(y)
    step(y)
    assert list(inside) == [0, 0, 3, 0, 6, 0]


def test_what_the_producer_calls_read_only_stays_so():
    inside = np.zeros(3)
    inside.flags.writeable = False
    for y in (Current(inside), Immutable()):
        with pytest.raises(sennit.Error, match="read-only"):
            sennit.parallel_for(3, count, y)
