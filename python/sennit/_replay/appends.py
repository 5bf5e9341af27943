"""`history.append(x)` in a nest. Its kernel stores the items in arrays, and the lists are extended
once it has run. So the nest is recorded alone, and nothing in it may look at those lists.
"""

import ast
import functools
import itertools
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._arrays.view import MOST_DIMENSIONS
from .._core import Read
from .._numbers.checks import require, unchecked
from .._numbers.kind import INT, TAG, UNSET, DType
from .._numbers.mixed import narrowed
from .._numbers.number import HOST_NUMBERS, Mixed, Number, described
from .._numpy.array import Array, Indices
from .._tracing import attributes
from .._tracing.definition import appending
from .._tracing.expressions import mangled
from .._tracing.reads import BY_VALUE, PLAIN_LOOKUPS, Reads
from .._tracing.stand_ins import Unproved
from .._tracing.trace import Trace
from .._tracing.window import window_of

if TYPE_CHECKING:
    from .._tracing.statements import Statements

MOST_BYTES = 2**25  # of what one statement appends. A check fails beyond that
# A loop over larger arrays is as fast in Python, with a replay for each pass.
LARGEST_ARRAY = 2**14
LEAST_ITEMS = 64  # for which a loop with no arrays saves more than its replay costs

Arrays = dict[int, Any]  # by identity: see `Copies`
Decode = Callable[[Sequence[Any], Arrays], Iterable[Any]]  # from a site's columns to its items


class Site(NamedTuple):
    """A statement that appends. The numbers are registers."""

    target: int  # the list
    length: int  # an array that holds how many items there are
    columns: list[int]  # the last has each item's turn among those of all sites
    decode: Decode


def only_appended_to(loop: ast.stmt) -> set[str]:
    """The names that it uses in no other way."""
    receivers = [found[0] for each in ast.walk(loop) if (found := appending(each))]
    names = [each for each in ast.walk(loop) if isinstance(each, ast.Name)]
    return {each.id for each in names} - {each.id for each in names if each not in receivers}


