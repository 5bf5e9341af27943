"""Other libraries' arrays, without a copy: as NumPy's if they are on the host."""

import contextlib
import math
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._core import Error
from .._numbers.kind import CODES, checked_dtype
from . import dlpack, tensors
from .memory import Array as Array
from .memory import Memory
from .tensors import is_tensor as is_tensor

PROTOCOLS = ("__array_interface__", "__dlpack__", "__cuda_array_interface__")
_exports: dict[type, bool] = dict.fromkeys((bool, int, float, complex, str, tuple, list), False)
_exports[np.ndarray] = True


def is_array(value: object) -> bool:
    """Whether it shares its memory by DLPack, an array interface or the buffer protocol."""
    known = _exports.get(type(value))
    if known is not None:
        return known
    if isinstance(value, np.generic | type):
        return False
    with contextlib.suppress(LookupError):  # from a careless __getattr__
        if any(hasattr(value, name) for name in PROTOCOLS):
            return True
    try:
        memoryview(value).release()  # type: ignore[arg-type]
    except TypeError:
        return False
    return True


def is_on_gpu(array: Any) -> bool:
    """Of another library's."""
    if type(array) is np.ndarray:
        return False
    if is_tensor(array):
        return bool(array.is_cuda)
    if hasattr(array, "__dlpack_device__"):
        return array.__dlpack_device__()[0] in (dlpack.CUDA, dlpack.CUDA_MANAGED)
    return hasattr(array, "__cuda_array_interface__")


@contextlib.contextmanager
def _in_place(value: object, where: str) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        name = type(value).__name__
        raise Error(f"this {name} cannot be used in place, {where}: {error}") from error


def as_numpy(value: Any) -> Array:
    if isinstance(value, np.ndarray):
        if type(value) is not np.ndarray and hasattr(value, "mask"):
            raise Error("a loop would ignore a masked array's mask: pass its .data and its .mask")
        return value
    with _in_place(value, "in host memory"):
        if is_on_gpu(value):
            if (shared := on_gpu(value)).memory.shape:
                raise BufferError("it is on the GPU")
            return _number_at(shared)
        if is_tensor(value):
            return tensors.on_host(value)
        if hasattr(value, "__array_interface__"):
            return np.asarray(value, copy=False)
        if hasattr(value, "__dlpack__"):
            memory, owner = dlpack.imported(value)
            return memory.as_numpy(owner)
        return np.asarray(memoryview(value))


class OnGpu(NamedTuple):
    memory: Memory
    owner: object
    stream: int | None = None  # that its producer's work is on, unless the default one follows that


def _number_at(shared: OnGpu) -> Array:
    """A copy of an array of no dimensions, once all work on the GPU has ended."""
    memory, byte = shared.memory, CODES[np.dtype("u1")]
    size = memory.dtype.itemsize
    pin = _core.Handle.wrap("", memory.address, byte, 1, [size], [1], shared, True).pin(False)
    return memory._replace(address=pin.address).as_numpy(pin).copy()


class AddressOnGpu(np.ndarray[Any, Any]):
    """Stands for an array on the GPU in NumPy's tests of overlap. Nothing may read its elements."""

    shared: OnGpu

    @staticmethod
    def of(shared: OnGpu) -> "AddressOnGpu":
        array = shared.memory.as_numpy(None).view(AddressOnGpu)
        array.shared = shared
        return array

    def __repr__(self) -> str:
        return f"<{self.dtype} {self.shape} on the GPU>"

    __str__ = __repr__


def on_gpu(value: Any) -> OnGpu:
    """Of an array that `is_on_gpu`."""
    with _in_place(value, "on the GPU"):
        if is_tensor(value):
            with sys.modules["torch"].cuda.device(value.device):
                return OnGpu(*dlpack.imported(tensors.detached(value)))
        if hasattr(value, "__dlpack__"):
            return OnGpu(*dlpack.imported(value))
        return _from_cuda_interface(value)


def _from_cuda_interface(value: Any) -> OnGpu:
    interface = value.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise BufferError("a loop would ignore its mask")
    dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
    if dtype.kind == "V":  # a bfloat16 has no letter of its own
        dtype = checked_dtype(getattr(value, "dtype", dtype))
    strides = interface.get("strides") or [
        math.prod(shape[d + 1 :]) * dtype.itemsize for d in range(len(shape))
    ]
    address, is_read_only = interface["data"]
    memory = Memory(address, dtype, shape, tuple(strides), not is_read_only, is_on_gpu=True)
    return OnGpu(memory, value, interface.get("stream"))


def fetched_if_number(value: Any) -> Any:
    """An array of no dimensions on the GPU is a number, which cannot be fetched while tracing."""
    if is_array(value) and getattr(value, "ndim", 1) == 0 and is_on_gpu(value):
        return as_numpy(value)[()]
    return value


def shape_of(value: Any) -> tuple[int, ...]:
    return on_gpu(value).memory.shape if is_on_gpu(value) else as_numpy(value).shape
