"""What a recording rests on: each read of an object from outside, as a step that can be repeated.

Code that is being recorded gets nothing from outside but through `Reads`. It gets a plain value as
it is, a number that varies as a Symbol, and any other object as an Opaque. Those two refuse each
use that would leave no step, so such a use can only make the recording fail.
"""

import builtins
import collections
import enum
import functools
import inspect
import operator
import threading
import weakref
from collections.abc import Callable, Container, Hashable, Sequence
from types import (
    BuiltinFunctionType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from .. import _core
from .._arrays.foreign import as_numpy, is_array, is_on_gpu, shape_of
from .._arrays.tensors import is_tensor, note_write
from .._arrays.view import BorrowedOnGpu, View, may_overlap
from .._core import Read
from .._numbers.complex import Complex
from .._numbers.kind import HALF_TYPES, NUMPY_NUMBERS
from .._numbers.number import HOST_NUMBERS, Scalar, Stored, Variable, described
from . import dynamic
from .dynamic import Dynamic
from .stand_ins import Opaque, Part, Symbol, Unproved, bytes_of_number

MISSING = _core.missing()
MOST_ITEMS = 4096
FIRST_REGISTER = 2  # after a call's positional and named arguments

BY_VALUE = (type(None), bool, str, range, type(...))
BY_IDENTITY = (type, np.dtype, type(np.where), enum.Enum, property)
# Nothing changes these, or else nothing that a recording depends on.
FIXED_CLASSES = {"Communicator", "Grid", "Plan", "Kernel", "Combine", "Intracomm", "Cartcomm"}
PLAIN_LOOKUPS: list[Any] = [
    each.__getattribute__ for each in (object, type, ModuleType, SimpleNamespace)
]
PLAIN_DESCRIPTORS = (FunctionType, staticmethod, classmethod, property, enum.property)
OF_LAYOUT = ("shape", "ndim", "size", "dtype", "itemsize", "nbytes", "strides")


def package_of(value: Any) -> str:
    """Of a class or a function."""
    function = value.__func__ if type(value) is MethodType else value
    if type(function) is FunctionType:  # `functools.wraps` copies `__module__`
        module = function.__globals__.get("__name__")
    else:
        module = getattr(value, "__module__", None)
    return module.partition(".")[0] if isinstance(module, str) else ""


def is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_make") and not kind.__dictoffset__


def has_own_operators(kind: type) -> bool:
    """Whether an operator on one of that class may run the user's code."""
    return any(
        name.endswith("__") and name not in ("__init__", "__new__", "__post_init__", "__repr__")
        and type(each) is FunctionType
        and package_of(each) not in ("sennit", "collections", "dataclasses")
        and not each.__code__.co_filename.startswith("<string>")
        and not name.startswith("__annotate")
        for base in kind.__mro__
        for name, each in vars(base).items()
    )  # fmt: skip


def check_has_no_own(value: Any, *methods: str) -> None:
    """A replay would not run the user's method again, nor know what it reads."""
    found = (getattr(type(value), name, None) for name in methods)
    if thread.reads and any(
        type(of) is FunctionType and package_of(of) != "sennit" for of in found
    ):
        raise Unproved(f"it uses {described(value)}, whose workings it cannot follow")


class Reads:
    def __init__(self, varying: Container[Hashable], spare: list[Variable], waits: bool) -> None:
        """A number whose path is in `varying` is a Symbol. `spare` has Variables for those.

        `waits` says that a replay waits for pending work, and so may look at a Scalar.
        """
        self.steps: list[list[Any]] = []
        # By register. A path is the same in each recording that gets there in the same way.
        self.paths: list[Hashable] = [0, 1]
        self.statements: list[int] = [0, 0]
        self.statement = 0  # of those being recorded
        self.handles: dict[int, _core.Handle] = {}  # by register
        self.parameters: list[tuple[int, _core.Handle]] = []
        self.lacking: list[np.dtype[Any]] = []  # the types of Variables that were not spare
        self.numbers: dict[Hashable, Any] = {}  # by path, those that might become Symbols
        self.numbers_in_arrays: list[int] = []  # the registers of those of no dimensions
        self.traced: dict[int, tuple[Any, Symbol]] = {}  # by id, what kernels hold for Symbols
        self.values: dict[int, Any] = {}  # by register, each NumPy array
        self.on_gpu: dict[int, View] = {}  # by the id of another library's array
        self._tensors: dict[int, int] = {}  # by a tensor's id: its register
        self.lists: dict[int, list[Any]] = {}  # by register, those whose items it has read
        self.fills_tables = False
        self.loop = ""  # the label of the one being traced
        self.given_ints: dict[
            str, int
        ] = {}  # by label, the statements of loops given one that varies
        # Runs a Python function, such as a property, in whatever is being recorded.
        self.walk: Callable[[Any, Sequence[Any]], Any]
        # What the recorded code has assigned to the attribute of the object in a register.
        self.assigned: Callable[[int, str], Any] = lambda *_: MISSING
        # By the name of an attribute that has been read, and then by register.
        self.owners = collections.defaultdict[str, dict[int, Opaque]](dict)
        self.changing: set[Hashable] = set()  # the paths of what it assigns to
        self._varying, self._spare, self._waits = varying, spare, waits
        self._registers: dict[Hashable, int] = {}  # by step
        self._given: dict[int, Any] = {}  # by register
        self._known: dict[int, tuple[int, Any]] = {}  # by an object's id: its register, and itself
        self._arrays: dict[int, int] = {}  # by an array's id: the register of its NumPy form
        self.names: dict[int, str] = {}  # by an array's id
        self._private = weakref.WeakValueDictionary[int, Any]()  # by id

    def step(self, read: Read, a: Any, b: Any = None, expected: Any = ...) -> int:
        """Returns its register."""
        holds_object = read in (Read.Constant, Read.Global, Read.Call)
        key = (
            read,
            id(a) if holds_object else a,
            None if read in (Read.Function, Read.Layout) else b,
        )
        if key not in self._registers:
            self._registers[key] = len(self.paths)
            self.steps.append([int(read), a, b])
            of = tuple(self.paths[each] for each in b) if read == Read.Call else key[2]
            self.paths.append((read, key[1] if holds_object else self.paths[a], of))
            self.statements.append(self.statement)
        if expected is not ...:
            self.expect(self._registers[key], expected)
        return self._registers[key]

    def expect(self, register: int, value: Any) -> None:
        self.steps[register - FIRST_REGISTER][3:] = [value]

    def expect_number(self, register: int, value: Any) -> None:
        if isinstance(value, int | float):
            self.expect(register, value)
        else:
            self.step(Read.Type, register, expected=type(value))
            self.step(Read.Call, bytes_of_number, (register,), bytes_of_number(value))

    def register_of(self, value: Any) -> int | None:
        """None unless it is from outside."""
        if type(value) is Symbol or type(value) is Opaque:
            return value._register
        return self._known.get(id(value), (None,))[0]

    def operand(self, value: Any) -> int:
        """The register of a Symbol, of an object from outside, or of a value that cannot change."""
        register = self.register_of(value)
        return self.step(Read.Constant, value) if register is None else register

    def array_register(self, array: Any) -> int:
        if id(array) not in self._arrays:
            raise Unproved("it uses an array that it has made, and not been given")
        return self._arrays[id(array)]

    def taken(self, register: int, value: Any, name: str = "") -> Any:
        """What recorded code is given for the value in a register."""
        if register not in self._given:
            self._given[register] = self._given_for(register, value, name)
        return self._given[register]

    def _given_for(self, register: int, value: Any, name: str) -> Any:
        kind = type(value)
        if kind is range:  # two with the same items are equal
            self.step(Read.Call, _ends_of, (register,), _ends_of(value))
        if kind is np.timedelta64:  # its bytes do not say its unit
            self.step(Read.Attribute, register, "dtype", value.dtype)
        if kind in (int, float, complex) or isinstance(value, NUMPY_NUMBERS):
            if self.paths[register] not in self._varying:
                if not isinstance(value, complex | np.complexfloating | np.bool_):
                    self.numbers[self.paths[register]] = value
                self.expect_number(register, value)
                return value
            self.step(Read.Type, register, expected=kind)
            return Symbol(self, register, value)
        if kind in BY_VALUE or value is MISSING or (kind is tuple and not value):
            self.expect(register, value)
            return value
        if id(value) in self._known:
            first = self._known[id(value)][0]
            if self.steps[first - FIRST_REGISTER][3:]:
                self.expect(register, value)
            else:
                self.step(Read.Identical, register, first, True)
            return self._given.get(first, value)
        self._known[id(value)] = register, value
        given = self._object(register, value, name)
        self._known.setdefault(id(given), (register, given))
        return given

    def _object(self, register: int, value: Any, name: str) -> Any:
        kind = type(value)
        if _is_fixed(value):
            self.expect(register, value)
            return value
        if kind is FunctionType:
            outline = value.__code__, value.__globals__, len(vars(value))
            self.step(Read.Function, register, outline, True)
            return value
        if issubclass(kind, ModuleType):
            self.expect(register, value)
            return Opaque(self, register, value)
        if kind is not np.ndarray:  # whose layout's step checks that too
            self.step(Read.Type, register, expected=kind)
        part = functools.partial(self._attribute, register, value)
        if kind is list:
            self.lists[register] = value
        if kind in (tuple, list) or is_named_tuple(kind):
            items = self.items(register, value)
            is_same = all(map(operator.is_, items, value))
            return value if is_same else getattr(kind, "_make", kind)(items)
        if kind is dict:
            return self.entries(register, value)
        if kind is slice:
            return slice(part("start"), part("stop"), part("step"))
        if kind is MethodType:
            return MethodType(part("__func__"), part("__self__"))
        if kind is functools.partial or (
            package_of(kind) == "sennit" and isinstance(value, functools.partial)
        ):
            return functools.partial(part("func"), *part("args"), **part("keywords"))
        if package_of(kind) == "sennit":
            return self._of_ours(register, value)
        if not is_array(value):
            return Opaque(self, register, value)
        self._take_array(register, value, name)
        return value

    def _of_ours(self, register: int, value: Any) -> Any:
        def expect(name: str) -> None:
            self.step(Read.Attribute, register, name, getattr(value, name))

        if type(value) is View:
            expect("_layout")
            self.handles[self.step(Read.Attribute, register, "_handle")] = value._handle
            return value
        if type(value) in (Variable, Scalar):
            kind = self.step(Read.Attribute, register, "_kind")
            self.step(Read.Item, kind, 0, value._kind.dtype)
            self.step(Read.Item, kind, 1, value._kind.weak)
        if type(value) is Variable:
            self.step(
                Read.Attribute,
                register,
                "_is_python_int",
                getattr(value, "_is_python_int", MISSING),
            )
            self.handles[self.step(Read.Attribute, register, "_held")] = value._held
            return value
        if type(value) is Scalar:
            if not self._waits:
                held = self.step(Read.Attribute, register, "_held")
                self.step(Read.Type, held, expected=type(value._held))
                if type(value._held) is not _core.Handle:
                    return self.parameter(held, value._kind)
                self.handles[held] = value._held
                return value
            number = self.step(Read.Call, Stored._on_host, (register,))
            return self.parameter(number, value._kind)
        if type(value) is Complex:
            made = object.__new__(Complex)
            made._real, made._imag = (
                self._attribute(register, value, name) for name in ("_real", "_imag")
            )
            made._kind = value._kind
            return made
        if type(value).__name__ == "Range":
            return type(value)(*(self._bound(register, value, name) for name in ("_lo", "_hi")))
        if hasattr(value, "_function"):  # a @graph function, which another one takes in
            return functools.partial(self._attribute(register, value, "_function"))
        if hasattr(value, "_combine"):  # a reducer
            self.step(Read.Call, _fields_of, (register,), _fields_of(value))
            return value
        return Opaque(self, register, value)

    def _bound(self, register: int, over: Any, name: str) -> Any:
        bound = self._attribute(register, over, name)
        return bound.fixed() if type(bound) is Symbol else bound

    def _take_array(self, register: int, value: Any, name: str) -> None:
        if is_tensor(value):
            self._tensors[id(value)] = register
        if is_on_gpu(value):
            if not shape_of(value):
                raise Unproved("it reads a number that is on the GPU")
            borrow = BorrowedOnGpu(name)
            register = self.step(Read.Call, borrow, (register,))
            self.on_gpu[id(value)] = self._of_ours(register, borrow(value))
            return
        array = _plain_array(value)
        if array is not value:
            register = self.step(Read.Call, _plain_array, (register,))
        self.step(Read.Layout, register, (_core.layout_of(array), array.dtype), True)
        if not array.ndim:
            self.numbers_in_arrays.append(register)
            self.step(Read.Call, np.ndarray.tobytes, (register,), array.tobytes())
        self.values[register] = array
        self._arrays[id(value)], self.names[id(value)] = register, name

    def note_writes_to_tensors(self, arrays: dict[int, View]) -> None:
        """Its last steps. `arrays` has the Views of those on the host, by register."""
        for key, register in self._tensors.items():
            view = self.on_gpu[key] if key in self.on_gpu else arrays.get(self._arrays[key])
            if view is not None and view._is_written:
                self.step(Read.Call, note_write, (register,))

    def items(self, register: int, values: Sequence[Any]) -> list[Any]:
        if len(values) > MOST_ITEMS:
            raise Unproved(f"it reads a list or a dict of more than {MOST_ITEMS} items")
        self.step(Read.Length, register, expected=len(values))
        return [self.item(register, place, value) for place, value in enumerate(values)]

    def item(self, register: int, place: int, value: Any) -> Any:
        return self.taken(self.step(Read.Item, register, place), value)

    def constant(self, value: Any) -> Any:
        return self.taken(self.operand(value), value)

    def has_seen(self, kind: type) -> bool:
        return any(type(value) is kind for _, value in self._known.values())

    def release(self) -> None:
        """Its stand-ins make a cycle, which would keep the caller's arrays alive."""
        for held in (self._given, self._known, self.owners, self.values, self.handles, self.traced):
            held.clear()
        self.lists.clear()
        self.on_gpu.clear()

    def entries(self, register: int, values: dict[Any, Any]) -> dict[Any, Any]:
        if not values:
            self.step(Read.Length, register, expected=0)
            return {}
        for key in values:
            self.guard_identity(key)
        both = self.items(
            self.step(Read.Call, _keys_and_values, (register,)), _keys_and_values(values)
        )
        return dict(zip(both[: len(values)], both[len(values) :], strict=True))

    def parameter(self, register: int, kind: Any) -> Scalar:
        """A Scalar that each replay sets to the number in a register."""
        spare = next((k for k, each in enumerate(self._spare) if each.dtype == kind.dtype), None)
        made = object.__new__(Scalar)
        if spare is None:  # one made now would be set by the graph, so the recording starts again
            self.lacking.append(kind.dtype)
            raise Unproved("it has too many numbers that vary")
        made._held, made._kind = self._spare.pop(spare)._held, kind
        self.parameters.append((register, made._held))
        return made

    def called(self, function: Any, arguments: Sequence[Any], value: Any) -> Any:
        """A pure function's `value`, which each replay works out again."""
        register = self.step(Read.Call, function, tuple(map(self.operand, arguments)))
        if type(value) in (int, float) or isinstance(value, (np.integer, np.floating, *HALF_TYPES)):
            self.step(Read.Type, register, expected=type(value))
            return self._given.setdefault(register, Symbol(self, register, value))
        return self.taken(register, value)

    def computed(self, function: Any, operands: Sequence[Any]) -> Any:
        """A pure function of numbers, some of which are Symbols."""
        if Dynamic in map(type, operands):
            return dynamic.computed(self, function, operands)
        with np.errstate(all="ignore"):  # the replay gives the warning
            value = function(*map(dynamic.value_of, operands))
        if type(made := self.called(function, operands, value)) is Symbol:
            made.note_offset(function, operands)
        return made

    def note_traced(self, made: Any, symbol: Symbol) -> None:
        self.traced[id(made)] = made, symbol
        if made._kind.is_integer:
            self.given_ints.setdefault(self.loop, self.statement)

    def symbols_for(self, operands: Sequence[Any]) -> list[Any] | None:
        """In a kernel: the same as Symbols and host numbers, if they are all those, and some vary.

        Python then works on them, as it would if they were constants.
        """
        found = [self.traced.get(id(each), (None, each))[1] for each in operands]
        are_host = all(isinstance(each, (Symbol, *HOST_NUMBERS)) for each in found)
        return found if are_host and any(isinstance(each, Symbol) for each in found) else None

    def guard_identity(self, value: Any) -> None:
        """Functions are otherwise told apart only by their code."""
        if type(value) is FunctionType:
            self.step(
                Read.Identical, self.function_register(value), self.step(Read.Constant, value), True
            )

    def function_register(self, function: FunctionType) -> int:
        self.constant(function)
        return self.operand(function)

    def name(self, function: FunctionType, name: str) -> Any:
        """A function's free variable, global or built-in. MISSING if it has none."""
        code = function.__code__
        if name in code.co_freevars and function.__closure__:
            place = code.co_freevars.index(name)
            try:
                value = function.__closure__[place].cell_contents
            except ValueError:
                return MISSING
            return self.taken(
                self.step(Read.Cell, self.function_register(function), place), value, name
            )
        for names in (function.__globals__, vars(builtins)):
            value = self.taken(self.step(Read.Global, names, name), names.get(name, MISSING), name)
            if value is not MISSING:
                break
        return value

    def default(self, function: FunctionType, name: str) -> Any:
        register, code = self.function_register(function), function.__code__
        positional = code.co_varnames[: code.co_argcount]
        if name not in positional:
            return self._attribute(register, function, "__kwdefaults__")[name]
        defaults = self._attribute(register, function, "__defaults__")
        return defaults[positional.index(name) - len(positional)]

    def _attribute(self, register: int, owner: Any, name: str) -> Any:
        value = getattr(owner, name, MISSING)
        value = self.taken(self.step(Read.Attribute, register, name), value, name)
        if value is MISSING:
            getattr(owner, name)  # for its AttributeError
        return value

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Symbol):
            return getattr(owner.fixed(), name)
        if type(owner) is Part and name not in ("shape", "ndim", "dtype"):
            raise Unproved(f"it uses the {name} of an array")
        if type(owner) is Opaque:
            if name == "__dict__":  # which would not show what the recorded code assigns
                raise Unproved("it reads an object's __dict__")
            value = self.assigned(owner._register, name)
            return self.as_stored(owner, name) if value is MISSING else value
        if isinstance(owner, type | FunctionType):
            self.constant(owner)
            return self._of_instance(self.operand(owner), owner, name, owner)
        if id(owner) in self._arrays or id(owner) in self.on_gpu:
            return self._of_array(owner, name)
        if type(owner) in (MethodType, functools.partial) or hasattr(type(owner), "_stands_in"):
            raise Unproved(f"it reads the {name} of a function")
        if package_of(type(owner)) in ("builtins", "numpy", "sennit"):
            return getattr(owner, name)
        # A named tuple, an enum's member, or an object that the recorded code has made.
        if isinstance(owner, enum.Enum):
            return self._of_instance(self.operand(owner), owner, name, owner)
        found = inspect.getattr_static(type(owner), name, None)
        if name in getattr(owner, "__dict__", ()) or _is_field(found):
            return getattr(owner, name)
        if isinstance(found, property):
            return self.walk(self.attribute(type(owner), name).fget, [owner])
        value = self.attribute(type(owner), name)
        return getattr(owner, name) if hasattr(type(found), "__get__") else value

    def as_stored(self, owner: Opaque, name: str) -> Any:
        """An attribute, as it was before the recorded code."""
        self.owners[name][owner._register] = owner
        return self._of_instance(owner._register, owner._object, name, owner)

    def _of_instance(self, register: int, owner: Any, name: str, given: Any) -> Any:
        kind = type(owner)
        if kind is ModuleType and name in vars(owner):
            return self.taken(self.step(Read.Global, vars(owner), name), vars(owner)[name], name)
        found = inspect.getattr_static(owner, name, MISSING)
        if not isinstance(owner, type):
            of_class = inspect.getattr_static(kind, name, None)
            if isinstance(of_class, property):
                return self.walk(self.attribute(kind, name).fget, [given])
            if found is of_class and package_of(type(found)) == "sennit" and callable(found):
                return MethodType(self.attribute(kind, name), given)  # a @graph method
        # A step must run none of the user's code, now or once the attribute has been deleted.
        described_by = found if isinstance(owner, type) else of_class
        is_plain = (
            not hasattr(type(described_by), "__get__")
            or _is_field(described_by)
            or isinstance(described_by, PLAIN_DESCRIPTORS)
            or package_of(type(described_by)) == "sennit"
            or name in ("__name__", "__class__")
        )
        has_hook = hasattr(kind, "__getattr__") or isinstance(owner, ModuleType)
        if kind.__getattribute__ in PLAIN_LOOKUPS or kind is FunctionType:
            if is_plain and (not has_hook or (found is not MISSING and described_by is not None)):
                return self._attribute(register, owner, name)
            if name in getattr(owner, "__dict__", ()) and not hasattr(
                type(described_by), "__set__"
            ):
                stored = self.step(Read.Call, _stored_attribute, (register, self.operand(name)))
                return self.taken(stored, vars(owner)[name], name)
        raise Unproved(f"the attribute {name} of {described(owner)} is worked out when it is read")

    def _of_array(self, array: Any, name: str) -> Any:
        if type(array) is np.ndarray:
            if name in OF_LAYOUT:
                return getattr(array, name)
            if name in ("T", "real") or (name == "imag" and array.dtype.kind == "c"):
                return self._attribute(self.operand(array), array, name)
        elif name in ("shape", "ndim"):
            return shape_of(array) if name == "shape" else len(shape_of(array))
        elif name in getattr(array, "__dict__", ()):
            return self._attribute(self.operand(array), array, name)
        raise Unproved(f"it uses the {name} of an array")

    def is_new_view(self, register: int) -> bool:
        """Whether the recorded code has taken it of an array. Python would make another each time,
        and steps that are alike give one."""
        if register not in self.values:
            return False
        read, a = self.steps[register - FIRST_REGISTER][:2]
        return a in self.values if read == Read.Attribute else a is operator.getitem

    def check_numbers_are_apart(self, written: Sequence[int]) -> None:
        """An array of no dimensions is read before the launch, so no loop may write it."""
        for number in self.numbers_in_arrays:
            for array in written:
                pair = self.values[number], self.values[array]
                if np.may_share_memory(*pair):
                    raise Unproved("it uses an array of no dimensions that is part of another")
                self.step(Read.Call, np.may_share_memory, (number, array), False)

    def note_private(self, array: Any) -> None:
        """The recording has made it, so it overlaps no other."""
        self._private[id(array)] = array

    def is_private(self, array: Any) -> bool:
        return id(array) in self._private

    @property
    def holds_private_view(self) -> bool:
        return View in map(type, self._private.values())

    def may_overlap(self, a: Any, b: Any) -> bool:
        """Of two arrays. If it is false, the recording depends on that."""
        if self.is_private(a) or self.is_private(b):
            return False
        first, second = self.register_of(a), self.register_of(b)
        if first is None or second is None or may_overlap(a, b):
            return True
        self.step(Read.Call, may_overlap, (min(first, second), max(first, second)), False)
        return False

    def is_identical(self, a: Any, b: Any) -> bool:
        if isinstance(a, Symbol) or isinstance(b, Symbol):
            if all(isinstance(each, (Symbol, *HOST_NUMBERS)) for each in (a, b)):
                raise Unproved("it compares numbers with `is`")
            return False
        if type(a) is type(b) is Scalar and a is not b:  # one may stand for the other
            raise Unproved("it compares Scalars with `is`")
        first, second = self.register_of(a), self.register_of(b)
        if first is not None and first == second and self.is_new_view(first):
            raise Unproved("it compares views of an array with `is`")
        if first is not None and second is not None and first != second:
            self.step(Read.Identical, first, second, False)
        return a is b


