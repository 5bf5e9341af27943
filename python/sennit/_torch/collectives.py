"""PyTorch's collectives, on tensors of any layout. Each checks now, and gives a step to run."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.distributed import ReduceOp

from .._core import Combine, Error
from .one_node import REDUCIBLE
from .ranks import REDUCE_OPS, Ranks

Step = Callable[[], None]

_COMBINES = {op: combine for combine, op in REDUCE_OPS.items()} | {ReduceOp.AVG: Combine.Sum}


def check_dense(*tensors: Tensor) -> None:
    for tensor in tensors:
        if not tensor.is_cpu:
            raise Error(f'the backend "sennit" takes CPU tensors, and this is on {tensor.device}')
        if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
            raise Error("only all_reduce takes a sparse tensor, and none a quantized or nested one")
        if not tensor.data_ptr() and tensor.numel():
            raise Error(f"this {type(tensor).__name__} has no memory of its own to communicate")
        if tensor.dtype != tensors[0].dtype:
            raise Error(f"the tensors' types differ: {tensors[0].dtype} and {tensor.dtype}")


def is_packed(tensor: Tensor) -> bool:
    return bool(tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg())


def packed(tensor: Tensor) -> Tensor:
    return (
        tensor if is_packed(tensor) else tensor.detach().resolve_conj().resolve_neg().contiguous()
    )


@contextlib.contextmanager
def _changing(tensor: Tensor) -> Iterator[Tensor]:
    staged = packed(tensor)
    yield staged
    if staged is not tensor:
        _store(tensor, staged)


def _store(target: Tensor, values: Tensor) -> None:
    """As Gloo writes, unseen by autograd, whichever thread this is."""
    with torch.inference_mode():
        target.data.copy_(values.view(target.shape))


def _joined(tensors: Sequence[Tensor]) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        return torch.cat([tensor.detach().reshape(-1) for tensor in tensors])


@contextlib.contextmanager
def _filling(tensors: Sequence[Tensor]) -> Iterator[Tensor]:
    counts = [tensor.numel() for tensor in tensors]
    whole = torch.empty(sum(counts), dtype=tensors[0].dtype, device="cpu")
    yield whole
    for tensor, part in zip(tensors, whole.split(counts), strict=True):
        _store(tensor, part)


@functools.cache
def _combine_for(operation: Any, dtype: torch.dtype) -> Combine:
    combine = _COMBINES.get(operation)
    if dtype.is_complex and combine == Combine.Sum:
        dtype = dtype.to_real()
    is_bitwise = combine in (Combine.And, Combine.Or, Combine.Xor)
    refused = is_bitwise if dtype.is_floating_point else operation == ReduceOp.AVG
    if combine is None or dtype not in REDUCIBLE or refused:
        raise Error(f'the backend "sennit" cannot reduce {dtype} by ReduceOp.{operation.name}')
    return combine


def _real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor.detach()) if tensor.is_complex() else tensor


class Collectives:
    def __init__(self, ranks: Ranks, rank: int, size: int) -> None:
        self._ranks, self._rank, self._size = ranks, rank, size

    def _check_root(self, root: int) -> None:
        if not 0 <= root < self._size:
            raise Error(f"the root is {root}, but the ranks are 0 to {self._size - 1}")

    def _check_list(self, tensors: Sequence[Tensor], part: Tensor, even: bool = False) -> None:
        check_dense(part, *tensors)
        if len(tensors) != self._size:
            raise Error(f"the list has {len(tensors)} tensors, but there are {self._size} ranks")
        for rank, tensor in enumerate(tensors):
            if (even or rank == self._rank) and tensor.numel() != part.numel():
                raise Error(
                    f"tensor {rank} of the list has {tensor.numel()} elements, and not "
                    f"{part.numel()}"
                )

    def _check_whole(self, whole: Tensor, part: Tensor) -> None:
        check_dense(whole, part)
        if whole.numel() != part.numel() * self._size:
            raise Error(
                f"on {self._size} ranks, a part of {part.numel()} elements needs a whole of "
                f"{part.numel() * self._size}, and not {whole.numel()}"
            )

    def _average(self, total: Tensor, operation: Any) -> None:
        if operation == ReduceOp.AVG:
            with torch.inference_mode():
                total.data.div_(self._size)

    def all_reduce(self, tensor: Tensor, operation: Any) -> Step:
        combine = _combine_for(operation, tensor.dtype)
        if tensor.is_sparse and tensor.is_cpu and operation == ReduceOp.SUM:
            return functools.partial(self._sum_sparse, tensor)
        check_dense(tensor)
        if is_packed(tensor) and operation != ReduceOp.AVG:
            return functools.partial(self._ranks.all_reduce, _real(tensor), combine)

        def step() -> None:
            with _changing(tensor) as data:
                self._ranks.all_reduce(_real(data), combine)
                self._average(data, operation)

        return step

    def _sum_sparse(self, tensor: Tensor) -> None:
        own = tensor.detach().coalesce()
        counts = torch.empty(self._size, dtype=torch.int64)
        self._ranks.all_gather(torch.tensor([own._nnz()]), counts)

        def from_all(rows: Tensor) -> Tensor:
            parts = [rows.new_empty((count, *rows.shape[1:])) for count in counts.tolist()]
            self.all_gather(parts, rows)()
            return _joined(parts).view(int(counts.sum()), *rows.shape[1:])

        indices, values = from_all(own.indices().t()).t(), from_all(own.values())
        total = torch.sparse_coo_tensor(indices, values, own.shape, check_invariants=False)
        with torch.no_grad():
            tensor.copy_(total.coalesce())

    def reduce(self, tensor: Tensor, operation: Any, root: int) -> Step:
        check_dense(tensor)
        self._check_root(root)
        combine = _combine_for(operation, tensor.dtype)

        def step() -> None:
            if root != self._rank:
                return self._ranks.reduce(_real(packed(tensor)), combine, root)
            with _changing(tensor) as data:
                self._ranks.reduce(_real(data), combine, root)
                self._average(data, operation)

        return step

    def broadcast(self, tensor: Tensor, root: int) -> Step:
        check_dense(tensor)
        self._check_root(root)

        def step() -> None:
            if root == self._rank:
                return self._ranks.broadcast(packed(tensor), root)
            with _changing(tensor) as data:
                self._ranks.broadcast(data, root)

        return step

    def all_gather_single(self, whole: Tensor, part: Tensor) -> Step:
        self._check_whole(whole, part)

        def step() -> None:
            with _changing(whole) as data:
                self._ranks.all_gather(packed(part), data)

        return step

    def all_gather(self, parts: Sequence[Tensor], part: Tensor) -> Step:
        self._check_list(parts, part)

        def step() -> None:
            if all(each.numel() == part.numel() for each in parts):
                with _filling(parts) as whole:
                    self._ranks.all_gather(packed(part), whole)
                return
            _store(parts[self._rank], packed(part))
            for root, each in enumerate(parts):
                self.broadcast(each, root)()

        return step

    def reduce_scatter_single(self, part: Tensor, whole: Tensor, operation: Any) -> Step:
        self._check_whole(whole, part)
        combine = _combine_for(operation, part.dtype)

        def step() -> None:
            with _changing(part) as data:
                self._ranks.reduce_scatter(_real(packed(whole)), _real(data), combine)
                self._average(data, operation)

        return step

    def reduce_scatter(self, part: Tensor, parts: Sequence[Tensor], operation: Any) -> Step:
        self._check_list(parts, part)
        _combine_for(operation, part.dtype)

        def step() -> None:
            if all(each.numel() == part.numel() for each in parts):
                return self.reduce_scatter_single(part, _joined(parts), operation)()
            own = _joined([parts[self._rank]])
            for root, each in enumerate(parts):
                self.reduce(own if root == self._rank else each, operation, root)()
            _store(part, own)

        return step

    def gather(self, parts: Sequence[Tensor], part: Tensor, root: int) -> Step:
        self._check_root(root)
        if root != self._rank:
            check_dense(part)
            return lambda: self._ranks.gather(packed(part), None, root)
        self._check_list(parts, part, even=True)

        def step() -> None:
            with _filling(parts) as whole:
                self._ranks.gather(packed(part), whole, root)

        return step

    def scatter(self, part: Tensor, parts: Sequence[Tensor], root: int) -> Step:
        self._check_root(root)
        check_dense(part)
        if root == self._rank:
            self._check_list(parts, part, even=True)

        def step() -> None:
            with _changing(part) as data:
                self._ranks.scatter(_joined(parts) if root == self._rank else None, data, root)

        return step

    def _bytes_by_rank(self, tensor: Tensor, rows: Sequence[int]) -> list[int]:
        """With no `rows`, the first dimension is shared out evenly."""
        length = tensor.shape[0] if tensor.ndim else 1
        rows = rows or [length // self._size] * self._size
        if len(rows) != self._size or sum(rows) != length or min(rows) < 0:
            raise Error(f"{length} rows cannot be split as {list(rows)} among {self._size} ranks")
        row_bytes = math.prod(tensor.shape[1:]) * tensor.element_size()
        return [count * row_bytes for count in rows]

    def all_to_all_single(
        self, got: Tensor, sent: Tensor, rows_got: Sequence[int], rows_sent: Sequence[int]
    ) -> Step:
        check_dense(got, sent)
        coming, going = self._bytes_by_rank(got, rows_got), self._bytes_by_rank(sent, rows_sent)

        def step() -> None:
            with _changing(got) as data:
                self._ranks.all_to_all(packed(sent), going, data, coming)

        return step

    def all_to_all(self, got: Sequence[Tensor], sent: Sequence[Tensor]) -> Step:
        if len(sent) != self._size:
            raise Error(f"the list has {len(sent)} tensors, but there are {self._size} ranks")
        check_dense(*sent)
        self._check_list(got, sent[self._rank])

        def step() -> None:
            going, coming = ([each.nbytes for each in side] for side in (sent, got))
            with _filling(got) as whole:
                self._ranks.all_to_all(_joined(sent), going, whole, coming)

        return step
