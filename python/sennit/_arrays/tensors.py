"""What PyTorch's tensors need beyond the protocols."""

import sys
from typing import Any

from .._numbers.kind import checked_dtype
from .memory import Array, Memory


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, getattr(torch, "Tensor", ()))


def note_write(tensor: Any) -> None:
    """So that autograd raises, if it has saved the tensor for a gradient."""
    sys.modules["torch"].autograd.graph.increment_version(tensor)


def detached(tensor: Any) -> Any:
    if tensor.is_neg() or tensor.is_conj():  # which its memory does not show
        raise BufferError("call resolve_neg() or resolve_conj() on it first")
    return tensor.detach()


def on_host(tensor: Any) -> Array:
    """Its own `numpy()` would forbid resizing it from then on."""
    tensor = detached(tensor)
    if not tensor.is_cpu or (tensor.numel() and not tensor.untyped_storage().data_ptr()):
        raise BufferError("it has no memory there")
    dtype = checked_dtype(tensor.dtype)
    strides = tuple(stride * dtype.itemsize for stride in tensor.stride())
    return Memory(tensor.data_ptr(), dtype, tuple(tensor.shape), strides, True).as_numpy(tensor)


class TensorStorage:
    """A tensor's, which PyTorch may move while a View holds its address."""

    def __init__(self, tensor: Any) -> None:
        self._tensor, self._storage = tensor, tensor.untyped_storage()
        self._place = self._storage.data_ptr(), self._storage.nbytes()

    def is_in_place(self) -> bool:
        return self._place == (self._storage.data_ptr(), self._storage.nbytes())

    def note_write(self) -> None:
        note_write(self._tensor)

    def forbid_resizing(self) -> None:
        """As PyTorch does for an ndarray of it, whose uses nothing can check."""
        torch = sys.modules["torch"]
        torch.empty(0, dtype=torch.uint8, device="cpu").set_(self._storage).numpy()
