"""The one assignment in which NumPy does not read all of the right side first.

Between two vectors whose strides have one sign, it copies in place: downwards in memory if the
source starts lower. That gives something else only if the strides differ, as in `a[1] = a[:, 3]`.
"""

import functools
from typing import Any

import numpy as np

from .._numbers.arithmetic import where
from .._tracing.stand_ins import Unproved
from .._tracing.window import window_of
from .array import Array, Indices, is_one
from .folding import in_turn
from .layouts import blank, check_broadcasts_to
from .lowering import Lowering


@functools.cache
def _copies_in_place() -> bool:
    square = np.arange(16).reshape(4, 4)
    square[1] = square[:, 3]
    return bool(square[1, 1] != 7)


def _address(array: Array, index: Any) -> Any:
    """In its memory."""
    assert array.memory
    window = window_of(array.memory.holder)
    places = window.places(array.place([*[0] * (array.ndim - 1), index]))
    return sum(place * step for place, step in zip(places, window.memory_strides, strict=True))


def copied_as_numpy_does(lowering: Lowering, target: Array, source: Array) -> bool:
    """False, and nothing is done, unless it is such an assignment."""
    steps = target.ghost.strides[-1], source.ghost.strides[-1]
    are_vectors = target.ndim == 1 and not (is_one(target.shape[0]) or is_one(source.shape[-1]))
    is_doubtful = are_vectors and steps[0] != steps[1] and steps[0] * steps[1] > 0
    if not (is_doubtful and source.memory and _copies_in_place()):
        return False
    if not lowering.is_same_memory(target, source):
        if lowering.are_known_to_overlap(target, source):
            raise Unproved("NumPy copies between arrays that overlap, in an order of its own")
        return False
    are_placed = all(of.is_fixed and not of.moves for of in (target, source))
    if (
        are_placed
        and target.memory is source.memory
        and not np.shares_memory(target.ghost, source.ghost)
    ):
        return False
    if (
        source.dtype != target.dtype
        or source.part != target.part
        or not target.ghost.flags.writeable
    ):
        raise Unproved("NumPy copies between arrays that overlap, in an order of its own")
    check_broadcasts_to(source.shape, target.shape)
    extent, read = target.shape[0], source.reader()

    def copy(_: Indices) -> None:
        lowest = 0 if steps[0] > 0 else extent - 1
        is_downwards = _address(source, lowest) < _address(target, lowest)

        def step(count: Any) -> None:
            index = where(is_downwards == (steps[0] > 0), extent - 1 - count, count)
            target.write([index], read([*[0] * (source.ndim - 1), index]))

        in_turn(0, extent, step)

    lowering.settle()
    lowering.count(0, target.longest)
    lowering.loop(blank([1], bool), copy)
    return True
