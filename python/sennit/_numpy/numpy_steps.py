"""One of NumPy's own functions, as a step of the graph."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from .. import _core
from .._arrays.memory import Memory
from .._arrays.view import as_view
from .._tracing.stand_ins import Unproved
from .array import Array
from .in_graph import GraphLowering
from .views import copied


class _Operand:
    """It keeps no memory alive: the graph says where that is, each time that the step runs."""

    def __init__(self, array: Array) -> None:
        assert array.memory
        ghost = array.ghost
        self._offset = _core.address_of(ghost) - byte_bounds(array.memory.ghost)[0]
        self._last = -1, np.empty(0)
        self._memory = Memory.of(ghost)._replace(is_writable=True)

    def at(self, address: int) -> Any:
        last_address, array = self._last  # read once, since threads share it
        if address != last_address:
            array = self._memory._replace(address=address + self._offset).as_numpy(None)
            self._last = address, array
        return array


def run_in_numpy(
    lowering: GraphLowering, function: Callable[..., object], given: Sequence[Array], result: Array
) -> Array:
    """`function` takes the operands, and then an array of the result's layout to fill."""
    if not all(each.is_fixed for each in (*given, result)):
        raise Unproved("only NumPy can work on an array with no elements")
    arrays = [lowering.in_memory(copied(lowering, of) if of.moves else of) for of in given]
    made = lowering.allocated(result)
    parts = [_Operand(each) for each in (made, *arrays)]

    @np.errstate(all="ignore")
    def step(addresses: Sequence[int]) -> None:
        out, *operands = map(_Operand.at, parts, addresses)
        function(*operands, out)

    target, *sources = (as_view(of.memory.holder)._handle for of in (made, *arrays) if of.memory)
    lowering.note_loop()
    _core.record_on_addresses(lowering.label, target, sources, step)
    return made
