"""Evaluates a kernel's expressions. What is known is worked out now, and the rest is traced."""

import ast
import contextlib
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
from typing import Any

from .._arrays.view import View
from .._core import Error
from .._numbers.arithmetic import is_known, negation, truth
from .._numbers.checks import assuming, unchecked
from .._numbers.integers import low_bits
from .._numbers.kind import PYTHON_BOOL, Kind
from .._numbers.mixed import either
from .._numbers.number import (
    Number,
    Stored,
    Val,
    bounds_of,
    convert,
    held_kind,
    is_number,
    kind_of,
    plain,
)
from .._numpy import operations
from .._numpy.array import Array, Selected
from .._numpy.in_kernel import KernelLowering
from . import library
from .accumulators import Accumulator
from .attributes import key_of
from .definition import Definition, assigned_in, is_harmless, nested_definition
from .frame import RESULT, Closure, Frame
from .join import Join, used
from .library import ONLY_PRINTED, Text, is_traced, is_whole_array
from .liveness import lazy_parts_of
from .named_expressions import read_unguarded
from .reads import MISSING, attribute_of, check_has_no_own, method_of, symbols_for, thread
from .sequences import (
    Counted,
    Generated,
    ListArray,
    chosen,
    listed,
    may_change,
    selected,
    written_out,
)
from .source import class_around, definition_of
from .stand_ins import Opaque, OwnCall, Part, Symbol
from .trace import Trace
from .tuple_order import equal, ordered
from .window import Window, window_of

Thunk = Callable[[], Any]

ARITHMETIC: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.LShift: "lshift", ast.RShift: "rshift",
    ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor", ast.MatMult: "matmul",
    ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert",
    ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge",
}  # fmt: skip
OPERATORS = {node: getattr(operator, f"__{name}__") for node, name in ARITHMETIC.items()}

SPELLINGS: dict[type, str] = {
    ast.Set: "a set, but after `in`,", ast.SetComp: "a set", ast.DictComp: "a dict comprehension",
    ast.Yield: "yield", ast.YieldFrom: "yield", ast.Await: "await",
    ast.With: "with", ast.Try: "try", ast.TryStar: "try", ast.Match: "match",
    ast.Import: "import", ast.ImportFrom: "import", ast.ClassDef: "class", ast.Delete: "del",
    ast.Global: "global", ast.Nonlocal: "nonlocal", ast.AsyncFunctionDef: "async",
}  # fmt: skip
ARRAY_ATTRIBUTES = ("shape", "size", "ndim", "dtype", "fill")


def unsupported(node: ast.AST) -> Error:
    return Error(f"{SPELLINGS.get(type(node), 'this')} is not supported in a kernel")


def traced(value: Any) -> Any:
    return value.traced() if isinstance(value, Symbol | Part) else value


def mangled(name: str, function: FunctionType) -> str:
    if not name.startswith("__") or name.endswith("__"):
        return name
    prefix = class_around(function.__code__).lstrip("_")
    return f"_{prefix}{name}" if prefix else name


def is_users(function: Any) -> bool:
    """Whether it is written in Python, but not by this package, NumPy or `dataclasses`."""
    if not isinstance(function, FunctionType):
        return False
    package = (function.__module__ or "").partition(".")[0]
    return package not in ("sennit", "numpy", "enum") and definition_of(function) is not None


