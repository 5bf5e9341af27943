"""The `sennit` command and `sennit-c++`, which are programs beside the extension modules."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from . import _core


def _become(name: str) -> NoReturn:
    program = str(Path(_core.__file__).parent / "bin" / name)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which would outlast exec
    os.execv(program, [program, *sys.argv[1:]])


def main() -> NoReturn:
    _become("sennit")


def compiler() -> NoReturn:
    _become("sennit-c++")


if __name__ == "__main__":
    main()
