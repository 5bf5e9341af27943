"""Makes, for each replay, the values that the recorded code would have given."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._arrays.view import View
from .._core import Read
from .._numbers.complex import Complex
from .._numbers.number import Scalar, Variable, described, handle_of, scalar
from .._numpy.array import Array
from .._tracing.dynamic import Dynamic
from .._tracing.reads import MISSING, is_named_tuple
from .._tracing.stand_ins import Unproved
from .branches import Doubtful, Either, Raised
from .host_calls import is_value
from .walk import Walk

Finish = Callable[[Sequence[Any]], Any]  # from a replay's registers to a result


class Results:
    def __init__(self, walk: Walk, waits: bool) -> None:
        self._walk, self._reads = walk, walk.reads
        self._containers: set[int] = set()
        self._fresh: dict[int, int] = {}  # registers, by the id of a View or a Variable
        # For a loop that does not wait: its results, whose Handles then follow the registers.
        self.pending: list[_core.Handle] | None = None if waits else []

    def of(self, value: Any) -> Finish:
        if (register := self._reads.register_of(value)) is None and id(value) in self._walk.made:
            register = self._made_anew(value)
        if register is not None and self._reads.is_new_view(register):
            self._check_is_left_once(value)
        if register is not None:
            return lambda registers: registers[register]
        if type(value) is Scalar and isinstance(value._held, _core.Handle):
            read, kind = value._held.read, value._kind
            if self.pending is not None:
                self.pending.append(value._held)
                place = len(self.pending) - 1
                return lambda registers: scalar(registers[-1][place], kind)
            return lambda _: scalar(read(), kind)
        if type(value) is Array:
            return self._of_array(value)
        if type(value) is Dynamic:
            read, make = value.stored()._held.read, type(value.value)
            return lambda _: make(read())
        if type(value) is Either:
            holds, before = handle_of(value.flag).read, set(self._containers)
            first = self.of(value.if_true)
            after, self._containers = self._containers, before
            second = self.of(value.if_false)
            self._containers |= after
            return lambda registers: first(registers) if holds() else second(registers)
        if type(value) is Raised:
            code, names, own = value.code, value.globals, self.of(value.locals)
            return lambda registers: exec(code, names | own(registers))
        if type(value) is Complex:
            real, imag, kind = self.of(value._real), self.of(value._imag), value._kind
            return lambda registers: _complex(real(registers), imag(registers), kind)
        if type(value) in (tuple, list, dict) or is_named_tuple(type(value)):
            return self._of_container(value)
        if value is Doubtful:
            raise Unproved("it rebinds a name in a body that may not run")
        if value is MISSING or is_value(value):
            return lambda _: value
        raise Unproved(f"it leaves {described(value)} for later code to use")

    def _of_array(self, array: Array) -> Finish:
        memory = array.memory
        if not memory or memory.number is None or array.moves or not array.is_fixed:
            raise Unproved("it leaves a view of an array for later code to use")
        if (register := self._reads.register_of(memory.holder)) is None:
            self._walk.lowering.escaping.add(memory.number)
            self._walk.must_restart = True  # with an ndarray there
            return lambda _: None
        if array.is_whole:
            return operator.itemgetter(register)
        self._check_is_left_once(array)
        offset = _core.address_of(array.ghost) - _core.address_of(memory.ghost)
        view = functools.partial[Any](
            np.ndarray, array.shape, array.dtype, offset=offset, strides=array.ghost.strides
        )
        return lambda registers: view(buffer=registers[register].ravel("K"))

    def _check_is_left_once(self, view: Any) -> None:
        if id(view) in self._containers:
            raise Unproved("it leaves one view under two names")
        self._containers.add(id(view))

    def _of_container(self, value: Any) -> Finish:
        if not isinstance(value, tuple) and id(value) in self._containers:
            raise Unproved("it leaves one list or dict under two names")
        self._containers.add(id(value))
        parts = [self.of(each) for each in ([*value.items()] if type(value) is dict else value)]
        make = getattr(type(value), "_make", type(value))
        return lambda registers: make([part(registers) for part in parts])

    def _made_anew(self, value: View | Variable) -> int:
        """Each replay makes its own, and the graph is pointed at that."""
        if id(value) not in self._fresh:
            reads = self._reads
            made = reads.step(Read.Call, _maker_of(value), ())
            name = "_handle" if isinstance(value, View) else "_held"
            reads.handles[reads.step(Read.Attribute, made, name)] = getattr(value, name)
            self._fresh[id(value)] = made
        return self._fresh[id(value)]

    @property
    def count_made(self) -> int:
        """Of the Views and Variables that each replay makes."""
        return len(self._fresh)


def _maker_of(value: View | Variable) -> Callable[[], Any]:
    if isinstance(value, Variable):
        label, dtype = value._held.label, int if value._is_python_int else value.dtype
        return lambda: Variable(label, dtype=dtype)
    label, shape, dtype = value.label, value.shape, value.dtype
    is_by_rows = View(shape, dtype=dtype)._strides == value._strides
    return lambda: View(label, shape, dtype=dtype, order="C" if is_by_rows else "F")


def _complex(real: Any, imag: Any, kind: Any) -> Complex:
    made = object.__new__(Complex)
    made._real, made._imag, made._kind = real, imag, kind
    return made
