"""One capture of a `@graph` function, and when it may be replayed."""

import copy
import dataclasses
import inspect
import weakref
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._arrays import view
from .._arrays.foreign import Array, as_numpy, is_array
from .._arrays.view import View, wrapped
from .._core import Check, Error
from .._moves import deep_copy
from .._numbers.complex import Complex
from .._numbers.number import Scalar, Stored, Variable, scalar
from .arguments import Arguments, mapped
from .body import locked
from .changes import Change, changes_in, rebinding_error
from .reach import Guard, Reach

MOST_BINDINGS = 4
LARGEST_WATCHED_BYTES = 65536

Finish = Callable[[Any], Any]  # from the leaves of a call's arguments to its result


class Binding(NamedTuple):
    """The graph, for arguments in certain places."""

    graph: _core.Graph
    handles: list[_core.Handle]


class _Token:
    pass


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
        token = _Token()
        passed = self._passed(arguments, owners, token)
        handles = [passed[place]._handle for place in arguments.arrays]
        handles += arguments.handles.values()
        graph, result, others = self._capture(function, arguments, passed, before, passes)
        after = Reach(roots)

        self.changes = list(changes_in(before))
        self._check_changes(before)
        self.guards = (*after.guards, *self._content_guards(graph, after, others))
        self.finish = self._finisher(result, passed, arguments, after)
        still_used = weakref.ref(token)
        del passed, result, token

        reachable = {_storage(each) for each in after.handles.values()}
        is_shared = any(handle.storage in reachable for handle in handles)
        # Else the graph, or Python, holds the arguments in ways that cannot be redirected.
        self.can_move = not (
            graph.has_effects() or is_shared or arguments.share_storage or still_used()
        )
        if not still_used():
            owners.clear()
        self.bindings: dict[Hashable, Binding] = {arguments.places: Binding(graph, handles)}

    def _passed(self, arguments: Arguments, owners: list[Any], token: _Token) -> list[Any]:
        """What the function is given for each leaf."""
        passed: list[Any] = []
        for place, leaf in enumerate(arguments.leaves):
            if place in arguments.arrays:
                leaf = wrapped(arguments.arrays[place], self._labels[place], owners)
                leaf._token = token
            elif place in self._slots:
                leaf = scalar(self._slots[place]._held, leaf._kind)
            elif arguments.first_place(place) != place:
                leaf = passed[arguments.first_place(place)]
            elif not isinstance(leaf, View) and is_array(leaf):
                leaf = as_numpy(leaf)[()]
            passed.append(leaf)
        return passed

    def _capture(
        self,
        function: Any,
        arguments: Arguments,
        passed: list[Any],
        before: Reach,
        passes: tuple[bool, ...],
    ) -> tuple[_core.Graph, Any, list[tuple[Any, Array, View]]]:
        remaining = iter(passed)
        given = mapped(arguments.given, lambda _: next(remaining))
        results = []

        def body() -> None:
            with locked([*before.arrays.values(), *arguments.leaves]):
                results.append(function(*given[0], **given[1]))

        others = view.thread.wrapped = []
        try:
            graph = _core.capture(body, *passes)
        finally:
            view.thread.wrapped = None
        if not arguments.is_as_given(given, passed):
            raise Error(
                f"{self.name} changes a list or dict that it is given, which a replay would not"
            )
        return graph, results.pop(), others

    def _check_changes(self, before: Reach) -> None:
        for change in self.changes:
            if change.is_of_data and id(change.new) in before.arrays | before.handles:
                raise rebinding_error(self.name, change)

    @property
    def carried(self) -> Change | None:
        """If there is one, the next call may record something else."""
        return next((change for change in self.changes if change.is_carried), None)

    def _content_guards(
        self, graph: _core.Graph, reach: Reach, others: list[tuple[Any, Array, View]]
    ) -> list[Guard]:
        """For arrays that Python may have read numbers from, or made other arrays of."""
        arrays = [
            array for each in reach.arrays.values() if (array := _if_viewable(each)) is not None
        ]
        is_used, some_are_new = [False] * len(arrays), False
        for _, array, used in others:
            shares = [np.may_share_memory(array, each) for each in arrays]
            is_used = [a or b for a, b in zip(is_used, shares, strict=True)]
            if array.size and not any(shares):
                some_are_new = True
                if graph.writes(used._handle):
                    raise Error(
                        f'{self.name} writes to the array "{used.label}", which it seems to make '
                        "itself, and a replay would not make it again: use a sennit.View, or pass "
                        "the array in"
                    )
        written = [array for _, array, used in others if graph.writes(used._handle)]
        watched = [
            array
            for array, used in zip(arrays, is_used, strict=True)
            if (some_are_new or (not used and array.nbytes <= LARGEST_WATCHED_BYTES))
            and not any(np.may_share_memory(array, each) for each in written)
        ]
        return [(int(Check.Call), each, np.ndarray.tobytes, each.tobytes()) for each in watched]

    def _finisher(
        self, result: Any, passed: list[Any], arguments: Arguments, reach: Reach
    ) -> Finish:
        """Each call's result is its own: a later replay does not change it."""
        places = {id(passed[place]): place for place in (*arguments.arrays, *arguments.handles)}
        given = {_storage(passed[place]) for place in places.values()}
        outside = {_storage(each) for each in reach.handles.values()}

        def finisher(value: Any) -> Finish:
            if id(value) in places:
                place = places[id(value)]
                return lambda leaves: leaves[place]
            if isinstance(value, Scalar) and isinstance(value._held, _core.Handle):
                read, kind = value._held.read, value._kind
                return lambda _: scalar(read(), kind)
            if isinstance(value, Complex):
                real, imag = finisher(value.real), finisher(value.imag)
                return lambda leaves: Complex(real(leaves), imag(leaves))
            if isinstance(value, View | Variable) and _storage(value) not in outside:
                if _storage(value) in given:
                    raise Error(f"{self.name} can return an argument, but not a slice of one")
                return lambda _: _copy_of(value)
            if isinstance(value, np.ndarray) and id(value) not in reach.arrays:
                return (lambda _: value) if value.base is not None else (lambda _: value.copy())
            return _of_parts(value, finisher)

        return finisher(result)

    def graph_for(self, arguments: Arguments, forget: Callable[[_core.Graph], None]) -> _core.Graph:
        """Calls `forget` on a graph before it takes that from other arguments."""
        for place, slot in self._slots.items():
            slot.set(arguments.scalars[place])
        places = arguments.places
        if places not in self.bindings:
            new = arguments.borrowed_handles(self._labels)
            oldest = next(iter(self.bindings))
            graph, old = self.bindings[oldest]
            if len(self.bindings) < MOST_BINDINGS:
                graph = graph.moved(old, new)
            else:
                forget(self.bindings.pop(oldest).graph)
                graph.move(old, new)
            self.bindings[places] = Binding(graph, new)
        self.bindings[places] = self.bindings.pop(places)  # as the last used
        return self.bindings[places].graph

    def accept_changes(self, by: "Entry") -> None:
        def place(guard: Guard) -> Hashable:
            return id(guard[1]), guard[2] if isinstance(guard[2], str) else None

        changed = {place(change.guard) for change in by.changes if change.guard}
        fresh = {place(guard): guard for guard in by.guards if place(guard) in changed}
        self.guards = tuple(fresh.get(place(guard), guard) for guard in self.guards)

    def suits(self, arguments: Arguments) -> bool:
        return self.key == arguments.key and (self.can_move or arguments.places in self.bindings)


