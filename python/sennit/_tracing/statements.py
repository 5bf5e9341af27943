"""Traces a kernel's statements. Each returns whether the one after it can be reached."""

import ast
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._core import Error, Exit, Op
from .._numbers.arithmetic import is_known, negation
from .._numbers.checks import MOST_VALUES, assuming, require
from .._numbers.kind import EXACT
from .._numbers.number import Chosen, Variable, bounds_of, described, operand, plain
from .._numpy import operations
from .._numpy.array import Selected, acts_as_array
from . import attributes
from .accumulators import Accumulator
from .definition import appending, assigned_in, has_break_or_continue, is_harmless
from .expressions import ARITHMETIC, OPERATORS, Expressions, mangled, traced, unpacked, unsupported
from .frame import RESULT
from .join import BROKE, Join, LoopJoin
from .library import Text, is_whole_array, joined, picked, text_of
from .liveness import assigned_in_all, read_later_by
from .overflow import update_variable
from .sequences import Counted, List, ListArray, counted
from .window import Window

# A short range is unrolled, so that its variable can pick from tuples and needs no register.
LONGEST_UNROLLED_RANGE = 8


class Statements(Expressions):
    def run(self, statements: Sequence[ast.stmt]) -> bool:
        for node in statements:
            try:
                self.statement = node
                self.trace.statements += self.trace.repeats()
                execute = getattr(self, type(node).__name__, None)
                if execute is None:
                    raise unsupported(node)
                if execute(node) is False:
                    return False
                self.lowering.settle()
            except Exception as error:
                raise self.placed(error, node)  # noqa: B904
        return True

    def Pass(self, node: ast.Pass) -> None:
        pass

    def Expr(self, node: ast.Expr) -> None:
        parts, append = appending(node), self.trace.append
        if not (parts and append and append(self, *parts)):
            self.value(node.value)

    def Assert(self, node: ast.Assert) -> bool:
        def message() -> Text:
            words = self.value(node.msg) if node.msg else self.line(node)
            return _exception_text(AssertionError, [words])

        if not __debug__:  # as under `python -O`
            return True
        return self._check(self.test(node.test), message, [node.msg] if node.msg else [])

    def Raise(self, node: ast.Raise, unless: Any = False) -> bool:
        given = node.exc.args if isinstance(node.exc, ast.Call) else []

        def message() -> Text:
            raised = node.exc and self.value(getattr(node.exc, "func", node.exc))
            if isinstance(raised, BaseException):
                return _exception_text(type(raised), raised.args)
            if not (isinstance(raised, type) and issubclass(raised, BaseException)):
                raise Error("a kernel can raise only an exception, as in raise ValueError(message)")
            return _exception_text(raised, self.values(given))

        self.statement = node
        return self._check(unless, message, given)

    def _check(self, holds: Any, message: Callable[[], Text], reads: Sequence[ast.expr]) -> bool:
        """`message` evaluates `reads`, which Python does only if the check fails."""

        def fail() -> None:
            text = message()
            require(False, text.format, *text.values)

        if is_known(holds):
            if not holds:
                fail()
            return bool(holds)
        if all(map(is_harmless, reads)):
            with assuming(holds, False):
                text = message()
            require(holds, text.format, *text.values)
        else:
            with self.conditionally():
                _core.trace_branches(operand(negation(holds)), fail, lambda: None)
        return True

    def FunctionDef(self, node: ast.FunctionDef) -> None:
        if any(
            getattr(self.value(each), "__name__", "") != "kernel" for each in node.decorator_list
        ):
            raise Error("a function defined in a kernel takes no decorator")
        self.bind(node.name, self.Lambda(node))

    def Assign(self, node: ast.Assign) -> None:
        has_generator = ast.GeneratorExp in map(type, iterated(node.value))
        if has_generator and isinstance(node.targets[0], ast.Name):
            raise Error("a kernel cannot keep a generator: make a tuple or a list of it")
        value = self.value(node.value)
        if len(node.targets) > 1 or isinstance(node.targets[0], ast.Tuple | ast.List):
            self.lowering.settle()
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
            self._assign_attribute(target, value)

    def _assign_attribute(self, target: Any, value: Any) -> None:
        if not self.trace.is_nest:
            raise Error("a kernel cannot assign to an attribute: use an array, or a Variable")
        owner, name = self.value(target.value), mangled(target.attr, self.function)
        if not attributes.is_plain(owner, name):
            raise Error(f"it assigns to {ast.unparse(target)}")
        if (key := attributes.key_of(owner._register, name)) not in self.trace.attributes:
            self.trace.attributes[key], self.trace.is_stale = (owner, name), True
        self.trace.writes += 1
        self.bind(key, value)

    def _store(self, owner: Any, key: Any, value: Any) -> None:
        self.trace.writes += 1
        if operations.is_for_arrays(owner, key) or (
            type(owner) is Window and (is_whole_array(value) or isinstance(value, list))
        ):
            operations.store(self.lowering, owner, key, value)
        elif isinstance(owner, Window):
            self.lowering.settle()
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

        name = ARITHMETIC[type(node.op)]

        def updated(old: Any) -> Any:
            if isinstance(old, Variable):
                update_variable(self.trace, old, name, self.value(node.value))
                return old
            if isinstance(plain(old), Chosen):
                raise Error("this is a Variable on only some paths: take its get() first")
            if isinstance(old, list | ListArray):
                raise Error("a list cannot change its length in a kernel")
            if isinstance(old, dict | set | bytearray):
                raise Error(f"a kernel cannot change {described(old)}")
            if acts_as_array(old) or type(old) is Selected:
                function = OPERATORS[type(node.op)]
                return operations.update(self.lowering, function, old, self.value(node.value))
            if isinstance(old, np.ndarray):
                raise Error("an array of no dimensions is only a number here: use a Variable")
            other = self.value(node.value)
            if (result := self.special(node, f"i{name}", old, other)) is not NotImplemented:
                return result
            return traced(self.combined(node, node.op, old, other))

        if isinstance(target, ast.Subscript):
            owner, key = self.owner_of(target), self.value(target.slice)
            self.lowering.settle()  # the key is used twice
            if isinstance(owner, Accumulator):
                owner.update_item(key, updated)
            else:
                new = updated(old := self.item(target, owner, key))
                is_in_place = isinstance(new, Variable) or operations.is_changed_in_place(
                    owner, key, old
                )
                if not is_in_place:
                    self._store(owner, key, new)
        elif not isinstance(new := updated(old := self.value(target)), Variable) and new is not old:
            self.assign(target, new)

    def If(self, node: ast.If) -> bool:
        if self._keeps_extreme(node):
            return True
        condition = self.test(node.test)
        if is_known(condition):
            return self.run(node.body if condition else node.orelse)
        if isinstance(node.body[0], ast.Raise):  # a check needs no branch
            self.Raise(node.body[0], unless=negation(condition))
            return self.run(node.orelse)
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
                        held.store(
                            picked(Op.Max if rises else Op.Min, held.load(), self.value(value))
                        )
                        return True
        return False

    def Return(self, node: ast.Return) -> bool:
        value = self.value(node.value) if node.value else None
        self.lowering.settle()
        if self.is_kernel and value is not None:
            raise Error(
                "nothing takes what a kernel returns: store it in an array, or add it to an "
                "accumulator"
            )
        assert self.returns
        names = {RESULT: value, **attributes.among(self.names)}
        if self.depth or self.definition.jumps_out:
            self.returns.arrive(names)
        else:
            self.returns.before = names
            self.returns.arrivals.append(self.returns.before)
        if node not in self.definition.last_returns:
            _core.trace_exit(Exit.Return)
            self.trace.conditions += 1
        return False

    def Break(self, node: ast.Break) -> bool:
        return self._leave_loop(skips_else=True)

    def _leave_loop(self, skips_else: bool = False) -> bool:
        self.loops[-1].arrive(self.names | {BROKE: skips_else})
        _core.trace_exit(Exit.Break)
        return False

    def Continue(self, node: ast.Continue) -> bool:
        self.loops[-1].go_round(self.names)
        _core.trace_exit(Exit.Continue)
        return False

    def _loop(
        self, node: ast.For | ast.While, trace_it: Callable[[LoopJoin], None], most_passes: int
    ) -> bool:
        """`trace_it` records the loop."""
        assigned = *assigned_in(node), *attributes.among(self.names)
        join = LoopJoin(self.trace, node, self.names, assigned, isinstance(node, ast.For))
        self.loops.append(join)
        self.trace.loop_lengths.append(most_passes)
        with self.conditionally():
            trace_it(join)
        self.trace.loop_lengths.pop()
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
                goes_on = condition or self._leave_loop()
            else:
                test = Join(self.trace, (node, "test"), self.names)
                goes_on = self.fork(test, condition, lambda: True, self._leave_loop)
            if goes_on and self.run(node.body):
                join.go_round(self.names)
            if self.trace.is_stale and not join.arrivals:
                self.names = join.enter()
                self._leave_loop()  # so that this pass goes on, and learns all that it can

        return self._loop(
            node, lambda join: _core.trace_while(lambda: True, lambda: one_pass(join)), EXACT
        )

    def For(self, node: ast.For) -> bool:
        """A generator's items are all worked out first, so the loop must not change them."""
        for of in iterated(node.iter):
            if not isinstance(of, ast.GeneratorExp):
                continue
            if not is_harmless(of.elt):
                raise Error("a `for` cannot take a generator that reads arrays: make it a list")
            if names := read_later_by(of) & assigned_in_all(node.body):
                raise Error(
                    f"this loop changes {min(names)}, which its generator reads: make a list"
                )
        generators, writes = self.trace.generators, self.trace.writes
        over = self.items_for(node)
        reads_arrays = self.trace.generators > generators
        goes_on = self.go_through(node, over)
        if reads_arrays and self.trace.writes > writes:
            raise Error(
                "a `for` that writes cannot take a generator that reads arrays: make it a list"
            )
        return goes_on

    def items_for(self, node: ast.For) -> Counted:
        return counted(self.value(node.iter))

    def go_through(self, node: ast.For, over: Counted) -> bool:
        self.lowering.settle()
        if over.is_fixed and self._unrolls(node, over):
            return self._unrolled(node, over)

        def one_pass(join: LoopJoin, counter: int) -> None:
            self.names = join.enter()
            self.assign(node.target, over.item_at(counter))
            if self.run(node.body):
                join.go_round(self.names)

        def trace_it(join: LoopJoin) -> None:
            if bounds_of(over.lo)[1] >= bounds_of(over.hi)[0]:  # it may make no pass
                join.arrive(self.names | {BROKE: False})
            _core.trace_serial(operand(over.lo), operand(over.hi), lambda k: one_pass(join, k))

        return self._loop(node, trace_it, over.longest)

    def _unrolls(self, node: ast.For, over: Counted) -> bool:
        is_small = self.trace.unrolled * over.length <= self.trace.most_copies
        is_short = over.length <= LONGEST_UNROLLED_RANGE and is_small
        return over.length == 0 or (
            (is_short or over.has_objects) and not has_break_or_continue(node)
        )

    def _unrolled(self, node: ast.For, items: Counted) -> bool:
        outer = self.trace.unrolled
        self.trace.unrolled *= items.length
        try:
            for place, item in enumerate(items):
                with self.at((node, place)):
                    self.assign(node.target, item)
                    if not self.run(node.body):
                        return False
        finally:
            self.trace.unrolled = outer
        return self.run(node.orelse)


def _exception_text(raised: type, arguments: Sequence[Any]) -> Text:
    words = joined(list(map(text_of, arguments)), ", ")
    if len(words.values) > MOST_VALUES:
        raise Error(f"a message holds at most {MOST_VALUES} numbers that depend on the data")
    return joined([text_of(raised.__name__), *[words] * bool(arguments)], ": ")


def iterated(node: ast.expr) -> list[ast.expr]:
    """What `enumerate(zip(a, b))` and the like go through."""
    is_lazy = isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("enumerate", "zip")
    return (
        [of for each in getattr(node, "args", ()) for of in iterated(each)] if is_lazy else [node]
    )
