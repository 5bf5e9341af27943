"""A function that cannot be replayed whole.

Python runs a copy of it, in which each run of statements that can be recorded first tries a replay.
If that does not suit, the statements themselves follow.
"""

import __future__

import ast
import copy
import itertools
import os
from collections.abc import Iterator, Sequence
from types import CellType, FunctionType
from typing import Any

from .._numbers.number import Number
from .._numpy.array import Array
from .._tracing.definition import Definition, assigned_in, jumps_in, own_nodes
from .._tracing.dynamic import Dynamic
from .._tracing.liveness import assigned_in_all, live_in, loaded_in, loaded_in_all
from .._tracing.reads import MISSING
from .._tracing.source import codes_in
from .._tracing.stand_ins import Unproved
from .branches import NEXT, RESULT, Either, Exits, holds
from .region import Failure, Passes, Region
from .results import Results
from .walk import TOO_LITTLE, Walk
from .walker import Walker, name_arrays, names_at_end, walked

# Code that names one of these can read a local that its syntax does not show.
SEE_LOCALS = {"locals", "vars", "dir", "eval", "exec", "breakpoint"}
NAME = "_sennit_function"
MAY_RECORD = ast.Call | ast.AugAssign | ast.BinOp | ast.Slice
ONLY_NUMBERS = "it has no loop to record"


