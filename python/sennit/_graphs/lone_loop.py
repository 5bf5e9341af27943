"""A loop on other libraries' arrays, outside any graph. It has to finish before it returns, so it
loses nothing by being a graph of its own, which spares tracing it on each call."""

import sys
import threading
from collections.abc import Callable
from types import CodeType
from typing import Any

from .._arrays.view import View
from .._tracing.reads import MISSING
from .._tracing.stand_ins import Unproved
from .host_calls import fixed
from .region import Region
from .walk import Walk

CALLS_BEFORE_RECORDING = 2
MOST_SITES = 1024

_sites: dict[tuple[int, int, int], "LoneLoop"] = {}


class LoneLoop(Region):
    """It takes the name of the call, its positional arguments, and its options."""

    def __init__(self, code: CodeType, record: Callable[..., Any]) -> None:
        super().__init__()
        self._code, self._record, self._calls = code, record, 0

    def _call_slowly(self, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        self._calls += 1
        result = (
            self._attempt(positional, named) if self._calls > CALLS_BEFORE_RECORDING else MISSING
        )
        return self._record(*positional) if result is MISSING else result

    def _walk(self, walk: Walk, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        name, arguments, *options = walk.reads.items(0, positional)
        result = self._record(name, with_fixed_range(arguments), *options)
        # A loop on a View waits, to fuse with others, and a graph would keep the View alive.
        if not walk.arrays or walk.reads.has_seen(View):
            raise Unproved("it uses a View")
        return result


def with_fixed_range(arguments: Any) -> list[Any]:
    """Of a loop. Its kernel's arguments may stay Symbols."""
    first = 2 if arguments and type(arguments[0]) is str else 1
    return [*fixed(list(arguments[:first])), *arguments[first:]]


def at_call_site(record: Callable[..., Any]) -> LoneLoop:
    """Of the caller's caller."""
    frame = sys._getframe(2)
    key = id(frame.f_code), frame.f_lasti, threading.get_ident()  # threads need not take turns
    if (site := _sites.get(key)) is None:
        if len(_sites) >= MOST_SITES:
            _sites.clear()
        site = _sites[key] = LoneLoop(frame.f_code, record)
    return site
