"""One attempt at recording some Python."""

import contextlib
import dataclasses
import weakref
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from .. import _core
from .._arrays.foreign import as_numpy
from .._arrays.view import View, wrapped
from .._numpy.in_graph import GraphLowering
from .._tracing import attributes
from .._tracing.reads import MISSING, Reads
from .._tracing.stand_ins import Unproved
from .appends import Appends
from .attributes import Attributes

MOST_STATEMENTS = 50_000


class TooLittle(Unproved):
    def __str__(self) -> str:
        return "it is too little work to be worth a replay"


class OnlyNumbers(TooLittle):
    def __str__(self) -> str:
        return "it has no loop to record"


class ChangesContainer(Unproved):
    def __str__(self) -> str:
        return "it changes a list or a dict in a long loop, or where a result decides"


@dataclasses.dataclass
class Lessons:
    """What earlier attempts at a recording have found."""

    escaping: set[int] = dataclasses.field(default_factory=set)  # the arrays that it gives out
    nests: set[Any] = dataclasses.field(default_factory=set)  # loops that go no other way
    may_check: bool = True
    may_assign: bool = True  # to attributes


class Walk:
    def __init__(self, reads: Reads, lessons: Lessons) -> None:
        self.reads, self.lessons = reads, lessons
        self.must_restart = False  # with what it has learnt
        self.lowering = GraphLowering(
            reads, lessons.escaping, lessons.may_check, self._note_array_loop
        )
        self.attributes = Attributes(reads)
        self.appends: Appends | None = None  # if all that it records is a nest that may append
        self.meets_append = False  # in any nest
        self.active: Any = SimpleNamespace(names={}, caller=None)  # the frame that is being walked
        self.failed_nests: dict[tuple[Any, int], str] = {}  # why, by loop and passes made
        self.arrays: dict[int, View] = {}  # by register
        # By id, the Views and Variables that it has made.
        self.made: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.frames: list[Any] = []
        self.calls = 0  # that record
        self.has_own_calls = False  # to Sennit, as opposed to NumPy
        self.repeats_arrays = False
        self.bodies = 0  # that are open, and may be thrown away or run any number of times
        self.conditions = 0  # those of them that a result decides
        self.blocks = 0  # those that the user has asked to be recorded once
        self.loops = 0  # that are open
        self.long_loops = 0  # that it has recorded without unrolling
        self.statements = 0
        self.follows_result = (
            False  # the statement reads a name that only the graph has the value of
        )
        self.depth = 0  # of calls

    def _note_array_loop(self) -> None:
        self.calls += 1
        self.repeats_arrays |= self.loops > 0

    @property
    def uses_sennit(self) -> bool:
        return self.has_own_calls or bool(self.reads.handles or self.made)

    def assigned(self, register: int, name: str) -> Any:
        """See `Reads.assigned`."""
        value = self.active.names.get(attributes.key_of(register, name), MISSING)
        if getattr(type(value), "_is_undecided", False):
            raise Unproved(f"a result decides what {name} is")
        return value

    @contextlib.contextmanager
    def assigning_no_attribute(self) -> Iterator[None]:
        """For code that may not run, though the names that it sets are not joined."""
        before = attributes.among(self.active.names)
        yield
        after = attributes.among(self.active.names)
        if any(value is not before.get(key, MISSING) for key, value in after.items()):
            raise Unproved("it assigns to an attribute in a call that may run any number of times")

    def check_arrays_pay(self) -> None:
        lowering = self.lowering
        is_only_numpy = lowering.memories + lowering.loops > 0 and not self.uses_sennit
        if is_only_numpy and not (lowering.pays or self.repeats_arrays):
            raise TooLittle

    def borrowed(self, array: Any, label: str) -> View:
        """It does not keep the array alive: each replay finds it again."""
        if id(array) in self.reads.on_gpu:
            return self.reads.on_gpu[id(array)]
        register = self.reads.array_register(array)
        if register not in self.arrays:
            view = wrapped(as_numpy(array), self.reads.names[id(array)] or label, ())
            view._source = None  # which would keep it
            self.arrays[register] = view
        return self.arrays[register]

    @contextlib.contextmanager
    def inside(self, is_conditional: bool = False, is_block: bool = False) -> Iterator[None]:
        self.lowering.settle()
        outer = self.bodies, self.conditions, self.blocks
        self.bodies += 1
        self.conditions += is_conditional
        self.blocks += is_block
        self.lowering.is_allowed, self.lowering.is_in_body = not self.blocks, self.bodies > 0
        try:
            yield
        finally:
            self.bodies, self.conditions, self.blocks = outer
            self.lowering.is_allowed, self.lowering.is_in_body = not self.blocks, self.bodies > 0
            self.lowering.abandon()

    @contextlib.contextmanager
    def body(self, call: str, is_conditional: bool = False) -> Iterator[_core.Body]:
        """What it records is thrown away unless it is ended."""
        self.lowering.settle()
        body = _core.Body(call)
        try:
            with self.inside(is_conditional):
                yield body
        finally:
            body.discard()

    @property
    def records_elements(self) -> bool:
        """Elsewhere, Python reads or writes one sooner than a kernel would."""
        return bool(self.bodies or self.loops or self.lowering.loops)

    def note_look(self) -> None:
        if self.blocks:
            raise Unproved("it looks at a result, in a body that is recorded once")

    def note_change(self) -> None:
        """To one of its own lists or dicts."""
        if self.bodies:
            raise ChangesContainer

    def note_transfer(self) -> None:
        """Another rank may run the same loop in Python, and would not agree on its passes."""
        if self.conditions:
            raise Unproved("it communicates where a result decides")

    def restart(self) -> None:
        """With a lesson that changes what it records, and so the numbers of its arrays."""
        self.lessons.escaping.clear()
        self.must_restart = True

    def check_may_try_again(self) -> None:
        """After an exception."""
        if self.must_restart or self.reads.lacking or self.statements > MOST_STATEMENTS:
            raise Unproved("it is too long to record")

    def drop_names(self) -> None:
        """A View that a cycle kept would outlive the capture, and so could not be fused away."""
        for frame in self.frames:
            vars(frame).clear()
        self.frames.clear()
        self.attributes.targets.clear()
        self.failed_nests.clear()
        self.active = self.appends = None
        self.lowering.release()
