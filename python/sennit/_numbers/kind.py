"""The types of numbers, and how they mix: as in NumPy 2."""

import functools
import importlib.util
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._core import Error

DType = np.dtype[Any]
Interval = tuple[int, int]

# In the order of the library's codes.
DTYPES: list[DType] = [
    np.dtype(name)
    for name in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "f2")
]
if importlib.util.find_spec("ml_dtypes"):  # NumPy has no bfloat16 of its own
    DTYPES.append(np.dtype(importlib.import_module("ml_dtypes").bfloat16))
BFLOAT16_CODE = 12
# Before 0.7, ml_dtypes takes every number to a bfloat16 through a float32, and so rounds twice.
BFLOAT16_ROUNDS_TWICE = any(np.float64(1 + 2**-8 + 2**-30).astype(of) == 1 for of in DTYPES[12:])
HALVES = frozenset(DTYPES[11:])
HALF_TYPES: tuple[Any, ...] = tuple(dtype.type for dtype in DTYPES[11:])
NUMPY_NUMBERS: tuple[Any, ...] = (np.number, np.bool_, *HALF_TYPES)
CODES = {dtype: code for code, dtype in enumerate(DTYPES)}
PART_OF: dict[DType, DType] = {np.dtype("c8"): np.dtype("f4"), np.dtype("c16"): np.dtype("f8")}
WHOLE_OF = {part: whole for whole, part in PART_OF.items()}
LIMITS: dict[DType, Interval] = {
    dtype: (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)) for dtype in DTYPES[1:9]
} | {DTYPES[0]: (0, 1)}


def category(dtype: DType) -> str:
    """`dtype.kind`, which alone would not say that a bfloat16 is a float."""
    return "f" if dtype in HALVES else dtype.kind


# A float64 holds every integer up to this.
EXACT = 2**53
# A counter starts within SMALL and moves by at most LONGEST_STEP at a time. To pass EXACT, one
# iteration would have to make 2**48 additions, so a counter needs no overflow check.
SMALL, LONGEST_STEP = 2**40, 16


class Kind(NamedTuple):
    dtype: DType
    weak: bool = False  # it would be a Python number, and so gives way to an array's type
    # Of a Python int: its range, if known. Of a Python float: set if a float32 holds it exactly.
    span: Interval | None = None
    is_counter: bool = False
    # If the type depends on the path taken: the possible types, whose values all fit in `dtype`.
    among: tuple["Kind", ...] = ()

    @property
    def plain(self) -> "Kind":
        return Kind(self.dtype, self.weak, self.span) if self.among else self

    @property
    def tag(self) -> int:
        """Tells the types in `among` apart at run time."""
        if self.weak:
            return -1 - "bifc".index(self.dtype.kind.replace("u", "i"))
        return self.dtype.num

    @property
    def is_bool(self) -> bool:
        return self.dtype.kind == "b"

    @property
    def is_python_int(self) -> bool:
        return self.weak and self.dtype.kind in "iu"

    @property
    def is_integer(self) -> bool:
        return self.dtype.kind in "biu"

    @property
    def is_complex(self) -> bool:
        return self.dtype.kind == "c"

    @property
    def is_half(self) -> bool:
        return self.dtype in HALVES

    @property
    def accumulating(self) -> "Kind":
        """What a reduction of it keeps its partial results in."""
        return FLOAT32 if self.is_half else self

    @property
    def part(self) -> "Kind":
        return Kind(PART_OF[self.dtype], self.weak) if self.is_complex else self

    @property
    def whole(self) -> "Kind":
        return Kind(WHOLE_OF[self.dtype], self.weak)


BOOL = Kind(DTYPES[0])
PYTHON_BOOL = Kind(DTYPES[0], weak=True)
INT = Kind(DTYPES[4], weak=True)
INT64 = Kind(DTYPES[4])
UINT64 = Kind(DTYPES[8])
LARGE_INT = Kind(DTYPES[8], weak=True)  # a Python int that is not negative, and may need 64 bits
FLOAT = Kind(DTYPES[10], weak=True)
FLOAT32 = Kind(DTYPES[9])
FLOAT64 = Kind(DTYPES[10])
COMPLEX = FLOAT.whole
BIT = Kind(INT.dtype, True, (0, 1))
ZERO = Kind(INT.dtype, True, (0, 0))
SHORT_FLOAT = Kind(FLOAT.dtype, True, (0, 0))
UNSET = Kind(BOOL.dtype, True, (0, 0))  # of a value that is never read, so it adds no type
TAG = Kind(DTYPES[3])


def checked_dtype(wanted: Any) -> DType:
    """From whatever names one: `float`, `"f4"`, `numpy.int32`, `torch.float32`."""
    if type(wanted).__module__ == "torch":
        wanted = str(wanted).removeprefix("torch.")
    try:
        dtype: DType = np.dtype(wanted)
    except TypeError:
        cure = ": install ml_dtypes" if wanted == "bfloat16" else ""
        raise Error(f"{wanted!r} is not a type that Sennit can hold{cure}") from None
    if dtype not in CODES and dtype not in PART_OF:
        order = "" if dtype.isnative else ", in this machine's byte order"
        raise Error(
            "Sennit holds bool, integers, float16, bfloat16, float32, float64, complex64 and "
            f"complex128{order}, and not {dtype}"
        )
    return dtype


def fits(span: Interval, dtype: DType) -> bool:
    least, most = LIMITS[dtype]
    return least <= span[0] and span[1] <= most


@functools.lru_cache(maxsize=1024)
def python_int(lo: int, hi: int) -> Kind:
    is_large = lo >= 0 and hi > LIMITS[INT.dtype][1]
    return Kind((LARGE_INT if is_large else INT).dtype, True, (lo, hi))


