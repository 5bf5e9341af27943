"""What a name or an expression may stand for, in code that has not run yet."""

import collections
import dataclasses
import functools
import inspect
import itertools
from collections.abc import Iterable, Iterator, MappingView
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from .._arrays.foreign import AddressOnGpu, Array, as_numpy, is_array, is_on_gpu, on_gpu
from .._arrays.view import View
from .._core import Error
from .._tracing.definition import Definition
from .._tracing.reads import package_of
from .reach import is_library

UNKNOWN: Any = object()
MOST_ITEMS = 256  # of a container, that are followed
CONTAINERS = (tuple, list, dict, set, frozenset, MappingView, collections.deque)


Scope = collections.ChainMap[str, Any]


@dataclasses.dataclass(eq=False)
class OneOf:
    values: list[Any]


@dataclasses.dataclass(eq=False)
class Piece:
    """Some view of an array."""

    whole: Array
    ndim: int


@dataclasses.dataclass(eq=False)
class Made:
    """An instance that the code makes."""

    kind: type


@dataclasses.dataclass(eq=False)
class Base:
    """What `super()` gives."""

    after: type
    instance: Any


@dataclasses.dataclass(eq=False)
class Nested:
    """A function that the code defines."""

    definition: Definition
    scope: Scope
    defaults: list[Any]


@dataclasses.dataclass(eq=False)
class OfArray:
    """A method."""

    array: Any
    __name__: str


def each_of(value: Any) -> list[Any]:
    return value.values if type(value) is OneOf else [value]


def one_of(values: Iterable[Any]) -> Any:
    found = {id(each): each for value in values for each in each_of(value)}
    return OneOf([*found.values()]) if len(found) > 1 else next(iter(found.values()), UNKNOWN)


def is_known(value: Any) -> bool:
    """Whether it is one constant."""
    if type(value) is slice:
        return is_known((value.start, value.stop, value.step))
    if type(value) in (tuple, list):
        return all(map(is_known, value))
    return (
        value is None or value is ... or isinstance(value, int | float | str | np.number | np.dtype)
    )


def piece_of(value: Any) -> Piece | None:
    """None unless it is another library's array. A View refuses Python's looks by itself."""
    if type(value) is Piece:
        return value
    if isinstance(value, View | str | bytes) or not is_array(value):
        return None
    try:
        array = AddressOnGpu.of(on_gpu(value)) if is_on_gpu(value) else as_numpy(value)
    except Error:  # so no loop can write it
        return None
    return Piece(array, array.ndim)


def items_in(value: Any) -> list[Any]:
    """What going through it may give, an array's elements apart."""
    found: list[Any] = []
    for each in each_of(value):
        if isinstance(each, CONTAINERS):
            found += itertools.islice(each, MOST_ITEMS)  # type: ignore[arg-type]
        elif (piece := piece_of(each)) and piece.ndim > 1:
            found.append(Piece(piece.whole, piece.ndim - 1))
        else:
            found.append(UNKNOWN)
    return found


def arrays_in(value: Any, depth: int = 3) -> Iterator[Array]:
    for each in each_of(value):
        if piece := piece_of(each.array if type(each) is OfArray else each):
            yield piece.whole
        elif isinstance(each, CONTAINERS) and depth:
            for item in items_in(each.values() if isinstance(each, dict) else each):
                yield from arrays_in(item, depth - 1)


def called(*_: Any) -> None:
    """Stands for calling its first argument with the rest."""


def class_of(value: Any) -> type:
    return value.kind if type(value) is Made else type(value)


def of_class(value: Any, name: str) -> Any:
    return inspect.getattr_static(class_of(value), name, None)


def is_users(function: FunctionType) -> bool:
    return not is_library(function.__globals__.get("__name__"))


def is_function(value: Any) -> bool:
    return type(value) in (Nested, FunctionType, MethodType) or isinstance(value, functools.partial)


def with_parts(value: Any) -> Any:
    """A library's object, such as a sparse matrix, uses the arrays in it."""
    is_librarys = package_of(type(value)) not in ("sennit", "builtins", "types") and is_library(
        type(value).__module__
    )
    return (
        [*vars(value).values()]
        if is_librarys and not piece_of(value) and hasattr(value, "__dict__")
        else value
    )
