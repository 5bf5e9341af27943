"""NumPy's functions on numbers, which first convert them to the types that NumPy picks."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core import Error, Op
from .arithmetic import extreme, is_known, truth, where
from .checks import check_fits
from .kind import BFLOAT16_CODE, BOOL, CODES, FLOAT, LIMITS, DType, Kind
from .mixed import for_each_type
from .number import NUMPY_FUNCTIONS, Variable, bounds_of, convert, is_gathered, kind_of
from .operations import OPERATIONS


def cast(value: Any, dtype: DType) -> Any:
    """`dtype.type(value)`, which wraps NumPy's integers, and refuses Python's."""
    kind = kind_of(value)
    if kind == Kind(dtype) and type(value) is not Variable:
        return value
    if kind.weak and kind.is_integer and dtype.kind in "iu":
        check_fits(value, dtype)
    if not is_known(value):
        return value.astype(dtype)
    return convert(value, Kind(dtype)) if _would_overflow(value, dtype) else dtype.type(value)


def _would_overflow(value: Any, dtype: DType) -> bool:
    return dtype.kind in "iu" and not LIMITS[dtype][0] <= value <= LIMITS[dtype][1]


def _as_array(value: Any) -> Any:
    return value if is_gathered(value) else cast(value, kind_of(value).dtype)


@functools.cache
def _types_for(ufunc: np.ufunc, kinds: tuple[Kind, ...]) -> tuple[DType, ...]:
    given = [
        type(of.dtype.type(0).item()) if of.weak and not of.is_bool else of.dtype for of in kinds
    ]
    names = " and ".join(str(kind.dtype) for kind in kinds)
    try:
        types: tuple[DType, ...] = ufunc.resolve_dtypes((*given, *[None] * ufunc.nout))
    except TypeError:
        raise Error(f"numpy.{ufunc.__name__} does not take {names}") from None
    return types[: ufunc.nin]


def _as_input(value: Any, dtype: DType) -> Any:
    """ml_dtypes rounds a Python float to a float32 first."""
    is_twice = CODES.get(dtype) == BFLOAT16_CODE and kind_of(value) == FLOAT
    return cast(cast(value, np.dtype("f4")) if is_twice else value, dtype)


def _ufunc(ufunc: np.ufunc) -> Callable[..., Any]:
    operation = OPERATIONS[ufunc.__name__]
    is_test = all(loop[-1] in "?O" for loop in ufunc.types)  # these go by value

    def on_plain(*values: Any) -> Any:
        if len(values) != ufunc.nin:
            raise Error(f"numpy.{ufunc.__name__} takes {ufunc.nin} numbers, and not {len(values)}")
        if is_gathered(*values):
            return operation(*values)
        if is_test:
            return cast(operation(*values), BOOL.dtype)
        kinds = tuple(Kind(of.dtype, of.weak) for of in map(kind_of, values))
        return operation(*map(_as_input, values, _types_for(ufunc, kinds)))

    return functools.partial(for_each_type, on_plain)


def _where(condition: Any, a: Any, b: Any) -> Any:
    if is_gathered(a, b):
        return where(condition, a, b)
    return where(condition, a, b, Kind(np.where(True, _example(a), _example(b)).dtype))


def _example(value: Any) -> Any:
    kind = kind_of(value)
    return kind.dtype.type(0).item() if kind.weak else kind.dtype.type(0)


def _clipped(a: Any, lo: Any, hi: Any) -> Any:
    a = _as_array(a)
    if lo is not None and hi is not None and not is_gathered(a, lo, hi):
        a = cast(a, np.clip(*map(_example, (a, lo, hi))).dtype)  # of all three at once
    for bound, op, ufunc in ((lo, Op.Max, np.maximum), (hi, Op.Min, np.minimum)):
        if bound is None:
            continue
        if kind_of(bound).is_python_int and kind_of(a).dtype.kind in "iu":
            # NumPy ignores a bound that no value of the type could pass.
            limit = LIMITS[kind_of(a).dtype][op == Op.Min]
            if bounds_of(bound)[0] < limit if op == Op.Max else bounds_of(bound)[1] > limit:
                bound = limit if is_known(bound) else extreme(op, bound, limit)
        a = NUMPY_FUNCTIONS[ufunc](a, bound)
    return a


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    lo, hi = (min if a_min is None else a_min), (max if a_max is None else a_max)
    return for_each_type(_clipped, a, lo, hi)


NUMPY_FUNCTIONS.update({
    function: _ufunc(function)
    for function in vars(np).values()
    if isinstance(function, np.ufunc) and function.__name__ in OPERATIONS
})  # fmt: skip
NUMPY_FUNCTIONS.update({
    np.divmod: lambda a, b: (np.floor_divide(a, b), np.remainder(a, b)),
    np.where: lambda condition, a, b: for_each_type(_where, truth(condition), a, b),
    np.clip: _clip,
    np.round: lambda a, decimals=0: OPERATIONS["round"](for_each_type(_as_array, a), decimals),
    np.angle: lambda z: OPERATIONS["angle"](for_each_type(_as_array, z)),
    np.real: lambda val: val.real,
    np.imag: lambda val: val.imag,
    np.astype: lambda x, dtype: x.astype(dtype),
})  # fmt: skip
NUMPY_FUNCTIONS[np.around] = NUMPY_FUNCTIONS[np.round]
