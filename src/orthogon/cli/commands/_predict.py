"""`orthogon predict`: from a model file and a table to predictions."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from orthogon.cli.commands import _options as flags
from orthogon.cli.commands._models import ModelFile, load_predictor, reader_and_outputs
from orthogon.cli.commands._outputs import (
    PLOTS,
    Output,
    check_outputs,
    check_suffix,
    check_table_output,
)
from orthogon.cli.display._console import console
from orthogon.data._options import ReadOptions
from orthogon.data.files._opening import TableFile

_DEFAULT_PATH = "predictions.csv"


@partial(flags.reads_tables, but="exclude")
def predict(
    model: ModelFile,
    file: flags.File,
    *,
    output: Annotated[Path | None, flags.output_option(flags.TABLES, _DEFAULT_PATH)] = None,
    keep: flags.Keep = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Also write each class's probability.")
    ] = False,
    interval: Annotated[
        float | None, typer.Option(help="Also write intervals of this coverage, such as 0.9.")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Also write each column's contribution.")
    ] = False,
    plot: Annotated[
        Path | None,
        typer.Option(help="The picture of a single row's; by default the output's name with .png."),
    ] = None,
    reading: ReadOptions,
) -> None:
    """Predict each row of a table, whose columns are matched to the model's by name."""
    # Imported here so that `--help` and `info` start at once.
    from orthogon.data.files._writing import write_outputs

    destination = Output.choose(output, _DEFAULT_PATH)
    check_table_output(destination.path, bool(keep) or reading.skip_bad_rows)
    picture = Output.choose(plot, destination.path.with_suffix(".png"))
    check_suffix(picture.path, PLOTS, "--plot")
    pictures = {"--plot": picture.path} if explain else {}
    check_outputs({"--output": destination.path, **pictures}, file, model)
    if plot and not explain:
        raise ValueError("--plot draws the contributions of a row. Add --explain.")
    fitted = load_predictor(model)
    reader, outputs = reader_and_outputs(fitted, model, probabilities, interval, explain)
    latest = None

    def remembered(rows: Any) -> Any:
        nonlocal latest
        latest = outputs.function(rows)
        return latest

    with TableFile(file, reading).open(every_row=True) as table:
        loader = reader.file_loader(table, keep or [])
        if plot and loader.n_rows != 1:
            raise ValueError(
                f"--plot draws a single row, but {file} has {loader.n_rows:,}. Drop the flag, or "
                "give it a file of one row."
            )
        write = partial(write_outputs, loader, reader, outputs._replace(function=remembered))
        n_rows = destination.write_rows(write)
    console.print(f"Wrote {n_rows:,} rows to {destination.path}.")
    if explain and latest and n_rows == 1:
        _plot(fitted, latest.values[0], picture)


def _plot(fitted: Any, values: Any, picture: Output) -> None:
    """`values` are those of the one row that was written."""
    from orthogon.boosting._fitted import explained_classes
    from orthogon.cli.display._explanation import plot_explanation
    from orthogon.cli.display._summary import shortened

    label = shortened(fitted.target)
    if (classes := getattr(fitted, "classes", None)) is not None:
        explained = classes[explained_classes(values[None, : len(classes)])[0]]
        label = f"probability that {label} is {shortened(str(explained))}"
    first = len(values) - len(fitted.names)
    with picture.writing() as temporary:
        plot_explanation(fitted.names, values[first - 1], values[first:], label, temporary)
    console.print(f"Wrote {picture.path}.")
