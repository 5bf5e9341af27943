"""Seeing another library's array as a NumPy one, without a copy."""

import contextlib
import sys
from typing import Any

import numpy as np
import numpy.typing as npt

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
            return np.from_dlpack(value)
        return np.asarray(memoryview(value))
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        name = type(value).__name__
        raise Error(f"this {name} cannot be used in place, in host memory: {error}") from error
