"""Graph: recorded work, to launch, look into and tune."""

import math
import os
import shutil
import subprocess
from collections.abc import Callable, Iterable
from typing import Any, Literal

from .. import _core
from .._arrays.view import View
from .._core import Error, GraphEdge, GraphNode, GraphProfile, GraphStats, TuneReport


class PendingLaunch:
    """A launch that may still be running. Until it ends, NumPy must not touch its arrays."""

    def __init__(self, launch: _core.Launch) -> None:
        self._launch = launch

    def done(self) -> bool:
        """Whether the launch has ended. This neither waits nor raises."""
        return self._launch.done()

    def wait(self, timeout: float | None = None) -> bool:
        """Waits, and raises what the launch raised. False if `timeout` seconds pass first."""
        return self._launch.wait_for(math.inf if timeout is None else timeout)


class Graph:
    """Recorded work, from `capture` or a GraphBuilder. It keeps its arrays alive."""

    def __init__(self, graph: _core.Graph) -> None:
        if not isinstance(graph, _core.Graph):
            raise Error("a Graph comes from sennit.capture, or from a GraphBuilder")
        self._graph = graph

    def launch(self) -> None:
        """Runs pending work, then the graph, and returns when done. In a capture, records it."""
        self._graph.launch()

    def launch_async(self) -> PendingLaunch:
        """Starts the graph. Whatever Sennit does later that conflicts with it waits for it."""
        return PendingLaunch(self._graph.launch_async())

    def prepare(self) -> None:
        """Compiles and allocates now, so that the first launch need not."""
        self._graph.prepare()

    def update(self, replacements: Iterable[tuple[Any, Any]]) -> None:
        """Points the graph at other arrays of the same shapes: `update([(x, other_x)])`."""
        pairs = [(View.wrap(old), View.wrap(new)) for old, new in replacements]
        for old, new in pairs:
            if (old.dtype, old.ndim, old._flips) != (new.dtype, new.ndim, new._flips):
                raise Error(
                    "an array is replaced by one of its type and shape, whose strides have the "
                    f"same signs, and not {old.dtype} {old.shape} by {new.dtype} {new.shape}"
                )
        self._graph.update([(old._handle, new._handle, new._writable) for old, new in pairs])

    def tune(
        self,
        *,
        budget_seconds: float | None = None,
        effort: Literal["quick", "full"] = "quick",
        seed: int = 0,
        log: str | os.PathLike[str] = "",
        progress: bool = True,
        should_stop: Callable[[], bool] | None = None,
    ) -> TuneReport:
        """Searches for faster knobs on copies of the data, adopts the best, and stores it."""
        if effort not in ("quick", "full"):
            raise Error(f'the effort is "quick" or "full", and not {effort!r}')
        is_full = effort == "full"
        return self._graph.tune(
            budget_seconds, is_full, seed, os.fspath(log), progress, should_stop
        )

    def configure(self, config: str) -> None:
        """Pins the knobs: `configure("k0.depth=8 k0.lanes=4")`. The empty config is the default."""
        self._graph.configure(config)

    def config(self) -> str:
        """The knobs that are not at their defaults."""
        return self._graph.config()

    def stats(self) -> GraphStats:
        """Counts the loops, the kernels that they became, and the temporaries."""
        return self._graph.stats()

    def explain(self) -> str:
        """What was fused, pipelined and overlapped, and why the rest was not."""
        return self._graph.explain()

    def nodes(self) -> list[GraphNode]:
        """The steps of the graph, after fusion."""
        return self._graph.nodes()

    def edges(self) -> list[GraphEdge]:
        """The dependences between the nodes, leaving out any that a path implies."""
        return self._graph.edges()

    def dot(self) -> str:
        """The nodes and edges, for Graphviz."""
        return self._graph.dot()

    def profile(self) -> GraphProfile:
        """Launches the graph once, and times each kernel."""
        return self._graph.profile()

    def __repr__(self) -> str:
        stats = self.stats()
        return f"<sennit.Graph: loops={stats.loops} kernels={stats.kernels}>"

    def _repr_svg_(self) -> str | None:
        if not (program := shutil.which("dot")):
            return None
        drawn = subprocess.run([program, "-Tsvg"], input=self.dot().encode(), capture_output=True)
        return drawn.stdout.decode() or None

    def _repr_markdown_(self) -> str | None:
        if shutil.which("dot"):
            return None
        return f"```\n{self.explain()}\n```\nWith Graphviz installed, this is a picture."
