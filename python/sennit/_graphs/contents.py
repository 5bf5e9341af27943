"""Guards on what is in the arrays that a function reaches, where Python may have used that."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._arrays.foreign import Array, as_numpy
from .._arrays.view import View
from .._core import Check, Error
from .guards import Guard, guard

# Reads of a tensor or a buffer, or through `numpy.asarray`, are not seen.
LARGEST_WATCHED_UNSEEN = 65536


def _viewable(values: Iterable[Any]) -> list[Array]:
    arrays = []
    for value in values:
        try:
            arrays.append(np.asarray(as_numpy(value)))
        except Error:
            continue
    return arrays


def _touches(array: Array, others: Iterable[Array]) -> bool:
    return any(np.may_share_memory(array, other) for other in others)


def content_guards(
    graph: _core.Graph, reached: Iterable[Any], read: Sequence[Array], wrapped: Sequence[View]
) -> list[Guard]:
    arrays = _viewable(reached)
    used = [(view._source.array, view) for view in wrapped if view._source and view.size]
    written = [array for array, view in used if graph.writes(view._handle)]
    made = [array for array, _ in used if not _touches(array, arrays)]
    if any(_touches(array, written) for array in made):
        raise Error(
            "a graph's function writes to an array that it seems to make itself, and a replay "
            "would not make it again: use a sennit.View, or pass the array in"
        )
    unseen = [
        array
        for array in arrays
        if array.nbytes <= LARGEST_WATCHED_UNSEEN
        and not _touches(array, (each for each, _ in used))
    ]
    if made and not read:
        unseen = [array for array in arrays if not _touches(array, written)]
    watched = {_core.signature_of(array): array for array in (*unseen, *read)}
    return [guard(Check.Call, of, np.ndarray.tobytes, of.tobytes()) for of in watched.values()]
