"""Walks the statements and calls between loops, and records what they would record.

It has no other effect. So where it meets what it cannot prove, it raises, its recording is thrown
away, and Python runs the code instead.
"""

import ast
import functools
import inspect
import itertools
import operator
from collections.abc import Iterator, Sequence
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from .._arrays.view import View
from .._core import Read
from .._graphs import control
from .._numbers.number import Stored, Variable
from .._numpy import operations
from .._numpy.array import Array, Selected, acts_as_array
from .._structures import is_same
from .._tracing import attributes
from .._tracing.dynamic import Dynamic
from .._tracing.expressions import mangled
from .._tracing.frame import Closure, bound_arguments
from .._tracing.liveness import captured_in, live_in, loaded_in_all
from .._tracing.reads import MISSING, attribute_of, method_of, package_of
from .._tracing.source import definition_of
from .._tracing.stand_ins import Opaque, Part, Unproved
from . import arrays, elements, host_calls
from .branches import NEXT, RESULT, RETURN, Doubtful, Either, Exit, Exits, Jump, holds, renamed
from .hoisting import PREFIX
from .lone_loop import with_fixed_range
from .loops import HostLoops
from .walk import Walk

DEEPEST_CALLS = 24
SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
TYPED = (View, Variable, np.ndarray)
TAKING_ALL = (tuple, list, sum, min, max, sorted)


