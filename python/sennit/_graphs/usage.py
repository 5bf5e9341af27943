"""Which names some code mentions, and how, going by its bytecode."""

import dis
import re
import weakref
from collections import Counter
from collections.abc import Container, Iterable
from types import CodeType, FrameType
from typing import Any

# What follows the load in `n += 1`, `counts[0] += 1` and `log.append(...)`.
TALLY = re.compile(r"(const COPY COPY subscript )?const \+= |append ")


def _word(step: dis.Instruction) -> str:
    if step.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
        return "const"
    if step.opname == "BINARY_SUBSCR" or step.argrepr == "[]":
        return "subscript"
    if step.opname == "BINARY_OP":
        return step.argrepr
    return str(step.argval) if step.opname in ("LOAD_ATTR", "LOAD_METHOD") else step.opname


class Usage:
    def __init__(self, steps: Iterable[dis.Instruction], own: Container[str] = ()) -> None:
        """`own` has the variables that nothing outside the code can see."""
        self._own = own
        self.outer: dict[str, None] = {}  # names that may be globals
        self.modules: set[str] = set()  # that it imports
        self.attributes: set[str] = set()
        self.strings: set[str] = set()  # which getattr may be given
        self.loads: set[str] = set()
        self.tallies: set[str] = set()  # loaded only to be counted up, or appended to
        self.stores: Counter[str] = Counter()
        self.first_stored: set[str] = set()
        steps = [step for step in steps if step.opname != "EXTENDED_ARG"]
        words = [_word(step) for step in steps]
        for place, step in enumerate(steps):
            if isinstance(step.argval, CodeType):
                self._add_nested(usage_of(step.argval))
            elif step.opname == "LOAD_CONST" and isinstance(step.argval, str):
                self.strings.add(step.argval)
                self.loads.add(step.argval)
            elif step.opname.startswith("IMPORT_"):
                (self.modules if step.opname == "IMPORT_NAME" else self.attributes).add(step.argval)
            elif step.opname not in ("LOAD_CONST", "LOAD_CLOSURE", "LOAD_FAST_AND_CLEAR"):
                self._add(step, bool(TALLY.match(" ".join(words[place + 1 : place + 8]) + " ")))

    def _add(self, step: dis.Instruction, is_tally: bool) -> None:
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
            elif name in self._own:
                continue
            if verb == "LOAD":
                (self.tallies if is_tally and name == names[-1] else self.loads).add(name)
                continue
            self.stores[name] += 1
            if name not in self.loads and name not in self.tallies:
                self.first_stored.add(name)

    def _add_nested(self, nested: "Usage") -> None:
        self.outer |= nested.outer
        self.modules |= nested.modules
        self.attributes |= nested.attributes
        self.strings |= nested.strings
        own = {name for name in nested.loads | nested.tallies if name in self._own}
        own -= nested.attributes | nested.strings
        self.loads |= {name for name in nested.loads - own if nested.reads_old_value(name)}
        self.tallies |= nested.tallies - own
        self.stores.update(name for name in nested.stores if name not in own)

    def reads_old_value(self, name: str) -> bool:
        """Whether it may, other than in a tally."""
        is_one_thing = self.stores[name] == 1 or name not in self.attributes
        return name in self.loads and not (name in self.first_stored and is_one_thing)


_usages: weakref.WeakKeyDictionary[CodeType, Usage] = weakref.WeakKeyDictionary()


def usage_of(code: CodeType) -> Usage:
    if code not in _usages:
        _usages[code] = Usage(dis.get_instructions(code), code.co_varnames + code.co_cellvars)
    return _usages[code]


def around_with(frame: FrameType) -> tuple[Usage, Usage] | None:
    """Of the block of the `with` that `frame` is entering, and of what may run after that block."""
    bytecode: Any = dis.Bytecode(frame.f_code)
    steps = list(bytecode)
    later = [step for step in steps if step.offset > frame.f_lasti]

    def handlers(offset: int) -> list[int]:
        found: list[int] = []
        for _ in bytecode.exception_entries:
            entry = next((e for e in bytecode.exception_entries if e.start <= offset < e.end), None)
            if not entry:
                break
            found.append(offset := entry.target)
        return found

    own = handlers(later[0].offset)[:1]
    if not own or own == handlers(frame.f_lasti)[:1]:
        return None
    inside = [step for step in later if own[0] in handlers(step.offset)]
    offsets = {step.offset for step in inside}
    after = [step for step in later if step.offset not in offsets]
    jumps = [step.argval for step in after if step.opcode in dis.hasjrel]
    loop_start = min(jumps, default=frame.f_lasti)
    after += [step for step in steps if loop_start <= step.offset < frame.f_lasti]
    return Usage(inside), Usage(after)
