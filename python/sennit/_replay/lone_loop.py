"""A loop outside any graph is replayed, which spares tracing it on each call.

One on other libraries' arrays has to finish before it returns, so it is a graph of its own. One on
Views joins the pending work, to fuse with others.
"""

import sys
import threading
from collections.abc import Callable
from types import CodeType
from typing import Any

from .. import _core
from .._arrays.view import View
from .._tracing.reads import MISSING
from .._tracing.stand_ins import Unproved
from .entry import Entry, Outcome, entry_without_graph
from .host_calls import fixed
from .region import Region
from .results import Results
from .walk import Walk

CALLS_BEFORE_RECORDING = 2
MOST_SITES = 1024

_sites: dict[tuple[int, int, int], "LoneLoop"] = {}


class LoneLoop(Region):
    """It takes the name of the call, its positional arguments, and its options."""

    def __init__(self, code: CodeType, record: Callable[..., Any]) -> None:
        super().__init__()
        self._code, self._record, self._calls = code, record, 0
        self._has_met_a_view = False

    def _call_slowly(self, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        self._calls += 1
        result = MISSING
        if self._calls > CALLS_BEFORE_RECORDING:
            result = self._attempt(positional, named)
        if self._failure and self._waits and self._has_met_a_view:
            self._failure, self._waits = None, False
        return self._record(*positional) if result is MISSING else result

    def _walk(self, walk: Walk, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        name, arguments, *options = walk.reads.items(0, positional)
        result = self._record(name, with_fixed_range(arguments), *options)
        self._has_met_a_view = not walk.arrays or walk.reads.has_seen(View)
        if self._waits and self._has_met_a_view:
            raise Unproved("it uses a View")
        return result

    def _entry_of(
        self, walk: Walk, graph: _core.Graph, outcome: Outcome, results: Results
    ) -> Entry:
        if results.pending is None:
            return super()._entry_of(walk, graph, outcome, results)
        reads, traced, finish = walk.reads, self._record, outcome.finish
        arrays = {register: view._handle for register, view in walk.arrays.items()}
        numbers = dict(reads.parameters)
        record = _core.LoopTemplate(
            graph, arrays, reads.values, reads.handles, numbers, results.pending
        ).record

        def add_to_pending(registers: Any) -> Any:
            if (made := record(registers)) is None:
                return traced(*registers[0])
            registers.append(made)
            return finish(registers)

        return entry_without_graph(reads, add_to_pending)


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
