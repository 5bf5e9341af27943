"""Times Kokkos programs built by Clang and by sennit-c++, in turn.

Usage: compare.py SENNIT-C++ FLAG..., where the flags find and link your Kokkos.
"""

import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 9
SIZES = {
    "heat": (128, 3000),
    "teams": (256, 4000),
    "left": (1000, 1_000_000),
    "host_sort": (3_000_000,),
    "host_map": (2000,),
    "host_loops": (1000,),
}


def build(compiler: str, flags: list[str], program: Path) -> float:
    start = time.perf_counter()
    source = Path(__file__).with_name("programs.cpp")
    subprocess.run([compiler, "-O3", "-march=native", source, *flags, "-o", program], check=True)
    return time.perf_counter() - start


def measure(program: Path, name: str, size: int) -> tuple[float, float]:
    """Its seconds and its result."""
    seconds, result = subprocess.check_output([program, name, str(size)], text=True).split()
    return float(seconds), float(result)


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        plain, fused = Path(folder, "clang"), Path(folder, "sennit")
        before = build("clang++-19", sys.argv[2:], plain)
        print(f"{'build':20} {build(sys.argv[1], sys.argv[2:], fused) / before:5.2f}x Clang's time")
        for name, sizes in SIZES.items():
            for size in sizes:
                gains = []
                for _ in range(RUNS):
                    slow, expected = measure(plain, name, size)
                    fast, result = measure(fused, name, size)
                    if not math.isclose(result, expected, rel_tol=1e-9):
                        sys.exit(f"{name} gave {result}, and not {expected}")
                    gains.append(slow / fast)
                print(f"{name:10} {size:9} {statistics.median(gains):5.2f}x as fast", flush=True)


if __name__ == "__main__":
    main()
