"""`@graph`: a function that is captured on its first call, and replayed after."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator
from types import MethodType
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    NamedTuple,
    ParamSpec,
    Self,
    TypeVar,
    overload,
)

from .. import _core
from .._core import Error, GraphStats, TuneReport
from .._numbers.number import described
from .arguments import Arguments, with_views
from .builder import capture
from .entry import Entry
from .graph import Graph
from .results import Finish

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")

MOST_ENTRIES = 16
MOST_SHORTCUTS = 16
CAPTURES_BEFORE_WARNING = 20  # with no replay between them


class Shortcut(NamedTuple):
    """For arguments seen before. `_core.Replayer` reads the fields by their places."""

    expected: tuple[Any, ...]
    guards: tuple[Any, ...]
    graph: _core.Graph
    finish: Finish | None
    scalar: tuple[Any, ...] | None
    entry: Entry


class GraphFunction(_core.Replayer, Generic[P, R]):
    """What `@graph` makes of a function."""

    def __init__(self, function: Callable[P, R], passes: tuple[bool, bool, bool]) -> None:
        if not callable(function):
            raise Error(f"@sennit.graph takes a function, and this is {described(function)}")
        super().__init__()
        functools.update_wrapper(self, function, updated=())
        self._function, self._passes = function, passes
        self._start_afresh()

    def _start_afresh(self) -> None:
        """`_core.Replayer` also calls this in a child forked while another thread was in here."""
        self._entries: list[Entry] = []  # the last used first
        self._shortcuts: tuple[Shortcut, ...] = ()
        self._latest: _core.Graph | None = None
        self._replayed: Shortcut | None = None  # since `_latest` was set
        self._captures_in_a_row = 0

    if TYPE_CHECKING:

        def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        self._lock()
        try:
            if self._replayed:
                self._latest, self._replayed, self._captures_in_a_row = (
                    self._replayed.graph,
                    None,
                    0,
                )
            yield
        finally:
            self._unlock()

    def _call_slowly(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """When no shortcut fits."""
        if _core.is_recording_body() or _core.is_tracing():
            positional, named = with_views((args, kwargs))
            return self._function(*positional, **named)
        with self._alone():
            arguments = Arguments(args, kwargs)
            entry, graph = self._prepared(arguments)
            graph.launch()
            return entry.finish(arguments.leaves) if entry.finish else None

    def _prepared(self, arguments: Arguments) -> tuple[Entry, _core.Graph]:
        suited = (entry for entry in self._entries if entry.suits(arguments))
        entry = next((entry for entry in suited if _core.first_broken(entry.guards) < 0), None)
        if entry is None:
            entry = self._captured(arguments)
        else:
            self._captures_in_a_row = 0
        entry.take_scalars(arguments)
        graph = self._latest = entry.graph_for(arguments, self._forget)
        if not entry.carried:
            self._entries = [entry, *(e for e in self._entries if e is not entry)][:MOST_ENTRIES]
            if (expected := arguments.expected()) is not None:
                self._forget(graph)
                kept = [each for each in self._shortcuts if each.entry in self._entries]
                shortcut = Shortcut(
                    expected, entry.guards, graph, entry.finish, entry.scalar, entry
                )
                self._shortcuts = (shortcut, *kept)[:MOST_SHORTCUTS]
        return entry, graph

    def _forget(self, graph: _core.Graph) -> None:
        self._shortcuts = tuple(each for each in self._shortcuts if each.graph is not graph)

    def _captured(self, arguments: Arguments) -> Entry:
        entry = Entry(self._function, arguments, self._passes)
        self._captures_in_a_row += 1
        if self._captures_in_a_row == CAPTURES_BEFORE_WARNING:
            cause = (
                f"it changes {entry.carried}" if entry.carried else "something that it uses differs"
            )
            warnings.warn(
                f"{entry.name} is captured on every call, which is slow, since {cause} each time. "
                "A number that changes can be a sennit.Variable",
                RuntimeWarning,
                stacklevel=4,
            )
        return entry

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: "GraphFunction[Concatenate[Any, Q], R]", instance: object, owner: type | None = None
    ) -> "GraphFunction[Q, R]": ...
    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        """As a method, it has captures for each instance, which that holds."""
        if instance is None:
            return self
        names, key = getattr(instance, "__dict__", None), f"_sennit_graph_{id(self)}"
        if not isinstance(names, dict):
            return MethodType(self, instance)
        bound = names.get(key)
        if bound is None or bound._function.__self__ is not instance:
            bound = names[key] = _OfInstance(MethodType(self._function, instance), self._passes)
        return bound

    def __reduce__(self) -> Any:
        return self.__qualname__  # type: ignore[attr-defined]

    def capture(self, *args: P.args, **kwargs: P.kwargs) -> Graph:
        """A Graph of its own for these arguments, which nothing has run."""
        fuse, pipeline, overlap = self._passes
        positional, named = with_views((args, kwargs))
        call = functools.partial(self._function, *positional, **named)
        return capture(call, fuse=fuse, pipeline=pipeline, overlap=overlap)

    def _graph(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Graph:
        with self._alone():
            if self._latest and not (args or kwargs):
                return Graph(self._latest)
            return Graph(self._prepared(Arguments(args, kwargs))[1])

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """As `Graph.explain`, for these arguments, or with none for the latest call's."""
        return self._graph(args, kwargs).explain()

    def stats(self, *args: Any, **kwargs: Any) -> GraphStats:
        """As `Graph.stats`, for these arguments, or with none for the latest call's."""
        return self._graph(args, kwargs).stats()

    def tune(self, *args: Any, **options: Any) -> TuneReport:
        """Tunes it for these arguments. The options are those of `Graph.tune`."""
        with self._alone():
            entry, graph = self._prepared(Arguments(args, {}))
            report = Graph(graph).tune(**options)
            entry.keep_only(graph)
            self._shortcuts = ()
            return report

    def _repr_svg_(self) -> str | None:
        with self._alone():
            return Graph(self._latest)._repr_svg_() if self._latest else None

    def __repr__(self) -> str:
        return f"<sennit.graph of {self._function!r}>"


class _OfInstance(GraphFunction[P, R]):
    def __reduce__(self) -> Any:
        return type(None), ()  # a copy of the instance captures for itself


@overload
def graph(function: Callable[P, R], /) -> GraphFunction[P, R]: ...
@overload
def graph(
    *, fuse: bool = True, pipeline: bool = True, overlap: bool = True
) -> Callable[[Callable[P, R]], GraphFunction[P, R]]: ...
def graph(
    function: Any = None, /, *, fuse: bool = True, pipeline: bool = True, overlap: bool = True
) -> Any:
    """Captures a function's calls when it is first called, and replays them after.

    It is captured again for other shapes, types or Python numbers, and when a global, a closure's
    variable or an attribute that it reaches has changed. Other arrays of the same shapes need no
    capture. It is given each array as a View.
    """
    if function is None:
        return lambda decorated: GraphFunction(decorated, (fuse, pipeline, overlap))
    return GraphFunction(function, (fuse, pipeline, overlap))
