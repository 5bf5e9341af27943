"""Tuples of values, and values of parts."""

from collections.abc import Callable, Iterator
from typing import Any

from ._numbers.kind import Kind
from ._numbers.number import HOST_NUMBERS

Key = tuple[Any, ...]  # a name, and then indices into its tuples


def are_alike(*values: Any) -> bool:
    """Whether they are tuples of one length and class. Sennit's own classes count as plain."""
    if not all(isinstance(each, tuple) for each in values):
        return False
    classes = {tuple if of.__module__.startswith("sennit.") else of for of in map(type, values)}
    return len({*map(len, values)}) == len(classes) == 1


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
