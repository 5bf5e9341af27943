"""Sharing a process with mpi4py, which is never imported here."""

import atexit
import ctypes
import functools
import os
import sys
from typing import Any, Protocol

from .. import _comm


class MpiComm(Protocol):
    """An `mpi4py.MPI.Intracomm`."""

    def Get_rank(self) -> int: ...


def handle_of_mpi(value: object) -> int | None:
    """None unless it is one of mpi4py's communicators."""
    mpi: Any = sys.modules.get("mpi4py.MPI")
    if mpi is None or not isinstance(value, mpi.Comm):
        return None
    use_mpi_of_mpi4py()
    return int(mpi._handleof(value))


def use_mpi_of_mpi4py() -> None:
    if (mpi := sys.modules.get("mpi4py.MPI")) is not None:
        _make_global(mpi.__file__)


@functools.cache
def _make_global(module_file: str) -> None:
    """Sennit uses the MPI that it finds among the global symbols, where Python puts none."""
    ctypes.CDLL(module_file, os.RTLD_NOLOAD | os.RTLD_GLOBAL)


@atexit.register
def _announce_uncaught_exception() -> None:
    """Else mpi4py's MPI_Finalize would wait for ranks that are waiting for this one."""
    traceback = getattr(sys, "last_traceback", None)
    # Shells and test runners also leave one there, for an exception that they caught.
    if traceback and traceback.tb_frame.f_back is None and not hasattr(sys, "ps1"):
        _comm.announce_exit_status(1)
