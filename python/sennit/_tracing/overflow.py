"""Keeps a Sum, a Prod or a Variable of Python's ints from wrapping unseen.

No check may read a reduction's partial result. So the terms' absolute values are summed or
multiplied instead: while tracing, from their bounds; and if that proves nothing, in floats, by a
hidden accumulator that is checked after the loop.
"""

import operator
from typing import Any

from .._core import Op
from .._numbers.checks import open_guards, require
from .._numbers.kind import BOOL, EXACT, FLOAT64, LIMITS, LONGEST_STEP, DType
from .._numbers.mixed import for_each_type
from .._numbers.number import Variable, apply, bounds_of, kind_of, plain
from .join import Slot
from .trace import Trace

MARGIN = 1 - 2.0**-20  # for the rounding of the floats


class Magnitude:
    """A bound on an accumulator's absolute value, from the terms that have been traced."""

    def __init__(self, trace: Trace, op: Op, dtype: DType) -> None:
        self.trace, self.op, self.dtype = trace, op, dtype
        self.depth = len(trace.loop_lengths)
        self.bound = int(op == Op.Mul)

    @property
    def may_overflow(self) -> bool:
        return self.bound > LIMITS[self.dtype][1]

    def add(self, op: Op, term: Any, estimate: Slot | None) -> None:
        """Takes note of `accumulator op term`, in `estimate` too."""
        if (op == Op.Mul) != (self.op == Op.Mul) or not kind_of(term).is_integer:
            return
        term = plain(for_each_type(_unless_numpys, term))
        least, most = bounds_of(term)
        size, times = max(-least, most), self.trace.repeats(self.depth)
        if op == Op.Mul:
            self.bound = min(self.bound * max(size, 1) ** min(times, 64), 2**64)
        else:
            self.bound += size * times
        if estimate and size:
            self._estimate(term, estimate)

    def _estimate(self, term: Any, estimate: Slot) -> None:
        size = apply(Op.Abs, FLOAT64, term)
        for condition, value in open_guards():
            size = apply(Op.Select, FLOAT64, condition, *((size, 0) if value else (0, size)))
        if self.op == Op.Mul:  # a product with 0 may be worked out and then not kept
            size = apply(Op.Max, FLOAT64, size, 1)
        estimate.store(apply(self.op, FLOAT64, estimate.load(), size))

    def check(self, estimate: Any) -> None:
        name, verb = ("Prod", "multiply") if self.op == Op.Mul else ("Sum", "add up")
        limit = LIMITS[self.dtype][1] * MARGIN
        require(
            apply(Op.Lt, FLOAT64, estimate, limit, gives=BOOL),
            f"this {name} of Python ints may need more than 64 bits, as their sizes {verb} to "
            f"{{:.3g}}: make them floats, or write {name}(numpy.int64) if it is to wrap",
            estimate,
        )


def update_variable(trace: Trace, variable: Variable, name: str, other: Any) -> None:
    """`variable += other` and the like. `name` is as in the `operator` module."""
    may_grow = name in ("add", "sub", "mul", "pow", "lshift")
    is_exact = may_grow and variable._is_python_int and kind_of(other).is_python_int
    if is_exact and name in ("add", "sub"):
        # Counting goes unchecked, since a check would make the iterations take turns.
        size = max(map(abs, bounds_of(other)))
        is_exact = size > LONGEST_STEP and size * trace.repeats() > EXACT
    variable.set(getattr(operator, f"__{name}__")(variable.get() if is_exact else variable, other))


def _unless_numpys(term: Any) -> Any:
    """NumPy's integers wrap."""
    kind = kind_of(term)
    return term if kind.weak or kind.is_bool else 0
