"""A function that a line in Python calls is treated as if it were decorated too."""

import sysconfig
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

from .._tracing.reads import package_of
from .._tracing.source import definition_of

LIBRARIES = tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))


def _is_users(function: Any) -> bool:
    if type(function) is not FunctionType or package_of(function) in ("sennit", "numpy"):
        return False
    file = function.__code__.co_filename
    is_installed = file.startswith(LIBRARIES) or "site-packages" in file or "dist-packages" in file
    return not is_installed and definition_of(function) is not None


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
