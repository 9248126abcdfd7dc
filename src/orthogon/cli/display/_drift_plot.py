"""The picture of a drift test: the joint statistic, and the columns that changed most."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure, SubFigure
from numpy.typing import NDArray

from orthogon.cli.display._pictures import save_picture
from orthogon.cli.display._summary import shortened
from orthogon.data._columns import LEVELS, Kind
from orthogon.data._text import as_category
from orthogon.distances._mmd import MMDTestResult
from orthogon.drift._test import Drift

_COLUMNS_SHOWN = 4
_CATEGORIES_SHOWN = 8
_BINS = 30


def plot_drift(drift: Drift, names: Sequence[str], path: Path) -> None:
    worst = list(drift.pvalues)[:_COLUMNS_SHOWN]
    figure = Figure(figsize=(max(3.2 * len(worst), 7), 6), layout="constrained")
    top, bottom = figure.subfigures(2, 1, height_ratios=[3, 2], squeeze=False)[:, 0]
    for axes, name in zip(top.subplots(1, len(worst), squeeze=False)[0], worst, strict=True):
        column, cells = drift.compared[name]
        if column.kind in LEVELS:
            missing = [np.mean(own == "") for own in cells]
            _plot_categories(axes, cells)
        else:
            missing = [np.mean(np.isnan(own)) for own in cells]
            _plot_numbers(axes, cells, column.kind)
        title = f"{shortened(name)}: p = {drift.pvalues[name]:.3g}"
        if column.kind is Kind.VECTOR:
            title += "\nits most changed element"
        if any(missing):
            title += f"\nmissing: {missing[0]:.1%} and {missing[1]:.1%}"
        axes.set_title(title, fontsize="medium", parse_math=False)
    handles = [top.axes[0].fill([], [], color=f"C{side}", alpha=0.5)[0] for side in (0, 1)]
    legend = figure.legend(handles, names, loc="outside upper center", ncols=2, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    _plot_null_distribution(bottom, drift.joint)
    save_picture(figure, path)


def _plot_categories(axes: Axes, cells: Sequence[NDArray[Any]]) -> None:
    """Those whose shares moved most."""
    counts = [Counter(map(as_category, own)) for own in cells]
    shares = {text: [c[text] / c.total() for c in counts] for text in sorted(counts[0] | counts[1])}
    shown = sorted(shares, key=lambda text: -np.ptp(shares[text]))[:_CATEGORIES_SHOWN]
    for side in (0, 1):
        places = np.arange(len(shown)) + 0.4 * side - 0.2
        axes.barh(places, [shares[text][side] for text in shown], 0.4, color=f"C{side}", alpha=0.5)
    labels = [shortened(text) or "(missing)" for text in shown]
    axes.set_yticks(range(len(shown)), labels, parse_math=False)
    axes.invert_yaxis()
    axes.set_xlabel("share of rows")


def _plot_numbers(axes: Axes, cells: Sequence[NDArray[Any]], kind: Kind | None) -> None:
    """The outermost bins also hold the hundredth of the values that lie beyond them."""
    unit = {Kind.DATE: 86_400, Kind.TIME: 3600}.get(kind or Kind.NUMBER, 1)
    present = [own[~np.isnan(own)].astype(float) / unit for own in cells]
    pooled = np.concatenate(present)
    if not len(pooled):
        return
    low, high = np.quantile(pooled, [0.005, 0.995])
    if high - low <= 1e-9 * abs(high):
        margin = max(np.ptp(pooled), 1e-6 * abs(high), 0.5)
        low = low - margin
        high = high + margin
    edges = np.linspace(low, high, _BINS + 1)
    for side, values in enumerate(present):
        shares = np.histogram(values.clip(low, high), edges)[0] / len(cells[side])
        axes.stairs(shares, edges, fill=True, color=f"C{side}", alpha=0.5)
    axes.set(ylabel="share of rows", xlabel="hour" if kind is Kind.TIME else "")
    axes.locator_params(axis="x", nbins=5)
    if kind is Kind.DATE:  # matplotlib counts days from 1970
        locator = AutoDateLocator(minticks=2, maxticks=6)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def _plot_null_distribution(figure: SubFigure, result: MMDTestResult) -> None:
    null = result.null_distribution
    # An observed value far beyond the rest gets a panel of its own, or they would be one bar.
    far = bool(result.statistic - null.max() > 2 * np.ptp(null))
    ratios = [5, 1] if far else [1]
    panels = figure.subplots(1, len(ratios), squeeze=False, sharey=True, width_ratios=ratios)[0]
    # Equal to twelve digits is equal, and would leave the bins no width.
    panels[0].hist(np.round(null, 12), bins=40, color="grey")
    panels[0].set(xlabel="MMD²", ylabel="permutations")
    panels[0].locator_params(axis="x", nbins=6)
    panels[-1].axvline(result.statistic, color="C3")
    if far:
        panels[1].set_xticks([result.statistic], [f"{result.statistic:.3g}"])
        panels[1].set_xlim(result.statistic - 1, result.statistic + 1)
        panels[1].spines["left"].set_linestyle(":")
        panels[0].spines["right"].set_linestyle(":")
    figure.suptitle(
        f"All columns together, against {len(null):,} permutations: p = {result.pvalue:.3g}",
        fontsize="medium",
    )
