"""Targets and weights that a Python caller gives beside a table, checked as scikit-learn would."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._checks import check_sample_weight
from orthogon.data._batch import Batch
from orthogon.data._cells import as_texts, from_array
from orthogon.data._tally import MOST_CATEGORIES
from orthogon.data._target import Classes
from orthogon.data._text import spell


def keeping_gaps(y: Any) -> Any:
    """NumPy would turn NaN in a list of labels into the text "nan"."""
    if not isinstance(y, list | tuple):
        return y
    has_gaps = any(value is None or value != value for value in y if np.ndim(value) == 0)
    return np.array(y, object) if has_gaps else y


def check_weights(weights: Any, n_rows: int) -> NDArray[np.float64]:
    checked = check_sample_weight(1 if weights is None else weights, n_rows)
    if not checked.any():
        raise ValueError("Every sample_weight is zero. At least one must be non-zero.")
    return checked


def check_groups(groups: Any, n_rows: int) -> NDArray[np.object_]:
    """As text, like the cells of a file."""
    groups = np.asarray(keeping_gaps(groups))
    if groups.shape != (n_rows,):
        raise ValueError(f"groups must have shape {(n_rows,)}, got {groups.shape}.")
    return as_texts(from_array(groups)).spelled()


class GivenTarget:
    """As `TargetColumn`, for values that come from outside the table."""

    def __init__(self, y: Any, n_rows: int, classify: bool) -> None:
        y = _checked(y, n_rows)
        self.values: NDArray[Any]
        self.labels: NDArray[Any] | None
        self.values, self.labels = _as_classes(y) if classify else (_as_quantities(y), None)
        self._weights = np.zeros(0 if self.labels is None else len(self.labels))

    def add(self, batch: Batch) -> None:
        if self.labels is not None:
            self._weights += np.bincount(batch.target, batch.weight, len(self.labels))

    def settle(self) -> Classes | None:
        return None if self.labels is None else Classes(self.labels, self._weights)

    def numbers(self, batch: Batch) -> Any:
        return batch.target


def _checked(y: Any, n_rows: int) -> NDArray[Any]:
    from sklearn.utils.validation import column_or_1d

    y = column_or_1d(np.asarray(y), warn=True)
    if len(y) != n_rows:
        raise ValueError(f"y must have a row for each of {n_rows}, got shape {y.shape}.")
    if n_missing := _count_missing(y):
        raise ValueError(
            f"y is missing (None or NaN) in {n_missing:,} of {n_rows:,} rows. Drop those rows."
        )
    return np.asarray(y)


def _count_missing(y: NDArray[Any]) -> int:
    if y.dtype == object:
        return sum(not isinstance(value, str) and not spell(value) for value in y)
    return int(np.isnan(y).sum()) if y.dtype.kind in "fM" else 0


def _as_quantities(y: NDArray[Any]) -> NDArray[np.float64]:
    try:
        if y.dtype.kind in "cMm":
            raise TypeError(f"its dtype is {y.dtype}")
        targets = y.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"y must hold real numbers ({error}). For classes, use TableClassifier."
        ) from error
    if n_infinite := int((~np.isfinite(targets)).sum()):
        raise ValueError(f"y holds infinity or NaN in {n_infinite:,} row(s). Drop those rows.")
    return targets


def _as_classes(y: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[Any]]:
    from sklearn.utils.multiclass import check_classification_targets

    if y.dtype == object and all(isinstance(label, bool | int | float) for label in y):
        y = np.array(y.tolist())  # as from a nullable column of pandas
    if y.dtype.kind == "f" and np.isinf(y).any():
        raise ValueError("y holds infinity. Drop those rows.")
    try:
        labels, indices = np.unique(y, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"The labels in y must be of one type ({error}).") from error
    check_classification_targets(labels.repeat(3))  # or they would look like measurements
    if not 2 <= len(labels) <= MOST_CATEGORIES:
        raise ValueError(
            f"y needs from 2 to {MOST_CATEGORIES:,} classes, got {len(labels):,} class(es). "
            "For a quantity, use TableRegressor."
        )
    return indices, labels
