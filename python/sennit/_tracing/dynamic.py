"""Python's and NumPy's numbers whose values only the running graph has, such as a loop's counter.

The graph does an operation on one only if that has Python's bits and cannot raise. Any other goes
into a table, if it depends on nothing but the pass; or else it cannot be recorded.
"""

import math
import operator
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core
from .._core import Read
from .._numbers.kind import FLOAT, HALF_TYPES, PYTHON_BOOL, Interval, Kind, fits, python_int
from .._numbers.number import NUMPY_FUNCTIONS, Scalar, Variable, convert, kind_of, scalar
from .stand_ins import Symbol, Unknown, Unproved
from .tables import LARGEST_INT, Table
from .trace import settled
from .window import window_of

if TYPE_CHECKING:
    from .reads import Reads

LIMIT = 2**52  # of a Python int, so that a float holds it exactly
REAL = (bool, int, float, np.bool_, np.integer, np.float32, np.float64, *HALF_TYPES)
MODULES = ("builtins", "numpy", "ml_dtypes")  # so not a subclass
COMPARISONS = {operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge}
OF_RING = {operator.add, operator.sub, operator.mul, operator.neg, operator.pos}
OF_NUMPYS_INTEGERS = {*OF_RING, abs, operator.floordiv, operator.mod}
OF_NUMPYS_FLOATS = {*OF_NUMPYS_INTEGERS, operator.truediv, operator.pow}
# As the graph does them. Any other function takes Scalars as it is.
SPELT: dict[Any, Callable[..., Any]] = {
    bool: lambda a: a != 0,
    operator.not_: lambda a: a == 0,
    float: lambda a: a,
    int: lambda a: a,
    math.isnan: lambda a: a != a,
    math.isinf: lambda a: abs(a) == math.inf,
    math.isfinite: lambda a: abs(a) < math.inf,
    min: lambda a, b: np.where(b < a, b, a),
    max: lambda a, b: np.where(b > a, b, a),
}


class Row(NamedTuple):
    """One recorded pass of a repeat."""

    table: Table
    number: Any  # a Scalar


class Dynamic(Symbol):
    """Its `value` has the right type. For a polynomial, it is that of the first repetition."""

    __slots__ = ("_bounds", "formula", "is_polynomial", "row", "sign")

    def __init__(self, reads: "Reads", value: Any, number: Any, bounds: Interval | None) -> None:
        """`number` is a Scalar or a Val; or None, for one that is in its row's table."""
        super().__init__(reads, -1, value)
        self._bounds = bounds
        self._number = None if number is None else _as_kind(number, self._kind)
        self.row: Row | None = None  # if it depends on nothing but the pass
        self.formula = 0
        self.is_polynomial = False  # of the pass's number, with ints for coefficients
        self.sign = -1  # the least that a float's may be, unless it is a NaN

    @property
    def _kind(self) -> Kind:
        if type(self.value) is int:
            return python_int(*self.bounds())
        return {bool: PYTHON_BOOL, float: FLOAT}.get(type(self.value)) or kind_of(self.value)

    def in_row(self, row: Row, formula: int) -> "Dynamic":
        self.row, self.formula = row, formula
        return self

    def fixed(self) -> Any:
        raise Unknown("it has to know a number that depends on a result, or on a loop's pass")

    __bool__ = fixed

    def bounds(self) -> Interval:
        assert self._bounds
        return self._bounds

    def stored(self) -> Any:
        if self._number is not None:
            return self._number
        assert self.row
        column, row = self.row.table.column(self.formula), self.row.number
        return _as_kind(loaded(lambda: window_of(column)[row], column.dtype), self._kind)


def _as_kind(number: Any, kind: Kind) -> Any:
    if _core.is_tracing():
        return convert(number, kind)
    is_ready = type(number) is Scalar and number.dtype == kind.dtype
    return scalar((number if is_ready else Scalar(number, kind.dtype))._held, kind)


def run_once(label: str, body: Callable[[], object]) -> None:
    """Records a kernel of one iteration, as only a kernel can reach an element."""
    settled(
        lambda _: _core.record_loop(
            label, [0], [1], [], lambda *_: body(), lambda _: None, lambda *_: None, False, False
        )
    )


def loaded(load: Callable[[], Any], dtype: np.dtype[Any]) -> Any:
    """A Scalar; or in a kernel, what `load` gives."""
    if _core.is_tracing():
        return load()
    result = Variable("element", dtype=dtype)
    run_once("load", lambda: result.set(load()))
    return scalar(result._held, Kind(dtype))


def value_of(number: Any) -> Any:
    return number.value if isinstance(number, Symbol) else number


def bounds_of(number: Any) -> Interval:
    """Of a Python int or bool."""
    if type(value_of(number)) is bool:
        return (0, 1) if isinstance(number, Symbol) else (int(number), int(number))
    return number.bounds() if isinstance(number, Symbol) else (number, number)


def is_storable(number: Any) -> bool:
    """Whether a Dynamic could hold it."""
    value = value_of(number)
    if type(value) is not int:
        return isinstance(value, REAL) and type(value).__module__ in MODULES
    return max(map(abs, bounds_of(number))) <= LIMIT


def operand_of(number: Any) -> Any:
    if not isinstance(number, Symbol):
        return number
    return number.traced() if _core.is_tracing() else number.stored()


def formula_of(number: Any, row: Row) -> int | None:
    if type(number) is not Dynamic:
        return row.table.input(number) if type(number) is not Scalar else None
    return number.formula if number.row is row else None


