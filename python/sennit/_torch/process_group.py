"""The methods by which PyTorch's Python and C++ call a backend. Their names are PyTorch's."""

from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.distributed_c10d import AllgatherOptions

from .._core import Error
from .collectives import Collectives, Step, check_dense, is_packed, packed
from .start import start_ranks
from .work import CollectiveWork, Line, MessageWork, seconds_of

Tensors = list[Tensor]


def _only(items: list[Any]) -> Any:
    if len(items) != 1:
        raise Error(f"each rank passes one tensor or one list, and not {len(items)}")
    return items[0]


def _in_turn(steps: list[Step]) -> Step:
    def step() -> None:
        for each in steps:
            each()

    return step


class ProcessGroup(dist.ProcessGroup):
    def __init__(self, store: Any, rank: int, size: int, timeout: timedelta) -> None:
        super().__init__(rank, size)
        self._timeout = timeout.total_seconds()
        self._ranks = start_ranks(store, rank, size, self._timeout)
        self._calls = Collectives(self._ranks, rank, size)
        self._line = Line(self._ranks)
        self._name = self._description = ""

    def _run(self, step: Step, results: Tensors, opts: Any) -> CollectiveWork:
        timeout = seconds_of(opts.timeout, self._timeout)
        return self._line.run(step, results, timeout, getattr(opts, "asyncOp", True))

    def allreduce(self, tensors: Tensors | Tensor, opts: Any = None) -> CollectiveWork:
        if not isinstance(opts, dist.AllreduceOptions):
            operation, opts = opts or dist.ReduceOp.SUM, dist.AllreduceOptions()
            opts.reduceOp = operation
        tensor = tensors if isinstance(tensors, Tensor) else _only(tensors)
        return self._run(self._calls.all_reduce(tensor, opts.reduceOp.op), [tensor], opts)

    def allreduce_coalesced(self, tensors: Tensors, opts: Any = None) -> CollectiveWork:
        opts = opts or dist.AllreduceCoalescedOptions()
        steps = [self._calls.all_reduce(tensor, opts.reduceOp.op) for tensor in tensors]
        return self._run(_in_turn(steps), tensors, opts)

    def reduce(self, tensors: Tensors, opts: Any = None) -> CollectiveWork:
        opts = opts or dist.ReduceOptions()
        step = self._calls.reduce(_only(tensors), opts.reduceOp.op, opts.rootRank)
        return self._run(step, tensors, opts)

    def broadcast(self, tensors: Tensors, opts: Any = None) -> CollectiveWork:
        opts = opts or dist.BroadcastOptions()
        return self._run(self._calls.broadcast(_only(tensors), opts.rootRank), tensors, opts)

    def allgather(self, lists: list[Tensors], parts: Tensors, opts: Any = None) -> CollectiveWork:
        step = self._calls.all_gather(_only(lists), _only(parts))
        return self._run(step, lists[0], opts or AllgatherOptions())

    def allgather_coalesced(
        self, by_rank: list[Tensors], parts: Tensors, opts: Any = None
    ) -> CollectiveWork:
        lists = zip(*by_rank, strict=True)
        steps = [self._calls.all_gather(*pair) for pair in zip(lists, parts, strict=True)]
        results = [tensor for tensors in by_rank for tensor in tensors]
        return self._run(_in_turn(steps), results, opts or AllgatherOptions())

    def all_gather_single(self, whole: Tensor, part: Tensor, opts: Any = None) -> CollectiveWork:
        return self.all_gather_single_coalesced([whole], [part], opts)

    def all_gather_single_coalesced(
        self, wholes: Tensors, parts: Tensors, opts: Any = None
    ) -> CollectiveWork:
        steps = [self._calls.all_gather_single(*pair) for pair in zip(wholes, parts, strict=True)]
        return self._run(_in_turn(steps), wholes, opts or AllgatherOptions())

    def reduce_scatter(
        self, parts: Tensors, lists: list[Tensors], opts: Any = None
    ) -> CollectiveWork:
        opts = opts or dist.ReduceScatterOptions()
        step = self._calls.reduce_scatter(_only(parts), _only(lists), opts.reduceOp.op)
        return self._run(step, parts, opts)

    def reduce_scatter_single(
        self, part: Tensor, whole: Tensor, opts: Any = None
    ) -> CollectiveWork:
        return self.reduce_scatter_single_coalesced([part], [whole], opts)

    def reduce_scatter_single_coalesced(
        self, parts: Tensors, wholes: Tensors, opts: Any = None
    ) -> CollectiveWork:
        opts = opts or dist.ReduceScatterOptions()
        steps = [
            self._calls.reduce_scatter_single(part, whole, opts.reduceOp.op)
            for part, whole in zip(parts, wholes, strict=True)
        ]
        return self._run(_in_turn(steps), parts, opts)

    def gather(self, lists: list[Tensors], parts: Tensors, opts: Any = None) -> CollectiveWork:
        opts, results = opts or dist.GatherOptions(), _only(lists or [[]])
        return self._run(self._calls.gather(results, _only(parts), opts.rootRank), results, opts)

    def scatter(self, parts: Tensors, lists: list[Tensors], opts: Any = None) -> CollectiveWork:
        opts = opts or dist.ScatterOptions()
        step = self._calls.scatter(_only(parts), _only(lists or [[]]), opts.rootRank)
        return self._run(step, parts, opts)

    def alltoall(self, got: Tensors, sent: Tensors, opts: Any = None) -> CollectiveWork:
        return self._run(self._calls.all_to_all(got, sent), got, opts or dist.AllToAllOptions())

    def all_to_all_single(
        self, got: Tensor, sent: Tensor, rows_got: list[int], rows_sent: list[int], opts: Any = None
    ) -> CollectiveWork:
        step = self._calls.all_to_all_single(got, sent, rows_got, rows_sent)
        return self._run(step, [got], opts or dist.AllToAllOptions())

    # As PyTorch before 2.13 calls them.
    _allgather_base = all_gather_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    _reduce_scatter_base = reduce_scatter_single
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single

    def barrier(self, opts: Any = None) -> CollectiveWork:
        return self._run(self._ranks.barrier, [], opts or dist.BarrierOptions())

    def send(self, tensors: Tensors, peer: int, tag: int) -> MessageWork:
        check_dense(tensor := _only(tensors))
        data = packed(tensor)
        return MessageWork(self._ranks.send(data, peer, tag), self._timeout, data)

    def recv(self, tensors: Tensors, peer: int | None, tag: int) -> MessageWork:
        check_dense(tensor := _only(tensors))
        staged = None if is_packed(tensor) else packed(tensor)
        message = self._ranks.receive(tensor if staged is None else staged, peer, tag)
        return MessageWork(message, self._timeout, tensor, staged)

    def recv_anysource(self, tensors: Tensors, tag: int) -> MessageWork:
        return self.recv(tensors, None, tag)

    def set_timeout(self, timeout: timedelta) -> None:
        self._timeout = timeout.total_seconds()

    def shutdown(self) -> None:
        self._line.finish()
        self._ranks.leave()

    def abort(self) -> None:
        self._ranks.leave()

    @property
    def _device_types(self) -> list[torch.device]:
        return [torch.device("cpu")]

    def getBackendName(self) -> str:
        return "sennit"

    # PyTorch's own keeps these in C++ backends, of which this group has none.
    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description
