"""An element that is not aligned, as in a field of packed records, is moved in words that are."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._core import Op
from .._numbers.complex import Complex
from .._numbers.kind import DType, Kind
from .._numbers.number import Val, apply, convert, kind_of, operand
from .._structures import parts_of
from .join import Slot


class PackedSlot(Slot):
    """Its refs are the words, from the least significant."""

    __slots__ = ("_bits", "_word")

    def __init__(self, dtype: DType, refs: Sequence[int]) -> None:
        super().__init__(Kind(dtype), refs)
        self._word = Kind(np.dtype(f"u{dtype.itemsize // len(refs)}"))
        self._bits = Kind(np.dtype(f"u{self.kind.part.dtype.itemsize}"))

    def _words_by_part(self) -> list[list[tuple[int, int]]]:
        """Each word's ref, and its shift."""
        size = self._word.dtype.itemsize
        count = self._bits.dtype.itemsize // size
        return [
            [(ref, 8 * size * k) for k, ref in enumerate(self.refs[first : first + count])]
            for first in range(0, len(self.refs), count)
        ]

    def load(self) -> Any:
        part, parts = self.kind.part, []
        for words in self._words_by_part():
            bits = 0
            for ref, shift in words:
                word = apply(Op.Shl, self._bits, Val(ref, self._word), shift)
                bits = apply(Op.Or, self._bits, bits, word)
            parts.append(apply(Op.Cast if part.is_integer else Op.Bitcast, part, bits))
        return Complex(parts[0], parts[1], self.kind) if len(parts) == 2 else parts[0]

    def store(self, value: Any) -> None:
        kind_of(value)  # it must be a number
        part = self.kind.part
        for words, each in zip(self._words_by_part(), parts_of(value, self.kind), strict=True):
            bits = apply(
                Op.Cast if part.is_integer else Op.Bitcast, self._bits, convert(each, part)
            )
            for ref, shift in words:
                _core.trace_assign(ref, operand(apply(Op.Shr, self._bits, bits, shift)))
