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

    def _check_apart(self, a: Opaque, b: Opaque) -> None:
        """Two objects whose attributes of one name it uses must not come to share those."""
        places = [a._register, b._register]
        if all(hasattr(each._object, "__dict__") for each in (a, b)):
            if vars(a._object) is vars(b._object):
                raise Unproved("two objects share their attributes")
            places = [self._reads.step(Read.Attribute, each, "__dict__") for each in places]
        self._reads.step(Read.Identical, places[0], places[1], False)

    def finish(
        self, names: dict[str, Any], finish_of: Callable[[Any], Any]
    ) -> Callable[[Sequence[Any]], None] | None:
        """What makes the assignments, from a replay's registers."""
        stores, reads = [], self._reads
        for key, value in among(names).items():
            owner, name, reads.statement = self.targets[key]
            stores.append((owner._register, name, finish_of(value)))
            assigned = {
                of.owner._register: of.owner for of in self.targets.values() if of.name == name
            }
            for register, other in sorted((assigned | reads.owners[name]).items()):
                if register != owner._register:
                    self._check_apart(owner, other)

        def assign_all(registers: Sequence[Any]) -> None:
            for register, name, find in stores:
                if (value := find(registers)) is not MISSING:
                    setattr(registers[register], name, value)

        return assign_all if stores else None
