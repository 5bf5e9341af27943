"""One loop's tracing. It takes several passes, as each finds the types that the next declares."""

import math
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from .._core import Error
from .._numbers.kind import EXACT, Kind, merged

T = TypeVar("T")

MOST_PASSES = 200
MOST_UNROLLED_COPIES = 64


class PlacedError(Error):
    """One that names a kernel's line."""


class _Again(Exception):
    pass


class Trace:
    def __init__(self) -> None:
        # By the place of a construct: the kinds of the variables that it needs. They only widen.
        self.kinds: dict[Hashable, dict[Any, Kind]] = {}
        self.notes: set[Hashable] = set()
        self.is_stale = False  # this pass has learnt something, and its code will be thrown away
        self.path: tuple[Any, ...] = ()  # the calls and unrolled passes that lead here
        self.unrolled = 1  # how many copies of this code unrolling makes
        self.calls = 0  # that are open
        self.conditions = 0  # none, where every iteration is sure to come, and there is one
        self.loop_lengths: list[int] = []  # the most passes of each traced loop that is open
        self.frames: list[Any] = []
        self.windows: dict[int, Any] = {}  # by the id of an array from outside
        self.numbers_in_arrays: list[Any] = []  # arguments of no dimensions, which are read once
        self.arrays: Any = None  # the KernelLowering of this pass
        self.is_nest = False  # it is a plain loop of a `@graph` function, and no user's kernel
        self.attributes: dict[str, tuple[Any, str]] = {}  # that a nest assigns to, by key
        # In a nest: given a frame, a receiver and an item, it says whether it has traced the call.
        self.append: Callable[[Any, Any, Any], bool] | None = None
        self.active: Any = None  # the frame that is being traced
        self.most_copies = MOST_UNROLLED_COPIES
        self.statements = 0  # at most so many are run
        self.writes = 0  # to arrays and lists, that have been traced
        self.generators = 0  # that read arrays, and whose items have been asked for one by one
        self._made: dict[Hashable, Any] = {}
        self._wanted: dict[Hashable, Callable[[], Any]] = {}

    def kinds_at(self, site: Any) -> dict[Any, Kind]:
        return self.kinds.setdefault((self.path, site), {})

    def widen(
        self,
        kinds: dict[Any, Kind],
        key: Any,
        kind: Kind,
        by: Callable[[Kind, Kind], Kind] = merged,
    ) -> Kind:
        wider = by(kinds[key], kind) if key in kinds else kind
        if kinds.get(key) != wider:
            kinds[key], self.is_stale = wider, True
        return wider

    def repeats(self, depth: int = 0) -> int:
        """How often the open loops from `depth` inwards can run this code. None outlives EXACT."""
        return min(math.prod(self.loop_lengths[depth:]), EXACT)

    def note(self, fact: Hashable) -> None:
        """Something that the later passes have to know."""
        self.is_stale |= fact not in self.notes
        self.notes.add(fact)

    def made(self, key: Hashable, make: Callable[[], T]) -> T | None:
        """A View or a Variable, which can be made only between passes. None until it has been."""
        if key not in self._made:
            self._wanted[key], self.is_stale = make, True
        return self._made.get(key)

    def has_made(self, value: Any) -> bool:
        return any(value is each for each in self._made.values())

    def begin_pass(self) -> None:
        self.is_stale, self.path, self.unrolled, self.conditions = False, (), 1, 0
        self.arrays, self.active, self.statements = None, None, 0
        self.loop_lengths.clear()
        self.numbers_in_arrays.clear()
        self._made |= {key: make() for key, make in self._wanted.items()}
        self._wanted.clear()

    def release(self) -> None:
        """A View that a cycle kept would outlive its capture, and so could not be fused away."""
        for frame in self.frames:
            vars(frame).clear()
        for held in (self.windows, self.frames, self.attributes, self._made, self._wanted):
            held.clear()
        self.arrays = self.active = self.append = None

    def end_part(self) -> None:
        """Keeps the library from recording a stale pass."""
        if self.is_stale:
            raise _Again


class _OfThread(threading.local):
    trace: Trace | None = None


_thread = _OfThread()


def current(what: str) -> Trace:
    if _thread.trace is None:
        raise Error(f"{what} is for use in a kernel")
    return _thread.trace


def settled(record: Callable[[Trace], T]) -> T:
    """Calls `record` until a pass learns nothing."""
    trace = _thread.trace = Trace()
    try:
        for _ in range(MOST_PASSES):
            trace.begin_pass()
            try:
                return record(trace)
            except PlacedError as error:
                if not trace.is_stale:  # else a wrong guess may be the cause
                    # Its traceback shows only the tracer.
                    raise Error(*error.with_traceback(None).args) from error.__cause__
            except Exception:
                if not trace.is_stale:
                    raise
        raise Error("the types of this kernel's variables do not settle")
    finally:
        _thread.trace = None
        trace.release()
