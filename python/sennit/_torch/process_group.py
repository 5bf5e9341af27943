"""The methods by which PyTorch's Python and C++ call a backend. Their names are PyTorch's."""

import functools
from collections.abc import Callable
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
_FIELDS = {"root": "rootRank", "op": "reduceOp"}


def _awaited(value: Any) -> Any:
    """A functional collective's result is a wrapper, until something waits for it."""
    if type(value) is list:
        return [each if type(each) is Tensor else _awaited(each) for each in value]
    return value.trigger_wait() if hasattr(value, "trigger_wait") else value


def _called_by_pytorch(
    inputs: int, options: Any = None, *keywords: str
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """After its `inputs`, a method gets `options`. Its caller may give `keywords` for them."""

    def decorate(method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def call(self: Any, *given: Any, **named: Any) -> Any:
            rest = given[inputs:]
            if options and not (rest and type(rest[0]) is options):
                opts = named.pop("opts", None) or options()
                for name, value in [
                    *zip((*keywords, "timeout"), rest, strict=False),
                    *named.items(),
                ]:
                    if value is not None:
                        setattr(opts, _FIELDS.get(name, name), value)
                rest, named = (opts,), {}
            return method(self, *map(_awaited, given[:inputs]), *rest, **named)

        untraced: Callable[..., Any] = torch.compiler.disable(call)
        return untraced

    return decorate


def _tensor(given: Tensors | Tensor) -> Tensor:
    """PyTorch wraps each argument in a list, from when a process had several devices."""
    if isinstance(given, Tensor):
        return given
    if len(given) != 1:
        raise Error(f"each rank passes one tensor or one list, and not {len(given)}")
    return given[0]


def _list(given: Any) -> Tensors:
    tensors: Tensors = _tensor(given) if given and type(given[0]) is list else given
    return tensors


def _in_turn(steps: list[Step]) -> Step:
    def step() -> None:
        for each in steps:
            each()

    return step


class ProcessGroup(dist.ProcessGroup):
    def __init__(self, store: Any, rank: int, size: int, timeout: timedelta) -> None:
        super().__init__(rank, size)
        self._store, self._timeout = store, timeout.total_seconds()
        self._ranks = start_ranks(store, rank, size, self._timeout)
        self._calls = Collectives(self._ranks, rank, size)
        self._line = Line(self._ranks)
        self._name = self._description = ""

    def _run(self, step: Step, results: Tensors, opts: Any) -> CollectiveWork:
        timeout = seconds_of(opts.timeout, self._timeout)
        return self._line.run(step, results, timeout, getattr(opts, "asyncOp", True))

    @_called_by_pytorch(1, dist.AllreduceOptions, "op")
    def allreduce(self, given: Tensors, opts: Any) -> CollectiveWork:
        tensor = _tensor(given)
        return self._run(self._calls.all_reduce(tensor, opts.reduceOp.op), [tensor], opts)

    @_called_by_pytorch(1, dist.AllreduceCoalescedOptions)
    def allreduce_coalesced(self, tensors: Tensors, opts: Any) -> CollectiveWork:
        steps = [self._calls.all_reduce(tensor, opts.reduceOp.op) for tensor in tensors]
        return self._run(_in_turn(steps), tensors, opts)

    @_called_by_pytorch(1, dist.ReduceOptions, "root", "op")
    def reduce(self, given: Tensors, opts: Any) -> CollectiveWork:
        step = self._calls.reduce(_tensor(given), opts.reduceOp.op, opts.rootRank)
        return self._run(step, [_tensor(given)], opts)

    @_called_by_pytorch(1, dist.BroadcastOptions, "root")
    def broadcast(self, given: Tensors, opts: Any) -> CollectiveWork:
        tensor = _tensor(given)
        return self._run(self._calls.broadcast(tensor, opts.rootRank), [tensor], opts)

    @_called_by_pytorch(2, AllgatherOptions)
    def allgather(self, parts: list[Tensors], own: Tensors, opts: Any) -> CollectiveWork:
        return self._run(self._calls.all_gather(_list(parts), _tensor(own)), _list(parts), opts)

    @_called_by_pytorch(2, AllgatherOptions)
    def allgather_coalesced(
        self, by_rank: list[Tensors], own: Tensors, opts: Any
    ) -> CollectiveWork:
        lists = zip(*by_rank, strict=True)
        steps = [self._calls.all_gather(*pair) for pair in zip(lists, own, strict=True)]
        return self._run(_in_turn(steps), [each for parts in by_rank for each in parts], opts)

    @_called_by_pytorch(2, AllgatherOptions)
    def all_gather_single(self, whole: Tensor, own: Tensor, opts: Any) -> CollectiveWork:
        return self._run(self._calls.all_gather_single(whole, own), [whole], opts)

    @_called_by_pytorch(2, AllgatherOptions)
    def all_gather_single_coalesced(
        self, wholes: Tensors, own: Tensors, opts: Any
    ) -> CollectiveWork:
        steps = [self._calls.all_gather_single(*pair) for pair in zip(wholes, own, strict=True)]
        return self._run(_in_turn(steps), wholes, opts)

    @_called_by_pytorch(2, dist.ReduceScatterOptions, "op")
    def reduce_scatter(self, own: Tensors, parts: list[Tensors], opts: Any) -> CollectiveWork:
        step = self._calls.reduce_scatter(_tensor(own), _list(parts), opts.reduceOp.op)
        return self._run(step, [_tensor(own)], opts)

    @_called_by_pytorch(2, dist.ReduceScatterOptions)
    def reduce_scatter_single(self, own: Tensor, whole: Tensor, opts: Any) -> CollectiveWork:
        step = self._calls.reduce_scatter_single(own, whole, opts.reduceOp.op)
        return self._run(step, [own], opts)

    @_called_by_pytorch(2, dist.ReduceScatterOptions)
    def reduce_scatter_single_coalesced(
        self, own: Tensors, wholes: Tensors, opts: Any
    ) -> CollectiveWork:
        steps = [
            self._calls.reduce_scatter_single(part, whole, opts.reduceOp.op)
            for part, whole in zip(own, wholes, strict=True)
        ]
        return self._run(_in_turn(steps), own, opts)

    @_called_by_pytorch(2, dist.GatherOptions, "root")
    def gather(self, parts: list[Tensors], own: Tensors, opts: Any) -> CollectiveWork:
        step = self._calls.gather(_list(parts), _tensor(own), opts.rootRank)
        return self._run(step, _list(parts), opts)

    @_called_by_pytorch(2, dist.ScatterOptions, "root")
    def scatter(self, own: Tensors, parts: list[Tensors], opts: Any) -> CollectiveWork:
        step = self._calls.scatter(_tensor(own), _list(parts), opts.rootRank)
        return self._run(step, [_tensor(own)], opts)

    @_called_by_pytorch(2, dist.AllToAllOptions)
    def alltoall(self, got: Tensors, sent: Tensors, opts: Any) -> CollectiveWork:
        return self._run(self._calls.all_to_all(got, sent), got, opts)

    @_called_by_pytorch(4, dist.AllToAllOptions)
    def all_to_all_single(
        self, got: Tensor, sent: Tensor, rows_got: list[int], rows_sent: list[int], opts: Any
    ) -> CollectiveWork:
        return self._run(self._calls.all_to_all_single(got, sent, rows_got, rows_sent), [got], opts)

    # As PyTorch before 2.13 calls them.
    _allgather_base = all_gather_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    _reduce_scatter_base = reduce_scatter_single
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single

    @_called_by_pytorch(0, dist.BarrierOptions)
    def barrier(self, opts: Any) -> CollectiveWork:
        return self._run(self._ranks.barrier, [], opts)

    @_called_by_pytorch(1)
    def send(self, given: Tensors, peer: int, tag: int) -> MessageWork:
        check_dense(tensor := _tensor(given))
        data = packed(tensor)
        return MessageWork(self._ranks.send(data, peer, tag), self._timeout, data, None, True)

    @_called_by_pytorch(1)
    def recv(self, given: Tensors, peer: int | None, tag: int) -> MessageWork:
        check_dense(tensor := _tensor(given))
        staged = None if is_packed(tensor) else packed(tensor)
        message = self._ranks.receive(tensor if staged is None else staged, peer, tag)
        return MessageWork(message, self._timeout, tensor, staged, False)

    def recv_anysource(self, given: Tensors, tag: int) -> Any:
        return self.recv(given, None, tag)

    def set_timeout(self, timeout: timedelta) -> None:
        self._timeout = timeout.total_seconds()

    def shutdown(self) -> None:
        self._line.finish()
        self._ranks.leave()

    def abort(self) -> None:
        self._ranks.leave()

    def get_group_store(self) -> Any:
        return self._store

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
