"""The `sennit` command, which is a program beside the extension modules."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from . import _core


def main() -> NoReturn:
    program = str(Path(_core.__file__).parent / "bin/sennit")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which would outlast exec
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
