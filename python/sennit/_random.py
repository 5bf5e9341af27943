"""Counter-based random numbers: the same as those of the C++ `sennit::Random`."""

import math
from typing import Any

import numpy as np
import numpy.typing as npt

from ._core import Error
from ._numbers.kind import UINT64, Kind, checked_dtype
from ._numbers.number import convert
from ._tracing.calls import intrinsic
from ._tracing.join import Slot
from ._tracing.trace import current
from ._tracing.window import checked_index

LOW = 0xFFFFFFFF


@intrinsic
class Random:
    """In a kernel: a sequence of 2**32 draws that depends on its three numbers alone.

    Give each iteration its own `stream`, such as its index, and each pass of a time loop its own
    `step`, of 32 bits. It is Philox4x32-10, of Salmon, Moraes, Dror and Shaw (2011).
    """

    def __init__(self, seed: Any, stream: Any, step: Any = 0) -> None:
        current("Random")
        self._seed, self._stream, self._step = (
            convert(checked_index(each, "what Random takes"), UINT64, copy=True)
            for each in (seed, stream, step)
        )
        self._draws = Slot(UINT64)

    def _draw(self) -> tuple[Any, Any]:
        # A product needs 64 bits, so vectors keep that width throughout.
        x = [self._draws.load(), self._step, self._stream, self._stream >> 32]
        key = [self._seed, self._seed >> 32]
        self._draws.store(x[0] + 1)
        for _ in range(10):
            first, second = (x[0] & LOW) * 0xD2511F53, (x[2] & LOW) * 0xCD9E8D57
            x = [(second >> 32) ^ x[1] ^ key[0], second, (first >> 32) ^ x[3] ^ key[1], first]
            key = [key[0] + 0x9E3779B9, key[1] + 0xBB67AE85]
        return x[1] << 32 | x[0] & LOW, x[3] << 32 | x[2] & LOW

    def bits(self) -> Any:
        """Draws 64 random bits."""
        return self._draw()[0]

    def uniform(self, dtype: npt.DTypeLike = float) -> Any:
        """Draws a number from 0 up to, but not including, 1."""
        return _fraction(self.bits(), dtype)

    def normal(self, dtype: npt.DTypeLike = float) -> Any:
        """Draws from the normal distribution with mean 0 and variance 1."""
        radius, angle = (_fraction(bits, dtype) for bits in self._draw())
        return np.sqrt(-2 * np.log(1 - radius)) * np.cos(math.tau * angle)


def _fraction(bits: Any, wanted: Any) -> Any:
    dtype = checked_dtype(wanted)
    if dtype not in (np.float32, np.float64):
        raise Error(f"a random fraction is a float32 or a float64, and not a {dtype}")
    digits = np.finfo(dtype).nmant + 1
    whole = (bits >> (64 - digits)).astype("i4" if digits < 32 else "i8")
    return convert(whole, Kind(dtype)) * 2.0**-digits
