"""`orthogon predict`: from a model file and a table to predictions."""

from pathlib import Path
from typing import Annotated

import typer

from orthogon.cli.commands._options import (
    TABLES,
    File,
    Keep,
    output_option,
    reads_tables,
)
from orthogon.cli.commands._outputs import Output, check_outputs
from orthogon.cli.files._options import ReadOptions

_DEFAULT_PATH = "predictions.csv"


@reads_tables
def predict(
    model: Annotated[Path, typer.Argument(help="A file that `orthogon train` or `fit` wrote.")],
    file: File,
    *,
    output: Annotated[Path | None, output_option(TABLES, _DEFAULT_PATH)] = None,
    keep: Keep = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Also write each class's probability.")
    ] = False,
    interval: Annotated[
        float | None, typer.Option(help="Also write intervals of this coverage, such as 0.9.")
    ] = None,
    reading: ReadOptions,
) -> None:
    """Predict each row of a table, whose columns are matched to the model's by name."""
    # Imported here so that `--help` and `info` start at once.
    from orthogon.cli.commands._applying import apply_model, encoder_of, load_model, model_columns
    from orthogon.cli.commands._predictions import predictions
    from orthogon.cli.commands._reading import open_with_progress
    from orthogon.cli.files._writing import check_table_output

    destination = Output.choose(output, _DEFAULT_PATH)
    check_table_output(destination.path, bool(keep) or reading.skip_bad_rows)
    check_outputs({"--output": destination.path}, file, model)
    encoder = encoder_of(loaded := load_model(model))
    names, function = predictions(loaded, str(model), destination.path, probabilities, interval)
    with open_with_progress(file, reading, every_row=True) as table:
        kept = table.find_all(keep or [])
        columns = model_columns(encoder, table, kept)
        apply_model(encoder, function, names, table, columns, kept, destination)
