"""`orthogon compare`: kernel error and time, for each method and for scikit-learn."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from orthogon._utils._names import as_utf8
from orthogon._utils._runtime import core, get_num_threads
from orthogon.cli.commands._options import (
    FORMATS,
    PLOT,
    Exclude,
    Standardize,
    output_option,
    parse_gamma,
    reads_tables,
)
from orthogon.cli.commands._outputs import PLOTS, Output, check_outputs, check_suffix
from orthogon.cli.display._console import console, track
from orthogon.cli.files._options import ReadOptions

_FEWEST_ROWS = 4

_DEFAULT_PATH = "compare.png"


@reads_tables
def compare(
    file: Annotated[
        Path | None,
        typer.Argument(help=f"{FORMATS} By default, scikit-learn's digits."),
    ] = None,
    *,
    output: Annotated[Path | None, output_option(PLOT, _DEFAULT_PATH)] = None,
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

    from orthogon.cli.commands._reading import announce, open_with_progress
    from orthogon.cli.display._comparison import plot_comparison, print_comparison
    from orthogon.cli.display._summary import report_skipped
    from orthogon.cli.files._arrays import ArrayTable
    from orthogon.features._rbf import RBFSampler
    from orthogon.studies._kernel_error import count_test_rows, measure
    from orthogon.tables._choice import choose_columns
    from orthogon.tables._columns import Kind
    from orthogon.tables._frames import FrameTable
    from orthogon.tables._reading import Reservoir, read

    destination = Output.choose(output, _DEFAULT_PATH)
    check_suffix(destination.path, PLOTS)
    check_outputs({"--output": destination.path}, file)
    with destination.writing() as temporary:
        digits = "scikit-learn's digits"
        with (
            open_with_progress(file, reading)
            if file
            else nullcontext(FrameTable(load_digits().data, digits))
        ) as table:
            excluded, reservoir = table.find_all(exclude or []), Reservoir(rows)
            choice = announce(
                choose_columns(table, exclude=excluded, kinds=[Kind.NUMBER, Kind.VECTOR])
            )
            for chunk in read(table, choice.columns):
                reservoir.add(chunk)
            X = reservoir.sample.numbers
            report_skipped(table)
        if (missing := np.isnan(X)).any():
            console.print("A missing cell is given the mean of its column.")
            X = np.where(missing, np.nansum(X, axis=0) / (~missing).sum(axis=0).clip(1), X).astype(
                X.dtype
            )
        if len(X) < _FEWEST_ROWS:
            raise ValueError(f"A comparison needs {_FEWEST_ROWS} rows; {table.name} has {len(X)}.")
        if standardize is None:
            standardize = not isinstance(table, ArrayTable | FrameTable)
        if standardize:
            X = StandardScaler().fit_transform(X)
        default = RBFSampler(gamma=parse_gamma(gamma), n_components=n_components).fit(X)
        console.print(
            f"{len(X):,} {'standardised' if standardize else 'unscaled'} rows in {X.dtype}, "
            f"gamma = {default.gamma_:.4g}; {core.instruction_set}, {get_num_threads()} thread(s)."
        )

        sizes = sorted({max(n_components >> halvings, 1) for halvings in range(5)})
        steps = measure(X, default.gamma_, sizes, seeds)
        results = list(track("Measuring", steps, len(sizes)))
        print_comparison(results[-1], str(default.method_))
        console.print(
            f"Error: mean squared, on the kernel matrix of {count_test_rows(X)} held-out rows, "
            f"with its 95% interval over {seeds} seeds.\nGain and speed: over sklearn RBFSampler, "
            "in error and in transform time. Above 1 is better."
        )
        flat = [result for size in results for result in size]
        plot_comparison(flat, str(default.method_), as_utf8(Path(table.name).name), temporary)
    console.print(f"Wrote {destination.path}.")