@functools.cache
def counter(may_be_negative: bool) -> Kind:
    return Kind(INT.dtype, True, (-EXACT if may_be_negative else 0, EXACT), is_counter=True)


def range_of(kind: Kind) -> Interval:
    return kind.span or LIMITS[kind.dtype]


def clamped(span: Interval, dtype: DType) -> Interval:
    least, most = LIMITS[dtype]
    return min(max(span[0], least), most), min(max(span[1], least), most)


def _hull(spans: Iterable[Interval]) -> Interval:
    los, his = zip(*spans, strict=True)
    return min(los), max(his)


def promoted(a: Kind, b: Kind) -> Kind:
    """What arithmetic on the two is done in."""
    return _promoted(a.dtype, a.weak, b.dtype, b.weak)


@functools.cache
def _promoted(a: DType, a_is_weak: bool, b: DType, b_is_weak: bool) -> Kind:
    if a_is_weak and b_is_weak:
        return COMPLEX if "c" in (a.kind, b.kind) else FLOAT if "f" in (a.kind, b.kind) else INT
    pairs = (a, a_is_weak), (b, b_is_weak)
    # By arithmetic, with which `np.result_type` disagrees for some releases' bfloat16.
    return Kind(
        np.multiply(*(of.type(0).item() if weak else of.type(0) for of, weak in pairs)).dtype
    )


@functools.lru_cache(maxsize=1024)
def accumulated(a: Kind, b: Kind) -> Kind:
    """As `promoted`, for an accumulator: a bool counts as 0 or 1, and no integer is narrowed."""
    a, b = (BIT if a.is_bool else a), (BIT if b.is_bool else b)
    if b.weak and not a.weak:
        a, b = b, a
    if not (a.weak and a.is_integer and b.is_integer):
        return promoted(a, b)
    if UINT64.dtype in (a.dtype, b.dtype):
        return UINT64
    return INT if b.weak else Kind(b.dtype) if a.span and fits(a.span, b.dtype) else INT64


@functools.lru_cache(maxsize=1024)
def shared(a: Kind, b: Kind) -> Kind:
    """One type for the values of both."""
    if a.is_bool and b.is_bool:
        return BOOL
    a, b = (BIT if of.is_bool else Kind(of.dtype, of.weak, of.span) for of in (a, b))
    if a == b:
        return a
    if a.is_python_int and b.is_python_int and a.span and b.span:
        return python_int(*_hull((a.span, b.span)))
    return accumulated(a, b)


@functools.lru_cache(maxsize=1024)
def merged(a: Kind, b: Kind) -> Kind:
    """For a name that holds either, and keeps the type of whichever it holds."""
    if a == b or b == UNSET:
        return a
    if a == UNSET:
        return b
    by_tag: dict[int, Kind] = {}
    for kind in (*(a.among or (a,)), *(b.among or (b,))):
        by_tag[kind.tag] = _widest(by_tag.get(kind.tag, kind), kind)
    return _one_of([by_tag[tag] for tag in sorted(by_tag)])


@functools.lru_cache(maxsize=1024)
def carried(old: Kind, new: Kind) -> Kind:
    """As `merged`, for a name that a loop changes. A range that grows jumps, so that it settles."""
    kind = merged(old, new)
    before = [of for of in old.among or (old,) if of.is_python_int]

    def loosened(of: Kind) -> Kind:
        if not of.is_python_int or not before or of in before or of.is_counter:
            return of
        least = range_of(of)[0]
        if _is_small(of):
            return counter(least < 0)
        return python_int(0 if least >= 0 else LIMITS[INT.dtype][0], LIMITS[of.dtype][1])

    return _one_of([loosened(of) for of in kind.among or (kind,)])


def _is_small(kind: Kind) -> bool:
    return max(map(abs, range_of(kind))) <= SMALL


def _widest(a: Kind, b: Kind) -> Kind:
    """Of two kinds of one type."""
    if not a.is_python_int:
        return a if a == b else Kind(a.dtype, a.weak)
    least, most = _hull(map(range_of, (a, b)))
    if (a.is_counter or b.is_counter) and all(of.is_counter or _is_small(of) for of in (a, b)):
        return counter(least < 0)
    return python_int(*clamped((least, most), python_int(least, most).dtype))


def _one_of(kinds: list[Kind]) -> Kind:
    if len(kinds) == 1:
        return kinds[0]
    among, weak = tuple(kinds), all(kind.weak for kind in kinds)
    if all(kind.is_integer for kind in kinds):
        span = _hull(map(range_of, kinds))
        own = [kind.dtype for kind in kinds if not kind.weak]
        wide = UINT64.dtype if UINT64.dtype in own else python_int(*span).dtype
        dtype = next((each for each in own if fits(span, each)), wide)
        return Kind(dtype, weak, clamped(span, dtype), among=among)
    has_single = any(kind.part.dtype == np.float32 for kind in kinds)
    part = Kind(np.dtype("f4" if has_single and all(map(_fits_float32, kinds)) else "f8"), weak)
    return (part.whole if any(kind.is_complex for kind in kinds) else part)._replace(among=among)


def _fits_float32(kind: Kind) -> bool:
    if kind.is_integer:
        return max(map(abs, range_of(kind))) <= 2**24
    return kind == SHORT_FLOAT or kind.is_half or kind.part.dtype == np.float32


def as_python(kind: Kind) -> Kind:
    """Of what `item()` gives for a real number."""
    if not kind.is_integer:
        return FLOAT
    return PYTHON_BOOL if kind.is_bool else LARGE_INT if kind.dtype == UINT64.dtype else INT


def floating(kind: Kind) -> Kind:
    if not kind.is_integer:
        return kind
    return FLOAT if kind.weak else FLOAT64
