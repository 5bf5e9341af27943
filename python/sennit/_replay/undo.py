"""Array code whose checks fail must do as NumPy would, which is mostly to raise part of the way.

So a replay that may fail first copies the arrays that it will write. If it does fail, they are put
back, and Python runs the code.
"""

from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .walk import Walk

# NumPy takes longer over an operation, or an element, than it takes to copy so many bytes.
BYTES_PER_OPERATION, BYTES_PER_ELEMENT = 2048, 16


class CannotUndo(Exception):
    """The recording starts again, and leaves to Python whatever needs a check."""


class Undoing:
    """Of one region's replays."""

    def __init__(self) -> None:
        self.count = 0
        self.statement: int | None = None  # one with checks, if the latest has just been undone

    def saver(self, walk: Walk, graph: _core.Graph) -> Callable[[Sequence[Any]], Any] | None:
        """What `_core.Replayer` calls before a launch."""
        lowering, reads, statement = walk.lowering, walk.reads, walk.lowering.checking
        if statement is None or not graph.may_fail():
            return None
        written = [
            register
            for register, view in walk.arrays.items()
            if view._is_written and not reads.is_private(reads.values[register])
        ]
        most = BYTES_PER_OPERATION * lowering.operations + BYTES_PER_ELEMENT * lowering.elements
        if walk.uses_sennit or sum(reads.values[each].nbytes for each in written) > most:
            raise CannotUndo

        def save(registers: Sequence[Any]) -> Callable[[], None]:
            copies = [(registers[each], registers[each].copy("K")) for each in written]

            def restore() -> None:
                for array, copy in copies:
                    array[...] = copy
                self.count, self.statement = self.count + 1, statement

            return restore

        return save
