"""An attribute that recorded code assigns to is kept among the names of the frame that is running,
under a key that no variable could have. So branches and loops treat it as they do a variable."""

import inspect
from types import MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any

from .stand_ins import Opaque

PLAIN_STORES: list[Any] = [object.__setattr__, SimpleNamespace.__setattr__]


def key_of(register: int, name: str) -> str:
    return f".{register}.{name}"


def is_plain(owner: Any, name: str) -> bool:
    """Whether an assignment only stores the value, and cannot raise."""
    if type(owner) is not Opaque or isinstance(owner._object, ModuleType) or name.endswith("__"):
        return False
    kind = owner.__class__
    found = inspect.getattr_static(kind, name, None)
    is_in_dict = hasattr(owner._object, "__dict__") and not hasattr(type(found), "__set__")
    is_slot = type(found) is MemberDescriptorType and "__slots__" in vars(found.__objclass__)
    return kind.__setattr__ in PLAIN_STORES and (is_in_dict or is_slot)


def is_key(name: str) -> bool:
    return name.startswith(".")


def among(names: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in names.items() if is_key(key)}
