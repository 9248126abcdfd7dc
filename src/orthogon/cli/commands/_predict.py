"""`orthogon predict`: from a model file and a table to predictions."""

from pathlib import Path
from typing import Annotated, Any

import typer

from orthogon.cli.commands._options import File, Keep, TableOutput, check_output, reads_tables
from orthogon.cli.files._options import ReadOptions


@reads_tables
def predict(
    model: Annotated[Path, typer.Argument(help="A file that `orthogon fit` wrote.")],
    file: File,
    *,
    output: TableOutput = Path("predictions.csv"),
    keep: Keep = None,
    reading: ReadOptions,
) -> None:
    """Predict each row of a table, whose columns are matched to the model's by name."""
    # Imported here so that `--help` and `info` start at once.
    from orthogon.cli.commands._applying import apply_model, load_model, model_columns
    from orthogon.cli.commands._reading import open_with_progress

    check_output(output, file, model)
    loaded = load_model(model)
    if loaded.target is None:
        raise ValueError(f"{model} only makes features. Use `orthogon fit` for one that predicts.")

    def predictions(X: Any) -> Any:
        values = loaded.estimator.predict(X)
        # A text file would otherwise have 1 for the label 1.0, and true for True.
        as_text = hasattr(loaded.estimator, "classes_") and output.suffix.lower() in (
            ".csv",
            ".tsv",
        )
        return values.astype(str) if as_text and values.dtype.kind in "fb" else values

    with open_with_progress(file, reading, every_row=True) as table:
        kept = table.find_all(keep or [])
        columns = model_columns(loaded, table, kept)
        apply_model(loaded, predictions, [loaded.target], table, columns, kept, output)
