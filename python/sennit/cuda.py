"""CUDA code of your own as steps of a graph, which then runs on the GPU.

    scale = Kernel(source, "scale")
    launch(scale, writes(y), reads(x), 2.0, len(x), grid=(len(x) + 255) // 256, block=256)

Loops need none of this to run on the GPU. The driver's handles, and addresses there, are ints.
"""

import ctypes
import operator
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, final

import numpy as np

from . import _cuda
from ._arrays.foreign import is_array
from ._arrays.view import forward_handle
from ._core import Error, Handle
from ._graphs.graph import Graph
from ._labels import split_label
from ._numbers.kind import NUMPY_NUMBERS
from ._numbers.number import Number, Scalar, Stored, described, handle_of, kind_of

__all__ = [
    "Argument",
    "Kernel",
    "StreamScope",
    "address",
    "graphs_of",
    "launch",
    "on_stream",
    "pointer",
    "reads",
    "source_of",
    "writes",
]


def _integer(value: Any, what: str, least: int = -(2**63), end: int = 2**63) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise Error(f"{what} is an integer, and this is {described(value)}") from None
    if not least <= number < end:
        raise Error(f"{what} cannot be {number}")
    return number


def _driver_handle(value: Any, what: str) -> int:
    return _integer(value, what, 0, 2**64)


def _handle(call: str, data: Any, write: bool) -> Handle:
    if not isinstance(data, Stored):
        return forward_handle(data, call, write)
    if write and isinstance(data, Scalar):
        raise Error(f"{call} would write to a Scalar, which nothing changes: use a Variable")
    return handle_of(data)


@final
class Kernel:
    """The `extern "C" __global__` function called `name` in `source`, which NVRTC compiles.

    `options` are NVRTC's, such as "-I/usr/local/cuda/include".
    """

    __slots__ = ("_function",)

    def __init__(self, source: str, name: str, options: Sequence[str] = ()) -> None:
        is_list = isinstance(options, list | tuple)
        if not is_list or not all(isinstance(text, str) for text in (source, name, *options)):
            raise Error("a Kernel takes its source and name as strs, and a list of strs as options")
        self._function = _cuda.Function.compile(source, name, options)

    @classmethod
    def wrap(cls, function: int, owner: object = None) -> "Kernel":
        """A CUfunction of the GPU's primary context. `owner` is kept while it may be launched."""
        kernel = object.__new__(cls)
        kernel._function = _cuda.Function.wrap(_driver_handle(function, "a CUfunction"), owner)
        return kernel


@final
class Argument:
    """What `reads` and `writes` give: the address on the GPU of an array's first element."""

    __slots__ = ("_data", "_writes")

    def __init__(self, data: Any, writes: bool) -> None:
        self._data, self._writes = data, writes


def reads(data: Any) -> Argument:
    """An array, Scalar or Variable, as a pointer that the kernel only reads through."""
    return Argument(data, False)


def writes(data: Any) -> Argument:
    """An array or Variable, as a pointer that the kernel may read and write through."""
    return Argument(data, True)


def pointer(address: int) -> np.uint64:
    """An address on the GPU, of memory that is no array's of Sennit's."""
    return np.uint64(_driver_handle(address, "an address"))


def _parameter(value: Any) -> bytes | tuple[Handle, bool]:
    if isinstance(value, Argument):
        return _handle("cuda.launch", value._data, value._writes), value._writes
    if isinstance(value, (*NUMPY_NUMBERS, np.void)):
        return np.asarray(value).tobytes()
    if isinstance(value, int | float | complex):
        return np.array(value, kind_of(value).dtype).tobytes()
    if isinstance(value, ctypes.Structure):
        return bytes(value)
    if isinstance(value, Number) or is_array(value):
        raise Error("pass an array, Scalar or Variable as cuda.reads(x) or cuda.writes(x)")
    raise Error(
        "a kernel's argument is reads(x), writes(x), pointer(p), a number, a NumPy record or a "
        f"ctypes.Structure, and this is {described(value)}"
    )


def _sizes(given: int | Sequence[int], what: str) -> list[int]:
    sizes = list(given) if isinstance(given, Sequence) else [given]
    if not 1 <= len(sizes) <= 3:
        raise Error(f"the {what} has 1 to 3 dimensions, and this one has {len(sizes)}")
    return [_integer(size, f"a size of the {what}") for size in sizes] + [1] * (3 - len(sizes))


