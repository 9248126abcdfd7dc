"""`orthogon compare`: kernel error and time, for each method and for scikit-learn."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.table import Table as Grid

from orthogon._utils._files import replacing
from orthogon._utils._runtime import core, get_num_threads
from orthogon.cli._options import (
    Exclude,
    PlotOutput,
    Standardize,
    check_plot,
    parse_gamma,
    reads_tables,
)
from orthogon.cli._reading import choose_columns, console, progress, report_skipped, stream
from orthogon.cli.tables import ArrayTable, Kind, ReadOptions, Reservoir, open_table

if TYPE_CHECKING:
    from orthogon.studies._kernel_error import Result

_FEWEST_ROWS = 4


@reads_tables
def compare(
    file: Annotated[
        Path | None,
        typer.Argument(help="CSV, TSV, Parquet, .npy or .npz. By default, scikit-learn's digits."),
    ] = None,
    *,
    output: PlotOutput = Path("compare.png"),
    n_components: Annotated[
        int, typer.Option(min=1, max=2**14, help="Outputs; the plot adds four halvings.")
    ] = 1024,
    gamma: Annotated[str, typer.Option(help="A number, 'median' or 'scale'.")] = "median",
    seeds: Annotated[int, typer.Option(min=2, max=1000, help="Draws of each method.")] = 10,
    rows: Annotated[
        int, typer.Option(min=_FEWEST_ROWS, help="The most rows to sample from the file.")
    ] = 5000,
    standardize: Standardize = None,
    exclude: Exclude = None,
    reading: ReadOptions,
) -> None:
    """Compare kernel error and time, for each method and for scikit-learn."""
    # Imported here so that `--help` and `info` start at once.
    from sklearn.datasets import load_digits
    from sklearn.preprocessing import StandardScaler

    from orthogon.cli._plot import plot_comparison
    from orthogon.features._rbf import RBFSampler
    from orthogon.studies._kernel_error import count_test_rows, measure

    check_plot(output)
    with replacing(output) as temporary:
        digits = "scikit-learn's digits"
        with (
            open_table(file, reading)
            if file
            else nullcontext(ArrayTable.of(digits, load_digits().data))
        ) as table:
            reservoir = Reservoir(rows)
            for chunk in stream("Reading", table, choose_columns(table, [Kind.NUMBER], exclude)):
                reservoir.add(chunk)
            X = reservoir.sample.numbers
            report_skipped(table)
        if len(X) < _FEWEST_ROWS:
            raise ValueError(f"A comparison needs {_FEWEST_ROWS} rows; {table.name} has {len(X)}.")
        if standardize := not isinstance(table, ArrayTable) if standardize is None else standardize:
            X = StandardScaler().fit_transform(X)
        default = RBFSampler(gamma=parse_gamma(gamma), n_components=n_components).fit(X)
        console.print(
            f"{len(X):,} {'standardised' if standardize else 'unscaled'} rows in {X.dtype}, "
            f"gamma = {default.gamma_:.4g}; {core.instruction_set}, {get_num_threads()} thread(s)."
        )

        sizes = sorted({max(n_components >> halvings, 1) for halvings in range(5)})
        steps = measure(X, default.gamma_, sizes, seeds)
        results = list(progress("Measuring", steps, len(sizes)))
        _print_results(results[-1], str(default.method_))
        console.print(
            f"Error: mean squared, on the kernel matrix of {count_test_rows(X)} held-out rows, "
            f"with its 95% interval over {seeds} seeds.\nGain and speed: over sklearn RBFSampler, "
            "in error and in transform time. Above 1 is better."
        )
        flat = [result for size in results for result in size]
        plot_comparison(flat, str(default.method_), Path(table.name).name, temporary)
    console.print(f"Wrote {output}.")


def _print_results(results: Sequence["Result"], auto: str) -> None:
    from orthogon.studies._contenders import NYSTROEM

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
