"""Ranks on several nodes: each node reduces its own, and Gloo does the rest."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from .._core import Combine, Error
from .one_node import OneNode
from .ranks import REDUCE_OPS, Message


def _bytes_of(data: Tensor) -> Tensor:
    """Gloo lacks some types."""
    return data.detach().as_strided((data.numel(),), (1,)).view(torch.uint8)


class _GlooMessage:
    def __init__(self, work: Any, peer: int | None) -> None:
        self._work, self._peer, self._has_ended = work, peer, False

    def wait(self, timeout: float) -> int:
        if not self._has_ended:  # Gloo would wait for a second message
            self._work.wait(timedelta(seconds=timeout))
            self._has_ended = True
        return self._work._source_rank() if self._peer is None else self._peer

    def has_ended(self) -> bool:
        return self._has_ended


class ManyNodes:
    """See `Ranks`. `leaders` has the first rank of each node."""

    def __init__(
        self, store: Any, rank: int, size: int, timeout: float, node: OneNode, leaders: list[int]
    ) -> None:
        def gloo(name: str, rank: int, size: int) -> Any:
            prefixed = dist.PrefixStore(name, store)
            return dist.ProcessGroupGloo(prefixed, rank, size, timedelta(seconds=timeout))

        self._rank, self._size, self.timeout, self._node = rank, size, timeout, node
        self._gloo = {"all": gloo("all", rank, size)}
        if rank in leaders:
            self._gloo["leaders"] = gloo("leaders", leaders.index(rank), len(leaders))

    @property
    def _all(self) -> Any:
        if not self._gloo:
            raise Error(f"rank {self._rank} has left the group")
        return self._gloo["all"]

    def _timed(self, options: Any, **values: Any) -> Any:
        options.timeout = timedelta(seconds=self.timeout)
        for name, value in values.items():
            setattr(options, name, value)
        return options

    def all_reduce(self, data: Tensor, combine: Combine) -> None:
        self._node.timeout = self.timeout
        self._node.reduce(data, combine, 0)
        if "leaders" in self._gloo:
            if data.dtype == torch.bool and combine == Combine.Sum:
                combine = Combine.Or  # Gloo adds their bytes
            options = self._timed(dist.AllreduceOptions(), reduceOp=REDUCE_OPS[combine])
            terms = data.int() if data.dtype == torch.int16 else data  # which Gloo lacks
            self._gloo["leaders"].allreduce([terms], options).wait()
            if terms is not data:
                data.copy_(terms)
        self._node.broadcast(data, 0)

    def reduce(self, data: Tensor, combine: Combine, root: int) -> None:
        self.all_reduce(data if self._rank == root else data.detach().clone(), combine)

    def reduce_scatter(self, whole: Tensor, part: Tensor, combine: Combine) -> None:
        total = whole.detach().clone()
        self.all_reduce(total, combine)
        _bytes_of(part).copy_(self._shares(total)[self._rank])

    def _shares(self, whole: Tensor) -> list[Tensor]:
        return list(_bytes_of(whole).tensor_split(self._size))

    def broadcast(self, data: Tensor, root: int) -> None:
        options = self._timed(dist.BroadcastOptions(), rootRank=root)
        self._all.broadcast([_bytes_of(data)], options).wait()

    def all_gather(self, part: Tensor, whole: Tensor) -> None:
        options = self._timed(dist.distributed_c10d.AllgatherOptions())
        self._all.allgather([self._shares(whole)], [_bytes_of(part)], options).wait()

    def gather(self, part: Tensor, whole: Tensor | None, root: int) -> None:
        options = self._timed(dist.GatherOptions(), rootRank=root)
        shares = [] if whole is None else [self._shares(whole)]
        self._all.gather(shares, [_bytes_of(part)], options).wait()

    def scatter(self, whole: Tensor | None, part: Tensor, root: int) -> None:
        options = self._timed(dist.ScatterOptions(), rootRank=root)
        shares = [] if whole is None else [self._shares(whole)]
        self._all.scatter([_bytes_of(part)], shares, options).wait()

    def all_to_all(
        self, sent: Tensor, bytes_sent: Sequence[int], got: Tensor, bytes_got: Sequence[int]
    ) -> None:
        options = self._timed(dist.AllToAllOptions())
        self._all.alltoall_base(
            _bytes_of(got), _bytes_of(sent), bytes_got, bytes_sent, options
        ).wait()

    def barrier(self) -> None:
        self._all.barrier(self._timed(dist.BarrierOptions())).wait()

    def send(self, data: Tensor, peer: int, tag: int) -> Message:
        return _GlooMessage(self._all.send([_bytes_of(data)], peer, tag), peer)

    def receive(self, data: Tensor, peer: int | None, tag: int) -> Message:
        if peer is None:
            return _GlooMessage(self._all.recv_anysource([_bytes_of(data)], tag), None)
        return _GlooMessage(self._all.recv([_bytes_of(data)], peer, tag), peer)

    def leave(self) -> None:
        self._node.leave()
        self._gloo.clear()  # which closes their sockets
