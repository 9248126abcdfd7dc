"""The table and the plot of `orthogon compare`."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from rich import box
from rich.table import Table as Grid

from orthogon.cli.display._console import console
from orthogon.cli.display._pictures import save_picture
from orthogon.studies._contenders import METHODS, NYSTROEM, STYLES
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
    save_picture(figure, path)


def print_comparison(results: Sequence[Result], auto: str) -> None:
    baseline = results[0]
    grid = Grid(f"{baseline.n_components:,} outputs", box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in ("error", "gain", "fit ms", "transform ms", "speed"):
        grid.add_column(heading, justify="right", no_wrap=True)
    grid.collapse_padding = True
    for result in results:
        grid.add_row(
            result.name + " (auto)" * (result.name == auto),
            f"{result.error:.1e} ±{result.margin / result.error:4.0%}" if result.error else "0",
            f"{baseline.error / result.error:,.1f}×" if result.error else "exact",
            f"{result.fit_seconds * 1e3:,.1f}",
            f"{result.transform_seconds * 1e3:,.1f}",
            f"{baseline.transform_seconds / result.transform_seconds:,.1f}×",
        )
    console.print(grid)
    if all(result.name != NYSTROEM for result in results):
        console.print("Nystroem is left out: it cannot have more outputs than rows to fit.")
