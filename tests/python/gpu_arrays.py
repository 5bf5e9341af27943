"""Arrays on the GPU, made with the driver alone, that each speak one protocol."""

import ctypes as c

import numpy as np

driver = c.CDLL("libcuda.so.1")
DELETER = c.CFUNCTYPE(None, c.c_void_p)


def call(name, *arguments):
    wide = [c.c_uint64(each) if type(each) is int else each for each in arguments]
    assert getattr(driver, name)(*wide) == 0, name


def made_by(name, *arguments):
    made = c.c_uint64()
    call(name, c.byref(made), *arguments)
    return made.value


def use_gpu(ordinal):
    call("cuInit", 0)
    call("cuCtxSetCurrent", made_by("cuDevicePrimaryCtxRetain", ordinal))


def download(address, count, dtype):
    array = np.empty(count, dtype)
    call("cuMemcpyDtoH_v2", array.ctypes.data, address, array.nbytes)
    return array


class GpuArray:
    """It keeps an ndarray for its layout. Its work is on a stream of its own, and never waits."""

    def __init__(self, values):
        self.layout = self.whole = np.array(values)
        self.start = made_by("cuMemAlloc_v2", max(self.whole.nbytes, 1))
        self.gpu = made_by("cuCtxGetDevice")
        self.stream, self.is_read_only = made_by("cuStreamCreate", 1), False
        if self.whole.size:
            call("cuMemcpyHtoD_v2", self.start, self.whole.ctypes.data, self.whole.nbytes)
            call("cuCtxSynchronize")

    @property
    def address(self):
        return self.start + self.layout.ctypes.data - self.whole.ctypes.data

    @property
    def ndim(self):
        return self.layout.ndim

    def __len__(self):
        return len(self.layout)

    def part(self, key):
        part = object.__new__(type(self))
        vars(part).update(vars(self), layout=self.layout[key])
        return part

    def fill(self, value):
        word = int(np.float32(value).view("u4"))
        call("cuMemsetD32Async", self.start, word, self.whole.size, self.stream)

    def read(self):
        return download(self.start, self.whole.shape, self.whole.dtype).tolist()


class ByInterface(GpuArray):
    @property
    def dtype(self):
        return self.layout.dtype

    @property
    def __cuda_array_interface__(self):
        own = {"data": (self.address, self.is_read_only), "stream": self.stream}
        return self.layout.__array_interface__ | own


class Tensor(c.Structure):
    """DLManagedTensorVersioned."""

    _fields_ = (
        ("version", c.c_uint32 * 2), ("manager", c.c_void_p), ("deleter", DELETER),
        ("flags", c.c_uint64), ("data", c.c_uint64), ("device", c.c_int32 * 2), ("ndim", c.c_int32),
        ("type", c.c_uint8 * 2), ("lanes", c.c_uint16), ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)), ("offset", c.c_uint64),
    )  # fmt: skip


NAME = b"dltensor_versioned"
new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
)
pointer_in = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(
    ("PyCapsule_GetPointer", c.pythonapi)
)
exported = {}  # by address, until their consumers have done with them
delete = DELETER(exported.pop)


def tensor_in(capsule):
    return Tensor.from_address(pointer_in(capsule, NAME))


class ByDlpack(GpuArray):
    def __dlpack_device__(self):
        return 2, self.gpu

    def __dlpack__(self, *, stream, max_version):
        call("cuCtxPushCurrent_v2", made_by("cuDevicePrimaryCtxRetain", self.gpu))
        event = made_by("cuEventCreate", 2)
        call("cuEventRecord", event, self.stream)
        call("cuStreamWaitEvent", stream, event, 0)
        call("cuEventDestroy_v2", event)
        made_by("cuCtxPopCurrent_v2")
        layout, numbers = self.layout, c.c_int64 * self.layout.ndim
        code = 4 if layout.dtype.name == "bfloat16" else "iuf??cb".index(layout.dtype.kind)
        tensor = Tensor(
            (1, 0), None, delete, self.is_read_only, self.start, (2, self.gpu), layout.ndim,
            (code, 8 * layout.itemsize), 1, numbers(*layout.shape),
            numbers(*(each // layout.itemsize for each in layout.strides)),
            self.address - self.start,
        )  # fmt: skip
        exported[c.addressof(tensor)] = tensor
        return new_capsule(c.addressof(tensor), NAME, None)