def launch(
    *arguments: Any,
    grid: int | Sequence[int] = 1,
    block: int | Sequence[int] = 1,
    shared_bytes: int = 0,
    programmatic_stream_serialization: bool = False,
) -> None:
    """`launch(kernel, *args)` records a launch, unless the grid is empty. A label may come first.

    A Python int is passed as a `long long`, a float as a `double`, and a NumPy number as its type.
    With `programmatic_stream_serialization` it may start before the kernels ahead of it have ended,
    and so must wait for them itself.
    """
    label, given = split_label(arguments)
    if not given or not isinstance(given[0], Kernel):
        raise Error("cuda.launch takes a label, if any, a cuda.Kernel, and the kernel's arguments")
    _cuda.launch(
        label,
        given[0]._function,
        _sizes(grid, "grid"),
        _sizes(block, "block"),
        _integer(shared_bytes, "shared_bytes"),
        bool(programmatic_stream_serialization),
        [_parameter(value) for value in given[1:]],
    )


class _OfThread(threading.local):
    # In `on_stream`, by id. Wrapping an array again would give a handle that was never declared.
    declared: dict[int, tuple[Any, Handle]] | None = None


_thread = _OfThread()


def _declared(uses: Iterable[Any], write: bool) -> dict[int, tuple[Any, Handle]]:
    if not isinstance(uses, list | tuple):
        raise Error("what a function reads, and what it writes, are each a list")
    return {id(use): (use, _handle("cuda.on_stream", use, write)) for use in uses}


def on_stream(*arguments: Any) -> None:
    """`on_stream(reads, writes, function)` records `function(stream)`. A label may come first.

    The function enqueues a library's calls on that CUstream, and does not wait. In a graph those
    are captured, so it is called only when the graph is built, or rebuilt.
    """
    label, given = split_label(arguments)
    if len(given) != 3 or not callable(given[2]):
        raise Error(
            "cuda.on_stream takes a label, if any, what it reads, what it writes, and a function"
        )
    read, written = _declared(given[0], write=False), _declared(given[1], write=True)
    function: Callable[[int], object] = given[2]

    def enqueue(stream: int) -> None:
        _thread.declared = read | written
        try:
            function(stream)
        finally:
            _thread.declared = None

    handles = [[handle for _, handle in uses.values()] for uses in (read, written)]
    _cuda.on_stream(label, handles[0], handles[1], enqueue)


def address(data: Any) -> int:
    """Inside `on_stream`: where the first element of something that it declared is on the GPU."""
    if _thread.declared is None:
        raise Error("cuda.address can be used only inside cuda.on_stream")
    known = _thread.declared.get(id(data))
    return _cuda.address(known[1] if known else _handle("cuda.address", data, write=False))


@final
class StreamScope:
    """In `with StreamScope(stream):`, this thread's work goes on a CUstream, after what is there.

    The stream is an int, or has `__cuda_stream__`. Pending work runs as the block starts and ends.
    """

    def __init__(self, stream: Any) -> None:
        if (protocol := getattr(stream, "__cuda_stream__", None)) is not None:
            _, stream = protocol() if callable(protocol) else protocol
        self._stream = _driver_handle(stream, "a CUstream")
        self._open: list[_cuda.Scope] = []

    def __enter__(self) -> Self:
        scope = _cuda.Scope()
        scope.begin(self._stream)
        self._open.append(scope)
        return self

    def __exit__(self, *raised: object) -> None:
        self._open.pop().end()


def _inside(graph: object) -> Any:
    if not isinstance(graph, Graph):
        raise Error(
            "a sennit.Graph is needed, such as the capture(...) of a @sennit.graph function, and "
            f"this is {described(graph)}"
        )
    return graph._graph


def source_of(graph: Graph) -> str:
    """The CUDA C++ of a graph's kernels."""
    return _cuda.source_of(_inside(graph))


def graphs_of(graph: Graph) -> list[int]:
    """The CUgraphs that it launches, to look at. They last until it is next launched or changed."""
    return _cuda.graphs_of(_inside(graph))