class Expressions(Frame):
    def __init__(self, trace: Trace, definition: Definition, of: FunctionType | Closure) -> None:
        super().__init__(trace, definition, of)
        self.lowering = trace.arrays = trace.arrays or KernelLowering(trace)

    def value(self, node: ast.expr) -> Any:
        try:
            evaluate = getattr(self, type(node).__name__, None)
            if evaluate is None:
                raise unsupported(node)
            value = evaluate(node)
            if self.trace.is_nest and isinstance(value, Stored | View):
                raise OwnCall
            return traced(value)
        except Exception as error:
            raise self.placed(error, node)  # noqa: B904

    def values(self, nodes: Sequence[ast.expr]) -> list[Any]:
        found: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                found += written_out(self.value(node.value))
            else:
                found.append(self.value(node))
        return found

    def test(self, node: ast.expr) -> Any:
        """A Python bool, or a traced one."""
        if isinstance(node, ast.BoolOp):
            return self._tested(node, node.values)
        value = self.value(node)
        if is_whole_array(value):
            raise Error("an array is neither true nor false: test its elements")
        check_has_no_own(value, "__bool__", "__len__")
        symbols = symbols_for([value])
        return bool(symbols[0]) if symbols and type(symbols[0]) is Symbol else truth(value)

    def _tested(self, node: ast.BoolOp, operands: list[ast.expr]) -> Any:
        first, is_or = self.test(operands[0]), isinstance(node.op, ast.Or)
        if len(operands) == 1:
            return first
        if not is_known(first) and self._needs_no_branch(operands[1:]):
            with self._without_branch(operands[1], first, not is_or):
                rest = self._tested(node, operands[1:])
            return first | rest if is_or else first & rest
        goes_on = negation(first) if is_or else first
        later = functools.partial(self._tested, node, operands[1:])
        return self._either(operands[1], goes_on, later, lambda: is_or, PYTHON_BOOL)

    def _needs_no_branch(self, nodes: Sequence[ast.expr]) -> bool:
        """Whether they may be evaluated where Python would skip them."""
        return all(is_harmless(of) and not self.trace.kinds_at((of, "calls")) for of in nodes)

    @contextlib.contextmanager
    def _without_branch(self, site: ast.expr, condition: Any, value: bool) -> Iterator[None]:
        """A property or an operator may turn out to be a call, or to work on arrays. Then the next
        pass branches."""
        before = len(self.trace.frames), self.lowering.operations
        with assuming(condition, value):
            yield
        if (len(self.trace.frames), self.lowering.operations) != before:
            self.trace.widen(self.trace.kinds_at((site, "calls")), None, PYTHON_BOOL)

    def _either(
        self,
        site: ast.expr,
        condition: Any,
        then: Thunk,
        otherwise: Thunk,
        kind: Kind | None = None,
    ) -> Any:
        """Evaluates only the one that `condition` picks. `kind` is a guess at the result's."""
        if is_known(condition):
            return then() if condition else otherwise()

        def giving(thunk: Thunk) -> bool:
            result = thunk()
            self.lowering.settle()
            self.names[RESULT] = result
            return True

        # Any first value will do for a name that is read only where `:=` has set it.
        guarded = [
            name for name in assigned_in(site) if name not in read_unguarded(self.definition)
        ]
        self.names = dict.fromkeys(guarded, False) | self.names
        join = Join(self.trace, (site, "either"), self.names)
        if kind:
            join.declare((RESULT,), kind)
        self.fork(join, condition, lambda: giving(then), lambda: giving(otherwise))
        return used(self.trace, "this", self.names.pop(RESULT))

    def Constant(self, node: ast.Constant) -> Any:
        return node.value

    def Name(self, node: ast.Name) -> Any:
        return self.look_up(node.id)

    def NamedExpr(self, node: ast.NamedExpr) -> Any:
        value = self.value(node.value)
        self.bind(node.target.id, value)
        return value

    def Tuple(self, node: ast.Tuple) -> Any:
        return tuple(self.values(node.elts))

    def List(self, node: ast.List) -> Any:
        return listed(self.trace, node, self.values(node.elts))

    def Dict(self, node: ast.Dict) -> Any:
        entries: dict[Any, Any] = {}
        for key, value in zip(node.keys, node.values, strict=True):
            entries |= {self.value(key): self.value(value)} if key else self.value(value)
        return entries

    def Slice(self, node: ast.Slice) -> Any:
        return slice(*(part and self.value(part) for part in (node.lower, node.upper, node.step)))

    def Attribute(self, node: ast.Attribute) -> Any:
        owner = self.value(node.value)
        if is_whole_array(owner):
            is_outside = not isinstance(owner, Window | Array | Selected)
            if node.attr == "T" and is_outside:
                return attribute_of(owner, "T")
            if is_outside and node.attr in getattr(owner, "__dict__", ()):
                return attribute_of(owner, node.attr)
            owner = self._window(node.value, owner)
            if node.attr not in ARRAY_ATTRIBUTES or not isinstance(owner, Window):
                return operations.attribute(self.lowering, owner, node.attr)
        name = mangled(node.attr, self.function)
        if type(owner) is Opaque and (key := key_of(owner._register, name)) in self.names:
            return self.look_up(key)
        found = method_of(owner, name)
        if isinstance(found, property) and is_users(found.fget):
            return self.called(node, found.fget, [owner], {})
        if isinstance(owner, Number) and not hasattr(owner, name):
            raise Error(f"in a kernel, a number has no {name}")
        if type(owner) is Val and name == "imag":
            return library.example_of(owner).imag
        return attribute_of(owner, name)

    def special(self, node: ast.AST, name: str, owner: Any, *arguments: Any) -> Any:
        """Calls a user's method for an operator, if there is one."""
        method = method_of(owner, f"__{name}__")
        if not is_users(method):
            return NotImplemented
        return self.called(node, method, [owner, *arguments], {})

    def _window(self, node: ast.expr, array: Any) -> Any:
        if type(array) in (Array, Selected):
            return array
        return window_of(array, getattr(node, "id", None) or getattr(node, "attr", ""))

    def owner_of(self, node: ast.Subscript) -> Any:
        """What is subscripted."""
        if isinstance(node.value, ast.Name):
            held = self.held_by(node.value.id)
            if type(held) is Window or (type(held) is Accumulator and held.is_array):
                return held
        owner = self.value(node.value)
        return self._window(node.value, owner) if is_whole_array(owner) else owner

    def Subscript(self, node: ast.Subscript) -> Any:
        return self.item(node, self.owner_of(node), self.value(node.slice))

    def item(self, node: ast.Subscript, owner: Any, key: Any) -> Any:
        if type(owner) is Accumulator:
            return owner.load()[key] if isinstance(key, slice) else owner.item(key)
        if operations.is_for_arrays(owner, key):
            return operations.item(self.lowering, owner, key)
        if isinstance(key, Number) and isinstance(owner, tuple | list | range):
            return chosen(owner, key)
        if isinstance(owner, dict) and is_traced(key):
            raise Error("a dict's key cannot depend on the data: use an array or a tuple")
        if isinstance(owner, Number):
            raise Error("a number cannot be subscripted")
        if (found := self.special(node, "getitem", owner, key)) is not NotImplemented:
            return found
        found = owner[key]
        is_new_list = isinstance(key, slice) and isinstance(owner, list | ListArray)
        return listed(self.trace, node, found) if is_new_list else found

    def combined(self, node: ast.AST, op: ast.AST, *operands: Any) -> Any:
        """It takes, and may give, a Symbol."""
        if thread.reads:
            if symbols := symbols_for(operands):
                return thread.reads.computed(OPERATORS[type(op)], symbols)
            operands = tuple(map(traced, operands))
            for each in operands:
                thread.reads.guard_identity(each)
        if not all(map(is_number, operands)):
            result = operations.called(self.lowering, OPERATORS[type(op)], operands, {})
            if result is not MISSING:
                return result
            if any(map(is_whole_array, operands)):
                raise Error("only NumPy's arrays and Views take operators: subscript it")
            if any(isinstance(each, Text) for each in operands):
                raise Error(ONLY_PRINTED)
            if isinstance(operands[0], str | bytes) and is_traced(_values_in(operands[-1])):
                raise Error("`%` cannot format numbers that depend on the data: write an f-string")
            name = ARITHMETIC[type(op)]
            for method, order in ((name, 1), (f"r{name}", -1)):
                if (result := self.special(node, method, *operands[::order])) is not NotImplemented:
                    return result
        result = OPERATORS[type(op)](*operands)
        return listed(self.trace, node, result) if type(result) is list else result

    def BinOp(self, node: ast.BinOp) -> Any:
        if isinstance(node.op, ast.BitAnd | ast.Mod) and _may_wrap(node.left):
            return self._masked(node)
        return self.combined(node, node.op, self.value(node.left), self.value(node.right))

    def _masked(self, node: ast.BinOp) -> Any:
        """In `(h * 31 + c) & mask` only the low bits count, so Python's ints may wrap."""
        terms: dict[ast.expr, Any] = {}
        counts: list[Any] = []

        def gather(of: ast.expr) -> None:
            if not (isinstance(of, ast.BinOp) and _may_wrap(of)):
                terms[of] = self.value(of)
                return
            gather(of.left)
            if isinstance(of.op, ast.LShift):
                counts.append(terms.setdefault(of.right, self.value(of.right)))
            else:
                gather(of.right)

        def computed(of: Any, reduced: Callable[[Any], Any] = lambda same: same) -> Any:
            if of in terms:
                return reduced(terms[of])
            operands = computed(of.left, reduced), computed(of.right, reduced)
            return reduced(self.combined(of, of.op, *operands))

        gather(node.left)
        right = self.value(node.right)
        mask = _mask_for(node.op, right)
        are_ints = all(map(_is_python_int, terms.values()))
        may_be_negative = are_ints and any(bounds_of(count)[0] < 0 for count in counts)
        if mask is None or not are_ints or may_be_negative or symbols_for([*terms.values()]):
            return self.combined(node, node.op, computed(node.left), right)
        with unchecked():
            whole = traced(computed(node.left, _as_int64))
        return whole & mask if is_known(whole) else low_bits(whole, mask)

    def UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return negation(self.test(node.operand))
        return self.combined(node, node.op, self.value(node.operand))

    def BoolOp(self, node: ast.BoolOp, start: int = 0) -> Any:
        first = self.value(node.values[start])
        if start + 1 == len(node.values):
            return first
        check_has_no_own(first, "__bool__", "__len__")
        goes_on = negation(truth(first)) if isinstance(node.op, ast.Or) else truth(first)
        later = functools.partial(self.BoolOp, node, start + 1)
        return self._either(node.values[start + 1], goes_on, later, lambda: first)

    def IfExp(self, node: ast.IfExp) -> Any:
        condition = self.test(node.test)
        then, otherwise = (functools.partial(self.value, of) for of in (node.body, node.orelse))
        if is_known(condition) or not self._needs_no_branch([node.body, node.orelse]):
            return self._either(node, condition, then, otherwise)
        with self._without_branch(node.body, condition, True):
            first = then()
        with self._without_branch(node.orelse, condition, False):
            second = otherwise()
        return selected(condition, first, second)

    def Compare(self, node: ast.Compare, start: int = 0, left: Any = None) -> Any:
        left = left if start else self.value(node.left)
        of = node.comparators[start]
        right = tuple(self.values(of.elts)) if isinstance(of, ast.Set) else self.value(of)
        holds = self._compared(node, node.ops[start], left, right)
        if start + 1 == len(node.ops):
            return holds

        rest = functools.partial(self.Compare, node, start + 1, right)
        if is_known(holds):
            return rest() if holds else holds
        site = node.comparators[start + 1]
        if not self._needs_no_branch(node.comparators[start + 1 :]):
            return self._either(site, truth(holds), rest, lambda: holds, held_kind(holds))
        with self._without_branch(site, truth(holds), True):
            last = rest()
        return either(holds, last, holds, lambda kind: convert(plain(holds) & plain(last), kind))

    def _compared(self, node: ast.Compare, op: ast.cmpop, a: Any, b: Any) -> Any:
        if isinstance(op, ast.Is | ast.IsNot):
            if (is_traced(a) or is_traced(b)) and is_number(a) and is_number(b):
                raise Error("`is` cannot compare numbers that depend on the data: write ==")
            if is_whole_array(a) and is_whole_array(b):
                if {type(a), type(b)} & {Array, Selected} or self.trace.is_nest:
                    raise Error("`is` cannot compare these arrays")
                a, b = (window_of(each).source for each in (a, b))
            return (thread.reads.is_identical(a, b) if thread.reads else a is b) == isinstance(
                op, ast.Is
            )
        if isinstance(op, ast.In | ast.NotIn):
            found = self.special(node, "contains", b, a)
            found = truth(_contains(b, a) if found is NotImplemented else found)
            return found if isinstance(op, ast.In) else negation(found)
        if isinstance(a, tuple | list) and is_traced((a, b)):
            if (result := self.special(node, ARITHMETIC[type(op)], a, b)) is not NotImplemented:
                return result
            if not isinstance(op, ast.Eq | ast.NotEq):
                return truth(ordered(OPERATORS[type(op)], a, b))
            return truth(equal(a, b)) if isinstance(op, ast.Eq) else negation(equal(a, b))
        return self.combined(node, op, a, b)

    def Lambda(self, node: ast.Lambda | ast.FunctionDef) -> Closure:
        definition, of = nested_definition(node, self.definition), node.args
        pairs = [
            *zip(definition.positional[::-1], of.defaults[::-1], strict=False),
            *zip([each.arg for each in of.kwonlyargs], of.kw_defaults, strict=True),
        ]
        if self.hidden:
            raise Error("a kernel cannot define a function inside a comprehension")
        return Closure(definition, self, {name: self.value(of) for name, of in pairs if of})

    def _comprehended(self, node: ast.GeneratorExp | ast.ListComp, sources: list[Any]) -> list[Any]:
        if assigned_in(node):
            raise Error("`:=` is not supported in a comprehension")
        self.hidden.append({})
        try:
            return [*self._generated(node.elt, node.generators, sources)]
        finally:
            self.hidden.pop()

    def GeneratorExp(self, node: ast.GeneratorExp) -> Generated:
        sources: list[Any] = []
        made = Generated(self._comprehended(node, sources))
        reads_attributes = self.trace.attributes and ast.Attribute in map(type, ast.walk(node))
        made.reads_arrays = bool(
            not all(map(is_harmless, lazy_parts_of(node)))
            or reads_attributes
            or any(map(is_whole_array, made))
            or any(map(may_change, sources))
        )
        return made

    def ListComp(self, node: ast.ListComp) -> Any:
        return listed(self.trace, node, self._comprehended(node, []))

    def _generated(
        self, item: ast.expr, clauses: list[ast.comprehension], sources: list[Any]
    ) -> Iterator[Any]:
        """It adds what it goes through to `sources`."""
        if not clauses:
            yield self.value(item)
            return
        clause = clauses[0]
        sources.append(items := self.value(clause.iter))
        for place, each in enumerate(written_out(items)):
            self.hidden[-1].update(unpacked_names(clause.target, each))
            with self.at((clause, place)):
                if all(self._fixed_test(test) for test in clause.ifs):
                    yield from self._generated(item, clauses[1:], sources)

    def _fixed_test(self, node: ast.expr) -> bool:
        if not is_known(holds := self.test(node)):
            raise Error("a sequence's length cannot depend on the data: use a `for` statement")
        return bool(holds)

    def JoinedStr(self, node: ast.JoinedStr) -> Any:
        parts = self.values(node.values)
        if all(isinstance(part, str) for part in parts):
            return "".join(parts)
        return library.joined([library.text_of(part) for part in parts])

    def FormattedValue(self, node: ast.FormattedValue) -> Any:
        value, spec = self.value(node.value), node.format_spec and self.value(node.format_spec)
        if is_traced(value):
            return library.text_of(value, spec or "")
        return format(repr(value) if node.conversion == ord("r") else value, spec or "")


