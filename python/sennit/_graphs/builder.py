"""`capture`, and the builder, which adds streams for order that data does not imply."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from .. import _core
from .._bodies.body import call_body
from .._core import Event, Stream
from .graph import Graph


def capture(
    body: Callable[[], object], *, fuse: bool = True, pipeline: bool = True, overlap: bool = True
) -> Graph:
    """Records the calls that `body()` makes, and runs none of them. False turns a pass off."""
    return Graph(_core.capture(lambda: call_body("capture", body), fuse, pipeline, overlap))


class GraphBuilder:
    """Between `begin` and `end`, this thread's calls are recorded on its current stream.

    A `with` closes it.
    """

    def __init__(self, *, fuse: bool = True, pipeline: bool = True, overlap: bool = True) -> None:
        self._builder = _core.Builder(fuse, pipeline, overlap)

    def begin(self) -> Self:
        """Starts to record this thread's calls."""
        self._builder.begin()
        return self

    def end(self) -> Graph:
        """Returns the graph. Every fork must have been joined. The builder may begin again."""
        return Graph(self._builder.end())

    def is_building(self) -> bool:
        """Whether the builder is between `begin` and `end`."""
        return self._builder.is_building()

    def close(self) -> None:
        """Discards a capture that has not ended. Any later use is an Error."""
        self._builder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._builder.close()

    def split(self, count: int) -> list[Stream]:
        """The current stream, then `count - 1` forks that start after all that is on it."""
        return self._builder.split(count)

    def join(self, streams: Sequence[Stream]) -> None:
        """Makes the current stream wait for the others, and closes them."""
        self._builder.join(streams)

    @contextlib.contextmanager
    def on(self, stream: Stream) -> Iterator[None]:
        """`with builder.on(stream):` makes it the current one."""
        begun = self._builder.begin_on(stream)
        try:
            yield
        finally:
            _core.Builder.end_on(begun)

    def record_event(self) -> Event:
        """Marks all that is on the current stream."""
        return self._builder.record_event()

    def wait(self, event: Event) -> None:
        """What follows on the current stream starts after what `event` marks has ended."""
        self._builder.wait(event)
