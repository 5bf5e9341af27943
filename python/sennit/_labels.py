"""Names for arrays and Variables, in errors and explanations."""

import dis
import functools
import os
import sys
import threading
from collections.abc import Sequence
from types import CodeType
from typing import Any


class _OfThread(threading.local):
    label = ""  # for what is made by code that is being walked, and so has no frame


thread = _OfThread()


def split_label(arguments: Sequence[Any]) -> tuple[str, tuple[Any, ...]]:
    if arguments and isinstance(arguments[0], str):
        return arguments[0], tuple(arguments[1:])
    return "", tuple(arguments)


def assigned_name() -> str:
    """In a constructor: the name that its caller gives the result, or else that caller's line."""
    if thread.label:
        return thread.label
    frame = sys._getframe(2)
    name = _name_stored_after(frame.f_code, frame.f_lasti)
    return name or f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"


@functools.lru_cache(maxsize=1024)
def _name_stored_after(code: CodeType, offset: int) -> str:
    steps = (step for step in dis.get_instructions(code) if step.offset > offset)
    first, second = next(steps, None), next(steps, None)
    if first and first.opname.startswith("STORE") and isinstance(first.argval, str):
        return first.argval
    is_attribute = first and second and second.opname == "STORE_ATTR"
    return second.argval if second and is_attribute else ""
