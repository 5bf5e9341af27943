"""DLPack, in both directions."""

import ctypes
from typing import Any

import numpy as np

from .. import _core
from .._numbers.kind import checked_dtype
from .memory import Memory

# The protocol's numbers.
CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13
DEFAULT_STREAM = 1
READ_ONLY, IS_COPIED = 1, 2
TYPE_NAMES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}


class _VersionedTensor(ctypes.Structure):
    """The start of DLManagedTensorVersioned."""

    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
    )


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _flags_of(capsule: object) -> int | None:
    """Before DLPack 1.0 there are none, and what is shared is meant to be writable."""
    try:
        tensor = _VersionedTensor.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
    except ValueError:
        return None
    return int(tensor.flags)


def _allows_writing(producer: Any, flags: int | None) -> bool:
    if type(producer).__module__.partition(".")[0] in ("jax", "jaxlib"):
        return False  # its arrays are immutable, though its capsules do not say so
    if flags is not None:
        return not flags & (READ_ONLY | IS_COPIED)
    try:
        with memoryview(producer) as buffer:
            return not buffer.readonly
    except (TypeError, BufferError):
        return True


def imported(producer: Any) -> tuple[Memory, object]:
    """Also gives what keeps it alive. Work on the default stream will follow the producer's."""
    device = producer.__dlpack_device__()[0] if hasattr(producer, "__dlpack_device__") else CPU
    if device not in (CPU, CUDA, CUDA_HOST, CUDA_MANAGED):
        raise BufferError(f"it is on neither the host nor a CUDA GPU, but on device type {device}")
    is_on_gpu = device in (CUDA, CUDA_MANAGED)
    options = {"stream": DEFAULT_STREAM} if is_on_gpu else {}
    try:
        capsule = producer.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # as the protocol says, for a producer from before 1.0
        capsule = producer.__dlpack__(**options)
    flags = _flags_of(capsule)
    is_writable, tensor = _allows_writing(producer, flags), _core.Tensor(capsule)
    if is_on_gpu and flags and flags & IS_COPIED:
        raise BufferError("it shares only a copy")
    code, bits = tensor.type
    if code not in TYPE_NAMES:
        raise BufferError(f"Sennit holds no numbers of DLPack's type {code}, with {bits} bits")
    dtype = checked_dtype("bool" if TYPE_NAMES[code] == "bool" else f"{TYPE_NAMES[code]}{bits}")
    # Some releases of CuPy divide a negative stride as unsigned, which wrapping undoes.
    strides = tuple(ctypes.c_int64(stride * dtype.itemsize).value for stride in tensor.strides)
    shape = tuple(tensor.shape)
    return Memory(tensor.address, dtype, shape, strides, is_writable, is_on_gpu), tensor


def exported(
    memory: Memory, owner: object, device: tuple[int, int], max_version: tuple[int, int] | None
) -> object:
    """A capsule."""
    if memory.word_size:
        raise BufferError("DLPack cannot describe elements that are not aligned")
    dtype = np.dtype(memory.dtype)
    code = next(code for code, name in TYPE_NAMES.items() if dtype.name.startswith(name))
    exporter: Any = (_core.exporter if memory.is_writable else _core.read_only_exporter)(
        memory.address,
        (code, 8 * dtype.itemsize),
        memory.shape,
        [stride // dtype.itemsize for stride in memory.strides],
        device,
        owner,
    )
    return exporter.__dlpack__(max_version=max_version)
