"""All that some code can reach from outside itself, with guards that hold until any of it changes.

It follows globals, closures, defaults, the items of containers, and the attributes that any code
reached so far mentions. It does not go into the code of Python's library, or of NumPy and its kin.
"""

import collections
import functools
import inspect
import sys
from collections.abc import Iterable, Iterator
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from .. import _core
from .._arrays.foreign import is_array, is_tensor
from .._arrays.view import View
from .._core import Check
from .._numbers.number import Number
from .usage import Usage, usage_of

Guard = tuple[int, Any, Any, Any]  # a Check, a holder, a key and a value

LIBRARIES = sys.stdlib_module_names | {
    "sennit", "numpy", "scipy", "torch", "jax", "numba", "cupy", "mpi4py", "pandas", "matplotlib",
    "h5py", "tqdm", "pytest", "_pytest", "IPython",
}  # fmt: skip
PLAIN = (int, float, complex, str, bytes, range, type(None), np.generic, np.dtype, np.ufunc)
READ_EVERY_ATTRIBUTE = {"vars", "__dict__", "getattr", "asdict", "astuple", "replace"}
ONLY_FOR_A_CLASS = {"__init__", "__post_init__", "__new__", "__repr__", "__str__", "__eq__"}
MISSING = object()


def _is_library(name: object) -> bool:
    top = name.partition(".")[0] if isinstance(name, str) else ""
    # A user's module may be called `code` or `test`.
    file = getattr(sys.modules.get(top), "__file__", None)
    is_shadowed = top in sys.stdlib_module_names and file and not file.startswith(_STANDARD)
    return top in LIBRARIES and not is_shadowed


_STANDARD = functools.__file__.rpartition("/")[0]


def _content(container: Any) -> bytes:
    return repr([id(item) for item in container]).encode()


def _is_empty(cell: Any) -> bool:
    return bool(cell == type(cell)())


