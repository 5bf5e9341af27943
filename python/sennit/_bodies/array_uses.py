"""Follows calls of the user's functions, and takes any other to use the arrays that it is given."""

import builtins
import contextlib
import functools
import itertools
import random
import time
from collections.abc import Mapping, Sequence
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from .._tracing.reads import package_of
from .._tracing.source import definition_of
from .aliases import (
    CONTAINERS,
    UNKNOWN,
    Base,
    Made,
    Nested,
    OfArray,
    Piece,
    Scope,
    arrays_in,
    called,
    each_of,
    is_function,
    is_users,
    items_in,
    of_class,
    one_of,
    piece_of,
    with_parts,
)
from .guards import is_empty
from .reach import Reach, is_library
from .uses import NEED_NO_CONTENTS, Uses

MAY_GIVE_VIEWS = {
    "T", "mT", "real", "imag", "data", "base", "reshape", "ravel", "view", "transpose", "squeeze",
    "swapaxes", "moveaxis", "flip", "expand_dims", "diagonal", "broadcast_to", "split", "asarray",
    "asanyarray", "ascontiguousarray", "atleast_1d", "atleast_2d", "sliding_window_view",
    "as_strided", "from_numpy", "numpy", "detach",
}  # fmt: skip
MAKE_ARRAYS = {
    "zeros", "empty", "ones", "full", "zeros_like", "empty_like", "ones_like", "full_like", "copy",
}  # fmt: skip
TAKE_BODIES = {"repeat", "repeat_while", "run_if", "run_switch", "capture"}
DEEPEST_CALLS, MOST_CALLS = 12, 2000


