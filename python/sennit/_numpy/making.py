"""Functions that make arrays."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._numbers.number import Number, bounds_of
from .._numbers.numpy_functions import cast
from .._tracing.stand_ins import Symbol, Unproved
from .._tracing.window import checked_index, widened
from .arranging import stacked
from .array import Array, Indices, acts_as_array, longest
from .elementwise import converted
from .layouts import blank, like, supported
from .lowering import Lowering
from .operands import is_constant, operands, result_type, samples, stored_as, traced
from .views import copied, is_index

MOST_CONSTANTS = 2**20
MOST_LISTED = 256  # numbers
PLAIN = int | float | str | np.number | np.dtype | type | Symbol | Number | None  # cannot change


def layout_for(lowering: Lowering, shape: Any, dtype: Any = float, order: Any = "C") -> Array:
    """In a kernel, a length may depend on the data if it has a bound."""
    extents = [*map(lowering.bound, shape if isinstance(shape, list | tuple) else [shape])]
    if all(map(is_constant, extents)):
        return Array(supported(np.empty(extents, dtype, order)))
    if any(
        not is_index(of) or bounds_of(of)[0] < 0 or longest(of) > MOST_CONSTANTS for of in extents
    ):
        return layout_for(lowering, lowering.known(extents), dtype, order)
    return blank([*map(widened, map(checked_index, extents))], dtype)


def filled(lowering: Lowering, layout: Array, value: Any) -> Array:
    if acts_as_array(value):
        raise Unproved("only NumPy can fill an array from another")
    read = stored_as(lowering, operands(lowering, [value])[0], layout.dtype)
    return lowering.formula(layout, lambda at: traced(read(at)))


def zeros(lowering: Lowering, shape: Any, dtype: Any = float, order: Any = "C") -> Array:
    """The system clears fresh pages as they are first used, which is never for some."""
    layout = layout_for(lowering, shape, dtype, order)
    if lowering.gives_fresh_memory():
        return lowering.allocated(layout, functools.partial(np.zeros, layout.shape, dtype, order))
    return lowering.in_memory(filled(lowering, layout, 0))


def ones(lowering: Lowering, shape: Any, dtype: Any = float, order: Any = "C") -> Array:
    return filled(lowering, layout_for(lowering, shape, dtype, order), 1)


def empty(lowering: Lowering, shape: Any, dtype: Any = float, order: Any = "C") -> Array:
    return lowering.allocated(layout_for(lowering, shape, dtype, order))


def full(lowering: Lowering, shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    dtype = result_type(np.asarray, [fill_value]) if dtype is None else dtype
    return filled(lowering, layout_for(lowering, shape, dtype), fill_value)


def full_like(lowering: Lowering, a: Array, fill_value: Any, dtype: Any = None) -> Array:
    return filled(lowering, like(a, dtype), fill_value)


def constant(lowering: Lowering, function: Any, *given: Any, **named: Any) -> Array:
    """NumPy works it out from plain numbers: once, unless they vary."""
    values = [*given, *named.values()]
    if not all(isinstance(each, PLAIN) for each in values):
        raise Unproved(f"only NumPy can work out its {function.__name__}, with those arguments")

    def make(*numbers: Any) -> Any:
        return function(
            *numbers[: len(given)], **dict(zip(names, numbers[len(given) :], strict=True))
        )

    names, given = [*named], (None,) * len(given)  # so that no Symbol is kept
    made = lowering.adopted(lowering.constant(make, values))
    if made.longest > MOST_CONSTANTS:
        raise Unproved("its array is too large to keep")
    return copied(lowering, made)


def counting(lowering: Lowering, *given: Any, **named: Any) -> Array:
    """`np.arange`. Up to one of Python's ints, it is only the index."""
    if named or len(given) != 1 or [*map(type, samples(given[0]))] != [int]:
        return constant(lowering, np.arange, *given, **named)
    layout = layout_for(lowering, given[0], int)
    return lowering.formula(layout, lambda at: traced(cast(at[0], layout.dtype)))


def array_of(lowering: Lowering, items: Any, /, dtype: Any = None) -> Array:
    """`np.array`."""
    if acts_as_array(items):
        a = lowering.adopted(items)
        return converted(lowering, a, a.dtype if dtype is None else np.dtype(dtype))
    if not isinstance(items, list | tuple) or not 0 < len(items) <= MOST_LISTED:
        raise Unproved("only NumPy can make an array of this")
    if all(acts_as_array(each) or isinstance(each, list | tuple) for each in items):
        rows = [
            lowering.adopted(of) if acts_as_array(of) else array_of(lowering, of, dtype)
            for of in items
        ]
        if dtype is not None:
            rows = [converted(lowering, each, np.dtype(dtype)) for each in rows]
        return copied(lowering, stacked(lowering, rows), "C")
    return _of_numbers(lowering, operands(lowering, items), dtype)


def _of_numbers(lowering: Lowering, numbers: Sequence[Any], dtype: Any) -> Array:
    if Array in map(type, numbers):
        raise Unproved("the rows of an array have one length")
    dtype = result_type(lambda *of: np.array(of), numbers) if dtype is None else np.dtype(dtype)
    readers = [stored_as(lowering, each, dtype) for each in numbers]
    made = lowering.allocated(blank([len(numbers)], dtype))

    def write_all(_: Indices) -> None:
        for place, read in enumerate(readers):
            made.write([place], read([]))

    lowering.count(len(numbers))
    lowering.loop(blank([1], dtype), write_all)
    return made


def as_array(lowering: Lowering, items: Any, /, dtype: Any = None) -> Any:
    is_ready = acts_as_array(items) and (dtype is None or np.dtype(dtype) == items.dtype)
    return items if is_ready else array_of(lowering, items, dtype)


def grids(lowering: Lowering, key: Any) -> Array:
    """`np.mgrid[key]`, of ints."""
    parts = [(of.start, of.stop, of.step) for of in (key if type(key) is tuple else [key])]
    parts = lowering.known(parts)
    if not {type(each) for part in parts for each in part} <= {int, np.int64, type(None)}:
        raise Unproved("only NumPy can make a grid of these numbers")
    ranges = [range(start or 0, stop, 1 if step is None else step) for start, stop, step in parts]
    shape = [*map(len, ranges)]

    def along(axis: int) -> Array:
        start, step, layout = (
            ranges[axis].start,
            ranges[axis].step,
            Array(supported(np.empty(shape, int))),
        )
        return lowering.formula(
            layout, lambda at: traced(cast(at[axis] * step + start, layout.dtype))
        )

    if type(key) is not tuple:
        return along(0)
    return stacked(lowering, [*map(along, range(len(ranges)))])
