"""Python that is replayed while all that it read is as it was, and else recorded again."""

import collections
import contextlib
import gc
import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _core, _labels
from .._arrays import view
from .._numbers.number import Variable
from .._tracing import reads as reading
from .._tracing.calls import call
from .._tracing.reads import MISSING, Reads
from .._tracing.stand_ins import Unproved, bytes_of_number
from .._tracing.trace import current
from . import clock
from .entry import Entry, Outcome, entry_of
from .results import Results
from .undo import Undoing
from .walk import Lessons, TooLittle, Walk

Passes = tuple[bool, bool, bool]

MOST_ENTRIES = 16
# A number becomes a parameter once it has changed so often. Code is faster for a known integer.
CHANGES_OF_FLOAT, CHANGES_OF_INTEGER = 2, 4
# A region gives up once it has made so many more recordings than its replays have paid for.
MOST_RECORDINGS_UNPAID = 24
MOST_UNDONE = 2  # more than have succeeded
SPARE_VARIABLES = 8
SPARE_BYTES = 2**25
NO_STATEMENT = -1
KEEPS_CHANGING = "something that it reads keeps changing"
KEEPS_FAILING = "its compiled code keeps meeting a case that only NumPy handles"
RAISES = "a number that it computes for some pass raises, or has another type"
# It is better to trace a loop of so many iterations on each call than to run it in order.
LONG_LOOP = 2**15


class Failure(NamedTuple):
    statement: int
    reason: str
    follows_result: bool = False  # it might be recorded if the statements before it had run
    cause: type[Exception] = Unproved
    meets_append: bool = False

    @property
    def is_of_all(self) -> bool:
        """Whether no part of the statements is worth recording."""
        return issubclass(self.cause, TooLittle)