class Walker(HostLoops):
    def Expr(self, node: ast.Expr) -> None:
        self.value(node.value)

    def Pass(self, node: ast.Pass) -> None:
        pass

    def FunctionDef(self, node: ast.FunctionDef) -> None:
        made = self.Lambda(node)
        for each in node.decorator_list:
            decorator = self.value(each)
            if package_of(decorator) != "sennit" or decorator.__name__ != "kernel":
                raise Unproved("it decorates a function")
        self.names[node.name] = made

    def Assign(self, node: ast.Assign | ast.AnnAssign) -> None:
        if node.value is None:
            return
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        is_unpacked = len(targets) == 1 and isinstance(targets[0], ast.Tuple | ast.List)
        self._label = getattr(node, "label", getattr(targets[0], "id", "")), node.value
        value = self.used_up(node.value) if is_unpacked else self.value(node.value)
        if len(targets) > 1:
            self.walk.lowering.settle()
        for target in targets:
            self.assign(target, value, self.names)

    AnnAssign = Assign
    _label: tuple[str, ast.expr | None] = "", None  # what a View made by that call is named

    def assign(self, target: ast.expr, value: Any, names: dict[str, Any]) -> None:
        if isinstance(target, ast.Name):
            self.walk.lowering.name(value)
            names[target.id] = value
        elif isinstance(target, ast.Attribute):
            self._assign_attribute(target, self.value(target.value), value)
        elif isinstance(target, ast.Tuple | ast.List):
            self.walk.lowering.settle()
            items = list(self.items_of(value))
            if any(isinstance(each, ast.Starred) for each in target.elts):
                raise Unproved("it unpacks with a star")
            for part, item in zip(target.elts, items, strict=True):
                self.assign(part, item, names)
        elif isinstance(target, ast.Subscript):
            self._store(target, self.value(target.value), self.value(target.slice), value)
        else:
            raise Unproved(f"it assigns to {ast.unparse(target)}")

    def NamedExpr(self, node: ast.NamedExpr) -> Any:
        if not node.target.id.startswith(PREFIX):  # another might be in a branch of an expression
            raise Unproved("Python works out its `:=`")
        self.names[node.target.id] = None

    def _assign_attribute(self, target: ast.Attribute, owner: Any, value: Any) -> None:
        name = mangled(target.attr, self.function)
        if self.walk.blocks or not (
            self.walk.lessons.may_assign and attributes.is_plain(owner, name)
        ):
            raise Unproved(f"it assigns to {ast.unparse(target)}")
        self.walk.lowering.name(value)
        self.walk.attributes.assign(owner, name, value, self.names)

    def _store(self, target: ast.Subscript, owner: Any, key: Any, value: Any) -> None:
        if type(owner) in (Array, Selected) or (
            acts_as_array(owner) and not elements.takes(self.walk, owner, key, value)
        ):
            operations.store(self.walk.lowering, owner, key, value)
        elif self.walk.records_elements and elements.is_plain_array(owner):
            self.walk.lowering.settle()
            elements.store(self.walk, owner, key, value)
        elif self._is_own(owner) and type(key := host_calls.fixed(key)) is not slice:
            self.walk.lowering.settle()
            self.walk.note_change()
            owner[key] = value
        else:
            raise Unproved(f"it assigns to {ast.unparse(target)}")

    def _is_own(self, value: Any) -> bool:
        return type(value) in (list, dict) and self.reads.register_of(value) is None

    def AugAssign(self, node: ast.AugAssign) -> None:
        if isinstance(target := node.target, ast.Name):
            self.assign(target, self.updated(node.op, self.value(target), node.value), self.names)
            return
        owner = self.value(target.value)
        if isinstance(target, ast.Attribute):
            name = mangled(target.attr, self.function)
            if not attributes.is_plain(owner, name):
                raise Unproved(f"it changes {ast.unparse(target)}")
            new = self.updated(node.op, old := self.reads.attribute(owner, name), node.value)
            if new is not old or name not in getattr(owner._object, "__dict__", [name]):
                self._assign_attribute(target, owner, new)
            return
        key = self.value(target.slice)
        self.walk.lowering.settle()  # the key is used twice
        if not (self.walk.records_elements or acts_as_array(owner)):
            raise Unproved(f"it changes {ast.unparse(target)}")
        new = self.updated(node.op, old := self.item(owner, key), node.value)
        if not operations.is_changed_in_place(owner, key, old):
            self._store(target, owner, key, new)

    def With(self, node: ast.With, first: int = 0) -> None:
        if first == len(node.items):
            return self.run(node.body)
        item = node.items[first]
        block = self.value(item.context_expr)
        if type(block) is not control.Block:
            raise Unproved("Python runs its `with`")
        if item.optional_vars:
            self.assign(item.optional_vars, block, self.names)
        before = dict(self.names)
        live = (
            live_in(node.body)
            | captured_in(self.definition.node_body)
            | loaded_in_all(node.items[first + 1 :])
        )
        try:
            with self.walk.inside(is_block=True), self._before(node.body):
                block._record(lambda: self.With(node, first + 1))
        except Jump:
            raise Unproved("it leaves a body that is recorded once") from None
        rebound = {name for name, old in before.items() if not is_same(old, self.names[name])}
        if rebound & live:
            raise Unproved("a body that is recorded once changes what it reads")
        if block._may_not_run:
            self.names |= dict.fromkeys(rebound, Doubtful)
        # Python runs the block once, but the graph may not, and so not compute these.
        for name, value in self.names.items():
            if value is not before.get(name) and holds(value, Dynamic | Either):
                self.names[name] = Doubtful

    def _callee(self, node: ast.expr) -> Any:
        """It follows `super().method` too."""
        of = getattr(node, "value", None)
        is_bare = isinstance(of, ast.Call) and isinstance(of.func, ast.Name) and not of.args
        if not (
            isinstance(node, ast.Attribute)
            and is_bare
            and self.value(getattr(of, "func", node)) is super
        ):
            return self.value(node)
        instance, own = self.held_by(self.definition.positional[0]), self.held_by("__class__")
        bases = instance.__class__.__mro__
        base = next(each for each in bases[bases.index(own) + 1 :] if node.attr in vars(each))
        if type(instance) is not Opaque or isinstance(
            vars(base)[node.attr], staticmethod | classmethod
        ):
            raise Unproved("it calls super for a class")
        return MethodType(attribute_of(base, node.attr), instance)

    def Call(self, node: ast.Call) -> Any:
        label = self._label[0] if self._label[1] is node else ""
        function = self._callee(node.func)
        if function is sum and [*map(type, node.args)] == [ast.GeneratorExp] and not node.keywords:
            return self.consumed(node.args[0], functools.partial(self._sum, node))  # type: ignore[arg-type]
        takes_all = len(node.args) == 1 and any(function is each for each in TAKING_ALL)
        arguments = (
            [self.used_up(node.args[0])]
            if takes_all and not isinstance(node.args[0], ast.Starred)
            else self.values(node.args)
        )
        named: dict[str, Any] = {}
        for each in node.keywords:
            value = self.value(each.value)
            named = dict(**named, **({each.arg: value} if each.arg else value))
        self.locate(node.lineno, label)
        if function is sum and not named and holds(arguments, (Array, np.ndarray)):
            terms, start = (*arguments, 0)[:2]
            return self._added_up(self.items_of(terms), start)
        result = called(self.walk, function, arguments, named)
        self.locate(node.lineno)
        return result

    def _added_up(self, terms: Iterator[Any], start: Any) -> Any:
        return functools.reduce(functools.partial(self.combined, operator.add), terms, start)

    def _sum(self, node: ast.Call, terms: Iterator[Any]) -> Any:
        """An array is added before the next term is worked out, which may change it."""
        first = []
        for term in terms:
            first.append(term)
            if holds(term, (Array, np.ndarray)):
                return self._added_up(itertools.chain(first, terms), 0)
        self.locate(node.lineno)
        return called(self.walk, sum, [first], {})


