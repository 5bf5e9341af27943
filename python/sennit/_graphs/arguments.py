"""The arguments of a `@graph` function: what a capture depends on, and what can be swapped."""

import dataclasses
import enum
from collections.abc import Hashable, Iterator
from types import MethodType
from typing import Any

import numpy as np

from .. import _core
from .._arrays.foreign import Array, as_numpy, is_array, is_tensor
from .._arrays.view import View, word_size, wrapped
from .._numbers.number import HOST_NUMBERS, Scalar, Variable
from .._structures import mapped

BY_VALUE = (str, bytes, range, type(None), np.dtype, enum.Enum)


def with_views(value: Any) -> Any:
    """As a `@graph` function is given it."""
    return mapped(value, lambda leaf: View.wrap(leaf) if _has_dimensions(leaf) else leaf)


def _has_dimensions(leaf: Any) -> bool:
    return not isinstance(leaf, View) and is_array(leaf) and as_numpy(leaf).ndim > 0


def _outline(value: Any, leaves: list[Any]) -> Hashable:
    """How `mapped` sees it. Adds the leaves, in its order."""
    if type(value) is dict:
        return tuple(value), _outline(list(value.values()), leaves)
    if type(value) in (tuple, list) or (isinstance(value, tuple) and hasattr(value, "_make")):
        return type(value), *[_outline(item, leaves) for item in value]
    leaves.append(value)
    return None


class Arguments:
    def __init__(self, positional: tuple[Any, ...], named: dict[str, Any]) -> None:
        self.given = positional, named
        self.leaves: list[Any] = []
        outline = _outline(self.given, self.leaves)
        # By the place of a leaf, unless an earlier leaf is the same object.
        self.arrays: dict[int, Array] = {}
        self.handles: dict[int, _core.Handle] = {}
        self.scalars: dict[int, Scalar] = {}
        self.objects: list[Any] = []
        self._first_places: dict[int, int] = {}
        # Calls with equal keys record the same graph, but for where their arrays are.
        self.key = outline, *[self._key_of(*each) for each in enumerate(self.leaves)]

    def first_place(self, place: int) -> int:
        return self._first_places.get(id(self.leaves[place]), place)

    def _key_of(self, place: int, leaf: Any) -> Any:
        if isinstance(leaf, HOST_NUMBERS):
            return type(leaf), repr(leaf)
        if isinstance(leaf, BY_VALUE) and not isinstance(leaf, bytes):
            return type(leaf), leaf
        if isinstance(leaf, Scalar):
            self.scalars[place] = leaf
            return Scalar, leaf._kind
        if self._first_places.setdefault(id(leaf), place) != place:
            return "again", self.first_place(place)
        if isinstance(leaf, View):
            self.handles[place] = leaf._handle
            layout = leaf.shape, leaf._strides, leaf._flips, leaf._word_axis, leaf._handle.type
            return View, leaf.dtype, *layout, leaf._writable
        if isinstance(leaf, Variable):
            self.handles[place] = leaf._held
            return Variable, leaf.dtype, leaf._is_python_int
        if is_array(leaf):
            array = as_numpy(leaf)
            if not array.ndim:
                return array.dtype, array.tobytes()
            self.arrays[place] = array
            return array.dtype, array.shape, array.strides, word_size(array), array.flags.writeable
        self.objects.append(leaf)
        return _identity(leaf)

    @property
    def places(self) -> tuple[Hashable, ...]:
        """Where the arrays are."""
        addresses = [_core.address_of(array) for array in self.arrays.values()]
        return *addresses, *[(each.storage, each.offset) for each in self.handles.values()]

    @property
    def share_storage(self) -> bool:
        return len({each.storage for each in self.handles.values()}) < len(self.handles)

    def borrowed_handles(self, labels: dict[int, str]) -> list[_core.Handle]:
        """They do not keep other libraries' arrays alive, so only this call may use them."""
        views = [wrapped(array, labels[place], ()) for place, array in self.arrays.items()]
        return [*(view._handle for view in views), *self.handles.values()]

    def is_as_given(self, passed: Any, leaves: list[Any]) -> bool:
        now: list[Any] = []
        is_alike = _outline(passed, now) == self.key[0]
        return is_alike and all(a is b for a, b in zip(now, leaves, strict=True))

    def expected(self) -> tuple[Any, ...] | None:
        """For `_core.Replayer` to know these arguments again. None if it cannot."""
        positional, named = self.given
        if named or self.scalars or len(positional) != len(self.leaves):
            return None
        found = tuple(self._expected())
        return found if len(found) == len(positional) else None

    def _expected(self) -> Iterator[tuple[Any, ...]]:
        for place, (given, leaf) in enumerate(zip(self.given[0], self.leaves, strict=True)):
            if given is not leaf:
                return
            if type(leaf) is np.ndarray and leaf.ndim:
                yield _core.signature_of(leaf), leaf.dtype
            elif is_tensor(leaf) and self.first_place(place) in self.arrays:
                yield type(leaf), _described_tensor, _described_tensor(leaf)
            elif isinstance(leaf, View) or not is_array(leaf):
                yield (leaf,)


def _described_tensor(tensor: Any) -> tuple[Any, ...]:
    is_lazy = tensor.is_conj() or tensor.is_neg()
    return tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype, is_lazy


def _identity(value: Any) -> Any:
    if isinstance(value, MethodType):
        return id(value.__func__), id(value.__self__)
    if getattr(getattr(value, "__dataclass_params__", None), "frozen", False):
        fields = {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}
        held = (getattr(value, "__dict__", {}) | fields).values()
        if not isinstance(value, type) and all(
            isinstance(of, HOST_NUMBERS + BY_VALUE) for of in held
        ):
            return type(value), repr(held)
    return id(value)
