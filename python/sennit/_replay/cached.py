"""`@graph`: a function that is replayed wherever that is proved to do what it would."""

import collections
import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

import numpy as np

from .. import _core
from .._core import Error, GraphStats, TuneReport
from .._graphs.builder import capture
from .._graphs.graph import Graph
from .._numbers.number import described
from .._tracing.reads import MISSING
from .._tracing.source import definition_of
from . import explaining, heap
from .branches import RESULT
from .region import NO_STATEMENT, Failed, Passes, Region, can_launch
from .runs import run_each
from .split import Split
from .walk import OnlyNumbers, Walk
from .walker import SUSPENDS, called, end_frame, frame_for, walked

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")

# What fell back is tried again for arguments that are so many times as large.
GROWTH = 8


class GraphFunction(Region, Generic[P, R]):
    """What `@graph` makes of a function."""

    def __init__(
        self, function: Callable[P, R], passes: Passes, callers: tuple[Any, ...] = ()
    ) -> None:
        """`callers` has the code of those whose helper it is."""
        if not callable(function):
            raise Error(f"@sennit.graph takes a function, and this is {described(function)}")
        functools.update_wrapper(self, function, updated=())
        self._function, self._callers = function, callers
        self._of_instances: dict[int, GraphFunction[P, R]] = {}  # by id
        self._spare = collections.deque[GraphFunction[P, R]](maxlen=1)
        super().__init__(passes)

    def _start_afresh(self) -> None:
        super()._start_afresh()
        self._split: Split | None = None
        self._size = 0  # of the arguments for which it fell back

    if TYPE_CHECKING:

        def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def _parts(self) -> Split | None:
        """None unless it is a function or a method, with source."""
        function = self._function.__func__ if type(self._function) is MethodType else self._function
        if type(function) is not FunctionType or function.__code__.co_flags & SUSPENDS:
            return None
        if not self._split or self._split.code is not function.__code__:
            definition = definition_of(function)
            self._split = (
                Split(function, definition, self._passes, self._helper) if definition else None
            )
        return self._split

    def _helper(self, function: FunctionType) -> "GraphFunction[Any, Any] | None":
        """None for a recursive call, which would use up the stack sooner."""
        assert self._split
        callers = (*self._callers, self._split.code)
        return (
            None if function.__code__ in callers else GraphFunction(function, self._passes, callers)
        )

    def _is_idle(self) -> bool:
        """Whether Python runs all of it."""
        split = self._split
        return bool(self._failure) and not (split and split.is_possible and not split.is_idle)

    def _regions(self) -> Iterator[Region]:
        if self._failure and self._split:
            yield from self._split.regions()
        else:
            yield self

    def _walk(self, walk: Walk, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        reads = walk.reads
        arguments, options = reads.items(0, positional), reads.entries(1, named)
        if not (split := self._parts()):
            return called(walk, reads.constant(self._function), arguments, options)
        if type(self._function) is MethodType:
            arguments.insert(0, reads.constant(self._function.__self__))
        frame = frame_for(walk, split.function, arguments, options)
        exits = run_each(frame, split.body)
        if self._callers and not walk.calls:
            raise OnlyNumbers
        return end_frame(frame, exits, None)[RESULT]

    def _walk_function(self, walk: Walk, function: Any, arguments: Sequence[Any]) -> Any:
        return walked(walk, function, arguments, {})

    def _call_slowly(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """When no entry suits."""
        if (
            self._failure
            and _size_of((*args, *kwargs.values()) if kwargs else args) > GROWTH * self._size
        ):
            self._failure = self._split = None
        if self._is_idle() or not can_launch():
            return self._function(*args, **kwargs)
        had_failed = self._failure is not None
        heap.keep_freed_arrays()
        if (result := self._attempt(args, kwargs)) is not MISSING:
            return result
        split = self._parts()
        known = dict(split.failures) if split else {}
        if not had_failed:
            self._size = _size_of((*args, *kwargs.values()))
        try:
            if not (self._failure and split and split.is_possible):
                return self._function(*args, **kwargs)
            if not had_failed and self._failure.statement != NO_STATEMENT:
                split.note(split.body, self._failure)
            if type(self._function) is MethodType:
                return split(self._function.__self__, *args, **kwargs)
            return split(*args, **kwargs)
        except BaseException:
            # A mistake in one call should not slow all the others.
            self._failure = self._failure if had_failed else None
            if split:
                split.forget_all_but(known)
            raise

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: "GraphFunction[Concatenate[Any, Q], R]", instance: object, owner: type | None = None
    ) -> "GraphFunction[Q, R]": ...
    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        """As a method, it has recordings for each instance, for as long as that lives."""
        if instance is None:
            return self
        own = self._of_instances.get(id(instance))
        if own is None:
            own = self
            with contextlib.suppress(TypeError):  # if it has slots, and takes no weak reference
                weakref.finalize(instance, self._release, id(instance)).atexit = False
                own = self._spare.pop() if self._spare else type(self)(self._function, self._passes)
                self._of_instances[id(instance)] = own
        return _Method(own, instance)

    def _release(self, instance: int) -> None:
        """The next instance inherits its recordings, unless they keep Views alive."""
        if own := self._of_instances.pop(instance, None):
            entries = [entry for part in (own, *own._regions()) for entry in part._entries]
            is_too_little = own._failure and own._failure.is_of_all
            if not (is_too_little or any(entry.keeps_memory for entry in entries)):
                self._spare.append(own)

    def __reduce__(self) -> Any:
        return self.__qualname__  # type: ignore[attr-defined]

    def capture(self, *args: P.args, **kwargs: P.kwargs) -> Graph:
        """As `sennit.capture`: a snapshot for these arguments, which nothing has run."""
        fuse, pipeline, overlap = self._passes
        call = functools.partial(self._function, *args, **kwargs)
        return capture(call, fuse=fuse, pipeline=pipeline, overlap=overlap)

    def _whole(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, _core.Graph]:
        """Its entry and graph for these arguments, though nothing is run."""
        try:
            entry, graph = self._graph_for(args, kwargs)
        except Failed as failed:
            split, (place, reason, *_) = self._parts(), failed.failure
            line = f" at line {split.body[place].lineno}" if split and place >= 0 else ""
            raise Error(
                f"{self._function!r} is not one graph, since{line} {reason}. Call it, and then use "
                "explain() with no arguments, or SENNIT_TUNE"
            ) from None
        return entry, _core.capture(lambda: None, *self._passes) if graph is True else graph

    def _graphs(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Graph]:
        with self._alone():
            if args or kwargs or not (self._entries or self._failure or self._recordings):
                return [Graph(self._whole(args, kwargs)[1])]
            return [Graph(found) for part in self._regions() if (found := part._latest_graph())]

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """As `Graph.explain`, for the latest call, with the lines that Python runs on each call.

        Given arguments, it describes the one graph that it would be for those, and runs nothing.
        """
        split = self._split if self._failure and not (args or kwargs) else None
        lines = explaining.text_of(split.lines_in_python() if split and split.is_possible else ())
        graphs = "".join(each.explain() for each in self._graphs(args, kwargs))
        if self._failure and not (lines or graphs):
            return f"it runs in Python on each call, since {self._failure.reason}\n"
        return graphs + lines

    def stats(self, *args: Any, **kwargs: Any) -> GraphStats:
        """As `Graph.stats`, for these arguments; with none, of the latest call's longest graph."""
        empty = Graph(_core.capture(lambda: None, *self._passes))
        graphs = self._graphs(args, kwargs) or [empty]
        return max((each.stats() for each in graphs), key=lambda stats: stats.loops)

    def tune(self, *args: Any, **options: Any) -> TuneReport:
        """Tunes it for these arguments. The options are those of `Graph.tune`."""
        with self._alone():
            entry, graph = self._whole(args, {})
            report = Graph(graph).tune(**options)
            # The others are made again from this one, with its knobs.
            entry.bindings[:] = [
                each for each in entry.bindings if each.graph is graph
            ] or entry.bindings
            return report

    def _repr_svg_(self) -> str | None:
        return Graph(found)._repr_svg_() if (found := self._latest_graph()) else None

    def __repr__(self) -> str:
        return f"<sennit.graph of {self._function!r}>"


class _Timed(GraphFunction[P, R]):
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = explaining.timed(self, functools.partial(super().__call__, *args, **kwargs))
        return result


def _size_of(arguments: Sequence[Any]) -> int:
    size = 1
    for each in arguments:
        size += each.size if type(each) is np.ndarray else abs(each) if type(each) is int else 0
    return size


class _Method(functools.partial[Any]):
    """A GraphFunction, with its instance."""

    def __getattr__(self, name: str) -> Any:
        function: Any = self.func
        found = getattr(function, name)
        if name not in ("capture", "tune", "explain", "stats"):
            return found

        def with_instance(*args: Any, **kwargs: Any) -> Any:
            is_of_latest = name in ("explain", "stats") and not (args or kwargs)
            if is_of_latest and (function._entries or function._failure):
                return found()
            return found(*self.args, *args, **kwargs)

        return with_instance

    def __eq__(self, other: object) -> bool:
        return type(other) is _Method and self.func is other.func and self.args[0] is other.args[0]

    def __hash__(self) -> int:
        return hash((self.func, id(self.args[0])))

    def __reduce__(self) -> Any:
        return getattr, (self.args[0], self.__name__)


@overload
def graph(function: Callable[P, R], /) -> GraphFunction[P, R]: ...
@overload
def graph(
    *, fuse: bool = True, pipeline: bool = True, overlap: bool = True
) -> Callable[[Callable[P, R]], GraphFunction[P, R]]: ...
def graph(
    function: Any = None, /, *, fuse: bool = True, pipeline: bool = True, overlap: bool = True
) -> Any:
    """The same function, with its loops recorded, fused and replayed.

    It has the results, effects and exceptions of the undecorated function, on every call. What
    cannot be proved to record the same again is left to Python, and `explain()` names those lines.
    """
    if function is None:
        return functools.partial(graph, fuse=fuse, pipeline=pipeline, overlap=overlap)
    kind = _Timed if _core.explains_at_exit() else GraphFunction
    return kind(function, (fuse, pipeline, overlap))
