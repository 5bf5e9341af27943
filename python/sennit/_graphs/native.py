"""Python functions as steps of a graph. They run later, and touch only what they declare."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .. import _core
from .._arrays import view
from .._arrays.foreign import is_array, is_on_gpu
from .._core import Error
from .._labels import split_label
from .._loops import dimensions_of
from .._numbers.arithmetic import is_known
from .._numbers.number import Stored, Variable, handle_of

Declaration = tuple[_core.Handle, bool, bool]


class anywhere:
    """In a native kernel's reads or writes: `reach` does not apply to this array."""

    def __init__(self, array: Any) -> None:
        self._array = array


def declarations(uses: Iterable[Any], write: bool = False) -> list[Declaration]:
    if is_array(uses) or isinstance(uses, Stored):
        raise Error("what a function reads, and what it writes, are each a list")
    found = []
    for use in uses:
        if isinstance(use, Stored):
            found.append((handle_of(use), isinstance(use, Variable), False))
        else:
            given = use._array if isinstance(use, anywhere) else use
            if not isinstance(given, view.View) and is_on_gpu(given):
                raise Error(
                    "the function runs on the host, and works on a copy of an array that is on the "
                    "GPU: declare a View.wrap of it, and use np.asarray of that in the function"
                )
            array = view.View.wrap(given)
            if write:
                array._will_be_written("the function")
            is_as_indexed = array._word_axis is None and not any(array._flips)
            found.append(
                (array._handle, array._writable, isinstance(use, anywhere) or not is_as_indexed)
            )
    return found


def _declaring(writes: Sequence[Declaration], function: Callable[..., object]) -> Any:
    if not callable(function):
        raise Error("the last argument is the function to run")
    storages = frozenset(handle.storage for handle, _, _ in writes)

    def run(lo: list[int], hi: list[int]) -> None:
        view.thread.declared_writes = storages
        try:
            function(*map(slice, lo, hi))
        finally:
            view.thread.declared_writes = None

    return run


def on_host(*arguments: Any) -> None:
    """`on_host(reads, writes, function)` records `function()`. A label may come first.

    It sees a View through `numpy.asarray`, and a Scalar or Variable through `get` and `set`.
    """
    label, given = split_label(arguments)
    if len(given) != 3:
        raise Error("on_host takes a label, if any, what it reads, what it writes, and a function")
    reads, writes = declarations(given[0]), declarations(given[1], write=True)
    _core.record_host(label, reads, writes, _declaring(writes, given[2]))


def launch_native(*arguments: Any, reach: int = -1, programmatic: bool = False) -> None:
    """As `on_host`, but on any thread. After a range, `function` takes a slice for each dimension.

    It is then called for tiles that cover the range, several at once if it releases the GIL. If
    `reach` is not negative, a tile writes only its own indices, and reads at most that far beyond
    them, so that it can be pipelined.
    """
    label, given = split_label(arguments)
    if len(given) not in (3, 4):
        raise Error(
            "launch_native takes a label and a range, if any, what it reads, what it writes, and "
            "a function"
        )
    over = dimensions_of(given[0]) if len(given) == 4 else []
    if not all(of.is_range and is_known(of.lo) and is_known(of.hi) for of in over):
        raise Error("the range of a native kernel has Python ints for bounds, and a step of 1")
    reads, writes = declarations(given[-3]), declarations(given[-2], write=True)
    lo, hi, function = [of.lo for of in over], [of.hi for of in over], _declaring(writes, given[-1])
    _core.record_native(label, lo, hi, reads, writes, function, reach, programmatic)
