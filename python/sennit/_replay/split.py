"""A function that cannot be replayed whole.

Python runs a copy of it, in which each statement first tries a replay of the run that it begins. As
that shows which statements go together, and which are Python's, the copy is written again with
fewer attempts.
"""

import ast
import collections
import copy
import os
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
from typing import Any

from .. import _core
from .._tracing.definition import Definition, appending, assigned_in, jumps_in, own_nodes
from .._tracing.liveness import captured_in, live_in
from .._tracing.reads import MISSING
from . import clock, hoisting, rewriting
from .explaining import Line
from .helpers import CallSite, looks_at_frames
from .hoisting import original_of
from .region import Failure, Passes
from .runs import Run
from .walk import OnlyNumbers
from .walker import Walker

MAY_RECORD = ast.Call | ast.AugAssign | ast.BinOp | ast.Slice | ast.For | ast.While
CALLS_FOR_EACH_TIMED = 64


def _may_record(statements: Sequence[ast.stmt]) -> bool:
    return any(isinstance(each, MAY_RECORD) for node in statements for each in own_nodes(node))


class Split:
    def __init__(
        self,
        function: FunctionType,
        definition: Definition,
        passes: Passes,
        decorate: Callable[[FunctionType], Any],
    ) -> None:
        """`decorate` is for its helpers."""
        self.function, self.definition, self.passes = function, definition, passes
        self.code = code = function.__code__
        self.locals = definition.locals | {*code.co_varnames, *code.co_cellvars}
        self._captured = captured_in(definition.node_body)
        self.body = hoisting.Hoister(self.locals, self._captured).simplified(definition.node_body)
        self.is_possible = not looks_at_frames(definition)
        self.failures: dict[ast.stmt, Failure] = {}  # to record a statement
        self.runs: dict[ast.stmt, Run] = {}  # by the first statement
        self.appending: set[ast.stmt] = set()  # loops that are recorded alone: see appends.py
        self.is_idle = False  # nothing in it is compiled, nor may be
        self._sites: dict[ast.Call, CallSite] = {}
        self._decorate = decorate
        self._reasons: dict[ast.stmt, str] = {}  # for the statements that Python runs
        self._copies: dict[bool, FunctionType] = {}  # by whether it is timed
        self._calls, self._total = 0, 0.0
        self._has_timed_a_compile = False  # if so, the next call's times replace those
        self._seconds = collections.defaultdict[int, float](float)  # by line, of the timed calls

    def note(self, body: Sequence[ast.stmt], failure: Failure) -> bool:
        """That a recording of those statements has failed. Returns whether the statement at fault
        is worth another attempt, as a loop that appends."""
        node = body[failure.statement]
        may_append = failure.meets_append or any(map(appending, ast.walk(original_of(node))))
        is_loop = isinstance(node, ast.For | ast.While) and not failure.is_of_all
        if is_loop and may_append and node not in self.appending:
            self.appending.add(node)
            self.compile_again()
            return True
        if failure.is_of_all or not failure.statement:
            failure = failure._replace(follows_result=False)
        for statement in body if failure.is_of_all else [body[failure.statement]]:
            self.failures[statement] = failure
            if statement in self.runs and not failure.follows_result:
                self.runs[statement]._failure = failure
        self.compile_again()
        return False

    def compile_again(self) -> None:
        self._copies = {}

    def forget_all_but(self, failures: dict[ast.stmt, Failure]) -> None:
        if failures != self.failures:
            self.failures, self.is_idle = failures, False
            self.compile_again()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        is_timed = self._calls % CALLS_FOR_EACH_TIMED == 0 or _core.explains_at_exit()
        self._calls += 1
        if self._has_timed_a_compile:
            is_timed, self._total = True, 0.0
            self._seconds.clear()
        function = self._copies.get(is_timed) or self._compile(is_timed)
        function.__defaults__ = self.function.__defaults__
        function.__kwdefaults__ = self.function.__kwdefaults__
        if not is_timed:
            return function(*args, **kwargs)
        start, left_out = clock.now(), clock.left_out()
        try:
            return function(*args, **kwargs)
        finally:
            self._total += clock.now() - start
            self._has_timed_a_compile = clock.left_out() != left_out

    def regions(self) -> Iterator[Any]:
        yield from self.runs.values()
        for site in self._sites.values():
            yield from site.helper._regions() if site.helper else ()

    def lines_in_python(self, share: float = 1) -> Iterator[Line]:
        """`share` is the part of the time that is spent in this function."""
        self._compile(is_timed=False)
        file, lines = os.path.basename(self.code.co_filename), dict[int, Line]()
        shares = {line: share * each / (self._total or 1) for line, each in self._seconds.items()}

        def add(line: int, how: str, reason: str, own: float | None) -> None:
            heading = f"{file}:{line} {how} on each call, since {reason}"
            lines.setdefault(line, Line(heading, self.definition.lines[line - 1].strip(), own))

        for statement, reason in self._reasons.items():
            failure = self.failures.get(statement)
            is_slight = failure and failure.is_of_all and not _may_record([statement])
            if not (is_slight or (failure and failure.cause is OnlyNumbers)):
                add(statement.lineno, "runs in Python", reason, shares.get(statement.lineno))
        for statement, failure in self.failures.items():
            if failure.follows_result:
                add(statement.lineno, "waits in Python for earlier lines", failure.reason, None)
        yield from (lines[line] for line in sorted(lines))
        for call, site in self._sites.items():
            if site.helper and site.helper._failure and site.helper._split:
                begins = max((line for line in shares if line <= call.lineno), default=0)
                yield from site.helper._split.lines_in_python(shares.get(begins, 0))

    def _why_never_recorded(self, node: ast.stmt, is_guarded: bool) -> str | None:
        """`is_guarded` says that code may go on after an exception here, and read any local."""
        if is_guarded and assigned_in(node):
            return "it assigns to a name inside `try` or `with`"
        if not hasattr(Walker, type(node).__name__):
            return f"it is a statement of `{ast.unparse(node).split()[0].strip(':')}`"
        if isinstance(node, ast.Raise):
            return "it raises"
        if jumps_in(node):
            return "it may leave a loop that runs in Python"
        shared = [
            name for name in assigned_in(node) if name in self._captured or name not in self.locals
        ]
        return f"it assigns to {shared[0]}, which other functions can see" if shared else None

    def _compile(self, is_timed: bool) -> FunctionType:
        writer = _Writer(self, is_timed)
        body = writer.block(self.body, set(), 0, is_guarded=False)
        self.runs, self._reasons, self.is_idle = writer.runs, writer.reasons, not writer.values
        values = writer.values | {
            "_sennit_missing": MISSING, "_sennit_clock": clock.now, "_sennit_seconds": self._seconds
        }  # fmt: skip
        made = rewriting.function_like(self.function, self.definition, body, values)
        self._copies[is_timed] = made
        return made


