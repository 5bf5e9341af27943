"""Takes apart the statements of which Python is likely to need only a part."""

import ast
import copy
import re
from collections.abc import Iterator, Sequence
from typing import Any

PREFIX = "_sennit_"  # of the variables that it adds
TAKERS = re.compile(r"float|int|bool|print|[\w.]+\.append")
OF_LIBRARIES = re.compile(r"[\w.]*\b(linalg|fft|random)\.(?!norm$)\w+")


def simplified(body: Sequence[ast.stmt], names: set[str]) -> list[ast.stmt]:
    """Adds its new variables to `names`."""
    return [each for node in body for each in _simplified(copy.copy(node), names)]


def _simplified(node: Any, names: set[str]) -> Iterator[ast.stmt]:
    if isinstance(node, ast.For | ast.While | ast.If):
        node.body, node.orelse = simplified(node.body, names), simplified(node.orelse, names)
    value = node.value if isinstance(node, ast.Assign | ast.Return | ast.Expr) else None
    if isinstance(value, ast.Call) and _only_takes_result(value):
        node.value = copy.copy(value)
        name, assign = _named(value.args[0], node, names)
        node.value.args = [name, *value.args[1:]]
        yield assign
    elif isinstance(value, ast.BinOp) and (path := _to_library_call(value)):
        node.value, call = copy.copy(value), path.pop()
        owner = node.value
        for field in path:
            setattr(owner, field, copy.copy(getattr(owner, field)))
            owner = getattr(owner, field)
        name, assign = _named(getattr(owner, call), node, names)
        setattr(owner, call, _last_use(name))
        yield assign
    elif isinstance(value, ast.Call | ast.BinOp) and _stores_item(node):
        name, assign = _named(value, node, names)
        node.value = _last_use(name)
        yield assign
    yield node


def _only_takes_result(call: ast.Call) -> bool:
    """As in `float(norm(x))`, whose argument may then fuse with earlier lines."""
    computes = call.args and isinstance(call.args[0], ast.Call | ast.BinOp | ast.UnaryOp)
    return bool(computes and TAKERS.fullmatch(ast.unparse(call.func)))


def _to_library_call(node: ast.expr) -> list[str] | None:
    """The operands that lead to one such as `np.fft.fft(u)`, if it is worked out first."""
    if isinstance(node, ast.Call):
        return [] if OF_LIBRARIES.fullmatch(ast.unparse(node.func)) else None
    if not isinstance(node, ast.BinOp):
        return None
    field = "right" if isinstance(node.left, ast.Name | ast.Constant) else "left"
    rest = _to_library_call(getattr(node, field))
    return None if rest is None else [field, *rest]


def _named(value: ast.expr, user: ast.stmt, names: set[str]) -> tuple[ast.Name, ast.stmt]:
    names.add(name := f"{PREFIX}{len(names)}")
    assign = ast.Assign([ast.copy_location(ast.Name(name, ast.Store()), value)], value)
    vars(assign)["label"] = getattr(getattr(user, "targets", [None])[0], "attr", "")
    return ast.copy_location(ast.Name(name, ast.Load()), value), ast.copy_location(assign, user)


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
