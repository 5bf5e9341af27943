"""All that a body can reach from outside itself, with guards that show what it then changes.

It follows globals, closures, defaults, the items of containers, and the attributes that any code
reached so far mentions. It does not go into the code of Python's library, or of NumPy and its kin.
"""

import collections
import contextvars
import functools
import gc
import inspect
import io
import random
import sys
import weakref
from collections.abc import Hashable, Iterable, Iterator, Mapping, MappingView, Sequence
from types import FunctionType, MappingProxyType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from .._arrays.foreign import is_array
from .._arrays.view import View
from .._core import Check
from .._numbers.number import Number
from .guards import MISSING, Guard, guard, is_empty
from .usage import Usage, usage_of

LIBRARIES = sys.stdlib_module_names | {
    "sennit", "numpy", "scipy", "torch", "jax", "numba", "cupy", "mpi4py", "pandas", "matplotlib",
    "h5py", "tqdm", "pytest", "_pytest", "IPython",
}  # fmt: skip
STANDARD_FOLDER = functools.__file__.rpartition("/")[0]
PLAIN = (
    int,
    float,
    complex,
    str,
    bytes,
    range,
    type(None),
    np.number,
    np.bool_,
    np.dtype,
    np.ufunc,
)
READ_EVERY_ATTRIBUTE = {"vars", "__dict__", "getattr", "asdict", "astuple", "replace"}
LEAD_TO_FUNCTIONS = {"__wrapped__", "registry", "py_func", "pyfunc"}
ONLY_FOR_A_CLASS = {"__init__", "__post_init__", "__new__", "__repr__", "__str__", "__eq__"}


def is_library(name: object) -> bool:
    top = name.partition(".")[0] if isinstance(name, str) else ""
    # A user's module may be called `code` or `test`.
    file = getattr(sys.modules.get(top), "__file__", None)
    is_shadowed = top in sys.stdlib_module_names and file and not file.startswith(STANDARD_FOLDER)
    return top in LIBRARIES and not is_shadowed


def _is_plain(value: Any) -> bool:
    return isinstance(value, PLAIN) and type(value).__module__.partition(".")[0] in (
        "builtins",
        "numpy",
    )


def _changes_when_used(value: Any) -> bool:
    is_random = isinstance(value, random.Random) or type(value).__module__.startswith(
        "numpy.random"
    )
    return is_random or (isinstance(value, Iterator) and not isinstance(value, io.IOBase))


def _has_items(items: tuple[Any, ...], container: Any) -> bool:
    return len(items) == len(container) and all(
        a is b for a, b in zip(items, container, strict=True)
    )


