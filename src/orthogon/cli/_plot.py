"""The pictures that the commands write."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from orthogon.distances._mmd import MMDTestResult
from orthogon.studies._contenders import METHODS, STYLES
from orthogon.studies._kernel_error import Result


def plot_comparison(results: Sequence[Result], auto: str, title: str, path: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    by_size, by_time = figure.subplots(1, 2, sharey=True)
    for name, style in STYLES.items():
        # An error of exactly zero has no place on a logarithmic axis.
        curve = [result for result in results if result.name == name and result.error > 0]
        if not curve:
            continue
        if name == auto:
            style = style | {"linewidth": 3, "marker": "o", "zorder": 3}
        label = f"orthogon {name}" + " (auto)" * (name == auto) if name in METHODS else name
        errors = [result.error for result in curve]
        margins = [result.margin for result in curve]
        by_size.errorbar([r.n_components for r in curve], errors, margins, label=label, **style)
        by_time.plot([r.transform_seconds * 1e3 for r in curve], errors, **style)

    sizes = sorted({result.n_components for result in results})
    by_size.set(xscale="log", yscale="log", xlabel="outputs", ylabel="kernel error (mean squared)")
    by_size.set_xticks(sizes)
    by_time.set(xscale="log", xlabel="time to transform the rows (ms)")
    by_time.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    for axes in (by_size, by_time):
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.3)
    figure.suptitle(
        f"Gaussian kernel on {title}: lower and further left is better", parse_math=False
    )
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)


def plot_null_distribution(result: MMDTestResult, title: str, path: Path) -> None:
    null = result.null_distribution
    # An observed value far beyond the rest gets a panel of its own, or they would be one bar.
    far = bool(result.statistic - null.max() > 2 * np.ptp(null))
    figure = Figure(figsize=(7, 4), layout="constrained")
    panels = figure.subplots(
        1, 1 + far, squeeze=False, sharey=True, width_ratios=[5, 1][: 1 + far]
    )[0]
    # Equal to twelve digits is equal, and would leave the bins no width.
    shown = np.round(null, 12)
    panels[0].hist(shown, bins=40, color="grey", label=f"{len(null):,} shuffles of the rows")
    panels[0].set(xlabel="MMD²", ylabel="shuffles")
    panels[0].locator_params(axis="x", nbins=6)
    panels[-1].axvline(result.statistic, color="C3", label=f"observed: p = {result.pvalue:.3g}")
    if far:
        panels[1].set_xticks([result.statistic], [f"{result.statistic:.3g}"])
        panels[1].spines["left"].set_linestyle(":")
        panels[0].spines["right"].set_linestyle(":")
    figure.suptitle(title, parse_math=False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)
