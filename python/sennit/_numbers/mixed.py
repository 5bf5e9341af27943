"""Numbers whose type depends on the path taken.

After `t = x[i] if x[i] > 0 else 0.1`, Python computes with a float32 or a float64, as the data
has it. So a Mixed number has a tag for its type, and an operation is traced for each type. These
mostly come to the same instructions, and then nothing reads the tag, and it is dropped.
"""

from collections.abc import Callable, Sequence
from typing import Any

from .._core import Error, Op
from .checks import assuming, check, escaped, is_within
from .kind import (
    BOOL,
    EXACT,
    INT,
    LIMITS,
    PYTHON_BOOL,
    TAG,
    UNSET,
    Kind,
    fits,
    merged,
    range_of,
    shared,
)
from .number import (
    OPERATIONS,
    Mixed,
    Number,
    Val,
    Variant,
    apply,
    bounded,
    bounds_of,
    convert,
    held_kind,
    is_gathered,
    is_partial,
    kind_of,
    plain,
    sharing_results,
)

NOT_HELD = "no type holds both {} and what this is on another path: convert one of them"


def tag_of(value: Any) -> Any:
    return value._tag if type(value) is Mixed else kind_of(value).tag


def _python_int_in(kinds: Sequence[Kind]) -> Kind | None:
    return next((kind for kind in kinds if kind.is_python_int), None)


def _may_wrap_as_python_int(value: Any, kind: Kind) -> bool:
    """A name has one type for its Python ints, which is signed if any of them may be negative."""
    shared_one = _python_int_in(kind.among)
    own = shared_one and _python_int_in(kind_of(value).among or (held_kind(value),))
    return bool(own and shared_one and not fits(range_of(own), shared_one.dtype))


def is_held(value: Any, kind: Kind) -> bool:
    """Whether a name of this kind is sure to hold the value exactly."""
    return _fits_holder(value, kind) and not _may_wrap_as_python_int(value, kind)


def _fits_holder(value: Any, kind: Kind) -> bool:
    if not kind_of(value).is_integer:
        return True
    span = bounds_of(value)
    return fits(span, kind.dtype) if kind.is_integer else max(map(abs, span)) <= EXACT


def check_held(value: Any, kind: Kind) -> None:
    if _may_wrap_as_python_int(value, kind):
        as_python = value
        if type(value) is Mixed:
            as_python = _variant(value._value, _python_int_in(value._kind.among) or INT)
        with assuming(tag_of(value) == INT.tag):
            check(is_within(as_python, *LIMITS[INT.dtype]), NOT_HELD, as_python)
    value = plain(value)
    if _fits_holder(value, kind) or is_partial(value):
        return
    if kind.is_integer:
        check(is_within(value, *LIMITS[kind.dtype]), NOT_HELD, value)
        return
    if isinstance(value, Number):
        rounded = convert(value, kind.plain.part)
        holds = apply(Op.Eq, Kind(value.dtype), value, rounded, gives=BOOL)
    else:
        holds = float(value) == int(value)
    check(holds, "this is a float on another path, and no float is exactly {}", value)


def selected(condition: Any, a: Any, b: Any, kind: Kind) -> Any:
    if kind.is_complex:
        pairs = (a.real, b.real), (a.imag, b.imag)
        return OPERATIONS["complex"](*(selected(condition, *of, kind.part) for of in pairs), kind)
    if not (isinstance(a, Val) and isinstance(b, Val) and a._ref == b._ref):
        return apply(Op.Select, kind, condition, a, b)
    if not a._kind.is_integer or bounds_of(a) == bounds_of(b):
        return convert(a, kind)
    ends = bounds_of(a) + bounds_of(b)  # the bounds of each hold only where it is chosen
    either_one = apply(Op.Cast, kind, a)
    return bounded(either_one, min(ends), max(ends)) if kind.is_integer else either_one


def _chosen(conditions: Sequence[Any], values: Sequence[Any], kind: Kind) -> Any:
    """The last value needs no condition."""
    value, tag = plain(values[-1]), tag_of(values[-1])
    for condition, other in zip(conditions, values[:-1], strict=False):
        value = selected(condition, plain(other), value, kind.plain)
        if kind.among:
            tag = selected(condition, tag_of(other), tag, TAG)
    return Mixed(value, tag, kind) if kind.among else value


def either(condition: Any, a: Any, b: Any, value_in: Callable[[Kind], Any] | None = None) -> Any:
    """`a if condition else b`. `value_in`, if given, is a quicker way to the same value."""
    if is_gathered(condition, a, b):
        a, b = plain(a), plain(b)
        kind = shared(kind_of(a), kind_of(b))
    else:
        kind = merged(held_kind(a), held_kind(b))
    for value, when in ((a, True), (b, False)):
        if not is_held(value, kind):
            with assuming(condition, when):
                check_held(value, kind)
    if value_in is None:
        return _chosen([condition], [a, b], kind)
    value = value_in(kind.plain)
    if not kind.among:
        return value
    return Mixed(value, selected(condition, tag_of(a), tag_of(b), TAG), kind)


def _variant(value: Any, kind: Kind) -> Any:
    if kind.is_complex:
        parts = _variant(value.real, kind.part), _variant(value.imag, kind.part)
        return OPERATIONS["complex"](*parts, kind)
    carrier = value.real
    ref = carrier._ref if carrier.dtype == kind.dtype else convert(carrier, kind)._ref
    variant = Variant(ref, kind)
    variant._carrier = carrier._operand()
    variant._zero = None if carrier is value else value.imag
    return variant


def narrowed(value: Any, kind: Kind) -> Any:
    """One that is sure to be of that kind, though it may be held as Mixed."""
    if type(value) is not Mixed or kind.among or kind == UNSET:
        return value
    if kind.is_complex:
        return _variant(value._value, kind)
    return apply(Op.Cast, kind, value._value.real)


def for_each_type(function: Callable[..., Any], *values: Any) -> Any:
    """`function(*values)`, where `function` gives a number, and is given no Mixed one."""
    if Mixed not in map(type, values):
        return function(*values)
    mixed = next(value for value in values if type(value) is Mixed)
    if is_gathered(*values):
        return function(*map(plain, values))
    with sharing_results():
        conditions, results, refusals = [], [], []
        for kind in mixed._kind.among:
            variant = _variant(mixed._value, kind)
            is_it = apply(Op.Eq, TAG, mixed._tag, kind.tag, gives=PYTHON_BOOL)
            with assuming(is_it):
                try:
                    results.append(
                        for_each_type(function, *(variant if v is mixed else v for v in values))
                    )
                    conditions.append(is_it)
                except Error as error:  # the data may never take that path
                    refusals.append(error)
                    check(False, escaped(str(error)))
        if not results:
            raise refusals[0]
        return _one_of(conditions, results)


def _one_of(conditions: Sequence[Any], results: Sequence[Any]) -> Any:
    first = results[0]
    if all(each is first for each in results):
        return first
    kind = held_kind(first)
    for result in results:
        kind = merged(kind, held_kind(result))
    for condition, result in zip(conditions, results, strict=True):
        if not is_held(result, kind):
            with assuming(condition):
                check_held(result, kind)
    return _chosen(conditions, results, kind)
