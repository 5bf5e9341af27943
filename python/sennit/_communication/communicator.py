"""Communicator: a set of ranks."""

import numbers
import weakref
from collections.abc import Sequence
from typing import ClassVar, NoReturn, final

import numpy.typing as npt

from .. import _comm
from .._arrays.view import View, _check_rank, _element, view_of
from .._core import Error
from .._labels import assigned_name, split_label
from .._numbers.kind import checked_dtype
from .._numbers.number import described
from .._tracing.reads import thread
from .checks import integer, integers
from .mpi import MpiComm, handle_of_mpi, use_mpi_of_mpi4py


@final
class Communicator:
    """`Communicator.world()`, `Communicator.connect(...)`, or `Communicator(comm)` from mpi4py.

    The first call for each is collective. One thread at a time may communicate through it.
    """

    __slots__ = ("__weakref__", "_group")
    _group: _comm.Group
    # One object for each group, since `@graph` tells its arguments apart by identity.
    _made: ClassVar[weakref.WeakValueDictionary[int, "Communicator"]]
    _made = weakref.WeakValueDictionary()

    def __new__(cls, comm: "Communicator | MpiComm") -> "Communicator":
        return cls._of(group_of(comm))

    @classmethod
    def _of(cls, group: _comm.Group) -> "Communicator":
        made = object.__new__(cls)
        made._group = group
        return cls._made.setdefault(group.identity, made)

    @classmethod
    def world(cls) -> "Communicator":
        """The ranks of `mpirun` or `torchrun`, or else this process alone."""
        use_mpi_of_mpi4py()
        return cls._of(_comm.Group.world())

    @classmethod
    def connect(cls, name: str, rank: int, size: int) -> "Communicator":
        """Waits for `size` processes of this user on this node to call it with the same name.

        It needs no launcher and no MPI, so it suits `multiprocessing` and Ray's actors.
        """
        if not isinstance(name, str):
            raise Error(f"a communicator's name is a str, and this is {described(name)}")
        rank, size = integer(rank, "the rank"), integer(size, "the size")
        return cls._of(_comm.Group.connect(name, rank, size))

    @property
    def rank(self) -> int:
        """This process's number, from 0."""
        return self._group.rank

    @property
    def size(self) -> int:
        """The number of ranks."""
        return self._group.size

    def allocate(self, *extents: str | int | Sequence[int], dtype: npt.DTypeLike = float) -> View:
        """Collective. As `sennit.View`, but the ranks of one node can reach it directly.

        Extents may differ between ranks. It cannot be captured.
        """
        with refusing(self._group):
            label, given = split_label(extents)
            is_shape = len(given) == 1 and isinstance(given[0], tuple | list)
            shape = integers(given[0] if is_shape else given, "an extent", bits=64)
            _check_rank(len(shape))
            element = _element(checked_dtype(dtype))
        return view_of(self._group.allocate(label or assigned_name(), *element, shape))

    def set_timeout(self, seconds: float) -> None:
        """A wait for another rank fails after so long. Zero means never."""
        if not isinstance(seconds, numbers.Real):
            raise Error(f"a timeout is a number of seconds, and this is {described(seconds)}")
        self._group.set_timeout(float(seconds))

    def __repr__(self) -> str:
        return f"<sennit.comm.Communicator: rank {self.rank} of {self.size}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Communicator cannot be pickled or copied")


Ranks = Communicator | MpiComm


def group_of(ranks: object) -> _comm.Group:
    if isinstance(ranks, Communicator):
        return ranks._group
    handle = handle_of_mpi(ranks)
    if handle is None:
        raise Error(
            "the first argument is a sennit.comm.Communicator, or one of mpi4py's, and this is "
            f"{described(ranks)}"
        )
    return _comm.Group.of_mpi(handle)


class refusing:
    """Around a collective's checks. If only some ranks fail them, the next call must not pair."""

    def __init__(self, group: _comm.Group) -> None:
        self._group = group

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None and not thread.reads:  # or else Python will make the call again
            self._group.refuse(str(error))
