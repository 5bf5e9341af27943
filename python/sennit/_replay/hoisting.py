"""Takes apart the statements of which Python is likely to need only a part."""

import ast
import copy
import re
from collections.abc import Iterator, Sequence
from typing import Any

PREFIX = "_sennit_"  # of the variables that it adds
TAKERS = re.compile(r"float|int|bool|print|[\w.]+\.append")
OF_LIBRARIES = re.compile(r"[\w.]*\b(linalg|fft|random)\.(?!norm$)\w+")


class Hoister:
    def __init__(self, variables: set[str], captured: set[str]) -> None:
        """It adds its own to the function's `variables`."""
        self._variables, self._steady = variables, variables - captured

    def simplified(self, body: Sequence[ast.stmt]) -> list[ast.stmt]:
        return [each for node in body for each in self._parts(_copied(node))]

    def _parts(self, node: Any) -> Iterator[ast.stmt]:
        if isinstance(node, ast.For | ast.While | ast.If):
            node.body, node.orelse = self.simplified(node.body), self.simplified(node.orelse)
        value = node.value if isinstance(node, ast.Assign | ast.Return | ast.Expr) else None
        if isinstance(value, ast.Call) and _only_takes_result(value):
            node.value = call = copy.copy(value)
            receiver = getattr(call.func, "value", None)
            if receiver and getattr(receiver, "id", "") not in self._steady:  # it might change
                yield self._hoisted(call, "func", node)
            first = ast.Expr(call.args[0])
            yield self._hoisted(first, "value", node)
            call.args = [first.value, *call.args[1:]]
        elif isinstance(value, ast.BinOp) and (path := self._to_library_call(value)):
            owner, field = node, "value"
            for step in path:
                setattr(owner, field, copy.copy(getattr(owner, field)))
                owner, field = getattr(owner, field), step
            yield self._hoisted(owner, field, node)
        elif isinstance(value, ast.Call | ast.BinOp) and _stores_item(node):
            yield self._hoisted(node, "value", node)
        yield node

    def _to_library_call(self, node: ast.expr) -> list[str] | None:
        """The operands that lead to one such as `np.fft.fft(u)`, if it may be worked out first."""
        if isinstance(node, ast.Call):
            return [] if OF_LIBRARIES.fullmatch(ast.unparse(node.func)) else None
        if not isinstance(node, ast.BinOp):
            return None
        is_steady = (
            isinstance(node.left, ast.Constant) or getattr(node.left, "id", "") in self._steady
        )
        rest = self._to_library_call(getattr(node, field := "right" if is_steady else "left"))
        return None if rest is None else [field, *rest]

    def _hoisted(self, owner: ast.AST, field: str, user: ast.stmt) -> ast.stmt:
        """Moves an expression into an assignment to a new variable."""
        value = getattr(owner, field)
        self._variables.add(name := f"{PREFIX}{len(self._variables)}")
        setattr(owner, field, _last_use(ast.copy_location(ast.Name(name), value)))
        assign = ast.Assign([ast.copy_location(ast.Name(name, ast.Store()), value)], value)
        # A View that it makes is named after the attribute that gets it.
        vars(assign)["label"] = getattr(getattr(user, "targets", [None])[0], "attr", "")
        return ast.copy_location(assign, user)


def _copied(node: ast.stmt) -> ast.stmt:
    made = copy.copy(node)
    if isinstance(node, ast.For | ast.While):
        vars(made)["original"] = node
    return made


def original_of(node: ast.stmt) -> ast.stmt:
    """A loop is recorded whole or not at all, so it gains nothing by being taken apart."""
    original: ast.stmt = getattr(node, "original", node)
    return original


def _only_takes_result(call: ast.Call) -> bool:
    """As in `float(norm(x))`, whose argument may then be compiled."""
    computes = call.args and isinstance(call.args[0], ast.Call | ast.BinOp | ast.UnaryOp)
    return bool(computes and TAKERS.fullmatch(ast.unparse(call.func)))


def _last_use(name: ast.Name) -> ast.expr:
    """It empties the variable, so that the value is still a temporary."""
    made = ast.parse(f"({name.id}, ({name.id} := None))[0]", mode="eval").body
    for node in ast.walk(made):
        ast.copy_location(node, name)
    return made


def _stores_item(node: ast.stmt) -> bool:
    """Or an attribute. What has a slice or a mask in it is taken to be an array's."""
    parts = [each for target in getattr(node, "targets", ()) for each in ast.walk(target)]
    is_of_array = any(
        isinstance(each, ast.Slice | ast.Compare) or getattr(each, "value", None) is ...
        for each in parts
    )
    return not is_of_array and any(isinstance(of, ast.Attribute | ast.Subscript) for of in parts)
