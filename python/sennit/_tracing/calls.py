"""Calls in a kernel. A Python function's body is traced in place."""

import ast
import dis
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from types import FunctionType, MethodType
from typing import Any, TypeVar

from .. import _core
from .._arrays.foreign import is_array
from .._core import Error
from .._numbers.number import described
from . import library
from .accumulators import Accumulator
from .definition import folding_definition
from .frame import RESULT, Closure, bound_arguments
from .join import Join, used
from .sequences import listed
from .source import definition_of
from .statements import Statements
from .trace import PlacedError, Trace
from .window import window_of

F = TypeVar("F", bound=Callable[..., Any])

DEEPEST_CALLS = 32
FOLDING: dict[Any, str] = {sum: "sum", math.prod: "prod", any: "any", all: "all"}

# The package's functions that a kernel may call. An atomic has the number of its arguments.
_intrinsics: dict[Any, int | None] = {}


def intrinsic(function: F) -> F:
    _intrinsics[function] = None
    return function


def atomic(function: F, arguments: int) -> F:
    """Its first argument may be written `a[k]`, which it is given as `a, k`."""
    _intrinsics[function] = arguments
    return function


class Calls(Statements):
    def Call(self, node: ast.Call) -> Any:
        is_statement, self.lends = self.lends, False
        function = self.value(node.func)
        first = node.args[0] if node.args else None
        key = function if getattr(function, "__hash__", None) else None
        may_fold = key in FOLDING and len(node.args) == 1 and not (node.keywords or self.hidden)
        if may_fold and isinstance(first, ast.GeneratorExp | ast.ListComp):
            folding = folding_definition(FOLDING[key], first, self.definition)
            return self._called(node, Closure(folding, self, {}), [], {})
        if isinstance(first, ast.Subscript) and _intrinsics.get(key) == len(node.args):
            arguments = [self.owner_of(first), self.value(first.slice), *self.values(node.args[1:])]
        elif _python_function(function):
            arguments = [each for of in node.args for each in self._lent(of, is_statement)]
        else:
            arguments = self.values(node.args)
        named: dict[str, Any] = {}
        for each in node.keywords:
            lends = each.arg and _python_function(function)
            value = self._lent(each.value, is_statement)[0] if lends else self.value(each.value)
            named |= {each.arg: value} if each.arg else value
        result = self._called(node, function, arguments, named)
        is_new_list = type(result) is list and key in (list, sorted)
        return listed(self.trace, node, result) if is_new_list else result

    def _lent(self, node: ast.expr, is_statement: bool) -> list[Any]:
        """An accumulator is passed as itself, unless the call is for a value made from it."""
        if not isinstance(node, ast.Name) or type(held := self.held_by(node.id)) is not Accumulator:
            return self.values([node])
        is_for_value = not is_statement and (held.in_scan or node.id in self.being_assigned)
        return [held.load() if is_for_value else held]

    def _called(self, node: ast.Call, function: Any, arguments: Any, named: dict[str, Any]) -> Any:
        try:
            with self.at(node):
                return call(self.trace, function, arguments, named)
        except PlacedError as error:
            if error.args[0].count("\ncalled from") < 4:
                error.args = (f"{error.args[0]}\ncalled from {self.place(node)}",)
            raise


def _is_ours(function: Any) -> bool:
    return (getattr(function, "__module__", None) or "").partition(".")[0] == "sennit"


def _python_function(function: Any) -> bool:
    """Whether calling it comes to running Python code of the user's."""
    if isinstance(function, Closure):
        return True
    if isinstance(function, functools.partial):
        return _python_function(function.func)
    if isinstance(function, MethodType):
        return _python_function(function.__func__)
    if isinstance(function, FunctionType):
        return not _is_ours(function) and not library.has_stand_in(function)
    return callable(function) and isinstance(type(function).__call__, FunctionType) and (
        not _is_ours(function) and not isinstance(function, type)
    )  # fmt: skip


def call(
    trace: Trace,
    function: Any,
    arguments: Sequence[Any],
    named: dict[str, Any],
    is_kernel: bool = False,
) -> Any:
    if isinstance(function, functools.partial):
        arguments, named = [*function.args, *arguments], function.keywords | named
        return call(trace, function.func, arguments, named, is_kernel)
    if isinstance(function, Closure | FunctionType) and _python_function(function):
        return _traced(trace, function, arguments, named, is_kernel)
    if _python_function(function):
        method = function if isinstance(function, MethodType) else function.__call__
        return call(trace, method.__func__, [method.__self__, *arguments], named, is_kernel)
    if not callable(function):
        raise Error(f"{described(function)} cannot be called")
    if is_kernel:
        raise Error(f"a kernel is a Python function, and {function!r} is not one")
    if not _is_ours(function):
        return library.call(function, arguments, named)
    if isinstance(function, MethodType) or function in _intrinsics:
        return function(*arguments, **named)
    if isinstance(function, type) and function.__module__.endswith("accumulators"):
        return function(*arguments, **named)
    raise Error(f"{getattr(function, '__name__', function)} cannot be called in a kernel")


def _traced(
    trace: Trace,
    function: FunctionType | Closure,
    arguments: Sequence[Any],
    named: dict[str, Any],
    is_kernel: bool,
) -> Any:
    definition = function.definition if isinstance(function, Closure) else definition_of(function)
    if definition is None:
        assert isinstance(function, FunctionType)
        return _run_without_source(function, arguments, named)
    if trace.calls >= DEEPEST_CALLS:
        raise Error("calls are too deep: a kernel's recursion cannot depend on the data")
    frame = Calls(trace, definition, function)
    frame.is_kernel = is_kernel
    trace.frames.append(frame)
    for name, value in bound_arguments(definition, function, arguments, named).items():
        frame.names[name] = window_of(value, name) if library.is_whole_array(value) else value
    returns = frame.returns = Join(trace, definition, {})
    trace.calls += 1
    try:
        if definition.jumps_out and not is_kernel:
            _core.trace_block(lambda: frame.run(definition.body))
        else:
            frame.run(definition.body)
    finally:
        trace.calls -= 1
    result = returns.result().get(RESULT)
    return used(trace, f"what {definition.name} returns", result)


class _InPlace:
    """An accumulator, for a function that runs as Python runs it."""

    def __init__(self, accumulator: Accumulator) -> None:
        self.accumulator = accumulator

    def __iadd__(self, other: Any) -> "_InPlace":
        self.accumulator.store(self.accumulator.load() + other)
        return self


def _run_without_source(function: FunctionType, arguments: Any, named: dict[str, Any]) -> Any:
    """Works for code that does not branch on the data, and only adds to its accumulators."""
    code = function.__code__
    advice = (
        f"the source of {code.co_name} ({code.co_filename}:{code.co_firstlineno}) cannot be found, "
        "or was edited after it was run, so it can only do arithmetic and += on an accumulator. "
        "Define it in a file or a notebook"
    )
    names = zip(code.co_varnames, arguments, strict=False)
    accumulators = {name for name, value in names if isinstance(value, Accumulator)}
    steps = list(dis.get_instructions(code))
    for last, step in itertools.pairwise(steps):
        if step.opname.startswith("STORE") and step.argval in accumulators and last.argrepr != "+=":
            raise Error(advice)

    def passed(value: Any) -> Any:
        if isinstance(value, Accumulator):
            return _InPlace(value)
        return window_of(value) if is_array(value) else value

    try:
        return function(*map(passed, arguments), **{k: passed(v) for k, v in named.items()})
    except Exception as error:
        raise Error(f"{error}; {advice}") from error
