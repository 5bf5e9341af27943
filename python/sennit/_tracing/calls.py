"""Calls in a kernel. A Python function's body is traced in place."""

import ast
import functools
import math
from collections.abc import Callable, Sequence
from types import FunctionType, MethodType
from typing import Any, TypeVar

import numpy as np

from .. import _core
from .._arrays.foreign import as_numpy
from .._core import Error
from .._numbers.checks import checking_at
from .._numbers.number import described
from .._numpy import operations
from .._numpy.array import Array, Selected, acts_as_array
from . import attributes, library
from .accumulators import Accumulator, Reducer
from .definition import assigned_in, folding_definition
from .frame import RESULT, Closure, Copied, bound_arguments
from .join import Join, Names, used
from .reads import MISSING, method_of, thread
from .sequences import is_written_out, listed
from .source import definition_of
from .stand_ins import Opaque, OwnCall, Unproved
from .statements import Statements
from .trace import PlacedError, Trace
from .window import window_of

F = TypeVar("F", bound=Callable[..., Any])

DEEPEST_CALLS = 32
FOLDING: dict[Any, str] = {each: each.__name__ for each in (sum, math.prod, any, all, min, max)}

# The package's functions that a kernel may call. An atomic has the number of its arguments.
_intrinsics: dict[Any, int | None] = {}
_own_kernels: set[Any] = set()


def intrinsic(function: F) -> F:
    _intrinsics[function] = None
    return function


def atomic(function: F, arguments: int) -> F:
    """Its first argument may be written `a[k]`, which it is given as `a, k`."""
    _intrinsics[function] = arguments
    return function


def traced_as_a_users(function: F) -> F:
    _own_kernels.add(function)
    return function


class Calls(Statements):
    def Call(self, node: ast.Call) -> Any:
        function = self.value(node.func)
        if _is_numbas(function) and not self.trace.is_nest:
            function = getattr(function, "py_func", function)
        first = node.args[0] if node.args else None
        function = as_function(function)
        key = function if getattr(function, "__hash__", None) else None
        may_fold = key in FOLDING and len(node.args) == 1 and not (node.keywords or self.hidden)
        if first and may_fold and not isinstance(first, ast.Starred):
            return self._folded(node, function, first)
        writes = self.trace.writes
        if isinstance(first, ast.Subscript) and _intrinsics.get(key) == len(node.args):
            arguments = [self.owner_of(first), self.value(first.slice), *self.values(node.args[1:])]
        else:
            arguments = [each for of in node.args for each in self._passed(node, function, of)]
        takes_generator = key in FOLDING and isinstance(first, ast.GeneratorExp)
        if takes_generator and self.trace.writes > writes and _sees_order(function, arguments[0]):
            raise Error("here a generator cannot write to an array: use a `for` statement")
        named: dict[str, Any] = {}
        for each in node.keywords:
            (value,) = self._passed(node, function, each.value)
            named |= {each.arg: value} if each.arg else value
        result = self.called(node, function, arguments, named)
        is_new_list = type(result) is list and key in (list, sorted)
        return listed(self.trace, node, result) if is_new_list else result

    def _folded(self, node: ast.Call, function: Any, of: ast.expr) -> Any:
        """`sum(of)` and the like, as a loop, unless `of` is written out."""
        if isinstance(of, ast.GeneratorExp | ast.ListComp) and not assigned_in(of):
            items = self.value(of.generators[0].iter)
        elif is_written_out(items := self.value(of)):
            return self.called(node, function, [items], {})
        folding = folding_definition(FOLDING[function], of, self.definition)
        return self.called(node, Closure(folding, self, {}), [items], {})

    def _passed(self, node: ast.Call, function: Any, of: ast.expr) -> list[Any]:
        """A call that is a whole statement is lent an accumulator, but for a scan's."""
        held = self.held_by(of.id) if isinstance(of, ast.Name) else None
        if type(held) is not Accumulator or not _python_function(function):
            return self.values([of])
        if isinstance(self.statement, ast.Assign) and getattr(of, "id", "") in assigned_in(
            self.statement
        ):
            return [held.load()]
        is_whole = isinstance(self.statement, ast.Expr) and self.statement.value is node
        return [held if is_whole and not held.in_scan else Copied(held.load())]

    def called(self, node: Any, function: Any, arguments: Sequence[Any], named: Names) -> Any:
        try:
            with self.at(node):
                return call(self.trace, function, arguments, named)
        except PlacedError as error:
            if error.args[0].count("\ncalled from") < 4:
                error.args = (f"{error.args[0]}\ncalled from {self.place(node)}",)
            raise


