"""Statistics over seeds, tables and plots for the reports of studies."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.stats
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from numpy.typing import ArrayLike, NDArray

from orthogon.studies._runs import Record

# A mean over seeds, and half the width of its 95% interval.
Estimate: TypeAlias = Sequence[float]


class Table(NamedTuple):
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]


class Report(NamedTuple):
    tables: list[Table]
    figure: Figure


def rounded(values: ArrayLike) -> Any:
    """Round to five significant digits, and return a float or lists that JSON can store."""
    return np.char.mod("%.5g", values).astype(float).tolist()


def estimate(values: ArrayLike) -> Estimate:
    """Return the mean, and half the width of its 95% Student's t interval."""
    array = np.asarray(values, float)
    margin = scipy.stats.t.ppf(0.975, len(array) - 1) * array.std(ddof=1) / len(array) ** 0.5
    result: Estimate = rounded([array.mean(), margin])
    return result


def quotient(top: Estimate, bottom: Estimate) -> Estimate:
    """Divide two independent estimates, and compute the margin by the delta method."""
    ratio = top[0] / bottom[0]
    return ratio, float(np.hypot(top[1], ratio * bottom[1]) / abs(bottom[0]))


def format_estimate(value: Estimate) -> str:
    """Format as mean ± margin, to the margin's second digit and at most four decimals."""
    mean, margin = value
    decimals = (
        np.clip(1 - np.floor(np.log10(margin)), 0, 4) if margin else 0 if mean % 1 == 0 else 3
    )
    return f"{mean:,.{decimals:.0f}f} ± {margin:,.{decimals:.0f}f}"


def format_number(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"


def format_median(values: ArrayLike) -> str:
    """Format the median, followed by the range if the values differ."""
    low, middle, high = map(format_number, np.percentile(np.asarray(values), [0, 50, 100]))
    return middle if low == high else f"{middle} ({low}–{high})"


def group(runs: Iterable[Record], *keys: str) -> dict[Any, list[Record]]:
    """Group runs by the value of one key or a tuple of several, in order of appearance."""
    groups: dict[Any, list[Record]] = {}
    for run in runs:
        values = tuple(run[key] for key in keys)
        groups.setdefault(values if keys[1:] else values[0], []).append(run)
    return groups


def panels(n_rows: int, n_columns: int, **shared: Any) -> tuple[Figure, NDArray[Any]]:
    size = max(3.4 * n_columns, 7), 2.7 * n_rows + 0.7
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(n_rows, n_columns, squeeze=False, **shared)
    for axes in grid.flat:
        axes.grid(alpha=0.3)
    return figure, grid


def plot_estimates(axes: Axes, x: ArrayLike, estimates: Sequence[Estimate], **style: Any) -> None:
    means, margins = np.transpose(estimates)
    axes.errorbar(x, means, margins, marker=".", elinewidth=0.7, **style)


def log_ticks(axes: Axes, values: Sequence[float]) -> None:
    axes.set_xscale("log")
    axes.set_xticks(values, [f"{value:g}" for value in values])
    axes.xaxis.set_minor_locator(NullLocator())


def legend_entries(*panels: Axes) -> tuple[list[Any], list[str]]:
    """Collect the legend handles and labels of some axes, without repeated labels."""
    found = {}
    for axes in panels:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            found[label] = handle
    return list(found.values()), list(found)


def add_legend(figure: Figure, n_columns: int = 6) -> None:
    entries = legend_entries(*figure.axes)
    figure.legend(*entries, loc="outside lower center", ncols=n_columns, frameon=False)