class Reach:
    def __init__(self, roots: Iterable[tuple[str, Any]], usage: Usage | None = None) -> None:
        self.guards: dict[Hashable, Guard] = {}  # by place
        self.names: dict[Hashable, set[str]] = {}  # for each, the nearest on the ways to it
        self.arrays: dict[int, Any] = {}  # of other libraries
        self.objects: dict[int, Any] = {}  # those and all the rest
        self.volatile: str | None = None  # the name of an iterator, or a source of random numbers
        self.usages: list[Usage] = []
        self._attributes: set[str] = set()
        self._owners: list[tuple[Any, set[str]]] = []  # with the attributes followed so far
        self._waiting = list(roots)
        if usage:
            self._note(usage, {})
        while self._waiting:
            while self._waiting:
                self._visit(*self._waiting.pop())
            for owner, followed in self._owners:
                self._follow_attributes(owner, followed)

    def _note(self, usage: Usage, names: dict[str, Any]) -> None:
        self.usages.append(usage)
        self._attributes |= usage.attributes | usage.strings
        self._attributes |= usage.outer & READ_EVERY_ATTRIBUTE
        for module in usage.modules:
            for name in (module, module.partition(".")[0], f"{names.get('__package__')}.{module}"):
                self._waiting.append((module, sys.modules.get(name.rstrip("."))))

    def _guard(
        self, name: str, check: Check, holder: Any, key: Any = None, value: Any = MISSING
    ) -> Guard:
        made = guard(check, holder, key, value)
        self.names.setdefault(made.place, set()).add(name)
        return self.guards.setdefault(made.place, made)

    def _visit(self, name: str, value: Any) -> None:
        if _is_plain(value):
            return
        if id(value) in self.objects:
            for check in (Check.Items, Check.Entries):
                self.names.get((id(value), int(check)), set()).add(name)
            return
        self.objects[id(value)] = value
        if isinstance(value, View | Number):
            return
        if isinstance(value, FunctionType):
            self._visit_function(value)
        elif isinstance(value, MethodType):
            self._waiting += [(name, value.__func__), (name, value.__self__)]
        elif isinstance(value, functools.partial):
            self._waiting += [(name, each) for each in (value.func, value.args, value.keywords)]
        elif isinstance(value, ModuleType | type):
            if not is_library(value.__module__ if isinstance(value, type) else value.__name__):
                self._owners.append((value, set()))
        elif _changes_when_used(value):
            self.volatile = name
        elif is_array(value):
            self._visit_array(name, value)
        else:
            self._visit_object(name, value)

    def _visit_array(self, name: str, array: Any) -> None:
        self.arrays[id(array)] = array
        if isinstance(array, np.ndarray) and array.dtype == object:
            self._waiting += [(name, item) for item in array.flat]
        if not is_library(type(array).__module__):
            self._owners.append((array, set()))

    def _visit_object(self, name: str, value: Any) -> None:
        items: Iterable[Any] = ()
        if isinstance(value, dict):
            keys, values = tuple(dict.keys(value)), tuple(dict.values(value))
            self._guard(name, Check.Entries, value, keys, values)
            items = keys + values
        elif isinstance(value, list):
            self._guard(name, Check.Items, value, None, items := tuple(value))
        elif isinstance(value, set | collections.deque):
            self._guard(
                name, Check.Call, value, functools.partial(_has_items, items := tuple(value)), True
            )
        elif isinstance(value, tuple | frozenset):
            items = value
        elif isinstance(value, np.void):
            self._guard(name, Check.Call, value, np.void.tobytes, value.tobytes())
        elif isinstance(value, weakref.ref | contextvars.ContextVar):
            get: Any = (
                _current if isinstance(value, contextvars.ContextVar) else type(value).__call__
            )
            items = [self._guard(name, Check.Call, value, get, get(value)).value]
        elif isinstance(value, MappingProxyType | MappingView) or inspect.isbuiltin(value):
            items = gc.get_referents(value)
        elif isinstance(value, Mapping | Sequence) or _is_numerical_function(value):
            items = [getattr(value, "__dict__", None)]  # a library's methods read it unseen
        self._waiting += [(name, item) for item in items if not _is_plain(item)]
        if hasattr(value, "__dict__") or not is_library(type(value).__module__):
            self._owners.append((value, set()))

    def _visit_function(self, function: FunctionType) -> None:
        if is_library(function.__globals__.get("__name__")):
            self._waiting += [(name, vars(function).get(name)) for name in LEAD_TO_FUNCTIONS]
            return
        code, usage = function.__code__, usage_of(function)
        self._note(usage, function.__globals__)
        self._guard(code.co_name, Check.Attribute, function, "__code__", code)
        for attribute in ("__defaults__", "__kwdefaults__"):
            if defaults := getattr(function, attribute):
                self._guard(code.co_name, Check.Attribute, function, attribute, defaults)
        self._waiting += [("", function.__kwdefaults__), *_named_defaults(function)]
        if vars(function):
            self._owners.append((function, set()))
        for name in [*usage.outer, *(usage.strings if "globals" in usage.outer else ())]:
            if (value := function.__globals__.get(name, MISSING)) is MISSING:
                self._guard(name, Check.NoItem, function.__globals__, name)
            else:
                self._guard(name, Check.Item, function.__globals__, name, value)
                self._waiting.append((name, value))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            value = MISSING if is_empty(cell) else cell.cell_contents
            self._guard(name, Check.Cell, cell, MISSING, value)
            self._waiting.append((name, value if name != "__class__" else None))

    def _follow_attributes(self, owner: Any, followed: set[str]) -> None:
        own = getattr(owner, "__dict__", {})
        wanted = self._attributes | LEAD_TO_FUNCTIONS | set(_special_methods(owner))
        if wanted & READ_EVERY_ATTRIBUTE and not isinstance(owner, type | ModuleType):
            names = [*own, *getattr(type(owner), "__slots__", ())]
            wanted |= {name for name in names if not name.startswith("_sennit")}
        for name in sorted(name for name in wanted - followed if name.isidentifier()):
            followed.add(name)
            self._follow_attribute(owner, name, own)

    def _follow_attribute(self, owner: Any, name: str, own: Any) -> None:
        its_class = owner if isinstance(owner, type) else type(owner)
        inherited = [vars(base)[name] for base in its_class.__mro__ if name in vars(base)]
        for member in inherited:  # every one, for `super`
            self._waiting += [(name, each) for each in _functions_of(member, its_class)]
        if name not in own and isinstance(own, dict):
            self._guard(name, Check.NoItem, own, name)
        if name in own or inherited:
            found = own[name] if name in own else inherited[0]
            if isinstance(found, MemberDescriptorType) and owner is not its_class:
                found = getattr(owner, name, MISSING)  # a slot
            is_method = name not in own and hasattr(type(found), "__get__")
            holder = its_class if is_method else owner
            if found is MISSING:
                self._guard(name, Check.Call, owner, lambda of: hasattr(of, name), False)
            elif (is_method and not isinstance(found, FunctionType)) or isinstance(found, property):
                return
            elif getattr(holder, name, MISSING) is found:
                self._guard(name, Check.Attribute, holder, name, found)
                self._waiting.append((name, found))


def _current(variable: contextvars.ContextVar[Any]) -> Any:
    return variable.get(None)


def _is_numerical_function(value: Any) -> bool:
    return callable(value) and type(value).__module__.partition(".")[0] in ("numpy", "scipy")


def _named_defaults(function: FunctionType) -> list[tuple[str, Any]]:
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    positional = zip(names[::-1], (function.__defaults__ or ())[::-1], strict=False)
    return [*positional, *(function.__kwdefaults__ or {}).items()]


def _functions_of(member: Any, its_class: type) -> list[Any]:
    if isinstance(member, classmethod):
        return [member.__func__, its_class]
    if isinstance(member, FunctionType):
        return [member]
    if not hasattr(type(member), "__get__"):
        return []
    return [getattr(member, name, None) for name in ("fget", "fset", "func", "__wrapped__")]


def _special_methods(owner: Any) -> Iterator[str]:
    """Those that code may call without naming them."""
    for base in (owner if isinstance(owner, type) else type(owner)).__mro__:
        if not is_library(base.__module__):
            for name, value in vars(base).items():
                is_special = name.startswith("__") and isinstance(value, FunctionType)
                if is_special and (isinstance(owner, type) or name not in ONLY_FOR_A_CLASS):
                    yield name
