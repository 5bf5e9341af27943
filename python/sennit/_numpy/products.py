"""`@`, `dot` and `einsum`: loops where the work is small or bound by memory, and otherwise BLAS."""

import functools
import math
import operator
import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .._core import Combine
from .._numbers.kind import Kind
from .._numbers.numpy_functions import cast
from .._tracing.stand_ins import Unproved
from .array import Array, Indices, is_one, longest
from .elementwise import applied
from .folding import Folding, Terms
from .in_graph import GraphLowering
from .layouts import common_shape, enlarged, matched, miniature
from .lowering import Lowering
from .numpy_steps import run_in_numpy
from .reductions import folded, reduced
from .views import as_vector, diagonal

Labels = Sequence[Hashable]  # one for each axis

STREAMS = 4  # one alone cannot keep enough loads in flight
# BLAS is faster for a product of matrices that are both larger than this, with more work than that.
LARGEST_LOOPED, MOST_MULTIPLICATIONS = 64, 2**14
LARGEST_COMPLEX = 2**12  # matrix that loops multiply by a vector, since those have no vector code
MOST_NESTED = 2**16  # multiplications, for which a kernel beats Python and BLAS together
SMALLEST_BY_BLAS = 2**11  # multiplications, for each of a stack


def _contracted(
    lowering: Lowering, arrays: Sequence[Array], labels: Sequence[Labels], kept: Labels, small: Any
) -> Any:
    """The sums of products that `einsum` takes. `small` is NumPy's result for miniatures."""
    every = [*dict.fromkeys([*kept, *(label for each in labels for label in each)])]
    named = [
        (k, n)
        for a, of in zip(arrays, labels, strict=True)
        for k, n in zip(of, a.shape, strict=True)
    ]
    shape = tuple(common_shape(*((n,) for k, n in named if k == label))[0] for label in every)
    work, dtype = math.prod(map(longest, shape)), small.dtype
    wide = Kind(dtype).accumulating.dtype
    largest = max(reversed(range(len(arrays))), key=lambda k: arrays[k].longest)
    for each in arrays:
        if each.longest < work:  # or its elements would be worked out many times
            lowering.in_memory(each)
    places = [[every.index(label) for label in each] for each in labels]
    readers = [(each.reader(), each.shape, of) for each, of in zip(arrays, places, strict=True)]

    def term(at: Indices) -> Any:
        factors = (
            cast(read([0 if is_one(n) else at[k] for k, n in zip(of, own, strict=True)]), wide)
            for read, own, of in readers
        )
        return functools.reduce(operator.mul, factors)

    # The loops follow the layout of the largest.
    inner = [*dict.fromkeys(places[largest][axis] for axis in arrays[largest].axes)]
    axes = [*(k for k, n in enumerate(shape) if k not in inner and not is_one(n)), *inner]
    is_streamed = work == arrays[largest].longest
    # With a vector, NumPy's own is as fast, unless something fuses with it.
    lowering.count(0 if is_streamed and dtype.kind in "fc" else work, work)
    result = enlarged(small, shape[: len(kept)]) if kept else None
    if len(kept) == len(every) and result is not None:
        return lowering.formula(result, lambda at: cast(term(at) + wide.type(0), dtype), arrays)
    lowering.take(arrays)
    terms = Terms(term, shape, axes, STREAMS, suit_vectors=dtype.kind != "c")
    summed = range(len(kept), len(every))
    return folded(lowering, Folding(Combine.Sum, dtype), terms, summed, result, None, is_streamed)


def matrix_product(lowering: Lowering, a: Array, b: Array, /) -> Any:
    """`a @ b`."""
    matched(a.shape[-1], b.shape[max(b.ndim - 2, 0)])
    stack = common_shape(a.shape[:-2], b.shape[:-2])
    small = np.asarray(np.matmul(*_miniatures(a, b)))
    is_complex_by_vector = small.dtype.kind == "c" and small.ndim == 1
    is_large = max(a.longest, b.longest) > LARGEST_COMPLEX
    if is_complex_by_vector and is_large and type(lowering) is GraphLowering:
        return _by_blas(lowering, a, b, enlarged(small, a.shape[:-1] or b.shape[1:]))
    if _suits_blas(a, b, small.dtype, math.prod(map(longest, stack))):
        if type(lowering) is GraphLowering:
            return _by_blas(lowering, a, b, enlarged(small, (*stack, a.shape[-2], b.shape[-1])))
        work = a.longest * longest(b.shape[-1])
        if lowering.can_fall_back and work > MOST_NESTED:
            raise Unproved("BLAS is faster for a product of large matrices")
    rows, columns = ["row"] * (a.ndim > 1), ["column"] * (b.ndim > 1)
    labels = [[*range(2 - a.ndim, 0), *rows, "k"], [*range(2 - b.ndim, 0), "k", *columns]]
    return _contracted(lowering, [a, b], labels, [*range(-len(stack), 0), *rows, *columns], small)