class Failed(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


def _worth_keeping(entries: Sequence[Entry]) -> tuple[Entry, ...]:
    """The newest. Each keeps its temporary arrays, which NumPy would have freed."""
    sizes = [each.temporary_bytes for each in entries[:MOST_ENTRIES]]
    most = max(sizes) * 3 // 2 + SPARE_BYTES
    return tuple(entries[: sum(total <= most for total in itertools.accumulate(sizes))])


class Region(_core.Replayer):
    """Calling it replays an entry, or else calls `_call_slowly`."""

    _waits = True  # a replay runs its work, and that which is pending
    _most_unpaid = MOST_RECORDINGS_UNPAID

    def __init__(self, passes: Passes = (True, True, True)) -> None:
        super().__init__()
        self._passes = passes
        self._start_afresh()

    def _start_afresh(self) -> None:
        """`_core.Replayer` also calls this in a child forked while another thread was in here."""
        self._entries: tuple[Entry, ...] = ()  # the newest first
        self._failure: Failure | None = None
        self._recordings = 0
        self._numbers: dict[Hashable, bytes] = {}  # by path, as they were last recorded
        self._changes: collections.Counter[Hashable] = collections.Counter()
        self._varying: set[Hashable] = set()
        self._may_vary = True
        self._undoing = Undoing()

    if TYPE_CHECKING:

        def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    def _walk(self, walk: Walk, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        raise NotImplementedError

    def _finish_of(self, walk: Walk, results: Results, result: Any) -> Any:
        return results.of(result)

    def _entry_of(
        self, walk: Walk, graph: _core.Graph, outcome: Outcome, results: Results
    ) -> Entry:
        save = self._undoing.saver(walk, graph, outcome.has_effects)
        return entry_of(walk, graph, outcome, results, save)

    def _outcome_of(self, walk: Walk, results: Results, result: Any) -> Outcome:
        finish = self._finish_of(walk, results, result)
        assign = walk.attributes.finish(walk.active.names, results.of)
        extend = walk.appends.finish(results.of) if walk.appends else None
        effects = [each for each in (assign, extend) if each]
        if not effects:
            return Outcome(result, finish, False)

        def with_effects(registers: Sequence[Any]) -> Any:
            for effect in effects:
                effect(registers)
            return finish(registers)

        return Outcome(result, with_effects, True)

    def _walk_function(self, walk: Walk, function: Any, arguments: Sequence[Any]) -> Any:
        raise Unproved("it reads a property")

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        self._lock()
        try:
            yield
        finally:
            self._unlock()

    def _attempt(self, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        """Records and replays. MISSING if Python has to run the code."""
        if self._failure or not can_launch():
            return MISSING
        with self._alone():
            if self._was_undone():
                return MISSING
            try:
                with clock.stopped():
                    self._add_entry(positional, named)
            except Failed as failed:
                self._failure = failed.failure
                return MISSING
            result = self._replay(positional, named, MISSING)
            if result is MISSING and not self._was_undone() and self._entries[0].fills_tables:
                self._failure = Failure(self._broken(positional, named), RAISES)
            return result

    def _was_undone(self) -> bool:
        """The latest replay. If that keeps happening, it gives up."""
        undoing = self._undoing
        statement, undoing.statement = undoing.statement, None
        if statement is not None and undoing.count > MOST_UNDONE + self._replays:
            self._failure, self._entries = Failure(statement, KEEPS_FAILING), ()
        return statement is not None

    def _broken(self, positional: tuple[Any, ...], named: dict[str, Any]) -> int:
        """The statement for which the newest entry does not suit."""
        newest = self._entries[0]
        broken = len(newest.steps.run(positional, named))
        return newest.statements[broken] if broken < len(newest.statements) else 0

    def _add_entry(self, positional: tuple[Any, ...], named: dict[str, Any]) -> Entry:
        self._recordings += 1
        if (
            self._entries
            and self._recordings - self._replays * self._entries[0].worth > self._most_unpaid
        ):
            statement, self._entries = self._broken(positional, named), ()
            raise Failed(Failure(statement, KEEPS_CHANGING))
        try:
            entry = self._recorded(positional, named, self._varying)
        except Failed:
            if not self._varying:
                raise
            entry = self._recorded(positional, named, set())  # perhaps one has to be known
            self._varying, self._may_vary = set(), False
        self._entries, self._latest = _worth_keeping((entry, *self._entries)), 0
        return entry

    def _recorded(
        self, positional: tuple[Any, ...], named: dict[str, Any], varying: set[Hashable]
    ) -> Entry:
        types: list[Any] = []
        lessons = Lessons()
        while True:
            reads = Reads(
                varying, [Variable("parameter", dtype=each) for each in types], self._waits
            )
            reads.statement, walk = NO_STATEMENT, Walk(reads, lessons)
            try:
                entry = self._captured(walk, positional, named)
            except Exception as error:
                if walk.must_restart:
                    continue
                if not reads.lacking:
                    why = _reason_for(error), walk.follows_result, type(error), walk.meets_append
                    failure = Failure(reads.statement, *why)
                    raise Failed(failure) from None
            if not reads.lacking:
                self._note_changes(reads)
                return entry
            types += reads.lacking[:1] * max(SPARE_VARIABLES, len(types))

    def _captured(self, walk: Walk, positional: tuple[Any, ...], named: dict[str, Any]) -> Entry:
        results, outcome = Results(walk, self._waits), list[Any]()

        def walk_function(function: Any, arguments: Sequence[Any]) -> Any:
            if _core.is_tracing():
                return call(current("a property"), function, arguments, {})
            return self._walk_function(walk, function, arguments)

        def body() -> None:
            walk.reads.walk, walk.reads.assigned = walk_function, walk.assigned
            reading.thread.reads, view.thread.borrowed = walk.reads, walk.borrowed
            try:
                result = self._walk(walk, positional, named)
                walk.lowering.settle()
                walk.check_arrays_pay()
                walk.reads.check_numbers_are_apart([*walk.arrays])
                outcome.append(self._outcome_of(walk, results, result))
                walk.reads.note_writes_to_tensors(walk.arrays)
                walk.check_may_try_again()
            finally:
                reading.thread.reads = view.thread.borrowed = None
                del walk.reads.walk, walk.reads.assigned
                _labels.thread.label = ""
                _core.set_line("", 0)
                walk.drop_names()
            if len(walk.made) > results.count_made or walk.reads.holds_private_view:
                gc.collect()  # a View that a cycle holds could not be fused away

        try:
            graph = _core.capture_as_calls(body, *self._passes)
            for label in set(graph.ordered_loops(LONG_LOOP)) & walk.reads.given_ints.keys():
                walk.reads.statement = walk.reads.given_ints[label]
                raise Unproved(f"the iterations of {label} may collide, unless its ints are known")
            return self._entry_of(walk, graph, outcome[0], results)
        finally:
            walk.reads.release()

    def _note_changes(self, reads: Reads) -> None:
        for path, number in reads.numbers.items():
            now = bytes_of_number(number)
            self._changes[path] += self._numbers.get(path, now) != now
            self._numbers[path] = now
            is_integer = hasattr(number, "__index__")
            most = CHANGES_OF_INTEGER if is_integer else CHANGES_OF_FLOAT
            if self._may_vary and (self._changes[path] >= most or path in reads.changing):
                self._varying.add(path)

    def _graph_for(self, positional: tuple[Any, ...], named: dict[str, Any]) -> tuple[Entry, Any]:
        """Runs nothing. Raises Failed."""
        for is_new in (False, True):
            for entry in [self._add_entry(positional, named)] if is_new else self._entries:
                registers = entry.steps.run(positional, named)
                if len(registers) == len(entry.statements) and (
                    graph := entry.graph_for(registers)
                ):
                    return entry, graph
        raise Failed(Failure(NO_STATEMENT, KEEPS_CHANGING))

    def _latest_graph(self) -> _core.Graph | None:
        with self._alone():
            graph = self._entries[self._latest].bindings[-1].graph if self._entries else None
            return graph if isinstance(graph, _core.Graph) else None


def can_launch() -> bool:
    return not (_core.is_recording_body() or _core.is_tracing() or _core.is_in_callback())


def _reason_for(error: Exception) -> str:
    text = str(error).partition("\n")[0]
    if "cannot look during a capture" in text:
        return "it looks at a result"
    return text if isinstance(error, Unproved) else f"recording it gave: {text}"
