"""A run of statements, in a function that cannot be replayed whole."""

import ast
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import Read
from .._numbers.number import Number
from .._numpy.array import Array, Selected
from .._numpy.in_kernel import TooLarge
from .._tracing import attributes
from .._tracing.definition import assigned_in
from .._tracing.dynamic import Dynamic
from .._tracing.liveness import assigned_in_all, live_in, loaded_in
from .._tracing.reads import MISSING
from .._tracing.stand_ins import OwnCall, Unproved
from .appends import LARGEST_ARRAY, Appends, only_appended_to
from .branches import NEXT, RESULT, Either, Exit, Exits, holds
from .hoisting import PREFIX, original_of
from .nests import Unsuited, as_one_kernel
from .region import Region
from .results import Results
from .walk import OnlyNumbers, Walk
from .walker import Walker, end_frame, name_arrays, walked

if TYPE_CHECKING:
    from .split import Split


class Run(Region):
    """It replays as many of its statements, from the first, as can be recorded together.

    It takes the values of `inputs`. It gives those of `outputs`, how many statements it has run,
    and what is returned. Each value may be MISSING.
    """

    _most_unpaid = 10  # it may be in a loop, with other shapes on each pass

    def __init__(
        self, split: "Split", statements: Sequence[ast.stmt], length: int, live_after: set[str]
    ) -> None:
        super().__init__(split.passes)
        self.split, self._statements, self._live_at_end = split, statements, live_after
        self.body = statements[:length]
        self.inputs = sorted(live_in(self.body) & split.locals)
        self.outputs = sorted(assigned_in_all(self.body))

    def _call_slowly(self, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        had_entries = bool(self._entries)
        while (result := self._attempt(positional, named)) is MISSING and self._failure:
            failure, body = self._failure, self.body
            if failure.statement <= 0 or failure.is_of_all:
                failure = failure._replace(statement=0)
            if not (self.split.note(body, failure) or failure.statement):
                break
            with self._alone():
                self._start_afresh()
                self.body = body[: max(failure.statement, 1)]
        if self._entries and not had_entries:
            self.split.compile_again()
        return result

    def _walk_function(self, walk: Walk, function: Any, arguments: Sequence[Any]) -> Any:
        return walked(walk, function, arguments, {})

    def _walk(self, walk: Walk, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        if appends := self.body[0] in self.split.appending:
            self.body = self.body[:1]
        reads, body = walk.reads, self.body
        receivers = only_appended_to(original_of(body[0])) if appends else set()
        lists: dict[str, tuple[int, list[Any]]] = {}
        frame = walk.active = Walker(walk, self.split.definition, self.split.function)
        walk.frames.append(frame)
        for place, (name, value) in enumerate(zip(self.inputs, positional, strict=True)):
            if name in receivers and type(value) is list:
                lists[name] = reads.step(Read.Item, 0, place), value
            elif name in live_in(body):
                reads.statement = next(k for k, of in enumerate(body) if name in loaded_in(of))
                frame.names[name] = reads.item(0, place, value)
                if name.startswith(PREFIX) and type(value) is np.ndarray and value.flags.owndata:
                    walk.lowering.temporaries.add(id(value))
        name_arrays(frame)
        frame.wanted = frozenset(self._live_at_end | live_in(self._statements[len(body) :]))
        exits = _run_appending(frame, body[0], lists) if appends else run_each(frame, body)
        if not walk.calls:
            raise OnlyNumbers
        frame.names = exits[NEXT].names if NEXT in exits else {}
        outputs = [self._output(frame, name) for name in self.outputs]
        return *outputs, len(body), end_frame(frame, exits, MISSING)[RESULT]

    def _output(self, frame: Walker, name: str) -> Any:
        """A name that nothing will read must still let go of its old value. It gets its new one
        only if that costs nothing."""
        value = frame.names.get(name, MISSING)
        is_free = frame.reads.register_of(value) is not None or type(value) in (int, float, str)
        is_kept = name in frame.wanted or (is_free and not isinstance(value, Number))
        return value if is_kept or value is MISSING else None

    def _finish_of(self, walk: Walk, results: Results, result: Any) -> Any:
        parts, last = [], walk.reads.statement
        for name, value in zip([*self.outputs, "", ""], result, strict=True):
            setters = [k for k, each in enumerate(self.body) if name in assigned_in(each)]
            walk.reads.statement = setters[-1] if setters else last
            parts.append(results.of(value))
        return lambda registers: [part(registers) for part in parts]


def _run_appending(frame: Walker, loop: Any, lists: dict[str, tuple[int, list[Any]]]) -> Exits:
    walk, frame.reads.statement = frame.walk, 0
    walk.appends = Appends(walk.reads, lists)
    try:
        if not walk.lessons.may_assign:
            raise Unsuited
        as_one_kernel(frame, original_of(loop), {*frame.wanted}, None, LARGEST_ARRAY)  # type: ignore[arg-type]
    except (Unsuited, TooLarge, OwnCall):
        raise Unproved("it appends to a list") from None
    walk.long_loops += 1
    return {NEXT: Exit(True, frame.names)}


def run_each(frame: Walker, body: Sequence[ast.stmt]) -> Exits:
    """Keeps count, so that a failure names its statement."""

    def execute(node: ast.stmt) -> None:
        frame.reads.statement = body.index(node)
        read = [*map(frame.names.get, live_in([node])), attributes.among(frame.names)]
        frame.walk.follows_result = holds(read, Dynamic | Either | Array | Selected)
        frame.execute(original_of(node))

    exits = frame.exits_of(lambda: frame.run(body, execute))
    frame.walk.follows_result = False
    return exits
