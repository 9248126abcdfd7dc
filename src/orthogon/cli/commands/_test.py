"""`orthogon test`: whether the rows of two tables come from one distribution."""

from pathlib import Path
from typing import Annotated

import typer

from orthogon._utils._checks import MAX_PERMUTATIONS
from orthogon._utils._names import abbreviate, as_utf8
from orthogon.cli.commands import _options as flags
from orthogon.cli.commands._outputs import PLOTS, Output, check_outputs, check_suffix
from orthogon.cli.display._console import console
from orthogon.data._options import ReadOptions
from orthogon.data.files._opening import TableFile

_COLUMNS_LISTED = 10

# The exit status for drift. Python has 1 for an error, and typer 2 for a wrong flag.
_DRIFT_STATUS = 3

_DEFAULT_PATH = "test.png"


@flags.reads_tables
def two_sample_test(
    first: flags.File,
    second: flags.File,
    *,
    output: Annotated[Path | None, flags.output_option(flags.PLOT, _DEFAULT_PATH)] = None,
    level: Annotated[float, typer.Option(help="The p-value up to which they differ.")] = 0.05,
    permutations: Annotated[int, typer.Option(min=1, max=MAX_PERMUTATIONS)] = 999,
    n_components: Annotated[int, typer.Option(min=1, max=2**16, help="Random features.")] = 1024,
    gamma: Annotated[str, typer.Option(help="A number, 'median' or 'scale'.")] = "median",
    rows: Annotated[int, typer.Option(min=2, help="The most rows to sample from each.")] = 100_000,
    standardize: flags.Standardize = None,
    method: flags.Method = "auto",
    seed: flags.Seed = 0,
    fail_on_drift: Annotated[
        bool,
        typer.Option("--fail-on-drift", help=f"Exit with status {_DRIFT_STATUS} if they differ."),
    ] = False,
    reading: ReadOptions,
) -> None:
    """Test whether two tables come from one distribution, and say which columns changed."""
    # Imported here so that `--help` and `info` start at once.
    from orthogon.cli.display._drift_plot import plot_drift
    from orthogon.cli.display._summary import printable, show_rows
    from orthogon.drift._test import measure_drift, raises_alarm

    destination = Output.choose(output, _DEFAULT_PATH)
    check_suffix(destination.path, PLOTS)
    check_outputs({"--output": destination.path}, first, second)
    if not 1 / (1 + permutations) <= level < 1:
        raise ValueError(
            f"--level must be below 1, and no less than {1 / (1 + permutations):.3g}, the least "
            f"p-value of {permutations} permutations; got {level}. Change it or --permutations."
        )
    with destination.writing() as temporary:
        drift = measure_drift(
            TableFile(first, reading),
            TableFile(second, reading),
            n_permutations=permutations,
            random_state=seed,
            most_rows=rows,
            standardize=standardize,
            gamma=flags.parse_gamma(gamma),
            n_components=n_components,
            method=method,
        )
        plot_drift(drift, [as_utf8(first.name), as_utf8(second.name)], temporary)
    joint, pvalues, _, lacking, _ = drift
    console.print(
        f"MMD² = {joint.statistic:.3g} between {drift.n_rows[0]:,} and {drift.n_rows[1]:,} rows, "
        f"at gamma = {joint.gamma:.4g}; p = {joint.pvalue:.3g} from {permutations:,} permutations."
    )
    differ = raises_alarm(joint.pvalue, min(pvalues.values()), level)
    changed = [name for name, pvalue in pvalues.items() if pvalue <= level]
    for name, table in list(lacking.items())[:_COLUMNS_LISTED]:
        console.print(f"The tables differ: {table} lacks the column {name!r}.")
    if lacking:
        console.print("To compare the tables without a column, pass its name to --exclude.")
    if not differ:
        scope = " in the other columns" if lacking else ""
        console.print(f"No difference was found{scope} at the {100 * level:g}% level.")
    else:
        console.print(f"The tables differ, at the {100 * level:g}% level.")
        console.print(
            f"Changed, the most first: {abbreviate(changed)}."
            if changed
            else "No column changed on its own, so they may differ in how the columns go together."
        )
    listed = [[printable(name), f"{p:.3g}"] for name, p in pvalues.items()][:_COLUMNS_LISTED]
    show_rows([["column", "adjusted p"], *listed])
    console.print(f"Wrote {destination.path}.")
    if (differ or lacking) and fail_on_drift:
        raise typer.Exit(_DRIFT_STATUS)
