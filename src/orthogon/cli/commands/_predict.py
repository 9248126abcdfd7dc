"""`orthogon predict`: from a model file and a table to predictions."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from orthogon.cli.commands import _options as flags
from orthogon.cli.commands._outputs import Output, check_outputs, check_table_output
from orthogon.cli.display._console import console
from orthogon.data._options import ReadOptions
from orthogon.data.files._opening import TableFile
from orthogon.storage._file import load_value

_DEFAULT_PATH = "predictions.csv"


@partial(flags.reads_tables, but="exclude")
def predict(
    model: Annotated[Path, typer.Argument(help="A file that `orthogon train` or `fit` wrote.")],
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
    reading: ReadOptions,
) -> None:
    """Predict each row of a table, whose columns are matched to the model's by name."""
    # Imported here so that `--help` and `info` start at once.
    from orthogon.data.files._writing import write_outputs

    destination = Output.choose(output, _DEFAULT_PATH)
    check_table_output(destination.path, bool(keep) or reading.skip_bad_rows)
    check_outputs({"--output": destination.path}, file, model)
    reader, outputs = _load(model, probabilities, interval)
    with TableFile(file, reading).open(every_row=True) as table:
        loader = reader.file_loader(table, keep or [])
        n_rows = destination.write_rows(partial(write_outputs, loader, reader, outputs))
    console.print(f"Wrote {n_rows:,} rows to {destination.path}.")


def _load(path: Path, probabilities: bool, interval: float | None) -> tuple[Any, Any]:
    """How the model reads a table, and what it then writes."""
    from orthogon.boosting._fitted import FittedClassifier, FittedRegressor

    model = load_value(path)
    if probabilities and not isinstance(model, FittedClassifier):
        raise ValueError(
            f"--probabilities needs a classifier from `orthogon train`; {path} is not."
        )
    if interval is not None and not isinstance(model, FittedRegressor):
        raise ValueError(f"--interval needs a regression from `orthogon train`; {path} is not.")
    if isinstance(model, FittedClassifier):
        return model.reader, model.outputs(probabilities)
    if isinstance(model, FittedRegressor):
        return model.reader, model.outputs(interval)
    from orthogon.ridge_table._model import TableModel, predictions_of, reader_of

    if not isinstance(model, TableModel):
        raise ValueError(
            f"{path} holds a {model._tag}, which knows nothing of a table's columns. "
            "Use it from Python, or make a model with `orthogon train`."
        )
    if model.target is None:
        raise ValueError(f"{path} only makes features. Use `orthogon train` for one that predicts.")
    return reader_of(model), predictions_of(model)