def frame_for(
    walk: Walk, function: FunctionType | Closure, arguments: Sequence[Any], named: dict[str, Any]
) -> Walker:
    if isinstance(function, Closure):
        definition = function.definition
    else:
        walk.reads.function_register(function)
        found = definition_of(function)
        if found is None:
            raise Unproved(f"{function.__name__}'s source is not to be had")
        definition = found
    if definition.suspends:
        raise Unproved(f"{definition.name} is a generator")
    frame = Walker(walk, definition, function)
    frame.names = bound_arguments(definition, function, arguments, named)
    for value in frame.names.values():
        walk.lowering.name(value)
    name_arrays(frame)
    frame.names |= attributes.among(walk.active.names)
    walk.frames.append(frame)
    walk.active = frame
    return frame


def name_arrays(frame: Walker) -> None:
    """Errors name an array as the outermost code does."""
    names = frame.reads.names
    names |= {id(value): name for name, value in frame.names.items() if names.get(id(value)) == ""}


def walked(
    walk: Walk, function: FunctionType | Closure, arguments: Sequence[Any], named: dict[str, Any]
) -> Any:
    if walk.depth >= DEEPEST_CALLS:
        raise Unproved("its calls are too deep")
    frame = frame_for(walk, function, arguments, named)
    walk.depth += 1
    try:
        exits = frame.exits_of(lambda: frame.run(frame.definition.node_body))
        # A function that it has defined may yet read its names. Any other View can be fused away.
        names = end_frame(frame, exits, None)
    finally:
        walk.depth, walk.active = walk.depth - 1, frame.caller
    if holds(result := names.pop(RESULT), Either):
        raise Unproved(f"a result decides what {frame.definition.name} returns")
    frame.caller.names |= attributes.among(names)
    if not any(result is each for each in names.values()):
        walk.lowering.unname(result, frame.arrays_before)
    return result


def end_frame(frame: Walker, exits: Exits, otherwise: Any) -> dict[str, Any]:
    """Its names from now on. RESULT is what it returns, or `otherwise` where it does not."""
    if NEXT in exits:
        flag, frame.names = exits[NEXT]
        exits = exits | {NEXT: Exit(flag, frame.names_for_return(otherwise))}
    frame.names = renamed(frame.walk, exits, NEXT, RETURN)[RETURN].names
    return frame.names


