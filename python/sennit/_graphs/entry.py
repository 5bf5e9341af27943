"""One capture of a `@graph` function, and when it may be replayed."""

import inspect
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from .. import _core
from .._arrays import view
from .._arrays.foreign import Array, as_numpy, is_array
from .._arrays.view import View, wrapped
from .._core import Error
from .._numbers.number import Scalar, Variable, scalar
from .._structures import mapped
from .arguments import Arguments
from .body import locked
from .changes import Change, changes_in, holds_data, rebinding_error
from .contents import content_guards
from .guards import MISSING
from .reach import Reach
from .results import Finish, Finishers, storage_of

MOST_BINDINGS = 16
MOST_BINDINGS_OF_VIEWS = 4  # which a graph keeps alive


class Binding(NamedTuple):
    """The graph, for arguments in certain places."""

    graph: _core.Graph
    handles: list[_core.Handle]


class Captured(NamedTuple):
    graph: _core.Graph
    result: Any
    read: list[Array]  # by Python
    wrapped: list[View]


class Entry:
    def __init__(self, function: Any, arguments: Arguments, passes: tuple[bool, ...]) -> None:
        self.key = arguments.key
        self.name = getattr(function, "__name__", type(function).__name__)
        self._objects = arguments.objects  # so that their ids stay theirs
        self._labels = _labels(function, arguments)
        self._slots = {place: Variable(dtype=s.dtype) for place, s in arguments.scalars.items()}
        roots = [("", each) for each in (function, *arguments.objects)]

        before = Reach(roots)
        owners: list[Any] = list(arguments.arrays.values())
        passed = self._passed(arguments, owners)
        handles = [passed[place]._handle for place in arguments.arrays]
        handles += arguments.handles.values()
        sources = [weakref.ref(passed[place]._source) for place in arguments.arrays]
        captured = self._capture(function, arguments, passed, before, passes)
        after = Reach(roots)

        changes = list(changes_in(before))
        self._check_for_swaps(changes, before)
        # If there is one, the next call may record something else.
        self.carried = before.volatile or next((c.name for c in changes if c.is_read), None)
        unread = {change.guard.place for change in changes if change.guard}
        self.guards = (
            *(guard for guard in after.needed_guards() if guard.place not in unread),
            *content_guards(captured.graph, after.arrays.values(), captured.read, captured.wrapped),
        )
        given = {place: passed[place] for place in (*arguments.arrays, *arguments.handles)}
        kept = {storage_of(each) for each in after.handles.values()}
        finishers = Finishers(given, before.objects, kept)
        self.finish, self.scalar = _results(finishers, captured.result, changes)

        graph = captured.graph
        del passed, given, captured, finishers
        is_still_used = any(source() for source in sources)
        if not is_still_used:
            owners.clear()
        # Else the graph, or Python, holds the arguments in ways that cannot be redirected.
        self._can_move = not (
            graph.has_callbacks()
            or is_still_used
            or arguments.share_storage
            or any(handle.storage in kept for handle in handles)
        )
        self._bindings: dict[Hashable, Binding] = {arguments.places: Binding(graph, handles)}

    def _passed(self, arguments: Arguments, owners: list[Any]) -> list[Any]:
        """What the function is given for each leaf."""
        passed: list[Any] = []
        for place, leaf in enumerate(arguments.leaves):
            if place in arguments.arrays:
                leaf = wrapped(arguments.arrays[place], self._labels[place], owners)
            elif place in self._slots:
                leaf = scalar(self._slots[place]._held, leaf._kind)
            elif arguments.first_place(place) != place:
                leaf = passed[arguments.first_place(place)]
            elif not isinstance(leaf, View) and is_array(leaf):
                leaf = as_numpy(leaf).copy()
                leaf.flags.writeable = False
            passed.append(leaf)
        return passed

    def _capture(
        self,
        function: Any,
        arguments: Arguments,
        passed: list[Any],
        before: Reach,
        passes: tuple[bool, ...],
    ) -> Captured:
        remaining = iter(passed)
        given = mapped(arguments.given, lambda _: next(remaining))
        outcome: list[Any] = []

        def body() -> None:
            with locked([*before.arrays.values(), *arguments.leaves]) as locks:
                outcome.extend((function(*given[0], **given[1]), locks.read))

        others = view.thread.wrapped = []
        try:
            graph = _core.capture(body, *passes)
        finally:
            view.thread.wrapped = None
        if not arguments.is_as_given(given, passed):
            raise Error(
                f"{self.name} changes a list or dict that it is given, which a replay would not"
            )
        return Captured(graph, outcome[0], outcome[1], others)

    def _check_for_swaps(self, changes: Sequence[Change], before: Reach) -> None:
        for change in changes:
            is_older = id(change.new) in before.arrays or id(change.new) in before.handles
            if change.is_read and holds_data(change.old) and is_older:
                raise rebinding_error(self.name, change)

    def suits(self, arguments: Arguments) -> bool:
        return self.key == arguments.key and (self._can_move or arguments.places in self._bindings)

    def take_scalars(self, arguments: Arguments) -> None:
        for place, slot in self._slots.items():
            slot.set(arguments.scalars[place])

    def graph_for(self, arguments: Arguments, forget: Callable[[_core.Graph], None]) -> _core.Graph:
        """Calls `forget` on a graph before it takes that from other arguments."""
        places, bindings = arguments.places, self._bindings
        if places not in bindings:
            new = arguments.borrowed_handles(self._labels)
            oldest = next(iter(bindings))
            graph, old = bindings[oldest]
            if len(bindings) < (MOST_BINDINGS_OF_VIEWS if arguments.handles else MOST_BINDINGS):
                graph = graph.moved(old, new)
            else:
                forget(bindings.pop(oldest).graph)
                graph.move(old, new)
            bindings[places] = Binding(graph, new)
        bindings[places] = bindings.pop(places)  # as the last used
        return bindings[places].graph

    def keep_only(self, graph: _core.Graph) -> None:
        """The others are made again from it, with its knobs."""
        self._bindings = {at: each for at, each in self._bindings.items() if each.graph is graph}


def _results(
    finishers: Finishers, result: Any, changes: Sequence[Change]
) -> tuple[Finish | None, tuple[Any, ...] | None]:
    """How to end a call, if it has a result or an effect; and how C++ can, for a lone Scalar."""
    finish = finishers.of(result)
    # A replay does `self.energy = parallel_reduce(...)` again, with that replay's value.
    assignments = [
        (change.guard.set, finishers.of(change.new))
        for change in changes
        if change.guard and change.guard.is_of_one_name and change.new is not MISSING
        if not (change.is_read or change.is_tally)
    ]

    def assign_and_finish(leaves: Sequence[Any]) -> Any:
        for assign, value in assignments:
            assign(value(leaves))
        return finish(leaves)

    if assignments:
        return assign_and_finish, None
    if isinstance(result, Scalar) and isinstance(result._held, _core.Handle):
        return finish, (Scalar, result._held, result._kind)
    return None if result is None else finish, None


def _labels(function: Any, arguments: Arguments) -> dict[int, str]:
    """For errors: the parameter that each array was given for."""
    positional, named = arguments.given
    try:
        named = inspect.signature(function).bind(*positional, **named).arguments
    except (TypeError, ValueError):
        named = {}
    names = {id(value): name for name, value in named.items()}
    return {place: names.get(id(arguments.leaves[place]), "") for place in arguments.arrays}
