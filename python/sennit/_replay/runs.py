"""A run of statements, in a function that cannot be replayed whole."""

import ast
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._numbers.number import Number
from .._numpy.array import Array, Selected
from .._tracing import attributes
from .._tracing.definition import assigned_in
from .._tracing.dynamic import Dynamic
from .._tracing.liveness import assigned_in_all, live_in, loaded_in
from .._tracing.reads import MISSING
from .branches import NEXT, RESULT, Either, Exits, holds
from .hoisting import PREFIX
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
                self.split.note(body, failure._replace(statement=0))
                break
            self.split.note(body, failure)
            with self._alone():
                self._start_afresh()
                self.body = body[: failure.statement]
        if self._entries and not had_entries:
            self.split.compile_again()
        return result

    def _walk_function(self, walk: Walk, function: Any, arguments: Sequence[Any]) -> Any:
        return walked(walk, function, arguments, {})

    def _walk(self, walk: Walk, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        reads, body = walk.reads, self.body
        frame = walk.active = Walker(walk, self.split.definition, self.split.function)
        walk.frames.append(frame)
        for place, (name, value) in enumerate(zip(self.inputs, positional, strict=True)):
            if name in live_in(body):
                reads.statement = next(k for k, of in enumerate(body) if name in loaded_in(of))
                frame.names[name] = reads.item(0, place, value)
                if name.startswith(PREFIX) and type(value) is np.ndarray and value.flags.owndata:
                    walk.lowering.temporaries.add(id(value))
        name_arrays(frame)
        frame.wanted = frozenset(self._live_at_end | live_in(self._statements[len(body) :]))
        exits = run_each(frame, body)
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


def run_each(frame: Walker, body: Sequence[ast.stmt]) -> Exits:
    """Keeps count, so that a failure names its statement."""

    def execute(node: ast.stmt) -> None:
        frame.reads.statement = body.index(node)
        read = [*map(frame.names.get, live_in([node])), attributes.among(frame.names)]
        frame.walk.follows_result = holds(read, Dynamic | Either | Array | Selected)
        frame.execute(node)

    exits = frame.exits_of(lambda: frame.run(body, execute))
    frame.walk.follows_result = False
    return exits