class _Writer:
    """Of one copy's body."""

    def __init__(self, split: Split, is_timed: bool) -> None:
        self._split, self._is_timed = split, is_timed
        self.runs: dict[ast.stmt, Run] = {}
        self.reasons: dict[ast.stmt, str] = {}
        self.values: dict[str, Any] = {}  # the runs and the call sites, by their names in the copy

    def _name_for(self, value: Any) -> str:
        self.values[name := f"_sennit_value_{len(self.values)}"] = value
        return name

    def _reason(self, node: ast.stmt, is_guarded: bool) -> str | None:
        failure = self._split.failures.get(node)
        if failure and not failure.follows_result:
            return failure.reason
        return self._split._why_never_recorded(node, is_guarded)

    def block(
        self, body: list[ast.stmt], live_after: set[str], depth: int, is_guarded: bool
    ) -> list[ast.stmt]:
        split, made, done = self._split, list[ast.stmt](), f"_sennit_done_{depth}"
        reasons = [self._reason(node, is_guarded) for node in body]
        settled = reach = 0  # where the runs so far are sure to end, and may end
        for place, node in enumerate(body):
            ends = (
                k
                for k in range(place + 1, len(body))
                if reasons[k] or body[k] in split.failures or split.appending & {node, body[k]}
            )
            end, may_be_done = next(ends, len(body)), place < reach
            if reason := reasons[place]:
                self.reasons[node] = reason
            run = None
            if place >= settled and not reason and _may_record(body[place:end]):
                run = self._run(body[place:], end - place, live_after)
                settled, reach = end if run._entries else settled, end
            live = live_after | live_in(body[place + 1 :])
            own = [node] if place < settled else self._in_python(node, live, depth + 1, is_guarded)
            if run:
                own = rewriting.attempt(run, self._name_for(run), done, place, own)
            if run and not may_be_done:
                made += rewriting.starting(done, node)
            made += rewriting.unless_done(done, place, own) if may_be_done else own
        return made

    def _run(self, statements: list[ast.stmt], length: int, live_after: set[str]) -> Run:
        run = self._split.runs.get(statements[0])
        if not run or run._failure or len(run.body) != length:
            run = Run(self._split, statements, length, live_after)
        self.runs[statements[0]] = run
        return run

    def _in_python(
        self, node: ast.stmt, live: set[str], depth: int, is_guarded: bool
    ) -> list[ast.stmt]:
        made: Any = copy.copy(node)
        if isinstance(node, ast.For | ast.While | ast.If):
            if not isinstance(node, ast.If):
                live = live | live_in([node]) | live_in(node.body) | live_in(node.orelse)
            made.body, made.orelse = (
                self.block(part, live, depth, is_guarded) for part in (node.body, node.orelse)
            )
        elif isinstance(node, ast.Try | ast.With):
            made.body = self.block(node.body, set(), depth, is_guarded=True)
        elif isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr | ast.Return):
            made = rewriting.with_call_sites(node, self._site_for)
            if self._is_timed and _may_record([node]):
                return rewriting.timed(made, node.lineno)
        return [made]

    def _site_for(self, call: ast.Call) -> str | None:
        split = self._split
        site = split._sites.setdefault(call, CallSite(split._decorate, split.compile_again))
        return None if site.is_idle else self._name_for(site)
