"""Arrays that each pass of a loop makes anew for the next, as in `u = u + dt * rate(u)`.

The repeated body ends by copying the new array over the old one. That is the same only while no
other name can see either.
"""

from collections.abc import Iterator
from typing import Any

from .._numpy.array import Array, Memory
from .._numpy.elementwise import assign
from .._numpy.lowering import Lowering, is_made_since
from .._numpy.operations import Method
from .._numpy.views import copied
from .._tracing.reads import MISSING
from .branches import Either, Names


def memories_in(value: Any) -> Iterator[Memory]:
    if type(value) is Array and value.memory:
        yield value.memory
    elif type(value) in (Either, Method):
        yield from memories_in(vars(value))
    elif type(value) is dict or isinstance(value, tuple | list):
        for each in value.values() if type(value) is dict else value:
            yield from memories_in(each)


def can_carry(carried: set[str], first: Names, last: Names, live: set[str], since: int) -> bool:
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
    is_seen = any(memory in at_first | at_last for memory in memories_in(others))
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
