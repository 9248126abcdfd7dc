"""The picture of one row's contributions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from orthogon.cli.display._pictures import save_picture
from orthogon.cli.display._summary import shortened

_COLUMNS_SHOWN = 14


def plot_explanation(
    names: Sequence[str], baseline: float, contributions: NDArray[Any], label: str, path: Path
) -> None:
    """Steps from the baseline, at the bottom, to the prediction. The largest come last."""
    ranked = np.argsort(np.abs(contributions), kind="stable")
    hidden, shown = np.split(ranked, [max(len(ranked) - _COLUMNS_SHOWN, 0)])
    steps = contributions[shown]
    labels = [shortened(names[place]) for place in shown]
    if len(hidden):
        steps = np.append(contributions[hidden].sum(), steps)
        labels.insert(0, f"{len(hidden):,} more")
    ends = baseline + steps.cumsum()
    figure = Figure(figsize=(8, 2 + 0.3 * len(steps)), layout="constrained")
    axes = figure.subplots()
    colours = np.where(steps < 0, "tab:blue", "tab:red").tolist()
    bars = axes.barh(range(len(steps)), steps, left=ends - steps, color=colours)
    axes.bar_label(bars, [f"{step:+.3g}" for step in steps], padding=3)
    axes.axvline(baseline, color="grey", linewidth=1, linestyle=":")
    axes.axvline(ends[-1], color="grey", linewidth=1)
    axes.use_sticky_edges = False
    axes.margins(x=0.15)
    axes.set_yticks(range(len(steps)), labels, parse_math=False)
    axes.set_xlabel(label, parse_math=False)
    axes.set_title(f"From the baseline, {baseline:.4g}, to the prediction, {ends[-1]:.4g}")
    save_picture(figure, path)
