"""`orthogon compare`: kernel error and time, for each method and for scikit-learn."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from orthogon._utils._names import as_utf8
from orthogon._utils._runtime import core, get_num_threads
from orthogon.cli.commands import _options as flags
from orthogon.cli.commands._outputs import PLOTS, Output, check_outputs, check_suffix
from orthogon.cli.display._console import console, track
from orthogon.data._options import ReadOptions
from orthogon.data.files._opening import TableFile

_FEWEST_ROWS = 4

_DEFAULT_PATH = "compare.png"


@flags.reads_tables
def compare(
    file: Annotated[
        Path | None,
        typer.Argument(help=f"{flags.FORMATS} By default, scikit-learn's digits."),
    ] = None,
    *,
    output: Annotated[Path | None, flags.output_option(flags.PLOT, _DEFAULT_PATH)] = None,
    n_components: Annotated[
        int, typer.Option(min=1, max=2**14, help="Outputs; the plot adds four halvings.")
    ] = 1024,
    gamma: Annotated[str, typer.Option(help="A number, 'median' or 'scale'.")] = "median",
    seeds: Annotated[int, typer.Option(min=2, max=1000, help="Draws of each method.")] = 10,
    rows: Annotated[
        int, typer.Option(min=_FEWEST_ROWS, help="The most rows to sample from the file.")
    ] = 5000,
    standardize: flags.Standardize = None,
    reading: ReadOptions,
) -> None:
    """Compare kernel error and time, for each method and for scikit-learn."""
    # Imported here so that `--help` and `info` start at once.
    from sklearn.datasets import load_digits
    from sklearn.preprocessing import StandardScaler

    from orthogon.cli.display._comparison import plot_comparison, print_comparison
    from orthogon.data._frames import FrameTable
    from orthogon.data._vectors import sample_numbers
    from orthogon.features._rbf import RBFSampler
    from orthogon.studies._kernel_error import count_test_rows, measure

    destination = Output.choose(output, _DEFAULT_PATH)
    check_suffix(destination.path, PLOTS)
    check_outputs({"--output": destination.path}, file)
    with destination.writing() as temporary:
        digits = FrameTable(load_digits().data, "scikit-learn's digits", reading)
        with TableFile(file, reading).open() if file else nullcontext(digits) as table:
            X = sample_numbers(table, rows)
        if len(X) < _FEWEST_ROWS:
            raise ValueError(f"A comparison needs {_FEWEST_ROWS} rows; {table.name} has {len(X)}.")
        if standardize is None:
            standardize = not table.is_array
        if standardize:
            X = StandardScaler().fit_transform(X)
        default = RBFSampler(gamma=flags.parse_gamma(gamma), n_components=n_components).fit(X)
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
