"""Numbers that differ from pass to pass of a repeat, and that only Python can work out exactly.

Python fills a table with a row for each pass before the graph is launched, so `math.sin(t)` has
Python's bits, and `1 / t` its exception.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays.view import View, wrapped
from .._core import Read
from .stand_ins import Symbol, Unproved, bytes_of_number

if TYPE_CHECKING:
    from .reads import Reads

MOST_ROWS = 2**22
LARGEST_INT = 2**50
LARGEST_INTERMEDIATE = 2**1024  # a branch may keep Python itself from ever computing 2**t
LONGEST_MODULUS = 4
PASS = 0  # the formula for a pass's number


class Table:
    """A formula is a number: that of the pass, of an input, of a carried name, or of a call."""

    def __init__(self, reads: "Reads", rows: int) -> None:
        self.rows, self.is_open = rows, True
        self.modulus = 1  # the repeated body must have a multiple of so many passes
        self.types: dict[int, type] = {}  # of the calls that Python makes
        self._reads = reads
        self._formulas: dict[Hashable, int] = {"pass": PASS}
        self._inputs: dict[int, Any] = {}
        self._calls: dict[int, tuple[Any, Sequence[int]]] = {}
        self._starts: dict[int, int | None] = {}  # by carried name
        self._nexts: dict[int, set[int | None]] = {}
        self._columns: dict[int, Any] = {}
        self._views: dict[int, View] = {}

    def _formula(self, key: Any) -> int:
        return self._formulas.setdefault(key, len(self._formulas))

    def input(self, value: Any) -> int:
        """A Symbol or a constant."""
        formula = self._formula(self._reads.register_of(value) or (type(value), repr(value)))
        self._inputs[formula] = value
        return formula

    def call(self, function: Any, operands: Sequence[int]) -> int:
        formula = self._formula((function, *operands))
        self._calls[formula] = function, operands
        return formula

    def add(self, formula: int, kind: type) -> None:
        """Python is to make that call on each pass, since it might raise."""
        if self.rows > MOST_ROWS:
            raise Unproved("Python would have to work out too many numbers in advance")
        self.types[formula] = kind

    def carried(self, name: str) -> int:
        return self._formula(("carried", name))

    def start(self, name: str, formula: int | None) -> None:
        """None if only the graph knows it."""
        self._starts[self.carried(name)] = formula

    def advance(self, name: str, formula: int | None) -> None:
        self._nexts.setdefault(self.carried(name), set()).add(formula)

    def repeats_every(self, passes: int) -> bool:
        """Makes that so, unless the body would grow long."""
        if (modulus := math.lcm(self.modulus, passes)) > LONGEST_MODULUS:
            return False
        self.modulus = modulus
        return True

    def column(self, formula: int) -> View:
        if formula not in self._views:
            column = self._columns[formula] = np.empty(self.rows, self.types[formula])
            self._views[formula] = wrapped(column, "table", column)
            self._views[formula]._handle.mark_as_table()
        return self._views[formula]

    def close(self) -> None:
        """Adds the step that fills it."""
        self.is_open = False
        if not self.types:
            return
        needed = self._needed()
        inputs = {each: self._inputs[each] for each in needed if each in self._inputs}
        symbols = {each: value for each, value in inputs.items() if isinstance(value, Symbol)}
        names = {f"v{each}": value for each, value in inputs.items() if each not in symbols}
        names |= {f"f{each}": self._calls[each][0] for each in needed if each in self._calls}
        exec(self._source(needed, [*symbols]), names)
        fill = _Fill(names.pop("fill"), self.types, self._columns)
        registers = tuple(map(self._reads.operand, symbols.values()))
        self._reads.step(Read.Call, fill, registers, True)
        self._reads.fills_tables = True

    def _needed(self) -> list[int]:
        found: set[int] = set()
        waiting: list[int | None] = [*self.types]
        while waiting:
            formula = waiting.pop()
            if formula is None or len(self._nexts.get(formula, ())) > 1:
                raise Unproved("Python computes with a number that depends on a result")
            if formula not in found and formula in self._starts:
                waiting += [self._starts[formula], *self._nexts[formula]]
            elif formula not in found and formula in self._calls:
                waiting += self._calls[formula][1]
            found.add(formula)
        return sorted(found)

    def _source(self, needed: Sequence[int], parameters: Sequence[int]) -> str:
        def listed(formulas: Any, prefix: str = "v") -> str:
            return "".join(f"{prefix}{each}, " for each in formulas)

        carried = [each for each in needed if each in self._starts]
        calls = [(each, self._calls[each][1]) for each in needed if each in self._calls]
        nexts = [next(iter(self._nexts[each])) for each in carried]
        lines = [
            f"def fill({listed(parameters)}{listed(self.types, 'add')}):",
            f" ({listed(carried)}) = ({listed(self._starts[each] for each in carried)})",
            f" for v{PASS} in range({self.rows}):",
            *(f"  v{each} = f{each}({listed(operands)})" for each, operands in calls),
            *(f"  add{each}(v{each})" for each in self.types),
            f"  ({listed(carried)}) = ({listed(nexts)})",
        ]
        return "\n".join(lines)


def _adder(values: list[Any], kind: type) -> Callable[[Any], None]:
    def add_int(value: Any) -> None:
        if abs(value) > LARGEST_INTERMEDIATE:
            raise OverflowError
        values.append(value)

    return add_int if kind is int else values.append


class _Fill:
    """False, or an exception, if the graph would not do what Python does."""

    def __init__(self, fill: Any, types: dict[int, type], columns: dict[int, Any]) -> None:
        self._fill, self._types, self._columns = fill, types, columns
        self._filled_for: list[Any] | None = None

    def __call__(self, *numbers: Any) -> bool:
        # Only Python itself would give its warnings in their places.
        errors: Any = {
            name: "ignore" if of == "ignore" else "raise" for name, of in np.geterr().items()
        }
        if (given := [errors, *map(bytes_of_number, numbers)]) == self._filled_for:
            return True
        found: dict[int, list[Any]] = {formula: [] for formula in self._types}
        self._filled_for = None
        with np.errstate(**errors):
            self._fill(*numbers, *(_adder(found[of], kind) for of, kind in self._types.items()))
        if any(set(map(type, found[formula])) != {kind} for formula, kind in self._types.items()):
            return False
        for formula, column in self._columns.items():
            if self._types[formula] is int and max(map(abs, found[formula])) > LARGEST_INT:
                return False
            column[:] = found[formula]
        self._filled_for = given
        return True