def computed(reads: "Reads", function: Any, operands: Sequence[Any]) -> Any:
    """A pure function of numbers, of which one at least is Dynamic."""
    with np.errstate(all="ignore"):
        value = function(*map(value_of, operands))
    if function is operator.and_ and _is_low_mask(operands[1]):
        function, operands = operator.mod, [operands[0], operands[1] + 1]
    dynamic = [each for each in operands if type(each) is Dynamic]
    row = dynamic[0].row
    row = row if row and row.table.is_open and all(each.row is row for each in dynamic) else None
    is_polynomial = all(
        each.is_polynomial if type(each) is Dynamic else type(each) is int for each in operands
    )
    is_periodic = is_polynomial and function is operator.mod and type(operands[1]) is int
    if row and is_periodic and row.table.repeats_every(abs(operands[1])):
        return value
    is_in_table = row and any(each._number is None for each in dynamic)
    made = None if is_in_table else _in_graph(reads, function, operands, value)
    if made is None and not (row and isinstance(value, REAL)):
        name = getattr(function, "__name__", "call").strip("_")
        raise Unproved(f"only Python can be sure of the {name} of a result, or of a loop's pass")
    if made is None:
        made = Dynamic(reads, value, None, (-LARGEST_INT, LARGEST_INT))
    made.note_offset(function, operands)
    if type(value) is float:
        made.sign = _least_sign_after(function, operands)
    if row:
        formulas: list[Any] = [formula_of(each, row) for each in operands]
        made.in_row(row, row.table.call(function, formulas))
        made.is_polynomial = is_polynomial and function in OF_RING
        if made._number is None:
            row.table.add(made.formula, type(value))
    return made


def _is_low_mask(value: Any) -> bool:
    return type(value) is int and value >= 0 and (value + 1).bit_count() == 1


def _in_graph(reads: "Reads", function: Any, operands: Sequence[Any], value: Any) -> Dynamic | None:
    if not (all(map(is_storable, operands)) and isinstance(value, REAL)):
        return None
    bounds = _bounds_after(function, operands) if type(value) is int else None
    if function in (min, max):
        is_exact = len(operands) == 2 and len({type(value_of(each)) for each in operands}) == 1
    elif isinstance(value, bool | np.bool_):
        is_exact = function in COMPARISONS or function in SPELT
    elif isinstance(value, (np.floating, *HALF_TYPES)):
        is_maths = type(function) is np.ufunc and function in NUMPY_FUNCTIONS
        is_exact = (is_maths or function in OF_NUMPYS_FLOATS) and numpy_never_raises(reads)
    elif isinstance(value, np.integer):
        ints = [each for each in operands if type(value_of(each)) is int]
        do_fit = all(fits(bounds_of(each), value.dtype) for each in ints)
        is_exact = function in OF_NUMPYS_INTEGERS and do_fit and numpy_never_raises(reads)
    elif type(value) is float:
        is_exact = function in (*OF_RING, abs, float) or (
            function is operator.truediv and _is_never_zero(operands[1])
        )
    else:
        is_exact = type(value) is int
    if not is_exact or (type(value) is int and not (bounds and max(map(abs, bounds)) <= LIMIT)):
        return None
    return Dynamic(reads, value, SPELT.get(function, function)(*map(operand_of, operands)), bounds)


def _bounds_after(function: Any, operands: Sequence[Any]) -> Interval | None:
    if not all(type(value_of(each)) in (int, bool) for each in operands):
        return None
    spans = [*map(bounds_of, operands)]
    if function in (operator.mod, operator.floordiv) and spans[1][0] <= 0:
        return None
    if function is operator.mod:
        return 0, spans[1][1] - 1
    if function is abs:
        return 0, max(map(abs, spans[0]))
    if function not in (*OF_RING, operator.floordiv, int, min, max) or len(spans) > 2:
        return None
    pairs = [(a, b) for a in spans[0] for b in spans[-1]]
    corners = [function(*pair[: len(spans)]) for pair in pairs]
    return min(corners), max(corners)


def _is_never_zero(number: Any) -> bool:
    if type(number) is not Dynamic:
        return bool(number)
    is_int = type(number.value) is int
    return number.sign > 0 or (is_int and not number.bounds()[0] <= 0 <= number.bounds()[1])


def _least_sign(number: Any) -> int:
    if isinstance(number, Symbol):
        return number.sign if type(number) is Dynamic else -1
    return 1 if number > 0 else 0 if number == 0 else -1


def _least_sign_after(function: Any, operands: Sequence[Any]) -> int:
    if function is abs:
        return 0
    if (
        function not in (max, operator.add)
        or len(operands) != 2
        or not all(map(is_storable, operands))
    ):
        return -1
    a, b = map(_least_sign, operands)
    if function is max:  # which gives its first operand if the second is a NaN
        return a if type(operands[1]) is Dynamic else max(a, b)
    return max(a, b) if min(a, b) >= 0 else -1


def _is_numpy_strict() -> bool:
    filters = (each for each in warnings.filters if issubclass(RuntimeWarning, each[2]))
    is_error = any(action == "error" for action, *_ in filters)
    return is_error or not set(np.geterr().values()) <= {"ignore", "warn"}


def numpy_never_raises(reads: "Reads") -> bool:
    reads.step(Read.Call, _is_numpy_strict, (), is_strict := _is_numpy_strict())
    return not is_strict
