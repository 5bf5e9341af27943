"""SENNIT_EXPLAIN: at exit, what the decorated functions that took longest became."""

import atexit
import dataclasses
import os
import sys
from collections.abc import Callable
from typing import Any

from . import clock

MOST_FUNCTIONS = 10


@dataclasses.dataclass
class _Use:
    latest: Any  # a method has a GraphFunction for each instance
    calls: int = 0
    seconds: float = 0


_uses: dict[Any, _Use] = {}  # by code


def timed(decorated: Any, call: Callable[[], Any]) -> Any:
    function = decorated._function
    use = _uses.setdefault(getattr(function, "__code__", id(function)), _Use(decorated))
    start = clock.now()
    try:
        return call()
    finally:
        use.latest, use.calls = decorated, use.calls + 1
        use.seconds += clock.now() - start


@atexit.register
def _explain_all() -> None:
    for code, use in sorted(_uses.items(), key=lambda item: -item[1].seconds)[:MOST_FUNCTIONS]:
        name = getattr(use.latest, "__qualname__", "a function")
        if type(code) is not int:
            name += f" ({os.path.basename(code.co_filename)}:{code.co_firstlineno})"
        calls = f"{use.calls} call{'s' * (use.calls != 1)}"
        print(f"sennit: {name} took {use.seconds:.3g} s in {calls}", file=sys.stderr)
        print(use.latest.explain(), end="", file=sys.stderr)
