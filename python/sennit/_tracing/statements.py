"""Traces a kernel's statements. Each returns whether the one after it can be reached."""

import ast
import operator
from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .._core import Error, Exit
from .._numbers.arithmetic import is_known
from .._numbers.kind import INT
from .._numbers.number import Val, Variable, bounded, bounds_of, described, operand
from .accumulators import Accumulator
from .definition import assigned_in, has_break_or_continue
from .expressions import ARITHMETIC, Expressions, unpacked, unsupported
from .frame import RESULT
from .join import BROKE, Join, LoopJoin
from .sequences import Counted, List, ListArray, counted, is_written_out, written_out
from .window import Window, greatest, least

# A short range is unrolled, so that its variable can pick from tuples and needs no register.
LONGEST_UNROLLED_RANGE = 8
MOST_UNROLLED_COPIES = 64


class Statements(Expressions):
    def run(self, statements: Sequence[ast.stmt]) -> bool:
        for node in statements:
            try:
                execute = getattr(self, type(node).__name__, None)
                if execute is None:
                    raise unsupported(node)
                if execute(node) is False:
                    return False
            except Exception as error:
                raise self.placed(error, node)  # noqa: B904
        return True

    def Pass(self, node: ast.Pass) -> None:
        pass

    def Expr(self, node: ast.Expr) -> None:
        self.lends = isinstance(node.value, ast.Call)
        self.value(node.value)
        self.lends = False

    def Assert(self, node: ast.Assert) -> None:
        holds = self.test(node.test)
        if not is_known(holds) or (self.depth and not holds):
            raise Error("an assert that depends on the data is not supported in a kernel")
        if not holds:
            raise AssertionError(self.value(node.msg) if node.msg else "it does not hold")

    def FunctionDef(self, node: ast.FunctionDef) -> None:
        if any(
            getattr(self.value(each), "__name__", "") != "kernel" for each in node.decorator_list
        ):
            raise Error("a function defined in a kernel takes no decorator")
        self.bind(node.name, self.Lambda(node))

    def Assign(self, node: ast.Assign) -> None:
        self.being_assigned = assigned_in(node)
        value = self.value(node.value)
        self.being_assigned = ()
        for target in node.targets:
            self.assign(target, value)

    def AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.value(node.value))

    def assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self.bind(target.id, value)
        elif isinstance(target, ast.Tuple | ast.List):
            for part, item in unpacked(target.elts, value):
                self.assign(part, item)
        elif isinstance(target, ast.Subscript):
            self._store(self.owner_of(target), self.value(target.slice), value)
        else:
            raise Error("a kernel cannot assign to an attribute: use an array, or a Variable")

    def _store(self, owner: Any, key: Any, value: Any) -> None:
        if isinstance(owner, Window):
            owner[key] = value
        elif isinstance(owner, Accumulator):
            owner.update_item(key, lambda _: value)
        elif isinstance(owner, List):
            owner.store(self.trace, value)
        else:
            raise Error(
                f"a kernel can assign only to an array, or a list that it made, and this is "
                f"{described(owner)}"
            )

    def AugAssign(self, node: ast.AugAssign) -> None:
        target = node.target

        def updated(old: Any) -> Any:
            if isinstance(old, Variable):
                in_place = getattr(operator, f"__i{ARITHMETIC[type(node.op)]}__")
                return in_place(old, self.value(node.value))
            if isinstance(old, list | ListArray):
                raise Error("a list cannot change its length in a kernel")
            return self.combined(node, node.op, old, self.value(node.value))

        if isinstance(target, ast.Subscript):
            owner, key = self.owner_of(target), self.value(target.slice)
            if isinstance(owner, Accumulator):
                owner.update_item(key, updated)
            elif not isinstance(new := updated(self.item(target, owner, key)), Variable):
                self._store(owner, key, new)
        elif not isinstance(new := updated(self.value(target)), Variable):
            self.assign(target, new)

    def If(self, node: ast.If) -> bool:
        if self._keeps_extreme(node):
            return True
        condition = self.test(node.test)
        if is_known(condition):
            return self.run(node.body if condition else node.orelse)
        join = Join(self.trace, node, self.names)
        return self.fork(
            join, condition, lambda: self.run(node.body), lambda: self.run(node.orelse)
        )

    def _keeps_extreme(self, node: ast.If) -> bool:
        """Takes `if x > m: m = x` as `m = max(m, x)`, since an accumulator cannot be tested."""
        match node:
            case ast.If(
                ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() as op], [right]),
                [ast.Assign([ast.Name(name)], value)],
                [],
            ) if type(held := self.names.get(name)) is Accumulator:
                is_greater = isinstance(op, ast.Gt | ast.GtE)
                for new, old, rises in ((left, right, is_greater), (right, left, not is_greater)):
                    if getattr(old, "id", None) == name and ast.dump(new) == ast.dump(value):
                        held.store((greatest if rises else least)(held.load(), self.value(value)))
                        return True
        return False

    def Return(self, node: ast.Return) -> bool:
        value = self.value(node.value) if node.value else None
        if self.is_kernel and value is not None:
            raise Error(
                "nothing takes what a kernel returns: store it in an array, or add it to an "
                "accumulator"
            )
        assert self.returns
        if self.depth or self.definition.jumps_out:
            self.returns.arrive({RESULT: value})
        else:
            self.returns.before = {RESULT: value}
            self.returns.arrivals.append(self.returns.before)
        if node not in self.definition.last_returns:
            _core.trace_exit(Exit.Return)
        return False

    def Break(self, node: ast.Break | None = None) -> bool:
        self.loops[-1].arrive(self.names | {BROKE: node is not None})
        _core.trace_exit(Exit.Break)
        return False

    def Continue(self, node: ast.Continue) -> bool:
        self.loops[-1].go_round(self.names)
        _core.trace_exit(Exit.Continue)
        return False

    def _loop(
        self, node: ast.For | ast.While, trace_it: Callable[[LoopJoin], None], ends_at_head: bool
    ) -> bool:
        """`trace_it` records the loop."""
        join = LoopJoin(self.trace, node, self.names, assigned_in(node), ends_at_head)
        self.loops.append(join)
        self.depth += 1
        try:
            trace_it(join)
        except Exception:
            join.stop_probing()
            raise
        self.depth -= 1
        self.loops.pop()
        if not join.arrivals:
            return False
        self.names = join.result()
        broke = self.names.pop(BROKE)
        if not node.orelse:
            return True
        self.names[BROKE] = broke
        broke = self.look_up(BROKE)
        del self.names[BROKE]
        if is_known(broke):
            return broke or self.run(node.orelse)
        after = Join(self.trace, (node, "else"), self.names)
        return self.fork(after, broke, lambda: True, lambda: self.run(node.orelse))

    def While(self, node: ast.While) -> bool:
        def one_pass(join: LoopJoin) -> None:
            self.names = join.enter()
            condition = self.test(node.test)
            if is_known(condition):
                goes_on = condition or self.Break()
            else:
                test = Join(self.trace, (node, "test"), self.names)
                goes_on = self.fork(test, condition, lambda: True, self.Break)
            if goes_on and self.run(node.body):
                join.go_round(self.names)
            if self.trace.is_stale and not join.arrivals:
                self.names = join.enter()
                self.Break()  # so that the rest is traced, and this pass learns all that it can

        return self._loop(
            node, lambda join: _core.trace_while(lambda: True, lambda: one_pass(join)), False
        )

    def For(self, node: ast.For) -> bool:
        items = self.value(node.iter)
        if is_written_out(items) and not has_break_or_continue(node):
            return self._unrolled(node, written_out(items))
        over = counted(items)
        if over.is_fixed and (over.length == 0 or self._is_short(node, over)):
            return self._unrolled(node, tuple(over))

        def one_pass(join: LoopJoin, counter: int) -> None:
            self.names = join.enter()
            first, last = bounds_of(over.lo)[0], bounds_of(over.hi)[1] - 1
            self.assign(node.target, over.item(bounded(Val(counter, INT), first, max(first, last))))
            if self.run(node.body):
                join.go_round(self.names)

        def trace_it(join: LoopJoin) -> None:
            if bounds_of(over.lo)[1] >= bounds_of(over.hi)[0]:  # it may make no pass
                join.arrive(self.names | {BROKE: False})
            _core.trace_serial(operand(over.lo), operand(over.hi), lambda k: one_pass(join, k))

        return self._loop(node, trace_it, ends_at_head=True)

    def _is_short(self, node: ast.For, over: Counted) -> bool:
        is_small = self.trace.unrolled * over.length <= MOST_UNROLLED_COPIES
        return (
            over.length <= LONGEST_UNROLLED_RANGE and is_small and not has_break_or_continue(node)
        )

    def _unrolled(self, node: ast.For, items: Sequence[Any]) -> bool:
        outer = self.trace.unrolled
        self.trace.unrolled *= len(items)
        try:
            for place, item in enumerate(items):
                with self.at((node, place)):
                    self.assign(node.target, item)
                    if not self.run(node.body):
                        return False
        finally:
            self.trace.unrolled = outer
        return self.run(node.orelse)
