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

    A rank's arrays hold its block with `halo` cells on every side, so their index i is the grid's
    `i + offset[d]`. `ranks` fixes how many lie along each dimension; where it is 0, Sennit chooses,
    to keep the halos small. Ranks are laid out row by row. Making a Grid does not communicate.
    """

    __slots__ = ("__weakref__", "_blocks", "_dimensions", "_halo")

    def __init__(
        self,
        communicator: Ranks,
        shape: int | Sequence[int],
        *,
        halo: int = 1,
        periodic: bool | Sequence[bool] = False,
        ranks: int | Sequence[int] = 0,
    ) -> None:
        group, cells = group_of(communicator), integers(_items(shape), "an extent", bits=63)
        if not 1 <= len(cells) <= _comm.most_grid_dimensions:
            raise Error(f"a Grid has 1 to 3 dimensions, and this one has {len(cells)}")
        wraps = map(bool, _for_each_dimension(periodic, len(cells), "periodic"))
        asked = integers(_for_each_dimension(ranks, len(cells), "ranks"), "a number of ranks")
        self._halo, self._dimensions = integer(halo, "the halo"), range(len(cells))
        self._blocks = _comm.Blocks(group, list(zip(cells, wraps, asked, strict=True)), self._halo)

    @property
    def lo(self) -> tuple[int, ...]:
        """Where this rank's block starts, in the grid's indices."""
        return tuple(map(self._blocks.lo, self._dimensions))

    @property
    def hi(self) -> tuple[int, ...]:
        """Where it ends."""
        return tuple(map(self._blocks.hi, self._dimensions))

    @property
    def offset(self) -> tuple[int, ...]:
        """What to add to an array's indices, to get the grid's."""
        return tuple(lo - self._halo for lo in self.lo)

    @property
    def view_shape(self) -> tuple[int, ...]:
        """Of an array that holds the block with its halo."""
        return tuple(inside.stop + self._halo for inside in self.block)

    @property
    def block(self) -> tuple[range, ...]:
        """The block, in an array's indices, for a loop to run over."""
        ends = zip(self.lo, self.hi, strict=True)
        return tuple(range(self._halo, self._halo + hi - lo) for lo, hi in ends)

    @property
    def ranks(self) -> tuple[int, ...]:
        """How many lie along each dimension."""
        return tuple(map(self._blocks.ranks, self._dimensions))

    def neighbour(self, *steps: int | Sequence[int]) -> int:
        """The rank so many blocks away along each dimension, or `no_rank`."""
        given = _items(steps[0]) if len(steps) == 1 else steps
        each = _for_each_dimension(given, len(self._dimensions), "the step")
        return self._blocks.neighbour(integers(each, "a step"))

    def view(self, label: str = "", *, dtype: npt.DTypeLike = float) -> View:
        """Zeros, for the block and its halo."""
        return View(label or assigned_name(), self.view_shape, dtype=dtype)

    def __repr__(self) -> str:
        return f"<sennit.comm.Grid: the block from {self.lo} to {self.hi}, halo {self._halo}>"


def exchange_halo(grid: Grid, array: Any, *, corners: bool = True) -> None:
    """Fills the halo of `array` from the neighbours' blocks.

    Beyond an edge that is not periodic, it is left as it is. A star-shaped stencil needs no
    `corners`, nor edges.
    """
    if not isinstance(grid, Grid):
        raise Error(f"exchange_halo takes a Grid first, and this is {described(grid)}")
    view = as_view(array)
    if view.ndim != len(grid._dimensions):
        raise Error(
            f"the array has the shape {view.shape}, but the block with its halo has "
            f"{grid.view_shape}"
        )
    grid._blocks.exchange(forward_handle(view, "exchange_halo", write=True), bool(corners))
