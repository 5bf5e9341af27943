"""Draws the README's chart with Matplotlib: sennit bench --json | chart.py docs/speed.svg"""

import json
import sys

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator


def main(path: str) -> None:
    report = json.load(sys.stdin)
    rows = [row for row in report["rows"] if row["hand_seconds"]]
    names = [f"{row['name']} {row['shape']}" for row in rows]
    sennit = [row["loops_seconds"] / row["sennit_seconds"] for row in rows]
    by_hand = [row["loops_seconds"] / row["hand_seconds"] for row in rows]

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.barh(names, [ratio - 1 for ratio in sennit], left=1, color="#2a7ab0", label="Sennit")
    axes.plot(by_hand, names, "k|", markersize=11, markeredgewidth=2, label="Fused by hand")
    axes.set_xscale("log")
    ticks = [1, 2, 5, 10, 20, 50]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel(f"Speed-up over OpenMP loops ({report['cpu']}, {report['threads']} threads)")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "sennit"}):
        figure.savefig(path, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))


if __name__ == "__main__":
    main(sys.argv[1])
