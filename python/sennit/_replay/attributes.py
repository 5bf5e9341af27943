"""Assignments to objects' attributes, which a replay makes once its graph has run.

Until then the values are among the names of whichever frame is being walked, under keys that no
variable could have. So branches and loops treat them as they do variables.
"""

import inspect
from collections.abc import Callable, Sequence
from types import MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from .._core import Read
from .._tracing.reads import MISSING, Reads
from .._tracing.stand_ins import Opaque

PLAIN_STORES: list[Any] = [object.__setattr__, SimpleNamespace.__setattr__]


class Target(NamedTuple):
    owner: Opaque
    name: str
    statement: int  # the last that assigns to it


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


class Attributes:
    def __init__(self, reads: Reads) -> None:
        self._reads = reads
        self.targets: dict[str, Target] = {}  # by key

    def assign(self, owner: Opaque, name: str, value: Any, names: dict[str, Any]) -> None:
        key = key_of(owner._register, name)
        self.targets[key], names[key] = Target(owner, name, self._reads.statement), value
        self._reads.changing.add((Read.Attribute, self._reads.paths[owner._register], name))

    def among(self, names: dict[str, Any]) -> dict[str, Any]:
        return {key: names[key] for key in self.targets if key in names}

    def original(self, key: str) -> Any:
        """MISSING for a variable's name."""
        if key not in self.targets:
            return MISSING
        owner, name, _ = self.targets[key]
        try:
            return self._reads.as_stored(owner, name)
        except AttributeError:
            return MISSING

    def finish(
        self, names: dict[str, Any], finish_of: Callable[[Any], Any]
    ) -> Callable[[Sequence[Any]], None] | None:
        """What makes the assignments, from a replay's registers."""
        stores, reads = [], self._reads
        for key, value in self.among(names).items():
            owner, name, reads.statement = self.targets[key]
            stores.append((owner._register, name, finish_of(value)))
            # Any other object whose attribute of that name it has used must stay another.
            others = {of.owner._register for of in self.targets.values() if of.name == name}
            for other in sorted((others | reads.owners[name]) - {owner._register}):
                reads.step(Read.Identical, owner._register, other, False)

        def assign_all(registers: Sequence[Any]) -> None:
            for register, name, find in stores:
                if (value := find(registers)) is not MISSING:
                    setattr(registers[register], name, value)

        return assign_all if stores else None
