"""A replay that stops part of the way must leave what Python could have left.

So one that may do so first copies the arrays that it will write. If a check of array code fails,
they are put back, and Python runs the code, which mostly raises. They are also put back if a long
loop that assigns to attributes is interrupted, since those are assigned only at the end.
"""

from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .._tracing.stand_ins import Unproved
from .walk import Walk

# NumPy takes longer over an operation, or an element, than it takes to copy so many bytes.
BYTES_PER_OPERATION, BYTES_PER_ELEMENT = 2048, 16


class Undoing:
    """Of one region's replays."""

    def __init__(self) -> None:
        self.count = 0
        self.statement: int | None = None  # one with checks, if the latest has just been undone

    def saver(
        self, walk: Walk, graph: _core.Graph, assigns: bool
    ) -> Callable[[Sequence[Any]], Any] | None:
        """What `_core.Replayer` calls before a launch."""
        lowering, reads, statement = walk.lowering, walk.reads, walk.lowering.checking
        is_checked = statement is not None and graph.may_fail()
        may_stop = assigns and (walk.long_loops or (walk.uses_sennit and graph.may_fail()))
        if not (is_checked or may_stop):
            return None
        written = [
            register
            for register, view in walk.arrays.items()
            if view._is_written and not reads.is_private(reads.values[register])
        ]
        most = BYTES_PER_OPERATION * lowering.operations + BYTES_PER_ELEMENT * lowering.elements
        if walk.uses_sennit or sum(reads.values[each].nbytes for each in written) > most:
            walk.lessons.may_check &= not is_checked
            walk.lessons.may_assign &= not may_stop
            walk.restart()
            raise Unproved("it could not be undone")

        def save(registers: Sequence[Any]) -> Callable[[bool], None]:
            copies = [(registers[each], registers[each].copy("K")) for each in written]

            def restore(has_failed: bool) -> None:
                for array, copy in copies:
                    array[...] = copy
                if has_failed:
                    self.count, self.statement = self.count + 1, statement or 0

            return restore

        return save