def _of_parts(value: Any, finisher: Callable[[Any], Finish]) -> Finish:
    if isinstance(value, tuple | list | dict):
        parts = mapped(value, lambda leaf: _Part(leaf, value, finisher))
        return lambda leaves: mapped(parts, lambda part: part.finish(leaves))
    fields = getattr(value, "__dict__", {}) if dataclasses.is_dataclass(value) else {}
    if isinstance(value, type) or not any(isinstance(f, Scalar) for f in fields.values()):
        return lambda _: value
    of_fields = finisher(dict(fields))

    def finish(leaves: Any) -> Any:
        fresh = copy.copy(value)
        vars(fresh).update(of_fields(leaves))
        return fresh

    return finish


class _Part:
    def __init__(self, leaf: Any, whole: Any, finisher: Callable[[Any], Finish]) -> None:
        # `mapped` does not go into every kind of container.
        self.finish: Finish = (lambda _: leaf) if leaf is whole else finisher(leaf)


def _copy_of(value: View | Variable) -> View | Variable:
    if isinstance(value, Variable):
        return Variable(value)
    fresh = View(value.label, value.shape, dtype=value.dtype)
    deep_copy(fresh, value)
    return fresh


def _storage(value: Any) -> int | None:
    held = (
        value._handle
        if isinstance(value, View)
        else value._held
        if isinstance(value, Stored)
        else None
    )
    return held.storage if isinstance(held, _core.Handle) else None


def _if_viewable(value: Any) -> Array | None:
    try:
        return np.asarray(as_numpy(value))
    except Error:
        return None


def _labels(function: Any, arguments: Arguments) -> dict[int, str]:
    """For errors: the parameter that each array was given for."""
    try:
        named = (
            inspect.signature(function).bind(*arguments.given[0], **arguments.given[1]).arguments
        )
    except (TypeError, ValueError):
        named = {}
    names = {id(value): name for name, value in named.items()}
    return {place: names.get(id(arguments.leaves[place]), "") for place in arguments.arrays}
