"""The types of numbers, and how they mix: as in NumPy 2."""

import functools
from typing import Any, NamedTuple

import numpy as np

from .._core import Error

DType = np.dtype[Any]
Interval = tuple[int, int]

# In the order of the library's codes.
DTYPES: list[DType] = [
    np.dtype(name) for name in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8")
]
CODES = {dtype: code for code, dtype in enumerate(DTYPES)}
PART_OF: dict[DType, DType] = {np.dtype("c8"): np.dtype("f4"), np.dtype("c16"): np.dtype("f8")}
WHOLE_OF = {part: whole for whole, part in PART_OF.items()}
LIMITS: dict[DType, Interval] = {
    dtype: (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)) for dtype in DTYPES[1:9]
} | {DTYPES[0]: (0, 1)}


class Kind(NamedTuple):
    dtype: DType
    weak: bool = False  # it would be a Python number, and so gives way to an array's type
    span: Interval | None = None  # set if it is one of some constants; of ints, to their range

    @property
    def is_integer(self) -> bool:
        return self.dtype.kind in "biu"

    @property
    def is_complex(self) -> bool:
        return self.dtype.kind == "c"

    @property
    def part(self) -> "Kind":
        return Kind(PART_OF[self.dtype], self.weak) if self.is_complex else self

    @property
    def whole(self) -> "Kind":
        return Kind(WHOLE_OF[self.dtype], self.weak)


BOOL = Kind(DTYPES[0])
INT = Kind(DTYPES[4], weak=True)
INT64 = Kind(DTYPES[4])
UINT64 = Kind(DTYPES[8])
FLOAT = Kind(DTYPES[10], weak=True)
FLOAT64 = Kind(DTYPES[10])
COMPLEX = FLOAT.whole
BIT = Kind(INT.dtype, True, (0, 1))
ZERO = Kind(INT.dtype, True, (0, 0))
FLOAT_CONSTANT = Kind(FLOAT.dtype, True, (0, 0))


def checked_dtype(wanted: Any) -> DType:
    """From whatever names one: `float`, `"f4"`, `numpy.int32`, `torch.float32`."""
    if type(wanted).__module__ == "torch":
        wanted = str(wanted).removeprefix("torch.")
    try:
        dtype: DType = np.dtype(wanted)
    except TypeError:
        raise Error(f"{wanted!r} is not a type that Sennit can hold") from None
    if dtype not in CODES and dtype not in PART_OF:
        order = "" if dtype.isnative else ", in this machine's byte order"
        raise Error(
            "Sennit holds bool, integers, float32, float64, complex64 and complex128"
            f"{order}, and not {dtype}"
        )
    return dtype


def fits(span: Interval, dtype: DType) -> bool:
    least, most = LIMITS[dtype]
    return least <= span[0] and span[1] <= most


def literal(lo: int, hi: int) -> Kind:
    for kind in (INT, UINT64):
        if fits((lo, hi), kind.dtype):
            return Kind(kind.dtype, True, (lo, hi))
    raise Error(f"the integer {hi if hi > -lo else lo} does not fit in 64 bits")


def promoted(a: Kind, b: Kind) -> Kind:
    """What arithmetic on the two is done in. A bool counts as Python's 0 or 1."""
    if a is b and a.span is None and a != BOOL:
        return a
    a, b = (BIT if a == BOOL else a), (BIT if b == BOOL else b)
    if b.weak and not a.weak:
        a, b = b, a
    if a.weak and not b.weak and a.is_integer and b.is_integer:
        keeps_type = b == UINT64 or (a.span is not None and fits(a.span, b.dtype))
        return b if keeps_type else Kind(a.dtype)
    return _promoted_by_type(a.dtype, a.weak, b.dtype, b.weak)


@functools.cache
def _promoted_by_type(a: DType, a_is_weak: bool, b: DType, b_is_weak: bool) -> Kind:
    if b_is_weak and a.kind in "iu" and b.kind in "iu":
        return INT if a == b == INT.dtype else UINT64
    if a_is_weak and not b_is_weak:
        return Kind(np.result_type(a.type(0).item(), b))
    return Kind(np.result_type(a, b), b_is_weak)


def shared(a: Kind, b: Kind) -> Kind:
    """What NumPy's `where` gives."""
    if a == b:
        return a
    a, b = (BIT if a == BOOL else a), (BIT if b == BOOL else b)
    if a.span is None or b.span is None:
        return promoted(a, b)
    if not (a.is_integer and b.is_integer):
        return FLOAT_CONSTANT
    return literal(min(a.span[0], b.span[0]), max(a.span[1], b.span[1]))


def merged(a: Kind, b: Kind) -> Kind:
    """For a name that holds either. Its arithmetic is no narrower than Python's on either path."""
    kind = shared(a, b)
    is_pythons = [each.weak or each == BOOL for each in (a, b)]
    if is_pythons[0] == is_pythons[1] or a == b:
        return kind
    if kind.is_integer:
        return kind if kind == UINT64 else INT64
    is_constant = (a if is_pythons[0] else b).span is not None or BOOL in (a, b)
    if kind.part.dtype == FLOAT.dtype or is_constant:
        return kind
    return COMPLEX if kind.is_complex else FLOAT


def floating(kind: Kind) -> Kind:
    if not kind.is_integer:
        return kind
    return FLOAT if kind.weak or kind == BOOL else FLOAT64
