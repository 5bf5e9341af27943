"""write_stub.py STUB [stubgen's options]: describes the extension module that lies beside STUB."""

import importlib
import sys
import types
from pathlib import Path

from nanobind import stubgen


def main(stub: Path, options: list[str]) -> None:
    # An empty package: the real one imports modules that may not be built yet.
    package = types.ModuleType("sennit")
    package.__path__ = [str(stub.parent)]
    sys.modules["sennit"] = package
    importlib.import_module("sennit._core")
    stubgen.main(
        ["--quiet", "--include-private", "-m", f"sennit.{stub.stem}", "-o", str(stub), *options]
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
