"""Keeps arrays as formulas for as long as it can. A subclass has their loops and their memory."""

import abc
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .._arrays.foreign import Array as NdArray
from .._numbers.kind import Interval
from .._tracing.stand_ins import Unproved
from .array import Array, Indices, Memory, Reader

if TYPE_CHECKING:
    from .folding import Folding, Terms


class Lowering(abc.ABC):
    can_fall_back = True  # to NumPy

    def __init__(self) -> None:
        self.memories = 0  # that it has made
        self.epoch = 0  # no array changes until this does
        self.operations = 0  # that compute, as opposed to making or viewing
        self.elements = 0  # of those
        self._pending: list[Array] = []  # formulas that no other has taken in

    def count(self, elements: int, size: int = 0) -> None:
        """An operation, of `size` elements if only some of those gain from being compiled."""
        self.operations += 1
        self.elements += elements

    def formula(self, layout: Array, element: Reader, operands: Sequence[Array] = ()) -> Array:
        """Gives a layout its contents."""
        self.check_is_allowed()
        layout.formula, layout.sources = element, self.take(operands)
        layout.broadcasts = tuple(each for of in operands for each in of.broadcasts)
        self._pending.append(layout)
        return layout

    def take(self, operands: Sequence[Array]) -> frozenset[Memory]:
        """Their readers are in another formula or loop. If something has kept one of them, it
        cannot be used again, since what it reads may change. Returns what they read."""
        for each in operands:
            if each in self._pending:
                self._pending.remove(each)
                each.formula = None
        return frozenset().union(*(each.sources for each in operands))

    def settle(self) -> None:
        """Works out the formulas, before what they read can change."""
        self.epoch += 1
        while self._pending:
            self.in_memory(self._pending[0])

    def abandon(self) -> None:
        self.take([*self._pending])

    def name(self, value: Any) -> None:
        """A name is about to hold it."""
        self.settle()
        if type(value) is Array:
            value.is_named = True

    def has_made_since(self, value: Any, memories: int) -> bool:
        return is_made_since(value, memories)

    def unname(self, value: Any, memories: int) -> None:
        """A function returns it. It began when there were so many memories."""
        if is_made_since(value, memories):
            value.is_named = False

    def in_memory(self, array: Array) -> Array:
        if not array.memory:
            read = array.reader()
            self.take([array])
            made = self.allocated(Array(array.ghost, shape=array.shape))
            self.loop(made, lambda indices: made.write(indices, read(indices)))
            array.memory, array.place, array.sources = made.memory, made.place, made.sources
            array.broadcasts = ()
        return array

    def check_is_allowed(self) -> None:  # noqa: B027
        pass

    def will_check(self) -> None:  # noqa: B027
        """A loop is to check something for which NumPy would raise, or do otherwise."""

    def may_share(self, a: Array, b: Array) -> bool:
        """Of two that are in memory."""
        assert a.memory
        assert b.memory
        return a.memory is b.memory or a.memory.number is b.memory.number is None

    def is_same_memory(self, a: Array, b: Array) -> bool:
        return a.memory is b.memory

    def gives_fresh_memory(self) -> bool:
        """Whether the next array will be made anew each time that the line runs."""
        return False

    def constant(self, function: Callable[..., NdArray], given: Sequence[Any]) -> Any:
        """An array that NumPy works out from numbers alone."""
        raise Unproved("only NumPy can make this array")

    @abc.abstractmethod
    def are_known_to_overlap(self, a: Array, b: Array) -> bool:
        """Of two different ndarrays from outside. If not, the recording depends on that."""

    @abc.abstractmethod
    def adopted(self, value: Any) -> Array:
        """Of anything that acts as an array."""

    @abc.abstractmethod
    def allocated(self, layout: Array, make: Callable[[], NdArray] | None = None) -> Array:
        """Nothing is stored in it yet. If it is to be given out, `make` makes it."""

    @abc.abstractmethod
    def loop(self, over: Array, body: Callable[[Indices], object], is_inmost: bool = True) -> None:
        """Calls `body` for each element, in memory's order. `is_inmost` says that the body has no
        loop of its own to vectorise."""

    @abc.abstractmethod
    def store(
        self, target: Array, read: Reader, sources: frozenset[Memory], is_plain: bool = True
    ) -> None:
        """As if all were read before any is written. `is_plain` says that it is a view."""

    @abc.abstractmethod
    def totals(self, folding: "Folding", terms: "Terms") -> list[Any]:
        """Of all the terms: Scalars, or a kernel's values."""

    @abc.abstractmethod
    def loaded(self, load: Callable[[], Any], example: Any, bounds: Interval | None = None) -> Any:
        """What a kernel's code gives, as a number of the example's type."""

    @abc.abstractmethod
    def number(self, value: Any, example: Any, bounds: Interval | None = None) -> Any:
        """The same, of a Scalar or a kernel's value."""

    @abc.abstractmethod
    def index(self, value: Any, extent: Any) -> Any:
        """Counted from the start, and checked."""

    @abc.abstractmethod
    def bound(self, value: Any) -> Any:
        """Of a slice."""

    @abc.abstractmethod
    def known(self, value: Any) -> Any:
        """With a Python number for each that varies, on which the recording then depends."""


def is_made_since(value: Any, count: int) -> bool:
    """Whether it is a whole array that was made after the first `count`."""
    if not (type(value) is Array and value.is_whole and value.memory):
        return False
    return (value.memory.number or 0) >= count
