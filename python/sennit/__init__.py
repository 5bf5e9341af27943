"""Speeds up NumPy, Kokkos and MPI programs by fusing their loops.

    @sennit.kernel
    def axpy(i, y, a, x):
        y[i] += a * x[i]

    @sennit.graph
    def step(y, x):
        sennit.parallel_for(len(x), axpy, y, 2.0, x)

Communication is in `sennit.comm`, plans in `sennit.collective`, and GPUs in `sennit.cuda`.
"""

import atexit as _atexit
import importlib as _importlib
import typing as _typing

from ._arrays.view import View
from ._atomics import (
    atomic_add,
    atomic_and,
    atomic_compare_exchange,
    atomic_exchange,
    atomic_fetch_add,
    atomic_load,
    atomic_max,
    atomic_min,
    atomic_or,
    atomic_sub,
    atomic_xor,
)
from ._core import (
    Error,
    Event,
    GraphEdge,
    GraphNode,
    GraphProfile,
    GraphStats,
    KernelProfile,
    Stream,
    SystemInfo,
    TuneFailures,
    TuneKnob,
    TuneReport,
    TuningRecord,
    clear_tuning_records,
    export_tuning_records,
    fence,
    import_tuning_records,
    launch_dependents,
    system_info,
    tuning_records,
    wait_for_dependencies,
)
from ._graphs.builder import GraphBuilder, capture
from ._graphs.control import backend, deferred, repeat, repeat_while, run_if, run_switch
from ._graphs.graph import Graph, PendingLaunch
from ._graphs.native import anywhere, launch_native, on_host
from ._loops import Range, kernel, parallel_for, parallel_reduce, parallel_scan
from ._moves import deep_copy, fill, rotate, sort_by_key
from ._numbers.number import Scalar, Variable
from ._random import Random
from ._replay.cached import GraphFunction, graph
from ._tracing.accumulators import (
    BitAnd,
    BitOr,
    BitXor,
    LogicalAnd,
    LogicalOr,
    Max,
    MaxLoc,
    Min,
    MinLoc,
    Prod,
    Sum,
)

__all__ = [
    "BitAnd",
    "BitOr",
    "BitXor",
    "Error",
    "Event",
    "Graph",
    "GraphBuilder",
    "GraphEdge",
    "GraphFunction",
    "GraphNode",
    "GraphProfile",
    "GraphStats",
    "KernelProfile",
    "LogicalAnd",
    "LogicalOr",
    "Max",
    "MaxLoc",
    "Min",
    "MinLoc",
    "PendingLaunch",
    "Prod",
    "Random",
    "Range",
    "Scalar",
    "Stream",
    "Sum",
    "SystemInfo",
    "TuneFailures",
    "TuneKnob",
    "TuneReport",
    "TuningRecord",
    "Variable",
    "View",
    "anywhere",
    "atomic_add",
    "atomic_and",
    "atomic_compare_exchange",
    "atomic_exchange",
    "atomic_fetch_add",
    "atomic_load",
    "atomic_max",
    "atomic_min",
    "atomic_or",
    "atomic_sub",
    "atomic_xor",
    "backend",
    "capture",
    "clear_tuning_records",
    "deep_copy",
    "deferred",
    "export_tuning_records",
    "fence",
    "fill",
    "graph",
    "import_tuning_records",
    "kernel",
    "launch_dependents",
    "launch_native",
    "on_host",
    "parallel_for",
    "parallel_reduce",
    "parallel_scan",
    "repeat",
    "repeat_while",
    "rotate",
    "run_if",
    "run_switch",
    "sort_by_key",
    "system_info",
    "tuning_records",
    "wait_for_dependencies",
]

if _typing.TYPE_CHECKING:
    from . import collective as collective
    from . import comm as comm
    from . import cuda as cuda

    __version__: str
else:

    def __getattr__(name: str) -> object:
        """Loads a submodule when it is first named, so that only its users pay for it."""
        if name in ("collective", "comm", "cuda"):
            return _importlib.import_module(f".{name}", __name__)
        if name == "__version__":
            return system_info().version
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


# So that tracebacks and pickles name no private module.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__

# Pending work may hold Python's functions and arrays, so it cannot wait for the process to end.
_atexit.register(fence)
