"""What decorated functions became, for `explain()` and for SENNIT_EXPLAIN."""

import atexit
import dataclasses
import os
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

MOST_FUNCTIONS = 10


class Line(NamedTuple):
    """One that Python runs."""

    heading: str
    source: str
    share: float | None  # of the time


def text_of(lines: Iterable[Line]) -> str:
    """A helper's line may come once for each call of it."""
    shares: dict[tuple[str, str], list[float]] = {}
    for heading, source, share in lines:
        shares.setdefault((heading, source), []).extend([] if share is None else [share])
    return "".join(
        f"{heading}\n  {source}{f'  ({sum(each):.0%} of the time)' if each else ''}\n"
        for (heading, source), each in shares.items()
    )


@dataclasses.dataclass
class _Use:
    latest: Any  # a method has a GraphFunction for each instance
    calls: int = 0
    seconds: float = 0


_uses: dict[Any, _Use] = {}  # by code


def timed(decorated: Any, call: Callable[[], Any]) -> Any:
    function = decorated._function
    use = _uses.setdefault(getattr(function, "__code__", id(function)), _Use(decorated))
    start = time.perf_counter()
    try:
        return call()
    finally:
        use.latest, use.calls = decorated, use.calls + 1
        use.seconds += time.perf_counter() - start


@atexit.register
def _explain_all() -> None:
    """Those that took longest."""
    for code, use in sorted(_uses.items(), key=lambda item: -item[1].seconds)[:MOST_FUNCTIONS]:
        name = getattr(use.latest, "__qualname__", "a function")
        if type(code) is not int:
            name += f" ({os.path.basename(code.co_filename)}:{code.co_firstlineno})"
        calls = f"{use.calls} call{'s' * (use.calls != 1)}"
        print(f"sennit: {name} took {use.seconds:.3g} s in {calls}", file=sys.stderr)
        print(use.latest.explain(), end="", file=sys.stderr)