class Reach:
    def __init__(self, roots: Iterable[tuple[str, Any]], usage: Usage | None = None) -> None:
        self.guards: list[Guard] = []
        self.names: list[str] = []  # for each guard, the nearest on the way to it
        self.arrays: dict[int, Any] = {}  # of other libraries
        self.handles: dict[int, Any] = {}  # Views, Scalars and Variables
        self.usages: list[Usage] = []
        self._attributes: set[str] = set()
        self._seen: dict[Any, Any] = {}
        self._owners: list[tuple[Any, set[str]]] = []  # with the attributes followed so far
        self._waiting = list(roots)
        if usage:
            self._note(usage)
        while self._waiting:
            while self._waiting:
                self._visit(*self._waiting.pop())
            for owner, followed in self._owners:
                self._follow_attributes(owner, followed)
        del self._seen, self._owners

    def reads_old_value(self, name: str) -> int:
        return sum(usage.reads_old_value(name) for usage in self.usages)

    def _note(self, usage: Usage) -> None:
        self.usages.append(usage)
        self._attributes |= usage.attributes | (usage.outer.keys() & READ_EVERY_ATTRIBUTE)

    def _is_new(self, key: Any, kept: Any) -> bool:
        is_new = key not in self._seen
        self._seen[key] = kept
        return is_new

    def _guard(self, name: str, check: Check, holder: Any, key: Any, value: Any = None) -> None:
        if self._is_new((check, id(holder), key if isinstance(key, str) else None), holder):
            self.guards.append((int(check), holder, key, value))
            self.names.append(name)

    def _visit(self, name: str, value: Any) -> None:
        if isinstance(value, PLAIN) or not self._is_new(id(value), value):
            return
        if isinstance(value, View | Number):
            self.handles[id(value)] = value
        elif isinstance(value, FunctionType):
            self._visit_function(value)
        elif isinstance(value, MethodType):
            self._waiting += [(name, value.__func__), (name, value.__self__)]
        elif isinstance(value, functools.partial):
            self._waiting += [(name, each) for each in (value.func, value.args, value.keywords)]
        elif isinstance(value, ModuleType | type):
            if not _is_library(getattr(value, "__module__", value.__name__)):
                self._owners.append((value, set()))
        elif is_array(value):
            self._visit_array(name, value)
        else:
            self._visit_object(name, value)

    def _visit_array(self, name: str, array: Any) -> None:
        self.arrays[id(array)] = array
        if isinstance(array, np.ndarray):
            self._guard(name, Check.Array, array, array.dtype, _core.signature_of(array))
        elif is_tensor(array):
            self._guard(name, Check.Call, array, type(array).data_ptr, array.data_ptr())

    def _visit_object(self, name: str, value: Any) -> None:
        items: Iterable[Any] = ()
        if isinstance(value, dict):
            items = tuple(dict.values(value))
            self._guard(name, Check.Entries, value, tuple(dict.keys(value)), items)
        elif isinstance(value, list):
            self._guard(name, Check.Items, value, None, items := tuple(value))
        elif isinstance(value, set | collections.deque):
            self._guard(name, Check.Call, value, _content, _content(value))
            self.guards.append((int(Check.Items), items := tuple(value), None, items))  # keeps ids
            self.names.append(name)
        elif isinstance(value, tuple | frozenset):
            items = value
        elif isinstance(getattr(value, "__self__", None), dict | list):
            items = [value.__self__]
        self._waiting += [(name, item) for item in items if not isinstance(item, PLAIN)]
        if hasattr(value, "__dict__") or not _is_library(type(value).__module__):
            self._owners.append((value, set()))

    def _visit_function(self, function: FunctionType) -> None:
        self._waiting += [("", getattr(function, "__wrapped__", None))]
        if _is_library(function.__globals__.get("__name__")):
            return
        code, usage = function.__code__, usage_of(function.__code__)
        self._note(usage)
        self._guard(code.co_name, Check.Attribute, function, "__code__", code)
        for attribute in ("__defaults__", "__kwdefaults__"):
            if defaults := getattr(function, attribute):
                self._guard(code.co_name, Check.Attribute, function, attribute, defaults)
                self._waiting.append((code.co_name, defaults))
        self._owners.append((function, set()))
        for name in [*usage.outer, *(usage.attributes if "globals" in usage.outer else ())]:
            self._follow_item(name, function.__globals__)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if _is_empty(cell):
                self._guard(name, Check.Call, cell, _is_empty, True)
            else:
                self._guard(name, Check.Cell, cell, None, cell.cell_contents)
                self._waiting.append((name, cell.cell_contents))

    def _follow_item(self, name: str, names: dict[str, Any]) -> None:
        if name in names:
            self._guard(name, Check.Item, names, name, names[name])
            self._waiting.append((name, names[name]))
        else:
            self._guard(name, Check.NoItem, names, name)

    def _follow_attributes(self, owner: Any, followed: set[str]) -> None:
        own = getattr(owner, "__dict__", {})
        wanted = self._attributes | {"__wrapped__"}
        if not isinstance(owner, ModuleType | FunctionType):
            wanted = wanted | set(_special_methods(owner))
            if wanted & READ_EVERY_ATTRIBUTE and not isinstance(owner, type):
                wanted = wanted | {name for name in own if not name.startswith("_sennit")}
        for name in sorted(wanted - followed):
            followed.add(name)
            if name in own or hasattr(type(owner), name) or isinstance(owner, type):
                self._follow_attribute(owner, name, own)

    def _follow_attribute(self, owner: Any, name: str, own: Any) -> None:
        found = inspect.getattr_static(owner, name, MISSING)
        if isinstance(found, MemberDescriptorType) and not isinstance(owner, type):
            found = getattr(owner, name, MISSING)  # a slot
        elif isinstance(found, property):
            self._waiting.append((name, found.fget))
            return
        elif isinstance(found, classmethod | staticmethod):
            self._waiting += [(name, found.__func__), (name, type(owner))]
            return
        elif name not in own and hasattr(type(found), "__get__"):  # a method
            if isinstance(found, FunctionType) and not _is_library(found.__module__):
                holder = owner if isinstance(owner, type) else type(owner)
                self._guard(name, Check.Attribute, holder, name, found)
                if isinstance(own, dict):
                    self._guard(name, Check.NoItem, own, name)
            self._waiting.append((name, getattr(found, "func", found)))
            return
        if found is not MISSING and getattr(owner, name, MISSING) is found:
            self._guard(name, Check.Attribute, owner, name, found)
            self._waiting.append((name, found))


def _special_methods(owner: Any) -> Iterator[str]:
    """Those that code may call without naming them."""
    for base in (owner if isinstance(owner, type) else type(owner)).__mro__:
        if not _is_library(base.__module__):
            for name, value in vars(base).items():
                is_special = name.startswith("__") and isinstance(value, FunctionType)
                if is_special and (isinstance(owner, type) or name not in ONLY_FOR_A_CLASS):
                    yield name
