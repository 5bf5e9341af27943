"""A function that a line in Python calls is treated as if it were decorated too."""

import ast
import sysconfig
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

from .._tracing.definition import Definition
from .._tracing.reads import package_of
from .._tracing.source import definition_of

LIBRARIES = tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))
# With one of these, code can read a variable that its syntax does not show, or see who called it.
SEE_FRAMES = {"locals", "vars", "dir", "eval", "exec", "breakpoint"}
ATTRIBUTES_THAT_SEE_FRAMES = {
    "_getframe", "currentframe", "stack", "extract_stack", "set_trace", "evaluate", "query", "eval",
}  # fmt: skip


def looks_at_frames(definition: Definition) -> bool:
    def does(node: ast.AST) -> bool:
        if isinstance(node, ast.Attribute):
            is_numpys = node.attr == "stack" and ast.unparse(node.value) != "inspect"
            return node.attr in ATTRIBUTES_THAT_SEE_FRAMES and not is_numpys
        name = getattr(node, "id", None) or getattr(node, "arg", None)
        return name in SEE_FRAMES or name in ("stacklevel", "currentframe")

    return any(does(each) for node in definition.node_body for each in ast.walk(node))


def _is_users(function: Any) -> bool:
    if type(function) is not FunctionType or package_of(function) in ("sennit", "numpy"):
        return False
    file = function.__code__.co_filename
    is_installed = file.startswith(LIBRARIES) or "site-packages" in file or "dist-packages" in file
    definition = None if is_installed else definition_of(function)
    return definition is not None and not looks_at_frames(definition)


class CallSite:
    """Given what is about to be called, it gives what to call."""

    def __init__(
        self, decorate: Callable[[FunctionType], Any], note_idle: Callable[[], None]
    ) -> None:
        """`decorate` gives None for a function that it will not take."""
        self.helper: Any = None  # for the first function that it meets
        self.is_idle = False
        self._decorate, self._note_idle = decorate, note_idle

    def __call__(self, callee: Any) -> Any:
        if self.is_idle:
            return callee
        function: Any = callee.__func__ if type(callee) is MethodType else callee
        if self.helper is None and _is_users(function):
            self.helper = self._decorate(function)
        if self.helper is None or self.helper._function is not function or self.helper._is_idle():
            self.is_idle = True
            self._note_idle()
            return callee
        return self.helper if callee is function else MethodType(self.helper, callee.__self__)
