"""`orthogon fit`: from a table to a model file."""

from typing import Annotated

import typer

from orthogon.cli.commands._options import (
    MODEL_PATH,
    Exclude,
    File,
    Method,
    ModelOutput,
    Seed,
    Target,
    Task,
    TaskOption,
    parse_gamma,
    reads_tables,
)
from orthogon.cli.commands._outputs import Output, check_outputs
from orthogon.cli.display._console import console
from orthogon.cli.files._options import ReadOptions


@reads_tables
def fit(
    file: File,
    *,
    target: Target,
    output: ModelOutput = None,
    task: TaskOption = Task.auto,
    n_components: Annotated[
        int | None, typer.Option(min=1, help="Features; by default 256 to 4,096, by the rows.")
    ] = None,
    gamma: Annotated[
        str | None, typer.Option(help="A number, 'median' or 'scale'; by default searched for.")
    ] = None,
    alpha: Annotated[float | None, typer.Option(min=0, help="By default searched for.")] = None,
    method: Method = "auto",
    seed: Seed = 0,
    standardize: Annotated[bool, typer.Option(help="Scale numbers to unit variance.")] = True,
    exclude: Exclude = None,
    reading: ReadOptions,
) -> None:
    """Fit plain kernel ridge to a table of any length. `orthogon train` is more accurate."""
    # Imported here so that `--help` and `info` start at once.
    from orthogon.cli.commands._reading import announce, open_with_progress
    from orthogon.cli.display._summary import report_skipped
    from orthogon.tables._choice import choose_columns
    from orthogon.tabular._ridge_training import Settings, train

    destination = Output.choose(output, MODEL_PATH)
    check_outputs({"--output": destination.path}, file)
    bandwidth = None if gamma is None else parse_gamma(gamma)
    settings = Settings(task.classify, n_components, bandwidth, alpha, method, seed, standardize)
    with open_with_progress(file, reading) as table:
        column = table.find(target)
        choice = choose_columns(table, exclude=table.find_all(exclude or []), target=column)
        trained = train(announce(choice), settings, console.print)
        report_skipped(table)
        destination.save(trained.model)
    console.print(
        f"Held-out {trained.metric}: {trained.score:.4f} on {trained.n_scored:,} rows, at alpha = "
        f"{trained.alpha:.3g}. The saved model then learnt those rows too."
    )
    console.print(f"Wrote {destination.path}.")
