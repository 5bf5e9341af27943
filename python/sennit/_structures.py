"""Tuples of values, and values of parts."""

from collections.abc import Callable, Iterator
from typing import Any

from ._numbers.kind import Kind
from ._numbers.number import HOST_NUMBERS

Key = tuple[Any, ...]  # a name, and then indices into its tuples


class FixedList(tuple[Any, ...]):
    """A list that cannot change, and so can differ between branches as a tuple can."""

    def __eq__(self, other: object) -> bool:
        return is_list(other) and [*self] == [*other]  # type: ignore[misc]

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = None  # type: ignore[assignment]


def is_list(value: Any) -> bool:
    return isinstance(value, list | FixedList)


def are_alike(*values: Any) -> bool:
    """Whether they are tuples of one length, which one class can stand for."""
    if not all(isinstance(each, tuple) for each in values):
        return False
    return len({*map(len, values)}) == 1 and len({*map(type, values)} - {tuple}) <= 1


def parts_of(value: Any, kind: Kind) -> tuple[Any, ...]:
    return (value.real, value.imag) if kind.is_complex else (value,)


def rebuilt(like: tuple[Any, ...], items: Any) -> Any:
    return like._make(items) if hasattr(like, "_make") else type(like)(items)


def filled(form: Any, items: Iterator[Any]) -> Any:
    """Nested tuples shaped like `form`, with the next of `items` for each leaf."""
    if isinstance(form, tuple):
        return rebuilt(form, [filled(part, items) for part in form])
    return next(items)


def mapped(value: Any, function: Callable[[Any], Any]) -> Any:
    """A copy of nested tuples, lists and dicts, with `function` applied to all else."""
    if isinstance(value, tuple) and (type(value) is tuple or hasattr(value, "_make")):
        return rebuilt(value, [mapped(item, function) for item in value])
    if type(value) is list:
        return [mapped(item, function) for item in value]
    if type(value) is dict:
        return {key: mapped(item, function) for key, item in value.items()}
    return function(value)


def leaves(key: Key, value: Any) -> Iterator[tuple[Key, Any]]:
    if isinstance(value, tuple):
        for k, item in enumerate(value):
            yield from leaves((*key, k), item)
    else:
        yield key, value


def is_same(a: Any, b: Any) -> bool:
    if a is b:
        return True
    return type(a) is type(b) and isinstance(a, (*HOST_NUMBERS, str)) and repr(a) == repr(b)