def _sees_order(function: Any, items: Sequence[Any]) -> bool:
    """Whether it may matter that all the items are worked out before the first is taken."""
    return function in (any, all) or any(map(library.is_whole_array, items))


def as_function(value: Any) -> Any:
    """An object that is being recorded can be called only through its method."""
    if type(value) is not Opaque:
        return value
    if not isinstance(method := method_of(value, "__call__"), FunctionType):
        raise Unproved(f"it calls {described(value._object)}")
    return MethodType(method, value)


def _is_numbas(function: Any) -> bool:
    return type(function).__module__.startswith("numba.")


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
        return function in _own_kernels or not (
            _is_ours(function) or library.has_stand_in(function)
        )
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
    function = as_function(function)
    if not is_kernel and (result := _on_arrays(trace, function, arguments, named)) is not MISSING:
        return result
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
    if trace.is_nest and function is print:
        raise Unproved("it prints")
    if trace.is_nest and _is_ours(function) and not isinstance(function, MethodType):
        raise OwnCall
    if not _is_ours(function):
        return library.call(function, arguments, named)
    trace.arrays.settle()
    trace.writes += _intrinsics.get(function) is not None
    if isinstance(function, MethodType) or function in _intrinsics:
        return function(*arguments, **named)
    if isinstance(function, type) and issubclass(function, Reducer):
        return function(*arguments, **named)
    raise Error(f"{getattr(function, '__name__', function)} cannot be called in a kernel")


def _on_arrays(trace: Trace, function: Any, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
    """MISSING unless it is array code. Atomics need the Windows that `library` makes."""
    is_local = getattr(function, "__hash__", None) and function in library.ALWAYS
    if is_local and not trace.is_nest and not any(map(acts_as_array, arguments[:1])):
        return MISSING
    return operations.called(trace.arrays, function, arguments, named)


def _traced(
    trace: Trace,
    function: FunctionType | Closure,
    arguments: Sequence[Any],
    named: dict[str, Any],
    is_kernel: bool,
) -> Any:
    if thread.reads and not isinstance(function, Closure):
        thread.reads.function_register(function)
    definition = function.definition if isinstance(function, Closure) else definition_of(function)
    if definition is None:
        assert isinstance(function, FunctionType)
        code = function.__code__
        raise Error(
            f"the source of {code.co_name} ({code.co_filename}:{code.co_firstlineno}) cannot be "
            "found, or was edited after it was run: define it in a file, or in a notebook's cell "
            "with no %% magic"
        )
    if trace.calls >= DEEPEST_CALLS:
        raise Error("calls are too deep: a kernel's recursion cannot depend on the data")
    frame = Calls(trace, definition, function)
    frame.is_kernel = is_kernel
    trace.frames.append(frame)
    for name, value in bound_arguments(definition, function, arguments, named).items():
        frame.names[name] = _as_argument(trace, value, name)
    caller, trace.active = trace.active, frame
    frame.names |= (assigned := attributes.among(caller.names) if caller else {})
    returns = frame.returns = Join(trace, definition, assigned)
    trace.calls += 1
    try:
        with checking_at(frame):
            if definition.jumps_out and not is_kernel:
                _core.trace_block(lambda: frame.run(definition.body))
            else:
                frame.run(definition.body)
    finally:
        trace.calls, trace.active = trace.calls - 1, caller
    names = returns.result()
    if caller:
        caller.names |= attributes.among(names)
    result = used(trace, f"what {definition.name} returns", names.get(RESULT))
    trace.arrays.unname(result, returns.arrays_before)
    return result


def _as_argument(trace: Trace, value: Any, name: str) -> Any:
    if isinstance(value, np.ndarray) and not value.ndim:
        trace.numbers_in_arrays.append(value)
    trace.arrays.name(value)
    if not library.is_whole_array(value) or type(value) in (Array, Selected):
        return value
    return as_numpy(value) if getattr(value, "ndim", 1) == 0 else window_of(value, name)