class Appends:
    def __init__(self, reads: Reads, variables: dict[str, tuple[int, list[Any]]]) -> None:
        """`variables` has the loop's own lists, with their registers."""
        self._reads, self._variables = reads, variables
        # The arrays that the nest leaves in names, which may be items too, after their identities.
        self.outputs: list[tuple[Any, Array]] = []
        self._lists: dict[int, list[Any]] = {}  # by register
        self._sites: list[Site] = []
        self._nest: Statements | None = None

    def begin_pass(self, nest: "Statements") -> None:
        self._sites, self._nest = [], nest

    def take(self, frame: "Statements", receiver: ast.expr, item: ast.expr) -> bool:
        """Traces `receiver.append(item)`, if that is a list from outside."""
        if not (found := self._list_at(frame, receiver)):
            return False
        target, self._lists[target] = found
        trace, row = frame.trace, _Row(frame.trace)
        decode = row.of(_evaluated(frame, item))
        turn = self._array(trace, "turn", np.zeros, (1,), INT.dtype)
        length = self._array(trace, (len(self._sites), "length"), np.zeros, (1,), INT.dtype)
        row.add(0 if turn is None else _counted(turn), INT.dtype)
        size = sum(np.empty(shape, dtype).nbytes for _, shape, dtype in row.cells)
        capacity = max(min(trace.repeats(), MOST_BYTES // size), 1)
        columns = [
            self._array(trace, (len(self._sites), place), np.empty, (capacity, *shape), dtype)
            for place, (_, shape, dtype) in enumerate(row.cells)
        ]
        if not any(each is None for each in (length, *columns)):
            require((place := _counted(length)) < capacity, "it appends too many items")
            row.store(columns, place)
        register = self._reads.register_of
        self._sites.append(Site(target, register(length), [*map(register, columns)], decode))  # type: ignore[arg-type, list-item]
        return True

    def require_many(self, trace: Trace) -> None:
        if (turn := self._array(trace, "turn", np.zeros, (1,), INT.dtype)) is not None:
            require(_counted(turn) >= LEAST_ITEMS, "Python is faster for so few items")

    def _list_at(self, frame: "Statements", node: ast.expr) -> tuple[int, list[Any]] | None:
        """With its register. Its items are not read, so it may grow from call to call."""
        if not isinstance(node, ast.Attribute):
            return self._variables.get(ast.unparse(node)) if frame is self._nest else None
        owner, name = frame.value(node.value), mangled(node.attr, frame.function)
        if not attributes.is_plain(owner, name):
            return None
        value, kind = getattr(owner._object, "__dict__", {}).get(name), owner.__class__
        runs_code = kind.__getattribute__ not in PLAIN_LOOKUPS or hasattr(kind, "__getattr__")
        is_assigned = attributes.key_of(owner._register, name) in frame.names
        if type(value) is not list or runs_code or is_assigned:
            return None
        self._reads.owners[name][owner._register] = owner
        return self._reads.step(Read.Attribute, owner._register, name), value

    def _array(
        self, trace: Trace, key: Hashable, make: Any, shape: tuple[int, ...], dtype: DType
    ) -> Any:
        """One that each replay makes anew. None until the next pass."""

        def made() -> Any:
            function = functools.partial(make, shape, dtype)
            self._reads.note_private(array := self._reads.called(function, [], function()))
            return array

        return trace.made((key, shape, dtype), made)

    def finish(self, finish_of: Callable[[Any], Any]) -> Callable[[Sequence[Any]], None]:
        """What extends the lists, from a replay's registers."""
        reads, sites = self._reads, self._sites
        outputs = [(identity._held.read, finish_of(array)) for identity, array in self.outputs]
        for register in self._lists:
            reads.step(Read.Type, register, expected=list)
        lists = reads.lists | self._lists
        if not _are_apart(*lists.values()) or reads.lists.keys() & self._lists.keys():
            raise Unproved("it looks at a list that it appends to")
        reads.step(Read.Call, _are_apart, tuple(sorted(lists)), True)
        groups = [[each for each in sites if each.target == of] for of in self._lists]

        def extend(registers: Sequence[Any]) -> None:
            arrays = {read(): find(registers) for read, find in outputs}
            for group in filter(None, groups):
                registers[group[0].target].extend(_items(group, registers, arrays))

        return extend


def _are_apart(*lists: Any) -> bool:
    return len({*map(id, lists)}) == len(lists)


def _counted(cell: Any) -> Any:
    """Adds one, and gives the old count."""
    with unchecked():
        window = window_of(cell)
        window.store([0], (old := window.load([0])) + 1)
    return old


def _items(sites: Sequence[Site], registers: Sequence[Any], arrays: Arrays) -> Iterable[Any]:
    """Of one list, in order."""
    turns: list[tuple[int, Any]] = []
    for site in sites:
        length = registers[site.length][0]
        columns = [registers[each][:length] for each in site.columns]
        items = itertools.islice(site.decode(columns, arrays), length)
        if len(sites) == 1:
            return items
        turns += zip(columns[-1].tolist(), items, strict=True)
    return map(operator.itemgetter(1), sorted(turns, key=operator.itemgetter(0)))


class _Display(NamedTuple):
    """A list that is written out in the call, and so is new each time."""

    items: tuple[Any, ...]


def _evaluated(frame: "Statements", node: ast.expr) -> Any:
    if isinstance(node, ast.List | ast.Tuple) and ast.Starred not in map(type, node.elts):
        items = tuple(_evaluated(frame, each) for each in node.elts)
        return _Display(items) if isinstance(node, ast.List) else items
    value = frame.value(node)
    frame.lowering.settle()
    return value


class _Row:
    """The numbers and arrays in one item, each of which gets a column."""

    def __init__(self, trace: Trace) -> None:
        self._lowering = trace.arrays
        self.cells: list[tuple[Any, tuple[int, ...], DType]] = []  # a value, its shape and type

    def add(self, value: Any, dtype: DType, shape: tuple[int, ...] = ()) -> int:
        self.cells.append((value, shape, dtype))
        return len(self.cells) - 1

    def of(self, value: Any) -> Decode:
        if type(value) is tuple and value:
            parts = [*map(self.of, value)]
            return lambda *given: zip(*(part(*given) for part in parts), strict=False)
        if type(value) is _Display and value.items:
            as_tuples = self.of(value.items)
            return lambda *given: map(list, as_tuples(*given))
        if type(value) is Array:
            return self._of_array(value)
        if type(value) is Mixed:
            return self._of_mixed(value)
        if isinstance(value, Number):
            place = self.add(value, value.dtype)
            listed: Any = np.ndarray.tolist if value._kind.weak else iter
            return lambda columns, _: listed(columns[place])
        if type(value) in BY_VALUE or isinstance(value, HOST_NUMBERS):
            return lambda *_: itertools.repeat(value)
        raise Unproved(f"it appends {described(value)} to a list")

    def _of_mixed(self, value: Mixed) -> Decode:
        place, kinds = self.add(value._tag, TAG.dtype), {*value._kind.among} - {UNSET}
        ways = {kind.tag: self.of(narrowed(value, kind)) for kind in sorted(kinds, key=str)}

        def decode(columns: Sequence[Any], arrays: Arrays) -> Iterable[Any]:
            found = {tag: [*way(columns, arrays)] for tag, way in ways.items()}
            return (found[tag][k] for k, tag in enumerate(columns[place].tolist()))

        return decode

    def _of_array(self, array: Array) -> Decode:
        """A copy, so the array may not change afterwards."""
        copies = self._lowering.copies
        is_plain = array.is_fixed and array.ghost.flags.c_contiguous
        if not (is_plain and array.is_whole and array.ndim < MOST_DIMENSIONS):
            raise Unproved("it appends a view of an array to a list")
        copies.note_copy(array)
        require((identity := copies.identity_of(array)) > 0, "it appends an array from outside")
        first, second = self.add(identity, INT.dtype), self.add(array, array.dtype, array.shape)

        def decode(columns: Sequence[Any], arrays: Arrays) -> Iterable[Any]:
            copied = map(np.ndarray.copy, columns[second])
            return map(arrays.setdefault, columns[first].tolist(), copied)

        return decode

    def store(self, columns: Sequence[Any], place: Any) -> None:
        for (value, shape, _), window in zip(self.cells, map(window_of, columns), strict=True):
            if shape:
                self._lowering.loop(value, functools.partial(_copy, window, place, value.reader()))
            else:
                with unchecked():
                    window.store([place], value)


def _copy(window: Any, place: Any, read: Callable[[Indices], Any], indices: Indices) -> None:
    window.store([place, *indices], read(indices))
