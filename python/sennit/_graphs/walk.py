"""One attempt at recording some Python."""

import weakref
from typing import Any

from .._arrays.foreign import as_numpy
from .._arrays.view import View, wrapped
from .._tracing.reads import Reads


class Walk:
    def __init__(self, reads: Reads) -> None:
        self.reads = reads
        self.arrays: dict[int, View] = {}  # by register
        # By id, the Views and Variables that it has made.
        self.made: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.frames: list[Any] = []
        self.calls = 0  # that record
        self.changes = 0  # to its own lists and dicts
        self.statements = 0
        self.depth = 0  # of calls

    def borrowed(self, array: Any, label: str) -> View:
        """It does not keep the array alive: each replay finds it again."""
        register = self.reads.array_register(array)
        if register not in self.arrays:
            view = wrapped(as_numpy(array), self.reads.names[id(array)] or label, ())
            view._source = None  # which would keep it
            self.arrays[register] = view
        return self.arrays[register]

    def drop_names(self) -> None:
        """A View that a cycle kept would outlive the capture, and so could not be fused away."""
        for frame in self.frames:
            vars(frame).clear()
        self.frames.clear()
