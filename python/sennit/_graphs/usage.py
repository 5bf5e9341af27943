"""Which names some code mentions, and how, going by its bytecode."""

import dis
import weakref
from collections import Counter
from collections.abc import Iterable
from types import CodeType, FrameType
from typing import Any


class Usage:
    def __init__(self, steps: Iterable[dis.Instruction]) -> None:
        self.outer: dict[str, None] = {}  # names that may be globals
        self.attributes: set[str] = set()  # and strings, which getattr may be given
        self.loads: Counter[str] = Counter()
        self.stores: Counter[str] = Counter()
        self.first_stored: set[str] = set()
        for step in steps:
            if isinstance(step.argval, CodeType):
                self._add_nested(usage_of(step.argval), step.argval)
            elif step.opname == "LOAD_CONST":
                if isinstance(step.argval, str):
                    self.attributes.add(step.argval)
            elif step.opname != "LOAD_CLOSURE":
                self._add(step)

    def _add(self, step: dis.Instruction) -> None:
        # Later Pythons join two steps in one, as STORE_FAST_LOAD_FAST.
        verbs = [word for word in step.opname.split("_") if word in ("LOAD", "STORE")]
        names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
        for verb, name in zip(verbs, names, strict=False):
            if not isinstance(name, str):
                continue
            if step.opname.endswith(("ATTR", "METHOD")):
                self.attributes.add(name)
            elif step.opname.endswith(("GLOBAL", "NAME")):
                self.outer[name] = None
            if verb == "STORE" and not self.loads[name]:
                self.first_stored.add(name)
            (self.loads if verb == "LOAD" else self.stores)[name] += 1

    def _add_nested(self, nested: "Usage", code: CodeType) -> None:
        self.outer |= nested.outer
        self.attributes |= nested.attributes
        own = {*code.co_varnames, *code.co_cellvars} - nested.attributes
        for name in (nested.loads.keys() | nested.stores.keys()) - own:
            if name in nested.first_stored and not self.loads[name]:
                self.first_stored.add(name)
            self.loads[name] += nested.loads[name]
            self.stores[name] += nested.stores[name]

    def reads_old_value(self, name: str) -> int:
        """How many times it may."""
        is_set_first = name in self.first_stored and (
            self.stores[name] == 1 or name not in self.attributes
        )
        return 0 if is_set_first else self.loads[name]


_usages: weakref.WeakKeyDictionary[CodeType, Usage] = weakref.WeakKeyDictionary()


def usage_of(code: CodeType) -> Usage:
    if code not in _usages:
        _usages[code] = Usage(dis.get_instructions(code))
    return _usages[code]


def around_with(frame: FrameType) -> tuple[Usage, Usage]:
    """Of the block of the `with` that `frame` is entering, and of the code after that block."""
    bytecode: Any = dis.Bytecode(frame.f_code)
    steps = [step for step in bytecode if step.offset > frame.f_lasti]

    def handlers(offset: int) -> list[int]:
        found: list[int] = []
        while entry := next(
            (e for e in bytecode.exception_entries if e.start <= offset < e.end), None
        ):
            if entry.target in found:
                break
            found.append(offset := entry.target)
        return found

    own = handlers(steps[0].offset)[:1]
    is_inside = [own[0] in handlers(step.offset) if own else True for step in steps]
    inside = [step for step, within in zip(steps, is_inside, strict=True) if within]
    after = [step for step, within in zip(steps, is_inside, strict=True) if not within]
    return Usage(inside), Usage(after)
