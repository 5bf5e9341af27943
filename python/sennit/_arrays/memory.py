"""Where an array's elements lie, whichever library and device they belong to."""

import math
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from .. import _core
from .._numbers.kind import PART_OF, DType

Array = npt.NDArray[Any]


class Memory(NamedTuple):
    address: int  # of the element whose indices are all 0
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    is_writable: bool
    is_on_gpu: bool = False

    @staticmethod
    def of(array: Array) -> "Memory":
        address = _core.address_of(array)
        return Memory(address, array.dtype, array.shape, array.strides, array.flags.writeable)

    @property
    def word_size(self) -> int | None:
        """If its elements are not aligned, or not a whole number apart: a word that is."""
        if 0 in self.shape:
            return None
        steps = [step for step, n in zip(self.strides, self.shape, strict=True) if n > 1]
        whole, part = self.dtype.itemsize, PART_OF.get(self.dtype, self.dtype).itemsize
        size = math.gcd(part, self.address, *steps)
        return size if size < part or math.gcd(whole, *steps) < whole else None

    def interface(self) -> dict[str, Any]:
        """As NumPy's array interface has it, and CUDA's."""
        return {
            "version": 3,
            "data": (self.address, not self.is_writable),
            "typestr": self.dtype.str,
            "shape": self.shape,
            "strides": self.strides,
        }

    def as_numpy(self, owner: object) -> Array:
        """Of memory on the host."""
        if 0 in self.shape:
            return np.empty(self.shape, self.dtype)
        array = np.asarray(SimpleNamespace(__array_interface__=self.interface(), owner=owner))
        return array.view(self.dtype) if array.dtype != self.dtype else array