def _stored_attribute(owner: Any, name: str) -> Any:
    return vars(owner)[name]


def _ends_of(value: Any) -> str:
    return repr(value) if type(value) is range else ""


def _plain_array(value: Any) -> Any:
    return np.asarray(as_numpy(value))


def _fields_of(value: Any) -> str:
    return repr(vars(value))


def _keys_and_values(entries: dict[Any, Any]) -> tuple[Any, ...]:
    return *entries, *entries.values()


def _is_field(found: Any) -> bool:
    return isinstance(found, MemberDescriptorType) or type(found).__name__ == "_tuplegetter"


def _is_fixed(value: Any) -> bool:
    kind = type(value)
    if kind is FunctionType:
        return package_of(value) in ("sennit", "numpy")
    if kind is BuiltinFunctionType:
        return value.__self__ is None or isinstance(value.__self__, ModuleType)
    if package_of(kind) in ("sennit", "mpi4py"):
        return kind.__name__ in FIXED_CLASSES or issubclass(kind, enum.Enum)
    if kind is np.ufunc:
        return is_compiled_ufunc(value)
    if kind is frozenset:
        return all(type(item) in (*BY_VALUE, int, float) for item in value)
    return issubclass(kind, BY_IDENTITY) or (
        package_of(kind) == "numba" and hasattr(value, "py_func")
    )


def is_compiled_ufunc(value: Any) -> bool:
    """And not one that calls a Python function."""
    return type(value) is np.ufunc and not all(set(loop) <= set("O->") for loop in value.types)


class _OfThread(threading.local):
    reads: Reads | None = None


thread = _OfThread()


def symbols_for(operands: Sequence[Any]) -> list[Any] | None:
    return thread.reads.symbols_for(operands) if thread.reads else None


def attribute_of(owner: Any, name: str, *default: Any) -> Any:
    """`getattr`, for code that may be being recorded."""
    try:
        return thread.reads.attribute(owner, name) if thread.reads else getattr(owner, name)
    except AttributeError:
        if not default:
            raise
        return default[0]


def method_of(owner: Any, name: str) -> Any:
    """What its class has under that name, or None. It is for Python functions and properties."""
    kind = owner.__class__
    found = inspect.getattr_static(kind, name, None) if thread.reads else getattr(kind, name, None)
    is_written = isinstance(found, FunctionType | property) and package_of(kind) != "sennit"
    return attribute_of(kind, name) if thread.reads and is_written else found
