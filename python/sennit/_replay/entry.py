"""One recording, and all that a replay of it needs."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from .. import _core
from .._arrays.view import wrapped
from .._numbers.number import Scalar
from .._tracing.reads import Reads
from .results import Finish, Results
from .walk import Walk

USUAL_WORTH = 1 / 8  # of a replay: the share of a recording that it pays for
MOST_BINDINGS = 16
MOST_BINDINGS_OF_VIEWS = 4  # which a graph keeps alive


class Outcome(NamedTuple):
    result: Any  # as the walk has it
    finish: Finish
    has_effects: bool  # `finish` assigns to attributes too


class Binding(NamedTuple):
    """The graph, for memory in certain places. `_core` reads the first three by their places."""

    places: bytearray
    graph: Any  # True if it has no work
    shiftable: tuple[_core.Handle, ...]  # of its NumPy arrays, if their addresses alone may change
    handles: list[_core.Handle]


class Entry(NamedTuple):
    """`_core.Replayer` reads the first eight by their places."""

    steps: _core.Steps
    memory: tuple[int, ...]  # the registers of its NumPy arrays, and then of its Handles
    bindings: list[Binding]  # the latest last
    bind: Callable[[Sequence[Any]], Any]
    parameters: tuple[tuple[int, _core.Handle], ...]
    finish: Finish | None
    scalar: tuple[Any, ...] | None  # if that is its whole result
    save: Callable[[Sequence[Any]], Any] | None  # see undo.py
    statements: list[int]  # by register: the first that read it
    held_by_steps: tuple[Any, ...]
    keeps_memory: bool = False  # of the caller's
    fills_tables: bool = False  # so its steps may fail, though nothing has changed
    temporary_bytes: int = 0  # at most, for array code
    worth: float = USUAL_WORTH

    def graph_for(self, registers: Sequence[Any]) -> Any:
        places = _core.places_of([registers[each] for each in self.memory])
        found = (each.graph for each in self.bindings if each.places == places)
        return next(found, None) or self.bind(registers)


def entry_of(
    walk: Walk, graph: _core.Graph, outcome: Outcome, results: Results, save: Any
) -> Entry:
    reads = walk.reads
    has_work, has_callbacks = not graph.is_empty(), walk.has_own_calls and graph.has_callbacks()
    arrays, handles = (walk.arrays, reads.handles) if has_work else ({}, {})
    labels = {register: view.label for register, view in arrays.items()}
    first = [*(view._handle for view in arrays.values()), *handles.values()]
    layouts, sharing = [_layout_of(each) for each in first], _sharing_of(first)
    memory, most = (*arrays, *handles), MOST_BINDINGS_OF_VIEWS if handles else MOST_BINDINGS
    most = 1 if results.count_made else most
    # Whether a packed array is aligned shows in neither its flags nor its strides.
    is_plain = all(view._word_axis is None for view in arrays.values())
    shiftable = len(arrays) if is_plain and not (results.count_made or has_callbacks) else 0
    places = _core.places_of([*(reads.values[each] for each in arrays), *handles.values()])
    bindings = [Binding(places, graph if has_work else True, tuple(first[:shiftable]), first)]

    def bind(registers: Sequence[Any]) -> Any:
        """Points a graph at other memory. None if that does not lie as the recorded memory did."""
        if has_callbacks:  # which hold on to their memory
            return None
        new = [wrapped(registers[each], label, ())._handle for each, label in labels.items()]
        new += [registers[each] for each in memory[len(new) :]]
        now = _sharing_of(new)
        if [*map(_layout_of, new)] != layouts or any(
            now.get(pair) != gap for pair, gap in sharing.items()
        ):
            return None
        # A graph in which two of them have come to share storage could not tell them apart again.
        origin = next((each for each in bindings if _sharing_of(each.handles) == sharing), None)
        if not origin:
            return None
        if len(bindings) < most or now != sharing:
            try:
                moved = origin.graph.moved(origin.handles, new)
            except _core.Error:  # a copy whose views now overlap is recorded in another way
                return None
            bindings[:] = [origin, *[each for each in bindings if each is not origin][-most:]]
        else:
            moved = origin.graph.move(origin.handles, new)
            bindings[:] = [each for each in bindings if each is not origin]
        places = _core.places_of([registers[each] for each in memory])
        bindings.append(Binding(places, moved, tuple(new[:shiftable]), new))
        return moved

    result = outcome.result
    is_plain_scalar = type(result) is Scalar and reads.register_of(result) is None
    is_scalar = is_plain_scalar and has_work and not (save or outcome.has_effects)
    is_work_known = not walk.uses_sennit and walk.lowering.checking is None  # a nest's is a bound
    steps = tuple(map(tuple, reads.steps))
    return Entry(
        steps=_core.Steps(steps),
        memory=memory,
        bindings=bindings,
        bind=bind,
        parameters=tuple(reads.parameters),
        finish=outcome.finish if outcome.has_effects or result is not None else None,
        scalar=(Scalar, result._held, result._kind) if is_scalar else None,
        save=save,
        statements=reads.statements,
        held_by_steps=steps,
        keeps_memory=bool(handles) or has_callbacks,
        fills_tables=reads.fills_tables,
        temporary_bytes=walk.lowering.bytes,
        worth=walk.lowering.worth if is_work_known else USUAL_WORTH,
    )


def entry_without_graph(reads: Reads, finish: Finish) -> Entry:
    """`finish` does all of its work."""
    steps, binding = tuple(map(tuple, reads.steps)), Binding(bytearray(), True, (), [])
    return Entry(
        _core.Steps(steps),
        (),
        [binding],
        lambda _: None,
        (),
        finish,
        None,
        None,
        reads.statements,
        steps,
    )


def _layout_of(handle: _core.Handle) -> Hashable:
    return handle.type, handle.parts, *handle.shape, *handle.strides


def _sharing_of(handles: Sequence[_core.Handle]) -> dict[tuple[int, int], int]:
    """For each two that have one storage: how far apart they begin."""
    by_storage: dict[int, list[int]] = {}
    for place, handle in enumerate(handles):
        by_storage.setdefault(handle.storage, []).append(place)
    return {
        (a, b): handles[b].offset - handles[a].offset
        for places in by_storage.values()
        for a in places
        for b in places
        if a < b
    }
