"""The columns that `orthogon predict` writes, for each kind of model."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from orthogon.cli.files._writing import Batch
from orthogon.tabular._bare import BareClassifier, BareRegressor, BareTableModel, check_coverage

if TYPE_CHECKING:
    from orthogon.tabular._ridge_model import TableModel


def predictions(
    model: TableModel | BareTableModel,
    name: str,
    output: Path,
    probabilities: bool,
    interval: float | None,
) -> tuple[list[str], Callable[[Any], Batch]]:
    """The columns' names, and the function of encoded rows that gives them."""
    if probabilities and not isinstance(model, BareClassifier):
        raise ValueError(
            f"--probabilities needs a classifier from `orthogon train`; {name} is not."
        )
    if interval is not None and not isinstance(model, BareRegressor):
        raise ValueError(f"--interval needs a regression from `orthogon train`; {name} is not.")
    suffix = output.suffix.lower()

    def as_written(labels: NDArray[Any]) -> NDArray[Any]:
        """A text file would otherwise have 1 for the label 1.0, and true for True."""
        as_text = labels.dtype == object or (
            suffix in (".csv", ".tsv") and labels.dtype.kind in "fb"
        )
        return labels.astype(str) if as_text else labels

    if not isinstance(model, BareTableModel):
        if model.target is None:
            raise ValueError(
                f"{name} only makes features. Use `orthogon train` for one that predicts."
            )
        finish = as_written if hasattr(model.estimator, "classes_") else np.asarray
        return [model.target], lambda X: Batch([], finish(model.estimator.predict(X)))
    ensemble, target = model._ensemble, model._target
    if interval is not None:
        ensemble.margin(check_coverage(interval))
        names = [target, f"{target}_lower", f"{target}_upper"]
        return names, lambda rows: Batch([], ensemble.interval(rows, interval))
    if not isinstance(model, BareClassifier):
        return [target], lambda rows: Batch([], ensemble.predict(rows))
    labels = as_written(model.classes_)
    if not probabilities:
        return [target], lambda rows: Batch([], labels[ensemble.likeliest(rows)])
    with_label = suffix not in (".npy", ".npz")  # which hold one array

    def with_probabilities(rows: Any) -> Batch:
        shares = ensemble.predict(rows)
        return Batch([labels[shares.argmax(axis=1)]] * with_label, shares)

    return [target, *(f"probability_{label}" for label in model.classes_)], with_probabilities
