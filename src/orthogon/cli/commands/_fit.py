"""`orthogon fit`: from a table to a model file."""

from typing import Annotated

import typer

from orthogon.cli.commands import _options as flags
from orthogon.cli.commands._outputs import Output, check_outputs
from orthogon.cli.display._console import console
from orthogon.data._options import ReadOptions
from orthogon.data.files._opening import TableFile


@flags.reads_tables
def fit(
    file: flags.File,
    *,
    target: flags.Target,
    output: flags.ModelOutput = None,
    task: flags.TaskOption = flags.Task.auto,
    n_components: Annotated[
        int | None, typer.Option(min=1, help="Features; by default 256 to 4,096, by the rows.")
    ] = None,
    gamma: Annotated[
        str | None, typer.Option(help="A number, 'median' or 'scale'; by default searched for.")
    ] = None,
    alpha: Annotated[float | None, typer.Option(min=0, help="By default searched for.")] = None,
    method: flags.Method = "auto",
    seed: flags.Seed = 0,
    standardize: Annotated[bool, typer.Option(help="Scale numbers to unit variance.")] = True,
    reading: ReadOptions,
) -> None:
    """Fit plain kernel ridge to a table of any length. `orthogon train` is more accurate."""
    # Imported here so that `--help` and `info` start at once.
    from orthogon.data._choice import choose_columns
    from orthogon.ridge_table._training import Settings, train

    destination = Output.choose(output, flags.MODEL_PATH)
    check_outputs({"--output": destination.path}, file)
    bandwidth = None if gamma is None else flags.parse_gamma(gamma)
    settings = Settings(task.classify, n_components, bandwidth, alpha, method, seed, standardize)
    with TableFile(file, reading).open() as table:
        choice = choose_columns(table, target=table.find(target)).doubting_row_numbers()
        trained = train(choice.reviewed(), settings)
    destination.save(trained.model)
    console.print(
        f"Held-out {trained.metric}: {trained.score:.4f} on {trained.n_scored:,} rows, at alpha = "
        f"{trained.alpha:.3g}. The saved model then learnt those rows too."
    )
    console.print(f"Wrote {destination.path}.")
