"""Where a result decides which way the walked code goes, each way is recorded under a `run_if`."""

import dataclasses
from collections.abc import Callable
from types import CodeType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._numbers.number import Scalar, handle_of
from .._structures import is_same, rebuilt
from .._tracing import dynamic
from .._tracing.dynamic import Dynamic, is_storable, value_of
from .._tracing.reads import is_named_tuple
from .._tracing.stand_ins import Symbol
from .walk import Walk

T = TypeVar("T")

Flag = Any  # a bool, or a Scalar of one
Names = dict[str, Any]

# The ways out of some statements. A loop that runs out of passes is DONE.
NEXT, CONTINUE, BREAK, DONE, RETURN = "next", "continue", "break", "done", "return"
RESULT = ""  # the name under which a RETURN has its value


class Exit(NamedTuple):
    flag: Flag
    names: Names


Exits = dict[str, Exit]  # one flag is true


class Jump(BaseException):
    def __init__(self, exits: Exits) -> None:
        self.exits = exits


@dataclasses.dataclass(eq=False)
class Either:
    """One of two values that no Scalar can hold. Only Python, after the launch, can choose."""

    flag: Scalar
    if_true: Any
    if_false: Any

    _is_undecided = True

    def may_be(self, value: Any) -> bool:
        ways = self.if_true, self.if_false
        return any(of.may_be(value) if type(of) is Either else of is value for of in ways)


@dataclasses.dataclass(eq=False)
class Raised:
    """What a function "returns" where it raises. Python runs the statement after the launch."""

    code: CodeType
    globals: Names
    locals: Names


class Doubtful:
    """What a name holds once a `with` block that may not run has rebound it."""


def both(a: Flag, b: Flag) -> Flag:
    return b if a is True else a if b is True else a & b


def under(walk: Walk, flag: Scalar, step: Callable[[], T]) -> T:
    """What `step` records runs only if the flag is true. It gives zeros otherwise."""
    calls = walk.calls
    with walk.body("if", is_conditional=True) as body:
        result = step()
        if walk.calls == calls:  # arithmetic on Scalars does no harm, and a branch costs more
            body.end_in_line()
        else:
            body.end_if(handle_of(flag))
    return result


def is_tuple(value: Any) -> bool:
    return type(value) is tuple or is_named_tuple(type(value))


def is_alike(a: Any, b: Any) -> bool:
    if is_tuple(a) and type(a) is type(b) and len(a) == len(b):
        return all(map(is_alike, a, b))
    return a is b or (not (isinstance(a, Symbol) or isinstance(b, Symbol)) and is_same(a, b))


def holds(value: Any, kind: Any) -> bool:
    """Whether it is, or has among its items, one of that class."""
    items = value.values() if type(value) is dict else value
    is_container = type(value) in (list, dict) or is_tuple(value)
    return any(holds(each, kind) for each in items) if is_container else isinstance(value, kind)


def are_of_one_type(a: Any, b: Any) -> bool:
    """And numbers, that one Variable could hold in turn."""
    if Scalar in (type(a), type(b)):
        return type(a) is type(b) and a._kind == b._kind
    return type(value_of(a)) is type(value_of(b)) and is_storable(a) and is_storable(b)


def chosen(walk: Walk, flag: Scalar, a: Any, b: Any) -> Any:
    """`a if flag else b`."""
    if is_alike(a, b):
        return a
    if is_tuple(a) and type(a) is type(b) and len(a) == len(b):
        items = [chosen(walk, flag, *pair) for pair in zip(a, b, strict=True)]
        return Either(flag, a, b) if holds(items, Either) else rebuilt(a, items)
    if not are_of_one_type(a, b):
        return Either(flag, a, b)
    number = np.where(flag, dynamic.operand_of(a), dynamic.operand_of(b))
    if type(a) is Scalar:
        return number
    ends = dynamic.bounds_of(a) + dynamic.bounds_of(b) if type(value_of(a)) is int else (0,)
    return Dynamic(walk.reads, value_of(a), number, (min(ends), max(ends)))


def _held(walk: Walk, names: Names, name: str) -> Any:
    return names[name] if name in names else walk.attributes.original(name)


def joined(walk: Walk, first: Exits, second: Exits) -> Exits:
    exits = first | second
    for way in [each for each in first if each in second]:
        (flag, a), (other, b) = first[way], second[way]
        names = {
            name: chosen(walk, flag, *(_held(walk, of, name) for of in (a, b))) for name in a | b
        }
        exits[way] = Exit(True if len(exits) == 1 else flag | other, names)
    return exits


def renamed(walk: Walk, exits: Exits, old: str, new: str) -> Exits:
    if old not in exits:
        return exits
    others = {way: each for way, each in exits.items() if way != old}
    return joined(walk, {new: exits[old]}, others)
