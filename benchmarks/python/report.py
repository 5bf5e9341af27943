"""The figures, set against the targets, as a table or as JSON."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rows import Row

MOST_TIME_OVER_BEST = 1.05
LEAST_MEAN_SPEED_UP = 1.5
MOST_REPLAY_SECONDS = 2e-6
TITLES = {
    "sennit": "Sennit",
    "numpy": "NumPy",
    "numba": "Numba parallel",
    "numba-serial": "Numba serial",
    "jax": "JAX",
    "torch": "torch.compile",
    "scipy": "SciPy",
}


@dataclass(frozen=True)
class Result:
    row: Row
    rounds: dict[str, list[float]]  # each library's seconds
    wrong: list[str]  # the outputs that differ from the reference

    def seconds(self, library: str) -> float:
        return statistics.median(self.rounds[library])

    def spread(self, library: str) -> float:
        """The interquartile range, over the median."""
        low, median, high = statistics.quantiles(self.rounds[library], method="inclusive")
        return (high - low) / median

    @property
    def best_peer(self) -> str | None:
        return min(self.row.peers, key=self.seconds, default=None)

    @property
    def speed_up(self) -> float | None:
        return self.seconds(self.best_peer) / self.seconds("sennit") if self.best_peer else None

    @property
    def meets_target(self) -> bool:
        if self.speed_up is None:
            return self.seconds("sennit") < MOST_REPLAY_SECONDS
        return not self.wrong and self.speed_up * MOST_TIME_OVER_BEST >= 1


def targets(results: Sequence[Result]) -> list[dict[str, Any]]:
    """Those that the rows which were run bear on."""
    compared = [result for result in results if result.row.peers]
    verdicts = []

    def judge(target: str, measured: str, met: bool) -> None:
        verdicts.append({"target": target, "measured": measured, "met": met})

    if compared:
        count = sum(result.meets_target for result in compared)
        target = f"Fastest on every row, or within {MOST_TIME_OVER_BEST - 1:.0%}"
        judge(target, f"{count} of {len(compared)} rows", count == len(compared))
    # SciPy's loop is in Python, and its rows alone could carry the mean.
    without_scipy = [result for result in compared if "scipy" not in result.row.peers]
    groups = {"": compared}
    if len(without_scipy) < len(compared):
        groups[", without SciPy's rows"] = without_scipy
    for which, group in groups.items():
        if group:
            mean = statistics.geometric_mean(result.speed_up for result in group)
            target = f"A geometric mean of {LEAST_MEAN_SPEED_UP}x over the best peer{which}"
            judge(target, f"{mean:.2f}x", mean >= LEAST_MEAN_SPEED_UP)
    for result in results:
        if not result.row.peers:
            target = f"A replay under {MOST_REPLAY_SECONDS * 1e6:g} µs"
            judge(target, _duration(result.seconds("sennit")), result.meets_target)
    return verdicts


def row_as_json(result: Result) -> dict[str, Any]:
    return {
        "name": result.row.name,
        "shape": result.row.shape,
        "seconds": {library: result.seconds(library) for library in result.rounds},
        "spread": {library: result.spread(library) for library in result.rounds},
        "best_peer": result.best_peer,
        "speed_up": result.speed_up,
        "same_result": not result.wrong,
        "meets_target": result.meets_target,
    }


def table_head() -> str:
    titles = _cells("Workload", "Size", *TITLES.values(), "Over the best peer", "Target")
    return f"{titles}\n|---|---|{'--:|' * (len(TITLES) + 1)}---|"


def table_row(result: Result) -> str:
    times = [
        f"{_duration(result.seconds(library))} ±{result.spread(library) / 2:.0%}"
        if library in result.rounds
        else ""
        for library in TITLES
    ]
    speed_up = "" if result.speed_up is None else f"{result.speed_up:.2f}x"
    verdict = "WRONG" if result.wrong else _met(result.meets_target)
    return _cells(result.row.name, result.row.shape, *times, speed_up, verdict)


def summary(results: Sequence[Result]) -> str:
    return "\n".join(
        f"{each['target']}: {each['measured']}, {_met(each['met'])}" for each in targets(results)
    )


def _met(met: bool) -> str:
    return "met" if met else "missed"


def _cells(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _duration(seconds: float) -> str:
    return f"{seconds * 1e6:.2f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"
