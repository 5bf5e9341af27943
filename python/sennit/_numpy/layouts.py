"""The shapes and strides of results. Wherever it can, NumPy itself decides them."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._arrays.foreign import Array as NdArray
from .._numbers.checks import check
from .._numbers.kind import CODES, PART_OF, DType
from .._numbers.linear import difference
from .._tracing.stand_ins import Unproved
from .array import Array, Shape, is_one, longest


def supported(ghost: NdArray) -> NdArray:
    if type(ghost) is not np.ndarray:
        raise Unproved(f"only NumPy can work on a {type(ghost).__name__}")
    if not (ghost.dtype in CODES or ghost.dtype in PART_OF) or not ghost.flags.aligned:
        raise Unproved(f"only NumPy can work on an array of {ghost.dtype}")
    if not ghost.size or not ghost.ndim:
        raise Unproved("only NumPy can work on an array with no elements, or no dimensions")
    return ghost


def blank(shape: Sequence[Any], dtype: Any, axes: Sequence[int] = ()) -> Array:
    """A layout. `axes` are innermost in memory, in that order."""
    order = [*(axis for axis in range(len(shape)) if axis not in axes), *axes]
    ghost = np.empty([longest(shape[axis]) for axis in order], dtype)
    return Array(supported(ghost.transpose(np.argsort(order))), shape=shape)


def strided(shape: Sequence[int], dtype: DType, steps: Sequence[int], is_writable: bool) -> NdArray:
    """A ghost."""
    reaches = [step * max(extent - 1, 0) for extent, step in zip(shape, steps, strict=True)]
    memory = np.empty(sum(map(abs, reaches)) + dtype.itemsize, np.uint8)
    ghost: NdArray = np.ndarray(
        shape, dtype, memory.data, -sum(min(of, 0) for of in reaches), steps
    )
    ghost.flags.writeable = is_writable
    return ghost


def like(a: Array, dtype: Any = None, order: Any = "K") -> Array:
    dtype = a.dtype if dtype is None else dtype
    if a.is_fixed:
        return Array(supported(np.empty_like(a.ghost, dtype, order)))
    return blank(a.shape, dtype, a.axes)


def miniature(a: Array) -> NdArray:
    """A few ones, laid out alike. What NumPy makes of them shows a result's type and layout."""
    return np.ones_like(a.ghost, shape=[1 if is_one(extent) else 2 for extent in a.shape])


def enlarged(small: NdArray, shape: Sequence[Any]) -> Array:
    """From a result for miniatures."""
    return blank(shape, small.dtype, Array(small).axes)


def matched(a: Any, b: Any) -> Any:
    """Two lengths that have to be equal. If the data gives them, the kernel checks."""
    if (gap := difference(a, b)) is None:
        check(a == b, "the lengths {} and {} differ", a, b)
    elif gap:
        raise Unproved("the shapes of its arrays differ")
    return a if type(a) is int else b


def common_shape(*shapes: Shape) -> Shape:
    columns = itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)
    return tuple(
        functools.reduce(matched, [extent for extent in column if not is_one(extent)] or [1])
        for column in columns
    )[::-1]


def check_broadcasts_to(shape: Shape, target: Shape) -> None:
    for extent, wanted in itertools.zip_longest(shape[::-1], target[::-1], fillvalue=1):
        if not is_one(extent):
            matched(extent, wanted)


def result_for(arrays: Sequence[Array], dtype: DType) -> Array:
    """As a ufunc would lay it out."""
    shape = common_shape(*(each.shape for each in arrays))
    if not all(each.is_fixed for each in arrays):
        widest = max(arrays, key=lambda each: len(each.axes))
        return blank(shape, dtype, [axis + len(shape) - widest.ndim for axis in widest.axes])
    ghosts = [each.ghost for each in arrays]
    flags: Any = [["readonly"]] * len(ghosts) + [["writeonly", "allocate"]]
    types = [*(each.dtype for each in ghosts), dtype]
    return Array(
        supported(np.nditer([*ghosts, None], op_flags=flags, op_dtypes=types).operands[-1])
    )
