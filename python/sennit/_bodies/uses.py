"""Finds the arrays whose contents some Python may read or write, from its syntax and its names.

Passing an array to Sennit, slicing it, and asking for its shape do not count.
"""

import ast
import contextlib
import functools
import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from .._arrays.foreign import Array
from .._tracing.definition import Definition
from .._tracing.expressions import ARITHMETIC, OPERATORS
from .._tracing.reads import is_named_tuple
from .aliases import (
    CONTAINERS,
    UNKNOWN,
    Base,
    Made,
    Nested,
    OfArray,
    Piece,
    Scope,
    arrays_in,
    called,
    class_of,
    each_of,
    is_known,
    is_users,
    items_in,
    of_class,
    one_of,
    piece_of,
    with_parts,
)

NEED_NO_CONTENTS = {
    "shape", "size", "ndim", "dtype", "strides", "itemsize", "nbytes", "flags", "device", "dim",
    "numel", "len", "id", "type", "isinstance", "hasattr", "callable", "result_type",
    "iscomplexobj", "isrealobj", "may_share_memory", "shares_memory", "empty_like", "zeros_like",
    "ones_like", "full_like",
}  # fmt: skip


class Uses:
    def __init__(self) -> None:
        self.used: dict[int, tuple[Array, int]] = {}  # by id, with the line
        self.unsure: dict[int, Any] = {}  # by id, those that code without source can reach
        self.volatile = ""  # a function that it calls, which gives something else each time
        self.gives_new = False  # it gives Sennit an array that it has made
        self.writes_unknown = False  # it assigns to a part of something that was not followed
        # By id, stand-ins for the arrays that it makes, and whether Sennit has been given each.
        self._new: dict[int, tuple[Array, bool]] = {}
        self.line_using_new = 0  # of one that Sennit has been given
        self._attributes: dict[tuple[int, str], tuple[Any, Any]] = {}  # that it assigns
        self._results: list[list[Any]] = [[]]  # of each open call
        self._calls = self._line = 0

    def _use(self, value: Any, depth: int = 0) -> Any:
        for array in arrays_in(value, depth):
            if id(array) not in self._new:
                self.used.setdefault(id(array), (array, self._line))
            elif self._new[id(array)][1]:
                self.line_using_new = self._line
        return UNKNOWN

    def run(self, statements: Sequence[ast.stmt], scope: Scope) -> bool:
        """Whether their end may be reached."""
        for node in statements:
            self._line = node.lineno
            if isinstance(node, ast.If):
                holds = self._test(node.test, scope)
                if not self._run_any(_ways(holds, node.body, node.orelse), scope):
                    return False
            else:
                self._execute(node, scope)
            if isinstance(node, ast.Return | ast.Raise | ast.Break | ast.Continue):
                return False
        return True

    def _execute(self, node: Any, scope: Scope) -> None:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            value = self._value(node.value, scope)
            for target in getattr(node, "targets", None) or [node.target]:  # type: ignore[union-attr]
                self._assign(target, value, scope)
        elif isinstance(node, ast.AugAssign):
            operands = self._value(node.target, scope), self._value(node.value, scope)
            self._assign(
                node.target, one_of([operands[0], self._combined(node.op, *operands)]), scope
            )
        elif isinstance(node, ast.Return):
            self._results[-1].append(self._value(node.value, scope))
        elif isinstance(node, ast.FunctionDef):
            scope[node.name] = self._value(node, scope)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            scope.update(_imported(node))
        elif isinstance(node, ast.If):
            self.run([node], scope)
        elif isinstance(node, ast.For | ast.While):
            for _ in range(2):  # for what one pass leaves to the next
                if isinstance(node, ast.For):
                    self._assign(node.target, self._item(node.iter, scope), scope)
                else:
                    self._test(node.test, scope)
                self._run_any([node.body, node.orelse, []], scope)
        elif not isinstance(node, ast.ClassDef):
            for child in ast.iter_child_nodes(node):
                (self._value if isinstance(child, ast.expr) else self._execute)(child, scope)

    def _run_any(self, ways: Sequence[Sequence[ast.stmt]], scope: Scope) -> bool:
        before, ends, goes_on = scope.maps[0], [], False
        for way in ways:
            scope.maps[0] = dict(before)
            goes_on |= self.run(way, scope)
            ends.append(scope.maps[0])
        scope.maps[0] = before
        changed = {name for end in ends for name in end}
        scope.update(
            {
                name: one_of(end.get(name, scope.get(name, UNKNOWN)) for end in ends)
                for name in changed
            }
        )
        return goes_on

    def _assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        if isinstance(target, ast.Name):
            scope[target.id] = value
        elif isinstance(target, ast.Starred):
            self._assign(target.value, [value], scope)
        elif isinstance(target, ast.Tuple | ast.List):
            rows = [items_in(each) for each in each_of(value)]
            for place, part in enumerate(target.elts):
                found = ([row[place]] if len(row) == len(target.elts) else row for row in rows)
                self._assign(part, one_of(map(one_of, found)), scope)
        elif isinstance(target, ast.Attribute):
            for owner in each_of(self._value(target.value, scope)):
                self._store(owner, target.attr, value)
        elif isinstance(target, ast.Subscript):
            owners = self._value(target.value, scope)
            for owner in each_of(owners):
                if isinstance(owner, CONTAINERS):
                    self._store(owner, "", value)
                else:
                    self.writes_unknown |= owner is UNKNOWN
                    self._use(
                        [self._subscripted(owner, self._value(target.slice, scope)), value], 2
                    )

    def _store(self, owner: Any, name: str, value: Any) -> None:
        """A container's items have no name."""
        self._attributes[id(owner), name] = owner, one_of([value, *self._stored(owner, name)])

    def _stored(self, owner: Any, name: str) -> tuple[Any, ...]:
        return self._attributes.get((id(owner), name), ())[1:]

    def _test(self, node: ast.expr, scope: Scope) -> bool | None:
        self._use(value := self._value(node, scope))
        return bool(value) if is_known(value) and type(value) is not list else None

    def _item(self, node: Any, scope: Scope) -> Any:
        return one_of(self._items(self._value(node, scope)))

    def _items(self, value: Any) -> list[Any]:
        self._use(one_of(of for of in each_of(value) if (part := piece_of(of)) and part.ndim < 2))
        return [*items_in(value), *(item for of in each_of(value) for item in self._stored(of, ""))]

    def _values(self, nodes: Sequence[ast.expr], scope: Scope) -> list[Any]:
        found = []
        for node in nodes:
            is_starred = isinstance(node, ast.Starred)
            value = self._value(node.value if isinstance(node, ast.Starred) else node, scope)
            found += self._items(value) if is_starred else [value]
        return found

    def _value(self, node: Any, scope: Scope) -> Any:
        def of(child: Any) -> Any:
            return self._value(child, scope)

        match node:
            case None | ast.Constant():
                return node and node.value
            case ast.Name():
                return scope.get(node.id, UNKNOWN)
            case ast.Tuple() | ast.List() | ast.Set():
                return (tuple if isinstance(node, ast.Tuple) else list)(
                    self._values(node.elts, scope)
                )
            case ast.Dict():
                keys = (key if is_known(key := of(each)) else object() for each in node.keys)
                return dict(zip(keys, map(of, node.values), strict=True))
            case ast.Slice():
                return slice(of(node.lower), of(node.upper), of(node.step))
            case ast.Attribute():
                return one_of(self._attribute(each, node.attr) for each in each_of(of(node.value)))
            case ast.Subscript():
                key = of(node.slice)
                return one_of(self._subscripted(each, key) for each in each_of(of(node.value)))
            case ast.Call():
                named = {each.arg: of(each.value) for each in node.keywords}
                more = named.pop(None, {})
                given = self._values(node.args, scope), named | (more if type(more) is dict else {})
                return one_of(self.call(each, *given) for each in each_of(of(node.func)))
            case ast.Lambda() | ast.FunctionDef():
                return Nested(Definition(node, []), scope, self._values(node.args.defaults, scope))
            case ast.IfExp():
                holds = self._test(node.test, scope)
                return one_of(map(of, _ways(holds, node.body, node.orelse)))
            case ast.BoolOp():
                for each in node.values[:-1]:
                    if (holds := self._test(each, scope)) is None:
                        return one_of([UNKNOWN, *map(of, node.values)])
                    if holds == isinstance(node.op, ast.Or):
                        return of(each)
                return of(node.values[-1])
            case ast.UnaryOp(op=ast.Not()):
                return UNKNOWN if (holds := self._test(node.operand, scope)) is None else not holds
            case ast.UnaryOp() | ast.BinOp():
                return self._combined(
                    node.op,
                    *(
                        of(each)
                        for each in ast.iter_child_nodes(node)
                        if isinstance(each, ast.expr)
                    ),
                )
            case ast.Compare(ops=[op], comparators=[right]):
                return self._combined(op, of(node.left), of(right))
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                scope = scope.new_child()
                for clause in node.generators:
                    self._assign(clause.target, self._item(clause.iter, scope), scope)
                    [self._test(test, scope) for test in clause.ifs]
                return (
                    {object(): of(node.value)} if isinstance(node, ast.DictComp) else [of(node.elt)]
                )
            case ast.NamedExpr():
                scope[node.target.id] = value = of(node.value)
                return value
            case ast.Yield() | ast.YieldFrom():
                is_one = isinstance(node, ast.Yield)
                self._results[-1].append(
                    [of(node.value) if is_one else self._item(node.value, scope)]
                )
                return UNKNOWN
        return self._use(
            [of(each) for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)], 2
        )

    def _combined(self, op: ast.AST, *operands: Any) -> Any:
        if isinstance(op, ast.Is | ast.IsNot):
            is_settled = any(each is None for each in operands) and all(
                is_known(each) or piece_of(each) for each in operands
            )
            return (operands[0] is operands[1]) == isinstance(op, ast.Is) if is_settled else UNKNOWN
        if all(type(each) in (tuple, list) for each in operands) and isinstance(op, ast.Add):
            return [item for each in operands for item in each]
        if (
            is_known(operands)
            and type(op) in OPERATORS
            and not isinstance(op, ast.Pow | ast.LShift)
        ):
            with contextlib.suppress(ArithmeticError, TypeError):
                return OPERATORS[type(op)](*operands)
        return self._special(operands[0], ARITHMETIC.get(type(op), ""), *operands[1:])

    def _special(self, owner: Any, name: str, *arguments: Any) -> Any:
        """An operator."""
        if isinstance(method := of_class(owner, f"__{name}__"), FunctionType) and is_users(method):
            return self.call(method, [owner, *arguments], {})
        return self._use(
            [*map(with_parts, (owner, *arguments))], 1 + (not isinstance(owner, CONTAINERS))
        )

    def _attribute(self, owner: Any, name: str) -> Any:
        if piece := piece_of(owner):
            if name in NEED_NO_CONTENTS:
                return (
                    getattr(owner, name, UNKNOWN)
                    if name in ("shape", "ndim", "dtype") and type(owner) is np.ndarray
                    else UNKNOWN
                )
            if type(owner) is np.ndarray and name in ("T", "real", "imag"):
                return getattr(owner, name)
            return (
                piece
                if name in ("T", "mT", "real", "imag", "data", "base")
                else OfArray(owner, name)
            )
        if isinstance(owner, ModuleType) or type(owner) in (list, dict):
            return getattr(owner, name, UNKNOWN)
        if type(owner) is Base:
            found = getattr(super(owner.after, owner.after), name, UNKNOWN)
            return functools.partial(called, found, owner.instance)
        if type(owner) is Made:
            found = inspect.getattr_static(owner.kind, name, UNKNOWN)
        else:
            found = inspect.getattr_static(owner, name, UNKNOWN)
        is_of_class = not isinstance(owner, type) and found is of_class(owner, name)
        if isinstance(found, staticmethod | classmethod):
            found = found.__get__(None, owner if isinstance(owner, type) else class_of(owner))
        elif is_of_class and isinstance(found, property | functools.cached_property):
            found = self.call(
                getattr(found, "fget", None) or getattr(found, "func", None), [owner], {}
            )
        elif is_of_class and (
            isinstance(found, MemberDescriptorType) or is_named_tuple(type(owner))
        ):
            found = getattr(owner, name, UNKNOWN)
        elif is_of_class and callable(found):
            found = MethodType(found, owner) if owner is not None else UNKNOWN
        return one_of([found, *self._stored(owner, name)])

    def _subscripted(self, owner: Any, key: Any) -> Any:
        if isinstance(owner, CONTAINERS):
            items = items_in(owner.values() if isinstance(owner, dict) else owner)
            if (
                is_known(key)
                and isinstance(owner, tuple | list | dict)
                and not hasattr(owner, "__missing__")
            ):
                with contextlib.suppress(LookupError, TypeError):
                    items = [owner[key]]
            elif type(key) is slice:
                items = [items]
            return one_of([*items, *self._stored(owner, "")])
        if not (piece := piece_of(owner)):
            return self._special(owner, "getitem", key)
        items = [*key] if type(key) is tuple else [key]
        if any(type(each) is list or piece_of(each) for each in items):
            return self._use([owner, *items], 1)
        ndim = piece.ndim + sum(
            1 if of is None else -(type(of) is not slice and of is not ...) for of in items
        )
        part: Any = Piece(piece.whole, ndim)
        if is_known(key) and type(owner) is np.ndarray:
            with contextlib.suppress(LookupError, TypeError, ValueError):
                part = owner[key if ndim else (*items, ...)]
        return part if ndim > 0 else self._use(part)

    def call(self, function: Any, arguments: Sequence[Any], named: Mapping[Any, Any]) -> Any:
        raise NotImplementedError


def _ways(holds: bool | None, then: Any, otherwise: Any) -> list[Any]:
    return [then, otherwise] if holds is None else [then if holds else otherwise]


def _imported(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, Any]]:
    for each in node.names:
        if isinstance(node, ast.ImportFrom):
            module = sys.modules.get(node.module or "")
            yield each.asname or each.name, getattr(module, each.name, UNKNOWN)
        else:
            name = each.name if each.asname else each.name.partition(".")[0]
            yield each.asname or name, sys.modules.get(name, UNKNOWN)
