"""A guard holds for as long as one of Python's objects is as it was."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from .._core import Check

MISSING: Any = object()


class Guard(NamedTuple):
    """`_core` reads the fields by their places."""

    check: int
    holder: Any
    key: Any
    value: Any

    @property
    def place(self) -> Hashable:
        if self.check not in (Check.Item, Check.NoItem, Check.Attribute):
            return id(self.holder), self.check
        names = getattr(self.holder, "__dict__", None)
        is_own = self.check == Check.Attribute and isinstance(names, dict) and self.key in names
        return id(names if is_own else self.holder), self.key

    @property
    def is_of_one_name(self) -> bool:
        return self.check in (Check.Item, Check.NoItem, Check.Attribute, Check.Cell)

    def get(self) -> Any:
        """What that name now holds."""
        if self.check == Check.Attribute:
            return getattr(self.holder, self.key, MISSING)
        if self.check != Check.Cell:
            return self.holder.get(self.key, MISSING)
        return MISSING if is_empty(self.holder) else self.holder.cell_contents


def guard(check: Check, holder: Any, key: Any = None, value: Any = MISSING) -> Guard:
    return Guard(int(check), holder, key, value)


def is_empty(cell: Any) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return True
    return False
