"""Times Sennit beside NumPy, Numba, JAX, torch.compile and SciPy, on the same number of CPUs.

Each library has a process, and they take turns. A time is the median round, without compiling, and
± is half the interquartile range. The exit status is 1 if their answers differ.
"""

import argparse
import contextlib
import importlib.metadata
import json
import os
import sys
from pathlib import Path

import report
from answers import differences
from contender import Contender
from libraries import CONTRACT
from rows import Row, all_rows

SHARED_MATRICES = Path(__file__).resolve().parents[2] / "../shared/data/matrices"
PEER_PACKAGES = "numpy", "numba", "jax", "torch", "scipy"


def parse_arguments() -> tuple[argparse.Namespace, list[Row]]:
    cpus = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="workloads to run; the default is all")
    add("--size", help="only this size or matrix, such as 2^16, 4096^2 or bcsstk13")
    add("--rounds", type=int, default=9, help="turns that each library takes (default: 9)")
    add("--contract", action="store_true", help="give Sennit's kernels contract=True")
    add("--threads", type=int, default=cpus, help=f"for each library (default: {cpus})")
    add("--matrices", type=Path, default=SHARED_MATRICES, help="the folder of cg-solve's files")
    add("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args()
    if options.rounds < 2 or not 1 <= options.threads <= cpus:
        parser.error(f"there are at least 2 rounds, and 1 to {cpus} threads")

    rows = all_rows(options.matrices)
    chosen = [
        row
        for row in rows
        if (not options.names or row.name in options.names) and options.size in (None, row.shape)
    ]
    if not chosen or set(options.names) - {row.name for row in chosen}:
        parser.error(f"the rows are {', '.join(f'{row.name} {row.shape}' for row in rows)}")
    return options, chosen


def has_input(row: Row) -> bool:
    if isinstance(row.size, Path) and not row.size.exists():
        print(f"SKIPPED {row.name} {row.shape}: there is no {row.size}", file=sys.stderr)
        return False
    return True


def measure(row: Row, contenders: dict[str, Contender], rounds: int) -> report.Result:
    libraries = [*row.peers, "sennit"]
    answers = {library: contenders[library].prepare(row) for library in libraries}
    wrong = [
        f"{library}'s {output} differs from {libraries[0]}'s"
        for library, answer in answers.items()
        for output in differences(answers[libraries[0]], answer, row.tolerances)
    ]
    times: dict[str, list[float]] = {library: [] for library in libraries}
    for _ in range(rounds):
        for library in libraries:
            times[library].append(contenders[library].time_round())
    return report.Result(row, times, wrong)


def main() -> int:
    options, rows = parse_arguments()
    rows = list(filter(has_input, rows))
    os.environ[CONTRACT] = "1" if options.contract else ""
    # JAX has no setting for its threads, and counts the CPUs that it inherits.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    peers = {peer for row in rows for peer in row.peers} | {"numpy"}
    versions = {each: importlib.metadata.version(each) for each in PEER_PACKAGES if each in peers}
    if not options.json:
        packages = ", ".join(f"{package} {version}" for package, version in versions.items())
        print(f"Threads: {options.threads}; {packages}\n\n{report.table_head()}", flush=True)

    results = []
    with contextlib.ExitStack() as stack:
        contenders = {
            library: stack.enter_context(contextlib.closing(Contender(library, options.threads)))
            for library in {"sennit"}.union(*(row.peers for row in rows))
        }
        for row in rows:
            result = measure(row, contenders, options.rounds)
            results.append(result)
            for fault in result.wrong:
                print(f"{row.name} {row.shape}: {fault}", file=sys.stderr)
            if not options.json:
                print(report.table_row(result), flush=True)

    if options.json:
        document = {
            "threads": options.threads,
            "versions": versions,
            "rows": [report.row_as_json(result) for result in results],
            "targets": report.targets(results),
        }
        print(json.dumps(document, indent=2))
    else:
        print(f"\n{report.summary(results)}")
    return 1 if any(result.wrong for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
