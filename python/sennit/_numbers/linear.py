"""Python's ints in a kernel, as sums of multiples of others: so `a[i : i + 3]` has three items."""

from typing import Any

from .._core import Op
from .number import Number, Val

MOST_TERMS = 8
ONE = -1  # in place of a ref, for the constant term

Form = dict[int, int]  # coefficients, by ref. None is zero


def form_of(value: Any) -> Form | None:
    if not isinstance(value, Number):
        return {ONE: int(value)} if value else {}
    return getattr(value, "_form", {value._ref: 1}) if type(value) is Val else None


def _sum(a: Form, b: Form, factor: int) -> Form:
    total = a | {ref: a.get(ref, 0) + factor * each for ref, each in b.items()}
    return {ref: each for ref, each in total.items() if each}


def note_form(result: Any, op: Op, a: Any, b: Any) -> None:
    """Of `a op b`, for a sum, a difference or a product."""
    left, right = form_of(a), form_of(b)
    if type(result) is not Val or left is None or right is None:
        return
    if op != Op.Mul:
        form = _sum(left, right, 1 if op == Op.Add else -1)
    elif left.keys() <= {ONE}:
        form = _sum({}, right, left.get(ONE, 0))
    elif right.keys() <= {ONE}:
        form = _sum({}, left, right.get(ONE, 0))
    else:
        return
    if len(form) <= MOST_TERMS:
        result._form = form


def difference(a: Any, b: Any) -> int | None:
    """`a - b`, if that is sure to be a constant."""
    left, right = form_of(a), form_of(b)
    if left is None or right is None:
        return None
    gap = _sum(left, right, -1)
    return gap.get(ONE, 0) if gap.keys() <= {ONE} else None
