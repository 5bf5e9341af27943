"""View: an array that loops can use."""

import contextlib
import functools
import math
import operator
import sys
import threading
import types
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import numpy.typing as npt

from .. import _core
from .._core import Error
from .._labels import assigned_name, split_label
from .._numbers.kind import CODES, DTYPES, PART_OF, WHOLE_OF, DType, checked_dtype
from .._numbers.number import described
from . import dlpack, writes
from .foreign import AddressOnGpu, OnGpu, as_numpy, is_array, is_on_gpu, on_gpu
from .memory import Array, Memory
from .tensors import TensorStorage, is_tensor

MOST_DIMENSIONS = 8
MOST_BORROWED = 64

# `_numpy/on_views.py` and `_moves.py` fill it, since what it holds is written with Views.
expressions = types.SimpleNamespace()


class View(np.lib.mixins.NDArrayOperatorsMixin):
    """`View(n)`, or `View("u", rows, cols, dtype=numpy.float32)`: zeros, in Sennit's own memory.

    Loops on it wait, and so fuse, until the host looks. A slice shares its memory, and so does
    `numpy.asarray(view)`, which makes loops on it finish at once for as long as that array lives.
    """

    __slots__ = (
        "__weakref__", "_described", "_dtype", "_flips", "_gpu_pin", "_handle", "_is_written",
        "_shape", "_source", "_word_axis", "_writable",
    )  # fmt: skip
    _handle: _core.Handle
    _shape: tuple[int, ...]
    _dtype: DType
    _flips: tuple[bool, ...]  # the library's strides are never negative
    _writable: bool
    _is_written: bool  # by some call that has been recorded
    _source: "Source | None"
    _gpu_pin: object  # for those who have read its `__cuda_array_interface__`
    # The library's elements are aligned. If this view's are not, as in a field of packed records,
    # its handle is of smaller words, and has one more dimension for them: the first or the last.
    _word_axis: Literal[0, -1] | None

    def __init__(
        self,
        *extents: str | int | Sequence[int],
        dtype: npt.DTypeLike = float,
        order: Literal["C", "F"] = "C",
    ) -> None:
        label, given = split_label(extents)
        if len(given) == 1 and isinstance(given[0], tuple | list):
            given = tuple(given[0])
        try:
            shape = [operator.index(extent) for extent in given]
        except TypeError:
            raise Error(
                "a View takes a label, if any, and then integer extents. Give a type as dtype=, "
                "and an existing array to View.wrap"
            ) from None
        _check_rank(len(shape))
        if order not in ("C", "F"):
            raise Error(f'the order is "C" or "F", and not {order!r}')
        if any(abs(extent) >= 2**63 for extent in shape):
            raise Error("the view is too large to address")
        code, parts = _element(checked_dtype(dtype))
        self._adopt(
            _core.Handle.allocate(label or assigned_name(), code, parts, shape, order == "F")
        )

    def _adopt(
        self, handle: _core.Handle, writable: bool = True, flips: Sequence[bool] = ()
    ) -> "View":
        self._handle, self._shape, self._writable = handle, tuple(handle.shape), writable
        self._source = self._word_axis = None
        self._described, self._is_written = "", False
        part = DTYPES[handle.type]
        self._dtype = part if handle.parts == 1 else WHOLE_OF[part]
        self._flips = tuple(flips) or (False,) * len(self._shape)
        return self

    def _pack(self, dtype: DType, word_axis: Literal[0, -1], flips: Sequence[bool]) -> None:
        self._dtype, self._word_axis, self._flips = dtype, word_axis, tuple(flips)
        self._shape = self._without_word(self._shape)

    def _with_word(self, items: Sequence[Any], word: Any) -> list[Any]:
        """From an item for each dimension of the view, one for each of the handle's."""
        if self._word_axis is None:
            return list(items)
        return [*items, word] if self._word_axis else [word, *items]

    def _without_word(self, items: Sequence[int]) -> tuple[int, ...]:
        if self._word_axis is None:
            return tuple(items)
        return tuple(items[:-1] if self._word_axis else items[1:])

    @property
    def _strides(self) -> tuple[int, ...]:
        """In bytes."""
        unit = DTYPES[self._handle.type].itemsize * self._handle.parts
        return self._without_word([stride * unit for stride in self._handle.strides])

    @property
    def _layout(self) -> str:
        """Equal for Views that record alike. A replay asks on each call, so it is kept."""
        if not self._described:
            parts = self._dtype, self._shape, self._strides, self._flips, self._word_axis
            self._described = sys.intern(
                repr((*parts, self._handle.type, self._writable, self._handle.is_on_gpu))
            )
        return self._described

    @property
    def _place(self) -> tuple[int, int, str]:
        return self._handle.storage, self._handle.offset, self._layout

    @staticmethod
    def wrap(array: Any, label: str = "") -> "View":
        """Another library's array, which it keeps alive. Loops do this themselves."""
        return as_view(array, label, may_be_packed=True)

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each dimension."""
        return self._shape

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self._shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._shape)

    @property
    def dtype(self) -> DType:
        """The elements' NumPy type."""
        return self._dtype

    @property
    def label(self) -> str:
        """The name by which errors and reports refer to this View."""
        return self._handle.label

    @property
    def T(self) -> "View":
        """The same memory, with the dimensions in reverse order."""
        return self._part(self._handle.transposed(), self._flips[::-1], is_transposed=True)

    def _part(
        self, handle: _core.Handle, flips: Sequence[bool], is_transposed: bool = False
    ) -> "View":
        part = view_of(handle, self._writable, flips)
        part._source = self._source
        if self._word_axis is not None:
            part._pack(self._dtype, -1 if bool(self._word_axis) != is_transposed else 0, flips)
        return part

    def __len__(self) -> int:
        return self._shape[0]

    def __getitem__(self, key: Any) -> Any:
        """Slices give a View of the same memory. Anything else looks, and gives a copy."""
        if not _selects_view(key, self.ndim):
            part, key = self._around(key)
            return part._array(write=False)[key].copy()
        selections, flips = [], []
        for item, extent, flipped in zip(
            expanded(key, self.ndim), self._shape, self._flips, strict=True
        ):
            places = range(extent)[::-1] if flipped else range(extent)
            if isinstance(item, slice):
                chosen = places[item] or range(0)
                rising = chosen if chosen.step > 0 else chosen[::-1]
                selections.append(
                    (rising.start, rising[-1] + 1 if rising else 0, rising.step, False)
                )
                flips.append(chosen.step < 0 and len(chosen) > 1)
            elif -extent <= item < extent:
                selections.append((places[item], places[item] + 1, 1, True))
            else:
                raise IndexError(f"index {item} is out of bounds: the extent is {extent}")
        words = 0, self._handle.shape[self._word_axis or 0], 1, False
        return self._part(self._handle.select(self._with_word(selections, words)), flips)

    def __setitem__(self, key: Any, value: Any) -> None:
        if type(value) is View and _selects_view(key, self.ndim):
            part = self[key]
            # `view[1:] += x` ends by assigning a part to itself.
            if part._place == value._place or expressions.assign(part, value) is None:
                return
        part, key = self._around(key)
        with part._written_on_host(is_read=key is not ...) as array:
            array[key] = value

    def _around(self, key: Any) -> tuple["View", Any]:
        """A part that holds what a subscript selects, so that no more leaves the GPU, and the
        subscript in that."""
        if not self._is_on_gpu:
            return self, key
        if _selects_view(key, self.ndim):
            return self[key], ...
        *first, last = items = expanded(key, self.ndim)
        if not all(type(item) is int or isinstance(item, np.integer) for item in items):
            return self, key
        last = range(self._shape[-1])[last]
        return self[(*first, slice(last, last + 1))], 0

    def __iter__(self) -> Iterator[Any]:
        if self.ndim == 1:
            return iter(self._array(write=False).copy())
        return (self[k] for k in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self._array(write=False))

    @property
    def _is_on_gpu(self) -> bool:
        """Whether the host can see only a copy. A host step is lent the contents."""
        return self._handle.is_on_gpu and not _core.is_in_callback()

    def _memory(self, lowest: int, write: bool, is_on_gpu: bool = False) -> Memory:
        axes = [*zip(self._shape, self._strides, self._flips, strict=True)]
        address = lowest + sum(stride * (extent - 1) for extent, stride, flip in axes if flip)
        strides = tuple(-stride if flip else stride for _, stride, flip in axes)
        return Memory(address, self._dtype, self._shape, strides, write, is_on_gpu)

    def _array(self, write: bool) -> Array:
        pin = self._handle.pin(write)
        return self._memory(pin.address, write).as_numpy(pin)

    @contextlib.contextmanager
    def _written_on_host(self, is_read: bool = True) -> Iterator[Array]:
        if _core.is_recording_body():
            raise writes.CapturedWrite(f"a captured array cannot be assigned to: {writes.ADVICE}")
        if self._is_on_gpu:
            copy = np.array(self) if is_read else np.empty(self._shape, self._dtype)
            yield copy
            expressions.copy(self, copy)
            return
        if self._source and self._source.tensor:
            self._source.tensor.note_write()
        yield self._array(self._writable)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self._is_on_gpu:
            if copy is False:
                raise ValueError("this View is on the GPU, so NumPy can have only a copy of it")
            snapshot = np.array(self._array(write=False), dtype)
            snapshot.flags.writeable = bool(copy)
            return snapshot
        declared = thread.declared_writes
        write = (
            self._writable and not copy and (declared is None or self._handle.storage in declared)
        )
        if self._source and self._source.tensor and not (copy or _core.is_in_callback()):
            self._source.tensor.forbid_resizing()
        return np.array(self._array(write), dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        return expressions.call(function, inputs, options)

    def __array_function__(self, function: Any, kinds: Any, given: Any, options: Any) -> Any:
        return expressions.call(function, given, options)

    @property
    def _prefers_gpu(self) -> bool:
        if self._handle.is_on_gpu or self._handle.is_exposed:
            return self._is_on_gpu
        return _core.gpu_is_in_force() and not _core.is_in_callback()

    @property
    def _gpu(self) -> tuple[int, int]:
        return dlpack.CUDA, _core.gpu_for(self._handle)

    def _shared_on_gpu(self) -> tuple[Memory, object]:
        pin = self._handle.pin_on_gpu() if self.size else None
        return self._memory(pin.address if pin else 0, self._writable, is_on_gpu=True), pin or self

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._gpu if self._prefers_gpu else (dlpack.CPU, 0)

    def __dlpack__(
        self,
        *,
        stream: Any = ...,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Its work has ended by then, so any stream may use it."""
        if dl_device is None:  # NumPy names no stream, and never asks for the device
            dl_device = (dlpack.CPU, 0) if stream is ... and not self._is_on_gpu else None
        device = tuple(dl_device or self.__dlpack_device__())
        if device == (dlpack.CPU, 0):
            if self._is_on_gpu and copy is False:
                raise BufferError("this View is on the GPU, so the host can have only a copy")
            array = self.__array__(copy=copy or self._is_on_gpu or None)
            return dlpack.exported(Memory.of(array), array, (dlpack.CPU, 0), max_version)
        shared = View(self.label, self._shape, dtype=self._dtype) if copy else self
        if any(shared._flips):  # PyTorch would abort
            raise BufferError("its strides are negative: ask for a copy")
        if device != shared._gpu:
            raise BufferError(
                f"it can be shared on the host or on {shared._gpu}, but not on {device}"
            )
        if copy:
            expressions.copy(shared, self)
        return dlpack.exported(*shared._shared_on_gpu(), shared._gpu, max_version)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """Nothing says when its reader is done, so it stays on the GPU while this View lives."""
        if not self._prefers_gpu:
            raise AttributeError("this View is on the host")
        memory, self._gpu_pin = self._shared_on_gpu()
        return memory.interface() | {"stream": None}

    def __repr__(self) -> str:
        return f"View({self.label!r}, {', '.join(map(str, self._shape))}, dtype={self._dtype})"

    def __reduce__(self) -> Any:
        made = functools.partial(View, dtype=self._dtype)
        return made, (self.label, self._shape), {"contents": np.array(self)}

    def __setstate__(self, state: dict[str, Array]) -> None:
        self[...] = state["contents"]

    def _will_be_written(self, call: str) -> None:
        if not self._writable:
            raise Error(f"{call} would write to an array that is read-only")
        self._is_written = True
        if self._source:
            writes.note_write(self._source.array, self.label)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Any other of an ndarray's."""
            if name.startswith("_") or not hasattr(np.ndarray, name):
                raise AttributeError(f"a sennit.View has no {name}")
            return expressions.attribute(self, name)


class Source:
    """The array that a View wraps. Its slices share this, which so lives as long as any does."""

    def __init__(self, array: Array) -> None:
        self.array = array
        self.tensor: TensorStorage | None = None


def expanded(key: Any, rank: int) -> tuple[Any, ...]:
    """A subscript, with an item for each dimension."""
    items = key if isinstance(key, tuple) else (key,)
    place = next((k for k, item in enumerate(items) if item is ...), len(items))
    before, after = items[:place], items[place + 1 :]
    missing = rank - sum(item is not None for item in before + after)
    if missing < 0:
        raise IndexError(f"{rank - missing} indices are too many for {rank} dimensions")
    return (*before, *[slice(None)] * missing, *after)


def _selects_view(key: Any, rank: int) -> bool:
    items = expanded(key, rank)
    is_basic = all(isinstance(k, int | np.integer | slice) and k is not True for k in items)
    return is_basic and any(isinstance(item, slice) for item in items)


def _check_rank(rank: int) -> None:
    if not 1 <= rank <= MOST_DIMENSIONS:
        raise Error(f"an array has 1 to {MOST_DIMENSIONS} dimensions, and this one has {rank}")


def _element(dtype: DType) -> tuple[int, int]:
    return (CODES[PART_OF[dtype]], 2) if dtype in PART_OF else (CODES[dtype], 1)


def view_of(handle: _core.Handle, writable: bool = True, flips: Sequence[bool] = ()) -> View:
    return object.__new__(View)._adopt(handle, writable, flips)


class _OfThread(threading.local):
    # While a replay is being recorded: what gives the View for another library's array.
    borrowed: Callable[[Any, str], View] | None = None
    # In a host step: the storages that it may write.
    declared_writes: frozenset[int] | None = None


thread = _OfThread()


def wrapped(array: Array, label: str, owner: object) -> View:
    """`owner` must keep the memory alive while loops use it."""
    view = _wrapped_memory(Memory.of(array), label, owner)
    view._source = Source(array)
    return view


def _wrapped_memory(memory: Memory, label: str, owner: object) -> View:
    dtype, shape, address = checked_dtype(memory.dtype), memory.shape, memory.address
    _check_rank(len(shape))
    word, is_empty = memory.word_size, 0 in shape
    strides, flips, is_broadcast = [], [], False
    for extent, stride in zip(shape, memory.strides, strict=True):
        moves = extent > 1 and not is_empty
        strides.append(abs(stride) // (word or dtype.itemsize) if moves else 1)
        flips.append(stride < 0 and moves)
        address += stride * (extent - 1) * flips[-1]
        is_broadcast |= moves and not stride
    element = _element(dtype)
    if word:
        if len(shape) == MOST_DIMENSIONS:
            raise Error(
                f"an array whose elements are not aligned has at most {MOST_DIMENSIONS - 1} "
                "dimensions: copy it, or make the records' dtype with align=True"
            )
        element, shape = _element(np.dtype(f"u{word}")), (*shape, dtype.itemsize // word)
        strides.append(1)
    # NumPy gives an empty field of records an address that may not be aligned.
    address -= address % dtype.itemsize if is_empty else 0
    handle = _core.Handle.wrap(label, address, *element, shape, strides, owner, memory.is_on_gpu)
    view = view_of(handle, memory.is_writable and not is_broadcast, flips)
    if word:
        view._pack(dtype, -1, flips)
    return view


def _wrapped_on_gpu(array: OnGpu, label: str, owner: object, known: View | None = None) -> View:
    view = known if known is not None else _wrapped_memory(array.memory, label, owner)
    _follow_producer(array)
    return view


def hash_on_gpu(array: OnGpu) -> int:
    memory = array.memory if array.memory.shape else array.memory._replace(shape=(1,), strides=(0,))
    return 0 if 0 in memory.shape else _core.hash_on_gpu(_wrapped_memory(memory, "", ())._handle)


def _follow_producer(array: OnGpu) -> None:
    if array.stream and 0 not in array.memory.shape:
        _core.follow_stream(array.memory.address, array.stream)


class BorrowedOnGpu:
    """Gives a View that keeps nothing alive. It is the same one for the same memory, so that a
    replay finds the graph that it has pointed there."""

    def __init__(self, label: str) -> None:
        self._label, self._views = label, dict[Memory, View]()

    def __call__(self, value: Any) -> View | None:
        if not is_on_gpu(value):
            return None
        array = on_gpu(value)
        if len(self._views) > MOST_BORROWED:
            self._views.clear()
        view = _wrapped_on_gpu(array, self._label, (), self._views.get(array.memory))
        return self._views.setdefault(array.memory, view)


def as_view(value: Any, label: str = "", may_be_packed: bool = False) -> View:
    """`may_be_packed` says that the caller knows of `_word_axis`."""
    view = value if isinstance(value, View) else _wrapped_for_a_call(value, label)
    if view._word_axis is not None and not may_be_packed:
        raise Error(
            "this call needs an array whose elements are aligned: copy it, or make the records' "
            "dtype with align=True"
        )
    return view


def _wrapped_for_a_call(value: Any, label: str) -> View:
    if not is_array(value):
        raise Error(f"an array is needed, and this is {described(value)}")
    if thread.borrowed:
        return thread.borrowed(value, label)
    tensor, is_elsewhere = None, is_on_gpu(value)
    if is_elsewhere:
        shared = on_gpu(value)
        view = _wrapped_on_gpu(shared, label, (value, shared.owner))
        view._source = Source(AddressOnGpu.of(shared))
    else:
        array = as_numpy(value)
        view = wrapped(array, label, (value, array))
    if view._source and is_tensor(value):
        tensor = view._source.tensor = TensorStorage(value)
    if tensor or is_elsewhere:
        hand_over = functools.partial(_hand_over, value if is_elsewhere else None, tensor)
        view._handle.set_producer(hand_over, tensor.note_write if tensor else None)
    return view


def _hand_over(array_on_gpu: Any, tensor: TensorStorage | None) -> bool:
    """Its producer may have moved it since the last use, or written it on another stream."""
    if tensor and not tensor.is_in_place():
        return False
    if array_on_gpu is not None:
        _follow_producer(on_gpu(array_on_gpu))
    return True


def may_overlap(a: Any, b: Any) -> bool:
    """Of two arrays of any kind."""
    if type(a) is type(b) is np.ndarray:
        return np.may_share_memory(a, b)
    return View.wrap(a)._handle.overlaps(View.wrap(b)._handle)


def forward_handle(value: Any, call: str, write: bool) -> _core.Handle:
    """For a call that takes elements in the order of their addresses."""
    view = as_view(value)
    if any(view._flips):
        raise Error(f"{call} cannot take an array whose strides are negative")
    if write:
        view._will_be_written(call)
    return view._handle
