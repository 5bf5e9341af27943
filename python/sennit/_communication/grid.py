"""A grid cut into one block for each rank, and the exchange of its halos."""

from collections.abc import Sequence
from typing import Any, final

import numpy as np
import numpy.typing as npt

from .. import _comm
from .._arrays.view import View, as_view, forward_handle
from .._core import Error
from .._labels import assigned_name
from .._numbers.number import described
from .checks import integer, integers
from .communicator import Ranks, group_of


def _items(value: Any, repeats: int = 1) -> list[Any]:
    is_sequence = isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim)
    return list(value) if is_sequence else [value] * repeats


def _for_each_dimension(value: Any, dimensions: int, what: str) -> list[Any]:
    values = _items(value, dimensions)
    if len(values) != dimensions:
        raise Error(f"the Grid has {dimensions} dimensions, but {what} has {len(values)} items")
    return values


@final
class Grid:
    """`Grid(world, (rows, cols), periodic=(False, True))`, in 1 to 3 dimensions.

    A rank's arrays hold its block with `halo` cells on each side, so their index i is the grid's
    `i + offset[d]`. `ranks` fixes how many lie along each dimension; where it is 0, Sennit chooses,
    to keep the halos small. Each option is one value, or one for each dimension. Ranks are laid out
    row by row. Making a Grid does not communicate.
    """

    __slots__ = ("__weakref__", "_blocks", "_dimensions", "_halo")

    def __init__(
        self,
        communicator: Ranks,
        shape: int | Sequence[int],
        *,
        halo: int | Sequence[int] = 1,
        periodic: bool | Sequence[bool] = False,
        ranks: int | Sequence[int] = 0,
    ) -> None:
        group, cells = group_of(communicator), integers(_items(shape), "an extent", bits=63)
        if not 1 <= len(cells) <= _comm.most_grid_dimensions:
            raise Error(f"a Grid has 1 to 3 dimensions, and this one has {len(cells)}")
        wraps = map(bool, _for_each_dimension(periodic, len(cells), "periodic"))
        asked = integers(_for_each_dimension(ranks, len(cells), "ranks"), "a number of ranks")
        self._halo = tuple(integers(_for_each_dimension(halo, len(cells), "halo"), "the halo"))
        self._dimensions = range(len(cells))
        self._blocks = _comm.Blocks(group, list(zip(cells, wraps, asked, self._halo, strict=True)))

    @property
    def lo(self) -> tuple[int, ...]:
        """Where this rank's block starts, in the grid's indices."""
        return tuple(map(self._blocks.lo, self._dimensions))

    @property
    def hi(self) -> tuple[int, ...]:
        """Where this rank's block ends, in the grid's indices. The end is not part of it."""
        return tuple(map(self._blocks.hi, self._dimensions))

    @property
    def offset(self) -> tuple[int, ...]:
        """What to add to an array's indices, to get the grid's."""
        return tuple(lo - halo for lo, halo in zip(self.lo, self._halo, strict=True))

    @property
    def view_shape(self) -> tuple[int, ...]:
        """The shape of an array that holds the block with its halo."""
        return tuple(inside.stop + inside.start for inside in self.block)

    @property
    def block(self) -> tuple[range, ...]:
        """The block, in an array's indices, for a loop to run over."""
        ends = zip(self._halo, self.lo, self.hi, strict=True)
        return tuple(range(halo, halo + hi - lo) for halo, lo, hi in ends)

    @property
    def ranks(self) -> tuple[int, ...]:
        """How many ranks lie along each dimension."""
        return tuple(map(self._blocks.ranks, self._dimensions))

    def neighbour(self, *steps: int | Sequence[int]) -> int:
        """The rank so many blocks away along each dimension, or `no_rank`."""
        given = _items(steps[0]) if len(steps) == 1 else steps
        each = _for_each_dimension(given, len(self._dimensions), "the step")
        return self._blocks.neighbour(integers(each, "a step"))

    def view(
        self, label: str = "", *, dtype: npt.DTypeLike = float, components: int | None = None
    ) -> View:
        """Zeros, for the block and its halo. With `components`, those are its first dimension."""
        first = () if components is None else (integer(components, "the number of components"),)
        return View(label or assigned_name(), (*first, *self.view_shape), dtype=dtype)

    def __repr__(self) -> str:
        return f"<sennit.comm.Grid: the block from {self.lo} to {self.hi}, halo {self._halo}>"


def exchange_halo(
    grid: Grid, array: Any, *more: Any, corners: bool = True, components_last: bool = False
) -> None:
    """Fills the halo of each array from the neighbours' blocks.

    Arrays of one dtype share a message to each neighbour. An array's extra dimensions are its
    components, and come first unless `components_last`. Beyond an edge that is not periodic, a halo
    is left as it is. A star-shaped stencil needs no `corners`, nor edges.
    """
    if not isinstance(grid, Grid):
        raise Error(f"exchange_halo takes a Grid first, and this is {described(grid)}")
    views = [as_view(each) for each in (array, *more)]
    for view in views:
        if view.ndim < len(grid._dimensions):
            raise Error(
                f"the array has the shape {view.shape}, but the block with its halo has "
                f"{grid.view_shape}"
            )
    handles = [forward_handle(view, "exchange_halo", write=True) for view in views]
    grid._blocks.exchange(handles, bool(corners), bool(components_last))
