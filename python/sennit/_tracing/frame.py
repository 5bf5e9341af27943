"""A call of a function that is being traced: its names, and where its errors point."""

import ast
import builtins
import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
from typing import Any

from .. import _core
from .._core import Error
from .._numbers.number import operand
from .accumulators import Accumulator
from .definition import Definition
from .join import Join, LoopJoin, Names, used
from .reads import MISSING, thread
from .trace import PlacedError, Trace

RESULT = ""  # the name under which a value passes through a join


@dataclasses.dataclass
class Copied:
    """An accumulator's value, as an argument that its function might think it could add to."""

    value: Any


class Closure:
    """A function that a kernel defines, or code between loops that is being walked."""

    _stands_in = True

    def __init__(self, definition: Definition, outer: "Frame", defaults: dict[str, Any]) -> None:
        self.definition, self.outer, self.defaults = definition, outer, defaults
        self.__name__ = definition.name


class Frame:
    def __init__(self, trace: Trace, definition: Definition, of: FunctionType | Closure) -> None:
        self.trace, self.definition = trace, definition
        self.outer = of.outer if isinstance(of, Closure) else None
        self.function: FunctionType = of.outer.function if isinstance(of, Closure) else of
        self.names: Names = {}
        self.hidden: list[Names] = []  # the variables of comprehensions
        self.depth = 0  # of branches and loops that are traced
        self.loops: list[LoopJoin] = []  # that are traced
        self.returns: Join | None = None
        self.is_kernel = False  # and not a function that one calls
        self.statement: ast.stmt | None = None  # the one being traced

    def held_by(self, name: str, is_nested: bool = False) -> Any:
        """As `look_up`, but an accumulator stays one."""
        for names in reversed(() if is_nested else self.hidden):
            if name in names:
                return names[name]
        if name in self.names:
            return used(self.trace, name, self.names[name])
        if name in self.definition.locals:
            raise Error(f"{name} has no value yet")
        if self.outer:
            return self.outer.held_by(name, is_nested=True)
        function = self.function
        if thread.reads:
            if (value := thread.reads.name(function, name)) is not MISSING:
                return value
        elif name in function.__code__.co_freevars and function.__closure__:
            with contextlib.suppress(ValueError):
                return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents
        elif name in function.__globals__:
            return function.__globals__[name]
        elif hasattr(builtins, name):
            return getattr(builtins, name)
        raise Error(f"the name {name} is not defined")

    def look_up(self, name: str) -> Any:
        value = self.held_by(name)
        if type(value) is Copied:
            return value.value
        return value.load() if type(value) is Accumulator else value

    def bind(self, name: str, value: Any) -> None:
        held = self.names.get(name)
        self.trace.arrays.name(value)
        if type(held) is Accumulator:
            held.store(value)
        elif type(held) is Copied:
            raise Error(
                f"{name} is a copy of an accumulator, which this would not change: use another "
                "name, or assign the function's result to the accumulator"
            )
        else:
            self.names[name] = value

    def placed(self, error: Exception, node: ast.expr | ast.stmt) -> Exception:
        if isinstance(error, PlacedError) or self.trace.is_nest:  # `explain` names a nest's line
            return error
        reason = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
        placed = PlacedError(f"{self.place(node)}: {reason}\n    {self.line(node)}")
        placed.__cause__ = None if isinstance(error, Error) else error
        placed.__suppress_context__ = True
        return placed

    def place(self, node: ast.expr | ast.stmt) -> str:
        return f"{self.function.__code__.co_filename}:{node.lineno}: in {self.definition.name}"

    def here(self) -> str:
        assert self.statement
        return self.place(self.statement)

    def is_sure_to_run(self) -> bool:
        return not self.trace.conditions

    def line(self, node: ast.expr | ast.stmt) -> str:
        return self.definition.lines[node.lineno - 1].strip()

    @contextlib.contextmanager
    def at(self, step: Any) -> Iterator[None]:
        """Keeps apart what is learnt each time that the same code is traced."""
        outer = self.trace.path
        self.trace.path = (outer, step)
        try:
            yield
        finally:
            self.trace.path = outer

    @contextlib.contextmanager
    def conditionally(self) -> Iterator[None]:
        self.depth, self.trace.conditions = self.depth + 1, self.trace.conditions + 1
        yield
        self.depth, self.trace.conditions = self.depth - 1, self.trace.conditions - 1

    def called(self, node: ast.AST, function: Any, arguments: Sequence[Any], named: Names) -> Any:
        raise NotImplementedError

    def fork(
        self, join: Join, condition: Any, then: Callable[[], bool], otherwise: Callable[[], bool]
    ) -> bool:
        """Traces both branches. Each says whether its end can be reached, and so does this."""

        def traced(branch: Callable[[], bool]) -> None:
            self.names = dict(join.before)
            if branch():
                join.arrive(self.names)

        with self.conditionally():
            _core.trace_branches(
                operand(condition), lambda: traced(then), lambda: traced(otherwise)
            )
        self.names = join.result()
        return bool(join.arrivals)


def bound_arguments(
    definition: Definition,
    of: FunctionType | Closure,
    arguments: Sequence[Any],
    named: dict[str, Any],
) -> Names:
    parameters = definition.arguments
    is_plain = not (parameters.vararg or parameters.kwarg or parameters.kwonlyargs or named)
    if is_plain and len(arguments) == len(definition.positional):
        return dict(zip(definition.positional, arguments, strict=True))
    signature = signature_of(of)
    try:
        bound = signature.bind(*arguments, **named)
    except TypeError as error:
        raise Error(
            f"{definition.name}({', '.join(signature.parameters)}) was given "
            f"{len(arguments) + len(named)} arguments: {error}"
        ) from None
    left_out = [
        name
        for name, each in signature.parameters.items()
        if name not in bound.arguments and each.default is not each.empty
    ]
    bound.apply_defaults()
    if thread.reads and not isinstance(of, Closure):
        bound.arguments.update({name: thread.reads.default(of, name) for name in left_out})
    return dict(bound.arguments)


def signature_of(function: FunctionType | Closure) -> inspect.Signature:
    if not isinstance(function, Closure):
        return inspect.signature(function, follow_wrapped=False)
    of, kind = function.definition.arguments, inspect.Parameter
    groups = (
        (of.posonlyargs, kind.POSITIONAL_ONLY),
        (of.args, kind.POSITIONAL_OR_KEYWORD),
        ([of.vararg], kind.VAR_POSITIONAL),
        (of.kwonlyargs, kind.KEYWORD_ONLY),
        ([of.kwarg], kind.VAR_KEYWORD),
    )
    return inspect.Signature([
        kind(each.arg, how, default=function.defaults.get(each.arg, kind.empty))
        for group, how in groups
        for each in group
        if each
    ])  # fmt: skip
