"""In a kernel: updates of an element, or of a Variable, that any iterations may share.

Each takes `a[k]`, `a, k`, or a Variable, and then its values. It returns what was there before.
"""

from collections.abc import Callable
from typing import Any

from . import _core
from ._arrays.foreign import is_array
from ._core import AtomicOp, Error
from ._numbers.checks import check_stored
from ._numbers.complex import Complex
from ._numbers.number import Val, Variable, convert, kind_of, operand
from ._structures import parts_of
from ._tracing.calls import atomic
from ._tracing.join import Slot
from ._tracing.trace import current
from ._tracing.window import Window, window_of


def _target(name: str, given: tuple[Any, ...]) -> Slot:
    match given:
        case (Variable() as variable,):
            return Slot(variable._kind, _core.trace_element(variable._held, ()))
        case (tuple() | list() | dict() as variables, key):
            return _target(name, (variables[key],))
        case (array, key) if isinstance(array, Window) or is_array(array):
            return window_of(array).element(key)
    raise Error(f"{name} takes an element, written a[k], or a Variable, and then its values")


def _atomic(
    name: str, op: AtomicOp, does: str, count: int = 1, sign: int = 1
) -> Callable[..., Any]:
    def function(*arguments: Any) -> Any:
        current(name)
        split = len(arguments) - count
        target, values = _target(name, arguments[:split]), arguments[split:] or (0,)
        kind = target.kind
        if op in (AtomicOp.And, AtomicOp.Or, AtomicOp.Xor) and not kind.is_integer:
            raise Error(f"{name} works on integers")
        if kind.is_complex and op != AtomicOp.Add:
            raise Error(f"{name} works on real numbers")
        if op == AtomicOp.Add and kind.is_integer and not kind_of(values[0]).is_integer:
            raise Error(f"{name} would lose a float's fraction in an array of {kind.dtype}")
        if not kind_of(values[-1]).is_integer:
            check_stored(values[-1], kind.dtype)
        olds = []
        for ref, part in zip(target.refs, parts_of(values[-1], kind), strict=True):
            value = operand(part if sign > 0 else -convert(part, kind.part))
            expected = operand(values[0]) if count == 2 else value
            olds.append(Val(_core.trace_atomic(op, ref, value, expected), kind.part))
        return Complex(olds[0], olds[1]) if kind.is_complex else olds[0]

    function.__name__ = function.__qualname__ = name
    function.__doc__ = (
        f"In a kernel, atomically {does} the target.\n\n"
        "The target comes first, as `a[k]`, `a, k` or a Variable. Returns what it held before."
    )
    return atomic(function, 1 + count)


atomic_add = _atomic("atomic_add", AtomicOp.Add, "adds a value to")
atomic_fetch_add = _atomic("atomic_fetch_add", AtomicOp.Add, "adds a value to")
atomic_sub = _atomic("atomic_sub", AtomicOp.Add, "subtracts a value from", sign=-1)
atomic_min = _atomic("atomic_min", AtomicOp.Min, "keeps the lesser of a value and")
atomic_max = _atomic("atomic_max", AtomicOp.Max, "keeps the greater of a value and")
atomic_and = _atomic("atomic_and", AtomicOp.And, "applies `&=` to")
atomic_or = _atomic("atomic_or", AtomicOp.Or, "applies `|=` to")
atomic_xor = _atomic("atomic_xor", AtomicOp.Xor, "applies `^=` to")
atomic_exchange = _atomic("atomic_exchange", AtomicOp.Exchange, "stores a value in")
atomic_compare_exchange = _atomic(
    "atomic_compare_exchange",
    AtomicOp.CompareExchange,
    "compares a value with, and on a match stores a second in,",
    count=2,
)
atomic_load = _atomic("atomic_load", AtomicOp.Load, "reads", count=0)
