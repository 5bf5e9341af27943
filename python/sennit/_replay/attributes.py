"""Assignments to objects' attributes, which a replay makes once its graph has run."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._core import Read
from .._tracing.attributes import among, key_of
from .._tracing.reads import MISSING, Reads
from .._tracing.stand_ins import Opaque, Unproved


class Target(NamedTuple):
    owner: Opaque
    name: str
    statement: int  # the last that assigns to it


def _are_apart(*owners: Any) -> bool:
    return len({id(getattr(each, "__dict__", each)) for each in owners}) == len(owners)


class Attributes:
    def __init__(self, reads: Reads) -> None:
        self._reads = reads
        self.targets: dict[str, Target] = {}  # by key

    def assign(self, owner: Opaque, name: str, value: Any, names: dict[str, Any]) -> None:
        key = key_of(owner._register, name)
        self.targets[key], names[key] = Target(owner, name, self._reads.statement), value
        self._reads.changing.add((Read.Attribute, self._reads.paths[owner._register], name))

    def original(self, key: str) -> Any:
        """MISSING for a variable's name."""
        if key not in self.targets:
            return MISSING
        owner, name, _ = self.targets[key]
        try:
            return self._reads.as_stored(owner, name)
        except AttributeError:
            return MISSING

    def _check_apart(self, name: str) -> None:
        """The objects whose attribute of that name it uses must not come to share it."""
        assigned = {of.owner._register: of.owner for of in self.targets.values() if of.name == name}
        owners = assigned | self._reads.owners[name]
        if not _are_apart(*(each._object for each in owners.values())):
            raise Unproved("two objects share their attributes")
        if len(owners) > 1:
            self._reads.step(Read.Call, _are_apart, tuple(sorted(owners)), True)

    def finish(
        self, names: dict[str, Any], finish_of: Callable[[Any], Any]
    ) -> Callable[[Sequence[Any]], None] | None:
        """What makes the assignments, from a replay's registers."""
        stores, reads = [], self._reads
        for key, value in among(names).items():
            owner, name, reads.statement = self.targets[key]
            stores.append((owner._register, name, finish_of(value)))
        for name in sorted({name for _, name, _ in stores}):
            self._check_apart(name)

        def assign_all(registers: Sequence[Any]) -> None:
            for register, name, find in stores:
                if (value := find(registers)) is not MISSING:
                    setattr(registers[register], name, value)

        return assign_all if stores else None