def _miniatures(a: Array, b: Array) -> tuple[Any, Any]:
    """With one term in each sum, since a length that is not known may be matched with one."""
    return miniature(a)[..., :1], miniature(b)[..., :1, :] if b.ndim > 1 else miniature(b)[:1]


def _suits_blas(a: Array, b: Array, dtype: np.dtype[Any], count: int) -> bool:
    if min(a.ndim, b.ndim) < 2 or dtype.kind not in "fc" or dtype == np.float16:
        return False
    rows, terms, columns = map(longest, (*a.shape[-2:], b.shape[-1]))
    rows *= count if b.ndim == 2 else 1
    each, smaller = rows * terms * columns, terms * min(rows, columns)
    in_all = each * (1 if b.ndim == 2 else count)
    is_large = in_all > MOST_MULTIPLICATIONS and each >= SMALLEST_BY_BLAS
    return is_large and smaller > LARGEST_LOOPED and min(rows, columns) > 1


def _by_blas(lowering: GraphLowering, a: Array, b: Array, result: Array) -> Array:
    is_one_matrix = a.ghost.flags.c_contiguous and result.ghost.flags.c_contiguous
    if a.ndim > 2 and b.ndim == 2 and is_one_matrix:  # NumPy would call BLAS for each of the stack
        lowering.count(result.longest)
        return run_in_numpy(lowering, _as_one_product, [a, b], result)
    lowering.count(0)
    return run_in_numpy(lowering, np.matmul, [a, b], result)


def _as_one_product(a: Any, b: Any, out: Any) -> None:
    np.matmul(a.reshape(-1, a.shape[-1]), b, out.reshape(-1, out.shape[-1]))


def dot(lowering: Lowering, a: Array, b: Array, /) -> Any:
    if max(a.ndim, b.ndim) > 2:
        raise Unproved("only NumPy can work out this product")
    if np.dot(*_miniatures(a, b)).dtype != np.matmul(*_miniatures(a, b)).dtype:  # for bfloat16
        raise Unproved("dot gives another type than @ does")
    return matrix_product(lowering, a, b)


def inner(lowering: Lowering, a: Array, b: Array, /) -> Any:
    if b.ndim > 1:
        raise Unproved("only NumPy can work out this product")
    return dot(lowering, a, b)


def flat_dot(lowering: Lowering, a: Array, b: Array, /) -> Any:
    """`vdot`."""
    a, b = as_vector(lowering, a), as_vector(lowering, b)
    return dot(lowering, applied(lowering, np.conjugate, a) if a.dtype.kind == "c" else a, b)


def trace(lowering: Lowering, a: Array, offset: int = 0) -> Any:
    return reduced(lowering, np.sum, diagonal(lowering, a, offset))


def einsum(lowering: Lowering, subscripts: str, /, *arrays: Array) -> Any:
    small = np.einsum(subscripts, *(minis := [*map(miniature, arrays)]))
    if np.may_share_memory(small, minis[0]):
        raise Unproved("only NumPy can make a view with einsum")
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    labels = [_labels(of, a.ndim) for of, a in zip(inputs.split(","), arrays, strict=True)]
    once = sorted(letter for letter in re.findall(r"\w", inputs) if inputs.count(letter) == 1)
    kept = _labels(output if arrow else "..." + "".join(once), small.ndim)
    return _contracted(lowering, arrays, labels, kept, np.asarray(small))


def _labels(text: str, rank: int) -> Labels:
    """The axes of an ellipsis are numbered from its end."""
    before, _, after = text.partition("...")
    return [*before, *range(len(before) + len(after) - rank, 0), *after]
