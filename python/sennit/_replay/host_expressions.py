"""Evaluates the expressions between loops, with no effect but that the loops are recorded."""

import ast
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
from typing import Any

from .._arrays.view import View
from .._numbers.number import Number, Scalar, Stored, Variable
from .._numpy import operations
from .._numpy.array import Selected, acts_as_array
from .._tracing.definition import Definition, nested_definition
from .._tracing.dynamic import Dynamic
from .._tracing.expressions import OPERATORS, mangled
from .._tracing.frame import Closure, Frame
from .._tracing.reads import MISSING, check_has_no_own, is_named_tuple
from .._tracing.stand_ins import Opaque, Part, Symbol, Unproved
from .._tracing.trace import Trace
from . import arrays, elements
from .branches import Doubtful, Either, Flag, both, chosen, holds, under
from .host_calls import computed, fixed, is_memory, is_value, sliced
from .walk import MOST_STATEMENTS, Walk

USED_UP: tuple[type, ...] = (zip, enumerate, reversed, type(reversed([])), type(reversed(range(0))))
OF_DICTS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))


def _not_iterator(value: Any) -> Any:
    """A trial would use it up."""
    if type(value) in USED_UP:
        raise Unproved("it keeps an iterator")
    return value


class HostExpressions(Frame):
    def __init__(self, walk: Walk, definition: Definition, of: FunctionType | Closure) -> None:
        super().__init__(Trace(), definition, of)
        self.walk, self.reads = walk, walk.reads
        self.caller: Any = walk.active
        self.arrays_before = walk.lowering.memories  # which its callers may hold

    def assign(self, target: ast.expr, value: Any, names: dict[str, Any]) -> None:
        raise NotImplementedError

    def held_by(self, name: str, is_nested: bool = False) -> Any:
        if (value := super().held_by(name, is_nested)) is Doubtful:
            raise Unproved(f"{name} was rebound in a body that may not run")
        if type(value) is Either:
            raise Unproved(f"a result decides what {name} is")
        return value

    def returned(self, node: ast.expr) -> Any:
        """As `value`, but it may be, or be a tuple with, what a result has chosen."""
        if isinstance(node, ast.Tuple) and not any(isinstance(of, ast.Starred) for of in node.elts):
            return tuple(map(self.returned, node.elts))
        held = self.names.get(node.id) if isinstance(node, ast.Name) else None
        if type(held) is not Either:
            return self.value(node)
        if held.may_be(MISSING):
            raise Unproved("it returns a name that may have no value")
        return held

    def value(self, node: ast.expr) -> Any:
        evaluate = getattr(self, type(node).__name__, None)
        if evaluate is None:
            raise Unproved(f"Python works out `{ast.unparse(node)}`")
        return evaluate(node)

    def values(self, nodes: Sequence[ast.expr]) -> list[Any]:
        found: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                found += self.items_of(self.value(node.value))
            else:
                found.append(self.value(node))
        return found

    def items_of(self, value: Any) -> Iterator[Any]:
        if acts_as_array(value):
            yield from arrays.items_of(self.walk, value)
            return
        kind = type(value)
        if kind not in (tuple, list, dict, range, str, *USED_UP, *OF_DICTS) and not is_named_tuple(
            kind
        ):
            raise Unproved(f"it goes through {'an array' if is_memory(value) else 'an object'}")
        check_has_no_own(value, "__iter__")
        for item in value:
            self.count_statement()
            yield item

    def count_statement(self) -> None:
        self.walk.statements += 1
        if self.walk.statements > MOST_STATEMENTS:
            raise Unproved("it is too long to record")

    def truth(self, value: Any) -> bool:
        if isinstance(value, Number):
            raise Unproved("it tests a result")
        if is_memory(value):
            raise Unproved("Python reads an array")
        check_has_no_own(value, "__bool__", "__len__")
        return bool(value)

    def flag(self, value: Any) -> Flag:
        """Its truth, which only the graph may know."""
        if type(value) is Dynamic:
            return Scalar(value.stored(), bool)
        if not isinstance(value, Stored):
            return self.truth(value)
        self.walk.note_look()
        return Scalar(value, bool)

    def condition(self, node: ast.expr) -> Flag:
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            flag = self.condition(node.operand)
            return not flag if type(flag) is bool else ~flag
        if not isinstance(node, ast.BoolOp):
            return self.flag(self.value(node))
        is_or = isinstance(node.op, ast.Or)
        goes_on: Flag = True
        for each in node.values:
            test = functools.partial(
                self.condition, ast.UnaryOp(ast.Not(), each) if is_or else each
            )
            flag = test() if goes_on is True else self._under(goes_on, test)
            if flag is False:
                return is_or
            goes_on = both(goes_on, flag)
        return goes_on if not is_or else False if goes_on is True else ~goes_on

    def _under(self, flag: Flag, step: Callable[[], Any]) -> Any:
        with self.walk.assigning_no_attribute():
            return under(self.walk, flag, step)

    def _either(self, flag: Flag, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        if type(flag) is bool:
            return then() if flag else otherwise()
        values = self._under(flag, then), self._under(~flag, otherwise)
        if type(value := chosen(self.walk, flag, *values)) is Either:
            raise Unproved("a result chooses between values that are not numbers of one type")
        return value

    def Constant(self, node: ast.Constant) -> Any:
        return node.value

    def Name(self, node: ast.Name) -> Any:
        return _not_iterator(self.held_by(node.id))

    def Tuple(self, node: ast.Tuple) -> Any:
        return tuple(map(_not_iterator, self.values(node.elts)))

    def List(self, node: ast.List) -> Any:
        return [*map(_not_iterator, self.values(node.elts))]

    def Dict(self, node: ast.Dict) -> Any:
        entries: dict[Any, Any] = {}
        for key, value in zip(node.keys, node.values, strict=True):
            entries |= {fixed(self.value(key)): self.value(value)} if key else self.value(value)
        return entries

    def Slice(self, node: ast.Slice) -> Any:
        return slice(*(part and self.value(part) for part in (node.lower, node.upper, node.step)))

    def Attribute(self, node: ast.Attribute) -> Any:
        owner, name = self.value(node.value), mangled(node.attr, self.function)
        found = arrays.attribute(self.walk, owner, name)
        return self.reads.attribute(owner, name) if found is MISSING else found

    def Subscript(self, node: ast.Subscript) -> Any:
        return self.item(self.value(node.value), self.value(node.slice))

    def item(self, owner: Any, key: Any) -> Any:
        if operations.is_for_arrays(owner, key) or elements.needs_check(owner, key):
            return operations.item(self.walk.lowering, owner, key)
        if isinstance(key, Number) or not is_value(key, Symbol):
            raise Unproved("a subscript depends on a result, or on an array")
        is_dynamic = type(owner) is Part or holds(key, Dynamic)
        if elements.is_plain_array(owner) and (is_dynamic or self._is_element(owner, key)):
            found = elements.item_of(self.walk, owner, key)
            return arrays.note_slice(self.walk, found, owner, key) if type(found) is Part else found
        if type(key) is Dynamic and type(owner) in (tuple, list, range):
            return self.reads.computed(operator.getitem, [self._constant(owner), key])
        if isinstance(owner, View):
            return owner[fixed(key)]  # which refuses to look
        if is_memory(owner):
            return arrays.note_slice(self.walk, sliced(self.reads, owner, key), owner, key)
        if type(owner) not in (tuple, list, dict, range, str) and not is_named_tuple(type(owner)):
            raise Unproved("it subscripts an object, whose workings it cannot follow")
        check_has_no_own(owner, "__getitem__")
        return _not_iterator(owner[fixed(key)])

    def _is_element(self, array: Any, key: Any) -> bool:
        return self.walk.records_elements and elements.names_element(array, key)

    def _constant(self, items: Any) -> Any:
        if type(items) is not range and not is_value(items := tuple(fixed(items))):
            raise Unproved("each pass takes another of its arrays or objects")
        return items

    def combined(self, function: Any, *operands: Any) -> Any:
        are_sequences = all(type(each) in (tuple, list) for each in operands)
        if function is operator.add and are_sequences:
            return function(*operands)
        result = arrays.called(self.walk, function, operands, {})
        return computed(self.walk, function, operands) if result is MISSING else result

    def BinOp(self, node: ast.BinOp) -> Any:
        return self.combined(
            OPERATORS[type(node.op)], self.value(node.left), self.value(node.right)
        )

    def UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            flag = self.condition(node)
            return flag if type(flag) is bool else Dynamic(self.reads, True, flag, None)
        return self.combined(OPERATORS[type(node.op)], self.value(node.operand))

    def BoolOp(self, node: ast.BoolOp, start: int = 0) -> Any:
        first = self.value(node.values[start])
        if start + 1 == len(node.values):
            return first
        ways = functools.partial(self.BoolOp, node, start + 1), lambda: first
        return self._either(
            self.flag(first), *(ways[::-1] if isinstance(node.op, ast.Or) else ways)
        )

    def IfExp(self, node: ast.IfExp) -> Any:
        ways = (functools.partial(self.value, each) for each in (node.body, node.orelse))
        return self._either(self.condition(node.test), *ways)

    def Compare(self, node: ast.Compare, start: int = 0, left: Any = None) -> Any:
        left = left if start else self.value(node.left)
        right = self.value(node.comparators[start])
        first = self._compared(node.ops[start], left, right)
        if start + 1 == len(node.ops):
            return first
        rest = functools.partial(self.Compare, node, start + 1, right)
        return self._either(self.flag(first), rest, lambda: first)

    def _compared(self, op: ast.cmpop, a: Any, b: Any) -> Any:
        if isinstance(op, ast.Is | ast.IsNot):
            return self.reads.is_identical(a, b) == isinstance(op, ast.Is)
        if isinstance(op, ast.In | ast.NotIn):
            among = list(b) if type(b) is dict else b
            if not is_value([a, among], Symbol):
                raise Unproved("Python works out its `in`")
            return (fixed(a) in fixed(among)) == isinstance(op, ast.In)
        return self.combined(OPERATORS[type(op)], a, b)

    def Lambda(self, node: ast.Lambda | ast.FunctionDef) -> Closure:
        if self.hidden:
            raise Unproved("it defines a function in a comprehension")
        definition, of = nested_definition(node, self.definition), node.args
        pairs = [
            *zip(definition.positional[::-1], of.defaults[::-1], strict=False),
            *zip([each.arg for each in of.kwonlyargs], of.kw_defaults, strict=True),
        ]
        return Closure(definition, self, {name: self.value(of) for name, of in pairs if of})

    def ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> list[Any]:
        return self.consumed(node, list)  # type: ignore[no-any-return]

    def consumed(self, node: ast.ListComp | ast.GeneratorExp, by: Callable[[Any], Any]) -> Any:
        """Each item is worked out as `by` takes it."""
        self.hidden.append({})
        try:
            return by(self._generated(node.elt, node.generators))
        finally:
            self.hidden.pop()

    def _generated(self, element: ast.expr, clauses: Sequence[ast.comprehension]) -> Iterator[Any]:
        if not clauses:
            yield self.value(element)
            return
        for item in self.items_of(self.value(clauses[0].iter)):
            self.assign(clauses[0].target, item, self.hidden[-1])
            if all(self.truth(self.value(test)) for test in clauses[0].ifs):
                yield from self._generated(element, clauses[1:])

    def used_up(self, node: ast.expr) -> Any:
        """For something that at once goes through all of a generator."""
        return self.ListComp(node) if isinstance(node, ast.GeneratorExp) else self.value(node)

    def JoinedStr(self, node: ast.JoinedStr) -> str:
        return "".join(self.values(node.values))

    def FormattedValue(self, node: ast.FormattedValue) -> str:
        value = self.value(node.value)
        if not is_value(value, Symbol):
            raise Unproved("it writes out a result, or an object")
        convert: Any = {ord("r"): repr, ord("s"): str, ord("a"): ascii}.get(
            node.conversion, lambda same: same
        )
        return format(
            convert(fixed(value)), self.value(node.format_spec) if node.format_spec else ""
        )

    def updated(self, op: ast.operator, old: Any, node: ast.expr) -> Any:
        """What `old += ...` gives."""
        if acts_as_array(old) or type(old) is Selected:
            return operations.update(self.walk.lowering, OPERATORS[type(op)], old, self.value(node))
        if type(old) in (list, dict, Opaque) or is_memory(old):
            raise Unproved("Python changes an array or an object in place")
        function = OPERATORS[type(op)]
        if isinstance(old, Variable):
            self.walk.calls += 1
            self.walk.has_own_calls = True
            function = getattr(operator, f"i{function.__name__.strip('_')}")
        return self.combined(function, old, self.value(node))