def called(walk: Walk, function: Any, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
    if (result := arrays.called(walk, function, arguments, named)) is not MISSING:
        return result
    walk.lowering.settle()
    if type(function) is functools.partial:
        return called(walk, function.func, [*function.args, *arguments], function.keywords | named)
    if type(function) is Opaque:
        if not isinstance(method := method_of(function, "__call__"), FunctionType):
            name = getattr(function._object, "__name__", type(function._object).__name__)
            raise Unproved(
                f"it calls {name}, which may have an effect or give something else each time"
            )
        return called(walk, method, [function, *arguments], named)
    if type(function) is Closure:
        return walked(walk, function, arguments, named)
    if host_calls.is_recorded(function):
        return _recorded(walk, function, arguments, named)
    if type(function) is MethodType and package_of(function) != "sennit":
        return called(walk, function.__func__, [function.__self__, *arguments], named)
    if type(function) is FunctionType and package_of(function) not in ("sennit", "numpy"):
        return walked(walk, function, arguments, named)
    if function is getattr:
        return attribute_of(*arguments)
    if function is hasattr:
        return attribute_of(*arguments, Doubtful) is not Doubtful
    if function is functools.partial:
        callee, *rest = arguments
        if type(callee) is not Closure:
            return function(callee, *rest, **named)
    if getattr(function, "__func__", None) is Stored.get and not (arguments or named):
        return host_calls.looked_at(walk, function.__self__)
    return host_calls.call(walk, function, arguments, named)


def _recorded(walk: Walk, function: Any, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
    name = function.__name__
    walk.calls += 1
    walk.has_own_calls = True
    if name not in host_calls.LOOPS and holds([arguments, named], Array):
        raise Unproved(f"it gives {name} an array that it has made")
    if name in host_calls.LOOPS:
        return function(*with_fixed_range(arguments), **named)
    if name in ("repeat", "repeat_while", "run_if", "run_switch"):
        return _controlled(walk, function, arguments, named)
    if name == "deep_copy" and Part in map(type, arguments) and not named:
        return elements.copy(walk, *arguments)
    if name in host_calls.TRANSFERS:
        walk.note_transfer()
    if name in ("fill", "set", "Variable", "Scalar"):
        target: Any = getattr(function, "__self__", arguments[0] if arguments else None)
        beside = [target.dtype] if name in ("fill", "set") and type(target) in TYPED else None
        given = [host_calls.recordable(each, beside) for each in arguments]
    elif name == "launch":
        given = [_by_value(walk, each) for each in arguments]
    else:
        given = [*map(host_calls.fixed, arguments)]
    if any(type(each) is Opaque for each in itertools.chain(given, named.values())):
        raise Unproved(f"it gives {name} an object, whose workings it cannot follow")
    made = function(*given, **host_calls.fixed(named))
    if name in ("View", "view", "Variable") and isinstance(made, View | Variable):
        walk.made[id(made)] = made
    return made


def _by_value(walk: Walk, argument: Any) -> Any:
    """A CUDA kernel gets a copy of a NumPy record."""
    if type(argument) is not Opaque or argument.__class__ is not np.void:
        return host_calls.fixed(argument)
    record = argument._object
    walk.reads.step(Read.Call, np.void.tobytes, (argument._register,), record.tobytes())
    return record


def _controlled(walk: Walk, function: Any, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
    def given(value: Any) -> Any:
        is_body = type(value) is Closure or callable(value)
        return (
            functools.partial(called, walk, value, [], {}) if is_body else host_calls.fixed(value)
        )

    positional = [*map(given, arguments)]
    named = {name: given(value) for name, value in named.items()}
    if function is control.repeat and (len(positional) > 1 or named):
        call = inspect.signature(function).bind(*positional, **named).arguments
        # A call that changes nothing records the same each time.
        if call["count"]:
            with walk.inside(), walk.assigning_no_attribute():
                function(call["count"])._record(call["body"])
        return None
    with walk.inside(is_block=True):
        return function(*positional, **named)
