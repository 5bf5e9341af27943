"""Seeing another library's array as a NumPy one, without a copy."""

import contextlib
import ctypes
import sys
from typing import Any

import numpy as np
import numpy.typing as npt

from .. import _core
from .._core import Error

Array = npt.NDArray[Any]


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, getattr(torch, "Tensor", ()))


_exports: dict[type, bool] = dict.fromkeys((bool, int, float, complex, str, tuple, list), False)
_exports[np.ndarray] = True


def is_array(value: object) -> bool:
    """Whether it shares its memory by DLPack, the array interface or the buffer protocol."""
    known = _exports.get(type(value))
    if known is not None:
        return known
    if isinstance(value, np.generic | type):
        return False
    with contextlib.suppress(LookupError):  # from a careless __getattr__
        if hasattr(value, "__array_interface__") or hasattr(value, "__dlpack__"):
            return True
    try:
        memoryview(value).release()  # type: ignore[arg-type]
    except TypeError:
        return False
    return True


class _VersionedTensor(ctypes.Structure):
    """The start of DLPack's DLManagedTensorVersioned."""

    READ_ONLY, IS_COPIED = 1, 2
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
    )


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _allows_writing(producer: Any) -> bool:
    try:
        capsule = producer.__dlpack__(max_version=(1, 0))
        tensor = _VersionedTensor.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
        return not tensor.flags & (tensor.READ_ONLY | tensor.IS_COPIED)
    except (TypeError, ValueError):
        pass  # before DLPack 1.0 there are no flags, and what is shared is meant to be writable
    try:
        with memoryview(producer) as buffer:  # JAX shares immutable arrays, but says so here
            return not buffer.readonly
    except (TypeError, BufferError):
        return True


def _from_dlpack(producer: Any) -> Array:
    """NumPy before 2.2.5 gives read-only arrays, as does any NumPy with DLPack before 1.0."""
    array: Array = np.from_dlpack(producer)
    if not array.flags.writeable and _allows_writing(producer):
        _core.make_writeable(array)
    return array


def as_numpy(value: Any) -> Array:
    if isinstance(value, np.ndarray):
        if type(value) is not np.ndarray and hasattr(value, "mask"):
            raise Error("a loop would ignore a masked array's mask: pass its .data and its .mask")
        return value
    try:
        if is_tensor(value):
            shared: Array = value.detach().numpy()
            return shared
        if hasattr(value, "__array_interface__"):
            return np.asarray(value, copy=False)
        if hasattr(value, "__dlpack__"):
            return _from_dlpack(value)
        return np.asarray(memoryview(value))
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        name = type(value).__name__
        raise Error(f"this {name} cannot be used in place, in host memory: {error}") from error