class Statements(Region):
    """It takes the values of `inputs`, and gives those of `outputs` and then what is returned.
    Each of those may be MISSING."""

    def __init__(self, split: "Split", body: Sequence[ast.stmt], live_after: set[str]) -> None:
        super().__init__(split.passes)
        self.split, self.body = split, body
        self.inputs = sorted(live_in(body) & split.locals)
        self.outputs, self._live_after = sorted(assigned_in_all(body)), live_after

    def _output(self, frame: Walker, name: str) -> Any:
        """A name that nothing will read must still let go of its old value. It gets its new one
        only if that costs nothing."""
        value = frame.names.get(name, MISSING)
        is_free = frame.reads.register_of(value) is not None or type(value) in (int, float, str)
        return (
            value
            if name in self._live_after
            or value is MISSING
            or (is_free and not isinstance(value, Number))
            else None
        )

    def _call_slowly(self, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        result = self._attempt(positional, named)
        if failure := self._failure:
            is_of_all = failure.reason in (TOO_LITTLE, ONLY_NUMBERS)
            for statement in self.body if is_of_all else [self.body[failure.statement]]:
                self.split.note(statement, failure)
        return result

    def _walk_function(self, walk: Walk, function: Any, arguments: Sequence[Any]) -> Any:
        return walked(walk, function, arguments, {})

    def _walk(self, walk: Walk, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        reads, frame = walk.reads, Walker(walk, self.split.definition, self.split.function)
        walk.frames.append(frame)
        for place, (name, value) in enumerate(zip(self.inputs, positional, strict=True)):
            reads.statement = next(k for k, of in enumerate(self.body) if name in loaded_in(of))
            frame.names[name] = reads.item(0, place, value)
        name_arrays(frame)
        frame.wanted = frozenset(self._live_after)
        exits = run_each(frame, self.body)
        may_call = any(isinstance(each, ast.Call) for node in self.body for each in own_nodes(node))
        if not (walk.calls or may_call):
            raise Unproved(ONLY_NUMBERS)
        frame.names = exits[NEXT].names if NEXT in exits else {}
        outputs = [self._output(frame, name) for name in self.outputs]
        return *outputs, names_at_end(frame, exits, MISSING)[RESULT]

    def _finish_of(self, walk: Walk, results: Results, result: Any) -> Any:
        parts, last = [], walk.reads.statement
        for name, value in zip([*self.outputs, ""], result, strict=True):
            setters = [k for k, each in enumerate(self.body) if name in assigned_in(each)]
            walk.reads.statement = setters[-1] if setters else last
            parts.append(results.of(value))
        return lambda registers: [part(registers) for part in parts]


def run_each(frame: Walker, body: Sequence[ast.stmt]) -> Exits:
    """Keeps count, so that a failure names its statement."""

    def execute(node: ast.stmt) -> None:
        frame.reads.statement = body.index(node)
        read = [frame.names.get(name) for name in live_in([node])]
        frame.walk.follows_result = holds(read, Dynamic | Either | Array)
        frame.execute(node)

    exits = frame.exits_of(lambda: frame.run(body, execute))
    frame.walk.follows_result = False
    return exits


class Split:
    def __init__(self, function: FunctionType, definition: Definition, passes: Passes) -> None:
        self.function, self.definition, self.passes = function, definition, passes
        self.code = code = function.__code__
        self.locals = definition.locals | {*code.co_varnames, *code.co_cellvars}
        self.body = self._simplified(definition.node_body)
        self.is_possible = not loaded_in_all(self.body) & SEE_LOCALS
        self.failures: list[tuple[ast.stmt, Failure]] = []  # to record a statement
        self.in_python: dict[ast.stmt, str] = {}  # with the reasons
        self.regions: dict[tuple[ast.stmt, ...], Statements] = {}
        self._compiled: FunctionType | None = None

    def note(self, statement: ast.stmt, failure: Failure) -> None:
        self.failures.append((statement, failure))
        self._compiled = None

    def forget_all_but(self, count: int) -> None:
        """The failures after the first `count`."""
        if len(self.failures) > count:
            self.failures, self._compiled = self.failures[:count], None
            self.regions = {body: each for body, each in self.regions.items() if not each._failure}

    def compiled(self) -> FunctionType:
        if (made := self._compiled) is None:
            made = self._compiled = self._compile()
        made.__defaults__, made.__kwdefaults__ = (
            self.function.__defaults__,
            self.function.__kwdefaults__,
        )
        return made

    def lines_in_python(self) -> Iterator[str]:
        self.compiled()
        file, reasons = os.path.basename(self.code.co_filename), dict[int, str]()
        for statement, reason in self.in_python.items():
            reasons.setdefault(statement.lineno, f"runs in Python on each call, since {reason}")
        for statement, failure in self.failures:
            reason = f"waits in Python for earlier lines on each call, since {failure.reason}"
            reasons.setdefault(statement.lineno, reason)
        for line, reason in sorted(reasons.items()):
            if not reason.endswith(ONLY_NUMBERS):
                yield f"{file}:{line} {reason}"
                yield f"  {self.definition.lines[line - 1].strip()}"

    def _simplified(self, body: Sequence[ast.stmt]) -> list[ast.stmt]:
        """Takes the call out of `self.total = call()` and `float(call())`, so that it may fuse."""
        simple: list[ast.stmt] = []
        for node in map(copy.copy, body):
            if isinstance(node, ast.For | ast.While | ast.If):
                node.body, node.orelse = self._simplified(node.body), self._simplified(node.orelse)
            value = (
                getattr(node, "value", None)
                if isinstance(node, ast.Assign | ast.Return | ast.Expr)
                else None
            )
            if (
                isinstance(value, ast.Call)
                and getattr(value.func, "id", "") in ("float", "int", "bool", "print")
                and value.args
                and isinstance(value.args[0], ast.Call)
            ):
                node.value = value = copy.copy(value)  # type: ignore[attr-defined]
                value.args = [self._named(value.args[0], node, simple), *value.args[1:]]
            elif (
                isinstance(node, ast.Assign)
                and isinstance(value, ast.Call | ast.BinOp)
                and _stores_to_object(node)
                and not _stores_to_slice(node)
            ):
                node.value = name = self._named(value, node, simple)
                if len(node.targets) == 1:  # `target, name = name, None`, so that it keeps nothing
                    node.targets = [
                        ast.Tuple([*node.targets, ast.Name(name.id, ast.Store())], ast.Store())
                    ]
                    node.value = ast.Tuple([name, ast.Constant(None)], ast.Load())
                    ast.fix_missing_locations(node)
            simple.append(node)
        return simple

    def _named(self, value: ast.expr, user: ast.stmt, before: list[ast.stmt]) -> ast.Name:
        name = f"_sennit_{len(self.locals)}"
        self.locals.add(name)
        assign = ast.Assign([ast.copy_location(ast.Name(name, ast.Store()), value)], value)
        vars(assign)["label"] = getattr(getattr(user, "targets", [None])[0], "attr", "")
        before.append(ast.copy_location(assign, user))
        return ast.copy_location(ast.Name(name, ast.Load()), value)

    def _why_in_python(self, node: ast.stmt, is_guarded: bool) -> str | None:
        """`is_guarded` says that code may go on after an exception here, and read any local."""
        for statement, failure in self.failures:
            if statement is node and not failure.follows_result:
                return failure.reason
        if is_guarded and assigned_in(node):
            return "it assigns to a name inside `try` or `with`"
        if not hasattr(Walker, type(node).__name__):
            return f"it is a statement of `{ast.unparse(node).split()[0].strip(':')}`"
        if isinstance(node, ast.Raise):
            return "it raises"
        if jumps_in(node):
            return "it may leave a loop that runs in Python"
        if isinstance(node, ast.Assign) and _stores_to_object(node) and not _stores_to_slice(node):
            return "it assigns to an attribute or an item"
        shared = [
            name
            for name in assigned_in(node)
            if name in self.code.co_cellvars or name not in self.locals
        ]
        return f"it assigns to {shared[0]}, which other functions can see" if shared else None

    def _rewritten(
        self,
        body: list[ast.stmt],
        live_after: set[str],
        regions: list[Statements],
        is_guarded: bool = False,
    ) -> list[ast.stmt]:
        made: list[ast.stmt] = []
        done = 0
        for is_tried, group in itertools.groupby(
            body, lambda node: not self._why_in_python(node, is_guarded)
        ):
            run = tuple(group)
            if is_tried:
                for part in self._cut(run):
                    done += len(part)
                    made += self._tried(part, live_after | live_in(body[done:]), regions)
                continue
            for node in run:
                done += 1
                self.in_python[node] = self._why_in_python(node, is_guarded) or ""
                if isinstance(node, ast.For | ast.While | ast.If):
                    live = live_after | live_in(body[done:])
                    if not isinstance(node, ast.If):
                        live |= live_in([node]) | live_in(node.body) | live_in(node.orelse)
                    node = copy.copy(node)
                    node.body, node.orelse = (
                        self._rewritten(part, live, regions, is_guarded)
                        for part in (node.body, node.orelse)
                    )
                elif isinstance(node, ast.Try | ast.With):
                    node = copy.copy(node)
                    node.body = self._rewritten(node.body, set(), regions, is_guarded=True)
                made.append(node)
        return made

    def _cut(self, run: tuple[ast.stmt, ...]) -> Iterator[tuple[ast.stmt, ...]]:
        """Before each statement that has to know what earlier ones compute."""
        cuts = {statement for statement, _ in self.failures}
        ends = [0, *(k for k in range(1, len(run)) if run[k] in cuts), len(run)]
        return (run[first:last] for first, last in itertools.pairwise(ends))

    def _tried(
        self, run: tuple[ast.stmt, ...], live_after: set[str], regions: list[Statements]
    ) -> list[ast.stmt]:
        if not any(isinstance(each, MAY_RECORD) for node in run for each in own_nodes(node)):
            return list(run)
        region = self.regions.get(run) or Statements(self, run, live_after)
        regions.append(region)
        own = f"_sennit_regions[{len(regions) - 1}]"
        lines = [
            "_sennit_found = _sennit_missing",
            f"if not {own}._failure:",  # the call in which it fails may go on for long
            "    try:",
            f"        _sennit_given = ({''.join(f'{name}, ' for name in region.inputs)})",
            "    except NameError:",
            "        pass",
            "    else:",
            f"        _sennit_found = {own}(*_sennit_given)",
            "        del _sennit_given",
            "if _sennit_found is not _sennit_missing:",
            *(
                f"    if _sennit_found[{k}] is not _sennit_missing: {name} = _sennit_found[{k}]"
                for k, name in enumerate(region.outputs)
            ),
            "    if _sennit_found[-1] is not _sennit_missing: return _sennit_found[-1]",
            "    del _sennit_found",
        ]
        attempt: Any = ast.parse("\n".join(lines)).body
        for node in ast.walk(ast.Module(attempt, [])):
            ast.copy_location(node, run[0])
        attempt[-1].orelse = list(run)
        return list(attempt)

    def _compile(self) -> FunctionType:
        code, regions = self.code, list[Statements]()
        self.in_python = {}
        body = self._rewritten(self.body, set(), regions)
        self.regions = {tuple(each.body): each for each in regions}
        cells = dict(zip(code.co_freevars, self.function.__closure__ or (), strict=True))
        cells |= {"_sennit_regions": CellType(regions), "_sennit_missing": CellType(MISSING)}
        # In a class of nearly the same name, private names are mangled alike.
        scopes = code.co_qualname.split(".")[:-1]
        classes = [
            name
            for name, after in zip(scopes, [*scopes[1:], ""], strict=False)
            if "<locals>" not in (name, after)
        ]
        scope = f"class ____{classes[-1]}:" if classes else "if True:"
        tree: Any = ast.parse(f"def outer({', '.join(cells)}):\n {scope}\n  def {NAME}(): pass")
        function = tree.body[0].body[0].body[0]
        function.args, function.body = _bare(self.definition.arguments), body
        ast.fix_missing_locations(tree)
        flags = code.co_flags & __future__.annotations.compiler_flag
        module = compile(tree, code.co_filename, "exec", flags, dont_inherit=True)
        made = next(each for each in codes_in(module) if each.co_name == NAME)
        made = made.replace(co_name=code.co_name, co_qualname=code.co_qualname)
        closure = tuple(cells[name] for name in made.co_freevars)
        return FunctionType(made, self.function.__globals__, closure=closure)


def _stores_to_object(node: ast.Assign) -> bool:
    places = (each for target in node.targets for each in ast.walk(target))
    return any(isinstance(each, ast.Attribute | ast.Subscript) for each in places)


def _stores_to_slice(node: ast.Assign) -> bool:
    """Or to what a mask selects."""
    return any(
        isinstance(each, ast.Slice | ast.Compare) or getattr(each, "value", None) is ...
        for target in node.targets
        for each in ast.walk(target)
    )


def _bare(arguments: ast.arguments) -> ast.arguments:
    """With no defaults, which the function itself holds, and no annotations."""
    bare = copy.deepcopy(arguments)
    bare.defaults, bare.kw_defaults = [], [None] * len(bare.kwonlyargs)
    for node in ast.walk(bare):
        if isinstance(node, ast.arg):
            node.annotation = None
    return bare
