"""Making each replay's results its own, so that a later one does not change them."""

import copy
from collections.abc import Callable, Container, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import _core
from .._arrays.view import View
from .._core import Error
from .._moves import deep_copy
from .._numbers.complex import Complex
from .._numbers.number import Scalar, Stored, Variable, scalar
from .reach import is_library

Finish = Callable[[Sequence[Any]], Any]  # from the leaves of a call's arguments to a result


def storage_of(value: Any) -> int | None:
    held = value._held if isinstance(value, Stored) else getattr(value, "_handle", None)
    return held.storage if isinstance(held, _core.Handle) else None


class Finishers:
    def __init__(
        self, given: dict[int, Any], older: Container[int], kept_storages: Container[int | None]
    ) -> None:
        """`given` has the arguments' Views and Variables by place, and `older` objects' ids."""
        self._places = {id(value): place for place, value in given.items()}
        self._given_storages = {storage_of(value) for value in given.values()}
        self._older, self._kept_storages = older, kept_storages
        self._open: set[int] = set()

    def of(self, value: Any) -> Finish:
        if id(value) in self._places:
            place = self._places[id(value)]
            return lambda leaves: leaves[place]
        if id(value) in self._older or id(value) in self._open:
            return lambda _: value
        if isinstance(value, Scalar) and isinstance(value._held, _core.Handle):
            read, kind = value._held.read, value._kind
            return lambda _: scalar(read(), kind)
        if isinstance(value, View | Variable):
            return self._of_memory(value)
        if isinstance(value, np.ndarray) and value.base is None:
            return lambda _: value.copy()
        self._open.add(id(value))
        finish = self._of_parts(value)
        self._open.remove(id(value))
        return finish

    def _of_memory(self, value: View | Variable) -> Finish:
        if storage_of(value) in self._kept_storages:
            return lambda _: value
        if storage_of(value) in self._given_storages:
            raise Error("a graph's function can return an argument, but not a slice of one")
        return lambda _: _copy_of(value)

    def _of_parts(self, value: Any) -> Finish:
        if isinstance(value, Complex):
            both = self.of((value.real, value.imag))
            return lambda leaves: Complex(*both(leaves))
        if isinstance(value, tuple | list):
            items, like = [self.of(item) for item in value], type(value)
            make = getattr(like, "_make", like)
            return lambda leaves: make([item(leaves) for item in items])
        if type(value) is dict:
            entries = {key: self.of(item) for key, item in value.items()}
            return lambda leaves: {key: item(leaves) for key, item in entries.items()}
        is_users = isinstance(value, SimpleNamespace) or not is_library(type(value).__module__)
        names = [*getattr(value, "__dict__", ()), *getattr(type(value), "__slots__", ())]
        if not (is_users and names) or isinstance(value, type):
            return lambda _: value
        fields = self.of({name: getattr(value, name) for name in names if hasattr(value, name)})
        shell = copy.copy(value)

        def finish(leaves: Sequence[Any]) -> Any:
            fresh = copy.copy(shell)
            for name, field in fields(leaves).items():
                object.__setattr__(fresh, name, field)
            return fresh

        return finish


def _copy_of(value: View | Variable) -> View | Variable:
    if isinstance(value, Variable):
        return Variable(value._held.label, value)
    fresh = View(value.label, value.shape, dtype=value.dtype)
    deep_copy(fresh, value)
    return fresh
