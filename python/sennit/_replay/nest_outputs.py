"""The values that outlast a nest's kernel, which stores them in Variables and arrays."""

import functools
from collections.abc import Callable
from typing import Any

from .._numbers.checks import require
from .._numbers.kind import INT, TAG, Kind
from .._numbers.mixed import narrowed
from .._numbers.number import Mixed, Number, Scalar, Variable, bounds_of, convert
from .._numpy.array import Array
from .._numpy.in_graph import GraphLowering
from .._numpy.layouts import like
from .._structures import rebuilt
from .._tracing.dynamic import Dynamic
from .._tracing.stand_ins import Unproved
from .._tracing.tables import LARGEST_INT
from .._tracing.trace import Trace
from .branches import Either
from .host_calls import is_value

TELLS_ARRAYS_APART = "identities"  # a note for the trace

Later = Callable[[], Any]  # gives a value for the walker, once the kernel has been recorded


class Outputs:
    def __init__(self, lowering: GraphLowering, trace: Trace, tells_identities: bool) -> None:
        self._lowering, self._trace = lowering, trace
        self._identities: list[Any] = []
        self.arrays: list[tuple[Callable[[], Scalar], Array]] = []  # with their identities
        self._tells_identities = tells_identities

    def of(self, key: tuple[Any, ...], value: Any) -> Later:
        if isinstance(value, tuple):
            items = [self.of((*key, place), item) for place, item in enumerate(value)]
            return lambda: rebuilt(value, [item() for item in items])
        if type(value) is Array and value.is_fixed:
            return self._array(key, value)
        if type(value) is Mixed:
            return self._mixed(key, value)
        if isinstance(value, Number):
            return self._number(key, value)
        if type(value) in (list, dict) or not is_value(value):
            raise Unproved(f"its loop leaves {key[0]} for later code to use")
        return lambda: value

    def _stored(self, key: tuple[Any, ...], value: Any) -> Callable[[], Scalar]:
        make = functools.partial(Variable, key[0], dtype=value.dtype)
        if (variable := self._trace.made((key, value.dtype), make)) is not None:
            variable.set(convert(value, Kind(value.dtype)))
        return lambda: Scalar(variable)

    def _number(self, key: tuple[Any, ...], value: Any) -> Later:
        kind, stored = value._kind, self._stored(key, value)
        example = kind.dtype.type(1).item() if kind.weak else kind.dtype.type(1)
        bounds = bounds_of(value) if kind.is_python_int else None
        if bounds and kind.is_counter:
            bounds = max(bounds[0], -LARGEST_INT), LARGEST_INT  # it could not count so far
        return lambda: Dynamic(self._lowering.reads, example, stored(), bounds)

    def _mixed(self, key: tuple[Any, ...], value: Mixed) -> Later:
        tag, kinds = self._stored((*key, "tag"), convert(value._tag, TAG)), value._kind.among
        ways = [self._number((*key, kind.tag), narrowed(value, kind)) for kind in kinds]

        def chosen() -> Any:
            result = ways[0]()
            for kind, way in zip(kinds[1:], ways[1:], strict=True):
                result = Either(tag() == kind.tag, way(), result)
            return result

        return chosen

    def _array(self, key: tuple[Any, ...], value: Array) -> Later:
        """A copy. So no other name may hold the same array."""
        trace, layout = self._trace, like(value)
        trace.note(TELLS_ARRAYS_APART)
        identity = trace.arrays.copies.identity_of(value)
        for other in (0, *self._identities):
            require(identity != other, "two names hold one array")
        self._identities.append(identity)
        make = functools.partial(self._lowering.allocated, layout)
        made = trace.made((key, value.shape, value.dtype), make)
        if made is not None:
            read, made.is_named = value.reader(), True
            trace.arrays.loop(made, lambda indices: made.write(indices, read(indices)))
        if self._tells_identities and made is not None:
            self.arrays.append((self._stored((*key, "identity"), convert(identity, INT)), made))
        return lambda: made