class ArrayUses(Uses):
    def call(self, function: Any, arguments: Sequence[Any], named: Mapping[Any, Any]) -> Any:
        if isinstance(function, functools.partial):
            return self.call(
                function.func, [*function.args, *arguments], {**function.keywords, **named}
            )
        if type(function) is MethodType:
            if _is_volatile(function, function.__self__, name := getattr(function, "__name__", "")):
                self.volatile = name
            return self.call(function.__func__, [function.__self__, *arguments], named)
        if type(function) is Nested or (type(function) is FunctionType and is_users(function)):
            return self._followed(function, arguments, named)
        if package_of(type(function)) == "sennit" and hasattr(function, "__wrapped__"):
            return self.call(function.__wrapped__, arguments, named)
        if function is Base:
            return Base(*arguments[:2])
        if function is called:
            return one_of(self.call(each, arguments[1:], named) for each in each_of(arguments[0]))
        if isinstance(function, type) and not is_library(function.__module__):
            return self._constructed(function, arguments, named)
        if isinstance(method := of_class(function, "__call__"), FunctionType) and is_users(method):
            return self.call(method, [function, *arguments], named)
        name, given = getattr(function, "__name__", ""), [*arguments, *named.values()]
        if package_of(function) == "sennit" and type(function) is not OfArray:
            for array in arrays_in(given):
                if id(array) in self._new:
                    self._new[id(array)] = array, True
                    self.gives_new = True
            for body in given if name in TAKE_BODIES else ():
                [self.call(each, [], {}) for each in each_of(body) if is_function(each)]
            return given[0] if name in ("graph", "kernel") and given else UNKNOWN
        result = (
            UNKNOWN
            if name in NEED_NO_CONTENTS
            else self._of_library(function, name, arguments, named)
        )
        if name not in MAKE_ARRAYS or result is not UNKNOWN:
            return result
        new = np.empty(1)
        self._new[id(new)] = new, False
        first = function.array if type(function) is OfArray else next(iter(given), None)
        like = piece_of(first)
        return Piece(new, like.ndim if like else len(first) if type(first) is tuple else 1)

    def _of_library(
        self, function: Any, name: str, arguments: Sequence[Any], named: Mapping[Any, Any]
    ) -> Any:
        owner = function.array if type(function) is OfArray else getattr(function, "__self__", None)
        if _is_volatile(function, owner, name):
            self.volatile = name
        if isinstance(owner, CONTAINERS):
            if name in ("append", "add", "insert", "extend", "setdefault") and arguments:
                self._store(
                    owner,
                    "",
                    one_of(items_in(arguments[-1])) if name == "extend" else arguments[-1],
                )
            if name in ("keys", "values", "items", "copy"):
                return function()
            return self._subscripted(
                owner, arguments[0] if name == "get" and arguments else UNKNOWN
            )
        if function is functools.partial and arguments:
            return functools.partial(called, *arguments, **named)
        if function is getattr and len(arguments) > 1:
            pairs = itertools.product(each_of(arguments[0]), each_of(arguments[1]))
            return one_of(
                self._attribute(of, name) if type(name) is str else UNKNOWN for of, name in pairs
            )
        if function is vars and arguments:
            return one_of(getattr(each, "__dict__", UNKNOWN) for each in each_of(arguments[0]))
        if function is next and arguments:
            return one_of(self._items(arguments[0]))
        if any(function is each for each in (tuple, list, reversed, iter, sorted)) and arguments:
            return [one_of(self._items(arguments[0]))]
        if any(function is each for each in (zip, enumerate, map)):
            items = [one_of(self._items(each)) for each in arguments]
            if function is map:
                return [self.call(called, [arguments[0], *items[1:]], {})]
            return [(UNKNOWN, items[0]) if function is enumerate else tuple(items)]
        given = [owner, *arguments] if type(function) is OfArray else [*arguments]
        if name in MAY_GIVE_VIEWS and given and (piece := piece_of(given[0])):
            return self._viewed(function, piece, given, named)
        [self.call(each, [], {}) for each in given if is_function(each)]
        return self._use([*map(with_parts, (owner, *given, *named.values()))], 3)

    def _viewed(
        self, function: Any, piece: Piece, given: Sequence[Any], named: Mapping[Any, Any]
    ) -> Any:
        """It may copy instead, which only calling it shows."""
        if type(given[0]) is np.ndarray and not any(
            each is UNKNOWN for each in (*given, *named.values())
        ):
            with contextlib.suppress(TypeError, ValueError):
                real = (
                    getattr(np.ndarray, function.__name__)
                    if type(function) is OfArray
                    else function
                )
                made = real(*given, **named)
                is_view = all(np.may_share_memory(each, piece.whole) for each in arrays_in(made))
                return made if is_view else self._use(piece)
        return Piece(piece.whole, max(piece.ndim, len(given) - 1))

    def _constructed(self, kind: type, arguments: Sequence[Any], named: Mapping[Any, Any]) -> Any:
        made = Made(kind)
        fields = getattr(kind, "_fields", None) or getattr(kind, "__dataclass_fields__", ())
        for name, value in (
            *zip(fields, arguments, strict=False),
            *(named.items() if fields else ()),
        ):
            self._store(made, name, value)
        method = of_class(made, "__post_init__" if fields else "__init__")
        if isinstance(method, FunctionType):
            self.call(method, [made, *arguments], named)
        return made

    def _followed(self, function: Any, arguments: Sequence[Any], named: Mapping[Any, Any]) -> Any:
        self._calls += 1
        definition = function.definition if type(function) is Nested else definition_of(function)
        if not definition or len(self._results) > DEEPEST_CALLS or self._calls > MOST_CALLS:
            self.unsure |= Reach(
                [("", each) for each in (function, *arguments, *named.values())]
            ).arrays
            return UNKNOWN
        if type(function) is Nested:
            outer, defaults = function.scope, function.defaults
        else:
            outer, defaults = _scope_of(function), [*(function.__defaults__ or ())]
            named = {**(function.__kwdefaults__ or {}), **named}
        names = dict.fromkeys(definition.locals, UNKNOWN)
        names |= zip(definition.positional[::-1], defaults[::-1], strict=False)
        names |= zip(definition.positional, arguments, strict=False)
        names |= {name: value for name, value in named.items() if name in names}
        if rest := definition.arguments.vararg:
            names[rest.arg] = tuple(arguments[len(definition.positional) :])
        if more := definition.arguments.kwarg:
            names[more.arg] = {name: named[name] for name in named.keys() - definition.locals}
        if "__class__" in outer and arguments:
            names["super"] = functools.partial(Base, outer["__class__"], arguments[0])
        line = self._line
        self._results.append([])
        self.run(definition.node_body, outer.new_child(names))
        self._line = line
        return one_of(self._results.pop())


def _is_volatile(function: Any, owner: Any, name: str) -> bool:
    """Whether it draws from a generator that the code need not name, or reads the clock."""
    if isinstance(owner, random.Random | np.random.RandomState):
        return True
    is_clock = owner is time and name != "sleep"
    return (
        is_clock or name == "rvs" or (package_of(function) == "torch" and name.startswith("rand"))
    )


def _scope_of(function: FunctionType) -> Scope:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    closure = {name: cell.cell_contents for name, cell in cells if not is_empty(cell)}
    return Scope(closure, function.__globals__, vars(builtins))
