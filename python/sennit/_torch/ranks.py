"""What a process group needs of its ranks, wherever they are."""

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor
from torch.distributed import ReduceOp

from .._core import Combine

REDUCE_OPS = {
    Combine.Sum: ReduceOp.SUM,
    Combine.Prod: ReduceOp.PRODUCT,
    Combine.Min: ReduceOp.MIN,
    Combine.Max: ReduceOp.MAX,
    Combine.And: ReduceOp.BAND,
    Combine.Or: ReduceOp.BOR,
    Combine.Xor: ReduceOp.BXOR,
}


class Message(Protocol):
    """A send or a receive that has begun. A timeout is in seconds, and 0 means none."""

    def wait(self, timeout: float) -> int:
        """Gives the peer."""

    def has_ended(self) -> bool: ...


class Ranks(Protocol):
    """Every tensor is contiguous. One collective runs at a time, and ends before it returns."""

    timeout: float  # of the next collective

    def all_reduce(self, data: Tensor, combine: Combine) -> None: ...
    def reduce(self, data: Tensor, combine: Combine, root: int) -> None: ...
    def reduce_scatter(self, whole: Tensor, part: Tensor, combine: Combine) -> None: ...
    def broadcast(self, data: Tensor, root: int) -> None: ...
    def all_gather(self, part: Tensor, whole: Tensor) -> None: ...
    def gather(self, part: Tensor, whole: Tensor | None, root: int) -> None: ...
    def scatter(self, whole: Tensor | None, part: Tensor, root: int) -> None: ...

    def all_to_all(
        self, sent: Tensor, bytes_sent: Sequence[int], got: Tensor, bytes_got: Sequence[int]
    ) -> None: ...

    def barrier(self) -> None: ...
    def send(self, data: Tensor, peer: int, tag: int) -> Message: ...
    def receive(self, data: Tensor, peer: int | None, tag: int) -> Message: ...

    def leave(self) -> None:
        """Makes the other ranks' waits for this one fail."""
