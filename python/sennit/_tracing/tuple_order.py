"""How tuples are ordered: Python's own, and those of MinLoc and MaxLoc."""

import operator
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, NamedTuple

from .._core import Error
from .._numbers.arithmetic import negation, truth, where
from .._numbers.number import is_number

Comparison = Callable[[Any, Any], Any]


class _Pair(NamedTuple):
    val: Any
    loc: Any


class ValLoc(_Pair):
    """What MinLoc finds. Of equal values the lower `loc` is the less, and a NaN is the greatest.

    With nothing to choose, `loc` is the greatest int64.
    """

    __slots__ = ()
    seeks_least = True

    def _precedes(self, a: Any, b: Any) -> Any:
        return _beats(a, b, True) if self.seeks_least else _beats(b, a, False)

    def __lt__(self, other: Any) -> Any:
        return self._precedes(self, other)

    def __gt__(self, other: Any) -> Any:
        return self._precedes(other, self)

    def __le__(self, other: Any) -> Any:
        return negation(self > other)

    def __ge__(self, other: Any) -> Any:
        return negation(self < other)


class MaxValLoc(ValLoc):
    """What MaxLoc finds. Of equal values the lower `loc` is the greater, and a NaN is the least."""

    __slots__ = ()
    seeks_least = False


def _beats(new: Any, old: Any, lower: bool) -> Any:
    new, old = _Pair(*new), _Pair(*old)
    wins = new.val < old.val if lower else old.val < new.val
    return wins | ((new.val == old.val) & (new.loc < old.loc)) | (old.val != old.val)


def better(a: Any, b: Any, form: type[ValLoc]) -> ValLoc:
    take_b = _beats(b, a, form.seeks_least)
    return form(where(take_b, b[0], a[0]), where(take_b, b[1], a[1]))


def _check_compared_plainly(a: Any, b: Any, *methods: str) -> None:
    for kind in (type(a), type(b)):
        if any(isinstance(getattr(kind, name), FunctionType) for name in methods):
            raise Error(f"a {kind.__name__} compares in its own way: compare its fields here")


def equal(a: Any, b: Any) -> Any:
    if not (isinstance(a, tuple | list) and isinstance(b, tuple | list)):
        return a == b
    _check_compared_plainly(a, b, "__eq__", "__ne__")
    all_equal = len(a) == len(b) and isinstance(a, tuple) == isinstance(b, tuple)
    for x, y in zip(a, b, strict=False):
        all_equal = all_equal & (x is y or equal(x, y))
    return all_equal


def ordered(compare: Comparison, a: Any, b: Any) -> Any:
    """`a < b` and the like. The first items that differ decide."""
    if (is_number(a) and is_number(b)) or isinstance(a, ValLoc) or isinstance(b, ValLoc):
        return compare(a, b)
    _check_compared_plainly(a, b, "__lt__", "__le__", "__gt__", "__ge__")
    if not any(isinstance(a, of) and isinstance(b, of) for of in (tuple, list)):
        raise Error("a tuple can be ordered only against a tuple, and a list against a list")
    return _by_items(compare, a, b)


def _by_items(compare: Comparison, a: Sequence[Any], b: Sequence[Any]) -> Any:
    holds = compare(len(a), len(b))
    for x, y in reversed(list(zip(a, b, strict=False))):
        if x is not y:  # Python takes an object to equal itself, even a NaN
            same = truth(equal(x, y))
            holds = (same & holds) | (negation(same) & truth(ordered(compare, x, y)))
    return holds


def is_better(lower: bool, new: Any, old: Any) -> Any:
    """The test that `min` or `max` makes."""
    return truth(ordered(operator.lt if lower else operator.gt, new, old))