def unpacked(targets: Sequence[ast.expr], value: Any) -> Iterator[tuple[ast.expr, Any]]:
    items = written_out(value)
    star = next((k for k, each in enumerate(targets) if isinstance(each, ast.Starred)), None)
    if star is not None and len(items) + 1 >= len(targets):
        end = len(items) - (len(targets) - star - 1)
        items = (*items[:star], [*items[star:end]], *items[end:])
    if len(items) != len(targets):
        raise Error(f"{len(items)} values cannot be unpacked into {len(targets)} names")
    for target, item in zip(targets, items, strict=True):
        yield target.value if isinstance(target, ast.Starred) else target, item


def unpacked_names(target: ast.expr, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(target, ast.Tuple | ast.List):
        for part, item in unpacked(target.elts, value):
            yield from unpacked_names(part, item)
    elif isinstance(target, ast.Name):
        yield target.id, value
    else:
        raise unsupported(target)


def _values_in(operand: Any) -> Any:
    return [*operand.values()] if isinstance(operand, dict) else operand


def _may_wrap(node: ast.expr) -> bool:
    """Whether the low bits of its value depend only on the low bits of its operands."""
    return isinstance(node, ast.BinOp) and isinstance(
        node.op, ast.Add | ast.Sub | ast.Mult | ast.LShift | ast.BitXor | ast.BitOr
    )


def _as_int64(value: Any) -> Any:
    """A known int, with the same low bits."""
    if isinstance(value, Symbol) and thread.reads:
        return thread.reads.computed(_as_int64, [value])
    return (value + 2**63) % 2**64 - 2**63 if type(value) is int else value


def _mask_for(op: ast.operator, value: Any) -> int | None:
    if type(value) is not int or (isinstance(op, ast.Mod) and value.bit_count() != 1):
        return None
    mask = value - isinstance(op, ast.Mod)
    return mask if 0 <= mask < 2**64 else None


def _is_python_int(value: Any) -> bool:
    return type(value) is int or (type(value) is Val and kind_of(value).is_python_int)


def _contains(items: Any, value: Any) -> Any:
    if not is_traced((items, value)) and not is_whole_array(items):
        return value in items
    if isinstance(items, range) and items.step == 1:
        items = Counted(items.start, items.stop, int, is_range=True)
    if isinstance(items, Counted) and items.is_range:
        return (items.lo <= value) & (value < items.hi) & (value % 1 == 0)
    found = False
    for item in written_out(items):
        found = found | (value is item or equal(value, item))
    return found
