"""Open a model file for a command, and find what it can write."""

from pathlib import Path
from typing import Annotated, Any

import typer

from orthogon.storage._file import load_value

ModelFile = Annotated[Path, typer.Argument(help="A file that `orthogon train` or `fit` wrote.")]


def load_predictor(path: Path) -> Any:
    """A table model's fitted value, or the model of `orthogon fit`."""
    # Imported here so that `--help` and `info` start at once, and a table model needs no sklearn.
    from orthogon.boosting._fitted import FittedModel

    model = load_value(path)
    if isinstance(model, FittedModel):
        return model
    from orthogon.ridge_table._model import TableModel

    if not isinstance(model, TableModel):
        raise ValueError(
            f"{path} holds a {model._tag}, which knows nothing of a table's columns. "
            "Use it from Python, or make a model with `orthogon train`."
        )
    if model.target is None:
        raise ValueError(f"{path} only makes features. Use `orthogon train` for one that predicts.")
    return model


def reader_and_outputs(
    model: Any, path: Path, probabilities: bool, interval: float | None, explain: bool = False
) -> tuple[Any, Any]:
    """How the model reads a table, and what it then writes."""
    from orthogon.boosting._fitted import FittedClassifier, FittedRegressor

    if probabilities and not isinstance(model, FittedClassifier):
        raise ValueError(
            f"--probabilities needs a classifier from `orthogon train`; {path} is not."
        )
    if interval is not None and not isinstance(model, FittedRegressor):
        raise ValueError(f"--interval needs a regression from `orthogon train`; {path} is not.")
    if isinstance(model, FittedClassifier):
        outputs = model.outputs(probabilities or explain)
    elif isinstance(model, FittedRegressor):
        outputs = model.outputs(interval)
    elif explain:
        raise ValueError(f"--explain needs a model from `orthogon train`; {path} is not.")
    else:
        from orthogon.ridge_table._model import predictions_of, reader_of

        return reader_of(model), predictions_of(model)
    return model.reader, model.with_contributions(outputs) if explain else outputs
