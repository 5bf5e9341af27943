"""Messages and collectives between ranks, as nodes of the graph. The ranks are processes.

    world = Communicator.world()
    all_reduce(world, gradient)             # in place, on any array or Variable
    total = all_reduce(world, partial_sum)  # a Scalar or a number gives a Scalar

Wherever a Communicator is taken, so is one of mpi4py's. Outside a graph and `sennit.deferred`, a
send has started, and anything else has finished, when its call returns. A message to or from the
peer `no_rank` does nothing.
"""

from ._comm import no_rank
from ._communication.collectives import (
    all_gather,
    all_reduce,
    all_to_all,
    barrier,
    broadcast,
    gather,
    reduce,
    reduce_scatter,
    scatter,
)
from ._communication.communicator import Communicator
from ._communication.grid import Grid, exchange_halo
from ._communication.messages import recv, recv_new, recv_up_to, send, send_first

__all__ = [
    "Communicator",
    "Grid",
    "all_gather",
    "all_reduce",
    "all_to_all",
    "barrier",
    "broadcast",
    "exchange_halo",
    "gather",
    "no_rank",
    "recv",
    "recv_new",
    "recv_up_to",
    "reduce",
    "reduce_scatter",
    "scatter",
    "send",
    "send_first",
]
