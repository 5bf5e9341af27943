"""Draws the README's chart with Matplotlib: chart.py docs/performance.md docs/speed.svg

It reads the page's tables of whole programs, so that the two cannot disagree.
"""

import re
import sys
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

# By title: the page's heading, and the table's columns of names and of speed-ups.
PANELS = {
    "Unedited NumPy programs, over NumPy": ("NumPy programs", "Program", "Speed-up"),
    "Unedited Kokkos, over its OpenMP backend: small, large": (
        "Unedited Kokkos",
        "Mini-app",
        "OpenMP: small, large",
    ),
    "Simulations in C++, over OpenMP loops: small, large": ("Simulations", "Workload", "Speed-up"),
}


def speed_ups(page: str, heading: str, names: str, figures: str) -> dict[str, list[float]]:
    """By program: one for each size."""
    for table in re.findall(r"(?:^\|.*\n)+", page.partition(f"## {heading}\n")[2], re.M):
        columns, _, *rows = (
            [cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines()
        )
        if names not in columns or figures not in columns:
            continue
        bars: dict[str, list[float]] = {}
        for row in rows:
            ratios = map(float, re.findall(r"([\d.]+)x", row[columns.index(figures)]))
            bars.setdefault(row[columns.index(names)].replace("`", ""), []).extend(ratios)
        bars.pop("Geometric mean", None)
        return bars
    raise LookupError(f"no table under {heading!r} has the columns {names!r} and {figures!r}")


def main(source: str, target: str) -> None:
    page = Path(source).read_text(encoding="utf-8")
    panels = {title: speed_ups(page, *where) for title, where in PANELS.items()}
    figure = Figure(figsize=(7.5, 6), layout="constrained")
    heights = [len(bars) for bars in panels.values()]
    all_axes = figure.subplots(len(panels), sharex=True, height_ratios=heights)
    for axes, (title, bars) in zip(all_axes, panels.items(), strict=True):
        for place, ratios in enumerate(bars.values()):
            height = 0.8 / len(ratios)
            places = [place - 0.4 + height * (k + 0.5) for k in range(len(ratios))]
            colours = ["#8dbbdd", "#2a7ab0"][-len(ratios) :]
            axes.barh(places, [ratio - 1 for ratio in ratios], height, left=1, color=colours)
            label = ", ".join(f"{ratio:.3g}x" for ratio in ratios)
            axes.text(1.05 * max(1, *ratios), place, label, va="center", fontsize=8)
        axes.set_yticks(range(len(bars)), list(bars), fontsize=9)
        axes.set_ylim(len(bars) - 0.5, -0.5)
        axes.set_title(title, loc="left", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    ticks = [1, 2, 5, 10, 20, 50, 100, 200]
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel("Speed-up, on 2 cores")
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "sennit"}):
        figure.savefig(target, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))


if __name__ == "__main__":
    main(*sys.argv[1:])
