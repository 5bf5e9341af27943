"""Arrays that each pass of a loop makes anew for the next, as in `u = u + dt * rate(u)`.

The repeated body ends by copying the new array over the old one. That is the same only while no
other name can see either.
"""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

from .._numpy.array import Array, Memory
from .._numpy.elementwise import assign
from .._numpy.lowering import Lowering, is_made_since
from .._numpy.operations import Method
from .._numpy.views import copied
from .._tracing import attributes
from .._tracing.frame import Closure
from .._tracing.liveness import captured_in
from .._tracing.reads import MISSING
from .._tracing.stand_ins import Opaque
from .branches import Either, Names


def _memories_in(value: Any, seen: set[int]) -> Iterator[Memory]:
    if id(value) in seen:
        return
    seen.add(id(value))
    parts: Iterable[Any] = ()
    if type(value) is Array and value.memory:
        yield value.memory
    elif type(value) in (Either, Method):
        parts = vars(value).values()
    elif type(value) is Closure:
        parts = [*value.defaults.values(), *_captured_by(value.outer)]
    elif type(value) is functools.partial:
        parts = value.func, *value.args, *value.keywords.values()
    elif type(value) is dict or (type(value) is not Opaque and isinstance(value, tuple | list)):
        parts = value.values() if type(value) is dict else value
    for each in parts:
        yield from _memories_in(each, seen)


def _captured_by(frame: Any) -> list[Any]:
    own = [frame.names.get(name) for name in captured_in(frame.definition.node_body)]
    return own + _captured_by(frame.outer) if frame.outer else own


def held_by_others(frame: Any, values: Iterable[Any]) -> set[Memory]:
    """What those values, and the variables of the frame's callers, can reach."""
    held = [*values]
    while frame := frame.caller:
        held += [value for name, value in frame.names.items() if not attributes.is_key(name)]
    return {*_memories_in(held, set())}


def can_carry(
    frame: Any, carried: set[str], first: Names, last: Names, live: set[str], since: int
) -> bool:
    """`since` counts the arrays made before the loop, which its callers may hold."""
    for name in carried:
        old, new = first.get(name, MISSING), last.get(name, MISSING)
        if not (is_made_since(old, since) and is_made_since(new, since)):
            return False
        if any(
            getattr(old.ghost, of) != getattr(new.ghost, of) for of in ("shape", "strides", "dtype")
        ):
            return False
    at_first, at_last = ({names[name].memory for name in carried} for names in (first, last))
    others = [names.get(name) for names in (first, last) for name in live - carried]
    is_seen = held_by_others(frame, others) & (at_first | at_last)
    return len(at_first) == len(at_last) == len(carried) and not is_seen


def hand_on(lowering: Lowering, carried: set[str], first: Names, last: Names) -> None:
    """All are read before any is written, since one may hold what another did."""
    olds = {first[name].memory for name in carried}
    news = {name: last[name] for name in sorted(carried) if last[name] is not first[name]}
    for name, new in news.items():
        if new.memory in olds:
            news[name] = lowering.in_memory(copied(lowering, new))
    for name, new in news.items():
        assign(lowering, first[name], new)
