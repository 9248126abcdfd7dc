"""`orthogon train`: from a table to a model that has tuned itself."""

from pathlib import Path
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
    reads_tables,
)
from orthogon.cli.commands._outputs import PLOTS, Output, check_outputs, check_suffix
from orthogon.cli.display._console import console
from orthogon.cli.files._options import ReadOptions


@reads_tables
def train(
    file: File,
    *,
    target: Target,
    output: ModelOutput = None,
    plot: Annotated[
        Path | None, typer.Option(help="The picture; by default the model's name with .png.")
    ] = None,
    task: TaskOption = Task.auto,
    weight: Annotated[str | None, typer.Option(help="A column of weights for the rows.")] = None,
    time_limit: Annotated[
        float | None, typer.Option(help="Seconds to train for, once the file has been read.")
    ] = None,
    method: Method = "auto",
    seed: Seed = 0,
    exclude: Exclude = None,
    reading: ReadOptions,
) -> None:
    """Train a model with nothing to tune on a table of any length, and report a held-out score."""
    # Imported here so that `--help` and `info` start at once.
    from orthogon.cli.commands._reading import announce, open_with_progress
    from orthogon.cli.display._console import progress_bar
    from orthogon.cli.display._summary import report_skipped
    from orthogon.cli.display._training import plot_training, report_training
    from orthogon.tables._choice import choose_columns
    from orthogon.tabular._table_training import train_on_table

    destination = Output.choose(output, MODEL_PATH)
    picture = Output.choose(plot, destination.path.parent / f"{destination.path.stem}.png")
    check_suffix(picture.path, PLOTS, "--plot")
    check_outputs({"the model": destination.path, "--plot": picture.path}, file)
    settings = {"time_limit": time_limit, "method": method, "random_state": seed}
    with open_with_progress(file, reading) as table:
        weights = None if weight is None else table.find(weight)
        choice = choose_columns(
            table,
            exclude=table.find_all(exclude or []),
            spare=[weights] if weights else [],
            target=table.find(target),
        )
        model, fitted = train_on_table(
            announce(choice), weights, task.classify, console.print, progress_bar, **settings
        )
        report_skipped(table)
        destination.save(model)
    report_training(model, fitted)
    with picture.writing() as temporary:
        plot_training(model, fitted, temporary)
    console.print(f"Wrote {destination.path} and {picture.path}.")
